"""States how often a suspect stands in each version and how often it ran, and which branch made the difference.

A suspect is a node that may be to blame for a difference, and its twins are the same expression in the other version
(matching.py). The counts come from the two runs of the witness, and are facts for rules/against.lp. Where they differ,
the guard is found by climbing the dominator tree, in the version that ran it less, to a branch that went another way.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from declsched.comparison.witness.difference import Difference, Symptom
from declsched.comparison.witness.linker import EARLIER, LATER
from declsched.comparison.witness.search import Trial
from declsched.comparison.witness.state import Ending, Instance, Thread
from declsched.ir.model import Ref
from declsched.ir.runtime import Does
from declsched.ir.semantics import PLAIN_WRITES, Op, Operation, Trait

Row = tuple[Ref | int | str, ...]
WRITES = PLAIN_WRITES - {Op.BEGIN, Op.END}  # a lifetime marker stores nothing


def side_of(instance: Instance) -> int:
    return instance.frame.thread.execution.side


def writes(operation: Operation) -> bool:
    return operation.op in WRITES or bool(operation.writes)


def _subject(
    suspect: Instance, twins: Sequence[int], counts: Counter[int | None], is_more: bool, is_copied: bool
) -> int:
    """Which of the later version's nodes to point at."""
    if is_more and is_copied:
        return max(twins, key=lambda node: (counts[node] > 0, node))
    if side_of(suspect) == LATER and suspect.site is not None:
        return suspect.site
    return max(twins, key=lambda node: (counts[node] > 0) == is_more)


class RunCounts:
    """In `facts`, the nodes and blocks of the earlier version are numbered after those of the later."""

    def __init__(self, trial: Trial, found: Difference) -> None:
        self._runs, self._found = (trial.old, trial.new), found
        self._matching, self._routines = trial.old.matching, trial.old.linker.compared
        self.facts: dict[str, list[Row]] = defaultdict(list)
        if self._routines[EARLIER].semantics.has_poison:
            self.facts["has_poison"].append(())
        # For a node: the block that decides otherwise whether it runs, and that block's branch.
        self.guards: dict[Ref | None, tuple[Ref, Ref]] = {}
        self._tallied: set[int] = set()

    def ref(self, side: int, node: int) -> Ref:
        return Ref("node", node if side == LATER else node + len(self._routines[LATER].function.nodes))

    def block(self, side: int, block: int) -> Ref:
        return Ref("block", block if side == LATER else block + len(self._routines[LATER].function.blocks))

    def _counts(self, index: int) -> list[Counter[int | None]]:
        """How often each node ran in one invocation of each version."""
        threads = (run.threads[index] for run in self._runs)
        return [
            Counter(done.node for done in thread.instances if done.frame.is_compared) for thread in threads
        ]

    def state(self, instance: Instance | None) -> None:
        """States how often a node and its twins stand in each version, and how often they ran."""
        if instance is None or instance.site is None:
            return
        side, node = side_of(instance), instance.site
        expressions = self._matching.sides[side]
        own, twins = (
            expressions.by_shape.get(expressions.shapes[node], [node]),
            self._matching.twins(side, node),
        )
        olds, news = (twins, own) if side == LATER else (own, twins)
        if not news:
            self._state_dropped(node)
        elif news[0] not in self._tallied:
            self._tallied.add(news[0])
            self._state_twins(instance, olds, news)

    def _state_dropped(self, node: int) -> None:
        before, after = self._matching.sides
        kind = before.kinds[node]
        is_gone = len(after.by_kind.get(kind, ())) < len(before.by_kind[kind])
        if is_gone and set(self._effects(EARLIER, node)) - {"loads"}:
            self.facts["dropped"].append((self.ref(EARLIER, node),))

    def _state_twins(self, instance: Instance, olds: Sequence[int], news: Sequence[int]) -> None:
        thread = instance.frame.thread
        old_counts, new_counts = self._counts(thread.index)
        ran, runs = sum(old_counts[node] for node in olds), sum(new_counts[node] for node in news)
        is_more = runs > ran
        subject = _subject(instance, news, new_counts, is_more, is_copied=len(news) > len(olds))
        ref = self.ref(LATER, subject)
        self.facts["effect"] += [(ref, effect) for effect in self._effects(LATER, subject)]
        if not olds:
            return
        twin = instance.site if instance.site in olds and side_of(instance) == EARLIER else None
        if twin is None:
            twin = min(olds, key=lambda node: (old_counts[node] > 0) == is_more)
        was, now = self._routines[EARLIER].home[twin], self._routines[LATER].home[subject]
        self.facts["twin"].append(
            (ref, self.ref(EARLIER, twin), self.block(EARLIER, was), self.block(LATER, now))
        )
        functions = [routine.function for routine in self._routines]
        if functions[EARLIER].blocks[was].name == functions[LATER].blocks[now].name:
            self.facts["stayed"].append((ref,))
        self.facts["copies"].append((ref, len(olds), len(news)))
        # A run that was cut short may not have got to all of its own.
        is_whole = self._runs[EARLIER if is_more else LATER].ending is Ending.LEFT
        if ran == runs or is_whole or (is_more and self._found.how is Symptom.UNDEFINED):
            self.facts["runs"].append((ref, ran, runs))
        if (
            self._found.how is Symptom.UNDEFINED
            and instance.peers == ()
            and "barrier" in self._effects(LATER, subject)
        ):
            self.facts["regrouped"].append((ref,))
        if is_more:
            self._state_guard(ref, self._runs[EARLIER].threads[thread.index], was)
        elif runs < ran:
            self._state_guard(ref, self._runs[LATER].threads[thread.index], now)

    def _state_guard(self, ref: Ref, thread: Thread, block: int) -> None:
        """The nearest branch above a block that took another way in this run."""
        side = thread.execution.side
        routine = self._routines[side]
        flow, tree, below = routine.flow, routine.flow.dominators, block
        edges = set(pairwise(visited for owner, visited in thread.path if owner is routine))
        while (above := tree.parent[below]) >= 0:
            taken = [succ for succ in flow.succs[above] if (above, succ) in edges]
            escapes = [succ for succ in taken if not tree.is_ancestor(succ, block)]
            if escapes and len(set(flow.succs[above])) > 1 and not flow.run_in_step(above, below):
                end, loop, place = (
                    routine.blocks[above].end,
                    flow.loops.innermost[above],
                    self.block(side, above),
                )
                self.guards[ref] = place, place if end is None else self.ref(side, end)
                is_exit = (
                    loop >= 0
                    and flow.loops.contains(loop, block)
                    and not flow.loops.contains(loop, escapes[0])
                )
                if is_exit and side == EARLIER:
                    self.facts["early_trip"].append((ref,))
                return
            below = above

    def _effects(self, side: int, node: int) -> list[str]:
        operation, action = self._routines[side].operations[node], self._routines[side].actions.get(node)
        is_barrier = action is not None and action.does is Does.BARRIER
        has = {
            "writes": writes(operation) and not is_barrier,
            "checks": operation.traits & (Trait.EXITS | Trait.HANGS),
            "convergent": operation.traits & Trait.CONVERGENT,
            "barrier": is_barrier,
            "loads": operation.op is Op.LOAD,
        }
        return [effect for effect, is_so in has.items() if is_so]
