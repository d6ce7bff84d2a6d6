"""LLVM functions that try the verifier's rules about pads, tokens and tail calls."""

import random
import re
from collections import Counter

import declsched
from tests.kit.outside import call

PRELUDE = """declare void @g()
declare i32 @h(i32)
declare ptr @next(i1)
declare void @sync() convergent
declare i32 @__CxxFrameHandler3(...)
"""
_SHORTHAND = {
    r"make (entry|anchor)": r"call token @llvm.experimental.convergence.\1()",
    r"make loop (%\w+)": r'call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token \1) ]',
    r"sync (%\w+)": r'call void @sync() [ "convergencectrl"(token \1) ]',
    r"try (\w+) (\w+) in (%\w+)": r'invoke void @g() [ "funclet"(token \3) ] to label %\1 unwind label %\2',
    r"try (\w+) (\w+)": r"invoke void @g() to label %\1 unwind label %\2",
    r"if (\w+) (\w+)": r"br i1 %c, label %\1, label %\2",
    r"go (\w+)": r"br label %\1",
    r"land\b": "landingpad { ptr, i32 } cleanup",
    r"done": "ret ptr null",
}


def function(text, attributes=""):
    """Blocks are parted by |, and instructions by ;."""
    for short, long in _SHORTHAND.items():
        text = re.sub(rf"(?<![\w%]){short}", long, text)
    body = re.sub(r"\s*[|;]\s*", "\n", re.sub(r"(^|\| )(\w+): ", r"\1\2:\n", text))
    header = f"define ptr @f(i1 %c) convergent {attributes} personality ptr @__CxxFrameHandler3"
    return f"{PRELUDE}{header} {{\n{body}\n}}\n"


def is_rejected(module):
    done = call("opt-22", "-passes=verify", "-disable-output", data=module.encode(), check=False)
    assert b"<stdin>:" not in done.stderr, done.stderr.decode()  # the case itself does not parse
    return done.returncode != 0


def random_tokens(rng):
    count, tokens, blocks = rng.randint(2, 5), ["%t0"], []
    for block in range(count):
        lines = ["%t0 = make entry"] * (block == 0)
        for at in range(rng.randint(0, 3)):
            kind = rng.choice(["sync", "sync", "anchor", *["loop"] * (2 * (at == 0 < block))])
            used = rng.choice([*tokens, tokens[-1]])
            lines.append(f"sync {used}" if kind == "sync" else f"%t{len(tokens)} = make {kind}")
            lines[-1] += f" {used}" * (kind == "loop")
            tokens += [f"%t{len(tokens)}"] * (kind != "sync")
        onward, anywhere = f"b{block + 1}", f"b{rng.randint(1, count)}"
        blocks.append(
            f"b{block}: " + "; ".join([*lines, rng.choice([f"go {onward}", f"if {onward} {anywhere}"])])
        )
    return function(" | ".join([*blocks, f"b{count}: done"]))


def random_funclets(rng):
    """Pads that nest well enough for the unwind edges to decide."""
    count, funclets, blocks, parents = rng.randint(1, 4), [], [], {}
    for pad in range(count):
        parents[pad] = rng.choice([None, None, *funclets])
        funclets.append(pad)

    def somewhere(pad):
        near = [other for other in parents if other != pad and parents[other] in (pad, parents[pad], None)]
        return rng.choice([*near, *near, *near, rng.randrange(count)])

    def unwind(pad):
        return rng.choice(["to caller", f"label %p{somewhere(pad)}"])

    for pad, parent in parents.items():
        within, is_catch = "none" if parent is None else f"%f{parent}", rng.random() < 0.4
        if is_catch:
            blocks.append(
                f"p{pad}: %s{pad} = catchswitch within {within} [label %h{pad}] unwind {unwind(pad)}"
            )
        opening = (
            f"h{pad}: %f{pad} = catchpad within %s{pad} []"
            if is_catch
            else f"p{pad}: %f{pad} = cleanuppad within {within} []"
        )
        inner = [other for other in parents if parents[other] == pad] + [somewhere(pad)] * (
            rng.random() < 0.3
        )
        for at, target in enumerate(inner):
            blocks.append(f"{opening}; try n{pad}_{at} p{target} in %f{pad}")
            opening = f"n{pad}_{at}: call void @g()"
        end = (
            f"catchret from %f{pad} to label %out"
            if is_catch
            else f"cleanupret from %f{pad} unwind {unwind(pad)}"
        )
        blocks.append(f"{opening}; {rng.choice([end, end, 'unreachable'])}")
    return function(" | ".join(["a: try out p0", "out: done", *blocks]))


def trial(make, seeds):
    """How many functions both call valid, and both invalid; and those on which they differ."""
    tally, disputed = Counter(), []
    for module in (make(random.Random(seed)) for seed in seeds):
        (ours,) = declsched.verify(module.encode()).functions
        tally[str(ours.status)] += 1
        disputed += [module] * (is_rejected(module) != (ours.status == "invalid"))
    return tally, disputed
