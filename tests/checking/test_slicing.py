"""What `verify` leaves out to save time changes no finding, and hides no fact from a new rule."""

import random
from dataclasses import replace

import pytest

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking import checker, loader, rulebook
from declsched.checking.slicing import RuleSet, relevant
from declsched.checking.vocabulary import DENSE, Numbering, state, state_sparse
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Schedule
from tests.kit.outside import ROOT


def example(name):
    return formats.read((ROOT / "examples" / name).read_bytes()).functions[0]


def whole(function, program):
    """Every clause, on every fact."""
    facts, numbering = Facts(), Numbering(function, Flow(function))
    state_sparse(facts, numbering)
    state(facts, numbering, DENSE)
    control = asp.ground(program, facts, Deadline())
    found = [atom.arguments[1] for name in ("violation", "warning") for atom in asp.derived(control, name, 2)]
    return sorted((each.name, tuple(numbering.ref(term.number) for term in each.arguments)) for each in found)


def checked(function):
    (verdict,) = checker.check([(function, Flow(function))])
    return sorted((found.kind, found.witness) for found in verdict.violations + verdict.warnings)


def scrambled(function, rng):
    order = [nodes.copy() for nodes in function.schedule.order]
    for _ in range(rng.randint(1, 4)):
        source, target = rng.choice([nodes for nodes in order if nodes]), rng.choice(order)
        node = source[at := rng.randrange(len(source))]
        if rng.random() < 0.9:
            del source[at]
        if rng.random() < 0.9:
            target.insert(rng.randint(0, len(target)), node)
    return replace(function, schedule=Schedule(order, function.schedule.layout))


@pytest.mark.parametrize("name", ["blur.spvasm", "checksum.ll", "power.mim"])
def test_the_findings_are_those_of_the_whole_rules(name):
    function, kinds = example(name), set()
    for seed in range(25):
        mutant = scrambled(function, random.Random(seed))
        expected = whole(mutant, rulebook.rule_text(rulebook.files_for(function.dialect)))
        assert checked(mutant) == expected
        kinds.update(kind for kind, _ in expected)
    assert {"early_use", "undominated_use"} <= kinds


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("uses(Node, Value), at(Node, Block), at(Value, Block)", 4),
        ("effect(Node, traps), at(Node, Block), in_loop(Block, _)", 1),
        ('op(Node, "mul"), name(Node, "%mix")', 1),
    ],
)
def test_a_new_rule_sees_the_documented_facts_whole(body, count, monkeypatch):
    function = example("checksum.ll")
    added = f'message(new(node), "{{node}}").\nviolation("new", new(Node)) :- {body}.\n'
    rules = RuleSet((*rulebook.rules_for(function.dialect).statements, *loader.statements(added)))
    monkeypatch.setattr(rulebook, "rules_for", lambda _: rules)
    assert [kind for kind, _ in checked(function)] == ["new"] * count


def test_only_a_plain_positive_literal_makes_a_clause_idle():
    program = """% a comment. with :- in it
        idle(X) :- stated(X), absent(X).
        unread(X) :- stated(X).
        goal("a. b") :- idle(1).
        goal(1..2) :- not absent(1).
        goal(3) :- #count { X : absent(X) } = 0.
        goal(4) :- stated(1); other(X) : absent(X), more(X).
    """
    part = relevant(RuleSet(loader.statements(program)), frozenset({"stated/1"}), frozenset({"goal/1"}))
    assert [line.partition(" ")[0] for line in part.text.splitlines()] == [
        "goal((1..2))",
        "goal(3)",
        "goal(4)",
    ]
