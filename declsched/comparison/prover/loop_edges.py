"""A loop's terms as one of its edges gives them to the next trip."""

from __future__ import annotations

from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.budget import DEEPEST_PARTNER
from declsched.comparison.prover.memory_ssa import Cell, MemorySsa
from declsched.comparison.prover.source_trace import Event, Loop
from declsched.comparison.prover.term import ACTIVE_SET, CONSTANT, FREEZE, GATE, LOAD, MEMORY, SYMBOL, Term


def at_edge(stores: MemorySsa, term: Term, edge: Event) -> Term | None:
    """What a term will be at the header, once that edge is taken.

    None if it depends on more than the loop's phis and its memory at the header.
    """
    assert edge.loop is not None
    entry = edge.loop.entry
    done = edge.phis.copy()
    if entry.after is not entry.memory:
        done[entry.after] = edge.memory

    def replaced(term: Term, depth: int) -> Term | None:
        if term.birth < entry.time:
            return term
        if term in done:
            return done[term]
        stores.terms.budget.spend(1)
        if depth > DEEPEST_PARTNER or not _is_known_at_header(stores, term, entry.time):
            return None
        args = []
        for arg in term.args:
            if (new_arg := replaced(arg, depth + 1)) is None:
                return None
            args.append(new_arg)
        if term.op is LOAD:
            memory, address = args
            done[term] = stores.load(memory, Cell(address, term.type, term.flags.across_trips()))
        else:
            done[term] = stores.rebuilt(term, tuple(args))
        return done[term]

    return replaced(term, 0)


def _is_known_at_header(stores: MemorySsa, term: Term, time: int) -> bool:
    """Lemma: such a term is the same function of its operands in each trip."""
    if term.op in (SYMBOL, ACTIVE_SET, FREEZE) or term.type is MEMORY:
        return False
    if term in stores.read_by:  # shortcut
        return False
    return term.op is not GATE or term.detail.birth < time


def loads_in(term: Term, loop: Loop) -> set[Term]:
    """Those that `at_edge` reads again, taking their claims at their word."""
    pending, seen = [term], {term}
    while pending:
        for arg in pending.pop().args:
            if arg not in seen and arg.birth >= loop.entry.time and arg.type is not MEMORY:
                seen.add(arg)
                pending.append(arg)
    return {part for part in seen if part.op is LOAD and part.birth >= loop.entry.time}


def at_first_trips(stores: MemorySsa, loops: list[Loop], path: Condition) -> Condition:
    """Lemma: a loop ahead has a first trip, so what that trip reaches is sure to run.

    The first trip may not run a test, so this goes by its core, which claims nothing.
    """
    terms = stores.terms
    for loop in loops:
        terms.budget.spend(1)
        if loop.entry.left is not loop.entry.path:
            continue
        if not path.meets(loop.entry.path):  # shortcut
            continue
        for test in loop.tests:
            first = at_edge(stores, test.core, loop.entry)
            if first is not None and first.op is CONSTANT:
                path &= terms.atoms.is_case(test, first.detail)
    return path
