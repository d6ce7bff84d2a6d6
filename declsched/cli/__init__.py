"""The command line: parses options, calls the tasks, prints the report."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence

from declsched.cli.outlets import install

_BAD_INPUT, _OUR_FAULT, _INTERRUPTED = 2, 70, 130  # report/ has them too, but takes long to import


def main() -> None:
    # Millions of small objects and next to no cycles: by default the collector takes a third of the time.
    gc.set_threshold(2_000_000)
    outlets = install()
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    for outlet in outlets:
        if outlet.failure:
            from declsched.cli.streams import complain

            complain(f"{outlet.name}: cannot write it: {outlet.failure}")
            status = status if status in (_INTERRUPTED, _OUR_FAULT) else _BAD_INPUT
    # Freeing it all would take long, and after Ctrl-C a thread may still be grounding.
    os._exit(status)


def run(arguments: Sequence[str]) -> int:
    from declsched.cli.app import app_for

    try:
        app_for(arguments)(list(arguments), prog_name="declsched")
    except SystemExit as request:
        return request.code if isinstance(request.code, int) else 0
    except Exception as error:
        if os.environ.get("DECLSCHED_TRACEBACK"):
            raise
        return _own_up(error)
    return 0


def _own_up(error: Exception) -> int:
    import tempfile

    from declsched.cli.streams import complain
    from declsched.support.errors import Disagreement

    complain(f"a fault in declsched, not in the input: {type(error).__name__}: {error}")
    if isinstance(error, Disagreement):
        with tempfile.NamedTemporaryFile(
            "w", prefix="declsched-", suffix=".lp", delete=False, encoding="utf-8"
        ) as file:
            file.write(error.reproducer)
        complain(f"{file.name} reproduces it")
    complain("nothing was written; set DECLSCHED_TRACEBACK=1 to get details for a bug report")
    return _OUR_FAULT
