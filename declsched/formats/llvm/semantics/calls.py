"""What a call may do, by its own attributes and those of its callee."""

from __future__ import annotations

import re
from collections.abc import Hashable

from declsched.formats.llvm.purity import _SPECULATABLE_INTRINSIC
from declsched.formats.llvm.semantics.claims import OfValue, of_value, reaches
from declsched.formats.llvm.semantics.layout import Layout
from declsched.formats.llvm.semantics.module import Module
from declsched.formats.llvm.semantics.tokens import Attribute, NotUnderstood, Tokens
from declsched.formats.llvm.semantics.values import Values, flags
from declsched.ir.semantics import Access, Claims, ModRef, Op, Operand, Operation, Trait
from declsched.ir.types import VOID, Kind, Type

# Functions of the C and C++ libraries that LLVM rewrites into others, or folds.
_LIBRARY = re.compile(
    r"""@( _* (mem|str|stp|wcs|wmem|ato|is|to|ffs|fls|cxa_atexit|cxa_guard|rust_) \w* | \w* (printf|alloc|free|_chk|memalign) \w*
    | b(copy|zero|cmp) | f?put(s|c|char)\w* | f(write|read|gets|getc)\w* | _?(at)?exit | l{0,2}abs | _Z[nd][wla]\w+
    | _* (a?(sin|cos|tan)h? | atan2 | sincos | (sin|cos)pi | exp\w* | log\w* | ilogb | pow | sqrt | cbrt | [cf]abs | f(mod|min|max|dim)
         | floor | ceil | trunc | l*(round|rint)\w* | nearbyint | ldexp | frexp | scalbl?n | copysign | rem(ainder|quo)
         | erf | hypot | nan | next\w+ | [lt]gamma) [fl]? (_finite)? )""",
    re.VERBOSE,
)
# LLVM takes these to touch no memory that the program can see, whatever their attributes say.
_ALLOCATOR = re.compile(r"@(_Zn[wa][jm](St11align_val_t)?(RKSt9nothrow_t)?|[mc]alloc)")
_EXTREMES = {"umin": Op.UMIN, "umax": Op.UMAX, "smin": Op.SMIN, "smax": Op.SMAX}
_SAYS_NOTHING = ("@llvm.dbg.", "@llvm.experimental.noalias.scope.decl", "@llvm.donothing")
HINTS = frozenset(
    """alwaysinline cold hot inlinehint minsize noinline nomerge noduplicate optnone optsize uwtable unnamed_addr
    local_unnamed_addr comdat align section partition nonlazybind noredzone ssp sspstrong sspreq""".split()
)
_FIXED = frozenset(
    "convergent strictfp nobuiltin builtin null_pointer_is_valid returns_twice naked gc".split()
)
_LEADING_CLAIMS = re.compile(r"no\w+|align|range|dereferenceable\w*|zeroext|signext|inreg")


def of_result(leading: list[Attribute]) -> OfValue:
    return of_value(each for each in leading if _LEADING_CLAIMS.fullmatch(each.name))


def convention(leading: list[Attribute]) -> frozenset[Attribute]:
    named = (
        each
        for each in leading
        if each.name.endswith(("cc", "_kernel", "_func", "_device")) or each.name.startswith("amdgpu")
    )
    return frozenset(each for each in named if each.name != "ccc")


def of_function(attributes: list[Attribute]) -> tuple[frozenset[Attribute], set[Hashable]]:
    """The attributes that have to stay, and those that are claims."""
    fixed = frozenset(each for each in attributes if each.name in _FIXED or each.name[0] == '"')
    claims = set[Hashable](
        each.name for each in attributes if each not in fixed and each.name not in HINTS and not each.words
    )
    claims.update(
        each
        for each in attributes
        if each not in fixed and each.name not in HINTS and each.words and each.name != "memory"
    )
    reads, writes = reaches(attributes)
    claims.update(("never reads", reach.name) for reach in ModRef if not reach & reads)
    claims.update(("never writes", reach.name) for reach in ModRef if not reach & writes)
    return fixed, claims


