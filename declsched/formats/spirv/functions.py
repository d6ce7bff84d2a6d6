"""Models a SPIR-V function. Every instruction of a block is a node, apart from its label."""

from __future__ import annotations

from dataclasses import dataclass, field

from declsched.formats.spirv import grammar, markers
from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.module import Module
from declsched.formats.spirv.purity import INERT, Purity
from declsched.model import Block, Function, Merge, Node, Ref, Role, Schedule, Violation

_BRANCHES = ("OpBranch", "OpBranchConditional", "OpSwitch")
_EXITS = (
    *("OpReturn", "OpReturnValue", "OpUnreachable", "OpKill", "OpTerminateInvocation", "OpAbortKHR"),
    *("OpIgnoreIntersectionKHR", "OpTerminateRayKHR", "OpEmitMeshTasksEXT"),
)
ROLES = {
    "OpPhi": Role.PHI,
    "OpVariable": Role.VARIABLE,
    "OpUntypedVariableKHR": Role.VARIABLE,
    "OpLine": Role.MARKER,
    "OpNoLine": Role.MARKER,
    "OpLoopMerge": Role.MERGE,
    "OpSelectionMerge": Role.MERGE,
    **dict.fromkeys(_BRANCHES + _EXITS, Role.TERMINATOR),
}
_COSTLESS_ROLES = (Role.VARIABLE, Role.MARKER, Role.MERGE)


@dataclass(slots=True)
class Body:
    """A function, and the instructions that it was read from."""

    span: range
    function: Function
    labels: list[Instruction] = field(default_factory=list)  # by block
    lead_ins: list[list[Instruction]] = field(default_factory=list)  # by block: the markers above its label
    instructions: list[Instruction] = field(default_factory=list)  # by node
    end: int = 0  # where the last block ends


def read_function(module: Module, purity: Purity, span: range) -> Body:
    identifier = str(module.instructions[span.start].result)
    names = (module.names.get(identifier), module.entry_names.get(identifier), identifier)
    name, *aliases = dict.fromkeys(filter(None, names))
    # glslang appends the parameter types, as in "shade(vf3;".
    aliases += [name.partition("(")[0], identifier[1:]]
    body = Body(span, Function(name, [], [], dialect=module.dialect(span), aliases=tuple(aliases)))
    unknown = next(
        (each for each in module.instructions[span.start : span.stop] if not each.is_understood), None
    )
    if unknown is not None:
        what = f"an operand of {unknown.op}" if unknown.op in grammar.OPCODES else unknown.op
        message = f"{what} is unknown to grammar {grammar.VERSION}, so this function is left alone, unchecked"
        body.function.skipped = Violation("skipped", message, Ref("line", unknown.index))
    else:
        _Reader(module, purity, body).read()
    return body


