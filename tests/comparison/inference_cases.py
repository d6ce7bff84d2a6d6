"""Modules that gain attributes, in the notation of `module_texts`. The verdict on the first function counts."""

_DECLARED = """
@g = global i32 0
@fixed = constant i32 7
@slot = global ptr null
declare void @any(ptr)
declare void @calm(ptr) nounwind willreturn nofree nosync norecurse
declare void @foreign() nocallback
declare void @lend(ptr captures(none))
declare void @peek(ptr captures(none)) memory(argmem: read)
declare void @poke(ptr captures(none) writeonly)
declare void @set(ptr initializes((0, 4)))
declare void @roam() nounwind memory(read, argmem: none, inaccessiblemem: none)
declare void @show() nounwind memory(inaccessiblemem: write)
declare void @vote() convergent nounwind memory(none)
declare ptr @find(ptr) nounwind memory(argmem: read)
declare i64 @hash(ptr) nounwind memory(none)
declare ptr @same(ptr returned captures(none)) memory(none)
declare ptr @give()
declare noalias ptr @malloc(i64)
declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1) nosync nounwind memory(argmem: write)
declare void @llvm.assume(i1) nounwind willreturn nofree nosync nocallback memory(inaccessiblemem: write)
declare i32 @personality(...)
"""
VOID, READ, WRITE = "ret void", "%v = load i32, ptr %p", "store i32 1, ptr %p"
KEEP, SPIN = "store ptr %p, ptr @slot", "br label %h; h: br i1 %c, label %h, label %e; e: ret void"
CATCH = "to label %e unwind label %l; l: %x = landingpad {ptr, i32} catch ptr @g; br label %e; e: "
PEEK = "%v = call i32 %q() nounwind willreturn memory(read, inaccessiblemem: none)"
FOUR = "initializes((0, 4))"
PURE = "mustprogress nofree norecurse nosync nounwind willreturn memory(none)"


def function(body, own="", of_p="", result="void", name="f", leading=""):
    header = f"define {leading} {result} @{name}(ptr {of_p} %p, ptr %q, i1 noundef %c) {own}"
    return f"{header} personality ptr @personality {{;{body};}};"


def module(*parts):
    return "".join(parts) + _DECLARED


def gains(attributes, body, kept=""):
    return module(
        function(body if "ret " in body or "resume" in body else f"{body}; {VOID}", f"{kept} «{attributes}»")
    )


def p_gains(attribute, body, result="void", kept=""):
    body = body if "ret " in body else f"{body}; {VOID}"
    return module(function(body, of_p=f"{kept} «{attribute}»", result=result))


def result_gains(attribute, body, result="ptr", own=""):
    return module(function(body, own, result=f"«{attribute}» {result}"))


def calls(name, convention=""):
    return f"call {convention} void @{name}(ptr %p, ptr %q, i1 %c); {VOID}"


def callee_gains(attributes, body=VOID, leading="", rest=""):
    return module(function(calls("k")), function(body, f"«{attributes}»", name="k", leading=leading), rest)


def each_other(attributes):
    return module(function(calls("k"), f"«{attributes}»"), function(calls("f"), f"«{attributes}»", name="k"))


def becomes_fast(caller=None, rest="", linkage="internal", own=""):
    callee = function(VOID, own, name="k", leading=f"{linkage} «fastcc»")
    return module(function(caller or calls("k", "«fastcc»")), callee, rest)


def memset(count, is_volatile="false"):
    return f"call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 {count}, i1 {is_volatile})"


