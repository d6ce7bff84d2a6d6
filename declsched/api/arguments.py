"""The arguments that the public calls share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from declsched.api.problem import Problem
from declsched.api.program import Program, load
from declsched.checking.user_rules import UserRules
from declsched.support.errors import InputError

if TYPE_CHECKING:
    from declsched.ir.machine import Machine

Source = Program | Problem | str | os.PathLike[str] | bytes
Paths = Sequence[str | os.PathLike[str]]
Progress = Callable[[int], None]


def program_of(source: Source) -> Program:
    if isinstance(source, Program):
        return source
    return load(source.to_json().encode() if isinstance(source, Problem) else source)


def machine_in(path: str | os.PathLike[str] | None) -> Machine | None:
    if path is None:
        return None
    from declsched.formats.machine_file import load_machine

    return load_machine(path)


def rules_in(paths: Paths, machine: Machine | None = None) -> UserRules:
    if not paths:
        return UserRules(machine=machine)
    from declsched.checking.user_files import load_rules

    return load_rules([paths] if isinstance(paths, str) else paths, machine)


def rules_to_verify(paths: Paths, machine: Machine | None = None) -> UserRules:
    """Rules that nothing can break would pass every schedule."""
    listed = [paths] if isinstance(paths, str) else paths
    rules = rules_in(listed, machine)
    if listed and not (rules.names() or rules.has_objectives or (rules.shown and machine)):
        hints = "".join(f"; {warning.message}" for warning in rules.warnings)
        raise InputError(f"no rule here derives a violation{hints}", path=os.fspath(listed[0]))
    return rules
