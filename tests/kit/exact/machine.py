"""Runs an LLVM function once. Whatever is open, it asks of two lists of choices.

The *inputs* are the same for both versions: arguments, memory, and what each call does. The *picks* are a version's
own: what each `freeze` gives. An input is `Unread` until an instruction looks at it, so that one run stands for all
values of what it only copies.

| Callee | What it may do |
|---|---|
| `unknown`, `take` | Anything: see and overwrite shared memory, free it, synchronise, throw, never return |
| `output` | Show its argument. It returns, and touches no memory of the program |
| `pure` | Compute any function of its argument, or be undefined for it |
"""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from tests.kit.exact.program import BOOL, BYTE, ENTRY, EXTREMES, TAGS, is_constant
from tests.kit.exact.values import (
    OPERATIONS,
    POISON,
    UndefinedBehaviour,
    bits_of,
    computed,
    constant,
    exactly,
    numbers,
    the_number,
    undef,
    within_range,
)

# The bytes of memory. %p leads into FIRST, and %q into SECOND unless the two overlap. Either may lead to @g.
FIRST, SECOND, GLOBAL, LOCAL = range(5), range(5, 8), range(8, 10), range(12, 14)
_MEMORY_SIZE = 15
_VALID = frozenset((*FIRST, *SECOND, *GLOBAL, *LOCAL))
_P = FIRST[1]
_BYTES = (*map(exactly, (0, 1, 2, 3, 5, 6)), undef(BYTE), POISON)  # 5 and 6 stand for those above 3
_MOST_CALLS, _MOST_PICKS, _MOST_BLOCKS = 6, 3, 300


class Ending(Enum):
    RETURNS = auto()
    THROWS = auto()
    STOPS = auto()  # in a call that never returns
    HANGS = auto()
    UNDEFINED = auto()
    OPEN = auto()  # the run went past a bound, or the LangRef does not say what happens


_CALL_ENDINGS = (Ending.RETURNS, Ending.THROWS, Ending.STOPS)
_FORBIDDEN_BY = {Ending.RETURNS: "noreturn", Ending.THROWS: "nounwind", Ending.STOPS: "willreturn"}


class Choices:
    """Goes through all answers to some questions, depth first. A question exists from when it is first asked."""

    def __init__(self):
        self.answers, self._others = {}, {}

    def ask(self, question, options):
        if question not in self.answers:
            self.answers[question], self._others[question] = options[0], iter(options[1:])
        return self.answers[question]

    def advance(self):
        """False once all combinations have been seen."""
        while self.answers:
            question, _ = self.answers.popitem()
            for answer in self._others[question]:
                self.answers[question] = answer
                return True
        return False


class Unread(NamedTuple):
    question: str
    options: tuple[int, ...]


class Observation(NamedTuple):
    """What a callee, or at the end the caller, can see."""

    viewer: str
    values: tuple[int | Unread, ...]


class Touch(NamedTuple):
    address: int
    is_store: bool
    era: (
        int | None
    )  # the number of calls so far that may free or synchronise. None if no callee knows the address


class Behaviour(NamedTuple):
    ending: Ending
    observations: list[Observation]
    touches: set[Touch]
    rights: set[Touch]  # those, and what else it could have touched


class _Ended(Exception):
    """Its argument is the Ending."""


@cache
def _options(type, is_defined=False):
    defined = tuple(map(exactly, range(1 << bits_of(type))))
    return defined if is_defined else (*defined, undef(type), POISON)


@cache
def _memory_in(era):
    return tuple(Unread(f"byte {address} in era {era}", _BYTES) for address in range(_MEMORY_SIZE))


