"""Thorin and Mim: scopes, moves, renaming, call chains."""

import json
import re
from collections import Counter

import pytest
from hypothesis import given

from declsched.formats.mim.parser import ParsedProgram
from declsched.support import limits
from declsched.support.text import Source
from tests.kit.command import declsched, rewrite, solve, verify
from tests.kit.cps import Interpreter, tokens
from tests.kit.motion import verdicts
from tests.kit.outside import ROOT, shared
from tests.kit.problems import rngs

POWER, EARLY_CALL = ((ROOT / "examples" / name).read_text() for name in ("power.mim", "early-call.mim"))


def function(body, head="f (x y: Nat, c: Bool): Nat"):
    return f"plugin core;\nfun extern {head} =\n{body};\n"


def test_an_invariant_leaves_its_loop_with_its_comment():
    result = solve(POWER)[1].decode()
    assert (
        "    // The same on every trip.\n    let factor = %core.nat.add (base, bias);\n    con loop" in result
    )
    assert Interpreter(result).call("power", 2, 1, 4) == Interpreter(POWER).call("power", 2, 1, 4) == 81


def test_calls_in_the_wrong_order_are_named_and_exchanged():
    (violation,) = verify(EARLY_CALL).functions[1]["violations"]
    assert (violation["line"], violation["rule"]) == (
        11,
        "use-before-def",
    ) and "'once' is defined in 'again'" in violation["message"]
    ran, result = rewrite("repair", EARLY_CALL)
    assert [edit["kind"] for edit in ran.functions[1]["edits"]] == ["move-call"]
    assert Interpreter(result).call("fourth", 3) == 81


def test_a_move_that_would_capture_a_name_renames_it():
    text = function(
        "let t = %core.nat.add (x, 1);\ncon l (i: Nat) =\n  let t = %core.nat.mul (y, y);\n  con m () = l (%core.nat.add (i, t));\n  con e () = return i;\n  (e, m)#(%core.ncmp.l (i, 20)) ();\nl t"
    )
    result = solve(text)[1].decode()
    assert result.index("mul") < result.index("con l") and "t_1" in result
    assert Interpreter(result).call("f", 2, 3, 0) == Interpreter(text).call("f", 2, 3, 0) == 21


def test_a_let_in_a_sibling_takes_its_users_inside():
    text = function(
        "let v = %core.nat.mul (x, y);\ncon b () = return v;\ncon a () = (b, b)#(%core.ncmp.l (v, 3)) ();\ncon n () = return x;\n(n, a)#c ()"
    )
    result = solve(text)[1].decode()
    assert result.index("con a") < result.index("let v") < result.index("con b")
    assert [Interpreter(result).call("f", 2, 3, way) for way in (0, 1)] == [2, 6]


WAYS = [
    "con a () = return x",
    "con b () = return (%core.nat.add (x, 1))",
    "con n () = return y",
    "con rest () = (b, n)#(%core.ncmp.l (y, 5)) ()",
]
SQUARE = ["let x = %core.nat.add (x, 1)", "let x = %core.nat.mul (x, x)"]


@pytest.mark.parametrize(
    "body",
    [
        ";\n".join([*SQUARE, *WAYS, "(a, rest)#c ()"]),
        "(a, rest)#c () where\n" + ";\n".join(reversed([*SQUARE, *WAYS])) + ";\nend",
    ],
    ids=["ahead", "where"],
)
def test_copies_of_lets_that_hide_their_own_inputs(body, tmp_path):
    text = function(body)
    result = solve(text, "--clone")[1].decode()
    assert result.count("%core.nat.mul") == 2 and verdicts(text, result, tmp_path) == {"proved"}
    if "where" not in body:
        runs = [Interpreter(result).call("f", 2, *inputs) for inputs in ((3, 0), (7, 1), (3, 1))]
        assert runs == [9, 10, 3]


