"""Is the cost model worth trusting? python -m benchmarks.machine_code

Compiles LLVM's own schedule of the stb libraries and ours with llc-19, counts the spills and reloads in the
assembly, and counts the instructions that seven workloads execute. Needs valgrind and fonts-dejavu-core too.
"""

import re
from statistics import geometric_mean

import declsched
from benchmarks.measure import figure, in_temporary_folder
from benchmarks.suites import PROGRAMS, stb_module
from tests.kit.outside import call

WORKLOADS = ("png", "jpeg", "tga", "hdr", "raster", "sdf", "sprintf")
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
    "default objectives": ({}, {}),
    "12 registers": (_REGISTERS, {}),
    "12 registers, peak": (_REGISTERS | {"objectives": ["work", "peak"]}, {}),
    "folded ones free": ({}, _FOLDED),
    "12 registers, folded ones free": (_REGISTERS, _FOLDED),
    "12 registers, latencies": (_REGISTERS, _SLOW),
}


def measured(module, folder):
    """The spills and reloads, and for each workload its output and the instructions that it executes."""
    assembly = call("llc-19", "-O2", "-relocation-model=pic", data=module).stdout
    (folder / "stb.s").write_bytes(assembly)
    call(
        "clang-19",
        "-O2",
        "-gdwarf-4",
        folder / "stb.s",
        PROGRAMS / "workloads.c",
        "-lm",
        "-o",
        folder / "run",
    )
    counting = ("--tool=callgrind", f"--callgrind-out-file={folder / 'counts'}", "--toggle-collect=main")
    runs = [call("valgrind", *counting, folder / "run", name, FONT) for name in WORKLOADS]
    counts = [int(re.search(rb"Collected : (\d+)", each.stderr)[1]) for each in runs]
    return (
        len(re.findall(rb"-byte (?:Folded )?(?:Spill|Reload)", assembly)),
        [each.stdout for each in runs],
        counts,
    )


def priced(module, costs):
    program = declsched.load(module)
    for node in (node for function in program._functions for node in function.nodes if node.cost):
        node.cost = costs.get(node.op, 1)
    return program


def main(folder):
    module = stb_module("O2")
    spills, outputs, counts = measured(module, folder)
    figure("LLVM's schedule: spills and reloads in the assembly", spills)
    for name, (options, costs) in SCHEDULES.items():
        result = declsched.solve(priced(module, costs), jobs=2, **options)
        ours, printed, executed = measured(result.to_bytes(), folder)
        assert printed == outputs
        ratios = [after / before for before, after in zip(counts, executed, strict=True)]
        figure(f"{name}: spills and reloads, per cent more", 100 * (ours / spills - 1))
        figure("  executed instructions, per cent more", 100 * (geometric_mean(ratios) - 1))
        figure("  in the best workload", 100 * (min(ratios) - 1))
        figure("  in the worst", 100 * (max(ratios) - 1))


if __name__ == "__main__":
    in_temporary_folder(main)
