"""Runs a structured SPIR-V function for a whole subgroup. It shares no code with declsched.

Invocations part and meet as SPV_KHR_maximal_reconvergence says, and where that leaves a choice they stay apart:
they meet only at the merge block and the continue target of a construct that they entered together, and a switch
parts them by the value of its selector.
"""

import re
from collections import defaultdict

from tests.kit.tangles import OPERATIONS, WORD


def functions_in(text):
    """For each function named %fN, its blocks by label. An instruction is (result, op, operand...)."""
    functions = []
    for body in re.findall(r"%f\d+ = OpFunction .*?\n(.*?)\nOpFunctionEnd", text, re.DOTALL):
        blocks = {}
        for words in map(str.split, body.splitlines()):
            if words[-1] == "OpLabel":
                code = blocks[words[0]] = []
            elif words[1:2] == ["="]:
                result, _, op, _, *operands = words
                code.append((result, op, *operands))
            else:
                code.append((None, *words))
        functions.append(blocks)
    return functions


def constants_in(text):
    constants = {name: int(number) for name, number in re.findall(r"(%\w+) = OpConstant %uint (\d+)", text)}
    constants |= {name: op == "True" for name, op in re.findall(r"(%\w+) = OpConstant(True|False)", text)}
    return constants | dict.fromkeys(re.findall(r"(%\w+) = OpUndef", text))


class Subgroup:
    """Runs one function. `memory` is the buffer, by word, and `%index` holds each invocation's number."""

    def __init__(self, blocks, constants, memory, size):
        self.blocks, self.memory = blocks, memory
        self.values = [dict(constants) for _ in range(size)]
        self.came_from = [None] * size
        # For each invocation and each subgroup operation that it ran: the result's name, and who ran it too.
        self.votes = [[] for _ in range(size)]
        self._run(next(iter(blocks)), list(range(size)), {})

    def _run(self, label, lanes, waiting):
        """Until each of the lanes has returned, or waits at a label that an open construct has declared."""
        while lanes:
            if label in waiting:
                waiting[label] += lanes
                return
            merge = next((row for row in self.blocks[label] if row[1].endswith("Merge")), None)
            if merge is None:
                self._step(label, lanes, waiting)
                return
            _, op, end, target, *_ = merge
            inner = waiting | {end: []}
            if op == "OpSelectionMerge":
                self._step(label, lanes, inner)
            while lanes and op == "OpLoopMerge":
                lanes = self._trip(label, target, lanes, inner)
            label, lanes = end, inner[end]

    def _trip(self, header, target, lanes, waiting):
        """Returns the lanes that go round again."""
        in_body = waiting | {target: []}
        self._step(header, lanes, in_body)
        if target == header:
            return in_body[target]
        in_continue = waiting | {header: []}
        self._run(target, in_body[target], in_continue)
        return in_continue[header]

    def _step(self, label, lanes, waiting):
        *code, (_, op, *operands) = self.blocks[label]
        for lane in lanes:
            values, previous = self.values[lane], self.came_from[lane]
            values |= {row[0]: values[row[row.index(previous) - 1]] for row in code if row[1] == "OpPhi"}
            self.came_from[lane] = label
        for row in code:
            self._execute(lanes, *row)
        groups = defaultdict(list)
        for lane in lanes if op != "OpReturn" else ():
            groups[_branch(self.values[lane], op, *operands)].append(lane)
        for (target, _), group in groups.items():
            self._run(target, group, waiting)

    def _execute(self, lanes, result, op, *operands):
        for lane in lanes:
            values = self.values[lane]
            if op in OPERATIONS:
                values[result] = OPERATIONS[op](*(values[name] for name in operands))
            elif op == "OpAccessChain":
                values[result] = values[operands[-1]]
            elif op == "OpLoad":
                values[result] = lane if operands[0] == "%index" else self.memory[values[operands[0]]]
            elif op == "OpStore":
                self.memory[values[operands[0]]] = values[operands[1]]
            elif op == "OpGroupNonUniformIAdd":
                values[result] = sum(self.values[other][operands[-1]] for other in lanes) & WORD
                self.votes[lane].append((result, frozenset(lanes)))
            else:
                assert op in ("OpPhi", "OpSelectionMerge", "OpLoopMerge"), op


def _branch(values, op, first=None, *others):
    """The target, and what else keeps invocations apart there."""
    assert op != "OpUnreachable"
    if op == "OpBranch":
        return first, None
    assert values[first] is not None
    if op == "OpBranchConditional":
        return others[0] if values[first] else others[1], None
    default, *pairs = others
    cases = dict(zip(map(int, pairs[::2]), pairs[1::2], strict=True))
    return cases.get(values[first], default), values[first]
