"""`repair` where many merges are missing, and `--restructure` where merges are not enough."""

import itertools
import json
import random
import re

import pytest

import declsched
from tests.kit import structuring, tangles
from tests.kit.command import rewrite, sched, verify
from tests.kit.outside import assemble, compile_glsl, disassemble, run_alike, shared, spirv_val
from tests.kit.spirv_mutants import module, random_control_flow, shorthand
from tests.kit.structuring import SHAPES, as_problem, maximally_reconverging, repaired, without_merges

BARRIER = "OpControlBarrier %one %one %one"
SKIP = "a: if b c | b: if s o | c: br s | o: br e | s: {} br e | e: {} ret"
TWO_LEVELS = "a: br h | h: br i | i: if e j | j: if i k | k: if h m | m: br e | e: {} ret"
TWO_ENTRIES = "a: if b c | b: {0} br c | c: {0} if b e | e: ret"


def repair(content, *options):
    ran, result = rewrite("repair", content, "--time-limit", 300, *options)
    return ran.functions[0], result and result.decode()


def kinds(report):
    return sorted(edit["kind"] for edit in report["edits"])


def merges(text):
    return re.findall(r"Merge (%\w+(?: %\w+)?)", text)


# ---- Reconvergence ----


def test_a_join_is_declared_though_one_merge_around_both_branches_would_be_valid():
    report, result = repair(
        module(shorthand(f"a: if b j | b: br j | j: {BARRIER}; if c k | c: br k | k: ret"))
    )
    assert (report["status"], merges(result), report["warnings"]) == ("optimal", ["%j", "%k"], [])


def test_each_of_many_branches_gets_its_merge_and_the_count_is_proved():
    blocks = " | ".join(f"j{n}: if t{n} j{n + 1} | t{n}: br j{n + 1}" for n in range(60))
    report, result = repair(module(shorthand(f"{blocks} | j60: ret")))
    assert (report["status"], merges(result)) == ("optimal", [f"%j{n + 1}" for n in range(60)])


def test_a_loop_does_not_take_in_a_barrier_to_save_the_merge_of_a_later_branch():
    blocks = f"a: br h | h: if h m | m: {BARRIER}; if t j | t: br j | j: ret"
    assert merges(repair(module(shorthand(blocks)))[1]) == ["%m %h", "%j"]


def test_a_join_that_no_merge_can_declare_is_named_and_restructure_declares_it():
    blocks = "a: if b s | b: if s o | o: br e | s: {} br e | e: ret"
    report, result = repair(module(shorthand(blocks.format(""))))
    assert merges(result) == ["%e"] and "%s" in report["advice"] and "--restructure" in report["advice"]
    text = module(shorthand(blocks.format(f"{BARRIER};")))
    report, result = repair(text)
    assert (report["status"], result) == ("infeasible", None)
    assert "would not meet at %s" in report["advice"] and "--restructure" in report["advice"]
    report, result = repair(text, "--restructure")
    assert (report["warnings"], report["advice"], spirv_val(maximally_reconverging(result))) == ([], None, "")


@pytest.mark.parametrize("options", [[], ["--restructure"]])
def test_a_construct_that_breaks_no_rule_keeps_its_undeclared_join(options):
    blocks = "a: sel e; if b s | b: if s o | o: br e | s: br e | e: if t j | t: br j | j: ret"
    report, result = repair(module(shorthand(blocks)), *options)
    assert (report["status"], kinds(report), merges(result)) == ("optimal", ["add-merge"], ["%e", "%j"])


def with_a_new_latch(blocks, header, latch):
    blocks = [{**block, "continue": "again"} if block["id"] == header else dict(block) for block in blocks]
    for block in (block for block in blocks if block["id"] == latch):
        block["succs"] = ["again" if succ == header else succ for succ in block["succs"]]
    return [*blocks, {"id": "again", "succs": [header]}]


