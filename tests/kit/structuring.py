"""Trials of `repair` as a structurizer. The tests run a few of each, and benchmarks/structuring.py many."""

import json
import random
import re
import sys
import zlib
from collections import Counter

import declsched
from tests.kit import command, tangles
from tests.kit.outside import assemble, buffers, call, compile_glsl, disassemble, shared, spirv_val, verdicts

INPUTS = range(1, 65)  # what the invocations of a tangle's module pass to each program


def without_merges(text):
    return re.sub(r"(?m)^\s*Op(Loop|Selection)Merge\b.*\n", "", text)


def maximally_reconverging(text):
    (entry,) = re.findall(r"OpEntryPoint \w+ (%\w+)", text)
    text = re.sub(
        r"(?m)^(?=.*(OpExtInstImport|OpMemoryModel))",
        'OpExtension "SPV_KHR_maximal_reconvergence"\n',
        text,
        count=1,
    )
    return text.replace(
        "OpExecutionMode", f"OpExecutionMode {entry} MaximallyReconvergesKHR\nOpExecutionMode", 1
    )


def repaired(content, time_limit=None, **options):
    """The result, and what it would write or None."""
    data = content.encode() if isinstance(content, str) else content
    result = declsched.repair(declsched.load(data), time_limit=time_limit, **options)
    return result, result.to_bytes() if result.ok else None


def generated_shader(seed, folder, size=30, subgroups=False):
    """With `subgroups`, every second update depends on which invocations run it together."""
    source, rng = (
        call(sys.executable, shared("tools/gen_glsl.py"), seed, size).stdout.decode(),
        random.Random(seed),
    )
    if subgroups:
        source = source.replace("\n", "\n#extension GL_KHR_shader_subgroup_arithmetic : require\n", 1)
        source = re.sub(
            r"(v\d) \* 33u \+ ", lambda at: at[0] + f"subgroupAdd({at[1]}) + " * rng.randrange(2), source
        )
    return disassemble(compile_glsl(source, folder))


def stripped_shader_trial(seeds, folder, size=30, time_limit=None):
    """Odd seeds get subgroup operations."""
    tally, pairs = Counter(), []
    for seed in seeds:
        original = generated_shader(seed, folder, size, subgroups=seed % 2)
        _, written = repaired(without_merges(original), time_limit)
        if written is None:
            tally["refused"] += 1
        elif spirv_val(maximally_reconverging(written.decode())):
            tally["invalid"] += 1
        else:
            pairs += [original, written]
    digests = buffers(pairs, folder)
    tally.update(
        "alike" if one and one == other else "unlike"
        for one, other in zip(digests[::2], digests[1::2], strict=True)
    )
    return tally


def stripped_corpus_trial(step=1, time_limit=None):
    """Counts the functions by status, and the modules that `failed`."""
    tally = Counter()
    for row in [row for row in verdicts("spirv/corpus") if row["verdict"] == "valid"][::step]:
        environment = row["assembled_as"] if row["assembled_as"].startswith("spv") else None
        text = disassemble(assemble(row["path"].read_bytes(), environment))
        if (bare := without_merges(text)) != text:
            result, written = repaired(bare, time_limit)
            tally.update(str(function.status) for function in result.functions)
            tally["failed"] += not written or bool(spirv_val(written.decode()))
    return tally


def kind_of_fault(module):
    """Of a module that spirv-val rejects. `other` is what declsched does not judge, such as a wrong type."""
    try:
        found = declsched.verify(declsched.load(module))
    except declsched.InputError:
        return "other"
    rules = {each.name for function in found.functions for each in function.violations}
    return (
        "values" if rules & {"use-before-def", "phi-input-dominates"} else "structure" if rules else "other"
    )


def tangle_trial(seeds, folder=None, size=None, time_limit=None):
    """All in one module. Returns each one's growth, and the seeds that compute something else.

    With a folder they run on lavapipe, and otherwise in an interpreter.
    """
    programs = [tangles.random_program(seed, size) for seed in seeds]
    text = tangles.as_module(programs)
    result, written = repaired(text, time_limit, restructure=True)
    assert written, result
    written = written.decode()
    assert spirv_val(maximally_reconverging(written)) == ""
    inputs = INPUTS if folder else INPUTS[:16]
    found = _on_lavapipe(written, len(programs), folder) if folder else tangles.execute(written, inputs)
    wrong = [
        seed
        for seed, program, words in zip(seeds, programs, found, strict=True)
        if words != [tangles.run(program, x) for x in inputs]
    ]
    sizes = (map(len, tangles.functions_in(each)) for each in (written, text))
    return [after / before for after, before in zip(*sizes, strict=True)], wrong