BORNE_OUT = {
    "all attributes of a function that does nothing": gains(PURE, VOID),
    "all attributes of a callee that does nothing": callee_gains(PURE),
    "a local and a constant are no memory": gains(PURE, "%s = alloca i32; %v = load i32, ptr @fixed; store i32 %v, ptr %s"),
    "an intrinsic that only computes": gains(PURE, "%v = call i32 @llvm.bswap.i32(i32 1)"),
    "an assumption with a bundle": gains("nounwind", 'call void @llvm.assume(i1 true) ["nonnull"(ptr %p)]'),
    "the attributes of a callee": gains("nounwind willreturn nofree nosync norecurse", "call void @calm(ptr %p)"),
    "a callee that never calls back": gains("norecurse", "call void @foreign()"),
    "less memory than before": module(function(f"{READ}; {VOID}", "‹memory(read)› «memory(argmem: read)»")),
    "a callee that only reads its argument": gains("memory(argmem: read)", "call void @peek(ptr %p)"),
    "hidden memory that is not the target's": gains("memory(readwrite, target_mem0: none)", "call void @show()"),
    "a loop that has to end": gains("willreturn", SPIN, kept="mustprogress"),
    "progress of a function that comes back": gains("mustprogress", "call void @any(ptr %p)", kept="willreturn"),
    "a function that never returns": module(function("unreachable", "«noreturn»")),
    "safety attributes of functions that call each other": each_other("nounwind nofree nosync memory(none)"),
    "a pointer that is only read": p_gains("readonly captures(none)", READ),
    "a pointer that is only written": p_gains(f"writeonly nocapture {FOUR}", WRITE),
    "a pointer that is unused": p_gains("readnone", VOID, kept="‹readonly›"),
    "a pointer that is tested": p_gains("captures(address_is_null)", "%t = icmp eq ptr %p, null"),
    "a pointer that is returned": p_gains("returned readnone captures(ret: address, provenance)", "ret ptr %p", "ptr"),
    "a pointer that is searched": p_gains("readonly", "%o = call ptr @find(ptr %p); %v = load i8, ptr %o"),
    "a pointer that is copied for a callee": p_gains("readonly captures(none)", "call void @any(ptr byval(i32) %p)"),
    "bytes that are written on both paths": p_gains(FOUR, f"br i1 %c, label %a, label %b; a: {memset(4)}; {VOID}; b: call void @set(ptr %p); {VOID}"),
    "a defined result": result_gains("noundef range(i32 0, 2)", "%v = zext i1 %c to i32; ret i32 %v", "i32"),
    "a result that is a variable": result_gains("nonnull", "ret ptr @g"),
    "a result that is fresh or null": result_gains("noalias", "%m = call ptr @malloc(i64 4); store i8 0, ptr %m; %o = select i1 %c, ptr %m, ptr null; ret ptr %o"),
    "a fast convention for a local function": becomes_fast(),
}  # fmt: skip

