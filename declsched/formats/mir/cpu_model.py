"""Derives a machine from LLVM's scheduling model of a CPU, for the instructions of one file.

llvm-mca's tables give the micro-ops and units of each instruction. The rest is probed, by timing pairs:

- Behind a call of enormous latency, an instruction that writes back in order waits until its first write comes last.
- An instruction opens its cycle if it never issues beside one that should leave it room. Likewise it may close it.
- From a definition to a use, the distance is the latency with forwarding.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from declsched.analysis.pipeline import Pipeline, PipelineState
from declsched.formats.mir.forms import DataLink, data_links, form_of, name_in, result_name
from declsched.formats.mir.llvm_tools import Assembly, LlvmTools, Region
from declsched.formats.mir.operations import AllocatedBlock, MachineOp
from declsched.formats.mir.target import Target
from declsched.ir.machine import FREE, Kernel, Machine, OpCost
from declsched.support.errors import InputError
from declsched.support.limits import MAX_CYCLES

_CALLS = {"aarch64": "bl x", "arm": "bl x", "x86_64": "callq x"}
_ANY_CALL, _NOP = "call x", "nop"
# A call's result is its link register, which must not be what the next instruction waits for.
_LINK_REGISTER = re.compile(r"(?<=\b[xw])30\b|(?<=[\s\[{(])(?:lr|ra)\b")
_STAND_INS = {"30": "10 11 12 13 14", "lr": "r12 r11 r10 r9 r8", "ra": "t0 t1 t2 t3 t4"}
_ENORMOUS = 2 * MAX_CYCLES
_PARTNERS = 4
_NONZERO = re.compile(r"(?<= )-?[1-9]\d*")
_UNIT = re.compile(r"^\[\d+\] +- (\w+):(\d+) *(.*)$", re.MULTILINE)
_HEADING = re.compile(r"^\[1\] +\[2\].*Instructions:\n", re.MULTILINE)
_ROW = re.compile(r" *(?P<slots>\d+) +(?P<latency>\d+) (?P<rest>.*)")
_HELD = re.compile(r"(\w+)(?:\[(?:\d+,)?(\d+)\])?")


@dataclass(slots=True, eq=False)
class _Sample:
    """An instruction that stands for all those with its opcode and its row of the tables."""

    text: str
    cost: OpCost
    reads: set[int]
    writes: set[int]


def text_of(block: AllocatedBlock, op: MachineOp, assembly: Assembly) -> tuple[str, ...]:
    instructions = block.block.instructions
    return tuple(line for member in op.members for line in assembly.get(instructions[member].line, ()))


def derive(blocks: Sequence[AllocatedBlock], target: Target, tools: LlvmTools, assembly: Assembly) -> Machine:
    return _Derivation(blocks, target, tools, assembly).machine()


class _Derivation:
    def __init__(
        self, blocks: Sequence[AllocatedBlock], target: Target, tools: LlvmTools, assembly: Assembly
    ) -> None:
        self._blocks, self._target, self._tools = blocks, target, tools
        self._texts = {op: text_of(block, op, assembly) for block in blocks for op in block.running()}
        self._units: dict[str, int] = {}
        self._groups: dict[str, list[str]] = {}  # a group of units has those of its members
        self._width = tools.summaries([(_NOP,)])[_NOP,]["DispatchWidth"]

    def machine(self) -> Machine:
        forms: dict[str, MachineOp] = {}
        # llc's last passes take a few instructions out, as when Thumb's `cmp` and `beq` become `cbz`.
        for op in sorted(self._texts, key=lambda op: not self._texts[op]):
            forms.setdefault(form_of(op, self._target), op)
        # Each region ends in a `nop`, or llvm-mca would drop those that it knows nothing of.
        (nop,), *tables = self._tables([(_NOP,), *((*self._texts[op], _NOP) for op in forms.values())])
        samples = {("", OpCost()): _Sample(_NOP, nop, set(), set())}
        sample_of: dict[str, _Sample] = {}
        costs: dict[str, OpCost] = {}
        for (form, op), (*parts, _) in zip(forms.items(), tables, strict=True):
            if len(parts) == len(self._texts[op]) == 1:
                sample = _Sample(self._texts[op][0], parts[0], op.units(is_def=False), op.units(is_def=True))
                sample_of[form] = samples.setdefault((op.instruction.opcode, parts[0]), sample)
            elif parts:  # of several lines, only the slots and the longest latency count
                costs[form] = OpCost(
                    max(part.latency for part in parts), (), sum(part.slots for part in parts)
                )
            else:
                costs[form] = OpCost() if self._texts[op] else FREE
        self._probe_write_back(list(samples.values()))
        self._probe_grouping(list(samples.values()), "opens")
        self._probe_grouping(list(samples.values()), "closes")
        costs |= {form: sample.cost for form, sample in sample_of.items()}
        lines = (op for op, text in self._texts.items() if len(text) == 1)
        probed = {op for op in lines if form_of(op, self._target) in sample_of}
        return self._with_forwarding(_by_opcode(forms, costs), probed)

    def _tables(self, regions: list[Region]) -> list[list[OpCost]]:
        legend, *tables = _HEADING.split(self._tools.tables(regions))
        if len(tables) != len(regions):
            raise InputError(f"llvm-mca lists {len(tables)} regions where it was given {len(regions)}")
        for name, count, members in _UNIT.findall(legend):
            self._units[name], self._groups[name] = int(count), re.findall(r"\w+", members)
        return [list(self._rows(table)) for table in tables]

    def _rows(self, table: str) -> Iterator[OpCost]:
        for row in filter(None, map(_ROW.match, table.splitlines())):
            listed = {
                name: int(busy or 1) for name, busy in _HELD.findall(row["rest"]) if name in self._units
            }
            latency, slots = min(int(row["latency"]), MAX_CYCLES), min(max(int(row["slots"]), 1), MAX_CYCLES)
            yield OpCost(latency, self._held(listed), slots)

    def _held(self, listed: dict[str, int]) -> tuple[tuple[str, int], ...]:
        """The table adds to a group the cycles of its members, which run side by side."""
        held = []
        for name, cycles in listed.items():
            of_members = [listed.get(member, 0) for member in self._groups[name]]
            if busy := max([cycles - sum(of_members), *of_members]):
                held.append((name, min(busy, MAX_CYCLES)))
        return tuple(held)

    def _probe_write_back(self, samples: list[_Sample]) -> None:
        call = _CALLS.get(self._target.name, _ANY_CALL)
        pairs = {sample: (call, _without_link_register(sample.text)) for sample in samples}
        timings = self._tools.probe(pairs.values(), _ENORMOUS)
        for sample, pair in pairs.items():
            # The latency in the tables includes how early the instruction needs its own inputs.
            distance, latency = timings[pair]
            last = 1 if latency == _ENORMOUS else min(latency, MAX_CYCLES)
            first = last if sample.text == "ret" else _ENORMOUS - distance  # that reads the link register
            write_back = (max(min(first, last), 0), last) if first <= MAX_CYCLES else None
            sample.cost = sample.cost._replace(latency=last, write_back=write_back)

    def _expected(self, first: OpCost, second: OpCost) -> int:
        """The distance between two independent operations."""
        state = PipelineState(
            Pipeline(Kernel(Machine("", self._width, self._units, {}), [first, second], []))
        )
        _, slot = state.run([0, 1])
        return slot // self._width

    def _probe_grouping(self, samples: list[_Sample], flag: str) -> None:
        trials = {sample: list(islice(self._trials(sample, samples, flag), _PARTNERS)) for sample in samples}
        timings = self._tools.probe(pair for listed in trials.values() for pair, _ in listed)
        for sample, listed in trials.items():
            if listed and all(timings[pair].distance > expected for pair, expected in listed):
                sample.cost = _flagged(sample.cost, flag)

    def _trials(
        self, sample: _Sample, samples: list[_Sample], flag: str
    ) -> Iterator[tuple[tuple[str, str], int]]:
        """Pairs in which the flag would show, each with its distance if the sample lacks the flag."""
        flagged, seen = _flagged(sample.cost, flag), set[OpCost]()
        for partner in samples:
            first, second = (partner, sample) if flag == "opens" else (sample, partner)
            if partner.cost in seen or first.writes & second.reads:
                continue
            seen.add(partner.cost)
            expected = self._expected(first.cost, second.cost)
            costs = (first.cost, flagged) if flag == "opens" else (flagged, second.cost)
            if self._expected(*costs) > expected:
                yield (first.text, second.text), expected

    def _with_forwarding(self, ops: dict[str, OpCost], probed: set[MachineOp]) -> Machine:
        machine = Machine(self._tools.cpu, self._width, self._units, ops)
        # Two instructions may be linked twice, and the longer wait hides the other. So each link takes its least.
        probes: dict[tuple[str, int, str, int], dict[int, tuple[str, ...]]] = defaultdict(dict)
        for block in self._blocks:
            for link in data_links(block):
                if link.source in probed and link.target in probed:
                    source, user = (name_in(machine, op, self._target) for op in (link.source, link.target))
                    written = link.source.units(is_def=True)
                    shared = [
                        read for read in link.target.accesses if not read.is_def and read.units & written
                    ]
                    region = (
                        *self._primer(link, ops[user]),
                        *self._texts[link.source],
                        *self._texts[link.target],
                    )
                    probes[source, link.result, user, link.operand].setdefault(len(shared), region)
        timings = self._tools.probe(pair for pairs in probes.values() for pair in pairs.values())
        forwarding: dict[tuple[str, str, int | None], int] = {}
        for (source, place, user, operand), pairs in sorted(probes.items()):
            latency, result = (
                min(timings[pair].distance for pair in pairs.values()),
                result_name(source, place),
            )
            if latency != ops.setdefault(result, OpCost(ops[source].latency)).latency:
                forwarding[result, user, operand] = min(latency, MAX_CYCLES)
        return Machine(machine.name, self._width, self._units, dict(sorted(ops.items())), forwarding)

    def _primer(self, link: DataLink, cost: OpCost) -> Region:
        """llvm-mca 22 takes the operands of an opcode from its first instruction, less the constant registers.

        Behind a `mul`, a `madd` would not wait for its addend. So the user also runs first, and has time to finish.
        """
        source, user = link.source.instruction, link.target.instruction
        has_constant = any(operand.name in self._target.constant for operand in source.registers)
        if source.opcode != user.opcode or not has_constant:
            return ()
        cycles = max([cost.latency, *(busy for _, busy in cost.units)])
        return (*self._texts[link.target], *[_NOP] * (cycles * self._width))


def _without_link_register(text: str) -> str:
    def stand_in(found: re.Match[str]) -> str:
        return next((name for name in _STAND_INS[found[0]].split() if name not in text), found[0])

    return _LINK_REGISTER.sub(stand_in, text)


def _flagged(cost: OpCost, flag: str) -> OpCost:
    return cost._replace(opens=True) if flag == "opens" else cost._replace(closes=True)


def _by_opcode(forms: dict[str, MachineOp], costs: dict[str, OpCost]) -> dict[str, OpCost]:
    """An opcode stands for most of its forms, and the others are listed.

    Forms of one cost may still differ in forwarding, as a shift by 0 does from a real one. So zeros set a form apart too.
    """
    variants = {form: (costs[form], _NONZERO.sub("n", form)) for form in forms}
    counts: dict[str, Counter[tuple[OpCost, str]]] = defaultdict(Counter)
    for form, op in forms.items():
        counts[op.instruction.opcode][variants[form]] += 1
    usual = {
        opcode: variants.get(opcode) or max(count, key=count.__getitem__) for opcode, count in counts.items()
    }
    ops = {opcode: cost for opcode, (cost, _) in usual.items()}
    return ops | {
        form: costs[form] for form, op in forms.items() if variants[form] != usual[op.instruction.opcode]
    }
