"""Derives the tables in declsched/formats/mir/tables/ from a build of LLVM.

    python scripts/derive_mir_tables.py llvm-config-22 FOLDER             # every target that ships
    python scripts/derive_mir_tables.py llvm-config-22 FOLDER aarch64     # one of them
    python scripts/derive_mir_tables.py bin/llvm-config FOLDER powerpc64le-linux-gnu --cpu pwr9

It compiles mir_facts.cpp against that build, so it needs LLVM's headers and a C++ compiler ($CXX, or c++).
It writes FOLDER/TARGET-VERSION.json.xz, which `--target` takes. declsched/formats/mir/target.py reads the format.
"""

import argparse
import json
import lzma
import os
import shlex
import subprocess
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

TABLE_FORMAT = 1
MOST_PARTS = 24  # wide tuples have hundreds of sub-registers, which would be most of a table


class Subtarget(NamedTuple):
    triple: str
    cpu: str = ""
    features: str = ""
    abi: str = ""


class Recipe(NamedTuple):
    """The first subtarget gives the table. The others only add their reserved and callee-saved registers."""

    subtargets: list[Subtarget]
    # LLVM knows these two only as code, so they are written by hand.
    opposite_branches: str = ""  # pairs of opcodes
    condition_codes: tuple[
        tuple[str, int], ...
    ] = ()  # opcode and operand. Flipping bit 0 gives the opposite.


