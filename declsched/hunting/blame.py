"""Asks a tool for its version, and finds the pass of its pipeline after which a failure first shows.

spirv-opt prints the module ahead of each pass, and those dumps are judged as its output would be. LLVM's tools name
the pass that crashed. For any other failure they can skip the optional passes beyond a given number, which is found by
bisection (llvm/docs/OptBisect.rst).
"""

from __future__ import annotations

import io
import re
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from declsched.formats.logs import DumpedRun, PassLog
from declsched.formats.workbench import workbench_for
from declsched.hunting.reducer import Case
from declsched.hunting.signatures import FailureKind, FailureSignature
from declsched.hunting.trials import ToolVerdict, judge_all, trial, try_one
from declsched.support import commands
from declsched.support.commands import IN, OUT
from declsched.support.errors import InputError
from declsched.support.limits import MAX_FILE_BYTES
from declsched.support.text import as_bytes

_VERSION_LINE = re.compile(r"\d\.\d|^(?:Optimized|DEBUG) build|^(?:Default t|T)arget: ")
_MOST_VERSION_LINES = 4
_SPIRV_BANNER = re.compile(r"; IR (?:before pass (\S+)|after last pass)$", re.MULTILINE)
_BISECTED = re.compile(r"^BISECT: running pass \((\d+)\) (.+?) on ", re.MULTILINE)
_IN_STACK_DUMP = re.compile(r"""Running pass (["'])(.*?)\1""")
_BLAMELESS = re.compile(r"verif|manager|adaptor|\(", re.IGNORECASE)  # a bracket marks a whole pipeline
_NO_LIMIT = -1


class Tool(NamedTuple):
    words: tuple[str, ...]  # those of the command that come ahead of its options and files
    version: list[str]  # what it prints for --version; there may be nothing

    def is_part_of(self, project: str) -> bool:
        return any(project in line for line in self.version)


class GuiltyPass(NamedTuple):
    name: str | None  # of the pass
    evidence: str  # a sentence in Markdown, in which {name} stands for that


def tool_of(case: Case) -> Tool:
    def is_name(word: str) -> bool:
        return not (word.startswith("-") or IN in word or OUT in word)

    command = case.command
    words = (command.words[0], *takewhile(is_name, command.words[1:]))
    ran = commands.run((*words, "--version"), b"", command.seconds, command.mebibytes)
    said = f"{ran.output.decode(errors='replace')}\n{ran.errors}" if ran.ok else ""
    lines = [line for line in map(str.strip, said.splitlines()) if _VERSION_LINE.search(line)]
    return Tool(words, lines[:_MOST_VERSION_LINES])


def blame(case: Case, verdict: ToolVerdict, tool: Tool) -> GuiltyPass | None:
    """None for a tool that cannot show its passes."""
    if tool.is_part_of("SPIRV-Tools"):
        return _from_dumps(case, tool)
    if tool.is_part_of("clang version"):
        return _from_stack_dump(verdict) or _by_bisection(case, tool, ("-mllvm",))
    if tool.is_part_of("LLVM version"):
        return _from_stack_dump(verdict) or _by_bisection(case, tool, ())
    return None


def _with_options(case: Case, tool: Tool, *options: str) -> tuple[str, ...]:
    return (*tool.words, *options, *case.command.words[len(tool.words) :])


def _log(case: Case, words: tuple[str, ...]) -> str:
    command, workbench = case.command, workbench_for(case.format)
    sent = workbench.as_sent(case.data)  # in the form that the tool reads
    suffixes = workbench.sent_suffix, workbench.sent_suffix  # of its input and of its output
    return commands.run(words, sent, command.seconds, command.mebibytes, suffixes, MAX_FILE_BYTES).errors


def _from_dumps(case: Case, tool: Tool) -> GuiltyPass | None:
    log = _log(case, _with_options(case, tool, "--print-all"))
    banners: list[str] = _SPIRV_BANNER.findall(log)
    if not banners:
        return None
    running = banners[-1]  # empty if the pipeline came to its end
    runs: list[DumpedRun] = []
    with suppress(InputError):
        runs = [
            event for event in PassLog(io.BytesIO(as_bytes(log))).events() if isinstance(event, DumpedRun)
        ]
    if (first := _start_of_failure(runs, case.signature.kind)) is not None:
        state = "wrong" if case.signature.kind is FailureKind.WRONG else "invalid"
        evidence = f"Under `--print-all`, the module is {state} from pass {first + 1} on, which is {{name}}."
        if running:
            evidence += f" The run then breaks off in pass {len(banners)}."
        return GuiltyPass(runs[first].name, evidence)
    if running:
        return GuiltyPass(
            running, f"Under `--print-all`, the run breaks off in pass {len(banners)}, which is {{name}}."
        )
    return None


def _explains(found: FailureSignature | None, kind: FailureKind) -> bool:
    """Invalid IR can lead to a failure of any kind. IR that is valid but wrong does not explain a crash."""
    return found is not None and found.kind in (kind, FailureKind.INVALID)


def _start_of_failure(runs: list[DumpedRun], kind: FailureKind) -> int | None:
    """The run from which on every dump is at fault. An earlier fault that a later pass mended is another matter."""
    pairs = [(as_bytes(runs[0].before.text), as_bytes(run.after.text)) for run in runs]
    distinct = list(dict.fromkeys(pairs))
    assessments = dict(zip(distinct, judge_all(distinct), strict=True))
    start = None
    for index in reversed(range(len(runs))):
        if not _explains(assessments[pairs[index]].signature, kind):
            break
        start = index
    return start


def _from_stack_dump(verdict: ToolVerdict) -> GuiltyPass | None:
    """A crash in the verifier is the fault of some earlier pass."""
    frames = [name for _, name in _IN_STACK_DUMP.findall(verdict.ran.errors)]
    if not frames or _BLAMELESS.search(frames[-1]):
        return None
    return GuiltyPass(frames[-1], "The stack dump shows the crash in {name}.")


def _by_bisection(case: Case, tool: Tool, prefix: tuple[str, ...]) -> GuiltyPass | None:
    def limited(limit: int) -> tuple[str, ...]:
        return _with_options(case, tool, *prefix, f"-opt-bisect-limit={limit}")

    def fails(limit: int) -> bool:
        verdict = try_one(trial(case.command._replace(words=limited(limit)), case.format, case.data))
        return _explains(verdict.signature, case.signature.kind)

    passes = {int(number): name for number, name in _BISECTED.findall(_log(case, limited(_NO_LIMIT)))}
    good, bad = 0, max(passes, default=0)
    if not passes or not fails(bad):
        return None
    if fails(good):
        return GuiltyPass(None, "It also fails with `-opt-bisect-limit=0`, so no optional pass is the cause.")
    while bad - good > 1:
        middle = (good + bad) // 2
        if fails(middle):
            bad = middle
        else:
            good = middle
    evidence = f"It fails with `-opt-bisect-limit={bad}` and not with {good}. Pass {bad} is {{name}}."
    return GuiltyPass(passes.get(bad), evidence)
