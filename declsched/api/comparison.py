"""Two programs, compared function by function. `compare`, `verify --against` and `show --against` rest on this.

A function that is the same in both is `unchanged`. The rules check each other one, and a rule that only the later
version breaks makes it `wrong`. The rest go to `comparison/` with their semantics, for a proof or a witness. Whatever
stands in the way of both makes a function `undecided`. Under a time limit, that last step runs in a worker that can be
killed, so that nothing half done stays behind for the next function.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, NamedTuple

from declsched.api.batches import ignore
from declsched.api.program import Program
from declsched.checking import verify as verifying
from declsched.checking.user_rules import UserRules
from declsched.comparison.diagnosis.names import Names, Side
from declsched.formats import extension_of
from declsched.formats.document import LEFT_OUT
from declsched.formats.pairing import pairing_of, unrelated
from declsched.ir.model import (
    UNJUDGED_MOVE,
    UNJUDGED_REWRITE,
    UNRELATED,
    Function,
    Outcome,
    Ref,
    Relation,
    Status,
    Violation,
)
from declsched.ir.semantics import Version
from declsched.report.results import WHOLE_FILE, FileReport, FunctionReport, Remark, function_report
from declsched.support import processes
from declsched.support.collector import collect_if_grown
from declsched.support.errors import Disagreement, InputError
from declsched.support.graphs import nearest

_CLEAN = (Relation.PROVED, Relation.UNCHANGED)
_OUT_OF_TIME = "time-limit"
_FUNCTIONS_FOR_A_WORKER = 8  # fewer do not pay for its start
_IMPORTED_LATE = ("z3", "declsched.comparison.compare", "declsched.comparison.witness.search")


class _ChangedFunction(NamedTuple):
    new: int
    later: Outcome  # what the rules say of it
    earlier: Outcome


class Comparison:
    """Functions go by their index in the later program, and only its chosen ones are judged."""

    def __init__(
        self,
        before: Program,
        after: Program,
        is_rescheduling: bool = False,
        cross_check: bool = False,
        time_limit: float | None = None,
        jobs: int = 1,
    ) -> None:
        """A rescheduling is held to more than its behaviour: what nothing uses has to move legally too."""
        if completed := before._document.with_defaults_of(after._document):
            before = before._with(completed)
        self.before, self.after, self._is_rescheduling = before, after, is_rescheduling
        self._cross_check, self._time_limit, self._jobs = cross_check, time_limit, jobs
        if time_limit is not None:
            for module in _IMPORTED_LATE:  # or some function would be charged for it
                import_module(module)
        try:
            self._pairing = pairing_of(before._document, after._document)
        except InputError as error:
            raise InputError(f"{error.cause}, as {before._name} is", path=after._name) from None
        self._is_same_file = before._data == after._data and before._selection[1] == after._selection[1]
        self.partners = self._pairing.partners
        for new in after._chosen:
            _given(after, new)
            if new in self.partners:
                _given(before, self.partners[new])

    def __reduce__(self) -> tuple[object, ...]:
        """For a worker that is not forked."""
        programs = self.before._arguments, self.after._arguments
        return _restored, (*programs, self._is_rescheduling, self._cross_check, self._time_limit)

    def outcomes(
        self,
        ignored: Collection[str] = (),
        rules: UserRules | None = None,
        checked: Sequence[Outcome] | None = None,
        on_done: Callable[[int], None] = ignore,
    ) -> list[Outcome]:
        """Each holds only what is new. `checked` is what `verify` says of the chosen functions, if that is known."""
        chosen = self.after._chosen
        found = self._judged(chosen, ignored, rules, checked, on_done)
        if self.after._selection[0] is None or self._is_rescheduling:
            return found
        # A verdict takes the callees to be right, and here the report will not say whether they are.
        for at, new in enumerate(chosen):
            if found[at].verdict in _CLEAN:
                walk = nearest(lambda caller: sorted(self._pairing.callees(caller)), [new])
                reached = [callee for callee, _ in walk if callee not in chosen]
                for callee, outcome in zip(reached, self._judged(reached, ignored, rules), strict=True):
                    if outcome.verdict not in _CLEAN:
                        name = self.after._document.outlines[callee].name
                        found[at] = _undecided(_of_callee(name, outcome))
                        found[at].warnings += [late for late in outcome.warnings if late.rule == _OUT_OF_TIME]
                        break
        return found

    def _judged(
        self,
        functions: Sequence[int],
        ignored: Collection[str],
        rules: UserRules | None,
        checked: Sequence[Outcome] | None = None,
        on_done: Callable[[int], None] = ignore,
    ) -> list[Outcome]:
        partners, changed = self.partners, [new for new in functions if not self._is_same(new)]
        dead = {new: Outcome(Status.VALID) for new in changed if self._is_dead(new)}  # these get no verdict
        changed = [new for new in changed if new not in dead]
        on_done(len(functions) - len(changed))
        if checked is None:
            verdicts = verifying.verify(
                [_given(self.after, new, bool(rules)) for new in changed], rules=rules
            )
            later = dict(zip(changed, verdicts, strict=True))
        else:
            later = dict(zip(functions, checked, strict=True))
        faulty = [
            new for new in changed if new in partners and (later[new].violations or later[new].warnings)
        ]
        earlier = verifying.verify(
            [_given(self.before, partners[new], bool(rules)) for new in faulty], rules=rules
        )
        known, found = dict(zip(faulty, earlier, strict=True)), dead
        cases = [_ChangedFunction(new, later[new], known.get(new, Outcome(Status.VALID))) for new in changed]
        work, jobs = partial(self._work, ignored), min(self._jobs, len(cases) // _FUNCTIONS_FOR_A_WORKER)
        with closing(processes.spread(work, cases, self._time_limit, jobs, grace=0)) as ends:
            for at, outcome in ends:
                found[changed[at]] = outcome or self._out_of_time()
                on_done(1)
        return [found.get(new) or Outcome(Status.VALID, verdict=Relation.UNCHANGED) for new in functions]

    def _work(self, ignored: Collection[str], case: _ChangedFunction) -> Iterator[Outcome]:
        collect_if_grown()  # first, since after the last function the caller can free the comparison too
        yield self._outcome(case.new, case.later, case.earlier, ignored)

    def _out_of_time(self) -> Outcome:
        """It is a gap too: on a slow machine, --allow-undecided must not pass what a quick one shows to be wrong."""
        cause = f"the time limit of {self._time_limit:g} s came before a verdict"
        return _undecided(Violation(_OUT_OF_TIME, cause, kind=LEFT_OUT))

    def _is_dead(self, new: int) -> bool:
        """A pass may do as it likes with a function that nothing can call, unless the user asks for that one."""
        is_asked_for = self._is_rescheduling or self.after._selection[0] is not None
        return not is_asked_for and self._pairing.is_dead(new)

    def _is_same(self, new: int) -> bool:
        return new in self.partners and (self._is_same_file or self._pairing.is_same(self.partners[new], new))

    def _outcome(self, new: int, later: Outcome, earlier: Outcome, ignored: Collection[str]) -> Outcome:
        waived = {*ignored, *(fault.rule for fault in earlier.violations)}
        broken = [fault for fault in later.violations if fault.rule not in waived]
        warnings = [
            warning for warning in _more(earlier.warnings, later.warnings) if warning.rule not in ignored
        ]
        if broken:
            return Outcome(Status.INVALID, broken, warnings, verdict=Relation.WRONG)
        outcome = self._related(new, is_valid=not later.violations)
        if outcome.violations and all(fault.rule in ignored for fault in outcome.violations):
            first = outcome.violations[0]
            cause = f"nothing is proved of a function that breaks '{first.rule}', though that rule is ignored"
            outcome = _undecided(Violation(UNJUDGED_MOVE, cause, first.subject))
        worse = [fault for fault in _more(earlier.violations, later.violations) if fault.rule not in ignored]
        if worse and outcome.verdict in _CLEAN:
            cause = f"both versions break '{worse[0].rule}', and this one more often: {worse[0].message}"
            outcome = _undecided(Violation(UNJUDGED_MOVE, cause, worse[0].subject))
        outcome.violations = [fault for fault in outcome.violations if fault.rule not in ignored]
        outcome.warnings += [warning for warning in warnings if warning.rule != "skipped"]
        return outcome

    def _related(self, new: int, is_valid: bool) -> Outcome:
        pairing, old = self._pairing, self.partners.get(new)
        if old is None:
            return _undecided(unrelated(f"{self.before._name} has no such function"))
        before = _given(self.before, old, needs_effects=self._is_rescheduling)
        after = _given(self.after, new, needs_effects=self._is_rescheduling)
        if after.skipped:
            return _undecided(after.skipped)
        if before.skipped:
            cause = f"this function was skipped in {self.before._name}, so the two were not compared"
            return _undecided(Violation("skipped", cause))
        settled = pairing.by_rules(old, new)
        if isinstance(settled, Relation) and is_valid:
            return Outcome(Status.VALID, verdict=settled)
        if settled is not None:
            cause = "this schedule is not valid, so it need not compute what its graph says"
            return _undecided(settled if isinstance(settled, Violation) else Violation(UNJUDGED_MOVE, cause))
        with self._saving_the_pair():
            if whole := pairing.outcome(old, new, self._cross_check):
                return whole
        doubt = pairing.doubt(old, new)
        if doubt is not None and doubt.kind == UNRELATED:
            return _undecided(doubt)
        one, other = pairing.semantics_of_pair(old, new)
        names = Names(
            Side(before, self.before._document.spelling(old)), Side(after, self.after._document.spelling(new))
        )
        if obstacle := other.obstacle or one.obstacle:
            return _undecided(
                _of_obstacle(obstacle if other.obstacle else f"in {self.before._name}, {obstacle}", names)
            )
        before, after = (replace(side, has_stated_pins=pairing.is_sketch) for side in (before, after))
        earlier, later = pairing.runtimes(old, new)
        outcome = self._compared(Version(before, one, earlier), Version(after, other, later), names)
        if outcome.verdict is Relation.WRONG and pairing.is_guess():
            cause = "the two differ, but perhaps only in which nameless functions or variables they have"
            first, *_ = outcome.violations
            return _undecided(
                replace(unrelated(f"{cause}: {first.message}", first.subject), rule=UNJUDGED_MOVE)
            )
        return outcome if doubt is None or outcome.verdict is Relation.WRONG else _undecided(doubt)

    @contextmanager
    def _saving_the_pair(self) -> Iterator[None]:
        try:
            yield
        except Disagreement as error:
            sides = {"before": self.before, "after": self.after}
            files = {
                f"{side}{extension_of(program.format, program._data)}": program._data
                for side, program in sides.items()
            }
            raise Disagreement(f"{self.after._name}: {error}", files) from None

    def _compared(self, before: Version, after: Version, names: Names) -> Outcome:
        from declsched.comparison.compare import compare
        from declsched.comparison.unused import faults_if_used

        with self._saving_the_pair():
            outcome = compare(before, after, self._cross_check, names)
        is_sketch = self._pairing.is_sketch
        is_open = outcome.verdict is Relation.UNDECIDED and outcome.warnings[0].kind != UNRELATED
        if not (is_open or outcome.verdict is Relation.PROVED) or not (self._is_rescheduling or is_sketch):
            return outcome
        unused = faults_if_used(before, after, is_whole=self._is_rescheduling and is_sketch)
        if unused.violations:
            return Outcome(Status.INVALID, unused.violations, verdict=Relation.WRONG)
        return _undecided(unused.warnings[0]) if unused.warnings and self._is_rescheduling else outcome

    def leftovers(self) -> Iterator[tuple[str, str]]:
        """What has changed outside the later program's functions: a name for the report, and a message."""
        if self._is_same_file or self.after._selection[0] is not None:
            return
        kept = set(self.partners.values())
        for old, function in enumerate(self.before._document.outlines):
            if old not in kept and not self._pairing.is_needless(old):
                yield function.name, f"the function '{function.name}' of {self.before._name} is gone"
        if change := self._pairing.other_change():
            yield WHOLE_FILE, change

    def report(self, outcomes: Sequence[Outcome], with_leftovers: bool = True) -> FileReport:
        document, functions = self.after._document, []
        for new, outcome in zip(self.after._chosen, outcomes, strict=True):
            if outcome.verdict is None and not self._is_rescheduling:
                continue
            old = self.partners.get(new)
            earlier = None if old is None else (self.before._document, old, self.before._name)
            functions.append(function_report(document, new, outcome, earlier))
        for name, message in self.leftovers() if with_leftovers else ():
            remark = Remark(UNJUDGED_REWRITE, message)
            functions.append(
                FunctionReport(name, Status.UNKNOWN, [], [remark], {}, [], None, Relation.UNDECIDED)
            )
        return FileReport(self.after._name, self.after.format, None, functions)


