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
from typing import NamedTuple

from clingo import ast
from clingo.ast import ASTType

from declsched.checking import loader
from declsched.checking.loader import Tree, plain_atom, predicates_in, subtrees
from declsched.checking.statement import Predicate, Statement

_CHOSEN = ("at/2", "before/2", "laid_out/2")
_FINDINGS = ("violation/2", "broken/2")
_ARITHMETIC = (ASTType.BinaryOperation, ASTType.UnaryOperation, ASTType.Interval)


class Dependencies(NamedTuple):
    questions: str  # with the statements that read no choice
    compared: str  # the rules for compared/2 alone


@lru_cache(maxsize=32)
def dependencies_of(program: str) -> Dependencies:
    trees = [tree for _, tree in loader.clauses_of([("", loader.parse(program))])]
    statements = [loader.statement_of(tree) for tree in trees]
    moving = _moving_predicates(statements)
    widths = Counter(len(tree.terms) for tree in trees if tree.ast_type == ASTType.Minimize)
    reads_violations = any("violation/2" in statement.reads for statement in statements)
    fixed, questions = [], list[str]()
    for tree, statement in zip(trees, statements, strict=True):
        # Where a block only names a witness, or tells apart the terms of a sum, it is not looked at.
        labels = []
        if tree.ast_type == ASTType.Minimize:
            if widths[len(tree.terms)] == 1:
                labels = list(tree.terms)
        elif moving.isdisjoint(statement.derives + statement.reads):
            fixed.append(statement.text)
        elif statement.is_definite and statement.derives[0] in _FINDINGS and not reads_violations:
            labels = [tree.head]
        for use in _uses(tree, moving, labels):
            questions += use.questions(len(questions))
    compared = [question for question in questions if question.startswith("compared")]
    return Dependencies("\n".join([*fixed, *questions, ""]), "\n".join([*compared, ""]))


class _Occurrence(NamedTuple):
    atom: Tree
    beside: list[Tree]  # the literals of its own conjunction that read no choice
    around: list[Tree]  # the same, with those of the body that holds the conjunction
    scope: Tree  # its statement, or its element of an aggregate
    statement: Tree
    labels: Sequence[Tree]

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
            body = f"{atom}, block({second})"
            if node in _variables(atom):
                questions.append(f"_singles_out({node}, {second}) :- {body}, node({node}).")
            else:
                questions.append(f"_trait({second}, ({number}, {index}, {others})) :- {body}.")
        return questions

    def _asking(self, question: str, node: str) -> str:
        return f"{question}({node}) :- {', '.join([f'node({node})', *self._bounds({node})])}."

    def _bounds(self, variables: set[str]) -> list[str]:
        """The facts that have to hold for the use to matter, as far as they are linked to these variables."""
        found: dict[str, None] = {}
        facts = [
            literal.atom for literal in self.around if literal.sign == ast.Sign.NoSign and _is_plain(literal)
        ]
        while more := [fact for fact in facts if str(fact) not in found and _variables(fact) & variables]:
            found |= dict.fromkeys(map(str, more))
            variables = variables.union(*map(_variables, more))
        return list(found)

    def _traits(self, node: str, block: Tree) -> list[Tree] | None:
        """The atoms that look the block up. None if anything else is done with it."""
        if block.ast_type != ASTType.Variable:
            return None
        lookups = [
            literal.atom
            for literal in self.beside
            if _is_plain(literal) and block.name in _variables(literal)
        ]
        tells_nodes_apart = any(node in _variables(label) and _is_plain(label) for label in self.labels)
        is_head = self.statement.ast_type == ASTType.Rule
        labels = self.labels if self.scope is self.statement and (is_head or tells_nodes_apart) else []
        harmless = sum(_count(part, block.name) for part in (*lookups, *labels))
        return lookups if block.name == "_" or _count(self.statement, block.name) == harmless + 1 else None


def _uses(statement: Tree, moving: set[str], labels: Sequence[Tree]) -> Iterator[_Occurrence]:
    def fixed(literals: Sequence[Tree]) -> list[Tree]:
        atoms = [literal for literal in literals if plain_atom(literal) is not None]
        return [literal for literal in atoms if moving.isdisjoint(predicates_in([literal]))]

    body = list(statement.body)
    scopes = [(statement, body, body)]
    for part in subtrees(statement):
        if part.ast_type in (ASTType.ConditionalLiteral, ASTType.BodyAggregateElement):
            own = [part.literal] if part.ast_type == ASTType.ConditionalLiteral else []
            scopes.append((part, list(part.condition), [*part.condition, *own]))
    for scope, conjunction, literals in scopes:
        for atom in map(plain_atom, literals):
            if atom is not None and atom.name in ("at", "before") and len(atom.arguments) == 2:
                yield _Occurrence(
                    atom, fixed(conjunction), fixed([*conjunction, *body]), scope, statement, labels
                )


def _moving_predicates(statements: list[Statement]) -> set[Predicate]:
    """Those that depend on a choice of the search."""
    moving, count = set(_CHOSEN), 0
    while count != len(moving):
        count = len(moving)
        for statement in statements:
            if moving.intersection(statement.derives + statement.reads):
                moving.update(statement.derives)
    return moving


def _variables(tree: Tree) -> set[str]:
    return {part.name for part in subtrees(tree) if _is_variable(part)}


def _count(tree: Tree, variable: str) -> int:
    return sum(_is_variable(part) and part.name == variable for part in subtrees(tree))


def _is_variable(term: Tree) -> bool:
    return bool(term.ast_type == ASTType.Variable and term.name != "_")


def _is_plain(tree: Tree) -> bool:
    return not any(part.ast_type in _ARITHMETIC for part in subtrees(tree))
