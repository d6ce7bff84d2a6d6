"""The record of results, benchmarks/record.json: each figure with its target, and what it was measured with."""

import json
import platform
import re
import shutil
import subprocess
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path

PATH = Path(__file__).with_name("record.json")
VERSION = 1
_PRODUCT = ("declsched", "rules", "encodings")
_TOOLS = ("clang-19", "clang-22", "spirv-opt", "rustc", "node", "valgrind")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None  # None for a share of nothing
    unit: str = ""
    column: str = ""
    of: int | None = None  # as in "7 of 9"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def label(self):
        return f"{self.name}: {self.column}" if self.column else self.name

    @property
    def is_missed(self):
        if self.value is None:
            return False
        is_above = self.at_most is not None and self.value > self.at_most
        is_below = self.at_least is not None and self.value < self.at_least
        return is_above or is_below

    def rounded(self):
        """To three digits, unless that would meet a missed target or turn nearly all into all."""
        if not isinstance(self.value, float):
            return self
        short = replace(self, value=float(f"{self.value:.3g}"))
        if short.is_missed != self.is_missed or (self.unit == "%" and short.value == 100):
            return self
        return short

    def amount(self):
        if self.value is None:
            return "none"
        if self.of is not None:
            return f"{self.value:,} of {self.of:,}"
        return self._with_unit(self.value)

    def target(self):
        words = []
        if self.at_least is not None:
            words.append(f"at least {self._with_unit(self.at_least)}")
        if self.at_most is not None:
            words.append(f"at most {self._with_unit(self.at_most)}")
        return ", ".join(words)

    def _with_unit(self, number):
        digits = f"{number:,}" if isinstance(number, int) else f"{number:,g}"
        return f"{digits} {self.unit}".strip()


@dataclass
class Measurement:
    """One run of one part."""

    part: str
    size: int | None
    commit: str
    versions: dict[str, str]
    inputs: list[str] = field(default_factory=list)  # the names of what `--input` gave it
    first_seed: int = 0
    note: str = ""  # written by hand, where the run differed from the part; the page shows it
    figures: list[Figure] = field(default_factory=list)


def load(path):
    stored = json.loads(path.read_text(encoding="utf-8"))
    if stored["version"] != VERSION:
        raise ValueError(f"{path} has version {stored['version']}, and only version {VERSION} can be read")
    measurements = []
    for fields in stored["measurements"]:
        figures = [Figure(**figure) for figure in fields.pop("figures")]
        measurements.append(Measurement(**fields, figures=figures))
    return measurements


def save(measurements, path):
    """One figure a line, so that a diff shows which changed."""
    entries = []
    for measurement in sorted(measurements, key=lambda measurement: measurement.part):
        head = asdict(measurement)
        figures = ",\n".join(f"  {_line(figure)}" for figure in head.pop("figures"))
        entries.append(f'{json.dumps(head).removesuffix("}")}, "figures": [\n{figures}\n]}}')
    body = ",\n".join(entries)
    path.write_text(f'{{"version": {VERSION}, "measurements": [\n{body}\n]}}\n', encoding="utf-8")


def _line(figure):
    given = {key: value for key, value in figure.items() if key == "value" or value not in (None, "")}
    return json.dumps(given, allow_nan=False)


def add(new, path):
    """In the place of what the same part measured on any of the same inputs."""
    others = []
    for old in load(path):
        has_same_inputs = old.inputs == new.inputs or set(old.inputs) & set(new.inputs)
        if old.part != new.part or not has_same_inputs:
            others.append(old)
    save([*others, new], path)


def _output(*command):
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True)
    return (done.stdout + done.stderr).strip()


def current_commit():
    commit = _output("git", "rev-parse", "--short=7", "HEAD")
    return f"{commit}-dirty" if _output("git", "status", "--porcelain", *_PRODUCT) else commit


def current_versions():
    versions = {
        "Python": platform.python_version(),
        "clingo": metadata.version("clingo"),
        "z3": metadata.version("z3-solver"),
    }
    for tool in filter(shutil.which, _TOOLS):
        versions[tool] = re.search(r"\d+(\.\d+)+", _output(tool, "--version"))[0]
    return versions
