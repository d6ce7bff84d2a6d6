"""JSON and .sched: what they accept, what they refuse, and what they keep."""

import codecs
import json

import clingo
import jsonschema
import pytest
from hypothesis import given, strategies

from declsched.checking import rulebook
from declsched.support import limits
from tests.kit.command import as_bytes, declsched, sched, solve, verify
from tests.kit.outside import ROOT
from tests.kit.problems import random_problem, rngs, with_schedule

SCHEMA = json.loads((ROOT / "docs/problem.schema.json").read_text())
SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


def exported(content, form):
    ran = declsched("export", "-", "--to", form, stdin=content)
    assert ran.status == 0, ran.errors
    return ran.output


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    "name", ["dot-product.sched", "dot-product.json", "blur.spvasm", "power.mim", "checksum.ll"]
)
def test_a_file_reads_and_is_written_as_it_was_saved(name, saving):
    text, save = (ROOT / "examples" / name).read_text(), SAVINGS[saving]
    clean, clean_result = solve(text)
    ran, result = solve(save(text))
    assert [(each["status"], each["cost"], each["edits"]) for each in ran.functions] == [
        (each["status"], each["cost"], each["edits"]) for each in clean.functions
    ]
    assert result == save(clean_result.decode())


@given(rng=rngs, is_scheduled=strategies.booleans())
def test_json_and_sched_say_the_same(rng, is_scheduled):
    function = random_problem(rng)
    function = with_schedule(function, rng) if is_scheduled else function
    direct, through_text = (
        json.loads(exported(each, "json")) for each in (function, exported(function, "sched"))
    )
    jsonschema.validate(direct, SCHEMA)
    for problem in (direct, through_text):
        problem["functions"][0]["nodes"].sort(key=lambda node: node["id"])
    assert direct == through_text


@pytest.mark.parametrize(
    "name", ["значение", "値 1", 'a"). violation(1,1). %', "\x1b[31m", "x\ny", "", "{0}", "#", "\ud800"]
)
def test_a_name_stays_text(name):
    nodes = [{"id": "use", "inputs": [name], "op": f"op {name}"}, {"id": name}]
    function = {"name": name, "blocks": [{"id": name, "nodes": ["use", name]}], "nodes": nodes}
    assert json.loads(exported(exported(function, "sched"), "json"))["functions"] == [function]
    assert all(line.isprintable() for line in declsched("verify", "-", stdin=function).text.splitlines())
    control = clingo.Control(["--warn=none"])
    control.add(rulebook.rule_text(rulebook.files_for(())) + exported(function, "facts").decode())
    control.ground()
    assert [str(atom.symbol) for atom in control.symbolic_atoms.by_signature("violation", 2)] == [
        'violation("use-before-def",early_use(1,2,0))'
    ]


def test_json_keeps_comments_spelling_and_foreign_keys():
    text = """// by hand
{"declsched": 1, "functions": [{"origin": {"pass": [1.50]},
  "blocks": [ {"id": "a", "succs": ["b"], "nodes": [], "freq": 1e0},  /* hot: */
              {"id":"b","succs":["b"],"nodes":["k","u"]} ],
  "nodes": [{"id": "k"}, {"id": "u", "inputs": ["k"], "pin": "b"}]}]}"""
    ran, result = solve(text)
    assert result.decode() == text.replace('"nodes": []', '"nodes": ["k"]').replace('["k","u"]', '["u"]')
    assert [(each["rule"], each["line"]) for each in ran.functions[0]["warnings"]] == [("unknown-key", 2)]


def test_sched_comments_move_with_their_lines():
    moved = "  # why\n  k = f()  # what\n"
    assert solve(sched(f"block a -> b\nblock b -> b\n{moved}  u = g(k) pinned"))[1].decode() == sched(
        f"block a -> b\n{moved}block b -> b\n  u = g(k) pinned"
    )


def problem(blocks='{"id": "a"}', nodes=""):
    return f'{{"declsched": 1, "functions": [{{\n"blocks": [{blocks}],\n"nodes": [{nodes}]}}]}}'


