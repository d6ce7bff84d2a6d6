"""The types, constants and decorations of a module, described without their ids.

A description holds the opcode, the operands and the decorations, with the key of each declaration that they name. Two
modules that are compared number their descriptions together, so equal keys mean equal declarations.
"""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cache
from itertools import chain, takewhile
from typing import NamedTuple

from declsched.formats.spirv import grammar
from declsched.formats.spirv.assembler import Encoder
from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.ignored import IGNORED_DECORATIONS, IGNORED_OPCODES
from declsched.formats.spirv.instruction import EXTENDED, VARIABLES, Instruction, Operand, in_file_order
from declsched.formats.spirv.module import DECORATING, MEMBER_DECORATING, MODES, SpirvModule
from declsched.ir import types as types
from declsched.ir.semantics import Op, Operation, Trait, constant
from declsched.ir.types import Kind, Type

Words = tuple[Operand, ...]
Keys = dict[Hashable, int]  # the number of each description

ENDLESS_ARRAY = 2**31  # the length that stands for one that the module does not fix
LARGEST_VALUE = 4096  # bytes; a larger one is handled whole
# An OpUndef that has to stay opaque gets this operand, so that each use of it may still see another value.
UNDEFINED_BIT = Operation(Op.UNDEFINED, types.BOOL)
_DEEPEST_VALUE = 16
_LONGEST_VECTOR = 16
_WORD_BITS = 32
_CONSTANTS = ("OpConstant", "OpSpecConstant", "OpUndef")  # how their opcodes begin
_PLAIN_TYPES = ("OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeVector", "OpTypePointer")
_GROUP_DECORATING = ("OpGroupDecorate", "OpGroupMemberDecorate")
_READ_BY_INTERFACE = ("OpCapability", "OpExtension", "OpMemoryModel", "OpEntryPoint", *MODES)
# Storage classes that can show the same memory share a space. Any that is not listed may overlap anything.
_SPACES = {
    **dict.fromkeys(("Uniform", "StorageBuffer", "PhysicalStorageBuffer", "CrossWorkgroup"), "buffer"),
    **{name: name for name in "Input Output Workgroup Private Function PushConstant Image".split()},
    "TaskPayloadWorkgroupEXT": "Workgroup",
}
SHARED_SPACES = frozenset({"buffer", "Workgroup", "Output", "Image", ""})  # what other invocations can see


class UnknownMeaning(Exception):
    """Its argument says what."""


class Decoration(NamedTuple):
    member: int | None
    name: str
    arguments: Words


def is_id(word: Operand) -> bool:
    return isinstance(word, str)


