"""The logs of LLVM's -print-changed, -print-after-all and -print-before-all.

A log holds one pipeline after another, each on one module. Only -print-changed marks where a pipeline starts, and
nothing marks where it ends: after any pass on the whole module, another might have come. So a pipeline counts as whole
only if it stops at a pass with which opt, clang or rustc finish; see `_PassSequence.has_ended`.

A section is a banner with the text up to the next one, which is its `following`. Each dump is paired with the one
before it, as the input and the output of a pass. Whatever keeps a pass from being judged is reported as a `Gap`.

The banners are those of llvm/lib/Passes/StandardInstrumentations.cpp, and of the legacy pass manager.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from declsched.formats import Format
from declsched.formats.logs.records import (
    LOG_GAP,
    Banner,
    BannerKind,
    Dump,
    DumpedRun,
    Gap,
    LogEvent,
    PassRun,
    Section,
    Unchanged,
    cut_off,
    lost_banner,
)
from declsched.support.errors import InputError

_MARK = "*** IR "
_BANNER = re.compile(
    r"(?P<verb>Dump At Start|Dump After|Dump Before|Pass|Deleted After):? ?(?P<words>.*?) ?\*\*\*"
    r"(?P<colon>:)?"
    r'(?: \((?:function|loop): .*\)|\s[^"*]*)?'  # other words may follow, but not the rest of a string
)
_VERBS = {"Dump At Start": BannerKind.START, "Dump Before": BannerKind.BEFORE, "Dump After": BannerKind.AFTER}
_ENDINGS = {
    " omitted because no change": BannerKind.UNCHANGED,
    " ignored": BannerKind.IGNORED,
    " filtered out": BannerKind.FILTERED,
    " invalidated": BannerKind.INVALIDATED,
    " (invalidated)": BannerKind.AFTER,  # -print-after-all still prints the module
}
_WITH_DUMP = (BannerKind.START, BannerKind.BEFORE, BannerKind.AFTER)
_MANAGER = re.compile(r"PassManager|PassAdaptor|AnalysisManagerProxy|DevirtSCCRepeated|ModuleInlinerWrapper")
_LEGACY_NAME = re.compile(r"[^<(]*[^<(] ")  # a phrase, as in "Machine code sinking (machine-sink)"
_MODULE = "[module]"
_LOOP = ("loop %", "Loop at depth", "Parallel Loop at depth", "<unnamed loop>")
_PRINTER = "PrintModulePass"
_LAST_PASSES = (_PRINTER, "BitcodeWriterPass", "ThinLTOBitcodeWriterPass", "NameAnonGlobalPass")
_VERIFIER = "VerifierPass"
_OLD_CLANG = re.compile(r"clang version 1[0-5]\.")  # it prints nothing of machine code

_OPENING = re.compile(r"^(?:; ModuleID = .*\n)?source_filename = .*|^; ModuleID = .*", re.MULTILINE)
_MODULE_ID = re.compile(r"^; ModuleID = ", re.MULTILINE)
_PART_OF_A_MODULE = re.compile(r"\s*(?:define |declare |; Function Attrs|; Preheader:|; Loop:)")
_DIFF = re.compile(r"^[-+] ", re.MULTILINE)
_TOP_LEVEL = re.compile(
    r"^(?:(?:define|declare|attributes|target|module|source_filename) |uselistorder|; ModuleID"
    r'|[@%$!^](?:[-\w$.\\]+|"[^"\n]*") = ).*\n?',
    re.MULTILINE,
)
_END_OF_BODY = re.compile(r"^\}.*\n?", re.MULTILINE)
_DEFINED = re.compile(r"^(?:attributes )?([!#]\d+) = ", re.MULTILINE)
_NUMBERED = re.compile(r'"[^"\n]*"|;.*|([!#]\d+)')
_FUNCTION = re.compile(r'^(?:define|declare) [^@\n]*(@(?:[-\w$.]+|"[^"\n]*"))', re.MULTILINE)
_NAMED_METADATA = re.compile(r"^![a-zA-Z_]", re.MULTILINE)

_ONE_AT_A_TIME = "give each compiler a log of its own, and rustc -C codegen-units=1"
_NO_START = (
    "no 'IR Dump At Start' opens these dumps, so passes may be missing at either end; "
    "-print-changed prints one, unless it is =quiet"
)


def banner_in(line: str) -> tuple[str, Banner] | None:
    """The banner that ends the line, with the text ahead of it."""
    prefix, mark, rest = line.partition(_MARK)
    if not mark:
        return None
    found = _BANNER.fullmatch(rest)
    if found is None:
        is_quoted = '"' in prefix or "***" in rest
        return None if is_quoted else (prefix, Banner(Format.LLVM, BannerKind.DAMAGED))
    words, kind = found["words"], _VERBS.get(found["verb"], BannerKind.INVALIDATED)
    for ending, ending_kind in _ENDINGS.items():
        if words.endswith(ending):
            words, kind = words.removesuffix(ending), ending_kind
            break
    name, _, unit = words.partition(" on ")
    if kind is BannerKind.START:
        name = ""
    elif _LEGACY_NAME.match(name) and (unit or found["colon"]):  # its passes on IR name no unit
        kind = BannerKind.MACHINE_CODE
    elif kind not in _WITH_DUMP and _MANAGER.search(name):
        kind = BannerKind.IGNORED
    return prefix.removesuffix("; "), Banner(Format.LLVM, kind, name, unit)


class LlvmLog:
    def __init__(self) -> None:
        self._pipeline = _PassSequence()

    def take(self, banner: Banner, section: Section) -> Iterator[LogEvent]:
        """First it sees whether the section begins another pipeline: at a start banner, or with another module."""
        pipeline = self._pipeline
        opening = _OPENING.search(section.body) if banner.kind in _WITH_DUMP else None
        is_other_module = opening is not None and pipeline.opening not in (None, opening[0])
        if is_other_module and section.following is None and opening and opening.end() == len(section.body):
            is_other_module = False  # the log is cut off within those lines
        if banner.kind is BannerKind.START:
            yield from self.finish(f"; if another compiler wrote to it meanwhile, {_ONE_AT_A_TIME}")
        elif is_other_module and pipeline.has_start and not pipeline.has_ended() and section.following:
            cause = f"the dumps of two modules are mixed here; {_ONE_AT_A_TIME}"
            raise InputError(cause, section.line)
        elif is_other_module or pipeline.is_left_by(banner):
            yield from self.finish()
        yield from self._pipeline.take(banner, section, opening)

    def finish(self, hint: str = "") -> Iterator[Gap]:
        pipeline, self._pipeline = self._pipeline, _PassSequence()
        yield from pipeline.gaps_at_end(hint)


class _PassSequence:
    """The passes that one compiler ran on one module."""

    def __init__(self) -> None:
        self.has_start = False
        self.opening: str | None = None  # the lines that name the module
        self._dump: Dump | None = None  # the latest
        # The runs since that dump which may have changed the module and printed nothing, with the cause and the line.
        self._unseen: dict[PassRun, tuple[BannerKind, int]] = {}
        self._last: Banner | None = None  # which may be a manager's
        self._line = 0
        self._names: dict[str, None] = {}  # of the passes so far, and of their managers
        self._last_pass = ""
        self._is_dump_cut = self._has_reached_machine_code = False
        self._function: str | None = None  # the one that the latest function pass ran on
        self._is_function_filtered = self._are_passes_filtered = False

    def is_left_by(self, banner: Banner) -> bool:
        """Only the legacy pass manager, whose passes on IR name no unit, goes back from machine code to IR."""
        return (
            self._has_reached_machine_code
            and banner.kind is not BannerKind.MACHINE_CODE
            and bool(banner.unit)
        )

    def take(self, banner: Banner, section: Section, opening: re.Match[str] | None) -> Iterator[LogEvent]:
        self._last, self._line = banner, section.line
        self.has_start |= banner.kind is BannerKind.START
        if banner.kind is BannerKind.MACHINE_CODE:
            self._has_reached_machine_code = True
            return
        if banner.kind is BannerKind.DAMAGED:
            self._dump = None
            if section.following is not None:
                yield Gap(
                    LOG_GAP, f"a banner is damaged, so its pass was not judged; {_ONE_AT_A_TIME}", self._line
                )
            return
        if not self.has_start and not self._names:
            yield Gap(LOG_GAP, _NO_START, section.line)
        run = self._run_of(banner)
        rest = 0
        if banner.kind not in _WITH_DUMP:
            yield from self._take_silent(banner, run)
        elif opening is None:
            yield from self._take_partial(run, section)
        else:
            text, rest = _module_at(opening, section.body)
            yield from self._take_module(banner, run, section, text)
            self.opening = opening[0]
        # With 2>&1, the module that the compiler writes as its result stands in the log too.
        is_output = self.has_ended() or (section.following is not None and section.following.name == _PRINTER)
        if not is_output and (stray := _MODULE_ID.search(section.body, rest)):
            self._dump = None
            yield lost_banner(section.line + 1 + section.body.count("\n", 0, stray.start()))

    def _run_of(self, banner: Banner) -> PassRun:
        """Notes the banner's pass, and what it ran on."""
        self._names[banner.name] = None
        if banner.kind is BannerKind.IGNORED:
            return PassRun(banner.name)
        self._last_pass = banner.name
        if _is_on_function(banner):
            self._function, self._is_function_filtered = banner.unit, banner.kind is BannerKind.FILTERED
            return PassRun(banner.name, banner.unit)
        self._are_passes_filtered |= banner.kind is BannerKind.FILTERED
        return PassRun(banner.name, self._function if banner.unit.startswith(_LOOP) else None)

    def _take_silent(self, banner: Banner, run: PassRun) -> Iterator[Unchanged]:
        if banner.kind in (BannerKind.INVALIDATED, BannerKind.FILTERED):
            self._unseen.setdefault(run, (banner.kind, self._line))
        elif banner.kind is BannerKind.IGNORED:
            return
        elif self._is_function_filtered and not self._are_passes_filtered:
            # Under -filter-print-funcs, LLVM says "no change" of a loop or a module that it does not print.
            self._unseen.setdefault(PassRun(run.name, self._function), (BannerKind.FILTERED, self._line))
        else:
            yield Unchanged(run)

    def _take_partial(self, run: PassRun, section: Section) -> Iterator[Gap]:
        """A dump was due, and no module follows."""
        if _PART_OF_A_MODULE.match(section.body):
            raise InputError("this dump is not a whole module; add -print-module-scope", section.line)
        if _DIFF.search(section.body):
            cause = "this dump is a diff, and not a whole module; use -print-changed without =diff or =cdiff"
            raise InputError(cause, section.line)
        self._is_dump_cut = section.following is None
        self._dump = None
        if not self._is_dump_cut:
            message = f"no module follows the banner of {run.name or 'the start'}; {_ONE_AT_A_TIME}"
            yield Gap(LOG_GAP, message, section.line)

    def _take_module(
        self, banner: Banner, run: PassRun, section: Section, text: str
    ) -> Iterator[DumpedRun | Gap]:
        before, after = self._dump, Dump(Format.LLVM, section.line, text)
        is_last = section.following is None or section.following.kind is BannerKind.START
        self._is_dump_cut = is_last and not _is_whole(text, before.text if before else "")
        if self._is_dump_cut:
            return
        unseen = tuple(self._unseen)
        if before is None:
            yield from self._unseen_gaps()
            if banner.kind is BannerKind.AFTER:
                message = f"the log has no dump from before {run.name}, so that run was not judged"
                yield Gap(LOG_GAP, message, section.line, run)
        elif banner.kind is BannerKind.AFTER:
            yield DumpedRun(run.name, before, after, unseen)
        elif unseen:
            yield DumpedRun(unseen[-1].name, before, after, unseen[:-1])
        elif before.text != text:
            message = "the module changes with no 'IR Dump After' to name the pass; use -print-changed"
            yield Gap(LOG_GAP, message, section.line)
        self._dump, self._unseen = after, {}

    def has_ended(self) -> bool:
        """Whether the latest banner is one at which a compiler's own log stops."""
        last = self._last
        if last is None or self._is_dump_cut:
            return False
        if last.kind is BannerKind.MACHINE_CODE:
            return "Printer" in last.name
        if last.unit != _MODULE or last.kind is BannerKind.BEFORE:
            return False
        if last.name == _VERIFIER:  # opt 14 begins with it too, right after the start
            return bool(self._names.keys() - {"", _VERIFIER})
        if last.name in _LAST_PASSES:
            return True
        if last.kind is BannerKind.AFTER or self._dump is None:
            return False
        has_no_function = "\ndefine " not in self._dump.text  # so there is no machine code to print
        return has_no_function or self._is_end_of_old_clang(self._dump)

    def _is_end_of_old_clang(self, dump: Dump) -> bool:
        """The last pass of each default pipeline is the last that it prints. opt could go on from there."""
        if self._last_pass != "AnnotationRemarksPass" or _VERIFIER in self._names:
            return False
        has_old_names = any(name.startswith("PassManager<") and "llvm::" in name for name in self._names)
        return has_old_names and _OLD_CLANG.search(dump.text) is not None

    def gaps_at_end(self, hint: str) -> Iterator[Gap]:
        is_damaged = self._last is not None and self._last.kind is BannerKind.DAMAGED
        if self._is_dump_cut or is_damaged or (self.has_start and not self.has_ended()):
            last = self._last
            if last is not None and not self._has_reached_machine_code:
                last = last._replace(name=self._last_pass)  # the message names a pass, and not its manager
            yield cut_off(last, self._line, hint)
        yield from self._unseen_gaps()

    def _unseen_gaps(self) -> Iterator[Gap]:
        for run, (kind, line) in self._unseen.items():
            if kind is BannerKind.FILTERED:
                message = (
                    "a filter of LLVM's left out runs that no dump shows; --function and --pass ask for less"
                )
            else:
                message = f"{run.name} deleted what it ran on, and no later dump shows the result"
            yield Gap(LOG_GAP, message, line, run)


