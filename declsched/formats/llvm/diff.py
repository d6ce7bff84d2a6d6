"""What differs between two versions of a module, outside the semantics of the functions' bodies.

Each pair of definitions is compared once, so the time is linear in the two texts. Words have to be equal, and
references have to lead to partners: symbols as `renaming.py` pairs them, attribute groups with the same words, and
metadata nodes that pair off one to one across the whole module. Where the words of a symbol differ, both are parsed,
and only what a pass may rightly do is let through:

- to drop `unnamed_addr`, or to add it where the module never compares the address or lets it out;
- to align a variable further that only this module defines;
- to make an internal variable `constant` that is only ever read;
- to drop claims from a declaration;
- to add a declaration or a local variable, and to remove what no other module can ask for.

A symbol with any other difference has *changed*, and so has each variable that refers to it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from declsched.formats.llvm import ignored
from declsched.formats.llvm.index import (
    DATA_LAYOUT,
    LOCAL_LINKAGES,
    MODULE_ASM,
    TRIPLE,
    DefinitionKind,
    ModuleIndex,
)
from declsched.formats.llvm.inferred_layout import UNCONFIRMED_LAYOUT, gains_layout
from declsched.formats.llvm.renaming import paired_symbols
from declsched.formats.llvm.semantics.claims import of_function, of_operands, of_value
from declsched.formats.llvm.semantics.module import Header, Module, Variable
from declsched.formats.llvm.text import locals_in
from declsched.formats.llvm.tokens import FAILURES, Attribute, Tokens, is_number, key_of, without_comments
from declsched.formats.llvm.uses import Use, uses_of
from declsched.support.graphs import reachable

DISCARDABLE = LOCAL_LINKAGES | {"linkonce", "linkonce_odr", "available_externally"}
_MODULE_FLAGS = "!llvm.module.flags"
_UNNAMED, _LOCALLY_UNNAMED = Attribute("unnamed_addr"), Attribute("local_unnamed_addr")
_GLOBAL, _CONSTANT = Attribute("global"), Attribute("constant")
_LOCAL = frozenset(map(Attribute, LOCAL_LINKAGES))


class Similarity(Enum):
    SAME = auto()
    OTHER_CLAIMS = auto()  # or other names of parameters. The semantics judge the function and its callers
    MORE_CLAIMS = auto()  # of a declaration, which nothing can vouch for
    CHANGED = auto()


class Change(NamedTuple):
    key: str  # the earlier key of the symbol that is to blame
    similarity: Similarity


class ModuleDiff:
    """Keys are those of the earlier version, unless they are called `new`."""

    def __init__(self, before: ModuleIndex, after: ModuleIndex) -> None:
        self.before, self.after = before, after
        self._modules = Module(before), Module(after)
        self._later_nodes: dict[str, str] = {}
        self._earlier_nodes: dict[str, str] = {}
        self._unlike_nodes: set[tuple[str, str]] = set()
        self._gains_unnamed_addr: list[str] = []
        self._becomes_constant: list[str] = []

    @cached_property
    def partners(self) -> dict[str, str]:
        return paired_symbols(self.before, self.after)

    @cached_property
    def changed_setting(self) -> str | None:
        """As a sentence."""
        if gains_layout(self.before, self.after):
            return UNCONFIRMED_LAYOUT
        for key in (DATA_LAYOUT, TRIPLE, MODULE_ASM):
            if self._words(self.before, key) != self._words(self.after, key):
                return f"the {key} has changed"
        return None

    def is_same(self, key: str) -> bool:
        """Whether a function has the same words in both, and so has all that it refers to, but for others' bodies."""
        new = self.partners.get(key)
        if new is None or self.changed_setting or key in self._unlike:
            return False
        old_body, new_body = self.before.body(key), self.after.body(new)
        references = (
            self.before.shape(old_body).references + self.before.shape(self.before.value(key)).references
        )
        return self._are_alike(old_body, new_body) and self._unlike.isdisjoint(references)

    @cached_property
    def changes(self) -> dict[str, Change]:
        """Each symbol that has changed or claims more, and each variable that leads to one."""
        changes = {}
        for key, similarity in self._similarities.items():
            if similarity in (Similarity.CHANGED, Similarity.MORE_CLAIMS):
                changes[key] = Change(key, similarity)
        pending = [key for key in changes if not self.is_judged_itself(key)]
        holders: dict[str, list[str]] = {}
        for variable in self.before.of_kind(DefinitionKind.VARIABLE) if pending else ():
            for key in self.before.mentions(variable.key):
                holders.setdefault(key, []).append(variable.key)
        for key in pending:  # it grows
            for holder in holders.get(key, ()):
                if holder not in changes:
                    changes[holder] = changes[key]
                    pending.append(holder)
        return changes

    def differing_headers(self) -> dict[str, tuple[Header, Header]]:
        """Of the functions whose first lines differ, by their later keys."""
        (earlier, later), found = self._modules, {}
        for key in self._similarities:
            with suppress(*FAILURES):
                old, new = earlier.header(key), later.header(self.partners[key])
                if old is not None and new is not None:
                    found[self.partners[key]] = old, new
        return found

    def is_judged_itself(self, key: str) -> bool:
        """A function with a body on both sides has its own verdict, so a change to it is not its users' concern."""
        return self.before.kind(key) is DefinitionKind.FUNCTION is self.after.kind(self.partners[key])

    def is_needless(self, key: str) -> bool:
        """Whether no other module can miss a definition that is gone."""
        linkage, value = self.before.linkage(key), self.before.value(key)
        if linkage == "available_externally":
            return True
        if linkage not in DISCARDABLE or key in self.partners:
            return False
        if linkage not in LOCAL_LINKAGES:  # a comdat is kept or dropped as a whole
            return not any(comdat in self.after for comdat in _comdats(self.before, key))
        return self.before.kind(key) is DefinitionKind.FUNCTION or not _is_in_a_section(value)

    def other_change(self) -> str | None:
        """What has changed outside every function, and matters to whoever links with the module."""
        if self.changed_setting:
            return self.changed_setting
        for variable in self.before.of_kind(DefinitionKind.VARIABLE):
            key = variable.key
            if key in self.changes and (_is_exported(self.before, key) or self._is_exported_later(key)):
                return self._described(self.changes[key])
            if key not in self.partners and _is_exported(self.before, key) and not self._may_go(key):
                return f"{key} is gone"
        taken = {
            new for old, new in self.partners.items() if self.before.kind(old) is DefinitionKind.VARIABLE
        }
        for variable in self.after.of_kind(DefinitionKind.VARIABLE):
            if variable.key not in taken and _is_exported(self.after, variable.key):
                return f"{variable.key} is new"
        for key in self._named_metadata():
            if not self._have_same_nodes(key):
                return f"{key} has changed"
        return None

    def _described(self, change: Change) -> str:
        if change.similarity is Similarity.MORE_CLAIMS:
            return f"the declaration of {change.key} has gained attributes, which nothing here can confirm"
        noun = "declaration" if self.before.kind(change.key) is DefinitionKind.DECLARATION else "definition"
        return f"the {noun} of {change.key} has changed"

    def _is_exported_later(self, key: str) -> bool:
        return key in self.partners and _is_exported(self.after, self.partners[key])

    def _may_go(self, key: str) -> bool:
        is_empty_list = key.startswith("@llvm.") and "[0 x " in self.before.value(key)
        return is_empty_list or self.is_needless(key)

    # ---- Words and references ----

    @staticmethod
    def _words(index: ModuleIndex, key: str) -> list[str]:
        return Tokens(index.code(key)).words if key in index else []

    @cached_property
    def _changed_types(self) -> set[str]:
        before = self.before
        keys = [definition.key for definition in before.of_kind(DefinitionKind.TYPE)]
        changed = {key for key in keys if not self._have_same_value(key, key)}
        holders: dict[str, list[str]] = {}
        for key in keys if changed else ():
            for name in locals_in(before.value(key)):
                holders.setdefault(key_of(name), []).append(key)
        return set(reachable(lambda key: holders.get(key, ()), changed))

    def _are_alike(self, old_text: str, new_text: str) -> bool:
        nodes = self._nodes_to_pair(old_text, new_text)
        return nodes is not None and all(self._are_one_node(*pair) for pair in nodes)

    def _nodes_to_pair(self, old_text: str, new_text: str) -> list[tuple[str, str]] | None:
        """None if the two differ, whatever their metadata nodes hold."""
        old, new = self.before.shape(old_text), self.after.shape(new_text)
        if not old.has_words_of(new):
            return None
        if self._changed_types and not self._changed_types.isdisjoint(map(key_of, locals_in(old_text))):
            return None
        nodes = []
        for one, other in dict.fromkeys(zip(old.references, new.references, strict=True)):
            if one[0] == "!" == other[0]:
                nodes.append((one, other))
            elif not self._are_partners(one, other):
                return None
        return nodes

    def _are_partners(self, old: str, new: str) -> bool:
        before, after = self.before, self.after
        if old[0] == "@":
            return self.partners.get(old) == new or (old == new and old not in before and new not in after)
        return (old == new or old[0] == "#" == new[0]) and self._have_same_value(old, new)

    def _have_same_value(self, old: str, new: str) -> bool:
        """Of two types, comdats or attribute groups."""
        one, other = self.before.shape(self.before.value(old)), self.after.shape(self.after.value(new))
        return one.has_words_of(other) and one.references == other.references

    def _are_one_node(self, old_root: str, new_root: str) -> bool:
        """What it pairs is kept only if all of it fits. Debug information is not looked into."""
        before, after, added = self.before, self.after, list[str]()
        pending: list[tuple[str, str]] | None = [(old_root, new_root)]
        while pending:
            old, new = pending.pop()
            if self._later_nodes.get(old) == new or (before.is_debug_node(old) and after.is_debug_node(new)):
                continue
            is_taken = (
                old in self._later_nodes or new in self._earlier_nodes or (old, new) in self._unlike_nodes
            )
            nodes = None if is_taken else self._nodes_to_pair(before.value(old), after.value(new))
            if nodes is None:
                self._unlike_nodes.add((old_root, new_root))
                for node in added:
                    del self._earlier_nodes[self._later_nodes.pop(node)]
                return False
            self._later_nodes[old], self._earlier_nodes[new] = new, old
            added.append(old)
            pending += nodes
        return True

    def _named_metadata(self) -> list[str]:
        keys = (key for index in (self.before, self.after) for key in index.by_key if key[0] == "!")
        return [
            key for key in dict.fromkeys(keys) if not is_number(key) and key not in ignored.NAMED_METADATA
        ]

    def _have_same_nodes(self, key: str) -> bool:
        if key != _MODULE_FLAGS:
            return self._are_alike(self.before.value(key), self.after.value(key))
        olds, news = _module_flags(self.before), _module_flags(self.after)
        return len(olds) == len(news) and all(map(self._are_one_node, olds, news))

    # ---- Symbols ----

    @cached_property
    def _unlike(self) -> set[str]:
        return {*self._similarities, *self.changes}

    @cached_property
    def _similarities(self) -> dict[str, Similarity]:
        """Of the symbols that are not the same."""
        found: dict[str, Similarity] = {}
        for old, new in self.partners.items():
            if (similarity := self._similarity(old, new)) is not Similarity.SAME:
                found[old] = similarity
        news = {self.partners[key] for key in (*self._gains_unnamed_addr, *self._becomes_constant)}
        earlier_uses, later_uses = uses_of(self.before, self._becomes_constant), uses_of(self.after, news)
        for key in self._gains_unnamed_addr:
            if Use.ESCAPES in later_uses[self.partners[key]]:
                found[key] = Similarity.CHANGED
        for key in self._becomes_constant:
            if earlier_uses[key] or later_uses[self.partners[key]]:
                found[key] = Similarity.CHANGED
        return found

    def _similarity(self, old: str, new: str) -> Similarity:
        before, after = self.before, self.after
        is_variable = before.kind(old) is DefinitionKind.VARIABLE
        if is_variable != (after.kind(new) is DefinitionKind.VARIABLE):
            return Similarity.CHANGED
        comdats = _comdats(before, old), _comdats(after, new)
        if all(comdats) and not all(map(self._are_partners, *comdats)):
            return Similarity.CHANGED
        if self._are_alike(before.value(old), after.value(new)):
            return Similarity.SAME
        earlier, later = self._modules
        try:
            if is_variable:
                is_same = self._is_same_variable(old, earlier.variable(old), later.variable(new))
                return Similarity.SAME if is_same else Similarity.CHANGED
            one, other = earlier.header(old), later.header(new)
            assert one is not None and other is not None
            return self._header_similarity(old, one, other)
        except FAILURES:
            return Similarity.CHANGED

    def _have_same_words(self, olds: Sequence[str], news: Sequence[str]) -> bool:
        return self._are_alike(" ".join(olds), " ".join(news))

    def _links_alike(self, key: str, olds: frozenset[Attribute], news: frozenset[Attribute]) -> bool:
        """A symbol that gains `unnamed_addr` is noted, to be held against its uses."""
        if _UNNAMED in news - olds and not news & _LOCAL:
            return False
        if _UNNAMED not in olds and (news - olds) & {_UNNAMED, _LOCALLY_UNNAMED}:
            self._gains_unnamed_addr.append(key)
        differing = (olds ^ news) - {_UNNAMED, _LOCALLY_UNNAMED}
        return not differing or differing == _LOCAL

    def _is_same_variable(self, key: str, old: Variable, new: Variable) -> bool:
        leading = old.leading
        if old.has("global") and new.has("constant") and old.has(*LOCAL_LINKAGES):
            if old.has("externally_initialized") or "section" in old.rest:
                return False
            self._becomes_constant.append(key)
            leading = leading - {_GLOBAL} | {_CONSTANT}
        if old.align != new.align:
            # With any other linkage, another module's definition may be the one that counts.
            is_own = bool(old.initializer) and self.before.linkage(key) in (*LOCAL_LINKAGES, "external")
            may_align = is_own and "section" not in old.rest
            if not may_align or (new.align or new.layout.align) < old.placed_align:
                return False
        return (
            old.layout == new.layout
            and self._links_alike(key, leading, new.leading)
            and self._have_same_words([*old.initializer, ",", *old.rest], [*new.initializer, ",", *new.rest])
        )

    def _header_similarity(self, key: str, old: Header, new: Header) -> Similarity:
        if key.startswith("@llvm."):  # LLVM gives an intrinsic its own attributes
            return Similarity.OTHER_CLAIMS
        (old_fixed, old_claims), (new_fixed, new_claims) = _interface(old), _interface(new)
        # The definition itself is reported as new or gone, or need not be.
        if old.is_defined != new.is_defined:
            links_alike = not new.has(frozenset({"extern_weak"}))
        else:
            links_alike = self._links_alike(key, old.linking, new.linking) and self._have_same_words(
                old.rest, new.rest
            )
        if old_fixed != new_fixed and (old.is_defined and new.is_defined) and links_alike:
            return Similarity.OTHER_CLAIMS  # its signature shows that
        if not new.is_defined and not new_claims <= old_claims:
            return Similarity.MORE_CLAIMS
        if old_fixed != new_fixed or not links_alike:
            return Similarity.CHANGED
        is_same = old_claims == new_claims and (old.names == new.names or not new.is_defined)
        return Similarity.SAME if is_same else Similarity.OTHER_CLAIMS


