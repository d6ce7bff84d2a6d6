"""The manual, followed as a reader would: its commands print what it shows, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.kit import interface, outside
from tests.kit.command import declsched
from tests.kit.outside import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
BLOCKS = {
    name: re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE)
    for name, path in PAGES.items()
}


def printed_by(command, status):
    """What a line of a transcript prints, and its exit status. `status` is that of the line before it."""
    program, *arguments = shlex.split(command.replace("\\\n", ""), comments=True)
    if command == "echo $?":
        return f"{status:d}\n", 0
    if program == "declsched" and not {"|", "<", ">", "2>", "2>&1", "&&", "||"} & set(arguments):
        for tool in re.findall(r"\b(?:spirv-\w+|(?:opt|llc)-\d+)(?= )", command):
            outside.require(tool)
        ran = declsched(*arguments)
        return ran.text + ran.errors, ran.status
    if program != "declsched":
        outside.require(program)
    ours = f'declsched() {{ {shlex.quote(sys.executable)} -m declsched "$@"; }}\n'
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["sh", "-c", ours + command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment,
    )
    return done.stdout, done.returncode


def is_shown_by(shown, printed):
    """In the manual, `...` stands for any text."""
    pieces = re.split(r"(?m)^ *\.\.\.\n|\.\.\.", shown)
    return re.fullmatch(".*?".join(map(re.escape, pieces)), printed, re.DOTALL) is not None


@pytest.mark.parametrize(
    "page", [name for name, blocks in BLOCKS.items() if {"console", "python"} & {each[0] for each in blocks}]
)
def test_a_page_does_what_it_shows(page, tmp_path, monkeypatch):
    """From top to bottom in one folder. A block that has a file's name after its language is saved as that file."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    names, status = {}, 0
    for language, file, text in BLOCKS[page]:
        if file:
            (tmp_path / file).write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "console":
            _, *steps = re.split(r"(?m)^\$ ((?:.*\\\n)*.*)\n", text)
            assert steps, "a transcript begins with $"
            for command, shown in zip(steps[::2], steps[1::2], strict=True):
                printed, status = printed_by(command, status)
                assert is_shown_by(shown, printed), f"$ {command}\n{printed}"


def test_the_manual_names_every_command_and_option():
    manual = set(re.findall(r"[-\w]+", "".join(path.read_text() for path in PAGES.values())))
    offered = {word for line in interface.options() for word in line.split()[1:3]}
    assert len(offered) > 40 and {word for word in offered if len(word) > 2} - manual <= {"--help"}


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", PAGES[page].read_text())
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / file if file else PAGES[page]
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor and target.is_file() else []
        anchors = {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}
        broken += [f"{file}#{anchor}"] * (not target.exists() or anchor not in anchors | {""})
    assert broken == []
