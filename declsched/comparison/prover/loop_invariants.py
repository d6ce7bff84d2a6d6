"""Guesses at what stays true round a loop: a partner for each phi, and the places where memory is stale."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import islice

from declsched.comparison.graph import Graph
from declsched.comparison.prover.poison import Evidence
from declsched.comparison.prover.refinement import Effort
from declsched.comparison.prover.source import Source
from declsched.comparison.prover.source_trace import Cell, Loop
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.trips import at_edge
from declsched.comparison.prover.values import MEMORY, PROMISE, SYMBOL
from declsched.ir.semantics import Op, Operand

_LARGEST_SKETCH = 16
_MOST_HARD_LOOKS = 3
_MOST_EXPRESSIONS = 400


class LoopInvariants:
    """It outlives a run of the later version, so that the next run can guess otherwise."""

    def __init__(self, earlier: Source, later: Graph) -> None:
        self._earlier, self._later = earlier, later
        self.banned: set[Hashable] = set()
        self.doubts: list[
            tuple[int, Hashable]
        ] = []  # this run's guesses that had a rival, each with its lead

    def of_phis(
        self, evidence: Evidence, loop: Loop, header: int, starts: dict[int, Term], path: int
    ) -> dict[int, Term]:
        """Each partner is refined by its phi on entry."""
        chosen: dict[int, Term] = {}
        self._choose(evidence, loop, header, starts, loop.entry.phis, path, chosen)
        counts = Counter(chosen.values())
        rest = {phi: start for phi, start in starts.items() if phi not in chosen}
        if rest:
            kinds = {start.type for start in rest.values()}
            expressions = (each for each in self._expressions(loop) if each.type in kinds)
            offers = {
                each: there for each in expressions if (there := at_edge(evidence.stores, each, loop.entry))
            }
            offers |= {symbol: start for symbol, start in loop.entry.phis.items() if counts[symbol]}
            # A phi may also never change.
            self._choose(
                evidence, loop, header, rest, offers | {start: start for start in rest.values()}, path, chosen
            )
        return chosen

    def of_needless(
        self,
        evidence: Evidence,
        loop: Loop,
        header: int,
        starts: dict[int, Term],
        path: int,
        taken: set[Term],
    ) -> dict[int, Term]:
        """That a phi is needless may show in the later version only, once what it takes has left the loop."""
        chosen: dict[int, Term] = {}
        offers = {symbol: start for symbol, start in loop.entry.phis.items() if symbol not in taken}
        if starts and offers:
            self._choose(evidence, loop, header, starts, offers, path, chosen)
            self.doubts += [(0, pair) for pair in chosen.items()]
        return chosen

    def _choose(
        self,
        evidence: Evidence,
        loop: Loop,
        header: int,
        starts: dict[int, Term],
        offers: dict[Term, Term],
        path: int,
        chosen: dict[int, Term],
    ) -> None:
        by_core: dict[Term, list[Term]] = defaultdict(list)
        for partner, start in offers.items():
            by_core[start.core].append(partner)
        plain = {start.core for start in starts.values()}
        is_first, pairs = offers is loop.entry.phis, []

        def fitting(phi: int, partners: Iterator[Term] | list[Term]) -> list[Term]:
            allowed = (
                each for each in partners if (phi, each) not in self.banned and each.type is starts[phi].type
            )
            return [
                each
                for each in allowed
                if evidence.conditions.implies(
                    path, evidence.ask(evidence.agree, offers[each], starts[phi], path)
                )
            ]

        for phi, start in starts.items():
            partners = fitting(phi, by_core.get(start.core, []))
            for effort in (Effort.SHAPE, Effort.CASES):
                if all(each is start for each in partners):
                    evidence.effort = effort
                    # An offer that another phi takes as it stands is seldom worth the harder look.
                    others: Iterator[Term] = (
                        each for each in offers if each is not start and each.type is start.type
                    )
                    if effort is Effort.CASES:
                        others = islice(
                            (each for each in others if offers[each].core not in plain), _MOST_HARD_LOOKS
                        )
                    partners = fitting(phi, others) + partners
            evidence.effort = Effort.SHAPE
            rated = [
                (self._likeness(loop, header, phi, each) if len(partners) > 1 or is_first else 0, each)
                for each in partners
            ]
            pairs += [(-score, place, phi, each) for place, (score, each) in enumerate(rated)]
        taken: set[Term] = set()
        rivals = defaultdict[int, list[int]](list)
        for score, _, phi, _ in pairs:
            rivals[phi].append(score)
        for score, _, phi, partner in sorted(pairs, key=lambda pair: pair[0]):
            if phi not in chosen and not (is_first and partner in taken):
                chosen[phi] = partner
                taken.add(partner)
                if len(rivals[phi]) > 1:
                    self.doubts.append((sorted(rivals[phi])[1] - score, (phi, partner)))

    def _likeness(self, loop: Loop, header: int, phi: int, partner: Term) -> int:
        if partner.op is not SYMBOL or partner not in loop.nodes:
            return 0 if partner.birth >= loop.entry.time else -1
        graph, old = self._earlier.graph, loop.nodes[partner]
        one, other = _sketch(graph, loop.header, old), _sketch(self._later, header, phi)
        names = [
            each.version.function.nodes[node : node + 1] for each, node in ((graph, old), (self._later, phi))
        ]
        is_namesake = all(names) and names[0][0].name == names[1][0].name
        olds, news = list(graph.blocks[loop.header].phis), list(self._later.blocks[header].phis)
        is_in_place = len(olds) == len(news) and olds.index(old) == news.index(phi)
        if is_namesake and is_in_place:
            return _LARGEST_SKETCH * 10
        is_namesake = is_namesake and not names[0][0].name[1:].isdecimal()
        return (
            (one & other).total()
            - (one - other).total()
            - (other - one).total()
            + 20 * is_namesake
            + 8 * is_in_place
        )

    def _expressions(self, loop: Loop) -> list[Term]:
        """The earlier version's terms that depend on nothing later than the header, and what its cells hold there."""
        stores = self._earlier.stores
        held = [stores.load(loop.entry.after, *cell) for cell in dict.fromkeys(loop.cells)]
        found = (
            each
            for each in self._by_birth.get(loop.entry.time, ())
            if each.op is not SYMBOL and each.type is not MEMORY
        )
        ranked = sorted(found, key=lambda each: (each.core is each, each.op is PROMISE))
        return list(dict.fromkeys([*held, *ranked[:_MOST_EXPRESSIONS]]))

    @cached_property
    def _by_birth(self) -> dict[int, list[Term]]:
        found: dict[int, list[Term]] = defaultdict(list)
        for term in self._earlier.terms.all[: self._earlier.term_count]:
            found[term.birth].append(term)
        return found

    def stale_cells(self, loop: Loop, header: int, values: dict[int, Term]) -> list[Cell]:
        """Those that the earlier loop stores to, and the later one seems not to."""
        if not loop.cells or ("stale", header) in self.banned:
            return []
        operations, kept, vague = self._later.operations, set[Hashable](), set[Hashable]()
        for store in (
            operations[node] for node in self._later.nodes_in(header) if operations[node].op is Op.STORE
        ):
            address = store.operands[0]
            term = values.get(address) if isinstance(address, int) else None
            if term is not None and term.core.number < self._earlier.term_count:
                kept.add((term.core, store.type))
            else:
                vague.add((_last_step(self._later, address), store.type))
        cells = {(address.core, kind): (address, kind, access) for address, kind, access in loop.cells}
        stale = [
            cell
            for key, cell in cells.items()
            if key not in kept and (self._steps.get(key[0]), key[1]) not in vague
        ]
        self.doubts += [(1, ("stale", header))] * bool(stale)
        return stale

    @cached_property
    def _steps(self) -> dict[Term, Hashable]:
        earlier = self._earlier
        addresses = (each.operands[0] for each in earlier.graph.operations if each.op is Op.STORE)
        known = (each for each in addresses if not isinstance(each, int) or each in earlier.values)
        return {earlier.value(each).core: _last_step(earlier.graph, each) for each in known}


def _last_step(graph: Graph, address: Operand) -> Hashable:
    operation = graph.operations[address] if isinstance(address, int) else address
    return (
        operation.op,
        operation.detail,
        tuple(None if isinstance(each, int) else each for each in operation.operands),
    )


def _sketch(graph: Graph, header: int, phi: int) -> Counter[Hashable]:
    """The first few operations that give a phi its next value."""
    members, own = set(graph.loops[header]), graph.blocks[header].phis
    operands = list(dict.fromkeys(value for pred, value in own[phi].items() if pred in members))
    sketch, seen = Counter[Hashable](), set[int]()
    for operand in operands:
        if len(seen) > 4 * _LARGEST_SKETCH or sketch.total() > _LARGEST_SKETCH:
            break
        if not isinstance(operand, int):
            sketch[operand.op, operand.detail] += 1
        elif operand in own:
            sketch["itself" if operand == phi else "another"] = 1
        elif operand not in seen:
            seen.add(operand)
            operation = graph.operations[operand]
            sketch[operation.op] += operation.op not in (Op.PHI, Op.SELECT)
            operands += operation.operands
    return sketch
