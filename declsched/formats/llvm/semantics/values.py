"""Constants, and the instructions that only compute. The two share their syntax.

Both are parsed by recursive descent into `Operation`s, and a constant expression nests in its user's operands. Some
spellings are made one: `a > b` is `b < a`, an fcmp is the set of outcomes on which it is true, and a getelementptr is a
base with a stride for each index. What the model has no operation for is OPAQUE, or raises `NotUnderstood`.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Hashable, Mapping

from declsched.formats.llvm.semantics.layout import UNSIZED, Layout, Types
from declsched.formats.llvm.tokens import NotUnderstood, Tokens, unescaped
from declsched.ir import types as types
from declsched.ir.semantics import DIVISIONS, NO_CLAIMS, Claims, Op, Operand, Operation, Step, Trait, constant
from declsched.ir.types import BOOL, Kind, Type

FAST_MATH = frozenset("nnan ninf nsz arcp contract afn reassoc".split())
_FLAGS = FAST_MATH | frozenset("nsw nuw exact disjoint nneg samesign inbounds nusw fast".split())
_BINARY = {
    name: Op(name)
    for name in "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv".split()
}
_CASTS = {"zext": Op.ZEXT, "sext": Op.SEXT, "trunc": Op.TRUNC, "bitcast": Op.BITCAST}
_CONVERSIONS = {
    "fptrunc": False,
    "fpext": False,
    "fptoui": False,
    "uitofp": False,
    "fptosi": True,
    "sitofp": True,
}
_ADDRESS_CASTS = {
    "ptrtoint": Op.TO_INTEGER,
    "ptrtoaddr": Op.OPAQUE,
    "inttoptr": Op.OPAQUE,
    "addrspacecast": Op.OPAQUE,
}
_GREATER = {"ugt": "ult", "uge": "ule", "sgt": "slt", "sge": "sle"}
_OUTCOMES = {"eq": "=", "gt": ">", "ge": "=>", "lt": "<", "le": "<=", "ne": "<>"}
_WHOLE_OUTCOMES = {"false": "", "true": "<=>?", "ord": "<=>", "uno": "?"}
_PACKINGS = {16: "<e", 32: "<f", 64: "<d"}
_FRACTION_BITS = {32: 23, 64: 52}
_SINGLE_EXPONENT = 0xFF << 23
_DIGITS_OF_A_HALF = 16  # of a float of 128 bits
_COMPOSITES = frozenset("extractvalue insertvalue extractelement insertelement shufflevector".split())
_INDEX = types.integer(64)


def flags(tokens: Tokens) -> Claims:
    found = set[Hashable](tokens.among(_FLAGS))
    if not found:
        return NO_CLAIMS
    if "fast" in found:
        found = found - {"fast"} | FAST_MATH
    if "inbounds" in found:
        found.add("nusw")
    return frozenset(found)


def _inexact(poison_flags: Claims) -> Trait:
    return Trait.KNOWN if poison_flags & FAST_MATH else Trait.NONE


class Values:
    """`nodes` has the local values in scope."""

    def __init__(self, kinds: Types, address: Callable[[str], Operation], nodes: Mapping[str, int]) -> None:
        self.types, self._address, self._nodes = kinds, address, nodes
        self._scalars: dict[tuple[str, Type], Operation] = {}

    def typed(self, tokens: Tokens) -> tuple[Type, Operand]:
        kind = self.types.read(tokens).type
        return kind, self.value(tokens, kind)

    def listed(self, tokens: Tokens) -> list[tuple[Type, Operand]]:
        """Up to the first comma that no typed value follows."""
        found = [self.typed(tokens)]
        while tokens.skip(","):
            if tokens.peek() == "inrange":
                raise NotUnderstood
            if not tokens.is_at_type():
                tokens.at -= 1
                break
            found.append(self.typed(tokens))
        return found

    def value(self, tokens: Tokens, kind: Type) -> Operand:
        word = tokens.take()
        if word[0] == "%":
            return self._nodes[word]
        if word[0] == "@":
            return self._address(word)
        if known := self._scalars.get((word, kind)):
            return known
        if scalar := _scalar(word, kind):
            return self._scalars.setdefault((word, kind), scalar)
        if word in ("[", "{", "<"):
            return self._aggregate(tokens, word, kind)
        if word.startswith('c"'):
            return Operation(Op.BUILD, kind, tuple(map(self._byte, unescaped(word[2:-1]))))
        if word == "splat":
            tokens.expect("(")
            _, lane = self.typed(tokens)
            tokens.expect(")")
            return Operation(Op.BUILD, kind, (lane,) * kind.count)
        if word in ("dso_local_equivalent", "no_cfi"):
            return Operation(Op.OPAQUE, kind, (self.value(tokens, kind),), word, traits=Trait.KNOWN)
        if word == "blockaddress":
            function, _, block = tokens.group()
            detail = word, self._address(function).detail, block
            return Operation(Op.OPAQUE, kind, (), detail, traits=Trait.KNOWN)
        expression = self.computed(word, tokens, is_constant=True)
        if expression is None or expression.op in DIVISIONS:
            raise NotUnderstood
        tokens.expect(")")
        return expression

    def _byte(self, byte: int) -> Operation:
        kind = types.integer(8)
        key = str(byte), kind
        return self._scalars.get(key) or self._scalars.setdefault(key, constant(kind, byte))

    def _aggregate(self, tokens: Tokens, opener: str, kind: Type) -> Operation:
        closers = "}>" if opener == "<" and tokens.skip("{") else {"[": "]", "{": "}", "<": ">"}[opener]
        parts = [] if tokens.peek() == closers[0] else self.listed(tokens)
        for closer in closers:
            tokens.expect(closer)
        return Operation(Op.BUILD, kind, tuple(value for _, value in parts))

    def computed(self, name: str, tokens: Tokens, is_constant: bool = False) -> Operation | None:
        """None if the instruction does more than compute."""
        poison_flags = flags(tokens)
        predicate = tokens.take() if name in ("icmp", "fcmp") else ""
        if is_constant:
            if tokens.skip("inrange"):
                poison_flags |= {("inrange", *tokens.group())}
            tokens.expect("(")
        if name == "getelementptr":
            return self._offset(tokens, poison_flags)
        if name in _BINARY or predicate or name == "frem":
            kind, left = self.typed(tokens)
            tokens.expect(",")
            operands = left, self.typed(tokens)[1] if is_constant else self.value(tokens, kind)
            if predicate:
                return _comparison(name, predicate, kind, operands, poison_flags)
            return _binary(name, kind, operands, poison_flags)
        if name in _CASTS or name in _CONVERSIONS or name in _ADDRESS_CASTS:
            source, operand = self.typed(tokens)
            tokens.expect("to")
            return _cast(name, source, operand, self.types.read(tokens).type, poison_flags)
        if name in ("select", "freeze", "fneg"):
            kinds, values = zip(*self.listed(tokens), strict=True)
            if len(values) != (3 if name == "select" else 1):
                raise NotUnderstood
            return Operation(Op(name), kinds[-1], values, None, poison_flags, traits=_inexact(poison_flags))
        if poison_flags:
            raise NotUnderstood
        return self._composite(name, tokens) if name in _COMPOSITES else None

    def _offset(self, tokens: Tokens, poison_flags: Claims) -> Operation:
        source = self.types.read(tokens)
        tokens.expect(",")
        listed = self.listed(tokens)
        (kind, base), *indices = listed
        if source.stride == UNSIZED and indices:
            raise NotUnderstood
        lanes = max(operand_kind.count for operand_kind, _ in listed)
        if lanes or not self.types.has_plain_offsets(kind):
            detail = "getelementptr", source.type, source.stride
            result = types.vector(kind.lane, lanes) if lanes else kind
            operands = tuple(operand for _, operand in listed)
            return Operation(Op.OPAQUE, result, operands, detail, poison_flags, traits=Trait.KNOWN)
        offsets, steps = _steps(source, indices, kind.bits)
        return Operation(Op.OFFSET, kind, (base, *offsets), tuple(steps), poison_flags)

    def _composite(self, name: str, tokens: Tokens) -> Operation:
        kinds, values = zip(*self.listed(tokens), strict=True)
        if name == "shufflevector":
            left, right, mask = values
            parts = mask.operands if mask.op is Op.BUILD else [mask] * kinds[-1].count
            lanes = tuple(map(_lane, parts))
            return Operation(Op.SHUFFLE, types.vector(kinds[0].lane, len(lanes)), (left, right), lanes)
        path, kind, is_insert = [], kinds[0], name.startswith("insert")
        if name.endswith("element"):
            *values, index = values
            if isinstance(index, int) or index.op is not Op.CONSTANT or index.detail >= kind.count:
                result = kind if is_insert else kind.lane
                return Operation(Op.OPAQUE, result, (*values, index), name, traits=Trait.KNOWN)
            path.append(index.detail)
        while tokens.peek() == "," and tokens.words[tokens.at + 1].isdecimal():
            tokens.take()
            path.append(tokens.number())
        if is_insert:
            return Operation(Op.INSERT, kind, tuple(values), tuple(path))
        for step in path:
            kind = kind.part(step)
        return Operation(Op.EXTRACT, kind, tuple(values), tuple(path))


def _lane(part: Operation) -> int:
    """Of a shuffle's mask."""
    if part.op not in (Op.CONSTANT, Op.UNDEFINED, Op.POISON):
        raise NotUnderstood
    return int(part.detail) if part.op is Op.CONSTANT else -1


