"""Lifts a machine function to ir/semantics.py, so that the one prover can judge it.

The cells of the registers are put into SSA form. An instruction is an unknown function of what it reads, told from others
by its opcode and its other operands. For an access that function gives the address, and the memory operand is a claim
about it. So two accesses have the same address only if they are the same instruction on the same values, and a claim of
the later version counts only where the earlier one makes it too. Calls, returns, ordered accesses and whatever has side
effects are events, which keep their order.

The method is that of Tristan and Leroy (POPL 2008), and of Six, Boulmé and Monniaux (OOPSLA 2020).
"""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable
from typing import NamedTuple

from declsched.formats.mir.addresses import addressing, is_x86_load, x86_address, x86_register_form
from declsched.formats.mir.aliasing import Area, MemoryPlace
from declsched.formats.mir.anchors import Anchors
from declsched.formats.mir.cells import EXEC, Cell, Lanes, RegisterView
from declsched.formats.mir.hidden import NEVER_WRITTEN
from declsched.formats.mir.narrowing import bits_copied, bits_kept, reads_at_most
from declsched.formats.mir.pieces import Piece
from declsched.formats.mir.ssa import Renamer
from declsched.formats.mir.steps import (
    MachineStep,
    OperandShape,
    RegisterUse,
    StepDecoder,
    StepKind,
    Unliftable,
)
from declsched.formats.mir.sums import Sums
from declsched.formats.mir.syntax import OperandKind
from declsched.ir import types
from declsched.ir.model import Block, Function, Node, Role, Schedule
from declsched.ir.semantics import (
    NO_CLAIMS,
    Access,
    ModRef,
    Op,
    Operand,
    Operation,
    Semantics,
    Step,
    Trait,
    Version,
    constant,
)
from declsched.ir.types import ANY, BOOL, VOID, Type
from declsched.support.graphs import strong_components

_ADDRESS = types.pointer()
_ORDINARY, _TERMINATOR = Node(""), Node("", role=Role.TERMINATOR)
_STOPS = Trait.HANGS | Trait.EXITS
_PART = "part"
_SYMMETRIC = re.compile(
    r"(?:t2)?(?:ADD|AND|ORR?|[EX]OR|I?MUL|TEST)(?:W|[WX]rr|\d*rr(?:_DB)?)?|MULHU?|F(?:ADD|MUL|EQ)_[SD]"
    r"|V?(?:ADD|MUL|AND|X?OR)[SP][SD](?:Y|Z\d*)?rr"
    r"|V?P(?:ADDU?S?[BWDQ]|AND|X?OR|MUL(?:L[DW]|U?DQ|HU?W)|M(?:AX|IN)[SU][BWD]|CMPEQ[BWDQ])Y?rr"
)
_INDEX, _STRIDES = types.integer(64), (Step(1), Step(0, limit=1))
_ANY_DEF, _ANY_USE = OperandShape("", is_def=True), OperandShape("")
_CALLEE, _FLOAT_STATUS = (MemoryPlace(Area.CALLEE),), (MemoryPlace(Area.FLOAT_STATUS),)


def _opaque(detail: Hashable, *operands: Operand) -> Operation:
    return Operation(Op.OPAQUE, ANY, operands, detail)


# Whatever an undefined register holds. Both versions may take it to be one value, as neither can rely on it.
_GARBAGE = _opaque("undefined")
_REFINABLE = Operation(Op.UNDEFINED, ANY)


class Clobbered(NamedTuple):
    call: int


Content = Operand | Clobbered


class Leeway(NamedTuple):
    """What the two versions of a function show that the pass may have done."""

    refinable: Collection[tuple[str, int]]  # the opcodes and operands at which it has dropped an `undef`
    # The opcodes of which it has made one instruction stand for several, with the flags that it has not spread.
    # CSE keeps the `nsw` of the first, which changes nothing that the hardware does.
    shared_flags: Collection[tuple[str, str]]
    minds_exceptions: bool  # the flags of floating-point exceptions can be observed
    # False once the graphs are unfolded. A loop may then begin elsewhere, and one trip span two of the IR's.
    keeps_trips: bool = True


