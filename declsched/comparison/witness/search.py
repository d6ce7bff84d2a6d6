"""Which inputs to try, and on which function.

A search keeps the input that comes nearest to the instruction where the proof stopped, and those that cover new edges,
and varies them. It ends when some number of inputs in a row have brought nothing new, and sooner if the earlier version
cannot be run at all.

A compiler may know the arguments of a function whose callers it sees, and what the module's own variables hold. It can
then fold or move code in ways that other inputs would not allow. So a run begins at a function that can be called from
outside, with the variables as they are initialized. What it leaves in those counts only if a second call shows it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, combinations, pairwise
from random import Random
from typing import NamedTuple

from declsched.comparison.graph import Unrelated
from declsched.comparison.scalars import COMPARISONS
from declsched.comparison.witness.convergence import execute
from declsched.comparison.witness.difference import Difference, differences, sure_events
from declsched.comparison.witness.heap import Heap
from declsched.comparison.witness.inputs import Input, World
from declsched.comparison.witness.linker import EARLIER, LATER, Linker, Routine
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.mutation import FAR_AWAY, Mutator
from declsched.comparison.witness.races import orderings_of
from declsched.comparison.witness.state import INVOCATION, Ending, Execution, Instance, RunSetup
from declsched.ir import types
from declsched.ir.runtime import Invocation
from declsched.ir.semantics import Op, Trait, Version
from declsched.support.graphs import nearest

# Steps are counted and not timed, so a verdict is the same on every machine.
_STEPS_AT_LEAST, _STEPS_FOR_A_NODE = 20_000, 40  # of a search
_RUN_AT_LEAST, _RUN_FOR_A_NODE = 600, 2  # of one invocation
_STEPS_FOR_AN_INPUT = 20
_STEPS_OF_A_GROUP = 100_000
_LEAST_GROUPS = 4
_FIRST_INPUTS = 3  # are made from nothing
_SHARE_FROM_NOTHING, _SHARE_FROM_BEST = 0.15, 0.7  # of the later inputs, and of those that vary another
_SHARES_OF_ALIASING = (0, 0, 0.1, 0.4)
# How many inputs in a row may bring nothing new: while none has run, once some have, once the two versions have
# done things in another order, which matters only for some pointers, indices and divisors, and once there is a witness.
_PATIENCE_IF_STUCK, _PATIENCE, _PATIENCE_IF_REORDERED, _PATIENCE_FOR_MORE = 8, 16, 48, 6
_IDLE_BEFORE_NOISE = (
    4  # from then on each second input is noise, while the earlier version gets through those
)
_STEPS_OF_A_USUAL_INPUT = 1_000  # a longer one counts as two
_MOST_NUMBERS_AT_EXTREMES = 3
_MOST_TRIPS = 3  # an edge that is taken more often than this is no news
_SUBGROUP_SIZES = (8, 32)
_MOST_ROOTS, _MOST_CALLERS = 3, 40
_INPUTS_OF_A_SECOND_CALL = 2
_FEW_ALLOCATIONS = 4  # of so many, each set is made to fail
_DISPATCH = types.integer(32)
_LARGEST_DISPATCH = 1 << 16
# The earlier version's run of an input, and the run that guides its changes.
_Seed = tuple[Execution, Execution]


class Trial(NamedTuple):
    """One input, and both runs on it."""

    old: Execution
    new: Execution
    found: list[Difference]


class Witnesses:
    """Iterates over the trials that show a difference."""

    def __init__(self, before: Version, after: Version, failure: Unrelated) -> None:
        """It aims at the place where the proof stopped."""
        self._linker = Linker(before, after)
        self._goal = (EARLIER, failure.earlier) if failure.node is None else (LATER, failure.node)
        self.matching = Matching(*self._linker.compared)
        # A difference on arguments that no caller was seen to pass.
        self.unconfirmed: Trial | None = None

    def __iter__(self) -> Iterator[Trial]:
        earlier, later = self._linker.compared
        has_convergence = any(op.traits & Trait.CONVERGENT for op in (*earlier.operations, *later.operations))
        for is_group in (False, True):
            if is_group and (not has_convergence or earlier.runtime.launch().size in (0, 1)):
                return
            trials = self._trials(is_group)
            if (first := next(trials, None)) is not None:
                yield first
                yield from trials
                return

    def _trials(self, is_group: bool) -> Iterator[Trial]:
        earlier, _ = self._linker.compared
        runtime, callers = earlier.runtime, earlier.runtime.callers()
        # Of a function that nothing calls, a compiler knows only that any of its code may go.
        if callers is None or (not callers and self.matching.is_mere_move):
            yield from self._search(_call_of(earlier, is_group))
            return
        # Most searches find nothing, and that is cheaper to learn from the function alone.
        alone = next(self._search(_call_of(earlier, is_group)._replace(has_free_variables=True)), None)
        self.unconfirmed = self.unconfirmed or alone
        for root in _roots(self._linker, [runtime.name]) if alone is not None else ():
            yield from self._search(_call_of(root, is_group))

    def _search(self, setup: RunSetup) -> Iterator[Trial]:
        return InputSearch(self._linker, self.matching, setup, *self._goal).trials()


def _call_of(routine: Routine, is_group: bool = False) -> RunSetup:
    return RunSetup(routine.runtime.name, routine.runtime.launch(), is_group, has_free_variables=False)


def _roots(linker: Linker, functions: Iterable[str]) -> list[Routine]:
    """The nearest functions that lead to these, and that can be called from outside."""
    names, roots = list(functions), list[Routine]()
    for name in names:  # it grows
        routine = linker.routine(EARLIER, name)
        if routine is None:
            continue
        callers = routine.runtime.callers()
        if callers is None:
            roots.append(routine)
        if len(roots) == _MOST_ROOTS:
            break
        for caller in callers or ():
            if caller not in names and len(names) < _MOST_CALLERS:
                names.append(caller)
    return roots


class InputSearch:
    def __init__(
        self, linker: Linker, matching: Matching, setup: RunSetup, side: int, node: int | None
    ) -> None:
        self._linker, self._matching, self._setup, self._side = linker, matching, setup, side
        self._random = Random(0)
        self._world = World(self._random, _constants(linker.compared[EARLIER]))
        self._routine = routine = linker.compared[side]
        goal = [routine.home[node]] if node is not None and node in routine.home else []
        self._distance = dict(nearest(routine.flow.preds.__getitem__, goal))
        self._mutator = Mutator(self._world, self._distance, node)
        self._steps = 0
        self._is_confirmed = False  # a whole dispatch has shown a difference
        self._covered: set[Hashable] = set()
        self._runs: set[Execution] = set()  # those that are neither discarded nor handed out

    def trials(self) -> Iterator[Trial]:
        """Tries inputs until `patience` of them in a row have covered nothing new. A slow one counts as two."""
        pool: list[_Seed] = []
        best: tuple[tuple[bool, int, bool], _Seed] | None = None
        count, idle, patience, takes_noise = 0, 0, _PATIENCE_IF_STUCK, True
        while idle < patience and self._has_steps(count):
            self._world.is_noise = takes_noise and idle >= _IDLE_BEFORE_NOISE and count % 2 == 0
            spent = self._steps
            old, new, found = self._tried(self._next_input(count, None if best is None else best[1], pool))
            count, idle = count + 1, idle + 1 + min((self._steps - spent) // _STEPS_OF_A_USUAL_INPUT, 1)
            if self._world.is_noise and old.ending is not Ending.LEFT:
                takes_noise = False
            if found and new is not None:
                self._runs -= {old, new}
                yield Trial(old, new, found)
                patience = _PATIENCE_FOR_MORE
            elif new is not None and patience != _PATIENCE_FOR_MORE:
                patience = max(patience, _patience_after(old, new))
            guide = new if new is not None and self._side == LATER else old
            if self._covers_more(old, new):
                pool.append((old, guide))
                idle = idle if patience == _PATIENCE_FOR_MORE else 0
            score = new is None, self._nearness(guide), old.ending is not Ending.LEFT  # the lower the better
            if best is None or score <= best[0]:
                best = score, (old, guide)
            self._discard_runs(but=chain(best[1], *pool))
        if best is not None and patience in (_PATIENCE, _PATIENCE_IF_REORDERED):
            yield from self._at_the_extremes(best[1][0].input)
        self._discard_runs(but=())

    def _discard_runs(self, but: Iterable[Execution]) -> None:
        for run in self._runs.difference(but):
            self._runs.remove(run)
            run.discard()

    def _at_the_extremes(self, given: Input) -> Iterator[Trial]:
        """An overflow covers no new edge, and chance rarely draws the one number that shows it."""
        widths = {key: kind.bits for key, kind in given.kinds.items() if kind.kind is types.Kind.INTEGER}
        numbers = [key for key, bits in widths.items() if bits > 1]
        for key in numbers[:_MOST_NUMBERS_AT_EXTREMES]:
            sign = 1 << (widths[key] - 1)
            for extreme in (sign - 1, sign, 2 * sign - 1):
                if not self._is_within_budget():
                    return
                old, new, found = self._tried(Input(self._world, given.choices | {key: extreme}, 0))
                if found and new is not None:
                    self._runs -= {old, new}
                    yield Trial(old, new, found)
                    return

    def _next_input(self, count: int, best: _Seed | None, pool: list[_Seed]) -> Input:
        random, inherited = self._random, {}
        may_vary = count >= _FIRST_INPUTS and not self._world.is_noise
        if best is not None and may_vary and random.random() > _SHARE_FROM_NOTHING:
            inherited = self._mutator.varied(
                *(best if random.random() < _SHARE_FROM_BEST else random.choice(pool))
            )
        self._world.has_large_numbers = count >= _FIRST_INPUTS - 1
        return Input(self._world, inherited, random.choice(_SHARES_OF_ALIASING))

    def _has_steps(self, count: int) -> bool:
        return (self._setup.is_group and count < _LEAST_GROUPS) or self._is_within_budget()

    def _is_within_budget(self) -> bool:
        return self._steps < _STEPS_AT_LEAST + _STEPS_FOR_A_NODE * self._linker.size

    def _nearness(self, execution: Execution) -> int:
        visited: set[int] = set()
        for thread in execution.threads:
            visited.update(block for routine, block in thread.path if routine is self._routine)
        return min((self._distance.get(block, FAR_AWAY) for block in visited), default=FAR_AWAY)

    def _covers_more(self, old: Execution, new: Execution | None) -> bool:
        known = len(self._covered)
        self._covered.add((old.ending, new is None))
        for execution in (old,) if new is None else (old, new):
            for thread in execution.threads:
                for edge, count in Counter(pairwise(thread.path)).items():
                    self._covered.add((edge, min(count, _MOST_TRIPS)))
        return len(self._covered) > known

    def _tried(self, given: Input) -> tuple[Execution, Execution | None, list[Difference]]:
        old, new, found = self._contrasted(self._setup, given)
        if not found or new is None:
            return old, new, []
        if self._may_be_out_of_memory(old) or self._may_be_made_up_for(old, new, found[0]):
            return old, new, []
        variable = None if self._setup.has_free_variables else found[0].variable
        if variable is not None and not self._is_seen_later(variable, old, new):
            del found[0]
        return old, new, found

    def _may_be_out_of_memory(self, old: Execution) -> bool:
        """Whether the later version may be doing what the earlier one does when an allocation fails.

        A failure that the earlier version does not survive excuses nothing.
        """
        for failing in _failures(old.allocations):
            again = Input(self._world, old.input.choices, aliasing=0)
            failed, _, found = self._contrasted(self._setup._replace(failing=failing), again)
            if not found and failed.ending is not Ending.UNDEFINED:
                return True
        return False

    def _may_be_made_up_for(self, old: Execution, new: Execution, difference: Difference) -> bool:
        """Whether invocations that have not run may do the work that makes the difference.

        A rewrite may share out the work anew, which a mere move does not. Then only a run of a whole dispatch tells.
        """
        size = self._setup.launch.size
        if size is None or self._matching.is_mere_move or self._is_confirmed:
            return False
        if _is_final(difference) or not any(map(_knows_its_place, (old, new))):
            return False
        if not size or size * _steps_of(old) > _STEPS_OF_A_GROUP * len(old.threads):
            return True
        setup, steps = self._setup._replace(is_group=True, is_whole_dispatch=True), self._steps
        *_, found = self._contrasted(setup, Input(self._world, old.input.choices, aliasing=0))
        if found:
            self._is_confirmed, self._steps = True, steps
        return not found

    def _is_seen_later(self, variable: str, old: Execution, new: Execution) -> bool:
        """Whether a second call from outside shows that the two have left an internal variable unlike."""
        readers = self._linker.compared[EARLIER].runtime.readers(variable)
        for root in _roots(self._linker, readers):
            for _ in range(_INPUTS_OF_A_SECOND_CALL):
                *_, found = self._contrasted(_call_of(root), old.input.continued(), old.heap, new.heap)
                if any(difference.variable is None for difference in found):
                    return True
        return False

    def _contrasted(
        self, setup: RunSetup, given: Input, old_heap: Heap | None = None, new_heap: Heap | None = None
    ) -> tuple[Execution, Execution | None, list[Difference]]:
        """The later version runs only if the earlier one did something that counts. The heaps are a first call's."""
        revision = self._linker.revision
        old = self._executed(setup, given, old_heap, None, EARLIER)
        is_cut_short = setup.is_group and old.ending is not Ending.LEFT
        if is_cut_short or not sure_events(old.threads[0]):
            return old, None, []
        new = self._executed(setup, given, new_heap, old, LATER)
        if new.has_raced:
            # Where it has merged or added a fence, the stretches between them are not those of the earlier version.
            undisturbed_setup = setup._replace(has_other_threads=False)
            undisturbed = self._executed(undisturbed_setup, given, new_heap, old, LATER)
            if orderings_of(undisturbed) != orderings_of(old):
                setup, new = undisturbed_setup, undisturbed
        found = list(differences(old, new))
        if found and new.has_run_others:
            # Each other function has its own verdict, so the difference has to stay when those are as they were.
            alone = self._executed(setup, given, new_heap, old, EARLIER)
            found = found if any(differences(old, alone)) else []
        return old, new, found if revision == self._linker.revision else []

    def _executed(
        self, setup: RunSetup, given: Input, start: Heap | None, earlier: Execution | None, callee_side: int
    ) -> Execution:
        linker, side = self._linker, EARLIER if earlier is None else LATER
        if earlier is None:
            first, count = self._invocations(setup, given)
            steps = min(
                count * (_RUN_AT_LEAST + _RUN_FOR_A_NODE * linker.size), _STEPS_OF_A_GROUP + 2 * linker.size
            )
        else:
            first, count = earlier.first, len(earlier.threads)
            steps = 2 * _steps_of(earlier) + _RUN_AT_LEAST
        is_big_endian = linker.compared[side].semantics.is_big_endian
        heap = Heap(given, earlier is None, is_big_endian) if start is None else start.continued(given)
        execution = Execution(
            linker, self._matching, setup, given, heap, side, callee_side, earlier, steps, first
        )
        execute(execution, count)
        self._runs.add(execution)
        self._steps += steps - execution.steps_left + _STEPS_FOR_AN_INPUT
        return execution

    def _invocations(self, setup: RunSetup, given: Input) -> tuple[Invocation, int]:
        """The first that runs, and how many do."""
        size = setup.launch.size
        number = given.choose(INVOCATION, _DISPATCH) % _LARGEST_DISPATCH
        subgroup_size = _SUBGROUP_SIZES[given.decide(("subgroup size",), len(_SUBGROUP_SIZES), 0.6)]
        if size and setup.is_whole_dispatch:
            return Invocation(0, subgroup_size), size
        if not setup.is_group:
            return Invocation(number, subgroup_size, _LARGEST_DISPATCH), 1
        if not size:
            return Invocation(0, subgroup_size), min(_SUBGROUP_SIZES)
        count = size if self._linker.has_workgroup_barrier else min(size, subgroup_size)
        return Invocation(number - number % size, subgroup_size, _LARGEST_DISPATCH), count


