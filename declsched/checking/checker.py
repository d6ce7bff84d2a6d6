"""Asks the rules what is wrong with a schedule, and words their answer. It judges nothing itself."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import clingo

from declsched.analysis.flow import Flow
from declsched.checking import rulebook
from declsched.checking.relevance import relevant
from declsched.checking.shortcuts import SHORTCUTS, lists_each_node_once, state_shortcuts
from declsched.checking.vocabulary import ON_DEMAND, Numbering, state_nodes, state_on_demand, state_rest
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import ENTRY, Dialect, Function, Note, Ref, Role, Violation
from declsched.support import processes
from declsched.support.errors import InternalError
from declsched.support.graphs import shortest_path

# Setting up the rules costs as much as checking some hundred nodes, so small functions share a grounding.
_BATCH_SIZE = 20_000
_WORTH_TWO_CORES = 8_000  # nodes and blocks
_MOST_DETOURS = 50  # of one kind; each is a search of the whole graph
_MOST_CYCLES = 20  # likewise
_LONGEST_DETOUR = 12
_FINDINGS = frozenset({"violation", "warning", "reported_as", "fault"})
_PARTS = {"branch_of": Role.TERMINATOR, "merge_of": Role.MERGE}


@dataclass(slots=True)
class Verdict:
    violations: list[Violation] = field(default_factory=list)
    warnings: list[Violation] = field(default_factory=list)


def rule_text(stems: Iterable[str]) -> str:
    return "".join(asp.program_text(f"rules/{stem}.lp") for stem in stems)


def rules_for(dialect: frozenset[Dialect]) -> str:
    return rule_text(rulebook.files_for(dialect))


def check(functions: Sequence[tuple[Function, Flow]]) -> list[Verdict]:
    """One verdict for each function, which has to have a schedule."""
    verdicts: dict[int, Verdict] = {}
    for batch in _batches([function for function, _ in functions]):
        numberings = list[Numbering]()
        for index in batch:
            numberings.append(Numbering(*functions[index], numberings[-1].end if numberings else 0))
        verdicts.update(zip(batch, _checked(numberings), strict=True))
    return [verdicts[index] for index in range(len(functions))]


def _checked(numberings: list[Numbering]) -> list[Verdict]:
    dialect = numberings[0].function.dialect
    is_worth_it = processes.has_spare_core() and numberings[-1].end > _WORTH_TWO_CORES
    halves = rulebook.halves(dialect) if is_worth_it else None
    if halves is None:
        return _checked_by(rules_for(dialect), numberings)
    # The second half reads the dominator tree in any case, so it is the one that checks the tree.
    one = partial(_checked_by, rule_text(halves[0]), numberings, _FINDINGS - {"fault"})
    other = partial(_checked_by, rule_text(halves[1]), numberings)
    return [
        Verdict(_in_order(first.violations + second.violations), _in_order(first.warnings + second.warnings))
        for first, second in zip(*processes.both(one, other), strict=True)
    ]


def _checked_by(
    program: str, numberings: list[Numbering], wanted: frozenset[str] = _FINDINGS
) -> list[Verdict]:
    """A large table is stated only if a clause that can fire reads it."""
    facts = Facts()
    for numbering in numberings:
        state_rest(facts, numbering)
    settled = SHORTCUTS if all(lists_each_node_once(each.function) for each in numberings) else frozenset()
    part = relevant(program, _stated(facts) | ON_DEMAND, wanted, settled)
    for numbering in numberings:
        state_on_demand(facts, numbering, part.reads)
        state_shortcuts(facts, numbering, part.reads & settled)
    return _judged(program, part.text, facts, numberings)


def _stated(facts: Facts) -> frozenset[str]:
    return frozenset(predicate for predicate, rows in facts.tables.items() if rows)


def _in_order(found: list[Violation]) -> list[Violation]:
    return sorted(found, key=lambda each: (each.witness, each.kind))


def find_cycles(function: Function, flow: Flow, suspects: list[int]) -> list[Violation]:
    facts, numbering = Facts(), Numbering(function, flow)
    state_nodes(facts, numbering)
    facts.extend("suspect", [(numbering.first_node + node,) for node in suspects[:_MOST_CYCLES]])
    return judge(rule_text(["facts", "cycles"]), facts, [numbering])[0].violations


def judge(program: str, facts: Facts, numberings: list[Numbering]) -> list[Verdict]:
    return _judged(program, relevant(program, _stated(facts), _FINDINGS).text, facts, numberings)


def _judged(program: str, part: str, facts: Facts, numberings: list[Numbering]) -> list[Verdict]:
    control = asp.ground(part, facts.read_by(part), Deadline())
    if faults := asp.derived(control, "fault", 1):
        raise InternalError(f"the rules reject an analysis: {faults[0]}")
    verdicts = [Verdict() for _ in numberings]
    findings = [*asp.derived(control, "violation", 2), *asp.derived(control, "warning", 2)]
    if findings:
        wording = _wording_of(program)
        renamed = {atom.arguments[1]: atom.arguments[0] for atom in asp.derived(control, "reported_as", 2)}
        starts = [numbering.first_block for numbering in numberings]
        told: Counter[tuple[int, str]] = Counter()
        for finding in sorted(findings, key=_witness_order):
            rule, witness = finding.arguments
            rule = renamed.get(witness, rule)
            owner = bisect_right(starts, witness.arguments[0].number) - 1
            listed = verdicts[owner].violations if finding.name == "violation" else verdicts[owner].warnings
            told[owner, witness.name] += 1
            with_detour = told[owner, witness.name] <= _MOST_DETOURS
            listed.append(wording.of(rule.string, witness, numberings[owner], with_detour))
    return verdicts


def _witness_order(finding: clingo.Symbol) -> tuple[list[clingo.Symbol], str]:
    witness = finding.arguments[1]
    return witness.arguments, witness.name


def _batches(functions: list[Function]) -> Iterator[list[int]]:
    by_dialect: dict[frozenset[Dialect], list[int]] = defaultdict(list)
    for index, function in enumerate(functions):
        by_dialect[function.dialect].append(index)
    for indices in by_dialect.values():
        batch, size = [], 0
        for index in indices:
            batch.append(index)
            size += len(functions[index].nodes) + len(functions[index].blocks)
            if size >= _BATCH_SIZE:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


@lru_cache(maxsize=16)
def _wording_of(program: str) -> _Wording:
    part = relevant(program, frozenset(), frozenset({"message", "note", "detour"}))
    return _Wording(asp.ground(part.text, Facts(), Deadline()))


class _Wording:
    """The `message`, `note` and `detour` facts that stand beside the rules."""

    def __init__(self, control: clingo.Control) -> None:
        self._messages: dict[str, tuple[dict[str, Role | None], str]] = {}
        self._notes: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._detours: dict[str, tuple[str, str]] = {}
        for pattern, text in (atom.arguments for atom in asp.derived(control, "message", 2)):
            fields = {(term.arguments or [term])[0].name: _PARTS.get(term.name) for term in pattern.arguments}
            self._messages[pattern.name] = fields, text.string
        for kind, place, text in (atom.arguments for atom in asp.derived(control, "note", 3)):
            self._notes[kind.name].append((place.name, text.string))
        for kind, goal, avoided in (atom.arguments for atom in asp.derived(control, "detour", 3)):
            self._detours[kind.name] = goal.name, avoided.name

    def of(self, rule: str, witness: clingo.Symbol, numbering: Numbering, with_detour: bool) -> Violation:
        fields, template = self._messages[witness.name]
        refs = {
            name: numbering.ref(term.number) for name, term in zip(fields, witness.arguments, strict=True)
        }
        names = {name: numbering.function.spell(ref) for name, ref in refs.items()}
        places = {name: _part(numbering.function, ref, fields[name]) for name, ref in refs.items()}
        notes = [
            Note(text.format_map(names), places[place]) for place, text in self._notes.get(witness.name, ())
        ]
        if with_detour and witness.name in self._detours:
            goal, avoided = self._detours[witness.name]
            notes += _detour(numbering, refs[goal], refs[avoided])
        message, subject = template.format_map(names), next(iter(places.values()))
        return Violation(rule, message, subject, tuple(notes), tuple(refs.values()), witness.name)


def _part(function: Function, ref: Ref, role: Role | None) -> Ref:
    """The node of a block that has the role, or else `ref` itself."""
    members = function.schedule.order[ref.number] if role and function.schedule else ()
    return next((Ref("node", node) for node in reversed(members) if function.nodes[node].role is role), ref)


def _detour(numbering: Numbering, goal: Ref, avoided: Ref) -> list[Note]:
    function = numbering.function
    path = shortest_path(numbering.flow.succs, ENTRY, goal.number, avoided.number)
    if path is None:
        return []
    steps = [function.spell_block(block) for block in path]
    if len(steps) > _LONGEST_DETOUR:
        steps[3 : 4 - _LONGEST_DETOUR] = ["..."]
    return [Note(f"this path never passes {function.spell(avoided)}: {' -> '.join(steps)}")]
