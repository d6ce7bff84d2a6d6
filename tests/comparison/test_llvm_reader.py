"""The LLVM reader fails closed: no change to a module goes unnoticed, unless it is to what means nothing."""

import re

import pytest

import declsched
from declsched import formats
from declsched.comparison.compare import _is_unchanged
from declsched.formats.llvm import index
from declsched.formats.pairing import pairing_of
from declsched.ir.semantics import Version
from declsched.support.errors import InputError
from tests.kit.outside import call

# What stands between « and » means nothing.
RICH = {
    "symbols": """source_filename = «"a.c"»
target datalayout = "e-a:16:64-i64:64"
target triple = "aarch64-unknown-linux-gnu"
module asm "nop"
%pair = type <{ i8, [2 x i16] }>
$group = comdat any
$other = comdat largest
@table = weak_odr hidden thread_local(initialexec) addrspace(1) global %pair <{ i8 1, [2 x i16] [i16 2, i16 3] }>, section "s", comdat($group), align 8, !type !0
@text = «private» constant [2 x i8] c"a\\00", no_sanitize_address, align «1»
@far = external dllimport externally_initialized global i32
@weak = extern_weak global i32, align 4
@alias = protected alias i8, getelementptr inbounds (i8, ptr @text, i64 1)
@picked = ifunc void (), ptr @pick
@llvm.used = appending global [1 x ptr] [ptr @text], section "llvm.metadata"
define linkonce_odr dso_local aarch64_vector_pcs ptr @pick() «cold» uwtable(sync) noredzone section "t" comdat($other) align 16 gc "ocaml" prefix i32 7 prologue i8 9 !kcfi_type !1 {
  call void @sink(ptr @far, ptr @weak)
  ret ptr @text
}
declare hidden void @sink(ptr inreg, ptr) nonlazybind "key"="value"
!llvm.module.flags = !{!2}
!own = !{!1}
«!llvm.ident = !{!3}»
!0 = !{i64 0, !"type"}
!1 = !{i32 5}
!2 = !{i32 1, !"wchar_size", i32 4}
!3 = !{«!"compiler"»}
""",
    "calls": """declare i32 @print(ptr, ...)
declare i32 @personality(...)
@kind = external constant ptr
define noundef zeroext range(i8 0, 9) i8 @f(ptr byval(i64) align 8 %a, ptr noalias readonly captures(address) dereferenceable(4) %b, i8 signext %c, ...) #0 personality ptr @personality {
  %r = notail call fastcc noundef i32 (ptr, ...) @print(ptr nonnull "tag" %a, i8 zeroext %c) nobuiltin memory(argmem: read) [ "deopt"(i8 1) ]
  tail call void @llvm.memcpy.p0.p0.i64(ptr align 4 %a, ptr %b, i64 4, i1 false)
  %m = call range(i8 1, 5) i8 @llvm.umin.i8(i8 noundef %c, i8 7)
  call void asm sideeffect inteldialect "nop", "r"(i32 %r), «!srcloc !0»
  invoke void %b() convergent to label %ok unwind label %pad
ok:
  ret i8 %m
pad:
  %e = landingpad { ptr, i32 } cleanup catch ptr @kind filter [1 x ptr] [ptr null]
  resume { ptr, i32 } %e
}
attributes #0 = { «noinline» nofree alignstack=16 sanitize_address "frame-pointer"="all" memory(read, argmem: readwrite) }
«!0 = !{i64 1}»
""",
    "values": """define <2 x float> @f(ptr %p, i32 %x, float %y, <2 x float> %v) {
entry:
  %slot = alloca { i8, i32 }, «i32» 2, align 8
  %at = getelementptr inbounds nuw { i8, i32 }, ptr %slot, i32 %x, i32 1
  %n = load volatile i32, ptr %p, align 2
  %o = atomicrmw add ptr %at, i32 %n syncscope("agent") acquire, align 4
  %w = cmpxchg weak ptr %p, i32 %o, i32 3 acq_rel monotonic, align 4
  fence release
  %s = add nsw i32 %x, 1
  %t = trunc nuw i32 %s to i8
  %b = extractvalue { i32, i1 } %w, 1
  %d = fdiv nnan arcp float %y, 2.5, !fpmath !0
  %l = load float, ptr %p, align 2, !nofpclass !1, !own !1, «!nontemporal !2»
  %c = fcmp olt float %d, %l
  %u = shufflevector <2 x float> %v, <2 x float> splat (float 1.0), <2 x i32> <i32 0, i32 2>
  store atomic i8 %t, ptr %p unordered, align 1
  switch i8 %t, label %one [ i8 4, label %two ]
one:
  br i1 %c, label %two, label %end
two:
  br label %end
end:
  %r = phi nsz <2 x float> [ %u, %one ], [ zeroinitializer, %two ]
  ret <2 x float> %r
}
!0 = !{float 2.5}
!1 = !{i32 3}
«!2 = !{i32 1}»
""",
    "metadata": """define void @f(ptr %p, ptr %q, i1 %c) {
entry:
  br label %loop
loop:
  call void @llvm.experimental.noalias.scope.decl(metadata !2)
  %v = load i32, ptr %p, align 2, !alias.scope !2, !tbaa !6, !range !7, !noundef «!8», !llvm.access.group !9
  store i32 %v, ptr %q, align 2, !noalias !2, !invariant.group !8
  br i1 %c, label %loop, label %end, !llvm.loop !10, «!prof !15»
end:
  ret void
}
!0 = «distinct» !{«!0», !"domain"}
!1 = «distinct» !{«!1», !0, !"scope"}
!2 = !{!1}
!3 = !{!"root"}
!4 = !{!"int", !3, i64 0}
!5 = !{!"pair", !4, i64 0, !4, i64 4}
!6 = !{!5, !4, i64 4}
!7 = !{i32 0, i32 9}
!8 = !{}
!9 = distinct !{}
!10 = «distinct» !{!10, !11, !12, !13, «!14»}
!11 = !{!"llvm.loop.mustprogress"}
!12 = !{!"llvm.loop.parallel_accesses", !9}
!13 = !{!"own", i32 1}
«!14 = !{!"llvm.loop.unroll.count", i32 4}»
«!15 = !{!"branch_weights", i32 1, i32 2}»
""",
}
_TOKEN = re.compile(r'[«»]|[c!]?"[^"]*"|[%@$!#]?[-\w.]+')
_ALTERNATIVES = """i8 i16 i32 i64 | float double | global constant | any largest | add sub | fdiv fmul | olt ult | false true
    | acquire release | acq_rel seq_cst | monotonic seq_cst | unordered monotonic | read write | readwrite read | tail notail
    | hidden protected | weak_odr weak | linkonce_odr linkonce | zeroext signext | initialexec localexec | sync async
    | address provenance | argmem inaccessiblemem | fastcc coldcc | zeroinitializer undef | null undef | nsw nuw"""


