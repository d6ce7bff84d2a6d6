"""The meaning of each instruction of one function."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cached_property

from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.purity import is_debug
from declsched.formats.llvm.semantics.calls import Calls, convention, of_function, of_result
from declsched.formats.llvm.semantics.claims import Attached, Scopes, of_value
from declsched.formats.llvm.semantics.layout import UNSIZED
from declsched.formats.llvm.semantics.module import FAILURES, Module
from declsched.formats.llvm.semantics.tokens import END, NotUnderstood, Tokens
from declsched.formats.llvm.semantics.values import Values, flags
from declsched.formats.llvm.text import Item, locals_in, respelled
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
from declsched.ir.types import ANY, BOOL, VOID, Kind, Type
from declsched.support.graphs import strong_components
from declsched.support.text import clipped

_ATTACHMENT = re.compile(r",\s*!([-\w.]+)\s+(!\d+)")
_MARKER = re.compile(r"\b(tail|musttail)\s+call$")
_SCOPE_DECLARATION = re.compile(r"@llvm\.experimental\.noalias\.scope\.decl\(metadata (!\d+)")
_SCOPE_LIST = re.compile(r"!alias\.scope\s+(!\d+)")
_ORDERED = frozenset({"atomic", "volatile"})
_SYNCHRONISES = frozenset("acquire release acq_rel seq_cst".split())
_PADS = frozenset("catchswitch catchpad cleanuppad catchret cleanupret".split())
_LIFETIMES = frozenset({Op.BEGIN, Op.END})
_UNSEEN = types.opaque("token")


class Body:
    def __init__(self, module: Module, calls: Calls, model: Model) -> None:
        self._module, self._calls, self._model = module, calls, model
        # The result of an invoke is the invoke itself here, not the node that stands on its normal edge.
        nodes = model.values | {item.result: at for at, item in enumerate(model.items) if item.result}
        self._values = Values(module.types, module.address, nodes)
        self._blocks = {block.name: index for index, block in enumerate(model.text.blocks)}
        self._scopes = Scopes(module.metadata)
        self._attached: dict[Hashable, Attached] = {}
        self._obstacle: str | None = None

    def semantics(self, name: str) -> Semantics:
        model = self._model
        try:
            header = self._module.header(name)
            assert header is not None
            parameters = [of_value(attributes) for _, attributes in header.parameters]
            self._result, (fixed, ub_attributes) = of_result(header.leading), of_function(header.attributes)
            self._declare_scopes()
        except FAILURES:
            operations = [self._unread(item) for item in model.items]
            operations += [NOTHING] * (len(model.function.nodes) - len(operations))
            return Semantics(operations, obstacle="declsched does not understand its first line")
        operations = [
            self._operation(item, block)
            for block, each in enumerate(model.text.blocks)
            for item in each.instructions
        ]
        for position, ((kind, _), each) in enumerate(zip(header.parameters, parameters, strict=True)):
            alone = {"noalias", "dead_on_return"} if each.is_copied else set()
            operations.append(
                Operation(Op.PARAMETER, kind, (), position, each.poison_flags, each.ub_attributes | alone)
            )
        operations += [NOTHING] * (len(model.function.nodes) - len(operations))
        operations = [_whole(each, operations) if each.op in _LIFETIMES else each for each in operations]
        words = {each.name for each in header.attributes}
        if "presplitcoroutine" in words:
            self._obstacle = "a coroutine may go on in another thread, which declsched does not model"
        elif "gc" in words and any(_sees_addresses(item) for item in model.items):
            self._obstacle = "a collector may move its objects, which declsched does not model"
        passing = self._result.passing, tuple(each.passing for each in parameters)
        personality = tuple(word for word in header.rest if word[0] == "@")
        kinds = header.result, *(kind for kind, _ in header.parameters)
        return Semantics(
            operations,
            (kinds, convention(header.leading), passing, fixed, personality),
            frozenset(
                {
                    *ub_attributes,
                    *(("result", each) for each in self._result.poison_flags | self._result.ub_attributes),
                }
            ),
            has_poison=True,
            is_internal=header.has(frozenset({"private", "internal"})),
            is_big_endian=self._module.types.is_big_endian,
            obstacle=self._obstacle,
        )

    def _declare_scopes(self) -> None:
        blocks, in_loops = self._model.function.blocks, None
        members = [
            (item, found[1])
            for item in self._model.items
            if "!alias." in item.code and (found := _SCOPE_LIST.search(item.code))
        ]
        if not members:
            return
        self._scopes.inhabited.update(
            scope for _, listed in members for scope in self._module.metadata.fields(listed)
        )
        for index, block in enumerate(self._model.text.blocks):
            for item in block.instructions:
                if item.op == "call" and (found := _SCOPE_DECLARATION.search(item.code)):
                    if in_loops is None:
                        parts = strong_components(range(len(blocks)), lambda each: blocks[each].succs)
                        in_loops = {
                            each
                            for part in parts
                            for each in part
                            if len(part) > 1 or each in blocks[each].succs
                        }
                    self._scopes.declare(found[1], index in in_loops)
        # Loads come and go, so the others set the order.
        for _, listed in sorted(members, key=lambda each: each[0].op == "load"):
            self._scopes.declare(listed, is_in_loop=False)

    def _operation(self, item: Item, block: int) -> Operation:
        if is_debug(item):
            return NOTHING
        code, pairs = item.code[item.operands_start :], []
        if "!" in code and (first := _ATTACHMENT.search(code, code.rfind('"') + 1)):
            code, pairs = code[: first.start()], _ATTACHMENT.findall(code, first.start())
        try:
            tokens = Tokens(code)
            operation = self._read(item, tokens, block)
            if tokens.peek() != END:
                raise NotUnderstood
            pairs = [pair for pair in pairs if pair[0] != "dbg"]
            return self._with_metadata(operation, tuple(pairs)) if pairs else operation
        except FAILURES:
            self._obstacle = self._obstacle or f"declsched does not understand '{clipped(item.code.strip())}'"
            return self._unread(item)

    def _unread(self, item: Item) -> Operation:
        values, code = (
            self._model.values,
            _ATTACHMENT.sub(r", !\1", re.sub(r",\s*!dbg\s+!\d+", "", item.code)),
        )
        operands = [values[name] for name in locals_in(code[item.operands_start :]) if name in values]
        return unknown(ANY, operands, " ".join(respelled(code, {str(item.result): "%"}).split()))

    def _with_metadata(self, operation: Operation, pairs: tuple[tuple[str, str], ...]) -> Operation:
        key = pairs, operation.type.lane.bits
        if key not in self._attached:
            self._attached[key] = self._module.metadata.attached(*key, self._scopes)
        poison_flags, ub_attributes, access = self._attached[key]
        return operation._replace(
            poison_flags=operation.poison_flags | poison_flags,
            ub_attributes=operation.ub_attributes | ub_attributes,
            access=access._replace(align=operation.access.align, tag=access.tag or operation.access.tag),
        )

    def _read(self, item: Item, tokens: Tokens, block: int) -> Operation:
        name = item.op
        if name in ("load", "store"):
            return self._access(name, tokens)
        if name == "br":
            return self._branch(tokens)
        if name in ("call", "invoke", "callbr"):
            marker = _MARKER.search(item.code, 0, item.operands_start)
            call = self._calls.read(tokens, self._values, marker[1] if marker else "")
            if name == "callbr":
                tokens.at = len(tokens.words) - 1
                return unknown(call.type, call.operands, call.detail)._replace(
                    ub_attributes=call.ub_attributes
                )
            return call if name == "call" else self._invoke(call, tokens, block)
        if name == "phi":
            return self._phi(tokens)
        if name == "alloca":
            return self._alloca(item, tokens, block)
        if name == "switch":
            return self._switch(tokens)
        if name == "ret":
            operands = (
                () if tokens.words == ["void", END] and tokens.take() else (self._values.typed(tokens)[1],)
            )
            claims = self._result.poison_flags | self._result.ub_attributes
            return Operation(
                Op.RETURN, VOID, operands, ub_attributes=frozenset(("operand", 0, each) for each in claims)
            )
        if name in ("resume", "unreachable"):
            return Operation(Op(name), VOID, (self._values.typed(tokens)[1],) if name == "resume" else ())
        if name == "landingpad":
            kind = self._module.types.read(tokens).type
            tokens.at = len(tokens.words) - 1  # its clauses belong to the invokes that lead here
            return Operation(Op.CAUGHT, kind)
        return self._values.computed(name, tokens) or self._rare(name, tokens)

    def _access(self, name: str, tokens: Tokens) -> Operation:
        words, values = tokens.among(_ORDERED), self._values
        layout = self._module.types.read(tokens)
        kind, stored = layout.type, (values.value(tokens, layout.type),) if name == "store" else ()
        tokens.expect(",")
        operands = values.typed(tokens)[1], *stored
        while tokens.peek() not in (",", END):
            words.append(tokens.take())
        align = tokens.number() if tokens.skip(",") and tokens.skip("align") else layout.align
        if layout.stride == UNSIZED:
            raise NotUnderstood
        if words or (kind.kind is Kind.VECTOR and kind.lane.bits % 8):
            return _ordered(
                VOID if stored else kind, operands, (name, kind, *words), is_store=bool(stored)
            )._replace(access=Access(align))
        return Operation(Op.STORE if stored else Op.LOAD, kind, operands, access=Access(align))

    def _branch(self, tokens: Tokens) -> Operation:
        condition = () if tokens.peek() == "label" else (self._values.typed(tokens)[1],)
        if tokens.words.count("label") != 1 + len(condition):
            raise NotUnderstood
        tokens.at = len(tokens.words) - 1
        return Operation(Op.BRANCH if condition else Op.JUMP, VOID, condition)

    def _switch(self, tokens: Tokens) -> Operation:
        value, labels = self._values.typed(tokens)[1], []
        tokens.at = tokens.words.index("[", tokens.at) + 1
        while not tokens.skip("]"):
            label = self._values.typed(tokens)[1]
            if isinstance(label, int) or label.op is not Op.CONSTANT:
                raise NotUnderstood
            labels.append(label.detail)
            tokens.expect(",")
            tokens.expect("label")
            tokens.take()
        return Operation(Op.SWITCH, VOID, (value,), tuple(labels))

    def _phi(self, tokens: Tokens) -> Operation:
        poison_flags, kind, incoming = (
            flags(tokens),
            self._module.types.read(tokens).type,
            dict[int, Operand](),
        )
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
        align = layout.align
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
        if (
            block == ENTRY
            and not isinstance(count, int)
            and count.op is Op.CONSTANT
            and not self._saves_the_stack
        ):
            return Operation(
                Op.ADDRESS,
                kind,
                (),
                Object(str(item.result), Storage.LOCAL, layout.stride * count.detail, align),
            )
        return Operation(Op.ALLOCATE, kind, (count,), (layout.stride, align))

    @cached_property
    def _saves_the_stack(self) -> bool:
        """Whether the entry block has saved the stack above an alloca, whose life a restore would then end."""
        items = self._model.text.blocks[ENTRY].instructions
        last = max(at for at, item in enumerate(items) if item.op == "alloca")
        return any("@llvm.stacksave" in item.code for item in items[:last])

    def _invoke(self, call: Operation, tokens: Tokens, block: int) -> Operation:
        tokens.expect("to")
        tokens.at = len(tokens.words) - 1
        if call.op is not Op.OPAQUE:
            raise NotUnderstood
        pad = self._model.text.blocks[self._model.function.blocks[block].succs[1]]
        item = next(each for each in pad.instructions if each.op != "phi" and not is_debug(each))
        clauses = Tokens(_ATTACHMENT.sub("", item.code[item.operands_start :]))
        if item.op == "landingpad":
            self._module.types.read(clauses)
        # A pad that only cleans up catches nothing, so it does not change what a throw does.
        caught = tuple(clauses.words[clauses.at : -1]) if item.op == "landingpad" else (item.op,)
        detail = call.detail if caught == ("cleanup",) else (*call.detail, caught)
        writes = call.writes | (ModRef.HIDDEN if call.traits & Trait.EXITS else ModRef.NONE)
        return call._replace(detail=detail, traits=call.traits | Trait.INVOKES, writes=writes)

    def _rare(self, name: str, tokens: Tokens) -> Operation:
        """Atomics, funclets and the like: their operands, and the other words as they stand."""
        if name not in (*_PADS, "atomicrmw", "cmpxchg", "fence", "va_arg", "indirectbr"):
            raise NotUnderstood
        words, kinds, operands = list[Hashable]([name]), list[Type](), list[Operand]()
        while (word := tokens.peek()) != END:
            if word == "label":
                tokens.take()
                words.append(tokens.take() if name == "indirectbr" else word * bool(tokens.take()))
            elif word in self._model.values:
                operands.append(self._model.values[tokens.take()])
            elif word != "[" and tokens.is_at_type():
                kinds.append(self._module.types.read(tokens).type)
                if tokens.peek() != END:
                    operands.append(self._values.value(tokens, kinds[-1]))
            else:
                words.append(tokens.take())
        detail = *words, *kinds
        if name == "atomicrmw" or name == "cmpxchg":
            kind = kinds[1] if name == "atomicrmw" else types.struct([kinds[1], BOOL])
            return _ordered(kind, tuple(operands), detail, is_store=True)
        kind = kinds[-1] if name == "va_arg" else _UNSEEN if name in _PADS else VOID
        return unknown(kind, operands, detail)


def _sees_addresses(item: Item) -> bool:
    is_cast = item.op in ("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
    return is_cast or "@llvm.experimental.gc.statepoint" in item.code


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
    for _ in range(3):  # up to LLVM 14, a cast stands in between
        if target is marker or target.op is Op.COPY:
            target = operations[target.operands[0]] if isinstance(target.operands[0], int) else NOTHING
    if target.op is Op.ADDRESS and (marker.detail is None or marker.detail >= target.detail.size):
        return marker._replace(detail=None)
    traits = Trait.TRAPS | Trait.FREES | Trait.HANGS | Trait.KNOWN
    detail, first = (marker.op, marker.detail), frozenset({0})
    return Operation(
        Op.OPAQUE, VOID, marker.operands, detail, traits=traits, writes=ModRef.ARGUMENTS, borrowed=first
    )
