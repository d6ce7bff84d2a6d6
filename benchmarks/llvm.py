"""Real C from libstb-dev, against clang and LLVM 19: python -m benchmarks.llvm"""

import json
from collections import Counter

from benchmarks.measure import DECLSCHED, TWELVE_REGISTERS, bench, fastest, figure, in_temporary_folder
from benchmarks.suites import STB_FLAGS, stb_command, stb_module
from tests.kit import llvm_trials
from tests.kit.llvm_trials import compiled, complaint, mutants, verdict_trial


def default_objectives(folder):
    module, result = folder / "stb.ll", folder / "out.ll"
    solve = (*DECLSCHED, "solve", module, "--json", "-o", result)
    for form, flags in STB_FLAGS.items():
        module.write_bytes(stb_module(form))
        clang = stb_command(form, folder / "again.ll")
        theirs, ours = fastest([clang, solve], rounds=2)
        assert not complaint(result.read_bytes())
        statuses = [each["status"] for each in json.loads(ours.output)["files"][0]["functions"]]
        proved = 100 * statuses.count("optimal") / len(statuses)
        figure(f"{form}: per cent of {len(statuses)} functions proved", proved, at_least=100)
        if flags.startswith("-O2"):
            figure(f"{form}: solve over clang", ours.seconds / theirs.seconds, at_most=2)


def registers(folder):
    (folder / "stb.ll").write_bytes(stb_module("O2"))
    rows = bench(folder / "results", folder / "stb.ll", *TWELVE_REGISTERS)
    ours = {row["index"]: row for row in rows if row["method"] == "clingo"}
    proved = [row["nodes"] for row in ours.values() if row["status"] == "optimal"]
    beaten = [
        row
        for row in rows
        if row["cost"]["work+spill"] < ours[row["index"]]["cost"]["work+spill"] * (1 - 1e-9)
    ]
    figure("12 registers, 2 s each: per cent proved", 100 * len(proved) / len(ours), at_least=97)
    figure("  instructions in the largest of them", max(proved), at_least=1000)
    figure("  times that LLVM's or Click's schedule costs less", len(beaten), at_most=0)
    figure("  seconds for the slowest", max(row["seconds"] for row in ours.values()), at_most=3)


def verdicts(_):
    tally = Counter(verdict_trial(mutants(stb_module("O2"), range(1200))))
    throws = compiled(llvm_trials.PROGRAMS / "throws.cpp", "-O2", "clang++-19")
    tally.update(verdict_trial(mutants(throws, range(400))))
    figure("mutants of C, and of C++ with exceptions", tally.total(), at_least=1000)
    figure("  of which LLVM's verifier accepts", tally["valid"])
    figure("  verdicts that differ from the verifier's", tally["disagreed"], at_most=0)


if __name__ == "__main__":
    in_temporary_folder(default_objectives, registers, verdicts)
