"""The table of parts. A part is a function of a `measure.Job` that reports its results with `measure.figure`.

To add one, give it a row here and a slot in docs/figures.md (see page.py), and run it with `--record`. CI runs every part at
its smallest size, which should take about 2 CPU seconds.
"""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import (
    back_end,
    compare_scale,
    compare_spirv,
    cores,
    exact,
    fuzz_logs,
    gaps,
    hunt,
    judges,
    llvm_mutants,
    llvm_passes,
    machine_code,
    motion,
    pipelines,
    readers,
    scale,
    solvers,
    speed,
    structuring,
    v8,
    weaken_encodings,
    weaken_prover,
)
from benchmarks.measure import Job


class Part(NamedTuple):
    function: Callable[[Job], None]
    counts: str  # what its size is the number of
    smallest: int
    full: int | None  # None is all that there are
    options: str = ""  # those of the command line that it heeds
    needs: str = ""  # at its full size, beyond a clone and what .ci/run installs


_SHARED = "`../shared`"
_TRACES = "`../shared`, npm"
_SOURCES = "zlib1g-dev, llvm-14-dev"
_FONT = "fonts-dejavu-core"
_SAMPLE = "functions of a module, for a pass"
_SHARE = "per cent of the inputs' size"

_TABLE = [
    # compare
    Part(llvm_passes.llvm_passes, _SAMPLE, 2, None, "only keep", _SOURCES),
    Part(llvm_passes.llvm_passes_b, _SAMPLE, 2, None, "only keep"),
    Part(llvm_passes.llvm_passes_c, _SAMPLE, 2, None, "only keep", _SOURCES),
    Part(llvm_passes.compare_module, "turns", 1, 3),
    Part(compare_scale.compare_scale, "half of a function's instructions", 64, 20_000),
    Part(compare_spirv.compare_spirv, "modules", 12, None, needs=_SHARED),
    Part(compare_spirv.compare_glsl, "shaders of a folder", 1, None, "input", "the checkouts that it names"),
    Part(pipelines.pipelines, "programs for a compiler", 1, None, "only input keep"),
    Part(pipelines.spirv_pipeline, "shaders", 2, None, "input keep", _SHARED),
    Part(llvm_mutants.llvm_mutants, "mutants", 1, 5000, "first-seed keep"),
    Part(compare_spirv.spirv_mutants, "mutants", 4, 2500, "first-seed", _SHARED),
    Part(back_end.llc_passes, "changed functions", 1, 10_000, "only first-seed keep"),
    Part(back_end.mir_scaling, "loops of the small function", 2, 20, "only"),
    Part(back_end.mir_mutants, "mutants", 4, 1000, "only first-seed keep"),
    Part(exact.exact, "pairs", 20, 100_000, "first-seed jobs keep"),
    Part(exact.exact_proofs, "pairs", 20, 100_000, "first-seed jobs keep"),
    Part(weaken_prover.weaken_prover, "conditions", 3, None, "only"),
    Part(fuzz_logs.fuzz_logs, "logs", 4, 1000, "first-seed"),
    # hunt
    Part(hunt.hunt_passes, "programs", 2, 380, "only jobs keep", _SHARED),
    Part(hunt.hunt_llc, "programs", 1, 300, "jobs keep"),
    Part(hunt.hunt_copy, "programs", 2, 1200, "jobs keep"),
    Part(hunt.hunt_ourselves, "programs", 4, 10_000),
    Part(hunt.hunt_known_faults, "programs", 2, 100, "only"),
    Part(hunt.reduce, "nodes, roughly", 20, 160),
    # repair
    Part(structuring.stripped_corpus, "modules", 4, None, needs=_SHARED),
    Part(structuring.stripped_shaders, "shaders", 1, 200, "first-seed", _SHARED),
    Part(structuring.tangles, "graphs", 1, 1000, "first-seed", _SHARED),
    Part(structuring.real_c, "stb libraries", 1, 4),
    Part(structuring.subgroups, "graphs", 1, 1000, "first-seed", _SHARED),
    Part(structuring.broken_by_tools, "programs", 2, 300),
    Part(structuring.structuring_speed, _SHARE, 1, 100, "only", _SHARED),
    # solve
    Part(cores.core_kernels, "kernels", 1, 13, needs=_SHARED),
    Part(cores.core_libraries, "functions", 1, 40, "only"),
    Part(cores.core_edges, "kernels for a core", 1, 13, "only", _SHARED),
    Part(cores.core_overlaps, "kernels for a core", 1, 13, "only", _SHARED),
    Part(cores.core_scale, _SHARE, 2, 100),
    Part(motion.motion_loops, "builds", 1, 4, needs=_SHARED),
    Part(motion.motion_stb, "stb libraries", 1, 4, needs=_FONT),
    Part(motion.motion_programs, "builds", 1, 11),
    Part(motion.motion_shaders, "shaders", 1, 60, "first-seed", _SHARED),
    Part(motion.motion_v8, "traces", 1, None, "keep", _TRACES),
    Part(gaps.gaps, "files of a suite", 1, None, "only keep", _TRACES),
    Part(gaps.register_gaps, "files", 1, None, "keep"),
    Part(gaps.family_proofs, "nodes", 10, None, "keep"),
    Part(machine_code.machine_code, "stb libraries", 1, 4, "only", _FONT),
    Part(weaken_encodings.weaken_encodings, "statements", 1, None, "only"),
    # outside judges
    Part(judges.spirv_verdicts, "cases", 6, 3100, needs=_SHARED),
    Part(judges.spirv_repairs, "mutants", 2, 600, needs=_SHARED),
    Part(judges.llvm_verdicts, "mutants", 4, 1600),
    Part(judges.llvm_solved, "stb libraries", 1, 4),
    Part(judges.placements, "functions of each kind", 2, 600),
    Part(judges.mir_placement, "mutants of a build", 2, 18, "only"),
    Part(v8.v8_traces, "traces", 1, None, "keep", _TRACES),
    # speed
    Part(speed.speed, _SHARE, 1, 100, "only against", _SHARED),
    Part(v8.v8_memory, "traces", 1, None, "keep", "npm"),
    Part(solvers.solvers, "files", 2, None, needs=_SHARED),
    Part(scale.scale, _SHARE, 1, 100, "only"),
    Part(readers.readers, _SHARE, 1, 100, "only", _SHARED),
]
PARTS = {part.function.__name__: part for part in _TABLE}
