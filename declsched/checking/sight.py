"""What a set of rules can see of a schedule, told from their text. A search may prune whatever they cannot.

Each use of at/2 or before/2 becomes a question that the grounder answers from the facts:

    _sees(Node)                 the rules may tell any two of its blocks apart
    _sorts(Node)                they only tell apart blocks that differ in their traits, or that they single out
    _trait(Block, Trait)        something that they look up about a block
    _singles_out(Node, Block)   they look something up about the two together, such as given/2
    _orders(Node)               they may ask where it stands within its block
    compared(One, Other)        they ask which of the two comes first, and may_stand/2 lets the two share a block
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from clingo import ast
from clingo.ast import ASTType

_CHOSEN = {"at", "before", "laid_out"}
_ARITHMETIC = (ASTType.BinaryOperation, ASTType.UnaryOperation, ASTType.Interval)


class Sight(NamedTuple):
    questions: str  # with the statements that read no choice
    compared: str  # the rules for compared/2 alone


@lru_cache(maxsize=32)
def sight_of(program: str) -> Sight:
    parsed: list[Any] = []
    ast.parse_string(program, parsed.append)
    statements = [each for statement in parsed[1:] for each in statement.unpool()]
    moving = _moving_predicates(statements)
    fixed = [
        each for each in statements if each.ast_type != ASTType.Minimize and moving.isdisjoint(_names(each))
    ]
    tuples = Counter(len(each.terms) for each in statements if each.ast_type == ASTType.Minimize)
    reads_violations = any(
        "violation" in _names(part) for each in statements for part in getattr(each, "body", ())
    )
    questions: list[str] = []
    for statement in statements:
        # Where a block only names a witness, or tells apart the terms of a sum, it is not looked at.
        if statement.ast_type == ASTType.Minimize:
            labels = list(statement.terms) * (tuples[len(statement.terms)] == 1)
        else:
            is_violation = str(statement).startswith(("violation(", "broken(")) and not reads_violations
            labels = [statement.head] if is_violation else []
        for use in _uses(statement, moving, labels):
            questions += use.questions(len(questions))
    compared = [each for each in questions if each.startswith("compared")]
    return Sight(*("".join(f"{line}\n" for line in lines) for lines in ([*fixed, *questions], compared)))


class _Use(NamedTuple):
    atom: Any
    beside: list[Any]  # the literals of its own conjunction that read no choice
    around: list[Any]  # the same, with those of the body that holds the conjunction
    scope: Any  # its statement, or its element of an aggregate
    statement: Any
    labels: Sequence[Any]

    def questions(self, number: int) -> list[str]:
        first, second = self.atom.arguments
        node = str(first) if _is_variable(first) else "Node_"
        if self.atom.name == "before":
            other = str(second) if _is_variable(second) else "Other_"
            pair = [f"may_stand({node}, Shared_)", f"may_stand({other}, Shared_)", f"{node} != {other}"]
            compared = f"compared({node}, {other}) :- {', '.join([*self._bounds({node, other}), *pair])}."
            return [compared, self._asking("_orders", node), self._asking("_orders", other)]
        if (traits := self._traits(node, second)) is None:
            return [self._asking("_sees", node)]
        questions = [self._asking("_sorts", node)]
        for index, atom in enumerate(traits):
            others = ", ".join(sorted(_variables(atom) - {str(second)}))
            is_own = node in _variables(atom)
            head = (
                f"_singles_out({node}, {second})"
                if is_own
                else f"_trait({second}, ({number}, {index}, {others}))"
            )
            questions.append(f"{head} :- {atom}, block({second}){f', node({node})' * is_own}.")
        return questions

    def _asking(self, question: str, node: str) -> str:
        return f"{question}({node}) :- {', '.join([f'node({node})', *self._bounds({node})])}."

    def _bounds(self, variables: set[str]) -> list[str]:
        """The facts that have to hold for the use to matter, as far as they are linked to these variables."""
        found: dict[str, None] = {}
        facts = [each.atom for each in self.around if each.sign == ast.Sign.NoSign and _is_plain(each)]
        while more := [each for each in facts if str(each) not in found and _variables(each) & variables]:
            found |= dict.fromkeys(map(str, more))
            variables = variables.union(*map(_variables, more))
        return list(found)

    def _traits(self, node: str, block: Any) -> list[Any] | None:
        """The atoms that look the block up. None if anything else is done with it."""
        if block.ast_type != ASTType.Variable:
            return None
        lookups = [each.atom for each in self.beside if _is_plain(each) and block.name in _variables(each)]
        tells_nodes_apart = any(node in _variables(each) and _is_plain(each) for each in self.labels)
        is_head = self.statement.ast_type == ASTType.Rule
        labels = self.labels if self.scope is self.statement and (is_head or tells_nodes_apart) else []
        harmless = sum(_count(each, block.name) for each in (*lookups, *labels))
        return lookups if block.name == "_" or _count(self.statement, block.name) == harmless + 1 else None


def _uses(statement: Any, moving: set[str], labels: Sequence[Any]) -> Iterator[_Use]:
    def fixed(literals: Sequence[Any]) -> list[Any]:
        return [each for each in literals if _symbol(each) is not None and moving.isdisjoint(_names(each))]

    body = list(getattr(statement, "body", ()))
    scopes = [(statement, body, body)]
    for part in _parts(statement):
        if part.ast_type in (ASTType.ConditionalLiteral, ASTType.BodyAggregateElement):
            own = [part.literal] if part.ast_type == ASTType.ConditionalLiteral else []
            scopes.append((part, list(part.condition), [*part.condition, *own]))
    for scope, conjunction, literals in scopes:
        for atom in map(_symbol, literals):
            if atom is not None and atom.name in ("at", "before") and len(atom.arguments) == 2:
                yield _Use(atom, fixed(conjunction), fixed([*conjunction, *body]), scope, statement, labels)


def _moving_predicates(statements: list[Any]) -> set[str]:
    """Those that depend on a choice of the search."""
    rules = [(_names(each.head), _names(each)) for each in statements if each.ast_type == ASTType.Rule]
    moving = set(_CHOSEN)
    while more := {name for heads, names in rules if names & moving for name in heads} - moving:
        moving |= more
    return moving


def _parts(tree: Any) -> Iterator[Any]:
    pending = [tree]
    while pending:
        yield (part := pending.pop())
        for child in (getattr(part, key) for key in part.child_keys):
            pending += [child] if isinstance(child, ast.AST) else child or ()


def _symbol(literal: Any) -> Any:
    """The predicate and its arguments, if the literal is a plain one."""
    is_atom = literal.ast_type == ASTType.Literal and literal.atom.ast_type == ASTType.SymbolicAtom
    return literal.atom.symbol if is_atom and literal.atom.symbol.ast_type == ASTType.Function else None


def _names(tree: Any) -> set[str]:
    atoms = (part for part in _parts(tree) if part.ast_type == ASTType.SymbolicAtom)
    return {str(atom).lstrip("-").partition("(")[0] for atom in atoms}


def _variables(tree: Any) -> set[str]:
    return {part.name for part in _parts(tree) if _is_variable(part)}


def _count(tree: Any, variable: str) -> int:
    return sum(_is_variable(part) and part.name == variable for part in _parts(tree))


def _is_variable(term: Any) -> bool:
    return bool(term.ast_type == ASTType.Variable and term.name != "_")


def _is_plain(tree: Any) -> bool:
    return not any(part.ast_type in _ARITHMETIC for part in _parts(tree))
