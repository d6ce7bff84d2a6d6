"""Asks a user's rules about a schedule.

The schedule is stated as facts. A user's rules may make choices of their own, so they are solved and not only grounded:
clingo minimises the number of violations, and z3 is asked about each assertion that the facts leave open.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import clingo

from declsched.analysis.flow import Flow
from declsched.checking.rule_dependencies import dependencies_of
from declsched.checking.statement import SHOWN
from declsched.checking.user_rules import CYCLE, READABLE, UserRules
from declsched.checking.vocabulary import Numbering, state
from declsched.checking.wording import Part, Wording, parts_of, plain, symbol_of
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Schedule, Violation
from declsched.support.text import unique_names

_OF_VIOLATIONS = 2**30  # the level at which they are counted
_ABOVE_ALL_COUNTS = 1_234_500_000  # numbered from here, a node cannot be taken for a cycle or a cost
_COSTLY = ("dominates/2", "frequency/2")
# All pairs of a block would be quadratic, so this derives only those that the rules compare.
_BEFORE = """
may_stand(Node, Block) :- at(Node, Block).
before(One, Other) :- compared(One, Other), position(One, Block, Index), position(Other, Block, Later), Index < Later.
"""


class Judgement(NamedTuple):
    violations: list[Violation]
    costs: dict[int, int]  # of the user's objectives, by level


def state_for(rules: UserRules, facts: Facts, numbering: Numbering) -> None:
    """A template, and a search, may use the cheap part of the users' vocabulary without naming it."""
    state(facts, numbering, rules.reads() | set(READABLE).difference(_COSTLY))


def user_violations(rules: UserRules, function: Function, flow: Flow) -> list[Violation]:
    return judgement(rules, function, flow).violations


def judgement(
    rules: UserRules, function: Function, flow: Flow, order: list[list[int]] | None = None
) -> Judgement:
    """Of `order`, which lists each block's nodes, or else of the function's own schedule."""
    levels = [level for _, level in rules.objectives() if level.removeprefix("-").isdecimal()]
    total = Judgement([], dict.fromkeys(map(int, levels), 0))
    rules = replace(rules, asp=rules.asp + rules.timed, timed=())
    if not (rules.asp or rules.smt):
        return total
    numbering = Numbering(function, flow)
    facts, ordered = _facts_of(rules, numbering, numbering.order if order is None else order)
    for solver, is_wanted in ((_by_clingo, rules.asp), (_by_z3, rules.smt)):
        if is_wanted:
            violations, costs = solver(rules, facts, ordered, numbering)
            total.violations.extend(violations)
            total.costs.update({level: total.costs.get(level, 0) + cost for level, cost in costs.items()})
    return total


def shown_atoms(rules: UserRules, function: Function, flow: Flow) -> list[str]:
    """What the rules `#show` of the function's schedule, with nodes and blocks by name."""
    if not rules.shown or function.schedule is None:
        return []
    rules = replace(rules, asp=rules.asp + rules.timed + rules.shown, timed=())
    numbering = Numbering(function, flow, _ABOVE_ALL_COUNTS)
    names = unique_names(block.name for block in function.blocks) + unique_names(
        node.name for node in function.nodes
    )

    def spelt(symbol: clingo.Symbol) -> str:
        if symbol.type == clingo.SymbolType.Number and symbol.number in numbering:
            return names[symbol.number - numbering.first_block]
        if symbol.type == clingo.SymbolType.Function and symbol.arguments:
            return f"{'-' if symbol.negative else ''}{symbol.name}({', '.join(map(spelt, symbol.arguments))})"
        return str(symbol)

    atoms, _ = _best_model(rules, *_facts_of(rules, numbering, numbering.order), numbering)
    return [spelt(atom.arguments[0]) for atom in atoms if atom.name == SHOWN]