def _replacements(token, tokens):
    """It is dropped, and it gives way to the likeliest other word."""
    yield ""
    if token.isdecimal():
        yield str(int(token) * 2 or 1)
    elif token[0].isdecimal():
        yield "4.0"
    elif token.endswith('"'):
        yield token[:-2] + ("4" if token[-2] != "4" else "8") + '"'
    elif token[0] in "%@$!":
        kin = [
            other for other in tokens if other[0] == token[0] and other[1].isdecimal() == token[1].isdecimal()
        ]
        kin = [other for other in dict.fromkeys(kin) if '"' not in other]
        yield kin[kin.index(token) - 1]
    for words in map(str.split, _ALTERNATIVES.split("|")):
        if token in words:
            yield words[words.index(token) - 1]


def mutants(marked):
    """Each with the line that it changes, and whether that means nothing."""
    tokens, means_nothing = _TOKEN.findall(marked), False
    for found in _TOKEN.finditer(marked):
        if found[0] in "«»":
            means_nothing = found[0] == "«"
            continue
        for word in set(_replacements(found[0], tokens)) - {found[0]}:
            head, tail = marked[: found.start()] + word, marked[found.end() :]
            line = head.rpartition("\n")[2][-50:] + f" (was {found[0]}) " + tail.partition("\n")[0][:20]
            yield plain(head + tail), line, means_nothing


def plain(marked):
    return re.sub("[«»]", "", marked)


def is_noticed(before, text):
    """As `compare` finds it, short of the checker and the proof."""
    try:
        after = formats.read(text.encode(), "after.ll")
    except InputError:
        return True
    pairing = pairing_of(before, after)
    if pairing.other_change() or not len(pairing.partners) == len(before.functions) == len(after.functions):
        return True
    for new, old in pairing.partners.items():
        if not pairing.is_same(old, new):
            one, other = pairing.semantics_of_pair(old, new)
            versions = Version(before.functions[old], one), Version(after.functions[new], other)
            if pairing.doubt(old, new) or not _is_unchanged(*versions):
                return True
    return False


