"""The report of `compare --log` and `compare --llc`: a row for each pass, and the first one that is at fault."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from declsched.api.pass_query import PassQuery, absent_names
from declsched.cli import streams
from declsched.cli.reports import Style, conclude, print_for_programs, warn_of
from declsched.ir.model import UNJUDGED_MOVE, UNJUDGED_REWRITE, Relation
from declsched.report.gate import Gate
from declsched.report.results import Exit, FileReport, FunctionReport, Remark, gaps_report
from declsched.report.terminal import counted, harmless
from declsched.support.text import readable

_COLUMNS = (Relation.PROVED, Relation.UNDECIDED, Relation.WRONG)
_DOUBTS = {UNJUDGED_MOVE: "with a move that may be wrong", UNJUDGED_REWRITE: "with more than moves"}


class PassTable:
    """What is kept of the runs of passes: their counts, and as much of each report as will be printed."""

    def __init__(self, style: Style, gate: Gate) -> None:
        self._style, self._gate = style, gate
        self._reports: list[FileReport] = []
        self._gaps: list[FileReport] = []
        self._rows = defaultdict[str, Counter[str]](Counter)  # for each pass, its runs and their verdicts
        self._unchanged: dict[str, FunctionReport] = {}  # a long log lists each many times
        self._runs = 0
        self.accusation: list[str] = []  # the last lines, about the first wrong pass
        self.kept: list[str] = []  # a line for each undecided pair that was saved

    def add_run(self, name: str, report: FileReport) -> FileReport:
        """Gives the report back, with the known findings marked."""
        row = self._rows[name]
        row["runs"] += 1
        row.update(function.verdict for function in report.functions if function.verdict)
        row.update(function.doubt for function in report.functions if function.doubt)
        return self.add(report)

    def add(self, report: FileReport) -> FileReport:
        (report,) = self._gate.count([report])
        functions = []
        for function in report.functions:
            is_quiet = function.verdict is Relation.UNCHANGED and not function.warnings
            if self._style == "json" and is_quiet:
                functions.append(self._unchanged.setdefault(function.name, function))
            elif not is_quiet and (self._style != "terminal" or self._is_to_show(function)):
                functions.append(function)
        if functions or report.error or self._style == "json":
            self._reports.append(replace(report, functions=functions))
        return report

    def _is_to_show(self, function: FunctionReport) -> bool:
        """The table counts the others. Beside known findings, it cannot tell which one fails the run."""
        if function.verdict is Relation.WRONG:
            return True
        if function.is_known:
            return False
        is_gap = function.is_skipped or any(warning.is_gap for warning in function.warnings)
        names_undecided = self._gate.known is not None and not self._gate.allow_undecided
        return is_gap or (names_undecided and function.verdict is Relation.UNDECIDED)

    @property
    def first_wrong_pass(self) -> str:
        """The words that open an accusation."""
        return "the first wrong pass" if self._gate.known is None else "the first newly wrong pass"

    def count_runs(self, count: int) -> None:
        """A run that changed nothing has been judged, though a log gives no report of it."""
        self._runs += count
        self._gate.judged += count

    def add_gaps(self, path: str, gaps: Sequence[Remark]) -> None:
        if gaps:
            self._gaps += self._gate.count([gaps_report(path, list(gaps))])

    def finish(self, subject: str) -> Exit:
        """Prints it all."""
        print_for_programs(
            [*self._reports, *self._gaps], self._style, self._gate, {"passes": self._as_json()}
        )
        if self._style == "terminal" and (self._rows or self._gate.status is not Exit.BAD_INPUT):
            streams.say(sys.stdout, self._lines())
        warn_of(self._gaps)
        return conclude(self._gate, subject)

    def _as_json(self) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for name, row in self._rows.items():
            counts = {column: row[column] for column in ("runs", *_COLUMNS)}
            rows.append(
                {"pass": readable(name), **counts, "undecided_by_rule": {rule: row[rule] for rule in _DOUBTS}}
            )
        return rows

    def _table(self, has_doubts: bool) -> Iterator[str]:
        widths: dict[str, int] = {"runs": 7, **dict.fromkeys(_COLUMNS, 11)}
        if has_doubts:
            widths |= {rule: len(f"  {rule}") for rule in _DOUBTS}
        first = max(len(harmless(name)) for name in ("pass", *self._rows))
        yield "pass".ljust(first) + "".join(column.rjust(width) for column, width in widths.items())
        for name, row in self._rows.items():
            yield harmless(name).ljust(first) + "".join(
                f"{row[column]:>{width},}" for column, width in widths.items()
            )

    def _lines(self) -> Iterator[str]:
        terminal = streams.terminal_for(sys.stdout)
        for report in self._reports:
            yield from terminal.verdicts(report)
        total = sum(self._rows.values(), Counter())
        if self._rows:
            yield from self._table(has_doubts=total[Relation.UNDECIDED] > 0)
        counts = ", ".join(f"{total[column]:,} {column}" for column in _COLUMNS)
        if self._rows or not self._runs:
            yield f"{counted(total['runs'], 'run')} of a pass; of the functions that they changed, {counts}"
        else:
            yield f"{counted(self._runs, 'run')} of a pass, and none changed anything"
        if total[Relation.UNDECIDED]:
            doubts = " and ".join(f"{total[rule]:,} {words} [{rule}]" for rule, words in _DOUBTS.items())
            rest = total[Relation.UNDECIDED] - sum(total[rule] for rule in _DOUBTS)
            yield f"the undecided are {doubts}" + (f"; skipped or out of time: {rest:,}" if rest else "")
            yield "--json says why each is undecided, and --keep DIR --keep-undecided N saves such pairs"
        yield from map(harmless, [*self.kept, *self.accusation])


def warn_of_idle_skips(query: PassQuery, pass_names: Collection[str]) -> None:
    """It is no error: more is judged and not less, and a pass need not run on every input."""
    for name in absent_names(query.skipped, pass_names) if pass_names else ():
        streams.say(sys.stderr, [harmless(f"warning: there is no pass '{name}' to skip")])


def wrong_functions(report: FileReport) -> str:
    """For an accusation. It is empty if there are none but known ones."""
    wrong = [
        function.name
        for function in report.functions
        if function.verdict is Relation.WRONG and not function.is_known
    ]
    return f"{wrong[0]} and {len(wrong) - 1:,} more" if len(wrong) > 1 else "".join(wrong)