class Caller:
    """The arguments that the source admits."""

    def __init__(self, source, target):
        declared = source.definitions()
        self.arguments = {}
        for name, parameter in declared.items():
            if parameter.op == "parameter" and parameter.type in (BOOL, source.word):
                self.arguments[name] = Unread(name, _options(parameter.type, "noundef" in parameter.flags))
        is_dereferenceable, is_noalias = (bool(declared[name].flags) for name in ("%p", "%q"))
        used = source.operands() | target.operands()
        in_global = list(GLOBAL) if "@g" in used else []
        overlapping = [_P, _P + 1, _P - 1] if "%p" in used else []
        p_options = [_P, *(in_global[:1] if is_dereferenceable else in_global)]
        q_options = [SECOND[0]] if is_noalias else [SECOND[0], *overlapping, *in_global]
        self.arguments["%p"] = Unread("%p", tuple(map(exactly, p_options)))
        self.arguments["%q"] = Unread("%q", tuple(map(exactly, q_options)))
        self.defined = {name for name in self.arguments if "noundef" in declared[name].flags}
        self.private = frozenset((*LOCAL, *SECOND) if is_noalias else LOCAL)
        # `dereferenceable` holds for the whole call, as LLVM's own analyses have it.
        self.readable = {*GLOBAL, *LOCAL, *((_P, _P + 1) if is_dereferenceable else ())}


