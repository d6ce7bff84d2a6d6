"""SARIF stays within the limits of GitHub's code scanning, and says what it left out."""

import json

from declsched.checking import rulebook
from declsched.ir.model import Status
from declsched.report import sarif
from declsched.report.gate import Gate
from declsched.report.results import FileReport, FunctionReport, Remark


def function(name, violations=(), warnings=()):
    status = Status.INVALID if violations else Status.UNKNOWN
    return FunctionReport(name, status, list(violations), list(warnings), {}, [], None)


def run_of(*functions):
    text, cut = sarif.dump([FileReport("a.ll", functions=list(functions))], Gate(judged=1))
    assert len(text) < 10_000_000
    (run,) = json.loads(text)["runs"]
    notes = [note["message"]["text"] for note in run["invocations"][0]["toolExecutionNotifications"]]
    assert notes == ([] if cut is None else [cut])
    return run, cut


def names(run):
    return [result["locations"][0]["logicalLocations"][0]["name"] for result in run["results"]]


def test_what_is_new_and_wrong_survives_a_cut():
    fault = Remark("speculated", "it may trap", 1)
    known = function("known", [Remark("speculated", "it may trap", 1, is_known=True)])
    rewrites = function("rewrite", warnings=[Remark("unjudged-rewrite", "other code", 1)] * 5000)
    doubt = function("doubt", warnings=[Remark("unjudged-move", "it may overlap", 1)])
    run, cut = run_of(known, rewrites, doubt, function("wrong", [fault]))
    assert names(run) == ["rewrite"] * 4998 + ["doubt", "wrong"]
    assert "5,000 most important of 5,003 results, and leaves out 1 error" in cut
    run, _ = run_of(function("noisy", [fault] * 5000), function("last", [fault]))
    assert names(run)[-2:] == ["noisy", "last"]


def test_long_results_are_cut_by_their_size():
    notes = (Remark("", "x" * 5000, 2),) * 120
    run, cut = run_of(function("f", [Remark("speculated", "long", 1, notes=notes)] * 50))
    assert 0 < len(run["results"]) < 50 and cut
    first = run["results"][0]
    assert len(first["relatedLocations"]) == 99 and "21 more places" in first["message"]["text"]


def test_each_rule_has_the_texts_that_github_asks_for():
    run, cut = run_of(function("f", [Remark(name, "text", 1) for name in (*rulebook.rules(), "my-own")]))
    assert cut is None and "baselineState" not in run["results"][0]
    for rule in run["tool"]["driver"]["rules"]:
        assert rule["help"]["text"] and rule["shortDescription"]["text"]
        assert 0 < len(rule["fullDescription"]["text"]) <= 1000
