"""The report for people, in the manner of a compiler.

A diagnostic is `file:line: severity: message [rule]`, followed by the line that it is about and by its notes. All text
from the input goes through `harmless`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING

from declsched.ir.model import Cost, Number, Relation, Status
from declsched.report.results import FileReport, FunctionReport, Remark
from declsched.support.text import SourceLine, readable

if TYPE_CHECKING:
    from declsched.ir.machine import Limit, Timings

_STYLES = {
    "error": "1;31",
    "warning": "1;35",
    "note": "1;36",
    "known": "1;36",
    "good": "1;32",
    "bold": "1",
    "faint": "2",
}
_STATUS_STYLES = {
    Status.VALID: "good",
    Status.OPTIMAL: "good",
    Status.INVALID: "error",
    Status.INFEASIBLE: "error",
}
_VERDICT_STYLES = {
    Relation.UNCHANGED: "faint",
    Relation.PROVED: "good",
    Relation.WRONG: "error",
    Relation.UNDECIDED: "warning",
}
_MOST_TIMINGS, _MOST_CYCLES, _LONGEST_CHAIN = 4, 24, 8
_MOST_EDITS = 20
_LONGEST_SOURCE_LINE = 160


def harmless(text: str) -> str:
    """Text from the input must not move the cursor, change colours or reverse the line."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() else ascii(char)[1:-1] for char in readable(text).replace("\t", " ")
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


