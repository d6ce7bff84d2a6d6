"""What a module declares outside its functions."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import EXTENDED, Carrier, Instruction, ids_in
from declsched.ir.model import Dialect
from declsched.support.errors import InputError
from declsched.support.graphs import depth_first

DECORATING = ("OpDecorate", "OpDecorateId", "OpDecorateString")
_FEWEST_OPERANDS = {
    name: sum(kind[-1] not in "?*" and kind != "r" for kind in pattern.split())
    for name, pattern in grammar.INSTRUCTIONS.values()
}
# How many ids an instruction begins with, before its first literal or optional operand.
_LEADING_IDS = {
    name: next(i for i, kind in enumerate([*pattern.replace("r ", "").split(), ""]) if kind not in ("t", "i"))
    for name, pattern in grammar.INSTRUCTIONS.values()
}


def refuse_bad_operands(instruction: Instruction, carrier: Carrier) -> None:
    if instruction.is_understood:
        fewest, leading, operands = (
            _FEWEST_OPERANDS[instruction.op],
            _LEADING_IDS[instruction.op],
            instruction.operands,
        )
        if len(operands) < fewest or operands[:leading] != instruction.ids[:leading]:
            raise carrier.error(
                f"{instruction.op} needs at least {fewest} operands, the first {leading} of them ids",
                instruction,
            )


class Module:
    def __init__(self, carrier: Carrier) -> None:
        self.carrier = carrier
        self.instructions = carrier.instructions
        self.definitions: dict[str, Instruction] = {}
        self.function_spans: list[range] = []  # OpFunction to OpFunctionEnd, where there is a body
        self.globals: dict[str, list[Instruction]] = defaultdict(list)  # by opcode
        self.owner: dict[str, int] = {}  # for an id that a function defines: where that function begins
        self._scan()
        self._refuse_dangling_ids()
        self.names = {each.ids[0]: carrier.string(each.operands[1:]) for each in self._understood("OpName")}
        self.sets = {
            each.result: carrier.string(each.operands) for each in self._understood("OpExtInstImport")
        }
        self.capabilities = {
            grammar.enumerant("Capability", each.operands[0]) for each in self._understood("OpCapability")
        }

    def _understood(self, op: str) -> list[Instruction]:
        return [each for each in self.globals[op] if each.is_understood]

    def _scan(self) -> None:
        error, definitions = self.carrier.error, self.definitions
        opened: Instruction | None = None
        has_body = False
        for each in self.instructions:
            op, result = each.op, each.result
            if each.operands is not each.ids:  # a binary's reader has counted these
                refuse_bad_operands(each, self.carrier)
            if result is not None:
                if result in definitions:
                    line = self.carrier.place(definitions[result]).line
                    raise error(f"{result} is defined twice; the first definition is at line {line}", each)
                definitions[result] = each
                if opened is not None:
                    self.owner[result] = opened.index
            if op == "OpFunction":
                if opened is not None:
                    raise error(f"a function begins inside {opened.result}, which has no OpFunctionEnd", each)
                opened, has_body = each, False
            elif opened is None:
                if op in ("OpLabel", "OpFunctionEnd"):
                    raise error(f"{op} stands outside any function", each)
                self.globals[op].append(each)
            elif op == "OpLabel":
                has_body = True
            elif op == "OpFunctionEnd":
                self.function_spans += [range(opened.index, each.index + 1)] if has_body else []
                opened = None
        if opened is not None:
            raise error(
                f"the module is cut short: the function {opened.result} has no OpFunctionEnd",
                self.instructions[-1],
            )
        if not self.globals["OpMemoryModel"] and not self.function_spans:
            raise InputError("the module is empty or cut short: it has no OpMemoryModel and no function", 1)

    def _refuse_dangling_ids(self) -> None:
        missing = ids_in(self.instructions).difference(self.definitions)
        # An instruction that we cannot read may define anything.
        if not missing or any(
            each.op not in grammar.OPCODES and not each.result for each in self.instructions
        ):
            return
        for each in self.instructions:
            for name in each.ids:
                if name in missing:
                    raise self.carrier.error(f"{name} is used, but defined nowhere in the module", each)

    def type_of(self, value: str) -> Instruction | None:
        """The instruction that declares a value's type."""
        defined = self.definitions.get(value)
        return self.definitions.get(defined.ids[0]) if defined and defined.ids else None

    def extended_name(self, instruction: Instruction) -> tuple[str, str]:
        """The set and the name of an extended instruction. Both are empty for any other."""
        if instruction.op not in EXTENDED or not instruction.is_understood:
            return "", ""
        set_name = self.sets.get(instruction.ids[1], "")
        return set_name, grammar.extended(set_name, instruction.operands[2])[0]

    @cached_property
    def decorations(self) -> dict[str, set[str]]:
        """A struct also gets its members' decorations, and a built-in the name of what it is."""
        found: dict[str, set[str]] = defaultdict(set)
        for op, at in [*((op, 1) for op in DECORATING), ("OpMemberDecorate", 2)]:
            for each in self.globals[op]:
                if each.ids and len(each.operands) > at:
                    name = grammar.enumerant("Decoration", each.operands[at])
                    if name == "BuiltIn":
                        name = grammar.enumerant("BuiltIn", each.operands[-1])
                    found[each.ids[0]].add(name if at == 1 else f"member {name}")
        for each in self._understood("OpGroupDecorate"):
            for target in each.ids[1:]:
                found[target] |= found[each.ids[0]]
        return dict(found)

    @cached_property
    def entry_names(self) -> dict[str, str]:
        return {
            each.ids[0]: self.carrier.string(each.operands[2:])
            for each in self._understood("OpEntryPoint")
            if each.ids
        }

    def entries_with_mode(self, mode: str) -> list[str]:
        modes = [*self._understood("OpExecutionMode"), *self._understood("OpExecutionModeId")]
        return [each.ids[0] for each in modes if grammar.enumerant("ExecutionMode", each.operands[1]) == mode]

    @cached_property
    def _reconverging(self) -> set[int]:
        """The functions that an entry point with maximal reconvergence can call, by where they begin."""
        entries = self.entries_with_mode("MaximallyReconvergesKHR")
        if not entries:
            return set()
        spans = self.function_spans
        number = {self.instructions[span.start].result: index for index, span in enumerate(spans)}
        calls = [
            [each for each in self.instructions[s.start : s.stop] if each.op == "OpFunctionCall"]
            for s in spans
        ]
        callees = [
            [number[name] for each in made for name in each.ids[1:2] if name in number] for made in calls
        ]
        reached = depth_first(callees, [number[entry] for entry in entries if entry in number]).preorder
        return {spans[index].start for index in reached}

    def dialect(self, span: range) -> frozenset[Dialect]:
        flags = {Dialect.DEFINITIONS_FIRST, Dialect.CLOSED_ENTRY, Dialect.EXPLICIT_CONTROL}
        if self.capabilities & grammar.SHADER_CAPABILITIES:
            flags.add(Dialect.STRUCTURED)
        if span.start in self._reconverging:
            flags |= {Dialect.MAXIMAL_RECONVERGENCE, Dialect.DISTINCT_TARGETS}
        if self.carrier.version >= (1, 6):
            flags.add(Dialect.DISTINCT_TARGETS)
        return frozenset(flags)
