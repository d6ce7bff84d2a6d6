"""C and C++ that the prover of Machine IR was not developed on, built for each target with the host's headers."""

import random
import re

from tests.kit.mir import TARGETS
from tests.kit.outside import call


def _stb(*names):
    return "".join(
        f"#define STB_{name.upper()}_IMPLEMENTATION\n#include <stb/stb_{name}.h>\n" for name in names
    )


_CONTAINERS = """
#include <deque>
#include <list>
#include <map>
#include <string>
#include <vector>
template class std::vector<std::string>;
template class std::deque<int>;
template class std::map<int, double>;
template class std::list<double>;
"""
_ALGORITHMS = """
#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <vector>
template <class T> struct Use {
  static void sort(T *a, T *b) { std::sort(a, b); }
  static void stable(T *a, T *b) { std::stable_sort(a, b); }
  static void nth(T *a, T *m, T *b) { std::nth_element(a, m, b); }
  static T *rotate(T *a, T *m, T *b) { return std::rotate(a, m, b); }
  static bool permute(T *a, T *b) { return std::next_permutation(a, b); }
  static T *unite(T *a, T *m, T *b, T *out) { return std::set_union(a, m, m, b, out); }
  static T dot(T *a, T *b, T *c) { return std::inner_product(a, b, c, T()); }
  static T &at(std::unordered_map<int, T> &map, int key) { map.erase(key + 1); return map[key]; }
};
template struct Use<short>;
template struct Use<float>;
template class std::vector<bool>;
"""
# The language, then the source.
SOURCES = {
    "stb_small": ("c", _stb("rect_pack", "perlin", "dxt", "hexwave", "divide")),
    "stb_text": ("c", _stb("ds", "c_lexer", "sprintf")),
    "stb_write": ("c", _stb("image_write", "image_resize")),
    "stb_vorbis": ("c", "#include <stb/stb_vorbis.h>\n"),
    "containers": ("c++", _CONTAINERS),
    "algorithms": ("c++", _ALGORITHMS),
}
# Nothing is run, so the host's C library serves every target once it has the right size of a word.
_HEADERS = {
    "bits/wordsize.h": "#define __WORDSIZE (__SIZEOF_POINTER__ * 8)\n#define __WORDSIZE_TIME64_COMPAT32 0\n"
    "#define __WORDSIZE32_SIZE_ULONG 0\n#define __WORDSIZE32_PTRDIFF_LONG 0\n",
    "gnu/stubs.h": "",
}
_DEFINITION = re.compile(rb"(?ms)^define [^\n]*?@([\w.$]+)\((.*?)^}")
_IR_INSTRUCTION = re.compile(rb"\n  \S")
_INSTRUCTION = re.compile(r"(?m)^ {4,}(?!DBG_|successors:|liveins:|\})\S")


def _host_includes(language):
    listing = call("clang-22", "-x", language, "-E", "-v", "-").stderr.decode()
    folders = listing.partition("<...> search starts here:")[2].partition("End of search list")[0]
    return folders.split()


def module(name, target, folder, flags="-O2"):
    """LLVM IR as clang hands it to the back end."""
    language, source = SOURCES[name]
    for header, text in _HEADERS.items():
        (folder / "include" / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / "include" / header).write_text(text)
    includes = [f"-isystem{path}" for path in (folder / "include", *_host_includes(language))]
    options = f"{TARGETS[target]} {flags} -x {language} -nostdinc -w -S -emit-llvm -o - -".split()
    return call("clang-22", *includes, *options, data=source.encode()).stdout


def sample(data, room, seed=0):
    """The module with random functions of at most `room` instructions in all, or whole if that is None."""
    if room is None:
        return data
    functions, chosen = _DEFINITION.findall(data), []
    random.Random(seed).shuffle(functions)
    for name, body in functions:
        size = len(_IR_INSTRUCTION.findall(body))
        if size <= room:
            room -= size
            chosen.append(f"--func={name.decode()}")
    return call("llvm-extract-22", "-S", *chosen, data=data).stdout


def sizes(data):
    """The number of machine instructions in each function of a .mir file, without those for debugging."""
    text = data.decode(errors="replace")
    counts = {}
    for document in text.split("\n---\nname:")[1:]:
        counts[document.split()[0].strip("'")] = len(_INSTRUCTION.findall(document.partition("\nbody:")[2]))
    return counts
