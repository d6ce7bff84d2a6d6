"""Runs the user's llc, to see a .mir file as assembly, and llvm-mca, to time parts of it.

Each instruction gets a symbol behind it, which llc prints as a label, so the assembly can be cut up by instruction.
The runs of lines to be timed go to llvm-mca together, each as a region of its own.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from declsched.formats.mir.document import MirDocument
from declsched.formats.mir.syntax import MachineInstruction
from declsched.formats.mir.writer import BlockContents, rewritten
from declsched.support import commands
from declsched.support.errors import InputError

LAST_PASS = "livedebugvalues"  # after it, an instruction is one line of assembly
Assembly = dict[int, tuple[str, ...]]  # by the line of the instruction in the file
Region = tuple[str, ...]

_OLDEST_MCA, _NEWEST_LLVM = 21, 30  # older ones do not print an instruction's units
_SECONDS = 600
_SHORT_RUN, _LONG_RUN = 12, 72  # trips. Their difference drops the filling of the pipeline
_MARK = "declsched_line_"
_MARKED = re.compile(rf'"?{_MARK}(\d+)"?:')
_COMMENT = re.compile(r"(?://|(?:^|\s)[@#;](?:\s|$)|^[@#;]).*")
_PLACE = re.compile(r"error: <stdin>:(\d+):\d+: ")
_SYMBOL = "post-instr-symbol"
_FEATURES = re.compile(r'"target-features"="([^"]*)"')


class PairTiming(NamedTuple):
    distance: int  # in cycles, from the issue of the first line to that of the second
    latency: int  # of the second


def _program(variable: str, name: str, versions: Iterable[int]) -> tuple[str, ...]:
    if command := os.environ.get(variable):
        return commands.split(command)
    for candidate in (*(f"{name}-{version}" for version in versions), name):
        if shutil.which(candidate):
            return (candidate,)
    raise InputError(
        f"--cpu needs LLVM's {name}, which is not on the PATH; name it in {variable}, or give --machine a file"
    )


def _run(words: Sequence[str], text: bytes, problem: str) -> commands.Ran:
    ran = commands.run(words, text, _SECONDS)
    if not ran.ok:
        causes = [
            line.strip() for line in ran.errors.splitlines() if re.search("error|Bad machine|Unknown", line)
        ]
        raise InputError(f"{problem}: {words[0]} " + (f"says '{causes[0][:200]}'" if causes else ran.ending))
    return ran


class LlvmTools:
    """For one file and one CPU."""

    def __init__(self, document: MirDocument, cpu: str) -> None:
        self.cpu, self._document = cpu, document
        if not document.file.triple:
            raise InputError("--cpu needs the 'target triple' of the embedded module")
        common = f"-mtriple={document.file.triple}", f"-mcpu={cpu}"
        features = {name for listed in _FEATURES.findall(document.file.module) for name in listed.split(",")}
        enabled = ",".join(sorted(name for name in features if name.startswith("+")))
        mca = _program("DECLSCHED_LLVM_MCA", "llvm-mca", range(_NEWEST_LLVM, _OLDEST_MCA - 1, -1))
        self._mca = (*mca, *common, f"-mattr={enabled}")
        self._llc = (*_program("DECLSCHED_LLC", "llc", document.target.versions), *common)
        self._require_in_order()

    def _require_in_order(self) -> None:
        words = (*self._mca, "-iterations=1", "-bottleneck-analysis")
        if "not supported for in-order CPU" not in _run_on_nop(words, self.cpu):
            raise InputError(
                f"{self.cpu} runs instructions out of order, so their order matters little there; "
                "--cpu is for in-order cores, such as cortex-a55, cortex-m7 and sifive-u74"
            )

    def assembly(self, changes: Mapping[int, BlockContents]) -> Assembly:
        """Of the file with these changes. llc prints a label behind each instruction, which tells them apart."""
        file, marked, lines = self._document.file, dict[int, dict[int, list[MachineInstruction]]](), []
        for index, outline in enumerate(self._document.functions):
            if outline.skipped:
                continue
            blocks = {block.number: block.instructions for block in file.function(index).blocks}
            marked[index] = {}
            for number, instructions in {**blocks, **changes.get(index, {})}.items():
                marked[index][number] = list(map(self._with_mark, instructions))
                lines += [instruction.line for instruction in instructions if self._is_code(instruction)]
        words = (
            *self._llc,
            "-O3",
            f"-start-after={LAST_PASS}",
            "-verify-machineinstrs",
            "-x",
            "mir",
            "-o",
            "-",
        )
        problem = f"--cpu needs a file that llc can finish from -start-after={LAST_PASS}"
        try:
            ran = _run(words, rewritten(file, marked), problem)
        except InputError as error:
            place = _PLACE.search(error.cause)  # the marks add no line
            raise InputError(_PLACE.sub("", error.cause), int(place[1]) if place else None) from None
        return _by_instruction(ran.output.decode(errors="replace"), lines)

    def _is_code(self, instruction: MachineInstruction) -> bool:
        return (
            bool(instruction.bundled) or "meta" not in self._document.target.opcode(instruction.opcode).flags
        )

    def _with_mark(self, instruction: MachineInstruction) -> MachineInstruction:
        if not self._is_code(instruction) or _SYMBOL in dict(instruction.attributes):
            return instruction
        attributes = [(_SYMBOL, f"<mcsymbol {_MARK}{instruction.line}>"), *instruction.attributes]
        attributes.sort(key=lambda attribute: attribute[0] != "pre-instr-symbol")
        return instruction._replace(attributes=tuple(attributes))

    def _analyse(self, regions: Iterable[Region], *options: str) -> str:
        text = "".join("\n".join(("# LLVM-MCA-BEGIN", *lines, "# LLVM-MCA-END\n")) for lines in regions)
        # LLVM's models lack some instructions, such as Thumb's `it`.
        words = (*self._mca, "-all-views=false", "-skip-unsupported-instructions=lack-sched", *options)
        return _run(words, text.encode(), f"LLVM cannot time this code for {self.cpu}").output.decode()

    def tables(self, regions: Iterable[Region]) -> str:
        try:
            return self._analyse(regions, "-instruction-info", "-instruction-tables=full")
        except InputError as error:
            raise InputError(f"{error.cause}; it has to be of LLVM {_OLDEST_MCA} or later") from None

    def _reports(self, regions: Iterable[Region], *options: str) -> dict[Region, Any]:
        distinct = list(dict.fromkeys(regions))
        if not distinct:
            return {}
        reports = json.loads(self._analyse(distinct, "-json", *options))["CodeRegions"]
        return dict(zip(distinct, reports, strict=True))

    def probe(self, pairs: Iterable[Region], call_latency: int = 1) -> dict[Region, PairTiming]:
        """Of the last two lines of each region."""
        options = "-iterations=1", "-timeline", "-timeline-max-cycles=0", f"-call-latency={call_latency}"
        found = {}
        for pair, report in self._reports(pairs, *options).items():
            *_, first, second = report["TimelineView"]["TimelineInfo"]
            issued = second["CycleIssued"]
            found[pair] = PairTiming(issued - first["CycleIssued"], second["CycleExecuted"] - issued)
        return found

    def summaries(self, regions: Iterable[Region], trips: int = 1) -> dict[Region, dict[str, int]]:
        reports = self._reports(regions, f"-iterations={trips}", "-summary-view", "-call-latency=1")
        return {region: report["SummaryView"] for region, report in reports.items()}

    def periods(self, loops: Sequence[Region]) -> dict[Region, Fraction]:
        short, long = self.summaries(loops, _SHORT_RUN), self.summaries(loops, _LONG_RUN)
        return {
            loop: Fraction(long[loop]["TotalCycles"] - short[loop]["TotalCycles"], _LONG_RUN - _SHORT_RUN)
            for loop in loops
        }


def _run_on_nop(words: Sequence[str], cpu: str) -> str:
    ran = commands.run(words, b"nop\n", _SECONDS)
    if "not a recognized processor" in ran.errors:
        raise InputError(
            f"LLVM has no CPU '{cpu}' for this target; `llc -mtriple=TRIPLE -mcpu=help` lists them"
        )
    if not ran.ok:
        raise InputError(f"LLVM has no scheduling model of {cpu}: {words[0]} {ran.ending}")
    return ran.errors


def _code_and_marks(text: str) -> Iterator[str | int]:
    for raw in text.splitlines():
        line = _COMMENT.sub("", raw.strip()).strip()
        if mark := _MARKED.fullmatch(line):
            yield int(mark[1])
        elif line and not line.startswith(".") and not line.endswith(":") and raw[0].isspace():
            yield line


def _by_instruction(text: str, lines: list[int]) -> Assembly:
    """The last passes replace a few instructions, which lose their marks. Those share what stands between two marks."""
    rank, found = {line: at for at, line in enumerate(lines)}, Assembly()
    pending, first_unseen = list[str](), 0
    for item in (*_code_and_marks(text), *lines[-1:]):
        if isinstance(item, str):
            pending.append(item)
        elif item in rank and item not in found:
            unmarked = lines[first_unseen : rank[item]]
            shared = max(len(pending) - 1, 0) if unmarked else 0
            for at, line in enumerate(unmarked):
                found[line] = tuple(
                    pending[at * shared // len(unmarked) : (at + 1) * shared // len(unmarked)]
                )
            found[item] = tuple(pending[shared:])
            pending, first_unseen = [], rank[item] + 1
    return found
