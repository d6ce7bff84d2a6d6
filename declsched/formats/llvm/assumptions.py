"""Which attributes and metadata a run can answer for.

A compiler may rely on any of them. So the earlier version's run is given up where it meets one that is not listed
here, as one that the interpreter enforces or that allows no rewrite to change what a run does.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from declsched.formats.llvm import attributes
from declsched.formats.llvm.semantics.claims import GRANT_OF_TARGET_MEMORY
from declsched.formats.llvm.tokens import Attribute
from declsched.ir.semantics import Operation

CONVENTION = re.compile(r"\w+cc|cc\d*|(amdgpu|ptx|spir)_\w+")
_ENFORCED = attributes.POISON_ATTRIBUTES | attributes.UB_ATTRIBUTES
_ENFORCED |= attributes.MOD_REF_ATTRIBUTES | attributes.FUNCTION_CLAIMS
# These say how values are passed, how code is generated or checked, or what a compiler may not do.
_HARMLESS_WORDS = r"""zeroext signext noext inreg byval sret nest swiftself swiftasync elementtype addrspace alignstack
personality convergent noduplicate strictfp (no)?builtin null_pointer_is_valid uwtable nonlazybind noredzone noimplicitfloat
ssp(req|strong)? safestack shadowcallstack nocf_check speculative_load_hardening fn_ret_thunk_extern jumptable
(no)?sanitize_\w+ disable_sanitizer_instrumentation (no|skip)profile optforfuzzing nooutline vscale_range""".split()
_HARMLESS_STRINGS = r"""target-(cpu|features|abi) tune-cpu frame-pointer no-frame-pointer-elim.* min-legal-vector-width
prefer-vector-width stack-prot.* stack-probe-size probe-stack no-stack-arg-probe stackrealign no-realign-stack
split-stack warn-stack-size no-builtin.* no-jump-tables no-inline-line-tables disable-tail-calls use-soft-float
no-trapping-math correctly-rounded-divide-sqrt-fp-math alloc-family alloc-variant-zeroed patchable-function.*
sign-return-address.* branch-target-enforcement guarded-control-stack ptrauth-.* zero-call-used-regs use-sample-profile
uniform-work-group-size amdgpu-(no-.*|flat-work-group-size|waves-per-eu|agpr-alloc|implicitarg-num-bytes)
nvvm\.(max|req)ntid""".split()
_HARMLESS = re.compile(rf'{"|".join(_HARMLESS_WORDS)}|"({"|".join(_HARMLESS_STRINGS)})"|{CONVENTION.pattern}')
_FAST_MATH = re.compile(r'"((no-(nans|infs|signed-zeros)|unsafe|approx-func)-fp-math|less-precise-fpmad)"')
_DENORMALS = re.compile(r'"denormal-fp-math(-f32)?"|denormal_fpenv')
_KNOWN = re.compile("|".join(kind.pattern for kind in (_HARMLESS, _FAST_MATH, _DENORMALS)))
_KNOWN_METADATA = frozenset({"!invariant.load", "!followup", "!make.implicit", "!pcsections"})


def are_known(listed: Iterable[Attribute]) -> bool:
    return all(map(_is_known, listed))


def _is_known(attribute: Attribute) -> bool:
    name, words = attribute
    if name == "memory":  # a run does not tell the parts of a target's own state apart
        return not GRANT_OF_TARGET_MEMORY.search("".join(map(str, words)))
    return name in _ENFORCED or _KNOWN.fullmatch(name) is not None


def loosen_floats(listed: Iterable[Attribute]) -> bool:
    """Whether a function's attributes let a compiler change its floats, as the flags of an instruction would."""
    names = [name for name, words in listed if '"false"' not in words]
    return any(_DENORMALS.fullmatch(name) or _FAST_MATH.fullmatch(name) for name in names)


def has_unknown_metadata(operation: Operation) -> bool:
    for claim in operation.ub_attributes:
        name = claim[0] if isinstance(claim, tuple) else claim
        if isinstance(name, str) and name.startswith("!") and name not in _KNOWN_METADATA:
            return True
    return False
