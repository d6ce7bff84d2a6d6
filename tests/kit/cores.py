"""C for in-order cores: its Machine IR, its cycles by llvm-mca on the finished assembly, and its output under qemu-user."""

import random
import re
from functools import cache
from itertools import filterfalse

import declsched
from declsched.analysis.pipeline import Pipeline
from declsched.formats.mir.dependences import kernel_for
from declsched.formats.mir.reordering import reordered
from declsched.formats.mir.scheduling import Schedulable
from declsched.ir.machine import Machine, OpCost
from tests.kit.outside import call, shared

CORES = {  # the triple, and the emulator
    "cortex-a55": ("aarch64-linux-gnu", "qemu-aarch64"),
    "cortex-m7": ("thumbv7em-none-eabihf", "qemu-arm"),
    "sifive-u74": ("riscv64-linux-gnu", "qemu-riscv64"),
}
PLAIN = "-fno-vectorize -fno-slp-vectorize -fomit-frame-pointer"
MAY_OVERLAP = f"{PLAIN} -Drestrict="
DIRECTIONS = ("topdown", "bottomup", "bidirectional")  # of llc's scheduler
_STAGE = "livedebugvalues"
_SHORT_RUN, _LONG_RUN = 12, 72
_HAS_ZERO_REGISTER = re.compile(r"(?:[su]?mull?|[su]?mnegl?|cm[pn]|tst|mov|mvn|negs?|csetm?)\s|.*\b[wx]zr\b")
_OVERLAPS = """
#define kernel with_overlaps
#include "DRIVER"
#undef kernel
void kernel(void *, const void *, const void *, long);
void with_overlaps(void *out, const void *in, const void *aux, long count) {
  for (int shift = -24; shift <= 24; shift += 8) {
    char *middle = (char *)out + 1024;
    for (int at = 0; at < 2048; at++) middle[at - 512] += ((const char *)in)[at] & 1;
    kernel(middle, middle + shift, aux, count);
    kernel(middle, in, middle + shift, count);
  }
}
"""
_ANY_MACHINE = Machine("any", 1, {}, {"*": OpCost()})


def _clang(cpu, *options):
    triple, _ = CORES[cpu]
    return call(
        "clang-22", f"--target={triple}", f"-mcpu={cpu}", "-ffreestanding", "-fno-pic", "-w", *options
    )


@cache
def machine_ir(source, cpu, flags=PLAIN, stage=_STAGE):
    module = _clang(cpu, "-O3", *flags.split(), "-S", "-emit-llvm", "-o", "-", source).stdout
    return call("llc-22", "-O3", f"-mcpu={cpu}", f"-stop-after={stage}", "-o", "-", data=module).stdout


def finished(mir, cpu):
    """As assembly. It fails if LLVM's machine verifier objects."""
    options = f"-O3 -mcpu={cpu} -start-after={_STAGE} -verify-machineinstrs -x mir -o -"
    return call("llc-22", *options.split(), data=mir).stdout.decode()


def loops(assembly):
    """The instructions of each block that branches to its own label, by that label."""
    found, label, body = {}, None, []
    for raw in assembly.splitlines():
        if re.match(r"(//|@|#) %bb", raw):
            label = None
        line = re.split(r"//|@ |# ", raw)[0].strip()
        if re.fullmatch(r"\.LBB\w+:", line):
            label, body = line[:-1], []
        elif line and not line.startswith(".") and not line.endswith(":"):
            body.append(line)
            if line.split()[-1] == label:
                found[label] = tuple(body)
    return found


def periods(bodies, cpu):
    """The cycles of a trip in the steady state."""
    bodies = list(bodies)
    return _per_trip(*(_total_cycles(bodies, cpu, trips) for trips in (_SHORT_RUN, _LONG_RUN)))


def primed_periods(bodies, cpu):
    """The same for AArch64, without llvm-mca's fault: the lines that have all their operands run once beforehand."""
    totals = []
    for trips in (_SHORT_RUN, _LONG_RUN):
        regions = [[*filterfalse(_HAS_ZERO_REGISTER.match, body), *body * trips] for body in bodies]
        totals.append(_total_cycles(regions, cpu, 1))
    return _per_trip(*totals)


def _total_cycles(regions, cpu, trips):
    text = "".join("\n".join(["# LLVM-MCA-BEGIN", *lines, "# LLVM-MCA-END\n"]) for lines in regions)
    options = f"-mtriple={CORES[cpu][0]} -mcpu={cpu} -iterations={trips} -all-views=false -summary-view"
    options += " -call-latency=1"  # or each call would count as 100 cycles
    options += " -skip-unsupported-instructions=lack-sched"
    report = call("llvm-mca-22", *options.split(), data=text.encode()).stdout
    return list(map(int, re.findall(rb"Total Cycles: +(\d+)", report)))


def _per_trip(short_runs, long_runs):
    trips = _LONG_RUN - _SHORT_RUN
    return [(long - short) / trips for short, long in zip(short_runs, long_runs, strict=True)]


def output_of(assembly, cpu, folder, driver=None):
    """What a program writes that calls the function `kernel` of this assembly."""
    code, program = folder / "kernel.s", folder / "kernel"
    code.write_text(assembly)
    driver = driver or shared("mir/run_kernel.c")
    _clang(
        cpu,
        "-O1",
        "-fomit-frame-pointer",
        "-nostdlib",
        "-static",
        "-fuse-ld=lld-22",
        code,
        driver,
        "-o",
        program,
    )
    return call(CORES[cpu][1], program).stdout


