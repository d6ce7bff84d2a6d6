"""The arguments that the public calls share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from declsched.api.problem import Problem
from declsched.api.program import Program, load
from declsched.checking.user_rules import UserRules, load_rules

Source = Program | Problem | str | os.PathLike[str] | bytes
Paths = Sequence[str | os.PathLike[str]]
Progress = Callable[[int], None]


def program_of(source: Source) -> Program:
    return (
        source
        if isinstance(source, Program)
        else load(source.to_json().encode() if isinstance(source, Problem) else source)
    )


def rules_in(paths: Paths) -> UserRules:
    return load_rules([paths] if isinstance(paths, str) else paths)