NOT_BORNE_OUT = {
    # The definition
    "a callee that the linker may replace": callee_gains("nounwind", leading="linkonce_odr"),
    "a callee that the loader may replace": callee_gains("nounwind", rest='!llvm.module.flags = !{!0};!0 = !{i32 1, !"SemanticInterposition", i32 1};'),
    "a callee that is only declared": module(function(calls("k")), "declare void @k(ptr, ptr, i1) «nounwind»;"),
    "a callee that is not understood": callee_gains("norecurse", f"%v = frobnicate i32 1; {VOID}"),
    "a callee with a prologue": module(function(calls("k")), function(VOID, "«nosync» prologue i8 144", name="k")),
    "a naked function": module(function("unreachable", "naked", of_p="«readnone»")),
    "an argument that each call destroys": gains("memory(none)", VOID).replace("ptr %q", "ptr inalloca(i32) %q"),
    "assembly": p_gains("readnone", 'call void asm sideeffect "", ""()'),
    "a bundle": p_gains("captures(none)", 'call void @foreign() ["deopt"()]'),
    "an attribute without an argument": gains("speculatable", VOID),
    "an attribute of a parameter without an argument": p_gains("noalias", VOID),
    "an attribute of a result without an argument": result_gains("dereferenceable(4)", "ret ptr %p"),
    "a callee that leans on a false attribute": module(function(calls("k")), function(calls("m"), "«nounwind»", name="k"), function(f"call void @any(ptr %p); {VOID}", "«nounwind»", name="m")),
    "a callee that leans on a declaration": module(function(calls("k")), function(calls("m"), "«nounwind»", name="k"), "declare void @m(ptr, ptr, i1) «nounwind»;"),
    "an earlier attribute that is not understood": module(function(calls("k")), function(VOID, "‹memory(what)› «speculatable nounwind»", name="k")),
    # Control
    "nounwind with a call": gains("nounwind", "call void @any(ptr %p)"),
    "nounwind with a resume": gains("nounwind", "resume {ptr, i32} zeroinitializer"),
    "nounwind with a pad that catches one type": gains("nounwind", f"invoke void @any(ptr %p) {CATCH}{VOID}"),
    "nofree with a call": gains("nofree", "call void @any(ptr %p)"),
    "nosync with a call": gains("nosync", "call void @any(ptr %p)"),
    "nosync with a fence": gains("nosync", "fence seq_cst"),
    "nosync with a volatile fill": gains("nosync", memset(4, "true")),
    "norecurse with a speculatable call": module(function(f"call void @k(); {VOID}", "«norecurse»"), "declare void @k() speculatable nounwind willreturn memory(none);"),
    "nosync with a convergent intrinsic": module(function(f"call void @llvm.amdgcn.s.barrier(); {VOID}", "«nosync»"), "declare void @llvm.amdgcn.s.barrier() convergent nounwind willreturn memory(none);"),
    "noreturn with a return": gains("noreturn", VOID),
    "willreturn with a loop": gains("willreturn", SPIN),
    "willreturn with a loop of two blocks": gains("willreturn", "br label %h; h: br label %k; k: br i1 %c, label %h, label %e; e: ret void"),
    "willreturn with a call": gains("willreturn", "call void @any(ptr %p)"),
    "willreturn with a volatile store": gains("willreturn", "store volatile i32 1, ptr %p"),
    "willreturn and mustprogress that lean on each other": gains("willreturn mustprogress", SPIN),
    "willreturn with progress by calls that come back": gains("willreturn", SPIN.replace("h: ", "h: call void @calm(ptr %p); "), kept="mustprogress"),
    "willreturn with progress for ever": gains("willreturn", SPIN.replace("h: ", "h: call void @show(); "), kept="mustprogress"),
    "willreturn with votes for ever": gains("willreturn", SPIN.replace("h: ", "h: call void @vote(); "), kept="mustprogress"),
    "willreturn with a callee that need not progress": gains("willreturn", "call void @roam()", kept="mustprogress"),
    "willreturn of a function that calls itself": gains("willreturn", calls("f")),
    "willreturn of functions that call each other": each_other("willreturn"),
    "norecurse of functions that call each other": each_other("norecurse"),
    "norecurse with a call": gains("norecurse", "call void @any(ptr %p)"),
    "norecurse with a call through a pointer": gains("norecurse", "call void %p()"),
    "norecurse with nocallback on a definition": module(function(calls("k"), "«norecurse»"), function(calls("f"), "nocallback", name="k")),
    # Memory
    "no memory with a load": gains("memory(none)", READ),
    "reads only, with a store": gains("memory(read)", WRITE),
    "reads only, with a volatile load": gains("memory(read, inaccessiblemem: readwrite)", "%v = load volatile i32, ptr %p"),
    "arguments only, with a variable": gains("memory(argmem: read)", "%v = load i32, ptr @g"),
    "arguments only, with a loaded pointer": gains("memory(argmem: read)", "%o = load ptr, ptr %p; %v = load i32, ptr %o"),
    "arguments only, with null": gains("memory(argmem: read)", "%v = load i32, ptr getelementptr (i8, ptr null, i64 8)", kept="null_pointer_is_valid"),
    "no arguments, with one that was stored": gains("memory(readwrite, argmem: none)", f"{KEEP}; %o = load ptr, ptr @slot; store i32 1, ptr %o"),
    "no arguments, with one that a callee finds": gains("memory(readwrite, argmem: none)", f"{KEEP}; call void @roam()"),
    "no arguments, with a noalias one": gains("memory(none)", READ).replace("(ptr  %p", "(ptr noalias %p"),
    "no memory with a vector of pointers": gains("memory(none)", "%w = insertelement <1 x ptr> poison, ptr %p, i32 0; call void %q(<1 x ptr> %w) memory(argmem: read)"),
    "no variables with operator new": module(function(f"%m = call ptr @_Znwm(i64 4); {VOID}", "«memory(inaccessiblemem: readwrite, errnomem: write)»"), "declare noalias ptr @_Znwm(i64);"),
    "no state of the target, with a call": gains("memory(readwrite, target_mem0: none)", "call void @any(ptr %p)"),
    "hidden memory only, with the state of the target": gains("memory(inaccessiblemem: write)", "call void %p() memory(target_mem0: write)"),
    "a lost right to the state of the target": gains("", "call void %p()", kept="memory(inaccessiblemem: write‹, target_mem0: write›)"),
    "a callee's lost right to the state of the target": module(function(calls("k")), "declare void @k(ptr, ptr, i1) memory(inaccessiblemem: write‹, target_mem0: write›);"),
    "a read that passes a write of the state of the target": module(function(f"‹{PEEK};›call void %p() nounwind willreturn memory(target_mem0: write);«{PEEK};»ret i32 %v", result="i32")),
    # Parameters
    "readonly with a store": p_gains("readonly", WRITE),
    "readonly with a store through a phi": p_gains("readonly", "br label %h; h: %o = phi ptr [%q, %0], [%p, %h]; store i32 1, ptr %o; br i1 %c, label %h, label %e; e: ret void"),
    "readonly with a copy in memory": p_gains("readonly", f"{KEEP}; call void @any(ptr null)"),
    "readonly with a callee that writes": p_gains("readonly", "call void @poke(ptr %p)"),
    "readonly with a callee that keeps it": p_gains("readonly", "call void @any(ptr readonly %p)"),
    "readonly with a calm callee that keeps it": p_gains("readonly", "call void @calm(ptr readonly %p)"),
    "readonly with what a search finds": p_gains("readonly", "%o = call ptr @find(ptr %p); store i8 0, ptr %o"),
    "readonly with a callee that returns it": p_gains("readonly", "%o = call ptr @same(ptr %p); store i8 0, ptr %o"),
    "readonly with a callee that throws it": p_gains("readonly", "call void @any(ptr %p) memory(read)"),
    "readonly with a number for it": p_gains("readonly", "%v = call i64 @hash(ptr %p); %o = inttoptr i64 %v to ptr; store i8 0, ptr %o"),
    "readonly with a mask": p_gains("readonly", "%o = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 -1); store i8 0, ptr %o"),
    "readonly with another address space": p_gains("readonly", "%o = addrspacecast ptr %p to ptr addrspace(1); store i8 0, ptr addrspace(1) %o"),
    "writeonly with a load": p_gains("writeonly", READ),
    "writeonly with a callee that reads": p_gains("writeonly", "call void @peek(ptr %p)"),
    "writeonly with a copy for a callee": p_gains("writeonly", "call void @poke(ptr byval(i32) %p)"),
    "readnone with a load": p_gains("readnone", READ),
    "readnone with a store": p_gains("readnone", WRITE),
    "readnone with a call of it": p_gains("readnone", "call void %p()"),
    "nocapture with a store of it": p_gains("nocapture", KEEP),
    "nocapture with a return": p_gains("nocapture", "ret ptr %p", "ptr"),
    "nocapture with a test": p_gains("captures(none)", "%t = icmp eq ptr %p, null; ret i1 %t", "i1"),
    "nocapture with a volatile load": p_gains("nocapture", "%v = load volatile i32, ptr %p"),
    "nocapture with a volatile fill": p_gains("nocapture", memset(4, "true")),
    "nocapture with a callee that only reads": p_gains("nocapture", "%o = call ptr @find(ptr %p); %v = load i8, ptr %o; ret i8 %v", "i8"),
    "nocapture with an assumption": p_gains("nocapture", 'call void @llvm.assume(i1 true) ["align"(ptr %p, i64 4)]'),
    "a capture that is not understood": p_gains("captures(what)", VOID),
    "only nullness, with another pointer": p_gains("captures(address_is_null)", "%t = icmp eq ptr %p, %q; ret i1 %t", "i1"),
    "only nullness, with an order": p_gains("captures(address_is_null)", "%t = icmp slt ptr %p, null; ret i1 %t", "i1"),
    "only nullness, with a sign": p_gains("captures(address_is_null)", "%t = icmp samesign eq ptr %p, null; ret i1 %t", "i1"),
    "only nullness, with an offset": p_gains("captures(address_is_null)", "%o = getelementptr i8, ptr %p, i64 -8; %t = icmp eq ptr %o, null; ret i1 %t", "i1"),
    "only nullness, with an offset for a callee": p_gains("captures(address_is_null)", "%o = getelementptr i8, ptr %p, i64 -8; call void %q(ptr captures(address_is_null) %o)"),
    "returned with another result": p_gains("returned", "ret ptr %q", "ptr"),
    "returned of a copy": p_gains("returned", "ret ptr %p", "ptr", kept="byval(i32)"),
    "initializes of a copy": p_gains(FOUR, WRITE, kept="byval(i32)"),
    "initializes below the pointer": p_gains("initializes((-4, 4))", WRITE),
    "initializes far beyond the pointer": p_gains("initializes((0, 4), (99999, 100000))", WRITE),
    "initializes with too short a store": p_gains(FOUR, "store i16 1, ptr %p"),
    "initializes with a store beside it": p_gains(FOUR, "%o = getelementptr i8, ptr %p, i64 1; store i32 1, ptr %o"),
    "initializes with a store at an index": p_gains(FOUR, "%o = getelementptr i32, ptr %p, i1 %c; store i32 1, ptr %o"),
    "initializes with a store through a choice": p_gains(FOUR, "%o = select i1 %c, ptr %p, ptr %q; store i32 1, ptr %o"),
    "initializes with a fill of any length": p_gains(FOUR, f"%k = zext i1 %c to i64; {memset('%k')}"),
    "initializes on one path": p_gains(FOUR, f"br i1 %c, label %a, label %e; a: {WRITE}; br label %e; e: {VOID}"),
    "initializes after a load": p_gains(FOUR, f"{READ}; {WRITE}"),
    "initializes after a load at an index": p_gains(FOUR, f"%o = getelementptr i32, ptr %p, i1 %c; %v = load i8, ptr %o; {WRITE}"),
    "initializes after a volatile store": p_gains(FOUR, f"store volatile i32 1, ptr %p; {WRITE}"),
    "initializes after a call": p_gains(FOUR, f"call void @lend(ptr %p); {WRITE}"),
    "initializes after it got out": p_gains("initializes((8, 12))", f"{KEEP}; call void @any(ptr null); %o = getelementptr i8, ptr %p, i64 8; store i32 1, ptr %o"),
    "initializes by a callee that may throw": p_gains(FOUR, f"invoke void @set(ptr %p) {CATCH}{VOID}"),
    "initializes by a callee at an index": p_gains(FOUR, "%o = getelementptr i32, ptr %p, i1 %c; call void @set(ptr %o)"),
    "initializes by a callee that gets a copy": p_gains(FOUR, "call void @set(ptr byval(i32) %p)"),
    "initializes by a callee that gets it twice": p_gains(FOUR, f"call void %q(ptr {FOUR} %p, ptr %p)"),
    # Results
    "noundef on any result": result_gains("noundef", "ret ptr %p"),
    "noundef on a result that may break its flag": result_gains("noundef", "ret ptr null", "nonnull ptr"),
    "nonnull on any result": result_gains("nonnull", "ret ptr %p"),
    "noalias on a parameter that is returned": result_gains("noalias", "ret ptr %p"),
    "noalias on what any call gives": result_gains("noalias", "%m = call ptr @give(); ret ptr %m"),
    "noalias on what has been kept": result_gains("noalias", "%m = call ptr @malloc(i64 4); store ptr %m, ptr @slot; ret ptr %m"),
    "noalias on null where that is valid": result_gains("noalias", "%o = getelementptr i8, ptr null, i64 8; ret ptr %o", own="null_pointer_is_valid"),
    "noalias on null in another address space": result_gains("noalias", "ret ptr addrspace(1) null", "ptr addrspace(1)"),
    # Conventions
    "a fast convention for an exported function": becomes_fast(linkage=""),
    "a fast convention that a call lacks": becomes_fast(calls("k")),
    "a fast convention for a function in a table": becomes_fast(rest="@table = global ptr @k;"),
    "a fast convention for a function that gets out": becomes_fast(f"call void @any(ptr @k); {calls('k', '«fastcc»')}"),
    "a fast convention for a function with a second name": module(function(VOID, name="k", leading="internal «fastcc»"), function(f"call void no_cfi @k(ptr %p, ptr %q, i1 %c); {VOID}")),
    "a fast convention for a naked function": becomes_fast(own="naked"),
    "a fast convention for a variadic function": module(function(f"call «fastcc» void (...) @k(); {VOID}"), "define internal «fastcc» void @k(...) {;ret void;};"),
}  # fmt: skip
