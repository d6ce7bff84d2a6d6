"""Builds, judges, runs and breaks LLVM modules."""

import random
import re
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import declsched
from tests.kit.outside import ROOT, call, missing

PROGRAMS = ROOT / "tests/programs"
UNSCHEDULED = "-O1 -Xclang -disable-llvm-passes"
# No judge reads the output of a newer LLVM than its own, and Debian's rustc is sure to have an older one.
_RUSTC = "/usr/bin/rustc" if Path("/usr/bin/rustc").exists() else "rustc"
_VALUE = r"%[\w.]+"


@cache
def compiled(path, flags, compiler="clang-19"):
    if path.suffix == ".rs":
        with tempfile.TemporaryDirectory() as folder:
            call(_RUSTC, *flags.split(), "-Ccodegen-units=1", "--emit=llvm-ir", "--out-dir", folder, path)
            return Path(folder, f"{path.stem}.ll").read_bytes()
    module = call(compiler, "-w", *flags.split(), "-S", "-emit-llvm", path, "-o", "-").stdout
    passes = "-passes=sroa,early-cse,simplifycfg,loop-simplify"
    return call("opt-19", "-S", passes, data=module).stdout if UNSCHEDULED in flags else module


def _version(module):
    return 22 if b"rustc version" in module else 19


def complaint(module, judge=None):
    done = call(
        judge or f"opt-{_version(module)}", "-passes=verify", "-disable-output", data=module, check=False
    )
    return done.stderr.decode() or "it crashed" * bool(done.returncode)


def linked(module, program, is_rust=False):
    """Through llc, so that no pass of the middle end undoes the schedule."""
    libraries = ["-lm"]
    if is_rust:
        folder = Path(call(_RUSTC, "--print", "target-libdir").stdout.decode().strip())
        found = [*folder.glob("libstd-*.so"), *Path("/usr/lib").glob("*/libstd-*.so")]
        libraries += found[:1] or [missing("Rust's standard library is not installed")]
        libraries.append(f"-Wl,-rpath,{folder}")
    call(
        f"llc-{_version(module)}",
        "-O2",
        "-relocation-model=pic",
        "-filetype=obj",
        "-o",
        f"{program}.o",
        data=module,
    )
    call("clang++-19", f"{program}.o", *libraries, "-o", program)
    return str(program)


def printed(module, folder, is_rust=False):
    return call(linked(module, folder / "program", is_rust)).stdout


def _move(lines, rng):
    """An instruction goes a few lines up or down, perhaps into another block."""
    spots = [at for at, line in enumerate(lines) if re.match(r"  (?!to |\]| )", line)]
    at = rng.randrange(len(spots))
    source, target = spots[at], spots[min(max(at + rng.randint(-10, 10), 0), len(spots) - 1)]
    if not re.match(
        r"  (\S+ = )?(invoke|landingpad|switch|br|ret|resume|unreachable|indirectbr)\b", lines[source]
    ):
        lines.insert(target - (target > source), lines.pop(source))


def _use_another_value(lines, rng):
    kind = rng.choice(["i32", "i64", "ptr"])
    values = re.findall(
        rf"({_VALUE}) = (?:(?:load|phi|add|add nsw) {kind}[ ,]|invoke [\w ]*{kind} @)", "\n".join(lines)
    )
    uses = [
        (at, found)
        for at, line in enumerate(lines[1:], 1)
        for found in re.finditer(rf"\b{kind} (?:\[ )?({_VALUE})(?![\w.(])", line)
    ]
    if values and uses:
        at, found = rng.choice(uses)
        lines[at] = lines[at][: found.start(1)] + rng.choice(values) + lines[at][found.end(1) :]


def _retarget(lines, rng):
    """No branch may lead to a landing pad, and that is no matter of scheduling."""
    text = "\n".join(lines)
    labels = sorted(
        set(re.findall(r"^([\w.]+):", text, re.MULTILINE)) - set(re.findall(r"unwind label %([\w.]+)", text))
    )
    branches = [at for at, line in enumerate(lines) if line.startswith("  br ")]
    if branches:
        at = rng.choice(branches)
        lines[at] = re.sub(rf"label {_VALUE}", f"label %{rng.choice(labels)}", lines[at], count=1)


def _miscount_a_phi(lines, rng):
    if phis := [at for at, line in enumerate(lines) if " = phi " in line and "], [" in line]:
        at = rng.choice(phis)
        lines[at] = re.sub(r", \[ [^\]]* \]", lambda found: found[0] * rng.choice([0, 2]), lines[at], count=1)


def _swap_blocks(lines, rng):
    blocks = "\n".join(lines).split("\n\n")
    if len(blocks) > 2:
        one, other = rng.sample(range(1, len(blocks)), 2)
        blocks[one], blocks[other] = blocks[other], blocks[one]
        lines[:] = "\n\n".join(blocks).split("\n")


def mutants(module, seeds):
    """Each has one function of the module, with one or two changes."""
    named = call("opt-19", "-S", "-passes=instnamer", data=module).stdout
    names = re.findall(r"^define [^@]*@([\w.]+)\(", named.decode(), re.MULTILINE)
    alone = cache(lambda name: call("llvm-extract-19", "-S", f"--func={name}", data=named).stdout.decode())
    for seed in seeds:
        rng = random.Random(seed)
        head, body, tail = re.fullmatch(
            r"(.*?\n)(define .*?)(\n}\n.*)", alone(rng.choice(names)), re.DOTALL
        ).groups()
        lines = body.split("\n")
        for _ in range(rng.choice([1, 1, 2])):
            rng.choice([_move, _move, _move, _use_another_value, _retarget, _miscount_a_phi, _swap_blocks])(
                lines, rng
            )
        if lines != body.split("\n"):
            yield (head + "\n".join(lines) + tail).encode()


def verdict_trial(modules):
    tally = Counter()
    for module in modules:
        theirs, (ours,) = complaint(module), declsched.verify(module).functions
        tally["disagreed" if ours.status != ("invalid" if theirs else "valid") else str(ours.status)] += 1
    return tally
