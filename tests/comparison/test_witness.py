"""A witness is a real run: what it may choose, what it has to work out, and whom it blames."""

import pytest

import declsched
from declsched.comparison.witness import search
from tests.kit import command
from tests.kit.llvm_pairs import texts
from tests.kit.outside import call, shared

DECLARED = """
declare i32 @llvm.abs.i32(i32, i1)
declare i32 @llvm.ctpop.i32(i32)
declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i32 @llvm.ssub.sat.i32(i32, i32)
declare {i32, i1} @llvm.uadd.with.overflow.i32(i32, i32)
declare void @llvm.experimental.guard(i1, ...)
declare i32 @atoi(ptr)
declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)
declare noalias ptr @malloc(i64)
declare void @set(ptr initializes((0, 4)))
@line = constant [4 x i8] c"ab\\0A\\00"
@word = constant [3 x i8] c"ab\\00"
@number = constant [3 x i8] c"%d\\00"
define i32 @twice(i32 %x) {
  %v = shl i32 %x, 1
  ret i32 %v
}
define void @bump(ptr %p) {
  store i32 77, ptr %p
  ret void
}
define i32 @apart(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %v = load i32, ptr %p
  ret i32 %v
}
define void @own(ptr byval(i32) %p) {
  store i32 77, ptr %p
  ret void
}
"""


def compared(body):
    before, after = (f"{DECLARED}{text}".encode() for text in texts(body))
    return declsched.compare(before, after).functions[-1]


def sunk(moved, other):
    return f"-{moved}; {other}; +{moved}; ret i32 %v"


def becomes(old, new, start=""):
    return f"{start}; -%v = {old}; +%v = {new}; ret i32 %v"


LOAD = "%v = load i32, ptr %p"
FLOAT = "%f = sitofp i32 %n to float"