def _on_lavapipe(text, count, folder):
    (folder / "tangles.spv").write_bytes(assemble(text, "spv1.3"))
    runner = (sys.executable, shared("tools/run_compute.py"), folder / "tangles.spv")
    words = list(map(int, call(*runner, "--dump", "--groups", 64, "--words", 64 * count).stdout.split()[1:]))
    return [words[start : start + 64] for start in range(0, len(words), 64)]


# ---- Through JSON ----


def trace(function, seed, steps=300):
    """What a function of the problem format computes along one path, with each operation as a hash.

    The function's own branches go by the hash of their inputs and of the time. Those that a repair added
    go by their flags.
    """
    blocks, nodes = ({each["id"]: each for each in function[key]} for key in ("blocks", "nodes"))
    values, seen, previous, block = {}, [], None, function["blocks"][0]
    while len(seen) < steps:
        members, way = [nodes[name] for name in block.get("nodes", ())], 0
        values |= {node["id"]: values.get(node["phi"][previous]) for node in members if "phi" in node}
        for node in (node for node in members if "phi" not in node):
            name, op, inputs = node["id"], node.get("op"), [values[each] for each in node.get("inputs", ())]
            assert None not in inputs
            if name.startswith("constant_"):
                values[name] = {"true": True, "false": False, "undef": None}.get(op, op)
            elif op == "equal":
                values[name] = inputs[0] == inputs[1]
            elif op == "branch":
                way = {True: 0, False: 1}[inputs[0]]
            else:
                identity = name if op in ("constant", "argument") else op
                seen.append(zlib.crc32(repr((seed, len(seen), identity, inputs)).encode()))
                values[name], way = seen[-1], seen[-1] // 7
                way %= len(block.get("succs", ())) or 1 if node.get("terminator") else 1
        if not block.get("succs"):
            break
        previous, block = block["id"], blocks[block["succs"][way]]
    return seen[:steps]


def json_trial(llvm_text, time_limit=None, paths=20):
    """For each function that is not structured as it stands: its growth. Also the names of those gone wrong."""
    given = json.loads(command.declsched("export", "-", "--to", "json", stdin=llvm_text).output)
    for function in given["functions"]:
        function["structured"] = True
    result, written = repaired(json.dumps(given), time_limit, restructure=True)
    assert written and declsched.verify(declsched.load(written)).ok, result
    pairs = [
        pair
        for pair in zip(given["functions"], json.loads(written)["functions"], strict=True)
        if pair[0] != pair[1]
    ]
    wrong = [old["name"] for old, new in pairs if any(trace(old, n) != trace(new, n) for n in range(paths))]
    return [_instructions(new) / _instructions(old) for old, new in pairs], wrong


def _instructions(function):
    """As SPIR-V would count them: with labels, merges and branches, and without constants."""
    nodes = [node for node in function["nodes"] if node.get("cost") != 0 and not node.get("terminator")]
    return len(nodes) + sum(2 + ("merge" in block) for block in function["blocks"])


# ---- Large graphs, as lists of successors ----

SHAPES = {
    "switch": lambda n: [list(range(1, n + 2)), *[[n + 1]] * n, []],
    "else-if chain": lambda n: (
        [each for at in range(n) for each in ([2 * at + 1, 2 * at + 2], [2 * n + 1])] + [[2 * n + 1], []]
    ),
    "state machine": tangles.state_machine,
    "ladder": lambda n: [[at + 1, at + 2] for at in range(n)] + [[n + 1], []],
    "row of two-entry loops": lambda n: (
        [each for at in range(0, 3 * n, 3) for each in ([at + 1, at + 2], [at + 2], [at + 1, at + 3])] + [[]]
    ),
}


def as_problem(succs):
    blocks = [{"id": f"b{at}", "succs": [f"b{succ}" for succ in each]} for at, each in enumerate(succs)]
    return {"declsched": 1, "functions": [{"name": "f", "structured": True, "blocks": blocks}]}