def _steps(
    source: Layout, indices: list[tuple[Type, Operand]], bits: int
) -> tuple[list[Operand], list[Step]]:
    """Of a getelementptr whose pointers have that many bits."""
    offsets, steps, within = list[Operand](), list[Step](), None
    for width, index in indices:
        number = index.detail if isinstance(index, Operation) and index.op is Op.CONSTANT else None
        if within is not None and within.kind is Kind.STRUCT:
            if number is None:
                raise NotUnderstood
            offset, within = within.offsets[number], within.parts[number]
            # An index that leads nowhere is kept, since under `inbounds` it matters whether it is zero.
            index, stride = constant(_INDEX, offset or number), int(offset > 0 or number == 0)
        elif within is None:
            stride, within = source.stride, source.type
        elif within.lane is not within and within.lane.bits % 8:
            raise NotUnderstood
        else:
            stride, within = within.offsets[0], within.parts[0]
        # A wider index is cut down, which the flags may forbid.
        if width.bits > bits and (number is None or (number + (1 << bits - 1)) % (1 << width.bits) >> bits):
            raise NotUnderstood
        offsets.append(index)
        steps.append(Step(stride))
    return offsets, steps


def _binary(name: str, kind: Type, operands: tuple[Operand, Operand], poison_flags: Claims) -> Operation:
    if name == "frem":
        return Operation(Op.OPAQUE, kind, operands, name, poison_flags, traits=Trait.KNOWN)
    return Operation(_BINARY[name], kind, operands, None, poison_flags, traits=_inexact(poison_flags))


