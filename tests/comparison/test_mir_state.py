"""`compare` on Machine IR: guarded constants, the program counter, and state that LLVM has no register for."""

import pytest

import declsched
from declsched.formats.mir.instructions import parse_instruction
from tests.comparison.test_mir_hardware import ARM, RISCV
from tests.comparison.test_mir_moves import AMDGPU, CALL, FRAME, RETURN, THUMB, X86, exchanged, file, judged

MVE = "thumbv8.1m.main-none-eabi"
POOL = "constants: [{ id: 0, value: 'i64 7', alignment: 8 }]\n"
SLOT = {"keys": "fixedStack: [{ id: 0, size: 8, isImmutable: true }]\nstack: [{ id: 0, size: 8 }]\n"}
ARGUMENT = "$x0 = LDRXui {}, 0 :: (load (s64) from %fixed-stack.0)"
VADD = "$q0 = MVE_VADDi32 $q1, $q2, 0, $noreg, $noreg, undef $q0"
THEN = "$q3 = MVE_VADDi32 $q1, $q1, 1, $vpr, $noreg, $q3"
MVE_END = "tBX_RET 14, $noreg, implicit $q0, implicit $q3"
FLAGS = "implicit-def $eflags"
CMP = f"CMP32rr $edi, $esi, {FLAGS}"
INC = f"$ecx = INC32r $ecx, {FLAGS}"
SET = "$al = SETCCr {}, implicit $eflags; RET64 $al, $ecx"
ARM_CMP = "CMPri $r{}, 5, 14, $noreg, implicit-def $cpsr"
ANDS = "$r2 = ANDrr $r2, $r3, 14, $noreg, def $cpsr"
ARM_SET = "$r1 = MOVi 1, {}, $cpsr, $noreg; BX_RET 14, $noreg, implicit $r1, implicit $r2"
VSADD = "$v{0} = PseudoVSADD_VV_M1 undef $v{0}, $v1, $v2, 4, 5, 0, implicit-def $vxsat"
BUFFER = (
    "BUFFER_STORE_DWORD_OFFEN $vgpr1, $vgpr2, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 0, 0, implicit $exec ::"
    " (store (s32) into %ir.p, addrspace {1}) |"
    " $vgpr0 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 16, 0, 0, implicit $exec ::"
    " (load (s32) from {0}, addrspace {1})"
)
GIVEN = "liveins: $edi, $esi, $ecx, $edx"

