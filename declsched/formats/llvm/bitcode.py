"""Turns bitcode into text, with the user's llvm-dis.

An llvm-dis that is older than the bitcode does not always fail: it drops the flags that it does not know, and then two
different programs could read as one. So the version of the writer is read from the identification block, which opens
the file (LLVM's "Bitcode File Format"), and only an llvm-dis that is at least as new is used.
"""

from __future__ import annotations

import re
import struct
from functools import cache

from declsched.formats.llvm.tools import NEWEST_LLVM, installed
from declsched.support import commands
from declsched.support.errors import InputError

_VARIABLE = "DECLSCHED_LLVM_DIS"
_SECONDS, _MEBIBYTES = 300, 8192  # damaged bitcode can ask for any amount
_LONGEST_CAUSE = 300

_WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"
_WRAPPER = struct.Struct("<4sII")  # the magic, a version, and where the bitcode starts
_IDENTIFICATION = b"BC\xc0\xde\x35\x14\x00\x00"  # the magic, and the entry to block 13 with ids of 5 bits
_LENGTH_BYTES, _HEAD_BYTES = 4, 256
_ID_BITS, _ABBREVIATION_BITS = 5, 22  # the second defines the record as an array of 6-bit characters
_UNABBREVIATED = 3
_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
_CHUNK_BITS = 6


def disassembled(data: bytes) -> bytes:
    words = _llvm_dis_for(_writer_version(data))
    # Into a file, since for several modules it adds a number to the name, even to that of standard output.
    ran = commands.run((*words, "-o", commands.OUT), data, _SECONDS, _MEBIBYTES)
    if not ran.ok:
        complaint = re.search(r"error: (.*)", ran.errors, re.IGNORECASE)
        cause = f"says '{complaint[1][:_LONGEST_CAUSE]}'" if complaint else ran.ending
        raise InputError(f"this LLVM bitcode is damaged, or too new: {words[0]} {cause}")
    if not ran.output:
        raise InputError(
            f"{words[0]} gave no module for this bitcode; if it holds several, use llvm-modextract"
        )
    return ran.output


def _llvm_dis_for(needed: int | None) -> tuple[str, ...]:
    """The plain one if it will do. Else the oldest that will, as a newer one respells some attributes."""
    versions = range(NEWEST_LLVM, 0, -1) if needed is None else range(needed, NEWEST_LLVM + 1)
    numbered = [f"llvm-dis-{version}" for version in versions]
    names = [*numbered, "llvm-dis"] if needed is None else ["llvm-dis", *numbered]
    too_old = ""
    for words in installed(_VARIABLE, names):
        version = _version_of(words)
        if needed is None or version is None or version >= needed:
            return words
        too_old = f"{words[0]} is of LLVM {version}, which is too old"
    wanted = "llvm-dis" if needed is None else f"an llvm-dis of LLVM {needed} or later"
    raise InputError(
        f"this is LLVM bitcode, and needs {wanted}; {too_old or 'none is on the PATH'}. "
        f"Put one on the PATH, or name it in {_VARIABLE}"
    )


@cache
def _version_of(words: tuple[str, ...]) -> int | None:
    about = commands.run((*words, "--version"), b"", _SECONDS).output
    found = re.search(rb"(?<!Apple )LLVM version (\d+)", about)  # Apple numbers its releases in its own way
    return int(found[1]) if found else None


def _writer_version(data: bytes) -> int | None:
    """None if the writer does not call itself LLVM, as Apple's does not."""
    start = 0
    if data.startswith(_WRAPPER_MAGIC) and len(data) >= _WRAPPER.size:
        _, _, start = _WRAPPER.unpack_from(data)
    if not data.startswith(_IDENTIFICATION, start):
        return None
    start += len(_IDENTIFICATION) + _LENGTH_BYTES
    bits = _Bitstream(data[start : start + _HEAD_BYTES])
    bits.fixed(_ID_BITS + _ABBREVIATION_BITS)
    if bits.fixed(_ID_BITS) == _UNABBREVIATED:  # the name has other characters, as rustc's has
        bits.variable()  # the record's code
        codes = [bits.variable() for _ in range(min(bits.variable(), _HEAD_BYTES))]
        name = bytes(code % 256 for code in codes).decode("latin-1")
    else:
        length = min(bits.variable(), _HEAD_BYTES)
        name = "".join(_CHARACTERS[bits.fixed(_CHUNK_BITS)] for _ in range(length))
    found = re.match(r"LLVM([0-9]+)", name)
    return int(found[1]) if found else None


class _Bitstream:
    """Lowest bits first. Past its end, it gives zeros."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def fixed(self, width: int) -> int:
        self._rest, value = divmod(self._rest, 1 << width)
        return value

    def variable(self) -> int:
        """The top bit of each chunk says that another follows."""
        low = self.fixed(_CHUNK_BITS - 1)
        return low | self.variable() << (_CHUNK_BITS - 1) if self.fixed(1) else low
