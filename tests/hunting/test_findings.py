"""Each row of docs/findings.md is true of the tools that it names."""

import re

import pytest

from declsched import load
from declsched.hunting.reducer import are_valid, size_of
from declsched.hunting.trials import Command, trial, try_all
from tests.kit import outside

DOCS = outside.ROOT / "docs"
ROW = re.compile(r"^\| `(.+?)` \| (\w+) \| `(.+?)`.* \| \[.+\]\((findings/.+)\) \| (\d+) \|$", re.MULTILINE)
COMMANDS = {
    ".spvasm": "spirv-opt {} {{in}} -o {{out}}",
    ".ll": "llc-22 {} -mtriple=spirv-unknown-vulkan1.3-compute -filetype=obj {{in}} -o {{out}}",
}


@pytest.mark.parametrize("suffix", COMMANDS)
def test_each_case_is_valid_and_fails_as_listed(suffix):
    outside.call(COMMANDS[suffix].split()[0], "--version")
    rows = [row for row in ROW.findall((DOCS / "findings.md").read_text()) if row[3].endswith(suffix)]
    assert {DOCS / row[3] for row in rows} == set(DOCS.glob(f"findings/*{suffix}"))
    programs, trials = [load(DOCS / row[3]) for row in rows], []
    assert all(are_valid(programs))
    for (flag, kind, *_), program in zip(rows, programs, strict=True):
        text = COMMANDS[suffix].format(flag)
        command = Command(text, tuple(text.split()), 0.5 if kind == "hang" else 120, 2048)
        trials.append(trial(command, program.format, program.to_bytes()))
    found = [
        (*(verdict.signature or ())[:2], size_of(program).blocks)
        for verdict, program in zip(try_all(trials), programs, strict=True)
    ]
    assert found == [(kind, rule, int(blocks)) for _, kind, rule, _, blocks in rows]
