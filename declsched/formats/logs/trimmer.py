"""LLVM prints the whole module after each pass on each function. Reading all of that would be quadratic."""

from __future__ import annotations

from collections.abc import Iterable

from declsched.formats import Format
from declsched.formats.llvm.diff import DISCARDABLE, ModuleDiff
from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.logs import DumpedRun

# The semantics have no meaning for this instruction, so nothing takes it for what the function does.
_LEFT_OUT = "\n  left_out\n  unreachable"
_CALLEE_LINES = 300  # of the callees that are kept for a witness to run


class Trimmer:
    def __init__(self) -> None:
        self._last: ModuleIndex | None = None

    def texts(self, step: DumpedRun) -> tuple[str, str]:
        """The two dumps, less the bodies of the functions that are the same in both. Each line keeps its number."""
        old, new = step.before.text, step.after.text
        if step.after.format is not Format.LLVM or "blockaddress" in old or "blockaddress" in new:
            return old, new
        last = self._last
        before = last if last is not None and last.text == old else ModuleIndex(old, last)
        after = self._last = ModuleIndex(new, before)
        diff = ModuleDiff(before, after)
        functions = [definition.key for definition in before.of_kind(DefinitionKind.FUNCTION)]
        same = dict.fromkeys(filter(diff.is_same, functions))
        changed = [key for key in functions if key not in same and key in diff.partners]
        for key in [*_callees(diff, changed), *_a_user_of_each(diff, changed, same)]:
            same.pop(key, None)
        return _hollowed(before, same), _hollowed(after, (diff.partners[key] for key in same))


def _callees(diff: ModuleDiff, changed: list[str]) -> list[str]:
    """The nearest, as many as are quick to read."""
    reached, seen, lines = list(changed), set(changed), 0
    for caller in reached:  # it grows
        for key in (*diff.before.mentions(caller), *diff.after.mentions(diff.partners[caller])):
            if key not in seen and diff.before.kind(key) is DefinitionKind.FUNCTION and key in diff.partners:
                seen.add(key)
                size = diff.before.body(key).count("\n")
                if lines + size <= _CALLEE_LINES:
                    lines += size
                    reached.append(key)
    return reached


def _a_user_of_each(diff: ModuleDiff, changed: list[str], same: Iterable[str]) -> list[str]:
    """A function that can be discarded is judged only while something mentions it."""
    wanted, users = {key for key in changed if diff.before.linkage(key) in DISCARDABLE}, []
    for key in same:
        if wanted and not wanted.isdisjoint(mentions := diff.before.mentions(key)):
            users.append(key)
            wanted.difference_update(mentions)
    return users


def _hollowed(index: ModuleIndex, keys: Iterable[str]) -> str:
    text, parts, done = index.text, [], 0
    bodies = filter(None, (index.by_key[key].body for key in keys))
    for body in sorted(bodies, key=lambda span: span.start):
        spare_lines = text.count("\n", body.start, body.stop) - _LEFT_OUT.count("\n")
        if spare_lines >= 0:
            parts += [text[done : body.start], _LEFT_OUT, "\n" * spare_lines]
            done = body.stop
    return "".join([*parts, text[done:]])
