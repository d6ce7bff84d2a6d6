"""Reads rules/, refuses what cannot be a rule there, and keeps the result between runs.

Walking the syntax trees of all the rules takes longer than checking a small function. So the index is stored in the
user's cache folder together with the text that it was made from, and serves only while that text is the same.
"""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from clingo.ast import ASTType

from declsched.checking import loader
from declsched.checking.loader import FINDINGS, Predicate, Statement, Tree
from declsched.ir.model import Dialect
from declsched.support import resources
from declsched.support.errors import InputError
from declsched.support.files import write_file
from declsched.support.text import suggestion

# What a file may say that it `applies_to`: the functions of one dialect, or a question other than validity.
SCOPES = (*Dialect, "comparison", "machine_comparison", "dependency_cycles", "liveness", "timing")
SCHEDULE = frozenset({"at/2", "position/3", "before/2", "laid_out/2"})
# The manual lists the rules of these files first. Other files follow in the order of their names.
_FIRST = (
    "facts dominator_tree placement dominance phis order layout merges constructs structure switches".split()
)


class RuleFile(NamedTuple):
    source: str
    scope: str | None  # None if it applies to every function
    inputs: list[Predicate]  # those that it declares `#defined`
    directives: str  # its `#defined` and `#show`
    statements: list[Statement]


@cache
def rule_files() -> dict[str, RuleFile]:
    """By the stem of each file's name."""
    stems = sorted(path.stem for path in (resources.ROOT / "rules").glob("*.lp"))
    stems = sorted(stems, key=lambda stem: _FIRST.index(stem) if stem in _FIRST else len(_FIRST))
    sources = {stem: resources.read(f"rules/{stem}.lp") for stem in stems}
    stamp = [sources, *(Path(code).read_text(encoding="utf-8") for code in (__file__, loader.__file__))]
    with suppress(OSError, ValueError, TypeError):
        stored_stamp, stored = json.loads(_cache_path().read_bytes())
        if stored_stamp == stamp:
            return {stem: _restored(sources[stem], fields) for stem, fields in stored.items()}
    files = _indexed(sources)
    with suppress(OSError, InputError):  # without a cache, each run is only slower
        _cache_path().parent.mkdir(parents=True, exist_ok=True)
        stored = {stem: file[1:] for stem, file in files.items()}
        write_file(_cache_path(), json.dumps([stamp, stored]).encode())
    return files


def _cache_path() -> Path:
    return resources.cache_folder() / f"rules-{zlib.crc32(os.fsencode(resources.ROOT)):08x}.json"


def _restored(source: str, fields: list[Any]) -> RuleFile:
    """JSON has made lists of the tuples."""
    scope, inputs, directives, rows = fields
    statements = []
    for text, derives, reads, needs, *rest in rows:
        statements.append(Statement(text, tuple(derives), tuple(reads), tuple(needs), *rest))
    return RuleFile(source, scope, inputs, directives, statements)


def _indexed(sources: dict[str, str]) -> dict[str, RuleFile]:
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