@lru_cache(maxsize=1)
def _restored(before: tuple[Any, ...], after: tuple[Any, ...], *options: Any) -> Comparison:
    """A worker gets the comparison with each function, and reads the files once."""
    return Comparison(Program(*before), Program(*after), *options)


def _given(program: Program, index: int, needs_effects: bool = False) -> Function:
    try:
        return verifying.as_given(program._function_to_check(index, needs_effects))
    except InputError as error:
        place = program._document.locate(index, Ref("function", index))
        raise InputError(error.cause, place and place.line, path=program._name) from None


def _undecided(reason: Violation) -> Outcome:
    return Outcome(Status.UNKNOWN, warnings=[reason], verdict=Relation.UNDECIDED)


def _of_obstacle(obstacle: str, names: Names) -> Violation:
    return replace(unrelated(obstacle), rule=UNJUDGED_MOVE if names.have_same_opcodes() else UNJUDGED_REWRITE)


def _of_callee(name: str, outcome: Outcome) -> Violation:
    """The caller's doubt is as grave as the callee's."""
    is_rewritten = outcome.verdict is Relation.UNDECIDED and outcome.warnings[0].rule == UNJUDGED_REWRITE
    doubt = unrelated(f"it may call '{name}', which is {outcome.verdict}")
    return doubt if is_rewritten else replace(doubt, rule=UNJUDGED_MOVE)


def _more(earlier: Sequence[Violation], later: Sequence[Violation]) -> list[Violation]:
    """Those that are new. Ids may have been renumbered, so a rule that was broken as often before has none."""
    before, after = (Counter(fault.rule for fault in side) for side in (earlier, later))
    said = {fault.message for fault in earlier}
    return [fault for fault in later if after[fault.rule] > before[fault.rule] and fault.message not in said]