def as_llvm_reads(text):
    """None if it is not valid."""
    done = call("opt-22", "-S", "-passes=verify", data=text.encode(), check=False)
    return None if done.returncode else done.stdout


@pytest.mark.parametrize("name", RICH)
def test_no_token_can_change_unnoticed_unless_it_means_nothing(name):
    text = plain(RICH[name])
    before, printed = formats.read(text.encode(), "before.ll"), as_llvm_reads(text)
    assert printed and not is_noticed(before, text.replace(", ", " , ") + "; a comment")
    assert not any(before.semantics(at).obstacle for at in range(len(before.functions)))
    tried, missed = 0, []
    for mutant, line, means_nothing in mutants(RICH[name]):
        tried += 1
        if (
            not means_nothing
            and not is_noticed(before, mutant)
            and as_llvm_reads(mutant) not in (None, printed)
        ):
            missed.append(line)
    assert tried > 200 and missed == []


def verdicts(before, after):
    """Those other than `unchanged`, by name."""
    found = declsched.compare(before.encode(), after.encode()).functions
    return {each.name: each.verdict for each in found if each.verdict != "unchanged"}


MODULE = """$shared = comdat any
@seen = global i64 0
@count = internal global i32 1, align 4
@limit = internal global i32 9, align 4
@a = internal constant i32 1
@0 = private unnamed_addr constant [2 x i8] c"a\\00", align 1
@1 = private unnamed_addr constant ptr @0
@2 = private unnamed_addr constant [2 x i8] c"a\\00", align 1
@spare = internal global i8 0
@init = internal global ptr @f, section ".init_array"
@kept = weak_odr global i8 0, comdat($shared)
@member = linkonce_odr global i8 0, comdat($shared)
declare void @use(ptr, ptr, ptr) nounwind
declare void @unused()
define i32 @f(i32 %x, i32 %y) {
  %at = getelementptr i8, ptr @count, i32 %x
  store i32 %y, ptr %at
  call void @use(ptr @a, ptr @1, ptr @2)
  %v = load i32, ptr @limit
  ret i32 %v
}
"""
F, WHOLE = {"f": "undecided"}, {"(the module)": "undecided"}


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (["@count = internal", "@count = internal unnamed_addr"], {}),
        (["@a = internal", "@a = internal unnamed_addr"], F),
        (["@seen =", "@seen = local_unnamed_addr"], {}),
        (["@seen =", "@seen = unnamed_addr"], WHOLE),
        (["i32 %y) {", "i32 %y) local_unnamed_addr {"], F),
        (["ptr) nounwind", "ptr) local_unnamed_addr"], {"f": "proved"}),
        (["ptr) nounwind", "ptr) nounwind noreturn"], F),
        (["declare void @use", "declare fastcc void @use"], F),
        (["declare void @use", "declare extern_weak void @use"], F),
        (["@unused()", "@another() noreturn"], {}),
        (["global i32 9", "constant i32 9"], {}),
        (["global i32 1,", "constant i32 1,"], F),
        (["i32 1, align 4", "i32 1, align 16"], {}),
        (["i32 1, align 4", "i32 1, align 2"], F),
        (["i64 0", "i64 0, align 8"], {}),
        (["i64 0", "i64 0, align 4"], WHOLE),
        (["@0", "@zero", "@1", "@one", "@2", "@0"], {}),
        (["@2 =", ";", "ptr @2", "ptr @0"], {}),
        (["ptr @2", "ptr @0"], F),
        (
            [
                '@0 = private unnamed_addr constant [2 x i8] c"a',
                '@0 = private unnamed_addr constant [2 x i8] c"b',
            ],
            F,
        ),
        (["@spare", "@fresh"], {}),
        (["@spare = internal", "@fresh ="], WHOLE),
        (["@spare = internal global i8 0", "@fresh = alias i8, ptr @seen"], WHOLE),
        (["@spare = internal global i8 0", '@spare = internal global i8 0, section "s"'], WHOLE),
        (["@init", ";"], WHOLE),
        (["weak_odr global i8 0,", "weak_odr global i8 0, align 8,"], WHOLE),
        (["declare void @unused()", "@unused = alias void (), ptr @f"], WHOLE),
        (["@member", ";"], WHOLE),
    ],
)
def test_what_a_pass_may_do_outside_the_functions(edits, expected):
    after = MODULE
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in after
        after = after.replace(old, new)
    assert verdicts(MODULE, after) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("%a = getelementptr i8, ptr @g, i64 0 store i32 1, ptr %a", F),
        ("%v = load i32, ptr %p store ptr @g, ptr %p", F),
        ("%v = load i8, ptr getelementptr inbounds nuw (i8, ptr @g, i64 1)", {}),
    ],
)
def test_a_use_is_not_hidden_by_another_instruction_on_its_line(code, expected):
    text = f"@g = internal global i32 0\ndefine void @f(ptr %p) {{\n  {code}\n  ret void\n}}\n"
    assert verdicts(text, text.replace("global", "constant")) == expected


