"""What every format offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from declsched.formats.source import Place
from declsched.model import Function, Meaning, Ref, Violation


class Document(ABC):
    """A file that was read, and can be written again with some of its functions changed."""

    format: str
    functions: list[Function]

    def warnings(self, function: int) -> list[Violation]:
        """What the reader thought odd."""
        return []

    @abstractmethod
    def locate(self, function: int, ref: Ref) -> Place | None: ...

    @abstractmethod
    def meanings(self, function: int, other: Document) -> list[Meaning]:
        """One for each node, fit to be compared with those of `other`."""

    @abstractmethod
    def lines(self) -> list[str]:
        """The file as text, to make a diff from."""

    def as_written(self, function: int, result: Function) -> Function | None:
        """The result as it would be read back, where the file's form has rules that the result has not met."""
        return None

    @abstractmethod
    def write(self, results: Mapping[int, Function]) -> bytes:
        """Whatever did not change keeps its bytes.

        A result keeps the indices of the blocks and nodes that were read. New ones follow them.
        """
