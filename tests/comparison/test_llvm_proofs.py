"""What is proved of LLVM functions, and what must never be."""

import pytest

import declsched
from tests.kit.llvm_pairs import outcome, texts
from tests.kit.outside import call

LOOP = "br label %l; l: %i = phi i32 [0, %entry], [%j, %l]; {}; %j = add i32 %i, 1; %t = icmp ult i32 %j, %n; br i1 %t, label %l, label %e; e: "
COUNTED = "br label %l; l: %i = phi i32 [0, %entry], [%j, %b]; %t = icmp ult i32 %i, N; br i1 %t, label %b, label %e; b: {}; %j = add i32 %i, 1; br label %l; e: "
IF = "br i1 %c, label %a, label %e; a: {}; br label %e; e: "
BOTH = "br i1 %c, label %a, label %b; a: {}; br label %e; b: {}; br label %e; e: "
TWO_DOORS = "br i1 %c, label %a, label %b; a: %i = phi i32 [0, %entry], [%l, %b]; {}; %j = add i32 %i, 1; br label %b; b: %k = phi i32 [1, %entry], [%j, %a]; %l = add i32 %k, 2; %t = icmp ult i32 %l, %n; br i1 %t, label %a, label %e; e: "


def over(moved, other, rest="ret i32 %v"):
    return f"+{moved}; {other}; -{moved}; {rest}"


def lifted(moved, shape=IF, use="call void @use(i32 %v)"):
    return f"+{moved}; {shape.format(f'-{moved}; {use}')} ret i32 0"


