"""Follows OpLine and DebugLine to the line of the shader that was compiled."""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import cached_property

from declsched.formats.spirv import markers
from declsched.formats.spirv.functions import ROLES
from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.module import Module
from declsched.ir.model import Role
from declsched.support.text import NEWLINE, SourceLine

# For SPIR-V 1.0, glslang puts a record of its options ahead of the text.
_PREAMBLE = re.compile(r"(?:// OpModuleProcessed .*\n)+#line 1\n")
_RENUMBERING = re.compile(r"^[ \t]*#[ \t]*line\b", re.MULTILINE)


class Origins:
    def __init__(self, module: Module) -> None:
        self._module = module

    def of(self, instruction: Instruction) -> SourceLine | None:
        """A line marker holds until the next one, or to the end of its block."""
        at = bisect_left(self._changes, instruction.index + self._is_line_marker(instruction))
        marker = self._module.instructions[self._changes[at - 1]] if at else None
        if marker is None or not marker.is_understood:
            return None
        if marker.op == "OpLine":
            file, (line, column) = (
                marker.ids[0],
                (self._module.carrier.integer([each]) for each in marker.operands[1:3]),
            )
        elif self._module.extended_name(marker)[1] == "DebugLine" and len(marker.ids) >= 6:
            source = self._module.definitions.get(marker.ids[2])
            file = "".join(source.ids[2:3]) if source else ""
            line, column = self._constant(marker.ids[3]), self._constant(marker.ids[5])
        else:
            return None
        name = self._string(file)
        if not name or line is None or line < 1:
            return None
        text = "".join(self._texts.get(file, [])[line - 1 : line]).strip()
        return SourceLine(name, line, column if column and column > 0 else None, text)

    def _is_line_marker(self, instruction: Instruction) -> bool:
        found = markers.channel(self._module, instruction)
        return found is not None and found[0] != "DebugScope"

    @cached_property
    def _changes(self) -> list[int]:
        """The instructions after which another line is in force, or none."""
        return [
            each.index
            for each in (self._module.instructions if self._module.globals["OpString"] else ())
            if ROLES.get(each.op) is Role.TERMINATOR or self._is_line_marker(each)
        ]

    def _constant(self, name: str) -> int | None:
        found = self._module.definitions.get(name)
        return (
            self._module.carrier.integer(found.operands[1:]) if found and found.op == "OpConstant" else None
        )

    def _string(self, name: str) -> str:
        found = self._module.definitions.get(name)
        return self._module.carrier.string(found.operands) if found and found.op == "OpString" else ""

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        """The lines of each file that the module embeds, by the id of the file's name."""
        module, parts, file = self._module, dict[str, list[str]](), ""
        listed = (each for op in ("OpSource", "OpSourceContinued", *EXTENDED) for each in module.globals[op])
        for each in sorted(listed, key=lambda each: each.index):
            name = module.extended_name(each)[1] or each.op
            if name == "OpSource":
                file = "".join(each.ids[:1])
                parts[file] = [module.carrier.string(each.operands[3:])]
            elif name == "DebugSource" and len(each.ids) > 3:
                file = each.ids[2]
                parts[file] = [self._string(each.ids[3])]
            elif name in ("OpSourceContinued", "DebugSourceContinued") and file in parts:
                parts[file].append(
                    self._string(each.ids[-1]) if each.ids else module.carrier.string(each.operands)
                )
        texts = {file: _PREAMBLE.sub("", "".join(pieces), count=1) for file, pieces in parts.items()}
        # Past a #line directive, a line's number no longer tells where it is in the text.
        return {file: NEWLINE.split(text) for file, text in texts.items() if not _RENUMBERING.search(text)}
