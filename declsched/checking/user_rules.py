"""A user's own rules: ASP for clingo, or an SMT-LIB template for z3. They are data, and nothing in them is run."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import filterfalse
from pathlib import PurePath
from typing import Any, NamedTuple

import clingo
from clingo import ast

from declsched.engines.backend import Extra
from declsched.engines.clauses import Clauses
from declsched.engines.facts import Facts
from declsched.engines.s_expressions import Form, read
from declsched.ir.model import Violation
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.text import Source, readable

VOCABULARY = {
    "at": 2,
    "node": 1,
    "block": 1,
    "name": 2,
    "op": 2,
    "cost": 2,
    "uses": 2,
    "after": 2,
    "pinned": 2,
    "given": 2,
    "effect": 2,
    "entry": 1,
    "branch": 2,
    "dominates": 2,
    "loop_depth": 2,
}
# A rule file that derives one of these keeps the name for itself, as it could before they existed.
OPTIONAL_VOCABULARY = {"before": 2, "frequency": 2, "phi_input": 3}
_DERIVED = {"violation": 2, "message": 2}
_COMPLAINT = re.compile(r"<\w+>:(\d+):(\d+)[-:\d]*: \w+: (.*)")
_CODE = re.compile(r'%\*.*?\*%|%[^\n]*|"(?:[^"\\\n]|\\.)*"|(#include|#script|[^\x00-\x7f])', re.DOTALL)


class Statement(NamedTuple):
    rule: str | None  # the name of the violation that it derives; None for a helper or an objective
    text: str | Form


@dataclass(frozen=True, slots=True)
class UserRules:
    asp: tuple[Statement, ...] = ()
    smt: tuple[Statement, ...] = ()
    warnings: list[Violation] = field(default_factory=list)
    built_in: tuple[Statement, ...] = ()  # clauses from rules/ that a search has to be told of

    def __bool__(self) -> bool:
        return bool(self.asp or self.smt or self.built_in)

    @property
    def has_objectives(self) -> bool:
        return any(map(_is_objective, self.asp + self.smt))

    @property
    def may_reward(self) -> bool:
        """Whether an objective could be negative. A variable can only be if something subtracts or negates."""
        arithmetic = re.sub(r'"[^"]*"|:-|@-|:id., -', "", f"{self.program()}{self.commands()}")
        return "-" in arithmetic and not all(weight.isdigit() for weight, _ in self.objectives())

    def objectives(self) -> Iterator[tuple[str, str]]:
        """The weight and the level of each, as they are written."""
        for _, text in filter(_is_objective, self.asp + self.smt):
            if isinstance(text, Form):
                options = dict(zip(map(str, text[2::2]), map(str, text[3::2]), strict=True))
                yield options.get(":weight", "1"), options.get(":id", "0")
            else:
                yield re.findall(r"\. \[(.*?)@(.*?)[],]", text)[-1]

    def without_objectives(self) -> UserRules:
        asp, smt = (tuple(filterfalse(_is_objective, part)) for part in (self.asp, self.smt))
        return replace(self, asp=asp, smt=smt)

    def program(self) -> str:
        return "".join(f"{each.text}\n" for each in self.asp + self.built_in)

    def commands(self) -> list[Form]:
        return [each.text for each in self.smt if isinstance(each.text, Form)]

    def names(self) -> list[str]:
        return list(
            dict.fromkeys(rule for rule, _ in self.asp + self.smt + self.built_in if rule is not None)
        )

    def only(self, names: Collection[str]) -> UserRules:
        kept = [
            tuple(each for each in part if each.rule is None or each.rule in names)
            for part in (self.asp, self.smt, self.built_in)
        ]
        return replace(self, asp=kept[0], smt=kept[1], built_in=kept[2])

    def mentions(self, predicate: str) -> bool:
        called = re.compile(rf"\b{predicate}\(|\['{predicate}',")
        return any(called.search(str(text)) for _, text in self.asp + self.smt + self.built_in)


def _is_objective(statement: Statement) -> bool:
    return statement.text[:2] == ":~" or statement.text[:1] == ["assert-soft"]


def load_rules(paths: Sequence[str | os.PathLike[str]]) -> UserRules:
    asp: list[tuple[str, Any]] = []
    smt: list[Statement] = []
    for path in (os.fspath(each) for each in paths):
        try:
            # The solvers take only Unicode. Facts spell a stray byte of a name in the same way.
            text = readable("\n".join(Source(read_file(path)).lines()), backslash="\\\\")
            known = len(asp) + len(smt)
            if PurePath(path).suffix.lower() == ".smt2":
                smt += _smt_statements(text, path, smt)
            else:
                asp += [(path, statement) for statement in _parse(text)]
            if len(asp) + len(smt) == known:
                raise InputError("this file holds no rule")
        except InputError as error:
            raise InputError(error.cause, error.line, error.column, path) from None
    derived = {head for _, statement in asp for head in _heads(statement)}
    ours = {*VOCABULARY.items(), *_DERIVED.items(), *(OPTIONAL_VOCABULARY.items() - derived)}
    statements = tuple(_asp_statement(path, statement, ours) for path, statement in asp)
    return UserRules(statements, _with_prefixes(smt), list(_misspellings(asp)))


def _with_prefixes(statements: Sequence[Statement]) -> tuple[Statement, ...]:
    """What the user declares gets a prefix, so that it cannot meet a name of an encoding."""
    commands: list[Any] = [each.text for each in statements]
    own = {str(each[1]) for each in commands if each[1:] and str(each[0]).startswith(("declare", "define"))}

    def renamed(term: Any) -> Any:
        if not isinstance(term, Form):
            return f"user_{term}" if term in own else term
        form = Form(map(renamed, term))
        form.line, form.path = term.line, term.path
        return form

    return tuple(Statement(rule, renamed(text)) for rule, text in statements)


def _smt_statements(text: str, path: str, earlier: list[Statement]) -> list[Statement]:
    from declsched.engines.smt.driver import fill_in

    def name(command: Any) -> str | None:
        match command:
            case ["assert", ["!", _, ":named", str(given)]]:
                return given
        return f"{PurePath(path).name}:{command.line}" if command[:1] == ["assert"] else None

    statements = [Statement(name(command), command) for command in read(text)]
    for _, command in statements:
        assert isinstance(command, Form)
        command.path = path
    # One node in one block, with every fact, is enough to reach most of a template and find its slips.
    trial = Facts()
    for predicate, arity in (VOCABULARY | OPTIONAL_VOCABULARY | {"slot": 2, "may_stand": 2}).items():
        trial.add(predicate, *[0] * arity)
    commands = UserRules(smt=_with_prefixes([*earlier, *statements])).commands()
    fill_in(["placement"], trial, Extra(Clauses(), commands))
    _refuse_unknown_names([each.text for each in (*earlier, *statements)], [each.text for each in statements])
    return statements


def _refuse_unknown_names(everything: list[Any], commands: list[Any]) -> None:
    declared = (each[1] for each in everything if str(each[0]).startswith(("declare", "define")))
    known = {*VOCABULARY, *OPTIONAL_VOCABULARY, *declared}
    known |= {*"and or not => xor ite = distinct < <= > >= + - * div mod abs ! forall exists sum".split()}
    pending = [
        each[-1] if each[0] == "define-fun" else each[1]
        for each in commands
        if each[0] in ("define-fun", "assert", "assert-soft")
    ]
    for form in (each for each in pending if isinstance(each, Form)):
        if not form or not isinstance(form[0], str) or form[0] not in known:
            raise InputError(
                f"'{form[:1] and form[0]}' is not declared, and is not in the vocabulary{_hint(str(form[:1] and form[0]), known)}",
                form.line,
            )
        pending += form[2 if form[0] in ("forall", "exists", "sum") else 1 :]


def _hint(name: str, known: Collection[str]) -> str:
    return "".join(f"; did you mean '{near}'?" for near in get_close_matches(name, known, 1))


def _parse(text: str) -> list[Any]:
    for found in (found for found in _CODE.finditer(text) if found[1]):
        cause = f"{found[1]} is not allowed: a rule file is data, and nothing in it is run or fetched"
        raise InputError(
            cause if found[1][0] == "#" else "only comments and strings may hold other than ASCII",
            text.count("\n", 0, found.start()) + 1,
        )
    statements: list[Any] = []
    complaints: list[str] = []
    try:
        ast.parse_string(text, statements.append, logger=lambda _, message: complaints.append(message))
        control = clingo.Control(["--warn=none"], logger=lambda _, message: complaints.append(message))
        control.add(text)
        control.ground([])  # enough to find an unsafe variable
    except RuntimeError as error:
        said = _COMPLAINT.findall("\n".join(complaints)) or [("1", "1", str(error))]
        unsafe = [each for each in said if "is unsafe" in each[2]]
        line, column, cause = (unsafe or said)[0]
        raise InputError(
            cause + ": nothing in the rule's body gives it a value" * bool(unsafe), int(line), int(column)
        ) from None
    return [
        each
        for each in statements
        if each.ast_type in (ast.ASTType.Rule, ast.ASTType.Minimize, ast.ASTType.Definition)
    ]


class _Atoms(ast.Transformer):
    """Lists a statement's predicates, and gives the user's own a prefix, so that they cannot meet ours."""

    def __init__(self, ours: Collection[tuple[str, int]] = ()) -> None:
        self._ours = ours
        self.found: list[tuple[str, int, int]] = []

    def visit_SymbolicAtom(self, atom: Any) -> Any:
        return atom.update(symbol=self._renamed(atom.symbol))

    def _renamed(self, term: Any) -> Any:
        if term.ast_type == ast.ASTType.Pool:
            return term.update(arguments=[self._renamed(each) for each in term.arguments])
        if term.ast_type == ast.ASTType.UnaryOperation:
            return term.update(argument=self._renamed(term.argument))
        self.found.append((term.name, len(term.arguments), term.location.begin.line))
        return (
            term if (term.name, len(term.arguments)) in self._ours else term.update(name=f"user_{term.name}")
        )


def _heads(statement: Any) -> list[tuple[str, int]]:
    atoms = _Atoms()
    if statement.ast_type == ast.ASTType.Rule:
        # What stands after a colon in a head is read, not derived.
        parts = getattr(statement.head, "elements", [statement.head])
        for part in (
            each.condition if each.ast_type == ast.ASTType.HeadAggregateElement else each for each in parts
        ):
            atoms(getattr(part, "literal", part))
    return [(name, arity) for name, arity, _ in atoms.found]


def _asp_statement(path: str, statement: Any, ours: Collection[tuple[str, int]]) -> Statement:
    line = statement.location.begin.line
    for name, arity in _heads(statement):
        if VOCABULARY.get(name) == arity:
            raise InputError(
                f"{name}/{arity} is a fact about the schedule, so a rule cannot derive it", line, path=path
            )
    text, place = str(_Atoms(ours)(statement)), f"{PurePath(path).name}:{line}"
    if text.startswith("#false"):  # a bare constraint is a violation with no name of its own
        return Statement(place, f"violation({clingo.String(place)}, ()){text.removeprefix('#false')}")
    named = re.match(r'violation\((?:"([^"]*)"|([a-z_]\w*))?', text)
    return Statement(named and (named[1] or named[2] or place), text)


def _misspellings(statements: list[tuple[str, Any]]) -> Iterator[Violation]:
    derived = (head for _, statement in statements for head in _heads(statement))
    known = {
        f"{name}/{arity}" for name, arity in (*VOCABULARY.items(), *OPTIONAL_VOCABULARY.items(), *derived)
    }
    read_somewhere, places = {f"{name}/{arity}" for name, arity in _DERIVED.items()}, dict[str, str]()
    for path, statement in statements:
        atoms = _Atoms()
        for literal in getattr(statement, "body", ()):
            atoms(literal)
        read_somewhere |= {f"{name}/{arity}" for name, arity, _ in atoms.found}
        atoms(statement)
        places |= {f"{name}/{arity}": f"{path}:{line}" for name, arity, line in atoms.found}
    for predicate, place in places.items():
        if predicate not in known:
            yield Violation(
                "unknown-predicate",
                f"{place}: nothing derives {predicate}, so it is never true{_hint(predicate, known)}",
            )
        elif predicate not in read_somewhere and (hint := _hint(predicate, ["violation/2", "message/2"])):
            yield Violation("unknown-predicate", f"{place}: nothing reads {predicate}{hint}")