class Machine:
    def __init__(self, program, caller, inputs):
        self._program, self._caller, self._inputs = program, caller, inputs
        instructions = program.instructions()
        self._flags = instructions[0].flags
        self._types = {instruction.name: instruction.type for instruction in instructions}
        self._initial = {"@g": exactly(GLOBAL[0]), "%local": exactly(LOCAL[0]), **caller.arguments}
        for operand in filter(is_constant, program.operands()):
            self._types[operand], self._initial[operand] = operand.split()[0], constant(operand)
        self._is_born_dead = any(instruction.op == "start" for instruction in instructions)
        self._phis, self._steps = {}, {}
        for label, body in program.blocks.items():
            self._phis[label] = [phi for phi in body if phi.op == "phi"]
            self._steps[label] = [(_STEPS[step.op], step) for step in body if self._needs_running(step)]

    def _needs_running(self, instruction):
        if instruction.op != "parameter":
            return instruction.op in _STEPS
        is_checked_by_caller = instruction.flags == {"noundef"} and instruction.name in self._caller.defined
        return bool(instruction.possible_flags() and instruction.flags) and not is_checked_by_caller

    def behaviours(self):
        """All of them, on the present inputs."""
        self._picks = Choices()
        found = [self._behaviour()]
        while self._picks.advance():
            found.append(self._behaviour())
        return found

    def _behaviour(self):
        self._values, self._memory = self._initial.copy(), list(_memory_in(0))
        self._observations, self._touches, self._owned, self._tagged = [], set(), set(), set()
        self._private, self._era, self._pick_count = self._caller.private, 0, 0
        self._set_local(is_alive=not self._is_born_dead)
        try:
            ending = self._run()
        except UndefinedBehaviour:
            ending = Ending.UNDEFINED
        except _Ended as ended:
            (ending,) = ended.args
        return Behaviour(ending, self._observations, self._touches, self._touches | self._owned)

    def _run(self):
        values, path, seen = self._values, [], {}
        self._next = ENTRY
        while len(path) < _MOST_BLOCKS:
            label = self._next
            if phis := self._phis[label]:
                values.update([(phi.name, values[phi.args[phi.labels.index(path[-1])]]) for phi in phis])
            if label in path:
                state = (
                    label,
                    len(self._observations),
                    self._pick_count,
                    self._is_alive,
                    *values.values(),
                    *self._memory,
                )
                if seen.setdefault(state, len(path)) < len(path):
                    return self._ending_of_cycle(path[seen[state] :])
            path.append(label)
            for step, instruction in self._steps[label]:
                values[instruction.name] = step(self, instruction)
        return Ending.OPEN

    def _ending_of_cycle(self, cycle):
        """The run goes through these blocks for ever, and nobody sees it do anything."""
        if "mustprogress" in self._flags:
            return Ending.UNDEFINED
        program = self._program
        dominators, predecessors = program.dominators(), program.predecessors()
        marked = {label for label, body in program.blocks.items() if "mustprogress" in body[-1].flags}
        for header in dominators[cycle[0]]:
            latches = [label for label in predecessors[header] if header in dominators[label]]
            body = [header, *latches]
            for label in body:
                if label != header:
                    body += [source for source in predecessors[label] if source not in body]
            if latches and marked.issuperset(latches) and set(body).issuperset(cycle):
                return Ending.UNDEFINED
        # The LangRef is silent on a loop that has the mark on some latches only, if the run takes no other.
        top = min(cycle, key=lambda label: len(dominators[label]))
        taken = {cycle[index - 1] for index, label in enumerate(cycle) if label == top}
        return Ending.OPEN if taken <= marked else Ending.HANGS

    def _read(self, value):
        return value if type(value) is int else self._inputs.ask(*value)

    def _operand(self, instruction, position=0):
        return self._read(self._values[instruction.args[position]])

    def _claimed(self, value, flags, prefix=""):
        """Under the attributes of a result, or with the prefix "argument " under those of the first argument."""
        if flags and f"{prefix}range" in flags:
            value = within_range(self._read(value))
        if flags and f"{prefix}noundef" in flags:
            the_number(self._read(value))
        return value

    def _argument(self, call):
        return self._claimed(self._values[call.args[0]], call.flags, "argument ")

    # Values

    def _parameter(self, parameter):
        return self._claimed(self._values[parameter.name], parameter.flags)

    def _arithmetic(self, instruction):
        operands = [self._read(self._values[operand]) for operand in instruction.args]
        return computed(
            instruction.op, instruction.flags, self._types[instruction.args[0]], instruction.type, *operands
        )

    def _extreme(self, call):
        operands = self._read(self._argument(call)), self._operand(call, 1)
        return self._claimed(computed(call.op, frozenset(), call.type, call.type, *operands), call.flags)

    def _select(self, select):
        condition = self._operand(select)
        if condition == POISON:
            return POISON
        if condition == undef(BOOL):
            return self._operand(select, 1) | self._operand(select, 2)
        return self._values[select.args[1 if the_number(condition) else 2]]

    def _freeze(self, freeze):
        value = self._operand(freeze)
        options = numbers(undef(freeze.type) if value == POISON else value)
        if len(options) == 1:
            return value
        self._pick_count += 1
        if self._pick_count > _MOST_PICKS:
            raise _Ended(Ending.OPEN)
        return exactly(self._picks.ask(self._pick_count, options))

    def _assume(self, call):
        if not the_number(self._operand(call)):
            raise UndefinedBehaviour

    # Memory

    def _gep(self, gep):
        base, index = self._operand(gep), self._operand(gep, 1)
        return POISON if index == POISON else sum(base << offset for offset in numbers(index))

    def _access(self, access, is_store, offset=0):
        address = the_number(self._operand(access)) + offset
        if address not in _VALID or (is_store and address in LOCAL and not self._is_alive):
            raise UndefinedBehaviour
        # As in LLVM's alias analysis, the order of two accesses with unrelated tags does not matter.
        for tag in access.flags.intersection(TAGS):
            other = TAGS[1 - TAGS.index(tag)]
            if (address, other, True) in self._tagged or (
                is_store and (address, other, False) in self._tagged
            ):
                raise UndefinedBehaviour
            self._tagged.add((address, tag, is_store))
        is_private = address in self._private
        if not (is_private and address in LOCAL):
            self._touches.add(Touch(address, is_store, None if is_private else self._era))
        return address

    def _load(self, load):
        return self._claimed(self._memory[self._access(load, is_store=False)], load.flags)

    def _store(self, store):
        self._memory[self._access(store, is_store=True)] = self._values[store.args[1]]

    def _write_back_bit(self, instruction):
        """A load of an `i1` that was not stored as one is undefined, and so are the other bits after a store."""
        address = self._access(instruction, is_store=True)
        self._memory[address] = self._read(self._memory[address]) | undef(BYTE)

    def _write_back_pair(self, instruction):
        """An `i16` is poison if either byte is."""
        addresses = [self._access(instruction, True, offset) for offset in (0, 1)]
        if POISON in [self._read(self._memory[address]) for address in addresses]:
            for address in addresses:
                self._memory[address] = POISON

    def _set_local(self, is_alive):
        self._is_alive = is_alive
        for address in LOCAL:
            self._memory[address] = undef(BYTE) if is_alive else POISON

    def _lifetime(self, marker):
        self._set_local(is_alive=marker.op == "start")
        self._own_local()

    def _own_local(self):
        """Where its life begins or ends, no other thread may be using it."""
        self._owned.update(Touch(address, True, self._era) for address in LOCAL)

    # Calls

    def _observe(self, viewer, *values):
        if len(self._observations) > _MOST_CALLS:
            raise _Ended(Ending.OPEN)
        self._observations.append(Observation(viewer, values))

    def _output(self, call):
        self._observe(call.op, self._argument(call))

    def _pure(self, call):
        argument, result = self._read(self._argument(call)), 0
        if argument == POISON:
            raise _Ended(Ending.OPEN)  # that depends on whether the callee looks at it
        for number in numbers(argument):
            value = self._inputs.ask(f"pure({number})", (*_options(call.type), None))
            if value is None:
                raise UndefinedBehaviour
            result |= value
        return self._claimed(result, call.flags)

    def _take(self, call):
        address = the_number(self._operand(call))
        for known in (LOCAL, SECOND):
            if address in known:
                self._private = self._private.difference(known)
        self._call(call, exactly(address))

    def _unknown(self, call):
        if not self._call(call, self._argument(call)):
            return None
        return self._claimed(Unread(f"result of call {self._era}", _options(call.type)), call.flags)

    def _call(self, call, argument):
        """Whether it returns. If not, it has thrown to a landing pad."""
        shared = [address for address in range(_MEMORY_SIZE) if address not in self._private]
        self._observe(call.op, argument, *[self._memory[address] for address in shared])
        if LOCAL[0] in shared and not self._is_alive:
            raise _Ended(Ending.OPEN)  # the callee may not touch it here, though in the other version it may
        self._era += 1
        written = _memory_in(self._era)
        for address in shared:
            self._memory[address] = written[address]
        ending = self._inputs.ask(f"call {self._era}", _CALL_ENDINGS)
        if _FORBIDDEN_BY[ending] in call.flags:
            raise UndefinedBehaviour
        if ending is Ending.STOPS:
            raise _Ended(ending)
        if call.labels:
            self._next = call.labels[ending is Ending.THROWS]
        elif ending is Ending.THROWS:
            self._leave(ending, self._exception(call))
        return ending is Ending.RETURNS

    def _exception(self, _):
        return exactly(self._era)

    # Terminators

    def _branch(self, branch):
        self._next = branch.labels[1 - the_number(self._operand(branch)) if branch.args else 0]

    def _switch(self, switch):
        """The successors are the default, and then those for 0, 1 and so on."""
        case = the_number(self._operand(switch)) + 1
        self._next = switch.labels[case if case < len(switch.labels) else 0]

    def _leave(self, ending, value):
        self._own_local()
        self._observations.append(Observation("caller", (value, *self._memory[: GLOBAL.stop])))
        raise _Ended(ending)

    def _return(self, instruction):
        self._leave(Ending.RETURNS, self._claimed(self._values[instruction.args[0]], self._flags))

    def _resume(self, instruction):
        self._leave(Ending.THROWS, self._operand(instruction))

    def _unreachable(self, _):
        raise UndefinedBehaviour


_STEPS = {
    **dict.fromkeys(OPERATIONS, Machine._arithmetic),
    **dict.fromkeys(EXTREMES, Machine._extreme),
    "parameter": Machine._parameter,
    "select": Machine._select,
    "freeze": Machine._freeze,
    "assume": Machine._assume,
    "gep": Machine._gep,
    "load": Machine._load,
    "store": Machine._store,
    "fill": Machine._store,  # a memset of one byte
    "write back bit": Machine._write_back_bit,
    "write back pair": Machine._write_back_pair,
    "start": Machine._lifetime,
    "end": Machine._lifetime,
    "output": Machine._output,
    "pure": Machine._pure,
    "take": Machine._take,
    "unknown": Machine._unknown,
    "landingpad": Machine._exception,
    "br": Machine._branch,
    "switch": Machine._switch,
    "ret": Machine._return,
    "resume": Machine._resume,
    "unreachable": Machine._unreachable,
}
