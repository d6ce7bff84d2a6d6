"""Pairs two .mir files, and gives the verdict on each function: a proof, or failing that a fault that a rule names.

1. The embedded module and the YAML around the body have to be the same (fingerprint.py).
2. The registers of both versions are divided into cells, and the blocks cut into pieces (cells.py, steps.py, pieces.py).
3. Both are lifted (lifting.py), and the prover of comparison/prover/ is asked: piece by piece if that will do (blockwise.py).
4. Without a proof, what has changed between like instructions goes to rules/mir_moves.lp (faults.py, crossings.py).
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from declsched.comparison.diagnosis.names import Names, Side
from declsched.comparison.findings import Findings
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.prover.proof import prove
from declsched.formats.document import Document
from declsched.formats.llvm.diff import ModuleDiff
from declsched.formats.mir import obligations
from declsched.formats.mir.aliasing import Aliasing
from declsched.formats.mir.blockwise import proved_by_pieces
from declsched.formats.mir.cells import Census, PhysicalCells
from declsched.formats.mir.crossings import CrossingFacts
from declsched.formats.mir.definitions import ReachingDefs
from declsched.formats.mir.document import MirDocument
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.faults import RegisterFacts
from declsched.formats.mir.fingerprint import (
    callee_saved,
    changed_field,
    fingerprint,
    has_other_convention,
    is_frame_lowered,
    reloaded_vectors,
)
from declsched.formats.mir.lifting import Leeway, Lifted, Lifter
from declsched.formats.mir.narrowing import with_wider_classes
from declsched.formats.mir.pieces import Pieces
from declsched.formats.mir.pointers import UNREADABLE
from declsched.formats.mir.steps import Setting, StepDecoder, Unliftable
from declsched.formats.mir.syntax import MachineFunction, OperandKind
from declsched.formats.mir.twins import MachineTwins, steps_of
from declsched.formats.mir.unfolding import unfolded
from declsched.formats.pairing import Pairing, unrelated
from declsched.ir.model import Outcome, Ref, Relation, Status, Violation
from declsched.support.collector import collector_paused
from declsched.support.errors import Disagreement

_MOST_FAULTS = 6  # of one function
_NAME_OF_THE_FILE = re.compile(r"\n *(?:; ModuleID|source_filename) = .*")


class _CutVersion(NamedTuple):
    decoder: StepDecoder
    pieces: Pieces
    census: Census


class _Unproved(Unrelated):
    """Its failure names the nodes of the lifted versions, and not those of the documents."""

    def __init__(self, failure: Unrelated, old: Lifted, new: Lifted, are_graphs: bool = False) -> None:
        super().__init__(failure.reason)
        self.failure, self.old, self.new, self.are_graphs = failure, old, new, are_graphs


class _ChangedKey(Unrelated):
    """Its reason is a key of the function's YAML."""


