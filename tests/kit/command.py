"""Runs the command line in this process, as a user would see it."""

import io
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from declsched import cli


@dataclass
class Ran:
    status: int
    output: bytes
    errors: str

    @property
    def text(self):
        return self.output.decode()

    @property
    def functions(self):
        return [function for file in json.loads(self.output)["files"] for function in file["functions"]]

    @property
    def rules(self):
        return {violation["rule"] for function in self.functions for violation in function["violations"]}


def as_bytes(content):
    if isinstance(content, dict):
        content = json.dumps({"declsched": 1, "functions": [content]} if "blocks" in content else content)
    return content.encode() if isinstance(content, str) else content


def declsched(*arguments, stdin=b""):
    streams = [io.TextIOWrapper(io.BytesIO(data), encoding="utf-8") for data in (as_bytes(stdin), b"", b"")]
    with mock.patch.multiple(sys, stdin=streams[0], stdout=streams[1], stderr=streams[2]):
        status = cli.run([str(argument) for argument in arguments])
    for stream in streams[1:]:
        stream.flush()
    return Ran(status, streams[1].buffer.getvalue(), streams[2].buffer.getvalue().decode())


def verify(content, *options):
    return declsched("verify", "-", "--json", *options, stdin=content)


def rewrite(command, content, *options):
    """The run with its JSON report, and the file that it wrote or None."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        ran = declsched(command, "-", "--json", "-o", out, *options, stdin=content)
        return ran, out.read_bytes() if out.exists() else None


def solve(content, *options):
    return rewrite("solve", content, *options)


def solved(function, *options):
    """For one function of the JSON format: its report, and its record in the output."""
    ran, written = solve(function, *options)
    return ran.functions[0], written and json.loads(written)["functions"][0]


def sched(text, header="function f"):
    return f"declsched 1\n{header}\n{text}\n"
