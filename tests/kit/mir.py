"""Machine IR from the real llc, mutants of its placement, and what LLVM's machine verifier says of them."""

import random
import re
from collections import Counter
from functools import cache

import declsched
from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.writer import rewritten
from declsched.support.text import Source
from tests.kit.outside import ROOT, call

PROGRAM = ROOT / "benchmarks" / "programs" / "back_end.cpp"
TARGETS = {
    "x86-64": "--target=x86_64-linux-gnu -march=haswell",
    "aarch64": "--target=aarch64-linux-gnu -mcpu=cortex-a55",
    "riscv64": "--target=riscv64-linux-gnu -march=rv64gc",
    "riscv32": "--target=riscv32-none-elf -march=rv32imac",
    "thumb": "--target=thumbv7em-none-eabihf -mcpu=cortex-m7",
    "arm": "--target=armv7a-linux-gnueabihf -mcpu=cortex-a9",
    "amdgpu": "--target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib",
}
# In SSA form, after it, after register allocation, and with frames, bundles and the final layout.
STAGES = ("machine-sink", "machine-scheduler", "virtregrewriter", "livedebugvalues")
_NEAR = 4  # instructions; a longer move is nearly always invalid


@cache
def llvm_ir(target, release=22, flags="-O2", program=PROGRAM):
    options = f"{TARGETS[target]} {flags} -w -S -emit-llvm -o -".split()
    return call(f"clang-{release}", *options, program).stdout


@cache
def compiled(target, stage, release=22, flags="-O2", program=PROGRAM):
    module = llvm_ir(target, release, flags, program)
    return call(f"llc-{release}", "-O2", f"-stop-after={stage}", "-o", "-", data=module).stdout


def complaint_of_llc(data, release=22):
    """Empty if it reads the file, and its machine verifier accepts it."""
    options = "-x mir -run-pass=none -verify-machineinstrs -o /dev/null".split()
    done = call(f"llc-{release}", *options, data=data, check=False)
    errors = done.stderr.decode(errors="replace")
    found = re.search(r"Bad machine code: (.*) \*\*\*|error: (.*)", errors)
    return (found[0] if found else errors) if done.returncode else ""


def single_functions(data):
    """A file for each function, with the whole module."""
    module, *documents = re.split(rb"(?m)^(?=---\n)", data)
    return [module + document for document in documents]


def mutant(data, rng):
    """The file's one function, with an instruction or a block in another place."""
    file = MirFile(Source(data))
    blocks = [block for block in file.function(0).blocks if block.instructions]
    kind = rng.choice(("near", "near", "near", "in its block", "elsewhere", "elsewhere", "layout"))
    if kind == "layout" and len(blocks) > 2:
        return _with_block_moved(data, file.function(0).blocks, rng)
    (home,) = rng.choices(blocks, [len(block.instructions) for block in blocks])
    goal = rng.choice(blocks) if kind == "elsewhere" else home
    contents = {block.number: list(block.instructions) for block in (home, goal)}
    place = rng.randrange(len(home.instructions))
    moved = contents[home.number].pop(place)
    places = range(len(contents[goal.number]) + 1)
    if kind == "near":
        places = places[max(place - _NEAR, 0) : place + _NEAR + 1]
    contents[goal.number].insert(rng.choice(places), moved)
    return rewritten(file, {0: contents})


def _with_block_moved(data, blocks, rng):
    lines = data.splitlines(keepends=True)
    entry, *others = (lines[block.line - 1 : block.last_line] for block in blocks)
    others.insert(rng.randrange(len(others)), others.pop(rng.randrange(len(others))))
    body = [line for block in (entry, *others) for line in block]
    return b"".join([*lines[: blocks[0].line - 1], *body, *lines[blocks[-1].last_line :]])


def trial(settings, count, seed=0):
    """Gives a tally of llc's verdicts on `count` mutants for each setting, and the mutants that we judge otherwise."""
    tally, disputed = Counter(), []
    for target, stage, release, flags in settings:
        rng = random.Random(f"{seed} {target} {stage} {release} {flags}")
        functions = single_functions(compiled(target, stage, release, flags))
        for data, complaint in _judged_mutants(functions, release, count, rng):
            (verdict,) = declsched.verify(data).functions
            tally["invalid" if complaint else "valid"] += 1
            if verdict.status != ("invalid" if complaint else "valid"):
                disputed.append((f"{target} {stage} {release}", complaint, verdict, data))
    return tally, disputed


def _judged_mutants(functions, release, count, rng):
    """llc cannot read back some of its own functions. Their mutants say nothing, and are drawn again."""
    seen = set(functions)
    while count and functions:
        original = rng.choice(functions)
        data = mutant(original, rng)
        if data in seen:
            continue
        seen.add(data)
        complaint = complaint_of_llc(data, release)
        if complaint and _is_refused(original, release):
            functions.remove(original)
            continue
        count -= 1
        yield data, complaint


@cache
def _is_refused(data, release):
    return bool(complaint_of_llc(data, release))
