"""What the nodes of a problem file compute. An `op` is a label, so each is an unknown function of its inputs.

Two nodes are the same function if they agree in their op, their effects and any keys of a compiler's own. A parameter
or a constant also goes by its name. A node that is tied `below` a block is taken not to trap there, for as long as
ties.py finds that the tie holds. A move that the file says too little to judge is a doubt.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from declsched.formats.pairing import Pairing
from declsched.formats.problem.document import ProblemDocument
from declsched.formats.problem.records import FunctionReader
from declsched.formats.problem.ties import LetGo, let_go, root_name, shared_keys
from declsched.ir.model import Details, Dialect, Effect, Function, Node, Ref, Role, Violation
from declsched.ir.semantics import ModRef, Op, Operation, Semantics, Trait
from declsched.ir.types import ANY

_NO_DETAILS = Details()


class ProblemPairing(Pairing):
    is_sketch = True

    def _readers(self, old: int, new: int) -> tuple[FunctionReader, FunctionReader]:
        assert isinstance(self.before, ProblemDocument) and isinstance(self.after, ProblemDocument)
        return self.before._readers[old], self.after._readers[new]

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        one, other = self._readers(old, new)
        # A compiler's own keys may hold an immediate or a type. An export drops them, so both files have to use one.
        keys = one.foreign_keys() & other.foreign_keys()
        leaves = {(node.op, root_name(node)) for node in one.function.nodes if not node.inputs}
        leaf_counts = Counter(op for op, _ in leaves)
        ties = {} if one is other else let_go(one, other)
        all_memory = frozenset({"the rest"})
        for node in (*one.function.nodes, *other.function.nodes):
            if node.details:
                all_memory |= _spaces(node.details)

        def semantics(reader: FunctionReader) -> Semantics:
            operations = []
            for index, node in enumerate(reader.function.nodes):
                foreign = shared_keys(reader, index, keys)
                name = root_name(node) if _goes_by_name(node, leaf_counts) else None
                identity = node.op, name, len(node.inputs), *foreign
                operations.append(
                    _operation(reader.function, node, identity, ties.get(root_name(node)), all_memory)
                )
            return Semantics(operations)

        return semantics(one), semantics(other)

    def doubt(self, old: int, new: int) -> Violation | None:
        before, after = self.before.functions[old], self.after.functions[new]
        moved = {name for name, tie in let_go(*self._readers(old, new)).items() if tie.has_moved}
        for index, node in enumerate(after.nodes):
            if root_name(node) in moved and Effect.WRITES in node.effects:
                message = (
                    f"{after.spell_node(index)} writes, and has moved; the earlier file lets it, "
                    "but then only 'after' says which writes have to happen"
                )
                return Violation("unjudged-move", message, Ref("node", index))
        return None if Dialect.STRUCTURED in before.dialect else _moved_convergent(before, after)


def _goes_by_name(node: Node, leaf_counts: Counter[str]) -> bool:
    """Only its name tells one parameter or constant from another."""
    if node.role is not Role.ORDINARY:
        return False
    is_leaf = not node.inputs and (not node.effects or leaf_counts[node.op] > 1)
    return is_leaf or not node.op


def _moved_convergent(before: Function, after: Function) -> Violation | None:
    """Without merges, nothing says where invocations that have parted come together again."""
    blocks = {block.name: at for at, block in enumerate(after.blocks)}
    olds = {node.name: node.pin for node in before.nodes if Effect.CONVERGENT in node.effects}
    for index, node in enumerate(after.nodes if olds else ()):
        was = olds.get(root_name(node))
        there = None if was is None else blocks.get(before.blocks[was].name)
        if there is not None and node.pin not in (None, there):
            message = (
                f"{after.spell_node(index)} moved from {after.spell_block(there)} to {after.spell_block(node.pin or 0)}; "
                "both run equally often, but perhaps not with the same invocations together"
            )
            return Violation("unjudged-move", message, Ref("node", index))
    return None


def _spaces(details: Details) -> frozenset[str]:
    return frozenset(f"memory {name}" for name in details.memory)


def _operation(
    function: Function, node: Node, identity: Hashable, tie: LetGo | None, all_memory: frozenset[str]
) -> Operation:
    """`tie` is None unless the node was let go below a block."""
    if node.role is Role.PHI:
        values = tuple(value for _, value in node.incoming if isinstance(value, int))
        return Operation(Op.PHI, ANY, values, tuple(pred for pred, _ in node.incoming))
    effects, details = node.effects, node.details or _NO_DETAILS
    is_jump = node.role is Role.TERMINATOR and len(function.blocks[node.pin or 0].succs) == 1
    if is_jump and not (node.inputs or effects or details.stops):
        return Operation(Op.JUMP)
    memory = tuple(sorted(details.memory))
    detail = identity, tuple(sorted(effects)), memory, details.safe, details.stops, details.invariant
    if tie is not None and tie.has_moved and Effect.WRITES in effects:
        effects = frozenset()
    # What never changes is one more fixed input, so an invariant read is a function of its operands alone.
    reads = Effect.READS in effects and not details.invariant
    return Operation(
        Op.OPAQUE,
        ANY,
        node.inputs + node.after,
        detail,
        poison_flags=frozenset(("flag", flag) for flag in details.flags),
        traits=_traits(effects, details, tie),
        reads=ModRef.OTHER if reads else ModRef.NONE,
        writes=ModRef.OTHER if Effect.WRITES in effects else ModRef.NONE,
        spaces=_spaces(details) or all_memory,
    )


def _traits(effects: frozenset[Effect], details: Details, tie: LetGo | None) -> Trait:
    traits = Trait.KNOWN
    may_trap = Effect.TRAPS in effects or (Effect.READS in effects and not details.safe)
    if may_trap and tie is None:
        traits |= Trait.TRAPS
    if may_trap and tie is not None and tie.has_lapsed:
        traits |= Trait.TRAPS | Trait.NOMINAL_UB
    if Effect.CONVERGENT in effects:
        traits |= Trait.CONVERGENT
    if Effect.CHECKS in effects:
        traits |= Trait.EXITS
    if details.stops or (Effect.WRITES in effects and not details.memory):  # such a write may be any call
        traits |= Trait.HANGS
    return traits
