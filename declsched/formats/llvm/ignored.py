"""The one list of what means nothing in an LLVM module. All else has a meaning, or has to be equal on both sides.

Besides these: comments, debug records and `!DI` nodes, `source_filename`, `uselistorder`, a ThinLTO summary, a
declaration or a type that nothing uses, and the names of values, blocks, types and private symbols.
"""

from __future__ import annotations

# Attached to an instruction, a function or a variable.
METADATA = frozenset(
    """dbg DIAssignID heapallocsite srcloc annotation prof unpredictable misexpect irr_loop memprof callsite
    section_prefix nontemporal nosanitize""".split()
)
# The properties of a loop that only steer LLVM's passes.
LOOP_PROPERTIES = (
    *("llvm.loop.unroll", "llvm.loop.vectorize.", "llvm.loop.interleave.", "llvm.loop.isvectorized"),
    *("llvm.loop.distribute.", "llvm.loop.peeled.", "llvm.loop.unswitch.", "llvm.loop.pipeline."),
    *("llvm.loop.licm_versioning.", "llvm.licm.disable", "llvm.loop.disable_nonforced"),
    *("llvm.loop.estimated_trip_count", "llvm.loop.align"),
)
# Of a function or a call. The last four spell out a default.
ATTRIBUTES = frozenset(
    """alwaysinline noinline inlinehint cold hot minsize optsize optnone optdebug nomerge immarg
    ccc external default dso_preemptable""".split()
)
NAMED_METADATA = frozenset("!llvm.dbg.cu !llvm.ident !llvm.commandline !llvm.debugify".split())
MODULE_FLAGS = (
    *("Debug Info Version", "Dwarf Version", "CodeView", "debug-info-assignment-tracking"),
    *("CG Profile", "ProfileSummary"),
)
