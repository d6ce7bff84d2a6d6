"""What does `solve --cpu` gain over `llc -O3`, by llvm-mca on the finished assembly?

The kernels are those of ../shared/mir/kernels, of which the longest loop counts. The libraries are C under plain
`clang -O3`, of which every loop of one block counts that is not tiny. The search's time limit runs on CPU time here.
"""

import random
import re
import sys
import time
from functools import partial
from statistics import geometric_mean
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import declsched
from benchmarks.measure import figure, percent, run
from declsched.analysis.list_scheduling import hill_climb, list_schedule
from declsched.analysis.pipeline import timing
from declsched.engines import backend
from declsched.formats.mir import dependences
from declsched.formats.mir.reordering import reordered
from declsched.ir.machine import BlockTiming
from tests.kit import back_ends, cores
from tests.kit.outside import call, shared

_CPU = "cortex-a55"
_COLUMNS = {"Order alone": False, "`--rename`": True}
_HEURISTICS = {"list scheduler": list_schedule, "hill climber": hill_climb}
_LONGEST_FOR_A_PROOF = 150  # instructions
_EDGES, _SHUFFLES = 12, 3  # for each kernel
_SHORTEST_LOOP = 12
_SECONDS_FOR_A_CHECK = 0.5  # where only the result's behaviour counts
# The search and the probes were developed on stb_image and xxHash, and on none of these.
_LIBRARIES = {
    "stb_small": "",
    "stb_text": "-DSTB_TRUETYPE_IMPLEMENTATION -include stb/stb_truetype.h",
    "stb_write": "",
    "stb_vorbis": "",
}
_ON_CPU_TIME = (
    "import time, types, declsched.cli, declsched.engines.backend as backend;"
    "backend.time = types.SimpleNamespace(monotonic=time.process_time); declsched.cli.main()"
)
_LONG_BLOCK, _MANY_FUNCTIONS = 1_000, 200
_INSTRUCTIONS_OF_A_STATEMENT = 5


class _Loop(NamedTuple):
    """One loop of the input, and what became of it. Each body is its lines of assembly."""

    name: str
    timing: BlockTiming
    given: tuple
    solved: tuple
    by_heuristic: dict


class _Compiled:
    """A file of Machine IR, and the loops of it that count."""

    def __init__(self, mir, counts):
        self.mir, self.code = mir, cores.schedulable(mir, _CPU)
        self.machine = self.code.derived_machine()
        self.assembly = cores.finished(mir, _CPU)
        bodies = cores.loops(self.assembly)
        self.bodies = {label: bodies[label] for label in counts(bodies)}

    def loops(self, result, rename):
        solved = cores.loops(cores.finished(result.to_bytes(), _CPU))
        others = {name: self._by_heuristic(heuristic, rename) for name, heuristic in _HEURISTICS.items()}
        for label, body in self.bodies.items():
            index, place = _block_of(label)
            report, block = result.functions[index], self.code.block((index, place)).block
            by_heuristic = {name: bodies[label] for name, bodies in others.items()}
            name = f"{report.name} %bb.{block.number}"
            yield _Loop(name, report.cycles[f"%bb.{block.number}"], body, solved[label], by_heuristic)

    def _by_heuristic(self, heuristic, rename):
        """Each loop takes the heuristic's order on the kernel that the solver gets."""
        changes = {}
        for key, renaming in self._renamings().items():
            block, renaming = self.code.block(key), renaming if rename else None
            changes[key] = reordered(block, heuristic(self._kernel(key, renaming)), renaming)
        return cores.loops(cores.finished(self.code.written(changes), _CPU))

    def _kernel(self, key, renaming):
        if renaming:
            return renaming.kernel(self.machine)
        return dependences.kernel_for(self.code.block(key), self.machine)

    def _renamings(self):
        keys = list(map(_block_of, self.bodies))
        by_function = {index: self.code.renamings(index) for index in {index for index, _ in keys}}
        return {(index, place): by_function[index].get(place) for index, place in keys}

    def cycles_without_aliasing(self):
        """By our count, for each loop: as given, and after list scheduling with no edge between two accesses."""
        with mock.patch.object(dependences, "_memory_edges", lambda block: ()):
            for key, renaming in self._renamings().items():
                kernel = self._kernel(key, renaming)
                given = timing(kernel).exact
                yield given, min(given, timing(kernel, list_schedule(kernel)).exact)


