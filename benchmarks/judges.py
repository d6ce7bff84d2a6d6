"""Our verdicts and results, put to spirv-val, lavapipe and LLVM's verifiers."""

import time
from collections import Counter
from itertools import product

import declsched
from benchmarks.measure import batches, figure, percent
from benchmarks.suites import STB_FORMS, STB_LIBRARIES, stb_module
from declsched.formats.mir.reader import MirFile
from declsched.support.text import Source
from tests.kit import llvm_placements, llvm_trials, mir, spirv_trials
from tests.kit.outside import disassemble, random_shader
from tests.kit.spirv_mutants import random_control_flow

_VERDICTS_A_SHADER = 100
_REPAIRS_A_SHADER = 50
_TESTED_PLACEMENTS = 40  # the tests take the seeds below it
_MIR_BUILDS = ((22, "-O2 -g"), (19, "-O2"))
_MIR_SEED = 2  # the tests take 0


def _report_verdicts(name, cases, valid, differing):
    figure(name, cases, column="Cases")
    figure(name, valid, column="Valid")
    figure(name, differing, column="Verdicts that differ", at_most=0)


def _report_tally(name, tally):
    _report_verdicts(name, tally["valid"] + tally["invalid"], tally["valid"], tally["disagreed"])


def spirv_verdicts(job):
    """About two thirds are mutants, and the rest are random control-flow graphs."""
    graphs = job.size * 10 // 31
    tally = Counter()
    for shader, seeds in enumerate(batches(range(job.size - graphs), _VERDICTS_A_SHADER)):
        tally.update(spirv_trials.mutant_verdict_trial(disassemble(random_shader(shader, job.folder)), seeds))
    tally.update(spirv_trials.verdict_trial(random_control_flow(seed, faults=3) for seed in range(graphs)))
    _report_tally("spirv-val, on mutants and random control-flow graphs", tally)


def spirv_repairs(job):
    tally = Counter()
    for shader, seeds in enumerate(batches(range(job.size), _REPAIRS_A_SHADER)):
        tally.update(
            spirv_trials.repair_trial(disassemble(random_shader(shader, job.folder)), seeds, job.folder)
        )
    broken = tally["broken"]
    figure("Broken mutants that keep their branches", broken, at_least=1)
    figure("With several faults", tally["with several faults"])
    figure(
        "Repaired, valid and writing the original's buffer",
        percent(tally["repaired"], broken),
        "%",
        at_least=98,
    )
    figure("Proved least", percent(tally["proved least"], broken), "%")
    figure("Refused, with only merges moved or dropped", tally["refused, of merges alone"], at_most=0)
    figure("Repaired and valid, but lavapipe does not compile it", tally["valid, but lavapipe refuses it"])
    figure("Repaired wrongly", tally["wrong"], at_most=0)


def llvm_verdicts(job):
    """A quarter are of C++."""
    stb = stb_module("O2", 1 if job.is_smallest else STB_LIBRARIES)
    throws = llvm_trials.compiled(llvm_trials.PROGRAMS / "throws.cpp", "-O2", "clang++-19")
    tally = Counter()
    for module, count in ((stb, job.size - job.size // 4), (throws, job.size // 4)):
        tally.update(llvm_trials.verdict_trial(llvm_trials.mutants(module, range(count))))
    name = "LLVM 19's verifier, on mutants of C and of C++ with exceptions"
    _report_verdicts(name, tally.total(), tally["valid"], tally["disagreed"])


def llvm_solved(job):
    statuses, rejected = Counter(), 0
    for form in job.cases(STB_FORMS, smallest=1):
        result = declsched.solve(stb_module(form, job.size))
        statuses.update(str(function.status) for function in result.functions)
        rejected += bool(llvm_trials.complaint(result.to_bytes()))
    total = statuses.total()
    figure("Functions of stb that are proved optimal", statuses["optimal"], of=total, at_least=total)
    figure("Solved modules that LLVM 19's verifier rejects", rejected, at_most=0)


def placements(job):
    seeds = range(_TESTED_PLACEMENTS, _TESTED_PLACEMENTS + job.size)
    tally, differing = Counter(), 0
    for make in (llvm_placements.random_tokens, llvm_placements.random_funclets):
        more, disputed = llvm_placements.trial(make, seeds)
        tally.update(more)
        differing += len(disputed)
    name = "LLVM 22's verifier, on convergence tokens and on nested funclets"
    _report_verdicts(name, tally["valid"] + tally["invalid"], tally["valid"], differing)


def _reading_milliseconds(files):
    """For each instruction."""
    start, instructions = time.process_time(), 0
    for data in files:
        file = MirFile(Source(data))
        for index in range(len(file.texts)):
            instructions += sum(len(block.instructions) for block in file.function(index).blocks)
    return 1000 * (time.process_time() - start) / instructions


def mir_placement(job):
    settings = [
        (target, stage, *build) for target, stage, build in product(mir.TARGETS, mir.STAGES, _MIR_BUILDS)
    ]
    settings = job.cases(settings, smallest=1)
    tally, disputed = mir.trial(settings, job.size, _MIR_SEED)
    for setting, complaint, verdict, _ in disputed:
        print(setting, complaint or "llc accepts it", verdict.violations)
    _report_verdicts("LLVM's machine verifier, on mutants", tally.total(), tally["valid"], len(disputed))
    files, functions = [mir.compiled(*setting) for setting in settings], []
    for data in files:
        functions += declsched.verify(data).functions
    faulted = [function for function in functions if function.status != "valid" or function.warnings]
    name = "Machine functions as llc prints them that are not valid, or are warned of"
    figure(name, len(faulted), of=len(functions), at_most=0)
    figure("CPU time to read a machine instruction", _reading_milliseconds(files), "ms", at_most=0.1)