def _is_final(difference: Difference) -> bool:
    """Whether both versions store to the place, and another invocation that did so too would race with them."""
    for writer in difference.writers:
        if not isinstance(writer, Instance) or writer.operation.op is not Op.STORE:
            return False
        if writer.frame.thread.synchronizations:
            return False
    return True


def _knows_its_place(execution: Execution) -> bool:
    """Whether it has asked for a built-in that may tell it from the invocations that have not run."""
    runtime = execution.linker.compared[execution.side].runtime
    return any(runtime.builtin(name, execution.first) for name, _ in execution.heap.variables)


def _failures(count: int) -> Iterator[frozenset[int]]:
    """Sets of allocations. Of many: each alone, and each with all that follow it."""
    for first in range(count):
        if count <= _FEW_ALLOCATIONS:
            yield from map(frozenset, combinations(range(count), first + 1))
        else:
            yield from (frozenset({first}), frozenset(range(first, count)))


def _patience_after(old: Execution, new: Execution) -> int:
    return _PATIENCE_IF_REORDERED if _is_reordered(old, new) else _PATIENCE


def _is_reordered(old: Execution, new: Execution) -> bool:
    is_whole = old.ending is new.ending is Ending.LEFT
    return (is_whole and old.footprint != new.footprint) or old.matching.has_same_code


def _steps_of(execution: Execution) -> int:
    return sum(len(thread.instances) + len(thread.path) for thread in execution.threads)


def _constants(routine: Routine) -> list[int]:
    """Those that the code compares with."""
    found: list[int] = []
    for operation in routine.operations:
        if operation.op is Op.SWITCH:
            found += operation.detail
        for operand in operation.operands if operation.op in COMPARISONS else ():
            if not isinstance(operand, int) and operand.op is Op.CONSTANT:
                found.append(operand.detail)
    return list(dict.fromkeys(found))
