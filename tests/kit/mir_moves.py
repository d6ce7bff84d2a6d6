"""Seeded moves of machine instructions that LLVM's machine verifier accepts, and that change what a function does.

Each mutant is a copy of a small function under a new name. A batch of them shares one file, so it takes one run of llc
and one link. The driver then runs each beside its original, natively or under qemu-user.
"""

import platform
import random
import re
import resource
import subprocess
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import declsched
from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.writer import rewritten
from declsched.support.text import Source
from tests.kit.outside import ROOT, call, require

PROGRAMS = ROOT / "benchmarks" / "programs"
# clang's options, and the processor as qemu names it.
TARGETS = {
    "x86-64": ("--target=x86_64-linux-gnu -march=x86-64-v2", "x86_64"),
    "aarch64": ("--target=aarch64-linux-gnu -mcpu=cortex-a55", "aarch64"),
    "riscv64": ("--target=riscv64-linux-gnu -march=rv64gc -mno-relax", "riscv64"),
    "thumb": ("--target=thumbv7a-linux-gnueabihf -mthumb -mcpu=cortex-a15", "arm"),
}
# Out of SSA form, in it, with registers and abstract slots, and with frames and the final layout.
STAGES = ("machine-scheduler", "machine-sink", "machinelicm", "block-placement")
OTHER, ACCESS, ACROSS = (
    "another instruction, within its block",
    "an access, within its block",
    "across blocks",
)
SHARES = {OTHER: 0.4, ACCESS: 0.35, ACROSS: 0.25}
_FARTHEST = 6  # instructions; a longer move is nearly always invalid
_CANDIDATES = 3  # in one round, for each mutant that is asked for
_MOST_ROUNDS = 12
_LIVENESS_FLAGS = re.compile(r"\b(?:killed|dead) ")  # a pass that moves an instruction mends these
_CULPRIT = re.compile(r"(?:function: +|function '@?|in function )(\w+)|error: <stdin>:(\d+)")
_VERIFIER = ("-run-pass=none", "-verify-machineinstrs")


class Mutant(NamedTuple):
    name: str
    original: str
    kind: str
    is_access: bool
    text: str  # its YAML document, still under the original's name


class Judged(NamedTuple):
    setting: tuple[str, str]
    mutant: Mutant
    report: object  # what compare says of it
    files: Callable[[], tuple[bytes, bytes]]  # gives it alone, before and after


def _clang(target, *arguments):
    options = f"{TARGETS[target][0]} -O2 -ffreestanding -fno-pic -fomit-frame-pointer -o -".split()
    return call("clang-22", *options, *arguments).stdout


@cache
def _driver(target):
    return _clang(target, "-c", "-O1", PROGRAMS / "movable_driver.c")


@cache
def _llvm_ir(target):
    return _clang(target, "-S", "-emit-llvm", "-fno-discard-value-names", PROGRAMS / "movable.c")


