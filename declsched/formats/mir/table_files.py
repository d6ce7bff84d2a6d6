"""Finds and loads the table of facts for a file's target."""

from __future__ import annotations

import json
import lzma
import re
from functools import cache
from pathlib import Path
from typing import Any

from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.target import Target
from declsched.support.errors import InputError
from declsched.support.limits import MAX_FILE_BYTES

TABLE_FORMAT = 1
VERSIONS = (22, 19)  # of the tables that ship, newest first
HOW_TO_MAKE_A_TABLE = (
    "make a table for your LLVM with scripts/derive_mir_tables.py, and name it with --target"
)
_FOLDER = Path(__file__).with_name("tables")
_XZ_MAGIC = b"\xfd7zXZ\0"
_ARCHITECTURES = {
    "x86_64": "x86_64h?|amd64",
    "aarch64": "aarch64(_be)?|arm64e?",
    "riscv32": "riscv32",
    "riscv64": "riscv64",
    "arm": r"(arm|thumb)(eb)?(v[\w.]+)?",
    "amdgcn": "amdgcn",
}
_FIELDS = {
    str: "mir_target constant reserved sometimes_reserved allocatable status",
    int: "llvm stack_pointer",
    list: "descriptions register_names registers opposite_branches call_frame",
    dict: "opcodes classes subregisters masks callee_saved condition_codes",
}
_IDENT = re.compile(r"\n[ \t]*+!llvm\.ident = !\{(!\d+)")
# A key of every function, which only that version prints. The ident names the front end, which may be older than llc.
_TELLTALE_KEYS = {19: "\nhasEHCatchret:", 22: "\nhasEHContTarget:"}


def target_of(file: MirFile, choice: str | None = None) -> Target:
    """`choice` is what --target says: a version of LLVM, or the path of a table."""
    architecture = _architecture(file.triple)
    if choice is not None and not choice.isdecimal():
        target = load_table(choice)
        if architecture and _architecture(target.name) != architecture:
            raise InputError(f"the table {choice} is for {target.name}, and this file is for {file.triple}")
        return target
    if choice is not None and choice not in map(str, VERSIONS):
        raise InputError(f"there are tables for LLVM 19 and 22, and none for {choice}; {HOW_TO_MAKE_A_TABLE}")
    if not architecture:
        raise InputError(
            "this file names no target triple; print it with `llc -run-pass=none -mtriple=...`", 1
        )
    if architecture not in _ARCHITECTURES:
        raise InputError(f"there is no table for {file.triple}; {HOW_TO_MAKE_A_TABLE}")
    return shipped_target(architecture, int(choice) if choice else _version_of(file))


def _architecture(triple: str) -> str:
    first = triple.partition("-")[0]
    return next((name for name, pattern in _ARCHITECTURES.items() if re.fullmatch(pattern, first)), first)


def _version_of(file: MirFile) -> int | None:
    ident = _IDENT.search(file.module)
    found = ident and re.search(
        rf'{ident[1]} = !\{{!"[^"\n]*(?:clang|LLVM) version (\d{{1,3}})\.', file.module
    )
    if not found or int(found[1]) not in VERSIONS:
        return None
    version = int(found[1])
    for other, key in _TELLTALE_KEYS.items():
        if other != version and file.texts and key in file.texts[0].text:
            return None
    return version


@cache
def shipped_target(architecture: str, version: int | None = None) -> Target:
    """Without a version, an opcode has every effect that any table gives it."""
    path = _FOLDER / f"{architecture}-{version or VERSIONS[0]}.json.xz"
    older = () if version else tuple(shipped_target(architecture, other) for other in VERSIONS[1:])
    return Target(_read_table(path), str(path), older)


def load_table(path: str) -> Target:
    return Target(_read_table(Path(path)), path)


def _read_table(path: Path) -> dict[str, Any]:
    def refusal(cause: str) -> InputError:
        return InputError(cause, path=str(path))

    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES)
        if data.startswith(_XZ_MAGIC):
            data = lzma.LZMADecompressor().decompress(data, MAX_FILE_BYTES)
        table = json.loads(data)
    except OSError as error:
        raise refusal(f"cannot read this table: {error.strerror}. --target takes 19, 22 or a table") from None
    except (lzma.LZMAError, ValueError, RecursionError):
        raise refusal(f"this is not a table of a target, or is cut short; {HOW_TO_MAKE_A_TABLE}") from None
    if not isinstance(table, dict) or "mir_target" not in table:
        raise refusal(f"this is not a table of a target; {HOW_TO_MAKE_A_TABLE}")
    if table.get("declsched") != TABLE_FORMAT:
        raise refusal(
            f"this table has format {table.get('declsched')}, and this release reads format {TABLE_FORMAT}"
        )
    for kind, names in _FIELDS.items():
        for name in names.split():
            if not isinstance(table.get(name), kind):
                raise refusal(f"this table is damaged, at '{name}'")
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in table["opposite_branches"]):
        raise refusal("this table is damaged, at 'opposite_branches'")
    return table
