"""`compare` on the problem format: the key "meaning", the effect `checks`, and nodes that are tied below a block."""

import json

import jsonschema
import pytest

import declsched
from tests.kit import command
from tests.kit.command import sched
from tests.kit.outside import ROOT, shared

SKELETON = """block top -> then, join
p = param() pinned
{top}
t = branch(p) terminator
block then -> join {often}
{then}
block join
{join}
r = return({result}) terminator"""
LOAD, STORE = "x = load(p) pinned effects=reads", "s = store(p) pinned effects=writes"
CHECK, USE = "x = nilcheck(p) below=top effects=checks", "u = use(x) pinned effects=writes"
PROVED, NEVER_PROVED = {"proved"}, {"wrong", "undecided"}


def program(result="p", **places):
    parts = {place: places.get(place, "").replace("; ", "\n") for place in ("top", "then", "join", "often")}
    return sched(SKELETON.format(result=result, **parts)).encode()


def verdict(before, after):
    return declsched.compare(before, after).functions[0].verdict


@pytest.mark.parametrize(
    ("read", "write", "expected"),
    [
        ("", "", {"wrong"}),
        ("memory=heap", "memory=stack", PROVED),
        ("memory=heap", "memory=stack,heap", {"wrong"}),
        ("memory=heap", "", NEVER_PROVED),
        ("memory=heap", "memory=stack stops", NEVER_PROVED),
        ("memory=heap safe", "memory=stack stops", PROVED),
        ("invariant", "memory=heap", PROVED),
        ("invariant safe", "", PROVED),
        ("invariant", "", NEVER_PROVED),
    ],
)
def test_a_read_is_lifted_over_a_write(read, write, expected):
    load, store = f"{LOAD} {read}", f"{STORE} {write}"
    assert verdict(program("x", top=f"{store}; {load}"), program("x", top=f"{load}; {store}")) in expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"then": f"{LOAD}; {USE}"}, {"top": LOAD, "then": USE}, {"wrong"}),
        ({"then": f"{LOAD} safe; {USE}"}, {"top": f"{LOAD} safe", "then": USE}, PROVED),
        ({"then": f"{LOAD}; {USE}"}, {"top": f"{LOAD} safe", "then": USE}, NEVER_PROVED),
        ({"top": f"{LOAD} invariant; {STORE}; {USE}"}, {"top": f"{STORE}; {LOAD} invariant; {USE}"}, PROVED),
        ({"top": f"{LOAD}; {STORE}; {USE}"}, {"top": f"{STORE}; {LOAD} invariant; {USE}"}, NEVER_PROVED),
        ({"then": f"{LOAD} invariant; {USE}"}, {"top": f"{LOAD} invariant", "then": USE}, {"wrong"}),
        ({"top": f"x = add(p) flags=nsw; {USE}"}, {"top": f"x = add(p); {USE}"}, PROVED),
        ({"top": f"x = add(p); {USE}"}, {"top": f"x = add(p) flags=nsw; {USE}"}, NEVER_PROVED),
        ({"top": f"x = add(p); {USE}"}, {"top": f"x = shl(p); {USE}"}, {"undecided"}),
        ({"top": f"x = one(); y = one(); {USE}"}, {"top": f"y = one(); {USE.replace('x', 'y')}"}, NEVER_PROVED),
        ({"top": f"x = one(); {USE}"}, {"top": f"y = one() copy_of=x; {USE.replace('x', 'y')}"}, {"unchanged", "proved"}),
        ({"top": STORE}, {"top": "s = store(p) pinned"}, NEVER_PROVED),
        ({"top": CHECK, "then": USE}, {"then": f"{CHECK}; {USE}"}, {"wrong"}),
        ({"top": CHECK}, {}, {"wrong"}),
        ({"top": f"{CHECK}; {STORE}"}, {"top": f"{STORE}; {CHECK}"}, {"wrong"}),
        ({"top": CHECK}, {"join": CHECK}, PROVED),
        ({"then": f"x = div(p) below=top effects=traps; {USE}"}, {"top": "x = div(p) below=top effects=traps", "then": USE}, PROVED),
        ({"top": "s = store(p) below=top effects=writes"}, {"then": "s = store(p) below=top effects=writes"}, {"undecided"}),
    ],
)  # fmt: skip
def test_what_the_keys_allow(before, after, expected):
    assert verdict(program(**before), program(**after)) in expected