RISCV_OPPOSITES = "BEQ/BNE BLT/BGE BLTU/BGEU"
RECIPES = {
    "x86_64": Recipe(
        [
            Subtarget("x86_64-unknown-linux-gnu", "skylake-avx512", "+egpr"),
            Subtarget("x86_64-unknown-linux-gnu"),
            Subtarget("x86_64-pc-windows-msvc"),
        ],
        condition_codes=(("JCC_1", 1),),
    ),
    "aarch64": Recipe(
        [
            Subtarget("aarch64-unknown-linux-gnu", "", "+sve2"),
            Subtarget("aarch64-unknown-linux-gnu", "", "+sme2"),
            Subtarget("aarch64-apple-darwin"),
            Subtarget("aarch64-pc-windows-msvc"),
        ],
        "CBZW/CBNZW CBZX/CBNZX TBZW/TBNZW TBZX/TBNZX",
        (("Bcc", 0),),
    ),
    "riscv64": Recipe([Subtarget("riscv64-unknown-linux-gnu", "", "+d,+v", "lp64d")], RISCV_OPPOSITES),
    "riscv32": Recipe([Subtarget("riscv32-unknown-linux-gnu", "", "+d,+v", "ilp32d")], RISCV_OPPOSITES),
    "arm": Recipe(
        [
            Subtarget("armv8a-unknown-linux-gnueabihf"),
            Subtarget("thumbv7em-unknown-none-eabihf", "cortex-m7"),
            Subtarget("thumbv6m-unknown-none-eabi", "", "+reserve-r9"),
            Subtarget("thumbv7-apple-darwin"),
        ],
        "tCBZ/tCBNZ",
        (("Bcc", 1), ("tBcc", 1), ("t2Bcc", 1)),
    ),
    "amdgcn": Recipe(
        [Subtarget("amdgcn-amd-amdhsa", cpu) for cpu in ("gfx900", "gfx90a", "gfx1030", "gfx1200")],
        "S_CBRANCH_SCC0/S_CBRANCH_SCC1 S_CBRANCH_VCCZ/S_CBRANCH_VCCNZ S_CBRANCH_EXECZ/S_CBRANCH_EXECNZ",
    ),
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_program(llvm_config: str, program: Path) -> None:
    compiling = shlex.split(output_of(llvm_config, "--cxxflags"))
    linking = shlex.split(output_of(llvm_config, "--ldflags", "--libs", "--system-libs"))
    libraries = output_of(llvm_config, "--libdir").strip()
    source = Path(__file__).with_name("mir_facts.cpp")
    compiler = os.environ.get("CXX", "c++")
    output_of(compiler, "-w", *compiling, source, "-o", program, *linking, f"-Wl,-rpath,{libraries}")


def ranges(numbers: list[int] | set[int]) -> str:
    """1, 2, 3 and 7 are "1-3 7"."""
    words = []
    for _, pairs in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        words.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return " ".join(words)


def add_opcodes(table: dict, facts: dict) -> None:
    """Most opcodes share their description with others. Each is JSON in a string, to be parsed when needed."""
    descriptions: dict[str, int] = {}
    table["opcodes"] = {}
    for name, *description in facts["opcodes"]:
        text = json.dumps(description, separators=(",", ":"))
        table["opcodes"][name] = descriptions.setdefault(text, len(descriptions))
    table["descriptions"] = list(descriptions)
    table["call_frame"] = facts["call_frame"]


def add_registers(table: dict, facts: dict) -> None:
    """A register's number is its place in the list, from 1."""
    table["register_names"], table["registers"] = [], []
    for name, bits, units, parts in facts["registers"]:
        table["register_names"].append(name)
        description = [bits, units, parts if len(parts) <= MOST_PARTS else []]
        table["registers"].append(json.dumps(description, separators=(",", ":")))
    table["classes"] = {name: [*rest, ranges(members)] for name, (*rest, members) in facts["classes"].items()}
    table["subregisters"] = facts["subregisters"]
    table["masks"] = {name: ranges(preserved) for name, preserved in facts["masks"].items()}
    table["constant"] = ranges(facts["constant"])
    table["stack_pointer"] = facts["stack_pointer"]


def add_register_kinds(table: dict, facts: dict) -> None:
    allocatable = set()
    for _, _, is_allocatable, _, members in facts["classes"].values():
        allocatable.update(members if is_allocatable else ())
    holders = Counter(unit for _, _, units, _ in facts["registers"] for unit, _ in units)
    unaliased = set()
    for number, (_, _, units, _) in enumerate(facts["registers"], 1):
        if all(holders[unit] == 1 for unit, _ in units):
            unaliased.add(number)
    table["allocatable"] = ranges(allocatable)
    table["status"] = ranges(unaliased - allocatable)


def add_conventions(table: dict, subtargets: list[Subtarget], conventions: list[dict]) -> None:
    reserved = [set(facts[key]) for facts in conventions for key in ("reserved", "reserved_with_frame")]
    table["reserved"] = ranges(set.intersection(*reserved))
    table["sometimes_reserved"] = ranges(set.union(*reserved) - set.intersection(*reserved))
    table["callee_saved"] = {}
    for subtarget, facts in zip(subtargets, conventions, strict=True):
        system = next((word for word in ("windows", "apple") if word in subtarget.triple), "")
        table["callee_saved"].setdefault(system, ranges(facts["callee_saved"]))


def derive(program: Path, name: str, recipe: Recipe) -> dict:
    first, *others = recipe.subtargets
    facts = json.loads(output_of(program, "all", *first))
    conventions = [facts, *(json.loads(output_of(program, "conventions", *other)) for other in others)]
    table = {"declsched": TABLE_FORMAT, "mir_target": name, "llvm": facts["llvm"]}
    add_opcodes(table, facts)
    add_registers(table, facts)
    add_register_kinds(table, facts)
    add_conventions(table, recipe.subtargets, conventions)
    table["opposite_branches"] = [pair.split("/") for pair in recipe.opposite_branches.split()]
    table["condition_codes"] = dict(recipe.condition_codes)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("llvm_config")
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="*", help=f"{', '.join(RECIPES)}, or a triple")
    parser.add_argument("--cpu", default="", help="for a triple")
    parser.add_argument("--features", default="", help="for a triple")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "mir_facts")
        compile_program(arguments.llvm_config, program)
        for target in arguments.targets or RECIPES:
            recipe = RECIPES.get(target) or Recipe([Subtarget(target, arguments.cpu, arguments.features)])
            name = target.partition("-")[0]
            table = derive(program, name, recipe)
            path = arguments.folder / f"{name}-{table['llvm']}.json.xz"
            path.write_bytes(lzma.compress(json.dumps(table, separators=(",", ":")).encode()))
            print(path)


if __name__ == "__main__":
    main()
