"""The passes of an llc, and the options that stop it on either side of one.

`llc -debug-pass=Arguments` lists the passes that a run holds, and so also shows where a stopped run has ended. That is
needed, since llc takes the name of a pass that it never runs without a word, and `-stop-after` also runs whatever a
target has inserted behind the pass. A **point** is the number of passes that have run, without the analyses. So the
end of one pass is the start of the next.
"""

from __future__ import annotations

import re
from typing import NamedTuple

LIST_PASSES = "-debug-pass=Arguments"
CODE_MOTION = (
    "early-machinelicm",
    "machine-cse",
    "machine-sink",
    "lrshrink",
    "machine-scheduler",
    "machinelicm",
    "postra-machine-sink",
    "postmisched",
    "post-RA-sched",
    "block-placement",
)
# These only look. One that is missing here costs a run of llc; one that is here by mistake would hide a change.
_ANALYSES = frozenset(
    {
        *("machinedomtree", "machinepostdomtree", "machine-domfrontier", "machine-loops", "machine-cycles"),
        *("machine-block-freq", "lazy-machine-block-freq", "machine-trace-metrics", "gc-analysis"),
        *("machine-opt-remark-emitter", "stack-frame-layout", "machineverifier", "machineinstr-printer"),
        *("mir-printer", "reaching-defs-analysis", "reaching-deps-analysis", "machine-uniformity"),
        # A run lists these at its start, and only those that its passes ask for.
        *("targetlibinfo", "runtime-library-info", "libcall-lowering-info", "targetpassconfig", "tti"),
        *("machinemoduleinfo", "assumption-cache-tracker", "profile-summary-info", "collector-metadata"),
        *("machine-branch-prob", "regalloc-evict", "regalloc-priority", "reg-usage-info"),
        *("domtree", "basic-aa", "aa"),
    }
)
_FIRST_MACHINE_PASS = "finalize-isel"
_LISTING = re.compile(r"^Pass Arguments: (.*)\n?", re.MULTILINE)


class MachinePass(NamedTuple):
    name: str
    instance: int  # as llc counts the runs of one pass, from 0
    start: int  # the point at which it begins

    @property
    def spelling(self) -> str:
        """As `-stop-before` and `-stop-after` take it."""
        return f"{self.name},{self.instance}" if self.instance else self.name


class LlcPipeline(NamedTuple):
    names: tuple[str, ...]

    @staticmethod
    def listed_in(errors: str) -> LlcPipeline:
        """The first list is the back end's. Any other belongs to an analysis that a pass asks for."""
        found = _LISTING.search(errors)
        names = [word.removeprefix("-") for word in found[1].split()] if found else []
        return LlcPipeline(tuple(name for name in names if name not in _ANALYSES))

    def machine_passes(self) -> list[MachinePass]:
        """An llc that starts from Machine IR selects no instructions."""
        first = self.names.index(_FIRST_MACHINE_PASS) if _FIRST_MACHINE_PASS in self.names else 0
        return [self._pass_at(point) for point in range(first, len(self.names))]

    def is_like(self, other: LlcPipeline) -> bool:
        """Ahead of the machine code, two lists may differ in an analysis that is not known here."""
        ours, theirs = ([run.spelling for run in side.machine_passes()] for side in (self, other))
        return ours == theirs

    def _pass_at(self, point: int) -> MachinePass:
        name = self.names[point]
        return MachinePass(name, self.names[:point].count(name), point)

    def stop_before(self, run: MachinePass) -> StopPoint:
        return StopPoint(LlcPipeline(self.names[: run.start]), self._options(run.start)[::-1])

    def stop_after(self, run: MachinePass) -> StopPoint:
        return StopPoint(LlcPipeline(self.names[: run.start + 1]), self._options(run.start + 1))

    def _options(self, point: int) -> list[str]:
        options = []
        if point > 0:
            options.append(f"-stop-after={self._pass_at(point - 1).spelling}")
        if point < len(self.names):
            options.append(f"-stop-before={self._pass_at(point).spelling}")
        return options


class StopPoint(NamedTuple):
    passes: LlcPipeline  # what has to have run, and nothing else
    options: list[str]  # either may do that; the likelier comes first


def without_listing(errors: str) -> str:
    return _LISTING.sub("", errors)
