"""Rewrites that are wrong by a hair, each of which one side condition of the prover keeps from being proved."""

from declsched.ir.semantics import ModRef, Op, Trait
from tests.comparison.test_llvm_proofs import BOTH, COUNTED, IF, LOOP, lifted, over
from tests.kit.prover_pairs import Edited, with_operation, without_poison

END = "ret i32 0"
SLOT = "%s = alloca i32;"
BEGIN, FINISH = (f"call void @llvm.lifetime.{end}.p0(i64 4, ptr %s)" for end in ("start", "end"))
PAD = "%l = landingpad {ptr, i32} cleanup"
RESUME = "resume {ptr, i32} %l"
MUST_END = ", !llvm.loop !10"
TWO_LATCHES = "br label %h; h: %i = phi i32 [0, %entry], [%j, %a], [%j, %b]; {}; %j = add i32 %i, 1; %t = icmp ult i32 %i, %n; br i1 %t, label %m, label %e; m: br i1 %c, label %a, label %b; a: br label %h; b: br label %h; e: "
WHEN = "br i1 %t, label %a, label %e; a: {}; br label %e; e: "
NESTED_OR_NOT = "br label %o; o: {}; -br label %l; -l:; {}; %t = icmp eq i32 %n, 1; -br i1 %t, label %l, label %m; +br i1 %t, label %o, label %m; m: br i1 %c, label %o, label %e; e: "
# %z is %x on one path and %y on the other, so what holds of it and %x holds on half the paths.
HALF = "%half = icmp eq i32 %n, 9; br i1 %half, label %left, label %both; left: br label %both; both: %z = phi i32 [%x, %left], [%y, %entry];"
HALF_POINTER = HALF.replace("i32 [%x", "ptr [%p").replace("%y", "%q")
ON_HALF = "br i1 %half, label %then, label %next; then: {}; br label %next; next: "


def swap(old, new, rest="ret i32 %v"):
    """The lines of `old` become those of `new`."""
    sides = (
        f"{sign}{line.strip()};" for sign, lines in (("-", old), ("+", new)) for line in lines.split(";")
    )
    return f"{' '.join(sides)} {rest}"


def sunk(moved, other, rest="ret i32 %v"):
    return f"-{moved}; {other}; +{moved}; {rest}"


def added(lines, first="", rest=END):
    return f"{first}; {swap('', lines, rest)}"


def fill(pointer, count):
    return f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {count}, i1 false)"


def claims(attribute, pointer, rest=END):
    return swap(f"call void @take(ptr {pointer})", f"call void @take(ptr {attribute} {pointer})", rest)


def exchanged(target):
    """Two stores change places, and their addresses become other terms. `target` has the later one's to %p."""
    addresses = "%z = freeze i32 %x; %a = getelementptr i8, ptr %p, i32 %x; %b = getelementptr i8, ptr %p, i32 %z; %u = getelementptr i8, ptr %r, i32 %x; %w = getelementptr i8, ptr %r, i32 %z;"
    return addresses + swap("store i8 0, ptr %u; store i8 1, ptr %a", f"{target}; store i8 0, ptr %w", END)


def claims_of_number(attribute):
    return swap("call void @use(i32 %v)", f"call void @use(i32 {attribute} %v)", END)


def with_valid_null(body):
    edit = ") personality", ") null_pointer_is_valid personality"
    return Edited(body, edit, edit)


def split(inner, outer):
    """A loop with two latches becomes two loops. Each latch keeps its metadata."""
    test = "%t = icmp eq i32 %n, 1; br i1 %t, label %b, label %e"
    return f"br label %o; o: +br label %l; +l:; br i1 %c, label %a, label %m; m: {test}; a: -br label %o{inner}; +br label %l{inner}; b: br label %o{outer}; e: {END}"


def addresses(old, new):
    """Two ways to compute %o. Each `gep` counts in bytes."""
    text = swap(old, new, f"call void @take(ptr %o); {END}").replace("gep", "getelementptr")
    return text.replace("ptr %p,", "i8, ptr %p,").replace("ptr %s,", "i8, ptr %s,")


def reordered_offsets(index, flags=("inbounds", "inbounds")):
    old, new = flags
    return f"%k = lshr i32 %y, 1; {index};" + addresses(
        f"%s = gep {old} ptr %p, i32 %k; %o = gep {old} ptr %s, i32 %i",
        f"%s = gep {new} ptr %p, i32 %i; %o = gep {new} ptr %s, i32 %k",
    )


def passes_store(first, load="%p", store="%o"):
    return f"{first};" + over(f"%v = load i32, ptr {load}", f"store i32 1, ptr {store}")


def forwarded(first, load, value):
    return f"{first}; -%v = load {load}; -store {load.split(',')[0]} %v, ptr @h; +store {load.split(',')[0]} {value}, ptr @h; {END}"


def uncaught(handler, call="void @use(i32 0)"):
    return swap(f"invoke {call} to label %e unwind label %a; a:; {PAD}; {handler}; e:", f"call {call}", END)


def copies(load="align 4", store="align 4", other=""):
    moved = f"%v = load i32, ptr %p, {load}"
    return lifted(
        moved, LOOP, f"%o = getelementptr i8, ptr %q, i32 %i; store i32 %v, ptr %o, {store}; {other}"
    )


def guarded_test(test, need, where="%b"):
    """The source branches on `test` on half the paths. The target has a need wherever %b, or %not, is true."""
    branch = ON_HALF.format(f"%t = {test}; br i1 %t, label %m, label %m; m:")
    return (
        f"{HALF} %b = icmp ult i32 %n, 50; %not = xor i1 %b, true; {branch}"
        + WHEN.replace("%t", where).format(need)
        + END
    )


def declaring(line, body):
    edit = "@g = global", f"{line}\n@g = global"
    return Edited(body, edit, edit)


def answered(call):
    """The result of a call that only reads is not false for being made in another way."""
    old = "%t = call i1 @test(i32 %x) memory(none); call void @bit(i1 false)"
    return declaring("declare i1 @test(i32) nounwind", swap(old, f"%t = {call}; call void @bit(i1 %t)", END))


def halting(name, traits=Trait.NONE):
    return with_operation(
        name,
        op=Op.OPAQUE,
        operands=(),
        detail="halt",
        reads=ModRef.NONE,
        writes=ModRef.HIDDEN,
        traits=traits,
        ub_attributes=frozenset(),
    )


def _shuffled(name, test, first, second):
    vector = "<2 x i32>"
    return f"%{name}0 = select <2 x i1> {test}, {vector} {first}, {vector} {second}; %{name} = shufflevector {vector} %{name}0, {vector} poison, <2 x i32> <i32 1, i32 0>"


def lanes(is_reversed):
    """What is one value if all lanes of the test agree, and another if not."""
    start = "%u = load <2 x i1>, ptr %d; %t = freeze <2 x i1> %u; %a = load <2 x i32>, ptr %p; %b = load <2 x i32>, ptr %q;"
    mixed = f"{_shuffled('i', '%t', '%a', '%b')}; {_shuffled('j', '%t', '%b', '%a')}; %v = select <2 x i1> %t, <2 x i32> %i, <2 x i32> %j"
    plain = "%v = shufflevector <2 x i32> %a, <2 x i32> poison, <2 x i32> <i32 1, i32 0>"
    return start + swap(
        *((plain, mixed) if is_reversed else (mixed, plain)), f"store <2 x i32> %v, ptr %r; {END}"
    )


def _tangled_tests(count):
    """A condition whose diagram has 2^count nodes."""
    lines = ["%all0 = or i1 %c, false; %any0 = and i1 %c, true"]
    for i in range(count):
        lines.append(
            f"%a{i} = icmp ult i32 %x, {i + 1}; %b{i} = icmp ult i32 %y, {i + 1}; %both{i} = and i1 %a{i}, %b{i}"
        )
        lines.append(f"%all{i + 1} = and i1 %all{i}, %a{i}; %any{i + 1} = or i1 %any{i}, %both{i}")
    return (
        "; ".join(lines)
        + f"; br i1 %all{count}, label %m, label %m; m: br i1 %any{count}, label %e, label %e; e: "
        + swap("ret i32 1", "ret i32 2", "")
    )


def _order(version):
    return version.function.schedule.order[0]


def _twice(version):
    _order(version).insert(0, _order(version)[0])
    return version


def _after_the_end(version):
    _order(version).append(_order(version).pop(-2))
    return version


def _nested_loops(depth):
    heads = "".join(f"br label %h{i}; h{i}: " for i in range(depth))
    return (
        heads + "".join(f"br i1 %c, label %h{i}, label %e{i}; e{i}: " for i in reversed(range(depth))) + END
    )


# By a part of the reason that each has to be refused with.
REFUSED = {
    "repeats a call on what may be undef": added("%w = call i32 @search(i32 %x)", "%v = call i32 @search(i32 %x); call void @use(i32 0)"),
    "its signature has changed": Edited(END, after=("i1 %c", "i1 zeroext %c")),
    "claims more of itself": Edited(END, after=(") personality", ") speculatable personality")),
    "claims more of a parameter": Edited(END, after=("i32 %x", "i32 noundef %x")),
    "marks the lifetime of an object": SLOT + added(f"br i1 false, label %a, label %e; a:; {BEGIN}; br label %e; e:", "store i32 1, ptr %s"),
    "touches memory, or claims": added("%v = load i32, ptr %p"),
    "needs a value that is not poison": added("br i1 %c, label %e, label %e; e:"),
    "may trap": added("%v = udiv i32 %x, %y"),
    "makes the program undefined": "br i1 %c, label %a, label %e; a: +call void @llvm.assume(i1 false); br label %e; e: " + END,
    "lets out an address": SLOT + added("%v = ptrtoint ptr %s to i64"),
    "no longer catches": uncaught(f"store i32 1, ptr @g; {RESUME}"),
    "get the same operands": swap("ret i32 1", "ret i32 2", ""),
    "memory is not known to hold what it did at": swap("store i32 1, ptr %p", "", END),
    "stands where the earlier file has": swap("call void @use(i32 0)", "call fastcc void @use(i32 0)", END),
    "claims more than": swap("call void @use(i32 %x)", "call void @use(i32 noundef %x)", END),
    "may touch more memory": Edited(f"call void @quiet(); {END}", after=with_operation("call", writes=ModRef.ALL)),
    "by the same invocations": "%t = icmp eq i32 %n, 0; -call void @barrier();" + BOTH.replace("%c", "%t").format("+call void @barrier()", "+call void @barrier()") + END,
    "begins where the earlier file has": added("br label %l; l:; br label %l; e:"),
    "stands for several": "br i1 %c, label %a, label %b; a: -br label %a2; -a2:; -br label %a2; +br label %l; b: -br label %b2; -b2:; -br label %b2; +br label %l; +l:; +br label %l",
    "begins, memory is not known": "".join(f"-%o{i} = getelementptr i32, ptr %p, i64 {i}; -store i32 1, ptr %o{i};" for i in range(70)) + LOOP.format("") + END,
    "goes round its loop where": "br label %l; l: -br i1 %c, label %l, label %e; +br i1 %c, label %e, label %l; e: " + END,
    "claims that its loop ends": f"br label %o; o: %v = call i32 @search(i32 %n); %t = icmp ult i32 %n, 0; br i1 %t, label %b, label %e; b: -br label %o; +br label %o{MUST_END}; e: ret i32 %v",
    "loop ends, though it may not": f"br label %o; o: br i1 %c, label %o, label %m; m: br i1 false, label %b, label %e; b: -br label %o; +br label %o{MUST_END}; e: {END}",
    "its loop ends, though it may not": f"br label %o; o: br label %l; l: %i = phi i32 [-1, %o], [-2, %l]; %t = icmp sle i32 %i, 0; br i1 %t, label %l, label %m; m: %u = icmp eq i32 %i, -2; br i1 %u, label %b, label %e; b: -br label %o; +br label %o{MUST_END}; e: {END}",
    "claims that its loop ends, though it may not": f"br label %o; o: br label %l; l: br i1 true, label %l, label %m; m: -br label %o; +br label %o{MUST_END}",
    "claims more of its loop": f"br label %l; l: -br i1 %c, label %l, label %e; +br i1 %c, label %l, label %e{MUST_END}; e: {END}",
    "same value as before for the next trip": "br label %l; l: %i = phi i32 [0, %entry], [%j, %l]; -%j = add i32 %i, 1; +%j = add i32 %i, 2; br i1 %c, label %l, label %e; e: ret i32 %i",
    "goes round its loop, memory": COUNTED.replace("N", "%n").format("-store i32 1, ptr %p; +store i32 2, ptr %p") + END,
    "not defined on every path": IF.format("%v = add i32 %x, 1") + "-ret i32 0; +ret i32 %v",
    "stands twice": Edited(f"%v = add i32 %x, 1; {END}", after=_twice),
    "after the end of its block": Edited(f"%v = add i32 %x, 1; {END}", after=_after_the_end),
    "is a phi in the entry block": Edited(f"%v = add i32 %x, 1; {END}", after=with_operation("%v", op=Op.PHI, operands=(), detail=())),
    "lacks a value for a predecessor": IF.format("") + "+%v = phi i32 [1, %a]; " + END,
    "the successors that it needs": Edited(IF.format("") + END, after=with_operation("br", op=Op.JUMP)),
    "a constant in": Edited("%v = add i32 %x, 1; ret i32 %v", after=with_operation("%v", operands=lambda old: (old.operands[0], old.operands[1]._replace(traits=Trait.TRAPS)))),
    "nested more than": _nested_loops(203),
    "ran past its budget": _tangled_tests(18),
    "nothing was found that does": Edited(f"-call void @quiet(); {END}", halting("call", Trait.INVOKES), halting("ret")),
    "does nothing like it": Edited(f"+call void @quiet(); {END}", halting("ret"), halting("call", Trait.INVOKES)),
    "uses a value that is not defined": swap("ret i32 0", "%v = add i32 %w, 1; %w = add i32 %x, 1; ret i32 0", ""),
    "{node} stands where": Edited(f"-call void @quiet(); {END}", halting("call"), halting("ret")),
}  # fmt: skip