# Each exchange is wrong with the first word at its {}, and right with the second.
EXCHANGES = {
    "segment base": (
        "| $rax = MOV64rm $noreg, 1, $noreg, 0, $fs :: (load (s64) from got) | {} | RET64 $rax",
        "WRFSBASE64 $rdi", "LFENCE", {"triple": X86},
    ),
    "thread pointer": (f"| $x0 = MOVbaseTLS | {{}} | {RETURN}", "MSR 56962, $x1", "DMB 11", {}),
    "assembly": (f'| $x0 = MOVbaseTLS | INLINEASM &"{{}}", 1 | {RETURN}', "msr tpidr_el0, x1", "", {}),
    "saturation": (
        "| $q0 = SQADDv4i32 $q1, $q2 | $x0 = MRS {}, implicit $nzcv | RET_ReallyLR implicit $x0, implicit $q0",
        "55841", "55824", {},
    ),
    "streaming mode": (
        f"| {{}} | MSRpstatesvcrImm1 1, 1, implicit-def $nzcv | {RETURN}",
        "$x0 = UMOVvi64 $q0, 1", "$x0 = ADDXri $x1, 1, 0", {},
    ),
    "tail predicate": (f"| {VADD} | $lr = {{}} $r0 | {MVE_END}", "MVE_DLSTP_32", "t2DLS", {"triple": MVE}),
    "block of a VPST": (
        f"MVE_VPST 8, implicit $vpr; {{}} | {THEN} | {VADD} | {MVE_END}", "", THEN, {"triple": MVE},
    ),
    "IT block with an instruction that makes no code": (
        "t2IT 0, 8, implicit-def $itstate; {} | $r0 = tMOVr $r1, 0, $cpsr | $r2 = tMOVr $r3, 14, $noreg |"
        " tBX_RET 14, $noreg, implicit $r0, implicit $r2",
        "$r12 = IMPLICIT_DEF", "$r12 = tMOVr $r1, 0, $cpsr", {"triple": THUMB},
    ),
    "prefix": (
        "{} | ADD32mi $rdi, 1, $noreg, 0, $noreg, 1, implicit-def $eflags | $eax = MOV32ri 1 | RET64 $eax",
        "LOCK_PREFIX", "LFENCE", {"triple": X86},
    ),
    "register index": (
        "| $vgpr0 = V_MOV_B32_e32 $vgpr1, implicit $exec | {} | SI_RETURN implicit $vgpr0",
        "S_SET_GPR_IDX_OFF implicit-def $mode, implicit $mode", "S_SLEEP 1", {"triple": AMDGPU},
    ),
    "pc": (
        "| $r0 = MOVr {}, 14, $noreg, $noreg | $r1 = MOVi 1, 14, $noreg, $noreg |"
        " BX_RET 14, $noreg, implicit $r0, implicit $r1",
        "$pc", "$r2", {"triple": ARM},
    ),
    "write of pc": (
        "| {} = MOVr $lr, 14, $noreg, $noreg | $r1 = MOVi 1, 14, $noreg, $noreg | BX_RET 14, $noreg, implicit $r1",
        "$pc", "$r2", {"triple": ARM},
    ),
    "rip": ("| $rax = LEA64r $rip, 1, $noreg, {}, $noreg | $ecx = MOV32ri 1 | RET64 $rax, $ecx", "0", "@g", {"triple": X86}),
    "auipc": (
        "| $x10 = AUIPC {} | $x11 = ADDI $x0, 1 | PseudoRET implicit $x10, implicit $x11",
        "0", "target-flags(riscv-pcrel-hi) @g", {"triple": RISCV},
    ),
    "adr": (f"| $x0 = ADR {{}} | $x1 = MOVZXi 1, 0 | {RETURN}, implicit $x1", "0", "@g", {}),
    "immutable slot": (
        f"| {ARGUMENT.format('%fixed-stack.0')} | STRXui $x1, {{}}, 0 | {RETURN}", "%fixed-stack.0", "%stack.0", SLOT,
    ),
    "address of an immutable slot": (
        f"$x2 = ADDXri {{}}, 0, 0 | {ARGUMENT.format('%fixed-stack.0')} | STRXui $x1, $x2, 0 :: (store (s64)) | {RETURN}",
        "%fixed-stack.0", "%stack.0", SLOT,
    ),
    "immutable slot of a lowered frame": (
        f"| {ARGUMENT.format('$sp')} | STRXui $x1, $x2, 0 {{}} | {RETURN}", "", ":: (store (s64) into %ir.p)", SLOT,
    ),
    "written table": (
        f"| $x0 = LDRXui $x2, 0 :: (load (s64) from got) | STRXui $x1, $x3, 0 :: (store (s64) into {{}}) | {RETURN}",
        "got", "%ir.p", {},
    ),
    "carry across INC": (
        f"| {CMP} | CMP32rr $edx, $esi, {FLAGS} | {INC}; {SET}", "2", "4", {"triple": X86},
    ),
    "overflow across ANDS": (f"| {ARM_CMP.format(0)} | {ARM_CMP.format(1)} | {ANDS}; {ARM_SET}", "6", "0", {"triple": ARM}),
    "saturation of RVV": (
        f"| {VSADD.format(8)} | $x10 = {{}} | {VSADD.format(9)}; PseudoRET implicit $x10, implicit $v8, implicit $v9",
        "CSRRS 9, $x0", "ADDI $x0, 9", {"triple": RISCV},
    ),
    "symbol on a bundle": (
        "| BUNDLE {} {{; $x0 = MOVZXi 1, 0; }} | $x1 = MOVZXi 1, 0 | RET_ReallyLR implicit $x0, implicit $x1",
        "pre-instr-symbol <mcsymbol a>", "", {},
    ),
    "shift by nothing": (
        f"| {CMP} | CMP32rr $edx, $esi, {FLAGS} | $edx = SHL32ri $edx, {{}}, {FLAGS}; {SET.format(4)}",
        "0", "3", {"triple": X86},
    ),
    "shift by a register, behind INC": (
        f"{CMP} | $edx = SHL32rCL $edx, {FLAGS}, implicit $cl | $esi = SHL32rCL $esi, {FLAGS}, implicit $cl | "
        f"{INC}; {SET}", "2", "4", {"triple": X86},
    ),
    "shifted operand, behind ANDS": (
        f"| $r0 = ANDrsi $r0, $r3, 10, 14, $noreg, def $cpsr | $r4 = ANDrsi $r4, $r5, 10, 14, $noreg, def $cpsr | {ANDS}; {ARM_SET}",
        "2", "0", {"triple": ARM},
    ),
    "zero across ADOX": (
        f"| {CMP} | CMP32rr $edx, $esi, {FLAGS} | $ecx = {{}}32rr $ecx, $esi, {FLAGS}; {SET.format(4)}",
        "ADOX", "ADD", {"triple": X86},
    ),
    "overflow of a rotation, behind ADCX": (
        f"{CMP} | $edx = ROL32r1 $edx, {FLAGS} | $esi = ROL32r1 $esi, {FLAGS} | $ecx = {{}}32rr $ecx, $edi, {FLAGS}; {SET.format(0)}",
        "ADCX", "ADD", {"triple": X86},
    ),
    "carry across a call": (
        f"| CMP32rr $ebx, $ebp, {FLAGS} | CALL64pcrel32 @g, csr_64 | {INC}; {SET}", "2", "4", {"triple": X86},
    ),
    "carry across INC in another block": (
        f"| {CMP} | CMP32rr $edx, $esi, {FLAGS} | bb.1:; {INC}; bb.2:; {SET}", "2", "4", {"triple": X86},
    ),
    "carry across ANDS and a predicated comparison": (
        f"| {ARM_CMP.format(0)} | {ARM_CMP.format(1)} | {ANDS}; CMPri $r4, 5, 0, $cpsr, implicit-def $cpsr; {ARM_SET}",
        "2", "0", {"triple": ARM},
    ),
    "registers that XSAVE stores": (
        "| $xmm0 = ADDPSrr $xmm0, $xmm1, implicit $mxcsr | {} | RET64 $xmm0",
        "XSAVE64 $rdi, 1, $noreg, 0, $noreg, implicit $edx, implicit $eax", "$ecx = MOV32ri 1", {"triple": X86},
    ),
    "assembly that names no state": (f'| $x0 = MOVbaseTLS | INLINEASM &"{{}}", 1 | {RETURN}', "my_macro", "", {}),
    "assembly that reads state": (
        f'| INLINEASM &"{{}}", 0, 10, implicit-def $x0 | MSR 56962, $x1 | {RETURN}', "mrs x0, tpidr_el0", "", {},
    ),
    "unknown opcode": (f"| $x0 = ADDXri $x1, 1, 0 | {{}} | $x1 = MOVZXi 1, 0; {RETURN}", "NOVEL", "DMB 11", {}),
    "svc": (f"| $x8 = MOVZXi 1, 0 | {{}} 0 | {RETURN}, implicit $x8", "SVC", "HINT", {}),
    "result of a system call": ("| {} | $ebx = MOV32rr $ecx | RET64 $ebx", "SYSCALL", "LFENCE", {"triple": X86}),
    "ecall": ("| $x17 = ADDI $x0, 1 | {} | PseudoRET implicit $x17", "ECALL", "FENCE 3, 3", {"triple": RISCV}),
    "svc of Arm": (
        "| $r4 = MOVi 1, 14, $noreg, $noreg | {} | BX_RET 14, $noreg, implicit $r4",
        "SVC 0, 14, $noreg, implicit $sp", "HINT 1, 14, $noreg", {"triple": ARM},
    ),
    "hint that strips a signature": (f"| $x0 = ORRXrs $xzr, $lr, 0 | HINT {{}} | {RETURN}", "7", "1", {}),
    "flags that MRS does not list": (
        f"| $xzr = SUBSXri $x1, 1, 0, implicit-def $nzcv | $x0 = MRS {{}}, implicit-def $nzcv | {RETURN}", "55824", "56962", {},
    ),
    "carry that MRS does not list": (
        f"| {ARM_CMP.format(0)} | {ARM_CMP.format(1)} | {ANDS}; $r1 = {{}}; BX_RET 14, $noreg, implicit $r1",
        "MRS 14, $noreg", "MOVi 1, 14, $noreg, $noreg", {"triple": ARM},
    ),
    "operand with rrx": (
        f"| {ARM_CMP.format(0)} | $r1 = ADDrsi $r1, $r2, {{}}, 14, $noreg, $noreg | BX_RET 14, $noreg, implicit $r1",
        "5", "10", {"triple": ARM},
    ),
    "index with rrx": (
        f"| {ARM_CMP.format(0)} | $r1 = LDRrs $r1, $r2, {{}}, 14, $noreg | BX_RET 14, $noreg, implicit $r1",
        "40960", "16385", {"triple": ARM},
    ),
    "invariant load in an exclusive pair": (
        "| $x3 = LDRXui $x2, 0 :: (dereferenceable invariant load (s64)) | $x0 = {} $x1 :: (volatile load (s64)) |"
        f" bb.1:; early-clobber $w4 = STXRX $x3, $x1 :: (volatile store (s64)); {RETURN}",
        "LDXRX", "LDARX", {},
    ),
    "unwind code of Windows": (
        f"$sp = SUBXri $sp, 16, 0; SEH_StackAlloc 16 | {{}} | $x0 = MOVZXi 1, 0 | {RETURN}",
        "SEH_PrologEnd", "DMB 11", {"triple": "aarch64-windows-msvc"},
    ),
    "carry of a predicated RRX": (
        f"| {ARM_CMP.format(0)} | {ARM_CMP.format(1)} | {ANDS}; $r1 = MOVsi $r1, {{}}; BX_RET 14, $noreg, implicit $r1",
        "5, 0, $cpsr, $noreg, implicit $cpsr", "10, 0, $cpsr, $noreg", {"triple": ARM},
    ),
    "saturation that is stored": (
        f"| {VADD.replace('VADDi', 'VQADDs')} | {{}} $r0, 0, 14, $noreg :: (store (s32)) | {MVE_END}",
        "VSTR_FPSCR_off", "t2STRi12 $r1,", {"triple": MVE},
    ),
    "bank of vector registers": (
        "| $vgpr0 = V_MOV_B32_e32 $vgpr1, implicit $exec | {} | SI_RETURN implicit $vgpr0",
        "S_SET_VGPR_MSB 1, implicit-def $mode", "S_SETPRIO 1", {"triple": AMDGPU},
    ),
    "direct copy to local memory": (
        "| GLOBAL_LOAD_LDS_DWORD $vgpr2_vgpr3, 0, 0, implicit $m0, implicit $exec ::"
        " (load (s32) from %ir.q, addrspace 1), (store (s32) into %ir.p, addrspace 3) |"
        " $vgpr0 = DS_READ_B32_gfx9 $vgpr1, 8, 0, implicit $exec :: (load (s32) from %ir.{}, addrspace 3) |"
        " SI_RETURN implicit $vgpr0",
        "next", "own", {"triple": AMDGPU},
    ),
    "offset in a buffer": (f"| {BUFFER} | SI_RETURN implicit $vgpr0".format("{}", 8), "%ir.p + 16", "%ir.own", {"triple": AMDGPU}),
    "high byte": (
        "| ${} = MOV8rr $cl | $cl = MOV8ri 1 | $al = MOV8ri 2, implicit-def $ax; RET64 $ax, $cl",
        "ah", "dl", {"triple": X86},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", EXCHANGES)
def test_an_exchange_is_proved_only_where_the_machine_allows_it(name):
    body, bad, good, setting = EXCHANGES[name]
    assert exchanged(body.format(bad), **setting).verdict in ("undecided", "wrong")
    assert exchanged(body.format(good), **setting).verdict in ("proved", "unchanged")


@pytest.mark.parametrize(
    ("address", "table", "verdict"),
    [
        ("COPY $x1", "got", "undecided"),
        ("COPY $x1", "constant-pool", "undecided"),
        ("LOADgot target-flags(aarch64-got) @g :: (load (s64) from got)", "got", "undecided"),
        ("ADRP target-flags(aarch64-page, aarch64-got) @g", "got", "proved"),
        ("ADRP target-flags(aarch64-page) %const.0", "constant-pool", "proved"),
    ],
)
def test_a_constant_is_read_ahead_of_a_guard_only_at_an_address_that_is_always_good(address, table, verdict):
    body = f"$x2 = {address}; {{}}; CBZX $x2, %bb.2; bb.1:; {{}}; {RETURN}; bb.2:; RET_ReallyLR"
    load = f"$x0 = LDRXui $x2, 0 :: (load (s64) from {table})"
    assert judged(body.format("", load), body.format(load, ""), keys=POOL).verdict == verdict


@pytest.mark.parametrize("end", ["", "t2B %bb.1, 14, $noreg"])
def test_a_dead_instruction_holds_its_place_in_an_it_block(end):
    body = f"{{}}; {{}}; {end}; bb.1:; $r0 = tMOVr $r2, 14, $noreg; tBX_RET 14, $noreg, implicit $r0"
    for opening, verdict in (("t2IT 0, 8, implicit-def $itstate", "undecided"), ("", "proved")):
        before, after = (body.format(opening, dead) for dead in ("$r12 = tMOVr $r1, 0, $cpsr", ""))
        assert judged(before, after, triple=THUMB).verdict == verdict


@pytest.mark.parametrize(("hint", "verdict"), [(34, "undecided"), (1, "proved")])
def test_a_landing_stays_in_the_block_at_which_a_call_arrives(hint, verdict):
    before, after = f"HINT {hint}; $x0 = MOVZXi 1, 0", f"$x0 = MOVZXi 1, 0; bb.1:; HINT {hint}"
    assert judged(f"{before}; {RETURN}", f"{after}; {RETURN}").verdict == verdict


@pytest.mark.parametrize(
    ("shared", "verdict"),
    [
        ("PICADD $r0, 0, 14, $noreg", "undecided"),
        ("MOVr $r0, 14, $noreg, $noreg, pre-instr-symbol <mcsymbol a>", "undecided"),
        ("MOVr $r0, 14, $noreg, $noreg", "proved"),
    ],
)
def test_a_tail_that_defines_a_label_is_not_copied(shared, verdict):
    tail = f"$r0 = {shared}; BX_RET 14, $noreg, implicit $r0"
    body = f"Bcc %bb.2, 0, $cpsr; bb.1:; $r0 = MOVi 1, 14, $noreg, $noreg; {{}}; bb.2:; {tail}"
    assert judged(body.format(""), body.format(tail), triple=ARM).verdict == verdict


@pytest.mark.parametrize(
    ("mark", "verdict"), [(", pre-instr-symbol <mcsymbol a>", "undecided"), ("", "proved")]
)
def test_a_dead_instruction_keeps_its_symbol(mark, verdict):
    assert judged(f"$x3 = MOVZXi 1, 0{mark}; {RETURN}", RETURN).verdict == verdict


@pytest.mark.parametrize(
    ("bank", "flag", "is_proved"),
    [("gr32_nosp", "early-clobber", True), ("fr32", "early-clobber", False), ("gr32", "", False)],
)
def test_assembly_keeps_the_constraints_of_its_operands(bank, flag, is_proved):
    body = (
        '%0:{} = COPY $edi; INLINEASM &"op $0, $1", 0, 11, def {} %1:gr32, 9, %0; $eax = COPY %1; RET64 $eax'
    )
    function = judged(body.format("gr32", "early-clobber"), body.format(bank, flag), triple=X86)
    assert (function.verdict in ("proved", "unchanged")) == is_proved


@pytest.mark.parametrize(
    ("attribute", "verdict"), [(b"memory(none)", "undecided"), (b"#0", "undecided"), (b"", "wrong")]
)
def test_a_call_may_promise_what_its_callee_does_not(attribute, verdict):
    load, end = "$x20 = LDRXui $x19, 0 :: (load (s64) from %ir.p)", "RET_ReallyLR implicit $x20"
    pair = []
    for body in (f"{load}; {CALL}; {end}", f"{CALL}; {load}; {end}"):
        data = file(body).replace(b"%handed)", b"%handed) " + attribute)
        pair.append(data.replace(b"  declare", b"  attributes #0 = { memory(none) }\n  declare"))
    assert declsched.compare(*pair).functions[0].verdict == verdict


@pytest.mark.parametrize(
    ("flag", "passed", "verdict"),
    [("", "$x2", "unchanged"), ("dead", "$x2", "undecided"), ("", "$x1", "undecided")],
)
def test_a_value_that_crosses_blocks_stays_marked_as_live(flag, passed, verdict):
    body = (
        "liveins: $x1, $x3; {} $x2 = ADDXri $x3, 1, 0; bb.1:; liveins: {};"
        f" bb.2:; liveins: $x2; $x0 = ADDXri $x2, 1, 0; {RETURN}"
    )
    pair = body.format("", "$x1, $x2"), body.format(flag, passed)
    assert judged(*pair, keys="tracksRegLiveness: true\n").verdict == verdict


@pytest.mark.parametrize(("register", "verdict"), [("$x1", "unchanged"), ("$x20", "undecided")])
def test_a_landing_pad_gets_from_the_unwinder_what_a_call_clobbers(register, verdict):
    body = (
        f"successors: %bb.2, %bb.1; liveins: $x1, $x20; $x0 = ADDXri {{}} {register}, 1, 0; {CALL}; B %bb.2;"
        f" bb.1 (landing-pad):; liveins: $x1, $x20; $x0 = ADDXrr $x1, $x20; {RETURN}; bb.2:; RET_ReallyLR"
    )
    assert judged(body.format(""), body.format("killed"), keys="tracksRegLiveness: true\n").verdict == verdict


@pytest.mark.parametrize(
    ("passed", "verdict"),
    [("ADJCALLSTACKDOWN 0, 0, implicit-def dead $sp, implicit $sp", "proved"), (CALL, "undecided")],
)
def test_a_read_may_rise_above_the_start_of_a_call_but_not_above_the_call(passed, verdict):
    load = "$x20 = LDRXui $x21, 0 :: (dereferenceable invariant load (s64) from %ir.p)"
    assert exchanged(f"| {passed} | {load} | $x0 = COPY $x20; {RETURN}").verdict == verdict


@pytest.mark.parametrize(("is_kernel", "verdict"), [("false", "undecided"), ("true", "proved")])
def test_an_epilogue_reloads_the_idle_lanes_of_its_caller(is_kernel, verdict):
    keys = (
        f"{FRAME}stack: [{{ id: 0, type: spill-slot, size: 4 }}]\n"
        f"machineFunctionInfo: {{ isEntryFunction: {is_kernel} }}\n"
    )
    body = (
        "$sgpr0 = S_XOR_SAVEEXEC_B32 -1, implicit-def $exec, implicit-def $scc, implicit $exec; {};"
        " $exec_lo = S_MOV_B32 $sgpr0; S_SETPC_B64_return undef $sgpr30_sgpr31"
    )
    load = "$vgpr0 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 0, 0, implicit $exec :: (load (s32) from %stack.0)"
    assert judged(body.format(load), body.format(""), triple=AMDGPU, keys=keys).verdict == verdict


def test_the_end_of_a_live_range_is_no_effect():
    body = f"| KILL $x1 | STRXui $x2, $x3, 0 :: (volatile store (s64)) | {RETURN}"
    assert exchanged(body).verdict == "proved"


# Each exchange changes nothing with the first word at its {}, and is wrong with the second.
HARMLESS = {
    "TEST and CMP": (f"{GIVEN} | TEST32rr $edi, $edi, {FLAGS} | CMP32ri $edi, {{}}, {FLAGS} | {SET.format(4)}", "0", "1", X86),
    "CMP and SUB": (
        f"{GIVEN}; $ecx = MOV32rr $edi | {CMP} | $ecx = SUB32rr $ecx, {{}}, {FLAGS} | {SET.format(4)}", "$esi", "$edx", X86,
    ),
    "TST and CMP": (
        "liveins: $r0, $r1 | TSTrr $r0, $r0, 14, $noreg, implicit-def $cpsr | CMPri $r0, {}, 14, $noreg, implicit-def $cpsr |"
        " $r1 = MOVi 1, 0, $cpsr, $noreg; BX_RET 14, $noreg, implicit $r1",
        "0", "14", ARM,
    ),
    "carry across INC": (f"{GIVEN} | {CMP} | {INC} | {SET}", "2", "4", X86),
    "overflow across ANDS": (f"liveins: $r0, $r1, $r2, $r3 | {ARM_CMP.format(0)} | {ANDS} | {ARM_SET}", "6", "0", ARM),
    "descriptor of a buffer": (f"| {BUFFER} | SI_RETURN implicit $vgpr0".format("%ir.p", "{0}"), "8", "5", AMDGPU),
    "half of a split store": (
        "| STRi12 $r3, $r0, 0, 14, $noreg :: (store ({}) | $r1 = LDRi12 $r2, 0, 14, $noreg :: (load (s32) from %ir.p + 4) |"
        " BX_RET 14, $noreg, implicit $r1",
        "s64) into %ir.p", "s32) into %ir.p + 4", ARM,
    ),
    "halves of a pair": (
        "liveins: $d4, $d5 | $d0 = VMOVD $d4, 14, $noreg | {} = VMOVD $d5, 14, $noreg, implicit-def $q0 |"
        " BX_RET 14, $noreg, implicit $d0",
        "$d1", "$d0", ARM,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", HARMLESS)
def test_an_exchange_is_wrong_only_where_the_machine_shows_it(name):
    body, good, bad, triple = HARMLESS[name]
    assert exchanged(body.format(good), triple=triple).verdict in ("undecided", "proved")
    assert exchanged(body.format(bad), triple=triple).verdict == "wrong"


@pytest.mark.parametrize(
    ("offset", "is_proved"), [(0, True), (1, False), (200, False), (450, False), (451, True)]
)
def test_a_load_passes_a_long_run_of_stores_only_if_it_lies_outside_them(offset, is_proved):
    stores = "; ".join(f"STRXui $x1, $x2, {place} :: (store (s64))" for place in range(1, 451))
    load = f"$x0 = LDRXui $x2, {offset} :: (load (s64))"
    assert (exchanged(f"| {stores} | {load} | {RETURN}").verdict == "proved") == is_proved


def test_numbers_and_offsets_are_read_as_llc_reads_them():
    instruction = parse_instruction("%01 = LDRXui %00, 1 :: (load (s64) from %stack.0.kept+8)")
    assert [register.name for register in instruction.registers] == ["%1", "%0"]
    assert instruction.memory[0].offset == 8


@pytest.mark.parametrize(
    ("opcode", "operands", "verdict"),
    [("VADDSS", "%0, %1", "proved"), ("VADDSS", "%1, %0", "proved"), ("VSUBSS", "%1, %0", "undecided")],
)
def test_a_constant_may_be_split_off_an_operation_that_commutes(opcode, operands, verdict):
    address, memory = "$rip, 1, $noreg, %const.0, $noreg", ":: (load (s32) from constant-pool)"
    body = "%0:fr32 = COPY $xmm0; {}; $xmm0 = COPY %2; RET64 $xmm0"
    before = body.format(f"%2:fr32 = nofpexcept {opcode}rm %0, {address}, implicit $mxcsr {memory}")
    after = body.format(
        f"%1:fr32 = VMOVSSrm_alt {address} {memory}; %2:fr32 = {opcode}rr {operands}, implicit $mxcsr"
    )
    assert judged(before, after, triple=X86, keys=POOL).verdict == verdict