def _facts_of(
    rules: UserRules, numbering: Numbering, order: list[list[int]]
) -> tuple[Facts, list[list[int]]]:
    """Also the nodes of each block by their numbers, if the rules read their order."""
    facts, blocks = Facts(), []
    state_for(rules, facts, numbering)
    for block, nodes in enumerate(order, numbering.first_block):
        blocks.append([numbering.first_node + node for node in nodes])
        facts.extend("at", [(node, block) for node in blocks[-1]])
    if rules.machine is not None and CYCLE in rules.reads():
        from declsched.analysis.kernels import issue_cycles

        function = replace(numbering.function, schedule=Schedule(order, []))
        for node, cycle in issue_cycles(function, numbering.flow, rules.machine):
            facts.add("cycle", numbering.first_node + node, cycle)
    return facts, blocks if "before/2" in rules.reads() else []


def _violation(
    wording: Wording, rule: str, symbol: str, parts: list[Part], numbering: Numbering
) -> Violation:
    return replace(wording.violation(rule, symbol, parts, numbering), kind="user")


def _best_model(
    rules: UserRules, facts: Facts, ordered: list[list[int]], numbering: Numbering
) -> tuple[list[clingo.Symbol], dict[int, int]]:
    program = rules.program()
    if ordered:
        program += dependencies_of(program).compared + _BEFORE
    # The rules may make choices of their own. They are broken only if every choice breaks them.
    program += f"#minimize {{ 1@{_OF_VIOLATIONS}, Name, Witness : violation(Name, Witness) }}.\n"
    program += f"#show violation/2.\n#show message/2.\n#show {SHOWN}/1.\n"
    facts = facts.read_by(program)
    for block, nodes in enumerate(ordered, numbering.first_block):
        facts.extend("position", [(node, block, index) for index, node in enumerate(nodes)])
    symbols = asp.Clingo(Deadline()).best_symbols(program, facts)
    return (sorted(symbols[0]), symbols[1].costs) if symbols else ([], {})


def _by_clingo(rules: UserRules, facts: Facts, ordered: list[list[int]], numbering: Numbering) -> Judgement:
    atoms, costs = _best_model(rules, facts, ordered, numbering)
    wording, violations = Wording(atom for atom in atoms if atom.name == "message"), []
    for name, witness in (atom.arguments for atom in atoms if atom.name == "violation"):
        violations.append(
            _violation(wording, str(plain(name)), symbol_of(witness), parts_of(witness), numbering)
        )
    return Judgement(violations, {level: cost for level, cost in costs.items() if level != _OF_VIOLATIONS})


def _by_z3(rules: UserRules, facts: Facts, ordered: list[list[int]], numbering: Numbering) -> Judgement:
    from declsched.engines.s_expressions import read
    from declsched.engines.smt.driver import best_model, costs_in, template
    from declsched.engines.smt.template import Ground, Open, Template

    commands = [
        *template("encodings/smt/vocabulary.smt2"),
        *read("(declare-fact at (Node Block)) (declare-fact before (Node Node))"),
        *rules.commands(),
    ]
    for nodes in ordered:
        facts.extend("before", combinations(nodes, 2))
    ground = Template(commands, facts).ground
    held, violations = Ground(ground.sorts, soft=ground.soft), []
    for rule, form in rules.smt:
        if rule is None:
            continue
        undecided = []
        for instance in ground.hard:
            command, scope, formula = instance
            if command is form and formula is False:
                violations.append(_violation(Wording(), rule, "", list(scope.values()), numbering))
            elif command is form and isinstance(formula, Open):
                undecided.append(instance)
        # What has unknowns of its own is broken if it leaves them no values, given the commands before it.
        if undecided and best_model(Ground(ground.sorts, held.hard + undecided), Deadline()) is None:
            violations.append(_violation(Wording(), rule, "", [], numbering))
        else:
            held.hard += undecided
    costs = costs_in(held, best_model(held, Deadline())) if any(held.soft.values()) else {}
    return Judgement(violations, costs)
