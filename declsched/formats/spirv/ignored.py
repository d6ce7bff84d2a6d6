"""All that means nothing in a module. Any other word has a meaning, or has to be the same in both versions.

Besides the tables below, that is:
- the numbers of ids, the header's generator and bound, and the order of declarations;
- a declaration that no function uses, no entry point lists and the module does not export, with its decorations;
- selection controls and branch weights.
"""

IGNORED_OPCODES = frozenset(
    f"Op{name}"
    for name in "Source SourceContinued SourceExtension Name MemberName ModuleProcessed Line NoLine Nop".split()
)
IGNORED_DECORATIONS = frozenset({"UserSemantic", "UserTypeGOOGLE", "CounterBuffer"})
# These only allow what else is on this list.
IGNORED_EXTENSIONS = frozenset(
    {
        "SPV_KHR_non_semantic_info",
        "SPV_KHR_relaxed_extended_instruction",
        "SPV_GOOGLE_decorate_string",
        "SPV_GOOGLE_hlsl_functionality1",
        "SPV_GOOGLE_user_type",
    }
)
FUNCTION_HINTS = 0x1 | 0x2 | 0x10000  # Inline, DontInline, OptNone
LOOP_HINTS = 0x1 | 0x2 | 0x80 | 0x100  # Unroll, DontUnroll, PeelCount, PartialCount
MEMORY_HINTS = 0x4  # Nontemporal


def is_ignored_set(name: str) -> bool:
    """Of extended instructions. What a printf prints is seen, though its set calls itself non-semantic."""
    if name.startswith("NonSemantic."):
        return name != "NonSemantic.DebugPrintf"
    return name in ("DebugInfo", "OpenCL.DebugInfo.100")
