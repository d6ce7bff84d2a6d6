"""Reads rules with clingo's own parser: those of rules/, a user's files and a hunt's goal alike.

A rule file is data, and nothing in it is run or fetched. Pools and constants are spelt out as it is read. So each
statement stands by itself, and any subset of the statements is a program.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import clingo
from clingo import ast
from clingo.ast import ASTType

from declsched.checking.statement import FINDINGS, SHOWN, Predicate, Statement
from declsched.support.errors import InputError

Tree = Any  # a node of clingo's syntax tree, whose fields depend on its type

STATEMENTS = (ASTType.Rule, ASTType.Minimize, ASTType.Definition)

_COMPLAINT = re.compile(r"<\w+>:(\d+):(\d+)[-:\d]*: \w+: (.*)")
# The parser itself would follow an #include, and cannot word its complaint about a character beyond ASCII.
_REFUSED = re.compile(r'%\*.*?\*%|%[^\n]*|"(?:[^"\\\n]|\\.)*"|(#include|#script|[^\x00-\x7f])', re.DOTALL)


def parse(text: str, path: str = "") -> list[Tree]:
    """Raises an InputError for bad syntax, and for a variable that nothing gives a value."""
    for found in _REFUSED.finditer(text):
        if found[1]:
            cause = "only comments and strings may hold other than ASCII"
            if found[1].startswith("#"):
                cause = f"{found[1]} is not allowed: a rule file is data, and nothing in it is run or fetched"
            raise InputError(cause, text.count("\n", 0, found.start()) + 1, path=path or None)
    trees: list[Tree] = []
    complaints: list[str] = []
    try:
        ast.parse_string(text, trees.append, logger=lambda _, message: complaints.append(message))
        control = clingo.Control(["--warn=none"], logger=lambda _, message: complaints.append(message))
        control.add(text)
        control.ground([])  # enough to find an unsafe variable
    except RuntimeError as error:
        said = _COMPLAINT.findall("\n".join(complaints)) or [("1", "1", str(error))]
        unsafe = [complaint for complaint in said if "is unsafe" in complaint[2]]
        line, column, cause = (unsafe or said)[0]
        if unsafe:
            cause += ": nothing in the rule's body gives it a value"
        raise InputError(cause, int(line), int(column), path or None) from None
    return trees


def clauses_of(files: Iterable[tuple[str, list[Tree]]]) -> list[tuple[str, Tree]]:
    """The clauses and objectives of some files, each with its path. A `#const` holds in all of the files."""
    listed = [(path, tree) for path, trees in files for tree in trees]
    constants = _Constants(listed)
    clauses = []
    for path, tree in listed:
        if tree.ast_type in (ASTType.Rule, ASTType.Minimize):
            spelt_out = constants(tree) if constants.definitions else tree
            clauses += [(path, clause) for clause in spelt_out.unpool()]
    return clauses


@lru_cache(maxsize=32)
def statements(text: str) -> tuple[Statement, ...]:
    """Of a short program of our own."""
    return tuple(statement_of(tree) for _, tree in clauses_of([("", parse(text))]))


def statement_of(tree: Tree, path: str = "") -> Statement:
    begin, end = tree.location.begin.line, tree.location.end.line
    return _described(tree)._replace(path=path, line=begin, last_line=end)


def as_clause(tree: Tree) -> Tree:
    """A `#show` becomes a clause that derives _shown/1. Any other statement stays as it is."""
    if tree.ast_type == ASTType.ShowSignature and tree.name:
        variables = ",".join(f"X{index}" for index in range(tree.arity))
        atom = f"{'' if tree.positive else '-'}{tree.name}({variables})"
        return parse(f"{SHOWN}({atom}) :- {atom}.")[-1].update(location=tree.location)
    if tree.ast_type == ASTType.ShowTerm:
        head = ast.SymbolicAtom(ast.Function(tree.location, SHOWN, [tree.term], 0))
        return ast.Rule(tree.location, ast.Literal(tree.location, ast.Sign.NoSign, head), tree.body)
    return tree


def as_violation(statement: Statement) -> Statement:
    """A bare constraint is a violation that is named by its place. Any other statement stays as it is."""
    if not statement.text.startswith("#false"):
        return statement
    text = f"violation({clingo.String(statement.place)}, ()){statement.text.removeprefix('#false')}"
    return statement._replace(text=text, derives=("violation/2",), is_definite=True, rule=statement.place)


def renamed(tree: Tree, is_own: Callable[[Predicate], bool], prefix: str) -> Tree:
    """Sets a file's own predicates apart, so that they cannot meet ours."""
    return _Prefixer(is_own, prefix)(tree)


def subtrees(tree: Tree) -> Iterator[Tree]:
    pending = [tree]
    while pending:
        part = pending.pop()
        yield part
        for key in part.child_keys:
            child = getattr(part, key)
            if isinstance(child, ast.AST):
                pending.append(child)
            elif child is not None:
                pending += child


