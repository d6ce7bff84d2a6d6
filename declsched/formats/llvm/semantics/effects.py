"""What may move. An instruction has the effects of its `Operation`, unless something ties it to its place.

One that is tied, or that is not understood, is pinned and may do anything. Reading every operation would double the
time to read a module, so instructions that differ only in their local operands are read once, and arithmetic never.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from declsched.formats.llvm.attributes import TRUE_OF_ARITHMETIC
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.semantics.calls import Calls, CallSite
from declsched.formats.llvm.semantics.instructions import TOKEN, call_marker, cut_attachments, read_access
from declsched.formats.llvm.semantics.module import Module
from declsched.formats.llvm.semantics.values import Values, flags
from declsched.formats.llvm.text import ARITHMETIC, PADS, Item, is_debug, respelled
from declsched.formats.llvm.ties import Ties
from declsched.formats.llvm.tokens import FAILURES, Attribute, Tokens
from declsched.ir.model import Effect, Role
from declsched.ir.semantics import ANY_EFFECT, NOTHING

Effects = frozenset[Effect] | None  # None for an instruction that is free

_TRAPS = frozenset({Effect.TRAPS})
_CONSTANT_DIVISION = re.compile(r"\b[su](?:div|rem) (?:exact )?\(")  # up to LLVM 14
_TYING_ATTRIBUTES = frozenset(
    "convergent noduplicate strictfp byval inalloca preallocated swifterror".split()
)
_UNDEFINED_IF_BROKEN = frozenset("noundef dereferenceable dereferenceable_or_null".split())
_TRUE_ON_ANY_PATH = TRUE_OF_ARITHMETIC | {"speculatable", "builtin", "nobuiltin"}
_TOUCHES_NOTHING = frozenset({Attribute("readnone"), Attribute("memory", ("none",))})
# Many intrinsics mark a place though they touch no memory. Those that LLVM's passes move only read.
_MOVABLE_INTRINSICS = ("@llvm.masked.", "@llvm.expect.")


class FunctionEffects:
    """`known` has the answers so far, which the functions of a module share."""

    def __init__(self, module: Module, calls: Calls, model: Model, known: dict[object, Effects]) -> None:
        self._module, self._calls, self._model, self._known = module, calls, model, known
        self._ties = Ties(module.index, model)
        self._blanks = dict.fromkeys(model.values, "%")

    def state(self) -> None:
        """Gives each node its effects, and takes the pin from each that is free and can run."""
        model = self._model
        escorts = {escort for escort, _ in model.function.facts.get("escorts", ())}
        for index, (item, node) in enumerate(zip(model.items, model.function.nodes, strict=False)):
            if node.role is not Role.ORDINARY:
                continue
            effects = self.of(item)
            node.effects = effects or frozenset()
            if effects is None and node.pin in model.live_blocks and ("node", index) not in escorts:
                node.pin = None

    def of(self, item: Item) -> Effects:
        """What only reads, or only may trap, is what `--unpin` frees."""
        if item.op in ("alloca", "freeze", *PADS) or is_debug(item):
            return frozenset()
        if self._ties.holds(item):
            return ANY_EFFECT
        if item.op in ARITHMETIC:  # a flag such as nsw gives poison, which harms no path that does not use it
            return _TRAPS if "(" in item.code and _CONSTANT_DIVISION.search(item.code) else None
        code, _ = cut_attachments(item)
        key = item.op, call_marker(item), respelled(code, self._blanks), self._ties.holds_calls
        if key not in self._known:
            self._known[key] = ANY_EFFECT
            with suppress(*FAILURES):
                self._known[key] = self._read(item, Tokens(code))
        return self._known[key]

    def _read(self, item: Item, tokens: Tokens) -> Effects:
        # No effect depends on which global an operand is, so their definitions are not read.
        values = Values(self._module.types, lambda name: NOTHING, self._model.values)
        if item.op == "call":
            flags(tokens)
            site, _, _ = self._calls.site(tokens, values, call_marker(item))
            return self._of_call(site)
        if item.op in ("load", "store"):
            return read_access(item.op, tokens, values).effects
        operation = values.computed(item.op, tokens)
        if operation is None:
            return ANY_EFFECT
        return None if operation.is_speculatable else operation.effects

    def _of_call(self, site: CallSite) -> Effects:
        header = self._module.header(site.callee) if site.callee else None
        of_callee = header.attributes if header else []
        of_parameters = header.value_attributes if header else []
        attributes = chain(site.attributes, of_callee, of_parameters, *site.arguments)
        if any(attribute.name in _TYING_ATTRIBUTES for attribute in attributes) or _is_special(site):
            return ANY_EFFECT
        if self._ties.holds_calls and not site.only_computes:
            return ANY_EFFECT
        operation = self._calls.operation(site)
        if not operation.is_speculatable:
            marks_a_place = site.is_intrinsic and not site.callee.startswith(_MOVABLE_INTRINSICS)
            return ANY_EFFECT if marks_a_place else operation.effects
        return self._of_speculatable(site, of_callee, of_parameters)

    @staticmethod
    def _of_speculatable(
        site: CallSite, of_callee: Sequence[Attribute], of_parameters: Sequence[Attribute]
    ) -> Effects:
        """The writer can drop an attribute from an argument, but not from the call or from the callee's parameter."""
        holds_anywhere = all(word in of_callee or _is_true_on_any_path(word) for word in site.attributes)
        if site.only_computes:
            return None if holds_anywhere else ANY_EFFECT
        may_be_broken = any(attribute.name in _UNDEFINED_IF_BROKEN for attribute in of_parameters)
        is_always_pure = Attribute("speculatable") in of_callee and not _TOUCHES_NOTHING.isdisjoint(of_callee)
        return None if holds_anywhere and is_always_pure and not may_be_broken else _TRAPS


def _is_special(site: CallSite) -> bool:
    if site.bundles or site.assembly or site.marker == "musttail":
        return True
    return TOKEN in (site.layout.type, *site.kinds)


def _is_true_on_any_path(attribute: Attribute) -> bool:
    """Of a call that only computes. An attribute in quotes is an option for the back end."""
    name = attribute.name
    return name in _TRUE_ON_ANY_PATH or name.startswith('"') or attribute in _TOUCHES_NOTHING
