"""A clause that is added to rules/ binds every command, in both solvers, with no other edit."""

import re
import subprocess
import sys

import pytest

import declsched
from declsched.checking import excerpts, rulebook
from declsched.engines import asp
from declsched.support import resources
from tests.kit import command
from tests.kit.command import sched, solve, verify

NO_MUL_IN_ENTRY = """
%! no-early-mul
% The entry block does not multiply.

message(early_mul(node), "{node} multiplies in the entry block").
violation("no-early-mul", early_mul(Node)) :- op(Node, "mul"), at(Node, Block), entry(Block).
"""
NOTHING_FREE_IN_LOOPS = """
message(busy_loop(header), "the loop at {header} computes something").
violation("idle-loops", busy_loop(Header)) :- at(Node, Block), not pinned(Node, _), in_loop(Block, Header).
"""
NEVER_ADJACENT = """
message(stall(user), "{user} directly follows its input").
violation("no-stall", stall(User)) :-
    uses(User, Value), op(Value, "mul"), position(Value, Block, Index), position(User, Block, Index + 1).
"""
EXIT_SECOND = """
message(late_exit(block), "{block} has to be laid out second").
violation("exit-second", late_exit(Block)) :- name(Block, "z"), entry(First), not laid_out(Block, First + 1).
"""
# The best block for m is a, the next best b, and the worst l.
LOOP = "block a -> b freq=1\np = param() pinned\n{a}block b -> l freq=2\n{b}block l -> l, z freq=20\n{l}u = use(m) pinned\nblock z freq=1"
SOLVERS = [[], ["--solver", "z3"], ["--cross-check"]]


def loop(home, text="m = mul(p, p)\n"):
    return sched(LOOP.format(**dict.fromkeys("abl", "") | {home: text}))


def forget():
    for cached in (asp.program_text, excerpts._clauses, excerpts.excerpt, excerpts.unencoded):
        cached.cache_clear()
    for cached in vars(rulebook).values():
        getattr(cached, "cache_clear", bool)()


@pytest.fixture
def add(monkeypatch):
    def extend(clause, stem="placement"):
        read = resources.read
        monkeypatch.setattr(
            resources, "read", lambda path: read(path) + clause * (path == f"rules/{stem}.lp")
        )
        forget()

    yield extend
    monkeypatch.undo()
    forget()


def home_of(result, node="m"):
    return re.findall(r"block (\w+)", result.decode().partition(f"\n{node} = ")[0])[-1]


@pytest.mark.parametrize("options", SOLVERS)
@pytest.mark.parametrize("start", "abl")
def test_solve_obeys_it(add, options, start):
    assert home_of(solve(loop(start), *options)[1]) == "a"
    add(NO_MUL_IN_ENTRY)
    ran, result = solve(loop(start), *options)
    assert (ran.functions[0]["status"], ran.functions[0]["cost"]["work"]["after"]) == ("optimal", 23)
    assert verify(result).status == 0


@pytest.mark.parametrize("solver", ["clingo", "z3"])
@pytest.mark.parametrize("more", [{}, {"registers": 0, "time_limit": 600}, {"clone": True}])
def test_a_list_of_placements_obeys_it(add, solver, more, monkeypatch):
    # A worker process would read the rules anew.
    monkeypatch.setattr("declsched.api.solve.batches.run", lambda task, functions, _: [*task(functions)][-1])
    add(NO_MUL_IN_ENTRY)
    results = declsched.solve_all(loop("l").encode(), 9, solver=solver, **more)
    assert [each.functions[0].cost["work"].after for each in results] == [23, 41]


def test_where_obeys_it_and_names_it(add):
    add(NO_MUL_IN_ENTRY)
    for question in ({"node": "m"}, {"expr": "mul(p, p)", "used_in": ["l"]}):
        places = declsched.where(loop("l").encode(), **question)
        assert (places.legal, places.best) == (["b", "l"], "b") and "no-early-mul" in places.why_not("a")
    assert declsched.where(loop("a").encode(), expr="add(p, p)", used_in=["l"]).best == "a"


