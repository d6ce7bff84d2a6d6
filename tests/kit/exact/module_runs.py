"""Runs a module from each function that others can call, on each input, and lists the attributes that a run breaks.

The attributes change nothing else in a run. So of two versions with the same bodies, one refines the other unless some
run keeps all the source's attributes and breaks one of the target's.

A pointer knows the parameters that it is based on, in each call that is under way. Memory holds no values but one
pointer, in `@slot`, and control depends only on %c and on whether %p is null. A weak function may be replaced by one
that does anything.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from tests.kit.exact.modules import (
    CAPTURES,
    DECLARED,
    INITIALIZES,
    INTERNAL,
    MEMORY,
    PARAMETERS,
    WEAK,
    WITH_RESULT,
    Claim,
)
from tests.kit.exact.refinement import Ruling, Truth
from tests.kit.exact.values import UndefinedBehaviour

_SIZE = 4  # of each object
_REPEATS = 2  # of a call within itself, after which it is known to go on for ever


class Pointer(NamedTuple):
    object: str
    offset: int = 0
    bases: frozenset = frozenset()  # each a frame and the name of its parameter


NULL, UNDEF, POISON = Pointer("null"), Pointer("undef"), Pointer("poison")
_CONSTANTS = {"null": NULL, "undef": UNDEF, "poison": POISON, "@g": Pointer("g"), "@fixed": Pointer("fixed")}
_INPUTS = list(product((Pointer("first"), NULL), (Pointer("second"), Pointer("first"), NULL), (False, True)))


@dataclass(eq=False)
class Frame:
    function: int
    state: tuple  # all that decides its way
    progress: int  # how much the run had shown when it began
    starts: dict  # the offset of each parameter
    own: set = field(default_factory=set)  # the objects that were made since then
    written: set = field(default_factory=set)  # the offsets from %p


class Run(NamedTuple):
    broken: frozenset[Claim]
    is_whole: bool


class _Thrown(Exception):
    pass


class _Endless(Exception):
    pass


class _Runner:
    def __init__(self, functions):
        self._functions, self._stack, self.broken = functions, [], set()
        self._slot, self._progress, self._count = Pointer("third"), 0, 0
        self._alive = {"first", "second", "third", "g", "fixed"}

    def _break(self, frame, holder, *texts):
        self.broken.update(Claim(frame.function, holder, text) for text in texts)

    def _break_in_all(self, text):
        for frame in self._stack:
            self._break(frame, "function", text)

    def call(self, function, p, q, c):
        if p.object in ("undef", "poison") or q.object in ("undef", "poison"):
            raise UndefinedBehaviour
        caller = self._functions[self._stack[-1].function].linkage if self._stack else None
        if (caller, self._functions[function].linkage) == (DECLARED, INTERNAL):
            raise UndefinedBehaviour  # no such run exists, as another module cannot name the callee
        frame = Frame(
            function, (function, c, p[:2] == NULL[:2]), self._progress, {"%p": p.offset, "%q": q.offset}
        )
        self._note_recursion(frame)
        values = {"%c": c, "%not": not c, "false": False, **_CONSTANTS}
        for name, pointer in zip(PARAMETERS, (p, q), strict=True):
            values[name] = pointer._replace(bases=pointer.bases | {(frame, name)})
        self._stack.append(frame)
        local = values["%local"] = self._allocate("local")
        try:
            result = self._body(frame, values)
        except _Thrown:
            self._break(frame, "function", "nounwind")
            self._leave(local)
            raise
        self._check_result(frame, result, p)
        self._leave(local)
        return result

    def _note_recursion(self, frame):
        functions = [outer.function for outer in self._stack]
        if frame.function in functions:
            for outer in self._stack[functions.index(frame.function) :]:
                self._break(outer, "function", "norecurse")
        same = [outer for outer in self._stack if outer.state == frame.state]
        if len(same) >= _REPEATS:
            self._hang(shows_progress=self._progress > same[-1].progress)

    def _hang(self, shows_progress):
        self._break_in_all("willreturn")
        if not shows_progress:
            self._break_in_all("mustprogress")
        raise _Endless

    def _leave(self, local):
        frame = self._stack.pop()
        self._alive.discard(local.object)
        for name in PARAMETERS:
            if (frame, name) in self._slot.bases:
                self._break(frame, name, *CAPTURES)

    def _check_result(self, frame, result, p):
        self._break(frame, "function", "noreturn")
        for name in PARAMETERS:
            if (frame, name) in result.bases:
                self._capture(frame, name, "result")
        if result.object in ("undef", "poison"):
            self._break(frame, "result", "noundef")
        if result.object == "undef" or result[:2] == NULL[:2]:
            self._break(frame, "result", "nonnull")
        is_fresh = result.object in frame.own and result.object != self._slot.object
        if not is_fresh and result.object not in ("null", "undef", "poison"):
            self._break(frame, "result", "noalias")
        if result[:2] != p[:2]:
            self._break(frame, "%p", "returned")
        self._break(frame, "%p", *(text for text, offsets in INITIALIZES.items() if offsets - frame.written))

    def _capture(self, frame, name, part):
        self._break(frame, name, *(text for text, parts in CAPTURES.items() if part not in parts.split()))

    def _compare(self, pointer, part):
        if pointer.object in ("undef", "poison"):
            raise UndefinedBehaviour
        for frame, name in pointer.bases:
            if frame in self._stack:
                is_itself = pointer.offset == frame.starts[name]
                self._capture(frame, name, part if is_itself else "address")

    def _allocate(self, kind):
        self._count += 1
        name = f"{kind} {self._count}"
        self._alive.add(name)
        for frame in self._stack:
            frame.own.add(name)
        return Pointer(name)

    def _touch(self, frame, effect):
        self._break(frame, "function", *_FORBIDDING[effect])

    def _access(self, pointer, kind, size=1, is_volatile=False):
        if pointer.object not in self._alive or pointer.offset + size > _SIZE:
            raise UndefinedBehaviour
        if pointer.object == "fixed":
            if kind == "write":
                raise UndefinedBehaviour
            return
        for frame in self._stack:
            names = [name for name in PARAMETERS if (frame, name) in pointer.bases]
            if not (pointer.object.startswith("local") and pointer.object in frame.own):
                self._touch(frame, f"argument-{kind}" if names else f"other-{kind}")
            for name in names:
                self._break(frame, name, "readnone", "writeonly" if kind == "read" else "readonly")
            if "%p" in names:
                first = pointer.offset - frame.starts["%p"]
                self._initialize(frame, set(range(first, first + size)), kind == "write" and not is_volatile)

    def _initialize(self, frame, offsets, is_plain_write):
        if is_plain_write:
            frame.written |= offsets
        early = offsets - frame.written
        self._break(frame, "%p", *(text for text, claimed in INITIALIZES.items() if claimed & early))

    def _touch_hidden(self):
        for frame in self._stack:
            self._touch(frame, "hidden-read")
            self._touch(frame, "hidden-write")

    def _synchronise(self):
        self._progress += 1
        self._break_in_all("nosync")
        self._touch_hidden()

    def _body(self, frame, values):
        for statement in self._functions[frame.function].body:
            first, second = map(values.__getitem__, statement.args)
            result = first
            if self._passes(statement.guard, values):
                if statement.op == "ret":
                    return first
                result = self._statement(frame, statement, first, second, values)
            if statement.op in WITH_RESULT:
                values[statement.name] = result
        raise AssertionError("a body ends in a `ret`")

    def _passes(self, guard, values):
        if guard == "if p":
            self._compare(values["%p"], "null")
            return values["%p"][:2] != NULL[:2]
        return guard == "always" or values["%c"] == (guard == "if c")

    def _statement(self, frame, statement, first, second, values):
        match statement.op:
            case "step" | "step inbounds":
                return _stepped(first, statement.op == "step inbounds")
            case "select":
                return first if values["%c"] else second
            case "call" | "invoke" | "call either":
                return self._call(frame, statement, first, second, values)
            case "throw":
                raise _Thrown
            case "spin" | "poll":
                if statement.op == "poll":
                    self._synchronise()
                if values["%c"]:
                    self._hang(shows_progress=statement.op == "poll")
            case "compare":
                self._compare(first, "address")
                self._compare(second, "address")
                self._access(_CONSTANTS["@g"], "write")
            case _:
                return self._on_memory(statement.op, first, second)
        return None

    def _call(self, frame, statement, first, second, values):
        callee = statement.callee
        if statement.op == "call either":  # through a pointer, and so by the default convention
            callee = callee if values["%c"] else frame.function
            self.broken.add(Claim(callee, "result", "fastcc"))
        if first.object == "null" and not first.offset:
            self._break(frame, statement.name, "nonnull")
        try:
            return self.call(callee, first, second, values[statement.test])
        except _Thrown:
            if statement.op != "invoke":
                raise
        return None

    def _on_memory(self, op, first, second):
        is_volatile = op.startswith("volatile")
        if is_volatile:
            self._synchronise()
            self._compare(first, "address")
        match op.removeprefix("volatile "):
            case "load":
                self._access(first, "read", is_volatile=is_volatile)
            case "store":
                self._access(first, "write", is_volatile=is_volatile)
            case "fill":
                self._access(first, "write", 2, is_volatile)
            case "copy":
                self._access(second, "read")
                self._access(first, "write")
            case "keep":
                self._access(_CONSTANTS["@g"], "write")
                self._slot = first
            case "fetch":
                self._access(_CONSTANTS["@g"], "read")
                return self._slot
            case "fence":
                self._synchronise()
            case "malloc":
                self._touch_hidden()
                return self._allocate("heap")
            case "free":
                self._free(first)
        return None

    def _free(self, pointer):
        self._touch_hidden()
        if pointer[:2] == NULL[:2]:
            return
        if pointer.offset or pointer.object.startswith(("local", "g", "fixed")):
            raise UndefinedBehaviour
        self._access(pointer, "write", size=0)
        self._alive.remove(pointer.object)
        for frame in self._stack:
            if pointer.object not in frame.own:
                self._break(frame, "function", "nofree")


_EFFECTS = [f"{place}-{kind}" for place in ("argument", "hidden", "other") for kind in ("read", "write")]
_FORBIDDING = {
    effect: [text for text, allowed in MEMORY.items() if effect not in allowed] for effect in _EFFECTS
}


def _stepped(pointer, is_in_bounds):
    if pointer.object in ("undef", "poison"):
        return POISON if is_in_bounds else pointer
    if is_in_bounds and (pointer.object == "null" or pointer.offset >= _SIZE):
        return POISON
    return pointer._replace(offset=pointer.offset + 1)


@lru_cache(maxsize=1024)
def runs(functions):
    """Those without undefined behaviour of the ordinary kind."""
    found = set()
    for number, function in enumerate(functions):
        for p, q, c in _INPUTS if function.linkage != INTERNAL else ():
            runner, is_whole = _Runner(functions), True
            runner.broken.add(Claim(number, "result", "fastcc"))
            try:
                runner.call(number, p, q, c)
            except _Thrown:
                pass
            except _Endless:
                is_whole = False
            except UndefinedBehaviour:
                continue
            found.add(Run(frozenset(runner.broken), is_whole))
    return found


def _is_followed_exactly(function):
    """Elsewhere the runs are real ones, but not all: a pointer could lie at the end of its object, or be loaded as null."""
    is_sampled = any(
        statement.op in ("step", "step inbounds", "fetch", "compare") for statement in function.body
    )
    return function.linkage not in (DECLARED, WEAK) and not is_sampled


def rule_on_modules(source, target):
    assert source.functions == target.functions
    functions, gained = source.functions, target.claims - source.claims
    # The attributes that a function had may imply a new one, whatever its definition is.
    bound = {claim.function for claim in source.claims}
    for claim in sorted(gained):
        is_own = claim.holder in ("function", "result", *PARAMETERS)
        if is_own and functions[claim.function].linkage == WEAK and claim.function not in bound:
            return Ruling(Truth.DIFFERS, f"another definition may break {claim}")
    is_exact = all(map(_is_followed_exactly, functions))
    for run in runs(functions):
        if run.broken.isdisjoint(source.claims):
            if broken := run.broken & gained:
                return Ruling(Truth.DIFFERS, f"a run breaks {min(broken)}")
            is_exact &= run.is_whole
    return Ruling(Truth.REFINES if is_exact else Truth.OPEN)