RIGHT = {
    "another global": over("%v = load i32, ptr @g", "store i32 1, ptr @h"),
    "another offset": "%o = getelementptr i32, ptr %p, i64 1;"
    + over("%v = load i32, ptr %p", "store i32 1, ptr %o"),
    "another member of any element": "%s = getelementptr {i32, i32}, ptr %p, i32 %x, i32 1; %o = getelementptr {i32, i32}, ptr %p, i32 %y;"
    + over("%v = load i32, ptr %s", "store i32 1, ptr %o"),
    "another type": over("%v = load i32, ptr %p, !tbaa !5", "store float 1.0, ptr %q, !tbaa !6"),
    "another scope": over("%v = load i32, ptr %p, !alias.scope !14", "store i32 1, ptr %q, !noalias !14"),
    "a noalias parameter": over("%v = load i32, ptr %r", "store i32 1, ptr %q"),
    "a local that is only lent": "%s = alloca i32; call void @lend(ptr %s);"
    + over("%v = load i32, ptr %s", "call void @use(i32 0)"),
    "a local that is let out later": "%s = alloca i32; store i32 %x, ptr %s; call void @use(i32 0); -%v = load i32, ptr %s; call void @take(ptr %s); -ret i32 %v; +ret i32 %x",
    "a call that touches nothing": over("%v = load i32, ptr %p", "call void @quiet()"),
    "a constant": "%o = getelementptr i32, ptr @digits, i64 1; -%v = load i32, ptr %o; -ret i32 %v; +ret i32 7",
    "what memset wrote": "call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 8, i1 false); -%v = load i16, ptr %p; -%w = zext i16 %v to i32; -ret i32 %w; +ret i32 257",
    "a dead store": "-store i32 1, ptr %p; store i32 2, ptr %p; ret i32 0",
    "a readable load": lifted("%v = load i32, ptr %d, align 4"),
    "a load that both arms make": "+%v = load i32, ptr %p;"
    + BOTH.format("-%v = load i32, ptr %p; call void @use(i32 %v)", "-%w = load i32, ptr %p")
    + "ret i32 0",
    "a division by a constant": lifted("%v = udiv i32 %x, 3"),
    "a division that each trip makes": lifted("%v = udiv i32 %x, %y", LOOP),
    "out of a loop with two entries": lifted("%v = mul i32 %x, %y", TWO_DOORS),
    "a freeze out of a loop": lifted("%v = freeze i32 %x", LOOP),
    "two freezes as one": "%v = freeze i32 %x; -%w = freeze i32 %x; call void @use(i32 %v); -ret i32 %w; +ret i32 %v",
    "a wider range": "-%v = load i32, ptr %p, !range !8; +%v = load i32, ptr %p, !range !9; ret i32 %v",
    "a more general tag": "-%v = load i32, ptr %p, !tbaa !5; +%v = load i32, ptr %p, !tbaa !7; ret i32 %v",
    "a phi as a select": BOTH.format("", "")
    + "-%v = phi i32 [%x, %a], [%y, %b]; +%v = select i1 %c, i32 %x, i32 %y; ret i32 %v",
    "stores that are merged": BOTH.format("-store i32 %x, ptr %p", "-store i32 %y, ptr %q")
    + "+%v = phi i32 [%x, %a], [%y, %b]; +%o = phi ptr [%p, %a], [%q, %b]; +store i32 %v, ptr %o; ret i32 0",
    "calls that are merged": BOTH.format("-call void @use(i32 1)", "-call void @use(i32 2)")
    + "+%v = phi i32 [1, %a], [2, %b]; +call void @use(i32 %v); ret i32 0",
    "memory in a register": "+%f = load i32, ptr @g;"
    + LOOP.format(
        "+%v = phi i32 [%f, %entry], [%w, %l]; -%v = load i32, ptr @g; %w = add i32 %v, %i; -store i32 %w, ptr @g"
    )
    + "+store i32 %w, ptr @g; ret i32 0",
    "a local in a register": "-%s = alloca i32; -store i32 %x, ptr %s;"
    + LOOP.format(
        "+%v = phi i32 [%x, %entry], [%w, %l]; -%v = load i32, ptr %s; %w = mul i32 %v, 3; -store i32 %w, ptr %s"
    )
    + "ret i32 %w",
    "a dead loop that has to end": "-br label %l; -l:; -%i = phi i32 [0, %entry], [%j, %l]; -%j = add i32 %i, 2; -%t = icmp ne i32 %j, %n; -br i1 %t, label %l, label %e, !llvm.loop !10; -e:; ret i32 0",
    "sunk into a loop's header": "-%s = add i32 %x, 1; br label %l; l: -%i = phi i32 [%s, %entry], [%j, %b]; +%k = phi i32 [%x, %entry], [%i, %b];"
    "+%i = add i32 %k, 1; %t = icmp ult i32 %i, %n; br i1 %t, label %b, label %e; b: -%j = add i32 %i, 1; br label %l; e: ret i32 %i",
    "a phi that now never changes": "%f = load i32, ptr @g; +%w = load i32, ptr @g;"
    + LOOP.format("%v = phi i32 [%f, %entry], [%w, %l]; store i32 %v, ptr @h; -%w = load i32, ptr @g")
    + "ret i32 0",
    "a pair that is put together again": "%w = load {i32, i32}, ptr %p; -%a = extractvalue {i32, i32} %w, 0; -%b = extractvalue {i32, i32} %w, 1;"
    "-%s = insertvalue {i32, i32} poison, i32 %a, 0; -%t = insertvalue {i32, i32} %s, i32 %b, 1; -store {i32, i32} %t, ptr %q; +store {i32, i32} %w, ptr %q; ret i32 0",
    "a load that the first trip makes": lifted("%v = load i32, ptr %p", COUNTED.replace("N", "8"), ""),
    "regrouped products": "-%s = mul nsw i32 %n, %x; -%v = mul nsw i32 %s, %y; +%s = mul i32 %x, %y; +%v = mul i32 %n, %s; ret i32 %v",
    "regrouped sums": "-%s = add i32 %x, 1; -%v = add i32 %s, %y; +%s = add i32 %y, 1; +%v = add i32 %s, %x; ret i32 %v",
    "a branch to unreachable": "-br i1 %c, label %a, label %e; -a:; -unreachable; -e:; +%t = xor i1 %c, true; +call void @llvm.assume(i1 %t); ret i32 0",
    "an invoke that only throws on": "+call void @use(i32 0); -invoke void @use(i32 0) to label %e unwind label %a; -a:; -%l = landingpad {ptr, i32} cleanup; -resume {ptr, i32} %l; -e:; ret i32 0",
    "a second search": "%v = call i32 @search(i32 %x); -%w = call i32 @search(i32 %x); -ret i32 %w; +ret i32 %v",
    "what a branch has shown": "%t = icmp eq i32 %x, 5; br i1 %t, label %a, label %e; a: -ret i32 %x; +ret i32 5; e: ret i32 0",
}

