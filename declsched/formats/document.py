"""What every format offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from declsched.formats.spelling import LineSpelling
from declsched.ir.model import Function, Node, Ref, Violation
from declsched.ir.spelling import Spelling
from declsched.support.errors import InputError
from declsched.support.text import Place

if TYPE_CHECKING:
    from declsched.formats.pairing import Pairing
    from declsched.ir.semantics import Semantics

# The kind of a warning that a part of the file, which may hold a function, was not read.
LEFT_OUT = "left out"


class ForeignName(InputError):
    """An expression uses a name that the function does not have."""


class Expression(NamedTuple):
    """A value that is not in the program yet."""

    text: str
    node: Node
    is_free: bool  # it has no effects, so it may run on more paths than need it
    users: tuple[int, ...]  # nodes that already wait for its result
    used_in: tuple[int, ...]


class Document(ABC):
    """A file that was read, and can be written again with some of its functions changed."""

    format: str
    functions: list[Function]

    @property
    def outlines(self) -> list[Function]:
        """The functions, perhaps with every node pinned and no effects stated. That is enough to check them."""
        return self.functions

    def semantics(self, function: int) -> Semantics:
        """What `solve` goes by. It leaves out whatever the IR's own compiler assumes, but cannot be sure of."""
        return self._unchanged.semantics_of_pair(function, function)[1]

    @cached_property
    def _unchanged(self) -> Pairing:
        """For a format that states its semantics only in terms that two versions share."""
        from declsched.formats.pairing import pairing_of

        return pairing_of(self, self)

    def warnings(self, function: int) -> list[Violation]:
        """What the reader thought odd."""
        return []

    @abstractmethod
    def locate(self, function: int, ref: Ref) -> Place | None: ...

    def node_texts(self, function: int) -> Sequence[str | None]:
        """Each node's whole instruction on one line, or None for one that has none. Empty if the model says it all."""
        return []

    def with_texts(self, function: int) -> Function:
        """For a picture."""
        plain = self.functions[function]
        texts = [] if plain.skipped else self.node_texts(function)
        if not texts:
            return plain
        return replace(
            plain, nodes=[replace(node, text=text) for node, text in zip(plain.nodes, texts, strict=True)]
        )

    def spelling(self, function: int) -> Spelling:
        return LineSpelling(self.outlines[function], partial(self.locate, function))

    @abstractmethod
    def lines(self) -> list[str]:
        """The file as text, to make a diff from."""

    @abstractmethod
    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression: ...

    @abstractmethod
    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        """The file with the expression at the end of the block. Its inputs may have yet to be moved."""

    def with_defaults_of(self, later: Document) -> bytes | None:
        """The file with what its compiler filled in on reading it, if the later version shows any. No line moves."""
        return None

    def with_call_effects(self) -> list[Function]:
        """The functions, with what each call can do narrowed by the body of its callee."""
        return self.functions

    def as_written(self, results: Mapping[int, Function]) -> list[Function]:
        """The results as they would be read back, where the file's form has rules that they have not met."""
        return []

    @abstractmethod
    def write(self, results: Mapping[int, Function]) -> bytes:
        """Whatever did not change keeps its bytes.

        A result keeps the indices of the blocks and nodes that were read. New ones follow them.
        """
