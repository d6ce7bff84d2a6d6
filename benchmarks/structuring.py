"""`repair` as a structurizer: python -m benchmarks.structuring [PART[=COUNT]]...

The parts are corpus, shaders, tangles, subgroups, real_c, broken_by_tools and speed.
COUNT is the number of programs.
Needs SPIRV-Tools 2026.2, glslang, lavapipe, clang 19, llc 22, libstb-dev and ../shared.
"""

import json
import statistics
import sys
from collections import Counter
from functools import partial

import declsched
from benchmarks.measure import DECLSCHED, fastest, figure, in_temporary_folder
from benchmarks.suites import stb_module
from tests.kit import meetings, outside, structuring
from tests.kit.structuring import SHAPES, repaired, without_merges

DEFAULT_LIMIT = 10
SHORT_LIMIT = 4  # seconds; it cuts short the searches for a cheaper repair, and those that are in vain
GRAPHS_ON_LAVAPIPE = 40
TANGLES_IN_A_MODULE = 10
PASSES = (
    "--merge-return --loop-unroll --eliminate-dead-branches --merge-blocks --cfg-cleanup --loop-unswitch -O"
)


def corpus(_):
    tally = structuring.stripped_corpus_trial(time_limit=DEFAULT_LIMIT)
    figure("valid corpus without its merges: functions to repair", tally["optimal"] + tally["feasible"])
    figure("  proved least", tally["optimal"])
    figure("  modules refused, late or rejected by spirv-val", tally["failed"], at_most=0)


def shaders(folder, count=200):
    tally = structuring.stripped_shader_trial(range(count), folder, time_limit=DEFAULT_LIMIT)
    figure("generated shaders without their merges, half with subgroup operations", count)
    figure("  valid under maximal reconvergence, and the same buffer", tally["alike"], at_least=count)


def show_growth(growth, wrong):
    figure("  computing something else", len(wrong), at_most=0)
    figure("  median growth, per cent", 100 * statistics.median(growth) - 100, at_most=30)
    figure("  worst growth, times", max(growth), at_most=2.5)


def tangles(folder, count=1000):
    growth, wrong = [], []
    for start in range(0, count, TANGLES_IN_A_MODULE):
        found = structuring.tangle_trial(
            range(start, start + TANGLES_IN_A_MODULE), folder, time_limit=DEFAULT_LIMIT
        )
        growth, wrong = growth + found[0], wrong + found[1]
    figure("random graphs, restructured, valid and run on lavapipe", len(growth))
    programs = map(structuring.tangles.random_program, range(len(growth)))
    figure("  irreducible", sum(map(structuring.tangles.is_irreducible, programs)))
    show_growth(growth, wrong)


def subgroups(folder, count=1000):
    for restructure in (False, True):
        tally, faulty = meetings.trial(range(count), restructure, time_limit=SHORT_LIMIT)
        figure(f"random graphs with subgroup operations, restructure={restructure}", count)
        figure("  written", tally["written"], at_least=count if restructure else None)
        figure(
            "  their operations at which all 16 invocations met in the input", tally["places where all meet"]
        )
        figure("  read as laid out, with a warning", len(faulty.pop(meetings.AS_LAID_OUT, ())))
        figure(
            "  invalid, wrongly refused, or run by other invocations",
            sum(map(len, faulty.values())),
            at_most=0,
        )
        for fault, seeds in faulty.items():
            print(f"    {fault}: seeds {seeds}")
    seeds = range(min(count, GRAPHS_ON_LAVAPIPE))
    agreed = sum(meetings.simulator_agrees_with_lavapipe(seed, folder) for seed in seeds)
    figure("results on which the simulator agrees with lavapipe", agreed, at_least=len(seeds))


def real_c(_):
    growth, wrong = structuring.json_trial(stb_module("O2"), DEFAULT_LIMIT)
    figure("functions of stb from clang -O2 that lack merges, through JSON", len(growth))
    show_growth(growth, wrong)


def _invalid_outputs(tool, programs):
    for program in programs:
        for command in tool:
            data = program if command[0] == "llc-22" else outside.assemble(program)
            done = outside.call("timeout", 5, *command, "-", "-o", "-", data=data, check=False)
            if not done.returncode and outside.spirv_val(done.stdout):
                yield done.stdout


def broken_by_tools(_, count=300):
    """A fault is one of structure if no rule about values is broken: those take a guess at what was meant."""
    tools = {
        "llvm": [("llc-22", "-O0", "-mtriple=spirv-unknown-vulkan1.3-compute", "-filetype=obj")],
        "spirv": [("spirv-opt", each) for each in PASSES.split()],
    }
    for form, tool in tools.items():
        tally = Counter()
        for module in _invalid_outputs(tool, (each.to_bytes() for each in declsched.generate(form, count))):
            kind = structuring.kind_of_fault(module)
            written = None if kind == "other" else repaired(module, DEFAULT_LIMIT, restructure=True)[1]
            tally[kind] += 1
            tally[f"{kind} repaired"] += bool(written and not outside.spirv_val(written))
        figure(f"invalid modules from {tool[0][0]}", tally["structure"] + tally["values"] + tally["other"])
        figure("  with a fault of structure", tally["structure"])
        figure(
            "    per cent repaired",
            100 * tally["structure repaired"] / max(tally["structure"], 1),
            at_least=90,
        )
        figure("  with a value that does not reach its use", tally["values"])
        figure("    repaired", tally["values repaired"])


def speed(folder):
    shader, patience = (
        structuring.generated_shader(7, folder, 4300),
        ("--time-limit", 300, "-o", folder / "out"),
    )
    (folder / "whole.spv").write_bytes(outside.assemble(shader))
    (folder / "bare.spv").write_bytes(outside.assemble(without_merges(shader)))
    commands = ("verify", folder / "whole.spv"), ("repair", folder / "bare.spv", *patience)
    verify, repair = fastest([(*DECLSCHED, *each) for each in commands], rounds=2)
    figure(
        "50,000 instructions: repair of every merge over verify",
        repair.cpu_seconds / verify.cpu_seconds,
        at_most=10,
    )
    for name, shape in SHAPES.items():
        for size in (200, 2000):
            (folder / f"{size}.json").write_text(json.dumps(structuring.as_problem(shape(size))))
        options = patience if name == "switch" else (*patience, "--restructure")
        small, large = fastest(
            [(*DECLSCHED, "repair", folder / f"{size}.json", *options) for size in (200, 2000)], rounds=1
        )
        figure(f"{name} of 2,000: seconds", large.cpu_seconds)
        figure("  over that of 200", large.cpu_seconds / small.cpu_seconds, at_most=15)
        figure("  MiB", large.mebibytes)
        figure("  over that of 200", large.mebibytes / small.mebibytes, at_most=15)
    machine = structuring.as_problem(SHAPES["state machine"](300))
    grown = json.loads(repaired(json.dumps(machine), restructure=True)[1])
    before, after = (len(problem["functions"][0]["blocks"]) for problem in (machine, grown))
    figure("state machine of 300: growth in blocks, times", after / before, at_most=3)


PARTS = {
    part.__name__: part for part in (corpus, shaders, tangles, subgroups, real_c, broken_by_tools, speed)
}

if __name__ == "__main__":
    for name, _, count in (each.partition("=") for each in sys.argv[1:] or PARTS):
        in_temporary_folder(partial(PARTS[name], count=int(count)) if count else PARTS[name])