# A right change, and a wrong one of the same shape.
PAIRS = {
    "a known intrinsic": [
        becomes("call i32 @llvm.abs.i32(i32 %m, i1 false)", f"call i32 @llvm.abs.i32(i32 {operand}, i1 false)", "%m = sub i32 0, %n")
        for operand in ("%n", "%x")
    ],
    "the range of one": [
        f"-%v = call i32 @llvm.ctpop.i32(i32 %n); +%v = call range(i32 0, {end}) i32 @llvm.ctpop.i32(i32 %n); ret i32 %v"
        for end in (33, 2)
    ],
    "a callee's result": [becomes("call i32 @twice(i32 %n)", f"mul i32 %n, {factor}") for factor in (2, 3)],
    "what a callee writes": [sunk(LOAD, f"%s = alloca i32; call void @bump(ptr {to})") for to in ("%s", "%q")],
    "a copy for a callee": [sunk(LOAD, f"call void @{callee} %p)") for callee in ("own(ptr byval(i32)", "bump(ptr")],
    "a callee's noalias": [
        f"%w = call i32 @apart(ptr %p, ptr %q); -ret i32 %w; +ret i32 {result}" for result in (1, 2)
    ],
    "a callee by its address": [
        becomes("call i32 %k(i32 %n)", f"call i32 @twice(i32 {operand})", "%k = select i1 true, ptr @twice, ptr null")
        for operand in ("%n", "%x")
    ],
    "a volatile store": [
        sunk(LOAD, f"%o = getelementptr i8, ptr %p, i64 {offset}; store volatile i32 77, ptr %o") for offset in (4, 0)
    ],
    "an atomic update": [
        sunk(LOAD, f"%o = getelementptr i8, ptr %p, i64 {offset}; %w = atomicrmw add ptr %o, i32 1 monotonic")
        for offset in (4, 0)
    ],
    "an acquire": [
        sunk(LOAD, "%w = load atomic i32, ptr @h acquire, align 4"),
        f"+{LOAD}; %w = load atomic i32, ptr @h acquire, align 4; -{LOAD}; ret i32 %v",
    ],
    "a release": [
        f"{first}store i32 77, ptr @g; store atomic i32 1, ptr @h release, align 4; {second}store i32 77, ptr @g; ret i32 0"
        for first, second in ("+-", "-+")
    ],
    "a store to what is freed": [f"-store i32 77, ptr %p; call void @free(ptr {freed}); ret i32 0" for freed in ("%p", "null")],
    "an allocation": [
        f"-%m = call ptr @malloc(i64 4); -store i32 %n, ptr %m; -%v = load i32, ptr %m; -call void @free(ptr %m); -ret i32 %v; +ret i32 {result}"
        for result in ("%n", "0")
    ],
    "a library function": [
        f"%w = call i32 @{callee}(ptr @word); -ret i32 %w; +ret i32 0" for callee in ("atoi", "look")
    ],
    "printed text": [
        f"-%w = call i32 (ptr, ...) @printf(ptr @line); +%w = call i32 @puts(ptr {text}); ret i32 0"
        for text in ("@word", "@line")
    ],
    "a guard that may fail early": [
        f'{call}; +{call}; ret i32 0'
        for call in ('call void (i1, ...) @llvm.experimental.guard(i1 %c) [ "deopt"() ]', "call void @use(i32 0)")
    ],
    "a store that the callee overwrites": [
        f"%s = alloca i32; -store i32 77, ptr %s; call void @{callee}(ptr %s); %v = load i32, ptr %s; ret i32 %v"
        for callee in ("set", "take")
    ],
    "a local for the caller's memory": [
        f"%s = alloca i32; store i32 0, ptr %s; store i32 0, ptr %r; -call void @{callee}(ptr %s); -%w = load i32, ptr %s; -store i32 %w, ptr %r; +call void @{callee}(ptr %r); ret i32 0"
        for callee in ("lend", "take")
    ],
    "floats that may be regrouped": [
        f"{FLOAT}; -%a = fadd fast float %f, 0x3FB99999A0000000; -%b = fadd fast float %a, 1.0; +%b = fadd fast float %f, {total}; store float %b, ptr %p; ret i32 0"
        for total in ("0x3FF1999980000000", "2.0")
    ],
}  # fmt: skip


@pytest.mark.parametrize("name", PAIRS)
def test_only_the_wrong_change_has_a_witness(name):
    right, wrong = (compared(body).verdict for body in PAIRS[name])
    assert right in ("proved", "undecided") and wrong == "wrong"


@pytest.mark.parametrize(
    "callee", ["i32 @llvm.fshl.i32(i32 A, i32 B, i32 B)", "i32 @llvm.ssub.sat.i32(i32 A, i32 B)", "{i32, i1} @llvm.uadd.with.overflow.i32(i32 A, i32 B)"]
)  # fmt: skip
def test_intrinsics_give_what_llvm_folds_them_to(callee):
    kind, numbers = callee.partition(" @")[0], (-(2**31), -1, 5, 33)
    calls = [callee.replace("A", str(one)).replace("B", str(other)) for one in numbers for other in numbers]
    body = "".join(f"%v{at} = call {made}\ncall void @see({kind} %v{at})\n" for at, made in enumerate(calls))
    before = f"{DECLARED}declare void @see({kind})\ndefine void @f() {{\n{body}ret void\n}}\n".encode()
    after = call("opt-22", "-S", "-passes=instsimplify", data=before).stdout
    assert declsched.compare(before, after).functions[-1].verdict != "wrong"
    off = before.replace(b"(i32 33, i32 33", b"(i32 32, i32 33")
    assert declsched.compare(off, after).functions[-1].verdict == "wrong"


