"""What a module declares outside its functions.

One pass notes the definition of each id, the span of each function, and the global instructions by opcode. It refuses
an id that is defined twice or never. Decorations and the call graph are indexed when first asked for. The capabilities,
the version and the execution modes decide which rules apply to a function (`dialect`).
"""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import EXTENDED, Carrier, Instruction, Operand, ids_in, in_file_order
from declsched.ir.model import Dialect
from declsched.support.errors import InputError
from declsched.support.graphs import reachable

DECORATING = ("OpDecorate", "OpDecorateId", "OpDecorateString")
MEMBER_DECORATING = ("OpMemberDecorate", "OpMemberDecorateString")
MODES = ("OpExecutionMode", "OpExecutionModeId")
_WIDEST_INTEGER = 64
# As text and a binary spell them.
_PHYSICAL_MODELS, _OPENCL_MODEL = ("Physical32", "Physical64", 1, 2), ("OpenCL", 2)
_FIRST_WITH_DISTINCT_TARGETS = (1, 6)


def _operand_counts(pattern: str) -> tuple[int, int]:
    """How many operands an instruction needs, and how many ids it begins with."""
    kinds = [kind for kind in pattern.split() if kind != "r"]
    required = [kind for kind in kinds if kind[-1] not in "?*"]
    leading_ids = list(takewhile(("t", "i").__contains__, kinds))
    return len(required), len(leading_ids)


_OPERAND_COUNTS = {name: _operand_counts(pattern) for name, pattern in grammar.INSTRUCTIONS.values()}


def refuse_bad_operands(instruction: Instruction, carrier: Carrier) -> None:
    if not instruction.is_understood:
        return
    fewest, leading = _OPERAND_COUNTS[instruction.op]
    if len(instruction.operands) < fewest or instruction.operands[:leading] != instruction.ids[:leading]:
        cause = f"{instruction.op} needs at least {fewest} operands, the first {leading} of them ids"
        raise carrier.error(cause, instruction)


class IntegerConstant(NamedTuple):
    value: int  # unsigned
    all_ones: int  # of its width


