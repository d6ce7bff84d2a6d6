"""Real C and C++ from Debian's packages, as LLVM's passes meet it. Each module is built once, into a folder."""

import subprocess
from pathlib import Path

_ZLIB = "/usr/share/doc/zlib1g-dev/examples"
_LLVM = "-I/usr/include/llvm-14 -I/usr/include/llvm-c-14 -DNDEBUG"


def _stb(*names):
    return "".join(
        f"#define STB_{name.upper()}_IMPLEMENTATION\n#include <stb/stb_{name}.h>\n" for name in names
    )


def _instances(headers, *classes):
    includes = [f"#include <{name}>\n" for name in headers.split()]
    return "".join(includes + [f"template class {name};\n" for name in classes])


# The language, then the source. The prover was built while looking at these:
STUDIED = {
    "loops": ("c", f'#include "{Path(__file__).parent}/programs/loops.c"'),
    "stb_image": ("c", _stb("image")),
    "stb_truetype": ("c", _stb("truetype")),
    "gun": ("c", f'#include "{_ZLIB}/gun.c"'),
    "enough": ("c", f'#include "{_ZLIB}/enough.c"'),
    "containers": (
        "c++",
        _instances(
            "deque list map string vector",
            "std::vector<std::string>",
            "std::deque<int>",
            "std::map<std::string, int>",
            "std::list<double>",
        ),
    ),
}
# and these were kept aside to measure it on.
KEPT_ASIDE = {
    "stb_vorbis": ("c", "#include <stb/stb_vorbis.h>"),
    "stb_others": ("c", _stb("image_write", "image_resize", "rect_pack", "ds", "c_lexer", "sprintf")),
    "gzlog": ("c", f'#include "{_ZLIB}/gzlog.c"'),
    "gzappend": ("c", f'#include "{_ZLIB}/gzappend.c"'),
    "regex": (
        "c++",
        "#include <regex>\nbool f(const char *p, const char *s) { return std::regex_search(s, std::regex(p)); }",
    ),
    "llvm_adt": (
        "c++",
        _instances(
            "llvm/ADT/DenseMap.h llvm/ADT/SmallVector.h string",
            "llvm::DenseMap<int *, unsigned>",
            "llvm::DenseMap<unsigned, std::string>",
            "llvm::SmallVectorImpl<std::string>",
        ),
    ),
}
# What has run before the pass under test: a first tidying only, or inlining and loop rotation too.
FORMS = {
    "early": "function(sroa,early-cse,simplifycfg)",
    "inlined": "inferattrs,function(lower-expect,sroa,early-cse,simplifycfg),"
    "cgscc(inline,function-attrs,function(sroa,instcombine<no-verify-fixpoint>,simplifycfg)),"
    "function(loop(loop-rotate),simplifycfg),globaldce",
}
# The pass, its pipeline, and the share of changed functions that has to be proved.
PASSES = {
    "sink": ("sink", 97),
    "speculative-execution": ("speculative-execution", 97),
    "gvn-hoist": ("gvn-hoist", 97),
    "loop-simplify": ("loop-simplify", 97),
    "lcssa": ("lcssa", 97),
    "break-crit-edges": ("break-crit-edges", 97),
    "licm": ("loop-mssa(licm)", 90),
    "gvn-sink": ("gvn-sink", 90),
    "mldst-motion": ("mldst-motion", 90),
    "early-cse": ("early-cse<memssa>", 90),
    "simplifycfg": ("simplifycfg<hoist-common-insts;sink-common-insts>", 90),
    "gvn": ("gvn", 85),
}


def _output(*command, data):
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def opt(release, pipeline, module):
    return _output(f"opt-{release}", "-S", f"-passes={pipeline}", data=module)


def clang(name, release, *flags):
    language, source = (STUDIED | KEPT_ASIDE)[name]
    return _output(
        f"clang-{release}", "-x", language, "-w", *_LLVM.split(), *flags, "-", "-o", "-", data=source.encode()
    )


def _kept(path, make):
    if not path.exists():
        path.write_bytes(make())
    return path


def module(folder, name, release, form):
    raw = _kept(
        Path(folder) / f"{name}.{release}.ll",
        lambda: clang(name, release, "-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"),
    )
    return _kept(raw.with_suffix(f".{form}.ll"), lambda: opt(release, FORMS[form], raw.read_bytes()))


def pair(folder, name, release, form, pass_name):
    """The files before and after one pass. Loops are in the form that licm expects before it runs."""
    before = module(folder, name, release, form)
    if pass_name == "licm":
        loose = before
        before = _kept(
            before.with_suffix(".loops.ll"), lambda: opt(release, "loop-simplify,lcssa", loose.read_bytes())
        )
    after = before.with_suffix(f".{pass_name}.ll")
    return before, _kept(after, lambda: opt(release, PASSES[pass_name][0], before.read_bytes()))
