"""Machine IR: its tables, its reader and writer, and its verdicts beside those of LLVM's machine verifier."""

import json
import lzma
import pickle
from pathlib import Path

import pytest

import declsched as api
from declsched.formats.mir.instructions import instruction_text, parse_instruction
from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.syntax import OperandKind
from declsched.formats.mir.table_files import shipped_target, target_of
from declsched.formats.mir.target import EFFECTS
from declsched.formats.mir.writer import rewritten
from declsched.support.errors import InputError
from declsched.support.text import Source
from tests.checking.mir_cases import CALL, ONE, RETURN, VIOLATIONS, WARNINGS, machine_function
from tests.kit import mir
from tests.kit.command import declsched, verify
from tests.kit.outside import ROOT, shared

EXAMPLE = ROOT / "examples" / "clamp.mir"
PLAIN = machine_function(f"bb.0:; liveins: $w0; $w1 = MOVZWi 1, 0; $w2 = COPY $w0; {RETURN}")
# Each target once and each stage twice, in both releases.
SAMPLE = [
    ("x86-64", "machine-sink", 22, "-O2 -g"),
    ("x86-64", "virtregrewriter", 19, "-O2"),
    ("aarch64", "livedebugvalues", 22, "-O2"),
    ("riscv64", "machine-scheduler", 19, "-O2"),
    ("riscv32", "virtregrewriter", 22, "-O2"),
    ("thumb", "livedebugvalues", 22, "-O2 -g"),
    ("arm", "machine-sink", 19, "-O2"),
    ("amdgpu", "machine-scheduler", 22, "-O2"),
]


def opened(content):
    return MirFile(Source(content.encode() if isinstance(content, str) else content))


def verdict(content, **options):
    (function,) = api.verify(api.load(content.encode(), **options)).functions
    return function


# ---- Tables ----


def test_a_table_knows_what_the_text_does_not_say():
    x86 = shipped_target("x86_64", 22)
    assert "side_effects" in x86.opcode("IDIV32r").flags and "may_store" in x86.opcode("PUSH64r").flags
    assert not x86.opcode("ADD32rr").flags & EFFECTS
    assert x86.ties(parse_instruction("$eax = ADD32rr $eax, $ecx, implicit-def $eflags")) == {1: 0}
    assert x86.opcode("ADD32rr").operands[2].register_class == "gr32"
    eax, rax = x86.register("$eax"), x86.register("$rax")
    assert (eax.units, eax.bits, rax.bits, rax.parts["sub_32bit"]) == (rax.units, 32, 64, "$eax")
    assert x86.stack_pointer == "$rsp" and "$rsp" in x86.reserved and "$rbp" in x86.sometimes_reserved
    assert "$rsi" in x86.callee_saved("x86_64-pc-windows-msvc") and "$rsi" not in x86.callee_saved(
        "x86_64-linux"
    )


@pytest.mark.parametrize("release", [19, 22])
def test_a_mask_may_keep_half_of_a_register(release):
    target = shipped_target("aarch64", release)
    kept = target.preserved_by("csr_aarch64_aapcs")
    assert "$d8" in kept and "$q8" not in kept and "$xzr" in target.constant
    assert (target.opposite_branch("CBNZW"), target.condition_operand("Bcc")) == ("CBZW", 0)
    assert target.opcode("LDRXpost").operands[0].is_early_clobber


def test_without_a_version_an_opcode_has_the_effects_of_both():
    old, new, either = (shipped_target("aarch64", release) for release in (19, 22, None))
    table = json.loads(lzma.decompress(Path(old.path).read_bytes()))
    lost = [name for name in table["opcodes"] if old.opcode(name).flags & EFFECTS - new.opcode(name).flags]
    assert lost and all(either.opcode(name).flags >= old.opcode(name).flags & EFFECTS for name in lost)
    assert either.opcode("NO_SUCH_OPCODE").flags >= EFFECTS


@pytest.mark.parametrize(
    ("ident", "keys", "choice", "versions"),
    [
        ("clang version 19.1.7", "", None, (19,)),
        ("Debian clang version 22.1.8", "", None, (22,)),
        ("clang version 19.1.7", "hasEHContTarget: false\n", None, (22, 19)),  # llc 22 printed it
        ("clang version 14.0.6", "", None, (22, 19)),
        ("clang version 19.1.7", "", "22", (22,)),
    ],
)
def test_the_version_is_chosen_or_told_by_the_module(ident, keys, choice, versions):
    metadata = f'  !llvm.ident = !{{!0}}\n  !0 = !{{!"{ident}"}}\n...\n'
    text = machine_function(f"bb.0:; {RETURN}", keys).replace("...\n", metadata, 1)
    assert target_of(opened(text), choice).versions == versions


