"""Times whole processes, as a user meets them, and prints figures beside their targets."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import declsched

DECLSCHED = (sys.executable, "-m", "declsched")
TWELVE_REGISTERS = (
    "--objective work --registers 12 --time-limit 2 --baseline given,click-depth,click-frequency".split()
)


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    output: bytes
    cpu_seconds: float


def run(*command, statuses=(0,)):
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise SystemExit(f"exit status {process.returncode} from {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output, usage.ru_utime + usage.ru_stime)


def fastest(commands, rounds=3, statuses=(0,)):
    """The best run of each command. They take turns, so that a busy spell hits them alike."""
    runs = [[run(*command, statuses=statuses) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*runs, strict=True)]


def bench(results, *arguments):
    """The rows of a `declsched bench`."""
    run(*DECLSCHED, "bench", *arguments, "-o", results)
    return list(map(json.loads, (results / "results.jsonl").read_text().splitlines()))


def in_temporary_folder(*parts):
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(declsched.__file__).parent, quiet=1)
    for part in parts:
        with tempfile.TemporaryDirectory() as name:
            part(Path(name))


def figure(name, value, at_most=None, at_least=None):
    target = " and ".join(
        f"{words} {limit:g}"
        for words, limit in (("at most", at_most), ("at least", at_least))
        if limit is not None
    )
    missed = (at_most is not None and value > at_most) or (at_least is not None and value < at_least)
    print(
        f"{name:<66}{value:>10,.{0 if isinstance(value, int) else 2}f}  {target}{'  MISSED' * missed}",
        flush=True,
    )
