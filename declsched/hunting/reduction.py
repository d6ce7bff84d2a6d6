"""Small edits that make a function smaller. After any number of them, `finished` mends the phis and the uses.

Edits are chosen on the function as it was given, so one that an earlier edit has overtaken does nothing.

Blocks and nodes keep their indices, and are only marked as gone. Mending repeats two steps until neither changes
anything: it drops the blocks that the edits have cut off, and then the users of each lost value that no constant can
stand for. A branch that goes in this way becomes a jump, which may cut off more blocks.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from declsched.ir.cut import Cut, Successor, Value
from declsched.ir.model import ENTRY, Function, Merge, Role
from declsched.support.graphs import depth_first, reverse


class Reduction:
    def __init__(self, function: Function, has_constants: Callable[[int], bool]) -> None:
        self._function, self._has_constants, blocks = function, has_constants, function.blocks
        self._order = [list(members) for members in members_of(function)]
        self._successors = [
            [Successor(*successor) for successor in enumerate(block.succs)] for block in blocks
        ]
        self._preds = [dict.fromkeys(preds) for preds in reverse([block.succs for block in blocks])]
        self._endings = list(range(len(blocks)))
        self._merges = {merge.header: merge for merge in function.merges}
        self._regions = dict(function.regions)
        self._incoming: dict[int, dict[int, Value]] = {
            index: dict(node.incoming) for index, node in enumerate(function.nodes) if node.role is Role.PHI
        }
        self._gone: dict[int, Value] = {}
        self._dropped: set[int] = set()
        self._aliases: dict[int, int] = {}  # for a block that was dropped: the one that merges name instead
        self._attached = self._reached()

    # ---- Nodes ----

    def remove(self, node: int, substitute: Value = None) -> None:
        if node not in self._gone:
            self._gone[node] = None if self._resolved(substitute) == node else substitute

    def _resolved(self, value: Value) -> Value:
        while isinstance(value, int) and value in self._gone:
            value = self._gone[value]
        return value

    def _with_role(self, block: int, *roles: Role) -> list[int]:
        return [node for node in self._order[block] if self._function.nodes[node].role in roles]

    # ---- Branches ----

    def _set_successors(self, block: int, successors: list[Successor]) -> None:
        for successor in self._successors[block]:
            self._preds[successor.target].pop(block, None)
        for successor in successors:
            self._preds[successor.target][block] = None
        self._successors[block] = successors

    def _targets(self, block: int) -> list[int]:
        return [successor.target for successor in self._successors[block]]

    def jump(self, block: int, target: int | None) -> None:
        """In place of its branch. With no target it returns."""
        if block in self._dropped or target in self._dropped:
            return
        for terminator in self._with_role(block, Role.TERMINATOR):
            self.remove(terminator)
        self._set_successors(block, [] if target is None else [Successor(0, target)])
        if block in self._merges and (target is None or self._merges[block].continue_target is None):
            self.unmerge(block)

    def redirect(self, block: int, old: int, new: int) -> None:
        if new not in self._dropped:
            self._set_successors(
                block,
                [Successor(at, new if target == old else target) for at, target in self._successors[block]],
            )

    def drop_case(self, block: int, position: int) -> None:
        self._set_successors(
            block, [successor for successor in self._successors[block] if successor.position != position]
        )

    # ---- Constructs ----

    def unmerge(self, header: int) -> None:
        if (merge := self._merges.pop(header, None)) and merge.node is not None:
            self.remove(merge.node)

    def skip(self, header: int, merge: int) -> None:
        self.unmerge(header)
        self.jump(header, merge)

    def run_once(self, header: int, merge: int, latches: Iterable[int]) -> None:
        self.unmerge(header)
        for latch in latches:
            self.jump(latch, merge)

    def drop_region(self, entry: int) -> None:
        self._regions.pop(entry, None)

    # ---- Blocks ----

    def drop(self, block: int) -> None:
        """Branches to it go another way, or return."""
        self.jump(block, None)
        self._dropped.add(block)
        for node in self._order[block]:
            self.remove(node)
        for pred in list(self._preds[block]):
            others = [target for target in self._targets(pred) if target != block]
            self.jump(pred, others[0] if others else None)

    def empty(self, nodes: Iterable[int]) -> None:
        self._regions.clear()
        for block in range(ENTRY + 1, len(self._order)):
            self.drop(block)
        self.jump(ENTRY, None)
        for node in nodes:
            self.remove(node)

    def bypass(self, block: int, target: int) -> None:
        """Whatever led to it leads to its successor."""
        if block in self._dropped or block == target or target not in self._targets(block):
            return
        own_phis = self._with_role(block, Role.PHI)
        for phi in self._with_role(target, Role.PHI):
            value = self._incoming[phi].get(block)
            for pred in self._preds[block]:
                if isinstance(value, int) and value in own_phis:
                    self._incoming[phi].setdefault(pred, self._incoming[value].get(pred))
                else:
                    self._incoming[phi].setdefault(pred, value)
        for pred in list(self._preds[block]):
            self.redirect(pred, block, target)
        self._aliases[block] = target
        self.drop(block)

    def join(self, upper: int, lower: int) -> None:
        """One block takes in another, which only it leads to."""
        if self._targets(upper) != [lower] or list(self._preds[lower]) != [upper]:
            return
        if upper in self._merges and lower in self._merges:  # a block heads at most one construct
            return
        for phi in self._with_role(lower, Role.PHI):
            self.remove(phi, self._incoming[phi].get(upper))
        successors = self._successors[lower]
        for target in self._targets(lower):
            for phi in self._with_role(target, Role.PHI):
                self._incoming[phi][upper] = self._incoming[phi].get(lower)
        for terminator in self._with_role(upper, Role.TERMINATOR):
            self.remove(terminator)
        self._order[upper], self._order[lower] = self._order[upper] + self._order[lower], []
        self._set_successors(lower, [])
        self._set_successors(upper, successors)
        if lower in self._merges:
            self._merges[upper] = self._merges.pop(lower)._replace(header=upper)
        self._endings[upper], self._aliases[lower] = self._endings[lower], upper
        self._dropped.add(lower)

    # ---- Mending ----

    def _named(self, block: int) -> int:
        while block in self._aliases:
            block = self._aliases[block]
        return block

    def _reached(self) -> set[int]:
        """By branches, and by merges that name a block."""
        succs = [self._targets(block) for block in range(len(self._successors))]
        for header, merge in self._merges.items():
            succs[header] += map(self._named, merge.operands)
        return set(depth_first(succs, [ENTRY, *self._regions]).preorder)

    def _sweep(self) -> None:
        """Blocks that were loose to begin with may be what matters, so they stay."""
        reached = self._reached()
        self._regions = {entry: exit for entry, exit in self._regions.items() if self._named(exit) in reached}
        for block in sorted(self._attached - self._reached() - self._dropped):
            self.drop(block)
        for header, merge in list(self._merges.items()):
            if not self._dropped.isdisjoint(map(self._named, merge.operands)):
                self.unmerge(header)
        for block, preds in enumerate(self._preds):
            if not preds:
                for phi in self._with_role(block, Role.PHI):
                    self.remove(phi)

    def _operands(self, node: int, homes: dict[int, int]) -> list[Value]:
        if node in self._incoming:
            return [self._incoming[node].get(pred) for pred in self._preds[homes[node]]]
        return list(self._function.nodes[node].inputs)

    def _remove_stranded(self) -> bool:
        """The users of what no constant can stand for. Tells whether the graph has changed."""
        nodes, users = self._function.nodes, defaultdict[int, list[int]](list)
        homes = {node: block for block, members in enumerate(self._order) for node in members}
        stranded = []
        for node in range(len(nodes)):
            if node in self._gone:
                continue
            for value in self._operands(node, homes):
                if isinstance(resolved := self._resolved(value), int):
                    users[resolved].append(node)
                elif resolved is None and not self._has_constants(value if isinstance(value, int) else node):
                    stranded.append(node)
        has_changed = False
        for node in stranded:  # a worklist, which grows
            if node in self._gone:
                continue
            if nodes[node].role is Role.TERMINATOR:
                self.jump(homes[node], next(iter(self._targets(homes[node])), None))
                has_changed = True
            self.remove(node)
            if not self._has_constants(node):
                stranded += users[node]
        return has_changed

    def finished(self) -> Cut:
        self._sweep()
        while self._remove_stranded():
            self._sweep()
        function = self._function
        layout = function.schedule.layout if function.schedule else range(len(function.blocks))
        order = [self._remaining(block) for block in range(len(self._order))]
        regions = [region for region in function.regions if region.entry in self._regions]
        return Cut(
            layout=[block for block in layout if block not in self._dropped],
            order=order,
            successors=self._successors,
            endings=self._endings,
            heirs={block: self._named(block) for block in self._aliases},
            merges=[self._renamed(merge) for merge in self._merges.values()],
            regions=[region._replace(exit=self._named(region.exit)) for region in regions],
            incoming=self._phi_inputs(order),
            gone={node: self._resolved(node) for node in self._gone},
        )

    def _remaining(self, block: int) -> list[int]:
        """After a join, the upper block's merge instruction has to move down to the branch."""
        rank, nodes = {Role.MERGE: 1, Role.TERMINATOR: 2}, self._function.nodes
        members = [node for node in self._order[block] if node not in self._gone]
        return sorted(members, key=lambda node: rank.get(nodes[node].role, 0))

    def _renamed(self, merge: Merge) -> Merge:
        if merge.continue_target is not None:
            merge = merge._replace(continue_target=self._named(merge.continue_target))
        return merge._replace(block=self._named(merge.block))

    def _phi_inputs(self, order: list[list[int]]) -> dict[int, dict[int, Value]]:
        inputs = {}
        for block, members in enumerate(order):
            for node in members:
                if node in self._incoming:
                    given = self._incoming[node]
                    inputs[node] = {pred: self._resolved(given.get(pred)) for pred in self._preds[block]}
        return inputs


def members_of(function: Function) -> list[list[int]]:
    """The nodes of each block. With no schedule, only the pinned ones have a block."""
    if function.schedule is not None:
        return function.schedule.order
    members: list[list[int]] = [[] for _ in function.blocks]
    for index, node in enumerate(function.nodes):
        if node.pin is not None:
            members[node.pin].append(index)
    return members
