"""`compare` against the exact oracle, and the oracle against answers that the specifications give."""

from collections import defaultdict

import pytest

from tests.kit.exact import llvm_text, module_text, modules, spirv_text
from tests.kit.exact.program import BOOL, BYTE, ENTRY, POINTER, SHADER_WORD, VOID, Instruction, Program
from tests.kit.exact.refinement import Truth
from tests.kit.exact.trials import Trial, pair_of, printer_of, rule, shrunk, text, tried
from tests.kit.outside import call, spirv_val

REFINES, DIFFERS, OPEN = Truth


@pytest.fixture(autouse=True)
def without_the_cross_check(monkeypatch):
    """The oracle sees all that it would, in a fraction of the time."""
    monkeypatch.delenv("DECLSCHED_CROSS_CHECK", raising=False)


def test_no_verdict_on_random_pairs_is_false():
    trials = tried([pair_of(seed) for seed in range(400)])
    for trial in trials:
        assert not trial.is_false, str(shrunk(trial))
    verdicts = [trial.verdict for trial in trials]
    assert verdicts.count("proved") > len(trials) / 3
    assert verdicts.count("wrong") > len(trials) / 10


def test_the_generated_text_is_valid():
    by_printer = defaultdict(list)
    for seed in range(300):
        for program in pair_of(seed):
            by_printer[printer_of(program)].append(program)
    for printer in (llvm_text, module_text):
        call("opt-22", "-disable-output", data=text(by_printer[printer]).encode())
    assert spirv_val(text(by_printer[spirv_text]), "spv1.5") == ""


def parsed(body, word="i2"):
    """Statements end in `;`. Each is `label:`, or `[%name =] op operands [> labels] [! flags]`.

    A constant is of the type `word`, unless `b` makes it a Boolean or `B` a byte. `c` is `noundef`, and `d` is not.
    """
    declared = [
        ("%function", "define", word),
        ("%x", "parameter", word),
        ("%y", "parameter", word),
        ("%d", "parameter", BOOL),
    ]
    declared += [("%p", "parameter", POINTER), ("%q", "parameter", POINTER), ("%local", "alloca", POINTER)]
    block = [Instruction(*fields) for fields in declared]
    block.append(Instruction("%c", "parameter", BOOL, flags=frozenset({"noundef"})))
    program = Program(word, {ENTRY: block})
    types = {"load": BYTE, "eq": BOOL, "ult": BOOL, "store": VOID, "output": VOID}
    for statement in map(str.strip, body.split(";")):
        if statement.endswith(":"):
            block = program.blocks[statement[:-1]] = []
            continue
        name, _, rest = statement.rpartition(" = ")
        rest, _, flags = rest.partition("!")
        rest, _, labels = rest.partition(">")
        op, *operands = rest.split()
        args = tuple(_operand(operand, word) for operand in operands)
        type = types.get(op, word) if name else VOID
        block.append(
            Instruction(
                name or program.fresh(), op, type, args, tuple(labels.split()), frozenset(flags.split())
            )
        )
    assert program.is_valid()
    return program


def _operand(spelling, word):
    if spelling.startswith("%"):
        return spelling
    type = {"b": BOOL, "B": BYTE}.get(spelling[0])
    return f"{type} {spelling[1:]}" if type else f"{word} {spelling}"


