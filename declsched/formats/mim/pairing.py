"""What a Thorin or Mim function computes: each `let` and each call is its own words, with names left blank.

A call is an event, and a continuation's parameters are whatever the events so far have made them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property

from declsched.analysis.flow import Flow
from declsched.formats.document import Document
from declsched.formats.mim import MimDocument
from declsched.formats.mim.functions import MimModel
from declsched.formats.mim.syntax import Binding, Body, Let
from declsched.formats.pairing import Pairing, unrelated
from declsched.ir.model import ENTRY, Role, Violation
from declsched.ir.semantics import NOTHING, ModRef, Op, Operation, Semantics, Trait
from declsched.ir.types import ANY


class MimPairing(Pairing):
    @cached_property
    def _sides(self) -> tuple[_Words, _Words]:
        return _Words(self.before), _Words(self.after)

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        return self._sides[0].semantics(old), self._sides[1].semantics(new)

    def doubt(self, old: int, new: int) -> Violation | None:
        cause = self.other_change()
        return None if cause is None else unrelated(cause)

    def other_change(self) -> str | None:
        one, other = self._sides
        return None if one.outside == other.outside else "the declarations outside the functions differ"


class _Words:
    def __init__(self, document: Document) -> None:
        assert isinstance(document, MimDocument)
        self._models, self._program = document._models, document._program
        self._uses = {use.token: use for use in self._program.uses}
        self._binders = {
            binder.token: binder for listed in self._program.bindings.values() for binder in listed
        }

    @cached_property
    def outside(self) -> list[str]:
        """The words of imports, axioms, types and all else that no function holds."""
        tokens, top = self._program.tokens, self._program.top
        inside: set[int] = set()
        for model in self._models:
            for body in model.bodies:
                if body.parent is top and body.opening:
                    inside.update(range(body.start, body.end))
        return [
            token.text for at, token in enumerate(tokens) if at not in inside and token.text not in (";", "")
        ]

    def semantics(self, function: int) -> Semantics:
        model = self._models[function]
        if obstacle := self._obstacle(model):
            return Semantics([NOTHING] * len(model.sources), obstacle=obstacle)
        return Semantics([self._operation(model, index) for index in range(len(model.sources))])

    def _obstacle(self, model: MimModel) -> str | None:
        live = {model.bodies[block] for block in Flow(model.function).rpo}
        if any(
            body not in live and body.parent is self._program.top and body.opening for body in model.bodies
        ):
            return "it has several entries"
        for body in model.bodies:
            if body.keyword and any(isinstance(item, Let) and not item.value for item in body.items):
                return "it declares more than values and continuations"
        if any(body.keyword and not body.opening for body in live):
            return "one of its continuations has no body"
        return None

    def _operation(self, model: MimModel, index: int) -> Operation:
        source, node = model.sources[index], model.function.nodes[index]
        if node.role is Role.MARKER:
            return NOTHING
        if isinstance(source, Binding):
            assert isinstance(source.owner, Body)
            position = source.owner.parameters.index(source)
            if node.pin == ENTRY:
                return Operation(Op.PARAMETER, ANY, (), position)
            return Operation(
                Op.OPAQUE, ANY, (), ("parameter", position), traits=Trait.TRAPS, reads=ModRef.HIDDEN
            )
        operands: list[int] = []
        if isinstance(source, Let):
            assert source.parent is not None
            words = tuple(self._words(model, source.parent, range(source.start + 1, source.end), operands))
            traits = Trait.KNOWN | (Trait.TRAPS if node.effects else Trait.NONE)
            return Operation(Op.OPAQUE, ANY, tuple(operands), words, traits=traits)
        assert isinstance(source, Body)
        head = range(source.start, source.opening) if source.keyword != "ret" else range(0)
        words = (
            *self._words(model, source, head, operands),
            *self._words(model, source, source.final, operands),
        )
        traits = Trait.KNOWN | Trait.TRAPS | Trait.HANGS
        return Operation(
            Op.OPAQUE, ANY, tuple(operands), words, traits=traits, reads=ModRef.ALL, writes=ModRef.ALL
        )

    def _words(self, model: MimModel, body: Body, span: range, operands: list[int]) -> Iterator[Hashable]:
        """Adds the values that it uses to `operands`. A continuation goes by its place among the successors."""
        succs = model.function.blocks[model.index[body]].succs
        inline = {inner.start: inner for inner in body.inline if inner in model.index}
        at = span.start
        while at < span.stop:
            use, binder = self._uses.get(at), self._binders.get(at)
            binding = use.binding if use else None
            target = use.declaration if use else None
            if at in inline:
                yield "block", succs.index(model.index[inline[at]])
                at = max(inline[at].end, at + 1)
                continue
            if binding in model.node_of and binding is not None:
                operands.append(model.node_of[binding])
                yield "value", binding.owner.names.index(binding) if isinstance(binding.owner, Let) else 0
            elif isinstance(target, Body) and model.index.get(target, -1) in succs:
                yield "block", succs.index(model.index[target])
            elif binder is not None and (
                binder in model.node_of or (binder is body.name and model.index[body])
            ):
                yield ("name",)
            else:
                yield self._program.tokens[at].text
            at += 1
