"""Where the invocations of a shader meet again, and whether a repair keeps that.

Merges decide which invocations run a convergent operation together (SPV_KHR_maximal_reconvergence). An input
that lacks merges is read as converging wherever it can, as LLVM's "Convergence And Uniformity" has it: those
that reach a block in the same trip of each loop around it run it together. So they meet at every join, and
what follows a loop runs once all have left. Two things in the input can say otherwise:

- a given merge, which keeps a join or a block that cannot go round inside its construct;
- the layout of a structured front end, which puts the `x` of `for (;;) { if (c) { x; break; } }` ahead of
  the loop's back edge.

In a structured function, a block runs with all that were together at its structural dominator, unless it is
a join that no merge names, or leaves a loop without being its merge block. `Reconvergence.fault_in` looks for
those two above each convergent operation of a result.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from declsched.analysis.constructs import headers_around
from declsched.analysis.dominators import Tree, dominator_tree
from declsched.analysis.flow import Flow
from declsched.analysis.loops import Loops
from declsched.ir.model import Dialect, Effect, Function, Merge
from declsched.repairs.structurizer import kept_merges
from declsched.repairs.structurizer.cfg import Cfg
from declsched.repairs.structurizer.entries import unify_entries
from declsched.repairs.subtrees import frontiers, with_what_they_reach
from declsched.support.graphs import reverse


class Reconvergence:
    """What the input says. Loops are those of `cfg`, in which a cycle with several entries has one header."""

    def __init__(self, function: Function, homes: list[int], blamed: Collection[int]) -> None:
        """`blamed` holds the blocks that the violations name."""
        self.function, self._blamed = function, blamed
        self.operations: dict[int, int] = {}  # the first convergent node of each block that has one
        for index, node in enumerate(function.nodes):
            if Effect.CONVERGENT in node.effects:
                self.operations.setdefault(homes[index], index)
        if self.operations:
            self.cfg = Cfg(function)
            self._view = unify_entries(self.cfg)
            self._loops = Loops(self._view.preds, self._view.walk)
            self._in_preorder = sorted(self._view.tree.first[block] for block in self.operations)

    # ---- The input ----

    def dominates_an_operation(self, block: int) -> bool:
        if not self.operations or block not in self._view.tree:
            return False
        tree = self._view.tree
        at = bisect_left(self._in_preorder, tree.first[block])
        return at < len(self._in_preorder) and self._in_preorder[at] <= tree.last[block]

    def is_loop(self, header: int) -> bool:
        """Whether it really goes round. A loop with a dead back edge parts no invocations."""
        return self._loops.innermost[header] == header

    def in_cycles_with_several_entries(self) -> dict[int, int]:
        """For an entry of each such cycle that holds a convergent operation, that operation."""
        found: dict[int, int] = {}
        for block, node in self.operations.items():
            header = self._loops.innermost[block] if self.cfg.machines else -1
            while header >= 0 and not self.cfg.is_flow_block(header):
                header = self._loops.forest.parent[header]
            if header >= 0:
                found.setdefault(self.cfg.code_of(header), node)
        return found

    @cached_property
    def declared_merges(self) -> set[int]:
        """The given merge blocks. One that is named twice does not say what ends there."""
        named = Counter(block for merge in self.function.merges for block in merge.operands)
        return {merge.block for merge in self.function.merges if named[merge.block] == 1}

    @cached_property
    def declared_ends(self) -> dict[int, int]:
        """For a loop, the given merge block, if the loop could end there."""
        given = kept_merges.feasible(kept_merges.as_given(self.function, ()), self.cfg, self._view)
        return {header: end for header, end in given.loop_merges.items() if end in self.declared_merges}

    def stays_inside(self, header: int, block: int) -> bool:
        """Whether the input puts a block that cannot go round inside the loop at `header`.

        It then is inside the loops around that one too, so their layout has to agree.
        """
        if header in self.declared_ends:
            return not any(self._view.tree.is_ancestor(root, block) for root in self._after_declared[header])
        while header >= 0 and not self._loops.contains(header, block) and header not in self.declared_ends:
            if self._last_places[block] >= self._body_ends.get(header, 0):
                return False
            header = self._loops.forest.parent[header]
        return True

    @cached_property
    def _after_declared(self) -> dict[int, list[int]]:
        tree = self._view.tree
        leaving = frontiers(tree, self._view.preds)
        return {
            header: with_what_they_reach(tree, leaving, header, [end] if end in tree else [])
            for header, end in self.declared_ends.items()
        }

    @cached_property
    def _last_places(self) -> list[int]:
        """Each block's place in the layout. A loop's header has that of the loop's last block."""
        places, forest = self.cfg.place.copy(), self._loops.forest
        for block in reversed(forest.preorder):
            if (header := forest.parent[block]) >= 0:
                places[header] = max(places[header], places[block])
        return places

    @cached_property
    def _body_ends(self) -> dict[int, int]:
        """The place of the last back edge, for each loop that is laid out as a structured front end would:
        directly after that edge comes a block that could be the loop's merge block."""
        assert self.function.schedule is not None
        tree, layout, ends = self._view.tree, self.function.schedule.layout, {}
        for header in self._loops.headers:
            if self.cfg.is_flow_block(header):
                continue
            latches = [pred for pred in self._view.preds[header] if tree.is_ancestor(header, pred)]
            last = max(self.cfg.place[latch] for latch in latches)
            if last + 1 == len(layout) or self._loops.contains(header, following := layout[last + 1]):
                continue
            if following not in tree or tree.is_ancestor(header, following):
                ends[header] = last
        return ends

    # ---- A result ----

    def fault_in(self, result: Function, flow: Flow, keeps_intact_loops: bool) -> str | None:
        """Why some convergent operation would run for other invocations together than in the input."""
        if not self.operations or Dialect.STRUCTURED not in result.dialect:
            return None
        assert result.schedule is not None
        homes, spell = result.schedule.homes(len(result.nodes)), result.spell_block
        around, joins = loops_around(result, flow), _UnmetJoins(result, flow, self.declared_merges).above()
        for given, node in self.operations.items():
            block, name = homes[node], result.spell_node(node)
            if block is None or given not in self._view.tree:
                continue
            if block in joins:
                return f"invocations would not meet at {spell(joins[block])} before they run {name}"
            loops = [loop for header in around[block] if (loop := self._loop_of(result, header)) is not None]
            if (header := self._loop_that_takes_in(loops, given)) is not None:
                start = spell(self.cfg.code_of(header))
                return (
                    f"{name} follows the loop at {start}, but would run inside it, as each invocation leaves"
                )
            intact = self._intact_loops_around[given] if keeps_intact_loops else []
            for header in intact:
                if header not in loops:
                    return f"{name} would leave the loop at {spell(header)}, whose merge breaks no rule"
        return None

    def _loop_of(self, result: Function, header: int) -> int | None:
        """The input's loop that a header of the result stands for. A new header leads to the old one."""
        is_new = header >= len(self.function.blocks)
        while header >= len(self.function.blocks) and result.blocks[header].succs:
            header = result.blocks[header].succs[0]
        if is_new and header in self._machine_headers:
            return self._machine_headers[header]
        return header if header < len(self.function.blocks) and self.is_loop(header) else None

    @cached_property
    def _machine_headers(self) -> dict[int, int]:
        """For each state of a cycle with several entries, the header of that cycle."""
        guard_of = {state: guard for guard, state in self.cfg.guards.items()}
        return {state: guard_of[states[0]] for states in self.cfg.machines for state in states}

    def _loop_that_takes_in(self, loops: list[int], block: int) -> int | None:
        for header in reversed(loops):
            is_outside = not self._loops.contains(header, block)
            if is_outside and not self.stays_inside(header, block):
                return header
            if header in self.declared_ends:
                block = header  # the loops around a given one can only take it or leave it whole
        return None

    @cached_property
    def _intact_loops_around(self) -> list[list[int]]:
        intact = {
            header for header in self.declared_ends if header not in self._blamed and self.is_loop(header)
        }
        around = loops_around(self.function, Flow(self.function))
        return [[header for header in headers if header in intact] for headers in around]