def own_table(folder, edit):
    table = json.loads(lzma.decompress(Path(shipped_target("aarch64", 22).path).read_bytes()))
    edit(table)
    (folder / "own.json").write_text(json.dumps(table))
    return folder / "own.json"


def test_a_table_of_ones_own_can_teach_an_opcode(tmp_path):
    table = own_table(tmp_path, lambda table: table["opcodes"].update(LEAVE=table["opcodes"][RETURN]))
    text = PLAIN.replace(RETURN, "LEAVE")
    assert (verify(text).status, verify(text, "--target", table).status) == (2, 0)
    program = pickle.loads(pickle.dumps(api.load(text.encode(), target=table)))
    assert api.verify(program).ok


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda table: table.update(declsched=2), "has format 2, and this release reads format 1"),
        (lambda table: table.pop("masks"), "is damaged, at 'masks'"),
        (lambda table: table["opcodes"].update(COPY=10**9), "is damaged, at 'COPY'"),
        (lambda table: table.clear(), "is not a table"),
        (lambda table: table.update(mir_target="arm"), "is for arm, and this file is for aarch64"),
    ],
)
def test_a_bad_table_is_named(edit, cause, tmp_path):
    ran = verify(PLAIN, "--target", own_table(tmp_path, edit))
    assert ran.status == 2 and cause in ran.text + ran.errors and "own.json" in ran.text + ran.errors


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (PLAIN, {"target": 20}, "none for 20; make a table"),
        (PLAIN, {"target": "nowhere.json.xz"}, "cannot read this table"),
        (PLAIN.replace("aarch64", "mips"), {}, "no table for mips-unknown-linux-gnu; make a table"),
        (PLAIN[PLAIN.index("---\n") :], {}, "names no target triple"),
        ("define void @f() {\n ret void\n}", {"target": 22}, "only Machine IR has a target"),
    ],
)
def test_a_missing_table_is_an_error(text, options, cause):
    with pytest.raises(InputError, match=cause):
        api.load(text.encode(), **options)


@pytest.mark.parametrize(
    ("line", "what"),
    [
        ("$w77 = MOVZWi 1, 0", "the register $w77"),
        (CALL.replace("aapcs", "novel"), "the register mask csr_aarch64_novel"),
        (f"{ONE}; $w1 = COPY %0.sub_novel", "the sub-register index sub_novel"),
        ("NOVEL %bb.0; $w1 = MOVZWi 1, 0", "the opcode NOVEL, which may be a terminator"),
    ],
)
def test_what_the_table_lacks_leaves_a_function_unjudged(line, what):
    function = verdict(machine_function(f"bb.0:; {line}; {RETURN}"))
    assert function.status == "skipped"
    assert what in function.warnings[0].message and "derive_mir_tables.py" in function.warnings[0].message


def test_an_unknown_opcode_in_the_body_has_every_effect():
    (function,) = api.load(machine_function(f"bb.0:; NOVEL; {ONE}; {RETURN}").encode())._functions
    assert (
        function.nodes[0].effects >= {"reads", "writes", "traps", "convergent"}
        and not function.nodes[1].effects
    )


# ---- Reading and writing ----


@pytest.mark.parametrize("setting", SAMPLE, ids=str)
def test_real_output_is_valid_and_no_token_is_lost(setting):
    data = mir.compiled(*setting)
    file, lines = opened(data), data.decode().splitlines()
    for index in range(len(file.texts)):
        for block in file.function(index).blocks:
            for instruction in block.instructions:
                for member in (instruction, *instruction.bundled):
                    assert instruction_text(member) == lines[member.line - 1].strip().removesuffix(" {")
    result = api.verify(data)
    assert result.ok and not any(function.warnings for function in result.functions), result


def test_the_listed_fault_of_llc_for_arm_is_one():
    data = mir.compiled("arm", "livedebugvalues", 22, "-O2 -g", ROOT / "docs" / "findings" / "label.c")
    assert verify(data).rules == {"terminator-last"} and "first terminator" in mir.complaint_of_llc(data)


def test_the_reported_faults_pass_the_verifier():
    result = declsched("verify", shared("mir/cases"))
    assert result.status == 0 and "15 valid" in result.text + result.errors


