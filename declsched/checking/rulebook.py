"""The catalogue of rules, read from the rule files themselves."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from declsched.ir.model import Dialect
from declsched.support import resources

COMMON_FILES = ("facts", "dominator_tree", "placement", "dominance", "phis", "order", "layout", "merges")
STRUCTURE_FILES = ("constructs", "structure", "switches")
DIALECT_FILES = {
    Dialect.STRUCTURED: STRUCTURE_FILES,
    Dialect.TURBOFAN: ("turbofan",),
    Dialect.LLVM: ("llvm", "exceptions", "convergence"),
    Dialect.NESTED_SCOPES: ("scopes",),
}
# These read nothing that the other files derive, apart from _BASE_FILES, and no other file reads theirs.
_BASE_FILES = ("facts", "dominator_tree")
_GRAPH_FILES = ("dominance", "layout", "merges", *STRUCTURE_FILES)

_EXPLANATION = re.compile(r"^%! (\S+)\n((?:% .*\n)+)", re.MULTILINE)
_STATEMENT = re.compile(r'^(violation|warning|reported_as)\("([^"]+)".*(?:\n[ ].*)*', re.MULTILINE)


def files_for(dialect: frozenset[Dialect]) -> list[str]:
    return [*COMMON_FILES, *(stem for flag in sorted(dialect) for stem in DIALECT_FILES.get(flag, ()))]


def halves(dialect: frozenset[Dialect]) -> tuple[list[str], list[str]] | None:
    """The files in two sets that can be grounded apart. V8's rules rename those of both."""
    if Dialect.TURBOFAN in dialect:
        return None
    stems = files_for(dialect)
    on_graph = [stem for stem in stems if stem in _GRAPH_FILES]
    return [stem for stem in stems if stem not in on_graph], [*_BASE_FILES, *on_graph]


class Rule(NamedTuple):
    name: str
    explanation: str
    is_warning: bool
    statements: list[tuple[str, int, str]]  # file, line and text of each clause that derives it

    @property
    def summary(self) -> str:
        return re.split(r"(?<=\.) ", self.explanation, maxsplit=1)[0]


@cache
def rules() -> dict[str, Rule]:
    explanations: dict[str, str] = {}
    statements: dict[str, list[tuple[str, int, str]]] = {}
    violations: set[str] = set()
    others = sorted(path.stem for path in (resources.ROOT / "rules").glob("*.lp"))
    for stem in dict.fromkeys([*COMMON_FILES, *STRUCTURE_FILES, *others]):
        path = f"rules/{stem}.lp"
        text = resources.read(path)
        for name, comment in _EXPLANATION.findall(text):
            explanations[name] = " ".join(line[2:] for line in comment.splitlines())
        for found in _STATEMENT.finditer(text):
            statements.setdefault(found[2], []).append(
                (path, text.count("\n", 0, found.start()) + 1, found[0])
            )
            if found[1] != "warning":
                violations.add(found[2])
    return {
        name: Rule(name, text, name not in violations, statements[name])
        for name, text in explanations.items()
    }


def file_of(kind: str) -> str:
    """The stem of the rule file that derives a kind of witness."""
    return _files()[kind]


@cache
def _files() -> dict[str, str]:
    texts = {stem: resources.read(f"rules/{stem}.lp") for stem in sum(DIALECT_FILES.values(), COMMON_FILES)}
    return {
        kind: stem
        for stem, text in texts.items()
        for kind in re.findall(r"^message\((\w+)", text, re.MULTILINE)
    }
