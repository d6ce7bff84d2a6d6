"""Each encoding by itself, on facts that turn on one constraint each. benchmarks/weaken_encodings.py relies on these."""

import re
from itertools import pairwise

import pytest

from declsched.engines.asp import Clingo
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.engines.smt.driver import Z3

pytestmark = pytest.mark.parametrize(
    "backend", [Clingo(Deadline()), Z3(Deadline(), reports_costs=True)], ids=["clingo", "z3"]
)


def facts_of(text):
    facts = Facts()
    for predicate, terms in re.findall(r"(\w+)\((.*?)\)", text):
        facts.add(predicate, *(int(term) if term.isdigit() else term for term in terms.split(",")))
    return facts


def atoms_of(text):
    return {name: set(rows) for name, rows in facts_of(text).tables.items()}


def path(node, *blocks):
    """The slots of a node that has to stand in one of them."""
    above = (f"above({node},{lower},{upper})" for upper, lower in pairwise(blocks))
    return " ".join([*(f"slot({node},{block})" for block in blocks), *above, f"needed({node},{blocks[-1]})"])


TWO = f"{path(1, 0, 2)} {path(2, 0, 2)}"
FORK = "may_follow(0,1) may_follow(0,2) precedes(0,1) precedes(0,2) fence(1,0) fence(2,0)"
DIAMOND = f"{FORK} may_follow(1,3) may_follow(2,3) precedes(0,3) fence(3,0)"
TREE = "slot(5,0) slot(5,1) slot(5,2) above(5,1,0) above(5,2,0)"
COPIED = f"{TREE} copied(5) needed(5,1)"
# Value 1 may sink past gate 2, where user 2 may follow it. Value 5 is needed there in any case.
GATE = f"{TWO} level(3) passes(1,0,2) passes(2,0,2) may_need(2,1,2) always_needed(5,2)"
COUNTED = f"{GATE} counts(1,0) counts(5,0) on_the_way(1,0,2) on_the_way(5,0,2)"
# Value 5 is read in block 1, and may have a copy of its own there.
REMADE = f"{COPIED} repeats(5) needed(5,0) level(3) always_read(5,1) climbs(5,1,0) on_the_way(5,0,1) detour(5,0,9,7)"
STEPS = "may_run(1,0) may_run(1,1) may_run(2,0) may_run(2,1) gap(0) value(1,1) value(9,1) outside(9) limit(1) limit(2)"
# The encoding, its facts, an answer, and that answer's costs by level; None if it is no model.
CASES = [
    ("placement", path(1, 0, 2, 4), "at(1,2)", {}),
    ("placement", path(1, 0, 2, 4), "", None),
    ("placement", path(1, 0, 2, 4), "at(1,0) at(1,4)", None),
    ("placement", f"{TWO} needs(2,0,1,0)", "at(1,2) at(2,0)", None),
    ("placement", f"{TWO} may_hold(2,0,1,0,2)", "at(1,2) at(2,0)", None),
    ("placement", f"{TWO} may_hold(2,0,1,9,0)", "at(1,2) at(2,0)", {}),
    ("placement", f"{TWO} price(1,2,3,7) price(2,0,1,2) price(2,2,1,9)", "at(1,2) at(2,0)", {3: 7, 1: 2}),
    ("placement", "stands(1,0) price(1,0,3,7)", "at(1,0)", {3: 7}),
    ("placement", f"{TREE} unused(5)", "at(5,2)", {}),
    ("placement", f"{TREE} unused(5)", "", None),
    ("placement", f"{TREE} unused(5)", "at(5,1) at(5,2)", None),
    ("placement", f"{COPIED} needed(5,2)", "at(5,1) at(5,2)", {}),
    ("placement", COPIED, "at(5,1) at(5,2)", None),
    ("placement", f"{COPIED} {path(6, 2)} needs(6,2,5,2)", "at(5,1) at(5,2) at(6,2)", {}),
    ("placement", f"{COPIED} needed(5,2)", "at(5,0) at(5,1)", None),
    ("placement", f"{COPIED} needed(5,2) repeats(5)", "at(5,0) at(5,1)", {}),
    ("placement", f"{COPIED} repeats(5)", "at(5,0) at(5,1)", None),
    ("sequence", "inverted(2,1) reluctant(1)", "displaced(1)", {1: 1, 0: 1}),
    ("sequence", "inverted(2,1)", "displaced(2)", {1: 1}),
    ("sequence", "inverted(2,1)", "", None),
    ("sequence", "inverted(2,1) anchored(1)", "displaced(1)", None),
    ("spill placement", f"{GATE} live_cost(1,2,7) live_cost(5,2,100)", "at(1,0) at(2,2)", {3: 114}),
    ("spill placement", f"{COUNTED} detour(1,0,9,7)", "at(1,0) at(2,2)", {3: 7}),
    ("spill placement", f"{COUNTED} beyond(0,2,7) spare(0,2,100)", "at(1,0) at(2,2)", {3: 7}),
    ("spill placement", f"{COUNTED} beyond(0,2,7) spare(0,2,100)", "at(1,2) at(2,2)", {3: 100}),
    ("spill placement", REMADE, "at(5,0)", {3: 7}),
    ("spill placement", REMADE, "at(5,0) at(5,1)", {}),
    ("peak", f"{STEPS} lasting(1) reads(2,9)", "runs(1,0) runs(2,1)", {1: 2}),
    ("peak", f"{STEPS} lasting(1) reads(2,9)", "runs(2,0) runs(1,1)", {}),
    ("peak", f"{STEPS} before(1,2)", "runs(2,0) runs(1,1)", None),
    ("peak", STEPS, "runs(1,0) runs(2,0)", None),
    ("peak", STEPS, "runs(1,0) runs(1,1)", None),
    ("layout", FORK, "follows(0,1) follows(0,2)", None),
    ("layout", DIAMOND, "follows(1,3) follows(2,3)", None),
    ("layout", "may_follow(1,3) may_follow(2,3)", "follows(1,3) follows(2,3)", None),
    ("layout", f"{DIAMOND} precedes(2,3)", "follows(0,1) follows(1,3)", None),
    ("layout", "may_follow(0,1) may_follow(1,0)", "follows(0,1) follows(1,0)", None),
    (
        "layout",
        f"{DIAMOND} open_end(2,0,1) open_start(2,0,10) shortfall(0,1,0,100) neighbour(0,2,2)",
        "follows(0,1)",
        {0: 111, 2: 1},
    ),
]


