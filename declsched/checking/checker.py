"""Asks the rules what is wrong with a schedule. It judges nothing itself.

The plain way is to ground all the rules on all the facts of one function. While the rules are those that `fast_forms`
knows, small functions share a grounding, a large one is split over two cores, and Python states some helper predicates.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import clingo

from declsched.analysis.flow import Flow
from declsched.checking import fast_forms, rulebook
from declsched.checking.shortcuts import SHORTCUTS, lists_each_node_once
from declsched.checking.slicing import RuleSet, Slice, relevant
from declsched.checking.statement import FINDINGS, Predicate
from declsched.checking.vocabulary import DENSE, Numbering, state, state_sparse, stated_in
from declsched.checking.wording import WORDING, Wording, parts_of, plain, symbol_of
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Dialect, Function, Violation
from declsched.support import processes
from declsched.support.errors import InternalError

# Setting up the rules costs as much as checking some hundred nodes, so small functions share a grounding.
_BATCH_SIZE = 20_000
_WORTH_TWO_CORES = 8_000  # nodes and blocks
_MOST_DETOURS = 50  # of one kind; each is a search of the whole graph
_MOST_CYCLES = 20  # likewise
_WANTED = frozenset({*FINDINGS, "fault/1"})
_ALWAYS_EXPORTED = frozenset(
    "block/1 branch/2 target/3 node/1 uses/2 pinned/2 incoming/4 effect/2 laid_out/2 position/3 name/2 op/2".split()
)
# The graph's files read nothing that the others derive, apart from the base, and no other file reads theirs.
_BASE_FILES = ("facts", "dominator_tree")
_GRAPH_FILES = ("dominance", "layout", "merges", *rulebook.STRUCTURE_FILES)


@dataclass(slots=True)
class Verdict:
    violations: list[Violation] = field(default_factory=list)
    warnings: list[Violation] = field(default_factory=list)


def check(functions: Sequence[tuple[Function, Flow]]) -> list[Verdict]:
    """One verdict for each function, which has to have a schedule."""
    verdicts: dict[int, Verdict] = {}
    for batch in _batches([function for function, _ in functions]):
        numberings = list[Numbering]()
        for index in batch:
            numberings.append(Numbering(*functions[index], numberings[-1].end if numberings else 0))
        verdicts.update(zip(batch, _checked(numberings), strict=True))
    return [verdicts[index] for index in range(len(functions))]


def check_by(stems: tuple[str, ...], function: Function, flow: Flow) -> Verdict:
    """By some of the rule files alone."""
    return _checked_by(rulebook.rules_in(stems), [Numbering(function, flow)])[0]


def facts_of(numbering: Numbering) -> Facts:
    """For people, and for stock clingo: the graph, the nodes, the schedule, and all else that a rule of it can read."""
    facts = Facts()
    state_sparse(facts, numbering)
    rules = rulebook.rules_for(numbering.function.dialect)
    part = relevant(rules, stated_in(facts) | DENSE, _WANTED, _asked())
    state(facts, numbering, part.reads & (DENSE | _asked()) | _ALWAYS_EXPORTED)
    return facts


def find_cycles(function: Function, flow: Flow, suspects: list[int]) -> list[Violation]:
    facts, numbering = Facts(), Numbering(function, flow)
    state(facts, numbering, ("uses/2", "after/2"))
    facts.extend("suspect", [(numbering.first_node + node,) for node in suspects[:_MOST_CYCLES]])
    return judge("dependency_cycles", facts, numbering).violations


def judge(scope: str, facts: Facts, numbering: Numbering) -> Verdict:
    """By the files that apply to a question other than validity. `facts` are all that they get."""
    rules = rulebook.rules_of_scope(scope)
    return _judged(rules, relevant(rules, stated_in(facts), _WANTED), facts, [numbering])[0]


def halves(dialect: frozenset[Dialect]) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The files in two sets that can be grounded apart. V8's rules rename those of both."""
    if Dialect.TURBOFAN in dialect or not fast_forms.holds(fast_forms.CHECKER):
        return None
    stems = rulebook.files_for(dialect)
    on_graph = tuple(stem for stem in stems if stem in _GRAPH_FILES)
    return tuple(stem for stem in stems if stem not in on_graph), _BASE_FILES + on_graph


