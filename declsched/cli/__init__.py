"""The command line: parses options, calls the tasks, prints the report."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from declsched.cli.outlets import install
from declsched.support.signals import INTERRUPTED, SignalWatch

_BAD_INPUT, _OUR_FAULT = 2, 70  # report/ has them too, but takes long to import


def main() -> None:
    # Millions of small objects and next to no cycles: by default the collector takes a third of the time.
    gc.set_threshold(2_000_000)
    outlets = install()
    watch = SignalWatch()
    try:
        status = run(sys.argv[1:], watch)
        sys.stdout.flush()
        for outlet in outlets:
            if outlet.failure:
                from declsched.cli.streams import complain

                complain(f"{outlet.name}: cannot write it: {outlet.failure}")
                status = _OUR_FAULT if status == _OUR_FAULT else _BAD_INPUT
        watch.exit(status)
    except KeyboardInterrupt:
        watch.exit(INTERRUPTED)


def run(arguments: Sequence[str], watch: SignalWatch | None = None) -> int:
    from declsched.cli.app import app_for
    from declsched.support.errors import InputError

    try:
        app_for(arguments)(list(arguments), prog_name="declsched")
    except SystemExit as request:
        return request.code if isinstance(request.code, int) else 0
    except InputError as error:
        from declsched.cli.streams import complain

        complain(error.describe())
        return _BAD_INPUT
    except Exception as error:
        if watch and watch.received:  # ctypes, for one, wraps the interrupt in an error of its own
            return INTERRUPTED
        if os.environ.get("DECLSCHED_TRACEBACK"):
            raise
        return _own_up(error)
    return 0


def _own_up(error: Exception) -> int:
    import tempfile
    from pathlib import Path

    from declsched.cli.streams import complain
    from declsched.support.errors import Disagreement

    complain(f"a fault in declsched, not in the input: {type(error).__name__}: {error}")
    if isinstance(error, Disagreement):
        with suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="declsched-"))
            for name, content in error.files.items():
                (folder / name).write_bytes(content)
            complain(f"to reproduce it, use {' and '.join(str(folder / name) for name in error.files)}")
    complain("nothing was written; set DECLSCHED_TRACEBACK=1 to get details for a bug report")
    return _OUR_FAULT
