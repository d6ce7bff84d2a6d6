"""For each kind of witness in LLVM's own rule files, a function that has it."""

from tests.kit.llvm_placements import function

TAIL = "%r = musttail call ptr @next(i1 %c)"
CLEANUP = "a: try out p | out: done | p: %p1 = cleanuppad within none []; "
CATCH = "a: try out s | out: done | s: %s1 = catchswitch within none [label %h] unwind to caller | "
ASM = '%j = callbr i32 asm "", "=r,!i"() to label %out [label %l]'
LANDING = "%v = call i32 @llvm.callbr.landingpad.i32(i32 %j)"
KILL = "a: callbr void @llvm.amdgcn.kill(i1 %c) to label %out [label %k] | out: done | k: "
SAFEPOINT = (
    "invoke token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, "
    'ptr elementtype(void ()) @g, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) null) ] '
)
RELOCATE = (
    "p: %l = landingpad token cleanup; "
    "%m = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %l, i32 0, i32 0); done"
)
RETAIN = "%o = call ptr @llvm.objc.retain(ptr null)"
GC = 'gc "statepoint-example"'

# Each with a twin that is valid, and differs as little as it can.
PAIRS = {
    "after_musttail": (
        f"a: {TAIL}; %x = add i32 1, 1; ret ptr %r",
        f"a: %x = add i32 1, 1; {TAIL}; ret ptr %r",
    ),
    "musttail_goes_on": (
        f"a: {TAIL}; go b | b: ret ptr %r",
        f"a: done | b: {TAIL}; %q = bitcast ptr %r to ptr; ret ptr %q",
    ),
    "musttail_result_lost": (f"a: {TAIL}; ret ptr null", f"a: {TAIL}; ret ptr poison"),
    "off_the_edge": (
        "a: if b j | b: %r = invoke ptr @next(i1 %c) to label %j unwind label %p | j: ret ptr %r | p: land; done",
        "a: go b | b: %r = invoke ptr @next(i1 %c) to label %j unwind label %p | j: ret ptr %r | p: land; done",
    ),
    "miscounted_edges": (
        "a: if b b | b: %p = phi i32 [0, %a]; done",
        "a: if b b | b: %p = phi i32 [0, %a], [0, %a]; done",
    ),
    "addressed_entry": (
        "a: go b | b: ret ptr blockaddress(@f, %a)",
        "a: go b | b: ret ptr blockaddress(@f, %b)",
    ),
    "late_asm_landing": (
        f"a: {ASM} | out: done | l: call void @g(); {LANDING}; done",
        f"a: {ASM} | out: done | l: {LANDING}; call void @g(); done",
    ),
    "stray_asm_landing": (
        f"a: {ASM} | out: go l | l: {LANDING}; done",
        f"a: {ASM} | out: done | l: {LANDING}; go out",
    ),
    "after_kill": (KILL + "call void @g(); unreachable", KILL + "unreachable"),
    "outside_entry": (
        "a: go b | b: %v = alloca i32; call void (...) @llvm.localescape(ptr %v); done",
        "a: %v = alloca i32; call void (...) @llvm.localescape(ptr %v); go b | b: done",
    ),
    "late_pad": (
        "a: try b p | b: done | p: call void @g(); land; done",
        "a: try b p | b: done | p: land; done",
    ),
    "entry_pad": ("a: land; done", "a: done | dead: land; done"),
    "missing_pad": ("a: try b p | b: done | p: done", "a: try b p | b: done | p: land; go b"),
    "plain_edge_to_pad": (
        "a: try b p | b: go p | p: land; done",
        "a: try b p | b: try d p | d: done | p: land; done",
    ),
    "wrong_pad": (
        CLEANUP + "cleanupret from %p1 unwind label %q | q: land; done",
        CLEANUP + "cleanupret from %p1 unwind label %q | q: %q1 = cleanuppad within none []; unreachable",
    ),
    "foreign_handler": (
        CATCH + "h: %h1 = cleanuppad within none []; unreachable",
        CATCH + "h: %h1 = catchpad within %s1 []; unreachable",
    ),
    "shared_safepoint_pad": (
        f"a: %x = {SAFEPOINT} to label %b unwind label %p | b: %y = {SAFEPOINT} to label %d unwind label %p | d: done | {RELOCATE}",
        f"a: %x = {SAFEPOINT} to label %b unwind label %p | b: done | {RELOCATE}",
    ),
    "enters_two_pads": (
        CLEANUP + "try n q | n: unreachable | q: %q1 = cleanuppad within %p1 []; unreachable",
        CLEANUP + "try n q in %p1 | n: unreachable | q: %q1 = cleanuppad within %p1 []; unreachable",
    ),
    "catches_itself": (
        CLEANUP + "cleanupret from %p1 unwind label %p",
        CLEANUP + "cleanupret from %p1 unwind to caller",
    ),
    "cleanup_not_left": (
        CLEANUP + "cleanupret from %p1 unwind label %q | q: %q1 = cleanuppad within %p1 []; unreachable",
        CLEANUP + "cleanupret from %p1 unwind label %q | q: %q1 = cleanuppad within none []; unreachable",
    ),
    "two_unwind_targets": (
        CLEANUP
        + "try n q in %p1 | n: cleanupret from %p1 unwind to caller | q: %q1 = cleanuppad within none []; unreachable",
        CLEANUP
        + "try n q in %p1 | n: cleanupret from %p1 unwind label %q | q: %q1 = cleanuppad within none []; unreachable",
    ),
    "pads_in_a_ring": (
        CLEANUP
        + "cleanupret from %p1 unwind label %q | q: %q1 = cleanuppad within none []; cleanupret from %q1 unwind label %p",
        CLEANUP
        + "cleanupret from %p1 unwind label %q | q: %q1 = cleanuppad within none []; cleanupret from %q1 unwind to caller",
    ),
    "unnamed_funclet": (
        CATCH + f"h: %h1 = catchpad within %s1 []; {RETAIN}; catchret from %h1 to label %r | r: done",
        CATCH + f"h: %h1 = catchpad within %s1 []; catchret from %h1 to label %r | r: {RETAIN}; done",
    ),
    "late_token": (
        "a: %n = make anchor; %e = make entry; done",
        "a: %e = make entry; %n = make anchor; done",
    ),
    "outer_token": (
        "a: %e = make entry; go h | h: sync %e; if h z | z: done",
        "a: %e = make entry; go h | h: %l = make loop %e; sync %l; if h z | z: sync %e; done",
    ),
    "token_below_header": (
        "a: %e = make entry; go h | h: go b | b: %l = make loop %e; if h z | z: done",
        "a: %e = make entry; go h | h: %l = make loop %e; go b | b: if h z | z: done",
    ),
    "token_bypassed": (
        "a: %e = make entry; if h b | h: %l = make loop %e; go b | b: if h z | z: done",
        "a: %e = make entry; if h z | h: %l = make loop %e; go b | b: if h z | z: done",
    ),
    "tokens_overlap": (
        "a: %e = make entry; %n = make anchor; if b z | b: sync %e; go z | z: sync %n; done",
        "a: %e = make entry; %n = make anchor; if b z | b: sync %n; go z | z: sync %e; done",
    ),
}
BAD, GOOD = (
    {kind: function(pair[side], GC * ("safepoint" in kind)) for kind, pair in PAIRS.items()}
    for side in (0, 1)
)
RECORD_BEFORE_PHI = function(
    "a: go b | b: #dbg_value(i1 %c, !{}, !DIExpression(), !{}); %p = phi i32 [0, %a]; done"
)
