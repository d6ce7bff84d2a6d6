"""Modules of a few functions that call each other, for the attributes that a pass infers.

Each function is `ptr (ptr %p, ptr %q, i1 %c)`, and its body is a list of statements on pointers. The two versions of a
pair have the same bodies, and differ in their attributes.
"""

from typing import NamedTuple

PARAMETERS = ("%p", "%q")
DECLARED, WEAK, INTERNAL, EXTERNAL = "declared", "weak", "internal", "external"
# The statements that give a pointer. Under a guard that fails, one gives its first operand.
WITH_RESULT = ("step", "step inbounds", "select", "fetch", "malloc", "call", "call either")
CALLS = ("call", "invoke", "call either")

# The attributes that a function can have at each place, of which it has one at most.
MEMORY = {
    "memory(none)": "",
    "memory(read)": "argument-read hidden-read other-read",
    "memory(write)": "argument-write hidden-write other-write",
    "memory(argmem: read)": "argument-read",
    "memory(argmem: write)": "argument-write",
    "memory(argmem: readwrite)": "argument-read argument-write",
    "memory(read, argmem: readwrite)": "argument-read argument-write hidden-read other-read",
    "memory(readwrite, argmem: none)": "hidden-read hidden-write other-read other-write",
    "memory(readwrite, inaccessiblemem: none)": "argument-read argument-write other-read other-write",
    "memory(argmem: readwrite, inaccessiblemem: readwrite)": "argument-read argument-write hidden-read hidden-write",
}
CAPTURES = {
    "captures(none)": "",
    "captures(address_is_null)": "null",
    "captures(address)": "null address",
    "captures(ret: address, provenance)": "result",
    "captures(address, ret: address, provenance)": "null address result",
}
INITIALIZES = {"initializes((0, 1))": {0}, "initializes((1, 2))": {1}, "initializes((0, 2))": {0, 1}}
FLAGS = ("nounwind", "nofree", "nosync", "noreturn", "willreturn", "mustprogress", "norecurse")
OPTIONS = {
    ("function", "memory"): tuple(MEMORY),
    **{("function", flag): (flag,) for flag in FLAGS},
    **{("result", flag): (flag,) for flag in ("fastcc", "noalias", "nonnull", "noundef")},
    **{(name, "access"): ("readnone", "readonly", "writeonly") for name in PARAMETERS},
    **{(name, "captures"): tuple(CAPTURES) for name in PARAMETERS},
    ("%p", "initializes"): tuple(INITIALIZES),
    ("%p", "returned"): ("returned",),
}


class Claim(NamedTuple):
    function: int
    holder: str  # `function`, `result`, a parameter, or the name of a call whose first argument it is about
    text: str


class Statement(NamedTuple):
    name: str
    op: str
    args: tuple[str, str]  # pointers, of which most statements use only the first
    guard: str = "always"  # or `if c`, `unless c`, or `if p`, which asks whether %p is not null
    callee: int = 0
    test: str = "%c"  # what a call passes for %c: that, `%not` or `false`


class Function(NamedTuple):
    linkage: str  # the body of one that is DECLARED is not printed
    body: tuple[Statement, ...]  # it ends in a `ret`


class Module(NamedTuple):
    functions: tuple[Function, ...]
    claims: frozenset[Claim] = frozenset()
    is_shader = False
