"""What does `solve --cpu` gain over `llc -O3`, by llvm-mca on the finished assembly?

The kernels are those of ../shared/mir/kernels, of which the longest loop counts. The libraries are stb_image and xxHash
under plain `clang -O3`, of which every loop of one block counts.
"""

import re
import time
from statistics import geometric_mean

import declsched
from benchmarks.measure import figure, percent
from declsched.analysis.list_scheduling import hill_climb, list_schedule
from declsched.formats.mir.reordering import reordered
from tests.kit import cores
from tests.kit.outside import call, shared

_CPU = "cortex-a55"
_LONGEST_FOR_A_PROOF = 150  # instructions
_EDGES, _SHUFFLES = 12, 3  # for each kernel
_SHORTEST_LOOP = 12
_LIBRARIES = """
#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_NO_HDR
#define STBI_NO_LINEAR
#define STBI_NO_THREAD_LOCALS
#define STBI_ASSERT(x)
#include "/usr/include/stb/stb_image.h"
#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#define XXH_VECTOR 0
#include "/usr/include/xxhash.h"
"""
_C_LIBRARY = """
#include <stddef.h>
void *malloc(size_t), *realloc(void *, size_t), free(void *);
#define memcpy __builtin_memcpy
#define memset __builtin_memset
#define memcmp __builtin_memcmp
#define abs __builtin_abs
#define static_assert _Static_assert
"""


def _by_heuristic(mir, heuristic, rename):
    """Each loop takes the heuristic's order on the kernels that the solver gets, if that can be coloured."""
    code, changes = cores.schedulable(mir, _CPU), {}
    machine = code.derived_machine()
    for index in code.functions:
        renamings = code.renamings(index) if rename else {}
        for place, kernel in code.timed(index, machine).kernels.items():
            if not kernel.is_loop:
                continue
            renaming = renamings.get(place)
            order = heuristic(renaming.kernel(machine)) if renaming else None
            if order is None or not renaming.colouring(order):
                order, renaming = heuristic(kernel), None
            changes[index, place] = reordered(code.block((index, place)), order, renaming)
    return code.written(changes)


def _gain(before, after):
    return 100 * (1 - geometric_mean(new / old for old, new in zip(before, after, strict=True)))


def _longest_loop(assembly):
    return max(cores.loops(assembly).values(), key=len)


def _longest_timing(result):
    (function,) = result.functions
    code = cores.schedulable(result.to_bytes())
    block = max(
        (block for block in code.functions[0].blocks if block.is_loop), key=lambda block: len(block.ops)
    )
    return function.cycles[f"%bb.{block.block.number}"]


def core_kernels(job):
    sources = job.cases(sorted(shared("mir/kernels").glob("*.c"), key=lambda path: path.stem != "xxh32"))[
        : job.size
    ]
    files = [cores.machine_ir(source, _CPU) for source in sources]
    given = [cores.finished(mir, _CPU) for mir in files]
    before = cores.periods(map(_longest_loop, given), _CPU)
    outputs = [cores.output_of(assembly, _CPU, job.folder) for assembly in given]
    short = [len(_longest_loop(assembly)) <= _LONGEST_FOR_A_PROOF for assembly in given]
    rows = {}
    for column, rename in (("Order alone", False), ("`--rename`", True))[job.is_smallest :]:
        results, seconds = [], []
        for source, mir in zip(sources, files, strict=True):
            start = time.process_time()
            program = declsched.load(mir, format="mir")
            results.append(declsched.solve(program, objectives=["cycles"], cpu=_CPU, rename=rename))
            seconds.append(time.process_time() - start)
            timing = _longest_timing(results[-1])
            print(
                f"  {source.stem}: {timing.before} -> {timing.after} >= {timing.bound}, {seconds[-1]:.1f} CPU s"
            )
        timings = list(map(_longest_timing, results))
        solved = [cores.finished(result.to_bytes(), _CPU) for result in results]
        after = cores.periods(map(_longest_loop, solved), _CPU)
        proved = sum(
            timing.after == timing.bound and fits for timing, fits in zip(timings, short, strict=True)
        )
        counted = zip(
            [*(t.before for t in timings), *(t.after for t in timings)], before + after, strict=True
        )
        differing = sum(
            cores.output_of(assembly, _CPU, job.folder) != output
            for assembly, output in zip(solved, outputs, strict=True)
        )
        row = rows[column] = {
            "Fewer cycles: `solve`": (_gain(before, after), "%", {"at_least": 12} if rename else {})
        }
        for name, heuristic in (("list scheduler", list_schedule), ("hill climber", hill_climb)):
            bodies = [
                _longest_loop(cores.finished(_by_heuristic(mir, heuristic, rename), _CPU)) for mir in files
            ]
            row[f"Fewer cycles: {name}"] = (
                _gain(before, map(min, before, cores.periods(bodies, _CPU))),
                "%",
                {},
            )
        row["Loops that got worse"] = (
            sum(map(float.__gt__, after, before)),
            "",
            {"of": len(files), "at_most": 0},
        )
        row["Proved, of the loops of up to 150 instructions"] = (
            percent(proved, sum(short)),
            "%",
            {"at_least": 70 if rename else 90},
        )
        row["Most CPU time for a kernel"] = max(seconds), "s", {}
        near = sum(abs(ours - theirs) <= 1 for ours, theirs in counted)
        row["Our count is within a cycle of llvm-mca's"] = (
            percent(near, 2 * len(files)),
            "%",
            {"at_least": 95},
        )
        row["Another output under qemu-user"] = differing, "", {"of": len(files), "at_most": 0}
    for name in row:
        for column, figures in rows.items():
            value, unit, limits = figures[name]
            figure(name, value, unit, column=column, **limits)


