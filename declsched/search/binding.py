"""Binds a search by rules that no encoding knows: a user's own, and any clause of rules/. It grounds them on a space.

The rules are grounded by themselves, with `at/2` and any order that they read left open. What comes out is a set of
ground clauses over the solver's choices, which the model adds to its encoding for either solver.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import clingo

from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.checking import loader, rulebook
from declsched.checking.rule_dependencies import dependencies_of
from declsched.checking.statement import Statement
from declsched.checking.user_check import state_for
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering, state_sparse
from declsched.checking.wording import parts_of
from declsched.engines import asp
from declsched.engines.backend import Deadline, Extra
from declsched.engines.clauses import Clauses, Rule
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Role
from declsched.search.pruning import Seen
from declsched.search.space import Space

_CHOICES = """
#external at(Node, Block) : slot(Node, Block).
at(Node, Block) :- stands(Node, Block).
"""
_POSITION = "position(Node, Block, Index) :- at(Node, Block), Index = #count { Other : before(Other, Node) }."
_ALL_PAIRS = "compared(One, Other) :- may_stand(One, Block), may_stand(Other, Block), One < Other.\n"
_STAGES = {Role.PHI: 0, Role.VARIABLE: 0, Role.ORDINARY: 1, Role.MERGE: 2, Role.TERMINATOR: 3}
_MOST_POSITIONS = 3_000_000  # the cubes of the blocks' sizes, summed


def with_clauses(rules: UserRules, function: Function, kinds: Collection[str]) -> UserRules:
    """Adds the clauses of rules/ behind these kinds of witness. Those about the layout bind a later stage."""
    dialect, wanted = function.dialect, frozenset(kinds)
    wanted -= rulebook.reading(dialect, wanted, "laid_out/2")
    if wanted and sum(size**3 for size in _crowds(function)) > _MOST_POSITIONS:
        wanted -= rulebook.reading(dialect, wanted, "position/3")
    statements, reads = rulebook.behind(dialect, wanted)
    if "position/3" in reads:
        statements += loader.statements(_POSITION)
    return replace(rules, built_in=tuple(map(_as_broken, statements)))


def _as_broken(statement: Statement) -> Statement:
    """A clause of rules/ derives broken/2 in a search, since its violation may be excused and a user's may not."""
    if statement.derives != ("violation/2",):
        return statement
    return statement._replace(text="broken" + statement.text.removeprefix("violation"), derives=("broken/2",))


def _crowds(function: Function) -> Iterator[int]:
    pins = Counter(node.pin for node in function.nodes)
    return (pins[block] + pins[None] for block in range(len(function.blocks)))


def pinned_order(function: Function) -> Iterator[tuple[int, int]]:
    """Pairs of pinned nodes that no rule may turn round. A reader that pins out of caution keeps them all."""
    if function.has_stated_pins:
        yield from (
            (one, other) for other, node in enumerate(with_effect_order(function).nodes) for one in node.after
        )
    elif function.schedule is not None:
        for nodes in function.schedule.order:
            yield from pairwise(node for node in nodes if function.nodes[node].pin is not None)


def _facts_for(rules: UserRules, numbering: Numbering, chosen: Collection[str]) -> Facts:
    """All that the rules read, but for what the solver is to choose."""
    facts = Facts()
    state_for(rules, facts, numbering)
    if rules.built_in:
        sparse = Facts()
        state_sparse(sparse, numbering)
        facts.tables |= sparse.tables
    facts.tables = {name: rows for name, rows in facts.tables.items() if name not in chosen}
    return facts


