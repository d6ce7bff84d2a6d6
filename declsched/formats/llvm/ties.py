"""What holds an instruction in its place because of the function around it: collectors, funclets and coroutines."""

from __future__ import annotations

import re

from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import DATA_LAYOUT, ModuleIndex
from declsched.formats.llvm.placement import callee, named_pad
from declsched.formats.llvm.text import FUNCLET_PADS, Item
from declsched.ir.model import ENTRY
from declsched.support.graphs import reachable

_ADDRESS_CASTS = ("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
_COLLECTOR = re.compile(r'\bgc\s*"')
_MAY_HOLD_A_POINTER = re.compile(r"\bptr\b|\*|\b(?:extractvalue|insertvalue|select)\b.*%\S+ %")
_UNSTABLE_SPACES = re.compile(r"\bni:(\d+(?::\d+)*)")
_STATEPOINT = "@llvm.experimental.gc.statepoint"


class Ties:
    def __init__(self, index: ModuleIndex, model: Model) -> None:
        self._items = items = model.items
        self._has_collector = _COLLECTOR.search(index.code(model.text.key)) is not None
        # A collector may move an object, so the number that a pointer stands for depends on when one asks.
        self._unstable: re.Pattern[str] | None = None
        if self._has_collector:
            self._unstable = re.compile(r"addrspace\(\d+\)")
        elif spaces := _UNSTABLE_SPACES.search(index.value(DATA_LAYOUT)):
            self._unstable = re.compile(rf"addrspace\(({spaces[1].replace(':', '|')})\)")
        # Past a statepoint, only the relocated pointers are valid.
        self._relocates = self._has_collector and any(_STATEPOINT in item.code for item in items)
        # A call in a funclet has to name it. A coroutine may wake on another thread, with other thread-locals.
        self.holds_calls = any(item.op in FUNCLET_PADS or "@llvm.coro.suspend" in item.code for item in items)

    def holds(self, item: Item) -> bool:
        if self._relocates and _MAY_HOLD_A_POINTER.search(item.code):
            return True
        return bool(self._unstable and item.op in _ADDRESS_CASTS and self._unstable.search(item.code))

    def sees_moving_objects(self) -> bool:
        """Whether what the function computes may depend on where a collector has put its objects."""
        if self._has_collector:
            return self._relocates or any(item.op in _ADDRESS_CASTS for item in self._items)
        return any(map(self.holds, self._items))


def has_stray_call(model: Model) -> bool:
    """Whether a call may run in another funclet than it names, which is undefined. An intrinsic need name none."""
    parents = {item.result: named_pad(item) for item in model.items if item.op in FUNCLET_PADS}
    if not parents:
        return False
    blocks = [block.instructions for block in model.text.blocks]
    opened = {at: item.result for at, items in enumerate(blocks) for item in items if item.op in FUNCLET_PADS}

    def following(place: tuple[int, str | None]) -> list[tuple[int, str | None]]:
        block, funclet = place
        if blocks[block][-1].op == "catchret":  # it leaves the catchswitch too
            funclet = parents.get(parents.get(named_pad(blocks[block][-1])))
        return [(succ, opened.get(succ, funclet)) for succ in model.function.blocks[block].succs]

    start: tuple[int, str | None] = ENTRY, None
    return any(
        named_pad(item) != funclet and (named_pad(item) or not callee(item).startswith("@llvm."))
        for block, funclet in reachable(following, [start])
        for item in blocks[block]
        if item.op in ("call", "invoke")
    )
