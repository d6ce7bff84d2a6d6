"""`repair` as a structurizer."""

import json
import math
import statistics
from collections import Counter

import declsched
from benchmarks.measure import DECLSCHED, batches, fastest, figure, percent
from benchmarks.suites import stb_module, valid_corpus
from tests.kit import meetings, outside, structuring
from tests.kit import tangles as graphs
from tests.kit.structuring import SHAPES, repaired, without_merges

DEFAULT_LIMIT = 10
SHORT_LIMIT = 4  # seconds; it cuts short the searches for a cheaper repair, and those that are in vain
GRAPHS_ON_LAVAPIPE = 40
TANGLES_IN_A_MODULE = 10
PASSES = (
    "--merge-return --loop-unroll --eliminate-dead-branches --merge-blocks --cfg-cleanup --loop-unswitch -O"
)


def stripped_corpus(job):
    step = math.ceil(len(valid_corpus()) / job.size) if job.size else 1
    tally = structuring.stripped_corpus_trial(step, time_limit=DEFAULT_LIMIT)
    name = "Functions of the valid corpus without their merges that are repaired within 10 s"
    figure(name, tally["optimal"] + tally["feasible"], at_least=1)
    figure("Of those, proved least", tally["optimal"])
    figure("Modules that are refused, late or rejected by spirv-val", tally["failed"], at_most=0)


def stripped_shaders(job):
    tally = structuring.stripped_shader_trial(job.seeds, job.folder, time_limit=DEFAULT_LIMIT)
    name = "Generated shaders without their merges that come out valid, and write the same buffer"
    figure(name, tally["alike"], of=job.size, at_least=job.size)


def _report_growth(name, growth, wrong):
    figure(name, len(growth), column="Functions")
    figure(name, len(wrong), column="Compute something else", at_most=0)
    figure(name, 100 * (statistics.median(growth) - 1), "%", column="Median growth", at_most=30)
    figure(name, max(growth), "times", column="Worst", at_most=2.5)


def tangles(job):
    growth, wrong = [], []
    for seeds in batches(job.seeds, TANGLES_IN_A_MODULE):
        more_growth, more_wrong = structuring.tangle_trial(seeds, job.folder, time_limit=DEFAULT_LIMIT)
        growth += more_growth
        wrong += more_wrong
    irreducible = sum(graphs.is_irreducible(graphs.random_program(seed)) for seed in job.seeds)
    _report_growth(f"Random graphs, {irreducible:,} of them irreducible", growth, wrong)


def real_c(job):
    growth, wrong = structuring.json_trial(stb_module("O2", job.size), DEFAULT_LIMIT)
    _report_growth("stb from `clang -O2`, through JSON", growth, wrong)


def subgroups(job):
    for restructure in (True, False):
        tally, faulty = meetings.trial(job.seeds, restructure, time_limit=SHORT_LIMIT)
        as_laid_out = faulty.pop(meetings.AS_LAID_OUT, ())
        for fault, seeds in faulty.items():
            print(f"  {fault}: seeds {seeds}")
        name = "With `--restructure`" if restructure else "Without it"
        figure(
            name, tally["written"], column="Written", of=job.size, at_least=job.size if restructure else None
        )
        figure(name, tally["places where all meet"], column="Operations at which all 16 met")
        figure(name, sum(map(len, faulty.values())), column="Faults", at_most=0)
        figure(name, tally["infeasible"], column="`infeasible`")
        figure(name, tally["unknown"], column="Out of time")
        figure(name, len(as_laid_out), column="Read as laid out, with a warning")
    seeds = job.seeds[:GRAPHS_ON_LAVAPIPE]
    agreed = sum(meetings.simulator_agrees_with_lavapipe(seed, job.folder) for seed in seeds)
    name = "Results on which the simulator agrees with lavapipe, with 8 invocations"
    figure(name, agreed, of=len(seeds), at_least=len(seeds))


def _invalid_outputs(commands, format, count):
    for program in declsched.generate(format, count):
        data = outside.assemble(program.to_bytes()) if format == "spirv" else program.to_bytes()
        for command in commands:
            done = outside.call("timeout", 5, *command.split(), "-", "-o", "-", data=data, check=False)
            if not done.returncode and outside.spirv_val(done.stdout):
                yield done.stdout


def broken_by_tools(job):
    """A fault is one of structure if no rule about values is broken: those take a guess at what was meant."""
    tools = (
        ("llc-22", "llvm", ["llc-22 -O0 -mtriple=spirv-unknown-vulkan1.3-compute -filetype=obj"]),
        ("spirv-opt", "spirv", [f"spirv-opt {flag}" for flag in PASSES.split()]),
    )
    for tool, format, commands in tools:
        found, mended = Counter(), Counter()
        for module in _invalid_outputs(commands, format, job.size):
            kind = structuring.kind_of_fault(module)
            found[kind] += 1
            if kind != "other":
                _, written = repaired(module, DEFAULT_LIMIT, restructure=True)
                mended[kind] += bool(written and not outside.spirv_val(written))
        name = f"From {tool}"
        figure(name, found.total(), column="Invalid modules")
        figure(name, found["structure"], column="Faults of structure")
        figure(name, percent(mended["structure"], found["structure"]), "%", column="Repaired", at_least=90)
        figure(name, mended["values"], column="Faults of values, repaired", of=found["values"])


def _repair_command(path, *options):
    return (*DECLSCHED, "repair", path, "--time-limit", 300, "-o", path.with_name("out"), *options)


def _bare_shader(job):
    shader = structuring.generated_shader(7, job.folder, 43 * job.size)
    whole, bare = job.folder / "whole.spv", job.folder / "bare.spv"
    whole.write_bytes(outside.assemble(shader))
    bare.write_bytes(outside.assemble(without_merges(shader)))
    verify, repair = fastest([(*DECLSCHED, "verify", whole), _repair_command(bare)], job.rounds(2))
    name = (
        f"A shader of {500 * job.size:,} instructions without any merge: `repair` over `verify`, in CPU time"
    )
    figure(name, repair.cpu_seconds / verify.cpu_seconds, "times", at_most=10)


def structuring_speed(job):
    """The size is the inputs' share of their full size, in per cent."""
    _bare_shader(job)
    states = 3 * job.size
    machine = structuring.as_problem(SHAPES["state machine"](states))
    _, written = repaired(json.dumps(machine), restructure=True)
    (before,), (after,) = machine["functions"], json.loads(written)["functions"]
    growth = len(after["blocks"]) / len(before["blocks"])
    figure(f"An irreducible state machine of {states:,} blocks: growth in blocks", growth, "times", at_most=3)
    for shape in job.cases(SHAPES, smallest=1):
        options, commands = () if shape == "switch" else ("--restructure",), []
        for size in (2 * job.size, 20 * job.size):
            path = job.folder / f"{size}.json"
            path.write_text(json.dumps(structuring.as_problem(SHAPES[shape](size))))
            commands.append(_repair_command(path, *options))
        small, large = fastest(commands, rounds=1)
        name = f"{shape.capitalize()} of {20 * job.size:,}"
        figure(name, large.cpu_seconds, "s", column="CPU time")
        figure(name, large.cpu_seconds / small.cpu_seconds, "times", column="Time over a tenth", at_most=15)
        figure(name, large.mebibytes, "MiB", column="Memory")
        figure(name, large.mebibytes / small.mebibytes, "times", column="Memory over a tenth", at_most=15)