def plain_atom(literal: Tree) -> Tree | None:
    """The predicate with its arguments, unless the literal is a comparison, an aggregate or the like."""
    if literal.ast_type != ASTType.Literal or literal.atom.ast_type != ASTType.SymbolicAtom:
        return None
    symbol = literal.atom.symbol
    return symbol if symbol.ast_type == ASTType.Function else None


def predicates_in(trees: Iterable[Tree]) -> tuple[Predicate, ...]:
    atoms = [part for tree in trees for part in subtrees(tree) if part.ast_type == ASTType.SymbolicAtom]
    return tuple(dict.fromkeys(_predicate(atom.symbol) for atom in atoms))


def _predicate(symbol: Tree) -> Predicate:
    if symbol.ast_type == ASTType.UnaryOperation:  # classical negation
        return _predicate(symbol.argument)
    return f"{symbol.name}/{len(symbol.arguments)}"


@lru_cache(maxsize=4096)  # trees are equal wherever they stand, so an edited file costs only its edit
def _described(tree: Tree) -> Statement:
    body = list(tree.body)
    needs = []
    for literal in body:
        if (atom := plain_atom(literal)) is not None and literal.sign == ast.Sign.NoSign:
            needs.append(_predicate(atom))
    is_objective = tree.ast_type == ASTType.Minimize
    arithmetic = [tree.weight, *body] if is_objective else [tree]
    negates = any(_negates(part) for term in arithmetic for part in subtrees(term))
    statement = Statement(str(tree), (), predicates_in(body), tuple(needs), False, negates=negates)
    if is_objective:
        return statement._replace(weight=str(tree.weight), level=str(tree.priority))
    head = plain_atom(tree.head)
    if head is None or tree.head.sign != ast.Sign.NoSign:
        derived, conditions = _split_head(tree.head)
        return statement._replace(derives=predicates_in(derived), reads=predicates_in(body + conditions))
    statement = statement._replace(derives=(_predicate(head),), is_definite=True)
    if _predicate(head) not in FINDINGS:
        return statement
    name, witness = head.arguments
    is_compound = witness.ast_type == ASTType.Function and witness.name and witness.arguments
    return statement._replace(rule=_written_name(name), witness=witness.name if is_compound else None)


def _split_head(head: Tree) -> tuple[list[Tree], list[Tree]]:
    """The literals that a head derives, and those after a colon, which it reads."""
    if head.ast_type == ASTType.Literal:
        return ([head], []) if head.sign == ast.Sign.NoSign else ([], [head])
    derived, conditions = [], []
    for element in head.elements:
        conditional = element.condition if element.ast_type == ASTType.HeadAggregateElement else element
        derived.append(conditional.literal)
        conditions += conditional.condition
    return derived, conditions


def _written_name(term: Tree) -> str | None:
    if term.ast_type == ASTType.Function:
        return term.name or None
    if term.ast_type != ASTType.SymbolicTerm or term.symbol.type == clingo.SymbolType.Number:
        return None
    return str(term.symbol.string if term.symbol.type == clingo.SymbolType.String else term.symbol)


def _negates(part: Tree) -> bool:
    kind = part.ast_type
    if kind == ASTType.SymbolicTerm:
        return str(part).startswith("-")
    if kind == ASTType.BinaryOperation:
        return bool(part.operator_type == ast.BinaryOperator.Minus)
    return bool(kind == ASTType.UnaryOperation and part.operator_type != ast.UnaryOperator.Absolute)


class _Constants(ast.Transformer):
    """Puts its value in the place of each `#const`."""

    def __init__(self, listed: list[tuple[str, Tree]]) -> None:
        self._open: list[str] = []  # the constants whose values are being worked out
        self.definitions: dict[str, tuple[str, Tree]] = {}
        for path, tree in listed:
            if tree.ast_type == ASTType.Definition:
                if tree.name in self.definitions:
                    raise self._error(tree.name, f"is defined again in {path}")
                self.definitions[tree.name] = path, tree

    def visit_SymbolicTerm(self, term: Tree) -> Tree:
        name = str(term.symbol)
        if name not in self.definitions:
            return term
        if name in self._open:
            raise self._error(name, "is defined by itself")
        self._open.append(name)
        value = self(self.definitions[name][1].value)
        self._open.pop()
        return value

    def _error(self, name: str, cause: str) -> InputError:
        path, definition = self.definitions[name]
        return InputError(f"the constant {name} {cause}", definition.location.begin.line, path=path or None)


class _Prefixer(ast.Transformer):
    def __init__(self, is_own: Callable[[Predicate], bool], prefix: str) -> None:
        self._is_own, self._prefix = is_own, prefix

    def visit_SymbolicAtom(self, atom: Tree) -> Tree:
        return atom.update(symbol=self._renamed(atom.symbol))

    def _renamed(self, symbol: Tree) -> Tree:
        if symbol.ast_type == ASTType.UnaryOperation:
            return symbol.update(argument=self._renamed(symbol.argument))
        return symbol.update(name=self._prefix + symbol.name) if self._is_own(_predicate(symbol)) else symbol