class Lifted(NamedTuple):
    version: Version
    origins: list[int | None]  # for each of its nodes, that of the document

    def is_same_as(self, other: Lifted) -> bool:
        (before, one, _), (after, theirs, _) = self.version, other.version
        return (before.blocks, before.schedule, one) == (after.blocks, after.schedule, theirs)


def written_cells(step: MachineStep, decoder: StepDecoder) -> list[Cell]:
    cells: list[Cell] = list(step.clobbers)
    for view in step.hidden_defs:
        cells += view.cells
    for operand, view, _ in step.defs:
        is_whole = operand.is_virtual and "undef" in operand.flags
        cells += decoder.virtual.view(operand.name).cells if is_whole else view.cells
    return cells


class Lifter(Renamer[Content]):
    def __init__(self, decoder: StepDecoder, pieces: list[Piece], leeway: Leeway) -> None:
        self._pieces, self._succs = pieces, [[succ.number for succ in piece.succs] for piece in pieces]
        super().__init__(self._succs)
        self._decoder, self._setting, self._leeway = decoder, decoder.setting, leeway
        self._sums = Sums(decoder.setting.target.name)
        self._anchors = Anchors(decoder.setting.target)
        self._operations: list[Operation] = []
        self._nodes: list[Node] = []
        self._origins: list[int | None] = []
        self._listed_phis: list[list[int]] = [[] for _ in self._pieces]
        self._made_phis: list[list[tuple[Hashable, int]]] = [[] for _ in self._pieces]
        self._bodies: list[list[int]] = [[] for _ in self._pieces]
        # Of each copy of a vector to a float: its source, which serves as well for whatever reads only so many bits.
        self._narrowed: dict[int, tuple[Operand, int]] = {}
        self._exec = self._setting.cells.view(EXEC)

    def lifted(self, signature: Hashable) -> Lifted:
        for piece in self._pieces:
            for step in (*piece.phis, *piece.steps):
                for cell in written_cells(step, self._decoder):
                    self.writers[cell].add(piece.number)
        parted = self._where_lanes_have_parted()
        for cell in self._exec.cells:
            self.writers[cell] |= parted
        for number in self.tree.preorder:
            if number in parted:
                self._write(
                    number, self._exec, self._add(number, _opaque("parted", self._read(number, self._exec)))
                )
            self._lift(self._pieces[number])
        for piece in self._pieces:
            for step, node in zip(piece.phis, self._listed_phis[piece.number], strict=True):
                self._close(node, piece.number, self._incoming(piece, step))
        for number, cell, phi in self.open_phis():
            assert isinstance(phi, int)
            self._close(phi, number, [self._content(pred, cell) for pred in self.preds[number]])
        order = []
        for listed, made, body in zip(self._listed_phis, self._made_phis, self._bodies, strict=True):
            order.append([*listed, *(node for _, node in sorted(made)), *body])
        blocks = [Block("", tuple(succs)) for succs in self._succs]
        function = Function(self._decoder.function.name, blocks, self._nodes, Schedule(order, []))
        return Lifted(Version(function, Semantics(self._operations, signature)), self._origins)

    def _where_lanes_have_parted(self) -> set[int]:
        """After a loop that changes $exec, a vector register holds results of several trips, one for each lane.

        So each branch of such a loop counts as a change of $exec, which no vector instruction can be moved past.
        """
        writers = {piece for cell in self._exec.cells for piece in self.writers[cell]}
        parted = set[int]()
        for part in strong_components(range(len(self._succs)), self._succs.__getitem__) if writers else ():
            is_loop = len(part) > 1 or part[0] in self._succs[part[0]]
            if is_loop and not writers.isdisjoint(part):
                parted.update(
                    succ for piece in part if len(self._succs[piece]) > 1 for succ in self._succs[piece]
                )
        return parted

    # ---- Nodes ----

    def _new_node(self, operation: Operation, node: Node, origin: int | None) -> int:
        self._operations.append(operation)
        self._nodes.append(node)
        self._origins.append(origin)
        return len(self._operations) - 1

    def _add(
        self, piece: int, operation: Operation, step: MachineStep | None = None, node: Node = _ORDINARY
    ) -> int:
        self._bodies[piece].append(self._new_node(operation, node, step.node if step else None))
        return len(self._operations) - 1

    def new_phi(self, piece: int, cell: Cell) -> int:
        """Its name and its place help the prover to guess which phi of the other version it stands for."""
        name = f"cell {cell}"
        node = self._new_node(Operation(Op.PHI, ANY), Node(name), None)
        self._made_phis[piece].append(((len(name), name), node))
        return node

    def _close(self, phi: int, piece: int, values: list[Operand]) -> None:
        self._operations[phi] = Operation(Op.PHI, ANY, tuple(values), tuple(self.preds[piece]))

    def _incoming(self, piece: Piece, phi: MachineStep) -> list[Operand]:
        sources: dict[int | None, RegisterUse] = {}
        for block, use in zip(phi.instruction.values(OperandKind.BLOCK), phi.uses, strict=False):
            if sources.setdefault(block, use).operand.name != use.operand.name:
                raise Unliftable("{node} lists two values for one block", phi.node)
        values, function, target = [], self._decoder.function, self._setting.target
        for pred in self.preds[piece.number]:
            source = sources.get(self._pieces[pred].block)
            if source is None or len(phi.instruction.operands) != 1 + 2 * len(phi.uses):
                raise Unliftable("{node} lacks a value for a predecessor", phi.node)
            value = self._use(pred, phi, source)
            if source.operand.subregister:
                value = _opaque(source.operand.subregister, value)
            elif phi.defs and (bits := bits_kept(phi.defs[0].operand, source.operand, function, target)):
                value = _opaque(("low bits", bits), value)
            values.append(value)
        return values

    # ---- Registers ----

    def at_entry(self, cell: Cell) -> Operand:
        return _GARBAGE if isinstance(cell, Lanes) else _opaque(("at the entry", cell))

    def _content(self, piece: int, cell: Cell) -> Operand:
        content = self.value(piece, cell)
        return _opaque(("after a call", cell), content.call) if isinstance(content, Clobbered) else content

    def _read(self, piece: int, view: RegisterView) -> Operand:
        """A cell of a virtual register holds the whole result that was written to it, and a physical one its part."""
        if len(view.cells) == 1:
            return self._content(piece, view.cells[0])
        contents = [self._content(piece, cell) for cell in view.cells]
        wholes = list(map(_whole_of, contents, view.positions)) if view.is_physical else contents
        if wholes and wholes[0] is not None and wholes.count(wholes[0]) == len(wholes):
            return wholes[0]
        return _opaque(("joined", view.positions), *contents)

    def _use(self, piece: int, step: MachineStep, use: RegisterUse) -> Operand:
        if use.is_undef:
            return _REFINABLE if (step.instruction.opcode, use.place) in self._leeway.refinable else _GARBAGE
        if not use.view.cells:
            return _opaque(use.operand.name)
        value = self._read(piece, use.view)
        if isinstance(value, int) and value in self._narrowed:
            source, bits = self._narrowed[value]
            if reads_at_most(bits, step, use, self._setting.target):
                return source
        return value

    def _write(self, piece: int, view: RegisterView, value: Operand) -> None:
        written = self.written[piece]
        if view.is_physical and len(view.cells) > 1:
            for cell, position in zip(view.cells, view.positions, strict=True):
                written[cell] = _opaque((_PART, position), value)
        else:
            written.update(dict.fromkeys(view.cells, value))

    def _define(self, piece: int, step: MachineStep, result: Operand) -> None:
        if step.clobbers:
            assert isinstance(result, int)
            self.written[piece].update(dict.fromkeys(step.clobbers, Clobbered(result)))
        values = [_opaque(("result", rank), result) if rank else result for rank in range(len(step.defs))]
        virtual = self._decoder.virtual
        for (operand, _, _), value in zip(step.defs, values, strict=True):
            if operand.is_virtual and "undef" in operand.flags:
                # Code may rely on what a write of the low half does to the bits that no lane stands for.
                for cell in virtual.view(operand.name).cells:
                    self.written[piece][cell] = value if virtual.is_unnamed(cell) else _GARBAGE
        for definition, value in zip(step.defs, values, strict=True):
            self._write(piece, definition.view, value)
        for rank, view in enumerate(step.hidden_defs):
            self._write(piece, view, _opaque(("hidden result", rank), result))

    # ---- Instructions ----

    def _lift(self, piece: Piece) -> None:
        number = piece.number
        for phi in piece.phis:
            name = phi.defs[0].operand.name if phi.defs else ""
            self._listed_phis[number].append(self._new_node(Operation(Op.PHI, ANY), Node(name), phi.node))
            self._define(number, phi, self._listed_phis[number][-1])
        result: Operand = _GARBAGE
        for step in piece.steps:
            result = self._result(number, step)
            self._define(number, step, result)
        self._end(piece, result)

    def _end(self, piece: Piece, result: Operand) -> None:
        """`result` is that of its last step."""
        if len(piece.succs) == 2:
            test = Operation(Op.OPAQUE, BOOL, (result,), piece.choice)
            self._add(piece.number, Operation(Op.BRANCH, VOID, (test,)), piece.steps[-1])
        elif len(piece.succs) > 2:
            self._add(piece.number, _opaque(piece.choice, result), piece.steps[-1], _TERMINATOR)

    def _result(self, piece: int, step: MachineStep) -> Operand:
        inputs = [self._use(piece, step, use) for use in (*step.uses, *step.kept)]
        inputs += [self._read(piece, view) for view in step.hidden_uses]
        if step.action is StepKind.COPIES and not step.context:
            (source,) = inputs
            is_compound = isinstance(source, Operation) and bool(
                source.operands
            )  # copies would nest it ever deeper
            return self._add(piece, Operation(Op.COPY, ANY, (source,)), step) if is_compound else source
        if step.instruction.opcode == "IMPLICIT_DEF" and len(step.defs) == 1:
            return _GARBAGE
        result: Operand
        opcode, shared = step.instruction.opcode, self._leeway.shared_flags
        flags = frozenset(flag for flag in step.instruction.flags if (opcode, flag) not in shared)
        operation = Operation(Op.OPAQUE, ANY, tuple(inputs), step.detail, flags)
        if step.action is StepKind.EVENT or step.action is StepKind.TRAPS:
            return self._add(piece, self._event(step, operation), step)
        values = {use.place: value for use, value in zip(step.uses, inputs, strict=False)}
        if step.action is StepKind.COMPUTES or step.action is StepKind.COPIES:
            result = self._add(piece, _in_any_order(operation) if _is_symmetric(step) else operation, step)
            if bits := bits_copied(step, self._decoder.function, self._setting.target):
                self._narrowed[result] = inputs[0], bits
            self._sums.note(step, values, result)
            self._anchors.note(step, values, result)
        elif step.action is StepKind.READS_CONSTANT or step.action is StepKind.READS_INVARIANT:
            result = self._invariant_read(piece, step, operation, values)
            if step.action is StepKind.READS_CONSTANT:
                self._anchors.note(step, values, result)
        else:
            result = self._access(piece, step, operation, values)
        # The flags are sticky, so to raise one is like a store that commutes with all but events.
        if step.may_raise and self._leeway.minds_exceptions:
            status = self._add(piece, Operation(Op.OPAQUE, _ADDRESS, (result,), "raises"), step)
            self._add(
                piece,
                Operation(Op.STORE, _ADDRESS, (status, status), access=self._within(_FLOAT_STATUS)),
                step,
            )
        return result

    def _within(self, places: tuple[MemoryPlace, ...]) -> Access:
        if not places:
            return Access()
        return Access(extent=self._setting.aliasing.extent(places, self._leeway.keeps_trips))

    def _invariant_read(
        self, piece: int, step: MachineStep, operation: Operation, values: dict[int, Operand]
    ) -> int:
        """On x86, a folded load is lifted as the two instructions that LICM may split it into."""
        is_safe = step.action is StepKind.READS_CONSTANT and self._anchors.has_safe_address(step, values)
        traits = Trait.NONE if is_safe else Trait.TRAPS
        claims = frozenset[Hashable](("reads", place) for place in step.places)
        read, target = operation._replace(ub_attributes=claims, traits=traits), self._setting.target
        if target.name != "x86_64":  # sinking may fold arithmetic into its address
            pointer = self._add(piece, self._address(step, operation, values)[0], step)
            return self._add(piece, read._replace(operands=(pointer,), detail="invariant"), step)
        address = x86_address(target, step.instruction.opcode)
        is_virtual = all(use.operand.is_virtual or use.operand.name in target.status for use in step.defs)
        if not address or not is_virtual or len(step.places) != 1 or step.hidden_uses:
            return self._add(piece, read, step)
        plain = x86_register_form(target, step.instruction.opcode)
        is_load = (
            is_x86_load(step, target) and step.shapes[: address.start] == [_ANY_DEF] and not step.context
        )
        if plain is None and not (is_load and len(step.shapes) == address.stop):
            return self._add(piece, read, step)
        operands = tuple(value for place, value in values.items() if place in address)
        detail = "bytes", step.places[0].size, tuple(step.shapes[address.start : address.stop])
        loaded = self._add(
            piece, read._replace(operands=operands, detail=detail, poison_flags=NO_CLAIMS), step
        )
        if plain is None:
            return loaded
        rest = {place: value for place, value in values.items() if place not in address} | {
            address.start: loaded
        }
        shapes = (*step.shapes[: address.start], _ANY_USE, *step.shapes[address.stop :])
        operands = tuple(rest[place] for place in sorted(rest))
        split = operation._replace(operands=operands, detail=(plain, shapes, tuple(step.context)))
        has_two_sources = sorted(rest)[:2] == [address.start - 1, address.start]
        if _SYMMETRIC.fullmatch(plain) and has_two_sources and shapes[address.start - 1] == _ANY_USE:
            split = _in_any_order(split)  # as the register form is lifted
        return self._add(piece, split, step)

    def _address(
        self, step: MachineStep, operation: Operation, values: dict[int, Operand]
    ) -> tuple[Operation, Type]:
        """With the type of the bytes there. Where its form is known, it is a base and an offset.

        All else that the instruction depends on is then an index with a stride of 0. It leaves the bytes where they are,
        and keeps the address apart from that of any other instruction.
        """
        form = addressing(step, self._setting.target)
        if form is None:
            return operation._replace(type=_ADDRESS), ANY
        base, offset = self._sums.base(form, step, values)
        shapes = tuple(shape for place, shape in enumerate(step.shapes) if place not in form.used_up)
        others = [value for place, value in values.items() if place not in form.used_up]
        others += operation.operands[len(values) :]
        detail = form.name, shapes, tuple(step.context)
        rest = operation._replace(type=_INDEX, operands=tuple(others), detail=detail)
        address = Operation(Op.OFFSET, _ADDRESS, (base, constant(_INDEX, offset), rest), _STRIDES)
        return address, types.opaque("bytes", form.size)

    def _access(
        self, piece: int, step: MachineStep, operation: Operation, values: dict[int, Operand]
    ) -> Operand:
        """The address is a function of the stored value too."""
        pointer, kind = self._address(step, operation, values)
        address = result = self._add(piece, pointer, step)
        access = self._within(step.places)
        if step.action is not StepKind.STORES:
            result = self._add(piece, Operation(Op.LOAD, kind, (address,), access=access), step)
        if step.action is not StepKind.LOADS:
            stored = Operation(Op.OPAQUE, kind, (result,), "stored")
            self._add(piece, Operation(Op.STORE, kind, (address, stored), access=access), step)
        return (
            self._add(piece, _opaque("accessed", result), step) if step.defs else _opaque("accessed", result)
        )

    def _event(self, step: MachineStep, operation: Operation) -> Operation:
        detail = operation.detail, operation.poison_flags, frozenset(step.places)
        event = Operation(Op.OPAQUE, ANY, operation.operands, detail, traits=_STOPS, reads=ModRef.ALL)
        if step.action is StepKind.TRAPS:
            return event._replace(writes=ModRef.HIDDEN)
        instruction = step.instruction
        # A call without a mask keeps to no convention. Code that was outlined works on its caller's frame.
        has_convention = "call" in step.flags and bool(instruction.values(OperandKind.MASK))
        adjusts_stack = instruction.opcode in self._setting.target.call_frame
        is_call = has_convention or adjusts_stack
        sees_frame = bool(step.places or instruction.values(OperandKind.STACK)) or "return" in step.flags
        spares_spills = is_call and not sees_frame and not self._decoder.function.has("exposesReturnsTwice")
        access = self._within(_CALLEE if spares_spills else ())
        traits = Trait.FREES if adjusts_stack else _STOPS | Trait.FREES
        return event._replace(traits=traits, writes=ModRef.ALL, access=access)


