"""Decides refinement by inclusion: on each input, each behaviour of the target is one that the source allows.

Which bytes may be read or written is an input too. The hardest such input grants only what the source needs, so the
target is held to that and the others need not be tried.
"""

from enum import StrEnum, auto
from typing import NamedTuple

from tests.kit.exact.machine import Caller, Choices, Ending, Machine
from tests.kit.exact.values import POISON, is_subset, numbers

_MOST_RUNS = 2000


class Truth(StrEnum):
    REFINES = auto()
    DIFFERS = auto()
    OPEN = auto()  # no difference was found, but not every run was followed to its end


class Ruling(NamedTuple):
    truth: Truth
    evidence: str = ""


def rule_on_functions(source, target):
    inputs, caller = Choices(), Caller(source, target)
    source_machine, target_machine = (Machine(program, caller, inputs) for program in (source, target))
    truth, runs = Truth.REFINES, 0
    while runs < _MOST_RUNS:
        allowed = source_machine.behaviours()
        runs += len(allowed)
        endings = [behaviour.ending for behaviour in allowed]
        if Ending.UNDEFINED in endings:
            pass
        elif Ending.OPEN in endings:
            truth = Truth.OPEN
        else:
            for behaviour in target_machine.behaviours():
                if fault := _fault(behaviour, allowed, caller, inputs):
                    return Ruling(Truth.DIFFERS, f"the target {fault}, on {_spelt(inputs)}")
                if behaviour.ending is Ending.OPEN:
                    truth = Truth.OPEN
        if not inputs.advance():
            return Ruling(truth)
    return Ruling(Truth.OPEN)


def _fault(behaviour, allowed, caller, inputs):
    if behaviour.ending is Ending.UNDEFINED:
        return "is undefined"
    if not any(_refines(behaviour, other, inputs) for other in allowed):
        return f"{behaviour.ending.name.lower()} in a way that the source cannot"
    for touch in sorted(behaviour.touches, key=lambda touch: touch.address):
        if not touch.is_store and touch.address in caller.readable:
            continue
        if not any(_is_granted(touch, other.rights) for other in allowed):
            return f"{'writes' if touch.is_store else 'reads'} byte {touch.address} without the right to"
    return None


def _refines(behaviour, other, inputs):
    if behaviour.ending is Ending.OPEN:
        is_alike = len(behaviour.observations) <= len(other.observations)
    else:
        is_alike = behaviour.ending is other.ending and len(behaviour.observations) == len(other.observations)
    pairs = zip(behaviour.observations, other.observations, strict=False)
    return is_alike and all(
        seen == expected or _shows_no_more(seen, expected, inputs) for seen, expected in pairs
    )


def _shows_no_more(seen, expected, inputs):
    def read(value):
        return value if type(value) is int else inputs.ask(*value)

    pairs = zip(seen.values, expected.values, strict=False)
    return seen.viewer == expected.viewer and all(
        value == other or is_subset(read(value), read(other)) for value, other in pairs
    )


def _is_granted(touch, touches):
    """A call may free a byte, so only a later access shows that it is still there.

    A call may also take or release a lock, so a store needs one between the same two calls, or it may race.
    """
    if touch in touches:
        return True
    for other in touches:
        if other.address != touch.address or (touch.is_store and not other.is_store):
            continue
        if touch.era is None or (not touch.is_store and other.era is not None and other.era >= touch.era):
            return True
    return False


def _spelt(inputs):
    def spelt(answer):
        if type(answer) is not int:
            return answer.name.lower() if answer else "undefined"
        return "poison" if answer == POISON else "|".join(map(str, numbers(answer)))

    return (
        ", ".join(f"{question} = {spelt(answer)}" for question, answer in inputs.answers.items())
        or "any input"
    )
