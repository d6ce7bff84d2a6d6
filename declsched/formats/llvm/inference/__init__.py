"""Confirms the attributes that a pass has inferred for the functions of a module, as `function-attrs` does.

An attribute is a claim, and the program is undefined where it is false. If no run can make it false, the module means
the same with it and without it. So the later module is read without each gained attribute that its own bodies bear
out, and what is left goes to the prover. An attribute that has no argument here stays, and nothing is proved.

Each body is checked by itself, with the attributes of its callees taken at their word, the gained ones too. That is
sound for what a finite run can break, such as `nounwind` or `readonly`: take the first moment at which any gained
attribute is broken. Until then each callee has kept its own, so the check of that body rules the moment out. It is not
sound for `willreturn` and `norecurse`, which two functions could lend each other. Those are not confirmed on a cycle of
functions that gain them, so the induction goes up the call graph.

Only an exact definition counts. The linker may replace any other with one that does more, even a `linkonce_odr` one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from declsched.formats.llvm.attributes import (
    FUNCTION_CLAIMS,
    MOD_REF_ATTRIBUTES,
    POISON_ATTRIBUTES,
    UB_ATTRIBUTES,
)
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import LOCAL_LINKAGES
from declsched.formats.llvm.inference.calls import callee_of, is_plain
from declsched.formats.llvm.inference.effects import BodyEffects
from declsched.formats.llvm.inference.pointers import PointerUses
from declsched.formats.llvm.inference.results import holds_of_result
from declsched.formats.llvm.semantics import ModuleSemantics
from declsched.formats.llvm.semantics.module import Header, Module
from declsched.formats.llvm.tokens import FAILURES, Attribute
from declsched.ir.semantics import Version
from declsched.support.graphs import reachable, strong_components

_CLAIMS = FUNCTION_CLAIMS | MOD_REF_ATTRIBUTES | POISON_ATTRIBUTES | UB_ATTRIBUTES
_NEED_AN_END = frozenset({"willreturn", "mustprogress", "norecurse"})
# With these a function does more than its instructions show, or has arguments that each call destroys.
_BEYOND_THE_BODY = frozenset({"naked", "prologue", "inalloca", "preallocated"})


class HeaderPair(NamedTuple):
    old: Header
    new: Header

    @property
    def gained(self) -> set[str]:
        """The names of the claims that only the later one makes."""
        names = set()
        for olds, news in zip(_attribute_lists(self.old), _attribute_lists(self.new), strict=False):
            names |= {attribute.name for attribute in news if attribute not in olds}
        return names & _CLAIMS


def without_confirmed(
    module: Module, models: Sequence[Model], headers: Mapping[str, HeaderPair]
) -> dict[str, Header]:
    """The headers to read in place of the later module's own. `headers` has each function whose first line differs."""
    gainers = {key: pair for key, pair in headers.items() if pair.gained}
    semantics, bodies = ModuleSemantics(module, models), dict[str, Version]()
    for number, model in enumerate(models):
        key = model.text.key
        if key in gainers and _is_exact(module, key, gainers[key].new):
            version = Version(model.function, semantics.of(number))
            if _shows_all_it_does(version, gainers[key]):
                bodies[key] = version
    callees = {key: _callees(version, gainers) for key, version in bodies.items()}
    recursive = _on_cycles(callees, [key for key in bodies if gainers[key].gained & _NEED_AN_END])
    restated = {}
    for key, version in bodies.items():
        with suppress(*FAILURES):  # an attribute of the earlier header may not be understood
            restated[key] = _restated(module, version, gainers[key], key in recursive)
    doubtful = [
        key
        for key, pair in gainers.items()
        if key not in restated or HeaderPair(pair.old, restated[key]).gained
    ]
    for key in _callers(callees, doubtful):
        restated.pop(key, None)
    return {key: header for key, header in restated.items() if header != gainers[key].new}


def _attribute_lists(header: Header) -> list[list[Attribute]]:
    return [header.attributes, header.leading, *(attributes for _, attributes in header.parameters)]


def _is_exact(module: Module, key: str, header: Header) -> bool:
    """Lemma: the body here is the one that runs, unless the linker or the loader may put another in its place."""
    if module.index.linkage(key) not in ("external", *LOCAL_LINKAGES):
        return False
    return not module.may_be_interposed(header.linking)


def _shows_all_it_does(version: Version, pair: HeaderPair) -> bool:
    """Lemma: a function does what its instructions say, if all are understood and none is assembly or has a bundle."""
    header = pair.new
    if len(header.parameters) != len(pair.old.parameters):  # shortcut
        return False
    words = {attribute.name for attribute in (*header.attributes, *header.value_attributes)}
    if version.semantics.obstacle or not _BEYOND_THE_BODY.isdisjoint((*words, *header.rest)):
        return False
    return all(map(is_plain, version.semantics.operations))


def _callees(version: Version, among: Mapping[str, object]) -> list[str]:
    called = dict.fromkeys(map(callee_of, version.semantics.operations))
    return [key for key in called if key is not None and key in among]


def _on_cycles(callees: Mapping[str, list[str]], keys: list[str]) -> set[str]:
    """In the call graph of these functions alone."""
    numbers = {key: number for number, key in enumerate(keys)}
    succs = [[numbers[callee] for callee in callees[key] if callee in numbers] for key in keys]
    found = {key for key in keys if key in callees[key]}
    for component in strong_components(range(len(keys)), succs.__getitem__):
        if len(component) > 1:
            found.update(keys[number] for number in component)
    return found


def _callers(callees: Mapping[str, list[str]], doubtful: Iterable[str]) -> set[str]:
    """Those whose check may have leant on an attribute that another function has gained without a proof."""
    callers: dict[str, list[str]] = defaultdict(list)
    for caller, called in callees.items():
        for callee in called:
            if callee != caller:
                callers[callee].append(caller)
    direct = [caller for key in doubtful for caller in callers[key]]
    return set(reachable(callers.__getitem__, direct))


def _restated(module: Module, version: Version, pair: HeaderPair, is_recursive: bool) -> Header:
    old, new = pair
    pointers = PointerUses(version)
    kept = {attribute.name for attribute in new.attributes if attribute in old.attributes}
    effects = BodyEffects(module, version, kept, is_recursive)
    parameters = []
    for position, (kind, news) in enumerate(new.parameters):
        _, olds = old.parameters[position]
        is_copied = any(attribute.name == "byval" for attribute in news)
        holds = partial(pointers.holds_of_parameter, position, is_copied)
        parameters.append((kind, _as_before(olds, news, holds)))
    return new._replace(
        attributes=_as_before(old.attributes, new.attributes, effects.holds),
        leading=_as_before(old.leading, new.leading, partial(holds_of_result, version, pointers)),
        parameters=parameters,
    )


def _as_before(
    olds: list[Attribute], news: list[Attribute], holds: Callable[[Attribute], bool]
) -> list[Attribute]:
    """Lemma: an attribute that holds may go, and one may come back, as `readonly` does in place of `readnone`."""
    listed = [attribute for attribute in news if attribute in olds or not holds(attribute)]
    if listed == news:  # shortcut
        return news
    return listed + [attribute for attribute in olds if attribute not in news and holds(attribute)]