class PieceLifter(Lifter):
    """Lifts one piece as a function of its own. It takes all cells, and ends in an event that sees memory and `results`."""

    def __init__(self, decoder: StepDecoder, piece: Piece, leeway: Leeway, results: list[Cell]) -> None:
        super().__init__(decoder, [Piece(piece.block, piece.steps, number=0)], leeway)
        self._results, self._branches = results, len(piece.succs) > 1

    def at_entry(self, cell: Cell) -> Operand:
        return _GARBAGE if cell in NEVER_WRITTEN.cells else _opaque(("at the entry", cell))

    def _end(self, piece: Piece, result: Operand) -> None:
        seen = [self._content(piece.number, cell) for cell in self._results]
        if self._branches:
            seen.append(result)
        end = Operation(
            Op.OPAQUE, ANY, tuple(seen), "end", traits=_STOPS, reads=ModRef.ALL, writes=ModRef.ALL
        )
        self._add(piece.number, end)


def _is_symmetric(step: MachineStep) -> bool:
    """CSE may exchange its two operands. LLVM's own flag for that also covers opcodes that change in the process."""
    if not _SYMMETRIC.fullmatch(step.instruction.opcode) or len(step.uses) < 2:
        return False
    left, right, *others = step.uses
    return (
        all(use.operand.is_implicit for use in others)
        and left.operand.is_virtual
        and right.operand.is_virtual
        and step.shapes[left.place] == step.shapes[right.place]
    )


def _in_any_order(operation: Operation) -> Operation:
    """All that the prover knows of FADD is that it commutes."""
    left, right, *hidden = operation.operands
    return operation._replace(operands=(Operation(Op.FADD, ANY, (left, right)), *hidden))


def _whole_of(content: Operand, position: Hashable) -> Operand | None:
    """The result of which a cell holds the part at that position, if it does."""
    if isinstance(content, Operation) and content.detail == (_PART, position):
        return content.operands[0]
    return None
