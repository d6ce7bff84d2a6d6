"""The folder of results. Rows are appended as they come, so a run that was killed goes on where it stopped.

A row is a line of JSON, and replaces any earlier row with its key. Only the last line may be torn, and then that run is
made again. run.json holds the limits and the commands, which a resumed run has to share. At the end the file is
rewritten in order, with the gaps filled in.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from declsched.bench.rows import EVIDENCE, VERSION, Row, fill_in_gaps, in_order, key_of, new_row
from declsched.support.errors import InputError
from declsched.support.files import locked_folder, read_file, write_file

RESULTS, SETUP, TABLE, REPORT = "results.jsonl", "run.json", "results.csv", "report.html"
PLOTS = "plots"
FAILED = "failed"
_TYPES: dict[tuple[type, ...], str] = {
    (str,): "suite path status",
    (str, type(None)): "sha256 format function objective method message rules machine kept",
    (int, type(None)): "index nodes blocks registers",
    (int, float, type(None)): "seconds mebibytes",
    (bool, type(None)): "unpin clone moved",
    (dict,): "cost bound gap",
}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self._rows = folder, dict[tuple[object, ...], Row]()
        self.setup: Row = {"declsched": VERSION, "schedulers": {}, "families": [], "machines": []}
        self.digests: dict[str, str | None] = {}  # of the files that this run has read
        self.asked: set[tuple[object, ...]] = set()  # the keys of this run's rows, old and new
        if (folder / SETUP).exists():
            stored = _parsed(read_file(folder / SETUP), folder / SETUP, 1)
            if not all(isinstance(stored.get(key), type(value)) for key, value in self.setup.items()):
                raise InputError("this is not the setup of a benchmark", 1, path=str(folder / SETUP))
            self.setup = stored
        elif taken := [name for name in (RESULTS, TABLE, REPORT, PLOTS) if os.path.lexists(folder / name)]:
            raise InputError(
                f"it has a {taken[0]} but no {SETUP}, so it is not a benchmark's folder", path=str(folder)
            )
        if (folder / RESULTS).exists():
            self._read_rows(folder / RESULTS)

    def _read_rows(self, path: Path) -> None:
        *lines, last = path.read_bytes().split(b"\n")
        for number, line in enumerate(lines, 1):
            if line.strip():
                self._keep(_row(line, path, number))
        with suppress(_Torn):  # the run was killed while it wrote this row, which will be run again
            self._keep(_row(last, path, len(lines) + 1))

    def _keep(self, row: Row) -> None:
        self._rows[key_of(row) if row["method"] else (row["path"],)] = row

    def __contains__(self, key: tuple[object, ...]) -> bool:
        return key in self._rows

    def begin(
        self, limits: Row, schedulers: dict[str, list[str]], families: list[Row], machines: list[Row]
    ) -> None:
        """Rows only compare if they were made alike."""
        setup = self.setup
        changed = [
            f"--{key.replace('_', '-')} {setup[key]}"
            for key in limits
            if setup.get(key, limits[key]) != limits[key]
        ]
        changed += [
            f"another command for {name}"
            for name, old in setup["schedulers"].items()
            if schedulers.get(name, old) != old
        ]
        if changed and self._rows:
            raise InputError(
                f"its results were made with {changed[0]}; use the same, or a new folder",
                path=str(self.folder),
            )
        setup |= limits | {"schedulers": setup["schedulers"] | schedulers}
        for key, items in (("families", families), ("machines", machines)):
            for item in items:
                if item not in setup[key]:
                    setup[key].append(item)
        write_file(self.folder / SETUP, json.dumps(setup, indent=2).encode() + b"\n")
        self._write_rows()

    def add(self, row: Row) -> None:
        if row["method"] is None:
            self.withdraw(row)
        if files := row.pop(EVIDENCE, None):
            row["kept"] = self._file_away(row, files)
        self._keep(row)
        with (self.folder / RESULTS).open("a", encoding="ascii") as file:
            file.write(json.dumps(row) + "\n")

    def _file_away(self, row: Row, files: dict[str, bytes]) -> str:
        words = (row["method"], Path(row["path"]).name, row["function"])
        digest = hashlib.sha256(json.dumps(key_of(row)).encode()).hexdigest()[:10]
        name = "-".join([*(re.sub("[^A-Za-z0-9]+", "_", word)[:40] for word in words), digest])
        (self.folder / FAILED / name).mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            if content or file != "stderr.txt":
                write_file(self.folder / FAILED / name / file, content)
        return f"{FAILED}/{name}"

    def withdraw(self, file: Row) -> None:
        """A file was read again, so an earlier failure to read it no longer stands."""
        self.digests[file["path"]] = file["sha256"]
        self._rows.pop((file["path"],), None)

    def finish(self) -> list[Row]:
        """The rows that count, with their gaps. Those of a file that has changed since are kept, and marked."""
        for row in self._rows.values():
            if digest := self.digests.get(row["path"]):
                row.pop("outdated", None)
                if digest != row["sha256"]:
                    row["outdated"] = True
        fill_in_gaps(list(self._rows.values()))
        self._write_rows()
        return [row for row in in_order(self._rows.values()) if not row.get("outdated")]

    def _write_rows(self) -> None:
        write_file(
            self.folder / RESULTS,
            "".join(json.dumps(row) + "\n" for row in in_order(self._rows.values())).encode(),
        )


class _Torn(InputError):
    """Not JSON at all."""


def _parsed(data: bytes, path: Path, line: int) -> Row:
    try:
        record: Any = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = f"this is not JSON: {getattr(error, 'msg', error)}"
        raise _Torn(cause, line + getattr(error, "lineno", 1) - 1, path=str(path)) from None
    if not isinstance(record, dict) or type(record.get("declsched")) is not int:
        raise InputError(
            'this is no benchmark result: it lacks "declsched" and its version', line, path=str(path)
        )
    if record["declsched"] > VERSION:
        cause = f"format version {record['declsched']} needs a newer declsched; this one reads {VERSION}"
        raise InputError(cause, line, path=str(path))
    return record


def _row(data: bytes, path: Path, line: int) -> Row:
    row = new_row() | _parsed(data, path, line)
    for types, names in _TYPES.items():
        for name in names.split():
            value = row.get(name)
            amounts = value.values() if name in ("cost", "bound") and isinstance(value, dict) else ()
            if not isinstance(value, types) or not all(isinstance(amount, int | float) for amount in amounts):
                raise InputError(
                    f'the field "{name}" of this row is missing or damaged', line, path=str(path)
                )
    return row


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    with locked_folder(folder):
        yield Store(folder)
