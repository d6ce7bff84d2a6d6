"""The instructions without effects whose results the model can compute. Ill-typed ones stay opaque."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from declsched.ir import types as types
from declsched.ir.semantics import Op, Operand, Operation, Trait, constant
from declsched.ir.types import Kind, Type

_INTEGER = {
    "IAdd": Op.ADD,
    "ISub": Op.SUB,
    "IMul": Op.MUL,
    "UDiv": Op.UDIV,
    "SDiv": Op.SDIV,
    "UMod": Op.UREM,
    "SRem": Op.SREM,
    "ShiftLeftLogical": Op.SHL,
    "ShiftRightLogical": Op.LSHR,
    "ShiftRightArithmetic": Op.ASHR,
    "BitwiseAnd": Op.AND,
    "BitwiseOr": Op.OR,
    "BitwiseXor": Op.XOR,
    "LogicalAnd": Op.AND,
    "LogicalOr": Op.OR,
    **{f"GLSL.std.450 {name}": Op(name.lower()) for name in ("UMin", "UMax", "SMin", "SMax")},
}
_FLOAT = {"FAdd": Op.FADD, "FSub": Op.FSUB, "FMul": Op.FMUL, "FDiv": Op.FDIV}
# Each with whether its operands change places.
_COMPARISONS = {
    **{f"{kind}Equal": (Op.EQ, False) for kind in ("I", "Logical")},
    **{f"{kind}NotEqual": (Op.NE, False) for kind in ("I", "Logical")},
    **{
        f"{sign}{way}Than{equal}": (Op(f"{sign.lower()}l{'e' if equal else 't'}"), way == "Greater")
        for sign in "US"
        for way in ("Less", "Greater")
        for equal in ("", "Equal")
    },
}
_OUTCOMES = {
    "Equal": "=",
    "NotEqual": "<>",
    "LessThan": "<",
    "GreaterThan": ">",
    "LessThanEqual": "<=",
    "GreaterThanEqual": "=>",
}
_FLOAT_COMPARISONS = {
    f"F{order}{name}": outcomes + "?" * (order == "Unord")
    for order in ("Ord", "Unord")
    for name, outcomes in _OUTCOMES.items()
}
# From, to, and whether the integer is signed.
_CONVERSIONS = {
    "ConvertSToF": (Kind.INTEGER, Kind.FLOAT, True),
    "ConvertUToF": (Kind.INTEGER, Kind.FLOAT, False),
    "ConvertFToS": (Kind.FLOAT, Kind.INTEGER, True),
    "ConvertFToU": (Kind.FLOAT, Kind.INTEGER, False),
    "FConvert": (Kind.FLOAT, Kind.FLOAT, False),
}
_NUMBERS = (Kind.INTEGER, Kind.FLOAT)
_UNDEFINED_LANE = 2**32 - 1


def _lane(kind: Type) -> Type:
    return kind.parts[0] if kind.kind is Kind.VECTOR else kind


def _splat(kind: Type, bits: int) -> Operation:
    one = constant(_lane(kind), bits)
    return Operation(Op.BUILD, kind, (one,) * kind.count) if kind.kind is Kind.VECTOR else one


def _booleans_like(kind: Type) -> Type:
    return types.vector(types.BOOL, kind.count) if kind.kind is Kind.VECTOR else types.BOOL


def _lanes(value: Operand, kind: Type) -> list[Operand]:
    if kind.kind is not Kind.VECTOR:
        return [value]
    return [Operation(Op.EXTRACT, kind.parts[0], (value,), (at,)) for at in range(kind.count)]


def computed(
    name: str, kind: Type, operands: tuple[Operand, ...], kinds: Sequence[Type], literals: tuple[int, ...]
) -> Operation | None:
    """`name` lacks its "Op", `kinds` are the types of the operands, and `literals` what follows those."""
    if name.startswith("Composite") or name == "VectorShuffle":
        return _composite(name, kind, operands, kinds, literals)
    if literals:
        return None
    if len(operands) == 1:
        return _unary(name, kind, operands[0], kinds[0])
    if len(operands) == 2 and kinds[0] is kinds[1]:
        return _binary(name, kind, operands, kinds[0])
    if (
        name == "Select"
        and list(kinds[1:]) == [kind, kind]
        and kinds[0] in (types.BOOL, _booleans_like(kind))
    ):
        return Operation(Op.SELECT, kind, operands)
    return Operation(Op.UNDEFINED, kind) if name == "Undef" else None


def _binary(name: str, kind: Type, operands: tuple[Operand, ...], given: Type) -> Operation | None:
    lane = _lane(given).kind
    if kind is given and lane is Kind.INTEGER and name in _INTEGER:
        return Operation(_INTEGER[name], kind, operands)
    if kind is given and lane is Kind.FLOAT and name in _FLOAT:
        return Operation(_FLOAT[name], kind, operands, traits=Trait.KNOWN)  # shaders may be reassociated
    if kind is _booleans_like(given) and lane is Kind.INTEGER and name in _COMPARISONS:
        op, is_reversed = _COMPARISONS[name]
        return Operation(op, kind, operands[::-1] if is_reversed else operands)
    if kind is _booleans_like(given) and lane is Kind.FLOAT and name in _FLOAT_COMPARISONS:
        return Operation(Op.FCMP, kind, operands, _FLOAT_COMPARISONS[name])
    return None


def _unary(name: str, kind: Type, value: Operand, given: Type) -> Operation | None:
    source, target = _lane(given), _lane(kind)
    if kind is given:
        if name in ("CopyObject", "CopyLogical") or (name == "Bitcast" and source.kind in _NUMBERS):
            return Operation(Op.COPY, kind, (value,))
        if name in ("Not", "LogicalNot") and source.kind is Kind.INTEGER:
            return Operation(Op.XOR, kind, (value, _splat(kind, -1)))
        if name == "SNegate" and source.kind is Kind.INTEGER:
            return Operation(Op.SUB, kind, (_splat(kind, 0), value))
        if name == "FNegate" and source.kind is Kind.FLOAT:
            return Operation(Op.FNEG, kind, (value,), traits=Trait.KNOWN)
        return None
    if source.kind not in _NUMBERS or target.kind not in _NUMBERS:
        return None
    if name in ("Any", "All") and source is kind is types.BOOL and given.count > 1:
        op = Op.OR if name == "Any" else Op.AND
        first, second, *rest = _lanes(value, given)
        return reduce(
            lambda so_far, lane: Operation(op, kind, (so_far, lane)),
            rest,
            Operation(op, kind, (first, second)),
        )
    if name == "Bitcast" and kind.size == given.size and types.BOOL not in (source, target):
        return Operation(Op.BITCAST, kind, (value,))
    if kind.count != given.count:
        return None
    if name in ("UConvert", "SConvert") and source.kind is target.kind is Kind.INTEGER:
        widened = Op.ZEXT if name == "UConvert" else Op.SEXT
        return Operation(Op.TRUNC if target.bits < source.bits else widened, kind, (value,))
    if name in _CONVERSIONS and _CONVERSIONS[name][:2] == (source.kind, target.kind):
        return Operation(Op.CONVERT, kind, (value,), _CONVERSIONS[name][2], traits=Trait.KNOWN)
    return None


def _part(kind: Type, path: tuple[int, ...]) -> Type | None:
    for index in path:
        if index >= kind.count:
            return None
        kind = kind.part(index)
    return kind if path else None


def _composite(
    name: str, kind: Type, operands: tuple[Operand, ...], kinds: Sequence[Type], literals: tuple[int, ...]
) -> Operation | None:
    if name == "CompositeExtract" and len(kinds) == 1 and _part(kinds[0], literals) is kind:
        return Operation(Op.EXTRACT, kind, operands, literals)
    if (
        name == "CompositeInsert"
        and len(kinds) == 2
        and kinds[1] is kind
        and _part(kind, literals) is kinds[0]
    ):
        return Operation(Op.INSERT, kind, operands[::-1], literals)
    is_of_lanes = kind.kind is Kind.VECTOR and all(_lane(each) is kind.parts[0] for each in kinds)
    lanes = (
        [lane for pair in zip(operands, kinds, strict=True) for lane in _lanes(*pair)] if is_of_lanes else []
    )
    if name == "VectorShuffle" and is_of_lanes and len(literals) == kind.count:
        if any(len(lanes) <= at != _UNDEFINED_LANE for at in literals):
            return None
        undefined = Operation(Op.UNDEFINED, kind.parts[0])
        return Operation(
            Op.BUILD, kind, tuple(lanes[at] if at < len(lanes) else undefined for at in literals)
        )
    if name != "CompositeConstruct" or literals:
        return None
    if is_of_lanes:
        return Operation(Op.BUILD, kind, tuple(lanes)) if len(lanes) == kind.count else None
    fits = 0 < kind.count == len(kinds) and all(each is kind.part(at) for at, each in enumerate(kinds))
    return Operation(Op.BUILD, kind, operands) if fits else None
