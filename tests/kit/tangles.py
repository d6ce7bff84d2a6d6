"""Random programs with any control flow, as SPIR-V without merges. It shares no code with declsched.

A program works on a few variables and four words of memory. `run` interprets that form, before it is put into
SSA. `execute` interprets SPIR-V text, for the trials that lavapipe would take too long for.
"""

import random
import re
from dataclasses import dataclass, field

WORD = 2**32 - 1
VARIABLES = ("a", "b", "c")
FUEL = 12  # back edges that one run may take
OPERATIONS = {
    "OpIAdd": lambda x, y: x + y & WORD,
    "OpISub": lambda x, y: x - y & WORD,
    "OpIMul": lambda x, y: x * y & WORD,
    "OpBitwiseXor": lambda x, y: x ^ y,
    "OpBitwiseAnd": lambda x, y: x & y,
    "OpShiftRightLogical": lambda x, y: x >> y,
    "OpULessThan": lambda x, y: x < y,
    "OpIEqual": lambda x, y: x == y,
}
NUMBERS = (0, 1, 2, 3, 4, 5, 7, 9, 11, FUEL, 28, 64, 40503, 2654435761)


@dataclass
class Block:
    succs: list
    code: list = field(default_factory=list)  # (result, op, operand...); an operand is a name or a number
    tested: str = ""  # what it branches on, or returns


def tangle(rng, size, wildness):
    """Each block has a way forward, so every run ends. Edges are short, as in real code, but for a
    share of `wildness`."""
    reach = rng.choice([2, 3, 4, 6])

    def ahead(block):
        far = rng.randint(block + 1, size - 1)
        return far if rng.random() < wildness else min(block + rng.randint(1, reach), size - 1)

    succs = [[] for _ in range(size)]
    for block in range(size - 1):
        is_orphan = all(block + 1 not in each for each in succs)
        onward, roll = block + 1 if is_orphan else ahead(block), rng.random()
        if roll < 0.15 and block:
            succs[block] = [
                max(block - rng.randint(0, block if rng.random() < wildness else 2 * reach), 1),
                onward,
            ]
        elif roll < 0.55:
            succs[block] = rng.sample(pair := list({onward, ahead(block)}), len(pair))
        elif roll < 0.61:
            succs[block] = rng.sample([onward, *(ahead(block) for _ in range(3))], 4)
        elif roll > 0.65 or is_orphan:
            succs[block] = [onward]
    return succs


def state_machine(states):
    """Entered at two states. Each goes on to the next, or jumps to one far away."""
    return [[1, 2], *([(7 * state + 3) % states + 1, state + 2] for state in range(states)), []]


def dominators(succs):
    above = [{0}] + [set(range(len(succs))) for _ in succs[1:]]
    for _ in range(len(succs)):
        before = [len(each) for each in above]
        for block, targets in enumerate(succs):
            for target in targets:
                above[target] &= above[block] | {target}
        if before == [len(each) for each in above]:
            break
    return above


def is_irreducible(program):
    """Whether a cycle is left once the edges to dominators are gone."""
    above = dominators([block.succs for block in program])
    left = {index: {s for s in block.succs if s not in above[index]} for index, block in enumerate(program)}
    while ends := {index for index, succs in left.items() if not succs}:
        left = {index: succs - ends for index, succs in left.items() if succs}
    return bool(left)


def random_program(seed, size=None, wildness=0.12, succs=None):
    rng = random.Random(seed)
    succs = succs or tangle(rng, size or rng.randint(6, 60), wildness)
    above, program, values, pointers = dominators(succs), [Block(each) for each in succs], {}, {}
    for index, block in enumerate(program):

        def put(op, *operands, result=None, block=block, index=index):
            block.code.append((result or f"t{index}_{len(block.code)}", op, *operands))
            return block.code[-1][0]

        if not index:
            for name, factor in zip(VARIABLES, (2654435761, 40503, 11), strict=True):
                put("OpIMul", "x", factor, result=name)
            put("OpBitwiseAnd", "x", 0, result="fuel")
        seen = [values[each] for each in sorted(above[index]) if each in values][-4:]
        for _ in range(rng.randint(1, 2)):
            values[index] = put("OpIMul", rng.choice(VARIABLES), rng.choice(NUMBERS[-2:]))
            other = rng.choice(seen if seen and rng.random() < 0.5 else VARIABLES)
            put(
                rng.choice(["OpIAdd", "OpISub", "OpBitwiseXor"]),
                values[index],
                other,
                result=rng.choice(VARIABLES),
            )
        if rng.random() < 0.08:
            pointers[index] = put("OpAccessChain", put("OpBitwiseAnd", values[index], 3))
        usable = [pointers[each] for each in sorted(above[index]) if each in pointers]
        if usable and rng.random() < 0.3:
            put("OpStore", usable[-1], put("OpIAdd", put("OpLoad", usable[-1]), "a", result="b"))
        if not block.succs:
            block.tested = put("OpIAdd", put("OpBitwiseXor", "a", "b"), "c")
        elif len(block.succs) > 2:
            block.tested = put("OpShiftRightLogical", put("OpBitwiseAnd", values[index], 12), 2)
        elif len(block.succs) == 2 and block.succs[0] <= index:
            spent = put("OpIAdd", "fuel", 1, result="fuel")
            block.tested = put(
                "OpULessThan", put("OpIAdd", put("OpShiftRightLogical", values[index], 28), spent), FUEL
            )
        elif len(block.succs) == 2:
            block.tested = put("OpULessThan", values[index], NUMBERS[-1])
    return program