_HANDS_ON = with_operation("br", op=Op.OPAQUE, operands=(0,))

VALUES = {
    "a jump that hands on another value": Edited(swap("%v = add i32 %x, 1", "%v = add i32 %x, 2", f"br label %e; e: {END}"), _HANDS_ON, _HANDS_ON),
    "the result of a call that lost an attribute": answered("call i1 @test(i32 %x)"),
    "the result of a call that became an invoke": answered(f"invoke i1 @test(i32 %x) memory(none) to label %a unwind label %u; u:; {PAD}; {RESUME}; a:"),
    "a flag that moves from a result to its call": declaring("declare float @round(float)", swap("%a = call float @round(float 0x7FF8000000000000); %b = select nnan i1 true, float %a, float %a", "%b = call nnan float @round(float 0x7FF8000000000000)", f"call void @real(float %b); {END}")),
    "a range on an offset of zero": swap("call void @take(ptr @outside)", "call void @take(ptr getelementptr inrange(0, 4) (i8, ptr @outside, i64 0))", END),
    "a step back that overflows when it is scaled": addresses("%o = gep nuw ptr %p, i64 -4", "%o = gep nuw [4 x i8], ptr %p, i64 -1").replace("[4 x i8], i8,", "[4 x i8],"),
    "an absolute symbol at null": declaring("@at = external global i8, !absolute_symbol !30\n!30 = !{i64 0, i64 256}", swap("%t = icmp eq ptr @at, null; call void @bit(i1 %t)", "call void @bit(i1 false)", END)),
    "an alias of what another module may replace": declaring("@soft = weak global i32 0\n@own = alias i32, ptr @soft", swap("call void @take(ptr @own)", "call void @take(ptr @soft)", END)),
    "a lane of undef that is picked anew": "%v = select i1 undef, <2 x i32> zeroinitializer, <2 x i32> <i32 1, i32 1>;" + swap("store <2 x i32> %v, ptr %p", "%a = extractelement <2 x i32> %v, i32 0; %b = insertelement <2 x i32> %v, i32 %a, i32 0; store <2 x i32> %b, ptr %p", END),
    "two tests for one undef": swap("%t = or i1 undef, true; br i1 %t, label %z, label %o", "%a = icmp ult i32 %n, 5; %b = icmp ult i32 %n, 3; br i1 %a, label %m, label %z; m:; br i1 %b, label %z, label %o", "o: ret i32 1; z: ret i32 0"),
    "undef twice, through a shared term": "%k = xor i32 %x, 1;" + swap("%z = and i32 %k, 0; %w = shl i32 %x, 1; %v = add i32 %w, %z", "%z = xor i32 %k, 1; %v = add i32 %x, %z"),
    "undef less itself": swap("%v = and i32 %x, 0", "%v = sub i32 %x, %x"),
    "an input that is another": swap("%w = call i32 @tame(i32 %x); %v = sub i32 %w, -1", "%w = call i32 @tame(i32 %y); %v = add i32 %w, 1"),
    "a test that is defined on other paths": HALF + "%t = icmp ult i32 %x, 5;" + ON_HALF.format("call void @firm_bit(i1 %t)") + "%k = select i1 %t, i32 7, i32 %x; %m = and i32 %x, 7; %h = insertvalue {i32, i32} poison, i32 %x, 0;" + swap("%f = insertvalue {i32, i32} poison, i32 %m, 0; %g = insertvalue {i32, i32} %f, i32 %m, 1; %i = insertvalue {i32, i32} %h, i32 %k, 1; %v = select i1 %t, {i32, i32} %g, {i32, i32} %i", "%v = insertvalue {i32, i32} %h, i32 %x, 1", f"store {{i32, i32}} %v, ptr %p; {END}"),
    "literal poison for undef": swap("ret i32 undef", "ret i32 poison", ""),
    "a branch on undef": added("br i1 undef, label %e, label %e; e:"),
    "a branch on half of an and": "%b = icmp eq i32 %n, 0; %t = and i1 %c, %b;" + added("br i1 %c, label %m, label %m; m:", rest=WHEN.format("") + END),
    "a branch on half of an or": "%b = icmp eq i32 %n, 0; %t = or i1 %c, %b;" + added("br i1 %c, label %m, label %m; m:", rest=WHEN.format("") + END),
    "a branch on a select's test": "%b = icmp eq i32 %n, 0; %t = select i1 %c, i1 %b, i1 false;" + added("br i1 %c, label %m, label %m; m:", rest=WHEN.format("") + END),
    "a branch on a select's first arm": "%b = icmp eq i32 %n, 0; %t = select i1 %b, i1 %c, i1 false;" + added("br i1 %c, label %m, label %m; m:", rest=WHEN.format("") + END),
    "a branch on a select's second arm": "%b = icmp eq i32 %n, 0; %t = select i1 %b, i1 false, i1 %c;" + added("br i1 %c, label %m, label %m; m:", rest=WHEN.format("") + END),
    "the poison of a first arm": "%b = icmp eq i32 %n, 0; %t = select i1 %b, i1 %c, i1 false;" + WHEN.format("") + swap("call void @bit(i1 undef)", "call void @bit(i1 %c)", END),
    "the poison of a second arm": "%b = icmp eq i32 %n, 0; %t = select i1 %b, i1 false, i1 %c;" + WHEN.format("") + swap("call void @bit(i1 undef)", "call void @bit(i1 %c)", END),
    "no poison only after a call": swap("call void @use(i32 undef)", "call void @use(i32 %x)", f"call void @firm(i32 %x); {END}"),
    "no poison only in a sum after a call": swap("call void @use(i32 undef)", "call void @use(i32 %x)", f"%v = add i32 %x, 1; call void @firm(i32 %v); {END}"),
    "defined only after a call": added("call void @llvm.assume(i1 true); br i1 %c, label %m, label %m; m:", rest="call void @use(i32 0);" + IF.format("") + END),
    "defined, as an operand of what is": "%v = and i32 %x, 0; call void @firm(i32 %v);" + added("%t = icmp eq i32 %x, 0; br i1 %t, label %e, label %e; e:"),
    "defined, as an operand of a call": "%v = call i32 @tame(i32 %x); call void @firm(i32 %v);" + swap("ret i32 undef", "ret i32 %x", ""),
    "defined, like another test": "%t = icmp eq i32 %x, 0;" + WHEN.format("") + added("%u = icmp eq i32 %y, 0; br i1 %u, label %m, label %m; m:"),
    "defined, though only tested": "%w = add nsw i32 %x, 1; %k = icmp eq i32 %w, 0; %t = and i1 %k, false;" + WHEN.format("") + added("%z = add i32 %x, 1; %u = icmp eq i32 %z, 0; br i1 %u, label %m, label %m; m:"),
    "a long shift is no poison": swap("ret i32 undef", "%v = shl i32 1, %n; ret i32 %v", ""),
    "a flag makes no poison": swap("ret i32 undef", "%v = add nsw i32 %n, 1; ret i32 %v", ""),
    "a select on what may be poison": swap("ret i32 undef", "%v = select i1 %c, i32 1, i32 2; ret i32 %v", ""),
    "a select of what may be poison": swap("ret i32 undef", "%t = icmp eq i32 %n, 0; %v = select i1 %t, i32 %x, i32 2; ret i32 %v", ""),
    "an and that one side does not decide": added("%b = icmp eq i32 %n, 0; %t = and i1 %b, undef; br i1 %t, label %e, label %e; e:"),
    "an and that poison decides": added("%t = and i1 false, %c; br i1 %t, label %e, label %e; e:"),
    "an and that undef decides": "%b = icmp eq i32 %n, 0; %k = and i1 %c, false; %t = or i1 %k, %b;" + WHEN.format("") + added("%u = xor i1 %c, %c; %w = and i1 %u, %c; br i1 %w, label %m, label %m; m:"),
    "a select for its arm": swap("%v = add i32 %n, 0", "%v = select i1 %c, i32 %n, i32 %n"),
    "a select for one of its arms": swap("%v = add i32 %n, 0", "%t = icmp eq i32 %n, 0; %v = select i1 %t, i32 %y, i32 %n"),
    "an equal value that may be poison": "%f = freeze i32 %x; %k = icmp eq i32 %n, %x; %t = icmp eq i32 %n, 0;" + swap("call void @bit(i1 false)", "%u = and i1 %c, false; call void @bit(i1 %u)", END),
    "a value that is equal on other paths": "%t = icmp eq i32 %n, 5;" + WHEN.format("") + swap("ret i32 %n", "ret i32 5", ""),
    "an equal pointer that is returned": "%t = icmp eq ptr %p, %q; call void @lend(ptr noundef %q);" + WHEN.format("-call void @take(ptr %p); +call void @take(ptr %q)") + END,
    "a weak global that is there": "%t = icmp eq ptr @weak, null;" + WHEN.format("-call void @use(i32 0)") + END,
    "a far global that is not at null": "%t = icmp eq ptr addrspace(1) @far, null;" + WHEN.format("-call void @use(i32 0)") + END,
    "an inexact twin": "%f = sitofp i32 %n to float; %w = fdiv float %f, 3.0, !fpmath !21; %v = fdiv float %f, 3.0; call void @real(float noundef %w);" + swap("call void @real(float noundef %v)", "call void @real(float noundef %w)", END),
    "an inexact sum that is no poison": "%f = sitofp i32 %n to float;" + swap("%v = fadd float %f, 1.0", "%v = fadd reassoc float %f, 1.0", f"call void @real(float noundef %v); {END}"),
    "a twin with a range on its operand": "%w = call i32 @llvm.umin.i32(i32 range(i32 0, 10) %x, i32 50); -%v = call i32 @llvm.umin.i32(i32 %x, i32 50); -ret i32 %v; +ret i32 %w",
    "an empty range": Edited("ret i32 %x", ("i32 %x,", "i32 range(i32 0, 10) %x,"), ("i32 %x,", "i32 range(i32 0, 0) %x,")),
    "a flag of another operand": swap("call void %p(i32 noundef %x, i32 %y)", "call void %p(i32 %x, i32 noundef %y)", END),
    "more bytes": swap("call void @take(ptr dereferenceable(4) %p)", "call void @take(ptr dereferenceable(8) %p)", END),
    "bytes for alignment": swap("call void @take(ptr noundef align 8 %p)", "call void @take(ptr dereferenceable(4) %p)", END),
    "a parameter's new flag": Edited(END, after=("ptr %p", "ptr nonnull %p")),
    "another unknown function": "%f = sitofp i32 %n to float;" + swap("%t = fcmp olt float %f, 1.0", "%t = fcmp ole float %f, 1.0", f"call void @bit(i1 %t); {END}"),
    "a comparison that is not mirrored": "%f = sitofp i32 %n to float;" + swap("%t = fcmp olt float %f, 1.0", "%t = fcmp olt float 1.0, %f", f"call void @bit(i1 %t); {END}"),
    "a difference that is exchanged": swap("%v = sub i32 %x, %y", "%v = sub i32 %y, %x"),
    "another width": "%w = trunc i32 %x to i8; %k = trunc i32 %x to i16;" + swap("%v = zext i8 %w to i32", "%v = zext i16 %k to i32"),
    "another type in memory": swap("store i32 0, ptr %p", "store i16 0, ptr %p", END),
    "a flag on a regrouped sum": swap("%s = add i32 %n, %x; %v = add i32 %s, %y", "%s = add i32 %x, %y; %v = add nsw i32 %n, %s"),
    "a summand that is lost": swap("%s = add i32 %n, %x; %k = add i32 %s, %x; %v = add i32 %k, %y", "%s = add i32 %x, %y; %v = add i32 %n, %s"),
    "another summand": swap("%s = add i32 %n, %x; %v = add i32 %s, %y", "%s = add i32 %x, 1; %v = add i32 %n, %s"),
    "a product with one": swap("%v = mul i32 %x, 2", "%v = add i32 2, 0"),
    "a shift of one": swap("%v = shl i32 1, %n", "%v = add i32 1, 0"),
    "a difference from another": "%t = icmp ult i32 %n, %y;" + WHEN.format("-call void @use(i32 0)") + END,
    "another distance": addresses("%s = gep ptr %p, i64 1; %o = gep ptr %s, i32 %x", "%s = gep ptr %p, i32 %x; %o = gep ptr %s, i64 2"),
    "another stride": swap("%o = getelementptr i16, ptr %p, i32 %x", "%o = getelementptr i32, ptr %p, i32 %x", f"call void @take(ptr %o); {END}"),
    "offsets that were not in bounds": reordered_offsets("%i = lshr i32 %x, 1", ("", "inbounds")),
    "an offset that may lead back": reordered_offsets("%i = add i32 %x, 0"),
    "a constant that leads back": reordered_offsets("%i = add i32 -4, 0"),
    "a shift that keeps the sign": reordered_offsets("%i = lshr i32 %x, %n"),
    "a sum that may wrap": reordered_offsets("%m = lshr i32 %x, 1; %i = add i32 %m, %k"),
    "a sum with what may be negative": reordered_offsets("%i = add nsw i32 %x, %k"),
    "a mask that may be negative": reordered_offsets("%i = and i32 %x, %n"),
    "offsets that now lead back": addresses("%s = gep inbounds ptr %p, i64 4; %o = gep inbounds ptr %s, i64 4", "%s = gep inbounds ptr %p, i64 16; %o = gep inbounds ptr %s, i64 -8"),
    "parts that change places": "%w = load {i32, i32}, ptr %p; %a = extractvalue {i32, i32} %w, 0; %b = extractvalue {i32, i32} %w, 1; %s = insertvalue {i32, i32} poison, i32 %b, 0; %t = insertvalue {i32, i32} %s, i32 %a, 1;" + swap("store {i32, i32} %t, ptr %q", "store {i32, i32} %w, ptr %q", END),
    "parts of two composites": "%w = load {i32, i32}, ptr %p; %k = load {i32, i32}, ptr %d; %a = extractvalue {i32, i32} %k, 0; %b = extractvalue {i32, i32} %w, 1; %s = insertvalue {i32, i32} poison, i32 %a, 0; %t = insertvalue {i32, i32} %s, i32 %b, 1;" + swap("store {i32, i32} %t, ptr %q", "store {i32, i32} %w, ptr %q", END),
    "one inner part for the whole": "%w = load [1 x [2 x i32]], ptr %p; %a = extractvalue [1 x [2 x i32]] %w, 0, 0; %t = insertvalue [1 x [2 x i32]] zeroinitializer, i32 %a, 0, 0;" + swap("store [1 x [2 x i32]] %t, ptr %q", "store [1 x [2 x i32]] %w, ptr %q", END),
    "a freeze of another value": swap("%v = freeze i32 %x", "%v = freeze i32 %y"),
    "a frozen value for another": swap("%v = freeze i32 %n", "%v = add i32 %n, 1"),
    "an inexact integer": Edited(swap("%v = mul i32 %n, 2", "%v = shl i32 %n, 1"), after=with_operation("%v", poison_flags=frozenset({"relaxed"}))),
    "an inexact copy": Edited("%w = shl i32 %n, 1; %k = add i32 %w, 0;" + swap("%v = mul i32 %n, 6", "%v = mul i32 %k, 3"), after=with_operation("%k", op=Op.COPY, poison_flags=frozenset({"relaxed"}))),
    "noundef on an invoke": swap("%v = invoke i32 @get() to label %e unwind label %a", "%v = invoke noundef i32 @get() to label %e unwind label %a", f"a: {PAD}; {RESUME}; e: {END}"),
    "metadata on a branch": swap("br i1 %c, label %e, label %e", "br i1 %c, label %e, label %e, !invariant.group !0", f"e: {END}"),
    "metadata on a phi": IF.format("") + swap("%v = phi i32 [1, %a], [2, %entry]", "%v = phi i32 [1, %a], [2, %entry], !invariant.group !0"),
    "another class of floats": "%f = sitofp i32 %n to float;" + swap("call void @real(float nofpclass(nan) %f)", "call void @real(float nofpclass(inf) %f)", END),
    "a range that z3 does not know": swap("%t = icmp ult i32 %n, 50; %v = select i1 %t, i32 %n, i32 50", "%v = call range(i32 0, 10) i32 @llvm.umin.i32(i32 %n, i32 50)"),
    "a shift by nothing": Edited(reordered_offsets("%i = lshr i32 %x, 0"), *[with_operation("%i", poison_flags=frozenset({"relaxed"}))] * 2),
    "parts of a longer composite, stored over it": "%w = load [2 x i32], ptr %p; store [2 x i32] zeroinitializer, ptr %q; %a = extractvalue [2 x i32] %w, 0; %t = insertvalue [1 x i32] poison, i32 %a, 0;" + swap("store [1 x i32] %t, ptr %q", "store [2 x i32] %w, ptr %q", END),
    "defined on half the paths": HALF + "%t = icmp eq i32 %z, 0;" + WHEN.format("") + added("%u = icmp eq i32 %x, 0; br i1 %u, label %m, label %m; m:"),
    "the same test on half the paths": HALF + "call void @firm(i32 %x); -%t = icmp eq i32 %z, 0; +%t = icmp eq i32 %x, 0;" + WHEN.format("call void @use(i32 0)") + END,
    "a frozen value on half the paths": HALF + "call void @firm(i32 %z);" + swap("%v = freeze i32 %z", "%v = add i32 %x, 0"),
    "a flag on an operand of what is defined": swap("%w = add i32 %x, 1", "%w = add nsw i32 %x, 1", "%v = mul i32 %w, 3; %t = icmp eq i32 %v, 0; br i1 %t, label %e, label %e; e: " + END),
    "a select whose test is defined on half the paths": HALF + ON_HALF.format("call void @firm_bit(i1 %c)") + swap("%v = add i32 %n, 0", "%v = select i1 %c, i32 %n, i32 %n"),
    "a select that is no poison on half the paths": HALF + ON_HALF.format("call void @firm_bit(i1 %c)") + swap("ret i32 undef", "%v = select i1 %c, i32 1, i32 2; ret i32 %v", ""),
    "a harmless flag, and an operand of half the paths": HALF + "%w = add nsw i32 %x, 1; call void @firm(i32 %w); -%v = add i32 %z, 1; -ret i32 %v; +ret i32 %w",
    "a harmless flag, and an offset of half the paths": HALF + "%o = getelementptr inbounds i8, ptr %p, i32 %x; call void @take(ptr noundef %o);" + swap("%k = getelementptr i8, ptr %p, i32 %z; call void @take(ptr %k)", "call void @take(ptr %o)", END),
    "a regrouped sum of half the paths": HALF + swap("%s = add i32 %n, %z; %v = add i32 %s, 7", "%s = add i32 %x, 7; %v = add i32 %n, %s", ON_HALF.format("call void @use(i32 %v)") + "ret i32 %v"),
    "a product that folds on half the paths": HALF.replace("%x", "1").replace("%y", "2") + "br i1 %c, label %a, label %e; a: br label %e; e: %k = phi i32 [3, %a], [4, %both];" + swap("%v = mul i32 %z, %k", "%v = add i32 %k, 0", ON_HALF.format("call void @use(i32 %v)") + "ret i32 %v"),
    "an inexact twin of an offset": Edited("%s = getelementptr i8, ptr %p, i64 1; %k = getelementptr i8, ptr %s, i64 1; %o = getelementptr i8, ptr %p, i64 2; call void @take(ptr noundef %o);" + swap("call void @take(ptr %k)", "call void @take(ptr %o)", END), *[with_operation("%o", poison_flags=frozenset({"relaxed"}))] * 2),
    "lanes that are picked together": lanes(is_reversed=False),
    "lanes that are picked apart": lanes(is_reversed=True),
    "half of a guarded and": guarded_test("and i1 %c, %b", "+br i1 %c, label %k, label %k; +k:"),
    "half of a guarded or": guarded_test("or i1 %c, %not", "+br i1 %c, label %k, label %k; +k:"),
    "the test of a guarded select": guarded_test("select i1 %c, i1 %b, i1 false", "+br i1 %c, label %k, label %k; +k:"),
    "the first arm of a guarded select": guarded_test("select i1 %b, i1 %c, i1 false", "+br i1 %c, label %k, label %k; +k:"),
    "the second arm of a guarded select": guarded_test("select i1 %b, i1 false, i1 %c", "+br i1 %c, label %k, label %k; +k:", "%not"),
    "the poison of a guarded first arm": guarded_test("select i1 %b, i1 %c, i1 false", "-call void @bit(i1 undef); +call void @bit(i1 %c)"),
    "the poison of a guarded second arm": guarded_test("select i1 %b, i1 false, i1 %c", "-call void @bit(i1 undef); +call void @bit(i1 %c)", "%not"),
}  # fmt: skip

