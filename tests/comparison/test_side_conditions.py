"""The prover alone, on tiny pairs. benchmarks/weaken_prover.py shows which of its side conditions these reach."""

import gc
from functools import cache

import pytest

from tests.comparison.inference_cases import BORNE_OUT, NOT_BORNE_OUT
from tests.comparison.prover_cases import LOOPS, MEMORY, PROVABLE, REFUSED, SHADERS, VALUES
from tests.comparison.test_llvm_proofs import NEVER_PROVED, RIGHT, WRONG
from tests.kit.prover_pairs import module_documents, refusal, refusal_of_first, versions

_RIGHT = RIGHT | PROVABLE | BORNE_OUT
_WRONG = [
    REFUSED,
    VALUES,
    MEMORY,
    LOOPS,
    SHADERS,
    NOT_BORNE_OUT,
    NEVER_PROVED,
    {name: body for name, (_, body) in WRONG.items()},
]
PAIRS = {name: pair for table in (*_WRONG, _RIGHT) for name, pair in table.items()}


@cache
def _versions(name):
    return tuple(versions(PAIRS[name]))


@cache
def _documents(name):
    return module_documents(PAIRS[name])


def fault_in(name):
    is_module = name in BORNE_OUT or name in NOT_BORNE_OUT
    reason = refusal_of_first(_documents(name)) if is_module else refusal(*_versions(name))
    if name in _RIGHT:
        return reason and "a lost proof"
    if reason is None:
        return "a false proof"
    return "another reason" if name in REFUSED and name not in reason else None


@pytest.mark.parametrize("name", PAIRS)
def test_a_pair_is_proved_only_if_it_is_right(name):
    assert fault_in(name) is None


def test_no_pair_hides_another():
    assert len(PAIRS) == sum(map(len, (*_WRONG, _RIGHT)))


def test_a_failed_proof_keeps_no_z3_context():
    import z3

    def contexts():
        return sum(isinstance(thing, z3.Context) for thing in gc.get_objects())

    gc.disable()
    try:
        before = contexts()
        assert (
            fault_in("undef twice, through a shared term") is None and fault_in("a product with one") is None
        )
        assert contexts() == before
    finally:
        gc.enable()
