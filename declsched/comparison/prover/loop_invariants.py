"""Guesses a loop invariant: a term of the source as the partner of each phi, and the cells where memory is stale.

A candidate fits if the phi refines it at the loop's entry, which is the only thing that is proved here. The source's
own phis are tried first, and then other terms that are known at the header. Pairs are chosen greedily, by a score for
the same name, the same position and similar operations on the way to the next value. A cell is stale if the source's
loop stores to it and the target's seems not to. Close calls are noted, so that a failed proof can ban one and try
again.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from declsched.comparison.graph import Graph, nodes_of
from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.budget import LARGEST_SKETCH, MOST_EXPRESSIONS, MOST_HARD_LOOKS
from declsched.comparison.prover.judge import Judge
from declsched.comparison.prover.loop_edges import at_edge
from declsched.comparison.prover.memory_ssa import Cell
from declsched.comparison.prover.questions import BY_CASES, BY_SHAPE, Effort
from declsched.comparison.prover.source import SourceRun
from declsched.comparison.prover.source_trace import Loop
from declsched.comparison.prover.term import MEMORY, PROMISE, SYMBOL, Term
from declsched.ir.semantics import Op, Operand

# What each thing in common adds to the score of a pair of phis. Each operation that their sketches share adds 1.
_SAME_PLACE, _SAME_NAME, _SAME_NAME_AND_PLACE = 8, 20, 160
_NODES_FOR_AN_OPERATION = 4  # that a sketch may look at


class _Doubt(NamedTuple):
    lead: int  # over its best rival
    guess: Hashable


class _Offer(NamedTuple):
    score: int
    phi: int
    partner: Term


class LoopInvariants:
    """It outlives a run of the target, so that the next run can guess otherwise."""

    def __init__(self, source: SourceRun, target: Graph) -> None:
        self._source, self._target = source, target
        self.banned: set[Hashable] = set()
        self._doubts: list[_Doubt] = []  # this run's guesses that had a rival

    def restart(self) -> None:
        self._doubts.clear()

    def doubt(self, guess: Hashable, lead: int = 0) -> None:
        self._doubts.append(_Doubt(lead, guess))

    def weakest_guess(self) -> Hashable:
        """The latest of those with the least lead, or None."""
        return min(reversed(self._doubts), key=lambda doubt: doubt.lead).guess if self._doubts else None

    def similarity(self, loop: Loop, header: int, phi: int, partner: Term) -> int:
        if partner not in loop.nodes:
            return 0 if partner.birth >= loop.entry.time else -1
        source, target, old = self._source.graph, self._target, loop.nodes[partner]
        olds, news = list(source.blocks[loop.header].phis), list(target.blocks[header].phis)
        is_in_place = len(olds) == len(news) and olds.index(old) == news.index(phi)
        name = _name(source, old)
        is_namesake = name is not None and name == _name(target, phi)
        if is_namesake and is_in_place:
            return _SAME_NAME_AND_PLACE
        one, other = _sketch(source, loop.header, old), _sketch(target, header, phi)
        score = (one & other).total() - (one - other).total() - (other - one).total()
        if is_in_place:
            score += _SAME_PLACE
        if name and is_namesake and not name.lstrip("%").isdecimal():
            score += _SAME_NAME
        return score

    def expressions(self, loop: Loop) -> list[Term]:
        """What the loop's cells hold at the header, and the source's terms that depend on nothing later."""
        held = [self._source.stores.load(loop.entry.after, cell) for cell in dict.fromkeys(loop.cells)]
        born = self._by_birth.get(loop.entry.time, ())
        values = [term for term in born if term.op is not SYMBOL and term.type is not MEMORY]
        values.sort(key=lambda term: (term.core is term, term.op is PROMISE))
        return list(dict.fromkeys([*held, *values[:MOST_EXPRESSIONS]]))

    def stale_cells(self, loop: Loop, header: int, values: dict[int, Term]) -> list[Cell]:
        """Those that the source's loop stores to, and the target's seems not to."""
        if not loop.cells or ("stale", header) in self.banned:
            return []
        kept, vague = set[Hashable](), set[Hashable]()
        for node in self._target.nodes_in(header):
            store = self._target.operations[node]
            if store.op is not Op.STORE:
                continue
            address = store.operands[0]
            term = values.get(address) if isinstance(address, int) else None
            if term is not None and term.core.number < self._source.term_count:
                kept.add((term.core, store.type))
            else:
                vague.add((_last_step(self._target, address), store.type))
        stale = []
        for (core, kind), cell in {(cell.address.core, cell.type): cell for cell in loop.cells}.items():
            if (core, kind) not in kept and (self._last_steps.get(core), kind) not in vague:
                stale.append(cell)
        if stale:
            self.doubt(("stale", header), lead=1)
        return stale

    @cached_property
    def _by_birth(self) -> dict[int, list[Term]]:
        found: dict[int, list[Term]] = defaultdict(list)
        for term in self._source.terms.all[: self._source.term_count]:
            found[term.birth].append(term)
        return found

    @cached_property
    def _last_steps(self) -> dict[Term, Hashable]:
        """Of the addresses that the source stores to, by their cores."""
        source, found = self._source, {}
        for operation in source.graph.operations:
            if operation.op is Op.STORE and (address := source.known_value(operation.operands[0])):
                found[address.core] = _last_step(source.graph, operation.operands[0])
        return found


class PartnerSearch:
    """For the phis of one loop. An offer is a term of the source, with the value that it has at the entry."""

    def __init__(
        self, guesses: LoopInvariants, judge: Judge, loop: Loop, header: int, path: Condition
    ) -> None:
        self._guesses, self._judge, self._loop, self._header, self._path = guesses, judge, loop, header, path
        self._chosen: dict[int, Term] = {}

    def run(self, phis: dict[int, Term], needless: dict[int, Term]) -> dict[int, Term]:
        """`phis` and `needless` give the value of each phi at the entry."""
        symbols, chosen = self._loop.entry.phis, self._chosen
        self._choose(phis, symbols, is_exclusive=True)
        if rest := {phi: start for phi, start in phis.items() if phi not in chosen}:
            self._choose(rest, self._further_offers(rest), is_exclusive=False)
        # That a phi is needless may show in the target only, once what it takes has left the loop.
        taken = set(chosen.values())
        self._choose(needless, {symbol: symbols[symbol] for symbol in symbols if symbol not in taken}, False)
        for phi in needless:
            if phi in chosen:
                self._guesses.doubt((phi, chosen[phi]))
        return chosen

    def _further_offers(self, starts: dict[int, Term]) -> dict[Term, Term]:
        """Expressions, the symbols that other phis have taken, and the start of a phi that may never change."""
        entry, kinds = self._loop.entry, {start.type for start in starts.values()}
        offers = {}
        for term in self._guesses.expressions(self._loop):
            if term.type in kinds and (there := at_edge(self._judge.stores, term, entry)):
                offers[term] = there
        taken = set(self._chosen.values())
        offers |= {symbol: start for symbol, start in entry.phis.items() if symbol in taken}
        return offers | {start: start for start in starts.values() if start.birth < entry.time}

    def _choose(self, starts: dict[int, Term], offers: dict[Term, Term], is_exclusive: bool) -> None:
        """Gives out the pairs that look most alike first."""
        pairs, scores = list[_Offer](), defaultdict[int, list[int]](list)
        for phi, partners in self._fitting_partners(starts, offers).items():
            for partner in partners:
                is_contested = is_exclusive or len(partners) > 1
                score = (
                    self._guesses.similarity(self._loop, self._header, phi, partner) if is_contested else 0
                )
                pairs.append(_Offer(score, phi, partner))
                scores[phi].append(score)
        taken: set[Term] = set()
        for score, phi, partner in sorted(pairs, key=lambda pair: -pair.score):
            if phi in self._chosen or (is_exclusive and partner in taken):
                continue
            self._chosen[phi] = partner
            taken.add(partner)
            if len(scores[phi]) > 1:
                second_best = sorted(scores[phi])[-2]
                self._guesses.doubt((phi, partner), lead=score - second_best)

    def _fitting_partners(self, starts: dict[int, Term], offers: dict[Term, Term]) -> dict[int, list[Term]]:
        by_core: dict[Term, list[Term]] = defaultdict(list)
        for partner, there in offers.items():
            by_core[there.core].append(partner)
        start_cores, found = {start.core for start in starts.values()}, {}
        for phi, start in starts.items():
            partners = self._fitting(phi, start, by_core.get(start.core, ()), offers, BY_SHAPE)
            for effort in (BY_SHAPE, BY_CASES):
                if any(partner is not start for partner in partners):
                    break
                others = [
                    partner for partner in offers if partner is not start and partner.type is start.type
                ]
                if effort is BY_CASES:
                    # An offer that another phi takes as it stands is seldom worth the harder look.
                    others = [other for other in others if offers[other].core not in start_cores][
                        :MOST_HARD_LOOKS
                    ]
                partners = self._fitting(phi, start, others, offers, effort) + partners
            found[phi] = partners
        return found

    def _fitting(
        self, phi: int, start: Term, partners: Iterable[Term], offers: dict[Term, Term], effort: Effort
    ) -> list[Term]:
        """Lemma: a phi refines each of these in the first trip."""
        judge, found = self._judge, []
        for partner in partners:
            if (phi, partner) in self._guesses.banned:  # shortcut
                continue
            if self._path.implies(
                judge.answers.ask(judge.values.refines, offers[partner], start, self._path, effort)
            ):
                found.append(partner)
        return found


def _name(graph: Graph, node: int) -> str | None:
    nodes = graph.version.function.nodes
    return nodes[node].name if node < len(nodes) else None


def _last_step(graph: Graph, address: Operand) -> Hashable:
    """The operation that makes an address, without the operands that hold a node, whose number differs by version."""
    operation = graph.operations[address] if isinstance(address, int) else address
    constants = tuple(None if nodes_of(operand) else operand for operand in operation.operands)
    return operation.op, operation.detail, constants


def _sketch(graph: Graph, header: int, phi: int) -> Counter[Hashable]:
    """The first few operations that give a phi its next value."""
    members, own = set(graph.loops[header]), graph.blocks[header].phis
    operands = list(dict.fromkeys(value for pred, value in own[phi].items() if pred in members))
    sketch, seen = Counter[Hashable](), set[int]()
    for operand in operands:
        if len(seen) > _NODES_FOR_AN_OPERATION * LARGEST_SKETCH or sketch.total() > LARGEST_SKETCH:
            break
        if not isinstance(operand, int):
            sketch[operand.op, operand.detail] += 1
        elif operand in own:
            sketch["itself" if operand == phi else "another"] = 1
        elif operand not in seen:
            seen.add(operand)
            operation = graph.operations[operand]
            if operation.op not in (Op.PHI, Op.SELECT):
                sketch[operation.op] += 1
            operands += operation.operands
    return sketch
