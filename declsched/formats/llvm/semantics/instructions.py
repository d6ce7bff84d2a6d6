"""Parses each instruction of one function into an `Operation` of the model, by LLVM's Language Reference.

Control flow and memory accesses are read here, calls in calls.py, and pure instructions in values.py. Metadata is
applied afterwards (attachments.py). A fixed-size alloca of the entry block is the address of a local object. Atomics
and funclets are OPAQUE. An instruction that is not understood may do anything, and is an obstacle to a proof.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from functools import cached_property

from declsched.formats.llvm import ignored
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import LOCAL_LINKAGES
from declsched.formats.llvm.semantics.attachments import Attachments, Pairs, Position, with_aliasing_unused
from declsched.formats.llvm.semantics.calls import CallDetail, Calls
from declsched.formats.llvm.semantics.claims import OfValue, of_function, of_operands, of_value
from declsched.formats.llvm.semantics.layout import UNSIZED
from declsched.formats.llvm.semantics.module import Header, Module
from declsched.formats.llvm.semantics.values import Values, flags
from declsched.formats.llvm.text import Item, is_debug, locals_in, respelled
from declsched.formats.llvm.ties import Ties, has_stray_call
from declsched.formats.llvm.tokens import END, FAILURES, Attribute, NotUnderstood, Tokens
from declsched.ir import types as types
from declsched.ir.model import ENTRY
from declsched.ir.semantics import (
    NOTHING,
    Access,
    ModRef,
    Object,
    Op,
    Operand,
    Operation,
    Semantics,
    Storage,
    Trait,
    unknown,
)
from declsched.ir.types import ANY, BOOL, VOID, Type
from declsched.support.text import clipped

_ATTACHMENT = re.compile(r",\s*!([-\w.]+)\s+(!\d+)")
_ATTACHMENTS = re.compile(r"(?:,\s*+![-\w.]++\s++!\d++\s*+|(?!))++\Z")
_MARKER = re.compile(r"\b(tail|musttail|notail)\s+call$")
_AFTER_A_DEBUG_RECORD = re.compile(r"[,!#].*")
_ON_THE_STACK = frozenset("byval inalloca preallocated".split())
# A tool that checks each read would report one that the program never made.
_SANITIZERS = frozenset("sanitize_address sanitize_hwaddress sanitize_memtag sanitize_thread".split())
_MOST_CASTS = 3  # between a slot and its lifetime marker, up to LLVM 14
_CALLS = frozenset({"call", "invoke", "callbr"})
_ORDERED = frozenset({"atomic", "volatile"})
_SYNCHRONISES = frozenset("acquire release acq_rel seq_cst".split())
_PADS = frozenset("catchswitch catchpad cleanuppad catchret cleanupret".split())
_LIFETIMES = frozenset({Op.BEGIN, Op.END})
TOKEN = types.opaque("token")


class BodySemantics:
    def __init__(self, module: Module, calls: Calls, model: Model) -> None:
        self._module, self._calls, self._model = module, calls, model
        self._blocks = {block.name: index for index, block in enumerate(model.text.blocks)}
        self._obstacle: str | None = None

    @cached_property
    def _values(self) -> Values:
        module, model = self._module, self._model
        # The result of an invoke is the invoke itself here, not the node that stands on its normal edge.
        nodes = model.values | {item.result: at for at, item in enumerate(model.items) if item.result}
        return Values(module.types, module.address, nodes)

    def semantics(self) -> Semantics:
        model = self._model
        try:
            header = self._module.header(model.text.key)
            assert header is not None
            parameters = [of_value(attributes) for _, attributes in header.parameters]
            self._result, function = of_value(header.leading), of_function(header.attributes)
            self._attachments = Attachments(self._module.metadata, model)
        except FAILURES:
            obstacle = "declsched does not understand its first line, its alias scopes or the data layout"
            return Semantics(self._padded([self._unread(item) for item in model.items]), obstacle=obstacle)
        self._header, self._words = header, {attribute.name for attribute in header.attributes}
        operations = []
        for block, text in enumerate(model.text.blocks):
            operations += [
                self._operation(item, Position(block, at)) for at, item in enumerate(text.instructions)
            ]
        for at, (kind, _) in enumerate(header.parameters):
            operations.append(_parameter(at, kind, parameters[at]))
        operations = self._padded(operations)
        operations = [_whole(node, operations) if node.op in _LIFETIMES else node for node in operations]
        kinds = header.result, *(kind for kind, _ in header.parameters)
        passing = tuple(value.passing for value in (self._result, *parameters))
        of_result = {("result", claim) for claim in self._result.claims}
        return Semantics(
            operations,
            signature=(kinds, header.is_variadic, passing, function.fixed, self._symbols_in(header)),
            ub_attributes=function.claims | of_result | _copies_of_calls(operations),
            has_poison=True,
            is_internal=header.has(LOCAL_LINKAGES),
            may_access_null="null_pointer_is_valid" in self._words,
            is_big_endian=self._module.types.is_big_endian,
            obstacle=self._unmodelled() or self._obstacle,
        )

    def _padded(self, operations: list[Operation]) -> list[Operation]:
        return operations + [NOTHING for _ in range(len(operations), len(self._model.function.nodes))]

    def _symbols_in(self, header: Header) -> tuple[str, ...]:
        """Its personality. `diff.py` compares all else that follows its attributes."""
        return tuple(self._module.name(word) for word in header.rest if word[0] == "@")

    def _unmodelled(self) -> str | None:
        if "presplitcoroutine" in self._words or '"coroutine.presplit"' in self._words:
            return "a coroutine may go on in another thread, which declsched does not model"
        if Ties(self._module.index, self._model).sees_moving_objects():
            return "a collector may move its objects, which declsched does not model"
        if has_stray_call(self._model):
            return "a call in it does not name the funclet that it runs in"
        return None

    def _operation(self, item: Item, position: Position) -> Operation:
        try:
            if is_debug(item):
                return _debug_record(item)
            code, pairs = cut_attachments(item)
            tokens = Tokens(code)
            operation = self._read(item, tokens, position.block)
            tokens.expect(END)
            if not pairs:
                return operation
            operation = self._attachments.applied(operation, pairs, position)
            orders_memory = item.op not in _CALLS and operation.writes & ModRef.OTHER
            return with_aliasing_unused(operation) if orders_memory else operation
        except FAILURES:
            self._obstacle = self._obstacle or f"declsched does not understand '{clipped(item.code.strip())}'"
            return self._unread(item)

    def _unread(self, item: Item) -> Operation:
        values = self._model.values
        operands = [values[name] for name in locals_in(item.code[item.operands_start :]) if name in values]
        return unknown(ANY, operands, respelled(item.code, {str(item.result): "%"}))

    def _read(self, item: Item, tokens: Tokens, block: int) -> Operation:
        name = item.op
        if name in ("load", "store"):
            return self._access(name, tokens)
        if name == "br":
            return self._branch(tokens)
        if name in _CALLS:
            return self._call(item, tokens, block)
        if name == "phi":
            return self._phi(tokens)
        if name == "alloca":
            return self._alloca(item, tokens, block)
        if name == "switch":
            return self._switch(tokens)
        if name == "ret":
            operands = () if tokens.skip("void") else (self._values.typed(tokens)[1],)
            return Operation(Op.RETURN, VOID, operands, ub_attributes=of_operands([self._result]))
        if name == "resume":
            return Operation(Op.RESUME, VOID, (self._values.typed(tokens)[1],))
        if name == "unreachable":
            return Operation(Op.UNREACHABLE)
        if name == "landingpad":
            return Operation(Op.CAUGHT, self._landing_pad(tokens)[0])
        return self._values.computed(name, tokens) or self._rare(name, tokens)

    def _call(self, item: Item, tokens: Tokens, block: int) -> Operation:
        marker = call_marker(item)
        call = self._calls.read(
            tokens, self._values, "" if marker == "tail" and not self._has_stack else marker
        )
        if item.op == "call":
            return call
        tokens.expect("to")
        tokens.label()
        if call.op is not Op.OPAQUE:
            raise NotUnderstood
        if item.op == "invoke":
            tokens.expect("unwind")
            tokens.label()
            return self._invoke(call, block)
        tokens.expect("[")
        while not tokens.skip("]"):
            tokens.label()
            tokens.skip(",")
        jump = unknown(call.type, call.operands, call.detail)
        return jump._replace(poison_flags=call.poison_flags, ub_attributes=call.ub_attributes)

    @cached_property
    def _has_stack(self) -> bool:
        """`tail` claims that the callee leaves the caller's stack alone, which is nothing if that holds nothing."""
        passed = {attribute.name for attribute in self._header.value_attributes}
        has_slots = any(item.op == "alloca" for item in self._model.items)
        return has_slots or self._header.is_variadic or bool(passed & _ON_THE_STACK)

    def _access(self, name: str, tokens: Tokens) -> Operation:
        access = read_access(name, tokens, self._values)
        if access.op is Op.LOAD and self._calls.is_cautious and not self._words.isdisjoint(_SANITIZERS):
            return access._replace(traits=Trait.TRAPS)
        return access

    def _branch(self, tokens: Tokens) -> Operation:
        if tokens.peek() == "label":
            tokens.label()
            return Operation(Op.JUMP)
        condition = self._values.typed(tokens)[1]
        for _ in ("if true", "if false"):
            tokens.expect(",")
            tokens.label()
        return Operation(Op.BRANCH, VOID, (condition,))

    def _switch(self, tokens: Tokens) -> Operation:
        value, labels = self._values.typed(tokens)[1], []
        tokens.expect(",")
        tokens.label()
        tokens.expect("[")
        while not tokens.skip("]"):
            label = self._values.typed(tokens)[1]
            if isinstance(label, int) or label.op is not Op.CONSTANT:
                raise NotUnderstood
            labels.append(label.detail)
            tokens.expect(",")
            tokens.label()
        return Operation(Op.SWITCH, VOID, (value,), tuple(labels))

    def _phi(self, tokens: Tokens) -> Operation:
        poison_flags, kind = flags(tokens), self._module.types.read(tokens).type
        incoming: dict[int, Operand] = {}
        while tokens.skip("["):
            value = self._values.value(tokens, kind)
            tokens.expect(",")
            if incoming.setdefault(self._blocks[tokens.take()], value) != value:
                raise NotUnderstood
            tokens.expect("]")
            tokens.skip(",")
        return Operation(Op.PHI, kind, tuple(incoming.values()), tuple(incoming), poison_flags)

    def _alloca(self, item: Item, tokens: Tokens, block: int) -> Operation:
        layout, space = self._module.types.read(tokens), 0
        count: Operand = Operation(Op.CONSTANT, types.integer(32), (), 1)
        align = layout.preferred_align
        while tokens.skip(","):
            if tokens.skip("align"):
                align = tokens.number()
            elif tokens.skip("addrspace"):
                space = int(tokens.group()[0])
            else:
                count = self._values.typed(tokens)[1]
        kind = self._module.types.pointer(space).type
        if layout.stride == UNSIZED:
            raise NotUnderstood
        is_static = block == ENTRY and not self._saves_the_stack
        if is_static and isinstance(count, Operation) and count.op is Op.CONSTANT:
            slot = Object(str(item.result), Storage.LOCAL, layout.stride * count.detail, align)
            return Operation(Op.ADDRESS, kind, (), slot)
        return Operation(Op.ALLOCATE, kind, (count,), (layout.stride, align))

    @cached_property
    def _saves_the_stack(self) -> bool:
        """Whether the entry block has saved the stack above an alloca, whose life a restore would then end."""
        items = self._model.text.blocks[ENTRY].instructions
        last = max(at for at, item in enumerate(items) if item.op == "alloca")
        return any("@llvm.stacksave" in item.code for item in items[:last])

    def _landing_pad(self, tokens: Tokens) -> tuple[Type, tuple[Hashable, ...]]:
        """Its type and its clauses, which belong to the invokes that lead to it."""
        kind, clauses = self._module.types.read(tokens).type, list[Hashable]()
        while tokens.peek() in ("cleanup", "catch", "filter"):
            clauses.append(tokens.take())
            if clauses[-1] != "cleanup":
                clauses.append(self._values.typed(tokens)[1])
        return kind, tuple(clauses)

    def _invoke(self, call: Operation, block: int) -> Operation:
        pad = self._model.text.blocks[self._model.function.blocks[block].succs[1]]
        first = next(item for item in pad.instructions if item.op != "phi" and not is_debug(item))
        caught: tuple[Hashable, ...] = (first.op,)
        if first.op == "landingpad":
            _, caught = self._landing_pad(Tokens(cut_attachments(first)[0]))
        # A pad that only cleans up catches nothing, so it does not change what a throw does.
        detail = call.detail if caught == ("cleanup",) else call.detail._replace(caught=caught)
        if self._module.catches_faults(self._header):
            call = call._replace(traits=call.traits | Trait.EXITS)
        writes = call.writes | (ModRef.HIDDEN if call.traits & Trait.EXITS else ModRef.NONE)
        return call._replace(detail=detail, traits=call.traits | Trait.INVOKES, writes=writes)

    def _rare(self, name: str, tokens: Tokens) -> Operation:
        """Atomics, funclets and the like: their operands, and the other words as they stand."""
        if name not in (*_PADS, "atomicrmw", "cmpxchg", "fence", "va_arg", "indirectbr"):
            raise NotUnderstood
        words, kinds, operands = [name], list[Type](), list[Operand]()
        while (word := tokens.peek()) != END:
            if word == "label":  # a block address knows its block by name
                target = tokens.label()
                words.append(target if name == "indirectbr" else word)
            elif word in self._model.values:
                operands.append(self._model.values[tokens.take()])
            elif word != "[" and tokens.is_at_type():
                kinds.append(self._module.types.read(tokens).type)
                if tokens.peek() != END:
                    operands.append(self._values.value(tokens, kinds[-1]))
            else:
                words.append(tokens.take())
        if name in ("atomicrmw", "cmpxchg"):
            if "align" not in words:  # the default is the value's size, which opt writes out
                words += [",", "align", str(kinds[1].size)]
            kind = kinds[1] if name == "atomicrmw" else types.struct([kinds[1], BOOL])
            update = _ordered(kind, tuple(operands), (*words, *kinds), is_store=True)
            return update._replace(access=Access(int(words[words.index("align") + 1])))
        detail = *words, *kinds
        if name == "va_arg":
            return unknown(kinds[-1], operands, detail)
        return unknown(TOKEN if name in _PADS else VOID, operands, detail)


