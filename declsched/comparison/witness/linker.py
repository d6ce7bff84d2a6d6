"""The functions of both versions in the form that runs. Callees are read when a run first reaches them.

A `Routine` has each block's phis, body and terminator, and the action of each OPAQUE node. The `Linker` also intersects
all that the calls in either version claim of an external function, so that one made-up callee is valid for both. When a
newly linked routine narrows that, `revision` changes, and the run under way is void.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.comparison.witness.values import claim_name
from declsched.ir.model import Role
from declsched.ir.runtime import Action, Does, Runtime
from declsched.ir.semantics import NO_CLAIMS, Claims, ModRef, Op, Operand, Operation, Trait, Version
from declsched.ir.types import ANY, Kind

EARLIER, LATER = 0, 1
_ENDS = frozenset({Op.JUMP, Op.BRANCH, Op.SWITCH, Op.RETURN, Op.RESUME, Op.UNREACHABLE})
_UNREAD = frozenset({"writeonly", "readnone", "initializes"})
_RISKS = Trait.TRAPS | Trait.HANGS | Trait.EXITS | Trait.FREES


def operand_claims(operation: Operation, position: int) -> Claims:
    return claims_by_operand(operation.ub_attributes).get(position, NO_CLAIMS)


@lru_cache(maxsize=4096)
def claims_by_operand(claims: Claims) -> Mapping[int, Claims]:
    """For the positions that have any, in their order."""
    found: dict[int, set[Hashable]] = {}
    for claim in claims:
        if isinstance(claim, tuple) and claim[0] == "operand":
            _, position, what = claim
            found.setdefault(position, set()).add(what)
    return {position: frozenset(found[position]) for position in sorted(found)}


@dataclass(slots=True)
class BlockCode:
    """The nodes of a block, without those that mean nothing."""

    succs: tuple[int, ...]
    phis: dict[int, dict[int, Operand]] = field(default_factory=dict)  # each one's value by predecessor
    body: list[int] = field(default_factory=list)
    end: int | None = None

    def nodes(self) -> Iterator[int]:
        yield from self.phis
        yield from self.body
        if self.end is not None:
            yield self.end


class Routine:
    """It shares nothing with the prover's graph, so that each can catch a fault of the other."""

    def __init__(self, version: Version) -> None:
        self.function, self.semantics = version.function, version.semantics
        self.runtime: Runtime = version.runtime or Runtime()
        self.operations = version.semantics.operations
        self.blocks = [self._code(block) for block in range(len(self.function.blocks))]
        self.actions: dict[int, Action] = {}
        for node, operation in enumerate(self.operations):
            if operation.op is Op.OPAQUE and (action := self.runtime.action(node, operation)) is not None:
                self.actions[node] = action

    def _code(self, block: int) -> BlockCode:
        assert self.function.schedule is not None
        code = BlockCode(self.function.blocks[block].succs)
        for node in self.function.schedule.order[block]:
            operation = self.operations[node]
            if operation.op is Op.PHI:
                code.phis[node] = dict(zip(operation.detail, operation.operands, strict=True))
            elif operation.op is Op.NOTHING:
                continue
            elif operation.op in _ENDS or self.function.nodes[node].role is Role.TERMINATOR:
                code.end = node
            else:
                code.body.append(node)
        return code

    @cached_property
    def begun(self) -> set[int]:
        """The nodes of the local objects that are dead until a BEGIN."""
        found = set()
        for operation in self.operations:
            target = operation.operands[0] if operation.op is Op.BEGIN else None
            while isinstance(target, int) and target not in found:
                found.add(target)
                target = next(iter(self.operations[target].operands), None)  # past a cast
        return found

    @cached_property
    def unenforced(self) -> set[int]:
        """The nodes with a claim that a run cannot hold them to."""
        is_unenforced = self.runtime.has_unknown_claims
        return {node for node, operation in enumerate(self.operations) if is_unenforced(node, operation)}

    @cached_property
    def nominal(self) -> set[int | None]:
        """The nodes that may be undefined by the letter, and show it only in a result that is poison or not known."""
        found = set[int | None]()
        for node, operation in enumerate(self.operations):
            action = self.actions.get(node)
            is_safe = operation.type is ANY or (action is not None and action.is_always_defined)
            if operation.traits & Trait.NOMINAL_UB and not is_safe:
                found.add(node)
        return found

    @cached_property
    def exclusive(self) -> list[Operation]:
        """The parameters that are `noalias`, as they stand among the operands."""
        found = {}
        operands = [operand for operation in self.operations for operand in operation.operands]
        for operand in operands:  # it grows
            if isinstance(operand, int):
                continue
            operands += operand.operands
            if operand.op is Op.PARAMETER and self.claims_of(operand) >= {"noalias"}:
                found[id(operand)] = operand
        return list(found.values())

    def claims_of(self, parameter: Operation) -> Claims:
        is_exclusive = parameter.type.kind is Kind.POINTER and self.runtime.is_exclusive(parameter.detail)
        return parameter.ub_attributes | {"noalias"} if is_exclusive else parameter.ub_attributes

    @cached_property
    def uniform_values(self) -> dict[int | None, Sequence[int]]:
        """For the nodes that have any."""
        found = map(self.runtime.uniform_values, range(len(self.operations)), self.operations)
        return {node: positions for node, positions in enumerate(found) if positions}

    @cached_property
    def relaxed(self) -> set[int | None]:
        return {node for node in range(len(self.operations)) if self.runtime.is_relaxed(node)}

    @cached_property
    def has_loose_floats(self) -> bool:
        return self.runtime.has_loose_floats()

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.function)

    @cached_property
    def home(self) -> dict[int, int]:
        """The block of each node that can be reached. A definition comes before its uses, but for phis."""
        return {node: block for block in self.flow.rpo for node in self.blocks[block].nodes()}

    @cached_property
    def place(self) -> dict[int, int]:
        """Of each node, in the order of `home`."""
        return {node: place for place, node in enumerate(self.home)}

    @cached_property
    def block_place(self) -> dict[int, int]:
        return {block: place for place, block in enumerate(self.flow.rpo)}

    @cached_property
    def loops_around(self) -> dict[int, list[int]]:
        """For each block, the headers, outermost first. A declared loop also holds the blocks that break out of it."""
        flow, found = self.flow, dict[int, list[int]]()
        merges = {
            loop.header: loop.block for loop in self.function.merges if loop.continue_target is not None
        }
        tree = flow.structural_dominators if merges else flow.dominators
        for block in tree.preorder:
            above = found.get(tree.parent[block], [])
            if merges:
                around = [header for header in above if block != merges[header]]
                is_header = block in merges
            else:
                around = [
                    header for header in above if flow.loops.contains(flow.loops.innermost[header], block)
                ]
                is_header = any(pred in tree and tree.is_ancestor(block, pred) for pred in flow.preds[block])
            found[block] = [*around, block] if is_header else around
        return found


