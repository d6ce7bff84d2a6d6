"""The API inside someone else's program: its threads, its pools, its pickles."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import declsched
from tests.kit.outside import ROOT

EXAMPLES = ROOT / "examples"
BROKEN = EXAMPLES / "split-header.spvasm"


def repaired(_=None):
    return declsched.repair(BROKEN, time_limit=600)


def told(result):
    return result.functions, str(result), result.to_bytes()


def test_repair_from_four_threads():
    expected = told(repaired())
    with ThreadPoolExecutor(4) as pool:
        assert [told(each) for each in pool.map(repaired, range(12))] == [expected] * 12


@pytest.mark.parametrize("solver", ["clingo", "z3"])
def test_solve_from_four_threads(solver):
    def cost(_):
        return declsched.solve(EXAMPLES / "checksum.ll", solver=solver).functions[0].cost["work"].after

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cost, range(8))) == [79] * 8


def test_compare_from_four_threads_which_share_their_programs():
    names = [("brighten.ll", "brighten.licm.ll"), ("queue.spvasm", "queue.code-sink.spvasm")]
    pairs = [[declsched.load(EXAMPLES / name) for name in pair] for pair in names]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: declsched.compare(*pair), pairs * 4))
    assert [each.functions[0].verdict for each in pickle.loads(pickle.dumps(results))] == [
        "proved",
        "wrong",
    ] * 4


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_repair_in_a_pool_of_processes():
    with multiprocessing.Pool(2) as pool:
        assert [told(each) for each in pool.map(repaired, range(4))] == [told(repaired())] * 4


def test_a_script_with_threads_needs_no_main_guard_and_hears_nothing(tmp_path):
    (script := tmp_path / "script.py").write_text(
        f"import sys, threading; sys.path.insert(0, {str(ROOT)!r}); import declsched\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        f"print(declsched.repair({str(BROKEN)!r}, time_limit=600).ok)\n"
    )
    done = subprocess.run(
        [sys.executable, "-W", "error::ResourceWarning", script], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("True\n", "")


@pytest.mark.parametrize(
    "name", ["blur.spvasm", "checksum.ll", "dot-product.json", "dot-product.sched", "power.mim"]
)
def test_a_result_and_a_program_can_be_pickled(name):
    program = declsched.load(EXAMPLES / name)
    result = declsched.solve(program)
    assert told(pickle.loads(pickle.dumps(result))) == told(result)
    assert told(declsched.solve(pickle.loads(pickle.dumps(program)))) == told(result)


def test_a_deeply_nested_program_can_be_pickled():
    text = "fun extern f (n: Nat): Nat = return " + "(" * 1000 + "n" + ", n)#0_2" * 1000 + ";"
    result = declsched.solve(text.encode())
    assert told(pickle.loads(pickle.dumps(result))) == told(result)


def test_an_error_keeps_its_place_when_pickled():
    with pytest.raises(declsched.InputError) as caught:
        declsched.load(b"declsched 1\nwhat", name="in.sched")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.line, error.cause) == ("in.sched", 2, caught.value.cause)
