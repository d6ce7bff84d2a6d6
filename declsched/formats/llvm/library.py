"""The functions that LLVM knows by name: its intrinsics, and those of its TargetLibraryInfo."""

from __future__ import annotations

import re
from collections.abc import Sequence

from declsched.ir.runtime import Action, Does

_MATHS = """a?(sin|cos|tan)h? atan2 (sin|cos|sincos)(pi)?(f?_stret)? exp(2|10|m1)? log(2|10|1p|b)? ilogb pow sqrt cbrt
[cf]abs f(mod|min|max|dim) fm(in|ax)imum_num floor ceil trunc l*(round|rint) roundeven nearbyint ldexp frexp modf
scalbl?n copysign rem(ainder|quo) erf hypot nan next(after|toward) tgamma""".split()
_OTHERS = r"""mem(c?cpy|r?chr|cmp|move|pcpy|set|set_pattern\d+) b(cmp|copy|zero) wcslen st[pr][ln]?(cpy|cat)
str(n?(case)?cmp|r?chr|coll|c?spn|n?dup|n?len|pbrk|str|tok|tok_r|xfrm|to(d|f|ld|u?ll?)) ato(f|i|ll?) is(ascii|digit)
toascii l{0,2}abs (ffs|fls)l{0,2} (hton|ntoh)[ls] (small_|isoc99_)?v?(f|s|sn)?i?(printf|scanf) (IO_)?f?(get|put)(c|char|s)
f(close|dopen|eof|error|flush|[gs]etpos|ileno|(try|un)?lockfile|open|ork|read|seeko?|tello?|write) [fl]?stat(vfs)?
(vec_)?([cm]alloc|free|realloc) realloc(f|array) p?valloc aligned_alloc (posix_)?memalign access l?chown chmod clearerr
(open|close|mk|rm)dir ctermid exec[lv][epP]{0,2} get(env|itimer|login_r|pwnam|timeofday) mktime p?(open|read|write)
pclose perror qsort readlink realpath remove rename rewind set(v?buf|itimer) system times tmpfile uname ungetc unlink
unsetenv utimes? (cxa_)?atexit cxa_guard_\w+ atomic_(load|store) kmpc_\w+ nvvm_reflect size_returning_new\w*
Z[nd][wla]\w+ R\w*rust_\w*alloc\w* rust_\w*alloc\w* objc_\w+""".split()
_LIBRARY = re.compile(
    rf"@_*(({'|'.join(_MATHS)})[fl]?(_finite)?|({'|'.join(_OTHERS)})(64|_unlocked|_chk)?)|@\"\?\?(2|3|_U|_V)@.*"
)
# LLVM knows no more of these than their attributes say.
_PLAIN_INTRINSICS = re.compile(r"@llvm\.(ubsan|debug)?trap")

_COMPUTED = {
    **{name: name for name in "abs ctpop ctlz cttz bswap bitreverse fshl fshr ucmp scmp".split()},
    **{name: name for name in "fabs floor ceil trunc fma sqrt sin cos exp exp2 log log2 log10 pow".split()},
    **{f"{sign}{op}.sat": f"{sign}{op}.sat" for sign in "us" for op in ("add", "sub")},
    **dict.fromkeys(("minnum", "minimum", "minimumnum"), "fmin"),
    **dict.fromkeys(("maxnum", "maximum", "maximumnum"), "fmax"),
    **dict.fromkeys(("threadlocal.address", "ssa.copy"), "copy"),
    "fmuladd": "fma",
}
for _op in ("add", "sub", "mul"):
    _COMPUTED.update({f"{sign}{_op}.with.overflow": f"{sign}{_op}.with.overflow" for sign in "us"})
for _op in "add mul and or xor umin umax smin smax".split():
    _COMPUTED[f"vector.reduce.{_op}"] = f"reduce {_op}"
_C_MATHS = re.compile(r"@(fabs|floor|ceil|trunc|fmin|fmax|sqrt|sin|cos|atan|tanh|exp2?|log(?:2|10)?|pow)f?")

_ACTIONS = [
    (r"malloc|_Zn[wa][jm](St11align_val_t)?(RKSt9nothrow_t)?|\w*__rust_alloc", Action(Does.ALLOCATE, (0,))),
    (r"\w*__rust_alloc_zeroed", Action(Does.ALLOCATE, (0,), "zeroed")),
    (r"calloc", Action(Does.ALLOCATE, (0, 1), "zeroed")),
    (r"free|_Zd[la]Pv\w*|\w*__rust_dealloc", Action(Does.FREE, (0,))),
    (r"\w*__rust_no_alloc_shim\w*|llvm\.(sideeffect|pseudoprobe|prefetch.*)", Action(Does.NOTHING)),
    (r"strlen", Action(Does.STRING, (0,), "strlen")),
    (r"strcmp", Action(Does.STRING, (0, 1), "strcmp")),
    (r"memcmp|bcmp", Action(Does.STRING, (0, 1, 2), "memcmp")),
    (r"puts", Action(Does.PRINT, (0,), "puts")),
    (r"putchar", Action(Does.PRINT, (0,), "putchar")),
    (r"llvm\.(amdgcn\.workitem\.id|nvvm\.read\.ptx\.sreg\.tid)\.x", Action(Does.INDEX)),
    (r"llvm\.nvvm\.barrier(0|\.cta\.sync\.aligned\.all)", Action(Does.BARRIER, (), "workgroup")),
    (r"llvm\.amdgcn\.s\.barrier", Action(Does.BARRIER, (), "workgroup")),
    (r"llvm\.amdgcn\.ballot\.i64", Action(Does.SUBGROUP, (0,), "ballot")),
    (r"llvm\.amdgcn\.readfirstlane.*", Action(Does.SUBGROUP, (0,), "first")),
]


def is_known(key: str) -> bool:
    """Whether LLVM may know more of a function than its attributes say."""
    if key.startswith("@llvm."):
        return not _PLAIN_INTRINSICS.fullmatch(key)
    return _LIBRARY.fullmatch(key) is not None or "__rust_" in key


def action_of(key: str, arguments: Sequence[int]) -> Action | None:
    """What a call of a known function does, if a run can do it."""
    words = key.removeprefix("@llvm.").split(".") if key.startswith("@llvm.") else []
    for length in range(len(words), 0, -1):  # types follow the name
        if name := _COMPUTED.get(".".join(words[:length])):
            return Action(Does.COMPUTE, tuple(arguments), name)
    if found := _C_MATHS.fullmatch(key):
        return Action(Does.COMPUTE, tuple(arguments), found[1])
    if key in ("@abs", "@labs", "@llabs"):
        return Action(Does.COMPUTE, tuple(arguments), "c abs")
    if key == "@printf" and arguments:
        return Action(Does.PRINT, tuple(arguments), "printf")
    for pattern, action in _ACTIONS:
        if re.fullmatch(f"@(?:{pattern})", key) and len(action.operands) <= len(arguments):
            return action
    return None