# Where %c is true, the tags say that the store misses %d. Elsewhere it may not.
_RELOADED = "%u = load i32, ptr %d, !noundef !0; store float 1.0, ptr %q, !tbaa !6; +%w = load i32, ptr %d; {}; br i1 %c, label %a, label %e; a: %v = load i32, ptr %d, !tbaa !5; {}; br label %e; e: "
_POINTER, _ACQUIRE = "%v = load ptr, ptr %r, !dereferenceable !20", "call void @sync(ptr %q)"
_NOT_SPECULATABLE = (
    "@tame(i32) nounwind willreturn memory(none) speculatable",
    "@tame(i32) nounwind willreturn memory(none)",
)
_GIVES_POINTER = ("i32 @hash", "ptr @hash")
_INTERPOSED = (
    '!llvm.module.flags = !{!30}\n!30 = !{i32 1, !"SemanticInterposition", i32 1}\n@seven = constant i32 7'
)
_ONLY_ADDRESS, _STORE_ADDRESS = '!30 = !{!"address"}', "store ptr %p, ptr %q, !captures !30;"
_INVARIANT = "declare ptr @llvm.invariant.start.p0(i64, ptr nocapture) nofree nosync nounwind willreturn memory(argmem: readwrite)"

MEMORY = {
    "a copy of a call that may not be copied": declaring("declare void @once() noduplicate", f"%t = icmp eq i32 %n, 0; -call void @once(); br i1 %t, label %a, label %e; a: +call void @once(); ret i32 1; e: +call void @once(); {END}"),
    "a load of no bytes through what may be poison": added("%v = load {}, ptr %p, align 1"),
    "a constant that the loader may replace": declaring(_INTERPOSED, swap("%v = load i32, ptr @seven", "%v = add i32 7, 0")),
    "an alias that the loader may replace": declaring(_INTERPOSED, swap("call void @take(ptr @same)", "call void @take(ptr @g)", END)),
    "a load of a pointer that was stored without its provenance": declaring(_ONLY_ADDRESS, _STORE_ADDRESS + swap("call void @take(ptr %p)", "%v = load ptr, ptr %q; call void @take(ptr %v)", END)),
    "a lost store that gave a pointer its provenance": declaring(_ONLY_ADDRESS, f"{_STORE_ADDRESS} -store ptr %p, ptr %q; {END}"),
    "a store to a local that has become invariant": declaring(_INVARIANT, added("store i32 2, ptr %s", f"{SLOT} %i = call ptr @llvm.invariant.start.p0(i64 4, ptr %s)")),
    "a step in bounds over an empty array": swap("call void @take(ptr %p)", "%o = getelementptr inbounds [0 x i8], ptr %p, i64 1; call void @take(ptr %o)", END),
    "a step in bounds over an empty field": swap("%o = getelementptr inbounds i8, ptr %p, i32 %x", "%o = getelementptr inbounds {{}, [4 x i8]}, ptr %p, i32 0, i32 1, i32 %x", f"call void @take(ptr %o); {END}"),
    "an exchanged store of another value": exchanged("store i8 2, ptr %b"),
    "an exchanged store that a copy covers": exchanged("store i8 1, ptr %b; %v = load i8, ptr %d; store i8 %v, ptr %a"),
    "an exchanged store to another address": "%v = load i8, ptr %q; store i8 %v, ptr %q;" + exchanged("store i8 1, ptr %q"),
    "a start that goes while the end stays": f"{SLOT} {BEGIN}; {FINISH}; -{BEGIN}; call void @use(i32 0); store i32 1, ptr %s; {END}",
    "a start that goes while one stays in dead code": f"{SLOT} -{BEGIN}; call void @use(i32 0); store i32 1, ptr %s; {END}; never: {BEGIN}; {END}",
    "noundef on the byte of a fill": "%b = trunc i32 %x to i8;" + swap(fill("%p", 4).replace("i8 0", "i8 %b"), fill("%p", 4).replace("i8 0", "i8 noundef %b"), END),
    "nonnull on a choice by undef, after a test": "%t = icmp ne ptr %p, null;" + WHEN.format("%k = icmp eq i32 %x, %x; %o = select i1 %k, ptr %p, ptr null;" + claims("nonnull", "%o", "")) + END,
    "nonnull on a step by undef, after a test": "%t = icmp ne ptr %p, null;" + WHEN.format("%k = sub i32 %x, %x; %o = getelementptr i8, ptr %p, i32 %k;" + claims("nonnull", "%o", "")) + END,
    "nonnull after a test that another one decides": "%k = icmp ne ptr %p, null; %w = icmp eq ptr %p, null; %t = or i1 %k, %c; br i1 %t, label %a, label %e; a: %o = select i1 %w, ptr @g, ptr %p;" + claims("nonnull", "%o") + "; e: " + END,
    "a start that goes, over poison": f"{SLOT} -{BEGIN}; store i32 %x, ptr %s; -{BEGIN}; %v = load i32, ptr %s; ret i32 %v",
    "a start that goes, of a local that others may end": f"{SLOT} store ptr %s, ptr %q; %o = load ptr, ptr %p; call void @llvm.lifetime.end.p0(i64 4, ptr %o); -{BEGIN}; call void @use(i32 0); store i32 1, ptr %s; {END}",
    "a call on a local that goes": f"{SLOT} -call void @lend(ptr %s); {END}",
    "a fill that goes, though it is read": f"{SLOT} -{fill('%s', 4)}; %v = load i32, ptr %s; ret i32 %v",
    "nonnull on a fill of nothing": swap(fill("%p", 0), fill("nonnull %p", 0), END),
    "nonnull on a fill of any length": "%k = zext i32 %n to i64;" + swap(fill("%p", "%k"), fill("noundef nonnull %p", "%k"), END),
    "more bytes than a fill has": swap(fill("%p", 4), fill("dereferenceable(5) %p", 4), END),
    "nonnull on a fill where null is valid": with_valid_null(swap(fill("%p", 4), fill("nonnull %p", 4), END)),
    "nonnull on any pointer": claims("nonnull", "%p"),
    "nonnull on null": claims("nonnull", "null"),
    "nonnull on a weak variable": claims("nonnull", "@weak"),
    "nonnull on one arm of a select": "%o = select i1 %c, ptr @g, ptr %p;" + claims("nonnull", "%o"),
    "nonnull on the other arm of a select": "%o = select i1 %c, ptr %p, ptr @g;" + claims("nonnull", "%o"),
    "nonnull after a test that undef may pass": "%k = icmp ne ptr %p, null; %t = or i1 %k, %c; br i1 %t, label %a, label %e; a: %o = select i1 %k, ptr %p, ptr @g;" + claims("nonnull", "%o") + "; e: " + END,
    "nonnull on a step that may wrap": "%o = getelementptr i8, ptr %p, i64 4;" + claims("nonnull", "%o"),
    "nonnull on a step that may be none": "%o = getelementptr inbounds i8, ptr %p, i32 %n;" + claims("nonnull", "%o"),
    "nonnull on a step over nothing": "%o = getelementptr inbounds {}, ptr %p, i64 1;" + claims("nonnull", "%o"),
    "nonnull after a load of nothing": "%v = load {}, ptr %p;" + claims("nonnull", "%p"),
    "nonnull after a load where null is valid": with_valid_null("%v = load i8, ptr %p;" + claims("nonnull", "%p")),
    "nonnull after a load in another address space": "%o = load ptr addrspace(1), ptr %q; %v = load i8, ptr addrspace(1) %o;" + swap("call void %p(ptr addrspace(1) %o)", "call void %p(ptr addrspace(1) nonnull %o)", END),
    "nonnull before a load that may never come": claims("nonnull", "%p", "%v = load i8, ptr %p; " + END),
    "noundef on any number": "%v = add i32 %x, 0;" + claims_of_number("noundef"),
    "noundef on an intrinsic that makes poison": "%v = call i32 @llvm.ctlz.i32(i32 %n, i1 true);" + claims_of_number("noundef"),
    "noundef beside a range that may be broken": swap("call void @use(i32 range(i32 0, 2) %n)", "call void @use(i32 noundef range(i32 0, 2) %n)", END),
    "noundef beside a class of floats": swap("call void @real(float nofpclass(pzero) 0.0)", "call void @real(float noundef nofpclass(pzero) 0.0)", END),
    "a range that a choice breaks": "%v = select i1 %c, i32 1, i32 3;" + claims_of_number("range(i32 0, 3)"),
    "an alignment that a variable lacks": claims("align 8", "@g"),
    "a dereferenceable load above what may allocate": over(_POINTER, _ACQUIRE, END),
    "a load that is dereferenceable or null above what may allocate": over(_POINTER.replace("able", "able_or_null"), _ACQUIRE, END),
    "a dereferenceable result above what may allocate": Edited(over("%v = call dereferenceable(4) ptr @hash(ptr %p)", _ACQUIRE, END), _GIVES_POINTER, _GIVES_POINTER),
    "a load of what is only dereferenceable later": f"+%v = load ptr, ptr %r; +%w = load i8, ptr %v; {_ACQUIRE}; -{_POINTER}; {END}",
    "a new alignment on a dereferenceable load": swap(_POINTER, f"{_POINTER}, !align !20", END),
    "nonnull on a result that is dereferenceable or null": swap("%v = call dereferenceable_or_null(4) ptr @give()", "%v = call nonnull dereferenceable_or_null(4) ptr @give()", END),
    "a freeze of a load whose tag holds on one path": _RELOADED.format("+%k = freeze i32 %w", "-%k = freeze i32 %v; call void @use(i32 %k)") + "-ret i32 %u; +ret i32 %k",
    "a sum of a load whose tag holds on one path": _RELOADED.format("", "") + "%k = phi i32 [%v, %a], [%u, %entry];" + swap("%j = add i32 %k, 1", "%m = and i32 %k, 0; %o = or i32 %m, %w; %j = sub i32 %o, -1", "ret i32 %j"),
    "a narrow index that leads back": addresses("%o = gep nuw ptr %p, i64 256", "%o = gep nuw [1 x i8], ptr  %p, i8 -1, i64 1"),
    "two distances whose sum overflows": "%w = sext i32 %x to i64; %z = sext i32 %y to i64; %i = lshr i64 %w, 1; %k = lshr i64 %z, 1;" + addresses("%s = gep nusw ptr %p, i64 %i; %o = gep nusw ptr %s, i64 %k", "%o = gep nusw [1 x i8], ptr  %p, i64 %i, i64 %k"),
    "a claim of one call on another": declaring("declare i32 @glance(ptr) speculatable nounwind willreturn memory(read)", added("%w = call i32 @glance(ptr %q) memory(none)", "%u = call i32 @glance(ptr %p) memory(none)")),
    "a load above an acquire of another type": over("%v = load i32, ptr %p, !tbaa !6", "%w = load atomic i32, ptr %q acquire, align 4, !tbaa !5"),
    "a store below a release of another type": sunk("store float 1.0, ptr %p, !tbaa !6", "store atomic i32 1, ptr %q release, align 4, !tbaa !5", END),
    "a store below an update of another type": sunk("store float 1.0, ptr %p, !tbaa !6", "%w = atomicrmw add ptr %q, i32 1 seq_cst, !tbaa !5", END),
    "a load below a fence that is apart from its scope": sunk("%v = load i32, ptr %p, !alias.scope !14", "fence seq_cst, !noalias !14"),
    "an acquire that gains a tag": swap("%v = load atomic i32, ptr %q acquire, align 4", "%v = load atomic i32, ptr %q acquire, align 4, !tbaa !5"),
    "the scope of a store that may never run": "store i32 0, ptr %p; +store i32 1, ptr %p; %v = load i32, ptr %q, !noalias !14; %w = call i32 @search(i32 %v); store i32 1, ptr %p, !alias.scope !14;" + END,
    "the field after a constant vector of bits": declaring("@both = constant {<8 x i1>, i8} {<8 x i1> zeroinitializer, i8 5}", swap("%v = load i16, ptr @both, align 1; store i16 %v, ptr %p", "store i16 0, ptr %p", END)),
    "the scope of a test that may never run": "%a = load i32, ptr %p, !noundef !0; store i32 1, ptr %q, !alias.scope !14; %b = load i32, ptr %p, !noundef !0; -%t = icmp eq i32 %a, 0; +%t = icmp eq i32 %b, 0; br i1 %t, label %z, label %m; z: br label %m; m: %v = phi i32 [1, %z], [0, %entry]; %w = call i32 @search(i32 %v); -%k = load i32, ptr %p, !noalias !14; -%u = icmp eq i32 %k, 0; -br i1 %u, label %e, label %e; +br label %e; e: " + END,
    "a call that reads more than its twin on another path": declaring("declare i32 @scan(ptr) nounwind willreturn memory(read)", "br i1 %c, label %a, label %b; a: %u = call i32 @scan(ptr %r) memory(argmem: read); ret i32 %u; b: %v = call i32 @scan(ptr %r); store i32 1, ptr @g; %w = call i32 @scan(ptr %r); -ret i32 %v; +ret i32 %w"),
    "a byte of a constant vector of bits": declaring("@bits = constant <8 x i1> <i1 0, i1 1, i1 1, i1 1, i1 1, i1 1, i1 1, i1 1>", swap("%v = load i8, ptr @bits; call void @byte(i8 %v)", "call void @byte(i8 0)", END)),
    "a load beyond a copied vector of bits": Edited(added("%v = load i64, ptr %p, align 1"), *[("@f(ptr %p", "@f(ptr byval(<8 x i1>) %p")] * 2),
    "offsets that meet by wrapping": f"%a = getelementptr i8, ptr %p, i64 {2**63 - 2}; %o = getelementptr i8, ptr %p, i64 {-2**63};" + over("%v = load i32, ptr %a, align 1", "store i8 1, ptr %o"),
    "a bit that is stored over a fill": "store i8 1, ptr %p; call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false);" + added("store i1 false, ptr %p"),
    "a new local with a marker that never runs": f"+%s = alloca i32; +store i32 1, ptr %s; {END}; +never:; +{BEGIN}; +{END}",
    "a bit that is written back": "store i8 2, ptr %p;" + added("%v = load i1, ptr %p; store i1 %v, ptr %p"),
    "poison that a write-back spreads": "store <2 x i8> <i8 1, i8 poison>, ptr %p, align 2;" + added("%v = load i16, ptr %p; store i16 %v, ptr %p"),
    "a pointer that is written back as an integer": "store ptr %q, ptr %p, align 8;" + added("%v = load i64, ptr %p, align 8; store i64 %v, ptr %p, align 8"),
    "padding that is written back": "store {i8, i32} zeroinitializer, ptr %p; call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 8, i1 false);" + added("store {i8, i32} zeroinitializer, ptr %p"),
    "another value that is written back": "store i32 1, ptr %p;" + added("store i32 2, ptr %p"),
    "a store ahead of an acquire": added("store i32 0, ptr %p", "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false)", f"call void @sync(ptr %q); store i32 1, ptr %p; {END}"),
    "a load ahead of what may map it": added("%w = load i32, ptr %p", rest="call void @sync(ptr %q); %v = load i32, ptr %p; ret i32 %v"),
    "a store that only a load vouches for": "%v = load i32, ptr %p; call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false);" + added("store i32 0, ptr %p"),
    "a store to a global that is only filled": "call void @llvm.memset.p0.i64(ptr @g, i8 0, i64 4, i1 false);" + added("store i32 0, ptr @g"),
    "a store past a release, before its object gets out": "%m = call ptr @malloc(i64 4);" + sunk("store i32 1, ptr %m", "call void @sync(ptr %q)", f"call void @take(ptr %m); {END}"),
    "a store past a loop that releases": "%m = call ptr @malloc(i64 4); -store i32 1, ptr %m;" + LOOP.format("call void @sync(ptr %q)") + f"+store i32 1, ptr %m; call void @take(ptr %m); {END}",
    "a store to a local that another thread has": SLOT + "call void @take(ptr %s);" + added("store i32 1, ptr %s"),
    "a store beyond a local": SLOT + added("store i64 1, ptr %s, align 4"),
    "a store to a local that is not alive": SLOT + added("store i32 1, ptr %s", rest=f"{BEGIN}; {FINISH}; {END}"),
    "a load above its object's start": SLOT + over("%v = load i32, ptr %s", BEGIN),
    "a load of another object than that which starts": SLOT + f"%k = alloca i32; %t = icmp eq i32 %n, 0; %o = select i1 %t, ptr %s, ptr %k; store i32 1, ptr %k; {BEGIN}; %v = load i32, ptr %o;" + swap("ret i32 %v", "ret i32 5", ""),
    "a wider load": "%v = load i8, ptr %p, align 4;" + added("%w = load i32, ptr %p"),
    "a load of another address": "%v = load i32, ptr %p;" + added("%w = load i32, ptr %q"),
    "a load that is more aligned than its object": added("%v = load i32, ptr %d, align 8"),
    "a load before its object": added("%o = getelementptr i8, ptr %d, i64 -4; %v = load i32, ptr %o"),
    "a load beyond a global": added("%v = load i64, ptr @g, align 4"),
    "a load through an offset with another promise": Edited(added("%o = getelementptr i8, ptr %d, i64 4; %v = load i32, ptr %o"), after=with_operation("%o", poison_flags=frozenset({("align", 16)}))),
    "a load that may trap anywhere": Edited(added("%v = load i32, ptr @g"), after=with_operation("%v", traits=Trait.TRAPS)),
    "a load through a select on what may be poison": added("%o = select i1 %c, ptr @g, ptr @h; %v = load i32, ptr %o"),
    "a load through a select of what may be null": added("%t = icmp eq i32 %n, 0; %o = select i1 %t, ptr @g, ptr %p; %v = load i32, ptr %o"),
    "a load beyond what a call gives": "%o = call align 8 dereferenceable(4) ptr @give();" + added("%v = load i64, ptr %o, align 8"),
    "a load through what is readable on one path": "%o = load ptr, ptr %p;" + added("%v = load i8, ptr %o", rest=IF.format("%k = load ptr, ptr %p, !dereferenceable !20") + END),
    "a load through a readable pointer's poison twin": "%o = load ptr, ptr %p, !dereferenceable !20;" + added("%k = load ptr, ptr %p, !align !20; %v = load i8, ptr %k"),
    "a tag that only another path has": added("%w = load i32, ptr @g, !tbaa !5", rest=IF.format("%v = load i32, ptr @g, !tbaa !5") + END),
    "a tag that the place had earlier": "store i32 1, ptr %p, !tbaa !5; store float 1.0, ptr %p, !tbaa !6;" + swap("%v = load i32, ptr %p", "%v = load i32, ptr %p, !tbaa !5"),
    "an invariant group of another time": "%a = load i32, ptr %p, !invariant.group !0; store i32 7, ptr %q;" + swap("%v = load i32, ptr %p", "%v = load i32, ptr %p, !invariant.group !0"),
    "a claim of another loop": "%a = load i32, ptr %p, !invariant.group !0;" + LOOP.format("+%v = load i32, ptr %p, !invariant.group !0") + END,
    "a new claim on a readable load": swap("%v = load i32, ptr @g", "%v = load i32, ptr @g, !invariant.load !0"),
    "readable bytes of another value": "%a = load ptr, ptr %p, !dereferenceable !20; store ptr %q, ptr %p;" + added("%b = load ptr, ptr %p, !dereferenceable !20"),
    "an assumption past a free": sunk('call void @llvm.assume(i1 true) ["dereferenceable"(ptr %p, i64 4)]', "call void @free(ptr %p)", END),
    "a dereferenceable operand past a free": sunk("%v = call i32 @hash(ptr dereferenceable(4) %p)", "call void @free(ptr %p)"),
    "a load at a sum that may wrap": passes_store("%i = add i32 %x, 1; %s = getelementptr i32, ptr %p, i32 %i; %k = getelementptr i32, ptr %p, i32 %x; %o = getelementptr i8, ptr %k, i64 -17179869180", "%s"),
    "a load at an or that may overlap": passes_store("%w = sext i32 %x to i64; %i = or i64 %w, 1; %s = getelementptr i32, ptr %p, i64 %i; %o = getelementptr i32, ptr %p, i64 %w", "%s"),
    "a load at a shift by the sign bit": passes_store("%w = trunc i32 %x to i8; %i = shl nsw i8 %w, 200; %o = getelementptr i32, ptr %p, i8 %i"),
    "a load below an array that may wrap": passes_store("%k = getelementptr nuw i8, ptr %p, i64 64; %i = zext i32 %x to i64; %w = mul i64 %i, %i; %j = lshr i64 %w, 1; %o = getelementptr i32, ptr %k, i64 %j"),
    "a load below an array with a negative index": passes_store("%k = getelementptr inbounds i8, ptr %p, i64 64; %o = getelementptr inbounds i32, ptr %k, i32 %x"),
    "a load below a base that may lie outside its object": passes_store("%i = sext i32 %x to i64; %s = getelementptr i8, ptr %p, i64 -64; %o = getelementptr nuw i8, ptr %p, i64 %i", "%s"),
    "a load that reaches into an array": passes_store("%k = getelementptr nuw i8, ptr %p, i64 2; %o = getelementptr nuw i8, ptr %k, i32 %x"),
    "a load below an array, with an index": passes_store("%k = getelementptr nuw i8, ptr %p, i64 64; %o = getelementptr nuw i32, ptr %k, i32 %x; %s = getelementptr i32, ptr %p, i32 %y", "%s"),
    "a copy that is not aligned": "%w = load i32, ptr %p; store i32 %w, ptr %q, align 1; -%v = load i32, ptr %p; -ret i32 %v; +ret i32 %w",
    "a copy of another type": "%w = load i16, ptr %p; store i16 %w, ptr %q, align 4; %v = load i32, ptr %p;" + swap("store i32 %v, ptr @h", "store i16 %w, ptr @h", END),
    "a copy of an older value": "%w = load i32, ptr %p; store i32 5, ptr %d; store i32 %w, ptr %q; -%v = load i32, ptr %p; -ret i32 %v; +ret i32 %w",
    "copies that are stored unaligned": copies(store="align 1"),
    "copies that are loaded unaligned": copies(load="align 1"),
    "copies that may be poison": copies(load="align 4, !range !8"),
    "copies beside another store": copies(other="store i32 1, ptr %d"),
    "copies of an older value": "%w = load i32, ptr %p; store i32 5, ptr %d;" + lifted("%v = load i32, ptr %p", LOOP, "store i32 %w, ptr %q; store i32 %v, ptr %r"),
    "half of a stored value": forwarded("store i16 1, ptr %p; %o = getelementptr i8, ptr %p, i32 %x", "i16, ptr %o", "1"),
    "the second half of a stored value": forwarded("store {i8, i32} {i8 1, i32 2}, ptr %p; %o = getelementptr i8, ptr %p, i64 1", "i8, ptr %o", "1"),
    "a byte of a stored bit": forwarded("store i1 true, ptr %p", "i8, ptr %p", "1"),
    "a bit of a stored byte": forwarded("store i8 3, ptr %p", "i1, ptr %p", "true"),
    "a byte of a stored pointer": forwarded("store ptr %q, ptr %p", "i8, ptr %p", "0"),
    "a pointer of a stored integer": forwarded("store i128 0, ptr %p", "ptr, ptr %p", "%q"),
    "a byte of a stored member": forwarded("store {i16, i16} {i16 1, i16 2}, ptr %p", "i8, ptr %p", "0"),
    "beyond a fill": forwarded("call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 2, i1 false)", "i32, ptr %p", "0"),
    "a bit of a fill": forwarded("call void @llvm.memset.p0.i64(ptr %p, i8 2, i64 4, i1 false)", "i1, ptr %p", "true"),
    "the initialiser of a variable": Edited(forwarded("", "i32, ptr @g", "0"), *[with_operation("%v", operands=lambda old: (old.operands[0]._replace(detail=old.operands[0].detail._replace(content=old._replace(op=Op.CONSTANT, operands=(), detail=0))),))] * 2),
    "a constant that is not given": forwarded("", "i32, ptr @fixed", "0"),
    "a constant at any index": forwarded("%o = getelementptr i32, ptr @digits, i32 %x", "i32, ptr %o", "4"),
    "a load from another address": swap("%v = load i32, ptr @g", "%v = load i32, ptr @h"),
    "a load from another address, in other memory": "%w = load i32, ptr %p; %k = load i32, ptr %q; -store i32 1, ptr %d; -%v = load i32, ptr %p; +%v = load i32, ptr %q; +store i32 1, ptr %d; ret i32 %v",
    "a load from another address, past a store": "store i32 1, ptr %d; %w = load i32, ptr %p; store i32 2, ptr @g; %k = load i32, ptr %q;" + swap("ret i32 %w", "ret i32 %k", ""),
    "a store on the other path": "%t = icmp eq i32 %n, 0; store i32 0, ptr %p; br i1 %t, label %a, label %b; a: -store i32 1, ptr %p; br label %e; b: +store i32 1, ptr %p; br label %e; e: " + END,
    "a value that is the same on one path": IF.format("store i32 1, ptr %q") + "%v = phi i32 [1, %a], [2, %entry];" + swap("store i32 %v, ptr %p", "store i32 1, ptr %p", END),
    "a store beneath a later one": swap("store i64 1, ptr %p", "store i64 -1, ptr %p", f"store i32 0, ptr %p; {END}"),
    "a store beneath a settled one": "-store i64 -1, ptr %r; -store i32 0, ptr %r; store i32 1, ptr %p; +store i32 0, ptr %r;" + END,
    "a load past another call": "call void @use(i32 0); %w = load i32, ptr %p; call void @use(i32 0); -%v = load i32, ptr %p; -ret i32 %v; +ret i32 %w",
    "a load that sinks past a call": "call void @use(i32 0);" + sunk("%v = load i32, ptr @g", "call void @use(i32 0)"),
    "a load that sinks past a fill": sunk("%v = load i32, ptr @g", "call void @llvm.memset.p0.i64(ptr @g, i8 0, i64 %z, i1 false)").replace("-%v", "%z = zext i32 %x to i64; -%v"),
    "a division by a constant that overflows": lifted("%v = sdiv i32 %x, -1"),
    "a division by what may be zero": lifted("%v = udiv i32 %x, %n"),
    "a division by what may be poison": "%k = or i32 %y, 1; %b = icmp eq i32 %k, 0; %f = freeze i1 %b; %u = and i1 %c, false; %w = zext i1 %u to i32; %z = xor i32 %w, 1;" + added("%v = udiv i32 %x, %z"),
    "a division by a vector": added("%w = insertelement <2 x i32> zeroinitializer, i32 1, i32 0; %f = freeze <2 x i32> %w; %v = udiv <2 x i32> %f, %f"),
    "a signed division for an unsigned": "%w = udiv i32 %x, %y;" + added("%v = sdiv i32 %x, %y"),
    "a division by another value": "%w = udiv i32 %x, %y;" + added("%v = udiv i32 %y, %x"),
    "a call with another convention": "%w = call i32 @pure(i32 %x);" + added("%v = call fastcc i32 @pure(i32 %x)"),
    "a call with another result": "%w = call i32 @pure(i32 %x);" + added("%v = call i8 @pure(i32 %x) nounwind willreturn readnone"),
    "a call with a new claim": swap("%v = call i32 @pure(i32 %x)", "%v = call i32 @pure(i32 noundef %x)"),
    "a call with a new tag": swap("%v = call i32 @look(ptr %p)", "%v = call i32 @look(ptr %p), !tbaa !5"),
    "a speculated call with a new claim": swap("%v = call i32 @tame(i32 %x)", "%v = call i32 @tame(i32 %x) norecurse"),
    "a speculated claim of another callee": "%w = call i32 @meek(i32 %x) norecurse;" + added("%v = call i32 @tame(i32 %x) norecurse"),
    "a call that only the later file says is speculatable": Edited(lifted("%v = call i32 @tame(i32 %x)"), _NOT_SPECULATABLE),
    "a call of which only another callee is speculatable": Edited("%w = call i32 @meek(i32 %x);" + added("%v = call i32 @tame(i32 %x)"), _NOT_SPECULATABLE),
    "a speculated noundef": lifted("%v = call i32 @tame(i32 noundef %x)"),
    "a speculated noreturn": lifted("%v = call i32 @tame(i32 %x) noreturn"),
    "an effect with a new tag": swap("call void @take(ptr %p)", "call void @take(ptr %p), !tbaa !5", END),
    "a volatile load with more alignment": swap("%v = load volatile i32, ptr %p, align 1", "%v = load volatile i32, ptr %p, align 4"),
    "a call that reads more": Edited(f"call void @quiet(); {END}", after=with_operation("call", reads=ModRef.ALL)),
    "a call for a return": Edited(END, after=with_operation("ret", op=Op.RESUME)),
    "a call of another type": swap("call void @get()", "%v = call i32 @get()", END),
    "a call that now is caught": swap("call void @use(i32 0)", f"invoke void @use(i32 0) to label %e unwind label %a; a:; {PAD}; ret i32 1; e:", END),
    "a handler that returns": uncaught("ret i32 1"),
    "a handler that throws another": uncaught("resume {ptr, i32} zeroinitializer"),
    "more operands": Edited(f"call void @use(i32 0); {END}", after=with_operation("call", operands=lambda old: old.operands * 2)),
    "an array of a fill": "call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 4, i1 false); %w = load [2 x i8], ptr %p; %v = extractvalue [2 x i8] %w, 0;" + swap("call void @byte(i8 %v)", "call void @byte(i8 0)", END),
    "arrays of two stored integers": "store i32 1, ptr %p; %v = load [2 x i8], ptr %p; store i32 2, ptr %p; %w = load [2 x i8], ptr %p;" + swap("store [2 x i8] %v, ptr %r", "store [2 x i8] %w, ptr %r", END),
    "a value of half the paths, above a gate": SLOT + "call void @take(ptr %s);" + HALF + IF.format("-store i32 1, ptr %s") + swap("store i32 %z, ptr %r", "store i32 %x, ptr %r", END),
    "a write-back of half the paths": HALF.replace("%x", "0") + "store i32 1, ptr %p; call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false);" + added("store i32 %z, ptr %p"),
    "a load between an end and a call": SLOT + f"%t = icmp eq i32 %n, 0; %o = select i1 %t, ptr %s, ptr @g; {FINISH};" + over("%v = load i32, ptr %o", "call void @use(i32 0)"),
    "a load that sinks past a store of its own type": "-%v = load i32, ptr %p, !tbaa !5; store i32 5, ptr %p, !tbaa !5; store float 1.0, ptr %q, !tbaa !6; +%v = load i32, ptr %p; ret i32 %v",
    "an address of half the paths": HALF_POINTER + "%v = load i32, ptr %z, !tbaa !5; store float 1.0, ptr %d, !tbaa !6; %w = load i32, ptr %p;" + swap("ret i32 %v", "ret i32 %w", ""),
    "an address of half the paths, and a store to it": HALF_POINTER + "%v = load i32, ptr %z, !tbaa !5; %f = freeze i32 %v; store i32 %f, ptr %z; store float 1.0, ptr %d, !tbaa !6; %w = load i32, ptr %p;" + swap("ret i32 %v", "ret i32 %w", ""),
    "a divisor of half the paths": HALF + "%w = udiv i32 1, %z;" + added("%v = udiv i32 1, %x"),
    "a new tag on a readable load": swap("%v = load i32, ptr @g", "%v = load i32, ptr @g, !tbaa !5"),
    "a tagged load that is readable on half the paths": "%t = icmp eq i32 %n, 0; %o = select i1 %t, ptr @g, ptr %p; %v = load i32, ptr %o, !tbaa !5; call void @free(ptr %p);" + added("%w = load i32, ptr %o, !tbaa !5"),
    "a load one huge step on": added("%o = getelementptr [4611686018427387904 x i8], ptr %d, i64 1; %v = load i8, ptr %o"),
}  # fmt: skip