GUARDED = """block top -> then, else
p = param() pinned
q = param() pinned
c = test(p) pinned
n = neg(p)
t = branch(c) terminator
block then -> inner, join
u = branch(q) terminator
block inner -> join
x = div(n) below=then effects=traps
block else -> join
block join
r = return(p) terminator"""
DIVISION = "x = div(n) below=then effects=traps\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", PROVED),
        ("then, else", "edge, else", PROVED),
        ("block else -> join", "block else -> join\nk = neg(q)", PROVED),
        ("n = neg(p)", "m = neg(p)\nn = neg(m)", {"undecided"}),
        ("block else -> join", "block else -> then", NEVER_PROVED),
        ("then, else", "else, then", NEVER_PROVED),
        ("test(p)", "test(q)", NEVER_PROVED),
        ("div(n)", "div(q)", NEVER_PROVED),
        ("neg(p)", "neg(q)", NEVER_PROVED),
        ("block else", "z = div(q) copy_of=x below=then effects=traps\nblock else", NEVER_PROVED),
    ],
)
def test_a_tie_speaks_of_one_expression_on_the_paths_to_its_block(old, new, expected):
    hoisted = GUARDED.replace(DIVISION, "").replace("u = branch", f"{DIVISION}u = branch").replace(old, new)
    if "edge" in new:
        hoisted = hoisted.replace("block then", "block edge -> then\nblock then")
    assert verdict(sched(GUARDED).encode(), sched(hoisted).encode()) in expected


def test_solve_leaves_a_check_where_it_was_and_keeps_reads_behind_it():
    given = program(
        top=f"{STORE}; {CHECK}; y = load(p) below=top effects=reads; z = f(y) pinned",
        then=USE,
        often="freq=0.01",
    )
    solved = declsched.solve(given, objectives=["work", "peak"]).to_bytes()
    top = solved.decode().partition("block then")[0]
    assert top.index("store") < top.index("nilcheck") < top.index("load")
    assert verdict(given, solved) in ("unchanged", "proved")


LOOP = """block entry -> loop
context = param() pinned
{entry}
block loop -> loop, exit
{loop}
answer = call(base) pinned effects=reads,writes
again = branch(answer) terminator
block exit"""


@pytest.mark.parametrize(("key", "expected"), [("", "wrong"), ("invariant", "proved")])
def test_only_an_invariant_read_leaves_a_loop_with_a_call(key, expected):
    read = f"base = load(context) pinned effects=reads {key}"
    inside, hoisted = (
        sched(LOOP.format(entry=entry, loop=loop)).encode() for entry, loop in (("", read), (read, ""))
    )
    assert verdict(inside, hoisted) == expected
    solved = declsched.solve(inside, unpin=True).to_bytes()
    assert verdict(hoisted if key else inside, solved) == "unchanged"
    exported = command.declsched("export", "-", "--to", "json", stdin=inside).output
    assert verdict(exported, hoisted) == expected


@pytest.mark.parametrize("key", ["", "invariant"])
def test_a_read_that_is_tied_below_a_block_passes_a_write_only_if_invariant(key):
    given = sched(
        LOOP.format(entry="", loop=f"base = load(context) below=entry effects=reads {key}")
    ).encode()
    solved = declsched.solve(given).to_bytes()
    assert (b"load" in solved.partition(b"block loop")[0]) == bool(key)
    assert verdict(given, solved) == ("proved" if key else "unchanged")


@pytest.mark.parametrize("effects", ["effects=traps", "effects=reads"])
def test_what_may_trap_is_proved_to_sink_out_of_two_loops_at_once(effects):
    given = sched(
        f"""block entry -> outer
        p = param() pinned
        block outer -> inner, latch
        block inner -> inner, latch, exit
        x = load(p) pinned {effects}
        block latch -> outer
        block exit
        r = return(x) terminator"""
    ).encode()
    solved = declsched.solve(given, unpin=True).to_bytes()
    assert b"load" in solved.partition(b"block exit")[2]
    assert verdict(given, solved) == "proved"


@pytest.mark.parametrize("effects", ["traps", "reads", "reads invariant"])
@pytest.mark.parametrize("guard", [CHECK, f"{STORE} memory=log stops"])
def test_what_may_trap_does_not_rise_above_what_may_not_return(guard, effects):
    risky = f"y = load(p) pinned effects={effects}" + (" memory=heap" if "reads" in effects else "")
    guarded, lifted = program("y", top=f"{guard}; {risky}"), program("y", top=f"{risky}; {guard}")
    assert verdict(guarded, lifted) == "wrong"


