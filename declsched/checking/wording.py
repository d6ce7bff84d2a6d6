"""Words a finding from the `message`, `note` and `detour` facts that stand beside its rule. rules/facts.lp explains them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import clingo

from declsched.checking.vocabulary import Numbering
from declsched.ir.model import ENTRY, Function, Note, Ref, Role, Violation
from declsched.support.graphs import shortest_path

WORDING = frozenset({"message/2", "note/3", "detour/3"})
_FIELD = re.compile(r"\{(\w+)\}")
_ROLES = {"branch_of": Role.TERMINATOR, "merge_of": Role.MERGE}
_LONGEST_DETOUR = 12
_STEPS_BEFORE_THE_GAP = 3

Part = int | str  # of a witness


class _Message(NamedTuple):
    template: str | None
    fields: dict[str, Role | None]  # in the order of the witness, each with the node of a block to show it at


def plain(term: clingo.Symbol) -> Part:
    if term.type == clingo.SymbolType.Number:
        return term.number
    return term.string if term.type == clingo.SymbolType.String else str(term)


def parts_of(witness: clingo.Symbol) -> list[Part]:
    is_compound = witness.type == clingo.SymbolType.Function and (witness.arguments or not witness.name)
    return [plain(term) for term in (witness.arguments if is_compound else [witness])]


def symbol_of(witness: clingo.Symbol) -> str:
    """The function symbol of a compound term, and else nothing."""
    return witness.name if witness.type == clingo.SymbolType.Function and witness.arguments else ""


class Wording:
    def __init__(self, atoms: Iterable[clingo.Symbol] = ()) -> None:
        self._by_rule: dict[str, _Message] = {}
        self._by_witness: dict[tuple[str, int], _Message] = {}
        self._notes: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._detours: dict[str, tuple[str, str]] = {}
        for atom in atoms:
            key, *rest = atom.arguments
            words = [str(plain(term)) for term in rest]
            if atom.name == "note":
                self._notes[str(key)].append((words[0], words[1]))
            elif atom.name == "detour":
                self._detours[str(key)] = words[0], words[1]
            else:
                self._by_rule[str(plain(key))] = _Message(words[0], {})
                if symbol_of(key):
                    self._by_witness[key.name, len(key.arguments)] = _Message(words[0], _fields_of(key))

    def violation(
        self, rule: str, symbol: str, parts: Sequence[Part], numbering: Numbering, with_detour: bool = True
    ) -> Violation:
        """A number that could be a node or a block is taken for one, as a witness mostly is."""
        function = numbering.function
        message = self._by_witness.get((symbol, len(parts))) or self._by_rule.get(rule, _Message(None, {}))
        refs = [
            numbering.ref(part) if isinstance(part, int) and part in numbering else None for part in parts
        ]
        words = [function.spell(ref) if ref else str(part) for part, ref in zip(parts, refs, strict=True)]
        spelt = {str(index): word for index, word in enumerate(words)}
        spelt.update(zip(message.fields, words, strict=False))
        named = {field: ref for field, ref in zip(message.fields, refs, strict=False) if ref}
        places = {field: _shown_at(function, ref, message.fields[field]) for field, ref in named.items()}

        def filled(template: str) -> str:
            return _FIELD.sub(
                lambda field: spelt.get(field[1], "" if field[1].isdigit() else field[0]), template
            )

        notes = [Note(filled(text), places.get(field)) for field, text in self._notes.get(symbol, ())]
        if with_detour and symbol in self._detours and named.keys() >= set(self._detours[symbol]):
            goal, avoided = self._detours[symbol]
            notes += _detour(numbering, named[goal], named[avoided])
        witness = tuple(filter(None, refs))
        subject = [*places.values(), *witness, Ref("function", 0)][0]
        text = filled(message.template or "") or _unworded(rule, words)
        return Violation(rule, text, subject, tuple(notes), witness)


def _fields_of(pattern: clingo.Symbol) -> dict[str, Role | None]:
    fields: dict[str, Role | None] = {}
    for term in pattern.arguments:
        role = _ROLES.get(symbol_of(term))
        fields[str(term.arguments[0] if role else term)] = role
    return fields


def _unworded(rule: str, words: list[str]) -> str:
    return f"the rule {rule} is broken by {', '.join(words)}" if words else f"the rule {rule} is broken"


def _shown_at(function: Function, ref: Ref, role: Role | None) -> Ref:
    """The node of a block that has the role, or else `ref` itself."""
    if role and function.schedule and ref.kind == "block":
        for node in reversed(function.schedule.order[ref.number]):
            if function.nodes[node].role is role:
                return Ref("node", node)
    return ref


def _detour(numbering: Numbering, goal: Ref, avoided: Ref) -> list[Note]:
    function = numbering.function
    path = shortest_path(numbering.flow.succs, ENTRY, goal.number, avoided.number)
    if path is None:
        return []
    steps = [function.spell_block(block) for block in path]
    if len(steps) > _LONGEST_DETOUR:
        steps[_STEPS_BEFORE_THE_GAP : _STEPS_BEFORE_THE_GAP + 1 - _LONGEST_DETOUR] = ["..."]
    return [Note(f"this path never passes {function.spell(avoided)}: {' -> '.join(steps)}")]
