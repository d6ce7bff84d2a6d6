"""The data layout of a module that states only a triple.

opt gives such a module its target's layout as it reads it, and with that the default alignments and the offsets in
structs. So that layout is what the module meant to the pass. A later version states it, but could state a wrong one, so
the user's own opt is asked what the triple implies.
"""

from __future__ import annotations

from functools import cache

from declsched.formats.llvm.index import DATA_LAYOUT, TRIPLE, ModuleIndex
from declsched.formats.llvm.tools import NEWEST_LLVM, installed
from declsched.support.text import as_bytes

_VARIABLE = "DECLSCHED_OPT"
UNCONFIRMED_LAYOUT = (
    "the earlier file has no target datalayout, and no opt gives its triple this one; "
    f"state it there, or put your opt on the PATH or in {_VARIABLE}"
)
_OLDEST_LLVM = 14
_SECONDS = 60


def gains_layout(before: ModuleIndex, after: ModuleIndex) -> bool:
    """Whether the two are for one target, and only the later states a layout."""
    if DATA_LAYOUT in before or DATA_LAYOUT not in after or TRIPLE not in before:
        return False
    return _setting(before, TRIPLE) == _setting(after, TRIPLE)


def inferred_layout(before: ModuleIndex, after: ModuleIndex) -> str | None:
    """The line that `before` lacks, if some opt would have given it the layout of `after`."""
    if not gains_layout(before, after):
        return None
    layout, triple = _setting(after, DATA_LAYOUT), _setting(after, TRIPLE)
    names = ["opt", *(f"opt-{version}" for version in range(NEWEST_LLVM, _OLDEST_LLVM - 1, -1))]
    if layout and any(_layout_by(opt, triple) == layout for opt in installed(_VARIABLE, names)):
        return f'{DATA_LAYOUT} = "{layout}"'
    return None


@cache
def _layout_by(opt: tuple[str, ...], triple: str) -> str:
    from declsched.support import commands  # slow to import, and seldom needed

    ran = commands.run((*opt, "-S"), as_bytes(f'{TRIPLE} = "{triple}"\n'), _SECONDS)
    return _setting(ModuleIndex(ran.output.decode(errors="replace")), DATA_LAYOUT)


def _setting(index: ModuleIndex, key: str) -> str:
    """Without its quotes. It is empty if the module has none."""
    return index.code(key).removeprefix("=").strip().strip('"') if key in index else ""
