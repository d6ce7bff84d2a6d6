"""States what led to a difference, as facts for rules/against.lp. The rules name it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cached_property
from itertools import pairwise

from declsched.analysis.flow import Flow
from declsched.comparison.witness.difference import Difference, How
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.search import Trial
from declsched.comparison.witness.trace import Ending, Step
from declsched.comparison.witness.values import POISON, Odd, differs, holds
from declsched.ir.model import Ref
from declsched.ir.semantics import Op, Operation, Trait

Row = tuple[Ref | int | str, ...]
_READS = (Op.LOAD, Op.MASKED_LOAD)
_WRITES = (Op.STORE, Op.FILL, Op.TRANSFER)
_MOST_SUSPECTS = 20


class Causes:
    """In `facts`, the nodes and blocks of the earlier version are numbered after those of the later."""

    def __init__(self, matching: Matching, trial: Trial, found: Difference) -> None:
        self._likeness, self._traces, self._found = matching, trial.traces, found
        self._functions = [side.version.function for side in matching.sides]
        self.facts: dict[str, list[Row]] = defaultdict(list)
        self.guards: dict[
            Ref | None, tuple[Ref, Ref]
        ] = {}  # for a node: the block that decides otherwise, and its branch
        self._stated: set[tuple[int, int]] = set()
        self._state()

    def ref(self, side: int, node: int) -> Ref:
        return Ref("node", node + (0 if side else len(self._functions[1].nodes)))

    def _block(self, side: int, block: int) -> Ref:
        return Ref("block", block + (0 if side else len(self._functions[1].blocks)))

    def _is_real(self, side: int, node: Hashable) -> bool:
        return type(node) is int and node < len(self._functions[side].nodes)

    def _state(self) -> None:
        found, (old, new) = self._found, self._traces
        place = (
            self.ref(1, found.node)
            if found.node is not None and self._is_real(1, found.node)
            else self._block(1, 0)
        )
        self.facts["undefined" if found.how in (How.UNDEFINED, How.RISK) else "differs"].append((place,))
        if found.how in (How.RISK, How.WAIT, How.COMPANY):
            self._tally(0 if found.node is None else 1, found.earlier if found.node is None else found.node)
            return
        limit = new.sights[found.sight].step if found.sight < len(new.sights) else len(new.steps)
        if found.how is How.UNDEFINED:
            self._tally(1, found.node)
        if self._first_divergence(limit):
            return
        if found.how is How.MEMORY:
            self._writers(found.writers, None)
        elif found.how is not How.UNDEFINED and found.sight < len(old.sights):
            for side, trace in enumerate(self._traces):
                for sight in trace.sights[found.sight :][
                    : _MOST_SUSPECTS if old.ending is new.ending is Ending.LEFT else 1
                ]:
                    self._tally(side, sight.node)
            self._writers((found.earlier, found.node), None)

    def _first_divergence(self, limit: int) -> bool:
        """The first step that has the operands of its twin, and another result."""
        (before, after), (old, new) = self._likeness.sides, self._traces
        results: dict[Hashable, list[Step]] = defaultdict(list)
        for step in old.steps:
            results[before.kinds[step.node], *step.args].append(step)
        counts = Counter[Hashable]()
        totals = Counter(
            ((after.kinds[step.node], *step.args), after.shapes[step.node]) for step in new.steps
        )
        for step in new.steps[: limit + 1]:
            operation, key = after.operations[step.node], (after.kinds[step.node], *step.args)
            if operation.op is Op.PHI or key not in results or not self._is_real(1, step.node):
                continue
            twins = [
                each for each in results[key] if before.shapes[each.node] == after.shapes[step.node]
            ] or results[key]
            counts[key, after.shapes[step.node]] += 1
            runs = counts[key, after.shapes[step.node]]
            if (
                holds(step.result, POISON)
                and not any(holds(each, POISON) for each in step.args)
                and operation.poison_flags
            ):
                if (twin := next((each for each in twins if type(each.result) is not Odd), None)) is not None:
                    self.facts["poisoned"].append((self.ref(1, step.node), self.ref(0, twin.node)))
                    return True
            elif (
                len(after.by_shape[after.shapes[step.node]])
                > len(before.by_shape.get(after.shapes[step.node], ()))
                > 0
            ):
                continue  # a copy, which may stand for another trip round a loop
            elif operation.op in _READS or (operation.reads and not operation.writes):
                shape = after.shapes[step.node]
                if totals[key, shape] == len(twins):
                    later = twins[runs - 1 : runs]
                elif len(after.by_shape[shape]) == 1 == len(before.by_shape.get(shape, ())):
                    later = twins[runs - 1 :] if totals[key, shape] < len(twins) else twins[runs - 1 : runs]
                elif hoisted := self._runs_before_hoisting(step.node, twins):
                    later = hoisted
                else:  # some of several like reads were merged or copied, so this one may stand for any
                    later = twins * all(differs(each.result, step.result) for each in twins)
                if (
                    twin := next((each for each in later if differs(each.result, step.result)), None)
                ) is not None:
                    self._writers((self._writer(0, twin), self._writer(1, step)), step.node)
                    return True
        return False

    def _runs_before_hoisting(self, node: int, twins: list[Step]) -> list[Step]:
        """Of as many like reads in each version, one may now run once where its counterpart ran several times."""
        before, after = self._likeness.sides
        olds, news = (side.by_shape.get(after.shapes[node], []) for side in (before, after))
        if len(olds) != len(news) or self._runs(1, node) != 1:
            return []
        runs = [each for each in twins if each.node == olds[news.index(node)]]
        return runs if len(runs) > 1 else []

    def _writer(self, side: int, step: Step) -> Hashable:
        origin = step.origin
        return (
            self._traces[side].heap.rewriter.get(origin[2])
            if isinstance(origin, tuple) and origin[0] == "memory"
            else origin
        )

    def _writers(self, writers: tuple[Hashable, Hashable], reader: int | None) -> None:
        """Each version's last write to a place where the two differ."""
        if (
            type(writers[1]) is int
            and self._is_real(1, writers[1])
            and not self._likeness.twins(1, writers[1])
        ):
            return  # a write that the earlier version lacks has not moved: it writes something else
        old, new = writers
        if (
            type(old) is int
            and type(new) is int
            and self._is_real(1, new)
            and self._likeness.twins(1, new) == [old]
            and self._runs(0, old) == self._runs(1, new) == 1
        ):
            return  # the same write comes last in both
        nodes: list[Ref] = []
        for side, writer in enumerate(writers):
            if (
                type(writer) is int
                and self._is_real(side, writer)
                and _has_effects(self._likeness.sides[side].operations[writer])
            ):
                self._tally(side, writer)
                twins = [writer] if side else self._likeness.twins(0, writer)
                nodes += [self.ref(1, twin) for twin in twins if self._runs(1, twin)][:1]
        pairs = (
            [(self.ref(1, reader), each) for each in nodes]
            if reader is not None
            else [tuple(nodes[::-1])] * (len(set(nodes)) == 2)
        )
        # A write that the earlier version lacks has not changed order: it writes something else.
        is_new = any(
            type(writer) is int and self._is_real(side, writer) and not self._likeness.twins(side, writer)
            for side, writer in enumerate(writers)
        )
        self.facts["crossed"] += [] if is_new else pairs[:1]

    @cached_property
    def _counts(self) -> list[Counter[int]]:
        counts = [Counter(step.node for step in trace.steps) for trace in self._traces]
        for count, trace in zip(counts, self._traces, strict=True):
            if (
                trace.ending is Ending.UNDEFINED
                and trace.last is not None
                and not (trace.steps and trace.steps[-1].node == trace.last)
            ):
                count[trace.last] += 1
        return counts

    def _runs(self, side: int, node: int) -> int:
        return self._counts[side][node]

    def _tally(self, side: int, node: int | None) -> None:
        """How often a node and its twins stand in each version, and how often they ran."""
        if node is None or not self._is_real(side, node):
            return
        matching, twins = self._likeness, self._likeness.twins(side, node)
        own = matching.sides[side].by_shape[matching.sides[side].shapes[node]]
        olds, news = (twins, own) if side else (own, twins)
        key = min(olds, default=-1), min(news, default=-1)
        if key in self._stated:
            return
        self._stated.add(key)
        operation = matching.sides[side].operations[node]
        runs = [sum(self._runs(each, member) for member in group) for each, group in enumerate((olds, news))]
        if not news:
            kind = matching.sides[0].kinds[node]
            is_gone = len(matching.sides[1].by_kind.get(kind, ())) < len(matching.sides[0].by_kind[kind])
            self.facts["dropped"] += [(self.ref(0, node),)] * (is_gone and _has_effects(operation))
            return
        is_more = runs[1] > runs[0]
        subject = node if side else max(news, key=lambda each: (self._runs(1, each) > 0) == is_more)
        subject = (
            max(news, key=lambda each: (self._runs(1, each) > 0, each))
            if is_more and len(news) > len(olds)
            else subject
        )
        ref = self.ref(1, subject)
        self.facts["effect"] += [(ref, each) for each in _effects(operation)]
        if not olds:
            return
        twin = node if not side else min(olds, key=lambda each: (self._runs(0, each) > 0) == is_more)
        homes = matching.sides[0].home[twin], matching.sides[1].home[subject]
        self.facts["twin"].append(
            (ref, self.ref(0, twin), self._block(0, homes[0]), self._block(1, homes[1]))
        )
        self.facts["copies"].append((ref, len(olds), len(news)))
        # A run that was cut short may not have got to all of its own.
        is_whole = [trace.ending is Ending.LEFT for trace in self._traces]
        if runs[0] == runs[1] or is_whole[not is_more] or (is_more and self._found.how is How.UNDEFINED):
            self.facts["runs"].append((ref, *runs))
        if runs[0] != runs[1] or self._found.how is How.RISK:
            self._guard(ref, *((0, homes[0]) if runs[1] >= runs[0] else (1, homes[1])))

    def _guard(self, ref: Ref, side: int, block: int) -> None:
        """The nearest branch above a block that took another way in this run."""
        own, blocks = self._likeness.sides[side], self._traces[side].blocks
        flow = Flow(own.version.function)
        edges, tree, below = set(pairwise(blocks)), flow.dominators, block
        while (above := tree.parent[below]) >= 0:
            escapes = [
                succ
                for succ in flow.succs[above]
                if (above, succ) in edges and not tree.is_ancestor(succ, block)
            ]
            if escapes and len(set(flow.succs[above])) > 1 and not flow.run_in_step(above, below):
                end, loop = own.graph.blocks[above].end, flow.loops.innermost[above]
                place = self._block(side, above)
                self.guards[ref] = (
                    place,
                    self.ref(side, end) if end is not None and self._is_real(side, end) else place,
                )
                is_exit = (
                    loop >= 0
                    and flow.loops.contains(loop, block)
                    and not flow.loops.contains(loop, escapes[0])
                )
                self.facts["early_trip"] += [(ref,)] * (is_exit and not side)
                return
            below = above


def _has_effects(operation: Operation) -> bool:
    return bool(set(_effects(operation)) & {"writes", "checks", "convergent"})


def _effects(operation: Operation) -> list[str]:
    holds_of = {
        "writes": operation.op in _WRITES or operation.writes,
        "checks": operation.traits & (Trait.EXITS | Trait.HANGS),
        "convergent": operation.traits & Trait.CONVERGENT,
        "loads": operation.op is Op.LOAD,
    }
    return [name for name, is_so in holds_of.items() if is_so]
