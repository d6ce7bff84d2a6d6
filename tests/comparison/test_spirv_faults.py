"""Each pair of ../shared/faults/spirv/ gets the verdict that its README asks for."""

import pytest

import declsched
from tests.kit.outside import SHARED, shared

PAIRS = sorted(path.name for kind in ("bad", "good") for path in SHARED.glob(f"faults/spirv/*.{kind}.spvasm"))


def compared(name):
    case = name.partition(".")[0]
    return declsched.compare(shared(f"faults/spirv/{case}.before.spvasm"), shared(f"faults/spirv/{name}"))


@pytest.mark.parametrize("name", PAIRS or ["spec-length.bad.spvasm"])
def test_a_bad_version_is_never_proved_and_a_good_one_never_wrong(name):
    result = compared(name)
    if name.endswith(".bad.spvasm"):
        assert not result.ok
    else:
        assert "wrong" not in [function.verdict for function in result.functions]


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ("neighbour-operand", []),
        ("load-past-barrier", ["OpLoad", "OpControlBarrier"]),
        ("late-exit-test", ["OpLoad"]),
    ],
)
def test_a_wrong_verdict_points_at_what_moved(case, named):
    result = compared(f"{case}.bad.spvasm")
    assert result.functions[0].verdict == "wrong"
    assert all(opcode in str(result) for opcode in named)


def test_debug_information_may_precede_the_first_label():
    path = shared("faults/spirv/debug-before-label.spvasm")
    assert declsched.verify(path).ok
    assert declsched.solve(path).to_bytes() == path.read_bytes()