def _scalar(word: str, kind: Type) -> Operation | None:
    if word in ("undef", "poison"):
        return Operation(Op.UNDEFINED if word == "undef" else Op.POISON, kind)
    if word in ("zeroinitializer", "null", "none", "false", "true"):
        return constant(kind, int(word == "true"))
    if word[0] not in "+-0123456789":
        return None
    if kind.kind is Kind.INTEGER:
        return constant(kind, int(word))
    if kind.kind is not Kind.FLOAT:
        raise NotUnderstood
    return _hexadecimal(word.removeprefix("0x"), kind) if word.startswith("0x") else _float(float(word), kind)


def _hexadecimal(digits: str, kind: Type) -> Operation:
    """A letter says that the digits are the type's own bits. Without one they are those of a double."""
    letter, rest = digits[0], digits[1:]
    if letter in "LM":  # the low half comes first
        if len(rest) != 2 * _DIGITS_OF_A_HALF:
            raise NotUnderstood
        return constant(kind, int(rest[_DIGITS_OF_A_HALF:] + rest[:_DIGITS_OF_A_HALF], 16))
    if letter in "KHR":
        return constant(kind, int(rest, 16))
    bits = int(digits, 16)
    if kind.bits == 64:
        return constant(kind, bits)
    (number,) = struct.unpack("<d", bits.to_bytes(8, "little"))
    if not math.isnan(number):
        return _float(number, kind)
    if kind.bits != 32:
        raise NotUnderstood
    sign, payload = bits >> 63, bits >> _FRACTION_BITS[64] - _FRACTION_BITS[32]
    return constant(kind, sign << 31 | _SINGLE_EXPONENT | payload % (1 << _FRACTION_BITS[32]))


def _float(number: float, kind: Type) -> Operation:
    if math.isnan(number):  # its payload is spelled in a way that Python does not read
        raise NotUnderstood
    if kind.name:
        return Operation(Op.OPAQUE, kind, (), number.hex(), traits=Trait.KNOWN)
    return constant(kind, int.from_bytes(struct.pack(_PACKINGS[kind.bits], number), "little"))


def _comparison(
    name: str, predicate: str, kind: Type, operands: tuple[Operand, Operand], poison_flags: Claims
) -> Operation:
    result = types.vector(BOOL, kind.count) if kind.kind is Kind.VECTOR else BOOL
    if name == "icmp":
        op = Op(_GREATER.get(predicate, predicate))
        return Operation(
            op, result, operands[::-1] if predicate in _GREATER else operands, None, poison_flags
        )
    outcomes = _WHOLE_OUTCOMES.get(predicate)
    if outcomes is None:
        outcomes = _OUTCOMES[predicate[1:]] + {"o": "", "u": "?"}[predicate[0]]
    return Operation(Op.FCMP, result, operands, outcomes, poison_flags, traits=_inexact(poison_flags))


def _cast(name: str, source: Type, operand: Operand, kind: Type, poison_flags: Claims) -> Operation:
    if name == "bitcast" and source is kind:
        return Operation(Op.COPY, kind, (operand,))
    if name in _CONVERSIONS:
        return Operation(
            Op.CONVERT, kind, (operand,), _CONVERSIONS[name], poison_flags, traits=_inexact(poison_flags)
        )
    if name in _CASTS:
        return Operation(_CASTS[name], kind, (operand,), None, poison_flags)
    return Operation(_ADDRESS_CASTS[name], kind, (operand,), name, poison_flags, traits=Trait.KNOWN)
