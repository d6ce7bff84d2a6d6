"""What a call may do, by its own attributes and those of its callee.

A call is parsed into a `CallSite` and its operands. A few intrinsics, such as `llvm.assume` and `llvm.memcpy`, become
operations of the model. Any other call is OPAQUE, and is taken to touch all memory, trap, hang, throw and free unless
an attribute says otherwise. The callee's attributes count only if the call has the callee's type. The cautious reading,
for moving code, also allows for synchronisation and errno.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from declsched.formats.llvm.attributes import TRUE_OF_ARITHMETIC
from declsched.formats.llvm.semantics.claims import OfFunction, OfValue, of_function, of_operands, of_value
from declsched.formats.llvm.semantics.layout import Layout
from declsched.formats.llvm.semantics.module import Header, Module
from declsched.formats.llvm.semantics.values import Values, flags
from declsched.formats.llvm.tokens import Attribute, NotUnderstood, Tokens, key_of
from declsched.ir.semantics import NOTHING, Access, ModRef, Op, Operand, Operation, Trait
from declsched.ir.types import VOID, Kind, Type

# LLVM gives an intrinsic its attributes whatever the file says, so a file that a person wrote may lack them.
_SPECULATABLE_INTRINSIC = re.compile(
    r"""llvm\.( [su](min|max|cmp) | abs | ctpop | ctlz | cttz | bswap | bitreverse | fsh[lr] | ptrmask
    | [su](add|sub|shl)\.sat | [su](add|sub|mul)\.with\.overflow | fpto[su]i\.sat | is\.fpclass
    | fabs | fma | fmuladd | copysign | canonicalize | (min|max)(num|imum|imumnum) | ldexp | frexp
    | sqrt | powi? | exp(2|10)? | log(2|10)? | a?(sin|cos|tan) | (sin|cos|tan)h | atan2
    | floor | ceil | trunc | nearbyint | l{0,2}(rint|round) | roundeven
    | vector\.reduce\.(f?(add|mul)|and|x?or|[suf](min|max)|f(min|max)imum)
    )(\.|$)""",
    re.VERBOSE,
)
# These of them give a defined result for all defined operands. `llvm.ctlz` and `llvm.abs` do not.
_KEEPS_DEFINED = re.compile(
    r"""@llvm\.( [su]cmp | ctpop | bswap | bitreverse | fsh[lr] | [su](add|sub)\.sat | [su](add|sub|mul)\.with\.overflow
    | fabs | fma | fmuladd | copysign | (min|max)(num|imum) | sqrt | floor | ceil | trunc | round )\.""",
    re.VERBOSE,
)
# LLVM takes these to touch no memory that the program can see but errno, whatever their attributes say.
_ALLOCATOR = re.compile(r"@(_Zn[wa][jm](St11align_val_t)?(RKSt9nothrow_t)?|[mc]alloc)")
_ALLOCATOR_STATE = ModRef.HIDDEN | ModRef.STATUS
_EXTREMES = {"umin": Op.UMIN, "umax": Op.UMAX, "smin": Op.SMIN, "smax": Op.SMAX}
# After these, some memory is gone or may not be written, though they are `nofree` and capture nothing.
_TAKES_MEMORY_AWAY = ("@llvm.stackrestore", "@llvm.invariant.start")
_SCOPE_DECLARATION = "@llvm.experimental.noalias.scope.decl"
# These attributes of a callee bear on each call of it. Its others concern only its body.
_INHERITED = frozenset("convergent strictfp nobuiltin noduplicate returns_twice".split())
_BUNDLES_WITHOUT_EFFECT = frozenset({'"funclet"', '"convergencectrl"', '"kcfi"', '"ptrauth"'})
_ASSUMPTIONS_OF_VALUES = frozenset({'"align"', '"nonnull"', '"noundef"', '"separate_storage"', '"ignore"'})


class CallSite(NamedTuple):
    """All that a call says, but for its operands."""

    callee: str  # the key of a function that is called directly, or else empty
    layout: Layout
    leading: tuple[Attribute, ...]
    kinds: tuple[Type, ...]  # of the arguments
    arguments: tuple[tuple[Attribute, ...], ...]
    attributes: tuple[Attribute, ...]
    bundles: tuple[tuple[str, int], ...]  # the tag of each, and how many operands it has
    assembly: tuple[str, ...]
    marker: str  # `tail`, `musttail` or `notail`

    @property
    def is_intrinsic(self) -> bool:
        return self.callee.startswith("@llvm.")

    @property
    def only_computes(self) -> bool:
        """LLVM fixes the attributes of these intrinsics, whatever the file declares."""
        return _SPECULATABLE_INTRINSIC.match(self.callee[1:]) is not None and not self.bundles


class CallDetail(NamedTuple):
    """What has to stay as it is, of a call that is OPAQUE."""

    word: str  # always `call`
    kinds: tuple[Type, ...]
    fixed_parameters: Hashable
    passing: tuple[frozenset[Attribute], ...]  # of the result, and then of each argument
    fixed: frozenset[Attribute]
    bundles: tuple[tuple[str, int], ...]
    assembly: tuple[str, ...]
    marker: str
    caught: tuple[Hashable, ...] = ()  # by an invoke


class Calls:
    def __init__(self, module: Module, is_cautious: bool) -> None:
        self._module, self.is_cautious = module, is_cautious
        self.operation, self._is_plain = cache(self._operation), cache(_is_plain_intrinsic)

    def read(self, tokens: Tokens, values: Values, marker: str) -> Operation:
        """From just after `call` or `invoke`."""
        poison_flags = flags(tokens)
        site, operands, callee = self.site(tokens, values, marker)
        known = _intrinsic(site, operands) if self._is_plain(site) else None
        call = known or self.operation(site)._replace(operands=(*operands, *callee))
        return call._replace(poison_flags=call.poison_flags | poison_flags) if poison_flags else call

    def site(
        self, tokens: Tokens, values: Values, marker: str
    ) -> tuple[CallSite, list[Operand], list[Operand]]:
        """Also the operands of the arguments and bundles, and the callee unless it is assembly."""
        types = self._module.types
        leading, layout = types.attributes(tokens), types.read(tokens)
        name, assembly, callee = tokens.peek(), [], []
        if name == "asm":
            while tokens.peek() != "(":
                assembly.append(tokens.take())
        else:
            callee.append(values.value(tokens, types.pointer(types.program_space).type))
        if name[0] == "@":
            leading = self._module.with_earlier_convention(key_of(name), leading)
        operands: list[Operand] = []
        kinds, arguments = self._arguments(tokens, values, operands, name)
        attributes, bundles = self._module.function_attributes(tokens), []
        if tokens.skip("["):
            while not tokens.skip("]"):
                tag = tokens.take()
                bundles.append((tag, len(self._arguments(tokens, values, operands, name)[0])))
                tokens.skip(",")
        site = CallSite(
            key_of(name) if name[0] == "@" else "",
            layout,
            tuple(leading),
            tuple(kinds),
            tuple(arguments),
            tuple(attributes),
            tuple(bundles),
            tuple(assembly),
            marker,
        )
        if site.callee == _SCOPE_DECLARATION and name != _SCOPE_DECLARATION:
            raise NotUnderstood  # attachments.py has not found it
        return site, operands, callee

    def _arguments(
        self, tokens: Tokens, values: Values, operands: list[Operand], callee: str
    ) -> tuple[list[Type], list[tuple[Attribute, ...]]]:
        kinds, attributes = [], []
        tokens.expect("(")
        while not tokens.skip(")"):
            is_metadata = tokens.peek() == "metadata"
            kinds.append(self._module.types.read(tokens).type)
            attributes.append(tuple(self._module.types.attributes(tokens)))
            if is_metadata:
                word = tokens.take()
                is_spelled = word.startswith('!"') or callee == _SCOPE_DECLARATION
                content = word if is_spelled else self._module.metadata.content(word)
                operands.append(Operation(Op.OPAQUE, kinds[-1], (), content))
            else:
                operands.append(values.value(tokens, kinds[-1]))
            tokens.skip(",")
        return kinds, attributes

    def _declaration(self, site: CallSite) -> Header | None:
        """The callee's header, if what it says holds for this call."""
        header = self._module.header(site.callee) if site.callee and not site.only_computes else None
        if header is None or header.result is not site.layout.type:
            return None
        kinds = tuple(kind for kind, _ in header.parameters)
        passed = site.kinds[: len(kinds)] if header.is_variadic else site.kinds
        return header if kinds == passed else None

    def _operation(self, site: CallSite) -> Operation:
        """As an opaque call, without its operands."""
        declared = self._declaration(site)
        attributes, arguments = list(site.attributes), [list(listed) for listed in site.arguments]
        if declared is not None:
            attributes += declared.attributes
            for listed, (_, stated) in zip(arguments, declared.parameters, strict=False):
                listed += stated
        function, passed = of_function(attributes), [of_value(listed) for listed in arguments]
        result = of_value([*site.leading, *(declared.leading if declared else ())])
        words = {attribute.name for attribute in attributes}
        if "returns_twice" in words:
            raise NotUnderstood
        reads, writes = self._mod_ref(site, function, words, result)
        if any(value.is_copied for value in passed):
            reads |= ModRef.ARGUMENTS
        if "strictfp" in words and _may_use_float_environment(site, declared):
            reads, writes = reads | ModRef.HIDDEN, writes | ModRef.HIDDEN
        traits = self._traits(site, words, result, reads, writes)
        if declared is not None and function.claims != of_function(declared.attributes).claims:
            traits |= Trait.TRAPS  # what only this call claims may be false of other operands
        if self.is_cautious and _may_synchronise(site, words, writes):
            reads, writes, traits = ModRef.ALL, ModRef.ALL, traits | Trait.FREES
        ub_attributes = function.claims | result.ub_attributes | of_operands(passed)
        if site.marker == "tail" and (reads or writes):
            ub_attributes |= {"tail"}
        is_errno_only = (reads | writes) & ~ModRef.HIDDEN == ModRef.STATUS
        return Operation(
            Op.OPAQUE,
            site.layout.type,
            detail=_detail(site, function),
            poison_flags=result.poison_flags,
            ub_attributes=ub_attributes,
            traits=traits,
            access=Access(tag=self._module.tag_of_errno if is_errno_only else None),
            reads=reads,
            writes=writes,
            borrowed=_borrowed(site, passed),
            unwritten=_unwritten(site, passed),
            keeps_defined=site.only_computes and _KEEPS_DEFINED.match(site.callee) is not None,
        )

    def _mod_ref(
        self, site: CallSite, function: OfFunction, words: set[str], result: OfValue
    ) -> tuple[ModRef, ModRef]:
        tags = {tag for tag, _ in site.bundles}
        if site.callee == "@llvm.assume":  # what it says of memory holds only at its place
            return ModRef.NONE if tags <= _ASSUMPTIONS_OF_VALUES else ModRef.ARGUMENTS, ModRef.NONE
        if site.only_computes:
            return ModRef.NONE, ModRef.NONE
        if not tags <= _BUNDLES_WITHOUT_EFFECT or "sideeffect" in site.assembly:
            return ModRef.ALL, ModRef.ALL
        reads, writes = function.reads, function.writes
        if (reads | writes) & ModRef.OTHER and self._module.grants_target_memory:
            # An attribute that does not name a target's state treats it as other memory, and a ModRef as hidden.
            reads |= ModRef.HIDDEN if reads & ModRef.OTHER else ModRef.NONE
            writes |= ModRef.HIDDEN if writes & ModRef.OTHER else ModRef.NONE
        if self.is_cautious:  # up to LLVM 20, `inaccessiblemem` stands for errno too
            is_foreign = writes & ModRef.HIDDEN and not site.is_intrinsic
            return reads, writes | ModRef.STATUS if is_foreign else writes
        is_builtin = "builtin" in words or "nobuiltin" not in words
        if is_builtin and "noalias" in result.ub_attributes and self._is_allocator(site):
            return reads & ModRef.HIDDEN, writes & _ALLOCATOR_STATE
        return reads, writes

    def _is_allocator(self, site: CallSite) -> bool:
        header = self._module.header(site.callee) if _ALLOCATOR.fullmatch(site.callee) else None
        return header is not None and not header.is_defined

    def _traits(
        self, site: CallSite, words: set[str], result: OfValue, reads: ModRef, writes: ModRef
    ) -> Trait:
        traits = Trait.CONVERGENT if "convergent" in words else Trait.NONE
        if not site.only_computes and ("speculatable" not in words or reads):
            traits |= Trait.TRAPS
        if not site.only_computes and site.callee != "@llvm.assume":
            traits |= Trait.NONE if "willreturn" in words else Trait.HANGS
            traits |= Trait.NONE if "nounwind" in words else Trait.EXITS
        if writes and ("nofree" not in words or site.callee.startswith(_TAKES_MEMORY_AWAY)):
            traits |= Trait.FREES
        if "noalias" in result.ub_attributes and site.layout.type.kind is Kind.POINTER:
            traits |= Trait.ALLOCATES
        return traits | Trait.KNOWN


