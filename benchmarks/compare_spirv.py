"""`compare` on SPIR-V: the share of what spirv-opt's passes do that is proved, and mutants that lavapipe judges."""

import re
import runpy
import struct
import time
from collections import Counter, defaultdict
from functools import cache
from itertools import islice
from pathlib import Path

import declsched
from benchmarks.llvm_mutants import report_mutants
from benchmarks.measure import batches, figure, percent
from tests.kit.outside import assemble, call, shared, spirv_val
from tests.kit.spirv_pairs import PASSES, aliasing_shader, mutant_trial

STAGES = "vert frag comp geom tesc tese mesh task rgen rchit rmiss rahit rint rcall".split()
MUTANTS_A_SHADER = 50
_GENERATED_SHADERS = 20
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
    *others, dead_code = PASSES
    plain = optimised(module, "ssa-rewrite")
    clean = plain and optimised(plain, dead_code)
    if clean:
        yield dead_code, plain, clean
        for name in others:
            yield name, clean, optimised(clean, name)


def _sizes(program):
    return {function.name: len(function.nodes) for function in program._functions}


def shares(title, modules):
    counts, weights = defaultdict(Counter), defaultdict(Counter)  # by pass, then by verdict
    seconds = instructions = 0
    for path, module in modules:
        for name, before, after in pairs(module):
            if after in (b"", before):
                continue
            start = time.process_time()
            source, target = declsched.load(before), declsched.load(after)
            result = declsched.compare(source, target)
            seconds += time.process_time() - start
            instructions += sum(_sizes(source).values())
            sizes = _sizes(target)
            for function in result.functions:
                if function.verdict in ("proved", "wrong", "undecided"):
                    counts[name][function.verdict] += 1
                    weights[name][function.verdict] += sizes.get(function.name, 0)
                if function.verdict == "wrong":
                    print(f"wrong: {path}, --{name}, {function.name}: {function.violations[0].message}")
    for name in filter(counts.__contains__, PASSES):
        row, proved, changed = f"{title}: {name}", counts[name]["proved"], counts[name].total()
        figure(row, proved, column="Proved", of=changed)
        figure(row, percent(proved, changed), "%", column="Share", at_least=95)
        figure(row, percent(weights[name]["proved"], weights[name].total()), "%", column="By size")
        figure(row, counts[name]["wrong"], column="`wrong`", at_most=0)
    if instructions:
        name = f"{title}: CPU time for an instruction, reading included"
        figure(name, 1000 * seconds / instructions, "ms", at_most=0.3)


def compare_spirv(job):
    shares("`../shared`", islice(corpus(), job.size))


def compare_glsl(job):
    """On the folders of `--input`, or else on generated shaders."""
    folders = job.inputs
    if not folders:
        folders = [generated := job.folder / "Generated"]
        generated.mkdir()
        for seed in range(job.size or _GENERATED_SHADERS):
            (generated / f"{seed}.comp").write_text(aliasing_shader(seed))
    for sources in folders:
        shares(sources.name, islice(compiled(sources, (), job.folder), job.size))
        shares(f"{sources.name}, `-gVS`", islice(compiled(sources, ["-gVS"], job.folder), job.size))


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


def spirv_mutants(job):
    about_aliasing, different, alike, reasons = 0, Counter(), Counter(), Counter()

    def explain(before, mutant):
        reasons[explanation(before, mutant)] += 1

    for seed, batch in enumerate(batches(range(job.size), MUTANTS_A_SHADER), job.first_seed):
        tally = mutant_trial(seed, len(batch), job.folder, explain)
        for (is_about_aliasing, differs, verdict), number in tally.items():
            (different if differs else alike)[verdict] += number
            if is_about_aliasing:
                about_aliasing += number
    report_mutants("SPIR-V", about_aliasing, different, alike)
    prefix = "A `wrong` SPIR-V mutant that behaves alike"
    figure(f"{prefix} is not explained", reasons.pop(None, 0), at_most=0)
    for reason, number in reasons.most_common():
        figure(f"{prefix} {reason}", number)
