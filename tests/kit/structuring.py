"""Trials of `repair` as a structurizer. The tests run a few of each, and benchmarks/structuring.py many."""

import random
import re
import sys
from collections import Counter

import declsched
from tests.kit import tangles
from tests.kit.outside import assemble, buffers, call, compile_glsl, disassemble, shared, spirv_val

INPUTS = range(1, 65)  # what the invocations of a tangle's module pass to each program


def without_merges(text):
    return re.sub(r"(?m)^\s*Op(Loop|Selection)Merge\b.*\n", "", text)


def maximally_reconverging(text):
    (entry,) = re.findall(r"OpEntryPoint \w+ (%\w+)", text)
    text = re.sub(
        r"(?m)^(?=.*(OpExtInstImport|OpMemoryModel))",
        'OpExtension "SPV_KHR_maximal_reconvergence"\n',
        text,
        count=1,
    )
    return text.replace(
        "OpExecutionMode", f"OpExecutionMode {entry} MaximallyReconvergesKHR\nOpExecutionMode", 1
    )


def repaired(content, time_limit=None, **options):
    """The result, and what it would write or None."""
    data = content.encode() if isinstance(content, str) else content
    result = declsched.repair(declsched.load(data), time_limit=time_limit, **options)
    return result, result.to_bytes() if result.ok else None


def generated_shader(seed, folder, size=30, subgroups=False):
    """With `subgroups`, every second update depends on which invocations run it together."""
    source, rng = (
        call(sys.executable, shared("tools/gen_glsl.py"), seed, size).stdout.decode(),
        random.Random(seed),
    )
    if subgroups:
        source = source.replace("\n", "\n#extension GL_KHR_shader_subgroup_arithmetic : require\n", 1)
        source = re.sub(
            r"(v\d) \* 33u \+ ", lambda at: at[0] + f"subgroupAdd({at[1]}) + " * rng.randrange(2), source
        )
    return disassemble(compile_glsl(source, folder))


def stripped_shader_trial(seeds, folder, size=30, time_limit=None):
    """Odd seeds get subgroup operations."""
    tally, pairs = Counter(), []
    for seed in seeds:
        original = generated_shader(seed, folder, size, subgroups=seed % 2)
        _, written = repaired(without_merges(original), time_limit)
        if written is None:
            tally["refused"] += 1
        elif spirv_val(maximally_reconverging(written.decode())):
            tally["invalid"] += 1
        else:
            pairs += [original, written]
    digests = buffers(pairs, folder)
    tally.update(
        "alike" if one and one == other else "unlike"
        for one, other in zip(digests[::2], digests[1::2], strict=True)
    )
    return tally


def tangle_trial(seeds, folder=None, size=None, time_limit=None):
    """All in one module. Returns each one's growth, and the seeds that compute something else.

    With a folder they run on lavapipe, and otherwise in an interpreter.
    """
    programs = [tangles.random_program(seed, size) for seed in seeds]
    text = tangles.as_module(programs)
    result, written = repaired(text, time_limit, restructure=True)
    assert written, result
    written = written.decode()
    assert spirv_val(maximally_reconverging(written)) == ""
    inputs = INPUTS if folder else INPUTS[:16]
    found = _on_lavapipe(written, len(programs), folder) if folder else tangles.execute(written, inputs)
    wrong = [
        seed
        for seed, program, words in zip(seeds, programs, found, strict=True)
        if words != [tangles.run(program, x) for x in inputs]
    ]
    sizes = (map(len, tangles.functions_in(each)) for each in (written, text))
    return [after / before for after, before in zip(*sizes, strict=True)], wrong


def _on_lavapipe(text, count, folder):
    (folder / "tangles.spv").write_bytes(assemble(text, "spv1.3"))
    runner = (sys.executable, shared("tools/run_compute.py"), folder / "tangles.spv")
    words = list(map(int, call(*runner, "--dump", "--groups", 64, "--words", 64 * count).stdout.split()[1:]))
    return [words[start : start + 64] for start in range(0, len(words), 64)]