def test_the_shared_null_check():
    before, good, bad = (
        shared(f"faults/problem/load-above-null-check.{side}.sched") for side in ("before", "good", "bad")
    )
    assert (verdict(before, good), verdict(before, bad)) == ("proved", "wrong")


def test_the_shared_sunk_trap():
    given = shared("faults/problem/sunk-trap.sched")
    assert verdict(given, declsched.solve(given, unpin=True).to_bytes()) == "proved"


@pytest.mark.parametrize("effects", ["", "effects=traps", "effects=reads,writes"])
def test_only_a_plain_read_can_be_invariant(effects):
    with pytest.raises(
        declsched.InputError, match='"invariant" is for a node that reads, and does not write'
    ):
        declsched.load(program(top=f"x = load(p) pinned {effects} invariant"))


def test_the_shared_cases():
    before, good, bad = (
        shared(f"faults/compare/nil-check-sunk-into-one-arm.{each}.sched")
        for each in ("before", "good", "bad")
    )
    twin = shared("faults/compare/pinned-twin.sched")
    assert (verdict(before, good), verdict(before, bad)) == ("proved", "wrong")
    assert [verdict(each, declsched.solve(each).to_bytes()) for each in (before, twin)] == ["proved"] * 2


def test_the_keys_are_the_same_in_both_forms_and_in_the_builder():
    text = program(top=f"{LOAD} memory=a,b safe flags=exact invariant; {STORE} stops")
    exported = command.declsched("export", "-", "--to", "json", stdin=text).output
    jsonschema.validate(json.loads(exported), json.loads((ROOT / "docs/problem.schema.json").read_text()))
    meaning = {"memory": ["a", "b"], "safe": True, "flags": ["exact"], "invariant": True}
    assert json.loads(exported)["functions"][0]["nodes"][1]["meaning"] == meaning
    assert (
        b"memory=a,b safe flags=exact invariant"
        in command.declsched("export", "-", "--to", "sched", stdin=exported).output
    )
    assert verdict(text, exported) == "unchanged"
    problem = declsched.Problem()
    problem.add_block("only")
    problem.add_node("x", "load", block="only", pin="only", effects=["reads"], meaning=meaning)
    assert json.loads(problem.to_json())["functions"][0]["nodes"][0]["meaning"] == meaning
    assert not declsched.verify(problem).functions[0].warnings


def with_keys(**keys):
    nodes = [
        {"id": "x", "op": "add", "inputs": ["p"], **keys},
        {"id": "p"},
        {"id": "r", "inputs": ["x"], "terminator": True},
    ]
    return command.as_bytes({"blocks": [{"id": "only", "nodes": ["p", "x", "r"]}], "nodes": nodes})


@pytest.mark.parametrize(
    "keys",
    [
        {"meaning": "sum"},
        {"meaning": {"of": "life"}},
        {"meanings": 1},
        {"flags": 3, "safe": "no"},
        {"meaning": {"invariant": "x > 0"}},
        {"meaning": {"invariant": True}},
        {"meaning": {"invariant": True, "of": "life"}},
    ],
)
def test_a_stored_file_keeps_its_own_keys(keys):
    assert {each.name for each in declsched.verify(with_keys(**keys)).functions[0].warnings} == {
        "unknown-key"
    }


def test_a_compilers_own_key_is_not_passed_over():
    assert verdict(with_keys(immediate=1), with_keys(immediate=2)) == "undecided"


@pytest.mark.parametrize(
    ("meaning", "cause"),
    [
        ({"flags": [], "stop": True}, "did you mean 'stops'"),
        ({"flags": "nsw"}, "has to be a list"),
        ({"safe": True}, "for a node that reads"),
        ({"memory": ["heap"]}, "for a node that reads or writes"),
    ],
)
def test_a_meaning_that_makes_no_sense_is_refused(meaning, cause):
    with pytest.raises(declsched.InputError, match=cause):
        declsched.load(with_keys(meaning=meaning))


@pytest.mark.parametrize(("passed", "expected"), [("x", PROVED), ("y", NEVER_PROVED)])
def test_a_jump_may_hand_its_operands_on(passed, expected):
    before = program(then="x = one(p) pinned; y = two(p) pinned; j = jump(x) terminator")
    after = program(then=f"y = two(p) pinned; x = one(p) pinned; j = jump({passed}) terminator")
    assert verdict(before, after) in expected