def test_an_instruction_is_taken_apart():
    text = (
        'undef %1.sub0:vreg_64, dead $scc = nsw OP killed %0(tied-def 0), 14 /* a, b::c */, target-flags(lo) @"x, y" - 8,'
        " %stack.1.a.b, debug-location !7 :: (volatile load store acquire monotonic (<4 x s8>) on %ir.p + 4, align 2,"
        " !tbaa !3), (store unknown-size into `ptr getelementptr (i8, ptr @g, i64 1)`)"
    )
    instruction = parse_instruction(text)
    part, flags, tied, number, symbol, slot = instruction.operands
    assert (part.subregister, part.reads, flags.is_def, tied.tied_def, number.value) == (
        "sub0",
        False,
        True,
        0,
        14,
    )
    assert (symbol.kind, symbol.value, symbol.offset, symbol.target_flags) == (
        OperandKind.GLOBAL,
        '@"x, y"',
        -8,
        "lo",
    )
    assert (slot.value, instruction.flags, instruction.attributes) == (
        "%stack.1",
        ("nsw",),
        (("debug-location", "!7"),),
    )
    atomic, other = instruction.memory
    assert (atomic.size, atomic.base, atomic.offset, atomic.orderings) == (
        4,
        "%ir.p",
        4,
        ("acquire", "monotonic"),
    )
    assert atomic.attributes == (("align", "2"), ("!tbaa", "!3")) and (other.size, other.loads) == (
        None,
        False,
    )
    assert instruction_text(instruction) == text


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("MOVZWi 1, 0", "MOVZWi 1 0", 14, "cannot read the operand '1 0'"),
        ("MOVZWi 1, 0", "MOVZWi 1,", 14, "an operand is missing"),
        ("$w1 = MOVZWi", "$w1 = fancy MOVZWi", 14, "cannot read the operand"),
        ("$w1 =", "7 =", 14, "expected a register before the '='"),
        ("1, 0", "1, 0 :: (load (s8), sticky)", 14, "cannot read the memory operand"),
        ("1, 0", "1, 0 :: (load (s8) from %stack.3)", 14, "has no %stack.3"),
        ("1, 0", "%bb.4", 14, "has no %bb.4"),
        ("1, 0", "1, 0 {", 14, "never closed"),
        ("$w1 = MOVZWi 1, 0", "}", 14, "closes no bundle"),
        ("$w1 = MOVZWi 1, 0", "%0:gpr32 = PHI $w0", 14, "pairs of a register and a block"),
        ("$w1 = MOVZWi 1, 0", "bb.0:", 14, "defined twice"),
        ("$w2 = COPY $w0", "liveins: $w0", 15, "has to come before"),
        ("liveins: $w0", "successors: %bb.9", 12, "no block bb.9"),
        ("  bb.0:\n", "", 12, "expected a block"),
        ("name: f\n", "", 8, "needs a 'name:'"),
        ("body: |", "stack: [ { size: 4 } ]\nbody: |", 11, "an entry of 'stack'"),
        ("body: |", "stack: *x\nbody: |", 11, "no YAML aliases"),
        ("body: |", "a: b: c\nbody: |", 11, "not valid YAML"),
        ("body: |", f"a: {'[' * 150}{']' * 150}\nbody: |", 11, "nested beyond the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_has_a_line_and_a_cause(old, new, line, cause):
    with pytest.raises(InputError) as caught:
        api.load(PLAIN.replace(old, new).encode(), format="mir")
    assert caught.value.line == line and cause in caught.value.cause


def test_a_file_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="cut short"):
        api.load(EXAMPLE.read_bytes().removesuffix(b"...\n"))


def test_a_function_is_parsed_only_when_asked_for():
    file = opened(PLAIN + "---\nname: 'g h'\nbody: |\n  what?\n")
    assert [text.name for text in file.texts] == ["f", "g h"] and file.function(0).blocks
    with pytest.raises(InputError):
        file.function(1)


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")])
def test_what_did_not_move_keeps_its_bytes(newline, encoding):
    def saved(*lines):
        body = "".join(f"  {line}\n" for line in ("bb.0:", *lines, RETURN))
        return (PLAIN[: PLAIN.index("  bb.0")] + body + "...").replace("\n", newline).encode(encoding)

    first, second = "$w1  =  MOVZWi 1,0 ; é", "$w2 = MOVZWi 2, 0"
    bundle = ("; together", "BUNDLE {", "  $w3 = MOVZWi 3, 0", "}")
    file = opened(saved(first, *bundle, second))
    one, three, two, end = file.function(0).blocks[0].instructions
    assert rewritten(file, {0: {0: [one, three, two, end]}}) == saved(first, *bundle, second)
    renamed = two._replace(operands=(two.operands[0]._replace(name="$w9"), *two.operands[1:]))
    assert rewritten(file, {0: {0: [renamed, one, three, end]}}) == saved("$w9 = MOVZWi 2, 0", first, *bundle)


def test_a_call_that_the_yaml_names_by_its_place_stays_there():
    file = opened(
        machine_function(f"bb.0:; {ONE}; {CALL}; {RETURN}", "callSites: [ { bb: 0, offset: 1 } ]\n")
    )
    one, call, end = file.function(0).blocks[0].instructions
    with pytest.raises(InputError, match="cannot move"):
        rewritten(file, {0: {0: [call, one, end]}})


