"""Real inputs, built from packages. A suite is a folder of them, ready for `declsched bench`."""

import re
import shutil
import subprocess
import sys
from array import array
from pathlib import Path

from tests.kit import llvm_trials
from tests.kit.llvm_trials import UNSCHEDULED, compiled
from tests.kit.outside import ROOT, assemble, call, require, verdicts

PROGRAMS = Path(__file__).parent / "programs"
STB_LIBRARIES = 4
_O2 = "-O2 -fno-vectorize -fno-slp-vectorize"
_STB_FLAGS = {"O2": _O2, "debug": f"{_O2} -g", "unscheduled": UNSCHEDULED}
STB_FORMS = {"O2": "after `-O2`", "debug": "after `-O2 -g`", "unscheduled": "before LLVM has scheduled it"}
_SPIRV_HEADER = re.compile(rb"\x03\x02\x23\x07\x00[\x00-\x06]\x01\x00")
_HEADER_WORDS, _FUNCTION, _FUNCTION_END = 5, 54, 56
_LONGEST_SHADER = 2**22  # bytes
TRACE_FLAGS = ("--trace-turbo", "--no-concurrent-recompilation", "--trace-turbo-cfg-file=/dev/null")


def _stb_flags(form, libraries):
    return f"{_STB_FLAGS[form]} -DLIBRARIES={libraries}"


def stb_module(form, libraries):
    return compiled(PROGRAMS / "stb.c", _stb_flags(form, libraries))


def stb_command(form, libraries, out):
    """What makes the module, for timing."""
    flags = _stb_flags(form, libraries).split()
    return ("clang-19", *flags, "-S", "-emit-llvm", PROGRAMS / "stb.c", "-o", out)


def valid_corpus():
    return [row["path"] for row in verdicts("spirv/corpus") if row["verdict"] == "valid"]


def guarded_sums(count):
    """Statements that are both C and JavaScript."""
    return "".join(f"if (a[{at}] > x) x += a[{at + 1}] * {at}; else a[{at}] = x;\n" for at in range(count))


def trace_of_sums(count, folder):
    (folder / "sums.js").write_text(
        f"function f(a, x) {{\n{guarded_sums(count)}return x; }}\n"
        "%PrepareFunctionForOptimization(f);\n"
        "for (const x of [-9, 9, 0]) f(new Int32Array(999).fill(x), 0);\n"
        "%OptimizeFunctionOnNextCall(f); f(new Int32Array(999), 0);"
    )
    command = [require("node"), *TRACE_FLAGS, "--allow-natives-syntax", "--trace-turbo-filter=f", "sums.js"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "turbo-f-0.json"


def _llvm(folder, is_small):
    if is_small:
        shutil.copy(ROOT / "examples/brighten.ll", folder)
        return
    (folder / "stb.ll").write_bytes(stb_module("O2", STB_LIBRARIES))
    (folder / "xxhash.ll").write_bytes(compiled(llvm_trials.PROGRAMS / "hash.c", _O2))


def _module_at(library, start):
    """It has no length, and ends with the first function that no other follows."""
    words = array("I", library[start : start + _LONGEST_SHADER])
    at, last_opcode = _HEADER_WORDS, None
    while True:
        length, opcode = divmod(words[at], 2**16)
        if last_opcode == _FUNCTION_END and opcode != _FUNCTION:
            return words[:at].tobytes()
        at, last_opcode = at + length, opcode


def _shaders(folder, is_small):
    """After spirv-opt: the compute shaders inside Mesa's Radeon driver, and the valid corpus."""
    modules = {}
    if is_small:
        paths = valid_corpus()[:1]
    else:
        paths = valid_corpus()
        library = next(Path("/usr/lib").glob("*/libvulkan_radeon.so")).read_bytes()
        for number, header in enumerate(_SPIRV_HEADER.finditer(library)):
            modules[f"radv{number:02}"] = _module_at(library, header.start())
    for path in paths:
        modules[path.stem] = assemble(path.read_bytes())
    for name, module in modules.items():
        # Mesa's need flags of their own to be valid, for reasons that are no matter of scheduling.
        passes = ("--skip-validation", "-O", "--loop-invariant-code-motion")
        done = call("spirv-opt", *passes, "-", "-o", "-", data=module, check=False)
        if done.returncode:
            print(f"spirv-opt fails on {name}, which is left out", file=sys.stderr)
        else:
            (folder / f"{name}.spv").write_bytes(done.stdout)


def _v8(folder, is_small):
    """acorn parses TypeScript's compiler. The traces take 0.6 GB."""
    if is_small:
        trace_of_sums(2, folder)
        return
    packages = folder / ".packages"
    install = [require("npm"), "install", "--silent", "--prefix", packages, "acorn@8", "typescript@4.9.5"]
    subprocess.run(install, check=True)
    modules = packages / "node_modules"
    parse = [modules / "acorn/bin/acorn", "--ecma2022", "--silent", modules / "typescript/lib/tsc.js"]
    subprocess.run(["node", *TRACE_FLAGS, *parse], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(packages)


SUITES = {"LLVM": _llvm, "spirv-opt": _shaders, "V8": _v8}


def suite(name, job):
    """Its files, as many as the job's size. The smallest size has a stand-in that is quick to build."""
    folder = job.store / (f"small-{name}" if job.is_smallest else name).lower()
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        SUITES[name](unfinished, job.is_smallest)
        unfinished.rename(folder)
    return sorted(path for path in folder.iterdir() if path.suffix in (".ll", ".spv", ".json"))[: job.size]
