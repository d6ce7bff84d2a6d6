"""States a ground logic program for z3: each atom holds if a rule derives it, and only if a rule supports it.

That is Clark's completion. Atoms on a positive cycle could still support one another, so they get ranks, and only a
lower rank gives support: Niemelä's level ranking, from "Stable models and difference logic" (2008).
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
    completion, ground = _Completion(clauses, template), template.ground
    formulas = completion.formulas()
    for number, (name, row) in clauses.outputs.items():
        if is_read:
            formulas.append(f"(= {completion.literal(number)} {spell(template.atom(name, row))})")
        ground.shown[name].append((row, Open(completion.literal(number))))
    ground.hard += [(Form(), {}, Open(formula)) for formula in formulas]
    for number, weight, level in clauses.costs:
        ground.soft[level].append((weight, Open(completion.literal(-number))))


class _Completion:
    def __init__(self, clauses: Clauses, template: Template) -> None:
        self._clauses, self._template = clauses, template
        self._supports = supports = defaultdict[int, list[Rule]](list)
        for rule in clauses.rules:
            for atom in rule.head:
                supports[atom].append(rule)
        cycles = strong_components(
            list(supports), lambda atom: [literal for rule in supports[atom] for literal, _ in rule.body]
        )
        self._cycle_of = {atom: index for index, members in enumerate(cycles) for atom in members}

    def formulas(self) -> list[str]:
        formulas = []
        for rule in self._clauses.rules:
            if not rule.is_choice:
                formulas.append(
                    f"(=> {self._body(rule)} (or false {' '.join(map(self.literal, rule.head))}))"
                )
        for atom, rules in self._supports.items():
            supports = (self._support(rule, atom) for rule in rules)
            formulas.append(f"(=> {self.literal(atom)} (or {' '.join(supports)}))")
        for number, *ends in self._clauses.arcs:
            positions = (self._constant(f"end!{end}", "Int") for end in ends)
            formulas.append(f"(=> {self.literal(number)} (< {' '.join(positions)}))")
        return formulas

    def literal(self, number: int) -> str:
        if number < 0:
            return f"(not {self.literal(-number)})"
        if number in self._clauses.inputs:
            return spell(self._template.atom(*self._clauses.inputs[number]))
        return self._constant(f"holds!{number}", "Bool") if number in self._cycle_of else "false"

    def _constant(self, name: str, sort: str) -> str:
        self._template.ground.sorts[name] = sort
        return name

    def _ranked(self, number: int, head: int | None) -> str:
        if head is None or self._cycle_of.get(number) != self._cycle_of[head]:
            return self.literal(number)
        lower, higher = (self._constant(f"rank!{atom}", "Int") for atom in (number, head))
        return f"(and {self.literal(number)} (< {lower} {higher}))"

    def _body(self, rule: Rule, head: int | None = None) -> str:
        parts = " ".join(self._ranked(number, head) for number, _ in rule.body)
        if rule.bound is None:
            return f"(and true {parts})"
        if rule.bound <= 0 or not parts:
            return spell(rule.bound <= 0)
        return f"((_ pbge {rule.bound} {' '.join(str(weight) for _, weight in rule.body)}) {parts})"

    def _support(self, rule: Rule, head: int) -> str:
        rivals = [] if rule.is_choice else [atom for atom in rule.head if atom != head]
        if any(self._cycle_of[atom] == self._cycle_of[head] for atom in rivals):
            raise InputError(
                "z3 cannot take a disjunction whose atoms derive one another; use the solver clingo"
            )
        return f"(and {self._body(rule, head)} {' '.join(self.literal(-atom) for atom in rivals)})"
