"""Drops each constraint and objective of each encoding in turn, and sees a test fail. It works on a copy of the project."""

import re
import shutil
import subprocess
import sys
from itertools import islice

import pytest

from benchmarks.measure import figure
from tests.kit.outside import ROOT

SEARCHES = ("placement", "order", "sequence", "layout", "spill", "peak", "cycles")
FILES = [f"asp/{name}.lp" for name in SEARCHES] + [f"smt/{name}.smt2" for name in SEARCHES]
IMPLIED = "% ---- Implied rules ----"  # what stands below this only makes a search faster
STATEMENTS = {
    ".lp": re.compile(r"^(?::-|#minimize|#edge|before\().*?\.$", re.MULTILINE | re.DOTALL),
    ".smt2": re.compile(r"^\((?:assert|derive).*\n(?: .*\n)*", re.MULTILINE),
}


def _pytest_status(copy):
    arguments = ["-x", "-q", "-p", "no:cacheprovider", "tests/search/test_encodings.py"]
    return subprocess.run(
        [sys.executable, "-m", "pytest", *arguments], cwd=copy, capture_output=True
    ).returncode


def _weakenings(paths):
    """Yields the place of a statement while its file is without it."""
    for path in paths:
        text = path.read_text()
        for statement in STATEMENTS[path.suffix].finditer(text.partition(IMPLIED)[0]):
            path.write_text(text[: statement.start()] + text[statement.end() :])
            line = text.count("\n", 0, statement.start()) + 1
            yield f"{path.name}:{line}"
        path.write_text(text)


def weaken_encodings(job):
    copy = shutil.copytree(ROOT, job.folder / "copy", ignore=shutil.ignore_patterns(".*"))
    assert _pytest_status(copy) == pytest.ExitCode.OK, "the tests fail as it is"
    dropped = missed = 0
    for place in islice(_weakenings(copy / "encodings" / name for name in job.cases(FILES)), job.size):
        dropped += 1
        if _pytest_status(copy) != pytest.ExitCode.TESTS_FAILED:
            missed += 1
            print(f"{place}: no test fails", flush=True)
    figure("Statements of the encodings", dropped, column="Taken out", at_least=1)
    figure("Statements of the encodings", missed, column="No test fails", at_most=0)
