"""Models a SPIR-V function. Every instruction of a block is a node, apart from its label."""

from __future__ import annotations

from dataclasses import dataclass, field

from declsched.formats.spirv import grammar, markers
from declsched.formats.spirv.declarations import carriage
from declsched.formats.spirv.descriptions import describe
from declsched.formats.spirv.instruction import EXTENDED, Instruction, ids_in
from declsched.formats.spirv.module import Module
from declsched.formats.spirv.placement import may_precede_first_label, state_placement
from declsched.formats.spirv.purity import INERT, Purity
from declsched.ir.model import Block, Function, Merge, Node, Ref, Role, Schedule, Violation

_BRANCHES = ("OpBranch", "OpBranchConditional", "OpSwitch")
_EXITS = (
    *("OpReturn", "OpReturnValue", "OpUnreachable", "OpKill", "OpTerminateInvocation", "OpAbortKHR"),
    *("OpIgnoreIntersectionKHR", "OpTerminateRayKHR", "OpEmitMeshTasksEXT"),
)
_TERMINATORS = frozenset(_BRANCHES + _EXITS)
_MERGES = ("OpLoopMerge", "OpSelectionMerge")
_FRAME_OPS = _TERMINATORS.union(_MERGES)
ROLES = {
    "OpPhi": Role.PHI,
    "OpVariable": Role.VARIABLE,
    "OpUntypedVariableKHR": Role.VARIABLE,
    "OpLine": Role.MARKER,
    "OpNoLine": Role.MARKER,
    **dict.fromkeys(_MERGES, Role.MERGE),
    **dict.fromkeys(_TERMINATORS, Role.TERMINATOR),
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
            if not may_precede_first_label(module, each):
                raise self._error(f"{each.op} stands before the function's first OpLabel", each)
        order: list[list[int]] = []
        trailing: list[Instruction] = []
        for start, stop in zip(starts, [*starts[1:], body.span.stop - 1], strict=True):
            label, *members = module.instructions[start:stop]
            body.labels.append(label)
            body.lead_ins.append(trailing[::-1])
            trailing = []
            if not members or members[-1].op not in _TERMINATORS:
                while members and markers.channel(module, members[-1]) is not None:
                    trailing.append(members.pop())
                if _TERMINATORS.isdisjoint(each.op for each in members):
                    cause = f"the block {label.result} has no terminator, such as OpBranch or OpReturn"
                    raise self._error(cause, label)
            order.append(list(range(len(body.instructions), len(body.instructions) + len(members))))
            body.instructions += members
        body.end = body.instructions[-1].index + 1
        return order

    def read(self) -> None:
        body, names = self._body, self._module.names
        function, instructions = body.function, body.instructions
        self._refuse_foreign_ids()
        function.nodes = self._nodes()
        for block, (label, members) in enumerate(zip(body.labels, self._order, strict=True)):
            frame = {index: instructions[index] for index in members if instructions[index].op in _FRAME_OPS}
            name, terminator = (
                str(label.result),
                next(each for each in frame.values() if each.op in _TERMINATORS),
            )
            function.blocks.append(self._block(name, terminator))
            if name in names and name[1:].isdigit():
                function.blocks[-1].alias = names[name]
            for index, merge in frame.items():
                if merge.op in _MERGES:
                    targets = self._labels(merge, merge.ids[: 2 if merge.op == "OpLoopMerge" else 1])
                    function.merges.append(
                        Merge(block, targets[0], targets[1] if targets[1:] else None, index)
                    )
        function.schedule = Schedule(self._order, list(range(len(self._order))))
        state_placement(self._module, function, instructions)

    def _refuse_foreign_ids(self) -> None:
        owner, own = self._module.owner, self._body.span.start
        outer = ids_in(self._body.instructions).difference(self._values, self._blocks)
        foreign = {name for name in outer if owner.get(name, own) != own}
        for each in self._body.instructions if foreign else ():
            for name in filter(foreign.__contains__, each.ids):
                raise self._error(f"{name} belongs to another function", each)

    def _labels(self, instruction: Instruction, names: list[str]) -> list[int]:
        try:
            return [*map(self._blocks.__getitem__, names)]
        except KeyError as missing:
            cause = f"{instruction.op} names {missing.args[0]} as a block, but that is not an OpLabel"
            raise self._error(cause, instruction) from None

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

    def _nodes(self) -> list[Node]:
        """This loop runs for every instruction, hence the local names."""
        module, instructions, values, nodes = (
            self._module,
            self._body.instructions,
            self._values,
            list[Node](),
        )
        behaviour_of, names, ordinary = self._purity.of, module.names, Role.ORDINARY
        decorated, carried = module.decorations, dict[str, tuple[str, bool]]()
        for block, members in enumerate(self._order):
            for instruction in instructions[members[0] : members[-1] + 1]:
                op, result = instruction.op, instruction.result
                role = ROLES.get(op)
                if op in EXTENDED and markers.may_stand_among_phis(module, instruction):
                    role = Role.MARKER
                node = Node(result or op, op, role or ordinary)
                if op == "OpPhi":
                    node.incoming = self._incoming(instruction)
                else:
                    node.inputs = tuple([values[name] for name in instruction.ids if name in values])
                if role is None:
                    is_free, node.effects, node.local = behaviour = behaviour_of(instruction)
                    node.pin = None if is_free else block
                    node.cost = 0 if behaviour is INERT or op == "OpUndef" else 1
                else:
                    node.pin, node.cost = block, 0 if role in _COSTLESS_ROLES else 1
                if result is None:
                    node.description = describe(module, instruction)
                elif instruction.ids:
                    key = result if result in decorated else instruction.ids[0]
                    if key not in carried:
                        carried[key] = carriage(module, result, instruction.ids[0])
                    node.type, node.is_opaque = carried[key]
                if result in names and result[1:].isdigit():
                    node.alias = names[result] or None
                nodes.append(node)
        return nodes

    def _incoming(self, phi: Instruction) -> tuple[tuple[int, int | str], ...]:
        if len(phi.ids) % 2 == 0:
            raise self._error("OpPhi needs pairs of a value and a block", phi)
        names = phi.ids[1::2]
        return tuple(zip(self._labels(phi, phi.ids[2::2]), map(self._values.get, names, names), strict=True))


def branch_targets(terminator: Instruction) -> list[str]:
    return terminator.ids[terminator.op != "OpBranch" :] if terminator.op in _BRANCHES else []
