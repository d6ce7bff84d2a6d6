"""Models a SPIR-V function. Every instruction of a block is a node, apart from its label.

The body is cut at each OpLabel. A node's inputs are the ids that the function's blocks define, so constants, globals
and parameters are none. purity.py says whether it is pinned and which effects it has. A function that holds an
instruction which the grammar does not know is skipped.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import filterfalse
from operator import attrgetter

from declsched.formats.spirv import grammar, markers
from declsched.formats.spirv.declarations import carriage
from declsched.formats.spirv.descriptions import describe
from declsched.formats.spirv.instruction import EXTENDED, Instruction, ids_in
from declsched.formats.spirv.module import SpirvModule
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
class FunctionBody:
    """A function, and the instructions that it was read from."""

    span: range
    function: Function
    labels: list[Instruction] = field(default_factory=list)  # by block
    lead_ins: list[list[Instruction]] = field(default_factory=list)  # by block: the markers above its label
    instructions: list[Instruction] = field(default_factory=list)  # by node
    end: int = 0  # where the last block ends


def read_function(module: SpirvModule, purity: Purity, span: range) -> FunctionBody:
    identifier = str(module.instructions[span.start].result)
    names = (module.names.get(identifier), module.entry_names.get(identifier), identifier)
    name, *aliases = dict.fromkeys(filter(None, names))
    # glslang appends the parameter types, as in "shade(vf3;".
    aliases += [name.partition("(")[0], identifier[1:]]
    body = FunctionBody(span, Function(name, [], [], dialect=module.dialect(span), aliases=tuple(aliases)))
    instructions = module.instructions[span.start : span.stop]
    unknown = next(filterfalse(attrgetter("is_understood"), instructions), None)
    if unknown is not None:
        what = f"an operand of {unknown.op}" if unknown.op in grammar.OPCODES else unknown.op
        message = f"{what} is unknown to grammar {grammar.VERSION}, so this function is left alone, unchecked"
        body.function.skipped = Violation("skipped", message, Ref("line", unknown.index))
    else:
        _BodyReader(module, purity, body).read()
    return body


class _BodyReader:
    def __init__(self, module: SpirvModule, purity: Purity, body: FunctionBody) -> None:
        self._module, self._purity, self._body = module, purity, body
        self._error = module.carrier.error
        self._carriages: dict[str, tuple[str, bool]] = {}  # by the type, or by a decorated value
        self._order = self._cut_into_blocks()
        self._blocks = {label.result: index for index, label in enumerate(body.labels)}
        self._values = {
            instruction.result: node
            for node, instruction in enumerate(body.instructions)
            if instruction.result
        }

    def _cut_into_blocks(self) -> list[list[int]]:
        module, body = self._module, self._body
        starts = [index for index in body.span if module.instructions[index].op == "OpLabel"]
        for instruction in module.instructions[body.span.start + 1 : starts[0]]:
            if not may_precede_first_label(module, instruction):
                raise self._error(f"{instruction.op} stands before the function's first OpLabel", instruction)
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
                if _TERMINATORS.isdisjoint(member.op for member in members):
                    cause = f"the block {label.result} has no terminator, such as OpBranch or OpReturn"
                    raise self._error(cause, label)
            order.append(list(range(len(body.instructions), len(body.instructions) + len(members))))
            body.instructions += members
        body.end = body.instructions[-1].index + 1
        return order

    def read(self) -> None:
        body, function = self._body, self._body.function
        self._refuse_foreign_ids()
        function.nodes = self._nodes()
        for block, (label, members) in enumerate(zip(body.labels, self._order, strict=True)):
            frame = [node for node in members if body.instructions[node].op in _FRAME_OPS]
            terminators = [node for node in frame if body.instructions[node].op in _TERMINATORS]
            function.blocks.append(self._block(str(label.result), body.instructions[terminators[0]]))
            function.merges += [self._merge(block, node) for node in frame if node not in terminators]
        function.schedule = Schedule(self._order, list(range(len(self._order))))
        state_placement(self._module, function, body.instructions)

    def _merge(self, header: int, node: int) -> Merge:
        merge = self._body.instructions[node]
        if merge.op == "OpLoopMerge":
            merge_block, continue_target = self._labels(merge, merge.ids[:2])
            return Merge(header, merge_block, continue_target, node)
        (merge_block,) = self._labels(merge, merge.ids[:1])
        return Merge(header, merge_block, None, node)

    def _refuse_foreign_ids(self) -> None:
        owner, own = self._module.owner, self._body.span.start
        outer = ids_in(self._body.instructions).difference(self._values, self._blocks)
        foreign = {name for name in outer if owner.get(name, own) != own}
        if not foreign:
            return
        for instruction in self._body.instructions:
            for name in instruction.ids:
                if name in foreign:
                    raise self._error(f"{name} belongs to another function", instruction)

    def _labels(self, instruction: Instruction, names: list[str]) -> list[int]:
        try:
            return [*map(self._blocks.__getitem__, names)]
        except KeyError as missing:
            cause = f"{instruction.op} names {missing.args[0]} as a block, but that is not an OpLabel"
            raise self._error(cause, instruction) from None

    def _block(self, name: str, terminator: Instruction) -> Block:
        succs = tuple(self._labels(terminator, branch_targets(terminator)))
        block = Block(name, succs, switch=terminator.op == "OpSwitch")
        if name in self._module.names and _is_numbered(name):
            block.alias = self._module.names[name]
        if terminator.op == "OpBranchConditional":
            _condition, _if_true, _if_false, *literals = terminator.operands
            weights = [self._module.carrier.integer([literal]) for literal in literals]
            if weights:
                if not len(weights) == len(succs) == 2 or any(
                    weight is None or weight < 0 for weight in weights
                ):
                    cause = "branch weights have to be two whole numbers, neither of them negative"
                    raise self._error(cause, terminator)
                block.weights = tuple(weight or 0 for weight in weights)
        return block

    def _nodes(self) -> list[Node]:
        instructions = self._body.instructions
        return [
            self._node(instructions[node], block)
            for block, members in enumerate(self._order)
            for node in members
        ]

    def _node(self, instruction: Instruction, block: int) -> Node:
        module, values, op, result = self._module, self._values, instruction.op, instruction.result
        role = ROLES.get(op)
        if op in EXTENDED and markers.may_stand_among_phis(module, instruction):
            role = Role.MARKER
        node = Node(result or op, op, role or Role.ORDINARY)
        if op == "OpPhi":
            node.incoming = self._incoming(instruction)
        else:
            node.inputs = tuple([values[name] for name in instruction.ids if name in values])
        if role is None:
            is_free, node.effects, node.local = behaviour = self._purity.of(instruction)
            node.pin = None if is_free else block
            node.cost = 0 if behaviour is INERT or op == "OpUndef" else 1
        else:
            node.pin, node.cost = block, 0 if role in _COSTLESS_ROLES else 1
        if result is None:
            node.description = describe(module, instruction)
        else:
            self._describe_result(node, result, instruction)
        return node

    def _describe_result(self, node: Node, result: str, instruction: Instruction) -> None:
        module = self._module
        if instruction.ids:
            type_id = instruction.ids[0]
            key = result if result in module.decorations else type_id
            if key not in self._carriages:
                self._carriages[key] = carriage(module, result, type_id)
            node.type, node.is_opaque = self._carriages[key]
        if result in module.names and _is_numbered(result):
            node.alias = module.names[result] or None

    def _incoming(self, phi: Instruction) -> tuple[tuple[int, int | str], ...]:
        if len(phi.ids) % 2 == 0:
            raise self._error("OpPhi needs pairs of a value and a block", phi)
        names = phi.ids[1::2]
        return tuple(zip(self._labels(phi, phi.ids[2::2]), map(self._values.get, names, names), strict=True))


def _is_numbered(name: str) -> bool:
    return name.removeprefix("%").isdigit()


def branch_targets(terminator: Instruction) -> list[str]:
    if terminator.op == "OpBranch":
        return terminator.ids[:]
    return terminator.ids[1:] if terminator.op in _BRANCHES else []
