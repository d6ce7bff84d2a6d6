"""Prints a generated program in the problem format."""

from __future__ import annotations

from declsched.formats.problem import json_form, sched_form
from declsched.ir.sketch import Sketch


def printed(sketch: Sketch) -> bytes:
    """A call is only an effect here, so the helper is left out."""
    return json_form.dump(sketch.functions[-1:]).encode()


def printed_as_sched(sketch: Sketch) -> bytes:
    return sched_form.dump(sketch.functions[-1:]).encode()