def other_loop_ends(function):
    """Each loop with each other merge block, which then ends nothing else."""
    for loop, end in itertools.product(function["blocks"], repeat=2):
        if "continue" in loop and end["id"] != loop["merge"]:
            freed = [
                {
                    key: value
                    for key, value in block.items()
                    if key != "merge" or value != end["id"] or "continue" in block
                }
                for block in function["blocks"]
            ]
            blocks = [
                {**block, "merge": end["id"]} if block["id"] == loop["id"] else block for block in freed
            ]
            yield loop, end["id"], {**function, "blocks": blocks}
            yield (
                loop,
                end["id"],
                {**function, "blocks": with_a_new_latch(blocks, loop["id"], loop["continue"])},
            )


def declares_every_join(function):
    named = {block.get(key) for block in function["blocks"] for key in ("merge", "continue")}
    named.update(block["id"] for block in function["blocks"] if "continue" in block)
    named.update(
        succ for block in function["blocks"] if len(block.get("succs", ())) > 2 for succ in block["succs"]
    )
    entered = [succ for block in function["blocks"] for succ in set(block.get("succs", ()))]
    return all(entered.count(block) < 2 for block in set(entered) - named)


def test_ambiguous_merge_fires_whenever_a_loop_could_end_on_the_other_side_of_an_operation():
    functions = []
    for seed in range(60):
        rng = random.Random(seed)
        *succs, _ = tangles.tangle(rng, rng.randint(4, 6), 0.2)
        (function,) = as_problem([*succs, [len(succs) + 1], []])["functions"]
        home = rng.choice(function["blocks"][-4:-1])
        home["nodes"], function["nodes"] = (
            ["vote"],
            [{"id": "vote", "pin": home["id"], "effects": ["convergent"]}],
        )
        if any(succ <= block["id"] for block in function["blocks"] for succ in block["succs"]):
            functions.append((home["id"], function))
    counts = {True: 0, False: 0}
    for home, function in functions:
        result, written = repaired(json.dumps({"declsched": 1, "functions": [function]}))
        if not written or result.functions[0].advice:
            continue
        (function,) = json.loads(written)["functions"]
        ids = [block["id"] for block in function["blocks"]]
        above = tangles.dominators(
            [list(map(ids.index, block.get("succs", ()))) for block in function["blocks"]]
        )
        passed = {ids[block] for block in above[ids.index(home)]}
        telling = [
            other
            for loop, end, other in other_loop_ends(function)
            if (end in passed) != (loop["merge"] in passed) and declares_every_join(other)
        ]
        verdicts = verify({"declsched": 1, "functions": [function, *telling]}).functions[1:]
        is_ambiguous = any(each["status"] == "valid" for each in verdicts)
        is_warned = bool(result.functions[0].warnings)
        # After the function's last block only a new block could end the loop, and the trial adds none.
        assert is_warned == is_ambiguous or (is_warned and "a later block" in str(result)), function
        counts[is_ambiguous] += 1
    assert min(counts.values()) >= 5


# ---- What takes --restructure ----


@pytest.mark.parametrize(
    ("blocks", "named", "edit"),
    [(SKIP, "%e", "wrap"), (TWO_LEVELS, "%e", "add-flag"), (TWO_ENTRIES, "%c", "add-flag")],
)
def test_the_block_in_the_way_is_named_and_the_flag_gets_past_it(blocks, named, edit):
    text = module(shorthand(blocks.format(*[f"{BARRIER};"] * 2)))
    report, result = repair(text)
    assert (report["status"], result) == ("infeasible", None)
    assert named in report["advice"] and "--restructure" in report["advice"]
    report, result = repair(text, "--restructure")
    assert edit in kinds(report) and spirv_val(maximally_reconverging(result)) == ""
    assert result.count("OpControlBarrier") == text.count("OpControlBarrier")
    assert result.count("OpLoopMerge") == {SKIP: 0, TWO_LEVELS: 2, TWO_ENTRIES: 1}[blocks]


def test_a_small_block_is_copied_where_that_adds_less():
    report, result = repair(module(shorthand(TWO_ENTRIES.format(""))), "--restructure")
    assert "copy-block" in kinds(report) and "add-flag" not in kinds(report) and spirv_val(result) == ""


