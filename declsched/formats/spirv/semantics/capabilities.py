"""The capabilities and extensions that a module plainly has no use for. Only those may be dropped.

Each has a list of features, which errs on the side of need. A feature is the beginning of an opcode, of the name of a
built-in or a capability, or of a number type with its width. Whatever has no list is taken to be needed.
"""

from __future__ import annotations

from declsched.formats.spirv.semantics.declarations import GlobalDeclarations

_SCOPED = ("OpControlBarrier", "OpMemoryBarrier", "OpAtomic")  # the scope may be Subgroup
_SUBGROUPS = ("OpGroupNonUniform", "Subgroup", "NumSubgroups", *_SCOPED)
_KINDS_OF_SUBGROUP = ("", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad")
_8_BITS, _16_BITS = ("OpTypeInt 8",), ("OpTypeInt 16", "OpTypeFloat 16")

# A capability declares those that it builds on, so its list includes theirs. An extension lists its capabilities.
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
    "SPV_KHR_8bit_storage": ("StorageBuffer8", "UniformAndStorageBuffer8", "StoragePushConstant8"),
    "StorageBuffer16BitAccess": _16_BITS,
    "UniformAndStorageBuffer16BitAccess": _16_BITS,
    "StoragePushConstant16": _16_BITS,
    "StorageInputOutput16": _16_BITS,
    "SPV_KHR_16bit_storage": (
        "StorageBuffer16",
        "UniformAndStorageBuffer16",
        "StoragePushConstant16",
        "StorageInputOutput16",
    ),
    **{f"GroupNonUniform{kind}": _SUBGROUPS for kind in _KINDS_OF_SUBGROUP},
    "DerivativeControl": ("OpDPd", "OpFwidth"),
    "ImageQuery": ("OpImageQuery",),
    "MinLod": ("OpImageSample", "OpImageSparse", "OpImageGather", "OpImageFetch"),
    "StorageImageReadWithoutFormat": ("OpImageRead", "OpImageSparseRead"),
    "StorageImageWriteWithoutFormat": ("OpImageWrite",),
    "ShaderClockKHR": ("OpReadClock",),
    "SPV_KHR_shader_clock": ("ShaderClockKHR",),
    "DemoteToHelperInvocation": ("OpDemoteToHelperInvocation", "OpIsHelperInvocation"),
    "SPV_EXT_demote_to_helper_invocation": ("DemoteToHelperInvocation",),
}

# The extensions that each version took in, as the specification's appendix of changes lists them.
_TAKEN_IN = {
    (1, 3): """KHR_shader_draw_parameters KHR_16bit_storage KHR_device_group KHR_multiview
        KHR_storage_buffer_storage_class KHR_variable_pointers""",
    (1, 4): "KHR_no_integer_wrap_decoration KHR_float_controls",
    (1, 5): """KHR_8bit_storage EXT_descriptor_indexing EXT_physical_storage_buffer
        KHR_physical_storage_buffer KHR_vulkan_memory_model""",
    (1, 6): "KHR_terminate_invocation EXT_demote_to_helper_invocation KHR_integer_dot_product",
}
_CORE_SINCE = {f"SPV_{name}": version for version, names in _TAKEN_IN.items() for name in names.split()}


def may_be_needed(name: str, features: set[str], version: tuple[int, int] | None) -> bool:
    """Of a capability or an extension. `version` is the module's, if it states one."""
    if version is not None and name in _CORE_SINCE and version >= _CORE_SINCE[name]:
        return False
    beginnings = _NEEDED_BY.get(name)
    return beginnings is None or any(feature.startswith(beginnings) for feature in features)


def features_of(declarations: GlobalDeclarations) -> set[str]:
    module = declarations.module
    features = {instruction.op for instruction in module.instructions} | module.capabilities
    for declared in module.declarations("OpTypeInt", "OpTypeFloat"):
        features.add(f"{declared.op} {declarations.words(declared)[0]}")
    for name, decorations in declarations.decorations.items():
        for decoration in decorations:
            if built_in := declarations.built_in(name, decoration.member):
                features.add(built_in)
    return features