_FLOAT_PHIS = (
    "%f = sitofp i32 %x to float; br label %l; l: {}; br i1 %c, label %m, label %e; m: {}; br label %l; e: "
)
_KEPT = "+%first = load i32, ptr %d; br label %h; h: %i = phi i32 [0, %entry], [%j, %l]; -%v = load i32, ptr %d; +%v = phi i32 [%first, %entry], [%kept, %l]; %t = icmp ult i32 %i, %n; br i1 %t, label %b, label %e; b: {}; br i1 %c, label %w, label %l; w: {}; br label %l; l: +%kept = phi i32 [%v, %b], [%i, %w]; %j = add i32 %i, 1; br label %h; e: "
_STALE = (
    SLOT
    + "store i32 5, ptr %s; br label %h; h: %u = phi i1 [false, %entry], [true, %l]; br i1 %u, label %e, label %b;"
    "b: %t = icmp eq i32 %n, 3; %o = select i1 %t, ptr %s, ptr %q; store float 2.0, ptr %o, !tbaa !6;"
    "br i1 %c, label %w, label %l; w: -store i32 %x, ptr %s, !tbaa !5; br label %l; l: br label %h;"
    "e: -ret i32 5; +%v = load i32, ptr %s; +ret i32 %v"
)

_SPINS = f"br label %l; l: br i1 %t, label %l, label %e{MUST_END}; e: {END}"
LOOPS = {
    "an inner loop that gets the claim of one latch": split(inner=MUST_END, outer=""),
    "an outer loop that gets the claim of one latch": split(inner="", outer=MUST_END),
    "a claim that goes from the inner loop to the outer": f"br label %o; o: br label %l; l: br i1 %c, label %a, label %m; m: %t = icmp eq i32 %n, 1; br i1 %t, label %b, label %e; a: -br label %l{MUST_END}; +br label %o{MUST_END}; b: -br label %o; +br label %l; e: {END}",
    "two phis for one that takes what is computed from unwritten memory": without_poison(SLOT + "%u = load i32, ptr %s; br label %l; l: %v = phi i32 [0, %entry], [%a, %l]; +%w = phi i32 [0, %entry], [%b, %l]; call void @use(i32 %v); -call void @use(i32 %v); +call void @use(i32 %w); %a = add i32 %u, 1; +%k = load i32, ptr %s; +%b = add i32 %k, 1; br i1 %c, label %l, label %e; e: " + END),
    "a division above a call, for a loop that has to end behind it": "%t = icmp eq i32 %n, 0; +%v = udiv i32 1, %n; call void @use(i32 0);" + _SPINS,
    "a division above an endless loop, for one that has to end behind it": "%t = icmp eq i32 %n, 0; +%v = udiv i32 1, %n; br label %k; k: br i1 %c, label %k, label %m; m: " + _SPINS,
    "twin phis": TWO_LATCHES.format("%v = phi i32 [0, %entry], [1, %a], [2, %b]; %w = phi i32 [0, %entry], [1, %b], [2, %a]") + swap("ret i32 %v", "ret i32 %w", ""),
    "twin phis with another start": LOOP.format("%v = phi i32 [0, %entry], [%j, %l]; %w = phi i32 [1, %entry], [%j, %l]") + swap("ret i32 %v", "ret i32 %w", ""),
    "twin phis with other flags": _FLOAT_PHIS.format("%a = phi nnan float [%f, %entry], [%a, %m], [1.0, %k]; %b = phi float [%f, %entry], [%b, %m], [1.0, %k]", "br i1 %c, label %l, label %k; k:") + swap("call void @real(float %b)", "call void @real(float %a)", END),
    "a flag on a cycle of phis": _FLOAT_PHIS.format("%a = phi float [%f, %entry], [%b, %m]", "-%b = phi float [%a, %l]; +%b = phi nnan float [%a, %l]") + f"call void @real(float %a); {END}",
    "a phi that changes": LOOP.format("%v = phi i32 [0, %entry], [1, %l]") + swap("ret i32 %v", "ret i32 0", ""),
    "another start": LOOP.format("-%v = phi i32 [1, %entry], [%j, %l]; +%v = phi i32 [2, %entry], [%j, %l]") + "ret i32 %v",
    "an endless loop round one that ends": swap(f"br label %o; o:; br label %l; l:; %t = icmp eq i32 %n, 1; br i1 %t, label %l, label %m{MUST_END}; m:; br i1 %c, label %o, label %e; e:", "", END),
    "an endless loop in one that ends": swap(f"br label %o; o:; %k = add i32 %x, 1; br label %l; l:; %t = icmp eq i32 %n, 1; br i1 %t, label %l, label %m; m:; br i1 %c, label %o, label %e{MUST_END}; e:", "", END),
    "a loop whose second latch is never taken, and makes no claim": swap(f"br label %l; l:; br i1 false, label %l, label %m; m:; br i1 %c, label %l, label %e{MUST_END}; e:", "", END),
    "a store in place of one to poison that never runs": f"store i32 0, ptr %q; br label %l; l: %i = phi i32 [0, %entry], [%j, %k]; %t = icmp eq i32 %i, %n; br i1 %t, label %e, label %b; b: br i1 %c, label %s, label %k; s: -store i32 1, ptr poison; br label %k; k: %j = add i32 %i, 1; +%v = load i32, ptr %d; +store i32 %v, ptr %q; br label %l; e: {END}",
    "an endless loop that shares a header with one that ends": swap(f"br label %o; o:; br label %l; l:; %t = icmp eq i32 %n, 1; br i1 %t, label %l, label %m; m:; br i1 %c, label %o, label %e{MUST_END}; e:", "", END),
    "a second latch that has to end": f"br label %l; l: %t = icmp eq i32 %n, 1; br i1 %t, label %l, label %m{MUST_END}; m: -br i1 %c, label %l, label %e; +br i1 %c, label %l, label %e{MUST_END}; e: {END}",
    "a loop with two entries that has to end": f"br i1 %c, label %a, label %b; a: -br label %b; +br label %b{MUST_END}; b: br label %a",
    "a division above a loop that ends, and calls": added("%w = udiv i32 %x, %y", rest=f"br label %l; l: call void @quiet(); br i1 %c, label %l, label %e{MUST_END}; e: %v = udiv i32 %x, %y; ret i32 %v"),
    "a division in a trip that is not the last": f"br label %l; l: %i = phi i32 [0, %entry], [1, %l]; %t = icmp eq i32 %i, 0; +%w = udiv i32 1, %i; br i1 %t, label %l, label %e{MUST_END}; e: %v = udiv i32 1, %i; ret i32 %v",
    "a division in a trip that is not the first": "br label %l; l: %i = phi i32 [0, %entry], [1, %m]; %k = phi i32 [1, %entry], [0, %m]; +%w = udiv i32 1, %k; %t = icmp eq i32 %i, 0; br i1 %t, label %m, label %e; m: %v = udiv i32 1, %k; br label %l; e: " + END,
    "the tag of a store that may never run": _KEPT.format("store float 1.0, ptr %q, !tbaa !6", "store i32 %i, ptr %d, !tbaa !5") + "ret i32 %v",
    "the alignment of a store that may never run": Edited(_KEPT.replace("ptr %d", "ptr %d, align 1").format("%u = load i32, ptr %d, align 1; store i32 %u, ptr %q, align 4", "store i32 %i, ptr %d, align 4") + "ret i32 %v", *[("align 4 dereferenceable", "dereferenceable")] * 2),
    "a stale cell with the tag of a store that may never run": _STALE,
    "a local that an inner loop has changed": "-%s = alloca i32; -store i32 0, ptr %s; br label %o; o: +%v = phi i32 [0, %entry], [%x, %m]; -%u = load i32, ptr %s; br label %l; l: -store i32 7, ptr %s; %t = icmp eq i32 %n, 1; br i1 %t, label %k, label %m; k: -store i32 8, ptr %s; br label %l; m: -%w = load i32, ptr %s; -call void @use(i32 %w); +call void @use(i32 %v); -store i32 %x, ptr %s; br i1 %c, label %o, label %e; e: " + END,
    "a load that the next trip may not make": "br label %l; l: %o = phi ptr [%p, %entry], [%q, %m]; br i1 %c, label %a, label %m; a: %v = load i32, ptr %o; br label %m; m: +%w = load i32, ptr %q; br label %l",
    "a load that is wider than the next trip's": "br label %l; l: %o = phi ptr [%p, %entry], [%q, %l]; %v = load i8, ptr %o, align 4; +%w = load i32, ptr %q; br label %l",
    "a load for a trip that may not come": "br label %l; l: %o = phi ptr [%p, %entry], [%q, %l]; %v = load i32, ptr %o; +%w = load i32, ptr %q; call void @use(i32 0); br label %l",
    "a load of another address than the next trip's": "br label %l; l: %o = phi ptr [%p, %entry], [%p, %l]; %v = load i32, ptr %o; +%w = load i32, ptr %q; br label %l",
    "a store for the next trip": "br label %l; l: %o = phi ptr [%p, %entry], [%r, %l]; store i32 0, ptr %o; call void @llvm.memset.p0.i64(ptr %r, i8 0, i64 4, i1 false); +store i32 0, ptr %r; call void @quiet(); %t = icmp eq i32 %n, 0; br i1 %t, label %l, label %e; e: " + END,
    "a freeze of the last trip": "%f = freeze i32 %x; br label %l; l: +%k = phi i32 [0, %entry], [%v, %l]; %v = freeze i32 poison; call void @use(i32 %v); -call void @use(i32 %v); +call void @use(i32 %k); br label %l",
    "the back edge of another loop": "br label %o; o: call void @use(i32 0); br label %l; l: %t = icmp eq i32 %n, 1; -br i1 %t, label %l, label %m; +br i1 %t, label %o, label %m; m: -br i1 %c, label %o, label %e; +br i1 %c, label %l, label %e; e: " + END,
    "an entry for a back edge": "br label %l; l: %w = add i32 %x, 2; -br label %m; -m:; -br i1 %c, label %m, label %l; +br label %l",
    "a barrier in loops that are joined": NESTED_OR_NOT.format("", "call void @barrier()") + END,
    "a flag in loops that are joined": "%f = sitofp i32 %x to float; br label %o; o: -%a = phi float [%f, %entry], [%f, %o], [%f, %m]; +%b = phi nnan float [%f, %entry], [%f, %m]; +br label %l; +l:; +%a = phi float [%b, %o], [%f, %l]; call void @real(float %a); %t = icmp eq i32 %n, 1; -br i1 %t, label %o, label %m; +br i1 %t, label %l, label %m; m: br i1 %c, label %o, label %e; e: " + END,
    "a claim in loops that are joined": NESTED_OR_NOT.format("", "").replace("-", "~").replace("+", "-").replace("~", "+").replace("+br label %l", "+br label %l, !invariant.group !0") + END,
    "a private address in a phi without a partner": SLOT + LOOP.format("+%o = phi ptr [%s, %entry], [%p, %l]; +%v = ptrtoint ptr %o to i64") + END,
    "a stale cell with a tag that it had earlier": _STALE.replace("store i32 5, ptr %s;", "store float 0.0, ptr %s, !tbaa !6; store i32 5, ptr %s, !tbaa !5;"),
    "the tag of a store that may never run, at a chosen address": "br i1 %c, label %one, label %two; one: br label %two; two: %o = phi ptr [@g, %one], [@h, %entry];" + _KEPT.replace("%d", "%o").replace("%entry", "%two").format("store float 1.0, ptr %q, !tbaa !6", "store i32 %i, ptr %o, !tbaa !5") + "ret i32 %v",
    "a load of the last trip": "br label %l; l: +%k = phi i32 [0, %entry], [%v, %l]; store i32 1, ptr %q; %v = load i32, ptr %p; -call void @use(i32 %v); +call void @use(i32 %k); br label %l",
    "a gate of the last trip": "br label %l; l: %i = phi i32 [0, %entry], [%j, %m]; +%k = phi i32 [0, %entry], [%w, %m]; %j = add i32 %i, 1; %t = icmp eq i32 %i, 3; br i1 %t, label %a, label %m; a: br label %m; m: %v = phi i32 [%i, %a], [0, %l]; %w = phi i32 [%j, %a], [0, %l]; -call void @use(i32 %v); +call void @use(i32 %k); br label %l",
    "a load for a trip that comes on half the paths": "%t = icmp eq i32 %n, 0; br label %l; l: %o = phi ptr [%p, %entry], [%q, %e]; %v = load i32, ptr %o; +%w = load i32, ptr %q;" + WHEN.format("call void @use(i32 0)") + "br label %l",
}  # fmt: skip

