"""Drops each constraint and objective of each encoding in turn, and sees a test fail:

    python -m benchmarks.weaken_encodings [FILE...]

It works on a copy of the project.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.kit.outside import ROOT

SEARCHES = ("placement", "order", "sequence", "layout", "spill", "peak")
STATEMENTS = {
    ".lp": re.compile(r"^(?::-|#minimize|#edge|before\().*?\.$", re.MULTILINE | re.DOTALL),
    ".smt2": re.compile(r"^\((?:assert|derive).*\n(?: .*\n)*", re.MULTILINE),
}


def is_noticed(copy):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "-q",
        "-p",
        "no:cacheprovider",
        "tests/search/test_encodings.py",
    ]
    return subprocess.run(command, cwd=copy, capture_output=True).returncode == 1


def main():
    paths = [Path(name) for name in sys.argv[1:]]
    paths = paths or [
        Path("encodings", kind, name + end)
        for kind, end in (("asp", ".lp"), ("smt", ".smt2"))
        for name in SEARCHES
    ]
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*"))
        assert not is_noticed(copy), "the tests fail as it is"
        for path in paths:
            text = (copy / path).read_text()
            for found in STATEMENTS[path.suffix].finditer(text):
                (copy / path).write_text(text[: found.start()] + text[found.end() :])
                line = text.count("\n", 0, found.start()) + 1
                print(f"{path}:{line}: {'noticed' if is_noticed(copy) else 'MISSED'}", flush=True)
            (copy / path).write_text(text)


if __name__ == "__main__":
    main()
