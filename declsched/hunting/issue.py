"""The text of a bug report on one finding, in Markdown.

Its commands write the input themselves, and need only the tool and the validator of the IR. Whatever comes from the
user or the tool stands in code spans and fenced blocks, and the user's paths are cut down to what the commands need.
"""

from __future__ import annotations

import math
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from declsched import __version__
from declsched.api.program import load
from declsched.formats import Format
from declsched.formats.workbench import workbench_for
from declsched.hunting.artifacts import command_line, diagnosis_of, last_errors
from declsched.hunting.blame import GuiltyPass, Tool, blame, tool_of
from declsched.hunting.reducer import Case, are_valid
from declsched.hunting.signatures import FailureKind, FailureSignature
from declsched.hunting.trials import ToolVerdict, trial, try_one
from declsched.report.terminal import harmless
from declsched.support import commands
from declsched.support.commands import IN, OUT, CannotStart
from declsched.support.errors import InputError
from declsched.support.text import as_bytes

_STANDARD_NAME = re.compile(r"spirv-opt|(?:opt|llc|clang)(?:-\d+)?")
_LLVM_RELEASE = re.compile(r"(?:LLVM|clang) version (\d+)")
_FOLDERS = re.compile(r"""(?<![\w:/.*<-])/(?:[^\s/'"():]+/)+""")
_SPIRV_VERSION = re.compile(r"^; Version: (\d\.\d)$", re.MULTILINE)
_LANGUAGES: dict[str, str] = {Format.LLVM: "llvm", Format.JSON: "json"}
_MOST_OUTPUT_LINES, _LONGEST_LINE = 300, 400  # GitHub takes 65,536 characters
_SHORTEST_FENCE = 3
_KIBIBYTES = 1024  # in a mebibyte


class IssueText(NamedTuple):
    markdown: bytes
    guilty_pass: str | None


def issue_text(job: tuple[Case, ToolVerdict | None]) -> IssueText | None:
    """Without a verdict the case is run again, and gets no text unless it is valid and still fails."""
    case, verdict = job
    if verdict is None:
        if not _is_valid(case):
            return None
        verdict = try_one(trial(case.command, case.format, case.data))
    if verdict.signature is None:
        return None
    case = case._replace(signature=verdict.signature)
    tool = tool_of(case)
    blamed = blame(case, verdict, tool)
    paragraphs = _Report(case, verdict, tool, blamed).paragraphs()
    return IssueText(as_bytes("\n\n".join(paragraphs) + "\n"), blamed.name if blamed else None)


def _is_valid(case: Case) -> bool:
    """The user may have edited a stored case."""
    try:
        workbench_for(case.format).as_sent(case.data)
        return all(are_valid([load(case.data, format=case.format)]))
    except InputError:
        return False