def nested_loops(depth):
    heads = [
        {"id": f"h{level}", "succs": [f"h{level + 1}" if level + 1 < depth else f"t{level}"]}
        for level in range(depth)
    ]
    tails = [
        {"id": f"t{level}", "succs": [f"h{level}", f"t{level - 1}"][: 1 + (level > 0)]}
        for level in range(depth)
    ]
    return {"blocks": heads + tails}


BAD_INPUTS = [
    ("", 1, "empty"),
    ("\x00\x01\x02", 1, "NUL"),
    (problem()[:-9], 3, "cut short"),
    (problem().replace("1", "2"), 1, "newer declsched"),
    ('{"functions": []}', 1, "not a declsched problem"),
    (problem(""), 1, "no blocks"),
    (problem('{"id": "a", "succs": ["aa"]}'), 2, "no block 'aa' in this function; did you mean 'a'"),
    (problem('{"id": "a"}, {"id": "a"}'), 2, "duplicate id"),
    (problem('{"id": "a", "id": "b"}'), 2, "duplicate key"),
    (problem('{"id": 1}'), 2, "has to be a string"),
    (problem('{"id": "a", "succ": []}'), 2, 'did you mean "succs"'),
    (problem('{"id": "a", "succs": ["a"], "weights": [-1]}'), 2, "negative"),
    (problem('{"id": "a", "weights": [1]}'), 2, "1 weights"),
    (problem('{"id": "a", "freq": NaN}'), 2, "finite"),
    (problem('{"id": "a", "freq": true}'), 2, "number"),
    (problem('{"id": "a", "freq": 1e999999999}'), 2, "limit"),
    (problem('{"id": "a", "freq": ' + "9" * 5000 + "}"), 2, "limit"),
    (problem('{"id": "a", "continue": "a"}'), 2, '"merge"'),
    (problem(nodes='{"id": "x", "inputs": ["y"]}'), 3, "no node 'y'"),
    (problem(nodes='{"id": "x", "effects": ["writes"]}'), 3, '"pin" or a "below"'),
    (problem(nodes='{"id": "x", "pin": "a", "effects": [["io"]]}'), 3, "no effect"),
    (problem(nodes='{"id": "x", "phi": {}}'), 3, '"pin"'),
    (problem(nodes="[" * 100_000), 3, "nested more than 100"),
    (nested_loops(limits.MAX_NESTING + 1), 1, "nested more than 1023"),
    ("declsched 2\nfunction f\nblock a\n", 1, "newer declsched"),
    ("declsched 1\nblock a\n", 2, "function NAME"),
    (sched("block a -> b"), 3, "no block 'b'"),
    (sched("block a\nx = f(y"), 4, "expected ',' or ')'"),
    (sched('block a\nx = "f'), 4, "never closed"),
    (sched("block a\nx = f() cots=1"), 4, "did you mean 'cost'"),
    (sched("block a freq=-1"), 3, "negative"),
    (sched("block a freq=often"), 3, "a number"),
    (sched("x = f() pinned\nblock a"), 3, "pin=BLOCK"),
]


@pytest.mark.parametrize(("content", "line", "cause"), BAD_INPUTS, ids=[case[2] for case in BAD_INPUTS])
def test_bad_input_names_file_line_and_cause_and_leaves_the_output(content, line, cause, tmp_path):
    path, out = tmp_path / "in.JSON", tmp_path / "out"
    path.write_bytes(as_bytes(content))
    out.write_text("precious")
    ran = declsched("solve", path, "-o", out)
    assert ran.status == 2 and ran.errors.startswith(f"error: {path}:{line}:") and cause in ran.errors
    assert out.read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def test_a_problem_with_no_schedule_cannot_be_verified():
    ran = verify(problem(nodes='{"id": "x"}'))
    assert ran.status == 2 and "no schedule" in ran.errors


@given(
    rng=rngs, name=strategies.sampled_from(["dot-product.sched", "dot-product.json", "split-header.spvasm"])
)
def test_a_damaged_file_is_never_our_fault(rng, name):
    words = (ROOT / "examples" / name).read_text().split(" ")
    for _ in range(rng.randint(1, 3)):
        words[rng.randrange(len(words))] = rng.choice(["", *rng.sample(words, 2)])
    assert solve(" ".join(words))[0].status in (0, 1, 2)