def test_a_copy_of_a_pattern_in_the_old_spelling():
    text = """.con .extern f [x: .Nat, c: .Idx 2, return: .Cn .Nat] = {
    .let (u, v) = (%core.nat.add (x, 1), x); // both
    .con a [] = { return u };
    .con b [] = { return v };
    .con n [] = { return x };
    .con rest [] = { (b, n)#c () };
    (a, rest)#c ()
};
"""
    result = solve(text, "--clone")[1].decode()
    assert re.search(r"\.let \(u_1, v_1\) = .*;\s+return [uv]_1", result) and verify(result).status == 0


def test_no_continuation_is_added_for_a_loop():
    text = function(
        "con l () =\n  let v = %core.nat.mul (x, y);\n  (l, l)#v ();\ncon n () = return x;\n(l, n)#c ()"
    )
    assert solve(text, "--unpin")[1] == solve(text)[1] != text.encode()


@pytest.mark.parametrize("value", ["%core.div.udiv (x, y)", "%mem.load (x, y)", "x y", "f (x, y)"])
def test_what_may_trap_or_has_effects_stays(value):
    text = function(f"con l () =\n  let v = {value};\n  (l, l)#v ();\nl ()")
    assert solve(text)[1].decode() == text


def test_nothing_sinks_into_a_closure():
    text = function(
        "let v = %core.nat.mul (x, y);\ncon body (i: Nat, next: Cn Nat) = next v;\n%affine.For (body, return)"
    )
    assert solve(text)[1].decode() == text


def test_ret_and_inline_continuations_are_blocks():
    text = function(
        "let v = %core.nat.mul (x, y);\nret r = f $ (x, y, c);\n(cn () = return r, cn () = return v)#c ()"
    )
    assert re.search(r"cn \(\) =\s+let v = %core.nat.mul \(x, y\);\s+return v\)", solve(text)[1].decode())


@pytest.mark.parametrize(
    ("body", "rule", "is_repaired"),
    [
        ("return z", "unbound-name", False),
        ("con a () = return v;\nlet v = x;\na ()", "outside-binder", True),
        ("a () where\n con b () = return x;\n con a () = b ();\nend", "outside-binder", True),
        ("con a (v: Nat) = return v;\ncon b (v: Nat) = return v;\nreturn v", "outside-binder", False),
        ("con a () = return x;\ncon a () = return y;\na ()", "redeclared", False),
        (
            "con a (v: Nat) = return v;\ncon dead () = return v1;\ncon b (v1: Nat) = a v1;\nb x",
            "outside-binder",
            False,
        ),
        ("con a (v: Nat) = return v;\na x;\nlet outside = v", "outside-binder", False),
        ("con extern g () = return x;\nreturn y", "open-extern", False),
        (
            "con j () = return v;\ncon a (v: Nat) = j ();\ncon b (w: Nat) = j ();\n(a, b)#c x",
            "use-before-def",
            False,
        ),
    ],
)
def test_each_fault_of_scope_is_named(body, rule, is_repaired):
    assert verify(function(body)).rules == {rule}
    ran, result = rewrite("repair", function(body))
    assert ran.status == (0 if is_repaired else 1)
    assert (result is not None and verify(result).status == 0) == is_repaired


def test_an_expression_has_to_be_utf_8_though_the_file_need_not():
    program = b"// caf\xe9\n" + POWER.encode()
    ran = declsched("where", "-", "--insert", "--expr", "(n, \udc90)", stdin=program)
    assert ran.status == 2 and "not valid UTF-8" in ran.errors
    ran = declsched("where", "-", "--insert", "--expr", "(n, /* → */ n)", stdin=program)
    assert ran.output.startswith(b"// caf\xe9\n") and "→".encode() in ran.output


def test_a_byte_that_no_encoding_defines_stays_in_its_comment():
    comment = b"// caf\xe9 \x90\n"
    assert solve(comment + POWER.encode())[1] == comment + solve(POWER)[1]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (function("return (x, y"), "3:8", "never closed"),
        (function("return (x]"), "3:10", "closes nothing"),
        (function("/* return x"), "3:1", "never closed"),
        (function("return x") + "and", "4:4", "a declaration, not the end"),
        (function("let = x;\nreturn x"), "3:5", "a name or a pattern"),
        (function("return " + "(" * (limits.MAX_TEXT_NESTING + 1)), "3:10008", "limit"),
    ],
)
def test_bad_text_is_refused_with_line_and_column(text, place, cause):
    ran = verify(text)
    assert ran.status == 2 and f"<stdin>:{place}:" in ran.errors and cause in ran.errors