def read_access(name: str, tokens: Tokens, values: Values) -> Operation:
    """A load or a store."""
    words, layout = tokens.among(_ORDERED), values.types.read(tokens)
    kind = layout.type
    stored = (values.value(tokens, kind),) if name == "store" else ()
    tokens.expect(",")
    operands = values.typed(tokens)[1], *stored
    while words and tokens.peek() not in (",", END):
        words.append(tokens.take())
    access = Access(layout.align)
    if tokens.skip(","):
        tokens.expect("align")
        access = Access(tokens.number())
    if layout.stride == UNSIZED:
        raise NotUnderstood
    if words or layout.has_packed_bits:
        ordered = _ordered(VOID if stored else kind, operands, (name, kind, *words), is_store=bool(stored))
        return ordered._replace(access=access)
    return Operation(Op.STORE if stored else Op.LOAD, kind, operands, access=access)


def call_marker(item: Item) -> str:
    """`tail`, `musttail`, `notail` or nothing."""
    found = _MARKER.search(item.code, 0, item.operands_start)
    return found[1] if found else ""


def cut_attachments(item: Item) -> tuple[str, Pairs]:
    """What stands between its opcode and its metadata, and the metadata other than hints."""
    code = item.code
    found = _ATTACHMENTS.search(code, max(item.operands_start, code.rfind('"'))) if "!" in code else None
    if found is None:
        return code[item.operands_start :], ()
    pairs = (pair for pair in _ATTACHMENT.findall(found[0]) if pair[0] not in ignored.METADATA)
    return code[item.operands_start : found.start()], tuple(pairs)