SPIN = "br > head; head:; br %c > head out {}; out:; ret 0"
TWO_LATCHES = "br > head; head:; br %c > body out; body:; br %d > one two; one:; br > head ! mustprogress; two:; br > head {}; out:; ret 0"
GUARDED = "br %c > then out; then:; {}; br > out; out:; ret 0"
# Each row: two functions, whether the second refines the first, and whether the first refines the second.
KNOWN = [
    ("%r = mul %x 2; ret %r", "%r = add %x %x; ret %r", DIFFERS, REFINES),
    ("%f = freeze %x; %r = add %f %f; ret %r", "%r = mul %x 2; ret %r", DIFFERS, REFINES),
    ("%f = freeze undef; output %f; ret %f", "%f = freeze undef; %g = freeze undef; output %f; ret %g", DIFFERS, REFINES),
    ("ret undef", "ret poison", DIFFERS, REFINES),
    ("%r = add %x 1; ret %r", "%r = add %x 1 ! nsw; ret %r", DIFFERS, REFINES),
    ("%r = and %x 0; ret %r", "ret 0", REFINES, DIFFERS),
    ("%r = shl 1 2; ret %r", "ret poison", REFINES, REFINES),
    ("ret 0", "%r = sdiv %x 3; ret 0", DIFFERS, REFINES),
    ("ret 0", "%r = udiv %x 3; ret 0", REFINES, REFINES),
    ("%r = select %d 1 2; ret %r", "br %d > one two; one:; ret 1; two:; ret 2", DIFFERS, REFINES),
    ("%r = select %c 1 2; ret %r", "br %c > one two; one:; ret 1; two:; ret 2", REFINES, REFINES),
    (SPIN.format(""), "ret 0", DIFFERS, DIFFERS),
    (SPIN.format("! mustprogress"), "ret 0", REFINES, DIFFERS),
    (TWO_LATCHES.format(""), "ret 0", DIFFERS, DIFFERS),
    (TWO_LATCHES.format("! mustprogress"), "ret 0", REFINES, DIFFERS),
    (GUARDED.format("%v = load %p"), "%v = load %p; ret 0", DIFFERS, REFINES),
    ("%v = load %p; ret 0", "%v = load %p; store %p %v; ret 0", DIFFERS, REFINES),
    ("store %p B1; store %q B2; ret 0", "store %q B2; store %p B1; ret 0", DIFFERS, DIFFERS),
    ("store %p B1 ! int; store %q B2 ! float; ret 0", "store %q B2; store %p B1; ret 0", REFINES, DIFFERS),
    ("%v = load %p; %r = unknown 0; ret 0", "%r = unknown 0; %v = load %p; ret 0", DIFFERS, DIFFERS),
    ("%r = unknown 0; %q1 = udiv 1 %x; ret 0", "%q1 = udiv 1 %x; %r = unknown 0; ret 0", DIFFERS, REFINES),
    ("output 0; %r = udiv 1 %x; ret 0", "%r = udiv 1 %x; output 0; ret 0", REFINES, REFINES),
    ("%r = unknown 0; ret 0", "%r = unknown 0 ! noundef; ret 0", DIFFERS, REFINES),
    ("store %local B1; %r = unknown 0; ret 0", "%r = unknown 0; store %local B1; ret 0", REFINES, REFINES),
    ("store %local B1; take %local; ret 0", "take %local; ret 0", DIFFERS, REFINES),
    ("take %local; ret 0", "take %local; store %local B1; ret 0", REFINES, REFINES),
    ("take %local; take %p; ret 0", "take %local; %v = load %local; store %local %v; take %p; ret 0", DIFFERS, REFINES),
    ("start %local; %v = load %local; store %p %v; ret 0", "%v = load %local; start %local; store %p %v; ret 0", DIFFERS, REFINES),
    ("br > head; head:; output 0; br > head", "ret 0", OPEN, DIFFERS),
]  # fmt: skip


@pytest.mark.parametrize(("first", "second", "forward", "backward"), KNOWN)
def test_the_oracle_follows_the_langref(first, second, forward, backward):
    one, other = parsed(first), parsed(second)
    assert (rule(one, other).truth, rule(other, one).truth) == (forward, backward)


@pytest.mark.parametrize(("condition", "expected"), [("%c", DIFFERS), ("%d", REFINES)])
def test_a_sum_may_sink_only_into_a_uniform_branch(condition, expected):
    shape = "{}br {} > then out; then:; {}br > out; out:; %r = phi %s 0 > then entry; ret %r"
    above, below = shape.format("%s = sum %x; ", condition, ""), shape.format("", condition, "%s = sum %x; ")
    assert rule(parsed(above, SHADER_WORD), parsed(below, SHADER_WORD)).truth is expected


def test_a_false_proof_is_noticed_and_shrunk(monkeypatch):
    monkeypatch.setattr("declsched.comparison.compare.prove", lambda *graphs: None)
    body = "%a = mul %x %y; output %a; %r = add %x {}; ret %r"
    (trial,) = tried([(parsed(body.format(1)), parsed(body.format(2)))])
    assert trial.is_false
    assert {"mul", "output"}.isdisjoint(instruction.op for instruction in shrunk(trial).source.instructions())


def test_a_false_wrong_is_noticed():
    pair = parsed("ret undef"), parsed("ret 1")
    assert Trial(*pair, "wrong", rule(*pair)).is_false


@pytest.mark.parametrize(("linkage", "differs"), [(modules.EXTERNAL, True), (modules.DECLARED, False)])
def test_only_its_own_module_calls_an_internal_function(linkage, differs):
    end = modules.Statement("%end", "ret", ("@g", "@g"))
    caller = modules.Function(linkage, (modules.Statement("%v", "call", ("%p", "%q"), callee=1), end))
    source = modules.Module((caller, modules.Function(modules.INTERNAL, (end,))))
    target = source._replace(claims=frozenset({modules.Claim(1, "result", "noalias")}))
    assert (rule(source, target).truth is DIFFERS) == differs
