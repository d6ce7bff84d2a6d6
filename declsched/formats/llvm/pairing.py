"""Pairs two LLVM modules, and finds what has changed outside their functions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from declsched.formats.document import Document
from declsched.formats.llvm import LlvmDocument
from declsched.formats.llvm.outline import Outline, changed_setting, changed_variables, is_same, key_of
from declsched.formats.llvm.semantics import ModuleSemantics
from declsched.formats.llvm.text import without_block_comments
from declsched.formats.pairing import Pairing, pair_up, unrelated
from declsched.ir.model import Violation
from declsched.ir.semantics import Semantics


class LlvmPairing(Pairing):
    def __init__(self, before: Document, after: Document) -> None:
        assert isinstance(before, LlvmDocument) and isinstance(after, LlvmDocument)
        self.before, self.after, self._documents = before, after, (before, after)
        self._keys = olds, news = [[_key(each.name) for each in side.functions] for side in (before, after)]
        self.partners = pair_up(range(len(olds)), range(len(news)), [(olds.__getitem__, news.__getitem__)])

    @cached_property
    def _outlines(self) -> tuple[Outline, Outline]:
        before = Outline(without_block_comments(self._documents[0]._source))
        return before, Outline(without_block_comments(self._documents[1]._source), before)

    @cached_property
    def _semantics_of_pair(self) -> tuple[ModuleSemantics, ModuleSemantics]:
        before, after = self._documents
        later = ModuleSemantics(without_block_comments(after._source), after._models)
        return later if before is after else ModuleSemantics(
            without_block_comments(before._source), before._models
        ), later

    @cached_property
    def _changed(self) -> dict[str, str]:
        return changed_variables(*self._outlines)

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        return self._semantics_of_pair[0].of(old), self._semantics_of_pair[1].of(new)

    def semantics(self, function: int) -> Semantics:
        return self._semantics_of_pair[1].of(function)

    def is_same(self, old: int, new: int) -> bool:
        return is_same(*self._outlines, self._keys[1][new])

    def doubt(self, old: int, new: int) -> Violation | None:
        if setting := changed_setting(*self._outlines):
            return unrelated(f"the {setting} has changed")
        for side, key in zip(self._outlines, (self._keys[0][old], self._keys[1][new]), strict=True):
            used = side.mentions(key) if key in side.statements else self._changed
            if (name := next((name for name in used if name in self._changed), None)) is not None:
                return unrelated(
                    f"the definition of {self._changed[name]}, which this function uses, has changed"
                )
        return None

    def callees(self, new: int) -> Iterable[int]:
        after, key = self._outlines[1], self._keys[1][new]
        named = set(after.mentions(key)) if key in after.statements else set()
        return (index for index, each in enumerate(self._keys[1]) if each in named)

    def is_needless(self, old: int) -> bool:
        (before, after), key = self._outlines, self._keys[0][old]
        linkage = before.linkage(key) if key in before.statements else None
        return linkage == "available_externally" or (linkage is not None and key not in after.statements)

    def other_change(self) -> str | None:
        before, after = self._outlines
        if setting := changed_setting(before, after):
            return f"the {setting} has changed"
        for key in filter(before.is_variable, before.statements):
            is_hidden = before.linkage(key) in ("private", "internal", "available_externally")
            if key in self._changed and not is_hidden:
                return f"the definition of {self._changed[key]} has changed"
            if key not in after.statements and before.linkage(key) is None and not _is_empty(before, key):
                return f"{key} is gone"
        special = (key for key in after.statements if key.startswith("@llvm.global_"))
        return next((f"{key} is new" for key in special if key not in before.statements), None)


def _key(name: str) -> str:
    return f"@{name}" if name.isdigit() else key_of(f'@"{name}"')


def _is_empty(outline: Outline, key: str) -> bool:
    return key.startswith("@llvm.") and "[0 x " in outline.statements[key]