def output_with_overlaps(assembly, cpu, folder):
    """The same for a kernel whose arrays are not `restrict`. It is called with arrays that overlap in several ways."""
    (folder / "overlaps.c").write_text(_OVERLAPS.replace("DRIVER", str(shared("mir/run_kernel.c"))))
    return output_of(assembly, cpu, folder, folder / "overlaps.c")


def schedulable(mir, cpu=None):
    program = declsched.load(mir, format="mir")
    return Schedulable(program._document, program._chosen, cpu)


def with_orders(code, orders):
    """The file, with these orders of some of its blocks."""
    return code.written({key: reordered(code.block(key), order, None) for key, order in orders.items()})


def _is_proved(before, after):
    return declsched.compare(before, declsched.load(after, format="mir")).ok


def check_edges(mir, edges, shuffles, seed=0):
    """Holds the dependences of the longest block against `compare`.

    Gives the edges that were tried, those of them that can be broken alone with a proof, and the number of random orders
    that keep all edges and yet are not proved.
    """
    rng, code, before = random.Random(seed), schedulable(mir), declsched.load(mir, format="mir")
    keys = [(index, place) for index, found in code.functions.items() for place in range(len(found.blocks))]
    key = max(keys, key=lambda key: len(code.block(key).ops))
    pipeline = Pipeline(kernel_for(code.block(key), _ANY_MACHINE))
    fences = {op.number for op in code.block(key).ops if op.is_fence}
    ancestors, direct = {}, []
    for op in pipeline.ops:
        implied = set().union(*(ancestors[source] for source in pipeline.earlier[op]))
        direct += [(source, op) for source in pipeline.earlier[op] if source not in implied]
        ancestors[op] = implied.union(pipeline.earlier[op])
    movable = [edge for edge in direct if fences.isdisjoint(edge)]
    tried, false = rng.sample(movable, min(edges, len(movable))), []
    for source, op in tried:
        first = [*sorted((ancestors[source] | ancestors[op]) - {source}), op, source]
        rest = [other for other in range(len(pipeline.costs)) if other not in first]
        if _is_proved(before, with_orders(code, {key: _among_the_rest(first, rest, pipeline)})):
            false.append((source, op))
    unproved = 0
    for _ in range(shuffles):
        unproved += not _is_proved(before, with_orders(code, {key: _shuffled(pipeline, rng)}))
    return tried, false, unproved


def _shuffled(pipeline, rng):
    """A random order that keeps every edge."""
    waiting = {op: len(sources) for op, sources in pipeline.earlier.items()}
    ready, order = [op for op in pipeline.ops if not waiting[op]], []
    while ready:
        order.append(ready.pop(rng.randrange(len(ready))))
        for user in pipeline.later[order[-1]]:
            waiting[user] -= 1
            if not waiting[user]:
                ready.append(user)
    return pipeline.completed(order)


def edges_that_llc_breaks(mir, cpu, directions=DIRECTIONS, seed=0):
    """Holds the dependences against LLVM's own graph, which has its own alias analysis.

    llc's scheduler gets every block in a random order that keeps our edges. Gives the number of edges, and the lines
    of those that it turns round. A release build does not print its graph, so this finds the edges that it gains by.
    """
    rng, code = random.Random(seed), schedulable(mir)
    pipelines, edges = {}, set()
    for index, function in code.functions.items():
        for place, block in enumerate(function.blocks):
            pipeline = pipelines[index, place] = Pipeline(kernel_for(block, _ANY_MACHINE))
            lines = [instruction.line for instruction in block.block.instructions]
            fences = {op.number for op in block.ops if op.is_fence}
            for op in set(pipeline.ops) - fences:
                edges.update((lines[source], lines[op]) for source in set(pipeline.earlier[op]) - fences)
    broken = set()
    for direction in directions:
        changes = {}
        for key, pipeline in pipelines.items():
            change = reordered(code.block(key), _shuffled(pipeline, rng), None)
            numbered = [_numbered(instruction, code.document.target) for instruction in change.instructions]
            changes[key] = change._replace(instructions=numbered)
        options = (
            f"-mcpu={cpu} -run-pass=postmisched -enable-post-misched -misched-postra-direction={direction}"
        )
        output = call("llc-22", *options.split(), "-x", "mir", "-o", "-", data=code.written(changes)).stdout
        position = {int(line): at for at, line in enumerate(re.findall(rb"debug-instr-number (\d+)", output))}
        broken.update((source, op) for source, op in edges if position[source] > position[op])
    return len(edges), sorted(broken)


def _numbered(instruction, target):
    """With its line as a number that llc keeps."""
    if "meta" in target.opcode(instruction.opcode).flags and not instruction.bundled:
        return instruction
    symbols = [pair for pair in instruction.attributes if pair[0].endswith("-symbol")]
    return instruction._replace(attributes=(*symbols, ("debug-instr-number", str(instruction.line))))


def _among_the_rest(first, rest, pipeline):
    """An instruction that becomes no code stays ahead of the first one that followed it."""
    order = [*first, *(op for op in rest if pipeline.costs[op].slots)]
    for op in reversed([op for op in rest if not pipeline.costs[op].slots]):
        order.insert(next((at for at, other in enumerate(order) if other > op), len(order)), op)
    return order
