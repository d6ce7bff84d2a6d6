"""What a call may do, going by the callee's body."""

from __future__ import annotations

from typing import NamedTuple

from declsched.analysis.memory import Memory
from declsched.analysis.memory_overlap import Footprint, Source
from declsched.ir.meaning import Meaning, Object, Op, Operation, Reach, Storage, Trait
from declsched.ir.meaning_types import Kind
from declsched.ir.model import Function
from declsched.support.graphs import depth_first

_INHERITED = Trait.HANGS | Trait.EXITS | Trait.FREES | Trait.CONVERGENT


class Summary(NamedTuple):
    traits: Trait = Trait.TRAPS | Trait.KNOWN
    reads: Reach = Reach.NONE
    writes: Reach = Reach.NONE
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


def summary_of(function: Function, meaning: Meaning) -> Summary:
    memory, traits = Memory(meaning), Summary().traits
    found = {"reads": Reach.NONE, "writes": Reach.NONE}
    spaces: set[str | None] = set()
    for node, operation in enumerate(meaning.operations):
        traits |= operation.traits & _INHERITED
        if operation.reads or operation.writes or operation.op in (Op.LOAD, Op.STORE, Op.TRANSFER):
            found["reads"] |= _seen_from_outside(memory.reads(node), spaces)
            found["writes"] |= _seen_from_outside(memory.writes(node), spaces)
    succs = [block.succs for block in function.blocks]
    finished = {block: at for at, block in enumerate(depth_first(succs, [0]).postorder)}
    has_loop = any(finished[succ] >= at for block, at in finished.items() for succ in succs[block])
    if has_loop and ("mustprogress" not in meaning.demands or found["writes"] & Reach.HIDDEN):
        traits |= Trait.HANGS
    named = None if spaces & {None, ""} else frozenset(filter(None, spaces))
    return Summary(traits, found["reads"], found["writes"], named)


def _seen_from_outside(footprint: Footprint, spaces: set[str | None]) -> Reach:
    """Adds to `spaces`, in which None stands for all."""
    reach = footprint.reach
    if reach & Reach.OTHER:
        spaces.update([None] if footprint.spaces is None else footprint.spaces)
    for location in footprint.locations:
        for root in location.roots:
            if root is Source.CALLER:
                reach |= Reach.ARGUMENTS
            elif not isinstance(root, Object) or not (root.storage is Storage.LOCAL or root.is_constant):
                reach |= Reach.OTHER if isinstance(root, Object) else Reach.OTHER | Reach.ARGUMENTS
                spaces.add(str(location.space))
    return reach
