"""The lifting of Machine IR fails closed: a change to any token is seen, unless the token is known to mean nothing."""

import re

import declsched

# What stands between « and » is on the list of formats/mir/ignored.py.
FILE = """--- |
  target triple = "x86_64-linux-gnu"
  @a = global i32 1
  @b = global i32 2
  declare void @g()
  define void @f(ptr %p, ptr %q) {
    %x = load i32, ptr %p, !tbaa !0
    ret void
  }
  !0 = !{!1, !1, i64 0}
  !1 = !{!"int", !2, i64 0}
  !2 = !{!"root"}
...
---
name: f
«alignment: 16»
exposesReturnsTwice: false
hasWinCFI: false
liveins:
  - { reg: '$rdi' }
frameInfo: { stackSize: 8, hasCalls: true, isCalleeSavedInfoValid: true }
fixedStack:
  - { id: 0, offset: 8, size: 8, alignment: 8, isImmutable: true }
stack:
  - { id: 0, type: spill-slot, offset: 16, size: 4, alignment: 4, callee-saved-register: '$rbx' }
constants:
  - { id: 0, value: 'i32 7', alignment: 4 }
jumpTable:
  kind: block-address
  entries:
    - { id: 0, blocks: [ '%bb.2', '%bb.3' ] }
body: |
  bb.0:
    «liveins: $rdi, $rsi, $rbx»
    frame-setup PUSH64r $rbx, implicit-def $rsp, implicit $rsp
    CFI_INSTRUCTION def_cfa_offset 16
    $ebx = MOV32rm $rdi, 1, $noreg, 4, $noreg :: (load (s32) from %ir.p + 4, align 8, !tbaa !0)
    $ebx = ADD32rm $ebx, $rip, 1, $noreg, %const.0, $noreg, implicit-def «dead» $eflags :: (load (s32) from constant-pool)
    MOV32mr $rip, 1, $noreg, @a + 4, $noreg, $ebx :: (volatile store (s32) into @a)
    MOV32mr $rsp, 1, $noreg, 12, $noreg, $ebx :: (store (s32) into %stack.0)
    $rcx = MOV64rm $rsp, 1, $noreg, 16, $noreg :: (load (s64) from %fixed-stack.0)
    CMP64ri32 $rcx, 1, implicit-def $eflags
    JCC_1 %bb.3, 7, implicit $eflags
  bb.1:
    successors: %bb.2, %bb.3
    JMP64m $noreg, 8, $rsi, %jump-table.0, $noreg :: (load (s64) from jump-table)
  bb.2 «(align 16)»:
    CALL64pcrel32 target-flags(x86-plt) @g, csr_64, implicit $rsp, implicit $rdi, implicit-def $rsp
    $ebx = INC32r $ebx, implicit-def $eflags
  bb.3:
    $eax = MOV32rr «killed» $ebx
    $rbx = POP64r implicit-def $rsp, implicit $rsp
    RET64 $eax
...
"""
OTHERS = {
    "true": "false", "false": "true", "i32": "i64", "s32": "s16", "s64": "s32", "@a": "@b", "@g": "@f", "%ir.p": "%ir.q",
    "%p": "%q", "global": "constant", "int": "long", "$rdi": "$rsi", "$rsi": "$rdi", "$rbx": "$rbp", "$ebx": "$ecx",
    "$rcx": "$rdx", "$eax": "$edx", "$rsp": "$rbp", "$rip": "$rdi", "$noreg": "$rsi", "$eflags": "$df", "volatile": "",
    "frame-setup": "", "x86-plt": "x86-gotpcrel", "csr_64": "csr_noregs", "spill-slot": "default", "load": "volatile load",
    "store": "load store", "%stack.0": "%fixed-stack.0", "%fixed-stack.0": "%stack.0", "constant-pool": "got",
    "jump-table": "got", "block-address": "inline", "%bb.2": "%bb.3", "%bb.3": "%bb.2", "implicit": "implicit undef",
    "implicit-def": "implicit", "%const.0": "%const.0 + 4", "def_cfa_offset": "adjust_cfa_offset", "!0": "!1",
    "ADD32rm": "SUB32rm", "INC32r": "DEC32r", "MOV32rm": "MOVZX32rm16", "CMP64ri32": "TEST64ri32", "MOV32rr": "MOV32rr_REV",
    "MOV32mr": "MOVNTImr", "RET64": "IRET64",
}  # fmt: skip
TOKEN = re.compile(r"«[^»]*»|[-\w$%@!.]+")


def verdicts(before, after):
    plain = [text.replace("«", "").replace("»", "").encode() for text in (before, after)]
    try:
        return {str(function.verdict) for function in declsched.compare(*plain).functions}
    except declsched.InputError:
        return {"refused"}


def test_a_change_to_any_token_is_seen():
    unseen, judged = [], 0
    for token in TOKEN.finditer(FILE):
        other = str(int(token[0]) * 2 or 1) if token[0].isdecimal() else OTHERS.get(token[0])
        if other is not None:
            found = verdicts(FILE, FILE[: token.start()] + other + FILE[token.end() :])
            judged += found != {"refused"}
            if found == {"unchanged"}:
                unseen.append(FILE[FILE.rfind("\n", 0, token.start()) : token.end()].strip())
    assert unseen == [] and judged > 120


def test_what_means_nothing_may_go():
    assert verdicts(FILE, re.sub("«[^»]*»", "", FILE)) == {"unchanged"}
