"""A loop's terms as one of its edges gives them to the next trip."""

from __future__ import annotations

from declsched.comparison.prover.memory_ssa import LOAD, MemorySsa
from declsched.comparison.prover.source_trace import Event, Loop
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import COMPANY, CONSTANT, GATE, SYMBOL

_DEEPEST = 12


def at_edge(stores: MemorySsa, term: Term, edge: Event) -> Term | None:
    """None if it depends on more than the loop's phis and its memory at the header."""
    assert edge.loop is not None
    entry = edge.loop.entry
    done: dict[Term, Term | None] = {**edge.phis}
    if entry.after is not entry.memory:
        done[entry.after] = edge.memory

    def replaced(each: Term, depth: int) -> Term | None:
        if each.birth < entry.time:
            return each
        if each not in done:
            stores.terms.budget.spend(1)
            is_of_one_trip = each.op in (SYMBOL, COMPANY) or (
                each.op is GATE and stores.terms.conditions.birth(each.detail) >= entry.time
            )
            if is_of_one_trip or each.birth > entry.time or depth > _DEEPEST or each in stores.read_by:
                return None
            args = [replaced(arg, depth + 1) for arg in each.args]
            known = tuple(filter(None, args))
            if len(known) < len(args):
                return None
            is_load = each.op is LOAD
            done[each] = (
                stores.load(known[0], known[1], each.type, each.flags.across_trips())
                if is_load
                else stores.rebuilt(each, known)
            )
        return done[each]

    return replaced(term, 0)


def at_first_trips(stores: MemorySsa, loops: list[Loop], path: int) -> int:
    """With each test of the loops ahead decided as their first trips decide it. What those reach is sure to run."""
    terms = stores.terms
    for loop in loops:
        terms.budget.spend(1)
        for test in (
            loop.tests
            if loop.entry.left == loop.entry.path and terms.conditions.both(path, loop.entry.path)
            else ()
        ):
            first = at_edge(stores, test, loop.entry)
            if first is not None and first.op is CONSTANT:
                path = terms.conditions.both(path, terms.truth(test) ^ (not first.detail))
    return path