class Terminal:
    def __init__(self, coloured: bool = False) -> None:
        self._coloured = coloured

    def _styled(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{harmless(text)}\x1b[0m" if self._coloured else harmless(text)

    def error(self, message: str) -> str:
        return f"{self._styled('error', 'error:')} {harmless(message)}"

    def diagnostics(self, file: FileReport) -> Iterator[str]:
        for function in file.functions:
            for atom in function.shown:
                yield harmless(f"{function.name}: {atom}")
            for severity, remarks in (("error", function.violations), ("warning", function.warnings)):
                for remark in remarks:
                    if remark.is_known:  # one line, so that what is new stands out
                        brief = replace(remark, excerpt="", source=None)
                        yield from self._remark(remark.path or file.path, "known", brief)
                        continue
                    yield from self._remark(remark.path or file.path, severity, remark)
                    for note in remark.notes:
                        yield from self._remark(note.path or file.path, "note", note)

    def _remark(self, path: str, severity: str, remark: Remark) -> Iterator[str]:
        if remark.line is None and severity == "note":
            yield f"{'':>6} {self._styled('note', '=')} {harmless(remark.message)}"
            return
        place = path if remark.line is None else f"{path}:{remark.line}"
        rule = f" {self._styled('faint', f'[{remark.name}]')}" if remark.name else ""
        label = f"{self._styled('bold', place + ':')} {self._styled(severity, severity + ':')}"
        yield f"{label} {harmless(remark.message)}{rule}"
        if remark.excerpt:
            yield f"{self._styled('faint', f'{remark.line:>6} |')} {harmless(remark.excerpt)}"
        if remark.source is not None:
            origin, text = self._styled("bold", _spelled(remark.source)), remark.source.text
            if len(text) > _LONGEST_SOURCE_LINE:
                text = f"{text[:_LONGEST_SOURCE_LINE]} ..."
            quoted = f": {harmless(text)}" if text else ""
            yield f"{'':>6} {self._styled('note', '=')} from {origin}{quoted}"

    def changes(self, file: FileReport, all_edits: bool = False) -> Iterator[str]:
        """For each function: its status, its costs, and what moved."""
        for function in file.functions:
            status = self._styled(_STATUS_STYLES.get(function.status, "warning"), function.status)
            yield f"{self._styled('bold', function.name + ':')} {status}{_aside(function)}"
            yield from self._details(function, all_edits)

    def verdicts(self, file: FileReport, with_proved: bool = True) -> Iterator[str]:
        """For each function that changed: its diagnostics, then how it stands to its earlier version."""
        subject = file.path if file.pass_name is None else f"{file.path}: {file.pass_name}"
        for function in file.functions:
            yield from self.diagnostics(replace(file, functions=[function]))
            verdict = function.verdict
            if verdict is None or verdict is Relation.UNCHANGED:
                continue
            if verdict is Relation.PROVED and not with_proved:
                continue
            label = self._styled("bold", f"{subject}: {function.name}:")
            if function.is_known:
                yield f"{label} {self._styled('known', f'{verdict} (known)')}"
            else:
                yield f"{label} {self._styled(_VERDICT_STYLES[verdict], verdict)}"
            yield from self._details(function, all_edits=False)

    def gaps(self, file: FileReport) -> Iterator[str]:
        for function in file.functions:
            if function.status is not Status.VALID:
                continue
            is_proved = bool(function.cost) and all(
                cost.bound == cost.after for cost in function.cost.values()
            )
            if function.edits:
                found = "the optimum" if is_proved else "the best found in the time"
                verdict = f"{found} would take these moves"
            else:
                verdict = "optimal" if is_proved else "no better schedule was found in the time"
            yield f"{self._styled('bold', f'{file.path}: {function.name}:')} valid; {verdict}"
            yield from self._details(function, all_edits=False)

    def _details(self, function: FunctionReport, all_edits: bool) -> Iterator[str]:
        for name, cost in function.cost.items():
            yield f"  {name:<12}{_cost(cost)}"
        yield from map(harmless, _timings(function.cycles or {}))
        shown = function.edits if all_edits else function.edits[:_MOST_EDITS]
        for edit in shown:
            place = f" (line {edit.line}{f', from {_spelled(edit.source)}' if edit.source else ''})"
            yield f"  {harmless(edit.message)}{self._styled('faint', place) if edit.line else ''}"
        if len(shown) < len(function.edits):
            yield f"  ... and {len(function.edits) - len(shown):,} more; --json lists them all"
        if function.advice:
            yield f"  {self._styled('note', 'note:')} {harmless(function.advice)}"

    def tally(self, files: Sequence[FileReport]) -> str:
        functions = [function for file in files for function in file.functions]
        statuses = Counter(function.verdict or function.status for function in functions)
        parts = [f"{statuses[status]:,} {status}" for status in (*Relation, *Status) if statuses[status]]
        counts = {
            "violation": sum(len(function.violations) for function in functions),
            "warning": sum(len(function.warnings) for function in functions),
            "unreadable file": sum(file.error is not None for file in files),
        }
        subject = harmless(files[0].path) if len(files) == 1 else counted(len(files), "file")
        summary = counted(len(functions), "function") + (f" ({', '.join(parts)})" if parts else "")
        return ", ".join(
            [f"{subject}: {summary}", *(counted(number, noun) for noun, number in counts.items() if number)]
        )


def _spelled(source: SourceLine) -> str:
    return f"{source.file}:{source.line}" + (f":{source.column}" if source.column else "")


def _aside(function: FunctionReport) -> str:
    if function.status is Status.UNKNOWN:
        return " (the time limit came before any valid schedule)"
    if function.status is Status.FEASIBLE:
        return " (not proved best)"
    is_unchanged = not function.edits and any(cost.before is not None for cost in function.cost.values())
    return " (unchanged)" if is_unchanged else ""


def _timings(timings: Timings) -> Iterator[str]:
    """The longest blocks, with what issues in each cycle."""
    timings = {name: timing for name, timing in timings.items() if len(timing.issue) > 1}
    longest = sorted(timings, key=lambda name: -timings[name].after)[:_MOST_TIMINGS]
    for name, timing in timings.items():
        if name not in longest:
            continue
        yield f"  block {name}: cycles {_cost(Cost(timing.before, timing.after, timing.bound))}; {spell_limit(timing.limit, timing.chain)}"
        issuing = defaultdict[int, list[str]](list)
        for node, cycle in timing.issue.items():
            issuing[cycle].append(node)
        for cycle, nodes in islice(issuing.items(), _MOST_CYCLES):
            yield f"  {cycle:>6}  {', '.join(nodes)}"
        if len(issuing) > _MOST_CYCLES:
            yield f"  ... and {len(issuing) - _MOST_CYCLES:,} more cycles; --json lists them all"
    if len(timings) > len(longest):
        yield f"  ... and {counted(len(timings) - len(longest), 'shorter block')}; --json lists them all"


def spell_limit(limit: Limit, names: Iterable[str]) -> str:
    """`names` are those of the nodes on its chain."""
    chain = list(names)
    if len(chain) > _LONGEST_CHAIN:
        chain[_LONGEST_CHAIN // 2 : -_LONGEST_CHAIN // 2] = ["..."]
    causes = {
        "latency": f"the chain of latencies {' -> '.join(chain)}",
        "unit": f"the unit {limit.unit}",
        "width": "the issue width",
    }
    return f"{causes[limit.kind]} alone needs {limit.cycles}"


def _cost(cost: Cost) -> str:
    text = spell_number(cost.after)
    if cost.before is not None and cost.before != cost.after:
        text = f"{spell_number(cost.before)} -> {text}"
        if cost.before:
            per_mille = round(1000 * (cost.after - cost.before) / max(cost.before, -cost.before))
            text += f" ({Decimal(per_mille) / 10:+.1f} %)"
    if cost.bound is not None and cost.bound != cost.after:
        text += f", at best {spell_number(cost.bound)}"
    return text


def spell_number(number: Number) -> str:
    value = Decimal(number.numerator) / number.denominator
    return f"{value:,.2f}".rstrip("0").rstrip(".") if 1 <= abs(value) < 10**15 else f"{value:.4g}"