def test_a_binary_gets_the_types_and_constants_that_its_flags_need():
    text = module(shorthand(TWO_LEVELS.format(f"{BARRIER};")))
    result = rewrite("repair", assemble(text), "--restructure")[1]
    assert spirv_val(result) == "" and "OpConstantFalse" in disassemble(result)


def test_a_pointer_is_made_again_and_a_carried_value_keeps_only_what_describes_it():
    declared = (
        "%at = OpTypePointer Private %uint\n%two = OpConstant %uint 2\n%pair = OpTypeArray %uint %two\n"
    )
    declared += "%to_pair = OpTypePointer Private %pair\n%v = OpVariable %to_pair Private\n"
    blocks = f"a: br h | h: br i | i: if e j | j: %x = OpIAdd %uint %one %one; %p = OpAccessChain %at %v %x; if i k | k: OpStore %p %x; if h m | m: br e | e: {BARRIER}; ret"
    decorations = "OpDecorate %x RelaxedPrecision\nOpDecorate %x NoUnsignedWrap\n%void = "
    text = module(shorthand(blocks), declared).replace("%void = ", decorations).replace("1.3", "1.4")
    report, result = repair(text.replace('"main"', '"main" %v'), "--restructure")
    assert {"duplicate", "add-phi"} <= set(kinds(report)) and spirv_val(result) == ""
    assert [result.count(word) for word in ("OpAccessChain", "RelaxedPrecision", "NoUnsignedWrap")] == [
        2,
        2,
        1,
    ]


def test_a_tie_that_no_longer_dominates_becomes_a_pin():
    text = (
        "block a -> h\nblock h -> i\nblock i -> e, j\nblock j -> i, k\ns = store() below=j effects=writes\n"
    )
    text += "block k -> h, m\nl = load() after=s below=j effects=reads\nblock m -> e\nblock e\nv = vote() pinned effects=convergent"
    result = repair(sched(text, "function f structured"), "--restructure")[1]
    assert verify(result).status == 0
    assert re.findall(r"(\w) = (?:store|load)\(\) pinned", result) == ["s", "l"] and "below=k" in result


@pytest.mark.parametrize(
    ("blocks", "edits"),
    [
        ("a: sel m; sel c; switch b c | b: br m | c: br m | m: ret", ["drop-merge"]),
        ("a: sel c; sel m; switch b c c | b: br m | c: br m | m: ret", ["drop-merge"]),
        ("a: sel m; br m | m: ret", ["drop-merge"]),
        ("a: if a m | m: ret", ["add-merge", "split-block"]),
        ("a: br b | b: br m | m: %p = OpPhi %uint %one %b %one %m; ret", ["tidy-phi"]),
        ("a: br m | d: br m | m: %p = OpPhi %uint %one %a; ret", ["tidy-phi"]),
    ],
)
def test_what_a_plain_repair_promises_not_to_do_takes_the_flag(blocks, edits):
    text = module(shorthand(blocks))
    assert repair(text)[0]["status"] == "infeasible"
    report, result = repair(text, "--restructure")
    assert (kinds(report), spirv_val(result)) == (edits, "")


def many_ifs(count, then):
    return " | ".join(
        [*(f"j{n}: if t{n} j{n + 1} | t{n}: br j{n + 1}" for n in range(count)), f"j{count}: br a", then]
    )


def test_among_many_faults_the_one_that_takes_the_flag_is_named():
    report, _ = repair(module(shorthand(many_ifs(40, SKIP.format("", "")))))
    assert report["status"] == "infeasible" and "from %a join at %e" in report["advice"]


def test_among_many_faults_joins_stay_undeclared_only_where_they_have_to():
    blocks = "a: switch e b | b: if d c | c: if f d | d: if g f | f: br e | g: br e | e: ret"
    report, result = repair(module(shorthand(many_ifs(40, blocks))))
    assert (
        spirv_val(result) == ""
        and "%d" in report["advice"]
        and merges(result)[:40] == [f"%j{n + 1}" for n in range(40)]
    )