def loops_around(function: Function, flow: Flow) -> list[tuple[int, ...]]:
    """For each block, the headers of the loop constructs that hold it, outermost first."""
    ends = {merge.header: merge.block for merge in function.merges if merge.continue_target is not None}
    return headers_around(flow.structural_dominators, ends)


class _UnmetJoins:
    """The blocks of a structured function where paths join, but invocations need not meet."""

    def __init__(self, function: Function, flow: Flow, declared_merges: Collection[int]) -> None:
        self._function, self._flow, self._declared_merges = function, flow, declared_merges
        self._merge_of = {merge.header: merge for merge in function.merges}

    def above(self) -> dict[int, int]:
        """For each block that runs after such a join and before the next merge block, that join."""
        tree, found = self._flow.structural_dominators, dict[int, int]()
        for block in tree.preorder[1:]:
            parent = tree.parent[block]
            if parent in found:
                found[block] = found[parent]
            elif self._is_unmet(block, self._merge_of.get(parent)):
                found[block] = block
        return found

    def _is_unmet(self, block: int, around: Merge | None) -> bool:
        if around is not None:
            if block in around.operands or around.block in self._declared_merges:
                return False
            header = self._function.blocks[around.header]
            if header.switch and block in header.succs:
                # SPIR-V leaves it open whether invocations meet at a case. It is the input's own case,
                # unless all of them come there, in which event the switch should have ended.
                return len(header.succs) > 1 and self._post_dominators.is_ancestor(block, around.header)
        tree = self._flow.dominators
        return sum(pred in tree and not tree.is_ancestor(block, pred) for pred in self._flow.preds[block]) > 1

    @cached_property
    def _post_dominators(self) -> Tree:
        """Within one trip of each loop: a back edge counts as an edge to the loop's merge block."""
        tree, end = self._flow.structural_dominators, len(self._function.blocks)
        succs: list[list[int]] = [[] for _ in range(end + 1)]
        for block in tree.preorder:
            for succ in self._flow.succs[block]:
                succs[block].append(self._merge_of[succ].block if tree.is_ancestor(succ, block) else succ)
            succs[block] = succs[block] or [end]
        return dominator_tree(reverse(succs), end)
