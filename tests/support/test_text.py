"""Bytes to text, and back."""

import codecs

import pytest

from declsched import InputError, load
from declsched.support.text import Source, readable
from tests.kit.outside import ROOT

SAVINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (b"", "utf-16-le"),
    (b"", "utf-16-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]


@pytest.mark.parametrize("text", ["a", "# λ→⊥ «2; T»\r\n", "x = \x1b 😀"])
@pytest.mark.parametrize(("mark", "encoding"), SAVINGS)
def test_unicode_is_read_and_written_back_byte_for_byte(mark, encoding, text):
    source = Source(data := mark + text.encode(encoding))
    assert (source.text, source.encode(source.text)) == (text, data)


def test_any_other_bytes_pass_through():
    source = Source(data := b"# gr\xf6\xdfe \xc3\xa4")
    assert (readable(source.text), source.encode(source.text)) == (r"# gr\xf6\xdfe ä", data)


def test_broken_unicode_is_refused_with_its_line():
    with pytest.raises(InputError, match="2: this is not valid UTF-16"):
        Source("a\nb".encode("utf-16") + b"\0")


@pytest.mark.parametrize("name", ["blur.spvasm", "checksum.ll", "power.mim"])
def test_colour_codes_are_named_as_the_cause(name):
    with pytest.raises(InputError, match="colour codes"):
        load(b"\x1b[32m" + (ROOT / "examples" / name).read_bytes(), name=name)