def test_a_search_mends_the_part_of_a_proposal_that_the_rules_reject():
    blocks = "a: if b c | b: ret | c: br e | d: br b | e: ret"  # only the dead block makes a join of b
    result = repair(maximally_reconverging(module(shorthand(many_ifs(40, blocks)))))[1]
    assert spirv_val(result) == "" and "%b" in merges(result)


def test_a_merge_that_is_left_over_goes_to_a_branch_that_can_take_it():
    blocks = "a: sel m; br h | h: loop m c; br b | b: if m d | d: br c | c: br h | m: ret"
    report, result = repair(module(shorthand(many_ifs(40, blocks))))
    assert "move-merge" in kinds(report) and spirv_val(result) == ""


def test_the_api_takes_the_flag():
    program = declsched.load(module(shorthand(TWO_ENTRIES.format(""))).encode())
    assert not declsched.repair(program).ok and declsched.repair(program, restructure=True).ok


def test_a_time_out_says_so_and_names_the_option():
    ran, result = rewrite("repair", as_problem(SHAPES["ladder"](400))["functions"][0], "--time-limit", 1e-9)
    assert (ran.status, result, ran.functions[0]["status"]) == (3, None, "unknown")
    assert "out of time" in ran.functions[0]["advice"] and "--time-limit" in ran.functions[0]["advice"]


def test_merges_that_would_nest_beyond_the_limit_are_refused_and_the_flag_flattens_them():
    problem = json.dumps(as_problem(SHAPES["else-if chain"](1030)))
    (refused,) = repaired(problem)[0].functions
    assert refused.status == "infeasible" and "--restructure" in refused.advice
    assert repaired(problem, restructure=True)[1]


@pytest.mark.parametrize("states", [20, 300])
def test_a_state_machine_grows_less_than_three_times(states):
    succs = SHAPES["state machine"](states)
    (function,) = json.loads(repaired(json.dumps(as_problem(succs)), restructure=True)[1])["functions"]
    assert len(function["blocks"]) < 3 * len(succs)
    assert sum("continue" in block for block in function["blocks"]) < 5


def test_the_states_of_a_large_machine_share_their_phis_and_compute_the_same():
    program = tangles.random_program(1, succs=tangles.state_machine(60))
    text = tangles.as_module([program])
    written = repaired(text, restructure=True)[1].decode()
    assert spirv_val(maximally_reconverging(written)) == ""
    assert next(tangles.execute(written, range(1, 33))) == [tangles.run(program, x) for x in range(1, 33)]
    assert written.count("OpPhi") < 2 * text.count("OpPhi")


# ---- Many programs ----


