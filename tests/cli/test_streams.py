"""Streams and outputs that are full, closed or no files."""

import os
import subprocess
import sys

import pytest

from tests.kit.command import declsched, sched
from tests.kit.outside import ROOT, missing

INVALID = sched("block a\nx = f(x)")
TWO_PLACEMENTS = sched("x = f()\nu = use(x) pin=b\nblock a -> b\nblock b")


def in_shell(line, **options):
    if not os.path.exists("/dev/full"):
        missing("there is no /dev/full")
    command = ["sh", "-c", f'exec "$0" -m declsched {line}', sys.executable]
    return subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "verify examples/split-header.spvasm >/dev/full",
            "<stdout>: cannot write it: No space left on device",
        ),
        ("export examples/dot-product.sched --to json >&-", "<stdout>: cannot write it: it is closed"),
        ("--help >/dev/full", "<stdout>: cannot write it: No space left on device"),
        ("verify - <&-", "<stdin>: cannot read it: it is closed"),
        ("--no-such-option 2>/dev/full", None),
        ("repair examples/split-header.spvasm -o /dev/null <&- >&- 2>&-", None),
    ],
)
def test_a_full_or_closed_stream_is_status_2(line, cause):
    done = in_shell(line)
    assert (done.returncode, done.stderr) == (2, f"error: {cause}\n" if cause else "")


def test_a_reader_that_has_seen_enough_leaves_the_verdict_alone():
    reading, writing = os.pipe()
    os.close(reading)
    done = in_shell("verify -", input=INVALID, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("command", ["solve", "bench"])
def test_a_loop_of_links_is_no_output(command, tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    ran = declsched(command, "-", "-o", loop, stdin=TWO_PLACEMENTS)
    assert (ran.status, loop.is_symlink()) == (2, True) and "Too many levels of symbolic links" in ran.errors


def test_a_descriptor_as_output_keeps_what_its_file_holds(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        ran = declsched("solve", "-", "-o", f"/dev/fd/{file.fileno()}", stdin=TWO_PLACEMENTS)
    assert ran.status == 0 and log.read_text().startswith("earlier\ndeclsched 1")


def test_all_makes_no_numbered_files_beside_a_device(tmp_path):
    (device := tmp_path / "null.sched").symlink_to(os.devnull)
    ran = declsched("solve", "-", "--all", 2, "--json", "-o", device, stdin=TWO_PLACEMENTS)
    assert (ran.status, len(ran.functions), os.listdir(tmp_path)) == (0, 2, ["null.sched"])