def test_parameters_that_exchange_their_names_are_noticed():
    text = "define i8 @f(i8 %x, i8 %y) {\n  ret i8 %x\n}\n"
    assert verdicts(text, text.replace("%x, i8 %y", "%y, i8 %x")) == {"f": "wrong"}


@pytest.mark.parametrize("passes", ["name-anon-globals", "constmerge", "strip", "globaldce", "globalopt"])
def test_real_passes_on_globals_leave_the_functions_proved(passes):
    before = re.sub(r"@(init|limit|kept) =.*\n", "", MODULE).replace("@limit", "@count")
    if passes == "strip":  # it also takes the names of internal symbols
        before = before.replace("%at", "%0").replace("%v", "%1").replace("%y) {", "%y) {\nentry:")
    after = call("opt-22", "-S", f"-passes={passes}", data=before.encode()).stdout.decode()
    assert after.count("\n@") and set(verdicts(before, after).values()) <= {"proved"}


FUNCTION = """declare void @use(ptr)
define i64 @f(ptr %p, i64 %x) {{
  {}
}}
!0 = !{{!"scope", !2}}
!1 = !{{!"scope", !2}}
!2 = !{{!"domain"}}
!3 = !{{!0}}
!4 = !{{!1}}
!5 = distinct !{{}}
!6 = distinct !{{}}
!7 = !{{i32 3}}
!8 = !{{i64 4}}
!9 = !{{i64 -1}}
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("br label %a; a:; ret i64 0", "br label %a store i8 0, ptr %p; a:; ret i64 0"),
        ("ret i64 0", "#dbg_value(i64 0, !5, !DIExpression(), !5) call void @use(ptr %p); ret i64 0"),
        ("ret i64 0", 'call void @use(ptr %p) "@llvm.dbg."; ret i64 0'),
        (
            "%v = load i64, ptr %p, !nontemporal !7",
            "%v = load i64, ptr %p, !nontemporal !7, !range !{i64 0, i64 1}",
        ),
        (
            "%v = call i64 @llvm.umin.i64(i64 %x, i64 1)",
            "%v = call i64 @llvm.umin.i64(i64 %x, i64 1) noreturn",
        ),
        (
            "call void @llvm.memset.inline.p0.i64(ptr %p, i8 0, i64 8, i1 false); ret i64 0",
            "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 8, i1 false); ret i64 0",
        ),
        (
            "%s = alloca i64; call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 8, i1 0); %v = load i64, ptr %s",
            "%s = alloca i64; tail call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 8, i1 0); %v = load i64, ptr %s",
        ),
        (
            "%s = alloca i64; call void @use(ptr %s); ret i64 0",
            "%s = alloca i64, align 4; call void @use(ptr %s); ret i64 0",
        ),
        (
            "store i64 1, ptr %p; %v = load i64, ptr %p, !alias.scope !3",
            "store i64 1, ptr %p, !noalias !4; %v = load i64, ptr %p, !alias.scope !3",
        ),
        (
            "%t = call i1 @llvm.type.test(ptr %p, metadata !5); %v = zext i1 %t to i64",
            "%t = call i1 @llvm.type.test(ptr %p, metadata !7); %v = zext i1 %t to i64",
        ),
        (
            "%a = load double, ptr %p, !nofpclass !7; %b = load double, ptr %p; %v = bitcast double %b to i64",
            "%a = load double, ptr %p, !nofpclass !7; %v = bitcast double %a to i64",
        ),
        (
            "store fp128 0xL00000000000000010000000000000000, ptr %p; %v = load i64, ptr %p",
            "store fp128 0xL00000000000000010000000000000000, ptr %p; ret i64 0",
        ),
        (
            "store { <8 x i1>, i8 } { <8 x i1> zeroinitializer, i8 1 }, ptr %p; %v = load i64, ptr %p",
            "store { <8 x i1>, i8 } { <8 x i1> zeroinitializer, i8 1 }, ptr %p; ret i64 0",
        ),
        (
            "%a = load ptr, ptr %p, !dereferenceable !8; call void @use(ptr %a); ret i64 0",
            "%a = load ptr, ptr %p, !dereferenceable !9; call void @use(ptr %a); ret i64 0",
        ),
        ("br label %a; a:; ret i64 0", "br label %a, !own !7; a:; ret i64 0"),
    ],
)
def test_what_is_easily_misread_is_never_proved(before, after):
    bodies = (body if " ret " in f" {body}" else f"{body}; ret i64 %v" for body in (before, after))
    found = verdicts(*(FUNCTION.format(body.replace("; ", "\n  ")) for body in bodies))
    assert found["f"] in ("wrong", "undecided")


@pytest.mark.parametrize(
    ("name", "offset", "verdict"),
    [
        ("in\\74", "0", "wrong"),
        ("int", "00", "wrong"),
        ("int", str(1 << 64), "wrong"),
        ("in\\75", "0", "proved"),
    ],
)
def test_a_type_tag_is_the_same_however_it_is_spelled(name, offset, verdict):
    load, store = "%v = load i32, ptr %p, !tbaa !3", "store i32 77, ptr %q, !tbaa !4"
    tags = f"""!0 = !{{!"root"}}\n!1 = !{{!"int", !0, i64 0}}\n!2 = !{{!"{name}", !0, i64 {offset}}}