def core_edges(job):
    tried = false = unproved = shuffles = 0
    for cpu in job.cases(cores.CORES, 1):
        for source in sorted(shared("mir/kernels").glob("*.c"))[: job.size]:
            edges, wrong, doubted = cores.check_edges(cores.machine_ir(source, cpu), _EDGES, _SHUFFLES)
            if wrong or doubted:
                print(f"  {cpu} {source.stem}: false edges {wrong}, {doubted} orders not proved")
            tried, false, unproved = tried + len(edges), false + len(wrong), unproved + doubted
            shuffles += _SHUFFLES
    figure("Edges that can be broken with a proof", false, of=tried, at_most=0)
    figure("Random orders that keep all edges, and are not proved", unproved, of=shuffles, at_most=0)


def _library_functions(job):
    """Machine IR of the shortest functions that have a loop of some length."""
    (job.folder / "libraries.c").write_text(_LIBRARIES)
    for header in ("assert.h", "stdlib.h", "string.h"):
        (job.folder / header).write_text(_C_LIBRARY)
    options = (
        f"--target=aarch64-linux-gnu -mcpu={_CPU} -O3 -fno-pic -w -nostdlibinc -S -emit-llvm -o -".split()
    )
    if job.is_smallest:
        options += ["-DSTBI_ONLY_PNM", "-DXXH_NO_LONG_LONG"]
    module = call("clang-22", *options, "-I", job.folder, job.folder / "libraries.c").stdout
    sizes = {}
    for text in call("llc-22", "-O3", "-o", "-", data=module).stdout.decode().split("-- Begin function ")[1:]:
        if any(len(body) >= _SHORTEST_LOOP for body in cores.loops(text).values()):
            sizes[text.split()[0]] = len(text)
    chosen = [f"--func={name}" for name in sorted(sizes, key=sizes.get)[: job.size]]
    module = call("llvm-extract-22", *chosen, data=module).stdout
    return call("llc-22", "-O3", "-stop-after=livedebugvalues", "-o", "-", data=module).stdout


def core_libraries(job):
    mir = _library_functions(job)
    program = declsched.load(mir, format="mir")
    result = declsched.solve(program, objectives=["cycles"], cpu=_CPU, rename=True)
    given, solved = (cores.loops(cores.finished(data, _CPU)) for data in (mir, result.to_bytes()))
    labels = [label for label, body in given.items() if len(body) >= _SHORTEST_LOOP]
    before, after = (cores.periods([bodies[label] for label in labels], _CPU) for bodies in (given, solved))
    timings = []
    for label in labels:
        index, place = map(int, re.findall(r"\d+", label))  # llc numbers blocks anew, by their place
        block = program._functions[index].blocks[place]
        timings.append(result.functions[index].cycles[block.name])
    for label, timing, old, new in zip(labels, timings, before, after, strict=True):
        print(
            f"  {label}: {timing.before} -> {timing.after} >= {timing.bound}; by llvm-mca {old:g} -> {new:g}"
        )
    short = [timing for timing in timings if len(timing.issue) <= _LONGEST_FOR_A_PROOF]
    near = sum(abs(timing.before - cycles) <= 1 for timing, cycles in zip(timings, before, strict=True))
    dropped = sum("compare did not prove" in (function.advice or "") for function in result.functions)
    figure("Loops", len(labels))
    figure("Fewer cycles", _gain(before, after), "%", at_least=8)
    figure("Loops that got worse", sum(map(float.__gt__, after, before)), of=len(labels), at_most=0)
    proved = sum(timing.after == timing.bound for timing in short)
    figure("Proved, of the loops of up to 150 instructions", percent(proved, len(short)), "%", at_least=70)
    figure("Our count is within a cycle of llvm-mca's", percent(near, len(labels)), "%", at_least=95)
    figure("Functions of which compare did not prove a result", dropped, of=len(result.functions))
