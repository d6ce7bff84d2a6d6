"""How much of what LLVM's passes do to real C and C++ is proved, and how fast. `--only` lists what is undecided, too."""

import re
import resource
import time
from collections import Counter
from itertools import product

import declsched
from benchmarks.llvm_corpus import PASSES, STUDIED, clang, pair
from benchmarks.measure import figure, percent

_FUNCTION = re.compile(r"^(?P<head>define [^@]*@(?P<name>\S+?)\(.*\n)(?P<body>(?s:.*?))^}\n", re.MULTILINE)
_NUMBERS = re.compile(r"[!#]\d+| *;.*")
_INSTRUCTION = re.compile(r"^  [^ \]]", re.MULTILINE)
_EVERY = 2
_HARD_PASSES = ("licm", "early-cse", "gvn-sink", "simplifycfg", "gvn")


def _bodies(module):
    return {found["name"]: _NUMBERS.sub("", found["body"]) for found in _FUNCTION.finditer(module)}


def _sampled(paths, most, folder):
    """The two modules with only every second changed function left whole, and the size of each of those."""
    texts = [path.read_text() for path in paths]
    before, after = map(_bodies, texts)
    names = [name for name, body in after.items() if body != before[name]][::_EVERY][:most]

    def hollowed(found):
        return found[0] if found["name"] in names else f"{found['head']}  unreachable\n}}\n"

    # A function whose callers are hollow would be dead, and would get no verdict.
    pointers = ", ".join(f"ptr @{name}" for name in names)
    anchor = f"@sample = global [{len(names)} x ptr] [{pointers}]\n"
    copies = [folder / "before.ll", folder / "after.ll"]
    for copy, text in zip(copies, texts, strict=True):
        copy.write_text(_FUNCTION.sub(hollowed, text) + anchor)
    return copies, {name.strip('"'): len(_INSTRUCTION.findall(before[name])) for name in names}


def _judge_pass(job, pass_name, builds):
    """Reports its row, and gives the CPU seconds and the instructions."""
    counts, weights, seconds, instructions = Counter(), Counter(), 0, 0
    for program, (release, form) in builds:
        paths = pair(job.store, program, release, form, pass_name)
        copies, sizes = _sampled(paths, job.size, job.folder)
        if not sizes:
            continue
        start = time.process_time()
        result = declsched.compare(*copies)
        seconds += time.process_time() - start
        instructions += sum(sizes.values())
        for function in result.functions:
            if function.name not in sizes or function.verdict == "unchanged":
                continue
            counts[function.verdict] += 1
            weights[function.verdict] += sizes[function.name]
            if function.verdict == "wrong" or (job.only and function.verdict != "proved"):
                remark = [*function.violations, *function.warnings][0]
                print(
                    f"  {function.verdict}: {program}, {release}, {form}, {function.name}: {remark.message}"
                )
    _, least_share = PASSES[pass_name]
    figure(pass_name, counts.total(), column="Functions")
    figure(pass_name, percent(counts["proved"], counts.total()), "%", column="Proved", at_least=least_share)
    figure(pass_name, percent(weights["proved"], weights.total()), "%", column="By size")
    figure(pass_name, counts["wrong"], column="`wrong`", at_most=0)
    return seconds, instructions


def _shares(job, programs, settings, passes):
    if job.is_smallest:
        programs, settings, passes = ["loops"], settings[:1], ["licm"]
    seconds = instructions = 0
    for pass_name in job.cases(passes):
        more_seconds, more_instructions = _judge_pass(job, pass_name, product(programs, settings))
        seconds += more_seconds
        instructions += more_instructions
    if instructions:
        figure(
            "CPU time for each instruction of a changed function",
            1000 * seconds / instructions,
            "ms",
            at_most=0.3,
        )


def llvm_passes(job):
    _shares(job, ["stb_vorbis", "gzlog", "gzappend", "llvm_adt"], [(19, "early"), (22, "inlined")], PASSES)


def llvm_passes_b(job):
    _shares(job, ["stb_others"], [(22, "early"), (19, "inlined")], _HARD_PASSES)


def llvm_passes_c(job):
    _shares(job, ["regex", *STUDIED], [(22, "inlined"), (19, "early")], PASSES)


def compare_module(job):
    """The whole of one module, as the command reads it."""
    program, ratios = "loops" if job.is_smallest else "stb_truetype", []
    paths = pair(job.folder, program, 19, "early", "licm")
    for _ in range(job.size):
        start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        clang(program, 19, "-O2", "-c")
        theirs = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start
        start = time.process_time()
        declsched.compare(*paths)
        ratios.append((time.process_time() - start) / theirs)
    name = f"All of {program} before and after licm, over `clang -O2` on it, in CPU time"
    figure(name, min(ratios), "times", column="At best")
    figure(name, max(ratios), "times", column="At worst", at_most=3)
