"""Whole pipelines of real compilers, each pass judged by `compare --log`.

The compilers are taken to be right, so each `wrong` is either a false alarm or a finding, and has to be looked at.
`--keep` gets each log that has one.
"""

import json
import resource
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import islice

from benchmarks.compare_spirv import compiled, corpus
from benchmarks.measure import figure, percent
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
_GENERATED_SHADERS = 40
_LLVM_COMPILERS = ("clang-22", "clang-19", "rustc")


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
        name = self.compiler
        figure(name, self.logs, column="Logs")
        figure(name, total.total(), column="Verdicts", at_least=1)
        figure(name, percent(total["proved"], total.total()), "%", column="Proved")
        figure(name, total["wrong"], column="`wrong`")
        figure(name, self.failures, column="Crashes and refusals", at_most=0)
        figure(name, self.compare_seconds, "s", column="CPU time")
        figure(name, self.compare_seconds / self.compile_seconds, "times", column="Over the compiler's")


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
    if compiler == "rustc":
        flags = ["--crate-type=lib", "--emit=llvm-ir", "-Copt-level=2", "-Ccodegen-units=1"]
        flags += [f"-Cllvm-args={flag}" for flag in _PRINT]
    else:
        flags = ["-O2", "-w", "-c", "-emit-llvm", *_FLAGS.get(program.name, ())]
        flags += [word for flag in _PRINT for word in ("-mllvm", flag)]
    return [require(compiler), *flags, program, "-o", output]


def pipelines(job):
    """On the C, C++ and Rust files of `--input`, or else on our own."""
    programs = job.inputs or PROGRAMS
    if job.is_smallest and not job.inputs:
        programs = [ROOT / "benchmarks/programs/pipelines/varargs.c"]
    campaigns = []
    for compiler in job.cases(_LLVM_COMPILERS, smallest=1):
        own = [program for program in programs if (program.suffix == ".rs") == (compiler == "rustc")]
        campaign = Campaign(compiler, job.store)
        for program in own[: job.size]:
            if log := campaign.log(program.name, compile_command(compiler, program, job.folder / "output")):
                campaign.judge(log)
        if own:
            campaigns.append(campaign)
    print_table(campaigns)


def shaders(job):
    """Names and modules: those of the folders of `--input`, ../shared's, and generated ones, which are not in SSA form."""
    for sources in job.inputs:
        for number, (path, module) in enumerate(compiled(sources, (), job.folder)):
            yield f"{number}-{path.name}", module
    for path, module in corpus():
        yield path.name, module
    source = job.folder / "generated" / "shader.comp"
    source.parent.mkdir()
    for seed in range(_GENERATED_SHADERS):
        if seed % 2:
            source.write_text(aliasing_shader(seed))
        else:
            source.write_bytes(call(sys.executable, shared("tools/gen_glsl.py"), seed, _SHADER_SIZE).stdout)
        for _, module in compiled(source.parent, (), job.folder):
            yield f"generated-{seed}", module


def spirv_pipeline(job):
    campaign = Campaign("spirv-opt", job.store)
    for name, module in islice(shaders(job), job.size):
        (job.folder / "input").write_bytes(module)
        command = (
            require("spirv-opt"),
            "-O",
            "--print-all",
            job.folder / "input",
            "-o",
            job.folder / "output",
        )
        if log := campaign.log(name, command):
            campaign.judge(log)
    print_table([campaign])
