"""Turns a CFG's constructs into merges. A given merge serves again wherever it can.

Each construct of the structurizer's CFG wants one merge, and a block at which several begin is split so that each has a
header. Wanted merges are matched to given ones of their kind: first with the same header and merge block, then with
either, then with neither. A match is edited if it differs, a wanted merge without one is added, and a given one that is
left over is dropped. `at` maps each block of that CFG to its index in the function.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from declsched.ir.editor import Editor
from declsched.ir.model import Function, Merge, Ref, Role
from declsched.repairs.structurizer.cases import order_along
from declsched.repairs.structurizer.cfg import Cfg, ConstructKind

_MOST_NAMES = 4


class _Wanted(NamedTuple):
    merge: Merge
    kind: ConstructKind
    unsplit_header: int  # the block that its header is a piece of
    subject: Ref


def declare_merges(cfg: Cfg, at: Mapping[int, int], editor: Editor, may_drop: bool) -> bool:
    """Returns False if a given merge is left over and may not go."""
    for switch, falls in cfg.falls.items():
        reorder_cases(editor, at[switch], {at[case]: at[into] for case, into in falls.items()})
    wanted: list[_Wanted] = []
    for block in sorted(cfg.constructs):
        wanted += _with_a_header_each(cfg, block, at, editor)
    given = editor.function.merges.copy()
    given_for = _matched(given, wanted, cfg.place)
    surplus = set(range(len(given))) - set(given_for.values())
    if surplus and not may_drop:
        return False
    for number, (merge, kind, unsplit_header, subject) in enumerate(wanted):
        index = given_for.get(number)
        if index is None and kind is ConstructKind.WRAPPER:
            editor.set_merge(None, merge)  # its edit was noted when the block was split
        else:
            declare(editor, merge, index, unsplit_header, subject)
    drop(editor, surplus)
    return True


def edges_from(function: Function, sources: Sequence[int]) -> str:
    names = ", ".join(map(function.spell_block, sources[:_MOST_NAMES]))
    if len(sources) > _MOST_NAMES:
        names += f" and {len(sources) - _MOST_NAMES} more"
    return f"the edges from {names}" if len(sources) > 1 else f"the edge from {names}"


def drop(editor: Editor, indices: Collection[int]) -> None:
    spell = editor.function.spell_block
    for index in sorted(indices, reverse=True):
        merge = editor.function.merges[index]
        message = f"dropped the {_kind(merge)} merge in {spell(merge.header)} that named {spell(merge.block)}"
        editor.note("drop-merge", message, _place_of(merge))
        editor.drop_merge(index)


def _with_a_header_each(cfg: Cfg, block: int, at: Mapping[int, int], editor: Editor) -> Iterator[_Wanted]:
    """A block has one merge, so it is split for each further construct that begins there."""
    function, header = editor.function, at[block]
    spell, subject = function.spell_block, Ref("block", cfg.code_of(block))
    for inner_count, construct in reversed(list(enumerate(cfg.constructs[block]))):
        yield _Wanted(
            Merge(header, *(at[operand] for operand in construct.operands)),
            construct.kind,
            at[block],
            subject,
        )
        if construct.kind is ConstructKind.SELECTION or (
            construct.kind is ConstructKind.LOOP and inner_count == 0 and not cfg.is_switch(block)
        ):
            continue
        upper = header
        body = [node for node in editor.members(upper) if function.nodes[node].role is not Role.TERMINATOR]
        header = editor.split(upper, body, as_switch=construct.kind is ConstructKind.WRAPPER)
        if construct.kind is ConstructKind.WRAPPER:
            message = f"wrapped what lies between {spell(upper)} and {spell(at[construct.merge])} in a switch of one case"
            editor.note("wrap", f"{message}, the new block {spell(header)}", subject)
        else:
            editor.note("split-block", f"split {spell(upper)}; its lower half is {spell(header)}", subject)


def _matched(given: list[Merge], wanted: list[_Wanted], place: list[int]) -> dict[int, int]:
    """For a wanted merge, the given one that becomes it: the most alike first, then in the order of the layout."""
    given_for: dict[int, int] = {}
    unmatched = sorted(range(len(given)), key=lambda index: place[given[index].header])
    for by_header, by_block in ((True, True), (True, False), (False, True), (False, False)):
        open_places: dict[tuple[object, ...], list[int]] = {}
        for number, (merge, kind, unsplit_header, _) in reversed(
            list(enumerate(wanted if unmatched else ()))
        ):
            if number not in given_for and (kind is not ConstructKind.WRAPPER or by_block):
                key = _match_key(merge._replace(header=unsplit_header), by_header, by_block)
                open_places.setdefault(key, []).append(number)
        for index in unmatched:
            if numbers := open_places.get(_match_key(given[index], by_header, by_block)):
                given_for[numbers.pop()] = index
        taken = set(given_for.values())
        unmatched = [index for index in unmatched if index not in taken]
    return given_for


def _match_key(merge: Merge, by_header: bool, by_block: bool) -> tuple[object, ...]:
    return _kind(merge), merge.header if by_header else None, merge.block if by_block else None


def declare(editor: Editor, merge: Merge, index: int | None, unsplit_header: int, subject: Ref) -> None:
    """Makes `merge` of the given merge `index`, or anew. Its header is `unsplit_header`, or was split off that."""
    function = editor.function
    spell, operands = function.spell_block, _operands(function, merge)
    if index is None:
        editor.note(
            "add-merge", f"added a {_kind(merge)} merge to {spell(merge.header)}: {operands}", subject
        )
    else:
        given = function.merges[index]
        if unsplit_header != given.header:
            message = f"moved the {_kind(merge)} merge from {spell(given.header)} to {spell(merge.header)}"
            editor.note("move-merge", message, _place_of(given))
        if merge.operands != given.operands:
            change = f"{operands}, where it had {' and '.join(map(spell, given.operands))}"
            editor.note(
                "change-merge",
                f"gave the {_kind(merge)} merge in {spell(merge.header)} {change}",
                _place_of(given),
            )
    editor.set_merge(index, merge)


def reorder_cases(editor: Editor, switch: int, falls: Mapping[int, int]) -> None:
    block = editor.function.blocks[switch]
    order = order_along(block.succs, falls)
    editor.function.blocks[switch] = replace(
        block,
        succs=tuple(block.succs[edge] for edge in order),
        weights=block.weights and tuple(block.weights[edge] for edge in order),
        case_order=order,
    )
    message = f"reordered the cases of the switch in {editor.function.spell_block(switch)}"
    editor.note("reorder-cases", message, Ref("block", switch))


def _place_of(merge: Merge) -> Ref:
    return Ref("block", merge.header) if merge.node is None else Ref("node", merge.node)


def _operands(function: Function, merge: Merge) -> str:
    named = zip(("merge block", "continue target"), map(function.spell_block, merge.operands), strict=False)
    return " and ".join(" ".join(pair) for pair in named)


def _kind(merge: Merge) -> str:
    return "selection" if merge.continue_target is None else "loop"
