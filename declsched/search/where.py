"""Where may this go? The answer comes from what a value uses and what uses it, so the program may be unfinished.

The blocks are tried one by one. A block is legal if the value's inputs dominate it, it dominates the uses, and the
node's ties allow it. Under further rules, the solver also has to find a placement with the value there.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from declsched.analysis.ranges import Ranges
from declsched.checking import fast_forms
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering
from declsched.ir.model import DEFAULT_OBJECTIVES, ENTRY, Node, Role
from declsched.search.binding import RuleBinding, with_clauses
from declsched.search.goal import Goal
from declsched.search.model import PlacementModel, model_of
from declsched.search.prices import Prices
from declsched.search.pruning import Pruning, Seen
from declsched.support.errors import InputError

_PLAIN = Goal(DEFAULT_OBJECTIVES)


@dataclass(frozen=True, slots=True)
class Places:
    """The blocks where a value may stand, by name. `early`, `late` and `best` are None if there are none."""

    legal: list[str]  # earliest first
    early: str | None
    late: str | None  # also None when nothing uses the value
    best: str | None
    _question: Question = field(repr=False, compare=False)

    @property
    def illegal(self) -> list[str]:
        """The function's other blocks."""
        legal = set(self.legal)
        return [name for name in self._question.block_names() if name not in legal]

    def why_not(self, block: str) -> str | None:
        """Why the value may not stand in `block`. None if it may."""
        return self._question.objection(self._question.block_named(block))


