"""Generated programs, for a compiler's own tests."""

from __future__ import annotations

import os

from declsched.api.program import Program, load
from declsched.formats.workbench import workbench_for
from declsched.generators import programs
from declsched.support.errors import InputError

_AT_ONCE = 200  # the rules check a batch of programs in one call, which is far cheaper than one call each


def generate(
    format: str,
    count: int,
    *,
    seed: int = 0,
    goal: str | os.PathLike[str] | None = None,
    unscheduled: bool = False,
) -> list[Program]:
    """The first `count` programs that `declsched hunt` would send with the same options.

    `format` is "json", "llvm" or "spirv", and SPIR-V comes as binaries. `goal` is a file of rules that says what shape
    each program has to have. With `unscheduled`, a JSON program has no given schedule, and may have floating regions.
    """
    if count < 0:
        raise InputError(f"the count of programs cannot be negative, but is {count}")
    series = programs.series(format, seed, goal, unscheduled)
    workbench, numbers = workbench_for(format), range(count)
    texts = (
        text for at in numbers[::_AT_ONCE] for text in programs.programs(series, numbers[at : at + _AT_ONCE])
    )
    return [
        load(workbench.as_sent(text), name=f"seed-{seed}-program-{number}{workbench.sent_suffix}")
        for number, text in enumerate(texts)
    ]