!3 = !{{!1, !1, i64 0}}\n!4 = !{{!2, !2, i64 0}}\n"""
    before, after = (
        f"define i32 @f(ptr %p, ptr %q) {{\n  {first}\n  {second}\n  ret i32 %v\n}}\n{tags}"
        for first, second in ((load, store), (store, load))
    )
    assert verdicts(before, after) == {"f": verdict}


def test_each_definition_is_read_once_however_many_functions_share_it(monkeypatch):
    read = []
    shape = index.ModuleIndex.shape
    monkeypatch.setattr(
        index.ModuleIndex, "shape", lambda self, text: read.append(len(text)) or shape(self, text)
    )
    text = f"@table = constant [100 x ptr] [{', '.join(f'ptr @f{at}' for at in range(100))}]\n"
    text += "".join(f"define ptr @f{at}() {{\n  ret ptr @table\n}}\n" for at in range(100))
    assert verdicts(text, text + "; a comment") == {} and sum(read) < 10 * len(text)


@pytest.mark.parametrize(
    ("linkage", "call", "body", "is_judged"),
    [
        ("linkonce_odr", "", "ret i32 2", True),
        ("linkonce_odr", "", "unreachable", False),
        ("linkonce_odr", "call i32 @inline()", "ret i32 2", False),
        ("internal", "", "ret i32 2", False),
    ],
)
def test_a_copy_that_the_linker_may_pick_is_judged(linkage, call, body, is_judged):
    module = "define {} i32 @inline() {{\nentry:\n{}\n}}\ndefine void @f() {{\n{}\nret void\n}}\n"
    before, after = module.format(linkage, "ret i32 1", call), module.format(linkage, body, "")
    result = declsched.compare(before.encode(), after.encode())
    assert ("inline" in [function.name.lstrip("@") for function in result.functions]) == is_judged


@pytest.mark.parametrize(
    ("definition", "verdict"), [("external global i32", "undecided"), ("internal global i32 0", "proved")]
)
def test_a_dead_load_may_not_need_a_new_symbol_of_another_module(definition, verdict):
    function = "define void @f() {{\n{}\nret void\n}}\n"
    after = f"@new = {definition}\n" + function.format("%v = load i32, ptr @new")
    assert verdicts(function.format(""), after) == {"f": verdict}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("", "declare void @new()", "undecided"),
        ("declare void @new()", "declare void @new()", "undecided"),
        ("", "@new = internal global ptr @far\ndeclare void @far()", "undecided"),
        ("", "declare extern_weak void @new()", "proved"),
        (*["@used = global ptr @new\ndeclare void @new()"] * 2, "proved"),
    ],
)
def test_a_dead_address_may_not_need_a_new_symbol_of_another_module(before, after, verdict):
    module = "{}\ndefine void @f() {{\n{}\nret void\n}}\n"
    use = "%v = ptrtoint ptr @new to i64"
    assert verdicts(module.format(before, ""), module.format(after, use)) == {"f": verdict}
