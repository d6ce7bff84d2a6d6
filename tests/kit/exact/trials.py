"""Holds the verdicts of `compare` against the oracle's rulings, and shrinks the pairs on which they differ."""

from random import Random
from typing import NamedTuple

import declsched
from tests.kit.exact import llvm_text, module_text, spirv_text
from tests.kit.exact.invocations import rule_on_shaders
from tests.kit.exact.module_pairs import random_modules, smaller_modules
from tests.kit.exact.module_runs import rule_on_modules
from tests.kit.exact.modules import Module
from tests.kit.exact.pairs import random_pair
from tests.kit.exact.program import DECLARATIONS, EXCEPTION, POINTER, VOID, Program
from tests.kit.exact.refinement import Ruling, Truth, rule_on_functions

_CONTRADICTED_BY = {"proved": Truth.DIFFERS, "unchanged": Truth.DIFFERS, "wrong": Truth.REFINES}
_WORST_FIRST = ("wrong", "undecided", "proved", "unchanged")
_MODULE_SHARE = 0.1


class Trial(NamedTuple):
    source: Program | Module
    target: Program | Module
    verdict: str
    ruling: Ruling | None  # None where the verdict claims nothing

    @property
    def is_false(self):
        return self.ruling is not None and self.ruling.truth is _CONTRADICTED_BY[self.verdict]

    @property
    def summary(self):
        return f"{self.verdict}, but {self.ruling.evidence or 'the target refines the source'}"

    def __str__(self):
        return f"{self.summary}\n{text([self.source])}\n{text([self.target])}"


def pair_of(seed):
    random = Random(seed)
    return random_modules(random) if random.random() < _MODULE_SHARE else random_pair(random)


def printer_of(program):
    if isinstance(program, Module):
        return module_text
    return spirv_text if program.is_shader else llvm_text


def text(programs):
    """Of one file, so they all have one printer."""
    return printer_of(programs[0]).module(programs)


def rule(source, target):
    if isinstance(source, Module):
        return rule_on_modules(source, target)
    return (rule_on_shaders if source.is_shader else rule_on_functions)(source, target)


def tried(pairs):
    """A trial for each. They go to `compare` many to a file, which costs far less than one by one.

    A pair of several functions has the worst of their verdicts.
    """
    verdicts = {}
    for printer in (llvm_text, module_text, spirv_text):
        indices = [index for index, (source, _) in enumerate(pairs) if printer_of(source) is printer]
        if indices:
            before, after = (text([pairs[index][side] for index in indices]).encode() for side in (0, 1))
            for function in declsched.compare(before, after).functions:
                number, _, _ = function.name.removeprefix("f").partition(".")
                if number.isdecimal():
                    index, verdict = indices[int(number)], str(function.verdict)
                    verdicts[index] = min(verdicts.get(index, verdict), verdict, key=_WORST_FIRST.index)
    return [
        Trial(*pair, verdicts[index], rule(*pair) if verdicts[index] in _CONTRADICTED_BY else None)
        for index, pair in enumerate(pairs)
    ]


def shrunk(trial):
    """Makes the same cut in both versions, for as long as the verdict stays and is false."""
    while True:
        for pair in _smaller_pairs(trial.source, trial.target):
            if rule(*pair).truth is trial.ruling.truth and (smaller := tried([pair])[0]).is_false:
                trial = smaller
                break
        else:
            return trial


def _smaller_pairs(source, target):
    if isinstance(source, Module):
        yield from smaller_modules(source, target)
        return
    for instruction in reversed((target.definitions() | source.definitions()).values()):
        for cut in _cuts(instruction, source.is_shader):
            pair = source.copy(), target.copy()
            for program in pair:
                if own := program.definitions().get(instruction.name):
                    cut(program, own)
            is_changed = (pair[0].blocks, pair[1].blocks) != (source.blocks, target.blocks)
            if is_changed and all(program.is_valid() for program in pair):
                yield pair
    if not source.is_shader:
        pair = source.copy(), target.copy()
        for program in pair:
            program.join_blocks()
        if (pair[0].blocks, pair[1].blocks) != (source.blocks, target.blocks):
            yield pair


def _cuts(instruction, is_shader):
    """Each takes a program, and its version of the instruction."""

    def remove(program, own, replacement):
        program.remove(own.name)
        program.replace_uses(own.name, replacement)

    def fold(program, own, successor):
        if len(own.labels) > 1 and successor in own.labels:
            program.keep_one_successor(own, successor)

    if instruction.op != "phi" and instruction.labels:
        for successor in () if is_shader else instruction.labels:
            yield lambda program, own, successor=successor: fold(program, own, successor)
    elif (
        instruction.op not in (*DECLARATIONS, "ret", "resume", "unreachable")
        and instruction.type != EXCEPTION
    ):
        replacements = {POINTER: ["%p", "%local"], VOID: [None]}.get(
            instruction.type, [f"{instruction.type} 0"]
        )
        if instruction.op in ("phi", "freeze", "add", "sub", "mul", "and", "or", "xor"):
            replacements += instruction.args
        for replacement in replacements:
            yield lambda program, own, replacement=replacement: remove(program, own, replacement)
    for flag in sorted(instruction.flags):
        yield lambda program, own, flag=flag: program.put(own._replace(flags=own.flags - {flag}))
