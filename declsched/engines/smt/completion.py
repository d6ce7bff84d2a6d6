"""States a ground logic program for z3: each atom holds if a rule demands it, and only if a rule supports it.

Atoms on a positive cycle could support one another. They get ranks, and only a lower rank gives support.
"""

from __future__ import annotations

from collections import defaultdict

from declsched.engines.clauses import Clauses, Rule
from declsched.engines.s_expressions import Form
from declsched.engines.smt.template import Open, Template, spell
from declsched.support.errors import InputError
from declsched.support.graphs import strong_components


def complete(clauses: Clauses, template: Template, is_read: bool) -> None:
    """If the outputs are read by the template, they become its atoms of the same name."""
    ground, supports = template.ground, defaultdict[int, list[Rule]](list)
    for rule in clauses.rules:
        for atom in rule.head:
            supports[atom].append(rule)
    cycles = strong_components(
        list(supports), lambda atom: [each for rule in supports[atom] for each, _ in rule.body]
    )
    cycle_of = {atom: index for index, members in enumerate(cycles) for atom in members}

    def constant(name: str, sort: str) -> str:
        ground.sorts[name] = sort
        return name

    def literal(number: int) -> str:
        if number < 0:
            return f"(not {literal(-number)})"
        if number in clauses.inputs:
            return spell(template.atom(*clauses.inputs[number]))
        return constant(f"holds!{number}", "Bool") if number in cycle_of else "false"

    def ranked(number: int, head: int | None) -> str:
        if head is None or cycle_of.get(number) != cycle_of[head]:
            return literal(number)
        lower, higher = (constant(f"rank!{atom}", "Int") for atom in (number, head))
        return f"(and {literal(number)} (< {lower} {higher}))"

    def body(rule: Rule, head: int | None = None) -> str:
        parts = " ".join(ranked(number, head) for number, _ in rule.body)
        if rule.bound is None:
            return f"(and true {parts})"
        weights = " ".join(str(weight) for _, weight in rule.body)
        return (
            f"((_ pbge {rule.bound} {weights}) {parts})"
            if rule.bound > 0 and parts
            else spell(rule.bound <= 0)
        )

    def support(rule: Rule, head: int) -> str:
        rivals = [] if rule.is_choice else [atom for atom in rule.head if atom != head]
        if any(cycle_of[atom] == cycle_of[head] for atom in rivals):
            raise InputError(
                "z3 cannot take a disjunction whose atoms derive one another; use the solver clingo"
            )
        return f"(and {body(rule, head)} {' '.join(literal(-atom) for atom in rivals)})"

    formulas = [
        f"(=> {body(rule)} (or false {' '.join(map(literal, rule.head))}))"
        for rule in clauses.rules
        if not rule.is_choice
    ]
    for atom, rules in supports.items():
        formulas.append(f"(=> {literal(atom)} (or {' '.join(support(rule, atom) for rule in rules)}))")
    for number, *ends in clauses.arcs:
        formulas.append(
            f"(=> {literal(number)} (< {' '.join(constant(f'end!{end}', 'Int') for end in ends)}))"
        )
    for number, (name, row) in clauses.outputs.items():
        formulas += [f"(= {literal(number)} {spell(template.atom(name, row))})"] if is_read else []
        ground.shown[name].append((row, Open(literal(number))))
    ground.hard += [(Form(), {}, Open(formula)) for formula in formulas]
    for number, weight, level in clauses.costs:
        ground.soft[level].append((weight, Open(literal(-number))))