class SpirvModule:
    def __init__(self, carrier: Carrier) -> None:
        self.carrier = carrier
        self.instructions = carrier.instructions
        self.definitions: dict[str, Instruction] = {}
        self.function_spans: list[range] = []  # OpFunction to OpFunctionEnd, where there is a body
        self.globals: dict[str, list[Instruction]] = defaultdict(list)  # by opcode
        self.owner: dict[str, int] = {}  # for an id that a function defines: where that function begins
        self._scan()
        self._refuse_dangling_ids()
        self.names = {name.ids[0]: carrier.string(name.operands[1:]) for name in self.declarations("OpName")}
        self.sets = {
            imported.result: carrier.string(imported.operands)
            for imported in self.declarations("OpExtInstImport")
        }
        self.listed_capabilities = {
            grammar.enumerant("Capability", capability.operands[0])
            for capability in self.declarations("OpCapability")
        }
        self.capabilities = self.listed_capabilities | self._implied_capabilities()

    def _implied_capabilities(self) -> set[str]:
        """Of those that change the rules. A module need not list one that another builds on."""
        found = set()
        if self.listed_capabilities & grammar.SHADER_CAPABILITIES:
            found.add("Shader")
        for model in self.declarations("OpMemoryModel"):
            addressing, memory = model.operands
            if addressing in _PHYSICAL_MODELS:
                found.add("Addresses")
            if memory in _OPENCL_MODEL:
                found.add("Kernel")
        return found

    def declarations(self, *ops: str) -> list[Instruction]:
        """The instructions outside functions that have one of these opcodes, and can be read."""
        listed = chain.from_iterable(self.globals[op] for op in ops)
        return in_file_order(instruction for instruction in listed if instruction.is_understood)

    def _scan(self) -> None:
        error, definitions = self.carrier.error, self.definitions
        opened: Instruction | None = None
        has_body = False
        for instruction in self.instructions:
            op, result = instruction.op, instruction.result
            if instruction.operands is not instruction.ids:  # a binary's reader has counted these
                refuse_bad_operands(instruction, self.carrier)
            if result is not None:
                if result in definitions:
                    line = self.carrier.place(definitions[result]).line
                    cause = f"{result} is defined twice; the first definition is at line {line}"
                    raise error(cause, instruction)
                definitions[result] = instruction
                if opened is not None:
                    self.owner[result] = opened.index
            if op == "OpFunction":
                if opened is not None:
                    cause = f"a function begins inside {opened.result}, which has no OpFunctionEnd"
                    raise error(cause, instruction)
                opened, has_body = instruction, False
            elif opened is None:
                if op in ("OpLabel", "OpFunctionEnd"):
                    raise error(f"{op} stands outside any function", instruction)
                self.globals[op].append(instruction)
            elif op == "OpLabel":
                has_body = True
            elif op == "OpFunctionEnd":
                if has_body:
                    self.function_spans.append(range(opened.index, instruction.index + 1))
                opened = None
        if opened is not None:
            cause = f"the module is cut short: the function {opened.result} has no OpFunctionEnd"
            raise error(cause, self.instructions[-1])
        if not self.globals["OpMemoryModel"] and not self.function_spans:
            raise InputError("the module is empty or cut short: it has no OpMemoryModel and no function", 1)

    def _refuse_dangling_ids(self) -> None:
        missing = ids_in(self.instructions).difference(self.definitions)
        if not missing:
            return
        for instruction in self.instructions:
            if instruction.op not in grammar.OPCODES and not instruction.result:
                return  # an instruction that we cannot read may define anything
        for instruction in self.instructions:
            for name in instruction.ids:
                if name in missing:
                    raise self.carrier.error(
                        f"{name} is used, but defined nowhere in the module", instruction
                    )

    def type_of(self, value: str) -> Instruction | None:
        """The instruction that declares a value's type."""
        defined = self.definitions.get(value)
        return self.definitions.get(defined.ids[0]) if defined and defined.ids else None

    def integer_constant(self, value: str) -> IntegerConstant | None:
        """None for one that can be specialised."""
        defined, declared = self.definitions.get(value), self.type_of(value)
        if defined is None or declared is None or (defined.op, declared.op) != ("OpConstant", "OpTypeInt"):
            return None
        number, width = (
            self.carrier.integer(defined.operands[1:]),
            self.carrier.integer(declared.operands[:1]),
        )
        if number is None or width is None or not 0 < width <= _WIDEST_INTEGER:
            return None
        all_ones = (1 << width) - 1
        return IntegerConstant(number & all_ones, all_ones)

    def extended_name(self, instruction: Instruction) -> tuple[str, str]:
        """The set and the name of an extended instruction. Both are empty for any other."""
        if instruction.op not in EXTENDED or not instruction.is_understood:
            return "", ""
        set_name = self.sets.get(instruction.ids[1], "")
        return set_name, grammar.extended(set_name, instruction.operands[2])[0]

    def parameters(self, function: Instruction) -> list[Instruction]:
        found = []
        for index in range(function.index + 1, len(self.instructions)):
            instruction = self.instructions[index]
            if instruction.op in ("OpLabel", "OpFunctionEnd"):
                break
            if instruction.op == "OpFunctionParameter":
                found.append(instruction)
        return found

    # ---- Decorations, by their names alone. A built-in goes by the name of what it is ----

    @cached_property
    def decorations(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for op in DECORATING:
            for decorate in self.globals[op]:
                if decorate.ids and len(decorate.operands) > 1:
                    found[decorate.ids[0]].add(_decoration_name(decorate.operands[1], decorate.operands[-1]))
        for decorate in self.declarations("OpGroupDecorate"):
            group, *targets = decorate.ids
            for target in targets:
                found[target] |= found[group]
        return dict(found)

    @cached_property
    def member_decorations(self) -> dict[str, dict[int | None, set[str]]]:
        """By the struct, and then by the member."""
        found: dict[str, dict[int | None, set[str]]] = defaultdict(lambda: defaultdict(set))
        number = self.carrier.integer
        for decorate in self.declarations(*MEMBER_DECORATING):
            struct, member, decoration, *_ = decorate.operands
            found[str(struct)][number([member])].add(_decoration_name(decoration, decorate.operands[-1]))
        for decorate in self.declarations("OpGroupMemberDecorate"):
            group, *targets = decorate.operands
            for struct, member in zip(targets[::2], targets[1::2], strict=False):
                found[str(struct)][number([member])] |= self.decorations.get(str(group), set())
        return dict(found)

    # ---- Entry points ----

    @cached_property
    def entry_names(self) -> dict[str, str]:
        return {
            entry.ids[0]: self.carrier.string(entry.operands[2:])
            for entry in self.declarations("OpEntryPoint")
            if entry.ids
        }

    def entries_with_mode(self, name: str) -> list[str]:
        modes = self.declarations(*MODES)
        return [mode.ids[0] for mode in modes if grammar.enumerant("ExecutionMode", mode.operands[1]) == name]

    @cached_property
    def callees(self) -> dict[int, set[int]]:
        """Of each function with a body. Functions go by where they begin."""
        found: dict[int, set[int]] = {span.start: set() for span in self.function_spans}
        for span in self.function_spans:
            for call in self.instructions[span.start : span.stop]:
                if call.op == "OpFunctionCall" and call.is_understood and call.ids[1] in self.definitions:
                    found[span.start].add(self.definitions[call.ids[1]].index)
        return found

    def call_tree(self, functions: list[str]) -> set[int]:
        """Where the functions begin, and each that they can call."""
        starts = [self.definitions[name].index for name in functions if name in self.definitions]
        return set(reachable(lambda start: self.callees.get(start, ()), starts))

    @cached_property
    def _reconverging(self) -> set[int]:
        return self.call_tree(self.entries_with_mode("MaximallyReconvergesKHR"))

    def dialect(self, span: range) -> frozenset[Dialect]:
        flags = {Dialect.DEFINITIONS_FIRST, Dialect.CLOSED_ENTRY, Dialect.EXPLICIT_CONTROL}
        if "Shader" in self.capabilities:
            flags.add(Dialect.STRUCTURED)
        if span.start in self._reconverging:
            flags |= {Dialect.MAXIMAL_RECONVERGENCE, Dialect.DISTINCT_TARGETS}
        if self.carrier.version >= _FIRST_WITH_DISTINCT_TARGETS:
            flags.add(Dialect.DISTINCT_TARGETS)
        return frozenset(flags)


def _decoration_name(decoration: Operand, last_operand: Operand) -> str:
    name = grammar.enumerant("Decoration", decoration)
    return grammar.enumerant("BuiltIn", last_operand) if name == "BuiltIn" else name