# ---- Verdicts ----


@pytest.mark.parametrize("kind", [*VIOLATIONS, *WARNINGS])
def test_llc_agrees_on_each_clause(kind):
    text = (VIOLATIONS | WARNINGS)[kind]
    complaint = mir.complaint_of_llc(text.encode())
    assert ("Bad machine code" in complaint or "not valid SSA" in complaint) == (kind in VIOLATIONS), (
        complaint
    )
    assert verdict(text).status == ("invalid" if kind in VIOLATIONS else "valid")


@pytest.mark.parametrize(
    "body",
    [
        f"liveins: $q8; {CALL}; $q0 = COPY $q8",  # the mask keeps a part
        "liveins: $w0; $x1 = COPY $x0",
        "$x1 = COPY $sp; $x2 = COPY undef $x3",
        "liveins: $w1; $x2 = COPY $x0, implicit $x0_x1",
        "BUNDLE implicit-def $w2 {; $w1 = MOVZWi 1, 0; $w2 = COPY internal $w1; }",
        f"{ONE}; $w0 = COPY killed %0; {ONE}; $w1 = COPY %0",
    ],
)
def test_what_llc_lets_pass_is_valid(body):
    text = machine_function(f"bb.0:; {body}; {RETURN}")
    assert verdict(text).status == "valid" and not mir.complaint_of_llc(text.encode())


@pytest.mark.parametrize(
    ("branches", "status", "warnings"),
    [
        ("B %bb.1; B %bb.2", "valid", 0),
        ("B %bb.2; B %bb.1", "invalid", 0),
        ("CBZW $w0, %bb.2; CBZW $w0, %bb.1", "valid", 1),
    ],
)
def test_only_branches_that_can_run_count(branches, status, warnings):
    text = machine_function(f"bb.0:; successors: %bb.1; liveins: $w0; {branches}; bb.1:; bb.2:; {RETURN}")
    assert (verdict(text).status, len(verdict(text).warnings)) == (status, warnings)
    assert bool(mir.complaint_of_llc(text.encode())) == (status == "invalid")


@pytest.mark.parametrize(
    ("setup", "status"), [("$x19 = MOVZXi 1, 0", "invalid"), ("$x19 = ADDXri $sp, 0, 0", "valid")]
)
def test_a_saved_register_is_reserved_only_as_a_pointer_into_the_stack(setup, status):
    keys = "stack: [ { id: 0, type: spill-slot, size: 8, callee-saved-register: '$x19' } ]\n"
    assert (
        verdict(machine_function(f"bb.0:; {setup}; bb.1:; $x0 = COPY $x19; {RETURN}", keys)).status == status
    )


def test_mutants_get_the_verdict_of_the_machine_verifier():
    tally, disputed = mir.trial(SAMPLE, 5)
    assert disputed == [] and min(tally["valid"], tally["invalid"]) >= 8


def test_functions_that_are_checked_together_keep_their_registers_apart():
    cases = [
        VIOLATIONS["killed_too_soon"],
        PLAIN,
        VIOLATIONS["undefined_on_a_path"],
        WARNINGS["unset_in_entry"],
    ]
    documents = [
        case[case.index("---\n") :].replace("name: f", f"name: f{n}") for n, case in enumerate(cases)
    ]
    result = api.verify((PLAIN[: PLAIN.index("---\n")] + "".join(documents)).encode())
    assert [len(function.violations) for function in result.functions] == [1, 0, 1, 0]


# ---- Commands ----


def test_a_fault_is_shown_with_its_source_line():
    ran = declsched("verify", ROOT / "examples" / "clamp.broken.mir")
    assert (
        ran.status == 1
        and "reads $nzcv" in ran.text + ran.errors
        and "from clamp.c:" in ran.text + ran.errors
    )


def test_a_picture_shows_the_registers():
    assert "$w8 = " in declsched("show", EXAMPLE, "-o", "-").text


@pytest.mark.parametrize("form", ["json", "sched"])
def test_an_export_reads_back(form):
    exported = declsched("export", "-", "--to", form, stdin=mir.compiled(*SAMPLE[5]))
    assert len(api.load(exported.text.encode()).function_names) == len(opened(mir.compiled(*SAMPLE[5])).texts)


@pytest.mark.parametrize(
    "command",
    [
        "solve",
        "solve --unpin",
        "repair",
        "verify --gap",
        "export --to asp",
        "where --node RET",
        "where --expr x",
    ],
)
def test_a_command_that_cannot_work_says_so(command):
    name, *options = command.split()
    ran = declsched(name, EXAMPLE, *options)
    assert ran.status == 2 and "cannot be done on Machine IR" in ran.text + ran.errors