def _may_synchronise(site: CallSite, words: set[str], writes: ModRef) -> bool:
    """LLVM gives a function that takes a lock no more than `argmem`, though other threads' writes then show."""
    if "nosync" in words:
        return False
    if "convergent" in words:
        return True
    return bool(writes & ~ModRef.STATUS) and not site.is_intrinsic and not _ALLOCATOR.fullmatch(site.callee)


def _may_use_float_environment(site: CallSite, declared: Header | None) -> bool:
    """Clang says `memory(none)` of `cbrt` even where its rounding mode and the flags that it raises count.

    What is said of a function with a body is left as it is, since LLVM infers that from the body.
    """
    if site.only_computes or (declared is not None and declared.is_defined):
        return False
    return any(kind.lane.kind is Kind.FLOAT for kind in (site.layout.type, *site.kinds))


def _borrowed(site: CallSite, passed: list[OfValue]) -> frozenset[int]:
    if site.callee.startswith(_TAKES_MEMORY_AWAY):
        return frozenset()
    return frozenset(at for at, value in enumerate(passed) if value.is_borrowed)


def _unwritten(site: CallSite, passed: list[OfValue]) -> frozenset[int]:
    """The operands that it does not write through. The callee is one, as it is no argument."""
    callee = len(passed) + sum(count for _, count in site.bundles)
    return frozenset(
        {callee, *(at for at, value in enumerate(passed) if value.is_unwritten or value.is_copied)}
    )


