"""Is the cost model worth trusting?

Compiles LLVM's own schedule of the stb libraries and ours with llc-19, counts the spills and reloads in the
assembly, and counts the instructions that seven workloads execute.
"""

import re
from statistics import geometric_mean
from typing import NamedTuple

import declsched
from benchmarks.measure import figure
from benchmarks.suites import PROGRAMS, stb_module
from tests.kit.outside import call

# With the number of libraries that stb.c has to hold for it.
WORKLOADS = {"png": 4, "jpeg": 4, "tga": 4, "hdr": 4, "raster": 2, "sdf": 2, "sprintf": 1}
FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"
_REGISTERS = {"registers": 12, "time_limit": 2}
# What the back end often folds into another instruction, and what takes several cycles.
_FOLDED = dict.fromkeys(
    "getelementptr bitcast trunc ptrtoint inttoptr extractvalue icmp fcmp zext sext".split(), 0
)
_SLOW = {"select": 2, "udiv": 4, "sdiv": 5, "urem": 6, "srem": 7, "fdiv": 12}
_SLOW |= dict.fromkeys("mul fmul fadd fsub".split(), 3) | dict.fromkeys(
    "sitofp uitofp fptosi fptoui".split(), 4
)
SCHEDULES = {
    "Default objectives": ({}, {}),
    "`--registers 12`": (_REGISTERS, {}),
    "The same, with `peak`": (_REGISTERS | {"objectives": ["work", "peak"]}, {}),
    "Default objectives; casts, comparisons and addresses cost 0": ({}, _FOLDED),
    "`--registers 12`, with those costs": (_REGISTERS, _FOLDED),
    "`--registers 12`; multiplications and divisions cost their latency": (_REGISTERS, _SLOW),
}


class Execution(NamedTuple):
    spills: int  # and reloads, in the assembly
    outputs: list[bytes]  # of each workload
    instructions: list[int]  # that each workload executes


def executed_stb(module, libraries, folder):
    assembly = call("llc-19", "-O2", "-relocation-model=pic", data=module).stdout
    (folder / "stb.s").write_bytes(assembly)
    sources = (folder / "stb.s", PROGRAMS / "workloads.c")
    call("clang-19", "-O2", "-gdwarf-4", f"-DLIBRARIES={libraries}", *sources, "-lm", "-o", folder / "run")
    counting = ("--tool=callgrind", f"--callgrind-out-file={folder / 'counts'}", "--toggle-collect=main")
    outputs, instructions = [], []
    for workload, needed in WORKLOADS.items():
        if needed <= libraries:
            done = call("valgrind", *counting, folder / "run", workload, FONT)
            outputs.append(done.stdout)
            instructions.append(int(re.search(rb"Collected : (\d+)", done.stderr)[1]))
    return Execution(len(re.findall(rb"-byte (?:Folded )?(?:Spill|Reload)", assembly)), outputs, instructions)


def report_instructions(name, ours, theirs):
    assert ours.outputs == theirs.outputs, f"{name}: the workloads print something else"
    ratios = [after / before for after, before in zip(ours.instructions, theirs.instructions, strict=True)]
    for column, summary in (("Executed: mean", geometric_mean), ("Best workload", min), ("Worst", max)):
        figure(name, 100 * (summary(ratios) - 1), "%", column=column)


def _priced(module, costs):
    program = declsched.load(module)
    for function in program._functions:
        for node in function.nodes:
            if node.cost:
                node.cost = costs.get(node.op, 1)
    return program


def machine_code(job):
    module = stb_module("O2", job.size)
    theirs = executed_stb(module, job.size, job.folder)
    for name in job.cases(SCHEDULES, smallest=1):
        options, costs = SCHEDULES[name]
        result = declsched.solve(_priced(module, costs), jobs=2, **options)
        ours = executed_stb(result.to_bytes(), job.size, job.folder)
        figure(name, 100 * (ours.spills / theirs.spills - 1), "%", column="Spills and reloads")
        report_instructions(name, ours, theirs)
    figure("Spills and reloads in LLVM's own schedule", theirs.spills)
