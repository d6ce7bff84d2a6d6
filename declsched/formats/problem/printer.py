"""Prints a generated program in the problem format."""

from __future__ import annotations

from declsched.formats.problem import json_form, sched_form
from declsched.ir.generated import GeneratedProgram


def printed(program: GeneratedProgram) -> bytes:
    """A call is only an effect here, so the helper is left out."""
    return json_form.dump(program.functions[-1:]).encode()


def printed_as_sched(program: GeneratedProgram) -> bytes:
    return sched_form.dump(program.functions[-1:]).encode()
