"""Leaves out of a pair of dumps what the pass did not touch."""

from __future__ import annotations

from declsched.formats import Format
from declsched.formats.llvm import outline
from declsched.formats.logs import Dump, Step


class Trimmer:
    """LLVM prints the whole module after each pass on each function. Reading all of that would be quadratic."""

    def __init__(self) -> None:
        self._last: tuple[Dump, outline.Outline] | None = None

    def texts(self, step: Step) -> tuple[str, str]:
        """The two dumps, less the bodies of the functions that are the same in both."""
        if step.after.format is not Format.LLVM or "blockaddress" in step.before.text + step.after.text:
            return step.before.text, step.after.text
        dump, like = self._last or (None, None)
        before = like if like and dump is step.before else outline.Outline(step.before.text, like)
        after = outline.Outline(step.after.text, before)
        self._last = step.after, after
        same = [key for key in after.bodies if outline.is_same(before, after, key)]
        return outline.without_bodies(before, same), outline.without_bodies(after, same)
