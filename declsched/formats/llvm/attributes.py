"""What each attribute is for.

An attribute that no table here lists has to stay as it is: `compare` requires it on both sides, and `solve` never
drops it.
"""

from __future__ import annotations

# ---- Of a parameter, an argument or a result ----

# The value is poison where one is broken.
POISON_ATTRIBUTES = frozenset("nonnull align range nofpclass".split())
# The program is undefined where one is broken. These say what the callee does with the value,
USAGE_ATTRIBUTES = frozenset(
    """noalias captures nocapture nofree readonly readnone writeonly returned initializes dead_on_unwind
    dead_on_return allocalign allocptr""".split()
)
# and these say what the memory that it points to is like at that moment.
MEMORY_ATTRIBUTES = frozenset("dereferenceable dereferenceable_or_null writable".split())
UB_ATTRIBUTES = USAGE_ATTRIBUTES | MEMORY_ATTRIBUTES | {"noundef"}

# ---- Of a function or a call ----

# The spellings of `memory(...)`, before and since LLVM 16.
MOD_REF_ATTRIBUTES = frozenset(
    "memory readnone readonly writeonly argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly".split()
)
# True of every call that only computes.
TRUE_OF_ARITHMETIC = frozenset("nounwind willreturn nofree nosync norecurse nocallback mustprogress".split())
# The program is undefined where one is broken.
FUNCTION_CLAIMS = TRUE_OF_ARITHMETIC | frozenset(
    "noreturn speculatable allocsize allockind nodivergencesource nocreateundeforpoison".split()
)