class GlobalDeclarations:
    def __init__(self, module: SpirvModule, keys: Keys) -> None:
        self.module, self._numbers = module, keys
        self._encoder = None if isinstance(module.carrier, Binary) else Encoder(module.instructions)
        self.is_kernel = "Kernel" in module.capabilities
        self.obstacle: str | None = None  # to any proof about the module
        self.decorations: dict[str, list[Decoration]] = defaultdict(list)
        self._oddly_decorated: set[str] = set()  # ids with a decoration that was not understood
        self.keys: dict[str, int] = {}  # lacks what was not understood
        self.types: dict[str, Type] = {}
        self.constants: dict[str, Operation] = {}
        self._from_undef: set[str] = set()  # each OpUndef, and the constants that are made from one
        self._depths: dict[str, int] = {}
        self._forward_keys: dict[str, int] = {}
        self._forward_pointers = {forward.ids[0] for forward in module.declarations("OpTypeForwardPointer")}
        outside = in_file_order(chain.from_iterable(module.globals.values()))
        for instruction in outside:
            self._annotate(instruction)
        for decorate in module.declarations(*_GROUP_DECORATING):
            self._apply_group(decorate)
        for instruction in outside:
            if instruction.result is not None and instruction.op not in EXTENDED:
                self._declare(instruction.result, instruction)
        self._forget_twins()

    def _words(self, instruction: Instruction) -> Words | None:
        if not instruction.is_understood:
            return None
        is_all_ids = len(instruction.operands) == len(instruction.ids) <= _leading_ids(instruction.op)
        if self._encoder is None or is_all_ids:
            return tuple(instruction.operands)
        return self._encoder.operands(instruction)

    def words(self, instruction: Instruction) -> Words:
        """Its operands as a binary has them, so that text and binaries compare. Only ids are strings."""
        if (words := self._words(instruction)) is None:
            raise UnknownMeaning(f"an operand of {instruction.op} is not understood")
        return words

    # ---- Decorations ----

    def _annotate(self, instruction: Instruction) -> None:
        op = instruction.op
        if op in DECORATING or op in MEMBER_DECORATING:
            self._decorate(instruction)
        elif not self._is_accounted_for(instruction):
            self.obstacle = f"the module has {op}, whose meaning declsched does not know"

    def _is_accounted_for(self, instruction: Instruction) -> bool:
        op = instruction.op
        if op in IGNORED_OPCODES or (instruction.result is not None and op in grammar.OPCODES):
            return True
        if (words := self._words(instruction)) is None:
            return False
        if op == "OpTypeForwardPointer":  # it only repeats the storage class
            pointer, storage = words
            declared = self.module.definitions.get(str(pointer))
            return declared is not None and storage in (self._words(declared) or ())
        return op in _READ_BY_INTERFACE or op in _GROUP_DECORATING

    def _decorate(self, decorate: Instruction) -> None:
        words = self._words(decorate)
        if words is None:
            self._oddly_decorated.update(decorate.ids[:1])
            return
        target, *rest = words
        member = int(rest.pop(0)) if decorate.op in MEMBER_DECORATING else None
        name = grammar.enumerant("Decoration", rest.pop(0))
        if name not in IGNORED_DECORATIONS:
            self.decorations[str(target)].append(Decoration(member, name, tuple(rest)))

    def _apply_group(self, decorate: Instruction) -> None:
        group, *rest = self._words(decorate) or decorate.ids
        members: list[int | None] = [None] * len(rest)
        if decorate.op == "OpGroupMemberDecorate":
            members = [int(word) for word in rest if not is_id(word)]
        shared = tuple(self.decorations.get(str(group), ()))
        for target, member in zip(decorate.ids[1:], members, strict=False):
            self.decorations[target] += [decoration._replace(member=member) for decoration in shared]
            if group in self._oddly_decorated:
                self._oddly_decorated.add(target)

    def _decorations_of(self, name: str) -> list[Decoration]:
        if name in self._oddly_decorated:
            raise UnknownMeaning(f"a decoration of {name} is not understood")
        return self.decorations.get(name, [])

    def decorated(self, name: str, apart_from: Iterable[str] = ()) -> frozenset[Hashable]:
        """A description of its decorations."""
        if not self.is_decorated(name):
            return frozenset()
        return frozenset(
            (decoration.member, decoration.name, self.described(decoration.arguments))
            for decoration in self._decorations_of(name)
            if decoration.name not in apart_from
        )

    def is_decorated(self, name: str) -> bool:
        return name in self.decorations or name in self._oddly_decorated

    def has(self, name: str, wanted: str, member: int | None = None) -> bool:
        return self.arguments(name, wanted, member) is not None

    def arguments(self, name: str, wanted: str, member: int | None = None) -> Words | None:
        for decoration in self.decorations.get(name, ()):
            if decoration.name == wanted and decoration.member == member:
                return decoration.arguments
        return None

    def built_in(self, name: str, member: int | None = None) -> str | None:
        arguments = self.arguments(name, "BuiltIn", member)
        return grammar.enumerant("BuiltIn", arguments[0]) if arguments else None

    # ---- Descriptions ----

    def number(self, description: Hashable) -> int:
        return self._numbers.setdefault(description, len(self._numbers))

    def key(self, name: str) -> int:
        if name not in self.keys:
            raise UnknownMeaning(f"the declaration of {name} is not understood")
        return self.keys[name]

    def described(self, words: Iterable[Operand]) -> tuple[Hashable, ...]:
        return tuple([("id", self._reference(str(word))) if is_id(word) else word for word in words])

    def _reference(self, name: str) -> int:
        defined = self.module.definitions.get(name)
        if defined is not None and defined.op in VARIABLES:
            raise UnknownMeaning(f"a declaration refers to the variable {name}")  # it may have a twin
        if name in self.keys:
            return self.keys[name]
        if defined is not None and defined.op == "OpTypePointer" and name not in self._forward_pointers:
            raise UnknownMeaning(f"{name} is used ahead of its declaration")
        if name not in self._forward_keys:
            self._forward_keys[name] = self.number(self._unrolled(name))
        return self._forward_keys[name]

    def _unrolled(self, root: str) -> Hashable:
        """Describes a declaration that is yet to come, and may refer to itself, by listing all that it reaches."""
        reached, positions = [root], {root: 0}

        def numbered(words: Words) -> tuple[Hashable, ...]:
            for word in words:
                if isinstance(word, str) and word not in positions:
                    positions[word] = len(reached)
                    reached.append(word)
            return tuple([("at", positions[str(word)]) if is_id(word) else word for word in words])

        rows = []
        for name in reached:  # it grows
            defined = self.module.definitions.get(name)
            if defined is None or not defined.op.startswith(("OpType", *_CONSTANTS)):
                raise UnknownMeaning(f"the declaration of {name} is not understood")
            operands = numbered(self.words(defined))
            decorations = frozenset(
                (decoration.member, decoration.name, numbered(decoration.arguments))
                for decoration in self._decorations_of(name)
            )
            rows.append((defined.op, operands, decorations))
        return tuple(rows)

    def _declare(self, name: str, declaration: Instruction) -> None:
        op, ids = declaration.op, declaration.ids
        if op in _PLAIN_TYPES and any(
            decoration.name != "ArrayStride" for decoration in self.decorations.get(name, ())
        ):
            return  # the model's type would leave the decoration out
        try:
            words = self.words(declaration)
            decorations = self.decorated(name)
            self.keys[name] = key = self.number((op, self.described(words), decorations))
        except UnknownMeaning:
            return
        if op.startswith("OpType"):
            self._depths[name] = 1 + max((self._depths.get(part, 0) for part in ids), default=0)
            self.types[name] = self._type(declaration, words) or types.opaque(key)
        elif op != "OpVariable" and ids and ids[0] in self.types:
            kind, fixed = self.types[ids[0]], None
            if self.is_small(ids[0]) and not self.decorated(name, apart_from=["BuiltIn"]):
                fixed = self._constant(declaration, words, kind)
            if not self._from_undef.isdisjoint(ids) or op == "OpUndef":
                self._from_undef.add(name)
            if fixed is None and op != "OpUndef" and name in self._from_undef:
                return  # two that are declared alike may differ
            operands = (UNDEFINED_BIT,) if op == "OpUndef" else ()
            # A compiler may be told a specialisation constant's value, hence KNOWN.
            self.constants[name] = fixed or Operation(Op.OPAQUE, kind, operands, key, traits=Trait.KNOWN)

    def _forget_twins(self) -> None:
        """Two constants that are declared alike are equal. Two untyped variables, or the like, need not be."""
        definitions = self.module.definitions
        others = [name for name in self.constants if not definitions[name].op.startswith(_CONSTANTS)]
        counts = Counter(self.keys[name] for name in others)
        for name in others:
            if counts[self.keys[name]] > 1:
                del self.constants[name]

    # ---- Types and constants in the model ----

    def is_small(self, type_id: str) -> bool:
        return self.types[type_id].size <= LARGEST_VALUE and self._depths[type_id] <= _DEEPEST_VALUE

    def space_of(self, storage: Operand) -> str:
        name = grammar.enumerant("StorageClass", storage)
        if name == "UniformConstant":
            return "buffer" if self.is_kernel else name
        return _SPACES.get(name, "")

    def _type(self, declaration: Instruction, words: Words) -> Type | None:
        """Logical pointers address memory by members and indices alone, so any layout in which those differ serves."""
        match declaration.op.removeprefix("OpType"), words:
            case "Void", _:
                return types.VOID
            case "Bool", _:
                return types.BOOL
            case "Int", (8 | 16 | 32 | 64 as bits, _):
                return types.integer(int(bits))
            case "Float", (16 | 32 | 64 as bits,):  # a second operand names another encoding
                return types.floating(int(bits))
            case "Pointer", (storage, _):
                return types.pointer(self.space_of(storage))
            case "UntypedPointerKHR", _:
                return types.pointer()
            case "Struct", (_, *_):
                forward_pointer = types.pointer("buffer")
                return types.struct([self.types.get(member, forward_pointer) for member in declaration.ids])
            case shape, (str(element), *count) if element in self.types:
                return self._sequence(shape, self.types[element], count)
        return None

    def _sequence(self, shape: str, element: Type, operands: list[Operand]) -> Type | None:
        match shape, operands:
            case "Vector", [int(count)] if 0 < count <= _LONGEST_VECTOR:
                return types.vector(element, count) if element.kind in (Kind.INTEGER, Kind.FLOAT) else None
            case "Matrix", [int(count)] if count:
                return types.array(element, count)
            case "Array", [str(length)]:
                return types.array(element, self.integer(length) or ENDLESS_ARRAY)
            case "RuntimeArray", _:
                return types.array(element, ENDLESS_ARRAY)
        return None

    def integer(self, name: str) -> int | None:
        """The value of an integer constant that cannot be specialised."""
        found = self.constants.get(name)
        if found is None or found.op is not Op.CONSTANT or found.type.kind is not Kind.INTEGER:
            return None
        return int(found.detail)

    def _constant(self, declaration: Instruction, words: Words, kind: Type) -> Operation | None:
        op, (_, *operands) = declaration.op, words
        if op == "OpUndef":
            return Operation(Op.UNDEFINED, kind)
        if op in ("OpConstantTrue", "OpConstantFalse") and kind is types.BOOL:
            return constant(kind, int(op == "OpConstantTrue"))
        if op == "OpConstantNull" and kind.kind is not Kind.OPAQUE:
            return constant(kind, 0)
        if op == "OpConstant" and kind.kind in (Kind.INTEGER, Kind.FLOAT):
            return constant(kind, sum(int(word) << _WORD_BITS * at for at, word in enumerate(operands)))
        if op == "OpConstantComposite" and kind.count == len(operands) > 0:
            return self._composite(kind, operands)
        return None

    def _composite(self, kind: Type, names: list[Operand]) -> Operation | None:
        parts = []
        for position, name in enumerate(names):
            part = self.constants.get(str(name))
            if part is None or part.type is not kind.part(position):
                return None
            parts.append(part)
        return Operation(Op.BUILD, kind, tuple(parts))


@cache
def _leading_ids(op: str) -> int:
    """How many operands may be ids before the first literal. Those need no encoding."""
    _, pattern = grammar.INSTRUCTIONS[grammar.OPCODES[op]]
    kinds = [kind for kind in pattern.split() if kind != "r"]
    leading = list(takewhile(lambda kind: kind.rstrip("?*") in ("t", "i"), kinds))
    return sys.maxsize if "i*" in leading else len(leading)