# Each with the rule that it breaks.
WRONG = {
    "any two pointers": ("effects-reordered", over("%v = load i32, ptr %p", "store i32 77, ptr %q")),
    "an alias": ("effects-reordered", over("%v = load i32, ptr @same", "store i32 77, ptr @g")),
    "half of a word": (
        "effects-reordered",
        "%o = getelementptr i8, ptr %p, i64 2;" + over("%v = load i32, ptr %p", "store i16 77, ptr %o"),
    ),
    "a char": ("effects-reordered", over("%v = load i32, ptr %p, !tbaa !5", "store i8 77, ptr %q, !tbaa !7")),
    "a local that was let out": (
        "effects-reordered",
        "%s = alloca i32; store i32 77, ptr %s; call void @take(ptr %s);"
        + over("%v = load i32, ptr %s", "call void @use(i32 0)"),
    ),
    "a call that reads": ("effects-reordered", over("%v = call i32 @look(ptr %p)", "store i32 77, ptr %p")),
    "two stores": ("effects-reordered", over("store i32 1, ptr %p", "store i32 2, ptr %q", "ret i32 0")),
    "a load out of a loop that writes": (
        "effects-reordered",
        lifted("%v = load i32, ptr @g", LOOP, "%w = add i32 %v, 1; store i32 %w, ptr @g"),
    ),
    "a guarded load": ("speculated", lifted("%v = load i32, ptr %p")),
    "a load past the readable bytes": (
        "speculated",
        "%o = getelementptr i8, ptr %d, i64 8;" + lifted("%v = load i32, ptr %o"),
    ),
    "a guarded division": ("speculated", lifted("%v = udiv i32 %x, %y")),
    "a division above a call that may not return": (
        "different-result",
        over("%v = udiv i32 %x, %y", "call void @use(i32 0)"),
    ),
    "a divisor that may now be zero": (
        "different-result",
        "-%m = or i32 %n, 1; +%m = and i32 %n, 1; %v = udiv i32 %x, %m; ret i32 0",
    ),
    "a guarded call": ("speculated", lifted("%v = call i32 @pure(i32 %x)")),
    "a guarded store": ("effect-conditions", lifted("store i32 77, ptr @g", use="")),
    "a search that may not end": ("effect-conditions", lifted("%v = call i32 @search(i32 %x)")),
    "a lost call": ("effect-dropped", "-call void @use(i32 0); ret i32 0"),
    "a lost store": ("effect-dropped", "-store i32 77, ptr %r; ret i32 0"),
    "a second call": ("effect-repeated", "call void @use(i32 0); +call void @use(i32 0); ret i32 0"),
    "a new flag": ("added-promise", "-%v = add i32 %x, 1; +%v = add nuw i32 %x, 1; ret i32 %v"),
    "a narrower range": (
        "added-promise",
        "-%v = load i32, ptr %p, !range !9; +%v = load i32, ptr %p, !range !8; ret i32 %v",
    ),
    "another sum": ("different-result", "-%v = add i32 %x, 1; +%v = add i32 %x, 2; ret i32 %v"),
    "a new unreachable": (
        "different-result",
        "br i1 %c, label %a, label %e; a: -ret i32 1; +unreachable; e: ret i32 0",
    ),
    "another step in a loop with two entries": (
        "different-result",
        TWO_DOORS.format("-call void @use(i32 %i); +call void @use(i32 0)") + "ret i32 0",
    ),
}

