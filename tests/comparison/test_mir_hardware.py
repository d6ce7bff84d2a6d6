"""`compare` on Machine IR, where the machine does more or less than the operands say."""

import pytest

import declsched
from declsched.formats.mir.document import MirDocument
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.operations import AllocatedFunction
from declsched.support.text import Source
from tests.comparison.test_mir_moves import AMDGPU, CALL, RETURN, X86, exchanged, file, judged

ARM, RISCV = "armv7a-linux-gnueabihf", "riscv64-linux-gnu"
ONE = "$x0 = MOVZXi 1, 0"
PAD = (
    f"successors: %bb.1, %bb.2; EH_LABEL <mcsymbol a>; {CALL}; EH_LABEL <mcsymbol b>; B %bb.2;"
    " bb.2:; RET_ReallyLR; bb.1 (landing-pad):"
)
VZEROUPPER = "VZEROUPPER " + ", ".join(f"implicit-def $ymm{number}" for number in range(16))
COUNTED = "$vgpr{} = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, {}, 0, implicit $exec :: (load (s32), addrspace 1)"
SPILL = "stack: [{ id: 0, type: spill-slot, size: 8 }]\n"

# Each exchange is wrong with the first word at its {}, and right with the second.
EXCHANGES = {
    "bti": (f"| HINT {{}} | {ONE} | {RETURN}", "34", "1", {}),
    "endbr": ("| {} | $eax = MOV32ri 1 | RET64 $eax", "ENDBR64", "LFENCE", {"triple": X86}),
    "label of a pad": (f"{PAD} {{}} | EH_LABEL <mcsymbol c> | {ONE} | {RETURN}", "", "; EH_LABEL <mcsymbol d>", {}),
    "first half of a copy": (
        "| ${} = VMOVD $d4, 14, $noreg | $d4 = VMOVD $d6, 14, $noreg |"
        " $d1 = VMOVD $d7, 14, $noreg, implicit-def $q0; BX_RET 14, $noreg, implicit $q0, implicit $d4",
        "d0", "d5", {"triple": ARM},
    ),
    "first half of a scalar pair": (
        "| ${} = S_MOV_B32 $sgpr4 | $sgpr4 = S_MOV_B32 1 | $sgpr1 = S_MOV_B32 2, implicit-def $sgpr0_sgpr1;"
        " SI_RETURN implicit $sgpr0_sgpr1, implicit $sgpr4",
        "sgpr0", "sgpr8", {"triple": AMDGPU},
    ),
    "vzeroupper": (
        "| $xmm0 = VMOVAPSrr $xmm1 | $xmm1 = VMOVAPSrr $xmm2 | {}; RET64 $xmm0",
        VZEROUPPER, VZEROUPPER.replace("UPPER", "ALL"), {"triple": X86},
    ),
    "routine that makes the frame": (
        "| $x5 = {} PseudoCALLReg target-flags(riscv-call) &__riscv_save_0 | $x10 = ADDI $x2, 8 |"
        " PseudoRET implicit $x10",
        "frame-setup", "", {"triple": RISCV},
    ),
    "routine that saves registers": (
        "| $x5 = {} PseudoCALLReg target-flags(riscv-call) &__riscv_save_3 | $x18 = ADDI $x10, 0 |"
        " PseudoTAIL target-flags(riscv-call) &__riscv_restore_3, implicit $x2, implicit $x18",
        "frame-setup", "", {"triple": RISCV},
    ),
    "counted loads": (
        f"| {COUNTED.format(0, 0)} | {COUNTED.format(1, 4)} | S_WAITCNT {{}};"
        " $vgpr4 = V_MOV_B32_e32 $vgpr0, implicit $exec; S_WAITCNT 0; SI_RETURN implicit $vgpr4, implicit $vgpr1",
        "3953", "0", {"triple": AMDGPU},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", EXCHANGES)
def test_an_exchange_is_proved_only_where_the_machine_allows_it(name):
    body, bad, good, setting = EXCHANGES[name]
    assert exchanged(body.format(bad), **setting).verdict in ("undecided", "wrong")
    assert exchanged(body.format(good), **setting).verdict in ("proved", "unchanged")


def test_the_scheduler_leaves_a_landing_where_it_is():
    mir = MirDocument(Source(file(f"HINT 34; HINT 1; {ONE}; {RETURN}")))
    function = AllocatedFunction(
        mir.file.function(0), mir.target, mir.system, EmbeddedModule(mir.file.module)
    )
    assert [op.is_fence for op in function.blocks[0].ops] == [True, False, False, True]


@pytest.mark.parametrize(
    ("change", "attribute", "verdict"),
    [
        (CALL, b"strictfp", "undecided"),
        (CALL, b"", "proved"),
        ('INLINEASM &"msr fpcr, xzr", 1', b"", "undecided"),
    ],
)
def test_strict_arithmetic_keeps_its_rounding_mode(change, attribute, verdict):
    addition, end = "$d8 = nofpexcept FADDDrr $d9, $d10, implicit $fpcr", "RET_ReallyLR implicit $d8"
    pair = [file(f"{addition}; {change}; {end}"), file(f"{change}; {addition}; {end}")]
    pair = [side.replace(b"%own) {", b"%own) " + attribute + b" {") for side in pair]
    assert declsched.compare(*pair).functions[0].verdict == verdict


@pytest.mark.parametrize(("mask", "verdict"), [("", "undecided"), ("csr_aarch64_aapcs,", "proved")])
def test_outlined_code_may_write_the_spill_slots_of_its_caller(mask, verdict):
    reload = "$x19 = LDRXui %stack.0, 0 :: (load (s64) from %stack.0)"
    body = f"{reload}; BL @g, {mask} implicit-def $lr, implicit $sp; {{}}; RET_ReallyLR implicit $x19"
    assert judged(body.format(reload), body.format(""), keys=SPILL).verdict == verdict


@pytest.mark.parametrize(("pointer", "verdict"), [("kept", "undecided"), ("p", "proved")])
def test_an_argument_on_the_stack_may_serve_as_an_alloca(pointer, verdict):
    load = "$x0 = LDRXui %fixed-stack.0, 0 :: (load (s64) from %fixed-stack.0)"
    body = f"| {load} | STRXui $x1, $x2, 0 :: (store (s64) into %ir.{pointer}) | {RETURN}"
    assert exchanged(body, keys="fixedStack: [{ id: 0, size: 8, isImmutable: false }]\n").verdict == verdict


@pytest.mark.parametrize(
    ("operation", "verdict"),
    [
        ("G_SDIV %0, %0", "undecided"),
        ("G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.readfirstlane), %0", "undecided"),
        ("G_MUL %0, %0", "proved"),
    ],
)
def test_generic_code_is_hoisted_unless_it_traps_or_is_convergent(operation, verdict):
    body = (
        "%0:_(s32) = COPY $vgpr0; %1:_(s1) = G_TRUNC %0; {}; G_BRCOND %1, %bb.2; bb.1:; {};"
        " $vgpr0 = COPY %2; SI_RETURN implicit $vgpr0; bb.2:; SI_RETURN"
    )
    moved = f"%2:_(s32) = {operation}"
    assert judged(body.format("", moved), body.format(moved, ""), triple=AMDGPU).verdict == verdict


MASKED = "VMOVUPSZmrk $rdi, 1, $noreg, 0, $noreg, $k{0}, $zmm{0} :: (store (s512))"
READ = "${} = LDRXui $x20, 0 :: ({} load (s64) from %ir.p)"


@pytest.mark.parametrize(
    ("body", "setting"),
    [
        (f"$k2 = KNOTWkk $k1 | {MASKED.format(1)} | {MASKED.format(2)} | RET64", {"triple": X86}),
        (f"| {READ.format('x19', 'invariant')} | {CALL} | RET_ReallyLR implicit $x19", {}),
        (f"{READ.format('x5', '')} | STRXui $x5, $x20, 0 :: (store (s64) into %ir.p) | {READ.format('x0', '')} | {RETURN}", {}),
    ],
)  # fmt: skip
def test_a_crossing_that_may_change_nothing_is_not_wrong(body, setting):
    assert exchanged(body, **setting).verdict == "undecided"
