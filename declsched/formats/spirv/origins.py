"""Follows OpLine and DebugLine to the line of the shader that was compiled."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from itertools import chain

from declsched.formats.spirv import markers
from declsched.formats.spirv.functions import ROLES
from declsched.formats.spirv.instruction import EXTENDED, Instruction, in_file_order
from declsched.formats.spirv.module import SpirvModule
from declsched.ir.model import Role
from declsched.support.text import NEWLINE, SourceLine

# For SPIR-V 1.0, glslang puts a record of its options ahead of the text.
_PREAMBLE = re.compile(r"(?:// OpModuleProcessed .*\n)+#line 1\n")
_RENUMBERING = re.compile(r"^[ \t]*#[ \t]*line\b", re.MULTILINE)


class SpirvOrigins:
    def __init__(self, module: SpirvModule) -> None:
        self._module = module

    def of(self, instruction: Instruction) -> SourceLine | None:
        """A line marker holds until the next one, or to the end of its block."""
        last = instruction.index if self._is_line_marker(instruction) else instruction.index - 1
        count = bisect_right(self._changes, last)
        if count == 0:
            return None
        file, line, column = self._position(self._module.instructions[self._changes[count - 1]])
        name = self._string(file)
        if not name or line is None or line < 1:
            return None
        lines = self._texts.get(file, [])
        text = lines[line - 1].strip() if line <= len(lines) else ""
        return SourceLine(name, line, column if column and column > 0 else None, text)

    def _position(self, marker: Instruction) -> tuple[str, int | None, int | None]:
        """The id of the file's name, the line and the column."""
        module, integer = self._module, self._module.carrier.integer
        match module.extended_name(marker)[1] or marker.op, marker.operands:
            case "OpLine", [str(file), line, column, *_] if marker.is_understood:
                return file, integer([line]), integer([column])
            case "DebugLine", [_, _, _, str(source), str(line), _, str(column), *_]:
                return self._file_of(source), self._constant(line), self._constant(column)
        return "", None, None

    def _file_of(self, debug_source: str) -> str:
        match self._module.definitions.get(debug_source):
            case Instruction(ids=[_, _, file, *_]):
                return file
        return ""

    def _is_line_marker(self, instruction: Instruction) -> bool:
        found = markers.channel(self._module, instruction)
        return found is not None and found[0] != "DebugScope"

    @cached_property
    def _changes(self) -> list[int]:
        """The instructions after which another line is in force, or none."""
        if not self._module.globals["OpString"]:
            return []
        return [
            instruction.index
            for instruction in self._module.instructions
            if ROLES.get(instruction.op) is Role.TERMINATOR or self._is_line_marker(instruction)
        ]

    def _constant(self, name: str) -> int | None:
        found = self._module.integer_constant(name)
        return found.value if found else None

    def _string(self, name: str) -> str:
        found = self._module.definitions.get(name)
        return self._module.carrier.string(found.operands) if found and found.op == "OpString" else ""

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        """The lines of each file that the module embeds, by the id of the file's name."""
        module, parts, file = self._module, dict[str, list[str]](), ""
        listed = chain.from_iterable(
            module.globals[op] for op in ("OpSource", "OpSourceContinued", *EXTENDED)
        )
        for source in in_file_order(listed):
            match module.extended_name(source)[1] or source.op, source.operands:
                case "OpSource", [_language, _version, str(file), *text]:
                    parts[file] = [module.carrier.string(text)]
                case "OpSource", _:
                    file = ""
                case "DebugSource", [_, _, _, str(file), str(text_id), *_]:
                    parts[file] = [self._string(text_id)]
                case "OpSourceContinued", more if file in parts:
                    parts[file].append(module.carrier.string(more))
                case "DebugSourceContinued", [*_, str(text_id)] if file in parts:
                    parts[file].append(self._string(text_id))
        texts = {file: _PREAMBLE.sub("", "".join(pieces), count=1) for file, pieces in parts.items()}
        # Past a #line directive, a line's number no longer tells where it is in the text.
        return {file: NEWLINE.split(text) for file, text in texts.items() if not _RENUMBERING.search(text)}
