"""What the nodes of a problem file compute. An `op` is a label, so each is an unknown function of its inputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.formats.pairing import Pairing
from declsched.formats.problem.document import ProblemDocument
from declsched.formats.problem.records import FunctionReader
from declsched.ir.model import ENTRY, Details, Dialect, Effect, Function, Node, Ref, Role, Violation
from declsched.ir.semantics import ModRef, Op, Operation, Semantics, Trait
from declsched.ir.types import ANY

_NO_DETAILS = Details()


class _Tie(NamedTuple):
    """The names of the block that a node has to stay below, and of the block that it stands in."""

    guard: str
    home: str


class ProblemPairing(Pairing):
    is_sketch = True

    def _readers(self, old: int, new: int) -> tuple[FunctionReader, FunctionReader]:
        assert isinstance(self.before, ProblemDocument) and isinstance(self.after, ProblemDocument)
        return self.before._readers[old], self.after._readers[new]

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        one, other = self._readers(old, new)
        # A compiler's own keys may hold an immediate or a type. An export drops them, so both files have to use one.
        keys = one.foreign_keys() & other.foreign_keys()
        leaves = {(node.op, _root(node)) for node in one.function.nodes if not node.inputs}
        leaf_counts = Counter(op for op, _ in leaves)
        let_go = {} if one is other else _let_go(one.function, other.function)
        all_memory = frozenset({"the rest"})
        for node in (*one.function.nodes, *other.function.nodes):
            if node.details:
                all_memory |= _spaces(node.details)

        def semantics(reader: FunctionReader) -> Semantics:
            operations = []
            for index, node in enumerate(reader.function.nodes):
                foreign = sorted(item for item in reader.foreign.get(index, {}).items() if item[0] in keys)
                name = _root(node) if _goes_by_name(node, leaf_counts) else None
                identity = node.op, name, len(node.inputs), *foreign
                operations.append(
                    _operation(reader.function, node, identity, let_go.get(_root(node)), all_memory)
                )
            return Semantics(operations)

        return semantics(one), semantics(other)

    def doubt(self, old: int, new: int) -> Violation | None:
        before, after = self.before.functions[old], self.after.functions[new]
        moved = _let_go(before, after)
        for index, node in enumerate(after.nodes):
            if moved.get(_root(node)) and Effect.WRITES in node.effects:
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
        was = olds.get(_root(node))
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


def _root(node: Node) -> str:
    return (node.details and node.details.copy_of) or node.name


def _ties(function: Function, homes: Sequence[int | None]) -> dict[str, _Tie]:
    tied = {}
    for node, home in zip(function.nodes, homes, strict=True):
        if node.below is not None and node.pin is None and Effect.CONVERGENT not in node.effects:
            tied[_root(node)] = _Tie(function.blocks[node.below].name, function.blocks[home or ENTRY].name)
    return tied


def _let_go(before: Function, after: Function) -> dict[str, bool]:
    """The nodes that were tied below a block and are still below it, each with whether it has changed blocks.

    The author has said that they are defined there, which is all that anyone knows of them.
    """
    if before.schedule is None or after.schedule is None or all(node.below is None for node in before.nodes):
        return {}
    if not _guards(before) <= _guards(after):
        return {}
    tied = _ties(before, before.schedule.homes(len(before.nodes)))
    tree, blocks = Flow(after).dominators, {block.name: at for at, block in enumerate(after.blocks)}
    found, escaped = dict[str, bool](), set()
    for node, home in zip(after.nodes, after.schedule.homes(len(after.nodes)), strict=True):
        if (name := _root(node)) in tied and home is not None and home in tree:
            guard = blocks.get(tied[name].guard)
            if guard is None or guard not in tree or not tree.is_ancestor(guard, home):
                escaped.add(name)
            found[name] = found.get(name, False) or tied[name].home != after.blocks[home].name
    return {name: has_moved for name, has_moved in found.items() if name not in escaped}


def _guards(function: Function) -> set[Hashable]:
    """Each decision, by the names of what it tests and of where it leads."""
    tests, decisions = {}, set[Hashable]()
    for node in function.nodes:
        if node.role is Role.TERMINATOR:
            tests[node.pin] = node.op, *(_root(function.nodes[value]) for value in node.inputs)
    for index, block in enumerate(function.blocks):
        if len(block.succs) > 1:
            decisions.add((tests.get(index), *(function.blocks[succ].name for succ in block.succs)))
    return decisions


def _operation(
    function: Function, node: Node, identity: Hashable, has_moved: bool | None, all_memory: frozenset[str]
) -> Operation:
    """`has_moved` is None unless the node was let go below a block."""
    if node.role is Role.PHI:
        values = tuple(value for _, value in node.incoming if isinstance(value, int))
        return Operation(Op.PHI, ANY, values, tuple(pred for pred, _ in node.incoming))
    effects, details = node.effects, node.details or _NO_DETAILS
    is_jump = node.role is Role.TERMINATOR and len(function.blocks[node.pin or 0].succs) == 1
    if is_jump and not (node.inputs or effects or details.stops):
        return Operation(Op.JUMP)
    memory = tuple(sorted(details.memory))
    detail = identity, tuple(sorted(effects)), memory, details.safe, details.stops, details.invariant
    if has_moved and Effect.WRITES in effects:
        effects = frozenset()
    # What never changes is one more fixed input, so an invariant read is a function of its operands alone.
    reads = Effect.READS in effects and not details.invariant
    return Operation(
        Op.OPAQUE,
        ANY,
        node.inputs + node.after,
        detail,
        poison_flags=frozenset(("flag", flag) for flag in details.flags),
        traits=_traits(effects, details, is_let_go=has_moved is not None),
        reads=ModRef.OTHER if reads else ModRef.NONE,
        writes=ModRef.OTHER if Effect.WRITES in effects else ModRef.NONE,
        spaces=_spaces(details) or all_memory,
    )


def _traits(effects: frozenset[Effect], details: Details, is_let_go: bool) -> Trait:
    traits = Trait.KNOWN
    may_trap = Effect.TRAPS in effects or (Effect.READS in effects and not details.safe)
    if may_trap and not is_let_go:
        traits |= Trait.TRAPS
    if Effect.CONVERGENT in effects:
        traits |= Trait.CONVERGENT
    if Effect.CHECKS in effects:
        traits |= Trait.EXITS
    if details.stops or (Effect.WRITES in effects and not details.memory):  # such a write may be any call
        traits |= Trait.HANGS
    return traits
