"""`verify --against`: what no validator can see."""

import pytest

import declsched
from tests.kit.command import as_bytes, sched, solve, verify
from tests.kit.outside import ROOT, assemble, call
from tests.kit.spirv_mutants import module, shorthand

PLACES = ["top", "then", "join", "body", "end"]
SKELETON = """block top -> then, join
p = param() pinned
{top}
t = branch(p) terminator
block then -> join
{then}
block join -> head
{join}
block head -> body, end
block body -> head
{body}
block end
{end}"""
LOAD, STORE = "l = load(p) pinned effects=reads", "s = store(p) pinned effects=writes"
DIVIDE, DERIVE = "d = div(p) pinned effects=traps", "v = ddx(p) pinned effects=convergent"


def program(**places):
    return sched(SKELETON.format(**{place: places.get(place, "").replace(";", "\n") for place in PLACES}))


@pytest.fixture
def compare(tmp_path):
    def run(before, after):
        (tmp_path / "before").write_bytes(as_bytes(before))
        return verify(after, "--against", tmp_path / "before")

    return run


@pytest.mark.parametrize(
    ("before", "after", "rules"),
    [
        ({"top": f"{STORE};{LOAD}"}, {"top": f"{LOAD};{STORE}"}, {"effects-reordered"}),
        ({"then": STORE, "join": LOAD}, {"then": STORE, "top": LOAD}, {"effects-reordered"}),
        ({"body": STORE, "join": LOAD}, {"body": STORE, "end": LOAD}, {"effects-reordered"}),
        ({"join": f"{STORE};{LOAD}"}, {"top": f"{LOAD};{STORE}"}, {"effects-reordered"}),
        ({"then": DIVIDE}, {"top": DIVIDE}, {"speculated"}),
        ({"body": DIVIDE}, {"join": DIVIDE}, {"speculated"}),
        ({"top": DERIVE}, {"then": DERIVE}, {"effect-conditions"}),
        ({"join": STORE}, {"body": STORE}, {"effect-conditions"}),
        ({"then": STORE}, {}, {"effect-dropped"}),
        ({"then": STORE}, {"then": f"{STORE};{STORE.replace('s =', 's2 =')}"}, {"effect-repeated"}),
        ({"top": "x = f(p) pinned"}, {"then": "x = f(p) pinned"}, {"pinned"}),
        (
            {"then": "d = div(p) below=then effects=traps"},
            {"top": "d = div(p) below=top effects=traps"},
            {"speculated"},
        ),
        ({"body": "x = mul(p)"}, {"top": "x = mul(p)"}, set()),
        ({"join": f"{STORE};{LOAD}"}, {"top": f"{STORE};{LOAD}"}, set()),
        (
            {"top": "d = div(p) below=top effects=traps"},
            {"then": "d = div(p) below=top effects=traps"},
            set(),
        ),
    ],
)
def test_each_illegal_move_is_named(compare, before, after, rules):
    assert verify(program(**after)).status == 0
    ran = compare(program(**before), program(**after))
    assert (ran.status, ran.rules) == (int(bool(rules)), rules)


def test_a_move_that_cannot_be_judged_is_a_warning(compare):
    ran = compare(program(top=DERIVE), program(join=DERIVE))
    assert (ran.status, [each["rule"] for each in ran.functions[0]["warnings"]]) == (3, ["unjudged-move"])


@pytest.mark.parametrize(
    "after",
    [
        program(top="x = add(p)"),
        program(top="x = mul(p, p)"),
        program(),
        program(top="x = mul(p)").replace("block then -> join", "block then -> end"),
    ],
)
def test_another_program_is_status_2(compare, after):
    ran = compare(program(top="x = mul(p)"), after)
    assert ran.status == 2 and "not the same program" in ran.errors


def test_a_preheader_with_its_own_phi_is_tolerated_but_a_changed_phi_is_not(compare):
    start = "block a -> b, c\nx = one()\ny = two()\n"
    before = sched(start + "block b -> h\nblock c -> h\nblock h -> h, z\ni = phi(b: x, c: y, h: i)\nblock z")
    after = sched(
        start
        + "block b -> p\nblock c -> p\nblock p -> h\nq = phi(b: x, c: y)\nblock h -> h, z\ni = phi(p: q, h: i)\nblock z"
    )
    assert compare(before, after).status == 0
    assert compare(before, after.replace("b: x, c: y", "b: y, c: x")).status == 2


def test_renumbered_ids_and_another_form_are_still_the_same_program(compare):
    text = (ROOT / "examples/blur.spvasm").read_text()
    renumbered = call("spirv-as", "-", "-o", "-", data=solve(text)[1]).stdout
    assert compare(assemble(text), renumbered).status == compare(text, renumbered).status == 0
    assert compare(text, text.replace("OpConstant %uint 255", "OpConstant %uint 254")).status in (1, 2)


@pytest.mark.parametrize(("stored", "status"), [("%u", 1), ("%v", 0)])
def test_a_store_to_another_variable_is_no_obstacle(compare, stored, status):
    def shader(*statements):
        variables = (
            "%ptr = OpTypePointer Private %uint\n%u = OpVariable %ptr Private\n%v = OpVariable %ptr Private\n"
        )
        return module(shorthand(f"a: {'; '.join(statements)}; ret"), variables)

    store, load = f"OpStore {stored} %one", "%x = OpLoad %uint %u"
    assert compare(shader(store, load), shader(load, store)).status == status


def test_one_function_that_cannot_be_related_hides_no_fault_in_another(compare):
    def both(first, **second):
        return program(top=first) + program(**second).replace("declsched 1\nfunction f", "function g")

    ran = compare(both("x = mul(p)", then=DIVIDE), both("x = add(p)", top=DIVIDE))
    assert (ran.status, [each["status"] for each in ran.functions]) == (1, ["skipped", "invalid"])
    ran = compare(both("x = mul(p)", then=DIVIDE), both("x = add(p)", then=DIVIDE))
    assert (ran.status, [each["status"] for each in ran.functions]) == (2, ["skipped", "valid"])
    with pytest.raises(declsched.InputError, match="not the same program"):
        declsched.verify(both("x = add(p)").encode(), against=both("x = mul(p)").encode())


def test_exchanged_conditions_do_not_pass(compare):
    def branching(first, second):
        return sched(
            f"block a -> b, c\np = param() pinned\nq = param() pinned\nt = branch({first}) terminator\n"
            f"block b -> c\n{STORE}\nblock c -> d, e\nu = branch({second}) terminator\n"
            "block d -> e\nw = print(q) pinned effects=writes\nblock e"
        )

    assert compare(branching("p", "q"), branching("q", "p")).status == 1