def test_random_graphs_compute_the_same_and_stay_small():
    growth, wrong = structuring.tangle_trial(range(32, 48))
    assert wrong == [] and sorted(growth)[len(growth) // 2] < 1.3 and max(growth) < 2.5
    assert sum(tangles.is_irreducible(tangles.random_program(seed)) for seed in range(32, 48)) >= 5


def test_random_graphs_compute_the_same_on_lavapipe(tmp_path):
    assert structuring.tangle_trial(range(100, 106), tmp_path, size=20)[1] == []


def test_any_damage_to_the_control_flow_is_restructured():
    edited = 0
    for seed in range(24):
        text = maximally_reconverging(random_control_flow(seed, size=6, faults=5))
        result, written = repaired(text, restructure=True)
        assert written and spirv_val(written.decode()) == "", seed
        edited += bool(result.functions[0].edits)
    assert edited >= 10


def test_generated_shaders_without_merges_write_the_same_buffer(tmp_path):
    assert structuring.stripped_shader_trial(range(4), tmp_path) == {"alike": 4}


def test_the_corpus_without_merges_is_repaired():
    tally = structuring.stripped_corpus_trial(step=6)
    assert tally["failed"] == 0 and tally["optimal"] > 12


GOTOS = """int next(void), test(int); void emit(int);
int scan(int n) {
    int sum = 0, state = next();
    if (test(n)) goto inside;
    for (int i = 0; i < n; i++) {
        for (int j = 0; test(j); j++) {
            switch (next()) { case 1: sum++; case 2: emit(sum); break; case 3: goto again; case 4: return j; default: continue; }
inside:     if (test(state) && test(sum)) goto out;
            state = next();
        }
again:  emit(state);
    }
    emit(0);
out: return sum * state;
}"""


def test_c_with_gotos_is_restructured_through_json():
    text = structuring.call(
        "clang-19", "-O2", "-S", "-emit-llvm", "-x", "c", "-", "-o", "-", data=GOTOS.encode()
    ).stdout
    growth, wrong = structuring.json_trial(text, paths=200)
    assert wrong == [] and 1 < growth[0] < 2.5


# ---- Reported faults ----


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("two-ifs.bad.spvasm", []),
        ("switch-with-two-merges.bad.spvasm", ["--restructure"]),
        ("use-hoisted-above-asm-goto.bad.ll", []),
        ("shared-use-hoisted-above-asm-goto.bad.ll", []),
        ("phi-names-stale-predecessor.bad.ll", []),
    ],
)
def test_each_reported_fault_gets_the_known_answer(name, options):
    bad, good = (
        shared(f"faults/repair/{each}").read_text() for each in (name, name.replace(".bad", ".good"))
    )
    assert re.sub(r"%low[\w.]+", "%low.again", repair(bad, *options)[1]) == good


@pytest.mark.parametrize("name", ["ifs16.comp", "texture-after-if.frag"])
def test_each_reported_shader_gets_its_own_merges_back(name, tmp_path):
    text = disassemble(compile_glsl(shared(f"faults/repair/{name}").read_text(), tmp_path, stage=name[-4:]))
    report, result = repair(without_merges(text))
    assert (report["status"], report["warnings"], result) == ("optimal", [], text)
    assert name.endswith(".frag") or run_alike([text, result], tmp_path)


@pytest.mark.parametrize(("name", "block"), [("break2", "'done'"), ("threaded", "'end'")])
def test_each_reported_graph_takes_the_flag(name, block):
    text = shared(f"faults/repair/{name}.sched").read_text()
    assert block in repair(text)[0]["advice"] and verify(repair(text, "--restructure")[1]).status == 0


@pytest.mark.parametrize("command", ["solve", "repair"])
def test_no_write_moves_into_a_dead_block(command):
    text = "block a\nw = store() after=r below=a effects=writes\nblock dead\nr = load() pinned effects=reads"
    ran, result = rewrite(command, sched(text))
    assert (ran.functions[0]["status"], result) == ("infeasible", None)


ASM_GOTO = """define i32 @f(i32 %n) {{
entry:
  %half = lshr i32 %out, 1
  %more = add i32 %half, %n
  %out = callbr i32 asm "", "=r,!i"() to label %fell [label %jumped]

fell:
  ret i32 %more

jumped:
  ret i32 {}
}}
"""


@pytest.mark.parametrize(
    ("returned", "edits"), [("%n", ["move"] * 2), ("%more", ["duplicate"] * 2 + ["move"] * 2)]
)
def test_what_uses_the_result_of_a_terminator_goes_below_it(returned, edits):
    report, result = repair(ASM_GOTO.format(returned))
    assert kinds(report) == edits
    structuring.call("opt-19", "-passes=verify", "-disable-output", data=result.encode())


@pytest.mark.parametrize(
    ("phi", "renamed"),
    [("a: x, c: x", "phi(b: x, c: x)"), ("a: x, d: x", None), ("d: x", None)],
)
def test_a_stale_predecessor_is_renamed_only_if_one_block_can_be_meant(phi, renamed):
    text = f"block s -> a\nblock a -> b, c\nx = f()\nblock b -> d\nblock c -> d\nblock d\np = phi({phi})"
    result = repair(sched(text))[1]
    assert renamed in result if renamed else result is None
