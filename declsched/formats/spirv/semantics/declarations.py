"""The types, constants and decorations of a module, described without their ids."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache
from itertools import takewhile

from declsched.formats.spirv import grammar
from declsched.formats.spirv.assembler import Encoder
from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.instruction import EXTENDED, Instruction, Operand
from declsched.formats.spirv.module import DECORATING, Module
from declsched.ir import types as types
from declsched.ir.semantics import Op, Operation, Trait, constant
from declsched.ir.types import Kind, Type

Words = tuple[Operand, ...]
Keys = dict[Hashable, int]  # numbers each description; two modules that are compared share it

ENDLESS_ARRAY = 2**31  # the length that stands for one that the module does not fix
LARGEST_VALUE = 4096  # bytes; a larger one is handled whole
_DEEPEST_VALUE = 16
_OF_MEMBERS = ("OpMemberDecorate", "OpMemberDecorateString")
_ONLY_INFORM = frozenset({"UserSemantic", "UserTypeGOOGLE", "CounterBuffer"})
# What else may stand outside a function without a result, and is accounted for.
_ACCOUNTED_FOR = frozenset(
    f"Op{name}"
    for name in """Capability Extension MemoryModel EntryPoint ExecutionMode ExecutionModeId Source SourceContinued
    SourceExtension Name MemberName ModuleProcessed Line NoLine Nop TypeForwardPointer Decorate DecorateId
    DecorateString MemberDecorate MemberDecorateString GroupDecorate GroupMemberDecorate""".split()
)
# Storage classes that can show the same memory share a space. Any that is not listed may overlap anything.
_SPACES = {
    **dict.fromkeys(("Uniform", "StorageBuffer", "PhysicalStorageBuffer", "CrossWorkgroup"), "buffer"),
    **{name: name for name in "Input Output Workgroup Private Function PushConstant Image".split()},
    "TaskPayloadWorkgroupEXT": "Workgroup",
}


class NotUnderstood(Exception):
    """Its argument says what."""


def is_id(word: Operand) -> bool:
    return isinstance(word, str)


class Declarations:
    def __init__(self, module: Module, keys: Keys) -> None:
        self.module, self._numbers = module, keys
        self._encoder = None if isinstance(module.carrier, Binary) else Encoder(module.instructions)
        self.is_kernel = "Kernel" in module.capabilities
        self.obstacle: str | None = None  # to any proof about the module
        # For each id: the member or None, the decoration's name, and its further operands.
        self.decorations: dict[str, list[tuple[int | None, str, Words]]] = defaultdict(list)
        self._odd: set[str] = set()  # ids with a decoration that was not understood
        self.keys: dict[str, int] = {}  # lacks what was not understood
        self.types: dict[str, Type] = {}
        self.constants: dict[str, Operation] = {}
        self.volatile_types: set[str] = set()  # they hold a Volatile member
        self._depths: dict[str, int] = {}
        outside = sorted((each for listed in module.globals.values() for each in listed), key=_position)
        for each in outside:
            if each.result is None:
                self._annotate(each)
        self.has_volatile = any(
            each[1] == "Volatile" for listed in self.decorations.values() for each in listed
        )
        for each in outside:
            if each.result is not None and each.op not in EXTENDED and each.is_understood:
                self._declare(each.result, each)

    def _words(self, each: Instruction) -> Words | None:
        if not each.is_understood:
            return None
        if self._encoder is None or len(each.operands) == len(each.ids) <= _leading_ids(each.op):
            return tuple(each.operands)
        return self._encoder.operands(each)

    def words(self, each: Instruction) -> Words:
        """Its operands as a binary has them, so that text and binaries compare. Only ids are strings."""
        if (words := self._words(each)) is None:
            raise NotUnderstood(f"an operand of {each.op} is not understood")
        return words

    def _annotate(self, each: Instruction) -> None:
        op = each.op
        if op in DECORATING or op in _OF_MEMBERS:
            at, words = 1 + (op in _OF_MEMBERS), self._words(each)
            if words is None or len(words) <= at:
                self._odd.update(each.ids[:1])
            elif (name := grammar.enumerant("Decoration", words[at])) not in _ONLY_INFORM:
                member = int(words[1]) if at == 2 else None
                self.decorations[each.ids[0]].append((member, name, words[at + 1 :]))
        elif op == "OpGroupDecorate" and each.is_understood:
            for target in each.ids[1:]:
                self.decorations[target] += tuple(self.decorations[each.ids[0]])
                self._odd.update([target] * (each.ids[0] in self._odd))
        elif op == "OpGroupMemberDecorate":
            self._odd.update(each.ids[1:])
        elif op not in _ACCOUNTED_FOR or (not each.is_understood and op not in ("OpSource", "OpName")):
            self.obstacle = f"the module has {op}, whose meaning declsched does not know"

    def number(self, description: Hashable) -> int:
        return self._numbers.setdefault(description, len(self._numbers))

    def key(self, name: str) -> int:
        if name not in self.keys:
            raise NotUnderstood(f"the declaration of {name} is not understood")
        return self.keys[name]

    def described(self, words: Iterable[Operand]) -> tuple[Hashable, ...]:
        return tuple([("id", self._reference(str(word))) if is_id(word) else word for word in words])

    def _reference(self, name: str) -> Hashable:
        defined = self.module.definitions.get(name)
        if defined is not None and defined.op == "OpVariable":
            raise NotUnderstood(f"a declaration refers to the variable {name}")  # it may have a twin
        if name not in self.keys and defined is not None and defined.op in ("OpTypePointer", "OpConstant"):
            return defined.op, *(word for word in self.words(defined) if not is_id(word))
        return self.key(name)

    def decorated(self, name: str, apart_from: Iterable[str] = ()) -> frozenset[Hashable]:
        if name in self._odd:
            raise NotUnderstood(f"a decoration of {name} is not understood")
        return frozenset(
            (member, what, self.described(rest))
            for member, what, rest in self.decorations.get(name, ())
            if what not in apart_from
        )

    def is_decorated(self, name: str) -> bool:
        return name in self.decorations or name in self._odd

    def has(self, name: str, decoration: str, member: int | None = None) -> bool:
        return any(each[:2] == (member, decoration) for each in self.decorations.get(name, ()))

    def arguments(self, name: str, decoration: str) -> Words | None:
        return next(
            (each[2] for each in self.decorations.get(name, ()) if each[:2] == (None, decoration)), None
        )

    def _declare(self, name: str, each: Instruction) -> None:
        try:
            words = self.words(each)
            self.keys[name] = key = self.number((each.op, self.described(words), self.decorated(name)))
        except NotUnderstood:
            return
        if each.op.startswith("OpType"):
            self._depths[name] = 1 + max((self._depths.get(part, 0) for part in each.ids), default=0)
            self.types[name] = self._type(each, words) or types.opaque(key)
            is_volatile = any(what == "Volatile" for _, what, _ in self.decorations.get(name, ()))
            if each.op != "OpTypePointer" and (is_volatile or not self.volatile_types.isdisjoint(each.ids)):
                self.volatile_types.add(name)
        elif each.op != "OpVariable" and each.ids and each.ids[0] in self.types:
            kind = self.types[each.ids[0]]
            fixed = self._constant(each, words, kind) if self.is_small(each.ids[0]) else None
            # A compiler may be told a specialisation constant's value, hence KNOWN.
            self.constants[name] = fixed or Operation(Op.OPAQUE, kind, (), key, traits=Trait.KNOWN)

    def is_small(self, kind: str) -> bool:
        return self.types[kind].size <= LARGEST_VALUE and self._depths[kind] <= _DEEPEST_VALUE

    def space_of(self, storage: Operand) -> str:
        name = grammar.enumerant("StorageClass", storage)
        if name == "UniformConstant":
            return "buffer" if self.is_kernel else name
        return _SPACES.get(name, "")

    def _type(self, each: Instruction, words: Words) -> Type | None:
        """Memory is addressed by members and indices alone, so any layout in which they differ serves."""
        op = each.op[6:]
        if op == "Pointer":
            return types.pointer(self.space_of(words[0]))
        if "Pointer" in op:
            return types.pointer()
        if op in ("Void", "Bool"):
            return types.VOID if op == "Void" else types.BOOL
        if op in ("Int", "Float") and words[0] in (8, 16, 32, 64):
            if op == "Int":
                return types.integer(int(words[0]))
            return types.floating(int(words[0])) if len(words) == 1 and words[0] != 8 else None
        if op == "Struct" and each.ids:
            return types.struct([self.types.get(member) or types.pointer("buffer") for member in each.ids])
        if op not in ("Vector", "Matrix", "Array", "RuntimeArray") or each.ids[0] not in self.types:
            return None
        element = self.types[each.ids[0]]
        count = self.integer(each.ids[1]) if op == "Array" else None if op == "RuntimeArray" else words[1]
        if op == "Vector":
            is_plain = (
                element.kind in (Kind.INTEGER, Kind.FLOAT) and isinstance(count, int) and 0 < count <= 16
            )
            return types.vector(element, int(count or 0)) if is_plain else None
        return types.array(element, count if isinstance(count, int) and count else ENDLESS_ARRAY)

    def integer(self, name: str) -> int | None:
        """The value of an integer constant that cannot be specialised."""
        found = self.constants.get(name)
        is_integer = found is not None and found.op is Op.CONSTANT and found.type.kind is Kind.INTEGER
        return found.detail if found and is_integer and isinstance(found.detail, int) else None

    def _constant(self, each: Instruction, words: Words, kind: Type) -> Operation | None:
        op = each.op
        if op == "OpUndef":
            return Operation(Op.UNDEFINED, kind)
        if op in ("OpConstantTrue", "OpConstantFalse") and kind is types.BOOL:
            return constant(kind, op == "OpConstantTrue")
        if op == "OpConstantNull" and kind.kind is not Kind.OPAQUE:
            return constant(kind, 0)
        if op == "OpConstant" and kind.kind in (Kind.INTEGER, Kind.FLOAT):
            return constant(kind, sum(int(word) << 32 * at for at, word in enumerate(words[1:])))
        if op == "OpConstantComposite" and kind.count == len(each.ids) - 1 > 0:
            parts = [self.constants.get(name) for name in each.ids[1:]]
            if all(part and part.type is kind.part(at) for at, part in enumerate(parts)):
                return Operation(Op.BUILD, kind, tuple(filter(None, parts)))
        return None


@cache
def _leading_ids(op: str) -> int:
    """How many operands may be ids before the first literal. Those need no encoding."""
    kinds = [kind for kind in grammar.INSTRUCTIONS[grammar.OPCODES[op]][1].split() if kind != "r"]
    leading = list(takewhile(lambda kind: kind.rstrip("?*") in ("t", "i"), kinds))
    return sys.maxsize if "i*" in leading else len(leading)


def _position(instruction: Instruction) -> int:
    return instruction.index