@pytest.mark.parametrize(
    ("parameter", "attributes", "instruction"),
    [
        ("readonly", "", "store i32 1, ptr %p"),
        ("readnone", "", "%v = load i32, ptr %p"),
        ("", "memory(argmem: read)", "store i32 1, ptr %p"),
        ("", "memory(argmem: readwrite)", "store i32 1, ptr @g"),
        ("nocapture nonnull noundef", "", "store ptr %p, ptr @g"),
        ("", "noreturn", "store i32 1, ptr %p"),
        ("nonnull noundef", "nofree", "call void @free(ptr %p)"),
    ],
)
def test_a_run_that_breaks_its_own_attributes_shows_nothing(parameter, attributes, instruction):
    def verdict(first_line):
        head = f"@g = global i64 0\ndeclare void @free(ptr)\n{first_line} {{\n"
        before, after = f"{head}{instruction}\nret void\n}}\n", f"{head}unreachable\n}}\n"
        return declsched.compare(before.encode(), after.encode()).functions[0].verdict

    assert verdict(f"define void @f(ptr {parameter} %p) {attributes}") != "wrong"
    assert verdict("define void @f(ptr %p)") == "wrong"


INTERNAL = """@limit = internal global i32 7
define {linkage} i32 @helper(i32 %x) {{
  %limit = load i32, ptr @limit
  %v = {value}
  ret i32 %v
}}
define i32 @f(i32 %x) {{
  %v = {call}
  ret i32 %v
}}
"""


def verdicts(old, new, linkage="internal", call="call i32 @helper(i32 3)", later_call=None):
    before = INTERNAL.format(linkage=linkage, value=old, call=call)
    after = INTERNAL.format(linkage=linkage, value=new, call=later_call or call)
    return {
        found.name: found.verdict for found in declsched.compare(before.encode(), after.encode()).functions
    }


def test_an_internal_function_is_run_from_its_callers():
    old = "add i32 %x, %limit"
    assert verdicts(old, "add i32 3, 7")["helper"] == "undecided"
    assert verdicts(old, "add i32 4, 7")["helper"] == "wrong"
    assert verdicts(old, "add i32 3, 7", call="call i32 @helper(i32 %x)")["helper"] == "wrong"
    assert verdicts(old, "add i32 3, 7", linkage="")["helper"] == "wrong"


def test_a_caller_is_not_blamed_for_its_callee():
    found = verdicts(
        "add i32 %x, 1", "add i32 %x, 2", "", "call i32 @helper(i32 noundef 3)", "call i32 @helper(i32 3)"
    )
    assert found == {"helper": "wrong", "f": "proved"}


@pytest.mark.parametrize(
    ("linkage", "expected"), [("internal", None), ("linkonce_odr", None), ("weak_odr", "wrong")]
)
def test_a_function_that_nothing_can_call_is_not_judged(linkage, expected):
    assert (
        verdicts("add i32 %x, 1", "add i32 0, 0", linkage, later_call="add i32 3, 1").get("helper")
        == expected
    )


def test_the_finding_is_at_the_instruction_that_is_new():
    start = "%a = mul i32 %x, %y"
    (found,) = compared(
        f"{start}; -%b = add i32 %a, 1; +%b = sub i32 %a, 1; %v = xor i32 %b, %n; ret i32 %v"
    ).violations
    assert found.message.startswith("%b does not do") and found.notes[0].line == found.line + 2


def test_a_fruitless_search_ends_soon(monkeypatch):
    runs, execute = [], search.execute
    monkeypatch.setattr(search, "execute", lambda *arguments: runs.append(execute(*arguments)))
    assert compared(becomes("call i32 @atoi(ptr %p)", "call i32 @atoi(ptr %q)")).verdict == "undecided"
    stuck = len(runs)
    assert compared(becomes("call i32 @twice(i32 %n)", "shl i32 %n, 1")).verdict == "undecided"
    assert 0 < stuck < 20 and stuck < len(runs) < 150


