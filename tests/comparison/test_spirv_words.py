"""The SPIR-V reader fails closed: a module with one token changed, added or left out is not `unchanged`.

The exceptions are what `formats/spirv/ignored.py` lists. They are spelt out again here, so that the list cannot grow unseen.
"""

import json
import re
from pathlib import Path

import pytest

import declsched
from declsched.comparison.compare import _is_unchanged
from declsched.formats import read
from declsched.formats.pairing import pairing_of
from declsched.ir.semantics import Version
from declsched.support.errors import InputError
from tests.kit.outside import ROOT, assemble, spirv_val

SHADERS = sorted((Path(__file__).parent / "shaders").glob("*.spvasm"))
SPELLINGS = json.loads((ROOT / "declsched/formats/spirv/spellings.json").read_text())
FAMILIES = [[row[2] for row in rows] for rows in SPELLINGS["enumerations"].values()]
FAMILIES += [
    ["UMax", "SMax"],
    ["InterpolateAtSample", "InterpolateAtOffset"],
    ["IMul", "IAdd"],
    *(
        [f"Op{name}" for name in names.split()]
        for names in (
            "IAdd ISub ShiftLeftLogical FMul MatrixTimesVector",
            "ULessThan SLessThan FOrdLessThan",
            "UConvert SConvert DPdx DPdxFine",
            "Constant SpecConstant",
            "ConstantNull Undef",
            "Kill TerminateInvocation Return Unreachable",
            "AtomicIAdd AtomicSMax",
            "GroupNonUniformIAdd GroupNonUniformIMul",
            "ImageRead ImageFetch",
        )
    ),
]
EXTRA_DECORATIONS = ("Volatile", "RelaxedPrecision", "Restrict", "Uniform")

# An edit means nothing if each line that it takes away or adds fits one of these, or if it changes only such tokens.
IGNORED_LINES = re.compile(
    r"""Op(Source|Name|MemberName|ModuleProcessed|Line)\ .* | %file\ =\ .* | .*\ UserSemantic.*
    | .*"(SPV_KHR_non_semantic_info|SPV_GOOGLE_hlsl_functionality1|NonSemantic.Remarksx?)" | %remark\ =\ .*
    | OpDecorate\ %(file|remarks?|glsl|print)\ .* | OpSelectionMerge\ %\w+\ \w+""",
    re.VERBOSE,
)
HINTS = re.compile(r"\|?\b(None|(Dont)?(Inline|Unroll)|OptNoneEXT|Nontemporal)\b\|?|(?<=%done) \d+ \d+$")


def tokens_of(line):
    return re.findall(r'"[^"]*"|[^\s|]+|\|', line)


def joined(tokens):
    return " ".join(tokens).replace(" | ", "|")


def look_alikes(lines):
    """For each id, another that is declared most like it."""
    rows = [tokens for tokens in map(tokens_of, lines) if tokens[1:2] == ["="]]

    def likeness(one, other):
        return one[2][:6] == other[2][:6] == "OpType", one[3:4] == other[3:4], one[2] == other[2]

    return {
        row[0]: max((other for other in rows if other is not row), key=lambda other: likeness(row, other))[0]
        for row in rows
    }


def replacements(token, twins):
    if token.startswith("%"):
        return [twins[token]]
    if token.startswith('"'):
        return [token[:-1] + 'x"']
    if token.isdecimal():
        return [str(int(token) ^ 1 if int(token) < 4 else 2 * int(token))]
    if token == "0.5":
        return ["0.25"]
    return sorted({family[family.index(token) - 1] for family in FAMILIES if token in family})


def edits(lines):
    """Each is the number of a line, and the lines that take its place."""
    twins = look_alikes(lines)
    for number, line in enumerate(lines):
        if line.startswith(";"):
            continue
        tokens = tokens_of(line)
        start = 2 if tokens[1:2] == ["="] else 0
        yield number, []
        for at in range(start, len(tokens)):
            for token in replacements(tokens[at], twins):
                if tokens[at - 2 : at] == [token, "|"]:
                    continue  # the mask has that bit already
                yield number, [joined([*tokens[:at], token, *tokens[at + 1 :]])]
            if at > start and "|" not in tokens[at - 1 : at + 2]:
                yield number, [joined([*tokens[:at], *tokens[at + 1 :]])]
    first = next(number for number, line in enumerate(lines) if line.startswith("OpDecorate"))
    for count, name in enumerate(twins):
        yield first, [lines[first], f"OpDecorate {name} {EXTRA_DECORATIONS[count % len(EXTRA_DECORATIONS)]}"]


def means_nothing(old, news):
    if all(IGNORED_LINES.fullmatch(line) for line in {old}.symmetric_difference(news)):
        return True
    return [HINTS.sub("", line).split() for line in news] == [HINTS.sub("", old).split()]


def is_unchanged(before, text):
    """As `compare` decides it, but without the time for the rules, a proof or a witness."""
    try:
        after = read(text.encode())
    except InputError:
        return False
    pairing = pairing_of(before, after)
    if pairing.other_change() or len(pairing.partners) != len(after.functions):
        return False
    for new, old in pairing.partners.items():
        if after.functions[new].skipped or pairing.doubt(old, new):
            return False
        earlier, later = pairing.semantics_of_pair(old, new)
        if not _is_unchanged(Version(before.functions[old], earlier), Version(after.functions[new], later)):
            return False
    return True


@pytest.mark.parametrize("path", SHADERS, ids=lambda path: path.stem)
def test_a_module_is_unchanged_only_by_what_means_nothing(path):
    lines, before = path.read_text().splitlines(), read(path.read_bytes())
    assert is_unchanged(before, path.read_text())
    overlooked, tried, excused = [], 0, 0
    for number, news in edits(lines):
        text = "\n".join([*lines[:number], *news, *lines[number + 1 :]])
        tried += 1
        if not is_unchanged(before, text):
            continue
        if means_nothing(lines[number], news):
            excused += 1
        elif {function.verdict for function in declsched.compare(path, text.encode()).functions} == {
            "unchanged"
        }:
            overlooked.append(f"{lines[number]}  ->  {news}")
    assert not overlooked, "\n".join(overlooked)
    assert tried > 600 and excused > 5


@pytest.mark.parametrize("path", SHADERS, ids=lambda path: path.stem)
def test_the_modules_are_valid_and_read_alike_as_binaries(path):
    binary = assemble(path.read_text())
    assert spirv_val(binary) == ""
    assert {function.verdict for function in declsched.compare(path, binary).functions} == {"unchanged"}
