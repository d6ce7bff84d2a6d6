"""Models a machine function: block i is its i-th block, and node k its k-th instruction. A bundle is one node.

Every node is pinned. A virtual register with one definition is a value. Any other register counts as memory, which
nodes read and write, and a node's inputs name only those of its writers that stand in the same block.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import fields
from itertools import accumulate
from typing import Any

from declsched.formats.mir import placement
from declsched.formats.mir.control_flow import flags_of, successors
from declsched.formats.mir.instructions import operand_text
from declsched.formats.mir.liveness import BlockLiveness, Facts, RegisterUsage, System, real_operands
from declsched.formats.mir.syntax import (
    PHIS,
    MachineBlock,
    MachineFunction,
    MachineInstruction,
    RegisterOperand,
    ValueOperand,
)
from declsched.formats.mir.target import Target
from declsched.ir.model import ENTRY, Block, Dialect, Effect, Function, Node, Ref, Role, Schedule
from declsched.support.collector import collector_paused
from declsched.support.text import clipped

WHY_FIXED = (
    "this cannot be done on Machine IR, as the search for a placement does not model its registers; "
    "`solve --objective cycles`, `verify`, `compare`, `show` and `export --to json` work on it"
)
_EFFECTS = {
    "may_load": {Effect.READS, Effect.TRAPS},
    "may_store": {Effect.WRITES},
    "may_raise": {Effect.TRAPS},
    "side_effects": {Effect.READS, Effect.WRITES},
    "call": {Effect.READS, Effect.WRITES},
    "terminator": {Effect.WRITES},
    "convergent": {Effect.CONVERGENT},
}
# Without `tracksRegLiveness`, the flags and the live-in lists promise nothing.
_LIVENESS_FACTS = (
    "physical_read",
    "virtual_read",
    "never_defined",
    "phi_read",
    "live_in",
    "early_entry_read",
)


def _summary(instruction: MachineInstruction) -> str:
    """Its opcode and explicit operands, or for a bundle the opcodes in it."""
    if instruction.bundled:
        return f"{instruction.opcode} {{ {'; '.join(member.opcode for member in instruction.bundled)} }}"
    results, operands = list[str](), list[str]()
    for operand in instruction.operands:
        if isinstance(operand, ValueOperand):
            operands.append(operand.text)
        elif not operand.is_implicit:
            name = f"{operand.name}.{operand.subregister}" if operand.subregister else operand.name
            (results if operand.is_def else operands).append(name)
    text = f"{instruction.opcode} {', '.join(operands)}".rstrip()
    return clipped(f"{', '.join(results)} = {text}" if results else text)


class DeferredFunction(Function):
    """Its nodes and facts are built when they are first asked for. Of most functions, `compare` never asks."""

    __slots__ = ("build",)
    build: Callable[[], tuple[list[Node], Facts]]

    def __getattr__(self, name: str) -> Any:
        if name not in ("nodes", "facts"):
            raise AttributeError(name)
        with collector_paused():
            self.nodes, self.facts = self.build()
        return getattr(self, name)

    def __reduce__(self) -> tuple[object, ...]:
        return Function, tuple(getattr(self, field.name) for field in fields(self))


def modelled(machine: MachineFunction, target: Target, system: System) -> Function:
    places = {block.number: place for place, block in enumerate(machine.blocks)}
    edges, blocks, order, count = successors(machine, target), [], [], 0
    for block in machine.blocks:
        succs = tuple(places[number] for number in edges[block.number])
        weights = tuple(weight for weight in block.probabilities if weight is not None)
        is_weighted = len(weights) == len(succs) > 1 and any(weights)
        blocks.append(Block(f"%bb.{block.number}", succs, weights if is_weighted else None))
        blocks[-1].alias = block.name or None
        order.append(list(range(count, count + len(block.instructions))))
        count += len(block.instructions)
    function = DeferredFunction(machine.name, blocks, [], Schedule(order, list(range(len(blocks)))))
    function.dialect, function.why_fixed = frozenset({Dialect.MIR}), WHY_FIXED
    del function.nodes, function.facts
    function.build = lambda: _NodeBuilder(machine, target, system).build()
    return function


class _NodeBuilder:
    def __init__(self, machine: MachineFunction, target: Target, system: System) -> None:
        self._machine, self._target = machine, target
        self._usage = RegisterUsage(machine, target, system)
        self._places = {block.number: place for place, block in enumerate(machine.blocks)}
        self._starts = [0, *accumulate(len(block.instructions) for block in machine.blocks)]
        self._facts: Facts = defaultdict(list)
        self._nodes: list[Node] = []
        self._edges = successors(machine, target)
        self._is_entry_targeted = any(machine.blocks[ENTRY].number in succs for succs in self._edges.values())

    def build(self) -> tuple[list[Node], Facts]:
        for place, block in enumerate(self._machine.blocks):
            self._add_block(place, block)
            for succ, count in Counter(self._edges[block.number]).items():
                if count > 1:
                    self._facts["repeats_successor"].append(
                        (Ref("block", place), Ref("block", self._places[succ]))
                    )
        self._state_definitions()
        if not self._machine.has("tracksRegLiveness"):
            for name in _LIVENESS_FACTS:
                self._facts.pop(name, None)
        return self._nodes, {name: rows for name, rows in self._facts.items() if rows}

    def _add_block(self, place: int, block: MachineBlock) -> None:
        ref, facts = Ref("block", place), self._facts
        numbered = enumerate(block.instructions, self._starts[place])
        body = [(Ref("node", node), instruction) for node, instruction in numbered]
        liveness = BlockLiveness(block, ref, self._usage, self._target, facts)
        for node, instruction in body:
            writers = liveness.step(node, instruction)
            self._nodes.append(self._node(node, place, instruction, writers))
            if instruction.opcode in PHIS:
                self._add_incoming(node, instruction, liveness)
        liveness.finish()
        if body and "terminator" in flags_of(block.instructions[-1], self._target):
            self._nodes[-1].role = Role.TERMINATOR
        placement.state_terminators(facts, ref, body, self._places, self._target)
        placement.state_call_frames(facts, ref, block, body, self._target)
        if placement.is_entered_sideways(block):
            facts["entered_sideways"].append((ref,))
        for name in dict.fromkeys(livein.register for livein in block.liveins):
            if name in self._usage.reserved:
                continue
            if name in self._target.status:
                facts["live_in"].append((ref, name, "status"))
            elif name in self._target.allocatable and self._usage.has_phis:
                facts["live_in"].append((ref, name, "among phis"))

    def _node(self, ref: Ref, place: int, instruction: MachineInstruction, writers: list[int]) -> Node:
        flags = flags_of(instruction, self._target)
        effects = {effect for flag in flags & _EFFECTS.keys() for effect in _EFFECTS[flag]}
        name, inputs = "", dict.fromkeys(writers)
        for _, operand in real_operands(instruction):
            definition = self._usage.only_definition(operand.name)
            if definition is None:
                effects.add(Effect.WRITES if operand.is_def else Effect.READS)
            elif operand.is_def:
                name = name or operand.name
            elif operand.reads and "internal" not in operand.flags and instruction.opcode not in PHIS:
                if place == ENTRY and ref.number <= definition and not self._is_entry_targeted:
                    self._facts["early_entry_read"].append((ref, Ref("node", definition)))
                else:
                    inputs[definition] = None
        node = Node(name or instruction.opcode, instruction.opcode, pin=place, text=_summary(instruction))
        if instruction.opcode in PHIS:
            node.role = Role.PHI
        elif instruction.is_debug:
            node.role = Role.MARKER
        else:
            if instruction.opcode.startswith("INLINEASM"):
                effects.update(_EFFECTS["side_effects"])
            node.inputs, node.effects = tuple(inputs), frozenset(effects)
        if not name:
            node.description = f"the {instruction.opcode} of line {instruction.line}"
        return node

    def _add_incoming(self, node: Ref, phi: MachineInstruction, liveness: BlockLiveness) -> None:
        incoming: dict[int, int | str] = {}  # a machine phi may list a predecessor twice
        for value, source in zip(phi.operands[1::2], phi.operands[2::2], strict=True):
            assert isinstance(value, RegisterOperand) and isinstance(source, ValueOperand)
            pred = self._places[int(source.value)]
            definition = self._usage.only_definition(value.name) if value.reads else None
            incoming.setdefault(pred, operand_text(value) if definition is None else definition)
            if value.reads and value.name in self._usage.definitions and liveness.is_followed(value.name):
                self._facts["phi_read"].append((node, value.name, Ref("block", pred)))
        self._nodes[node.number].incoming = tuple(incoming.items())

    def _state_definitions(self) -> None:
        for name, (first, *others) in self._usage.definitions.items():
            if others and self._machine.has("isSSA"):
                self._facts["redefines"] += [(Ref("node", node), name, Ref("node", first)) for node in others]
            if not others and name in self._usage.flagged and name not in self._usage.dead:
                self._facts["is_value"].append((Ref("block", ENTRY), name))