# Wrong by the letter, or only on inputs that no run of ours has.
NEVER_PROVED = {
    "a select as an and": "%t = icmp eq i32 %x, 0; -%s = select i1 %c, i1 %t, i1 false; +%s = and i1 %c, %t; %v = zext i1 %s to i32; ret i32 %v",
    "a select as a branch": "-%v = select i1 %c, i32 1, i32 2; +br i1 %c, label %a, label %e; +a:; +br label %e; +e:; +%v = phi i32 [1, %a], [2, %entry]; ret i32 %v",
    "a second use of what may be undef": "-%v = mul i32 %x, 2; +%v = add i32 %x, %x; ret i32 %v",
    "poison for undef": BOTH.format("", "") + "-%v = phi i32 [undef, %a], [%x, %b]; -ret i32 %v; +ret i32 %x",
    "a product for zero": "-ret i32 0; +%v = mul i32 %x, 0; +ret i32 %v",
    "a lost freeze": "-%v = freeze i32 %x; -ret i32 %v; +ret i32 %x",
    "one freeze as two": "%v = freeze i32 %x; +%w = freeze i32 %x; call void @use(i32 %v); -ret i32 %v; +ret i32 %w",
    "a freeze into a loop": "-%v = freeze i32 %x;"
    + LOOP.format("+%v = freeze i32 %x; call void @use(i32 %v)")
    + "ret i32 0",
    "an equal pointer": "%t = icmp eq ptr %p, %q; br i1 %t, label %a, label %e; a: -store i32 1, ptr %p; +store i32 1, ptr %q; ret i32 1; e: ret i32 0",
    "a new noundef": "-%v = load i32, ptr %p; +%v = load i32, ptr %p, !noundef !0; ret i32 %v",
    "a noundef that is lifted": lifted("%v = load i32, ptr %d, align 4, !noundef !0"),
    "a new tag": "-%v = load i32, ptr %p, !tbaa !7; +%v = load i32, ptr %p, !tbaa !5; ret i32 %v",
    "a new scope": "store i32 1, ptr %q, !noalias !14; -%v = load i32, ptr %p; +%v = load i32, ptr %p, !alias.scope !14; ret i32 %v",
    "more alignment": "-%v = load i32, ptr %p, align 1; +%v = load i32, ptr %p, align 4; ret i32 %v",
    "a new inbounds": "-%o = getelementptr i8, ptr %p, i64 1; +%o = getelementptr inbounds i8, ptr %p, i64 1; call void @take(ptr %o); ret i32 0",
    "a new attribute": "-call void @take(ptr %p); +call void @take(ptr nonnull %p); ret i32 0",
    "a new claim of a callee": "-call void @use(i32 0); +call void @use(i32 0) nounwind; ret i32 0",
    "leave to reassociate": "%f = sitofp i32 %n to float; -%s = fadd float %f, 1.0; +%s = fadd reassoc float %f, 1.0; %t = fcmp olt float %s, 2.0; br i1 %t, label %a, label %e; a: ret i32 1; e: ret i32 0",
    "a load that no trip makes": lifted("%v = load i32, ptr %p", COUNTED.replace("N", "0"), ""),
    "a load that the first trip may make": lifted("%v = load i32, ptr %p", COUNTED.replace("N", "%n"), ""),
    "regrouped with a flag": "-%s = mul nsw i32 %n, %x; -%v = mul nsw i32 %s, %y; +%s = mul nsw i32 %x, %y; +%v = mul i32 %n, %s; ret i32 %v",
    "a new assumption": "+call void @llvm.assume(i1 %c); ret i32 0",
    "a loop that now has to end": "br label %l; l: -br i1 %c, label %l, label %e; +br i1 %c, label %l, label %e, !llvm.loop !10; e: ret i32 0",
    "a dead loop that need not end": "-br label %l; -l:; -br i1 %c, label %l, label %e; -e:; ret i32 0",
    "a division above a loop that need not end": "+%v = udiv i32 %x, %y; br label %l; l: br i1 %c, label %l, label %e; e: -%v = udiv i32 %x, %y; ret i32 %v",
    "a load after a free": "%v = load i32, ptr %p; call void @free(ptr %p); +%w = load i32, ptr %p; ret i32 %v",
    "a store that writes back": "%v = load i32, ptr @g; +store i32 %v, ptr @g; ret i32 %v",
    "a store after its object's end": "%s = alloca i32; call void @llvm.lifetime.start.p0(i64 4, ptr %s); -store i32 1, ptr %s; call void @llvm.lifetime.end.p0(i64 4, ptr %s); +store i32 1, ptr %s; ret i32 0",
    "a load after the stack is reset": "%k = call ptr @llvm.stacksave.p0(); %s = alloca i32, i32 %n; store i32 1, ptr %s; -%v = load i32, ptr %s; call void @llvm.stackrestore.p0(ptr %k); +%v = load i32, ptr %s; ret i32 %v",
    "a store below a call that may throw": "-store i32 1, ptr %r; call void @use(i32 0); +store i32 1, ptr %r; ret i32 0",
    "a local let out in a later trip": "%s = alloca i32;"
    + LOOP.format(
        "store i32 %i, ptr %s; call void @use(i32 0); -%v = load i32, ptr %s; call void @take(ptr %s)"
    )
    + "-ret i32 %v; +ret i32 %i",
    "two volatile loads as one": "%v = load volatile i32, ptr %p; -%w = load volatile i32, ptr %p; ret i32 %v",
    "a load above an acquire": over("%v = load i32, ptr @g", "%w = load atomic i32, ptr @h acquire, align 4"),
    "barriers that are merged": BOTH.format("-call void @barrier()", "-call void @barrier()")
    + "+call void @barrier(); ret i32 0",
    "a barrier across a branch": "-call void @barrier();"
    + BOTH.format("", "")
    + "+call void @barrier(); ret i32 0",
    "a handler that is gone": "+call void @use(i32 0); -invoke void @use(i32 0) to label %e unwind label %a; -a:; -%l = landingpad {ptr, i32} catch ptr null; -resume {ptr, i32} %l; -e:; ret i32 0",
    "what is not understood": "%v = call i32 @pure(i32 %x) returns_twice; -%w = add i32 %x, 1; ret i32 %v",
    "a late trip": LOOP.format(
        "%u = icmp eq i32 %i, 123456; -%v = select i1 %u, i32 1, i32 0; +%v = select i1 %u, i32 2, i32 0; store i32 %v, ptr @g"
    )
    + "ret i32 0",
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_change_is_proved(name):
    found = outcome(RIGHT[name])
    assert (found.verdict, found.warnings) == ("proved", [])


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_change_is_named(name):
    rule, body = WRONG[name]
    assert {each.rule for each in outcome(body).violations} == {rule}


@pytest.mark.parametrize("name", NEVER_PROVED)
def test_a_doubtful_change_is_never_proved(name):
    assert outcome(NEVER_PROVED[name]).verdict in ("wrong", "undecided")


def test_llvm_accepts_each_of_these_functions():
    bodies = [*RIGHT.values(), *(body for _, body in WRONG.values()), *NEVER_PROVED.values()]
    modules = [text.partition("define ") for body in bodies for text in texts(body)]
    functions = (f"define {text.replace('@f(', f'@f{index}(')}" for index, (_, _, text) in enumerate(modules))
    call("opt-19", "-passes=verify", "-disable-output", data=(modules[0][0] + "".join(functions)).encode())


def test_a_witness_gives_both_places_the_guard_the_input_and_the_results():
    (found,) = outcome(WRONG["a guarded division"][1]).violations
    assert found.message == "%v moved from %a to %entry, where it runs on paths that never ran it"
    place, guard, inputs, results = found.notes
    assert (found.subject.kind, place.subject.kind, guard.subject.kind) == ("node", "earlier", "earlier")
    assert "the branch of %entry guarded it" in guard.message
    assert "%y = 0" in inputs.message and "%c = false" in inputs.message
    assert results.message.endswith("it divides by zero")


def test_debug_information_and_names_change_nothing():
    body = "-%v = add i32 %x, 1; -ret i32 %v; +%w = add i32 %x, 1, !dbg !0; +#dbg_value(i32 %w, !0, !DIExpression(), !0); +ret i32 %w"
    assert outcome(body).verdict == "unchanged"


def test_a_long_chain_needs_no_deep_stack():
    chain = "".join(f"%v{index + 1} = mul i32 %v{index}, 3;" for index in range(3000))
    assert (
        outcome(f"-%v0 = add nsw i32 %x, 1; +%v0 = add i32 %x, 1; {chain} ret i32 %v3000").verdict == "proved"
    )


def test_a_proof_past_its_budget_is_undecided(monkeypatch):
    monkeypatch.setattr("declsched.comparison.prover.budget.STEPS_AT_LEAST", 0)
    monkeypatch.setattr("declsched.comparison.prover.budget.STEPS_FOR_A_NODE", 0)
    found = outcome(RIGHT["memory in a register"])
    assert (found.verdict, [each.message for each in found.warnings]) == (
        "undecided",
        ["the proof ran past its budget; the two versions first differ at %w"],
    )


def test_no_witness_steps_into_an_object_from_before_its_start():
    body = "%o = getelementptr inbounds i32, ptr %p, i64 1;" + over(
        "%v = load i32, ptr @outside", "store i32 77, ptr %o"
    )
    assert outcome(body).verdict != "wrong"


def test_a_long_block_may_be_shuffled():
    """Each load of the earlier version walks over all the stores before it."""
    earlier, loads, stores = [], [], []
    for at in range(390):
        load = f"%v{at} = load i8, ptr getelementptr (i8, ptr @outside, i64 {at})"
        store = f"store i8 %v{at}, ptr getelementptr (i8, ptr {'@g' if at % 2 else '@h'}, i64 {at})"
        earlier += [f"-{load}", f"-{store}"]
        loads.append(f"+{load}")
        stores.insert(0, f"+{store}")
    assert outcome("; ".join([*earlier, *loads, *stores, "ret i32 0"])).verdict == "proved"


CATCHPAD = """invoke void @use(i32 0) to label %e unwind label %a; e: ret i32 0
    a: %s = catchswitch within none [label %b] unwind to caller; b: %t = catchpad within %s [ptr null]"""
PURE, IN_PAD, CATCHRET = (
    "%v = call i32 @pure(i32 %x)",
    '["funclet"(token %t)]',
    "catchret from %t to label %z; z:",
)
ABS = "%v = call i32 @llvm.abs.i32(i32 %x, i1 false)"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (f"-{PURE}; {CATCHPAD}; +{PURE}; {CATCHRET}", "undecided"),
        (f"{CATCHPAD}; -{PURE} {IN_PAD}; {CATCHRET}; +{PURE} {IN_PAD}", "undecided"),
        (f"-{PURE}; {CATCHPAD}; call void @use(i32 1) {IN_PAD}; {CATCHRET}; +{PURE}", "proved"),
        (f"-{ABS}; {CATCHPAD}; +{ABS}; {CATCHRET}", "proved"),
    ],
    ids=["sunk into it", "sunk out of it", "sunk past it", "an intrinsic"],
)
def test_a_call_has_to_name_its_funclet(body, verdict):
    assert outcome(f"{body}; ret i32 %v").verdict == verdict


@pytest.mark.parametrize(
    ("personality", "flags", "is_proved"),
    [
        ("@__CxxFrameHandler3", "", True),
        ("@__C_specific_handler", "", False),
        ("@_except_handler3", "", False),
        ("@__CxxFrameHandler3", '!llvm.module.flags = !{!20}\n!20 = !{i32 2, !"eh-asynch", i32 1}\n', False),
    ],
)
def test_nounwind_does_not_rule_out_an_asynchronous_exception(personality, flags, is_proved):
    body = CATCHPAD.replace("@use(i32 0)", "@quiet()") + f"; {CATCHRET}; -ret i32 1; +ret i32 2"
    before, after = ((text.replace("@personality", personality) + flags).encode() for text in texts(body))
    (found,) = declsched.compare(before, after).functions
    assert (found.verdict == "proved") == is_proved