class MirPairing(Pairing):
    def __init__(self, before: Document, after: Document) -> None:
        assert isinstance(before, MirDocument) and isinstance(after, MirDocument)
        self.before, self.after, self._old, self._new = before, after, before, after
        olds = {function.name: old for old, function in enumerate(before.functions)}
        self._news = {function.name: new for new, function in enumerate(after.functions)}
        self.partners = {new: olds[name] for name, new in self._news.items() if name in olds}

    @cached_property
    def _has_one_module(self) -> bool:
        old, new = (_NAME_OF_THE_FILE.sub("", side.file.module).strip() for side in (self._old, self._new))
        return old == new

    @cached_property
    def _modules(self) -> tuple[EmbeddedModule, EmbeddedModule]:
        old = EmbeddedModule(self._old.file.module)
        return old, old if self._has_one_module else EmbeddedModule(self._new.file.module)

    @cached_property
    def _diff(self) -> ModuleDiff:
        old, new = self._modules
        return ModuleDiff(old.index, new.index)

    def other_change(self) -> str | None:
        try:
            return None if self._has_one_module else self._diff.other_change()
        except UNREADABLE:
            return "the embedded module has changed"

    def _has_same_ir(self, name: str) -> bool:
        """Operands go by the names in the module, so those have to stay too."""
        if self._has_one_module:
            return True
        try:
            key = self._modules[0].key(name)
            is_renamed = any(old != new for old, new in self._diff.partners.items())
            return not is_renamed and not self._diff.changes and self._diff.is_same(key)
        except UNREADABLE:
            return False

    def is_same(self, old: int, new: int) -> bool:
        one, other = self._old.file.texts[old], self._new.file.texts[new]
        return self._has_one_module and one.text.rstrip() == other.text.rstrip()

    def callees(self, new: int) -> Iterable[int]:
        names = set[str]()
        for instruction in self._new.instructions(new):
            for member in (instruction, *instruction.bundled):
                names.update(name[1:].strip('"') for name in member.values(OperandKind.GLOBAL))
        return [self._news[name] for name in names if name in self._news]

    def outcome(self, old: int, new: int, cross_check: bool) -> Outcome:
        findings = Findings(self.before.functions[old], self.after.functions[new], "machine_comparison")
        cross_check = cross_check or os.environ.get("DECLSCHED_CROSS_CHECK") == "1"
        try:
            with collector_paused():
                return self._judged(
                    self._old.file.function(old), self._new.file.function(new), findings, cross_check
                )
        except _ChangedKey as failure:
            return _undecided(self._of_changed_key(failure.reason, old, new))
        except Unrelated as failure:
            return _undecided(self._doubt(failure, old, new))

    def _of_changed_key(self, key: str, old: int, new: int) -> Violation:
        after, text = self._new.file.function(new), self._new.file.texts[new].text
        inner = changed_field(self._old.file.function(old), after, key)
        start = max(text.find(f"\n{key}:"), 0)
        if inner is not None:
            start = max(text.find(f"\n  {inner}:", start), start)
        line = Ref("line", after.line + text.count("\n", 0, start)) if start else None
        return unrelated(f"its '{key}' has changed" + (f" in '{inner}'" if inner else ""), line)

    def _doubt(self, failure: Unrelated, old: int, new: int) -> Violation:
        from declsched.comparison.diagnosis.doubts import doubt  # most comparisons never get here
        from declsched.comparison.witness.linker import Routine
        from declsched.comparison.witness.matching import Matching

        before = Side(self.before.functions[old], self.before.spelling(old))
        after = Side(self.after.functions[new], self.after.spelling(new))
        if not isinstance(failure, _Unproved):
            return doubt(failure, Names(before, after))
        names = Names(
            before._replace(origins=failure.old.origins), after._replace(origins=failure.new.origins)
        )
        if not failure.are_graphs:
            return doubt(failure.failure, names)
        return doubt(
            failure.failure, names, Matching(Routine(failure.old.version), Routine(failure.new.version))
        )

    def _judged(
        self, before: MachineFunction, after: MachineFunction, findings: Findings, cross_check: bool
    ) -> Outcome:
        self._require_same_outline(before, after)
        censuses = Census(before, self._old.target), Census(after, self._old.target)
        before = with_wider_classes(before, after, censuses[1].definitions, self._old.target)
        setting = self._setting(before, censuses)
        sides = []
        for function, module, census in zip((before, after), self._modules, censuses, strict=True):
            with _blaming(function is before):
                decoder = StepDecoder(function, module, census, setting)
                sides.append(_CutVersion(decoder, Pieces(decoder), census))
        old, new = sides
        try:
            is_unchanged = _prove(old, new, self._minds_exceptions(old)) and _opcodes(before) == _opcodes(
                after
            )
            obligations.require_same_labels(before, after)
            obligations.require_liveness(before, after, setting.target, self._old.system)
            obligations.require_no_forbidden_copy(*censuses, setting.target)
            if any(map(obligations.OPENS_EXCLUSIVE.match, censuses[1].opcodes)):
                obligations.require_quiet_exclusives(old.pieces.pieces, new.pieces.pieces)
        except Unrelated:
            found = self._faults(old, new, findings)
            if found.violations:
                return Outcome(Status.INVALID, found.violations[:_MOST_FAULTS], verdict=Relation.WRONG)
            if found.warnings:
                return _undecided(found.warnings[0])
            raise
        for fault in self._faults(old, new, findings).violations if cross_check else ():
            raise Disagreement(f"'{after.name}' is proved, and yet {fault.message} [{fault.rule}]", {})
        return Outcome(Status.VALID, verdict=Relation.UNCHANGED if is_unchanged else Relation.PROVED)

    def _minds_exceptions(self, old: _CutVersion) -> bool:
        """Outside `strictfp` nothing reads their flags, and a pass may forget to say that an instruction raises none."""
        module, _ = self._modules
        is_strict = "strictfp" in module.header(module.key(old.decoder.function.name))
        return is_strict or any(step.may_raise for _, step in steps_of(old.pieces))

    def _faults(self, old: _CutVersion, new: _CutVersion, findings: Findings) -> Outcome:
        twins = MachineTwins(old.pieces, new.pieces)
        earlier, later = (ReachingDefs(side.decoder, side.pieces) for side in (old, new))
        facts = RegisterFacts(earlier, later, twins).stated()
        for name, rows in CrossingFacts(earlier, later, twins, self._modules[0]).stated().items():
            facts[name] += rows
        return findings.of_facts(facts) if facts else Outcome(Status.INVALID)

    def _require_same_outline(self, before: MachineFunction, after: MachineFunction) -> None:
        if (
            self._old.target.path != self._new.target.path
            or self._old.target.versions != self._new.target.versions
        ):
            raise Unrelated(
                "the two files are not for one target and one version of LLVM; name one with --target"
            )
        if not self._has_same_ir(before.name):
            raise Unrelated(
                "its LLVM IR in the embedded module has changed, or something that the IR refers to"
            )
        old, new = fingerprint(before), fingerprint(after)
        for key in {**old, **new}:
            if old.get(key) != new.get(key):
                raise _ChangedKey(key)
        frame = before.properties.get("frameInfo") or {}
        if frame.get("savePoint") and not is_frame_lowered(before):
            raise Unrelated("a place has been chosen for its prologue, which is not modelled")

    def _setting(self, before: MachineFunction, censuses: tuple[Census, Census]) -> Setting:
        target, system, (module, _) = self._old.target, self._old.system, self._modules
        saved = watched = callee_saved(before, target, system) if is_frame_lowered(before) else []
        if has_other_convention(before, module) or self._has_custom_masks:
            written = set[str]().union(*(census.written for census in censuses))
            saved, watched = [], sorted(written) if saved else []
        elif saved:
            watched = sorted({*saved, *reloaded_vectors(before, target)})
        cells = PhysicalCells(target, system, censuses, watched)
        return Setting(target, cells, Aliasing(before, target, module), saved)

    @cached_property
    def _has_custom_masks(self) -> bool:
        """A caller may then rely on each register that its callee happens not to write."""
        return "CustomRegMask" in self._old.file.source.text


