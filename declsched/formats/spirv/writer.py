"""Turns changed functions back into instructions. An instruction that did not change is reused as it is.

New blocks and nodes get ids from the module's bound upwards. A changed node is its original with other operands, and a
copy also gets its original's decorations. The constants and types that new nodes need are declared. Last, line and
scope markers are repeated wherever a move would have changed those in force.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count

from declsched.formats.spirv import grammar, markers
from declsched.formats.spirv.declarations import CARRIED_DECORATIONS, Declarations
from declsched.formats.spirv.functions import ROLES, FunctionBody, branch_targets
from declsched.formats.spirv.instruction import Instruction, Operand
from declsched.formats.spirv.module import DECORATING, SpirvModule
from declsched.ir.editor import DROPPED, EQUAL, FLAG
from declsched.ir.model import Block, Function, Merge, Node, Role

_BRANCH_BY_TARGETS = {0: "OpUnreachable", 1: "OpBranch", 2: "OpBranchConditional"}
Marks = dict[str, Instruction]  # the marker in force, of each kind


def rewrite(module: SpirvModule, changes: Sequence[tuple[FunctionBody, Function]]) -> list[Instruction]:
    fresh_ids = (f"%{number}" for number in count(module.carrier.bound if changes else 0))
    declarations = Declarations(module, fresh_ids)
    heirs: dict[str, list[Instruction]] = {}
    written: list[Instruction] = []
    done = 0
    for body, result in changes:
        written += module.instructions[done : body.labels[0].index]
        own = _FunctionWriter(module, body, result, fresh_ids, declarations).instructions()
        for instruction in own:
            original = module.instructions[instruction.index].result
            if original and instruction.result not in (None, original) and instruction.op != "OpLabel":
                heirs.setdefault(original, []).append(instruction)
        written += own
        done = body.end
    written += module.instructions[done:]
    written[declarations.place : declarations.place] = declarations.added
    return list(_with_copied_decorations(written, heirs)) if heirs else written


def _with_copied_decorations(
    instructions: list[Instruction], heirs: dict[str, list[Instruction]]
) -> Iterator[Instruction]:
    """NonUniform and the like belong to an id, so a copy needs its own, and so does a phi that carries it."""
    for instruction in instructions:
        if instruction.op == "OpGroupDecorate":
            yield _with_more_targets(instruction, heirs)
            continue
        yield instruction
        if instruction.op in DECORATING and instruction.ids and len(instruction.operands) > 1:
            target, decoration, *arguments = instruction.operands
            is_of_the_value = grammar.enumerant("Decoration", decoration) in CARRIED_DECORATIONS
            for heir in heirs.get(str(target), ()):
                if is_of_the_value or heir.op != "OpPhi":
                    yield instruction.changed([str(heir.result), decoration, *arguments])


def _with_more_targets(decorate: Instruction, heirs: dict[str, list[Instruction]]) -> Instruction:
    copies = []
    for target in decorate.ids[1:]:
        copies += [str(heir.result) for heir in heirs.get(target, ()) if heir.op != "OpPhi"]
    return decorate.changed([*decorate.operands, *copies]) if copies else decorate


class _FunctionWriter:
    def __init__(
        self,
        module: SpirvModule,
        body: FunctionBody,
        result: Function,
        fresh_ids: Iterator[str],
        declarations: Declarations,
    ) -> None:
        self._module, self._body, self._result, self._fresh_ids = module, body, result, fresh_ids
        self._declarations = declarations
        self._labels = [str(label.result) for label in body.labels]
        self._labels += [next(fresh_ids) for _ in result.blocks[len(body.labels) :]]
        self._results = [instruction.result for instruction in body.instructions]
        for index in range(len(self._results), len(result.nodes)):
            self._results.append(next(fresh_ids) if self._has_result(index) else None)
        self._merges = {merge.node: merge for merge in result.merges}

    def instructions(self) -> list[Instruction]:
        schedule, body = self._result.schedule, self._body
        assert schedule is not None
        written: list[Instruction] = []
        for block in schedule.layout:
            if block < len(body.labels):
                written += [*body.lead_ins[block], body.labels[block]]
            else:
                written.append(body.labels[0].changed([], self._labels[block]))
            written += [
                self._instruction(node, self._result.blocks[block])
                for node in schedule.order[block]
                if self._result.nodes[node].op != DROPPED and not self._is_constant(node)
            ]
        return self._with_markers(written)

    def _source(self, index: int) -> int | None:
        """The node of the input that a node is, or derives from."""
        source: int | None = index
        while source is not None and source >= len(self._body.instructions):
            source = self._result.nodes[source].origin
        return source

    def _is_constant(self, index: int) -> bool:
        node = self._result.nodes[index]
        return self._source(index) is None and node.role is Role.ORDINARY and node.op != EQUAL

    def _has_result(self, index: int) -> bool:
        if (source := self._source(index)) is not None:
            return self._results[source] is not None
        return self._result.nodes[index].role in (Role.PHI, Role.ORDINARY) and not self._is_constant(index)

    def _id(self, value: int | str, type_id: Operand = "") -> str:
        if isinstance(value, str):
            return value
        return self._results[value] or self._declarations.constant(self._result.nodes[value].op, str(type_id))

    def _instruction(self, index: int, block: Block) -> Instruction:
        node, source = self._result.nodes[index], self._source(index)
        model = self._body.instructions[-1 if source is None else source]
        op, operands = model.op, model.operands
        if node.role is Role.PHI:
            type_id = self._declarations.type(str(node.type)) if source is None else operands[0]
            op, operands = "OpPhi", self._phi_operands(node, type_id)
        elif node.role is Role.MERGE:
            op, operands = self._merge(self._merges[index], None if source is None else model)
        elif source is None:
            op, operands = self._steering(node, block)
        else:
            operands = self._with_inputs(node, source)
            if node.role is Role.TERMINATOR and branch_targets(model):
                operands = self._with_targets(model, operands, block)
        if source == index and (op, operands) == (model.op, model.operands):
            return model
        return model.changed(operands, self._results[index], op)

    def _phi_operands(self, phi: Node, type_id: Operand) -> list[Operand]:
        operands = [type_id]
        for pred, value in phi.incoming:
            operands += [self._id(value, type_id), self._labels[pred]]
        return operands

    def _steering(self, node: Node, block: Block) -> tuple[str, list[Operand]]:
        """A branch that the input did not have, or the comparison that it goes by."""
        inputs: list[Operand] = [self._id(value) for value in node.inputs]
        if node.role is not Role.TERMINATOR:
            return "OpIEqual", [self._declarations.type(FLAG), *inputs]
        op = "OpSwitch" if block.switch else _BRANCH_BY_TARGETS[len(block.succs)]
        return op, [*inputs, *(self._labels[succ] for succ in block.succs)]

    def _with_inputs(self, node: Node, source: int) -> list[Operand]:
        """A node's inputs keep their number and their order, so each stands for the one that was there."""
        model, given = self._body.instructions[source], self._body.function.nodes[source].inputs
        renamed: dict[Operand, Operand] = {
            self._id(old): self._id(new, self._body.instructions[old].operands[0])
            for old, new in zip(given, node.inputs, strict=True)
            if old != new
        }
        return [renamed.get(operand, operand) for operand in model.operands]

    def _with_targets(self, model: Instruction, operands: list[Operand], block: Block) -> list[Operand]:
        targets = [self._labels[succ] for succ in block.succs]
        if model.op != "OpSwitch":
            first = int(model.op == "OpBranchConditional")
            return [*operands[:first], *targets, *operands[first + len(targets) :]]
        (selector, _default, *cases), (default, *case_targets) = operands, targets
        width = len(cases) // max(len(case_targets), 1)  # a case is its literal's words, and then its target
        _, *old_positions = block.case_order or range(len(targets))
        written: list[Operand] = [selector, default]
        for target, position in zip(case_targets, old_positions, strict=True):
            *literal, _ = cases[(position - 1) * width : position * width]
            written += [*literal, target]
        return written

    def _merge(self, merge: Merge, given: Instruction | None) -> tuple[str, list[Operand]]:
        op = "OpSelectionMerge" if merge.continue_target is None else "OpLoopMerge"
        labels = [self._labels[block] for block in merge.operands]
        if given is not None and given.op == op:
            return op, [*labels, *given.operands[len(labels) :]]
        return op, [*labels, self._module.carrier.no_flags]

    # ---- Line and scope markers ----

    def _after(self, instruction: Instruction, marks: Marks) -> Marks:
        """The markers in force once `instruction` has passed."""
        found = markers.channel(self._module, instruction)
        if found is None:
            return {} if ROLES.get(instruction.op) is Role.TERMINATOR else marks
        kind, starts = found
        if starts:
            return {**marks, kind: instruction}
        return {other: marker for other, marker in marks.items() if other != kind}

    def _with_markers(self, written: list[Instruction]) -> list[Instruction]:
        """Repeats markers where needed, so that each instruction keeps the line and scope that it had."""
        module, start = self._module, self._body.span.start
        while start and module.instructions[start - 1].op in ("OpLine", "OpNoLine"):
            start -= 1
        had: dict[int, Marks] = {}
        marks: Marks = {}
        for instruction in module.instructions[start : self._body.end]:
            had[instruction.index], marks = marks, self._after(instruction, marks)
        if not any(had.values()):
            return written
        marked: list[Instruction] = []
        marks = had[self._body.labels[0].index]
        for instruction in written:
            role = ROLES.get(instruction.op)
            # Nothing may come between a merge and its branch, and a new merge or branch never had a line.
            is_exempt = role in (Role.MERGE, Role.TERMINATOR) and (
                not instruction.is_original or ROLES.get(marked[-1].op) is Role.MERGE
            )
            if not is_exempt and instruction.op != "OpLabel" and markers.channel(module, instruction) is None:
                for marker in self._switch(marks, had[instruction.index]):
                    if role not in (Role.PHI, Role.VARIABLE) or markers.may_stand_among_phis(module, marker):
                        marked.append(marker)
                        marks = self._after(marker, marks)
            marked.append(instruction)
            marks = self._after(instruction, marks)
        return marked

    def _switch(self, marks: Marks, wanted: Marks) -> Iterator[Instruction]:
        for kind, end in markers.ENDED_BY.items():
            now, then = marks.get(kind), wanted.get(kind)
            if then is not None and (now is None or now.operands != then.operands):
                yield then.changed(then.operands, then.result and next(self._fresh_ids))
            elif then is None and now is not None and kind == "OpLine":
                yield now.changed([], op=end)
            elif then is None and now is not None:
                result_type, imported, spelled, *_ = now.operands
                number = markers.NUMBERS[end] if str(spelled).isdigit() else end
                yield now.changed([result_type, imported, number], next(self._fresh_ids))
