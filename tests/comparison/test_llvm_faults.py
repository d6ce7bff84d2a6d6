"""Each case of ../shared/faults/llvm against the answers of its README."""

import pytest

import declsched
from tests.kit.outside import SHARED, shared

ACCEPTED = {"proved", "unchanged"}
# Where the README asks for more than that a bad rewrite is never accepted, and a good one never wrong.
ACCEPTED_GOOD = {"globals-named", "load-below-the-array", "unnamed-function"}
WRONG_BAD = {"twin-phis", "promote-unrun-store", "call-slot"}
CASES = sorted(path.stem for path in SHARED.glob("faults/llvm/*.ll") if not path.stem.endswith(".before"))


def compared(case):
    name, _, _ = case.partition(".")
    return declsched.compare(
        shared(f"faults/llvm/{name}.before.ll"), shared(f"faults/llvm/{case}.ll")
    ).functions


def test_there_are_cases():
    assert shared("faults/llvm") and len(CASES) > 50


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_one_that_the_answers_allow(case):
    name, _, label = case.partition(".")
    verdicts = {function.verdict for function in compared(case)}
    if label == "good":
        assert verdicts <= ACCEPTED if name in ACCEPTED_GOOD else "wrong" not in verdicts
    else:
        assert "wrong" in verdicts if name in WRONG_BAD else not verdicts <= ACCEPTED


def test_a_store_that_never_ran_is_blamed_and_not_the_return():
    lines = shared("faults/llvm/promote-unrun-store.bad.ll").read_text().splitlines()
    blamed = [each for function in compared("promote-unrun-store.bad") for each in function.violations]
    assert lines[blamed[0].line - 1].split()[0] == "store"


def test_a_declaration_that_gains_attributes_is_named():
    (function,) = compared("declaration-gains-attributes.good")
    assert "the declaration of @memcmp" in function.warnings[0].message
