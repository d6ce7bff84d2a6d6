"""What a scheduler needs of a program: who binds and who uses each name. Positions are token indices."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

# A step of a walk that would be recursive. It yields the steps that it wants run, and `run` keeps the stack.
Step = Generator["Step", Any, Any]


def run(step: Step) -> Any:
    stack, result = [step], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result


def fresh_name(stem: str, taken: set[str]) -> str:
    """The stem with the lowest number that is free. It is then taken."""
    name = next(f"{stem}{number}" for number in count(1) if f"{stem}{number}" not in taken)
    taken.add(name)
    return name


@dataclass(eq=False, slots=True)
class Binding:
    name: str
    token: int
    owner: Let | Body | None  # a let, or the block whose name or parameter it is; None inside an expression
    is_parameter: bool = False
    root: Let | Body | None = None  # the declaration at the top level that it stands in


@dataclass(eq=False, slots=True)
class NameUse:
    name: str
    token: int
    user: Let | Body  # a let, or the block in whose head or final expression it stands
    in_head: bool  # in a type or a filter
    is_label: bool  # after #, where it is a use only if it resolves
    binding: Binding | None = None
    is_visible: bool = False

    @property
    def declaration(self) -> Let | Body | None:
        """The let or the block that it names, unless it names a parameter."""
        return self.binding.owner if self.binding and not self.binding.is_parameter else None


@dataclass(eq=False, slots=True)
class Let:
    """A let, or a declaration that we only keep, such as an axiom."""

    start: int
    parent: Body | None
    names: list[Binding] = field(default_factory=list)
    value: int = 0  # where its value begins; 0 if it is no let
    end: int = 0  # before its semicolon
    uses: list[NameUse] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Body:
    """A continuation or a function, named or inline, or what follows a `ret`. It is one block."""

    start: int
    parent: Body | None
    keyword: str
    name: Binding | None = None
    is_extern: bool = False
    parameters: list[Binding] = field(default_factory=list)
    filter: range = range(0)
    opening: int = 0  # after the = and any {; 0 if it has no body
    items: list[Let | Body] = field(default_factory=list)  # each sees those before it
    final: range = range(0)
    where_from: int = 0  # the items from here on are written after `where`, last first
    closing: int = 0  # after its last item or `end`
    end: int = 0  # after any }, before its semicolon
    inline: list[Body] = field(default_factory=list)  # the blocks that its final expression holds
    uses: list[NameUse] = field(default_factory=list)