class Question:
    """A block is legal if the other free nodes can be placed to suit. `ranges` gives unused nodes no latest block."""

    def __init__(
        self,
        ranges: Ranges,
        node: int | Node,
        used_in: Sequence[int] = (),
        users: Sequence[int] = (),
        is_free: bool = True,
        goal: Goal = _PLAIN,
    ) -> None:
        self._ranges, self._function, self._tree = ranges, ranges.function, ranges.tree
        self._is_free = is_free
        self._index = node if isinstance(node, int) else None
        self._node = ranges.function.nodes[node] if isinstance(node, int) else node
        self._pin = ranges.fixed[node] if isinstance(node, int) else node.pin
        self._uses = [(block, "the use") for block in used_in]
        self._uses += [
            (ranges.late[user], self._function.spell_node(user))
            for user in users
            if user not in ranges.unbounded
        ]
        if isinstance(node, int) and node not in ranges.unbounded and self._pin is None:
            self._uses.append((ranges.late[node], ""))
        self._needs = self._node.inputs + self._node.after
        kinds, rules = fast_forms.unencoded(self._function.dialect), goal.rules
        self._rules = (
            with_clauses(rules.without_objectives(), self._function, kinds) if kinds or rules else rules
        )
        self._goal, self._models = goal, dict[tuple[str, ...], PlacementModel | None]()
        self._copies = self._blocks_for_copies() if goal.clone and self._pin is None else []

    def _blocks_for_copies(self) -> list[int]:
        """Where a copy could serve some of the uses."""
        if self._index is None:
            uses = [
                use for use, _ in self._uses if use in self._tree and self._is_free and not self._node.effects
            ]
            return [above for use in uses for above in self._tree.path(0, use)]
        space = Pruning(Prices(self._ranges, self._goal), Seen(), [self._index], None).space()
        return list(space.slots[self._index]) if space and self._index in space.copied else []

    def __getstate__(self) -> dict[str, object]:
        """The models are made again when they are needed."""
        return {**self.__dict__, "_models": {}}

    def block_names(self) -> list[str]:
        return [block.name for block in self._function.blocks]

    def block_named(self, name: str) -> int:
        return self._function.block_named(name)

    def places(self) -> Places:
        tree, frequency, blocks = self._tree, self._ranges.frequency, self._function.blocks
        self._top = max(
            [self._node.below or ENTRY, *(self._ranges.early[need] for need in self._needs)],
            key=tree.depth.__getitem__,
        )
        legal = (
            [block for block in self._candidates() if self.objection(block, briefly=True) is None]
            if self._is_rooted()
            else []
        )
        if not legal:
            return Places([], None, None, None, self)
        is_used = bool(self._uses) or self._pin is not None
        whole = [
            block
            for block in legal
            if all(use not in tree or tree.is_ancestor(block, use) for use, _ in self._uses)
        ] or legal
        if not is_used:
            given = None if self._index is None else self._ranges.given[self._index]
            best = given if given in legal and given is not None else legal[0]
        else:
            best = min(reversed(whole), key=frequency.__getitem__) if self._is_free else whole[-1]
        names = [blocks[block].name for block in legal]
        return Places(names, names[0], blocks[whole[-1]].name if is_used else None, blocks[best].name, self)

    def _is_rooted(self) -> bool:
        """Whether all that it needs lies on one path from the entry. Then the deepest of them speaks for all."""
        tops = [self._node.below or ENTRY, *(self._ranges.early[need] for need in self._needs)]
        return self._pin is not None or all(self._tree.is_ancestor(block, self._top) for block in tops)

    def _candidates(self) -> list[int]:
        tree = self._tree
        if self._pin is not None:
            return [self._pin]
        if not self._uses:
            return sorted(
                tree.preorder[tree.first[self._top] : tree.last[self._top] + 1],
                key=lambda block: (tree.depth[block], block),
            )
        path = [self._uses[0][0]]
        while tree.parent[path[-1]] >= 0 and tree.depth[path[-1]] > tree.depth[self._top]:
            path.append(tree.parent[path[-1]])
        return sorted({*path, *self._copies}, key=lambda block: (tree.depth[block], block))

    def objection(self, block: int, briefly: bool = False) -> str | None:
        """With `briefly`, any objection is the empty string, as wording one takes a search."""
        ranges, tree, spell = self._ranges, self._tree, self._function.spell_block
        if self._pin is not None and block != self._pin:
            return f"it is pinned to {spell(self._pin)}"
        if block not in tree:
            return None if block == self._pin else f"nothing leads to {spell(block)} yet"
        for need in self._needs:
            # A terminator's result is ready only below its block.
            min_depth = ranges.min_depth[need] + (self._function.nodes[need].role is Role.TERMINATOR)
            if not tree.is_ancestor(ranges.early[need], block) or tree.depth[block] < min_depth:
                return "" if briefly else self._blame(need, block)
        if self._node.below is not None and not tree.is_ancestor(self._node.below, block):
            return f"it has to stay below {spell(self._node.below)}, which does not dominate {spell(block)}"
        if block not in self._copies and (use := self._use_outside(block)):
            return f"{spell(block)} does not dominate {use}"
        if self._node.only_in is not None and block not in self._node.only_in:
            return (
                f"in {spell(block)} it would see other memory, or could trap on a path where it did not run"
            )
        if not ranges.fits(self._node, block):
            return f"it writes, and would repeat in the loop around {spell(block)}"
        if self._rules and not self._suits(self._rules, block):
            return "" if briefly else f"with it there, no placement obeys {self._culprits(block)}"
        return None

    def _suits(self, rules: UserRules, block: int) -> bool:
        """The program may be unfinished, so a fault counts only if the node is part of it, or could avoid it."""
        function, flow, backend = self._function, self._ranges.flow, self._goal.backend()
        asked = len(function.nodes) if self._index is None else self._index
        if (key := tuple(rules.names())) not in self._models:
            if self._index is None:
                function = replace(function, nodes=[*function.nodes, self._node])
            binding = RuleBinding(rules, Numbering(function, flow), excuses=lambda nodes: asked not in nodes)
            prices = Prices(Ranges(function, flow, settles_unused=False), self._goal)
            self._models[key] = model_of(prices, binding, backend.deadline, spared=[asked])
        model = self._models[key]
        return model is not None and model.with_node_in(asked, block, backend)

    def _culprits(self, block: int) -> str:
        needed = self._rules.names()
        for name in self._rules.names():
            rest = [other for other in needed if other != name]
            needed = needed if self._suits(self._rules.only(rest), block) else rest
        return " and ".join(needed) or "the uses of the other nodes"

    def _use_outside(self, block: int) -> str | None:
        """In words, the first use that the block does not dominate."""
        for use, user in self._uses:
            if use in self._tree and not self._tree.is_ancestor(block, use):
                name = self._function.spell_block(use)
                return (
                    f"{user} in {name}" if user else f"{name}, the latest block that serves all of its uses"
                )
        return None

    def _blame(self, need: int, block: int) -> str:
        """Follows the free inputs down to the node that cannot come along."""
        ranges, function, first, seen = self._ranges, self._function, need, {need}
        while ranges.fixed[need] is None:
            deeper = [
                other
                for other in ranges.needs[need]
                if ranges.min_depth[other] >= ranges.min_depth[need] and other not in seen
            ]
            if not deeper:
                break
            need = max(deeper, key=lambda other: not self._tree.is_ancestor(ranges.early[other], block))
            seen.add(need)
        name, home = function.spell_node(need), function.spell_block(ranges.early[need])
        through = "" if need == first else f", through {function.spell_node(first)}"
        if ranges.early[need] not in self._tree:
            return f"it needs {name}{through}, which belongs to {home}, and nothing leads there yet"
        if function.nodes[need].only_in is not None and ranges.fixed[need] is None:
            return f"it needs {name}{through}, which would see other memory or could trap anywhere but under {home}"
        if ranges.early[need] == block:
            return f"it needs {name}{through}, which ends {home}"
        return f"it needs {name}{through}, which exists only from {home} on, and {home} does not dominate {function.spell_block(block)}"


def refuse_cycles(ranges: Ranges) -> None:
    for node in ranges.nodes_that_close_cycles()[:1]:
        raise InputError(
            f"{ranges.function.spell_node(node)} waits for itself, so nothing has a place; `declsched solve` shows the cycle"
        )
