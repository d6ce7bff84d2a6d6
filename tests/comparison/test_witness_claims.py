"""What a module says or shows of its functions and variables is no part of the input that a witness may choose."""

import re

import pytest

import declsched
from tests.kit.outside import compile_glsl

CONSTRUCTORS = "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]"
LIFTED = "+INSTRUCTION; br i1 %c, label %then, label %else; then:; -INSTRUCTION; ret i32 %v; else:; ret i32 0"
OVERWRITTEN = "-store i32 1, ptr %p; CALL; store i32 2, ptr %p; ret i32 0"
CHANGED = "-ret i32 1; +ret i32 2"
REGROUPED = """define float @f() {; e:; br label %h; h:; %i = phi i32 [0, %e], [%j, %h]; %s = phi float [1.0, %e], [%t, %h]
-%a = fadd float %s, 0x3F50004000000000; -%t = fadd float %a, 0x3F50004000000000; +%t = fadd float %s, 0x3F60004000000000
%j = add i32 %i, 1; %c = icmp ult i32 %j, 2; br i1 %c, label %h, label %x, !llvm.loop !0; x:; ret float %t; }
!0 = distinct !{!0, !1}; !1 = !{!"llvm.loop.vectorize.HINT ?}"""
PRINTING = r'''declare i32 @printf(ptr, ...); declare i32 @putchar(i32)
@whole = constant [5 x i8] c"a\0Abc\00"; @start = constant [4 x i8] c"a\0Ab\00"'''


def lifted(instruction):
    return LIFTED.replace("INSTRUCTION", instruction)


def overwritten(call):
    return OVERWRITTEN.replace("CALL", call)


def written_through_copy(callee):
    """`h` leaves a copy of its first pointer behind its second, or returns one. The later version ignores it."""
    return f"""define ptr @h(ptr ? %p, ptr %s) {{; {callee}; }}
    define i32 @f() {{; %p = alloca i32; %s = alloca ptr; -%r = call ptr @h(ptr %p, ptr %s); -store i32 1, ptr %p
    -%o = load ptr, ptr %s; -%t = icmp eq ptr %r, null; -%c = select i1 %t, ptr %o, ptr %r; -store i32 2, ptr %c
    -%v = load i32, ptr %p; -ret i32 %v; +ret i32 1; }}"""


