"""Programs and files that are not ours. A test that lacks one skips; under CI it fails."""

import csv
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("DECLSCHED_SHARED", ROOT.parent / "shared"))
SPIRV_TOOLS_RELEASE = "2026.2"
LLVM_RELEASES = (14, 19, 22)  # .ci/run installs each, as opt-14, clang-14 and so on


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    if not (SHARED / relative).exists():
        missing(f"../shared/{relative} is absent")
    return SHARED / relative


@cache
def _is_the_judge(program):
    done = subprocess.run([program, "--version"], capture_output=True, text=True)
    return SPIRV_TOOLS_RELEASE in done.stdout + done.stderr


def require(name):
    program = shutil.which(name)
    if program is None:
        missing(f"{name} is not installed")
    if name.startswith("spirv-") and not _is_the_judge(program):
        missing(f"{name} is not from SPIRV-Tools {SPIRV_TOOLS_RELEASE}, and other releases judge differently")
    return program


def call(name, *arguments, data=b"", check=True):
    done = subprocess.run([require(name), *map(str, arguments)], input=data, capture_output=True, timeout=600)
    assert not check or done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done


def assemble(module, environment=None):
    """Text or a binary, as a binary."""
    data = module.encode() if isinstance(module, str) else module
    if data[:4] in (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03"):
        return data
    return _spirv_as(data, environment).stdout


def _spirv_as(text, environment, check=True):
    target = ["--target-env", environment] if environment else []
    return call("spirv-as", "--preserve-numeric-ids", *target, "-", "-o", "-", data=text, check=check)


def disassemble(binary):
    return call("spirv-dis", "--raw-id", "--no-indent", "-", data=binary).stdout.decode()


def spirv_val(module, environment=None):
    """The validator's complaint, which is empty for a valid module."""
    if isinstance(module, str):
        done = _spirv_as(module.encode(), environment, check=False)
        if done.returncode:
            return "spirv-as refuses it, as it does a switch above its selector"
        module = done.stdout
    done = call("spirv-val", "-", data=assemble(module, environment), check=False)
    return (done.stdout + done.stderr).decode(errors="replace") if done.returncode else ""


def spirv_opt(binary, *passes):
    return call("spirv-opt", *passes, "-", "-o", "-", data=binary).stdout


def compile_glsl(source, folder, *flags, stage="comp"):
    """To SSA form."""
    path = folder / f"shader.{stage}"
    path.write_text(source)
    call("glslang", "-V", "--target-env", "vulkan1.1", *flags, path, "-o", folder / "shader.spv")
    return spirv_opt(
        (folder / "shader.spv").read_bytes(), "--ssa-rewrite", "--eliminate-dead-code-aggressive"
    )


def random_shader(seed, folder, size=30, flags=()):
    source = call(sys.executable, shared("tools/gen_glsl.py"), seed, size).stdout.decode()
    return compile_glsl(source, folder, *flags)


def buffers(modules, folder):
    """A digest of the buffer that each compute module writes on lavapipe; None if lavapipe refuses it."""
    if not list(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")):
        missing("lavapipe (mesa-vulkan-drivers) is not installed")
    paths = [folder / f"run{index}.spv" for index in range(len(modules))]
    for path, module in zip(paths, modules, strict=True):
        path.write_bytes(assemble(module, "spv1.3"))
    done = call(sys.executable, shared("tools/run_compute.py"), *paths, check=False)
    if b"vkCreateComputePipelines" in done.stderr:  # Mesa refuses some valid modules, and ends the run
        return [None] if len(modules) == 1 else [buffers([module], folder)[0] for module in modules]
    digests = re.findall("[0-9a-f]{64}", done.stdout.decode())
    assert done.returncode in (0, 1) and len(digests) == len(paths), done.stderr.decode()
    return digests


def run_alike(modules, folder):
    digests = set(buffers(modules, folder))
    return len(digests) == 1 and None not in digests


def verdicts(folder):
    """The rows of a shared folder's verdicts.tsv, each with its `path`."""
    with shared(f"{folder}/verdicts.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [{**row, "path": SHARED / folder / row["file"]} for row in rows]
