"""Tiny pairs of versions for the prover alone, in the notation of llvm_pairs."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.prover.proof import prove
from declsched.formats import read
from declsched.formats.pairing import pairing_of
from declsched.ir.semantics import Version
from tests.kit import llvm_pairs

_DECLARED = """
@weak = extern_weak global i32
@far = addrspace(1) global i32 0
@fixed = external constant i32
declare void @sync(ptr) nounwind willreturn
declare void @peek(ptr) nounwind willreturn memory(argmem: read)
declare void @mark(ptr) nounwind willreturn nofree nosync memory(inaccessiblemem: write)
declare void @bit(i1)
declare void @byte(i8)
declare void @real(float)
declare void @firm(i32 noundef)
declare void @firm_bit(i1 noundef)
declare i32 @get()
declare i32 @other(i32) nounwind willreturn memory(none)
declare i32 @tame(i32) nounwind willreturn memory(none) speculatable
declare i32 @meek(i32) nounwind willreturn memory(none) speculatable
declare i32 @hash(ptr) nounwind willreturn memory(none)
declare i32 @sum(i32) convergent nounwind willreturn memory(none)
declare i32 @mild_sum(i32) convergent nounwind willreturn memory(none) speculatable
declare i32 @llvm.umin.i32(i32, i32)
declare noalias ptr @malloc(i64) nounwind willreturn
!20 = !{i64 4}
!21 = !{float 2.5}
"""
_SHADER = """OpCapability Shader
OpCapability GroupNonUniformArithmetic
OpCapability DemoteToHelperInvocation
OpMemoryModel Logical GLSL450
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%float = OpTypeFloat 32
%zero = OpConstant %int 0
%one = OpConstant %int 1
%two = OpConstant %int 2
%three = OpConstant %int 3
%bits = OpConstant %int 32
%half = OpConstant %float 0.5
%array = OpTypeArray %int %two
%ints = OpTypePointer Private %int
%floats = OpTypePointer Private %float
%own_array = OpTypePointer Function %array
%own_int = OpTypePointer Function %int
%out = OpVariable %ints Private
%colour = OpVariable %floats Private
%u = OpUndef %int
%maybe = OpUndef %bool
%type = OpTypeFunction %void %bool %bool %int %int %float
%clips = OpTypeFunction %void %bool
%f = OpFunction %void None %type
%c = OpFunctionParameter %bool
%k = OpFunctionParameter %bool
%x = OpFunctionParameter %int
%y = OpFunctionParameter %int
%z = OpFunctionParameter %float
%entry = OpLabel
{}
OpReturn
OpFunctionEnd
%clip = OpFunction %void None %clips
%leaves = OpFunctionParameter %bool
%start = OpLabel
OpSelectionMerge %stay None
OpBranchConditional %leaves %leave %stay
%leave = OpLabel
OpKill
%stay = OpLabel
OpReturn
OpFunctionEnd
"""


class Edited(NamedTuple):
    """A pair, with an edit of the text or of the model of each version."""

    body: str
    before: Callable | tuple[str, str] | None = None
    after: Callable | tuple[str, str] | None = None


def with_operation(name, **changes):
    """An edit that gives the nodes of that name or opcode other fields. A callable gets the old operation."""

    def edit(version):
        for index, node in enumerate(version.function.nodes):
            if name in (node.name, node.op):
                old = version.semantics.operations[index]
                fields = {key: value(old) if callable(value) else value for key, value in changes.items()}
                version.semantics.operations[index] = old._replace(**fields)
        return version

    return edit


def without_poison(body):
    def edit(version):
        return Version(version.function, replace(version.semantics, has_poison=False))

    return Edited(body, edit, edit)


def is_shader(body):
    return re.search(r"\bOp[A-Z]", body) is not None


def texts(pair):
    pair = pair if isinstance(pair, Edited) else Edited(pair)
    if is_shader(pair.body):
        lines = [line.strip() for line in pair.body.split(";")]
        own = [[line.lstrip("-+") for line in lines if not line.startswith(other)] for other in "+-"]
        both = [_SHADER.format("\n".join(lines)) for lines in own]
    else:
        both = [text.replace("define ", f"{_DECLARED}define ") for text in llvm_pairs.texts(pair.body)]
    for text, edit in zip(both, (pair.before, pair.after), strict=True):
        assert not isinstance(edit, tuple) or edit[0] in text
        yield text.replace(*edit) if isinstance(edit, tuple) else text


def versions(pair):
    pair = pair if isinstance(pair, Edited) else Edited(pair)
    name = "pair.spvasm" if is_shader(pair.body) else "pair.ll"
    documents = [read(text.encode(), name) for text in texts(pair)]
    both = pairing_of(*documents).semantics_of_pair(0, 0)
    for document, semantics, edit in zip(documents, both, (pair.before, pair.after), strict=True):
        version = Version(document.functions[0], semantics)
        yield edit(version) if callable(edit) else version


def refusal(before, after):
    """Why there is no proof, or None."""
    if obstacle := before.semantics.obstacle or after.semantics.obstacle:
        return obstacle
    try:
        prove(Graph(before), Graph(after))
    except Unrelated as failure:
        return failure.reason
    return None


def module_texts(text):
    """`;` ends a line. What stands between « and » is in the later version only, and between ‹ and › in the earlier."""
    text = re.sub(r"(?<![(,] )(?<!\()\b(\w):(?= )", r"\1:;", text).replace(";", "\n")
    return re.sub("«.*?»|[‹›]", "", text, flags=re.DOTALL), re.sub("‹.*?›|[«»]", "", text, flags=re.DOTALL)


def module_documents(text):
    return [read(version.encode(), "pair.ll") for version in module_texts(text)]


def refusal_of_first(documents):
    """Why the first function of a module has no proof, or None."""
    pairing = pairing_of(*documents)
    if doubt := pairing.doubt(0, 0):
        return doubt.message
    both = zip(documents, pairing.semantics_of_pair(0, 0), strict=True)
    return refusal(*(Version(document.functions[0], semantics) for document, semantics in both))
