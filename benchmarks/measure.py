"""What a part is given, how it reports a figure, and how it times whole processes, as a user meets them."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.record import Figure, current_commit

DECLSCHED = (sys.executable, "-m", "declsched")
_STOPWATCH = (sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"))
_collectors = []


@dataclass(frozen=True)
class Job:
    """One run of one part."""

    size: int | None  # what it counts stands in the part's row of parts.py; None is all that there are
    folder: Path  # for scratch files
    is_smallest: bool = False
    first_seed: int = 0
    jobs: int = 1
    keep: Path | None = None  # for what is worth a look, and for inputs that are slow to build
    inputs: tuple[Path, ...] = ()
    only: tuple[str, ...] = ()
    against: str | None = None

    @property
    def seeds(self):
        return range(self.first_seed, self.first_seed + self.size)

    @property
    def store(self):
        return self.keep or self.folder

    def results(self, name):
        """Where a run that can be resumed stores its results. Those of another commit say nothing about this one."""
        return self.store / f"{current_commit()}.{name}"

    def rounds(self, count):
        """Times are not judged at the smallest size, so one round will do."""
        return 1 if self.is_smallest else count

    def cases(self, names, smallest=None):
        """Those that `--only` asks for. Without it: all, or so many at the smallest size."""
        if self.only:
            return [name for name in names if any(text in str(name) for text in self.only)]
        return list(names)[:smallest] if self.is_smallest else list(names)


@contextmanager
def collected_figures():
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


def figure(name, value, unit="", *, column="", of=None, at_most=None, at_least=None):
    """Reports a result. Figures of one name that follow each other make a row of a table, each in its column.

    A figure without a unit is a count, and its target is judged even at the smallest size.
    """
    result = Figure(name, value, unit, column, of, at_most, at_least).rounded()
    target = f"{result.target()}, missed" if result.is_missed else result.target()
    print(f"{result.label:<84} {result.amount():>14}  {target}".rstrip(), flush=True)
    if _collectors:
        _collectors[-1].append(result)


def percent(part, whole):
    return 100 * part / whole if whole else None


def batches(items, length):
    return [items[start : start + length] for start in range(0, len(items), length)]


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # with those of its children
    mebibytes: float
    output: bytes

    @property
    def functions(self):
        """Those of a `--json` report."""
        functions = []
        for file in json.loads(self.output)["files"]:
            functions += file["functions"]
        return functions


def run(*command, statuses=(0,)):
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile() as usage:
        done = subprocess.run([*_STOPWATCH, usage.name, *words], capture_output=True)
        if done.returncode not in statuses:
            errors = done.stderr.decode(errors="replace")
            raise RuntimeError(f"exit status {done.returncode} from {' '.join(words)}\n{errors}")
        return Timing(*map(float, usage.read().split()), done.stdout)


def fastest(commands, rounds, statuses=(0,)):
    """The best run of each command. They take turns, so that a busy spell hits them alike."""
    timings = [[] for _ in commands]
    for _ in range(rounds):
        for own, command in zip(timings, commands, strict=True):
            own.append(run(*command, statuses=statuses))
    return list(map(min, timings))
