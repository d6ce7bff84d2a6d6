"""`declsched bench`."""

import csv
import json
import shlex
import shutil
import subprocess
import sys
import time
from html.parser import HTMLParser

import psutil
import pytest
from hypothesis import assume, given

from declsched import formats
from declsched.bench import methods, store
from declsched.generators import families
from declsched.ir.model import Objective
from declsched.search.goal import Goal
from tests.kit.command import as_bytes, declsched, sched, solve
from tests.kit.oracle import Oracle
from tests.kit.outside import ROOT, missing, shared, verdicts
from tests.kit.problems import random_problem, rngs

EXAMPLES = ROOT / "examples"
GOAL = Goal((Objective.WORK, Objective.FALLTHROUGH))


def rows_in(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def untimed(folder):
    return [row | {"seconds": None, "mebibytes": None} for row in rows_in(folder)]


def bench(folder, *arguments, status=0):
    ran = declsched("bench", "-o", folder, *arguments)
    assert ran.status == status, ran.errors
    return {row["method"]: row for row in rows_in(folder)}


def python(name, script):
    return "--scheduler", f"{name}={shlex.join([sys.executable, '-c', script])}"


def tried(function, method):
    *_, row = methods.run(methods.Measurement(function, method, GOAL))
    return row


def test_each_method_gets_its_cost_and_its_gap(tmp_path):
    sink = f"sink={shlex.join([sys.executable, str(EXAMPLES / 'sink.py')])}"
    rows = bench(tmp_path, EXAMPLES / "blur.spvasm", "--solver", "clingo,z3", "--scheduler", sink)
    assert {name: row["status"] for name, row in rows.items() if row["status"] != "valid"} == {
        "clingo": "optimal",
        "z3": "optimal",
    }
    work = {name: row["cost"]["work"] for name, row in rows.items()}
    assert (
        work["clingo"] == work["z3"] == work["click-frequency"] == 159
        and work["given"] == work["rpo"] == 192.5
    )
    assert work["sink"] == 192.5 - 1.5 and rows["sink"]["gap"]["work"] == pytest.approx(
        work["sink"] / 159 - 1
    )
    (table,) = [row for row in csv.DictReader((tmp_path / "results.csv").open()) if row["method"] == "given"]
    assert float(table["gap_work"]) == pytest.approx(192.5 / 159 - 1)
    assert json.loads((tmp_path / "run.json").read_text())["machines"][0]["versions"]["clingo"]


@given(rng=rngs)
def test_baselines_are_valid_and_none_beats_brute_force(rng):
    problem = random_problem(rng)
    best, (function,) = (
        Oracle(problem).best(["work", "fallthrough"]),
        formats.read(as_bytes(problem)).functions,
    )
    assume(best)
    rows = {method: tried(function, method) for method in (*methods.PLACEMENTS, *methods.LAYOUTS)}
    for row in rows.values():
        assert (
            row["status"] == "valid"
            and row["cost"]["work"] >= best[0]
            and row["cost"]["fallthrough"] >= best[1] - 1e-9
        )
    if not any("writes" in node.get("effects", ()) for node in problem["nodes"]):
        assert rows["click-frequency"]["cost"]["work"] == best[0]


def test_chains_run_through_the_body_of_an_even_if():
    (function,) = formats.read(
        sched("p = param() pin=a\nblock a -> c, b\nblock c\nblock b -> c").encode()
    ).functions
    assert tried(function, "chains")["cost"]["fallthrough"] == 0.5


def test_loop_depth_hoists_out_of_a_cold_loop_and_chains_follow_the_hot_way():
    text = sched(
        "p = param() pin=top\nx = mul(p)\nu = use(x) pin=loop\nblock top -> end, loop weights=99,1\nblock end\nblock loop -> loop, end"
    )
    (function,) = formats.read(text.encode()).functions
    cost = {
        method: tried(function, method)["cost"]
        for method in ("click-depth", "click-frequency", "early", "rpo", "chains")
    }
    assert [cost[method]["work"] for method in ("click-depth", "early", "click-frequency")] == [2.1, 2.1, 1.2]
    assert (cost["rpo"]["fallthrough"], cost["chains"]["fallthrough"]) == (1.08, 0.11)


def test_baselines_are_valid_on_real_traces_and_shaders():
    paths = [
        *shared("v8/real").glob("*.json"),
        *[row["path"] for row in verdicts("spirv/corpus") if row["verdict"] == "valid"][::6],
    ]
    functions = [each for path in paths for each in formats.read(path.read_bytes()).functions[:1]]
    statuses = [
        tried(function, method)["status"]
        for function in functions
        for method in ("early", "click-depth", "rpo", "chains")
    ]
    assert len(functions) > 10 and set(statuses) == {"valid"}


@pytest.mark.parametrize("family", families.NAMES)
def test_a_family_is_seeded_scales_and_is_solved(family):
    small, again, other, large = (
        families.generate(family, *each) for each in ((80, 1), (80, 1), (80, 2), (2000, 1))
    )
    assert small == again != other and 1600 < len(json.loads(large)["functions"][0]["nodes"]) < 2500
    ran, result = solve(small)
    assert ran.functions[0]["status"] == "optimal" and not ran.functions[0]["warnings"]
    assert Oracle(json.loads(result)["functions"][0]).is_valid()


def test_a_scheduler_that_fails_or_cheats_is_a_row(tmp_path):
    read = "import json, sys; p = json.load(sys.stdin); f = p['functions'][0]\n"
    write = "\nprint(json.dumps(p))"
    scripts = {
        "crashes": "raise SystemExit('no luck')",
        "hangs": f"import subprocess, sys; subprocess.run([sys.executable, '-c', 'import time; time.sleep(99)', {str(tmp_path)!r}])",
        "swells": "import time; big = b'x' * 2**29; time.sleep(99)",
        "babbles": "print('hello')",
        "forgets": f"{read}f['blocks'][2]['nodes'].pop(0){write}",
        "unpins": f"{read}[n.pop('pin', 0) for n in f['nodes']]; f['blocks'][0]['nodes'][3:3] = [f['blocks'][2]['nodes'].pop(0) for _ in 'ab']{write}",
        "discounts": f"{read}[n.update(cost=0) for n in f['nodes']]{write}",
    }
    options = [word for each in scripts.items() for word in python(*each)]
    rows = bench(
        tmp_path,
        EXAMPLES / "checksum.ll",
        "--baseline",
        "given",
        "--time-limit",
        6,
        "--memory-limit",
        400,
        *options,
    )
    statuses = ["crash", "timeout", "out-of-memory", "invalid", "invalid", "invalid", "valid"]
    assert [rows[name]["status"] for name in scripts] == statuses
    assert "no luck" in rows["crashes"]["message"] and "[pinned]" in rows["unpins"]["message"]
    assert rows["discounts"]["cost"] == rows["given"]["cost"]
    left = [
        each
        for each in psutil.process_iter(["cmdline"])
        if (each.info["cmdline"] or [""])[-1] == str(tmp_path)
    ]
    assert left == []


def test_a_bad_file_is_a_row_until_it_is_mended(tmp_path):
    (inputs := tmp_path / "in").mkdir()
    (inputs / "bad.sched").write_text("declsched 1\nwhat")
    shutil.copy(EXAMPLES / "power.mim", inputs)
    arguments = inputs / "results", inputs, "--baseline", "none"
    rows = bench(*arguments, status=2)
    assert (rows[None]["status"], rows["clingo"]["status"]) == (
        "bad-input",
        "optimal",
    ) and "bad.sched:2" in rows[None]["message"]
    for text in ("x = f()", "x = f() cost=5"):
        (inputs / "bad.sched").write_text(sched(f"block b\n{text}"))
        assert None not in bench(*arguments)
    versions = {
        row["cost"]["work"]: row.get("outdated")
        for row in rows_in(inputs / "results")
        if row["function"] == "f"
    }
    assert (
        versions == {1: True, 5: None}
        and (inputs / "results/results.csv").read_text().count("bad.sched") == 1
    )


def test_a_killed_run_resumes_to_the_same_rows(tmp_path):
    arguments = [EXAMPLES / "checksum.ll", "--family", "loop-nests,irreducible,call-chains", "--sizes", "20"]
    arguments += ["--jobs", "1"]
    bench(tmp_path / "whole", *arguments)
    results = tmp_path / "cut/results.jsonl"
    with subprocess.Popen(
        [sys.executable, "-m", "declsched", "bench", "-o", results.parent, *arguments], cwd=ROOT
    ) as process:
        while process.poll() is None and not (results.exists() and results.read_text().count("\n") >= 15):
            time.sleep(0.01)
        process.kill()
    done = rows_in(results.parent)[:-1]
    results.write_bytes(results.read_bytes()[:-30])
    assert 10 < len(done) < len(rows_in(tmp_path / "whole")) - 1
    bench(results.parent, *arguments)
    assert untimed(results.parent) == untimed(tmp_path / "whole")
    assert {row["seconds"] for row in done} <= {row["seconds"] for row in rows_in(results.parent)}


def test_a_cluster_gives_the_same_rows(tmp_path):
    try:
        from distributed import LocalCluster
    except ImportError:
        missing("Dask is not installed")
    arguments = "--family", "loop-nests", "--sizes", "40", "--baseline", "late", "--scheduler", "same=cat"
    with LocalCluster(
        host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address=None, local_directory=tmp_path
    ) as cluster:
        assert (
            bench(tmp_path / "far", *arguments, "--cluster", cluster.scheduler_address)["same"]["status"]
            == "valid"
        )
    bench(tmp_path / "near", *arguments)
    assert untimed(tmp_path / "far") == untimed(tmp_path / "near")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_names_stay_text_and_the_page_stands_alone(tmp_path):
    names = ["=1+1", '<script>alert("x")</script>', "@SUM(1)", "\x1b[31m"]
    functions = [{"name": name, "blocks": [{"id": "b"}], "nodes": [{"id": "x"}]} for name in names]
    (tmp_path / "in.json").write_text(json.dumps({"declsched": 1, "functions": functions}))
    shutil.copy(tmp_path / "in.json", tmp_path / "$<i>$.json")
    bench(tmp_path / "out", *tmp_path.glob("*.json"), "--baseline", "late")
    assert {row["function"] for row in rows_in(tmp_path / "out")} == set(names)
    cells = {row["function"] for row in csv.DictReader((tmp_path / "out/results.csv").open())}
    assert cells == {"'=1+1", names[1], "'@SUM(1)", "\\x1b[31m"}
    page = Page((tmp_path / "out/report.html").read_text())
    assert {*names[:3], "Cactus plot", "Growth, by method", "Gap to the optimum: work"} <= set(page.texts)
    assert not page.tags & {"script", "i"} and all(link.startswith("#") for link in page.links)
    captions = [text for text in page.texts if text.startswith("plots/")]
    assert (
        sorted(tmp_path.glob("out/plots/*.pdf")) == sorted(tmp_path / "out" / name for name in captions) != []
    )
    for name in captions:
        paper = (tmp_path / "out" / name).read_bytes()
        assert paper.startswith(b"%PDF") and b"/Type3" not in paper
        assert (tmp_path / "out" / name).with_suffix(".svg").read_text().startswith("<svg")


def test_results_of_format_version_1_open_whole(tmp_path):
    shutil.copytree(ROOT / "tests/stored/bench-1", tmp_path, dirs_exist_ok=True)
    stored = rows_in(tmp_path)
    ran = declsched("bench", "-o", tmp_path)
    assert ran.status == 0 and rows_in(tmp_path) == stored and "+10.13 %" in ran.text
    assert len((tmp_path / "results.csv").read_text().splitlines()) == len(stored) + 1


def test_unpin_and_clone_are_recorded_beside_stored_results(tmp_path):
    shutil.copytree(ROOT / "tests/stored/bench-1", tmp_path / "out")
    stored = rows_in(tmp_path / "out")
    (path := tmp_path / "in.sched").write_text(
        sched(
            "block top -> a, b, end\nx = mul() cost=9\nr = load() pinned effects=reads cost=9\n"
            "block a\nu = use(x, r) pinned cost=0\nblock b\nv = use(x) pinned cost=0\nblock end"
        )
    )
    for options in (["--unpin"], ["--unpin", "--clone"]):
        bench(tmp_path / "out", path, "--baseline", "given", "--objective", "work", *options)
    rows = rows_in(tmp_path / "out")
    assert [row for row in rows if "unpin" not in row] == stored
    assert {
        (row["method"], row.get("clone")): round(row["cost"]["work"], 6) for row in rows if row.get("unpin")
    } == {
        ("clingo", None): 12,
        ("given", None): 18,
        ("clingo", True): 9,
        ("given", True): 18,
    }


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda text: text, ["--time-limit", 3], "--time-limit 10"),
        (lambda text: "{oops\n" + text, [], "results.jsonl:1: this is not JSON"),
        (lambda text: text.replace('"declsched": 1', '"declsched": 2'), [], "needs a newer declsched"),
        (lambda text: text.replace('"work": 79', '"work": "79"'), [], '"cost" of this row'),
        (lambda text: text, ["--baseline", "clik"], "no baseline 'clik'"),
        (lambda text: text, ["--scheduler", "late=cat"], "is taken"),
        (lambda text: text, ["--scheduler", "mine=./absent"], "no program"),
        (lambda text: text, ["--family", "all", "--sizes", "1e3"], "whole numbers"),
    ],
)
def test_what_cannot_be_resumed_is_refused_and_nothing_is_lost(change, options, cause, tmp_path):
    shutil.copytree(ROOT / "tests/stored/bench-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "results.jsonl").write_text(text := change((tmp_path / "results.jsonl").read_text()))
    ran = declsched("bench", EXAMPLES / "power.mim", "-o", tmp_path, *options)
    assert (ran.status, (tmp_path / "results.jsonl").read_text()) == (2, text) and cause in ran.errors


def test_a_folder_that_is_in_use_or_not_ours_is_left_alone(tmp_path):
    with store.opened(tmp_path):
        assert "another run" in declsched("bench", EXAMPLES, "-o", tmp_path).errors
    (tmp_path / "report.html").write_text("mine")
    assert (
        declsched("bench", EXAMPLES, "-o", tmp_path).status == 2
        and (tmp_path / "report.html").read_text() == "mine"
    )
