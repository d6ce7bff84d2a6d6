"""Whole commands beside spirv-val and the bare interpreter: python -m benchmarks.speed"""

import sys

from benchmarks.measure import DECLSCHED, fastest, figure, in_temporary_folder, run
from tests.kit.outside import assemble, disassemble, random_shader, verdicts
from tests.kit.spirv_mutants import mutate


def start_up():
    typer, ours = fastest([(sys.executable, "-c", "import typer"), (*DECLSCHED, "--help")], rounds=10)
    figure("--help over importing typer", ours.seconds / typer.seconds, at_most=2)


def corpus(folder):
    valid = [row["path"] for row in verdicts("spirv/corpus") if row["verdict"] == "valid"]
    paths = [folder / f"corpus{at}.spv" for at in range(len(valid))]
    for path, source in zip(paths, valid, strict=True):
        path.write_bytes(assemble(source.read_bytes()))
    turns = [
        (sum(run("spirv-val", path).seconds for path in paths), run(*DECLSCHED, "verify", *paths).seconds)
        for _ in range(5)
    ]
    theirs, ours = map(min, zip(*turns, strict=True))
    figure(f"{len(paths)} modules: verify in one call over spirv-val on each", ours / theirs, at_most=3)


def large_module(folder):
    large, broken, out = (folder / f"{name}.spv" for name in ("large", "broken", "out"))
    large.write_bytes(random_shader(7, folder, size=4300))
    broken.write_bytes(assemble(mutate(disassemble(large.read_bytes()), 1, ["merge_dropped"])))
    commands = [
        ("verify", large),
        ("verify", large, "--jobs", 1),
        ("solve", large, "-o", out),
        ("repair", broken, "-o", out),
    ]
    runs = fastest([("spirv-val", large), *((*DECLSCHED, *each) for each in commands)], rounds=5)
    validator, verify, alone, solve, repair = (each.seconds for each in runs)
    figure("50,000 instructions: verify over spirv-val", verify / validator, at_most=3.5)
    figure("  on one core", alone / validator)
    figure("50,000 instructions: solve over spirv-val", solve / validator, at_most=12)
    figure("50,000 instructions: repair of a dropped merge over verify", repair / verify, at_most=3)


def main(folder):
    start_up()
    corpus(folder)
    large_module(folder)


if __name__ == "__main__":
    in_temporary_folder(main)