@pytest.mark.parametrize(("encoding", "facts", "answer", "costs"), CASES)
def test_an_answer_is_a_model_at_its_cost_or_none(backend, encoding, facts, answer, costs):
    found = backend.optimise(tuple(encoding.split()), facts_of(facts), fixed=atoms_of(answer))
    assert (found and found.costs) == costs


def test_what_comes_before_what_in_a_block(backend):
    block = "sentinels(0,8,9) at(1,0) at(2,0) at(3,0) at(4,0) at(5,0) at(6,0) needs(4,3)"
    found = backend.optimise(
        ("order",), facts_of(f"{block} phi(1) marker(2) merge_instruction(5) terminator(6)")
    )
    assert set(found.atoms["before"]) == {
        (1, 8),
        (8, 3),
        (8, 4),
        (8, 9),
        (3, 4),
        (2, 9),
        (3, 9),
        (4, 9),
        (9, 5),
        (9, 6),
        (5, 6),
    }


def two_ops(period=9, first="1,0,0", second="1,0,0"):
    """On a machine of two slots a cycle. Each has its micro-ops, and whether it opens or closes its cycle."""
    text = f"width(2) period({period}) shape(0,{first}) shape(1,{second}) span(0,0,7) span(1,0,7)"
    for slot in range(8):
        text += f" may_issue(0,{slot}) may_issue(1,{slot}) offset({slot})"
    return text + "".join(f" slot({slot})" for slot in range(2 * period))


ONE_REGISTER = "registers(0,1) value(0,0,1) value(1,0,1) reads(0,0) defines(1,1) lasting(1)"
# The facts, then the slots of the two in a timing that breaks one constraint, and in one that does not.
TIMINGS = {
    "opens": (two_ops(second="1,1,0"), (0, 1), (0, 2)),
    "closes": (two_ops(first="1,0,1"), (0, 1), (0, 2)),
    "micro-ops share a cycle": (two_ops(second="2,0,0"), (0, 1), (0, 2)),
    "one to a slot": (two_ops(), (1, 1), (1, 2)),
    "a trip ends before the next": (two_ops(period=2), (0, 4), (1, 4)),
    "a trip ends within a cycle of the period": (two_ops(period=2), (2, 6), (2, 5)),
    "precedes": (two_ops() + " precedes(0,1)", (1, 0), (0, 1)),
    "waits": (two_ops() + " waits(1,0,2)", (0, 3), (1, 4)),
    "units": (two_ops() + " units(0,1) holds(0,0,2) holds(1,0,1)", (0, 3), (0, 4)),
    "write-back": (two_ops() + " writes_back(0,3,3) writes_back(1,1,1)", (0, 3), (0, 4)),
    "registers": (two_ops() + f" {ONE_REGISTER} point(0) point(1)", (1, 0), (0, 1)),
}


@pytest.mark.parametrize("name", TIMINGS)
def test_each_constraint_on_issue_slots(backend, name):
    text, broken, valid = TIMINGS[name]
    for slots in (broken, valid):
        answer = backend.optimise(("cycles",), facts_of(text), fixed={"issues": list(enumerate(slots))})
        assert (answer is not None) == (slots is valid)


def test_an_operation_issues_once(backend):
    twice = {"issues": [(0, 0), (0, 2), (1, 4)]}
    assert backend.optimise(("cycles",), facts_of(two_ops()), fixed=twice) is None