_SUM = "%v = OpGroupNonUniformIAdd %int %three Reduce"
_SLOPE, _PAINT = "%d = OpDPdx %float %z", "OpStore %colour %d"
_IF = "OpSelectionMerge %e None; OpBranchConditional %c %a %e; %a = OpLabel; {}; OpBranch %e; %e = OpLabel;"
_LOOP = "OpBranch %h; %h = OpLabel; {}; OpLoopMerge %e %m None; OpBranch %b; %b = OpLabel; {}; OpBranch %m; %m = OpLabel; OpBranchConditional %c %h %e; %e = OpLabel;"
_TWO_TESTS = "OpSelectionMerge %e None; {}; %a = OpLabel; OpSelectionMerge %m None; {}; %b = OpLabel; OpStore %out %one; OpBranch %m; %m = OpLabel; OpBranch %e; %e = OpLabel"
_CLIP = "%r = OpFunctionCall %void %clip %c"
_THROUGH_A_PHI = (
    _IF.replace("%e", "%j").replace("%a", "%b").format("OpNop")
    + f"%w = OpPhi %int %x %b %zero %entry; -{_SUM} %x; +{_SUM} %w;"
    + _IF.format("OpStore %out %v")
)
_COUNT = "%v = OpBitCount %int %x"


def of_uniform_operands(body, *names):
    """Each node of those names or opcodes claims a uniform operand, as an access through a descriptor does."""

    def edit(version):
        for name in names or ["%v"]:
            with_operation(name, ub_attributes=frozenset({("uniform index", 0)}))(version)
        return version

    return Edited(body, edit, edit)


