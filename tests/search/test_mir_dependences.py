"""What an instruction of Machine IR has to follow, and for how long: against llc's scheduler, and llvm-mca."""

import pytest

import declsched
from declsched.analysis.pipeline import Pipeline
from declsched.formats.mir import dependences
from declsched.formats.mir.scheduling import Schedulable
from declsched.ir.machine import Machine, OpCost
from tests.kit import cores

SCALE = """
void kernel(unsigned *restrict out, const unsigned *restrict in) {
  for (int i = 0; i < 8; i++) out[3 * i] = in[3 * i] * in[3 * i + 40] >> i;
}
"""
MULTIPLY_ADD = "unsigned kernel(unsigned a, unsigned b, unsigned c, unsigned d) { return a * b + c * d; }"


def operations(triple, body):
    """For the first instruction of each operation, the places of those that it directly follows."""
    text = f"""--- |
  target triple = "{triple}"
  define void @f() {{
    ret void
  }}
...
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    """
    program = declsched.load((text + "\n    ".join(body) + "\n...\n").encode(), format="mir", target=22)
    (block,) = Schedulable(program._document, program._chosen).functions[0].blocks
    return Pipeline(dependences.kernel_for(block, Machine("any", 1, {}, {"*": OpCost(latency=0)}))).earlier


def test_what_depends_on_a_mode_stays_on_its_side_of_a_setter():
    body = ["$x1 = MOVbaseTLS", "$x3 = ADDXri $x3, 1, 0", "MSR 56962, $x0", "$x2 = MOVbaseTLS"]
    assert operations("aarch64", body) == {0: [], 1: [], 2: [0], 3: [2]}


def test_a_carry_that_passes_an_increment_keeps_its_writer():
    def with_condition(code):
        return [
            "CMP64rr $rsi, $rdx, implicit-def $eflags",
            "CMP64rr $rdi, $rdx, implicit-def $eflags",
            "$rcx = INC64r $rcx, implicit-def $eflags",
            f"$al = SETCCr {code}, implicit $eflags",
        ]

    below, equal = 2, 4
    assert operations("x86_64", with_condition(below))[1] == [0]
    assert operations("x86_64", with_condition(equal))[1] == []


@pytest.mark.parametrize("between", [[], ["$rdx = IMPLICIT_DEF"]])
def test_a_prefix_moves_with_its_instruction(between):
    body = ["LOCK_PREFIX", *between, "$rax = MOV64rr $rdi", "$rcx = MOV64rr $rsi"]
    assert list(operations("x86_64", body)) == [0, len(body) - 1]


@pytest.mark.parametrize("cpu", cores.CORES)
def test_llc_turns_round_a_false_edge_and_none_of_ours(cpu, tmp_path, monkeypatch):
    (tmp_path / "scale.c").write_text(SCALE)
    mir = cores.machine_ir(tmp_path / "scale.c", cpu)
    edges, broken = cores.edges_that_llc_breaks(mir, cpu)
    assert edges > 20 and broken == []
    monkeypatch.setattr(dependences._PlainAccess, "may_meet", lambda *_: True)
    assert cores.edges_that_llc_breaks(mir, cpu)[1]


def test_a_product_takes_as_long_to_an_addend_as_a_sum_does(tmp_path):
    """Unless it is primed, llvm-mca 22 lets a `madd` behind a `mul` issue in the next cycle."""
    (tmp_path / "sum.c").write_text(MULTIPLY_ADD)
    machine = cores.schedulable(
        cores.machine_ir(tmp_path / "sum.c", "cortex-a55"), "cortex-a55"
    ).derived_machine()
    assert [latency for (_, user, _), latency in machine.forwarding.items() if "MADD" in user] == [2]
