"""Which stage of a repair a violation belongs to, and how a stage gives up."""

from __future__ import annotations

from declsched.checking import rulebook
from declsched.ir.model import Outcome, Status, Violation

NO_EDIT = "no edit that keeps the branches and the order of effects mends this"


class Refusal(Exception):
    def __init__(self, violations: list[Violation], reason: str) -> None:
        self.outcome = Outcome(Status.INFEASIBLE, violations, advice=reason)


def is_structural(fault: Violation) -> bool:
    return fault.kind != "user" and rulebook.file_of(fault.kind) in ("merges", *rulebook.STRUCTURE_FILES)


def blocks_named(fault: Violation) -> set[int]:
    return {ref.number for ref in fault.witness if ref.kind == "block"}


def nodes_named(fault: Violation) -> list[int]:
    return [ref.number for ref in fault.witness if ref.kind == "node"]
