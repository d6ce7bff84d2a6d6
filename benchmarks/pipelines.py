"""Whole pipelines of real compilers, each pass judged by `compare --log`.

The compilers are taken to be right, so each `wrong` is either a false alarm or a finding, and has to be looked at.
`--keep` gets each log that has one. Each log is judged by a process of its own with one job, so start-up counts.
"""

import json
import resource
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import cycle, islice
from pathlib import Path

from benchmarks.compare_spirv import compiled, corpus
from benchmarks.measure import DECLSCHED, figure, percent
from tests.kit.outside import ROOT, call, require, shared
from tests.kit.spirv_pairs import aliasing_shader

_OTHER_PROGRAMS = (
    "tests/programs/funclets.cpp",
    "tests/programs/mutants.c",
    "benchmarks/programs/back_end.cpp",
)
PROGRAMS = [*sorted((ROOT / "benchmarks/programs/pipelines").iterdir()), *map(ROOT.joinpath, _OTHER_PROGRAMS)]
LIBRARIES = sorted((ROOT / "benchmarks/programs/libraries").iterdir())
_FLAGS = {"funclets.cpp": ["--target=x86_64-pc-windows-msvc"]}
_PRINT = ("-print-changed", "-print-module-scope")
_VERDICTS = ("proved", "undecided", "wrong")
_SHADER_SIZE = 8
_GENERATED_SHADERS = 40
_CLANGS = ("clang-22", "clang-19")
_REAL = "Real C and C++"
_MOST_TIMES_THE_COMPILER, _LEAST_PERCENT_PROVED = 4, 70  # the targets, on real C and C++


def timed(command, **streams):
    """The finished process, and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), **streams)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Campaign:
    """The verdicts on the logs of one row of the table."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self.verdicts = defaultdict(Counter)  # by pass
        self.logs = self.failures = 0
        self.compile_seconds = self.compare_seconds = 0

    def run(self, name, command):
        """Runs the compiler, and judges its log."""
        compiler = Path(command[0]).name
        path = self.folder / f"{name}.{compiler}.log"
        with path.open("wb") as log:
            done, seconds = timed(command, stderr=log)
        if done.returncode:
            print(f"{compiler} fails on {name}", flush=True)
            path.unlink()
            return
        self.logs += 1
        self.compile_seconds += seconds
        self._judge(path, seconds)

    def _judge(self, log, compile_seconds):
        """Only a log that has to be looked at stays."""
        command = (*DECLSCHED, "compare", "--json", "--jobs", 1, "--log", log)
        done, seconds = timed(command, capture_output=True, text=True)
        self.compare_seconds += seconds
        if done.returncode not in (0, 1, 3):
            self.failures += 1
            print(f"status {done.returncode} on {log}: {done.stderr}", flush=True)
            return
        own = Counter()
        for entry in json.loads(done.stdout)["files"]:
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
        times = f"{seconds:.1f} CPU seconds, compiled in {compile_seconds:.2f}"
        print(f"{log.name}: {own['proved']} of {own.total()} proved in {times}", file=sys.stderr, flush=True)
        if not own["wrong"]:
            log.unlink()

    def summary(self):
        total = sum(self.verdicts.values(), Counter())
        name = self.name
        least, most = (_LEAST_PERCENT_PROVED, _MOST_TIMES_THE_COMPILER) if name == _REAL else (None, None)
        figure(name, self.logs, column="Logs")
        figure(name, total.total(), column="Verdicts", at_least=1)
        figure(name, percent(total["proved"], total.total()), "%", column="Proved", at_least=least)
        figure(name, total["wrong"], column="`wrong`", at_most=0)
        figure(name, self.failures, column="Crashes and refusals", at_most=0)
        figure(name, self.compare_seconds, "s", column="CPU time")
        ratio = self.compare_seconds / self.compile_seconds if self.compile_seconds else None
        figure(name, ratio, "times", column="Over the compiler's", at_most=most)


def print_table(campaign):
    print(f"\n{campaign.name:<46}" + "".join(f"{verdict:>11}" for verdict in _VERDICTS))
    for name, verdicts in sorted(campaign.verdicts.items(), key=lambda row: -row[1].total()):
        print(f"{name:<46}" + "".join(f"{verdicts[verdict]:>11}" for verdict in _VERDICTS))


def compile_command(compiler, program, output):
    if compiler == "rustc":
        flags = ["--crate-type=lib", "--emit=llvm-ir", "-Copt-level=2", "-Ccodegen-units=1"]
        flags += [f"-Cllvm-args={flag}" for flag in _PRINT]
    else:
        flags = ["-O2", "-w", "-c", "-emit-llvm", *_FLAGS.get(program.name, ())]
        flags += [word for flag in _PRINT for word in ("-mllvm", flag)]
    return [require(compiler), *flags, program, "-o", output]


def _compilations(job):
    """For each row of the table, its programs with their compilers. The two clangs take turns."""
    programs = job.inputs or PROGRAMS
    in_rust = [(program, "rustc") for program in programs if program.suffix == ".rs"]
    others = [program for program in programs if program.suffix != ".rs"]
    if job.inputs:
        return {_REAL: list(zip(others, cycle(_CLANGS))), "Rust": in_rust}
    if job.is_smallest:
        others = [ROOT / "benchmarks/programs/pipelines/varargs.c"]
    return {
        "Small C and C++": list(zip(others, cycle(_CLANGS))),
        "Small Rust": in_rust,
        _REAL: list(zip(LIBRARIES, cycle(_CLANGS))),
    }


def pipelines(job):
    """On the C, C++ and Rust files of `--input`, or else on our small programs and on whole libraries."""
    rows = {name: compilations for name, compilations in _compilations(job).items() if compilations}
    campaigns = [Campaign(name, job.store) for name in job.cases(rows, smallest=1)]
    for campaign in campaigns:
        for program, compiler in rows[campaign.name][: job.size]:
            campaign.run(program.name, compile_command(compiler, program, job.folder / "output"))
        print_table(campaign)
    for campaign in campaigns:
        campaign.summary()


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
        campaign.run(name, command)
    print_table(campaign)
    campaign.summary()