class Calls:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._sites: dict[Hashable, Operation] = {}

    def read(self, tokens: Tokens, values: Values, marker: str) -> Operation:
        """From just after `call` or `invoke`. `marker` is `tail` or the like."""
        types, poison_flags = self._module.types, flags(tokens)
        leading, layout = types.attributes(tokens), types.read(tokens)
        name, operands, assembly = tokens.peek(), list[Operand](), tuple[str, ...]()
        if name.startswith(_SAYS_NOTHING):
            tokens.at = len(tokens.words) - 1
            return Operation(Op.NOTHING)
        if name == "asm":
            start, tokens.at = tokens.at, tokens.words.index("(", tokens.at)
            assembly = tuple(tokens.words[start : tokens.at])
        callee = [] if assembly else [values.value(tokens, types.pointer().type)]
        kinds, attributes = self._arguments(tokens, values, operands)
        own = self._module.function_attributes(tokens)
        bundles = []
        if tokens.skip("["):
            while not tokens.skip("]"):
                bundles.append((tokens.take(), len(self._arguments(tokens, values, operands)[0])))
                tokens.skip(",")
        name = name if name[0] == "@" else ""
        if (
            name.startswith("@llvm.")
            and not bundles
            and (known := _intrinsic(name, layout.type, operands, attributes))
        ):
            result = of_result(leading)
            return known._replace(
                poison_flags=result.poison_flags, ub_attributes=known.ub_attributes | result.ub_attributes
            )
        key = (
            name,
            layout,
            tuple(kinds),
            tuple(leading),
            tuple(attributes),
            tuple(own),
            tuple(bundles),
            assembly,
            marker,
        )
        if key not in self._sites:
            self._sites[key] = self._site(*key)
        site = self._sites[key]
        return site._replace(operands=(*operands, *callee), poison_flags=site.poison_flags | poison_flags)

    def _arguments(
        self, tokens: Tokens, values: Values, operands: list[Operand]
    ) -> tuple[list[Type], list[tuple[Attribute, ...]]]:
        kinds, attributes = [], []
        tokens.expect("(")
        while not tokens.skip(")"):
            is_metadata = tokens.peek() == "metadata"
            kinds.append(self._module.types.read(tokens).type)
            attributes.append(tuple(self._module.types.attributes(tokens)))
            if is_metadata:
                word = tokens.take()
                key = word if word.startswith('!"') else self._module.metadata.key(word)
                operands.append(Operation(Op.OPAQUE, kinds[-1], (), key))
            else:
                operands.append(values.value(tokens, kinds[-1]))
            tokens.skip(",")
        return kinds, attributes

    def _site(
        self,
        name: str,
        layout: Layout,
        kinds: tuple[Type, ...],
        leading: tuple[Attribute, ...],
        arguments: tuple[tuple[Attribute, ...], ...],
        own: tuple[Attribute, ...],
        bundles: tuple[tuple[str, int], ...],
        assembly: tuple[str, ...],
        marker: str,
    ) -> Operation:
        header = self._module.header(name) if name else None
        is_pure = _SPECULATABLE_INTRINSIC.match(name[1:]) is not None and not bundles
        declared = header if header and not is_pure and header.result is layout.type else None
        attributes = [*own, *(declared.attributes if declared else ())]
        stated = [each for _, each in declared.parameters] if declared else []
        passed = [
            of_value([*each, *(stated[at] if at < len(stated) else ())]) for at, each in enumerate(arguments)
        ]
        result = of_result([*leading, *(declared.leading if declared else ())])
        words = {each.name for each in attributes}
        if "returns_twice" in words:
            raise NotUnderstood
        fixed, ub_attributes = of_function(
            [each for each in attributes if each.name[0] != '"' or each in own]
        )
        ub_attributes.update(result.ub_attributes, ["tail"] * (marker == "tail"), _of_operands(passed))
        reads, writes = (ModRef.NONE, ModRef.NONE) if is_pure else reaches(attributes)
        if (
            _ALLOCATOR.fullmatch(name)
            and ("builtin" in words or "nobuiltin" not in words)
            and "noalias" in result.ub_attributes
        ):
            reads, writes = reads & ModRef.HIDDEN, writes & ModRef.HIDDEN
        is_hint = name == "@llvm.assume"
        if is_hint:
            reads = writes = ModRef.NONE
        elif (
            any(tag not in ('"funclet"', '"convergencectrl"', '"kcfi"', '"ptrauth"') for tag, _ in bundles)
            or "sideeffect" in assembly
        ):
            reads = writes = ModRef.ALL
        reads |= ModRef.ARGUMENTS if any(each.is_copied for each in passed) else ModRef.NONE
        holds = {
            Trait.TRAPS: not is_pure and ("speculatable" not in words or bool(reads)),
            Trait.HANGS: not is_pure and not is_hint and "willreturn" not in words,
            Trait.EXITS: not is_pure and not is_hint and "nounwind" not in words,
            Trait.FREES: bool(writes) and ("nofree" not in words or name.startswith("@llvm.stackrestore")),
            Trait.ALLOCATES: "noalias" in result.ub_attributes and layout.type.kind is Kind.POINTER,
            Trait.CONVERGENT: "convergent" in words,
            Trait.KNOWN: bool(
                assembly
                or name.startswith("@llvm.")
                or (name and (not header or header.is_defined))
                or _LIBRARY.fullmatch(name)
            ),
        }
        passing = convention(list(leading)), result.passing, tuple(each.passing for each in passed)
        return Operation(
            Op.OPAQUE,
            layout.type,
            detail=(
                "call",
                kinds,
                layout.is_variadic,
                passing,
                fixed,
                bundles,
                assembly,
                marker == "musttail",
            ),
            poison_flags=result.poison_flags,
            ub_attributes=frozenset(ub_attributes),
            traits=Trait(sum(trait for trait, is_so in holds.items() if is_so)),
            access=Access(
                tag=self._module.tag_of_errno if (reads | writes) & ~ModRef.HIDDEN == ModRef.STATUS else None
            ),
            reads=reads,
            writes=writes,
            borrowed=frozenset(at for at, each in enumerate(passed) if each.is_borrowed),
            unwritten=frozenset(at for at, each in enumerate(passed) if each.is_unwritten or each.is_copied),
        )