def _batches(functions: list[Function]) -> Iterator[list[int]]:
    by_dialect: dict[frozenset[Dialect], list[int]] = defaultdict(list)
    for index, function in enumerate(functions):
        by_dialect[function.dialect].append(index)
    for indices in by_dialect.values():
        # An unknown clause might count nodes, or join the entry of one function with a node of another.
        limit = _BATCH_SIZE if fast_forms.holds(fast_forms.CHECKER) else 0
        batch, size = [], 0
        for index in indices:
            batch.append(index)
            size += len(functions[index].nodes) + len(functions[index].blocks)
            if size >= limit:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _checked(numberings: list[Numbering]) -> list[Verdict]:
    dialect = numberings[0].function.dialect
    is_worth_it = processes.has_spare_core() and numberings[-1].end > _WORTH_TWO_CORES
    split = halves(dialect) if is_worth_it else None
    if split is None:
        return _checked_by(rulebook.rules_for(dialect), numberings)
    # The second half reads the dominator tree in any case, so it is the one that checks the tree.
    one = partial(_checked_by, rulebook.rules_in(split[0]), numberings, frozenset(FINDINGS))
    other = partial(_checked_by, rulebook.rules_in(split[1]), numberings)
    return [
        Verdict(_in_order(first.violations + second.violations), _in_order(first.warnings + second.warnings))
        for first, second in zip(*processes.both(one, other), strict=True)
    ]


def _in_order(findings: list[Violation]) -> list[Violation]:
    return sorted(findings, key=lambda finding: (finding.witness, finding.kind))


def _checked_by(
    rules: RuleSet, numberings: list[Numbering], wanted: frozenset[Predicate] = _WANTED
) -> list[Verdict]:
    """A large table is stated only if a clause that can fire reads it."""
    facts = Facts()
    for numbering in numberings:
        state_sparse(facts, numbering)
    shortcuts: frozenset[Predicate] = frozenset()
    is_whole = all(lists_each_node_once(numbering.function) for numbering in numberings)
    if is_whole and fast_forms.holds(fast_forms.CHECKER):
        shortcuts = frozenset(SHORTCUTS)
    part = relevant(rules, stated_in(facts) | DENSE, wanted, shortcuts | _asked())
    for numbering in numberings:
        state(facts, numbering, part.reads & (DENSE | _asked()))
        for predicate in sorted(part.reads & shortcuts):
            facts.extend(predicate.partition("/")[0], SHORTCUTS[predicate](numbering))
    return _judged(rules, part, facts, numberings)


def _asked() -> frozenset[Predicate]:
    """An unknown clause may read dominates/2 without having asked. Then Python asks about every pair."""
    return frozenset([] if fast_forms.holds(fast_forms.DOMINANCE) else ["asked/2"])


def _judged(rules: RuleSet, part: Slice, facts: Facts, numberings: list[Numbering]) -> list[Verdict]:
    program = part.text
    control = asp.ground(program, facts.read_by(program), Deadline())
    if faults := asp.derived(control, "fault", 1):
        raise InternalError(f"the rules reject an analysis: {faults[0]}")
    verdicts = [Verdict() for _ in numberings]
    findings = [*asp.derived(control, "violation", 2), *asp.derived(control, "warning", 2)]
    if not findings:
        return verdicts
    wording, symbols = _wording_of(rules), {statement.witness for statement in part.statements}
    renamed = {atom.arguments[1]: atom.arguments[0] for atom in asp.derived(control, "reported_as", 2)}
    starts = [numbering.first_block for numbering in numberings]
    told: Counter[tuple[int, str]] = Counter()
    for finding in sorted(findings, key=_witness_order):
        name, witness = finding.arguments
        symbol, parts = symbol_of(witness), parts_of(witness)
        kind = symbol if symbol in symbols else symbol_of(name) or str(plain(name))
        owner = bisect_right(starts, int(parts[0])) - 1 if len(starts) > 1 else 0
        told[owner, kind] += 1
        rule, with_detour = str(plain(renamed.get(witness, name))), told[owner, kind] <= _MOST_DETOURS
        violation = wording.violation(rule, symbol, parts, numberings[owner], with_detour)
        listed = verdicts[owner].violations if finding.name == "violation" else verdicts[owner].warnings
        listed.append(replace(violation, kind=kind))
    return verdicts


def _witness_order(finding: clingo.Symbol) -> tuple[list[clingo.Symbol], str]:
    witness = finding.arguments[1]
    symbol = symbol_of(witness)
    return witness.arguments if symbol else [witness], symbol


@lru_cache(maxsize=16)
def _wording_of(rules: RuleSet) -> Wording:
    control = asp.ground(relevant(rules, frozenset(), WORDING).text, Facts(), Deadline())
    return Wording(atom.symbol for atom in control.symbolic_atoms if _is_wording(atom.symbol))


def _is_wording(atom: clingo.Symbol) -> bool:
    return f"{atom.name}/{len(atom.arguments)}" in WORDING
