"""A ground logic program. Grounded apart from any encoding, it can be split into parts and sent to either solver.

`Recorder` observes clingo's grounder, and keeps its rules, costs and acyclicity edges over numbered atoms. Only the
inputs, which an encoding decides, and the outputs keep their names. `parts` finds the connected components by
union-find. `text` spells the program for clingo, and smt/completion.py does so for z3.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from declsched.support.graphs import Partition

Atom = tuple[str, tuple[int, ...]]


class Rule(NamedTuple):
    """Atoms are numbers, and a negative number is "not". Without a head, the body may not hold."""

    head: Sequence[int]
    body: Sequence[tuple[int, int]]  # literals with their weights
    bound: int | None = None  # the weight that has to hold; None for all of it
    is_choice: bool = False


@dataclass(slots=True)
class Clauses:
    rules: list[Rule] = field(default_factory=list)
    costs: list[tuple[int, int, int]] = field(default_factory=list)  # literal, weight, level
    arcs: list[tuple[int, int, int]] = field(default_factory=list)  # literal, from, to; never a cycle
    inputs: dict[int, Atom] = field(default_factory=dict)  # the atoms that an encoding decides
    outputs: dict[int, Atom] = field(default_factory=dict)  # the atoms that an answer lists
    last_atom: int = 0

    def __len__(self) -> int:
        return len(self.rules) + len(self.costs)

    def update(self, other: Clauses) -> None:
        """For parts of one program, which share its numbers."""
        self.rules += other.rules
        self.costs += other.costs
        self.arcs += other.arcs
        self.inputs |= other.inputs
        self.outputs |= other.outputs

    def append(self, other: Clauses) -> None:
        """For another program, whose atoms get new numbers. The ends of its arcs are numbered like atoms."""
        shift = self.last_atom

        def moved(literal: int) -> int:
            return literal + shift if literal >= 0 else literal - shift

        for head, body, bound, is_choice in other.rules:
            self.rules.append(
                Rule(
                    [*map(moved, head)],
                    [(moved(literal), weight) for literal, weight in body],
                    bound,
                    is_choice,
                )
            )
        self.costs += [(moved(literal), weight, level) for literal, weight, level in other.costs]
        self.arcs += [(moved(literal), moved(one), moved(end)) for literal, one, end in other.arcs]
        self.inputs |= {moved(number): atom for number, atom in other.inputs.items()}
        self.outputs |= {moved(number): atom for number, atom in other.outputs.items()}
        self.last_atom += max([other.last_atom, *(end for _, *ends in other.arcs for end in ends)]) + 1

    def fresh(self) -> int:
        self.last_atom += 1
        return self.last_atom

    def forbid(self, holding: Iterable[Atom], failing: Iterable[Atom] = ()) -> None:
        """Rules out each answer in which the inputs are like this."""
        signed = [(sign, atom) for sign, atoms in ((1, holding), (-1, failing)) for atom in atoms]
        numbered = [(sign * self.fresh(), atom) for sign, atom in signed]
        self.inputs.update((abs(literal), atom) for literal, atom in numbered)
        self.rules.append(Rule((), [(literal, 1) for literal, _ in numbered]))

    def parts(self) -> list[Clauses]:
        """They share no atom."""
        partition, parts = Partition(self.last_atom + 1), dict[int, Clauses]()
        joined = [[*rule.head, *(abs(literal) for literal, _ in rule.body)] or [0] for rule in self.rules]
        for atoms in (*joined, [abs(literal) for literal, _, _ in self.arcs]):
            for atom in atoms[1:]:
                partition.join(atom, atoms[0])

        def part(literal: int) -> Clauses:
            atom = abs(literal)
            found = parts.get(root := partition.find(atom))
            found = parts.setdefault(root, Clauses()) if found is None else found
            for ours, theirs in ((self.inputs, found.inputs), (self.outputs, found.outputs)):
                if atom in ours:
                    theirs[atom] = ours[atom]
            return found

        for rule, atoms in zip(self.rules, joined, strict=True):
            owner, *_ = map(part, atoms)
            owner.rules.append(rule)
        for cost in self.costs:
            part(cost[0]).costs.append(cost)
        for arc in self.arcs:
            part(arc[0]).arcs.append(arc)
        return list(parts.values())

    def text(self) -> str:
        """In clingo's language."""
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        def spell(literal: int) -> str:
            known = self.inputs.get(abs(literal))
            atom = _spelt(known) if known else f"holds({abs(literal)})"
            return f"not {atom}" if literal < 0 else atom

        for head, body, bound, is_choice in self.rules:
            heads, literals = "; ".join(map(spell, head)), [spell(literal) for literal, _ in body]
            if bound is not None:
                terms = (f"{weight},{at} : {literals[at]}" for at, (_, weight) in enumerate(body))
                literals = [f"#sum {{ {'; '.join(terms)} }} >= {bound}"]
            yield f"{'{' + heads + '}' if is_choice else heads} :- {', '.join(literals)}."
        for index, (literal, weight, level) in enumerate(self.costs):
            yield f":~ {spell(literal)}. [{weight}@{level}, rule, {index}]"
        yield from (
            f"#edge (end({one}), end({other})) : {spell(literal)}." for literal, one, other in self.arcs
        )
        yield from (f"{_spelt(atom)} :- {spell(number)}." for number, atom in self.outputs.items())
        yield from sorted({f"#show {name}/{len(row)}." for name, row in self.outputs.values()})


def _spelt(atom: Atom) -> str:
    return f"{atom[0]}({','.join(map(str, atom[1]))})"


class Recorder:
    """Takes down what clingo's grounder hands to its solver. clingo chooses the names of these methods."""

    def __init__(self) -> None:
        self.clauses, self._facts = Clauses(), set[int]()

    def rule(self, choice: bool, head: Sequence[int], body: Sequence[int]) -> None:
        if len(head) == 1 and not (choice or body):
            self._facts.add(head[0])
        else:
            self.clauses.rules.append(Rule(head, [(literal, 1) for literal in body], None, choice))

    def weight_rule(
        self, choice: bool, head: Sequence[int], bound: int, body: Sequence[tuple[int, int]]
    ) -> None:
        self.clauses.rules.append(Rule(head, body, bound, choice))

    def minimize(self, level: int, literals: Sequence[tuple[int, int]]) -> None:
        self.clauses.costs += [(literal, weight, level) for literal, weight in literals if weight]

    def acyc_edge(self, one: int, other: int, condition: Sequence[int]) -> None:
        """Each condition is one atom: the only #edge is in an encoding, and over one derived atom."""
        self.clauses.arcs.append((condition[0] if condition else 0, one, other))

    def finish(self, inputs: dict[int, Atom], outputs: dict[int, Atom]) -> Clauses:
        """Of the facts, only those stay that something mentions."""
        clauses = self.clauses
        used = {
            abs(literal)
            for rule in clauses.rules
            for literal in (*rule.head, *(part for part, _ in rule.body))
        }
        used.update(outputs, (abs(row[0]) for row in (*clauses.costs, *clauses.arcs)))
        clauses.last_atom = max([0, *used, *inputs])
        never = clauses.fresh()
        clauses.arcs = [(literal or -never, one, other) for literal, one, other in clauses.arcs]
        clauses.rules += [Rule([atom], ()) for atom in sorted(used & self._facts)]
        clauses.inputs, clauses.outputs = inputs, outputs
        return clauses