class Stage:
    """The functions of movable.c, at one point of one target's back end."""

    def __init__(self, target, stage):
        self.target, self.stage = target, stage
        text = call("llc-22", "-O2", f"-stop-after={stage}", "-o", "-", data=_llvm_ir(target)).stdout.decode()
        self._module, *documents = re.split(r"(?m)^(?=---\n)", text)
        self._documents = {
            re.search(r"name: +(\w+)", document)[1]: _LIVENESS_FLAGS.sub("", document)
            for document in documents
        }
        self._steps = _VERIFIER, (f"-start-after={stage}", "-filetype=obj")
        for options in self._steps:
            while name := _rejected(self._module + "".join(self._documents.values()), *options)[0]:
                del self._documents[name]  # llc cannot read back some of its own functions
                self._module = self._module.replace(self._definition(name), "")
        self._files = {name: MirFile(Source(text.encode())) for name, text in self._documents.items()}
        self._seen = set(self._documents.values())

    def mutants(self, kinds, rng):
        """One try for each of `kinds`. Our own `verify` sifts them first, since llc stops at the first fault."""
        drawn = []
        for kind in kinds:
            original = rng.choice(list(self._files))
            moved, text = _moved(self._files[original], kind, rng)
            if text and text not in self._seen:
                self._seen.add(text)
                drawn.append(Mutant(f"mutant{len(self._seen)}", original, kind, bool(moved.memory), text))
        verdicts = declsched.verify(self.file(drawn)).functions if drawn else []
        return [mutant for mutant, verdict in zip(drawn, verdicts, strict=True) if verdict.status == "valid"]

    def file(self, mutants, is_mutated=True, more_ir=""):
        definitions, documents = [], []
        for mutant in mutants:
            definition = self._definition(mutant.original)
            definitions.append(definition.replace(f"@{mutant.original}(", f"@{mutant.name}("))
            text = mutant.text if is_mutated else self._documents[mutant.original]
            documents.append(re.sub(r"(?m)^name:.*", f"name: {mutant.name}", text, count=1))
        module = self._module.removesuffix("...\n") + "".join(definitions) + more_ir + "...\n"
        return (module + "".join(documents)).encode()

    def pair(self, mutants):
        return self.file(mutants, is_mutated=False), self.file(mutants)

    def _definition(self, name):
        return re.search(rf"(?ms)^  define [^\n]*@{name}\(.*?^  }}\n", self._module)[0]

    def changing(self, mutants, folder):
        """Those that do something else than their originals. One that hangs might only be slow, and is left out."""
        controls = [
            Mutant(f"control_{name}", name, "", False, text) for name, text in self._documents.items()
        ]
        mutants, code = self._compiled(controls, mutants)
        (folder / "mutants.o").write_bytes(code)
        (folder / "driver.o").write_bytes(_driver(self.target))
        call("ld.lld-22", "-static", folder / "mutants.o", folder / "driver.o", "-o", folder / "program")
        processor = TARGETS[self.target][1]
        emulator = [] if processor == platform.machine() else [require(f"qemu-{processor}")]
        done = subprocess.run(
            [*emulator, folder / "program"],
            capture_output=True,
            cwd=folder,
            timeout=300,
            preexec_fn=_no_core_files,
        )
        letters = done.stdout.decode()
        assert letters.startswith("s" * len(controls)), "an original does not always do the same"
        return [
            mutant for mutant, letter in zip(mutants, letters[len(controls) :], strict=True) if letter == "d"
        ]

    def _compiled(self, controls, mutants):
        """Without the mutants that the machine verifier rejects, or that a later pass fails on."""
        for options in self._steps:
            while True:
                name, output = _rejected(self._program([*controls, *mutants]), *options)
                if not name:
                    break
                if name not in {mutant.name for mutant in mutants}:
                    name = self._first_failing(mutants, options).name
                mutants = [mutant for mutant in mutants if mutant.name != name]
        return mutants, output

    def _first_failing(self, mutants, options):
        """The assembler names no function, so this searches."""

        def fails(last):
            return _rejected(self._program(mutants[: last + 1]), *options)[0] is not None

        return mutants[bisect_left(range(len(mutants)), True, key=fails)]

    def _program(self, mutants):
        entries = [f"ptr @{name}" for mutant in mutants for name in (mutant.original, mutant.name)]
        table = f"  @pairs = constant [{len(entries) + 1} x ptr] [{', '.join(entries)}, ptr null]\n"
        return self.file(mutants, more_ir=table).decode() + "".join(self._documents.values())


def _rejected(text, *options):
    """The first function that llc fails on, or its message if that names none. Or else None, and its output."""
    always = "-O2", "-x", "mir", "-disable-symbolication", "-o", "-"  # a stack trace with names takes long
    done = call("llc-22", *always, *options, data=text.encode(), check=False)
    if done.returncode == 0:
        return None, done.stdout
    errors = done.stderr.decode(errors="replace")
    found = _CULPRIT.search(errors)
    if not found:
        return errors or "no message", b""
    name, line = found.groups()
    if line:
        name = re.findall(r"(?m)^name: +(\w+)", "\n".join(text.split("\n")[: int(line)]))[-1]
    return name, b""


def _no_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _moved(file, kind, rng):
    """An instruction, and the function with it in another place; or None twice. No dependence guides the choice."""
    blocks = {block.number: block for block in file.function(0).blocks}
    choices = []
    for block in blocks.values():
        for place, instruction in enumerate(block.instructions):
            is_of_kind = kind == ACROSS or bool(instruction.memory) == (kind == ACCESS)
            if is_of_kind and instruction.opcode not in ("PHI", "CFI_INSTRUCTION"):
                choices.append((block, place))
    home, place = rng.choice(choices)
    goal = home
    if kind == ACROSS:
        others = [block for block in blocks.values() if block is not home and _are_neighbours(block, home)]
        if not others:
            return None, None
        goal = rng.choice(others)
    contents = {block.number: list(block.instructions) for block in (home, goal)}
    moved = contents[home.number].pop(place)
    places = range(len(contents[goal.number]) + 1)
    if goal is home:
        places = places[max(place - _FARTHEST, 0) : place + _FARTHEST + 1]
    contents[goal.number].insert(rng.choice(places), moved)
    return moved, rewritten(file, {0: contents}).decode()


def _are_neighbours(one, other):
    return one.number in (other.successors or ()) or other.number in (one.successors or ())


def trial(settings, count, folder, seed=0):
    """Yields about `count` mutants that change their function, in the shares of SHARES, with compare's verdicts."""
    stages, rng = [Stage(*setting) for setting in settings], random.Random(seed)
    missing = Counter({kind: round(share * count) for kind, share in SHARES.items()})
    batch = _CANDIDATES * max(count // len(stages), 10)
    for stage in stages * _MOST_ROUNDS:
        if not +missing:
            return
        kinds = rng.choices(list(missing), list(missing.values()), k=batch)
        chosen = []
        for mutant in stage.changing(stage.mutants(kinds, rng), folder):
            if missing[mutant.kind]:
                missing[mutant.kind] -= 1
                chosen.append(mutant)
        reports = declsched.compare(*stage.pair(chosen)).functions if chosen else []
        for mutant, report in zip(chosen, reports, strict=True):
            yield Judged((stage.target, stage.stage), mutant, report, partial(stage.pair, [mutant]))