def run(program, x):
    names, memory, block = {"x": x}, [0] * 4, program[0]
    while True:
        for result, op, *operands in block.code:
            first, *rest = (names.get(each, each) for each in operands)
            if op == "OpStore":
                memory[first] = rest[0]
            else:
                names[result] = (
                    OPERATIONS[op](first, *rest) if rest else memory[first] if op == "OpLoad" else first
                )
        tested = names.get(block.tested)
        if not block.succs:
            return tested
        way = tested if len(block.succs) > 2 else int(tested is False)
        block = program[block.succs[way]]


# ---- As SPIR-V ----


def _in_ssa(program, prefix):
    """For each block: its phis, as result and inputs by predecessor, and its lines. No phi is trivial or dead."""
    preds = [[p for p, block in enumerate(program) if index in block.succs] for index in range(len(program))]
    starts = [
        {name: f"%{prefix}{name}{index}" for name in (*VARIABLES, "fuel")} for index in range(len(program))
    ]
    ends, bodies = [dict(each) for each in starts], []
    for index, block in enumerate(program):

        def spell(name, now=ends[index]):
            return f"%n{name}" if isinstance(name, int) else now.get(name, f"%{prefix}{name}")

        lines = []
        for at, (result, op, *operands) in enumerate(block.code):
            spelled = " ".join([f"%{prefix}memory"] * (op == "OpAccessChain") + list(map(spell, operands)))
            kind = {"OpULessThan": "%bool", "OpAccessChain": "%to_word"}.get(op, "%uint")
            if result in ends[index]:
                ends[index][result] = f"%{prefix}{result}{index}_{at}"
            lines.append(f"{op} {spelled}" if op == "OpStore" else f"{spell(result)} = {op} {kind} {spelled}")
        labels, tested = [f"%{prefix}L{succ}" for succ in block.succs], spell(block.tested)
        if len(labels) > 2:
            lines.append(f"OpSwitch {tested} {labels[0]} " + " ".join(f"{n} {labels[n]}" for n in (1, 2, 3)))
        else:
            forms = (f"OpReturnValue {tested}", "OpBranch", f"OpBranchConditional {tested}")
            lines.append(" ".join([forms[len(labels)], *labels]))
        bodies.append(lines)
    phis = {
        result: (index, {pred: ends[pred][name] for pred in preds[index]})
        for index in range(1, len(program))
        for name, result in starts[index].items()
    }
    same = {}

    def find(name):
        return find(same[name]) if name in same else name

    while trivial := next(
        (
            (phi, *values)
            for phi, (_, inputs) in phis.items()
            if len(values := set(map(find, inputs.values())) - {phi}) == 1
        ),
        None,
    ):
        same[trivial[0]] = trivial[1]
        del phis[trivial[0]]
    bodies = [[re.sub(r"%\w+", lambda found: find(found[0]), line) for line in lines] for lines in bodies]
    used, pending = set(), re.findall(r"%\w+", str(bodies))
    while pending:
        if (name := pending.pop()) in phis and name not in used:
            used.add(name)
            pending += map(find, phis[name][1].values())
    for phi in sorted(used):
        index, inputs = phis[phi]
        bodies[index].insert(
            0, f"{phi} = OpPhi %uint " + " ".join(f"{find(v)} %{prefix}L{p}" for p, v in inputs.items())
        )
    return bodies