def test_an_open_problem_obeys_it(add):
    add(NO_MUL_IN_ENTRY)
    problem = declsched.Problem()
    problem.add_block("a", ["b"])
    problem.add_block("b")
    problem.add_node("p", "param", pin="a")
    assert declsched.where(problem, expr="mul(p, p)", used_in=["b"]).legal == ["b"]


@pytest.mark.parametrize("start", ["a", "z"])
def test_repair_obeys_it_with_one_move(add, start):
    add(NO_MUL_IN_ENTRY)
    text = loop("a") if start == "a" else loop("a", "") + "\nm = mul(p, p)"
    result = declsched.repair(text.encode(), time_limit=None)
    (report,) = result.functions
    assert (report.status, [edit.message for edit in report.edits]) == (
        "optimal",
        [f"moved 'm' from '{start}' to 'b'"],
    )


def test_an_exported_file_obeys_it(add):
    add(NO_MUL_IN_ENTRY)
    program = command.declsched("export", "-", "--to", "asp", stdin=loop("l")).text
    printed = subprocess.run(
        [sys.executable, "-m", "clingo"], input=program, capture_output=True, text=True
    ).stdout
    assert re.search(r"Optimization : (\d+)", printed)[1] == "23"


@pytest.mark.parametrize("options", SOLVERS)
def test_an_explanation_names_it(add, options):
    add(NO_MUL_IN_ENTRY + NOTHING_FREE_IN_LOOPS)
    ran, _ = solve(
        sched("p = param() pin=a\nm = mul(p, p)\nu = use(m) pin=l\nblock a -> l\nblock l -> l, z\nblock z"),
        *options,
    )
    assert (ran.status, ran.functions[0]["status"]) == (1, "infeasible")
    assert ran.rules == {"no-early-mul", "idle-loops", "pinned", "use-before-def"}


@pytest.mark.parametrize("options", SOLVERS)
def test_a_clause_about_positions_orders_a_block(add, options):
    add(NEVER_ADJACENT, "order")
    text = sched(
        "block a\np = param() pinned\nk = add(p, p)\nm = mul(p, p)\nu = use(m) pinned\nv = use(k) pinned"
    )
    ran, result = solve(text, *options)
    assert (
        ran.functions[0]["status"] == "optimal"
        and verify(result).status == 0
        and verify(text).rules == {"no-stall"}
    )
    assert declsched.verify(declsched.repair(text.encode(), time_limit=None).to_bytes()).ok


@pytest.mark.parametrize("options", SOLVERS)
def test_a_clause_about_the_layout_lays_out_the_blocks(add, options):
    add(EXIT_SECOND, "layout")
    text = sched("block a -> b, z weights=9,1\nblock b -> c\nblock c -> z\nblock z")
    ran, result = solve(text, "--objective", "fallthrough", *options)
    assert ran.functions[0]["status"] == "optimal" and re.findall(rb"block (\w)", result) == [
        b"a",
        b"z",
        b"b",
        b"c",
    ]
    assert declsched.verify(declsched.repair(text.encode(), time_limit=None).to_bytes()).ok


@pytest.mark.parametrize("options", SOLVERS)
def test_a_region_obeys_it(add, options):
    add(NO_MUL_IN_ENTRY)
    nodes = "p = param() pin=a\nm = mul(p, p)\nt = branch(m) pin=f terminator\nv = phi(x: p, y: m) pin=j\nu = use(v) pin=l\n"
    blocks = "region f -> j\nblock a -> l\nblock l -> l, z\nblock z\nblock f -> x, y\nblock x -> j\nblock y -> j\nblock j"
    ran, result = solve(sched(nodes + blocks), *options)
    assert ran.functions[0]["status"] == "optimal" and home_of(result) == "f"
