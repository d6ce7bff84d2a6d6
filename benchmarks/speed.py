"""The speed table: whole commands beside their peers, or with `--against` beside another checkout of declsched.

The size is the inputs' share of their full size, in per cent.
"""

import compileall
import json
import math
import shutil
import subprocess
import sys
from functools import cached_property
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from benchmarks.measure import DECLSCHED, fastest, figure, run
from benchmarks.suites import PROGRAMS, STB_LIBRARIES, stb_command, stb_module, valid_corpus
from tests.kit.outside import ROOT, assemble, disassemble, random_shader
from tests.kit.shapes import floating_diamonds, loops_in_a_row
from tests.kit.spirv_mutants import mutate

_PACKAGE = ("declsched", "rules", "encodings")
_NODES_A_LOOP = 20
_SLOWEST = 1.05  # of this checkout over the other
_FEWEST_TURNS, _MOST_TURNS = 2, 4
_SECONDS_A_ROW = 4  # a quick row gets turns until it has used so much


class Commands:
    """Each method is a row of the table. It makes its input, and gives the arguments for Python."""

    def __init__(self, job):
        self._job = job
        self.libraries = self.scaled(STB_LIBRARIES)

    def scaled(self, count):
        return math.ceil(count * self._job.size / 100)

    def _saved(self, name, content):
        path = self._job.folder / name
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def _writing(self, command, path, *options):
        return ("-m", "declsched", command, path, *options, "--json", "-o", self._job.folder / "out")

    @cached_property
    def shader(self):
        """50,000 instructions at the full size."""
        return self._saved("large.spv", random_shader(7, self._job.folder, size=self.scaled(4300)))

    @cached_property
    def corpus(self):
        sources = valid_corpus()
        sources = sources[: self.scaled(len(sources))]
        return [self._saved(f"{at}.spv", assemble(path.read_bytes())) for at, path in enumerate(sources)]

    def help(self):
        return ("-m", "declsched", "--help")

    def verify_small_file(self):
        return ("-m", "declsched", "verify", ROOT / "examples/queue.spvasm")

    def verify_corpus(self):
        return ("-m", "declsched", "verify", *self.corpus)

    def verify_shader(self):
        return ("-m", "declsched", "verify", self.shader)

    def solve_shader(self):
        return ("-m", "declsched", "solve", self.shader, "-o", self._job.folder / "out")

    def repair_shader(self):
        broken = assemble(mutate(disassemble(self.shader.read_bytes()), 1, ["merge_dropped"]))
        return (
            "-m",
            "declsched",
            "repair",
            self._saved("broken.spv", broken),
            "-o",
            self._job.folder / "out",
        )

    def solve_stb(self):
        return self._writing("solve", self._saved("stb.ll", stb_module("O2", self.libraries)))

    def solve_stb_debug(self):
        return self._writing("solve", self._saved("debug.ll", stb_module("debug", self.libraries)))

    def solve_stb_unpin_clone(self):
        return (*self.solve_stb(), "--unpin", "--clone")

    def solve_loops(self):
        return self._writing("solve", self._saved("loops.json", loops_in_a_row(self.scaled(5000), True)))

    def solve_chained_diamonds(self):
        return self._writing("solve", self._saved("chain.json", floating_diamonds(self.scaled(200), False)))

    def solve_nested_diamonds(self):
        return self._writing("solve", self._saved("nest.json", floating_diamonds(self.scaled(30), True)))

    def explain_conflict(self, has_conflict=True):
        loops = self.scaled(500)
        problem = loops_in_a_row(loops, scheduled=False)
        if has_conflict:
            problem["functions"][0]["nodes"] += [
                {"id": "one", "pin": f"body{loops * 7 // 500}"},
                {"id": "two", "inputs": ["one", f"k{loops * 3 // 500}.1"]},
                {"id": "three", "inputs": ["two"], "pin": f"body{loops * 400 // 500}"},
            ]
        return ("-m", "declsched", "solve", self._saved(f"conflict-{has_conflict}.json", problem), "--json")

    def open_problem(self):
        path = self._saved("open.json", loops_in_a_row(self.scaled(100), scheduled=True))
        return (PROGRAMS / "open_problem.py", path, self.scaled(1000))


ROWS = """help verify_small_file verify_corpus verify_shader solve_shader repair_shader solve_stb solve_stb_debug
solve_stb_unpin_clone solve_loops solve_chained_diamonds solve_nested_diamonds explain_conflict open_problem""".split()


def _python(arguments):
    return (sys.executable, *arguments)


def _assert_optimal(timing):
    assert {function["status"] for function in timing.functions} == {"optimal"}


def _start_up(job, commands):
    typer, ours = fastest([_python(["-c", "import typer"]), (*DECLSCHED, "--help")], job.rounds(10))
    figure('`--help`, over `python -c "import typer"`', ours.seconds / typer.seconds, "times", at_most=2)


def _corpus(job, commands):
    theirs = ours = math.inf
    for _ in range(job.rounds(5)):
        theirs = min(theirs, sum(run("spirv-val", path).seconds for path in commands.corpus))
        ours = min(ours, run(*_python(commands.verify_corpus())).seconds)
    name = f"`verify` of {len(commands.corpus)} valid modules in one call, over spirv-val on each"
    figure(name, ours / theirs, "times", at_most=3)