# A module with a gap, `?`. Then what makes the change in `f` right if it fills the gap, and what makes it wrong.
# `;` ends a line. A line that begins with `-` is in the earlier version only, and with `+` in the later.
CASES = {
    "a constructor": (
        """?; @g = internal global i32 0; define internal void @start() {; store i32 5, ptr @g; ret void; }
        define i32 @f() {; %v = load i32, ptr @g; -ret i32 %v; +ret i32 5; }""",
        CONSTRUCTORS, "",
    ),
    "a move that the only caller allows": (
        """define internal i32 @f(ptr %p, ptr %q) {; -%v = load i32, ptr %p; store i32 77, ptr %q; +%v = load i32, ptr %p
        ret i32 %v; }; define i32 @caller(ptr %p) {; %own = alloca i32; %v = call i32 @f(ptr %p, ptr ?); ret i32 %v; }""",
        "%own", "%p",
    ),
    "a move that a variable allows": (
        f"@g = internal global i32 ?; define i32 @f(i1 %c) {{; %d = load i32, ptr @g; {lifted('%v = udiv i32 7, %d')}; }}",
        "3", "0",
    ),
    "a variable that is written before each read": (
        """@g = internal global i32 0; define void @f(i32 %x) {; -store i32 %x, ptr @g; ret void; }
        define i32 @reader(i32 %x) {; ?; %v = load i32, ptr @g; ret i32 %v; }""",
        "store i32 %x, ptr @g", "",
    ),
    "the size of an allocation": (
        f"""declare nonnull ptr @get(i64, i64) allocsize(0, 1); define i32 @f(i1 %c) {{; %p = call ptr @get(i64 2, i64 ?)
        {lifted("%v = load i32, ptr %p, align 1")}; }}""",
        "2", "1",
    ),
    "a tail call": (
        f"""declare void @take(ptr); declare void @g(); define i32 @f() {{; %p = alloca i32; call void @take(ptr %p)
        {overwritten("? call void @g()")}; }}""",
        "tail", "",
    ),
    "a tail call of a function of the module": (
        """define i32 @g(ptr %p) {; %v = load i32, ptr %p; ret i32 %v; }
        define i32 @f() {; %p = alloca i32; -store i32 1, ptr %p; %v = ? call i32 @g(ptr %p); ret i32 %v; }""",
        "tail", "",
    ),
    "a pointer that is kept only in the result": (
        f"""declare ptr @take(ptr ?); declare void @g(); define i32 @f() {{; %p = alloca i32; %r = call ptr @take(ptr %p)
        {overwritten("call void @g()")}; }}""",
        "captures(ret: address, provenance)", "",
    ),
    "a pointer that a function of the module only lends": (
        f"""declare void @take(ptr); declare void @g(); define void @h(ptr ? %p) {{; call void @take(ptr %p); ret void; }}
        define i32 @f() {{; %p = alloca i32; call void @h(ptr %p); {overwritten("call void @g()")}; }}""",
        "nocapture", "",
    ),
    "a copy that a callee leaves on its caller's stack": (
        written_through_copy("store ptr %p, ptr %s; ret ptr null"),
        "captures(none)", "",
    ),
    "a copy that a callee leaves by way of its own stack": (
        written_through_copy(
            "%k = alloca ptr; store ptr %p, ptr %k; call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %k, i64 8, i1 false); ret ptr null"
        ),
        "nocapture", "",
    ),
    "a copy that may only be returned": (
        written_through_copy("store ptr %p, ptr %s; ret ptr null"),
        "captures(ret: address, provenance)", "captures(address, provenance, ret: none)",
    ),
    "a copy that may not be returned": (
        written_through_copy("ret ptr %p"),
        "captures(address, provenance, ret: none)", "captures(ret: address, provenance)",
    ),
    "a copy that may only be read through": (
        written_through_copy("store ptr %p, ptr %s; ret ptr null"),
        "captures(address, read_provenance)", "captures(address, provenance)",
    ),
    "addresses that a callee claims not to compare": (
        """define i1 @h(ptr ? %p, ptr %q) {; %t = icmp eq ptr %p, %q; ret i1 %t; }; define i1 @f() {; %p = alloca i32
        %q = alloca i32; -%v = call i1 @h(ptr %p, ptr %q); +%v = call i1 @h(ptr %q, ptr %q); ret i1 %v; }""",
        "captures(none)", "captures(address)",
    ),
    "a number that a callee claims to return": (
        """define i32 @h(i32 ? %x) {; ret i32 7; }
        define i32 @f(i32 %x) {; %v = call i32 @h(i32 %x); -ret i32 %v; +ret i32 %x; }""",
        "returned", "",
    ),
    "a pointer that a callee claims to return": (
        """define ptr @h(ptr ? %p) {; %o = getelementptr i8, ptr %p, i64 1; ret ptr %o; }
        define ptr @f(ptr %p) {; %v = call ptr @h(ptr %p); -ret ptr %v; +ret ptr %p; }""",
        "returned", "",
    ),
    "a volatile store that claims not to synchronise": (
        "define i32 @f(ptr %p) ? {; store volatile i32 1, ptr %p; -ret i32 1; +ret i32 2; }",
        "nosync", "",
    ),
    "a volatile store that claims to initialize": (
        "define i32 @f(ptr ? %p) {; store volatile i32 1, ptr %p; -ret i32 1; +ret i32 2; }",
        "initializes((0, 4))", "",
    ),
    "a pointer that is passed on to be written": (
        f"""declare void @take(ptr); define void @h(ptr ? %p) {{; call void @take(ptr %p); ret void; }}
        define i32 @f() {{; %p = alloca i32; {overwritten("call void @h(ptr %p)")}; }}""",
        "writeonly nocapture", "",
    ),
    "bytes that a callee claims to initialize": (
        """define i32 @g(ptr initializes((?)) %p) {; %v = load i32, ptr %p; store i64 3, ptr %p; ret i32 %v; }
        define i32 @f() {; %p = alloca i64; -store i32 1, ptr %p; %v = call i32 @g(ptr %p); ret i32 %v; }""",
        "0, 8", "4, 8",
    ),
    "bytes that the function itself claims to initialize": (
        """define i32 @f(ptr initializes((?)) %p) {; %v = load i32, ptr %p; store i64 3, ptr %p; -ret i32 %v
        +ret i32 5; }""",
        "0, 8", "4, 8",
    ),
    "bytes that are there for the function to initialize": (
        "define void @f(ptr ? %p) {; +store i8 1, ptr %p; ret void; }",
        "initializes((0, 1))", "",
    ),
    "a narrow number that was stored as a wide one": (
        "define i20 @f(ptr %p) {; store ? 5, ptr %p; %v = load i20, ptr %p; -ret i20 %v; +ret i20 7; }",
        "i32", "i20",
    ),
    "a load of no bytes": (
        "define void @f(ptr noundef %p) {; +%v = load ?, ptr %p, align 1; ret void; }",
        "{}", "i8",
    ),
    "a constant that the loader may not replace": (
        """@c = constant i32 7; !llvm.module.flags = !{!0}; !0 = !{i32 1, !"SemanticInterposition", i32 ?}
        define i32 @f() {; -%v = load i32, ptr @c; -ret i32 %v; +ret i32 7; }""",
        "0", "1",
    ),
    "a pool that claims to allocate": (
        """define ? ptr @get(ptr %pool) {; %p = load ptr, ptr %pool; ret ptr %p; }
        define void @f(ptr %pool) {; %p = call ptr @get(ptr %pool); -store i32 77, ptr %p; ret void; }""",
        "noalias", "",
    ),
    "an allocator that keeps what it gives": (
        """@last = global ptr null; declare ptr @malloc(i64); define noalias ptr @get() {; %p = call ptr @malloc(i64 4); ?
        ret ptr %p; }; define ptr @f() {; %p = call ptr @get(); -store i32 77, ptr %p; +store i32 1, ptr %p; ret ptr %p; }""",
        "store ptr %p, ptr @last", "",
    ),
    "an allocator without effects": (
        "declare noalias ptr @g() ? nounwind willreturn; define void @f() {; -%v = call ptr @g(); ret void; }",
        "memory(none)", "",
    ),
    "an address that leads far": (
        """target datalayout = "p:32:32"; define i1 @f(ptr nonnull %p, ptr nonnull %q) {; %a = ptrtoint ptr %p to i32
        %b = ptrtoint ptr %q to i32; %d = sub i32 %b, %a; %r = getelementptr i8, ptr %p, i32 ?; %v = icmp eq ptr %r, %q
        -ret i1 %v; +ret i1 true; }""",
        "%d", "4",
    ),
    "memory that an exception leaves dead": (
        f"declare void @g() memory(none); define i32 @f(ptr ? %p) {{; {overwritten('call void @g()')}; }}",
        "dead_on_unwind", "",
    ),
    "another calling convention": (
        "define ? i32 @g() {; ret i32 1; }; define i32 @f() {; %v = call i32 @g(); -ret i32 %v; +ret i32 2; }",
        "fastcc", "",
    ),
    "a call that does not return": (
        """declare void @g() ?; define i32 @f(i32 %x) {; %m = mul i32 %x, %x; call void @g()
        -ret i32 %m; +ret i32 -1; }""",
        "noreturn", "",
    ),
    "a function that claims not to recur": (
        """define i32 @f(i1 %c) ? {; br i1 %c, label %then, label %else; then:; %v = call i32 @f(i1 false); -ret i32 %v
        +ret i32 2; else:; ret i32 1; }""",
        "norecurse", "",
    ),
    "a callee that claims to be defined anywhere": (
        f"""define i32 @g(ptr %p) ? nounwind willreturn memory(argmem: read) {{; %v = load i32, ptr %p; ret i32 %v; }}
        define i32 @f(i1 %c, ptr %p) {{; {lifted("%v = call i32 @g(ptr %p)")}; }}""",
        "speculatable", "",
    ),
    "a wait where progress is promised": (
        "declare i32 @g() nounwind memory(none); define i32 @f() ? {; -%v = call i32 @g(); ret i32 0; }",
        "mustprogress", "",
    ),
    "poison that is copied with its neighbours": (
        """declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1); define void @f(ptr %p, ptr noalias %q) {
        %o = add nsw i32 2147483647, 1; -store i32 ?, ptr %q; +store i32 %o, ptr %q
        -call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 false); +%v = load i64, ptr %q, align 1
        +store i64 %v, ptr %p, align 1; ret void; }""",
        "%o", "0",
    ),
    "an exchange that may always fail": (
        """define i1 @f(ptr %p) {; store i32 0, ptr %p; -%x = cmpxchg ? ptr %p, i32 0, i32 1 monotonic monotonic
        -%v = extractvalue {i32, i1} %x, 1; -ret i1 %v; +ret i1 false; }""",
        "weak", "",
    ),
    "an exchange that releases nothing if it fails": (
        """define void @f() {; store i32 0, ptr @lock; -store i32 1, ptr @g
        %x = cmpxchg ptr @lock, i32 ?, i32 1 release monotonic; +store i32 1, ptr @g; ret void; }
        @lock = global i32 0; @g = global i32 0""",
        "7", "0",
    ),
    "two fences made one": (
        """define i32 @f(ptr %p) {; fence acquire; -fence acquire; %v = load i32, ptr %p; ?; ret i32 %v; }""",
        "", "+fence acquire",
    ),
    "a fence that is added": (
        "define void @f(ptr %p) {; +fence release; store i32 1, ptr %p; ?fence release; ret void; }",
        "", "-",
    ),
    "a callee that claims not to synchronize": (
        """define void @g() ? {; fence release; ret void; }
        define void @f(ptr %p) {; -store i32 1, ptr %p; call void @g(); +store i32 1, ptr %p; ret void; }""",
        "nosync", "",
    ),
    "a plain load of what is invariant": (
        """declare void @g(); !0 = !{}; define i32 @f(ptr %p, ptr noalias %q) {; %i = load i32, ptr ?, !invariant.load !0
        +%v = load i32, ptr %p; call void @g(); -%v = load i32, ptr %p; ret i32 %v; }""",
        "%p", "%q",
    ),
    "a store to what a later load calls invariant": (
        """define i32 @f(ptr %p, ptr %q) {; +%v = load i32, ptr %p; store i32 77, ptr %q
        -%v = load i32, ptr %p; %i = load i32, ptr %p ?; ret i32 %v; }; !0 = !{}""",
        ", !invariant.load !0", "",
    ),
    "a list of callees": (
        """declare void @g(); !0 = !{ptr @g}; define void @f(ptr %p) {; -call void %p() ?; +call void @g(); ret void; }""",
        ", !callees !0", "",
    ),
    "the sign of a zero": (
        """define float @f(float %x) "no-signed-zeros-fp-math"="?" {; %z = fmul float %x, -0.0; -ret float %z
        +ret float 0.0; }""",
        "true", "false",
    ),
    "a reciprocal": (
        """define float @f(float %x) "unsafe-fp-math"="true" {; -%v = fdiv float %x, 3.0; +%v = fmul float %x, ?
        ret float %v; }""",
        "0x3FD5555560000000", "0.25",
    ),
    "a NaN that is claimed not to occur": (
        """define i32 @f() "no-nans-fp-math"="?" {; %n = bitcast i32 -1 to float; %v = bitcast float %n to i32
        -ret i32 %v; +ret i32 0; }""",
        "true", "false",
    ),
    "an attribute that is not known": (
        "define i32 @f() ? {; -ret i32 1; +ret i32 2; }",
        '"returns"="anything"', 'uwtable sspstrong "frame-pointer"="all" "no-trapping-math"="true" "no-builtins"',
    ),
    "a parameter that is passed by reference": (
        f"define i32 @f(i1 %c, ptr ? %p) {{; {lifted('%v = load i32, ptr %p, align 1')}; }}",
        "byref(i32)", "inreg",
    ),
    "an index that is claimed not to be read": (
        """declare i32 @llvm.amdgcn.workitem.id.x(); define i32 @f() "amdgpu-no-workitem-id-?" {
        -%v = call i32 @llvm.amdgcn.workitem.id.x(); -ret i32 %v; +ret i32 -1; }""",
        "x", "y",
    ),
    "an allocation that may fail": (
        """declare ptr @malloc(i64); define i32 @f() {; -%p = call ptr @malloc(i64 4); -%q = call ptr @malloc(i64 4)
        -%a = icmp eq ptr %p, null; -%b = icmp eq ptr %q, null; -%s = select i1 %b, i32 2, i32 1
        -%v = select i1 %a, i32 %s, i32 0; -ret i32 %v; +ret i32 ?; }""",
        "2", "3",
    ),
    "text that is printed in two parts": (
        f"""{PRINTING}; define void @f() {{; -call i32 (ptr, ...) @printf(ptr @whole)
        +call i32 (ptr, ...) @printf(ptr @start); +call i32 @putchar(i32 ?); ret void; }}""",
        "99", "100",
    ),
    "a run that is given up within a line": (
        f"""{PRINTING}; declare i32 @atoi(ptr); define void @f() {{
        -call i32 (ptr, ...) @printf(ptr @whole); +call i32 (ptr, ...) @printf(ptr @start); +?
        +call i32 @atoi(ptr @start); +call i32 @putchar(i32 99); ret void; }}""",
        "", "call i32 @putchar(i32 100)",
    ),
    "calls that write different state of a target": (
        """declare void @a() nounwind willreturn memory(?: write)
        declare void @b() nounwind willreturn memory(inaccessiblemem: write)
        define void @f() {; -call void @a(); call void @b(); +call void @a(); ret void; }""",
        "target_mem0", "inaccessiblemem",
    ),
    "an object that may lie just beyond another": (
        """define i1 @f() {; %a = alloca i32; %b = alloca i32; %e = getelementptr i8, ptr %a, i64 ?
        %c = icmp eq ptr %e, %b; -ret i1 %c; +ret i1 true; }""",
        "4", "3",
    ),
    "a step from null that does not wrap": (
        """@g = global i8 0; define ptr @f() {; -%e = getelementptr i8, ptr ?, i64 -1
        +%e = getelementptr nuw i8, ptr ?, i64 -1; ret ptr %e; }""",
        "null", "@g",
    ),
    "a constant that is claimed to be writable": (
        f"""@k = ? i32 4; declare void @take(ptr) nounwind willreturn
        define i32 @f() {{; call void @take(ptr writable dereferenceable(4) @k); {CHANGED}; }}""",
        "constant", "global",
    ),
    "calls that cannot see each other": (
        """declare void @a() nounwind willreturn nosync memory(inaccessiblemem: readwrite)
        declare void @b() nounwind willreturn nosync memory(readwrite, inaccessiblemem: ?)
        define void @f() {; -call void @a(); call void @b(); +call void @a(); ret void; }""",
        "none", "read",
    ),
    "a call that cannot see a volatile access": (
        """declare void @b() nounwind ? nosync memory(readwrite, inaccessiblemem: none)
        define void @f(ptr noalias %p) {; -call void @b(); %v = load volatile i32, ptr %p; +call void @b(); ret void; }""",
        "willreturn", "",
    ),
    "the alignment of a local": (
        f"define i32 @f() {{; %a = alloca i64, align ?; store i64 0, ptr %a, align 8; {CHANGED}; }}", "4", "8",
    ),
    "the alignment of a local that is written after a call": (
        f"""declare void @take(ptr); define i32 @f() {{; %a = alloca i64, align ?; call void @take(ptr %a)
        store i8 0, ptr %a; store i64 0, ptr %a, align 8; {CHANGED}; }}""",
        "4", "8",
    ),
    "the alignment of a local of any size": (
        f"define i32 @f(i8 %n) {{; %a = alloca i64, i8 %n, align ?; store i64 0, ptr %a, align 8; {CHANGED}; }}",
        "4", "8",
    ),
    "the alignment of a copy": (
        f"define i32 @f(ptr byval(i64) align ? %a) {{; store i64 0, ptr %a, align 8; {CHANGED}; }}", "4", "8",
    ),
    "the alignment of a variable": (
        f"@g = ?; define i32 @f() {{; store i64 0, ptr @g, align 8; {CHANGED}; }}",
        "global i64 0, align 4", "global i64 0",
    ),
    "a variable that another module may align further": (
        f"@g = ?, align 4; define i32 @f() {{; store i64 0, ptr @g, align 8; {CHANGED}; }}",
        "internal global i64 0", "external global i64",
    ),
    "a variable that only the later version aligns": (
        f"""-@g = global i64 0, align ?; +@g = global i64 0, align 16
        define i32 @f() {{; store i64 0, ptr @g, align 8; {CHANGED}; }}""",
        "4", "8",
    ),
    "the alignment of an argument": (
        f"""declare void @take(ptr align 2); define i32 @f() {{; %a = alloca i64, align ?
        call void @take(ptr noundef align 8 %a); {CHANGED}; }}""",
        "4", "8",
    ),
    "the alignment of a loaded pointer": (
        f"""define i32 @f() {{; %a = alloca i64, align ?; %s = alloca ptr; store ptr %a, ptr %s
        %b = load ptr, ptr %s, !align !0; store i8 0, ptr %b; {CHANGED}; }}; !0 = !{{i64 8}}""",
        "4", "8",
    ),
    "the alignment of an atomic update": (
        f"""define i32 @f() {{; %a = alloca i64, align 8; %b = getelementptr i8, ptr %a, i64 ?
        %v = atomicrmw xchg ptr %b, i32 0 monotonic, align 4; {CHANGED}; }}""",
        "1", "4",
    ),
    "a declared reader that claims to be defined anywhere": (
        f"""declare i32 @g(ptr) ? nounwind willreturn memory(argmem: read)
        define i32 @f(i1 %c, ptr %p) {{; {lifted("%v = call i32 @g(ptr %p)")}; }}""",
        "speculatable", "",
    ),
    "a declared callee that claims only to compute": (
        f"declare i32 @g(i32) ?; define i32 @f(i1 %c, i32 %x) {{; {lifted('%v = call i32 @g(i32 %x)')}; }}",
        "speculatable", "",
    ),
    "a wide load of which one part races": (
        """define i32 @f(ptr align 8 dereferenceable(8) %p) {; %q = getelementptr i8, ptr %p, i64 4; -%a = load i32, ptr %p
        +%w = load <2 x i32>, ptr %p; +%a = extractelement <2 x i32> %w, i32 0; +%early = load i32, ptr %q; fence acquire
        %b = load i32, ptr %q; store i32 %a, ptr %p; -ret i32 %b; +ret i32 ?; }""",
        "%b", "%early",
    ),
    "a store on entry to what is writable": (
        """define i32 @f(ptr ? align 4 dereferenceable(4) %p) {; +%v = load i32, ptr %p; +store i32 %v, ptr %p
        fence acquire; store i32 1, ptr %p; ret i32 0; }""",
        "writable", "",
    ),
    "a sum in a loop that has to be vectorized": (REGROUPED.replace("HINT", 'enable", i1'), "true", "false"),
    "a sum in a loop with a vector width": (REGROUPED.replace("HINT", 'width", i32'), "4", "1"),
    "a whole quotient by way of a reciprocal": (
        "define float @f() {; -%v = fdiv ? float 41.0, 41.0; +%v = fmul float 41.0, 0x3F98F9C180000000; ret float %v; }",
        "arcp", "",
    ),
    "a callee that claims to make no poison": (
        """define i1 @g() ? {; ret i1 poison; }
        define i1 @f(i1 %c) {; %v = call i1 @g(); -%r = select i1 %c, i1 %v, i1 false; +%r = and i1 %c, %v; ret i1 %r; }""",
        "nocreateundeforpoison", "",
    ),
    "more alignment than lies between the objects of a run": (
        """target datalayout = "p:32:32"; @g = global i32 0, align ?
        define i32 @f() {; -%i = ptrtoint ptr @g to i32; -%v = and i32 %i, 4194303; -ret i32 %v; +ret i32 0; }""",
        "4194304", "4",
    ),
    "a whole quotient whose constants are joined": (
        """define float @f() {; -%q = fdiv ? float 41.0, 41.0; -%v = fmul ? float %q, 2.0
        +%v = fmul float 41.0, 0x3FA8F9C180000000; ret float %v; }""",
        "reassoc", "",
    ),
    "a call within a callee that claims to be defined anywhere": (
        f"""declare i32 @h(i32) nounwind willreturn memory(none)
        define i32 @g(i32 %x) ? {{; %v = call i32 @h(i32 %x); ret i32 %v; }}
        define i32 @f(i1 %c, i32 %x) {{; {lifted("%v = call i32 @g(i32 %x)")}; }}""",
        "speculatable", "",
    ),
}  # fmt: skip


