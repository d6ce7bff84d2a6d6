"""Two versions of a file, made ready to be compared function by function."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from declsched.formats import Format, imported
from declsched.ir.model import UNJUDGED_REWRITE, UNRELATED, Note, Outcome, Ref, Relation, Violation
from declsched.ir.runtime import Runtime
from declsched.ir.semantics import Semantics
from declsched.support.errors import InputError
from declsched.support.matching import Key, pair_up

if TYPE_CHECKING:
    from declsched.formats.document import Document


class Pairing:
    """Functions go by their index in their own document. `partners` leads from the later to the earlier."""

    # The file only sketches a program: its pins stand for what it does not say, and an unused value may be a result.
    is_sketch = False

    def __init__(self, before: Document, after: Document) -> None:
        self.before, self.after = before, after
        olds, news = (range(len(side.functions)) for side in (before, after))
        keys: list[tuple[Key[int], Key[int]]] = [
            (lambda old: before.functions[old].name, lambda new: after.functions[new].name)
        ]
        if len(olds) == len(news):
            keys.append((int, int))  # by position
        self.partners = pair_up(olds, news, keys)

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        """What the two compute, in terms that they share."""
        raise NotImplementedError

    def runtimes(self, old: int, new: int) -> tuple[Runtime, Runtime]:
        """What it takes to run the two."""
        return Runtime(), Runtime()

    def is_same(self, old: int, new: int) -> bool:
        """Whether the two are plainly one function, so that there is nothing to check."""
        return False

    def by_rules(self, old: int, new: int) -> Relation | Violation | None:
        """Where the IR's own rules tie a schedule to what it computes: the verdict on a valid one, or a doubt."""
        return None

    def outcome(self, old: int, new: int, cross_check: bool) -> Outcome | None:
        """The whole verdict, where the IR's nodes are not what the prover reads, and no witness can run them."""
        return None

    def doubt(self, old: int, new: int) -> Violation | None:
        """What stands in the way of a proof, though the semantics do not show it."""
        return None

    def callees(self, new: int) -> Iterable[int]:
        """The functions of the later file that one names."""
        return ()

    def is_guess(self) -> bool:
        """Whether things may have been paired wrongly. A proof holds even so, but a difference says nothing."""
        return False

    def is_needless(self, old: int) -> bool:
        """Whether nothing outside the file can call a function, so that it may be gone."""
        return False

    def is_dead(self, new: int) -> bool:
        """Whether nothing in the later file or outside it can call a function, so that its body does not matter."""
        return False

    def other_change(self) -> str | None:
        """What has changed outside every function, and matters to whoever uses the file."""
        return None


def pairing_of(before: Document, after: Document) -> Pairing:
    name = Format(after.format).row.pairing
    if Format(before.format).row.pairing != name:
        raise InputError(f"this is {after.format}, and cannot be compared with {before.format}")
    pairing: Pairing = imported(name)(before, after)
    return pairing


def rewritten(cause: str, subject: Ref | None = None, notes: Iterable[Note] = ()) -> Violation:
    """A change that is no move, and rules out a proof. A witness may still show the function to be wrong."""
    return Violation(UNJUDGED_REWRITE, cause, subject or Ref("function", 0), tuple(notes))


def unrelated(cause: str, subject: Ref | None = None, notes: Iterable[Note] = ()) -> Violation:
    """One that rules out a witness too."""
    return replace(rewritten(cause, subject, notes), kind=UNRELATED)
