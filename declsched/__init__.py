"""Solve, verify and repair compiler schedules from declared rules.

The names in `__all__` are the whole public interface; docs/api.md explains them. Every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from declsched.errors import DeclschedError, InputError, InternalError, InvalidSchedule

if TYPE_CHECKING:
    from declsched.api import Result, assert_valid, insert, repair, solve, solve_all, verify, where
    from declsched.problem import Problem
    from declsched.program import Program, load
    from declsched.tasks.where import Places

__version__ = "0.1.0"
__all__ = [
    "DeclschedError",
    "InputError",
    "InternalError",
    "InvalidSchedule",
    "Places",
    "Problem",
    "Program",
    "Result",
    "__version__",
    "assert_valid",
    "insert",
    "load",
    "repair",
    "solve",
    "solve_all",
    "verify",
    "where",
]


def __getattr__(name: str) -> object:
    """The solver is imported on first use, so that `declsched --help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'declsched' has no attribute '{name}'")
    return getattr(import_module("declsched.api"), name)
