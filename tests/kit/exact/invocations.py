"""Runs a shader on a subgroup of up to three invocations, under SPV_KHR_maximal_reconvergence.

Invocations that part come together again at the merge block, or at the continue target. The generator lays each out
after all that leads to it, so running those that stand at the first block gives exactly these groups.

Each invocation has its own %x, of one bit, and its own %c. All have the same %y, of two bits, and the same %d. No
instruction can tell their indices, so their order does not matter. What counts is the last word that each one writes.
"""

from itertools import combinations_with_replacement, product

from tests.kit.exact.program import ENTRY, is_constant
from tests.kit.exact.refinement import Ruling, Truth
from tests.kit.exact.values import OPERATIONS, unwrapped

INVOCATIONS = 3
_BITS = 32
_MOST_BLOCKS = 100
_VARYING, _UNIFORM = {"%x": range(2), "%c": range(2)}, {"%y": range(4), "%d": range(2)}
_REDUCTIONS = {"sum": sum, "maximum": max, "all": min}


def rule_on_shaders(source, target):
    used = source.operands() | target.operands()
    constants = {operand: int(operand.split()[1]) for operand in used if is_constant(operand)}
    truth = Truth.REFINES
    for uniform in _assignments(_UNIFORM, used):
        for size in range(1, INVOCATIONS + 1):
            for group in combinations_with_replacement(_assignments(_VARYING, used), size):
                expected, seen = (
                    _words_written(program, [constants | uniform | own for own in group])
                    for program in (source, target)
                )
                if expected is None or seen is None:
                    truth = Truth.OPEN
                elif seen != expected:
                    return Ruling(
                        Truth.DIFFERS, f"the target writes {seen} for {expected}, on {uniform} and {group}"
                    )
    return Ruling(truth)


def _assignments(options, used):
    names = [name for name in options if name in used]
    return [dict(zip(names, chosen, strict=True)) for chosen in product(*map(options.get, names))]


def _words_written(program, invocations):
    """Each invocation is its values, by their names. None if the shader runs for too long."""
    layout = list(program.blocks)
    for values in invocations:
        values["block"] = ENTRY
    for _ in range(_MOST_BLOCKS):
        waiting = [values["block"] for values in invocations if values["block"]]
        if not waiting:
            return [values["word"] for values in invocations]
        label = min(waiting, key=layout.index)
        _run_block(
            program.blocks[label], label, [values for values in invocations if values["block"] == label]
        )
    return None


def _run_block(body, label, active):
    phis = [phi for phi in body if phi.op == "phi"]
    for values in active:
        values.update([(phi.name, values[phi.args[phi.labels.index(values["from"])]]) for phi in phis])
        values["from"] = label
    for instruction in body:
        if instruction.op in _REDUCTIONS:
            result = _REDUCTIONS[instruction.op](values[instruction.args[0]] for values in active)
            for values in active:
                values[instruction.name] = result % (1 << _BITS)
        elif instruction.op != "phi" and (instruction.args or instruction.labels):
            for values in active:
                _run_alone(instruction, values)


def _run_alone(instruction, values):
    op, operands = instruction.op, [values[operand] for operand in instruction.args]
    if op in OPERATIONS:
        values[instruction.name] = unwrapped(op, _BITS, operands) % (1 << _BITS)
    elif op == "select":
        values[instruction.name] = operands[1] if operands[0] else operands[2]
    elif op == "br":
        values["block"] = instruction.labels[1 - operands[0] if operands else 0]
    else:
        assert op == "ret", op
        values["word"], values["block"] = operands[0], None
