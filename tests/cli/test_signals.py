"""However a command is stopped, it ends, keeps what it has, and leaves no tool and no temporary file."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from declsched import load
from declsched.hunting.reducer import size_of
from tests.kit import outside
from tests.kit.waiting import wait_for_the_end_of, wait_until

CHECKSUM = outside.ROOT / "examples/checksum.ll"
# It crashes on a phi, and stalls as soon as the shell command in $STALL succeeds.
TOOL = """eval "$STALL" && { echo $$ > pid.new; mv pid.new pid; exec sleep 600; }
grep -q phi "$1" && kill -ABRT $$; cat "$1"
"""
RUN = ["sh tool.sh {in}", "--time-limit", "600", "-o", "out"]
HUNT = ["hunt", "--format", "llvm", "-j1", "--run", *RUN]


def heed_signals():
    """A job in the background ignores some."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(folder, arguments, stall="true", **options):
    (folder / "tmp").mkdir()
    (folder / "tool.sh").write_text(TOOL)
    environment = os.environ | {
        "TMPDIR": str(folder / "tmp"),
        "STALL": stall,
        "PYTHONPATH": str(outside.ROOT),
    }
    options = {"preexec_fn": heed_signals, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL} | options
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def stop_at_the_stall(folder, process, number):
    wait_until((folder / "pid").exists)
    process.send_signal(number)
    assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    wait_for_the_end_of((folder / "pid").read_text())
    wait_until(lambda: not list((folder / "tmp").iterdir()))
    assert b"Traceback" not in process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_reduce_has_its_best_case_on_disk(tmp_path, number):
    has_shrunk = f"test -e out && ! cmp -s out {CHECKSUM}"
    with started(tmp_path, ["-m", "declsched", "reduce", CHECKSUM, "--run", *RUN], has_shrunk) as process:
        stop_at_the_stall(tmp_path, process, number)
    best = load(tmp_path / "out", format="llvm")
    assert b"phi" in best.to_bytes() and size_of(best) < size_of(load(CHECKSUM))


@pytest.mark.parametrize(
    ("arguments", "number"),
    [
        (HUNT, signal.SIGHUP),
        (HUNT, signal.SIGKILL),
        (
            ["bench", CHECKSUM, "--solver", "none", "--baseline", "none", "-j1", "--scheduler", *RUN],
            signal.SIGKILL,
        ),
    ],
)
def test_nothing_is_left(tmp_path, arguments, number):
    with started(tmp_path, ["-m", "declsched", *arguments]) as process:
        stop_at_the_stall(tmp_path, process, number)


def test_a_tool_on_a_cluster_ends_with_its_client(tmp_path):
    try:
        from distributed import LocalCluster
    except ImportError:
        outside.missing("Dask is not installed")
    with LocalCluster(
        host="127.0.0.1", n_workers=1, threads_per_worker=1, dashboard_address=None, local_directory=tmp_path
    ) as cluster:
        for number in (signal.SIGINT, signal.SIGKILL):
            (folder := tmp_path / number.name).mkdir()
            tool = f"sh -c 'cd {folder}; STALL=true exec sh tool.sh'"
            arguments = ["-m", "declsched", *HUNT[:5], tool, *RUN[1:], "--cluster", cluster.scheduler_address]
            with started(folder, arguments) as process:
                stop_at_the_stall(folder, process, number)


# Each stands in for a command, and gets a Ctrl-C where Python alone would lose it.
PLACES = {
    "a finaliser": """
class Finalised:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(600)
Finalised()
try:
    time.sleep(600)
finally:
    open("unwound", "w")
""",
    "native code": """
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
open("unwound", "w")
hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
""",
    "a handler that goes on": """
try:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
except KeyboardInterrupt:
    open("unwound", "w")
""",
    "z3": """
from declsched.engines.backend import Deadline
from declsched.engines.smt import driver
from types import SimpleNamespace
factors = "(declare-const a (_ BitVec 64)) (declare-const b (_ BitVec 64))"
hard = factors + "(assert (distinct (bvurem a b) (bvsub a (bvmul b (bvudiv a b)))))"
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    driver.best_model(SimpleNamespace(soft={}, text=lambda: hard), Deadline())
except KeyboardInterrupt:
    open("unwound", "w")
    raise
""",
}


@pytest.mark.parametrize("place", PLACES)
def test_ctrl_c_is_never_lost(tmp_path, place):
    script = f"""import hashlib, os, signal, threading, time
from declsched import cli
cli.run = lambda *_: exec({PLACES[place]!r}, globals()) or 0
cli.main()"""
    with started(tmp_path, ["-c", script]) as process:
        assert process.wait(60) == 130 and not process.stderr.read()
    assert (tmp_path / "unwound").exists()


def test_nohup_is_heeded(tmp_path):
    script = "import os, signal; from declsched import cli; cli.run = lambda *_: os.kill(os.getpid(), signal.SIGHUP) or 0; cli.main()"
    with started(
        tmp_path, ["-c", script], preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        assert process.wait(60) == 0