def _interface(header: Header) -> tuple[Hashable, frozenset[Hashable]]:
    """What has to stay as it is, and what it claims."""
    function = of_function(header.attributes)
    values = [of_value(header.leading), *(of_value(attributes) for _, attributes in header.parameters)]
    kinds = header.result, *(kind for kind, _ in header.parameters)
    fixed = kinds, header.is_variadic, function.fixed, tuple(value.passing for value in values)
    return fixed, function.claims | of_operands(values)


def _comdats(index: ModuleIndex, key: str) -> list[str]:
    """The one that a symbol is in, if any. A bare `comdat` has the symbol's own name."""
    value = index.value(key)
    if "comdat" not in value or not _has_comdat(value):
        return []
    return [name for name in index.shape(value).references if name[0] == "$"] or [f"${key[1:]}"]


@lru_cache(maxsize=4096)  # each dump of a log has much the same headers
def _has_comdat(value: str) -> bool:
    return "comdat" in Tokens(without_comments(value)).words


def _is_in_a_section(value: str) -> bool:
    words = Tokens(value).words if "section" in value else []
    return "section" in words and '"llvm.metadata"' not in words


def _is_exported(index: ModuleIndex, key: str) -> bool:
    """Whether a variable counts though no function uses it. The linker acts on sections such as `.init_array`."""
    value, linkage = index.value(key), index.linkage(key)
    if linkage in LOCAL_LINKAGES:
        return _is_in_a_section(value)
    is_declared = linkage == "extern_weak" or value.split(maxsplit=1)[:1] == ["external"]
    is_alias = is_declared and not {"alias", "ifunc"}.isdisjoint(Tokens(value).words)
    return is_alias or not (is_declared or linkage == "available_externally")


def _module_flags(index: ModuleIndex) -> list[str]:
    nodes = index.shape(index.value(_MODULE_FLAGS)).references
    return [node for node in nodes if not _is_ignored_flag(Tokens(index.value(node)).words)]


def _is_ignored_flag(words: Iterable[str]) -> bool:
    name = next((word for word in words if word.startswith('!"')), "")
    return name[2:-1] in ignored.MODULE_FLAGS
