"""Finds the functions whose calling convention a pass was free to choose, as `globalopt` does with `fastcc`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from declsched.formats.llvm.index import LOCAL_LINKAGES, ModuleIndex
from declsched.formats.llvm.semantics.module import Header
from declsched.formats.llvm.tokens import Attribute

_CONVENTIONS = (Attribute("fastcc"), Attribute("coldcc"))
# These tie a function to the default convention, or to that of another function.
_ON_THE_STACK = frozenset({"naked", "inalloca", "preallocated"})
_NO_PLAIN_CALL = re.compile(r"\b(musttail|no_cfi|dso_local_equivalent)\b")


def private_conventions(
    index: ModuleIndex, headers: Mapping[str, tuple[Header, Header]]
) -> dict[str, Attribute]:
    """The convention that each of some functions has gained, and that only its direct calls have to match."""
    gained = {}
    for key, (old, new) in headers.items():
        for convention in _CONVENTIONS:
            if convention in new.leading and convention not in old.leading and _is_free_to_choose(new):
                gained[key] = convention
    for holder in index.symbols if gained else ():
        for key in _tied_by(index, holder):
            gained.pop(key, None)
    return gained


def _is_free_to_choose(header: Header) -> bool:
    """Lemma: no other module can call a local function by its name, and any convention can pass its arguments."""
    words = {attribute.name for attribute in (*header.attributes, *header.value_attributes)}
    return header.has(LOCAL_LINKAGES) and not header.is_variadic and _ON_THE_STACK.isdisjoint(words)


def _tied_by(index: ModuleIndex, holder: str) -> Iterator[str]:
    """The symbols that a definition names other than to call them. Its own name stands once in a function's header."""
    body, in_header = index.shape(index.body(holder)), list(index.shape(index.value(holder)).references)
    if holder in in_header:
        in_header.remove(holder)
    yield from in_header
    if _NO_PLAIN_CALL.search(body.words):
        yield from (holder, *body.references)
    _, *following = body.words.split("\0")
    for key, text in zip(body.references, following, strict=True):
        if not text.startswith("("):
            yield key