def _block_of(label):
    """llc numbers functions and blocks by their place."""
    index, place = map(int, re.findall(r"\d+", label))
    return index, place


def _solved(mir, cpu=_CPU, **options):
    """The search gets its seconds of CPU time, however busy the machine is."""
    with mock.patch.object(backend, "time", SimpleNamespace(monotonic=time.process_time)):
        return declsched.solve(declsched.load(mir, format="mir"), objectives=["cycles"], cpu=cpu, **options)


def _gain(before, after):
    return 100 * (1 - geometric_mean(new / old for old, new in zip(before, after, strict=True)))


def _figures_of(loops, rename, least_gain):
    """By name: the value, the unit and the target."""
    given, solved = [loop.given for loop in loops], [loop.solved for loop in loops]
    before, after = cores.periods(given, _CPU), cores.periods(solved, _CPU)
    primed = cores.primed_periods(given, _CPU), cores.primed_periods(solved, _CPU)
    for loop, old, new in zip(loops, before, after, strict=True):
        ours = f"{loop.timing.before} -> {loop.timing.after} >= {loop.timing.bound}"
        print(f"  {loop.name}, {len(loop.given)} instructions: {ours}; by llvm-mca {old:g} -> {new:g}")
    row = {"Fewer cycles: `solve`": (_gain(before, after), "%", {"at_least": least_gain} if rename else {})}
    row["Fewer cycles: `solve`, with llvm-mca primed"] = _gain(*primed), "%", {}
    for name in _HEURISTICS:
        found = cores.periods([loop.by_heuristic[name] for loop in loops], _CPU)
        row[f"Fewer cycles: {name}"] = _gain(before, map(min, before, found)), "%", {}
    timings = [loop.timing for loop in loops]
    most = _gain([found.before for found in timings], [found.bound for found in timings])
    row["Fewer cycles: no order gains more, by the bounds"] = most, "%", {}
    worse = sum(new > old for old, new in zip(before, after, strict=True))
    row["Loops that got worse"] = worse, "", {"of": len(loops), "at_most": 0}
    short = [loop.timing for loop in loops if len(loop.given) <= _LONGEST_FOR_A_PROOF]
    proved = percent(sum(found.after == found.bound for found in short), len(short))
    row["Proved, of the loops of up to 150 instructions"] = proved, "%", {"at_least": 70 if rename else 90}
    counts = [found.before for found in timings] + [found.after for found in timings]
    row["Our count is within a cycle of llvm-mca's"] = _near(counts, before + after), "%", {"at_least": 95}
    row["The same, with llvm-mca primed"] = _near(counts, [*primed[0], *primed[1]]), "%", {}
    return row


def _near(counts, periods):
    near = sum(abs(ours - theirs) <= 1 for ours, theirs in zip(counts, periods, strict=True))
    return percent(near, len(counts))


def _columns(job):
    return list(_COLUMNS.items())[-1:] if job.is_smallest else _COLUMNS.items()


def _report(rows):
    for name in next(iter(rows.values())):
        for column, row in rows.items():
            value, unit, limits = row[name]
            figure(name, value, unit, column=column, **limits)


def _kernels(job):
    """The smallest first."""
    return sorted(shared("mir/kernels").glob("*.c"), key=lambda path: (path.stem != "xxh32", path))[
        : job.size
    ]


def _longest(bodies):
    return [max(bodies, key=lambda label: len(bodies[label]))]


