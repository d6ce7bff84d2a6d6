"""How often each block runs for one call, after Wu and Larus (1994). The layout plays no part.

A branch's probabilities come from its weights, else from given frequencies, else from a fixed chance of leaving its
loop. For each loop, innermost first, one run is sent from the header through the body, and the part p that comes back
gives 1 / (1 - p) trips. A last pass in reverse post-order multiplies these out.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction

from declsched.analysis.loops import Loops
from declsched.ir.model import Block, Number
from declsched.support.graphs import Graph, ranks

EXIT_CHANCE = Fraction(1, 10)
ENDLESS_TRIPS = 1000
# Estimates keep 12 digits. Rounding to 30 first gives a join exactly the frequency of its fork.
_WORKING, _CLEANED, _KEPT = Context(prec=50), Context(prec=30), Context(prec=12)
_SMALLEST, _LARGEST = Decimal("1e-100"), Decimal("1e100")

Chances = list[dict[int, Fraction]]


def branch_chances(blocks: Sequence[Block], preds: Graph, loops: Loops) -> Chances:
    """For each block, the probability of going to each successor."""
    chances: Chances = []
    certain = Fraction(1)
    for index, block in enumerate(blocks):
        if len(block.succs) < 2:
            chances.append(dict.fromkeys(block.succs, certain))
            continue
        weights: Sequence[Number] = block.weights or ()
        if not any(weights):
            weights = _weights_from_frequencies(block, blocks, preds)
        if not any(weights):
            weights = _weights_from_loops(block, loops.innermost[index], loops)
        summed: dict[int, Number] = {}
        for succ, weight in zip(block.succs, weights, strict=True):
            summed[succ] = summed.get(succ, 0) + weight
        total = sum(weights)
        chances.append({succ: Fraction(weight, total) for succ, weight in summed.items()})
    return chances


def _weights_from_frequencies(block: Block, blocks: Sequence[Block], preds: Graph) -> list[Number]:
    """A successor with no other predecessor runs as often as its edge is taken."""
    if block.freq is None:
        return []
    known = [blocks[succ].freq if len(preds[succ]) == 1 else None for succ in block.succs]
    if all(freq is None for freq in known):
        return []
    rest = max(block.freq - sum(freq or 0 for freq in known), 0)
    return [Fraction(rest, known.count(None)) if freq is None else freq for freq in known]


def _weights_from_loops(block: Block, loop: int, loops: Loops) -> list[Number]:
    leaves = [loop >= 0 and not loops.contains(loop, succ) for succ in block.succs]
    exits = sum(leaves)
    if exits in (0, len(leaves)):
        return [1] * len(leaves)
    return [EXIT_CHANCE / exits if out else (1 - EXIT_CHANCE) / (len(leaves) - exits) for out in leaves]


def block_frequencies(
    blocks: Sequence[Block], chances: Chances, loops: Loops, rpo: list[int]
) -> list[Number]:
    """Given frequencies stand, and estimates flow on from them. An unreachable block gets 0."""
    frequencies = [block.freq or 0 for block in blocks]
    if all(blocks[block].freq is not None for block in rpo):
        return frequencies
    with localcontext(_WORKING):
        rank = ranks(rpo, len(blocks))
        edges = [
            [(_entered(block, succ, loops), _decimal(chance)) for succ, chance in targets.items()]
            for block, targets in enumerate(chances)
        ]
        trips: dict[int, Decimal] = {}

        def spread(order: list[int], given: dict[int, Decimal]) -> tuple[dict[int, Decimal], Decimal]:
            """Sends one run through `order`. Also returns the part that comes back to its start."""
            runs = dict.fromkeys(order, Decimal(0))
            runs[order[0]], returned = Decimal(1), Decimal(0)
            for block in order:
                runs[block] = here = given.get(block, runs[block] * trips.get(block, 1))
                for target, chance in edges[block]:
                    if target == order[0]:
                        returned += here * chance
                    elif rank[target] > rank[block] and target in runs:
                        runs[target] += here * chance
            return runs, returned

        for header in loops.headers:
            _, returned = spread(sorted(loops.members(header), key=rank.__getitem__), {})
            endless = _CLEANED.plus(returned) >= 1
            trips[header] = Decimal(ENDLESS_TRIPS) if endless else 1 / (1 - returned)
        given = {index: _decimal(block.freq) for index, block in enumerate(blocks) if block.freq is not None}
        for block, runs in spread(rpo, given)[0].items():
            if block not in given and runs:
                kept = _KEPT.plus(_CLEANED.plus(min(max(runs, _SMALLEST), _LARGEST)))
                frequencies[block] = Fraction(kept)
    return frequencies


def _entered(source: int, target: int, loops: Loops) -> int:
    """A jump into the middle of an irreducible loop counts as a jump to its header."""
    outer = loops.forest.parent
    while outer[target] >= 0 and not loops.contains(outer[target], source):
        target = outer[target]
    return target


def _decimal(number: Number) -> Decimal:
    return Decimal(number.numerator) / number.denominator