class External(NamedTuple):
    """What an external function may do by all that either version says of it, at any call."""

    reads: ModRef
    writes: ModRef
    traits: Trait
    borrowed: frozenset[int]  # these go by the position of an argument
    unwritten: frozenset[int]
    unread: frozenset[int]

    def within(self, other: External) -> External:
        return External(
            self.reads & other.reads,
            self.writes & other.writes,
            self.traits & other.traits,
            self.borrowed | other.borrowed,
            self.unwritten | other.unwritten,
            self.unread | other.unread,
        )


def external_key(action: Action, operation: Operation) -> Hashable:
    """Any two indirect calls of one type may have one callee."""
    return action.name or (operation.type, len(action.operands))


class Linker:
    def __init__(self, before: Version, after: Version) -> None:
        self.externals: dict[Hashable, External] = {}
        self.revision = 0  # changes with what is known of an external function, which spoils a run under way
        self.size = 0  # of all that is linked, in nodes
        self.has_ordering = False  # whether anything acquires or releases
        self.has_workgroup_barrier = False
        self.compared = self._linked(before), self._linked(after)
        self._routines: dict[tuple[int, str], Routine | None] = {
            (side, routine.runtime.name): routine for side, routine in enumerate(self.compared)
        }

    def routine(self, side: int, name: str) -> Routine | None:
        if (side, name) not in self._routines:
            version = self.compared[side].runtime.definition(name)
            if version is None or version.semantics.obstacle or version.function.schedule is None:
                self._routines[side, name] = None
            else:
                self._routines[side, name] = self._linked(version)
        return self._routines[side, name]

    def _linked(self, version: Version) -> Routine:
        routine = Routine(version)
        self.size += len(routine.operations)
        for node, action in routine.actions.items():
            self.has_ordering |= action.acquires or action.releases
            self.has_workgroup_barrier |= action.does is Does.BARRIER and action.name == "workgroup"
            if action.does is Does.CALL and (not action.name or routine.runtime.is_external(action.name)):
                self._declare(action, routine.operations[node])
        return routine

    def _declare(self, action: Action, call: Operation) -> None:
        unread = [at for at in action.operands if _UNREAD & set(map(claim_name, operand_claims(call, at)))]
        # A proof lets a `strictfp` call touch hidden state in spite of its attributes, but a compiler relies on them.
        reads, writes = (
            reach & ~ModRef.HIDDEN if (verb, ModRef.HIDDEN.name) in call.ub_attributes else reach
            for verb, reach in (("never reads", call.reads), ("never writes", call.writes))
        )
        stated = External(reads, writes, call.traits, call.borrowed, call.unwritten, frozenset(unread))
        if "speculatable" in call.ub_attributes:  # it only computes, whatever its other attributes allow
            stated = stated._replace(writes=ModRef.NONE, traits=stated.traits & ~_RISKS)
        key = external_key(action, call)
        known = self.externals.setdefault(key, stated)
        if (narrowed := known.within(stated)) != known:
            self.externals[key] = narrowed
            self.revision += 1