def verdict(module):
    lines = [line.strip() for line in re.split("[;\n]", module)]
    before, after = (
        "\n".join(line.removeprefix(own) for line in lines if not line.startswith(other)).encode()
        for own, other in ("-+", "+-")
    )
    return next(found.verdict for found in declsched.compare(before, after).functions if found.name == "f")


@pytest.mark.parametrize("name", CASES)
def test_only_the_wrong_change_has_a_witness(name):
    module, right, wrong = CASES[name]
    assert verdict(module.replace("?", right)) in ("proved", "undecided")
    assert verdict(module.replace("?", wrong)) == "wrong"


@pytest.mark.parametrize("later", ["", "+CALL"], ids=["dropped", "sunk"])
def test_a_strict_call_keeps_its_place_among_those_that_may_change_the_rounding(later):
    module = f"""declare float @root(float) nounwind willreturn memory(none); declare void @set_rounding()
    define float @f(float %x) ? {{; -CALL; call void @set_rounding() ?; {later}; ret float {"%v" if later else "%x"}; }}"""
    module = module.replace("CALL", "%v = call float @root(float %x) ?")
    assert verdict(module.replace("?", "strictfp")) == "undecided"
    assert verdict(module.replace("?", "")) == "proved"


SHADER = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint cells[]; };
void main() { uint id = gl_LocalInvocationIndex; BODY }"""
# What the invocations did, then a right and a wrong way to share it out anew.
SHARED_WORK = {
    "stores": ("cells[id] = id;", "cells[3 - id] = 3 - id;", "cells[3 - id] = id;"),
    "atomics": (
        "atomicAdd(cells[0], id);",
        "if (id == 0) atomicAdd(cells[0], 6);",
        "if (id == 0) atomicAdd(cells[0], 5);",
    ),
}


@pytest.mark.parametrize("name", SHARED_WORK)
def test_an_invocation_may_do_the_work_of_another(name, tmp_path):
    before, right, wrong = (
        compile_glsl(SHADER.replace("BODY", body), tmp_path) for body in SHARED_WORK[name]
    )
    assert [found.verdict for found in declsched.compare(before, right).functions] == ["undecided"]
    assert [found.verdict for found in declsched.compare(before, wrong).functions] == ["wrong"]
