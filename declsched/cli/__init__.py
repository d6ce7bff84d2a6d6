"""The command line: parses options, calls the tasks, prints the report."""

from __future__ import annotations

import os
import sys


def main() -> None:
    from declsched.cli.app import app
    from declsched.cli.streams import complain, flush
    from declsched.report.results import Exit

    status: int = Exit.DONE
    try:
        app(prog_name="declsched")
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else Exit.DONE
    except KeyboardInterrupt:
        status = Exit.INTERRUPTED
    except MemoryError:
        complain("out of memory; try --function or --jobs 1")
        status = Exit.OUR_FAULT
    except Exception as error:
        if os.environ.get("DECLSCHED_TRACEBACK"):
            raise
        complain(f"a fault in declsched, not in the input: {type(error).__name__}: {error}")
        complain("nothing was written; set DECLSCHED_TRACEBACK=1 to get details for a bug report")
        status = Exit.OUR_FAULT
    flush()
    if status == Exit.INTERRUPTED:
        os._exit(status)  # a thread may still be grounding, which nothing else stops
    sys.exit(status)