def core_kernels(job):
    files = {source.stem: _Compiled(cores.machine_ir(source, _CPU), _longest) for source in _kernels(job)}
    output = partial(cores.output_of, cpu=_CPU, folder=job.folder)
    rows = {}
    for column, rename in _columns(job):
        loops, seconds, differing = [], [], 0
        for name, file in files.items():
            start = time.process_time()
            result = _solved(file.mir, rename=rename)
            seconds.append(time.process_time() - start)
            loops += [loop._replace(name=name) for loop in file.loops(result, rename)]
            differing += output(cores.finished(result.to_bytes(), _CPU)) != output(file.assembly)
        row = rows[column] = _figures_of(loops, rename, least_gain=12)
        row["Most CPU time for a kernel"] = max(seconds), "s", {}
        row["Another output under qemu-user"] = differing, "", {"of": len(files), "at_most": 0}
    _report(rows)


def _not_tiny(bodies):
    return [label for label, body in bodies.items() if len(body) >= _SHORTEST_LOOP]


def _library_files(job):
    """A random sample of the functions that have a loop which counts, as one file for each source."""
    modules, candidates = {}, []
    for name in job.cases(_LIBRARIES, 1):
        flags = f"-O3 -mcpu={_CPU} -fno-pic {_LIBRARIES[name]}"
        modules[name] = back_ends.module(name, "aarch64", job.folder, flags)
        assembly = call("llc-22", "-O3", "-o", "-", data=modules[name]).stdout.decode()
        for text in assembly.split("-- Begin function ")[1:]:
            if _not_tiny(cores.loops(text)):
                candidates.append((name, text.split()[0]))
    sample = random.Random(0).sample(candidates, min(job.size, len(candidates)))
    figure("Functions that are solved", len(sample), of=len(candidates))
    for name, module in modules.items():
        if chosen := [f"--func={function}" for source, function in sample if source == name]:
            extracted = call("llvm-extract-22", *chosen, data=module).stdout
            mir = call("llc-22", "-O3", "-stop-after=livedebugvalues", "-o", "-", data=extracted).stdout
            yield _Compiled(mir, _not_tiny)


def core_libraries(job):
    files, rows = list(_library_files(job)), {}
    for column, rename in _columns(job):
        loops, advice = [], []
        for file in files:
            result = _solved(file.mir, rename=rename, time_limit=1 if job.is_smallest else None)
            loops += file.loops(result, rename)
            advice += [function.advice or "" for function in result.functions]
        row = rows[column] = _figures_of(loops, rename, least_gain=8)
        dropped = sum("compare did not prove" in text for text in advice)
        row["Functions of which compare did not prove a result"] = dropped, "", {"of": len(advice)}
    _report(rows)
    unaliased = [pair for file in files for pair in file.cycles_without_aliasing()]
    best = sum(loop.timing.before == loop.timing.bound for loop in loops)
    calling = sum(any(line.split()[0] in ("bl", "blr") for line in loop.given) for loop in loops)
    figure("Loops that llc has ordered best already, with a proof", best, of=len(loops))
    held = sum(loop.timing.limit.kind == "latency" for loop in loops)
    figure("Loops whose highest limit is a chain of latencies", held, of=len(loops))
    figure("Loops with a call", calling, of=len(loops))
    figure(
        "Fewer cycles, by our count: list scheduler, if no two accesses could overlap",
        _gain(*zip(*unaliased, strict=True)),
        "%",
    )


def core_edges(job):
    tried, false, unproved, shuffles, known, broken = 0, 0, 0, 0, 0, 0
    for cpu in job.cases(cores.CORES, 1):
        for source in _kernels(job):
            edges, wrong, doubted = cores.check_edges(cores.machine_ir(source, cpu), _EDGES, _SHUFFLES)
            tried, false = tried + len(edges), false + len(wrong)
            unproved, shuffles = unproved + doubted, shuffles + _SHUFFLES
            for mir in _readable_builds(source, cpu):
                count, turned = cores.edges_that_llc_breaks(mir, cpu)
                known, broken, wrong = known + count, broken + len(turned), wrong + turned
            if wrong or doubted:
                print(f"  {cpu} {source.stem}: false edges {wrong}, {doubted} orders not proved")
    figure("Edges that llc's scheduler turns round", broken, of=known, at_most=0)
    figure("Edges that can be broken with a proof", false, of=tried, at_most=0)
    figure("Random orders that keep all edges, and are not proved", unproved, of=shuffles, at_most=0)


