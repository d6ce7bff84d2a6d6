"""A hunt's folder. It is brought up to date after each step, so a hunt that was killed goes on where it stopped.

hunt.json holds the setup, the number of programs tried, a tally for each command and the findings. Each finding has its
files in a folder of its own. A hunt resumes only with the same setup and commands, and each stored field is checked.
"""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from declsched.hunting.artifacts import ISSUE, SCRIPT, Artifacts
from declsched.hunting.signatures import FailureKind, FailureSignature
from declsched.hunting.trials import Fate
from declsched.support.errors import InputError
from declsched.support.files import read_file, write_file

VERSION = 1
STATE, PAGE, FINDINGS = "hunt.json", "index.html", "findings"
_OWN_FILE = re.compile(rf"{FINDINGS}/\w[\w.-]*/\w[\w.-]*")
_OPTIONAL = "guilty_pass"
_TYPES: dict[str, tuple[type, ...]] = {
    "str": (str,),
    "int": (int,),
    "bool": (bool,),
    "str | None": (str, type(None)),
}


@dataclass(frozen=True, slots=True)
class Setup:
    """What decides the programs. Findings only add up while it stays the same."""

    format: str
    seed: int
    goal: str | None
    unscheduled: bool


@dataclass(slots=True)
class Finding:
    kind: str
    rule: str
    detail: str
    command: str
    input: str  # in the folder
    output: str | None
    blocks: int
    nodes: int
    count: int
    program: int  # the number of the first that failed so
    shrunk: bool = False
    repeats: bool = True  # if not, it is kept for the user to look at, and counts as no fault
    guilty_pass: str | None = None  # stored only where it is known

    @property
    def is_waiting(self) -> bool:
        """To be run again and shrunk."""
        return self.repeats and not self.shrunk

    @property
    def signature(self) -> FailureSignature:
        return FailureSignature(FailureKind(self.kind), self.rule, self.detail)

    @property
    def home(self) -> str:
        return self.input.rpartition("/")[0]


@dataclass(slots=True)
class Tally:
    command: str
    passed: int = 0
    undecided: int = 0
    refused: int = 0
    failed: int = 0
    first_refusal: str | None = None
    first_mishap: str | None = None  # a fault of ours

    def add(self, fate: Fate, count: int) -> None:
        setattr(self, fate, getattr(self, fate) + count)


@dataclass(slots=True)
class Folder:
    path: Path
    setup: Setup
    commands: list[Tally]
    programs: int = 0  # all from number 0 up to here have been tried
    findings: list[Finding] = field(default_factory=list)

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.repeats]

    def tally_of(self, command: str) -> Tally:
        return next(tally for tally in self.commands if tally.command == command)

    def save(self) -> None:
        write_file(self.path / STATE, json.dumps(self._record(), indent=2).encode() + b"\n")

    def _record(self) -> dict[str, Any]:
        record = {"declsched": VERSION, **asdict(self)}
        del record["path"]
        for finding in record["findings"]:
            if finding[_OPTIONAL] is None:
                del finding[_OPTIONAL]
        return record

    def report(self) -> dict[str, Any]:
        """With paths that can be opened from where the hunt was run."""
        record = self._record()
        for finding in record["findings"]:
            finding |= {key: str(self.path / finding[key]) for key in ("input", "output") if finding[key]}
        return record

    def new_home(self, signature: FailureSignature) -> str:
        rule = re.sub(r"[^\w-]", "_", signature.rule)
        return f"{FINDINGS}/{len(self.findings) + 1:03}-{signature.kind}-{rule}"

    def keep(self, home: str, artifacts: Artifacts) -> tuple[str, str | None]:
        """Gives the paths of the input and the output."""
        (self.path / home).mkdir(parents=True, exist_ok=True)
        for name, data in artifacts.files.items():
            write_file(self.path / home / name, data)
        (self.path / home / SCRIPT).chmod(0o755)
        return f"{home}/{artifacts.input}", artifacts.output and f"{home}/{artifacts.output}"

    def issue_of(self, finding: Finding) -> Path:
        return self.path / finding.home / ISSUE

    def read(self, name: str) -> bytes:
        try:
            return read_file(self.path / name)
        except InputError as error:
            raise InputError(error.cause, path=str(self.path / name)) from None


def opened(path: Path, setup: Setup, commands: list[str]) -> Folder:
    """A new folder, or the hunt that is in it."""
    if not (path / STATE).exists():
        for name in (PAGE, FINDINGS):
            if os.path.lexists(path / name):
                raise InputError(
                    f"it has '{name}' but no {STATE}, so it is not a hunt's folder", path=str(path)
                )
        return Folder(path, setup, [Tally(command) for command in commands])
    folder = stored(path)
    stored_setup = asdict(folder.setup)
    changed = [f"--{option}" for option, value in asdict(setup).items() if stored_setup[option] != value]
    if {tally.command for tally in folder.commands} != set(commands):
        changed.append("--run")
    if changed and (folder.programs or folder.findings):
        raise InputError(
            f"its hunt was run with another {changed[0]}; use the same, or a new folder", path=str(path)
        )
    return Folder(path, setup, [Tally(command) for command in commands]) if changed else folder


def stored(path: Path) -> Folder:
    try:
        return _folder(path, json.loads(read_file(path / STATE)))
    except (ValueError, RecursionError) as error:
        cause, line = f"this is not JSON: {getattr(error, 'msg', error)}", getattr(error, "lineno", 1)
        raise InputError(cause, line, path=str(path / STATE)) from None
    except InputError as error:
        raise InputError(error.cause, path=str(path / STATE)) from None


def _folder(path: Path, record: Any) -> Folder:
    if not isinstance(record, dict) or type(record.get("declsched")) is not int:
        raise InputError('this is no hunt: it lacks "declsched" and its version')
    if record["declsched"] > VERSION:
        raise InputError(
            f"format version {record['declsched']} needs a newer declsched; this one reads {VERSION}"
        )
    for key, kind in (("programs", int), ("commands", list), ("findings", list)):
        _require(type(record.get(key)) is kind, key)
    _require(record["programs"] >= 0, "programs")
    commands = [Tally(**_fields(Tally, entry)) for entry in record["commands"]]
    findings = [Finding(**_fields(Finding, entry)) for entry in record["findings"]]
    for finding in findings:
        _require(finding.kind in list(FailureKind), "kind")
        _require(finding.command in (tally.command for tally in commands), "command")
        _require(bool(_OWN_FILE.fullmatch(finding.input)), "input")
        _require(finding.output is None or bool(_OWN_FILE.fullmatch(finding.output)), "output")
    return Folder(path, Setup(**_fields(Setup, record.get("setup"))), commands, record["programs"], findings)


def _fields(kind: Any, record: Any) -> dict[str, Any]:
    """Those of a dataclass, each checked against its annotation."""
    values = {}
    for wanted in fields(kind):
        _require(isinstance(record, dict) and wanted.name in (*record, _OPTIONAL), wanted.name)
        values[wanted.name] = record.get(wanted.name)
        _require(type(values[wanted.name]) in _TYPES[str(wanted.type)], wanted.name)
    return values


def _require(holds: bool, key: str) -> None:
    if not holds:
        raise InputError(f'the field "{key}" is missing or damaged')
