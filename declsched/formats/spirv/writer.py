"""Turns changed functions back into instructions. An instruction that did not change is reused as it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count

from declsched.formats.spirv import markers
from declsched.formats.spirv.functions import ROLES, Body, branch_targets
from declsched.formats.spirv.instruction import Instruction, Operand
from declsched.formats.spirv.module import DECORATING, Module
from declsched.ir.model import Block, Function, Merge, Node, Role

Marks = dict[str, Instruction]  # the marker in force, of each kind


def rewrite(module: Module, changes: Sequence[tuple[Body, Function]]) -> list[Instruction]:
    fresh_ids = (f"%{number}" for number in count(module.carrier.bound if changes else 0))
    originals: dict[str, list[str]] = {}
    written: list[Instruction] = []
    done = 0
    for body, result in changes:
        written += module.instructions[done : body.labels[0].index]
        writer = _FunctionWriter(module, body, result, fresh_ids)
        written += writer.instructions()
        for copy, original in writer.copies():
            originals.setdefault(original, []).append(copy)
        done = body.end
    written += module.instructions[done:]
    return list(_with_copied_decorations(written, originals)) if originals else written


def _with_copied_decorations(
    instructions: list[Instruction], copies: dict[str, list[str]]
) -> Iterator[Instruction]:
    """NonUniform and the like belong to an id, so a duplicate needs its own."""
    for each in instructions:
        if each.op == "OpGroupDecorate" and (
            more := [copy for name in each.ids[1:] for copy in copies.get(name, ())]
        ):
            each = each.changed([*each.operands, *more])
        yield each
        if each.op in DECORATING and each.ids:
            yield from (each.changed([copy, *each.operands[1:]]) for copy in copies.get(each.ids[0], ()))


class _FunctionWriter:
    def __init__(self, module: Module, body: Body, result: Function, fresh_ids: Iterator[str]) -> None:
        self._module, self._body, self._result, self._fresh_ids = module, body, result, fresh_ids
        self._labels = [str(label.result) for label in body.labels]
        self._labels += [next(fresh_ids) for _ in result.blocks[len(body.labels) :]]
        self._results = [each.result for each in body.instructions]
        self._results += [
            None if new.origin is None else next(fresh_ids) for new in result.nodes[len(body.instructions) :]
        ]
        self._merges = {merge.node: merge for merge in result.merges}

    def copies(self) -> Iterator[tuple[str, str]]:
        for index in range(len(self._body.instructions), len(self._results)):
            if self._result.nodes[index].origin is not None:
                yield str(self._results[index]), str(self._model(index).result)

    def instructions(self) -> list[Instruction]:
        schedule, body = self._result.schedule, self._body
        assert schedule is not None
        written: list[Instruction] = []
        for block in schedule.layout:
            if block < len(body.labels):
                written += [*body.lead_ins[block], body.labels[block]]
            else:
                written.append(body.labels[0].changed([], self._labels[block]))
            written += [self._instruction(node, self._result.blocks[block]) for node in schedule.order[block]]
        return self._with_markers(written)

    def _model(self, index: int) -> Instruction:
        """The instruction that a node was read from, or derives from."""
        while index >= len(self._body.instructions):
            origin = self._result.nodes[index].origin
            if origin is None:
                return self._body.instructions[-1]
            index = origin
        return self._body.instructions[index]

    def _instruction(self, index: int, block: Block) -> Instruction:
        node, model = self._result.nodes[index], self._model(index)
        is_new = index >= len(self._body.instructions)
        op, operands = model.op, model.operands
        if node.role is Role.PHI:
            pairs = [
                (v if isinstance(v, str) else str(self._results[v]), self._labels[p])
                for p, v in node.incoming
            ]
            operands = [model.operands[0], *(name for pair in pairs for name in pair)]
        elif node.role is Role.MERGE:
            op, operands = self._merge(self._merges[index], None if is_new else model)
        elif node.role is Role.TERMINATOR and is_new:
            op, operands = (
                "OpBranch" if block.succs else "OpUnreachable",
                [self._labels[b] for b in block.succs],
            )
        else:
            operands = self._with_inputs(node, model)
            if node.role is Role.TERMINATOR and branch_targets(model):
                operands = self._with_targets(model, operands, block)
        if not is_new and (op, operands) == (model.op, model.operands):
            return model
        return model.changed(operands, self._results[index], op)

    def _with_inputs(self, node: Node, model: Instruction) -> list[Operand]:
        renamed: dict[Operand, Operand] = {
            str(self._model(value).result): str(self._results[value])
            for value in node.inputs
            if value >= len(self._body.instructions)
        }
        return [renamed.get(operand, operand) for operand in model.operands]

    def _with_targets(self, model: Instruction, operands: list[Operand], block: Block) -> list[Operand]:
        targets = [self._labels[succ] for succ in block.succs]
        if model.op != "OpSwitch":
            first = int(model.op == "OpBranchConditional")
            return [*operands[:first], *targets, *operands[first + len(targets) :]]
        width = (len(operands) - 2) // max(len(targets) - 1, 1)
        written = [operands[0], targets[0]]
        for target, case in zip(targets[1:], (block.case_order or range(len(targets)))[1:], strict=True):
            written += [*operands[2 + (case - 1) * width : 1 + case * width], target]
        return written

    def _merge(self, merge: Merge, given: Instruction | None) -> tuple[str, list[Operand]]:
        op = "OpSelectionMerge" if merge.continue_target is None else "OpLoopMerge"
        labels = [self._labels[block] for block in merge.operands]
        control = (
            given.operands[len(labels) :] if given and given.op == op else [self._module.carrier.no_flags]
        )
        return op, [*labels, *control]

    # ---- Line and scope markers ----

    def _after(self, instruction: Instruction, marks: Marks) -> Marks:
        """The markers in force once `instruction` has passed."""
        found = markers.channel(self._module, instruction)
        if found is None:
            return {} if ROLES.get(instruction.op) is Role.TERMINATOR else marks
        kind, starts = found
        return (
            {**marks, kind: instruction}
            if starts
            else {other: marks[other] for other in marks if other != kind}
        )

    def _with_markers(self, written: list[Instruction]) -> list[Instruction]:
        """Repeats markers where needed, so that each instruction keeps the line and scope that it had."""
        module, start = self._module, self._body.span.start
        while start and module.instructions[start - 1].op in ("OpLine", "OpNoLine"):
            start -= 1
        had: dict[int, Marks] = {}
        marks: Marks = {}
        for each in module.instructions[start : self._body.end]:
            had[each.index], marks = marks, self._after(each, marks)
        if not any(had.values()):
            return written
        marked: list[Instruction] = []
        marks = had[self._body.labels[0].index]
        for each in written:
            role = ROLES.get(each.op)
            # Nothing may come between a merge and its branch, and a new merge or branch never had a line.
            is_exempt = role in (Role.MERGE, Role.TERMINATOR) and (
                not each.is_original or ROLES.get(marked[-1].op) is Role.MERGE
            )
            if not is_exempt and each.op != "OpLabel" and markers.channel(module, each) is None:
                for marker in self._switch(marks, had[each.index]):
                    if role not in (Role.PHI, Role.VARIABLE) or markers.may_stand_among_phis(module, marker):
                        marked.append(marker)
                        marks = self._after(marker, marks)
            marked.append(each)
            marks = self._after(each, marks)
        return marked

    def _switch(self, marks: Marks, wanted: Marks) -> Iterator[Instruction]:
        for kind, end in markers.ENDED_BY.items():
            now, then = marks.get(kind), wanted.get(kind)
            if then is not None and (now is None or now.operands != then.operands):
                yield then.changed(then.operands, then.result and next(self._fresh_ids))
            elif then is None and now is not None and kind == "OpLine":
                yield now.changed([], op=end)
            elif then is None and now is not None:
                number = markers.NUMBERS[end] if str(now.operands[2]).isdigit() else end
                yield now.changed([*now.operands[:2], number], next(self._fresh_ids))
