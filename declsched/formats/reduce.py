"""What a format has to do for its files to be reduced."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping

from declsched.ir.cut import Cut


class ReductionWriter(ABC):
    """Writes a file with parts of it left out. It minds the types, and the rules mind the rest."""

    def is_removable(self, function: int, node: int) -> bool:
        return True

    @abstractmethod
    def type_of(self, function: int, node: int) -> Hashable | None:
        """Values of one type can stand for each other. None if it has no type, or an unknown one."""

    @abstractmethod
    def has_constants(self, function: int, node: int) -> bool:
        """Whether a constant can stand for it. If not, its users have to go with it."""

    @abstractmethod
    def write(self, cuts: Mapping[int, Cut]) -> bytes | None:
        """None if the IR does not allow these cuts."""

    @abstractmethod
    def spares(self) -> list[Hashable]:
        """What the file holds, outside the bodies of its functions, that nothing else needs."""

    @abstractmethod
    def without(self, spares: Collection[Hashable]) -> bytes: ...
