"""Grounds an SMT-LIB template over the facts, so that z3 gets a formula without quantifiers, as text.

This is partial evaluation. A quantifier's variables are bound by joining the fact tables that its guard names, through
hash indexes, and its body is evaluated once for each row. What the facts decide folds to a Python value. A declared
function becomes one constant for each tuple of arguments, and a term that holds such a constant stays `Open`.
docs/rules.md describes the language.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts, Row
from declsched.engines.s_expressions import Expression, Form
from declsched.support.errors import InputError


class Open(str):
    """A term that only the solver can decide."""

    __slots__ = ()


Value = Any  # a bool, a number, a fact's term, or Open
Scope = dict[str, Value]
_COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC: dict[str, Callable[..., Value]] = {
    "+": lambda *terms: sum(terms),
    "*": lambda *terms: math.prod(terms),
    "-": lambda first, *rest: first - sum(rest) if rest else -first,
    "distinct": lambda *terms: len(set(terms)) == len(terms),
}
_DOMAINS = {"Node": "node", "Block": "block"}


def spell(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return f"(- {-value})" if isinstance(value, int) and value < 0 else str(value)


@dataclass(slots=True)
class Ground:
    sorts: dict[str, str] = field(default_factory=dict)  # of each constant
    hard: list[tuple[Form, Scope, Value]] = field(default_factory=list)  # with the command and the instance
    soft: dict[int, list[tuple[int, Value]]] = field(default_factory=lambda: defaultdict(list))  # by level
    shown: dict[str, list[tuple[Row, Value]]] = field(default_factory=lambda: defaultdict(list))

    def declarations(self) -> str:
        return "".join(f"(declare-const {name} {sort})\n" for name, sort in self.sorts.items())

    def text(self) -> str:
        lines = [f"(assert {spell(value)})\n" for _, _, value in self.hard]
        for level in sorted(self.soft, reverse=True):
            for weight, value in self.soft[level]:
                if not weight:
                    continue
                # A reward for breaking a formula is a price for keeping it, less a constant.
                wanted = spell(value if weight > 0 else _negation(value))
                # z3 5.5 can miss the optimum if one soft formula is the negation of another, so each gets a name.
                name = f"kept!{len(lines)}"
                lines.append(
                    f"(declare-const {name} Bool) (assert (=> {name} {wanted})) "
                    f"(assert-soft {name} :weight {abs(weight)} :id level{level})\n"
                )
        return self.declarations() + "".join(lines)


class Template:
    def __init__(self, commands: Sequence[Form], facts: Facts, deadline: Deadline | None = None) -> None:
        self._deadline = deadline or Deadline()
        self._tables = {name: list(dict.fromkeys(rows)) for name, rows in facts.tables.items()}
        self._indexes: dict[tuple[str, tuple[int, ...]], dict[Row, list[Row]]] = {}
        self._arity: dict[str, int] = {}
        self._unknowns: dict[str, str] = {}
        self._macros: dict[str, tuple[list[str], Expression]] = {}
        self._instances: dict[str, dict[Row, Open]] = defaultdict(dict)
        self.ground = Ground()
        self.run(commands)

    def atom(self, name: str, row: Row) -> Value:
        return self._apply(name, list(row))

    def run(self, commands: Sequence[Form], level_for: Callable[[int], int] = int) -> None:
        # Declarations may stand anywhere, so they go first.
        for command in sorted(commands, key=_is_declaration, reverse=True):
            try:
                self._run(command, level_for)
            except (ValueError, TypeError, IndexError, KeyError, RecursionError) as error:
                raise InputError(
                    f"this command is malformed: {error}".replace("'user_", "'"),
                    command.line,
                    path=command.path,
                ) from None

    def _run(self, command: Any, level_for: Callable[[int], int]) -> None:
        match command:
            case ["declare-fact", str(name), [*sorts]]:
                self._arity[name] = len(sorts)
            case ["declare-fun", str(name), [*_], "Bool" | "Int" | "Real" as sort] | [
                "declare-const",
                str(name),
                "Bool" | "Int" | "Real" as sort,
            ]:
                self._unknowns[name] = sort
            case ["define-fun", str(name), [*parameters], _, body]:
                self._macros[name] = [parameter[0] for parameter in parameters], body
            case ["derive", str(name), [*variables], guard]:
                self._derive(name, variables, guard)
            case ["assert", formula]:
                self.ground.hard += [(command, *pair) for pair in self._split(formula) if pair[1] is not True]
            case ["assert-soft", formula, *options]:
                self._assert_soft(formula, dict(zip(options[::2], options[1::2], strict=True)), level_for)
            case ["get-value", [str(name)]]:
                rows = [(row, True) for row in self._tables.get(name, ())] if name in self._arity else None
                self.ground.shown[name] = rows if rows is not None else list(self._instances[name].items())
            case ["set-logic" | "set-info" | "check-sat", *_]:
                pass
            case _:
                raise ValueError(
                    "expected declare-fun, declare-const, define-fun, assert or assert-soft, with its parts"
                )

    def _derive(self, name: str, variables: Any, guard: Any) -> None:
        names = [variable[0] for variable in variables][: self._arity[name]]
        holding = [
            scope for scope in self._scopes(variables, [guard], {}) if self._value(guard, scope) is True
        ]
        self._tables.setdefault(name, []).extend(tuple(map(scope.__getitem__, names)) for scope in holding)

    def _assert_soft(self, formula: Any, options: dict[Any, Any], level_for: Callable[[int], int]) -> None:
        for scope, value in self._split(formula):
            weight = self._value(options.get(":weight", 1), scope)
            level = self._value(options.get(":id", 0), scope)
            softs, soft = (
                self.ground.soft[level_for(level if isinstance(level, int) else 0)],
                (int(weight), value),
            )
            if value is not True:
                softs.append(soft)

    def _split(self, formula: Any) -> Iterator[tuple[Scope, Value]]:
        """An outermost `forall` gives one formula for each instance."""
        formula = formula[1] if isinstance(formula, Form) and formula[0] == "!" else formula
        if isinstance(formula, Form) and formula[0] == "forall":
            for scope in self._scopes(formula[1], _guards(formula[2]), {}):
                self._deadline.enforce()
                yield scope, self._value(formula[2], scope)
        else:
            yield {}, self._value(formula, {})

    # ---- Quantifiers ----

    def _scopes(self, variables: Any, guards: Sequence[Any], scope: Scope) -> list[Scope]:
        """Joins the facts among the guards. A variable that they leave open runs over its sort."""
        names = {variable[0] for variable in variables}
        unbound, scopes = set(names), [{name: value for name, value in scope.items() if name not in names}]
        atoms: list[Any] = [
            *self._fact_atoms(guards),
            *([_DOMAINS.get(sort), name] for name, sort in variables),
        ]
        for atom in atoms:
            fresh = {
                term: at for at, term in enumerate(atom[1:]) if isinstance(term, str) and term in unbound
            }
            if not fresh or any(isinstance(term, Form) for term in atom[1:]):
                continue
            if atom[0] is None:
                raise ValueError(f"no fact in the guard gives '{atom[1]}' its values")
            scopes = self._joined(scopes, atom, fresh)
            unbound -= fresh.keys()
        return scopes

    def _joined(self, scopes: list[Scope], atom: Any, fresh: dict[str, int]) -> list[Scope]:
        """Extends each scope by the rows that match the atom. `fresh` has the column of each variable that it binds."""
        bound = tuple(at for at, term in enumerate(atom[1:]) if term != "_" and term not in fresh)
        index, columns = self._index(atom[0], bound), list(fresh.values())
        terms = [atom[at + 1] for at in bound]
        joined = []
        for scope in scopes:
            rows = index.get(tuple([scope.get(term, term) for term in terms]), ())
            for values in dict.fromkeys([tuple([row[at] for at in columns]) for row in rows]):
                joined.append({**scope, **dict(zip(fresh, values, strict=True))})
        return joined

    def _fact_atoms(self, guards: Sequence[Any]) -> Iterator[Any]:
        for guard in (guard for guard in guards if isinstance(guard, Form) and guard):
            if guard[0] == "and":
                yield from self._fact_atoms(guard[1:])
            elif guard[0] in self._arity:
                yield guard
            elif guard[0] == "at" and "at" in self._macros:
                yield ["may_stand", *guard[1:]]

    def _index(self, name: str, bound: tuple[int, ...]) -> dict[Row, list[Row]]:
        if (name, bound) not in self._indexes:
            index = self._indexes[name, bound] = {}
            for row in self._tables.get(name, ()):
                index.setdefault(tuple([row[at] for at in bound]), []).append(row)
        return self._indexes[name, bound]

    # ---- Terms ----

    def _value(self, term: Any, scope: Scope) -> Value:
        if not isinstance(term, Form):
            if term in scope:
                return scope[term]
            return (
                self._apply(term, [])
                if term in self._unknowns or term in self._macros
                else {"true": True, "false": False}.get(term, term)
            )
        head: Any = term[0]
        if head in ("and", "or"):
            return _junction(head, (self._value(part, scope) for part in term[1:]))
        if head == "=>":
            premise = _negation(_junction("and", (self._value(part, scope) for part in term[1:-1])))
            return premise is True or _junction("or", iter([premise, self._value(term[-1], scope)]))
        if head in ("forall", "exists", "sum", "at-most-one"):
            return self._quantified(term, scope)
        if head == "ite" and isinstance(condition := self._value(term[1], scope), bool):
            return self._value(term[2 if condition else 3], scope)
        return self._apply(head, [self._value(part, scope) for part in term[1:]])

    def _quantified(self, term: Any, outer: Scope) -> Value:
        head, variables, body = term[0], term[1], term[2]
        scopes = self._scopes(variables, _guards(body) if head == "forall" else [body], outer)
        if head in ("forall", "exists"):
            return _junction(
                "and" if head == "forall" else "or", (self._value(body, scope) for scope in scopes)
            )
        parts = [
            (guard, self._value(term[3], scope))
            for scope in scopes
            if (guard := self._value(body, scope)) is not False
        ]
        if head == "sum":
            summands = [
                part if guard is True else self._apply("ite", [guard, part, 0]) for guard, part in parts
            ]
            return self._apply("+", [0, *summands])
        return len(parts) < 2 or Open(f"((_ at-most 1) {' '.join(spell(part) for _, part in parts)})")

    def _apply(self, name: str, arguments: list[Value]) -> Value:
        if name in self._arity:
            if len(arguments) != self._arity[name]:
                raise ValueError(f"'{name}' takes {self._arity[name]} arguments")
            bound = tuple([at for at, argument in enumerate(arguments) if argument != "_"])
            return tuple([arguments[at] for at in bound]) in self._index(name, bound)
        if name in self._macros:
            parameters, body = self._macros[name]
            return self._value(body, dict(zip(parameters, arguments, strict=True)))
        is_open = any(isinstance(argument, Open) for argument in arguments)
        if name in self._unknowns:
            if is_open:
                raise ValueError(f"the arguments of '{name}' have to follow from the facts")
            return self._unknown(name, tuple(arguments))
        return _built_in(name, arguments, is_open)

    def _unknown(self, name: str, row: Row) -> Open:
        """The constant that stands for a declared function at these arguments."""
        instances = self._instances[name]
        if row not in instances:
            # A string from the input must not become part of a symbol.
            suffix = row if all(isinstance(term, int) for term in row) else [len(instances)]
            instances[row] = Open(".".join([name, *map(str, suffix)]))
            self.ground.sorts[instances[row]] = self._unknowns[name]
        return instances[row]


def _built_in(name: str, arguments: list[Value], is_open: bool) -> Value:
    """Worked out here, unless an argument is open."""
    if name == "not":
        return _negation(*arguments)
    if name in _COMPARISONS and not is_open:
        return all(_COMPARISONS[name](*pair) for pair in pairwise(arguments))
    if name in _ARITHMETIC and not is_open:
        return _ARITHMETIC[name](*arguments)
    if name in ("div", "mod") and all(type(term) is int for term in arguments) and arguments[1] > 0:
        quotient, remainder = divmod(arguments[0], arguments[1])
        return quotient if name == "div" else remainder
    if name not in (*_COMPARISONS, *_ARITHMETIC, "ite", "xor", "div", "mod", "abs"):
        raise ValueError(f"'{name}' is not declared, and is not in the vocabulary")
    for argument in arguments:
        if type(argument) is str:
            raise ValueError(f"{argument} is not a number or a formula")
    return Open(f"({name} {' '.join(map(spell, arguments))})")


def _is_declaration(command: Form) -> bool:
    return bool(command) and str(command[0]).startswith(("declare", "define"))


def _guards(body: Any) -> Sequence[Any]:
    """The premises of the body of a `forall`."""
    return body[1:-1] if isinstance(body, Form) and body[0] == "=>" else []


def _negation(value: Value) -> Value:
    return not value if isinstance(value, bool) else Open(f"(not {value})")


def _junction(kind: str, values: Iterator[Value]) -> Value:
    decisive, parts = kind == "or", []
    for value in values:
        if value is decisive:
            return decisive
        if isinstance(value, Open):
            parts.append(value)
        elif not isinstance(value, bool):
            raise ValueError(f"{value} is not a formula")
    if len(parts) > 1:
        return Open(f"({kind} {' '.join(parts)})")
    return parts[0] if parts else not decisive
