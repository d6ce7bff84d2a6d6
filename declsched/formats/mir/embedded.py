"""The module of LLVM IR in a .mir file, which says where the pointers of memory operands lead."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from declsched.analysis.alias import FROM_ANYWHERE, Location, Overlap, Root, Roots
from declsched.analysis.points_to import Memory
from declsched.comparison.prover.budget import Budget
from declsched.comparison.prover.instructions import pure_term
from declsched.comparison.prover.sums import linear_address
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.terms import Terms
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.llvm.semantics import ModuleSemantics
from declsched.formats.llvm.semantics.module import Module
from declsched.formats.llvm.semantics.values import Values
from declsched.formats.llvm.text import read_function
from declsched.formats.llvm.tokens import FAILURES, Tokens, key_of
from declsched.ir import types
from declsched.ir.semantics import Op, Operand, Semantics, Step, Tag
from declsched.support.errors import InputError
from declsched.support.text import Source

UNREADABLE = (*FAILURES, InputError, RecursionError)
_ANYWHERE = Location(FROM_ANYWHERE)
_IN_ADDRESSES = frozenset(map(Op, "offset constant add sub mul shl and or xor sext zext".split()))
_DEEPEST_ADDRESS = 24  # operations
_DEEPEST_BITS, _MOST_LOW_BITS = 6, 16


class EmbeddedModule:
    """It is read piece by piece, as it is asked. What cannot be read gives no facts."""

    def __init__(self, text: str) -> None:
        self.index = ModuleIndex(text)
        self.module = Module(self.index)

    @cached_property
    def _source(self) -> Source:
        return Source(self.index.text.encode(errors="surrogateescape"))

    def key(self, name: str) -> str:
        return key_of(f'@"{name}"')

    def header(self, key: str) -> str:
        """The first line of a function, with its attributes spelt out. It is empty for any other name."""
        if self.index.kind(key) not in (DefinitionKind.FUNCTION, DefinitionKind.DECLARATION):
            return ""
        line = self.index.value(key)
        groups = [name for name in self.index.shape(line).references if name[0] == "#"]
        return " ".join([line, *map(self.index.value, groups)])

    def node(self, name: str) -> Hashable:
        """Metadata by its content. A distinct node has only its number to go by."""
        try:
            return self.module.metadata.content(name)
        except UNREADABLE:
            return name

    def tag(self, name: str) -> Tag | None:
        try:
            return self.module.metadata.tag(name)
        except UNREADABLE:
            return None

    def scopes(self, name: str) -> frozenset[tuple[Hashable, Hashable]]:
        """Each with its domain."""
        metadata, found = self.module.metadata, set()
        try:
            for scope in metadata.fields(name):
                _, domain, *_ = metadata.fields(scope)
                found.add((metadata.identity(domain), metadata.identity(scope)))
        except UNREADABLE:
            return frozenset()
        return frozenset(found)

    def pointers(self, name: str) -> IrPointers:
        key = self.key(name)
        if self.index.kind(key) is DefinitionKind.FUNCTION:
            try:
                text = read_function(self._source, self.index, self.index.by_key[key])
                model = Model(self._source, text, self._types, self.index)
                semantics = ModuleSemantics(self.module, [model]).of(0)
            except UNREADABLE:
                pass
            else:
                if not semantics.obstacle:
                    results = {item.result: at for at, item in enumerate(model.items) if item.result}
                    return IrPointers(self.module, semantics, model.values | results)
        return IrPointers(self.module, Semantics([]), {})

    @cached_property
    def _types(self) -> set[str]:
        return {definition.key for definition in self.index.of_kind(DefinitionKind.TYPE)}


class IrPointers:
    """Those of one function of the IR."""

    def __init__(self, module: Module, semantics: Semantics, nodes: dict[str, int]) -> None:
        self._module, self._nodes, self._memory = module, nodes, Memory(semantics)
        self._terms = Terms(Budget(len(semantics.operations)), has_poison=True, threads_gates=False)
        self._known: dict[Operand, Term] = {}
        self.fixed: set[Hashable] = set()  # the bases that are the same in every trip of a loop

    @property
    def overlap(self) -> Overlap:
        return self._memory.overlap

    def handed_to(self, callee: str) -> Roots:
        """The function's own objects that it passes to that function, and lets it read and write."""
        found = set[Root]()
        for node, roots in self._memory.escapes.items():
            call = self._memory.operation(node)
            names = [
                operand.detail
                for operand in map(self._memory.operation, call.operands)
                if operand.op is Op.ADDRESS
            ]
            if call.writes and any(name.name == callee for name in names):
                written = [operand for at, operand in enumerate(call.operands) if at not in call.unwritten]
                found |= roots & frozenset[Root]().union(*map(self._memory.roots, written))
        return frozenset(found)

    def location(self, base: str) -> Location:
        """Of `%ir.name`, `@name` or a constant in backquotes, as a base, an offset and indices. It has no size."""
        try:
            address = self._operand(base)
        except UNREADABLE:
            return _ANYWHERE
        is_pointer = self._memory.operation(address).type.kind is types.Kind.POINTER
        roots = self._memory.roots(address)
        if not is_pointer or not roots:  # an undefined pointer stands for any
            return _ANYWHERE
        start, offset, indices, least = linear_address(self._term(address, 0))
        strides = set[tuple[Hashable, Step]]()
        for index, step in indices:  # an index whose low bits are known moves in longer strides
            value = index[0] if isinstance(index, tuple) else index
            assert isinstance(value, Term)
            count, bits = _low_bits(value, _DEEPEST_BITS)
            offset += step.stride * bits
            strides.add((index, Step(step.stride << count) if count else step))
        return Location(roots, "", start, offset, frozenset(strides), least_offset=least)

    def _operand(self, base: str) -> Operand:
        if base.startswith("%ir."):
            return self._nodes["%" + base.removeprefix("%ir.")]
        if base[0] == "@":
            return self._module.address(base)
        return Values(self._module.types, self._module.address, {}).typed(Tokens(base.strip("`")))[1]

    def _term(self, operand: Operand, depth: int) -> Term:
        if operand not in self._known:
            operation = self._memory.operation(operand)
            if operation.op in _IN_ADDRESSES and depth < _DEEPEST_ADDRESS:
                args = tuple(self._term(inner, depth + 1) for inner in operation.operands)
                self._known[operand] = pure_term(self._terms, operation, args)
            else:
                self._known[operand] = self._terms.symbol(operation.type, 0)
                if operation.op in (Op.ADDRESS, Op.PARAMETER):
                    self.fixed.add(self._known[operand])
        return self._known[operand]


def _low_bits(term: Term, depth: int) -> tuple[int, int]:
    """How many of the lowest bits of an integer are known, and what they are."""
    known, ones = _known_bits(term, depth)
    count = min((known ^ (known + 1)).bit_length() - 1, term.type.bits - 1, _MOST_LOW_BITS)
    return count, ones % (1 << count)


def _known_bits(term: Term, depth: int) -> tuple[int, int]:
    """The mask of those that are known, and those of them that are set."""
    if term.op is Op.CONSTANT:
        return (1 << term.type.bits) - 1, term.detail
    if not depth or term.op not in (Op.AND, Op.OR, Op.XOR, Op.ZEXT, Op.SEXT):
        return 0, 0
    (known, ones), *others = (_known_bits(arg, depth - 1) for arg in term.args)
    if not others:
        return known, ones
    ((other_known, other_ones),) = others
    both = known & other_known
    if term.op is Op.AND:
        return both | (known & ~ones) | (other_known & ~other_ones), ones & other_ones
    if term.op is Op.OR:
        return both | ones | other_ones, ones | other_ones
    return both, (ones ^ other_ones) & both
