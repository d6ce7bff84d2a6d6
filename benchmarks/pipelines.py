"""Whole pipelines of real compilers, each pass judged by `compare --log`: python -m benchmarks.pipelines --help

The compilers are taken to be right, so each `wrong` is either a false alarm or a finding, and has to be looked at.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.compare_spirv import compiled, corpus
from benchmarks.measure import figure
from tests.kit.command import declsched
from tests.kit.outside import ROOT, call, require, shared
from tests.kit.spirv_pairs import aliasing_shader

_OTHER_PROGRAMS = (
    "tests/programs/funclets.cpp",
    "tests/programs/mutants.c",
    "benchmarks/programs/back_end.cpp",
)
PROGRAMS = [*sorted((ROOT / "benchmarks/programs/pipelines").iterdir()), *map(ROOT.joinpath, _OTHER_PROGRAMS)]
_FLAGS = {"funclets.cpp": ["--target=x86_64-pc-windows-msvc"]}
_PRINT = ("-print-changed", "-print-module-scope")
_VERDICTS = ("proved", "undecided", "wrong")
_SHADER_SIZE = 8


def timed(command, **streams):
    """The finished process, and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), **streams)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Campaign:
    """The verdicts on the logs of one compiler."""

    def __init__(self, compiler, folder):
        self.compiler, self.folder = compiler, folder
        self.verdicts = defaultdict(Counter)  # by pass
        self.logs = self.failures = 0
        self.compile_seconds = self.compare_seconds = 0

    def log(self, name, command):
        """Runs the compiler, and gives the log. None if it refuses the program."""
        path = self.folder / f"{name}.{self.compiler}.log"
        with path.open("wb") as log:
            done, seconds = timed(command, stderr=log)
        if done.returncode:
            print(f"{self.compiler} fails on {name}", flush=True)
            path.unlink()
            return None
        self.logs += 1
        self.compile_seconds += seconds
        return path

    def judge(self, log):
        """Only a log that has to be looked at stays."""
        start = time.process_time()
        done = declsched("compare", "--json", "--log", log)
        seconds = time.process_time() - start
        self.compare_seconds += seconds
        if done.status not in (0, 1, 3):
            self.failures += 1
            print(f"status {done.status} on {log}: {done.errors}", flush=True)
            return
        own = Counter()
        for entry in json.loads(done.output)["files"]:
            for function in entry["functions"] if "pass" in entry else ():
                verdict = function["verdict"]
                if verdict in _VERDICTS:
                    own[verdict] += 1
                    self.verdicts[entry["pass"]][verdict] += 1
                if verdict == "wrong":
                    first = function["violations"][0]
                    print(
                        f"wrong: {log}:{first['line']}, {entry['pass']}, {function['name']}: {first['message']}"
                    )
        print(f"{log.name}: {own.total()} verdicts in {seconds:.1f} CPU seconds", file=sys.stderr, flush=True)
        if not own["wrong"]:
            log.unlink()

    def summary(self):
        total = sum(self.verdicts.values(), Counter())
        figure(f"{self.compiler}: verdicts in {self.logs} logs", total.total())
        figure("  per cent proved", 100 * total["proved"] / max(total.total(), 1))
        figure("  wrong", total["wrong"])
        figure("  crashes and refusals", self.failures, at_most=0)
        figure("  CPU seconds", self.compare_seconds)
        figure("  over those of the compiler", self.compare_seconds / max(self.compile_seconds, 0.001))


def print_table(campaigns):
    rows = defaultdict(Counter)
    for campaign in campaigns:
        for name, verdicts in campaign.verdicts.items():
            rows[name] += verdicts
    print(f"\n{'pass':<46}" + "".join(f"{verdict:>11}" for verdict in _VERDICTS))
    for name, verdicts in sorted(rows.items(), key=lambda row: -row[1].total()):
        print(f"{name:<46}" + "".join(f"{verdicts[verdict]:>11}" for verdict in _VERDICTS))
    for campaign in campaigns:
        campaign.summary()


def compile_command(compiler, program, output):
    """None if the compiler is for another language."""
    if (compiler == "rustc") != (program.suffix == ".rs"):
        return None
    if compiler == "rustc":
        flags = ["--crate-type=lib", "--emit=llvm-ir", "-Copt-level=2", "-Ccodegen-units=1"]
        flags += [f"-Cllvm-args={flag}" for flag in _PRINT]
    else:
        flags = ["-O2", "-w", "-c", "-emit-llvm", *_FLAGS.get(program.name, ())]
        flags += [word for flag in _PRINT for word in ("-mllvm", flag)]
    return [require(compiler), *flags, program, "-o", output]


def llvm_campaign(compiler, programs, folder):
    campaign = Campaign(compiler, folder)
    for program in programs:
        command = compile_command(compiler, program, folder / "output")
        if command and (log := campaign.log(program.name, command)):
            campaign.judge(log)
    return campaign


def shaders(options, folder):
    """Names and modules: ../shared's, those of the user's folders, and generated ones, which are not in SSA form."""
    yield from ((path.name, module) for path, module in corpus())
    for sources in options.glsl:
        for number, (path, module) in enumerate(compiled(sources, (), folder)):
            yield f"{number}-{path.name}", module
    source = folder / "generated" / "shader.comp"
    source.parent.mkdir(exist_ok=True)
    for seed in range(options.generated):
        if seed % 2:
            source.write_text(aliasing_shader(seed))
        else:
            source.write_bytes(call("python3", shared("tools/gen_glsl.py"), seed, _SHADER_SIZE).stdout)
        yield from ((f"generated-{seed}", module) for _, module in compiled(source.parent, (), folder))


def spirv_campaign(options, folder):
    campaign = Campaign("spirv-opt", folder)
    for name, module in shaders(options, folder):
        (folder / "input").write_bytes(module)
        command = (require("spirv-opt"), "-O", "--print-all", folder / "input", "-o", folder / "output")
        if log := campaign.log(name, command):
            campaign.judge(log)
    return campaign


def main():
    compilers = ["clang-19", "clang-22", "rustc", "spirv-opt"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compilers", nargs="+", choices=compilers, default=compilers)
    parser.add_argument("--programs", nargs="+", type=Path, default=PROGRAMS, help="C, C++ or Rust files")
    parser.add_argument("--glsl", nargs="+", default=[], metavar="FOLDER", help="more shaders")
    parser.add_argument("--generated", type=int, default=40, help="how many shaders to generate")
    parser.add_argument("--keep", type=Path, help="a folder for each log that has a wrong verdict")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        campaigns = [
            llvm_campaign(name, options.programs, folder) for name in options.compilers if name != "spirv-opt"
        ]
        if campaigns:
            print_table(campaigns)
        if "spirv-opt" in options.compilers:
            print_table([spirv_campaign(options, folder)])


if __name__ == "__main__":
    main()
