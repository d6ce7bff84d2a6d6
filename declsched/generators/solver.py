"""Control-flow graphs that clingo finds, with the rules as its only guide.

`encodings/asp/graphs.lp` guesses blocks, branches and merges, and forbids every violation. To get a random graph, each
choice's options are put in a random order by their weights, and clingo is made to try them in that order.
"""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from random import Random
from typing import Any

import clingo

from declsched.checking.rulebook import STRUCTURE_FILES, rule_text
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Block, Dialect, Function, Merge

_MOST_WAYS = 4  # of a switch
# The atoms that are chosen: their arity, and how many of their terms say which choice they are an option of.
_CHOICES = {"declares": (2, 1), "merges": (2, 1), "continues": (2, 1), "ways": (3, 1), "goes": (3, 2)}
_WEIGHTS = {"0plain": 0.5, "1plain": 3, "2plain": 5, "nothing": 2, "selection": 2, "loop": 1.5}
_RARE = 0.25
_PATIENCE = 150


def rules(is_structured: bool) -> str:
    files = ["facts", "merges", *(STRUCTURE_FILES if is_structured else ())]
    return rule_text(files) + asp.program_text("encodings/asp/graphs.lp")


class _Preferences:
    """Has clingo always try the first open literal of a list.

    So it finds the first graph in that order, whatever it has learnt from earlier searches. That is why
    one grounding can serve every seed, and a seed gives the same graph in every process. Under a goal, that
    graph can be very hard to find, so after `patience` dead ends clingo is left to choose for itself.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.wanted: list[int] = []
        self._in_solver: dict[int, int] = {}

    def init(self, init: clingo.PropagateInit) -> None:
        for literal in self.wanted:
            if literal not in self._in_solver:
                self._in_solver[literal] = init.solver_literal(literal)
        self._order = [self._in_solver[literal] for literal in self.wanted]
        self._dead_ends = 0
        self._settled = [0]  # for each decision level, how much of the order was assigned before it

    def decide(self, thread_id: int, assignment: clingo.Assignment, fallback: int) -> int:
        level = assignment.decision_level
        if level + 1 < len(self._settled):  # it has backtracked
            self._dead_ends += 1
        if self._dead_ends > self._patience:
            return fallback
        del self._settled[level + 1 :]
        at = self._settled[-1]
        while at < len(self._order) and not assignment.is_free(self._order[at]):
            at += 1
        self._settled.append(at)
        return self._order[at] if at < len(self._order) else fallback


class Graphs:
    """The valid graphs of up to `size` blocks that meet a goal."""

    def __init__(self, size: int, is_structured: bool = True, goal: str = "") -> None:
        self._lock = threading.Lock()
        self._preferences = _Preferences(_PATIENCE if goal else math.inf)
        facts = Facts()
        facts.extend("number", [(block,) for block in range(size)])
        facts.extend("way", [(index,) for index in range(_MOST_WAYS)])
        facts.extend("structured", [()] if is_structured else [])
        self._dialect = frozenset([Dialect.STRUCTURED] if is_structured else [])
        self._control = asp.ground(rules(is_structured) + goal, facts, Deadline())
        self._blocks = [literal for _, literal in self._atoms("block", 1)]
        # Left alone, the solver would choose too many of these.
        self._equal_targets: list[list[int]] = [[] for _ in range(size)]
        for (block,), literal in self._atoms("has_twin_ways", 1):
            self._equal_targets[block.number].append(literal)
        # For each block and each choice about it: the options, with their weights.
        self._choices: list[dict[Hashable, list[tuple[int, float]]]] = [
            defaultdict(list) for _ in range(size)
        ]
        for name, (arity, keys) in _CHOICES.items():
            for terms, literal in self._atoms(name, arity):
                spelled = "".join(map(str, terms[1:]))
                weight = _WEIGHTS.get(spelled, _RARE) if name in ("declares", "ways") else 1
                self._choices[terms[0].number][name, *terms[:keys]].append((literal, weight))

    def _atoms(self, name: str, arity: int) -> list[tuple[list[clingo.Symbol], int]]:
        atoms = self._control.symbolic_atoms.by_signature(name, arity)
        return sorted((atom.symbol.arguments, atom.literal) for atom in atoms if atom.literal)

    def is_possible(self, most_conflicts: int) -> bool | None:
        """None if that many conflicts do not decide it."""
        solving: Any = self._control.configuration.solve
        with self._lock:
            solving.solve_limit = str(most_conflicts)
            answer = self._control.solve().satisfiable
            solving.solve_limit = "umax"
        return answer

    def draw(self, rng: Random) -> Function:
        with self._lock:
            if not self._preferences.wanted:  # not sooner, as it would slow the proof that there is no graph
                self._control.register_propagator(self._preferences)  # type: ignore[arg-type]
            self._preferences.wanted = list(self._preferred_literals(rng))
            with self._control.solve(yield_=True) as models:
                atoms = asp.read_atoms(next(iter(models)).symbols(shown=True))
        blocks = [Block("", switch=(block,) in atoms["switch"]) for block in range(len(atoms["block"]))]
        for block, _, target in sorted(atoms["goes"]):
            blocks[block].succs += (target,)
        targets = {row[0]: row[1] for row in atoms["continues"]}
        merges = [Merge(header, merge, targets.get(header)) for header, merge in sorted(atoms["merges"])]
        return Function("", blocks, [], merges=merges, dialect=self._dialect)

    def _preferred_literals(self, rng: Random) -> Iterator[int]:
        """The size, and then block by block what kind it is and where it leads."""
        size = rng.randint(len(self._blocks) * 2 // 3, len(self._blocks))
        yield from (literal if block < size else -literal for block, literal in enumerate(self._blocks))
        for choices, equal_targets in zip(self._choices, self._equal_targets, strict=True):
            yield from (-literal for literal in equal_targets if rng.random() < 0.85)
            for options in choices.values():
                # Exponential clocks: sorted by these, the options are a weighted shuffle.
                race = [(-math.log(1 - rng.random()) / weight, literal) for literal, weight in options]
                yield from (literal for _, literal in sorted(race))


@cache
def all_graphs(size: int) -> Graphs:
    return Graphs(size)
