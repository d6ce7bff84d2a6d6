"""`compare` on SPIR-V: python -m benchmarks.compare_spirv [--mutants N] [GLSL_FOLDER...]

For each folder of GLSL, and for ../shared's modules, it prints the share of changed functions that is proved, pass by
pass, and each verdict of `wrong`. Then it has lavapipe judge mutants. Needs SPIRV-Tools 2026.2, glslang and lavapipe.
"""

import argparse
import re
import runpy
import struct
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

import declsched
from benchmarks.measure import figure
from tests.kit.outside import assemble, call, shared, spirv_val
from tests.kit.spirv_pairs import PASSES, mutant_trial

STAGES = "vert frag comp geom tesc tese mesh task rgen rchit rmiss rahit rint rcall".split()
MUTANTS_A_SHADER = 50
_WORDS_OF_AN_INVOCATION, _WORKGROUP = 8, 64  # in each generated shader
# Faults that a run need not show, by the words of the witness.
_UNSEEN = {
    "divides by zero": "divides by zero",
    "an undefined value in this one": "uses a variable before it is written",
    "for ever": "never ends",
}


def compiled(sources, flags, folder):
    """Those that glslang accepts without the project's own build."""
    for path in sorted(path for path in Path(sources).rglob("*") if path.suffix[1:] in STAGES):
        for target in ("vulkan1.1", "vulkan1.2"):
            arguments = ("-V", *flags, "--target-env", target, path, "-o", folder / "shader.spv")
            if call("glslang", *arguments, check=False).returncode == 0:
                yield path, (folder / "shader.spv").read_bytes()
                break


def corpus():
    for path in sorted(shared("spirv/corpus").glob("*.spv*")):
        if not spirv_val(path.read_bytes()):
            yield path, assemble(path.read_bytes())


def optimised(module, *passes):
    return call(
        "spirv-opt", *(f"--{name}" for name in passes), "-", "-o", "-", data=module, check=False
    ).stdout


def pairs(module):
    """Each pass gets the module in SSA form. Aggressive DCE gets it first, and the others what that leaves."""
    plain = optimised(module, "ssa-rewrite")
    clean = plain and optimised(plain, PASSES[-1])
    if clean:
        yield PASSES[-1], plain, clean
        yield from ((name, clean, optimised(clean, name)) for name in PASSES[:-1])


def shares(title, modules, on_failure=lambda *pair: None):
    counts, sizes, seconds, instructions, files = Counter(), Counter(), 0, 0, 0
    for path, module in modules:
        files += 1
        for name, before, after in pairs(module):
            if after in (b"", before):
                continue
            start = time.process_time()
            earlier, later = declsched.load(before), declsched.load(after)
            result = declsched.compare(earlier, later)
            seconds += time.process_time() - start
            instructions += sum(len(each.nodes) for each in earlier._functions)
            size = {each.name: len(each.nodes) for each in later._functions}
            for function in result.functions:
                counts[name, function.verdict] += 1
                sizes[name, function.verdict] += size.get(function.name, 0)
                if function.verdict in ("wrong", "undecided"):
                    on_failure(path, name, before, after, function)
    print(f"\n{title}: {files} modules")
    for name in PASSES:
        changed, weight = (
            sum(tally[name, each] for each in ("proved", "wrong", "undecided")) for tally in (counts, sizes)
        )
        if changed:
            figure(
                f"{name}: per cent proved, of {changed} changed",
                100 * counts[name, "proved"] / changed,
                at_least=95,
            )
            figure("  weighted by size", 100 * sizes[name, "proved"] / max(weight, 1))
    figure(
        "milliseconds an instruction, reading included", 1000 * seconds / max(instructions, 1), at_most=0.3
    )


def print_if_wrong(path, name, before, after, function):
    if function.verdict == "wrong":
        print(f"wrong: {path}, --{name}, {function.name}: {function.violations[0].message}")


def replayed(story, modules):
    """The buffers that modules write on lavapipe, if each invocation finds the words that a witness names."""
    words = [0] * _WORDS_OF_AN_INVOCATION
    for offset, value in re.findall(r"\[[^\]]*?(?: \+ (\d+))?\] = (-?\d+)", story):
        words[int(offset or 0) // 4 % len(words)] = int(value) % 2**32
    invocation = re.search(r"invocation (\d+)", story)
    groups = int(invocation[1]) // _WORKGROUP + 1 if invocation else 1
    data = struct.pack(f"<{len(words)}I", *words) * (_WORKGROUP * groups)
    return [_lavapipe().run(assemble(module, "spv1.3"), data, groups) for module in modules]


@cache
def _lavapipe():
    return runpy.run_path(shared("tools/run_compute.py"))["Vulkan"]()


def explanation(before, mutant):
    """Why a mutant is wrong that writes the same buffer on random inputs. None if a person has to look."""
    functions = declsched.compare(before, mutant).functions
    violation = next(violation for function in functions for violation in function.violations)
    *_, story, result = (note.message for note in violation.notes)
    expected, found = replayed(story, [before, mutant])
    if expected != found:
        return "writes another buffer on the witness's input"
    for words, meaning in _UNSEEN.items():
        if words in result:
            return meaning
    print(f"unexplained: {violation.message}; {story}; {result}", flush=True)
    return None


def soundness(count, folder):
    tally, reasons = Counter(), Counter()

    def explain(before, mutant):
        reasons[explanation(before, mutant)] += 1

    for seed in range(-(-count // MUTANTS_A_SHADER)):
        tally += mutant_trial(seed, MUTANTS_A_SHADER, folder, explain)

    def total(aliasing=(False, True), differs=(False, True), verdicts=None):
        return sum(
            number
            for (about, differed, verdict), number in tally.items()
            if about in aliasing and differed in differs and (verdicts is None or verdict in verdicts)
        )

    figure("\nvalid mutants of real pass output", total())
    figure("  about aliasing", total(aliasing=[True]))
    figure("  that write another buffer on lavapipe", different := total(differs=[True]))
    figure("    proved all the same", total(differs=[True], verdicts=("proved", "unchanged")), at_most=0)
    figure("    per cent wrong", 100 * total(differs=[True], verdicts=["wrong"]) / different, at_least=70)
    for verdict in ("proved", "undecided", "wrong"):
        figure(f"  that write the same buffer: {verdict}", total(differs=[False], verdicts=[verdict]))
    figure("    unexplained", reasons.pop(None, 0), at_most=0)
    for reason, number in reasons.most_common():
        figure(f"    {reason}", number)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mutants", type=int, default=2500)
    parser.add_argument("folders", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        shares("../shared/spirv/corpus", corpus(), print_if_wrong)
        for sources in arguments.folders:
            for flags in ((), ("-gVS",)):
                shares(" ".join([sources, *flags]), compiled(sources, flags, Path(name)), print_if_wrong)
        if arguments.mutants:
            soundness(arguments.mutants, Path(name))


if __name__ == "__main__":
    main()