def _readable_builds(source, cpu, flags=(cores.PLAIN, cores.MAY_OVERLAP)):
    """llc cannot read back its own Thumb code if that has an addition with carry."""
    return [mir for listed in flags if b"t2ADCrr" not in (mir := cores.machine_ir(source, cpu, listed))]


def core_overlaps(job):
    """The kernels without `restrict`, and z3 on every other one."""
    builds = changed = differing = 0
    for cpu in job.cases(cores.CORES, 1):
        output = partial(cores.output_with_overlaps, cpu=cpu, folder=job.folder)
        for number, source in enumerate(_kernels(job)):
            for mir in _readable_builds(source, cpu, [cores.MAY_OVERLAP]):
                solver = "z3" if number % 2 else "clingo"
                result = _solved(mir, cpu, rename=True, solver=solver, time_limit=_SECONDS_FOR_A_CHECK)
                builds, changed = builds + 1, changed + (result.to_bytes() != mir)
                if output(cores.finished(result.to_bytes(), cpu)) != output(cores.finished(mir, cpu)):
                    print(f"  {cpu} {source.stem}: another output")
                    differing += 1
    figure("Kernels without `restrict` that `solve` changes", changed, of=builds)
    figure("Another output under qemu-user, with arrays that overlap", differing, of=builds, at_most=0)


def _random_loop(name, instructions, rng):
    """C for a function whose loop has about so many instructions."""
    count, statements = max(instructions // _INSTRUCTIONS_OF_A_STATEMENT, 1), []
    for at in range(count):
        first, second, third = (f"in[{rng.randrange(4 * count)}]" for _ in range(3))
        value = f"({first} {rng.choice('*+^')} {second}) {rng.choice('*+')} ({third} >> {rng.randint(1, 31)})"
        statements.append(f"out[{2 * at}] = {value};")
    return f"""void {name}(unsigned *restrict out, const unsigned *restrict in, long n) {{
#pragma nounroll
  do {{ {" ".join(statements)} in += {4 * count}; out += {2 * count}; }} while (--n);
}}
"""


def core_scale(job):
    rng, share = random.Random(0), job.size / 100
    (source := job.folder / "long.c").write_text(_random_loop("long_block", int(_LONG_BLOCK * share), rng))
    mir, start = cores.machine_ir(source, _CPU), time.process_time()
    result = _solved(mir, rename=True)
    seconds = time.process_time() - start
    (given,), (solved,) = (
        cores.loops(cores.finished(data, _CPU)).values() for data in (mir, result.to_bytes())
    )
    before, after = cores.periods([given, solved], _CPU)
    figure("One long block: instructions", len(given), at_least=int(_LONG_BLOCK * share))
    figure("One long block: fewer cycles", _gain([before], [after]), "%", at_least=1)
    figure("One long block: CPU time, with reading, probing and `compare`", seconds, "s")
    functions = [
        _random_loop(f"f{at}", rng.randint(12, 36), rng) for at in range(int(_MANY_FUNCTIONS * share))
    ]
    (source := job.folder / "many.c").write_text("".join(functions))
    (path := job.folder / "many.mir").write_bytes(cores.machine_ir(source, _CPU))
    options = f"--objective cycles --cpu {_CPU} --rename --jobs 1 --json -o {job.folder / 'out.mir'}"
    ran = run(sys.executable, "-c", _ON_CPU_TIME, "solve", path, *options.split())
    optimal = sum(function["status"] == "optimal" for function in ran.functions)
    figure("Many functions: optimal", optimal, of=len(ran.functions))
    figure("Many functions: memory", ran.mebibytes, "MiB", at_most=1000)
    figure("Many functions: CPU time", ran.cpu_seconds, "s")