def _detail(site: CallSite, function: OfFunction) -> CallDetail:
    passing = tuple(of_value(listed).passing for listed in (site.leading, *site.arguments))
    fixed = frozenset(word for word in function.fixed if word in site.attributes or word.name in _INHERITED)
    marker = "" if site.marker == "tail" else site.marker
    return CallDetail(
        "call",
        site.kinds,
        site.layout.fixed_parameters,
        passing,
        fixed,
        site.bundles,
        site.assembly,
        marker,
    )


def _is_plain_intrinsic(site: CallSite) -> bool:
    """Whether the call says nothing that an operation of the model would lose."""
    if not site.is_intrinsic or site.bundles or site.marker not in ("", "tail"):
        return False
    if any(of_value(listed).passing for listed in (site.leading, *site.arguments)):
        return False
    return all(attribute.name in TRUE_OF_ARITHMETIC for attribute in site.attributes)


def _is_false(operand: Operand) -> bool:
    return not isinstance(operand, int) and operand.op is Op.CONSTANT and not operand.detail


def _intrinsic(site: CallSite, operands: list[Operand]) -> Operation | None:
    """Those that the model has an operation for."""
    words, kind = site.callee.split(".")[1:], site.layout.type
    passed, result = [of_value(listed) for listed in site.arguments], of_value(site.leading)
    if site.callee in (_SCOPE_DECLARATION, "@llvm.donothing"):
        return NOTHING
    if words == ["assume"] and passed[0].claims <= {"noundef"}:
        return Operation(Op.ASSUME, VOID, tuple(operands))
    if words[0] == "lifetime":
        return _lifetime(site, operands, passed[-1])
    if words[0] in _EXTREMES and len(operands) == 2:
        known: Operation | None = Operation(_EXTREMES[words[0]], kind, tuple(operands))
    elif words[0] == "expect" and not any(value.claims for value in passed[1:]):
        known = Operation(Op.COPY, kind, (operands[0],))
    else:
        known = _memory_intrinsic(words, kind, operands, passed)
        if known is not None and site.marker:
            known = known._replace(ub_attributes=known.ub_attributes | {site.marker})
    if known is None:
        return None
    ub_attributes = known.ub_attributes | result.ub_attributes | of_operands(passed[: len(known.operands)])
    return known._replace(poison_flags=result.poison_flags, ub_attributes=ub_attributes)


