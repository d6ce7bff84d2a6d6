"""How much of what LLVM's passes do to real C and C++ is proved, and how fast: python -m benchmarks.llvm_passes --help"""

import argparse
import re
import resource
import tempfile
import time
from collections import Counter
from pathlib import Path

import declsched
from benchmarks.llvm_corpus import FORMS, KEPT_ASIDE, PASSES, STUDIED, clang, pair
from benchmarks.measure import figure

_FUNCTION = re.compile(r"^(define [^@]*@(\S+?)\(.*\n)((?s:.*?))^}\n", re.MULTILINE)
_NUMBERS = re.compile(r"[!#]\d+| *;.*")


def changed(before, after, every):
    """The two modules with only each nth changed function left whole, and the size of each of those."""
    olds = {name: _NUMBERS.sub("", body) for _, name, body in _FUNCTION.findall(before)}
    names = [name for _, name, body in _FUNCTION.findall(after) if _NUMBERS.sub("", body) != olds[name]][
        ::every
    ]

    def hollowed(found):
        return found[0] if found[2] in names else f"{found[1]}  unreachable\n}}\n"

    sizes = {name.strip('"'): len(re.findall(r"^  [^ \]]", olds[name], re.MULTILINE)) for name in names}
    return _FUNCTION.sub(hollowed, before), _FUNCTION.sub(hollowed, after), sizes


def shares(options, folder, programs):
    seconds = instructions = 0
    for pass_name in options.passes:
        counts, weights = Counter(), Counter()
        for name, release, form in ((name, *setting) for name in programs for setting in options.settings):
            paths = pair(folder, name, release, form, pass_name)
            *texts, sizes = changed(*(path.read_text() for path in paths), options.every)
            if not sizes:
                continue
            copies = [Path(folder, f"{side}.{release}.ll") for side in ("before", "after")]
            for path, text in zip(copies, texts, strict=True):
                path.write_text(text)
            start = time.process_time()
            result = declsched.compare(*copies)
            seconds, instructions = seconds + time.process_time() - start, instructions + sum(sizes.values())
            for function in (
                each for each in result.functions if each.name in sizes and each.verdict != "unchanged"
            ):
                counts[function.verdict] += 1
                weights[function.verdict] += sizes[function.name]
                if function.verdict == "wrong" or (options.verbose and function.verdict != "proved"):
                    remark = [*function.violations, *function.warnings][0]
                    print(
                        f"    {function.verdict}: {paths[1].name} {function.name}: {remark.message}",
                        flush=True,
                    )
        if counts:
            share = 100 * counts["proved"] / counts.total()
            figure(
                f"{pass_name}: per cent of {counts.total()} changed functions proved",
                share,
                at_least=PASSES[pass_name][1],
            )
            figure("  weighted by size", 100 * weights["proved"] / weights.total())
            figure("  wrong", counts["wrong"], at_most=0)
    figure(
        f"CPU milliseconds for each of {instructions} instructions",
        1000 * seconds / instructions,
        at_most=0.3,
    )


def against_clang(folder):
    """The whole of one module, as the command reads it."""
    paths = pair(folder, "stb_truetype", 19, "early", "licm")
    start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    clang("stb_truetype", 19, "-O2", "-c")
    theirs, start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start, time.process_time()
    declsched.compare(*paths)
    figure(
        "stb_truetype under licm: CPU time over that of clang -O2",
        (time.process_time() - start) / theirs,
        at_most=3,
    )


def setting(text):
    release, _, form = text.partition(":")
    return int(release), form


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=[*STUDIED, *KEPT_ASIDE], default=list(KEPT_ASIDE))
    parser.add_argument("--passes", nargs="+", choices=PASSES, default=list(PASSES))
    everything = [(release, form) for release in (19, 22) for form in FORMS]
    parser.add_argument("--settings", nargs="+", type=setting, default=everything, metavar="RELEASE:FORM")
    parser.add_argument("--every", type=int, default=1, help="take each nth changed function")
    parser.add_argument("--cache", help="a folder that keeps the modules")
    parser.add_argument("--verbose", action="store_true", help="list the undecided functions")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        shares(options, options.cache or temporary, options.programs)
        against_clang(options.cache or temporary)


if __name__ == "__main__":
    main()
