"""The objective `cycles`: what each block takes on an in-order machine, times its frequency.

The search starts from list schedules. Then it asks the solver for a timing with one cycle less,
again and again. If the whole block has none, that is the proof.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice

from declsched.analysis.flow import Flow
from declsched.analysis.hill_climbing import Price
from declsched.analysis.implied_dependences import with_hazards, without_symmetry
from declsched.analysis.kernels import kernel_of
from declsched.analysis.list_scheduling import LIST_TRIES, list_schedules
from declsched.analysis.pipeline import Pipeline
from declsched.analysis.slot_ranges import SlotRanges, least_cycles, strongest_limit
from declsched.checking.timing import timing_violations
from declsched.engines.backend import Backend, within
from declsched.ir.machine import BlockTiming, Kernel, Timings
from declsched.ir.model import Function, Number, Outcome
from declsched.search.reordering import BlockCriterion, BlockSearch, search_blocks
from declsched.search.slots import solve_slots
from declsched.search.timed_rules import TimedRules
from declsched.support.errors import InternalError
from declsched.support.text import unique_names

_OPS_IN_ALL_LIST_SCHEDULES = 3_000
_SHARE_WITHOUT_RULES = 0.4
_LONGEST_TO_POLISH = 40  # in a longer loop, a part of a cycle hardly counts


class CyclesSearch(BlockSearch):
    """Its orders list the operations of the kernel that issue."""

    widths = (24, 48)
    longest_proof = 256

    def __init__(self, kernel: Kernel, order: list[int], weight: Number = 1) -> None:
        self.pipeline, self._whole = Pipeline(kernel), order
        super().__init__(self.pipeline.issuing(order), self.pipeline.earlier, weight)

    def price(self, order: list[int]) -> Price:
        timing = self.pipeline.timing(order)
        return timing.cycles, timing.exact

    def allows(self, order: list[int]) -> bool:
        return self.pipeline.fits(order)

    def accepts(self, order: list[int]) -> bool:
        return self.pipeline.accepts(order)

    @cached_property
    def _for_windows(self) -> Pipeline:
        return with_hazards(self.pipeline)

    @cached_property
    def _for_proofs(self) -> Pipeline:
        if self.size > self.longest_proof:
            return self._for_windows
        return with_hazards(without_symmetry(self._for_windows))

    def least(self) -> int:
        if (limit := strongest_limit(self.pipeline).cycles) >= self.cost:
            return limit
        return least_cycles(self._for_proofs, self.cost)

    def starts(self) -> Iterator[list[int] | None]:
        tries = min(LIST_TRIES, len(self.order), 1 + _OPS_IN_ALL_LIST_SCHEDULES // len(self.order))
        return islice(list_schedules(self.pipeline), tries)

    def solve(self, window: range, backend: Backend) -> list[int] | None:
        is_whole = len(window) == len(self.order)
        ranges = SlotRanges(self._for_proofs if is_whole else self._for_windows, self.cost - 1)
        if not is_whole:
            ranges.fix_around(window, self.order, self.pipeline.timing(self.order))
        order = solve_slots(ranges, backend) if ranges.shrink() else None
        if is_whole and order is None:
            self.bound = self.cost
        elif is_whole and order is not None and self.price(order)[0] >= self.cost:
            raise InternalError("the solver's order takes more cycles than its timing")
        return order

    def may_gain_at_its_cost(self) -> bool:
        """A loop's period is rounded up."""
        if not self.pipeline.kernel.is_loop or len(self.order) > _LONGEST_TO_POLISH:
            return False
        limit = strongest_limit(self.pipeline)
        return limit.kind != "latency" or limit.cycles < self.cost

    def is_gain(self) -> bool:
        """Even a part of a cycle is."""
        return self.best_price < self.given_price

    def ops(self, order: list[int]) -> list[int]:
        """With those that never issue."""
        return self._whole if order == self.given else self.pipeline.completed(order)

    def nodes(self, order: list[int]) -> list[int]:
        return [self.pipeline.kernel.nodes[op] for op in self.ops(order)]


class Cycles(BlockCriterion):
    name = "cycles"
    needs_machine = True

    def searches(self, function: Function, flow: Flow) -> dict[int, CyclesSearch]:
        assert function.schedule is not None and self.goal.machine is not None
        searches = {}
        for block in sorted(flow.rpo):
            kernel = kernel_of(function, block, self.goal.machine)
            order = kernel.ops_of(function.schedule.order[block])
            searches[block] = CyclesSearch(kernel, order, flow.frequency[block])
        return searches

    def orders(
        self, function: Function, flow: Flow, searches: Mapping[int, BlockSearch], backend: Backend
    ) -> dict[int, list[int]]:
        if not self.goal.rules.timed:
            return super().orders(function, flow, searches, backend)
        with within(backend, backend.deadline.seconds_left * _SHARE_WITHOUT_RULES):
            search_blocks(list(searches.values()), backend)
        return TimedRules(self.goal.rules, function, flow, searches).orders(backend.deadline)

    def describe(
        self,
        outcome: Outcome,
        given: Function | None,
        result: Function,
        flow: Flow,
        bounds: Mapping[int, int],
    ) -> None:
        after = self.searches(result, flow)
        before = after if given is result else {}
        if given is not None and given is not result:
            before = self.searches(given, flow)
        timed = {
            block: (search.pipeline, search.pipeline.timing(search.order)) for block, search in after.items()
        }
        if violations := timing_violations(result, flow, timed):
            raise InternalError(f"the rules reject the solver's timing: {violations[0].message}")
        outcome.cycles = Timings()
        node_names = unique_names(node.name for node in result.nodes)
        block_names = unique_names(block.name for block in result.blocks)
        for block, (pipeline, timing) in timed.items():
            names = [node_names[node] for node in pipeline.kernel.nodes]
            issue = {names[op]: slot // pipeline.width for op, slot in timing.slots.items()}
            limit = strongest_limit(pipeline)
            outcome.cycles[block_names[block]] = BlockTiming(
                before[block].cost if block in before else None,
                timing.cycles,
                max(bounds.get(block, 0), limit.cycles),
                issue,
                limit,
                tuple(names[op] for op in limit.chain),
            )


CRITERION = Cycles
