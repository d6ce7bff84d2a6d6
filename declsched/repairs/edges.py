"""Mends what is wrong about an edge and has one remedy, so that no solver need be asked.

A phi that names a stale predecessor gets the new one, if there is only one way to match them. An entry block that is
branched to is split. A branch with both edges to one block gets a new block on the second.
"""

from __future__ import annotations

from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.ir.editor import Editor
from declsched.ir.model import ENTRY, Dialect, Function, Ref, Role, Violation
from declsched.repairs.faults import nodes_named


def mend_phis(editor: Editor, flow: Flow, faults: list[Violation], may_tidy: bool) -> None:
    """Renames stale predecessors. `may_tidy` also drops and adds inputs that no run can take."""
    function = editor.function
    named = {node for fault in faults for node in nodes_named(fault)}
    needed = {node for fault in faults for node in nodes_named(fault)[1:]}
    for index in sorted(node for node in named if function.nodes[node].role is Role.PHI):
        phi, block = function.nodes[index], editor.homes[index]
        listed = [pred for pred, _ in phi.incoming]
        is_in_place = phi.pin == block and not _belongs_elsewhere(listed, block, index in needed, flow)
        if is_in_place and len(listed) == len(set(listed)):
            _mend_phi(editor, flow, index, may_tidy)


def _mend_phi(editor: Editor, flow: Flow, index: int, may_tidy: bool) -> None:
    function, block = editor.function, editor.homes[index]
    phi, preds = function.nodes[index], set(flow.preds[block])
    stale = [pred for pred, _ in phi.incoming if pred not in preds]
    missing = preds.difference(pred for pred, _ in phi.incoming)
    meant = _meanings(function, flow, stale, missing, block)
    is_only_untidy = (stale or missing) and not any(pred in flow.dominators for pred in missing)
    if not meant and not (may_tidy and is_only_untidy):
        return
    renamed = [(meant.get(pred, pred), value) for pred, value in phi.incoming]
    incoming = [(pred, value) for pred, value in renamed if pred in preds]
    # On an edge that never runs any value will do, and the phi's own has the right type.
    added = sorted(missing.difference(meant.values()))
    function.nodes[index] = replace(phi, incoming=(*incoming, *((pred, index) for pred in added)))
    _forget_facts(function, index, stale)
    _report(editor, index, stale, meant, added)


def _forget_facts(function: Function, phi: int, stale: list[int]) -> None:
    """What a reader said of a phi's entries for a block was about the stale name. Such a row begins with the two."""
    gone = {(Ref("node", phi), Ref("block", old)) for old in stale}
    function.facts = {
        name: [row for row in rows if row[:2] not in gone] for name, rows in function.facts.items()
    }


def _report(editor: Editor, phi: int, stale: list[int], meant: dict[int, int], added: list[int]) -> None:
    name, spell, subject = editor.function.spell_node(phi), editor.function.spell_block, Ref("node", phi)
    for old in stale:
        if old in meant:
            editor.note(
                "rename-predecessor",
                f"had {name} name {spell(meant[old])}, where it named {spell(old)}",
                subject,
            )
        else:
            editor.note(
                "tidy-phi", f"dropped the input of {name} for {spell(old)}, which is no predecessor", subject
            )
    for pred in added:
        editor.note("tidy-phi", f"gave {name} an input for {spell(pred)}, which never runs", subject)


def _belongs_elsewhere(listed: list[int], block: int, is_out_of_reach: bool, flow: Flow) -> bool:
    """Whether some block has just these predecessors. Then it may be the phi that has moved, not the edge.

    With one input it makes no difference, so long as the phi is below that block and its users below the phi.
    """
    if not listed or (
        len(listed) == 1 and flow.dominators.is_ancestor(listed[0], block) and not is_out_of_reach
    ):
        return False
    return any(flow.preds[succ] == sorted(listed) for succ in flow.succs[listed[0]])


def _meanings(
    function: Function, flow: Flow, stale: list[int], missing: set[int], block: int
) -> dict[int, int]:
    """Where several are stale, each has to be the only one of them that dominates some missing predecessor,
    as a block does that has since grown more blocks."""
    if len(stale) != len(missing):
        return {}
    if len(stale) == 1:
        meant = {stale[0]: min(missing)}
    else:
        above = {pred: [old for old in stale if flow.dominators.is_ancestor(old, pred)] for pred in missing}
        meant = {olds[0]: pred for pred, olds in above.items() if len(olds) == 1}
    is_one_edge_each = all(function.blocks[pred].succs.count(block) == 1 for pred in meant.values())
    return meant if len(meant) == len(stale) and is_one_edge_each else {}


def close_entry(editor: Editor) -> None:
    """What branched to the entry block now branches to its lower half. The variables stay above."""
    function = editor.function
    upper = [node for node in editor.members(ENTRY) if function.nodes[node].role is Role.VARIABLE]
    upper += [row[0].number for row in function.facts.get("entry_only", ()) if isinstance(row[0], Ref)]
    lower = editor.split(ENTRY, upper)
    for block in range(1, len(function.blocks)):
        editor.redirect(block, ENTRY, lower)
    for index, merge in enumerate(function.merges):
        editor.set_merge(index, merge.with_blocks(lambda block: lower if block == ENTRY else block))
    message = f"split {function.spell_block(ENTRY)}, and sent the branches to it to its lower half {function.spell_block(lower)}"
    editor.note("split-block", message, Ref("block", ENTRY))


def doubled_edges(function: Function) -> list[int]:
    """The two-way branches with one target, where the IR has no such thing."""
    blocks = enumerate(function.blocks if Dialect.DISTINCT_TARGETS in function.dialect else ())
    return [index for index, block in blocks if not block.switch and len(set(block.succs)) < len(block.succs)]


def part_doubled_edges(editor: Editor, blocks: list[int]) -> None:
    function = editor.function
    for block in blocks:
        landing = editor.land(function.blocks[block].succs[0], [block], succ_index=1)
        message = (
            f"put a new block {function.spell_block(landing)} on one way out of {function.spell_block(block)}"
        )
        editor.note("split-edge", message, Ref("block", block))
