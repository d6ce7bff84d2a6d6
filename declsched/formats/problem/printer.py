"""Prints a generated program in the problem format."""

from __future__ import annotations

from declsched.formats.problem.json_form import dump
from declsched.ir.sketch import Sketch


def printed(sketch: Sketch) -> bytes:
    """A call is only an effect here, so the helper is left out."""
    return dump(sketch.functions[-1:]).encode()
