"""A clause that is added to rules/ binds every command, in both solvers, with no other edit."""

import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest

import declsched
from declsched.checking import fast_forms, rule_index, rule_reading, rulebook
from declsched.ir.model import Dialect
from declsched.search import layout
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
    for module in (rule_index, rulebook, fast_forms, layout):
        for cached in vars(module).values():
            getattr(cached, "cache_clear", bool)()


@pytest.fixture
def add(monkeypatch, tmp_path):
    """Edits a copy of rules/."""
    for folder in ("rules", "encodings"):
        shutil.copytree(resources.ROOT / folder, tmp_path / folder)
    monkeypatch.setattr(resources, "ROOT", tmp_path)
    monkeypatch.setattr(resources, "read", resources.read.__wrapped__)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def extend(clause, stem="placement"):
        with open(tmp_path / "rules" / f"{stem}.lp", "a") as file:
            file.write(clause)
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


# Each edit keeps m out of the entry block a, which is its best. The one of `entry_only` keeps it out of all the others.
MUL = 'op(Node, "mul"), at(Node, Block)'
EDITS = {
    "a new file": ("mine", NO_MUL_IN_ENTRY, "no-early-mul"),
    "a constant": (
        "placement",
        '#const slow = "mul".\nviolation("slow", slow(Node)) :- op(Node, slow), at(Node, Block), entry(Block).',
        "slow",
    ),
    "loop_depth": (
        "placement",
        f'violation("flat", flat(Node)) :- {MUL}, loop_depth(Block, 0), name(Block, "a").',
        "flat",
    ),
    "a user's rule": (
        "placement",
        f'message(no_mul, "{{0}} multiplies").\nviolation(no_mul, Node) :- {MUL}, entry(Block).',
        "no_mul",
    ),
    "an input": (
        "placement",
        'below(Node, Block) :- op(Node, "mul"), name(Block, "b").',
        "below-control",
    ),
    "crosses": (
        "dominance",
        f'crosses(Node, Node, Last, Block) :- {MUL}, entry(Block), name(Last, "z").',
        "use-before-def",
    ),
    "motion.lp": ("motion", NO_MUL_IN_ENTRY, "no-early-mul"),
    "dominates, unasked": (
        "placement",
        f'violation("high", high(Node)) :- {MUL}, name(Guard, "b"), not dominates(Guard, Block).',
        "high",
    ),
    "a bare constraint": ("mine", f":- {MUL}, entry(Block).", "mine.lp:1"),
    "frequency": ("mine", f"violation(rare, (Node, Block)) :- {MUL}, frequency(Block, 1000).", "rare"),
}


def exported_optimum(text, *options):
    program = command.declsched("export", "-", "--to", "asp", *options, stdin=text).text
    done = subprocess.run([sys.executable, "-m", "clingo"], input=program, capture_output=True, text=True)
    return int(re.search(r"Optimization : (\d+)", done.stdout)[1])


@pytest.mark.parametrize("edit", EDITS)
def test_each_kind_of_edit_binds_every_command(add, edit):
    stem, clause, rule = EDITS[edit]
    add(clause, stem)
    assert (verify(loop("a")).rules, verify(loop("b")).status) == ({rule}, 0)
    for options in SOLVERS[:2]:
        ran, result = solve(loop("l"), *options)
        assert (ran.functions[0]["status"], home_of(result)) == ("optimal", "b")
    places = declsched.where(loop("l").encode(), node="m")
    assert (places.legal, places.best) == (["b", "l"], "b") and rule in places.why_not("a")
    assert home_of(declsched.repair(loop("a").encode(), time_limit=None).to_bytes()) == "b"
    assert exported_optimum(loop("l")) == 23
    assert rule in command.declsched("rules").text


def test_a_clause_that_derives_entry_only_binds_every_command(add):
    add('entry_only(Node) :- op(Node, "mul").')
    cheap_loop = loop("l").replace("freq=20", "freq=0.5")
    assert verify(cheap_loop).rules == {"entry-block-only"}
    assert [home_of(solve(cheap_loop, *options)[1]) for options in SOLVERS] == ["a"] * 3
    assert declsched.where(cheap_loop.encode(), node="m").legal == ["a"]
    assert home_of(declsched.repair(cheap_loop.encode(), time_limit=None).to_bytes()) == "a"
    assert exported_optimum(cheap_loop) == 5  # 2.5 times the factor that makes the prices whole