@pytest.mark.parametrize("folder", ["llvm", "spirv"])
def test_no_right_rewrite_among_the_shared_faults_is_wrong(folder):
    goods = sorted(shared(f"faults/{folder}/README.md").parent.glob("*.good.*"))
    results = {good.name: declsched.compare(str(good).replace(".good.", ".before."), good) for good in goods}
    wrong = [name for name, result in results.items() if any(found.violations for found in result.functions)]
    assert goods and not wrong


@pytest.mark.parametrize(
    ("path", "instruction", "other"),
    [
        ("llvm/promote-unrun-store.bad.ll", "store i32 %now", "ret "),
        ("llvm/call-slot.bad.ll", "@fill_and_look(ptr %result)", None),
        ("llvm/twin-phis.bad.ll", "ret i32 %a", None),
        ("spirv/late-exit-test.bad.spvasm", "%again = OpLoad", "OpStore %count %next"),
        ("spirv/load-past-barrier.bad.spvasm", "%got = OpLoad", "OpControlBarrier"),
        ("spirv/neighbour-operand.bad.spvasm", "%masked = OpSelect", "%sum = "),
        ("problem/load-above-null-check.bad.sched", "load_code", "trap_if_zero"),
    ],
)
def test_the_places_of_the_shared_faults(path, instruction, other):
    after = shared(f"faults/{path}")
    lines = ["", *after.read_text().splitlines()]
    result = declsched.compare(str(after).replace(".bad.", ".before."), after)
    (found,) = (violation for function in result.functions for violation in function.violations)
    assert instruction in lines[found.line]
    assert other is None or other in lines[found.notes[0].line]


def test_a_log_runs_an_internal_function_from_callers_that_did_not_change(tmp_path):
    def dump(header, addend):
        functions = [("internal ", "c", f"add i32 %x, {addend}"), ("internal ", "b", "call i32 @c(i32 %x)")]
        text = f"*** IR Dump {header} ***\n; ModuleID = 'm'\n"
        for linkage, name, value in [*functions, ("", "a", "call i32 @b(i32 %x)")]:
            text += f"define {linkage}i32 @{name}(i32 %x) {{\n  %v = {value}\n  %w = add i32 %v, 1\n  ret i32 %w\n}}\n"
        return text

    (tmp_path / "log").write_text(dump("At Start", 1) + dump("After GVNPass on [module]", 2))
    ran = command.declsched("compare", "--log", tmp_path / "log")
    assert ran.status == 1 and b"a call of 'a'" in ran.output


@pytest.mark.parametrize("change", ["add nsw", "sub nsw", "add nuw"])
@pytest.mark.parametrize("number", ["%n", "%x"])
def test_an_overflow_of_one_number_is_found(change, number):
    """Only the greatest or the least number shows it, and it covers no new edge, so chance alone may miss it."""
    op, _ = change.split()
    body = f"call void @use(i32 %y); -%v = {op} i32 {number}, 1; +%v = {change} i32 {number}, 1; call void @use(i32 %v)"
    assert compared(f"{body}; ret i32 0").verdict == "wrong"


@pytest.mark.parametrize("padding", [0, 1, 8])
def test_a_branch_of_a_callee_is_not_taken_for_a_node_of_its_caller(padding):
    sums = "".join(f"  %s{index} = add i32 %x, {index}\n" for index in range(padding))
    callee = f"define i32 @c(i32 %x) {{\n{sums}  %t = icmp eq i32 %x, 0\n  br i1 %t, label %a, label %b\n"
    callee += "a:\n  ret i32 1\nb:\n  ret i32 2\n}\n"
    caller = "define i32 @f(i32 %x) {{\n  %v = call i32 @c(i32 %x)\n  %w = {} i32 %v, 1\n  ret i32 %w\n}}\n"
    before, after = ((callee + caller.format(op)).encode() for op in ("add", "sub"))
    result = declsched.compare(before, after).functions[-1]
    assert result.verdict == "wrong"
    assert b"sub i32" in after.splitlines()[result.violations[0].line - 1]
