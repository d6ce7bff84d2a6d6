"""Where a finding is shown: in the IR, in the user's own source, and in a binary."""

import json
import re

import pytest

from tests.kit.command import declsched, solve, verify
from tests.kit.llvm_placements import function
from tests.kit.outside import ROOT, assemble, call, compile_glsl, disassemble
from tests.kit.spirv_mutants import module, shorthand

SHADER = """#version 450
layout(binding=0) buffer B { uint d[]; };
void main() {
  uint n = d[0];
  for (uint i = 1u; i < n; i++)
    d[i] = n * 7u;
}
"""
LOCATED = """define i32 @f(i32 %a) !dbg !3 {
  %y = add i32 %x, 1, !dbg !6
  %x = add i32 %a, 1, !dbg !7
  %z = add i32 %z, 1, !dbg !8
  ret i32 %y
}
!1 = !DIFile(filename: "src/caf\\C3\\A9 {1}.c", directory: "/")
!2 = !DIFile(filename: "C:\\\\include\\\\util.h", directory: "/", source: "one\\0A  two;\\0A")
!3 = distinct !DISubprogram(name: "f", file: !1, line: 3)
!4 = distinct !DISubprogram(name: "line: 9, scope: !3", file: !2, line: 1)
!5 = distinct !DILexicalBlock(scope: !3, file: !1, line: 4)
!6 = !DILocation(line: 5, column: 12, scope: !5)
!7 = !DILocation(line: 2, scope: !4, inlinedAt: !6)
!8 = !DILocation(line: 0, scope: !3)
"""


def results(content):
    return json.loads(declsched("verify", "-", "--sarif", stdin=content).output)["runs"][0]["results"]


def place(location):
    return location["physicalLocation"]["artifactLocation"]["uri"], location["physicalLocation"].get("region")


def test_llvm_gives_the_line_where_the_code_was_written():
    early, unlocated = verify(LOCATED).functions[0]["violations"]
    assert (early["line"], early["source"]) == (2, {"file": "src/café {1}.c", "line": 5, "column": 12})
    assert early["notes"][0]["source"] == {"file": "C:\\include\\util.h", "line": 2, "column": None}
    assert "source" not in unlocated
    text = declsched("verify", "-", stdin=LOCATED).text
    assert "= from src/café {1}.c:5:12\n" in text and "util.h:2: two;\n" in text


def test_sarif_shows_it_on_the_source_and_relates_the_ir():
    early, unlocated = results(LOCATED)
    assert place(early["locations"][0]) == ("src/caf%C3%A9%20%7B1%7D.c", {"startLine": 5, "startColumn": 12})
    (ir, region), *rest = map(place, early["relatedLocations"])
    assert region == {"startLine": 2}
    assert rest == [("file:///C:/include/util.h", {"startLine": 2}), (ir, {"startLine": 3})]
    assert place(unlocated["locations"][0]) == (ir, {"startLine": 4})


def test_metadata_in_a_ring_gives_no_line():
    ring = LOCATED.replace("scope: !3, file: !1, line: 4", "scope: !5")
    assert "source" not in verify(ring).functions[0]["violations"][0]


def test_clangs_lines_are_the_programs():
    path = ROOT / "tests/programs/hash.c"
    compiled = call("clang-19", "-O2", "-g", "-S", "-emit-llvm", path, "-o", "-").stdout
    edits = [edit for each in solve(compiled, "--objective", "late")[0].functions for edit in each["edits"]]
    located = [
        (compiled.splitlines()[edit["line"] - 1], edit["source"]) for edit in edits if "source" in edit
    ]
    assert located
    for instruction, source in located:
        node = re.search(rb"!dbg (!\d+)", instruction)[1].decode()
        assert f"\n{node} = !DILocation(line: {source['line']}," in compiled.decode()
        assert source["file"].endswith((".c", ".h"))


@pytest.mark.parametrize("flags", ["-g", "-gVS", "-g --target-env vulkan1.0"])
@pytest.mark.parametrize("as_binary", [False, True])
def test_a_shaders_line_and_its_text(flags, as_binary, tmp_path):
    text = disassemble(compile_glsl(SHADER, tmp_path, *flags.split()))
    broken = re.sub(r"(%\d+)( = OpIMul %\d+) %\d+", r"\1\2 \1", text)
    content = assemble(broken) if as_binary else broken
    (found,) = verify(content).functions[0]["violations"]
    assert (found["source"]["file"], found["source"]["line"]) == (str(tmp_path / "shader.comp"), 6)
    assert ": d[i] = n * 7u;\n" in declsched("verify", "-", stdin=content).text