def _shader(job, commands):
    ours = [commands.verify_shader(), (*commands.verify_shader(), "--jobs", 1)]
    ours += [commands.solve_shader(), commands.repair_shader()]
    timings = fastest([("spirv-val", commands.shader), *map(_python, ours)], job.rounds(5))
    validator, verify, alone, solve, repair = (timing.seconds for timing in timings)
    name = f"`verify` of a shader of {commands.scaled(50_000):,} instructions, over spirv-val"
    figure(name, verify / validator, "times", at_most=3.5)
    figure("The same on one core", alone / validator, "times")
    figure("`solve` of it, over spirv-val", solve / validator, "times", at_most=12)
    figure("`repair` of one dropped merge in it, over `verify`", repair / verify, "times", at_most=3)


def _stb(job, commands):
    def beside_clang(form, arguments):
        clang = stb_command(form, commands.libraries, job.folder / "again.ll")
        theirs, ours = fastest([clang, _python(arguments)], job.rounds(2))
        _assert_optimal(ours)
        return ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds

    ratio, _ = beside_clang("O2", commands.solve_stb())
    figure("`solve` of stb, over the time that `clang-19 -O2` takes to make it", ratio, "times", at_most=2)
    if job.is_smallest:
        return
    ratio, _ = beside_clang("debug", commands.solve_stb_debug())
    figure("The same with `-g`", ratio, "times", at_most=2)
    ratio, cpu_ratio = beside_clang("O2", commands.solve_stb_unpin_clone())
    figure("The same with `--unpin --clone`", ratio, "times", at_most=3)
    figure("That in CPU time", cpu_ratio, "times")


def _shapes(job, commands):
    problems = (commands.solve_loops(), commands.solve_chained_diamonds(), commands.solve_nested_diamonds())
    loops, chain, nest = timings = fastest(list(map(_python, problems)), job.rounds(2))
    for timing in timings:
        _assert_optimal(timing)
    nodes = _NODES_A_LOOP * commands.scaled(5000)
    name = f"`solve` of one function of {nodes:,} nodes, in loops with invariants: CPU time a node"
    figure(name, 1000 * loops.cpu_seconds / nodes, "ms", at_most=0.25)
    figure(
        f"`solve` of {commands.scaled(200)} floating diamonds in a chain", chain.cpu_seconds, "s", at_most=2
    )
    figure(f"`solve` of {commands.scaled(30)} nested ones", nest.cpu_seconds, "s", at_most=2)


def _conflict(job, commands):
    problems = (commands.explain_conflict(has_conflict=False), commands.explain_conflict())
    fine, conflict = fastest(list(map(_python, problems)), job.rounds(3), statuses=(0, 1))
    _assert_optimal(fine)
    (function,) = conflict.functions
    assert {violation["message"].split("'")[1] for violation in function["violations"]} == {
        "one",
        "two",
        "three",
    }
    name = f"Explaining a conflict of three nodes among {commands.scaled(10_000):,}, over solving without it"
    figure(name, conflict.seconds / fine.seconds, "times", at_most=3)


def _open_problem(job, commands):
    done = run("env", f"PYTHONPATH={ROOT}", *_python(commands.open_problem()))
    name = f"The median round of `where` and `add_node` on an open problem of {commands.scaled(2000):,} nodes"
    figure(name, float(done.output), "ms", at_most=5)


_BESIDE_PEERS = {
    "help": _start_up,
    "corpus": _corpus,
    "shader": _shader,
    "stb": _stb,
    "loops and diamonds": _shapes,
    "conflict": _conflict,
    "open_problem": _open_problem,
}


def _copy_of(checkout, folder):
    """Of a folder or a commit. Both sides run from a copy, so that they start alike and leave their sources alone."""
    if Path(checkout).is_dir():
        for name in _PACKAGE:
            shutil.copytree(Path(checkout, name), folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        command = ["git", "archive", "--format=zip", "--end-of-options", checkout, *_PACKAGE]
        archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        ZipFile(BytesIO(archive)).extractall(folder)
    return folder


def _best_turns(job, sides, arguments, status):
    """The least CPU seconds of each side. A slower row gets more turns, since noise only ever adds time."""
    best, spent, turns = dict.fromkeys(sides, math.inf), 0, 0
    while True:
        for side in sides if turns % 2 else reversed(sides):
            seconds = run(
                "env", f"PYTHONPATH={side}", sys.executable, "-P", *arguments, statuses=[status]
            ).cpu_seconds
            best[side] = min(best[side], seconds)
            spent += seconds
        turns += 1
        theirs, ours = best.values()
        wanted = _MOST_TURNS if ours > _SLOWEST * theirs else _FEWEST_TURNS
        if job.is_smallest or (turns >= wanted and spent >= _SECONDS_A_ROW):
            return theirs, ours


def _side_by_side(job, commands):
    sides = [_copy_of(job.against, job.folder / "that"), _copy_of(ROOT, job.folder / "this")]
    if not job.is_smallest:
        for side in sides:
            compileall.compile_dir(side / "declsched", quiet=1)
    for row in job.cases(ROWS):
        status = 1 if row == "explain_conflict" else 0
        theirs, ours = _best_turns(job, sides, getattr(commands, row)(), status)
        figure(f"{row}: {ours:.2f} CPU seconds, over {theirs:.2f}", ours / theirs, "times", at_most=_SLOWEST)


def speed(job):
    commands = Commands(job)
    if job.against:
        _side_by_side(job, commands)
        return
    for name in job.cases(_BESIDE_PEERS):
        _BESIDE_PEERS[name](job, commands)
