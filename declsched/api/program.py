"""A file that was read, and the functions of it that were chosen."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from declsched import formats
from declsched.checking import fast_forms
from declsched.ir.model import Function, Outcome
from declsched.report.results import FileReport, function_report
from declsched.support.errors import InputError
from declsched.support.files import read_file, write_file

_MOST_NAMES = 12


class Program:
    """Made by `load`. It never changes: each call that edits it gives a new one."""

    def __init__(
        self,
        data: bytes,
        name: str,
        format: str | None,
        function: str | None,
        phase: str | None,
        target: str | None = None,
    ) -> None:
        if formats.is_bitcode(data):
            from declsched.formats.llvm.bitcode import disassembled

            data = disassembled(data)
        self._data, self._name, self._selection = data, name, (function, phase, target)
        if format is not None and format not in list(formats.Format):
            raise InputError(f"there is no format '{format}'; there are {', '.join(formats.Format)}")
        self._document = formats.read(data, name, formats.Format(format) if format else None, phase, target)
        self._chosen = _indices_of(self._document.outlines, function)

    def __reduce__(self) -> tuple[object, ...]:
        """It is pickled as its file, since a reader's trees may nest deeper than pickle can follow."""
        return Program, self._arguments

    @property
    def _arguments(self) -> tuple[object, ...]:
        return self._data, self._name, self.format, *self._selection

    @property
    def format(self) -> str:
        return self._document.format

    @property
    def function_names(self) -> list[str]:
        return [self._document.outlines[index].name for index in self._chosen]

    def to_bytes(self) -> bytes:
        return self._data

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or not at all."""
        write_file(path, self._data)

    @property
    def _functions(self) -> list[Function]:
        return [self._document.functions[index] for index in self._chosen]

    def _function_to_check(self, index: int, needs_effects: bool) -> Function:
        """A schedule that was just read keeps its own pins, and the rules as shipped ask no more of its effects."""
        if needs_effects or not fast_forms.holds(fast_forms.CHECKER):
            return self._document.functions[index]
        return self._document.outlines[index]

    def _to_check(self, has_user_rules: bool) -> list[Function]:
        return [self._function_to_check(index, has_user_rules) for index in self._chosen]

    def _to_search(self, unpin: bool) -> list[Function]:
        """With `unpin`, each function that has a schedule brings along what it computes."""
        if not unpin:
            return self._functions
        functions = []
        for index, function in zip(self._chosen, self._functions, strict=True):
            function.refuse_if_fixed()
            if function.schedule and not function.floating:
                functions.append(replace(function, semantics=self._document.semantics(index)))
            else:
                functions.append(function)
        return functions

    def _with(self, data: bytes) -> Program:
        return Program(data, self._name, self.format, *self._selection)

    def _report(self, outcomes: Sequence[Outcome]) -> FileReport:
        reports = [
            function_report(self._document, *pair) for pair in zip(self._chosen, outcomes, strict=True)
        ]
        return FileReport(self._name, self.format, None, reports)


def _indices_of(functions: Sequence[Function], name: str | None) -> list[int]:
    """Of those that have this name, or else this alias. Without a name, of all."""
    named = [index for index, function in enumerate(functions) if name in (None, function.name)]
    chosen = named or [index for index, function in enumerate(functions) if name in function.aliases]
    if name is not None and not chosen:
        names = [function.name for function in functions]
        listed = names if len(names) <= _MOST_NAMES else [*names[:_MOST_NAMES], "..."]
        raise InputError(f"there is no function '{name}'; the file has {', '.join(listed) or 'none'}")
    return chosen


def load(
    source: str | os.PathLike[str] | bytes,
    *,
    format: str | None = None,
    function: str | None = None,
    phase: str | None = None,
    name: str | None = None,
    target: int | str | os.PathLike[str] | None = None,
) -> Program:
    """Reads a path, or the content itself as bytes. `name` is what messages call it.

    LLVM bitcode becomes text, by the user's llvm-dis.
    For Machine IR, `target` is the version of LLVM that printed it, or the path of a table of its target.
    """
    name = name or ("<bytes>" if isinstance(source, bytes) else os.fspath(source))
    try:
        data = source if isinstance(source, bytes) else read_file(source)
    except InputError as error:
        raise InputError(error.cause, error.line, error.column, name) from None
    try:
        return Program(data, name, format, function, phase, None if target is None else str(target))
    except InputError as error:
        raise InputError(error.cause, error.line, error.column, error.path or name) from None
