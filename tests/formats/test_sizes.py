"""A function that is too large is refused before its model is built."""

from unittest import mock

import pytest

from declsched import formats
from declsched.formats import sizes
from declsched.ir.model import Block
from declsched.support.errors import InputError
from tests.formats import test_v8
from tests.kit.outside import ROOT, assemble

EXAMPLES = ["blur.spvasm", "checksum.ll", "dot-product.sched", "dot-product.json", "power.mim"]
MAKERS = {
    **{name: (ROOT / "examples" / name).read_bytes for name in EXAMPLES},
    "binary": lambda: assemble((ROOT / "examples/blur.spvasm").read_bytes()),
    "trace": lambda: test_v8.trace(test_v8.SCHEDULE),
}


@pytest.mark.parametrize("name", MAKERS)
def test_one_block_too_many_is_refused_before_any_is_built(name, monkeypatch):
    data = MAKERS[name]()
    (function,) = formats.read(data).functions
    monkeypatch.setattr(sizes, "MAX_BLOCKS", len(function.blocks))
    monkeypatch.setattr(sizes, "MAX_NODES", len(function.nodes))
    assert formats.read(data).functions
    monkeypatch.setattr(sizes, "MAX_BLOCKS", len(function.blocks) - 1)
    with (
        mock.patch.object(Block, "__init__", side_effect=AssertionError),
        pytest.raises(InputError) as refusal,
    ):
        formats.read(data)
    assert "beyond the limit" in refusal.value.cause and refusal.value.line


def test_the_limit_is_for_each_function_not_for_the_file(monkeypatch):
    monkeypatch.setattr(sizes, "MAX_BLOCKS", 4)
    one = (ROOT / "examples/checksum.ll").read_text()
    assert len(formats.read((one + one.replace("@checksum", "@other")).encode()).functions) == 2