def _debug_record(item: Item) -> Operation:
    """Nothing else may share its line."""
    tokens = Tokens(item.code[item.code.index("(", item.operands_start) :])
    tokens.group()
    if not all(map(_AFTER_A_DEBUG_RECORD.fullmatch, tokens.rest())):
        raise NotUnderstood
    return NOTHING


def _copies_of_calls(operations: list[Operation]) -> set[Hashable]:
    """A claim for each `noduplicate` call, so that a later version may have fewer of them, but not more."""
    counts = Counter(
        operation.detail
        for operation in operations
        if isinstance(operation.detail, CallDetail) and Attribute("noduplicate") in operation.detail.fixed
    )
    return {("noduplicate", call, copy) for call, count in counts.items() for copy in range(count)}


def _parameter(at: int, kind: Type, value: OfValue) -> Operation:
    of_a_copy = {"noalias", "dead_on_return"} if value.is_copied else set()
    return Operation(Op.PARAMETER, kind, (), at, value.poison_flags, value.ub_attributes | of_a_copy)


def _ordered(
    kind: Type, operands: tuple[Operand, ...], detail: tuple[Hashable, ...], is_store: bool
) -> Operation:
    """A volatile or atomic access. It keeps its place among the others, and may order all memory."""
    orders = ModRef.ALL if _SYNCHRONISES.intersection(detail) else ModRef.HIDDEN
    traits = Trait.TRAPS | (Trait.HANGS if "volatile" in detail and is_store else Trait.NONE)
    # LLVM may merge or drop atomics, but not volatile accesses.
    traits |= Trait.NONE if "volatile" in detail else Trait.KNOWN
    traits |= Trait.FREES if orders is ModRef.ALL else Trait.NONE
    writes = orders | (ModRef.ARGUMENTS if is_store else ModRef.NONE)
    return Operation(
        Op.OPAQUE, kind, operands, detail, traits=traits, reads=orders | ModRef.ARGUMENTS, writes=writes
    )


def _whole(marker: Operation, operations: list[Operation]) -> Operation:
    """The model's lifetimes are those of whole objects. Any other marker is an operation on its argument."""
    target = marker
    for _ in range(_MOST_CASTS):
        if target is marker or target.op is Op.COPY:
            target = operations[target.operands[0]] if isinstance(target.operands[0], int) else NOTHING
    if target.op is Op.ADDRESS and (marker.detail is None or marker.detail >= target.detail.size):
        return marker._replace(detail=None)
    return marker._replace(
        op=Op.OPAQUE,
        detail=(marker.op, marker.detail),
        traits=Trait.TRAPS | Trait.FREES | Trait.HANGS | Trait.KNOWN,
        writes=ModRef.ARGUMENTS,
        borrowed=frozenset({0}),
    )
