"""The capabilities and extensions that a module plainly has no use for. Only those may be dropped.

Each has a list of features, which errs on the side of need. A feature is the beginning of an opcode, of the name of a
built-in, or of a number type with its width. Whatever has no list is taken to be needed.
"""

from __future__ import annotations

from declsched.formats.spirv.semantics.declarations import GlobalDeclarations

_SUBGROUPS = ("OpGroupNonUniform", "Subgroup", "NumSubgroups")
_KINDS_OF_SUBGROUP = ("", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad")
_8_BITS, _16_BITS = ("OpTypeInt 8",), ("OpTypeInt 16", "OpTypeFloat 16")
_CLOCK = ("OpReadClock",)
_DEMOTE = ("OpDemoteToHelperInvocation", "OpIsHelperInvocation")

# A capability declares those that it builds on, so its list includes theirs.
_NEEDED_BY = {
    "Int8": _8_BITS,
    "Int16": ("OpTypeInt 16",),
    "Int64": ("OpTypeInt 64",),
    "Float16": ("OpTypeFloat 16",),
    "Float64": ("OpTypeFloat 64",),
    "Int64Atomics": ("OpTypeInt 64",),
    "StorageBuffer8BitAccess": _8_BITS,
    "UniformAndStorageBuffer8BitAccess": _8_BITS,
    "StoragePushConstant8": _8_BITS,
    "SPV_KHR_8bit_storage": _8_BITS,
    "StorageBuffer16BitAccess": _16_BITS,
    "UniformAndStorageBuffer16BitAccess": _16_BITS,
    "StoragePushConstant16": _16_BITS,
    "StorageInputOutput16": _16_BITS,
    "SPV_KHR_16bit_storage": _16_BITS,
    **{f"GroupNonUniform{kind}": _SUBGROUPS for kind in _KINDS_OF_SUBGROUP},
    "DerivativeControl": ("OpDPd", "OpFwidth"),
    "ImageQuery": ("OpImageQuery",),
    "MinLod": ("OpImageSample", "OpImageSparse", "OpImageGather", "OpImageFetch"),
    "StorageImageReadWithoutFormat": ("OpImageRead", "OpImageSparseRead"),
    "StorageImageWriteWithoutFormat": ("OpImageWrite",),
    "ShaderClockKHR": _CLOCK,
    "SPV_KHR_shader_clock": _CLOCK,
    "DemoteToHelperInvocation": _DEMOTE,
    "SPV_EXT_demote_to_helper_invocation": _DEMOTE,
}


def may_be_needed(name: str, features: set[str]) -> bool:
    """Of a capability or an extension."""
    beginnings = _NEEDED_BY.get(name)
    return beginnings is None or any(feature.startswith(beginnings) for feature in features)


def features_of(declarations: GlobalDeclarations) -> set[str]:
    module = declarations.module
    features = {instruction.op for instruction in module.instructions}
    for declared in module.declarations("OpTypeInt", "OpTypeFloat"):
        features.add(f"{declared.op} {declarations.words(declared)[0]}")
    for name, decorations in declarations.decorations.items():
        for decoration in decorations:
            if built_in := declarations.built_in(name, decoration.member):
                features.add(built_in)
    return features
