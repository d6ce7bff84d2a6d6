"""The functions of a .mir file as the objective cycles sees them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from declsched.formats.mir import cpu_model
from declsched.formats.mir.dependences import kernel_for
from declsched.formats.mir.document import MirDocument
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.fingerprint import is_frame_lowered
from declsched.formats.mir.llvm_tools import LAST_PASS, Assembly, LlvmTools, Region
from declsched.formats.mir.operations import AllocatedBlock, AllocatedFunction
from declsched.formats.mir.renaming import Renaming, spare_units
from declsched.formats.mir.reordering import Reordered, function_contents
from declsched.formats.mir.steps import Unliftable
from declsched.formats.mir.writer import BlockContents, rewritten
from declsched.ir.machine import Machine
from declsched.ir.model import Function, Ref, Violation
from declsched.support.errors import InputError

BlockId = tuple[int, int]  # the index of a function, and of a block in it
Reorderings = Mapping[BlockId, Reordered]

_WHERE_TO_STOP = f"make the file with llc -stop-after={LAST_PASS}"
_ERRATUM = "+fix-cortex-a53-835769"


class Schedulable:
    """`functions` has those of `chosen` that can be scheduled, and `left_alone` says why the others cannot."""

    def __init__(self, document: MirDocument, chosen: Iterable[int], cpu: str | None = None) -> None:
        self.document = document
        if document.target.name == "amdgcn":
            raise InputError("AMDGPU code cannot be reordered, as its waits and hazards are not modelled")
        if _ERRATUM in document.file.module:
            raise InputError(
                f"a new order could undo the padding of {_ERRATUM}; compile without that feature"
            )
        module = EmbeddedModule(document.file.module)
        self.functions: dict[int, AllocatedFunction] = {}
        self.left_alone: dict[int, Violation] = {}
        for index in chosen:
            if skipped := document.functions[index].skipped:
                self.left_alone[index] = skipped
                continue
            self._require_stage(index, needs_llc=cpu is not None)
            try:
                function = document.file.function(index)
                self.functions[index] = AllocatedFunction(function, document.target, document.system, module)
            except Unliftable as failure:
                cause = failure.cause.replace("{node}", "an instruction")
                subject = None if failure.node is None else Ref("node", failure.node)
                self.left_alone[index] = Violation(
                    "skipped", f"this function is left alone: {cause}", subject
                )
        self.tools = None if cpu is None else LlvmTools(document, cpu)

    def _require_stage(self, index: int, needs_llc: bool) -> None:
        function = self.document.file.function(index)
        for instruction in self.document.instructions(index):
            if not instruction.is_debug and any(operand.is_virtual for operand in instruction.registers):
                cause = "cycles are scheduled after register allocation, and this has a virtual register"
                raise InputError(f"{cause}; {_WHERE_TO_STOP}", instruction.line)
            if needs_llc and (instruction.opcode == "COPY" or not is_frame_lowered(function)):
                cause = (
                    f"--cpu times finished instructions, and llc has yet to lower those of '{function.name}'"
                )
                raise InputError(f"{cause}; {_WHERE_TO_STOP}", instruction.line)

    def block(self, block: BlockId) -> AllocatedBlock:
        function, place = block
        return self.functions[function].blocks[place]

    @cached_property
    def _assembly(self) -> Assembly:
        assert self.tools is not None
        return self.tools.assembly({})

    def derived_machine(self) -> Machine:
        assert self.tools is not None
        blocks = [block for function in self.functions.values() for block in function.blocks]
        return cpu_model.derive(blocks, self.document.target, self.tools, self._assembly)

    def renamings(self, index: int) -> dict[int, Renaming]:
        """For the blocks that have a value to rename."""
        function = self.functions[index]
        spare = spare_units(function)
        renamings = {place: Renaming(block, spare) for place, block in enumerate(function.blocks)}
        return {place: renaming for place, renaming in renamings.items() if renaming.webs}

    def timed(self, index: int, machine: Machine) -> Function:
        """With a kernel for each block. A node is named by its opcode and its line, as timings go by names."""
        function, nodes = self.document.functions[index], []
        for node, instruction in zip(function.nodes, self.document.instructions(index), strict=True):
            nodes.append(replace(node, name=f"{instruction.opcode}:{instruction.line}"))
        blocks = enumerate(self.functions[index].blocks)
        return replace(
            function, nodes=nodes, kernels={place: kernel_for(block, machine) for place, block in blocks}
        )

    def _contents(self, changes: Reorderings) -> dict[int, BlockContents]:
        by_function: dict[int, dict[int, Reordered]] = defaultdict(dict)
        for (index, place), change in changes.items():
            by_function[index][place] = change
        return {index: function_contents(self.functions[index], own) for index, own in by_function.items()}

    def written(self, changes: Reorderings) -> bytes:
        return rewritten(self.document.file, self._contents(changes))

    def measured(self, changes: Reorderings) -> dict[BlockId, tuple[Fraction, Fraction]]:
        """The cycles of each block before and after, by llvm-mca."""
        assert self.tools is not None
        if not changes:
            return {}
        assembly = self.tools.assembly(self._contents(changes))
        regions: dict[BlockId, tuple[Region, Region]] = {}
        loops, others = list[Region](), list[Region]()
        for key, change in changes.items():
            block = self.block(key)
            regions[key] = (
                _region(block, sorted(change.order), self._assembly),
                _region(block, change.order, assembly),
            )
            (loops if block.is_loop else others).extend(regions[key])
        periods, summaries = self.tools.periods(loops), self.tools.summaries(others)
        # llvm-mca counts the cycle in which the last result is ready too.
        lengths = {region: Fraction(summary["TotalCycles"] - 1) for region, summary in summaries.items()}
        found = {}
        for key, (before, after) in regions.items():
            cycles = periods if self.block(key).is_loop else lengths
            found[key] = cycles[before], cycles[after]
        return found


def _region(block: AllocatedBlock, order: list[int], assembly: Assembly) -> Region:
    running = {op.number: op for op in block.running()}
    ops = [running[number] for number in order if number in running]
    return tuple(line for op in ops for line in cpu_model.text_of(block, op, assembly))
