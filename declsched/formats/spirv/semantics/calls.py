"""What a call may do, going by the callee's body."""

from __future__ import annotations

from typing import NamedTuple

from declsched.analysis.alias import Footprint, Source
from declsched.analysis.points_to import Memory
from declsched.ir.model import Function
from declsched.ir.semantics import ModRef, Object, Op, Operation, Semantics, Storage, Trait
from declsched.ir.types import Kind
from declsched.support.graphs import depth_first

_INHERITED = Trait.HANGS | Trait.EXITS | Trait.FREES | Trait.CONVERGENT


class Summary(NamedTuple):
    traits: Trait = Trait.TRAPS | Trait.KNOWN
    reads: ModRef = ModRef.NONE
    writes: ModRef = ModRef.NONE
    spaces: frozenset[str] | None = frozenset()

    def joined(self, other: Summary) -> Summary:
        spaces = None if self.spaces is None or other.spaces is None else self.spaces | other.spaces
        return Summary(
            self.traits | other.traits, self.reads | other.reads, self.writes | other.writes, spaces
        )

    def applied(self, call: Operation, keeps_no_pointers: bool) -> Operation:
        borrowed = frozenset(range(len(call.operands) if keeps_no_pointers else 0))
        if call.type.kind is Kind.POINTER:
            borrowed = frozenset()
        return call._replace(
            traits=self.traits, reads=self.reads, writes=self.writes, spaces=self.spaces, borrowed=borrowed
        )


def summary_of(function: Function, semantics: Semantics) -> Summary:
    memory, traits = Memory(semantics), Summary().traits
    found = {"reads": ModRef.NONE, "writes": ModRef.NONE}
    spaces: set[str | None] = set()
    for node, operation in enumerate(semantics.operations):
        traits |= operation.traits & _INHERITED
        if operation.reads or operation.writes or operation.op in (Op.LOAD, Op.STORE, Op.TRANSFER):
            found["reads"] |= _seen_from_outside(memory.reads(node), spaces)
            found["writes"] |= _seen_from_outside(memory.writes(node), spaces)
    succs = [block.succs for block in function.blocks]
    finished = {block: at for at, block in enumerate(depth_first(succs, [0]).postorder)}
    has_loop = any(finished[succ] >= at for block, at in finished.items() for succ in succs[block])
    if has_loop and ("mustprogress" not in semantics.ub_attributes or found["writes"] & ModRef.HIDDEN):
        traits |= Trait.HANGS
    named = None if spaces & {None, ""} else frozenset(filter(None, spaces))
    return Summary(traits, found["reads"], found["writes"], named)


def _seen_from_outside(footprint: Footprint, spaces: set[str | None]) -> ModRef:
    """Adds to `spaces`, in which None stands for all."""
    reach = footprint.reach
    if reach & ModRef.OTHER:
        spaces.update([None] if footprint.spaces is None else footprint.spaces)
    for location in footprint.locations:
        for root in location.roots:
            if root is Source.CALLER:
                reach |= ModRef.ARGUMENTS
            elif not isinstance(root, Object) or not (root.storage is Storage.LOCAL or root.is_constant):
                reach |= ModRef.OTHER if isinstance(root, Object) else ModRef.OTHER | ModRef.ARGUMENTS
                spaces.add(str(location.space))
    return reach
