"""The instructions without effects whose results the model can compute. Ill-typed ones stay opaque.

`computed` matches on the name and on the types of the operands. Some spellings are made one: `a > b` is `b < a`, a
negation is a subtraction or an XOR, and a shuffle or a vector's constructor is a BUILD of single lanes.
"""

from __future__ import annotations

from collections.abc import Sequence

from declsched.ir import types as types
from declsched.ir.semantics import Op, Operand, Operation, Trait, constant
from declsched.ir.types import Kind, Type

# SRem is not among them: in Vulkan it gives poison for a negative operand, unless the device has maintenance8.
_INTEGER = {
    "IAdd": Op.ADD,
    "ISub": Op.SUB,
    "IMul": Op.MUL,
    "UDiv": Op.UDIV,
    "SDiv": Op.SDIV,
    "UMod": Op.UREM,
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
_COMPARISONS = {
    "IEqual": Op.EQ,
    "LogicalEqual": Op.EQ,
    "INotEqual": Op.NE,
    "LogicalNotEqual": Op.NE,
    "ULessThan": Op.ULT,
    "ULessThanEqual": Op.ULE,
    "SLessThan": Op.SLT,
    "SLessThanEqual": Op.SLE,
}
_REVERSED_COMPARISONS = {
    "UGreaterThan": Op.ULT,
    "UGreaterThanEqual": Op.ULE,
    "SGreaterThan": Op.SLT,
    "SGreaterThanEqual": Op.SLE,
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
    **{f"FOrd{name}": outcomes for name, outcomes in _OUTCOMES.items()},
    **{f"FUnord{name}": f"{outcomes}?" for name, outcomes in _OUTCOMES.items()},
}
_CONVERSIONS = {
    "ConvertSToF": (Kind.INTEGER, Kind.FLOAT),
    "ConvertUToF": (Kind.INTEGER, Kind.FLOAT),
    "ConvertFToS": (Kind.FLOAT, Kind.INTEGER),
    "ConvertFToU": (Kind.FLOAT, Kind.INTEGER),
    "FConvert": (Kind.FLOAT, Kind.FLOAT),
}
_SIGNED_CONVERSIONS = ("ConvertSToF", "ConvertFToS")
_NUMBERS = (Kind.INTEGER, Kind.FLOAT)
_UNDEFINED_LANE = 2**32 - 1


def _splat(kind: Type, bits: int) -> Operation:
    one = constant(kind.lane, bits)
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
    match name, list(kinds):
        case "CompositeExtract", [whole] if _part(whole, literals) is kind:
            return Operation(Op.EXTRACT, kind, operands, literals)
        case "CompositeInsert", [part, whole] if whole is kind and _part(kind, literals) is part:
            return Operation(Op.INSERT, kind, operands[::-1], literals)
        case "VectorShuffle", _:
            return _shuffled(kind, _all_lanes(kind, operands, kinds), literals)
        case _ if literals:
            return None
        case "CompositeConstruct", _:
            return _constructed(kind, operands, kinds)
        case "Undef", []:
            return Operation(Op.UNDEFINED, kind)
        case "Select", [condition, one, other] if one is other is kind:
            fits = condition in (types.BOOL, _booleans_like(kind))
            return Operation(Op.SELECT, kind, operands) if fits else None
        case _, [given] if given is kind:
            return _unary(name, kind, operands[0])
        case _, [given]:
            return _converted(name, kind, operands[0], given)
        case _, [left, right] if left is right:
            return _binary(name, kind, operands, left)
    return None


def _binary(name: str, kind: Type, operands: tuple[Operand, ...], given: Type) -> Operation | None:
    lane, is_test = given.lane.kind, kind is _booleans_like(given)
    if kind is given and lane is Kind.INTEGER and name in _INTEGER:
        return Operation(_INTEGER[name], kind, operands)
    if kind is given and lane is Kind.FLOAT and name in _FLOAT:
        return Operation(_FLOAT[name], kind, operands, traits=Trait.KNOWN)  # shaders may be reassociated
    if is_test and lane is Kind.INTEGER and name in _COMPARISONS:
        return Operation(_COMPARISONS[name], kind, operands)
    if is_test and lane is Kind.INTEGER and name in _REVERSED_COMPARISONS:
        return Operation(_REVERSED_COMPARISONS[name], kind, operands[::-1])
    if is_test and lane is Kind.FLOAT and name in _FLOAT_COMPARISONS:
        return Operation(Op.FCMP, kind, operands, _FLOAT_COMPARISONS[name])
    return None


def _unary(name: str, kind: Type, value: Operand) -> Operation | None:
    match name, kind.lane.kind:
        case ("CopyObject" | "CopyLogical", _) | ("Bitcast", Kind.INTEGER | Kind.FLOAT):
            return Operation(Op.COPY, kind, (value,))
        case "Not" | "LogicalNot", Kind.INTEGER:
            return Operation(Op.XOR, kind, (value, _splat(kind, -1)))
        case "SNegate", Kind.INTEGER:
            return Operation(Op.SUB, kind, (_splat(kind, 0), value))
        case "FNegate", Kind.FLOAT:
            return Operation(Op.FNEG, kind, (value,), traits=Trait.KNOWN)
    return None


def _converted(name: str, kind: Type, value: Operand, given: Type) -> Operation | None:
    source, target = given.lane, kind.lane
    if source.kind not in _NUMBERS or target.kind not in _NUMBERS:
        return None
    if name in ("Any", "All") and source is kind is types.BOOL and given.count > 1:
        return _reduced(Op.OR if name == "Any" else Op.AND, _lanes(value, given))
    if name == "Bitcast" and kind.size == given.size and types.BOOL not in (source, target):
        return Operation(Op.BITCAST, kind, (value,))
    if kind.count != given.count:
        return None
    if name in ("UConvert", "SConvert") and source.kind is target.kind is Kind.INTEGER:
        widened = Op.ZEXT if name == "UConvert" else Op.SEXT
        return Operation(Op.TRUNC if target.bits < source.bits else widened, kind, (value,))
    if _CONVERSIONS.get(name) == (source.kind, target.kind):
        return Operation(Op.CONVERT, kind, (value,), name in _SIGNED_CONVERSIONS, traits=Trait.KNOWN)
    return None


def _reduced(op: Op, truths: list[Operand]) -> Operation:
    first, second, *rest = truths
    result = Operation(op, types.BOOL, (first, second))
    for truth in rest:
        result = Operation(op, types.BOOL, (result, truth))
    return result


def _part(kind: Type, path: tuple[int, ...]) -> Type | None:
    for index in path:
        if index >= kind.count:
            return None
        kind = kind.part(index)
    return kind if path else None


def _all_lanes(vector: Type, operands: tuple[Operand, ...], kinds: Sequence[Type]) -> list[Operand]:
    """Those of each operand in turn. None at all, unless they are of the type that the vector holds."""
    lanes: list[Operand] = []
    for operand, kind in zip(operands, kinds, strict=True):
        if vector.kind is not Kind.VECTOR or kind.lane is not vector.lane:
            return []
        lanes += _lanes(operand, kind)
    return lanes


def _shuffled(kind: Type, lanes: list[Operand], choices: tuple[int, ...]) -> Operation | None:
    if not lanes or len(choices) != kind.count:
        return None
    chosen: list[Operand] = []
    for choice in choices:
        if choice == _UNDEFINED_LANE:
            chosen.append(Operation(Op.UNDEFINED, kind.lane))
        elif choice < len(lanes):
            chosen.append(lanes[choice])
        else:
            return None
    return Operation(Op.BUILD, kind, tuple(chosen))


def _constructed(kind: Type, operands: tuple[Operand, ...], kinds: Sequence[Type]) -> Operation | None:
    if kind.kind is Kind.VECTOR:
        lanes = _all_lanes(kind, operands, kinds)
        return Operation(Op.BUILD, kind, tuple(lanes)) if len(lanes) == kind.count else None
    fits = 0 < kind.count == len(kinds) and all(part is kind.part(at) for at, part in enumerate(kinds))
    return Operation(Op.BUILD, kind, operands) if fits else None