def _of_operands(passed: list[OfValue]) -> Claims:
    return frozenset(
        ("operand", at, claim)
        for at, each in enumerate(passed)
        for claim in each.poison_flags | each.ub_attributes
    )


def _is_false(operand: Operand) -> bool:
    return not isinstance(operand, int) and operand.op is Op.CONSTANT and not operand.detail


def _intrinsic(
    name: str, kind: Type, operands: list[Operand], attributes: list[tuple[Attribute, ...]]
) -> Operation | None:
    """Those that the model has an operation for. LLVM fixes their attributes, whatever the file declares."""
    words = name.split(".")[1:]
    ub_attributes = _of_operands([of_value(each) for each in attributes])
    if words[0] in _EXTREMES and len(operands) == 2:
        return Operation(_EXTREMES[words[0]], kind, tuple(operands), ub_attributes=ub_attributes)
    if words[0] == "expect":
        return Operation(Op.COPY, kind, (operands[0],), ub_attributes=ub_attributes)
    if words == ["assume"]:
        return Operation(Op.ASSUME, VOID, (operands[0],))
    if words[0] == "lifetime":
        size = operands[0].detail if len(operands) == 2 and not isinstance(operands[0], int) else None
        return Operation(Op.BEGIN if words[1] == "start" else Op.END, VOID, (operands[-1],), size)
    is_plain = len(operands) == 4 and "element" not in words
    if words[0] == "memset" and is_plain and "pattern" not in words and _is_false(operands[3]):
        return Operation(Op.FILL, VOID, tuple(operands[:3]), ub_attributes=ub_attributes)
    if words[0] in ("memcpy", "memmove") and is_plain and _is_false(operands[3]):
        return Operation(
            Op.TRANSFER, VOID, tuple(operands[:3]), words[0] == "memmove", ub_attributes=ub_attributes
        )
    if words[:2] == ["masked", "load"] and kind.lane.bits % 8 == 0:
        stated = [("align", each.detail) for each in operands[1:-2] if not isinstance(each, int)]
        ub_attributes = frozenset({*ub_attributes, *(("operand", 0, each) for each in stated)})
        return Operation(Op.MASKED_LOAD, kind, (operands[0], *operands[-2:]), ub_attributes=ub_attributes)
    return None
