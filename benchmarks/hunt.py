"""What `hunt` finds in real tools, and in declsched itself: python -m benchmarks.hunt [PART...] [PROGRAMS]

The parts are passes, five_passes, llc, known_faults and ourselves. PROGRAMS is for the last, and is 10,000 unless given.
"""

import json
import resource
import shlex
import statistics
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import declsched
from benchmarks.measure import DECLSCHED, figure, in_temporary_folder, run
from declsched.formats.workbench import workbench_for
from declsched.generators import families, programs
from declsched.hunting.trials import judge_all
from tests.kit import outside

FIVE = (
    "--code-sink --loop-invariant-code-motion --merge-return --loop-unroll --eliminate-dead-branches".split()
)
MORE = """-O --ccp --cfg-cleanup --merge-blocks --if-conversion --inline-entry-points-exhaustive --ssa-rewrite
--loop-unswitch --loop-peeling --loop-fission=1 --loop-unroll-partial=2 --eliminate-dead-code-aggressive""".split()
LLC = "llc-22 -mtriple=spirv-unknown-vulkan1.3-compute -filetype=obj {in} -o {out}"
SCHEDULER = shlex.join([sys.executable, "-S", str(outside.ROOT / "tests/kit/schedulers.py")])
FAULTS = {
    "early forgets-arguments": (),
    "place ignores-nesting": ("--unscheduled",),
    "inline loop-merge-stays-below": (),
    "late phi-uses-in-its-block": (),
}


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def hunt(folder, format, commands, *options):
    """The report, and the CPU seconds that it took, those of the commands included."""
    start, runs = cpu_seconds(), [word for command in commands for word in ("--run", command)]
    done = run(
        *DECLSCHED, "hunt", *runs, "--format", format, "-o", folder, "--json", *options, statuses=(0, 1, 3)
    )
    return json.loads(done.output), cpu_seconds() - start


def is_confirmed(finding):
    """By spirv-val, by lavapipe, or by the end of the tool itself."""
    given = Path(finding["input"]).with_suffix(".spv")
    if given.exists() and outside.spirv_val(given.read_bytes()):
        return False
    if finding["kind"] == "invalid":
        return bool(outside.spirv_val(Path(finding["output"]).read_bytes()))
    if finding["kind"] == "wrong":
        runner = sys.executable, outside.shared("tools/run_compute.py"), given, finding["output"]
        return any(
            subprocess.run([*runner, "--seed", str(seed)], capture_output=True).returncode == 1
            for seed in range(6)
        )
    ending = subprocess.run(["timeout", "10", given.with_name("again.sh")], capture_output=True).returncode
    return ending == 124 if finding["kind"] == "hang" else ending not in (0, 1)


def show(name, report, seconds, at_least):
    findings = report["findings"]
    unconfirmed = [each for each in findings if not is_confirmed(each)]
    figure(f"{name}: programs", report["programs"])
    figure(f"{name}: CPU seconds", seconds)
    figure(f"{name}: signatures", len(findings), at_least=at_least)
    figure(f"{name}: median blocks", statistics.median(each["blocks"] for each in findings), at_most=7)
    figure(f"{name}: signatures that nothing else confirms", len(unconfirmed), at_most=0)
    for each in findings:
        mark = "  UNCONFIRMED" * (each in unconfirmed)
        print(f"  {each['command'].split()[1]}: {each['kind']} [{each['rule']}] {each['detail']}{mark}")


def spirv_opt(name, flags, seconds, at_least, folder):
    commands = [f"spirv-opt {flag} {{in}} -o {{out}}" for flag in flags]
    show(name, *hunt(folder, "spirv", commands, "--seconds", seconds, "--jobs", 2), at_least)


def llc(folder):
    show("llc-22 for Vulkan", *hunt(folder, "llvm", [LLC], "--programs", 300), at_least=1)


def known_faults(folder):
    for number, (fault, options) in enumerate(FAULTS.items()):
        report, seconds = hunt(
            folder / str(number),
            "json",
            [f"{SCHEDULER} {fault}"],
            "--programs",
            20 if options else 100,
            *options,
        )
        figure(f"{fault}: CPU seconds to find and shrink", seconds, at_most=20)
        sizes = [each["blocks"] for each in report["findings"]]
        figure(f"{fault}: blocks in its smallest case", min(sizes), at_most=6)
        figure(f"{fault}: blocks in the largest of {len(sizes)}", max(sizes))
    (folder / "large.json").write_bytes(families.generate("loop-nests", 160, 0))
    start, command = cpu_seconds(), f"{SCHEDULER} late phi-uses-in-its-block"
    run(*DECLSCHED, "reduce", folder / "large.json", "--run", command, "-o", folder / "small.json")
    (small,) = json.loads((folder / "small.json").read_text())["functions"]
    figure("reduce, from 171 nodes: CPU seconds", cpu_seconds() - start, at_most=60)
    figure("reduce, from 171 nodes: nodes", len(small["nodes"]), at_most=6)
    figure("reduce, from 171 nodes: blocks", len(small["blocks"]), at_most=4)


def ourselves(count, _):
    """As a hunt would, but in this process: starting declsched takes longer than solving such a program."""
    kinds = [("spirv", False), ("llvm", False), ("json", False), ("json", True)]
    fates = Counter()
    for format, is_unscheduled in kinds:
        series, numbers = programs.series(format, 0, None, is_unscheduled), range(count // len(kinds))
        for batch in (numbers[at : at + 50] for at in numbers[::50]):
            sent = map(workbench_for(format).as_sent, programs.programs(series, batch))
            tasks = [declsched.solve] + [declsched.repair] * (not is_unscheduled)
            runs = [(number, task, data) for number, data in zip(batch, sent, strict=True) for task in tasks]
            for (number, task, _), judged in zip(
                runs, judge_all([(data, task(data).to_bytes()) for _, task, data in runs]), strict=True
            ):
                fates[judged.fate] += not is_unscheduled or judged.fate == "failed"
                if judged.signature or judged.mishap:
                    print(
                        f"  {task.__name__}, {format} program {number}: {judged.signature or judged.mishap}"
                    )
    figure(f"solve and repair, {count:,} programs: failures", fates["failed"], at_most=0)
    figure(
        f"solve and repair, {count:,} programs: per cent proved, of those with a schedule",
        100 * fates["passed"] / fates.total(),
    )


def main(arguments):
    parts = {
        "passes": partial(spirv_opt, "17 passes", FIVE + MORE, 140, 30),
        "five_passes": partial(spirv_opt, "5 passes, 1 minute", FIVE, 60, 10),
        "llc": llc,
        "known_faults": known_faults,
        "ourselves": partial(ourselves, next((int(each) for each in arguments if each.isdecimal()), 10_000)),
    }
    in_temporary_folder(
        *(parts[name] for name in [each for each in arguments if not each.isdecimal()] or parts)
    )


if __name__ == "__main__":
    main(sys.argv[1:])
