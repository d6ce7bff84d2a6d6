"""Workers of both kinds: forked, and new interpreters."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from declsched import InputError, InternalError
from declsched.support import commands, pools, processes
from declsched.support.processes import Job, Stop
from tests.kit.waiting import wait_for_the_end_of, wait_until

ROOT = Path(__file__).parents[2]


def act(what):
    if what == "hang at once":
        time.sleep(999)
    yield "first"
    if what == "hang":
        time.sleep(999)
    if what == "die":
        os._exit(1)
    if what == "swell":
        _ = b"x" * 2**28
        time.sleep(999)
    if isinstance(what, Exception):
        raise what
    yield what


def pid(_):
    return os.getpid()


def surroundings(name):
    yield Path(name).read_text(), os.environ["GREETING"]


def hang_in_a_command(path):
    commands.run(["sh", "-c", 'echo $$ {in} > "$0".new; mv "$0".new "$0"; exec sleep 999', path], b"")


@pytest.fixture(params=[True, False], ids=["forked", "fresh"])
def either_kind(request, monkeypatch):
    monkeypatch.setattr(processes, "_can_fork", lambda: request.param)


def test_a_time_limit_keeps_the_last_result(either_kind):
    ends = processes.spread(act, ["hang", "hang at once"], time_limit=1, jobs=2)
    assert dict(ends) == {0: "first", 1: None}


def test_each_result_comes_with_its_index(either_kind):
    assert dict(processes.spread(act, range(10, 15), jobs=2)) == dict(enumerate(range(10, 15)))


def test_a_worker_has_the_folder_and_the_environment_of_each_call(either_kind, tmp_path, monkeypatch):
    for word in ("first", "second"):
        (tmp_path / word).mkdir()
        (tmp_path / word / "file").write_text(word)
        monkeypatch.chdir(tmp_path / word)
        monkeypatch.setenv("GREETING", word)
        assert dict(processes.spread(surroundings, ["file"], time_limit=600)) == {0: (word, word)}


@pytest.mark.parametrize(
    ("what", "kind", "cause"),
    [
        (InputError("too deep", 3), InputError, "3: too deep"),
        (KeyError("x"), InternalError, "KeyError"),
        ("die", InternalError, "died"),
    ],
)
def test_a_failure_reaches_the_caller(what, kind, cause, either_kind):
    with pytest.raises(kind, match=cause):
        list(processes.spread(act, [what], time_limit=600))


def test_a_pool_isolates_jobs_and_keeps_its_processes_for_calls():
    acts = {"fine": None, "hang": Stop.TIMEOUT, "die": Stop.CRASH, "swell": Stop.MEMORY}
    with pools.local(1) as pool:
        for what, failure in acts.items():
            job = Job(act, pickle.dumps(what), 0.2 if what == "hang" else 600, 200)
            assert pool.submit(job).result().failure is failure
        (supervisor,) = {pool.call(pid, None).result() for _ in range(3)}
        assert psutil.Process(supervisor).children() == []
    assert not psutil.pid_exists(supervisor)


def test_leaving_a_pool_ends_its_commands_and_removes_their_files(tmp_path):
    with pools.local(1) as pool:
        pool.call(hang_in_a_command, str(note := tmp_path / "note"))
        wait_until(note.exists)
    command, file = note.read_text().split()
    wait_for_the_end_of(command)
    assert not os.path.exists(file)


def test_a_killed_caller_leaves_no_command_running(tmp_path):
    note = tmp_path / "note"
    script = f"from {__name__} import *; processes.in_supervisor(hang_in_a_command, {str(note)!r})"
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, env=environment) as caller:
        wait_until(note.exists)
        caller.kill()
    wait_for_the_end_of(note.read_text().split()[0])