@pytest.mark.parametrize(
    ("blocks", "line"),
    [
        ("a: OpLine %file 4 0; OpLine %file 5 0; {}; ret", 5),
        ("a: OpLine %file 4 0; OpNoLine; {}; ret", None),
        ("a: OpLine %file 4 0; br b | b: {}; ret", None),
        ("a: br b; OpLine %file 4 0 | b: {}; OpLine %file 5 0; ret", 4),
    ],
)
def test_how_far_a_line_marker_reaches(blocks, line):
    text = module(shorthand(blocks.format("%x = OpIAdd %uint %x %x")), '%file = OpString "a.comp"\n')
    assert verify(text).functions[0]["violations"][0].get("source", {}).get("line") == line


def test_a_binary_gets_the_bytes_of_the_instruction():
    binary = assemble(module(shorthand("a: %77 = OpIAdd %uint %77 %77; ret")))
    (_, region) = place(results(binary)[0]["locations"][0])
    assert set(region) == {"byteOffset", "byteLength"}
    words = memoryview(binary[region["byteOffset"] :][: region["byteLength"]]).cast("I").tolist()
    assert words[0] == 5 << 16 | 128 and words[2:] == [77, 77, 77]


def test_braces_and_brackets_stay_text():
    problem = {
        "blocks": [{"id": "a", "nodes": ["{0}[x](y)"]}],
        "nodes": [{"id": "{0}[x](y)", "inputs": ["{0}[x](y)"]}],
    }
    assert results(problem)[0]["message"]["text"] == "'{{0}}\\[x\\](y)' uses its own result"


STORAGE = 'OpName %9 "total"\n%array = OpTypeArray %uint %one\n%whole = OpTypePointer Private %array\n%part = OpTypePointer Private %uint\n%9 = OpVariable %whole Private\n'


@pytest.mark.parametrize(
    ("instruction", "name"),
    [
        ("OpStore %9 %x", "the store to %9 (total)"),
        ("%p = OpAccessChain %part %9 %one; OpStore %p %x", "the store to %p (in total)"),
        ("OpControlBarrier %x %x %x", "the control barrier"),
        ("OpEmitStreamVertex %x", "the OpEmitStreamVertex on %x"),
    ],
)
def test_spirv_instructions_without_a_result(instruction, name):
    text = module(shorthand(f"a: {instruction}; %x = OpUndef %uint; ret"), STORAGE)
    assert verify(text).functions[0]["violations"][0]["message"].startswith(f"{name} uses %x ")


@pytest.mark.parametrize(
    ("instruction", "name"),
    [
        ("store i1 %x, ptr @g; done", "the store to @g"),
        ("store i1 %x, ptr null; done", "the store"),
        ("call void (i1, ...) @g(i1 %x); done", "the call of @g"),
        ('call void asm "@g(", "r"(i1 %x); done', "the call of inline assembly"),
        ("br i1 %x, label %z, label %z", "the branch on %x"),
        ("switch i1 %x, label %z []", "the switch on %x"),
        ("ret i1 %x", "the return of %x"),
    ],
)
def test_llvm_instructions_without_a_result(instruction, name):
    text = function(f"a: {instruction} | z: %x = xor i1 %c, %c; done")
    assert verify(text).functions[0]["violations"][0]["message"].startswith(f"{name} uses %x ")


GUARDED = """define i32 @f(i32 %a, i32 %b) !dbg !3 {
entry:
  %c = icmp ne i32 %b, 0
  br i1 %c, label %safe, label %out
safe:
  %q = udiv i32 %a, %b, !dbg !6
  ret i32 %q
out:
  ret i32 0
}
!1 = !DIFile(filename: "ratio.c", directory: "/")
!3 = distinct !DISubprogram(name: "f", file: !1, line: 3)
!6 = !DILocation(line: 5, scope: !3)
"""


def test_a_comparison_finds_the_line_that_a_pass_dropped(tmp_path):
    before, after, division = tmp_path / "before.ll", tmp_path / "after.ll", "  %q = udiv i32 %a, %b"
    before.write_text(GUARDED)
    after.write_text(
        GUARDED.replace(f"{division}, !dbg !6\n", "").replace("entry:\n", f"entry:\n{division}\n")
    )
    (report,) = declsched("compare", before, after, "--json").functions
    (found,) = report["violations"]
    assert (report["verdict"], found["line"], found["source"]["line"]) == ("wrong", 3, 5)
    assert (found["notes"][0]["path"], found["notes"][0]["line"]) == (str(before), 6)
    (result,) = json.loads(declsched("compare", before, after, "--sarif").output)["runs"][0]["results"]
    assert place(result["locations"][0]) == ("ratio.c", {"startLine": 5})
    assert result["properties"] == {"verdict": "wrong"}
    assert (before.as_uri(), {"startLine": 6}) in map(place, result["relatedLocations"])
