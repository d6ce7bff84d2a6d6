"""A user's command, on one input and under limits."""

import os
import sys

import pytest

from declsched import InputError
from declsched.support import commands
from declsched.support.processes import Stop
from tests.kit.waiting import wait_for_the_end_of


def sh(script, *arguments, **limits):
    return commands.run(["sh", "-c", script, "sh", *map(str, arguments)], b"data", **limits)


@pytest.mark.parametrize(
    "command", ["cat", "cat {in}", "cp {in} {out}", "dd of={out}", "dd if={in} 'of={out}'"]
)
def test_files_and_streams_serve_alike(command):
    ran = commands.run(commands.split(command), b"\0\xff\r\n")
    assert (ran.ok, ran.output) == (True, b"\0\xff\r\n")


def test_the_files_have_their_suffixes_and_are_gone_afterwards():
    ran = sh('echo "$1" "$2" >&2; echo -n "$1" > "$2"', "{in}", "{out}", suffixes=(".ll", ".spv"))
    assert ran.errors == "in.ll out.spv\n" and not os.path.exists(os.path.dirname(ran.output))


def test_an_exit_status_is_told_from_a_signal():
    refused, crashed = sh("echo first >&2; echo no luck >&2; exit 3"), sh("kill -SEGV $$")
    assert (refused.status, refused.ending) == (3, "ended with exit status 3: no luck")
    assert (crashed.ok, crashed.stopped, crashed.ending) == (False, None, "ended with signal 11")


@pytest.mark.parametrize(("rest", "stopped"), [("", None), ("sleep 99", Stop.TIMEOUT)])
def test_nothing_is_left_running(rest, stopped):
    ran = sh(f"(sleep 99 & echo $! >&2); {rest}", seconds=1 if rest else 60)
    assert ran.stopped is stopped
    wait_for_the_end_of(ran.errors.split()[0])  # the shell may still say that its child was killed


def test_memory_and_output_have_limits(monkeypatch):
    swelling = [sys.executable, "-c", "import time; big = b'x' * 2**27; time.sleep(99)"]
    assert commands.run(swelling, b"", 60, 100).stopped is Stop.MEMORY
    monkeypatch.setattr(commands, "MAX_FILE_BYTES", 1000)
    assert sh("while echo more; do :; done", seconds=60).stopped is Stop.MEMORY


@pytest.mark.parametrize("command", ["", "./absent", "cat 'open"])
def test_a_command_that_cannot_run_is_bad_input(command):
    with pytest.raises(InputError, match="the command"):
        commands.run(commands.split(command, must_exist=False), b"")
