"""Which claims a later version adds, and how its file spells them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from declsched.analysis.alias import follows_from
from declsched.comparison.diagnosis.names import Cause, Names, escaped
from declsched.comparison.prover.operations import claim_name
from declsched.comparison.scalars import are_implied_by
from declsched.ir.model import Note, Ref
from declsched.ir.semantics import Access, Claims, Op, Operation
from declsched.ir.spelling import MOST_LISTED, RESULT, Qualifier, change_between, listed, missing


class NamedClaim(NamedTuple):
    name: str
    position: int | None = None  # of the parameter or the operand that it is about

    def is_stated_by(self, qualifier: Qualifier) -> bool:
        if self.name not in qualifier.claims:
            return False
        if self.position is None:
            return qualifier.position in (None, RESULT)
        return qualifier.position in (None, self.position)


def _named(claim: Hashable) -> NamedClaim:
    match claim:
        case ("operand", int(position), inner):
            return NamedClaim(claim_name(inner), position)
        case ("result" | "flag", inner):
            return NamedClaim(claim_name(inner))
    return NamedClaim(claim_name(claim).removeprefix("!"))


def beyond(claims: Claims, known: Claims) -> set[NamedClaim]:
    return {_named(claim) for claim in claims - known if not are_implied_by(frozenset({claim}), known)}


def added_claims(old: Operation, new: Operation) -> set[NamedClaim]:
    added = beyond(new.poison_flags, old.poison_flags) | beyond(new.ub_attributes, old.ub_attributes)
    if new.op is Op.PARAMETER:
        return {NamedClaim(claim.name, new.detail) for claim in added}
    if new.access.align > old.access.align:
        added.add(NamedClaim("align"))
    if not follows_from(Access(tag=new.access.tag), old.access):
        added.add(NamedClaim("tag"))
    elif not follows_from(new.access, old.access):
        added.add(NamedClaim("scopes"))
    return added


def of_claims(names: Names, old: Ref | None, new: Ref, added: set[NamedClaim]) -> Cause | None:
    """Names the qualifiers that state those claims. A claim can also come of a qualifier that is lost."""
    olds, news = names.qualifiers(old) if old else [], names.qualifiers(new)

    def stating(qualifiers: Iterable[Qualifier]) -> list[Qualifier]:
        return [word for word in qualifiers if any(claim.is_stated_by(word) for claim in added)]

    gained, lost = stating(missing(news, olds)), stating(missing(olds, news))
    gained = gained or ([] if lost else stating(news))
    if gained:
        text = f"{{0}} has gained {escaped(listed(gained))}, which could not be shown to hold"
    elif lost:
        text = f"{{0}} has lost {escaped(listed(lost))}, and so claims more than it did"
    elif old and names.opcode(old) != names.opcode(new):
        text = "{0} could not be related to {1}"
    elif old and (changed := of_qualifiers(names, old, new)):
        return changed
    elif added:
        words = ", ".join(sorted({claim.name for claim in added}))
        text = f"{{0}} makes a claim ({escaped(words)}) that could not be shown to hold"
    else:
        return None
    return Cause(text, (new, old) if old else (new,), notes=notes_on(gained))


def of_qualifiers(names: Names, old: Ref, new: Ref) -> Cause | None:
    """Whatever the two spell differently, where no claim is to blame."""
    olds, news = names.qualifiers(old), names.qualifiers(new)
    change = change_between(olds, news)
    if change is None:
        return None
    text = f"{{0}} {escaped(change)}, and the two are not known to mean the same"
    return Cause(text, (new, old), notes=notes_on(missing(news, olds)))


def notes_on(qualifiers: Sequence[Qualifier]) -> tuple[Note, ...]:
    """One for each other line on which they stand."""
    notes: dict[Ref, Note] = {}
    for qualifier in qualifiers[:MOST_LISTED]:
        if qualifier.line is not None:
            notes.setdefault(qualifier.line, Note(f"'{qualifier.text}' is here", qualifier.line))
    return tuple(notes.values())