def _is_on_function(banner: Banner) -> bool:
    return banner.unit not in ("", _MODULE) and not banner.unit.startswith(("(", *_LOOP))


def _module_at(opening: re.Match[str], body: str) -> tuple[str, int]:
    """The module, and where it ends. Remarks, a stack trace or the compiler's own output may stand around it."""
    start = opening.start()
    second = body.find("\n; ModuleID = ", opening.end())
    limit = second + 1 if second >= 0 else len(body)
    line = limit
    while not (last := _TOP_LEVEL.match(body, line, limit)):  # the opening matches, if no later line does
        line = body.rfind("\n", 0, line - 1) + 1
    end, last_definition = last.end(), body.rfind("\ndefine ", start, limit)
    if last_definition >= 0:
        closing = _END_OF_BODY.search(body, last_definition, limit)
        end = max(end, closing.end()) if closing else limit
    padding = "\n" * body.count("\n", 0, start)  # so that its lines are numbered from the banner
    return "; from a pass log\n" + padding + body[start:end], end


def _is_whole(text: str, before: str) -> bool:
    """Nothing marks the end of a module, so the last dump of a log has to lack nothing that it had or needs."""
    last = text.rstrip().rpartition("\n")[2]
    has_tail = last.startswith(("attributes ", "!"))
    ends_function = last == "}" or (last.startswith("declare ") and text.endswith("\n"))
    is_closed = ends_function or (has_tail and last.endswith(("}", ")")))
    if not is_closed or not set(_NUMBERED.findall(text)) - {""} <= set(_DEFINED.findall(text)):
        return False
    if _NAMED_METADATA.search(before) and not _NAMED_METADATA.search(text):
        return False
    return has_tail or set(_FUNCTION.findall(before)) <= set(_FUNCTION.findall(text))
