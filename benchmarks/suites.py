"""Real inputs, built from packages: python -m benchmarks.suites DIR

DIR gets llvm/, spirv-opt/ and v8/, ready for `declsched bench`. The V8 traces take 0.6 GB.
"""

import re
import shutil
import subprocess
import sys
from array import array
from pathlib import Path

from tests.kit import llvm_trials
from tests.kit.llvm_trials import UNSCHEDULED, compiled
from tests.kit.outside import SHARED, assemble, call, verdicts

PROGRAMS = Path(__file__).parent / "programs"
_O2 = "-O2 -fno-vectorize -fno-slp-vectorize"
STB_FLAGS = {"O2": _O2, "debug": f"{_O2} -g", "unscheduled": UNSCHEDULED}
_SPIRV_HEADER = re.compile(rb"\x03\x02\x23\x07\x00[\x00-\x06]\x01\x00")
_HEADER_WORDS, _FUNCTION, _FUNCTION_END = 5, 54, 56


def stb_module(form):
    return compiled(PROGRAMS / "stb.c", STB_FLAGS[form])


def stb_command(form, out):
    """What makes the module, for timing."""
    return ("clang-19", *STB_FLAGS[form].split(), "-S", "-emit-llvm", PROGRAMS / "stb.c", "-o", out)


def llvm(folder):
    (folder / "stb.ll").write_bytes(stb_module("O2"))
    (folder / "xxhash.ll").write_bytes(compiled(llvm_trials.PROGRAMS / "hash.c", _O2))


def _module_at(library, start):
    """It has no length, and ends with the first function that no other follows."""
    words, at, last = array("I", library[start : start + 2**22]), _HEADER_WORDS, None
    while last != _FUNCTION_END or words[at] & 0xFFFF == _FUNCTION:
        at, last = at + words[at] // 2**16, words[at] & 0xFFFF
    return words[:at].tobytes()


def shaders(folder):
    """After spirv-opt: the compute shaders inside Mesa's Radeon driver, and the valid corpus if it is there."""
    library = next(Path("/usr/lib").glob("*/libvulkan_radeon.so")).read_bytes()
    starts = (found.start() for found in _SPIRV_HEADER.finditer(library))
    modules = {f"radv{number:02}": _module_at(library, start) for number, start in enumerate(starts)}
    for row in verdicts("spirv/corpus") if SHARED.exists() else ():
        if row["verdict"] == "valid":
            modules[row["path"].stem] = assemble(row["path"].read_bytes())
    for name, module in modules.items():
        # Mesa's need flags of their own to be valid, for reasons that are no matter of scheduling.
        passes = ("--skip-validation", "-O", "--loop-invariant-code-motion")
        done = call("spirv-opt", *passes, "-", "-o", "-", data=module, check=False)
        if done.returncode:
            print(f"spirv-opt fails on {name}, which is left out", file=sys.stderr)
        else:
            (folder / f"{name}.spv").write_bytes(done.stdout)


def v8(folder):
    """acorn parses TypeScript's compiler."""
    packages = folder / ".packages"
    subprocess.run(
        ["npm", "install", "--silent", "--prefix", packages, "acorn@8", "typescript@4.9.5"], check=True
    )
    modules = packages / "node_modules"
    flags = ["--trace-turbo", "--no-concurrent-recompilation", "--trace-turbo-cfg-file=/dev/null"]
    parse = [modules / "acorn/bin/acorn", "--ecma2022", "--silent", modules / "typescript/lib/tsc.js"]
    subprocess.run(["node", *flags, *parse], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(packages)


SUITES = {"llvm": llvm, "spirv-opt": shaders, "v8": v8}


def built(name, root):
    """Kept from an earlier call, if that one finished."""
    folder, unfinished = root.resolve() / name, root.resolve() / f"{name}.part"
    if not folder.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        SUITES[name](unfinished)
        unfinished.rename(folder)
    return folder


if __name__ == "__main__":
    (root,) = sys.argv[1:] or sys.exit(__doc__)
    for name in SUITES:
        print(built(name, Path(root)))