@pytest.mark.parametrize("stem", ["motion", "mine"])
def test_a_clause_about_moves_binds_unpin(add, stem):
    text = loop("l", "m = load(p) pinned effects=reads\n")
    assert (home_of(solve(text, "--unpin")[1]), exported_optimum(text, "--unpin")) == ("a", 22)
    add('violation("near", far_move(Node)) :- freed(Node), at(Node, Block), entry(Block).', stem)
    for options in [*SOLVERS, ["--clone"]]:
        ran, result = solve(text, "--unpin", *options)
        assert (ran.functions[0]["status"], home_of(result)) == ("optimal", "b")
    assert declsched.where(text.encode(), node="m", unpin=True).legal == ["b", "l"]
    assert exported_optimum(text, "--unpin") == 23
    assert verify(loop("a")).status == 0


def test_a_clause_can_ask_where_a_node_was_given(add):
    add(f"violation(stays, Node) :- {MUL}, given(Node, Home), Home != Block.")
    assert [home_of(solve(loop("l"), *options)[1]) for options in SOLVERS] == ["l"] * 3


def test_a_new_clause_sees_one_function_at_a_time(add):
    add('violation(early, Node) :- op(Node, "param"), entry(Block), not at(Node, Block).')
    assert verify(loop("l") + loop("l").partition("\n")[2].replace("function f", "function g")).status == 0


def test_a_file_applies_to_the_dialect_that_it_names(add):
    add(f"applies_to(llvm).\n{NO_MUL_IN_ENTRY}", "mine")
    module = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, %x\n  ret i32 %y\n}\n"
    assert (verify(loop("a")).status, verify(module).rules) == (0, {"no-early-mul"})


@pytest.mark.parametrize(
    ("clause", "cause"),
    [
        (
            "violation(a, Node) :- pined(Node, _).",
            "nothing states or derives pined/2; did you mean 'pinned/2'",
        ),
        ("violation(a, Node) :- pinned(Node).", "nothing states or derives pinned/1"),
        ("violation(a) :- node(_).", "nothing reads violation/1"),
        ("violation(Name, Node) :- op(Node, Name).", "write out the name"),
        ("at(Node, 0) :- node(Node).", "a rule cannot derive it"),
        ("{ chosen(Node) } :- node(Node).", "make no choice"),
        ("applies_to(llmv).", "a rule file applies to one of"),
        ("violation(a, Node) :- node(Other).", "unsafe"),
        ("violation(a, Node) :- node(Node)) .", "syntax error"),
    ],
)
def test_a_slip_in_rules_is_an_error_with_its_line(add, clause, cause):
    add(f"% first\n{clause}\n", "mine")
    for ran in (verify(loop("a")), solve(loop("a"))[0], command.declsched("rules")):
        assert ran.status == 2 and "rules/mine.lp:2" in ran.errors and cause in ran.errors


def test_the_stored_index_serves_only_for_the_text_that_it_was_made_from(add, tmp_path):
    add("")
    indexed = rule_index.rule_files()
    (stored,) = (tmp_path / "cache" / "declsched").iterdir()
    with mock.patch.object(rule_reading, "indexed", side_effect=AssertionError):
        forget()
        assert rule_index.rule_files() == indexed
    stored.write_bytes(stored.read_bytes()[:-9])
    forget()
    assert rule_index.rule_files() == indexed
    add(NO_MUL_IN_ENTRY)
    assert verify(loop("a")).rules == {"no-early-mul"}


def test_each_fast_form_is_tied_to_the_rules_as_they_are():
    stale = [name for name in fast_forms.listed() if not fast_forms.holds(name)]
    assert stale == [], "make sure that these still hold, and then run scripts/tie_fast_forms.py"
    assert not fast_forms.unencoded(frozenset(Dialect) - {Dialect.MIR})  # no search places its nodes
