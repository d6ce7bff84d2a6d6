"""The speed table's commands, side by side with an earlier commit: python -m benchmarks.earlier COMMIT [ROW...]

Each figure is today's CPU time over the earlier one's. The two take turns, and the best turn of each counts.
A ROW is the beginning of a row's name.
"""

import compileall
import json
import subprocess
import sys
import tarfile
from functools import cache
from io import BytesIO

from benchmarks.measure import figure, in_temporary_folder, run
from benchmarks.suites import stb_module
from tests.kit.outside import ROOT, assemble, disassemble, random_shader, verdicts
from tests.kit.shapes import floating_diamonds, loops_in_a_row
from tests.kit.spirv_mutants import mutate


def commands(folder):
    """For each row, a function that makes its input and gives the arguments."""
    out = ("-o", folder / "out")

    def saved(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return folder / name

    @cache
    def shader():
        return saved("large.spv", random_shader(7, folder, size=4300))

    def corpus():
        valid = (row["path"] for row in verdicts("spirv/corpus") if row["verdict"] == "valid")
        return [saved(f"{at}.spv", assemble(path.read_bytes())) for at, path in enumerate(valid)]

    def broken():
        return saved("broken.spv", assemble(mutate(disassemble(shader().read_bytes()), 1, ["merge_dropped"])))

    def conflict():
        problem = loops_in_a_row(500, scheduled=False)
        problem["functions"][0]["nodes"] += [{"id": "x", "pin": "body7"}, {"id": "y", "inputs": ["x"]}]
        problem["functions"][0]["nodes"] += [{"id": "z", "inputs": ["y"], "pin": "body400"}]
        return saved("conflict.json", problem)

    return {
        "help": lambda: ["--help"],
        "verify of the corpus": lambda: ["verify", *corpus()],
        "verify of 50,000 instructions": lambda: ["verify", shader()],
        "solve of 50,000 instructions": lambda: ["solve", shader(), *out],
        "repair of a dropped merge": lambda: ["repair", broken(), *out],
        "solve of stb": lambda: ["solve", saved("stb.ll", stb_module("O2")), *out],
        "solve of stb, with debug information": lambda: ["solve", saved("stb.ll", stb_module("debug")), *out],
        "solve of 100,000 nodes": lambda: ["solve", saved("loops.json", loops_in_a_row(5000, True)), *out],
        "solve of 200 diamonds": lambda: ["solve", saved("chain.json", floating_diamonds(200, False)), *out],
        "solve of 30 nested": lambda: ["solve", saved("nest.json", floating_diamonds(30, True)), *out],
        "explaining a conflict": lambda: ["solve", conflict(), *out],
    }


def main(folder):
    commit, *wanted = sys.argv[1:]
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(earlier := folder / "earlier", filter="data")
    compileall.compile_dir(earlier / "declsched", quiet=1)
    for name, arguments in commands(folder).items():
        if name.startswith(tuple(wanted or [""])):
            tail, turns = (sys.executable, "-P", "-m", "declsched", *arguments()), []
            while len(turns) < 2 or sum(map(sum, turns)) < 5:
                runs = (run("env", f"PYTHONPATH={root}", *tail, statuses=(0, 1)) for root in (earlier, ROOT))
                turns.append([each.cpu_seconds for each in runs])
            then, now = map(min, zip(*turns, strict=True))
            figure(f"{name}, {now:.2f} s", now / then, at_most=1.1)


if __name__ == "__main__":
    in_temporary_folder(main) if sys.argv[1:] else sys.exit(__doc__)