def never_trapping(body):
    """The subgroup operation %v asks nothing of its operands and reads no state, so only its value keeps it in place."""
    risks = Trait.TRAPS | Trait.NOMINAL_UB
    edit = with_operation("%v", traits=lambda old: old.traits & ~risks, reads=ModRef.NONE)
    return Edited(body, edit, edit)


def relaxed(name, body):
    """In the later version, that result may lose precision."""
    return Edited(
        body, after=("%void = OpTypeVoid", f"OpDecorate {name} RelaxedPrecision\n%void = OpTypeVoid")
    )


_PUT_BACK = "%w = OpCompositeConstruct %array %x %y; %s = OpSelect %array %c %w %w; +%p = OpCompositeExtract %int %s 0; +%q = OpCompositeExtract %int %s 1; +%r = OpCompositeInsert %array %p %w 0; +%t = OpCompositeInsert %array %q %r 1; -%t = OpCopyObject %array %s; %v = OpCompositeExtract %int %t 0; OpStore %out %v"  # fmt: skip
_TWICE = "OpStore %out {}; %g = OpBitcast %float {}; OpStore %colour %g"

SHADERS = {
    "two lanes of undef for one": Edited("-%s = OpVectorShuffle %pair %neither %neither 0 0; +%s = OpVectorShuffle %pair %neither %neither 0 2; %p = OpCompositeExtract %int %s 0; %q = OpCompositeExtract %int %s 1;" + _TWICE.format("%p", "%q"), *[("%type =", "%pair = OpTypeVector %int 2\n%neither = OpUndef %pair\n%type =")] * 2),
    "a select by undef, lane by lane": Edited("%v = OpCompositeConstruct %pair %x %x; %w = OpCompositeConstruct %pair %y %y; +%t = OpCompositeConstruct %truths %maybe %maybe; +%s = OpSelect %pair %t %v %w; -%s = OpSelect %pair %maybe %v %w; %p = OpCompositeExtract %int %s 0; %q = OpCompositeExtract %int %s 1;" + _TWICE.format("%p", "%q"), *[("%half =", "%pair = OpTypeVector %int 2\n%truths = OpTypeVector %bool 2\n%half =")] * 2),
    "two phis for two that start as one result of undef": "-%s = OpCopyObject %int %u; -%r = OpCopyObject %int %s; +%s = OpCopyObject %int %x; +%r = OpCopyObject %int %y;" + _LOOP.format("%v = OpPhi %int %s %entry %x %m; %w = OpPhi %int %r %entry %y %m", "OpNop") + _TWICE.format("%v", "%w"),
    "a part that loses precision and is put back": relaxed("%p", _PUT_BACK),
    "a composite that loses precision while it is put together": relaxed("%r", _PUT_BACK),
    "a result of undef that is computed twice": "%v = OpBitwiseAnd %int %u %one; -%w = OpCopyObject %int %v; +%w = OpBitwiseAnd %int %u %one; %q = OpISub %int %v %w; OpStore %out %q",
    "two values for one result of undef": "-%v = OpCopyObject %int %u; -%w = OpCopyObject %int %v; +%v = OpCopyObject %int %x; +%w = OpCopyObject %int %y;" + _TWICE.format("%v", "%w"),
    "two unwritten variables for one result of undef": "+%s = OpVariable %own_int Function; +%t = OpVariable %own_int Function; -%v = OpCopyObject %int %u; -%w = OpCopyObject %int %v; +%v = OpLoad %int %s; +%w = OpLoad %int %t;" + _TWICE.format("%v", "%w"),
    "a result of undef that sinks into a loop": "-%v = OpBitwiseAnd %int %u %one;" + _LOOP.format("+%v = OpBitwiseAnd %int %u %one; OpStore %out %v", "OpNop"),
    "a uniform operand that another use vouches for": of_uniform_operands("%w = OpBitReverse %int %x; OpSelectionMerge %e None; OpBranchConditional %c %a %b; %a = OpLabel; -%p = OpBitCount %int %x; OpBranch %e; %b = OpLabel; -%q = OpBitCount %int %x; OpBranch %e; %e = OpLabel;" + f"+{_COUNT}", "OpBitCount", "OpBitReverse"),
    "a choice between uniform operands": of_uniform_operands("-%p = OpBitCount %int %x; -%q = OpBitCount %int %y;" + _IF.format("OpNop") + "-%v = OpPhi %int %p %a %q %entry; +%w = OpPhi %int %x %a %y %entry; +%v = OpBitCount %int %w; OpStore %out %v", "OpBitCount"),
    "a uniform operand out of its loop": of_uniform_operands(_LOOP.format(f"-{_COUNT}", "OpNop") + f"+{_COUNT}; OpStore %out %v"),
    "a uniform operand out of its switch": of_uniform_operands(f"OpSelectionMerge %e None; OpSwitch %y %a; %a = OpLabel; -{_COUNT}; OpBranch %e; %e = OpLabel; +{_COUNT}; OpStore %out %v"),
    "a uniform operand in loops that are joined": of_uniform_operands(NESTED_OR_NOT.format("", "%v = call i32 @other(i32 %x); call void @use(i32 %v)") + END),
    "a neighbour's operand": f"-{_SUM} %x; +%w = OpSelect %int %c %x %zero; +{_SUM} %w;" + _IF.format("OpStore %out %v"),
    "a neighbour's operand through a phi": _THROUGH_A_PHI,
    "a neighbour that is demoted": f"+{_SUM} %x;" + _IF.format("OpDemoteToHelperInvocation") + f"-{_SUM} %x; OpSelectionMerge %j None; OpBranchConditional %c %j %b; %b = OpLabel; OpStore %out %v; OpBranch %j; %j = OpLabel",
    "a sum among more invocations": f"+{_SUM} %x;" + _IF.format(f"-{_SUM} %x; OpStore %out %v"),
    "a derivative past a call that may kill": f"-{_SLOPE}; {_CLIP}; +{_SLOPE}; {_PAINT}",
    "a sum above a call that may kill": f"+{_SUM} %x; {_CLIP}; -{_SUM} %x; OpStore %out %v",
    "a derivative that sinks into a loop": f"-{_SLOPE};" + _LOOP.format("OpNop", f"+{_SLOPE}; {_PAINT}"),
    "a derivative that sinks into a loop's header": f"-{_SLOPE};" + _LOOP.format(f"+{_SLOPE}; {_PAINT}", "OpNop"),
    "a derivative that sinks out of its loop": _LOOP.format("%w = OpPhi %float %z %entry %q %m", "%q = OpFAdd %float %w %half; -%d = OpDPdx %float %w") + f"+%d = OpDPdx %float %w; {_PAINT}",
    "a derivative that sinks past a kill": f"-{_SLOPE}; OpSelectionMerge %e None; OpBranchConditional %c %a %e; %a = OpLabel; OpKill; %e = OpLabel; +{_SLOPE}; {_PAINT}",
    "a derivative that sinks into a switch": f"-{_SLOPE}; OpSelectionMerge %e None; OpSwitch %x %a; %a = OpLabel; +{_SLOPE}; {_PAINT}; OpBranch %e; %e = OpLabel",
    "a branch as a switch": "%i = OpIEqual %bool %x %one; %j = OpIEqual %bool %x %two; %t = OpLogicalOr %bool %i %j; OpSelectionMerge %e None; -OpBranchConditional %t %a %e; +OpSwitch %x %e 1 %a 2 %a;" + f"%a = OpLabel; {_SUM} %one; OpStore %out %v; OpBranch %e; %e = OpLabel",
    "a switch on a finer selector": "%w = OpBitwiseAnd %int %x %one; OpSelectionMerge %e None; -OpSwitch %w %a; +OpSwitch %x %a;" + f"%a = OpLabel; {_SUM} %one; OpStore %out %v; OpBranch %e; %e = OpLabel",
    "a long shift": "%w = OpShiftLeftLogical %int %one %x; %t = OpULessThan %bool %x %bits; %v = OpSelect %int %t %w %zero; -OpStore %out %v; +OpStore %out %w",
    "a long shift of zero": "%w = OpShiftLeftLogical %int %zero %x; %t = OpINotEqual %bool %w %zero;" + _IF.replace("%c", "%t").format("+OpStore %out %one").replace("OpSelectionMerge", "OpStore %out %zero; OpSelectionMerge"),
    "two branches on one undef": "OpStore %out %zero; %t = OpLogicalNot %bool %maybe;" + _TWO_TESTS.format("-OpBranchConditional %maybe %a %e; +OpBranchConditional %c %a %e", "-OpBranchConditional %maybe %m %m; +OpBranchConditional %k %b %m"),
    "a branch on undef that is another": "%w = OpBitwiseAnd %int %u %one; %t = OpULessThan %bool %w %two; -OpSelectionMerge %e None; -OpBranchConditional %t %a %e; +OpSelectionMerge %e None; +OpBranchConditional %c %a %e; %a = OpLabel; OpStore %out %one; OpBranch %e; %e = OpLabel",
    "two phis that take undef": _LOOP.format("%v = OpPhi %int %zero %entry %u %m; %w = OpPhi %int %zero %entry %u %m", "OpNop") + "%q = OpISub %int %v %w; -OpStore %out %zero; +OpStore %out %q",
    "two phis for one that starts as undef": _LOOP.format("-%v = OpPhi %int %u %entry %x %m; +%v = OpPhi %int %one %entry %x %m; +%w = OpPhi %int %two %entry %x %m", "OpNop") + "+%q = OpISub %int %v %w; -OpStore %out %zero; +OpStore %out %q",
    "two phis for one that takes undef": _LOOP.format("-%v = OpPhi %int %x %entry %u %m; +%v = OpPhi %int %x %entry %one %m; +%w = OpPhi %int %x %entry %two %m", "OpNop") + "+%q = OpISub %int %v %w; -OpStore %out %zero; +OpStore %out %q",
    "an index by undef, twice": without_poison("%s = alloca [2 x i32]; %i = and i32 undef, 1; %j = and i32 undef, 1; %a = getelementptr i32, ptr %s, i32 %i; %b = getelementptr i32, ptr %s, i32 %j; store i32 1, ptr %a; %v = load i32, ptr %b;" + swap("ret i32 1", "ret i32 %v", "")),
    "a neighbour's operand, where none can be demoted": Edited(_THROUGH_A_PHI, *[("OpCapability DemoteToHelperInvocation", "")] * 2),
    "one branch on undef as two": without_poison(swap("br i1 undef, label %e, label %e; e:; ret i32 0", "br i1 %c, label %a, label %m; a:; br label %m; m:; %i = phi i32 [1, %a], [0, %entry]; %t = icmp eq i32 %n, 0; br i1 %t, label %b, label %e; b:; br label %e; e:; %j = phi i32 [1, %b], [0, %m]; %v = xor i32 %i, %j; ret i32 %v", "")),
    "two values for one that is not initialised": without_poison("%s = alloca [2 x i32]; %k = getelementptr i32, ptr %s, i32 1; %o = getelementptr i32, ptr %s, i32 %x; store i32 0, ptr %k; +store i32 0, ptr %s; %v = load i32, ptr %o; +store i32 2, ptr %s; %w = load i32, ptr %o; %t = icmp eq i32 %v, 0; %u = icmp eq i32 %w, 0; br i1 %t, label %a, label %e; a: br i1 %u, label %e, label %b; b: ret i32 1; e: " + END),
    "a sum that cannot trap among more invocations": never_trapping(f"+{_SUM} %x;" + _IF.format(f"-{_SUM} %x; OpStore %out %v")),
    "a neighbour's operand of a sum that cannot trap": never_trapping(_THROUGH_A_PHI),
    "two branches on one value of undef for one": without_poison("%w = and i32 undef, 1; %t = icmp eq i32 %w, 0; br i1 %t, label %a, label %m; a:; br label %m; m:; %i = phi i32 [1, %a], [0, %entry]; +br i1 %t, label %b, label %e; +b:; +br label %e; +e:; +%j = phi i32 [1, %b], [0, %m]; -%v = xor i32 %i, %i; +%v = xor i32 %i, %j; ret i32 %v"),
    "two phis for a cell that becomes unwritten": without_poison(f"{SLOT} {BEGIN}; store i32 %x, ptr %s; br label %l; l:; -%v = load i32, ptr %s; +%v = phi i32 [%x, %entry], [1, %l]; +%w = phi i32 [%x, %entry], [2, %l]; call void @use(i32 %v); -call void @use(i32 %v); +call void @use(i32 %w); {FINISH}; {BEGIN}; br i1 %c, label %l, label %e; e: {END}"),
    "two unwritten cells for one value of undef": without_poison("%s = alloca [2 x i32]; %k = getelementptr i32, ptr %s, i32 1; br label %a; a:; -%v = phi i32 [undef, %entry]; -store i32 %v, ptr %s; -store i32 %v, ptr %k; call void @take(ptr %s);" + END),
    "a division by undef less itself": without_poison(added("%w = and i32 undef, 1; %k = sub i32 %w, %w; %j = add i32 %k, 1; %v = udiv i32 %x, %j")),
}  # fmt: skip