class _Report:
    def __init__(self, case: Case, verdict: ToolVerdict, tool: Tool, blamed: GuiltyPass | None) -> None:
        self._case, self._verdict, self._tool, self._blamed = case, verdict, tool, blamed
        self._diagnosis = diagnosis_of(case, verdict)
        self._words = [_portable(word) for word in tool.words] + list(case.command.words[len(tool.words) :])

    def paragraphs(self) -> list[str]:
        blamed = self._blamed
        name = _without_folders(" ".join(self._words[: len(self._tool.words)]))
        where = f" in {_code(blamed.name)}" if blamed and blamed.name else ""
        paragraphs = [f"# {_code(name)}: {_summary(self._case.signature)}{where}", "## Version"]
        if self._tool.version:
            paragraphs.append(_quoted(self._tool.version))
        else:
            paragraphs.append(f"{_code(f'{name} --version')} does not tell it.")
        paragraphs += ["## To reproduce", _fenced(self._script(), "sh"), "## What happens"]
        paragraphs += self._symptoms()
        if blamed:
            paragraphs += ["## The pass", blamed.evidence.format(name=_code(blamed.name or "not named"))]
        paragraphs += self._output()
        return [*paragraphs, f"Found and reduced by declsched {__version__}."]

    # ---- The commands ----

    def _script(self) -> list[str]:
        case, diagnosis = self._case, self._diagnosis
        workbench = workbench_for(case.format)
        source, sent = f"input{workbench.suffix}", f"input{workbench.sent_suffix}"
        text = case.data.decode(errors="surrogateescape").removesuffix("\n").split("\n")
        end = "EOF"
        while end in text:
            end += "_"
        lines = [f"cat > {source} <<'{end}'", *text, end]
        if source != sent:
            version = _SPIRV_VERSION.search("\n".join(text))
            target = f" --target-env spv{version[1]}" if version else ""
            lines.append(f"spirv-as{target} --preserve-numeric-ids {source} -o {sent}")
        output = diagnosis.written or f"output{workbench.sent_suffix}"
        lines.append(shlex.join([*self._validator(case.format), sent]))
        lines.append(self._limited(command_line(self._words, {IN: sent, OUT: output} | _home())))
        if diagnosis.written:
            lines.append(shlex.join([*self._validator(diagnosis.format), output]))
        if case.signature.kind is FailureKind.WRONG:
            lines.append(f"{'spirv-dis' if diagnosis.format == Format.SPIRV else 'cat'} {output}")
        return lines

    def _limited(self, line: str) -> str:
        """The reader's terminal is not to hang, nor their memory to fill up."""
        command, signature = self._case.command, self._case.signature
        if signature.kind is FailureKind.HANG:
            return f"timeout {math.ceil(command.seconds)} {line}"
        if signature.rule == "memory-limit":
            return f"(ulimit -v {command.mebibytes * _KIBIBYTES}; {line})"
        return line

    def _validator(self, format: str) -> list[str]:
        if format == Format.SPIRV:
            return ["spirv-val"]
        if format != Format.LLVM:
            return ["declsched", "verify"]
        # An older opt may not read what the tool writes. Debian names each after its release.
        release = _LLVM_RELEASE.search("\n".join(self._tool.version))
        is_unnumbered = self._words[len(self._tool.words) - 1] in ("opt", "llc", "clang")
        opt = f"opt-{release[1]}" if release and not is_unnumbered else "opt"
        return [opt if shutil.which(opt) else "opt", "-passes=verify", "-disable-output"]

    # ---- What they show ----

    def _symptoms(self) -> list[str]:
        ran, kind = self._verdict.ran, self._case.signature.kind
        if kind is FailureKind.HANG:
            paragraphs = [f"The tool does not finish. It was stopped after {math.ceil(ran.seconds)} seconds."]
        elif ran.stopped:
            paragraphs = [
                f"The tool takes more than {self._case.command.mebibytes:,} MiB, or writes without end."
            ]
        elif kind is FailureKind.CRASH:
            how = self._case.signature.rule.replace("exit-", "exit status ")
            paragraphs = [f"The tool ends with {how}."]
        elif kind is FailureKind.WRONG:
            paragraphs = [
                "The output is valid, but does not do what the input does:",
                _quoted(self._diagnosis.lines),
            ]
        else:
            paragraphs = ["The output is not valid:", _quoted(self._diagnosis.lines), *self._second_opinion()]
        if errors := last_errors(self._verdict):
            paragraphs += ["The tool's standard error:", _quoted(errors)]
        return paragraphs

    def _second_opinion(self) -> list[str]:
        """What the IR's own validator says, where it is installed."""
        command, format = self._case.command, self._diagnosis.format
        if format not in (Format.SPIRV, Format.LLVM):
            return []
        words, suffix = self._validator(format), workbench_for(format).sent_suffix
        program = _code(words[0])
        with suppress(CannotStart):
            output = self._verdict.ran.output
            ran = commands.run([*words, IN], output, command.seconds, command.mebibytes, (suffix, suffix))
            if ran.ok:
                return [f"{program} accepts the output, so check the rule before you file this."]
            return [f"{program} says:", _quoted(last_errors(self._verdict._replace(ran=ran)))]
        return []

    def _output(self) -> list[str]:
        diagnosis = self._diagnosis
        lines = diagnosis.text.decode(errors="replace").splitlines()
        if not lines:
            return []
        if len(lines) > _MOST_OUTPUT_LINES:
            lines[_MOST_OUTPUT_LINES:] = [f"... and {len(lines) - _MOST_OUTPUT_LINES:,} more lines"]
        return ["## The output", _quoted(lines, _LANGUAGES.get(diagnosis.format, "text"))]


def _summary(signature: FailureSignature) -> str:
    if signature.kind is FailureKind.HANG:
        return "hang"
    if signature.kind is FailureKind.CRASH:
        return f"crash ({signature.rule})"
    return f"{signature.kind} output ({signature.rule})"


# ---- Paths ----


def _portable(word: str) -> str:
    """A program goes by its name if that is a standard one, or finds it."""
    name = PurePath(word).name
    return name if _STANDARD_NAME.fullmatch(name) or shutil.which(name) == word else word


def _home() -> dict[str, str]:
    """A path that a command needs stays, but for the user's name in it."""
    home = Path.home()
    return {f"{home}/": '"$HOME"/'} if home.name else {}


def _without_folders(text: str) -> str:
    for folder in (Path.cwd(), Path.home()):  # these may hold spaces
        if folder.name:
            text = re.sub(rf"(?<![\w/.-]){re.escape(str(folder))}(?![\w.-])", "/folder", text)
    return _FOLDERS.sub("", text)


# ---- Markdown ----


def _backticks(text: str) -> int:
    """The length of their longest run."""
    return max(map(len, re.findall("`+", text)), default=0)


def _code(text: str) -> str:
    text = harmless(text)
    ticks = "`" * (_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _fenced(lines: list[str], language: str) -> str:
    text = "\n".join(lines)
    fence = "`" * max(_backticks(text) + 1, _SHORTEST_FENCE)
    return f"{fence}{language}\n{text}\n{fence}"


def _quoted(lines: list[str], language: str = "text") -> str:
    return _fenced([harmless(_without_folders(line))[:_LONGEST_LINE] for line in lines], language)