class RuleBinding:
    def __init__(
        self, rules: UserRules, numbering: Numbering, excuses: Callable[[set[int]], bool] | None = None
    ) -> None:
        """`excuses` tells, from its nodes, whether to overlook a built-in violation that no choice could avoid."""
        self.rules, self._numbering, self._excuses = rules, numbering, excuses
        self._program, self._reads_order = rules.program(), "before/2" in rules.reads()

    @cached_property
    def facts(self) -> Facts:
        return _facts_for(self.rules, self._numbering, chosen=("position", "laid_out"))

    def seen(self, deadline: Deadline) -> Seen:
        function, base = self._numbering.function, self._numbering.first_node
        if self.rules.smt:
            return Seen(
                everything := range(len(function.nodes)), single=everything if self._reads_order else ()
            )
        questions = dependencies_of(self._program).questions
        control = asp.ground(questions, self.facts.read_by(questions), deadline)
        whole, by_kind, ordered = (
            [number - base for (number,) in asp.read_atoms(asp.derived(control, name, 1))[name]]
            for name in ("_sees", "_sorts", "_orders")
        )
        traits: dict[int, set[str]] = defaultdict(set)
        for atom in control.symbolic_atoms.by_signature("_trait", 2):
            block, trait = atom.symbol.arguments
            traits[block.number - self._numbering.first_block].add(
                str(trait if atom.is_fact else atom.symbol)
            )
        numbers: dict[frozenset[str], int] = {}
        kinds = [
            numbers.setdefault(frozenset(traits[block]), len(numbers))
            for block in range(len(function.blocks))
        ]
        singled_out: dict[int, list[int]] = defaultdict(list)
        for node, number in asp.read_atoms(asp.derived(control, "_singles_out", 2))["_singles_out"]:
            singled_out[node - base].append(number - self._numbering.first_block)
        return Seen([*whole, *ordered], by_kind, kinds, singled_out, ordered)

    def extra(self, space: Space, deadline: Deadline) -> tuple[Extra, Facts]:
        """The rules for a solver, and the facts that z3 needs for those that are templates."""
        facts, base, first = Facts(), self._numbering.first_node, self._numbering.first_block
        facts.update(self.facts)
        stands = [(base + node, first + block) for node, homes in enumerate(space.homes) for block in homes]
        slots = [(base + node, first + block) for node, blocks in space.slots.items() for block in blocks]
        for name, rows in (("stands", stands), ("slot", slots), ("may_stand", stands + slots)):
            facts.extend(name, rows)
        program = f"{_CHOICES}{self._program}:- violation(_, _).\n"
        if self._reads_order:
            program += asp.program_text("encodings/asp/guess_order.lp")
            program += _ALL_PAIRS if self.rules.smt else dependencies_of(self._program).compared
            self._state_order(facts)
        clauses, control = asp.clauses_of(program, facts.read_by(program), deadline, [("before", 2)])
        for atom in control.symbolic_atoms.by_signature("broken", 2):
            if atom.is_fact and not self._is_excused(atom.symbol.arguments[1]):
                clauses.rules.append(Rule((), ()))
            elif atom.literal and not atom.is_fact:
                clauses.rules.append(Rule((), [(atom.literal, 1)]))
        if not self.rules.smt:
            return Extra(clauses), Facts()
        facts.extend("compared", (row for _, row in clauses.outputs.values()))
        del facts.tables["slot"]
        return Extra(clauses, self.rules.commands()), facts

    def _is_excused(self, witness: clingo.Symbol) -> bool:
        nodes = {part - self._numbering.first_node for part in parts_of(witness) if isinstance(part, int)}
        return self._excuses is not None and self._excuses(nodes)

    def _state_order(self, facts: Facts) -> None:
        function, base = self._numbering.function, self._numbering.first_node
        ties = list(pinned_order(function))
        for index, node in enumerate(function.nodes):
            ties += [(earlier, index) for earlier in (*node.inputs, *node.after, *node.behind)]
            ties += [(index, later) for later in node.ahead_of]
            facts.extend("stage", [(base + index, _STAGES[node.role])] if node.role in _STAGES else [])
        facts.extend("waits", [(base + later, base + earlier) for earlier, later in ties])
        for block, nodes in enumerate(function.schedule.order if function.schedule else ()):
            facts.extend(
                "stood",
                [
                    (base + node, self._numbering.first_block + block, index)
                    for index, node in enumerate(nodes)
                ],
            )


def layout_clauses(
    function: Function, flow: Flow, kinds: frozenset[str], facts: Facts, deadline: Deadline
) -> Clauses:
    """For a function whose nodes have their places. `facts` are those of guess_layout.lp."""
    statements, reads = rulebook.behind(function.dialect, kinds)
    from_positions = rulebook.rules_for(function.dialect).deriving(reads & {"at/2", "before/2"}).statements
    placed = UserRules(built_in=(*map(_as_broken, statements), *from_positions))
    facts.update(_facts_for(placed, Numbering(function, flow), chosen=["laid_out"]))
    program = f"{placed.program()}:- broken(_, _).\n"
    program += asp.program_text("encodings/asp/guess_layout.lp")
    return asp.clauses_of(program, facts, deadline, [("laid_out", 2)])[0]