def test_two_thousand_nested_continuations():
    opening = "".join(f"con k{level} (a{level}: Nat) =\n" for level in range(2000))
    closing = "".join(f";\nk{level} x" for level in reversed(range(2000)))
    result = solve(
        function(f"let v = %core.nat.mul (x, y);\n{opening}return v{closing}"), "--objective", "late"
    )[1]
    assert result.index(b"k1999") < result.index(b"let v") and verify(result).status == 0


@given(rng=rngs)
def test_a_damaged_program_is_never_our_fault(rng):
    words = rng.choice([POWER, EARLY_CALL]).split(" ")
    for _ in range(rng.randint(1, 2)):
        words[rng.randrange(len(words))] = rng.choice(["", *rng.sample(words, 2)])
    assert rewrite(rng.choice(["solve", "repair"]), " ".join(words), "--format", "mim")[0].status in (0, 1, 2)


# ---- The shared cases and corpus ----

CALLS = (
    "eta_f_1436234 (38:(.Idx 4294967296), eta_f_cps_cont_1436287)",
    "eta_f_1436134 (_1436318, eta_f_cps_cont_1436350)",
)


def case(name):
    return shared(f"mim/{name}").read_bytes()


def where(content, *options):
    return json.loads(declsched("where", "-", "--json", *options, stdin=content).output)


def test_the_seed_is_diagnosed_and_repaired():
    broken = case("cases/seed-broken.thorin")
    (violation,) = verify(broken).functions[2]["violations"]
    assert (
        violation["line"] == 16
        and "'_1436318' is defined in 'eta_f_cps_cont_1436287'" in violation["message"]
    )
    assert tokens(rewrite("repair", broken)[1]) == tokens(case("cases/seed-expected.thorin"))


@pytest.mark.parametrize("name", ["seed-intermediate", "seed-intermediate-verbatim"])
def test_the_second_call_has_one_place(name):
    answer = where(case(f"cases/{name}.thorin"), "--expr", CALLS[1])
    assert (
        answer["legal"] == [answer["best"]] == ["eta_f_cps_cont_1436287"]
        and "'_1436318'" in answer["reasons"]["main"]
    )


def test_inserting_both_calls_gives_the_program_that_returns_42():
    program = case("cases/seed-start.thorin")
    assert where(program, "--expr", CALLS[1])["legal"] == []
    for call in CALLS:
        program = declsched("where", "-", "--expr", call, "--insert", stdin=program).output
    assert tokens(program) == tokens(case("cases/seed-expected.thorin"))
    assert Interpreter(program).call("main", 0, 0, 0) == [0, 42]


def test_a_fragments_unbound_name_is_reported_not_guessed():
    assert verify(case("cases/seed-start-verbatim.thorin")).rules == {"unbound-name"}


@pytest.mark.parametrize("name", ["loop-invariant", "one-branch", "two-siblings", "mutual-recursion"])
def test_each_case_is_scheduled_as_expected(name):
    expected = tokens(case(f"cases/{name}.expected.mim"))
    assert tokens(solve(case(f"cases/{name}.mim"), "--objective", "work,late")[1]) == expected
    modules = [word.lstrip("%") for word in expected if word != "extern"]
    assert [
        word for word in tokens(solve(case(f"cases/modules/{name}.mim"))[1]) if word != "extern"
    ] == modules


