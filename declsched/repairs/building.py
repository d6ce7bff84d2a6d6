"""Makes the edits that a sketch stands for, and names each of them."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from declsched.analysis.dominators import Tree
from declsched.ir.editor import EQUAL, UNDEFINED, Editor
from declsched.ir.model import Block, Node, Ref, Role
from declsched.repairs.declaring import declare_merges
from declsched.repairs.drafts import Constant, Draft, Value, resolved
from declsched.repairs.sketch import Sketch
from declsched.repairs.wiring import Wiring
from declsched.search.order import in_dependency_order

_MOST_NAMES = 4


def build(wiring: Wiring, editor: Editor, may_drop: bool) -> list[int] | None:
    """Returns the headers whose merges have new operands. None if a given merge is left over and may not go."""
    builder = _Builder(wiring.sketch, wiring, editor)
    builder.add_blocks()
    builder.add_nodes()
    builder.loosen_ties()
    return declare_merges(wiring.sketch, builder.at, editor, may_drop)


class _Builder:
    def __init__(self, sketch: Sketch, wiring: Wiring, editor: Editor) -> None:
        self._sketch, self._wiring, self._editor, self._function = sketch, wiring, editor, editor.function
        self._given_blocks, self._given_nodes = len(editor.function.blocks), len(editor.function.nodes)
        kept = [block for block in range(len(sketch.ways)) if block not in sketch.removed]
        self.at = {block: index for index, block in enumerate(kept)}  # each block's index in the function
        self._made: dict[Draft, int] = {}
        self._rewired: set[int] = set()

    # ---- Blocks ----

    def add_blocks(self) -> None:
        sketch, editor, at, blocks = self._sketch, self._editor, self.at, self._function.blocks
        layout = [at[block] for block in self._layout()]
        for block in list(at)[self._given_blocks :]:
            if sketch.is_hub(block):
                editor.add_block(Block(self._hub_name(block)), len(editor.layout))
            else:
                model = blocks[sketch.model[block]]
                copy = replace(
                    model, name=editor.fresh_name(model.name, "copy"), succs=(), freq=None, alias=None
                )
                editor.add_block(copy, len(editor.layout))
        editor.layout[:] = layout
        sources: dict[int, dict[int, None]] = {block: {} for block in at}
        for block, index in at.items():
            editor.retarget(index, tuple(at[way.target] for way in sketch.ways[block]))
            for way in sketch.ways[block]:
                sources[way.target][index] = None
        for block in list(at)[self._given_blocks :]:
            self._report_block(block, list(sources[block]))

    def _layout(self) -> list[int]:
        """A new block stands ahead of what it leads to, a latch after its sources, and each after its dominator."""
        sketch, tree = self._sketch, self._wiring.tree
        place = [(each, 1) for each in sketch.place]
        for hub in reversed(range(sketch.first_hub, len(place))):
            place[hub] = min([(place[way.target][0], 0) for way in sketch.ways[hub]], default=place[hub])
        for block, ways in enumerate(sketch.ways):
            for way in (way for way in ways if way.target in sketch.latches):
                place[way.target] = max(place[way.target], (place[block][0], 2))
        for block in tree.preorder:
            if block >= self._given_blocks:
                place[block] = max(place[block], (place[tree.parent[block]][0], 2))
        new_dominators = {
            block: [tree.parent[block]] for block in tree.preorder if tree.parent[block] >= self._given_blocks
        }
        wanted = sorted(self.at, key=lambda block: (block != 0, place[block], tree.depth[block]))
        return in_dependency_order(wanted, new_dominators)

    def _hub_name(self, hub: int) -> str:
        sketch = self._sketch
        if sketch.ways[hub]:
            beside = sketch.code_of(hub)
            kind = "test" if sketch.is_test(hub) else "latch" if hub in sketch.latches else "landing"
        elif hub in sketch.cuts:
            beside, kind = sketch.cuts[hub][0], "end"
        else:
            beside, kind = sketch.code_of(sketch.named[hub]), "merge"
        return self._editor.fresh_name(self._function.blocks[beside].name, kind)

    def _listed(self, blocks: list[int]) -> str:
        names = ", ".join(map(self._function.spell_block, blocks[:_MOST_NAMES]))
        return names + (f" and {len(blocks) - _MOST_NAMES} more" if len(blocks) > _MOST_NAMES else "")

    def _report_block(self, block: int, sources: list[int]) -> None:
        sketch, note, spell = self._sketch, self._editor.note, self._function.spell_block
        name, subject = spell(self.at[block]), Ref("block", sketch.code_of(block))
        targets = list(map(spell, self._function.blocks[self.at[block]].succs))
        edges = f"the edge{'s' * (len(sources) > 1)} from {self._listed(sources)}"
        if not sketch.is_hub(block):
            note("copy-block", f"copied {spell(subject.number)} as {name}, for {edges}", subject)
        elif sketch.is_test(block):
            note(
                "add-flag",
                f"sent {edges} to a new block {name}, where a flag chooses {' or '.join(targets)}",
                subject,
            )
        elif targets:
            note("split-edge", f"put a new block {name} on {edges} to {targets[0]}", subject)
        elif block in sketch.cuts:
            source, target = sketch.cuts[block]
            message = f"ended the edge from {spell(source)}, which never runs, at {name} in place of {spell(self.at[target])}"
            note("cut-dead-edge", message, Ref("block", source))
        else:
            note(
                "add-block",
                f"added the unreachable block {name}",
                Ref("block", sketch.code_of(sketch.named[block])),
            )

    # ---- Nodes ----

    def add_nodes(self) -> None:
        wiring, editor, nodes = self._wiring, self._editor, self._function.nodes
        phis = [phi for phi in wiring.phis if not phi.is_replaced]
        for phi in phis:
            self._add_phi(phi)
        for body in (*wiring.remade.values(), *wiring.copies.values()):
            for copy in body:
                assert copy.origin is not None
                self._made[copy] = editor.add_copy(copy.origin, self.at[copy.block])
        for draft, index in self._made.items():
            if draft.incoming is None:
                nodes[index] = replace(nodes[index], inputs=tuple(map(self._node, draft.inputs)))
            else:
                incoming = [(self.at[pred], self._operand(value)) for pred, value in draft.incoming.items()]
                nodes[index] = replace(nodes[index], incoming=tuple(incoming))
        self._rename_uses()
        for block, body in wiring.copies.items():
            editor.order[self.at[block]] += [self._made[copy] for copy in body]
        for body in wiring.remade.values():
            made = [self._made[copy] for copy in body]
            editor.place(
                *in_dependency_order(
                    made, {each: [v for v in nodes[each].inputs if v in made] for each in made}
                )
            )
        for hub in (hub for hub in self.at if self._sketch.is_hub(hub)):
            self._add_branch(hub)
        self._report_values(phis)

    def _add_phi(self, phi: Draft) -> None:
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
        if isinstance(value, Draft):
            return self._made[value]
        if value is None or isinstance(value, Constant):
            return self._editor.constant(UNDEFINED if value is None else value.op)
        return value

    def _node(self, value: Value) -> int:
        """Only a phi can hold a constant of the input without a node for it."""
        found = self._operand(value)
        return self._editor.constant(found) if isinstance(found, str) else found

    def _rename_uses(self) -> None:
        nodes, homes, renamed = self._function.nodes, self._editor.homes, self._wiring.renamed
        for index in range(self._given_nodes if renamed else 0):
            block, node = homes[index], nodes[index]
            if any((block, value) in renamed for value in node.inputs):
                inputs = tuple(self._node(self._wiring.value_in(block, value)) for value in node.inputs)
                nodes[index] = replace(node, inputs=inputs)
                self._rewired.add(index)

    def _add_branch(self, hub: int) -> None:
        editor, block, condition = self._editor, self.at[hub], self._wiring.conditions.get(hub)
        if condition is None:
            editor.add_terminator(block)
        elif isinstance(condition, Draft) and condition.incoming is None:
            name = editor.fresh_name(self._function.blocks[block].name, "flag")
            editor.place(
                flag := editor.add_node(
                    Node(name, EQUAL, inputs=tuple(map(self._node, condition.inputs))), block
                )
            )
            editor.add_terminator(block, flag)
        else:
            editor.add_terminator(block, self._node(condition))

    def _report_values(self, phis: list[Draft]) -> None:
        function, note = self._function, self._editor.note
        for block, body in self._wiring.remade.items():
            for node in (copy.origin or 0 for copy in body):
                message = f"duplicated {function.spell_node(node)} for its use in {function.spell_block(self.at[block])}"
                note("duplicate", f"{message}, as no phi may carry it there", Ref("node", node))
        # The phis of a plain split are a part of that edit.
        if self._sketch.obstacles or self._wiring.copies:
            carried = Counter(phi.origin for phi in phis if phi.node is None and phi.origin is not None)
            for node, count in carried.items():
                phrase = "a new phi" if count == 1 else f"{count} new phis"
                note("add-phi", f"carried {function.spell_node(node)} in {phrase}", Ref("node", node))

    def loosen_ties(self) -> None:
        """`after` and `below` rest on dominance. Where that is gone, staying in place keeps what they meant."""
        nodes, homes, tree = self._function.nodes, self._editor.homes, self._wiring.tree
        in_sketch = list(self.at)
        for index, node in enumerate(nodes if self._sketch.obstacles or self._wiring.copies else ()):
            if not node.after and node.below is None:
                continue
            block = in_sketch[homes[index]]
            lost = [each for each in node.after if not _still_dominates(tree, in_sketch[homes[each]], block)]
            for each in [index, *lost] if lost else ():
                nodes[each] = replace(nodes[each], pin=homes[each])
            below = node.below
            if below is not None and (index in self._rewired or not _still_dominates(tree, below, block)):
                below = homes[index]
            nodes[index] = replace(
                nodes[index], after=tuple(e for e in node.after if e not in lost), below=below
            )


def _still_dominates(tree: Tree, above: int, block: int) -> bool:
    return block not in tree or tree.is_ancestor(above, block)