class _Reader:
    def __init__(self, module: Module, purity: Purity, body: Body) -> None:
        self._module, self._purity, self._body = module, purity, body
        self._error = module.carrier.error
        self._order = self._cut_into_blocks()
        self._blocks = {label.result: index for index, label in enumerate(body.labels)}
        self._values = {each.result: index for index, each in enumerate(body.instructions) if each.result}

    def _cut_into_blocks(self) -> list[list[int]]:
        module, body = self._module, self._body
        starts = [index for index in body.span if module.instructions[index].op == "OpLabel"]
        for each in module.instructions[body.span.start + 1 : starts[0]]:
            if each.op != "OpFunctionParameter" and markers.channel(module, each) is None:
                raise self._error(f"{each.op} stands before the function's first OpLabel", each)
        order: list[list[int]] = []
        trailing: list[Instruction] = []
        for start, stop in zip(starts, [*starts[1:], body.span.stop - 1], strict=True):
            label, *members = module.instructions[start:stop]
            body.labels.append(label)
            body.lead_ins.append(trailing[::-1])
            trailing = []
            while members and markers.channel(module, members[-1]) is not None:
                trailing.append(members.pop())
            if not any(ROLES.get(each.op) is Role.TERMINATOR for each in reversed(members)):
                raise self._error(
                    f"the block {label.result} has no terminator, such as OpBranch or OpReturn", label
                )
            order.append(list(range(len(body.instructions), len(body.instructions) + len(members))))
            body.instructions += members
        body.end = body.instructions[-1].index + 1
        return order

    def read(self) -> None:
        function, instructions, names = self._body.function, self._body.instructions, self._module.names
        self._refuse_foreign_ids()
        for block, (label, members) in enumerate(zip(self._body.labels, self._order, strict=True)):
            function.nodes += [self._node(instructions[index], block) for index in members]
            frame = [
                index for index in members if function.nodes[index].role in (Role.MERGE, Role.TERMINATOR)
            ]
            terminator = next(
                instructions[index] for index in frame if function.nodes[index].role is Role.TERMINATOR
            )
            function.blocks.append(self._block(str(label.result), terminator))
            function.blocks[-1].alias = (
                names.get(str(label.result)) if str(label.result)[1:].isdigit() else None
            )
            for index in frame:
                if function.nodes[index].role is Role.MERGE:
                    merge = instructions[index]
                    targets = self._labels(merge, merge.ids[: 2 if merge.op == "OpLoopMerge" else 1])
                    function.merges.append(
                        Merge(block, targets[0], targets[1] if targets[1:] else None, index)
                    )
        function.schedule = Schedule(self._order, list(range(len(self._order))))

    def _refuse_foreign_ids(self) -> None:
        owner, own = self._module.owner, self._body.span.start
        for each in self._body.instructions:
            for name in each.ids:
                if owner.get(name, own) != own:
                    raise self._error(f"{name} belongs to another function", each)

    def _labels(self, instruction: Instruction, names: list[str]) -> list[int]:
        for name in names:
            if name not in self._blocks:
                raise self._error(
                    f"{instruction.op} names {name} as a block, but that is not an OpLabel", instruction
                )
        return [self._blocks[name] for name in names]

    def _block(self, name: str, terminator: Instruction) -> Block:
        block = Block(
            name,
            tuple(self._labels(terminator, branch_targets(terminator))),
            switch=terminator.op == "OpSwitch",
        )
        if terminator.op == "OpBranchConditional" and len(terminator.operands) > 3:
            weights = [self._module.carrier.integer([operand]) for operand in terminator.operands[3:]]
            if (
                len(weights) != 2
                or len(block.succs) != 2
                or any(weight is None or weight < 0 for weight in weights)
            ):
                raise self._error(
                    "branch weights have to be two whole numbers, neither of them negative", terminator
                )
            block.weights = tuple(weight or 0 for weight in weights)
        return block

    def _node(self, instruction: Instruction, block: int) -> Node:
        op, result, values, module = instruction.op, instruction.result, self._values, self._module
        role = ROLES.get(op, Role.ORDINARY)
        if op in EXTENDED and markers.may_stand_among_phis(module, instruction):
            role = Role.MARKER
        behaviour = self._purity.of(instruction) if role is Role.ORDINARY else INERT
        node = Node(
            result or op, op, role, pin=None if behaviour.is_free else block, effects=behaviour.effects
        )
        node.local = behaviour.local
        if role in _COSTLESS_ROLES or op == "OpUndef" or (role is Role.ORDINARY and behaviour is INERT):
            node.cost = 0
        if result in module.names and result[1:].isdigit():
            node.alias = module.names[result] or None
        if role is Role.PHI:
            if len(instruction.ids) % 2 == 0:
                raise self._error("OpPhi needs pairs of a value and a block", instruction)
            inputs = [values.get(name, name) for name in instruction.ids[1::2]]
            node.incoming = tuple(zip(self._labels(instruction, instruction.ids[2::2]), inputs, strict=True))
        else:
            node.inputs = tuple([values[name] for name in instruction.ids if name in values])
        return node


def branch_targets(terminator: Instruction) -> list[str]:
    return terminator.ids[terminator.op != "OpBranch" :] if terminator.op in _BRANCHES else []
