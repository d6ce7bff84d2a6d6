"""Edits a function so that it has the structurizer's CFG, and notes each edit for the report.

Blocks come first: flow blocks and copies are added and laid out, and all branches are retargeted. Then come the nodes
that the SSA updater planned: phis, copies, and the tests of flags. Order constraints whose dominance is gone become
pins. The merges come last (declaring.py).
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from declsched.analysis.dominators import Tree
from declsched.ir.editor import EQUAL, UNDEFINED, Editor
from declsched.ir.model import Block, Node, Ref, Role
from declsched.repairs.declaring import declare_merges, edges_from
from declsched.repairs.structurizer.cfg import Cfg
from declsched.repairs.structurizer.ssa_updater import SsaUpdater
from declsched.repairs.structurizer.values import Constant, NewNode, Value, resolved
from declsched.search.edits import move_edit
from declsched.search.order import in_dependency_order

_AHEAD, _AT, _BEHIND = range(3)  # of a place in the given layout


def build(ssa: SsaUpdater, editor: Editor, may_drop: bool) -> bool:
    """Returns False if a given merge is left over and may not go."""
    for node, block in enumerate(ssa.code.homes):
        if editor.homes[node] != block:
            editor.edits.append(move_edit(editor.function, node, editor.homes[node], block))
            editor.move(node, block)
    builder = _CfgBuilder(ssa.cfg, ssa, editor)
    builder.add_blocks()
    builder.add_nodes()
    builder.loosen_ties()
    return declare_merges(ssa.cfg, builder.at, editor, may_drop)


class _CfgBuilder:
    def __init__(self, cfg: Cfg, ssa: SsaUpdater, editor: Editor) -> None:
        self._cfg, self._ssa, self._editor, self._function = cfg, ssa, editor, editor.function
        self._given_blocks, self._given_nodes = len(editor.function.blocks), len(editor.function.nodes)
        kept = [block for block in range(len(cfg.edges)) if block not in cfg.removed]
        self.at = {block: index for index, block in enumerate(kept)}  # each block's index in the function
        self._made: dict[NewNode, int] = {}
        self._rewired: set[int] = set()

    # ---- Blocks ----

    def add_blocks(self) -> None:
        cfg, editor, at, blocks = self._cfg, self._editor, self.at, self._function.blocks
        layout = [at[block] for block in self._layout()]
        for block in list(at)[self._given_blocks :]:
            if cfg.is_flow_block(block):
                editor.add_block(Block(self._flow_block_name(block)), len(editor.layout))
            else:
                model = blocks[cfg.model[block]]
                copy = replace(
                    model, name=editor.fresh_name(model.name, "copy"), succs=(), freq=None, alias=None
                )
                editor.add_block(copy, len(editor.layout))
        editor.layout[:] = layout
        sources: dict[int, dict[int, None]] = {block: {} for block in at}
        for block, index in at.items():
            editor.retarget(index, tuple(at[edge.target] for edge in cfg.edges[block]))
            for edge in cfg.edges[block]:
                sources[edge.target][index] = None
        for block in list(at)[self._given_blocks :]:
            self._report_block(block, list(sources[block]))

    def _layout(self) -> list[int]:
        """A new block stands ahead of what it leads to, a latch after its sources, and each after its dominator."""
        cfg, tree = self._cfg, self._ssa.tree
        place = [(position, _AT) for position in cfg.place]
        for block in reversed(range(cfg.first_flow_block, len(place))):
            targets = (
                [cfg.guards[block]] if block in cfg.guards else [edge.target for edge in cfg.edges[block]]
            )
            place[block] = min([(place[target][0], _AHEAD) for target in targets], default=place[block])
        for block, edges in enumerate(cfg.edges):
            for edge in edges:
                if edge.target in cfg.latches:
                    place[edge.target] = max(place[edge.target], (place[block][0], _BEHIND))
        for block in tree.preorder:
            if block >= self._given_blocks:
                place[block] = max(place[block], (place[tree.parent[block]][0], _BEHIND))
        new_dominators = {
            block: [tree.parent[block]] for block in tree.preorder if tree.parent[block] >= self._given_blocks
        }
        wanted = sorted(self.at, key=lambda block: (block != 0, place[block], tree.depth[block]))
        return in_dependency_order(wanted, new_dominators)

    def _flow_block_name(self, flow_block: int) -> str:
        cfg = self._cfg
        if cfg.is_test(flow_block):
            beside, kind = cfg.code_of(flow_block), "test"
        elif cfg.edges[flow_block]:
            beside, kind = cfg.code_of(flow_block), "latch" if flow_block in cfg.latches else "landing"
        elif flow_block in cfg.cuts:
            beside, kind = cfg.cuts[flow_block][0], "end"
        else:
            beside, kind = cfg.code_of(cfg.named[flow_block]), "merge"
        return self._editor.fresh_name(self._function.blocks[beside].name, kind)

    def _report_block(self, block: int, sources: list[int]) -> None:
        cfg, note, spell = self._cfg, self._editor.note, self._function.spell_block
        name, subject = spell(self.at[block]), Ref("block", cfg.code_of(block))
        targets = list(map(spell, self._function.blocks[self.at[block]].succs))
        listed = edges_from(self._function, sources)
        if not cfg.is_flow_block(block):
            note("copy-block", f"copied {spell(subject.number)} as {name}, for {listed}", subject)
        elif cfg.is_test(block):
            note(
                "add-flag",
                f"sent {listed} to a new block {name}, where a flag chooses {' or '.join(targets)}",
                subject,
            )
        elif targets:
            note("split-edge", f"put a new block {name} on {listed} to {targets[0]}", subject)
        elif block in cfg.cuts:
            source, target = cfg.cuts[block]
            message = f"ended the edge from {spell(source)}, which never runs, at {name} in place of {spell(self.at[target])}"
            note("cut-dead-edge", message, Ref("block", source))
        else:
            note(
                "add-block",
                f"added the unreachable block {name}",
                Ref("block", cfg.code_of(cfg.named[block])),
            )

    # ---- Nodes ----

    def add_nodes(self) -> None:
        ssa, editor, nodes = self._ssa, self._editor, self._function.nodes
        phis = [phi for phi in ssa.phis if not phi.is_replaced]
        for phi in phis:
            self._add_phi(phi)
        for body in (*ssa.remade.values(), *ssa.copies.values()):
            for copy in body:
                assert copy.origin is not None
                self._made[copy] = editor.add_copy(copy.origin, self.at[copy.block])
        for new_node, index in self._made.items():
            if not new_node.is_phi:
                nodes[index] = replace(nodes[index], inputs=tuple(map(self._node, new_node.inputs)))
            else:
                incoming = [
                    (self.at[pred], self._operand(value)) for pred, value in new_node.incoming.items()
                ]
                nodes[index] = replace(nodes[index], incoming=tuple(incoming))
        self._rename_uses()
        self._list_copies()
        for block in self.at:
            if self._cfg.is_flow_block(block):
                self._add_branch(block)
        self._report_values(phis)

    def _list_copies(self) -> None:
        editor, nodes = self._editor, self._function.nodes
        for block, body in self._ssa.copies.items():
            editor.order[self.at[block]] += [self._made[copy] for copy in body]
        for body in self._ssa.remade.values():
            made = [self._made[copy] for copy in body]
            needs = {node: sorted(set(nodes[node].inputs).intersection(made)) for node in made}
            editor.place(*in_dependency_order(made, needs))

    def _add_phi(self, phi: NewNode) -> None:
        editor, block = self._editor, self.at[phi.block]
        if phi.node is not None:
            self._made[phi] = phi.node
            if editor.homes[phi.node] == block:
                return
            editor.move(phi.node, block)
        elif phi.origin is None:
            name = editor.fresh_name(self._function.blocks[block].name, str(phi.type))
            self._made[phi] = editor.add_node(Node(name, "phi", Role.PHI, type=str(phi.type)), block)
        else:
            carried = self._function.nodes[phi.origin]
            op = carried.op if carried.role is Role.PHI else "phi"
            node = Node(
                editor.fresh_name(carried.name, "part"), op, Role.PHI, origin=phi.origin, type=carried.type
            )
            self._made[phi] = editor.add_node(node, block)
        editor.place(self._made[phi])

    def _operand(self, value: Value) -> int | str:
        value = resolved(value)
        if isinstance(value, NewNode):
            return self._made[value]
        if value is None or isinstance(value, Constant):
            return self._editor.constant(UNDEFINED if value is None else value.op)
        return value

    def _node(self, value: Value) -> int:
        """Only a phi can hold a constant of the input without a node for it."""
        found = self._operand(value)
        return self._editor.constant(found) if isinstance(found, str) else found

    def _rename_uses(self) -> None:
        nodes, homes, renamed = self._function.nodes, self._editor.homes, self._ssa.renamed
        for index in range(self._given_nodes if renamed else 0):
            block, node = homes[index], nodes[index]
            if any((block, value) in renamed for value in node.inputs):
                inputs = tuple(self._node(self._ssa.value_in(block, value)) for value in node.inputs)
                nodes[index] = replace(node, inputs=inputs)
                self._rewired.add(index)

    def _add_branch(self, flow_block: int) -> None:
        editor, block, condition = self._editor, self.at[flow_block], self._ssa.conditions.get(flow_block)
        if condition is None:
            editor.add_terminator(block)
        elif isinstance(condition, NewNode) and not condition.is_phi:
            name = editor.fresh_name(self._function.blocks[block].name, "flag")
            flag = editor.add_node(Node(name, EQUAL, inputs=tuple(map(self._node, condition.inputs))), block)
            editor.place(flag)
            editor.add_terminator(block, flag)
        else:
            editor.add_terminator(block, self._node(condition))

    def _report_values(self, phis: list[NewNode]) -> None:
        function, note = self._function, self._editor.note
        for block, body in self._ssa.remade.items():
            for node in (copy.origin or 0 for copy in body):
                message = f"duplicated {function.spell_node(node)} for its use in {function.spell_block(self.at[block])}"
                note("duplicate", f"{message}, as no phi may carry it there", Ref("node", node))
        # The phis of a plain split are a part of that edit.
        if self._cfg.obstacles or self._ssa.copies:
            carried = Counter(phi.origin for phi in phis if phi.node is None and phi.origin is not None)
            for node, count in carried.items():
                phrase = "a new phi" if count == 1 else f"{count} new phis"
                note("add-phi", f"carried {function.spell_node(node)} in {phrase}", Ref("node", node))

    def loosen_ties(self) -> None:
        """`after` and `below` rest on dominance. Where that is gone, staying in place keeps what they meant."""
        nodes, homes, tree = self._function.nodes, self._editor.homes, self._ssa.tree
        in_cfg = list(self.at)
        for index, node in enumerate(nodes if self._cfg.obstacles or self._ssa.copies else ()):
            if not node.after and node.below is None:
                continue
            block = in_cfg[homes[index]]
            lost = [
                earlier for earlier in node.after if not _still_dominates(tree, in_cfg[homes[earlier]], block)
            ]
            for tied in [index, *lost] if lost else ():
                nodes[tied] = replace(nodes[tied], pin=homes[tied])
            below = node.below
            if below is not None and (index in self._rewired or not _still_dominates(tree, below, block)):
                below = homes[index]
            kept = tuple(earlier for earlier in node.after if earlier not in lost)
            nodes[index] = replace(nodes[index], after=kept, below=below)


def _still_dominates(tree: Tree, above: int, block: int) -> bool:
    return block not in tree or tree.is_ancestor(above, block)