def _undecided(doubt: Violation) -> Outcome:
    return Outcome(Status.UNKNOWN, warnings=[doubt], verdict=Relation.UNDECIDED)


def _opcodes(function: MachineFunction) -> list[list[str]]:
    return [[step.opcode for step in block.instructions if not step.is_debug] for block in function.blocks]


@contextmanager
def _blaming(is_earlier: bool) -> Iterator[None]:
    try:
        yield
    except Unliftable as failure:
        if not is_earlier:
            raise Unrelated(failure.cause, failure.node) from None
        cause = failure.cause if "{node}" in failure.cause else f"in the earlier file, {failure.cause}"
        raise Unrelated(cause.replace("{node}", "{earlier}"), None, failure.node) from None


def _prove(old: _CutVersion, new: _CutVersion, minds_exceptions: bool) -> bool:
    """Whether the two are lifted to the very same. Raises Unrelated, unless the new version refines the old."""
    fewer, spread = old.census.opcodes - new.census.opcodes, new.census.flags - old.census.flags
    shared = {(opcode, flag) for opcode, flag in old.census.flags if opcode in fewer} - spread.keys()
    leeway, versions = Leeway(old.census.undefs - new.census.undefs, shared, minds_exceptions), []
    graphs = old.pieces.pieces, new.pieces.pieces
    if old.pieces.succs != new.pieces.succs:
        graphs = unfolded(*graphs) or graphs
    if old.pieces.data == new.pieces.data and (
        relation := proved_by_pieces((old.decoder, new.decoder), *graphs, leeway)
    ):
        return relation is Relation.UNCHANGED
    leeway = leeway._replace(keeps_trips=graphs[0] is old.pieces.pieces)
    for side, pieces in zip((old, new), graphs, strict=True):
        with _blaming(side is old):
            versions.append(Lifter(side.decoder, pieces, leeway).lifted(tuple(side.pieces.data)))
    if versions[0].is_same_as(versions[1]):
        return True
    _refine(*versions)
    return False


def _refine(old: Lifted, new: Lifted) -> None:
    try:
        source = Graph(old.version)
    except Unrelated as failure:
        reason = failure.reason.replace("{node}", "{earlier} of the earlier file")
        raise _Unproved(Unrelated(reason, None, failure.node), old, new) from None
    try:
        target = Graph(new.version)
    except Unrelated as failure:
        raise _Unproved(failure, old, new) from None
    try:
        prove(source, target)
    except Unrelated as failure:
        raise _Unproved(failure, old, new, are_graphs=True) from None
