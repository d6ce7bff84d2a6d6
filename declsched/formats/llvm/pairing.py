"""Pairs two LLVM modules, and says what their differences outside the bodies mean for each function.

Functions are paired as diff.py pairs their symbols, and both versions share the object of each unchanged variable. A
changed setting, or a changed variable that a function uses, leaves that function undecided. A change to its first line
or to a declaration that it uses only rules out a proof, so a witness can still show it to be wrong.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from declsched.comparison.diagnosis.names import EARLIER_FUNCTION
from declsched.formats.document import Document
from declsched.formats.llvm import LlvmDocument
from declsched.formats.llvm.diff import DISCARDABLE, Change, ModuleDiff, Similarity
from declsched.formats.llvm.execution import LlvmProgram
from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.llvm.inference import HeaderPair, without_confirmed
from declsched.formats.llvm.inference.calls import callee_of
from declsched.formats.llvm.inference.conventions import private_conventions
from declsched.formats.llvm.renaming import is_mergeable
from declsched.formats.llvm.semantics import ModuleSemantics
from declsched.formats.llvm.semantics.module import Module, Restatement, Sharing
from declsched.formats.llvm.spelling import line_of, of_symbol
from declsched.formats.pairing import Pairing, rewritten, unrelated
from declsched.ir.model import Note, Violation
from declsched.ir.runtime import Runtime
from declsched.ir.semantics import Semantics
from declsched.ir.spelling import change_between
from declsched.support.graphs import reachable

_SHARED_BY_THE_LINKER = frozenset({"linkonce", "linkonce_odr"})
_EMPTIED = re.compile(r"(?:\S+:\s+)?unreachable\b.*")


class LlvmPairing(Pairing):
    def __init__(self, before: Document, after: Document) -> None:
        assert isinstance(before, LlvmDocument) and isinstance(after, LlvmDocument)
        self.before, self.after, self._documents = before, after, (before, after)
        self._diff = ModuleDiff(before._index, after._index)
        self._old_keys, self._new_keys = (
            [model.text.key for model in side._models] for side in self._documents
        )
        self._new_functions = {key: new for new, key in enumerate(self._new_keys)}
        self.partners = {}
        for old, key in enumerate(self._old_keys):
            new = self._new_functions.get(self._diff.partners.get(key, ""))
            if new is not None:
                self.partners[new] = old

    @cached_property
    def _semantics_of_pair(self) -> tuple[ModuleSemantics, ModuleSemantics]:
        (before, after), diff = self._documents, self._diff
        later = Module(after._index, restatement=self._restatement())
        shared = {
            old: new
            for old, new in diff.partners.items()
            if old not in diff.changes or diff.before.kind(old) is not DefinitionKind.VARIABLE
        }
        earlier = Module(before._index, Sharing(later, shared))
        return ModuleSemantics(earlier, before._models), ModuleSemantics(later, after._models)

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        earlier, later = self._semantics_of_pair
        semantics, restated = later.of(new), later.module.restatement.headers
        if restated:
            named = self._new_keys[new], *map(callee_of, semantics.operations)
            semantics.is_restated = not restated.keys().isdisjoint(named)
        return earlier.of(old), semantics

    def _restatement(self) -> Restatement:
        """The later module without the attributes and conventions that it has gained, and that change nothing."""
        (_, after), differing = self._documents, self._diff.differing_headers()
        pairs = {key: HeaderPair(*headers) for key, headers in differing.items()}
        headers = without_confirmed(Module(after._index), after._models, pairs) if pairs else {}
        conventions = private_conventions(after._index, pairs)
        for key, convention in conventions.items():
            header = headers.get(key, pairs[key].new)
            headers[key] = header._replace(leading=[word for word in header.leading if word != convention])
        return Restatement(headers, conventions)

    @cached_property
    def _programs(self) -> tuple[LlvmProgram, LlvmProgram]:
        (before, after), (earlier, later) = self._documents, self._semantics_of_pair
        return LlvmProgram(earlier, before._models), LlvmProgram(later, after._models)

    def runtimes(self, old: int, new: int) -> tuple[Runtime, Runtime]:
        earlier, later = self._programs
        return earlier.runtime(old), later.runtime(new)

    def is_same(self, old: int, new: int) -> bool:
        return self._diff.is_same(self._old_keys[old])

    @cached_property
    def _old_key_of(self) -> dict[str, str]:
        """By the later key. Of constants that were merged, one that has changed comes first."""
        diff = self._diff
        changed = {diff.partners[old]: old for old in diff.changes if old in diff.partners}
        return {new: old for old, new in diff.partners.items()} | changed

    def doubt(self, old: int, new: int) -> Violation | None:
        diff, key = self._diff, self._old_keys[old]
        if diff.changed_setting:
            return unrelated(diff.changed_setting)
        olds, news = diff.before.mentions(key), diff.after.mentions(self._new_keys[new])
        still_used = [self._old_key_of[name] for name in news if name in self._old_key_of]
        for name in (*olds, *still_used):
            change = diff.changes.get(name)
            if change is not None and diff.before.kind(change.key) is DefinitionKind.VARIABLE:
                return self._of_changed_symbol(change, unrelated)
        if replaced := self._replaced_variable(olds, news):
            return unrelated(f"another variable may have taken the place of {replaced}")
        # The rest leave the meaning of both versions known, so a witness can still show them to differ.
        if key in diff.changes:
            note = Note("its earlier definition is here", EARLIER_FUNCTION)
            return rewritten(f"the definition of {key} {self._change_of(key)}", notes=[note])
        if imported := self._new_import(olds, news):
            message = f"it needs {imported} from another module, and the earlier file does not"
            return rewritten(message, notes=[self._note_on(imported)])
        for name in still_used:
            if name in diff.changes and not diff.is_judged_itself(name):
                return self._of_changed_symbol(diff.changes[name], rewritten)
        return None

    def _of_changed_symbol(self, change: Change, doubt: Callable[..., Violation]) -> Violation:
        noun = (
            "declaration"
            if self._diff.before.kind(change.key) is DefinitionKind.DECLARATION
            else "definition"
        )
        message = f"the {noun} of {change.key}, which this function uses, {self._change_of(change.key)}"
        if change.similarity is Similarity.MORE_CLAIMS:
            message += ", which nothing here can confirm"
        partner = self._diff.partners.get(change.key)
        return doubt(message, notes=[self._note_on(partner)] if partner else [])

    def _note_on(self, key: str) -> Note:
        _, after = self._documents
        return Note(f"{key} is here", line_of(after._source, after._index, key))

    def _change_of(self, key: str) -> str:
        """What the first line of a symbol has gained and lost, in words."""
        (before, after), partner = self._documents, self._diff.partners.get(key)
        if partner is None:
            return "is gone"
        olds, news = (
            of_symbol(before._source, before._index, key),
            of_symbol(after._source, after._index, partner),
        )
        return change_between(olds, news) or "has changed"

    def _new_import(self, olds: list[str], news: list[str]) -> str | None:
        """Even a dead use of such a symbol may fail to link. A declaration that nothing uses asks for nothing."""
        after, (earlier, _), mentioned = self._diff.after, self._programs, set(olds)

        def is_new(name: str) -> bool:
            old = self._old_key_of.get(name)
            return old is None or not (old in mentioned or earlier.users(old))

        def new_mentions(name: str) -> list[str]:
            return list(filter(is_new, after.mentions(name))) if name in after else []

        for name in reachable(new_mentions, list(filter(is_new, news))):
            if _is_imported(after, name):
                return name
        return None

    def _replaced_variable(self, olds: list[str], news: list[str]) -> str | None:
        """A pass that splits, merges or shrinks a local variable rewrites all its users at once."""
        before, after, partners = self._diff.before, self._diff.after, self._diff.partners
        kept = {partners.get(key) for key in olds}
        gained = [key for key in news if key not in kept and after.kind(key) is DefinitionKind.VARIABLE]
        contents = {after.value(key) for key in gained}
        for key in olds if gained else ():
            if before.kind(key) is not DefinitionKind.VARIABLE:
                continue
            if key not in partners and self._diff.is_needless(key):
                return key
            if is_mergeable(before, key) and partners.get(key) not in news and before.value(key) in contents:
                return key
        return None

    def callees(self, new: int) -> Iterable[int]:
        """Also those in the tables that it names."""
        index = self._diff.after
        named = index.mentions(self._new_keys[new])
        reached = reachable(
            lambda key: index.mentions(key) if index.kind(key) is DefinitionKind.VARIABLE else (), named
        )
        return [self._new_functions[key] for key in reached if key in self._new_functions]

    def is_needless(self, old: int) -> bool:
        return self._diff.is_needless(self._old_keys[old])

    def is_dead(self, new: int) -> bool:
        before, after, key = self._diff.before, self._diff.after, self._new_keys[new]
        if new not in self.partners or before.linkage(self._old_keys[self.partners[new]]) not in DISCARDABLE:
            return False
        earlier, later = self._programs
        if after.linkage(key) not in DISCARDABLE or later.users(key):
            return False
        if after.linkage(key) not in _SHARED_BY_THE_LINKER:
            return True
        # Other modules may get this copy, unless it is about to go, as when the inliner has taken its last call.
        is_emptied = _EMPTIED.fullmatch(after.shape(after.body(key)).words) is not None
        return is_emptied or bool(earlier.users(self._old_keys[self.partners[new]]))

    def other_change(self) -> str | None:
        return self._diff.other_change()


def _is_imported(index: ModuleIndex, key: str) -> bool:
    """Whether another module has to define it."""
    if index.kind(key) is DefinitionKind.DECLARATION:
        return not key.startswith("@llvm.") and index.linkage(key) != "extern_weak"
    is_variable = index.kind(key) is DefinitionKind.VARIABLE
    return is_variable and index.value(key).split(maxsplit=1)[:1] == ["external"]
