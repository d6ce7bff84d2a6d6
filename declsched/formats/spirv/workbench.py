"""How `hunt` and `reduce` print and cut SPIR-V."""

from contextlib import suppress

from declsched.formats.spirv import assembler
from declsched.formats.spirv.printer import printed
from declsched.formats.spirv.reduce import SpirvReductionWriter
from declsched.formats.workbench import Workbench
from declsched.support.errors import InputError


def _as_binary(data: bytes) -> bytes:
    return data if assembler.is_binary(data) else assembler.assemble(data).binary


def as_text(data: bytes, model: bytes = b"") -> tuple[bytes, str] | None:
    """A binary as text, and that text's suffix. It takes the names of `model`, which is an earlier version."""
    if not assembler.is_binary(data):
        return None
    names = None
    with suppress(InputError):  # the model may be a binary itself, or in another format
        names = assembler.assemble(model).names
    return assembler.disassemble(data, names), ".spvasm"


SPIRV = Workbench(".spvasm", ".spv", printed, SpirvReductionWriter, needs_structure=True, as_sent=_as_binary)
