"""Lines up two versions of a function as a diff would, so that one edit can be made in both."""

from __future__ import annotations

import re
from collections.abc import Hashable
from difflib import SequenceMatcher
from typing import NamedTuple

from declsched.formats.document import Document
from declsched.ir.model import ENTRY, Function, Ref, Role
from declsched.support.matching import Key, pair_up

_NUMBERED = re.compile(r"[%#!]\d+")  # a pass renumbers these


class Alignment(NamedTuple):
    """From the later version to the earlier."""

    nodes: dict[int, int]
    blocks: dict[int, int]


def aligned(before: Document, old: int, after: Document, new: int) -> Alignment:
    one, other = before.outlines[old], after.outlines[new]
    olds, news = _texts(before, old), _texts(after, new)
    nodes: dict[int, int] = {}
    for match in SequenceMatcher(None, olds, news, autojunk=False).get_matching_blocks():
        nodes.update((match.b + step, match.a + step) for step in range(match.size))
    # What has moved goes by its text. What was edited in its place goes by its name, or by the node before it.
    taken = set(nodes.values())
    nodes |= pair_up(
        [node for node in range(len(olds)) if node not in taken],
        [node for node in range(len(news)) if node not in nodes],
        [
            (olds.__getitem__, news.__getitem__),
            (
                lambda node: (one.nodes[node].op, node - 1),
                lambda node: (other.nodes[node].op, nodes.get(node - 1)),
            ),
            (lambda node: _identity(one, node), lambda node: _identity(other, node)),
        ],
    )
    return Alignment(nodes, _blocks(one, other, nodes))


def _texts(document: Document, index: int) -> list[str]:
    spelling, function = document.spelling(index), document.outlines[index]
    texts = [spelling.quote(Ref("node", number)) or node.name for number, node in enumerate(function.nodes)]
    return [_NUMBERED.sub("", text) for text in texts]


def _identity(function: Function, node: int) -> Hashable:
    return function.nodes[node].op, function.nodes[node].name


def _blocks(before: Function, after: Function, nodes: dict[int, int]) -> dict[int, int]:
    """By their terminators, or else by their names."""
    old_homes, new_homes = before.homes(), after.homes()
    ends = {ENTRY: ENTRY}
    for new, old in nodes.items():
        if after.nodes[new].role is Role.TERMINATOR:
            ends[new_homes[new]] = old_homes[old]
    keys: list[tuple[Key[int], Key[int]]] = [
        (int, ends.get),
        (lambda old: before.blocks[old].name, lambda new: after.blocks[new].name),
    ]
    return pair_up(range(len(before.blocks)), range(len(after.blocks)), keys)
