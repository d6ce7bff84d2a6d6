"""Solve, verify and repair compiler schedules from declared rules.

The names in `__all__` are the whole public interface; docs/api.md explains them. Every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from declsched.support.errors import DeclschedError, InputError, InternalError, InvalidSchedule

if TYPE_CHECKING:
    from declsched.api.compare import compare
    from declsched.api.generate import generate
    from declsched.api.problem import Problem
    from declsched.api.program import Program, load
    from declsched.api.repair import repair
    from declsched.api.result import Result
    from declsched.api.solve import solve, solve_all
    from declsched.api.verify import assert_valid, verify
    from declsched.api.where import insert, where
    from declsched.search.where import Places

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
    "compare",
    "generate",
    "insert",
    "load",
    "repair",
    "solve",
    "solve_all",
    "verify",
    "where",
]
_HOMES = {
    "Places": "search.where",
    "Problem": "api.problem",
    "Program": "api.program",
    "Result": "api.result",
    "assert_valid": "api.verify",
    "compare": "api.compare",
    "generate": "api.generate",
    "insert": "api.where",
    "load": "api.program",
    "repair": "api.repair",
    "solve": "api.solve",
    "solve_all": "api.solve",
    "verify": "api.verify",
    "where": "api.where",
}


def __getattr__(name: str) -> object:
    """The solver is imported on first use, so that `declsched --help` does not wait for it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'declsched' has no attribute '{name}'")
    return getattr(import_module(f"declsched.{_HOMES[name]}"), name)
