"""Parses the files of rules/, and refuses what cannot be a rule there."""

from __future__ import annotations

from clingo.ast import ASTType

from declsched.checking import loader
from declsched.checking.loader import Tree
from declsched.checking.statement import FINDINGS, SCHEDULE, Predicate, RuleFile, Statement
from declsched.ir.model import Dialect
from declsched.support.errors import InputError
from declsched.support.text import suggestion

# What a file may say that it `applies_to`: the functions of one dialect, or a question other than validity.
SCOPES = (*Dialect, "comparison", "machine_comparison", "dependency_cycles", "liveness", "timing")


def indexed(sources: dict[str, str]) -> dict[str, RuleFile]:
    parsed = {f"rules/{stem}.lp": loader.parse(text, f"rules/{stem}.lp") for stem, text in sources.items()}
    statements: dict[str, list[Statement]] = {path: [] for path in parsed}
    for path, tree in loader.clauses_of(parsed.items()):
        statements[path].append(loader.as_violation(loader.statement_of(tree, path)))
    files = {}
    for (stem, source), path in zip(sources.items(), parsed, strict=True):
        files[stem] = _rule_file(source, parsed[path], statements[path])
    known = {predicate for file in files.values() for predicate in file.inputs}
    for listed in statements.values():
        known.update(predicate for clause in listed for predicate in clause.derives)
    for listed in statements.values():
        for statement in listed:
            if cause := _objection(statement, known):
                raise InputError(cause, statement.line, path=statement.path)
    return files


def _rule_file(source: str, trees: list[Tree], statements: list[Statement]) -> RuleFile:
    directives = [tree for tree in trees if tree.ast_type in (ASTType.Defined, ASTType.ShowSignature)]
    inputs = [f"{tree.name}/{tree.arity}" for tree in directives if tree.ast_type == ASTType.Defined]
    scope, clauses = None, []
    scopes = {f"applies_to({name}).": str(name) for name in SCOPES}
    for statement in statements:
        if statement.derives != ("applies_to/1",):
            clauses.append(statement)
        elif scope is None and statement.text in scopes:
            scope = scopes[statement.text]
        else:
            cause = f"a rule file applies to one of {', '.join(SCOPES)}; if it names none, to every function"
            raise InputError(cause, statement.line, path=statement.path)
    return RuleFile(source, scope, inputs, "".join(f"{tree}\n" for tree in directives), clauses)


def _objection(statement: Statement, known: set[Predicate]) -> str | None:
    if not statement.is_definite:
        return "the files of rules/ say what is valid, so they make no choice and have no objective"
    (head,) = statement.derives
    if head in SCHEDULE and statement.path != "rules/facts.lp":
        return f"{head} is a fact about the schedule, so a rule cannot derive it"
    if head in FINDINGS and statement.rule is None:
        return "write out the name of the rule here, so that `declsched rules` can list it"
    if head not in FINDINGS and head.startswith(("violation/", "warning/")):
        return f"nothing reads {head}; a finding has a name and a witness"
    for predicate in statement.reads:
        if predicate not in known:
            return f"nothing states or derives {predicate}{suggestion(predicate, known)}"
    return None
