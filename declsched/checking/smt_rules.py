"""Reads a user's rules for z3: an SMT-LIB template over the vocabulary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from declsched.engines.backend import Extra
from declsched.engines.clauses import Clauses
from declsched.engines.facts import Facts
from declsched.engines.s_expressions import Form, read
from declsched.support.errors import InputError
from declsched.support.text import suggestion

_QUANTIFIERS = ("forall", "exists", "sum")
_OPERATORS = "and or not => xor ite = distinct < <= > >= + - * div mod abs !".split()


class Assertion(NamedTuple):
    """Or a declaration, or an objective."""

    rule: str | None  # the name of the violation, if it is an `assert`
    form: Form

    @property
    def objective(self) -> tuple[str, str] | None:
        """Its weight and its level, as they are written."""
        if self.form[:1] != ["assert-soft"]:
            return None
        options = dict(zip(map(str, self.form[2::2]), map(str, self.form[3::2]), strict=True))
        return options.get(":weight", "1"), options.get(":id", "0")

    @property
    def negates(self) -> bool:
        level = self.objective[1] if self.objective else None
        return any(word.startswith("-") and word != level for word in self.words())

    def words(self) -> Iterator[str]:
        pending: list[Any] = [self.form]
        for term in pending:
            if isinstance(term, Form):
                pending += term
            else:
                yield str(term)


def assertions_of(
    text: str, path: str, earlier: list[Assertion], vocabulary: Sequence[str]
) -> list[Assertion]:
    from declsched.engines.smt.driver import fill_in

    assertions = [Assertion(_name(form, path), form) for form in read(text)]
    for _, form in assertions:
        form.path = path
    # One node in one block, with every fact, is enough to reach most of a template and find its slips.
    trial = Facts()
    for predicate in (*vocabulary, "slot/2", "may_stand/2"):
        name, _, arity = predicate.partition("/")
        trial.add(name, *[0] * int(arity))
    forms = [form for _, form in with_prefixes([*earlier, *assertions])]
    fill_in(["placement"], trial, Extra(Clauses(), forms))
    known = {predicate.partition("/")[0] for predicate in vocabulary} | _declared([*earlier, *assertions])
    _refuse_unknown_names(assertions, known.union(_OPERATORS, _QUANTIFIERS))
    return assertions


def with_prefixes(assertions: Sequence[Assertion]) -> tuple[Assertion, ...]:
    """What the user declares gets a prefix, so that it cannot meet a name of an encoding."""
    own = _declared(assertions)

    def renamed(term: Any) -> Any:
        if not isinstance(term, Form):
            return f"user_{term}" if term in own else term
        form = Form(map(renamed, term))
        form.line, form.path = term.line, term.path
        return form

    return tuple(Assertion(rule, renamed(form)) for rule, form in assertions)


def _name(form: Any, path: str) -> str | None:
    match form:
        case ["assert", ["!", _, ":named", str(given)]]:
            return given
        case ["assert", *_]:
            return f"{PurePath(path).name}:{form.line}"
    return None


def _declared(assertions: Sequence[Assertion]) -> set[str]:
    return {
        str(form[1]) for _, form in assertions if form[1:] and str(form[0]).startswith(("declare", "define"))
    }


def _refuse_unknown_names(assertions: list[Assertion], known: set[str]) -> None:
    pending: list[Any] = []
    for _, form in assertions:
        if form[0] == "define-fun":
            pending.append(form[-1])
        elif form[0] in ("assert", "assert-soft"):
            pending.append(form[1])
    for term in pending:
        if not isinstance(term, Form):
            continue
        name = str(term[0]) if term else "[]"
        if name not in known:
            cause = f"'{name}' is not declared, and is not in the vocabulary{suggestion(name, known)}"
            raise InputError(cause, term.line)
        pending += term[2:] if name in _QUANTIFIERS else term[1:]