def _lifetime(site: CallSite, operands: list[Operand], pointer: OfValue) -> Operation:
    """Up to LLVM 21 a size comes first. It is the `detail`, until instructions.py has held it against the object."""
    size = operands[0].detail if len(operands) == 2 and isinstance(operands[0], Operation) else None
    op = Op.BEGIN if site.callee.startswith("@llvm.lifetime.start") else Op.END
    true_of_any_slot = {"nonnull", "noundef", "nocapture", ("captures", ("none",))}
    claims = frozenset(("operand", 0, claim) for claim in pointer.claims - true_of_any_slot)
    return Operation(op, VOID, (operands[-1],), size, ub_attributes=claims)


def _memory_intrinsic(
    words: list[str], kind: Type, operands: list[Operand], passed: list[OfValue]
) -> Operation | None:
    if words[:2] == ["masked", "load"] and kind.lane.bits % 8 == 0:
        if any(value.claims for value in passed[1:]):
            return None
        pointer, *aligns, mask, others = operands  # up to LLVM 21 the alignment is an argument
        claims = frozenset(("operand", 0, ("align", at.detail)) for at in aligns if isinstance(at, Operation))
        return Operation(Op.MASKED_LOAD, kind, (pointer, mask, others), ub_attributes=claims)
    if words[0] not in ("memset", "memcpy", "memmove") or {"element", "pattern", "inline"} & set(words):
        return None
    target, source, count, is_volatile = operands
    if not _is_false(is_volatile) or passed[-1].claims - {"noundef"}:
        return None
    if words[0] == "memset":
        return Operation(Op.FILL, VOID, (target, source, count))
    return Operation(Op.TRANSFER, VOID, (target, source, count), words[0] == "memmove")
