"""The assembler, held to spirv-as and spirv-dis."""

import pytest

from declsched import InputError
from declsched.formats.spirv.assembler import assemble, disassemble
from tests.kit import outside

ODD_LITERALS = rb"""; Version: 1.4
OpCapability Shader
%set = OpExtInstImport "GLSL.std.450"
OpMemoryModel Logical GLSL450
OpName %7 "a \"quoted\" \\ name, four"
OpDecorate %7 BuiltIn WorkgroupSize
%short = OpTypeInt 16 1
%long = OpTypeInt 64 1
%half = OpTypeFloat 16
%float = OpTypeFloat 32
%double = OpTypeFloat 64
%7 = OpConstant %short -3
%a = OpConstant %short 0xfff0
%b = OpConstant %long -5000000000
%c = OpConstant %half 0x1.8p+1
%d = OpConstant %float -0x1p+128
%e = OpConstant %float 0x1.8p+128
%f = OpConstant %double 0.1
%g = OpSpecConstantOp %short IAdd %7 %a
%h = OpExtInst %float %set FMax %d %e
%i = OpLoad %float %h Aligned|Volatile 4
OpSwitch %b %j -1 %j 4294967296 %j
%j = OpLabel
"""


def test_odd_literals_get_the_words_of_spirv_as():
    theirs, ours = outside.assemble(ODD_LITERALS), assemble(ODD_LITERALS).binary
    assert ours[20:] == theirs[20:] and ours[:8] == theirs[:8]
    assert outside.assemble(disassemble(ours))[20:] == theirs[20:]


def test_real_modules_go_both_ways():
    for path in sorted(outside.shared("spirv/corpus").glob("*.spv*"))[::8]:
        theirs = outside.assemble(path.read_bytes())
        text = disassemble(theirs)
        assert outside.assemble(text)[20:] == assemble(text).binary[20:] == theirs[20:], path
        if path.suffix == ".spvasm":
            assert assemble(path.read_bytes()).binary[20:] == theirs[20:], path


def test_names_come_back_where_the_opcode_is_the_same():
    binary, names = assemble(ODD_LITERALS)
    assert b"%h = OpExtInst %float %set FMax %d %e" in disassemble(binary, names)
    renamed = {(number, "OpUndef" if name == "%h" else op): name for (number, op), name in names.items()}
    assert b"%h " not in disassemble(binary, renamed)


def test_an_unknown_word_is_blamed_on_its_line():
    with pytest.raises(InputError, match=r"2:1: cannot make a binary of this OpCapability"):
        assemble(ODD_LITERALS.replace(b"Shader", b"Shadier"))
