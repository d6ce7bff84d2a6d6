"""The Python interface, and `where` in every format."""

import json
import re

import pytest
from hypothesis import assume, given

import declsched
from tests.formats import test_v8
from tests.kit import command
from tests.kit.command import as_bytes, sched
from tests.kit.oracle import Oracle
from tests.kit.outside import ROOT, assemble, spirv_val
from tests.kit.problems import random_problem, rngs, with_schedule

EXAMPLES = ROOT / "examples"


def problem_of(function):
    problem = declsched.Problem()
    for block in function["blocks"]:
        problem.add_block(block["id"], block["succs"], weights=block["weights"], freq=block["freq"])
    return problem


@given(rng=rngs)
def test_a_block_is_legal_exactly_when_the_rest_can_be_placed_to_suit(rng):
    function = random_problem(rng, most_free=3, most_blocks=5)
    inputs = rng.sample([node["id"] for node in function["nodes"]], 2)
    extended = {**function, "nodes": [*function["nodes"], {"id": "new", "inputs": inputs}]}
    placements = list(Oracle(function).placements())
    assume(placements and not any("writes" in node.get("effects", ()) for node in function["nodes"]))
    for name in (node["id"] for node in function["nodes"]):
        assert set(declsched.where(as_bytes(function), node=name).legal) == {
            homes[name] for homes in placements
        }
    places = declsched.where(as_bytes(function), expr=f"f({', '.join(inputs)})")
    assert set(places.legal) == {homes["new"] for homes in Oracle(extended).placements()}
    assert all(places.why_not(block) for block in places.illegal) and not any(
        map(places.why_not, places.legal)
    )
    for block in places.legal:
        inserted = declsched.insert(
            as_bytes(with_schedule(function, rng)), f"new = f({', '.join(inputs)})", block=block
        )
        oracle = Oracle(json.loads(inserted.to_bytes())["functions"][0])
        assert oracle.is_valid() and oracle.homes["new"] == block


@given(rng=rngs)
def test_an_open_problem_answers_as_a_fresh_one_does(rng):
    function = random_problem(rng)
    problem = problem_of(function)
    for node in sorted(function["nodes"], key=lambda node: node["id"] != "p"):
        problem.add_node(**{"inputs": (), **node})
        for question in (
            {"node": node["id"]},
            {"expr": f"f({node['id']})", "used_in": [rng.choice(function["blocks"])["id"]]},
        ):
            try:
                fresh = declsched.where(problem.to_json().encode(), **question)
            except declsched.InputError:
                with pytest.raises(declsched.InputError):
                    declsched.where(problem, **question)
            else:
                assert declsched.where(problem, **question) == fresh


def test_a_new_block_changes_the_answer():
    problem = declsched.Problem()
    problem.add_block("a", ["b"])
    problem.add_block("b")
    problem.add_node("x", pin="b")
    assert declsched.where(problem, expr="f(x)").legal == ["b"]
    problem.add_block("c")
    problem.set_successors("b", ["c"])
    assert declsched.where(problem, expr="f(x)").legal == ["b", "c"]
    problem.set_successors("a", ["b", "c"])
    assert "does not dominate 'c'" in declsched.where(problem, expr="f(x)").why_not("c")


def test_where_in_a_shader():
    text = (EXAMPLES / "split-header.spvasm").read_bytes()
    valid = declsched.repair(text).to_bytes()
    places = declsched.where(valid, expr="OpIMul %uint %start %start", used_in=["next"])
    assert (places.legal, places.late, places.best) == (
        ["%entry", "%head", "%test", "%next"],
        "%next",
        "%entry",
    )
    assert declsched.where(valid, expr="OpUDiv %uint %one %start", used_in=["%next"]).best == "%next"
    assert spirv_val(declsched.insert(valid, "%square = OpIMul %uint %rest %rest").to_bytes()) == ""
    binary = assemble(re.sub(rb"%uint\b", b"%90", re.sub(rb"%rest\b", b"%91", valid)))
    longer = declsched.insert(binary, "OpIMul %90 %91 %91").to_bytes()
    assert len(longer) == len(binary) + 20 and spirv_val(longer) == ""


@pytest.mark.parametrize("schedules", [[], [test_v8.SCHEDULE]], ids=["graph", "schedule"])
def test_where_in_a_trace(schedules):
    assert len(declsched.where(test_v8.trace(*schedules), node="14").legal) == 1
    assert len(declsched.where(test_v8.trace(*schedules), expr="Int32Add(4, 4)").legal) >= 4


@pytest.mark.parametrize(
    ("name", "expr", "place"),
    [
        ("power.mim", "%core.nat.add (i, nothing)", "--expr:1:19:"),
        ("power.mim", "%core.nat.add (i, n", "--expr:1:15:"),
        ("dot-product.sched", "add(n, nothing)", "--expr:1:8:"),
        ("split-header.spvasm", "OpIAdd %uint %one %nothing", "--expr:1:19:"),
    ],
)
def test_a_bad_expression_is_refused_with_its_column(name, expr, place):
    ran = command.declsched("where", EXAMPLES / name, "--expr", expr)
    assert ran.status == 2 and place in ran.errors


def test_no_legal_block_is_status_1():
    text = sched("block a -> b, c\nblock b\nx = f() pinned\nblock c")
    ran = command.declsched("where", "-", "--expr", "g(x)", "--used-in", "c", "--json", stdin=text)
    assert (ran.status, json.loads(ran.output)["legal"], json.loads(ran.output)["best"]) == (1, [], None)


def test_the_library_raises_and_never_prints(tmp_path, capfd):
    with pytest.raises(declsched.InputError, match=r"absent\.spv: cannot read"):
        declsched.load(tmp_path / "absent.spv")
    with pytest.raises(AssertionError, match=r"split-header.spvasm:40: error: the back edge"):
        declsched.assert_valid(EXAMPLES / "split-header.spvasm")
    with pytest.raises(declsched.InvalidSchedule, match="no schedule to write"):
        declsched.solve(EXAMPLES / "split-header.spvasm").write(tmp_path / "out")
    with pytest.raises(declsched.InputError, match="not 'speed'"):
        declsched.solve(EXAMPLES / "power.mim", objectives=["speed"])
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_the_manual_runs_and_names_the_whole_interface(tmp_path, monkeypatch):
    manual = (ROOT / "docs/api.md").read_text()
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert [name for name in declsched.__all__ if name not in manual or not getattr(declsched, name)] == []