@pytest.mark.parametrize(
    ("name", "question", "legal", "best"),
    [
        ("cases/loop-invariant", "--node scale", "repeat head step", "repeat"),
        ("cases/loop-invariant", "--node acc2", "head step", "step"),
        ("cases/loop-invariant", "--node more", "head", "head"),
        ("cases/one-branch", "--node square", "pick yes", "yes"),
        ("cases/two-siblings", "--node shared", "route fork", "fork"),
        ("cases/two-siblings", "--node l", "route fork left", "left"),
        ("cases/mutual-recursion", "--node stride", "bounce ping ping_on pong", "bounce"),
        ("cases/mutual-recursion", "--node i2", "ping ping_on", "ping_on"),
        ("cases/loop-invariant", "--expr %core.nat.add(a,n)", "repeat head step done", "repeat"),
        ("cases/loop-invariant", "--expr %core.nat.add(i,a)", "head step done", "head"),
        ("cases/loop-invariant", "--expr %core.nat.add(i,a) --used-in step --used-in done", "head", "head"),
        ("cases/mutual-recursion", "--expr %core.nat.add(i,j)", "pong", "pong"),
        ("cases/outside-binder", "--expr %core.nat.add(doubled,x) --used-in skip", "", None),
        ("bugs/3-closed-loop", "--node k2", "spin", "spin"),
        ("bugs/4-written-inside", "--expr %core.nat.add(i,r)", "finish", "finish"),
    ],
)
def test_where_gives_the_listed_answers(name, question, legal, best):
    answer = where(case(f"{name}.mim"), *question.split())
    assert (answer["legal"], answer["best"]) == (legal.split(), best)


def test_an_insertion_nests_a_continuation_where_its_names_are():
    result = declsched(
        "where", "-", "--expr", "%core.nat.add (i, j)", "--insert", stdin=case("cases/mutual-recursion.mim")
    ).output
    assert verify(result).status == 0 and b"and" not in result.partition(b"fun ")[2] and b"let new1" in result


def test_the_reported_bugs_get_their_answers():
    for name in ("1-call-chain", "5-where-order"):
        assert tokens(rewrite("repair", case(f"bugs/{name}.mim"))[1]) == tokens(
            case(f"bugs/{name}.expected.mim")
        )
    for name in ("2-guarded-division", "3-closed-loop", "4-written-inside"):
        assert solve(case(f"bugs/{name}.mim"))[1] == case(f"bugs/{name}.mim")
    assert rewrite("repair", case("cases/outside-binder.mim"))[0].functions[1]["status"] == "infeasible"


def expression_graph(text):
    """Each use with what it resolves to, known by that binder's own words and not by its name or place."""
    program = ParsedProgram(Source(text))
    numbered = {use.token: use for use in program.uses}

    def words(binding):
        owner = binding and binding.owner
        span = range(owner.value, owner.end) if hasattr(owner, "value") else ()
        return tuple(program.tokens[at].text for at in span if at not in numbered) or (
            binding and re.sub(r"_\d$", "", binding.name)
        )

    return Counter(words(use.binding) for use in program.uses)


def test_the_corpus_is_solved_and_keeps_its_meaning(tmp_path):
    faulty = {
        "error__annex": 2,
        "error__double_extern_lam": 3,
        "autodiff__multiply_autodiff_cond_eval_b": 6,
        "backend__ad__gmm_compiled": 6,
    }
    paths, changed, empty = sorted(shared("mim/corpus").glob("*/*")), 0, 0
    assert len(paths) == 100
    for path in paths:
        ran = verify(path.read_bytes(), "--format", "mim")
        if not ran.functions:  # only declarations, so there is nothing to judge
            assert ran.status == 2, path.name
            empty += 1
            continue
        lines = [violation["line"] for each in ran.functions for violation in each["violations"]]
        assert (ran.status, min(lines, default=None)) == (int(path.stem in faulty), faulty.get(path.stem)), (
            path.name
        )
        result = None if lines else solve(path.read_bytes(), "--format", "mim", "--objective", "work,late")[1]
        if not lines and result != path.read_bytes():
            changed += 1
            assert verify(result, "--against", path).status == 0, path.name
            assert expression_graph(result) == expression_graph(path.read_bytes()), path.name
    assert changed > 0 and empty == 2