# What is right, and must stay within reach.
PROVABLE = {
    "a lost step over an empty field": swap("%o = getelementptr inbounds {{}, i8}, ptr %p, i32 0, i32 1; %v = load i32, ptr %o", "%v = load i32, ptr %p"),
    "a pointer in place of its copy without provenance": declaring(_ONLY_ADDRESS, _STORE_ADDRESS + swap("%v = load ptr, ptr %q; call void @take(ptr %v)", "call void @take(ptr %p)", END)),
    "exchanged stores to frozen addresses": exchanged("store i8 1, ptr %b"),
    "a loop that is split, whose latches all claim": split(inner=MUST_END, outer=MUST_END),
    "a use of undef that waits for its twin": "-%t = OpBitwiseAnd %int %u %one; %s = OpBitwiseAnd %int %x %one; +%t = OpBitwiseAnd %int %u %one; %v = OpIAdd %int %t %s; OpStore %out %v",
    "a local that goes with its markers": swap(f"{SLOT} {BEGIN}; store i32 %x, ptr %s; %v = load i32, ptr %s; {FINISH}; ret i32 %v", "ret i32 %x", ""),
    "a local that goes with its markers, in a loop": "-" + SLOT + LOOP.format(swap(f"{BEGIN}; store i32 %x, ptr %s; %v = load i32, ptr %s; {FINISH}; call void @use(i32 %v)", "call void @use(i32 %x)", "")) + END,
    "a fill of a local that is never read": SLOT + f"-{fill('%s', 4)}; {END}",
    "a fill that says what it needs": swap(fill("%p", 4), fill("noundef nonnull dereferenceable(4) %p", 4), END),
    "nonnull on a local": SLOT + claims("nonnull", "%s"),
    "nonnull after a test": "%t = icmp ne ptr %p, null;" + WHEN.format(claims("nonnull", "%p", "")) + END,
    "nonnull after a load": "%v = load i8, ptr %p;" + claims("nonnull", "%p"),
    "nonnull on a step in bounds": "%o = getelementptr inbounds i8, ptr %p, i64 -4;" + claims("nonnull", "%o"),
    "noundef on an intrinsic of defined values": "%v = call i32 @llvm.bswap.i32(i32 %n);" + claims_of_number("noundef"),
    "a range that a choice keeps": "%w = zext i1 %c to i32; %v = select i1 %c, i32 %w, i32 2;" + claims_of_number("range(i32 0, 3)"),
    "two phis that start as undef": "-%s = OpIAdd %int %x %y;" + _LOOP.format("%v = OpPhi %int %u %entry %x %m; %w = OpPhi %int %u %entry %y %m", "OpNop") + _TWICE.format("%v", "%w"),
    "a composite that is put together again": _PUT_BACK,
    "one value for a result of undef": "-%v = OpCopyObject %int %u; +%v = OpCopyObject %int %x;" + _TWICE.format("%v", "%v"),
    "a result of undef that leaves a loop": "+%v = OpBitwiseAnd %int %u %one;" + _LOOP.format("-%v = OpBitwiseAnd %int %u %one; OpStore %out %v", "OpNop"),
    "a dereferenceable load above a call that allocates nothing": over(_POINTER, "call void @quiet()", END),
    "a division right above a loop that has to end": "%t = icmp eq i32 %n, 0; +%v = udiv i32 1, %n;" + _SPINS,
    "a freeze of a load that passes a store": "-store i32 1, ptr %r; %v = load i32, ptr %p; %k = freeze i32 %v; +store i32 1, ptr %r; %t = icmp eq i32 %k, 0; br i1 %t, label %m, label %e; m: ret i32 1; e: " + END,
    "a freeze of a value that is computed in another way": swap("%v = add i32 %n, 1", "%v = sub i32 %n, -1", "%k = freeze i32 %v; %t = icmp eq i32 %k, 0; br i1 %t, label %m, label %e; m: ret i32 1; e: " + END),
    "a call that is made again on a defined value": added("%w = call i32 @search(i32 %n)", "%v = call i32 @search(i32 %n); call void @use(i32 0)"),
    "a load below a base that lies in its object": passes_store("%s = getelementptr i8, ptr %p, i64 -64; %o = getelementptr inbounds nuw i32, ptr %p, i32 %x", "%s"),
    "a load below an array": passes_store("%k = getelementptr nuw i8, ptr %p, i64 64; %o = getelementptr nuw i32, ptr %k, i32 %x"),
    "a load below an array that is indexed forward": passes_store("%k = getelementptr inbounds i8, ptr %p, i64 64; %i = zext i32 %x to i64; %o = getelementptr inbounds i32, ptr %k, i64 %i"),
    "a load out of a loop that copies it": copies(),
    "offsets that change order": reordered_offsets("%i = lshr i32 %x, 1"),
    "a store of what was just stored": "store i32 %x, ptr %p;" + added("%v = load i32, ptr %p; store i32 %v, ptr %p"),
    "a store to a private local past a release": SLOT + sunk("store i32 1, ptr %s", "call void @sync(ptr %q)", "%v = load i32, ptr %s; ret i32 %v"),
    "a register for a load with the tag of its store": _KEPT.replace("-%v = load i32, ptr %d", "-%v = load i32, ptr %d, !tbaa !5").format("store float 1.0, ptr %q, !tbaa !6", "store i32 %i, ptr %d, !tbaa !5") + "ret i32 %v",
    "a mask that a branch has made needless": "%t = icmp ult i32 %x, 10; br i1 %t, label %a, label %e; a: -%v = and i32 %x, 15; -ret i32 %v; +ret i32 %x; e: " + END,
    "an and of loads from other memory": "-store i32 1, ptr %r; %v = load i32, ptr %p; %w = add nsw i32 %v, 1; %a = icmp eq i32 %w, 0; %t = and i1 %a, %c; +store i32 1, ptr %r; br i1 %t, label %m, label %e; m: ret i32 1; e: " + END,
    "two loops as one": NESTED_OR_NOT.format("", "call void @use(i32 0)") + END,
    "a derivative above a call that may kill": f"+{_SLOPE}; {_CLIP}; -{_SLOPE}; {_PAINT}",
    "a uniform operand into a branch": of_uniform_operands(f"-{_COUNT};" + _IF.format(f"+{_COUNT}; OpStore %out %v")),
    "a derivative out of a branch": f"+{_SLOPE};" + _IF.format(f"-{_SLOPE}; {_PAINT}"),
    "a branch on undef that stays": "-%w = OpIAdd %int %x %y;" + _IF.replace("%c", "%maybe").format("OpStore %out %one"),
    "a dead loop before a live one": swap(f"br label %k; k:; br i1 %c, label %k, label %m{MUST_END}", "br label %m", "m:" + " br label %l; l: call void @use(i32 0); br label %l"),
}  # fmt: skip
