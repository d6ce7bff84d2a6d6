"""A loop's terms as one of its edges gives them to the next trip."""

from __future__ import annotations

from declsched.comparison.terms.ledger import Event
from declsched.comparison.terms.stores import LOAD, Stores
from declsched.comparison.terms.term import Term
from declsched.comparison.terms.values import COMPANY, GATE, SYMBOL

_DEEPEST = 12


def at_edge(stores: Stores, term: Term, edge: Event) -> Term | None:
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
