"""Turns a cause into a warning that quotes the user's files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from declsched.ir.model import Function, Note, Ref, Role
from declsched.ir.spelling import Qualifier, Spelling

if TYPE_CHECKING:
    from declsched.comparison.graph import Unrelated

THIS_FUNCTION, EARLIER_FUNCTION = Ref("function", 0), Ref("earlier function", 0)
_NAMELESS = "the end of a block"  # what the prover adds, and a branch that the file only implies


class Cause(NamedTuple):
    text: str  # a template, with {0} for the first of `named`
    named: tuple[Ref, ...] = ()
    is_move: bool | None = None  # None where the cause itself does not tell
    notes: tuple[Note, ...] = ()


class Side(NamedTuple):
    """One version, as its file has it."""

    function: Function
    spelling: Spelling | None = None
    # Where the prover reads other nodes than the file's: for each, the one that it came from.
    origins: Sequence[int | None] | None = None


def earlier(node: int) -> Ref:
    return Ref("earlier", node)


def later(node: int) -> Ref:
    return Ref("node", node)


def escaped(text: str) -> str:
    """To stand in a template."""
    return text.replace("{", "{{").replace("}", "}}")


class Names:
    """It takes the prover's nodes, and gives those of the files."""

    def __init__(self, before: Side, after: Side) -> None:
        self.before, self.after = before, after

    def have_same_opcodes(self) -> bool:
        """The only evidence of a mere move, where the meaning of a version is not known."""

        def opcodes(side: Side) -> Counter[str]:
            return Counter(node.op for node in side.function.nodes if node.role is Role.ORDINARY)

        return opcodes(self.before) == opcodes(self.after)

    def _side(self, ref: Ref) -> Side:
        return self.before if ref.kind.startswith("earlier") else self.after

    def placed(self, ref: Ref) -> Ref | None:
        if ref.kind not in ("node", "earlier"):
            return ref
        function, _, origins = self._side(ref)
        if origins is None:
            return ref if ref.number < len(function.nodes) else None
        origin = origins[ref.number] if ref.number < len(origins) else None
        return None if origin is None else Ref(ref.kind, origin)

    def _in_its_file(self, ref: Ref) -> Ref | None:
        placed = self.placed(ref)
        if placed is None:
            return None
        return THIS_FUNCTION if placed.kind.endswith("function") else later(placed.number)

    def name(self, ref: Ref) -> str:
        own, function = self._in_its_file(ref), self._side(ref).function
        if own is None:
            return _NAMELESS
        return f"'{function.name}'" if own == THIS_FUNCTION else function.spell(own)

    def quote(self, ref: Ref) -> str:
        own, spelling = self._in_its_file(ref), self._side(ref).spelling
        text = spelling.quote(own) if spelling and own and own != THIS_FUNCTION else None
        return f"'{text}'" if text else self.name(ref)

    def qualifiers(self, ref: Ref) -> list[Qualifier]:
        own, spelling = self._in_its_file(ref), self._side(ref).spelling
        return spelling.qualifiers(own) if spelling and own else []

    def message(self, cause: Cause) -> str:
        quotes = [self.quote(ref) + self._whose(ref) for ref in cause.named]
        return cause.text.format(*quotes)

    def _whose(self, ref: Ref) -> str:
        return " of the earlier file" if self._side(ref) is self.before else ""

    def notes(self, refs: Sequence[Ref]) -> list[Note]:
        notes = []
        for ref in refs:
            if placed := self.placed(ref):
                notes.append(Note(f"{self.name(ref)}{self._whose(ref)} is here", placed))
        return notes

    def general(self, cause: Cause) -> str:
        """The message with opcodes for instructions, which stays the same as a pair of files shrinks."""
        return cause.text.format(*map(self.opcode, cause.named))

    def opcode(self, ref: Ref) -> str:
        own = self._in_its_file(ref)
        if own is None or own == THIS_FUNCTION:
            return "it"
        return self._side(ref).function.nodes[own.number].op

    def as_refused(self, failure: Unrelated) -> Cause:
        """In the prover's own words."""
        text, named = failure.reason.replace("{earlier} of the earlier file", "{earlier}"), list[Ref]()
        text = text.replace("where the earlier file has {earlier}", "in the place of {earlier}")
        for field, node, side in (("{node}", failure.node, later), ("{earlier}", failure.earlier, earlier)):
            text = text.replace(field, _NAMELESS if node is None else f"{{{len(named)}}}")
            if node is not None:
                named.append(side(node))
        return Cause(text, tuple(named))