def as_module(programs):
    """Workgroup G stores what program P makes of G + 1 in word 64 P + G.

    Each has one invocation. Where invocations leave a loop at different times, lavapipe 22.3 gives all of
    them the last one's values, even for a plain do-while from glslang.
    """
    lines = [
        "; Version: 1.3\nOpCapability Shader\nOpMemoryModel Logical GLSL450",
        'OpEntryPoint GLCompute %main "main" %index\nOpExecutionMode %main LocalSize 1 1 1',
        "OpDecorate %index BuiltIn WorkgroupId\nOpDecorate %words ArrayStride 4",
        "OpMemberDecorate %Buffer 0 Offset 0\nOpDecorate %Buffer Block",
        "OpDecorate %buffer DescriptorSet 0\nOpDecorate %buffer Binding 0",
        "%void = OpTypeVoid\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0",
        *(f"%n{number} = OpConstant %uint {number}" for number in NUMBERS),
        "%action = OpTypeFunction %void\n%map = OpTypeFunction %uint %uint",
        "%words = OpTypeRuntimeArray %uint\n%Buffer = OpTypeStruct %words\n%four = OpTypeArray %uint %n4",
        "%to_Buffer = OpTypePointer StorageBuffer %Buffer\n%to_stored = OpTypePointer StorageBuffer %uint",
        "%three = OpTypeVector %uint 3\n%to_input = OpTypePointer Input %three\n%to_four = OpTypePointer Function %four",
        "%to_word = OpTypePointer Function %uint\n%zeros = OpConstantNull %four",
        "%buffer = OpVariable %to_Buffer StorageBuffer\n%index = OpVariable %to_input Input",
        "%main = OpFunction %void None %action\n%start = OpLabel",
        "%group = OpLoad %three %index\n%at0 = OpCompositeExtract %uint %group 0\n%x = OpIAdd %uint %at0 %n1",
    ]
    for n in range(len(programs)):
        lines += [
            f"%y{n} = OpFunctionCall %uint %f{n} %x\n%to{n} = OpAccessChain %to_stored %buffer %n0 %at{n}",
            f"OpStore %to{n} %y{n}\n%at{n + 1} = OpIAdd %uint %at{n} %n64",
        ]
    lines.append("OpReturn\nOpFunctionEnd")
    for n, program in enumerate(programs):
        lines.append(f"%f{n} = OpFunction %uint None %map\n%f{n}x = OpFunctionParameter %uint")
        for index, body in enumerate(_in_ssa(program, f"f{n}")):
            memory = [f"%f{n}memory = OpVariable %to_four Function %zeros"] * (not index)
            lines += [f"%f{n}L{index} = OpLabel", *memory, *body]
        lines.append("OpFunctionEnd")
    return "\n".join(lines) + "\n"


def functions_in(text):
    """The lines of each program's function."""
    return [
        body.splitlines()
        for body in re.findall(r"%f\d+ = OpFunction .*?\n(.*?)\nOpFunctionEnd", text, re.DOTALL)
    ]


def execute(text, inputs):
    """What each program's function returns for each input. Computing with an undefined value fails."""
    constants = {name: int(number) for name, number in re.findall(r"(%\w+) = OpConstant %uint (\d+)", text)}
    constants |= {name: op == "True" for name, op in re.findall(r"(%\w+) = OpConstant(True|False)", text)}
    constants |= dict.fromkeys(re.findall(r"(%\w+) = OpUndef", text))
    for parameter, *lines in functions_in(text):
        blocks = {}
        for words in map(str.split, lines):
            if words[-1] == "OpLabel":
                code = blocks[words[0]] = []
            elif "Merge" not in words[0]:
                code.append((words[0], words[2], *words[4:]) if words[1:2] == ["="] else (None, *words))
        yield [_execute(blocks, constants | {parameter.split()[0]: x}) for x in inputs]


def _execute(blocks, names):
    memory, previous, label = [0] * 4, None, next(iter(blocks))
    for _ in range(100_000):
        names |= {row[0]: names[row[row.index(previous) - 1]] for row in blocks[label] if row[1] == "OpPhi"}
        for result, op, *operands in blocks[label][:-1]:
            if op in OPERATIONS:
                first, second = names[operands[0]], names[operands[1]]
                assert first is not None and second is not None
                names[result] = OPERATIONS[op](first, second)
            elif op == "OpStore":
                memory[names[operands[0]]] = names[operands[1]]
            elif op in ("OpLoad", "OpAccessChain"):
                names[result] = memory[names[operands[0]]] if op == "OpLoad" else names[operands[1]]
        _, op, first, *others = blocks[label][-1]
        assert op == "OpBranch" or names[first] is not None
        if op == "OpReturnValue":
            return names[first]
        if op == "OpSwitch":
            first = dict(zip(map(int, others[1::2]), others[2::2], strict=True)).get(names[first], others[0])
        elif op == "OpBranchConditional":
            first = others[not names[first]]
        previous, label = label, first
    raise AssertionError("it does not end")
