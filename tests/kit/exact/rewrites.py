"""Random changes of the kinds that passes make, with none of their side conditions. So each is right or wrong by chance.

A rewrite edits a program in place. It raises `Inapplicable`, or leaves the program invalid, if it does not fit.
"""

from tests.kit.exact.generator import some_constant
from tests.kit.exact.program import (
    BOOL,
    BYTE,
    COMPARISONS,
    DECLARATIONS,
    ENTRY,
    EXCEPTION,
    PLAIN_ARITHMETIC,
    POINTER,
    SUBGROUP,
    VOID,
    Instruction,
    is_constant,
)
from tests.kit.exact.values import bits_of, unwrapped

_FIXED = (*DECLARATIONS, "phi", "landingpad")
_TOTAL = PLAIN_ARITHMETIC + COMPARISONS
_SAMPLES, _GUESSES = 12, 40


class Inapplicable(Exception):
    pass


def _one_of(random, options):
    if not options:
        raise Inapplicable
    return random.choice(options)


def _movable(program):
    return [
        instruction
        for body in program.blocks.values()
        for instruction in body[:-1]
        if instruction.op not in _FIXED
    ]


def _values(program):
    """Without the results of invokes, which end their blocks."""
    found = [instruction for body in program.blocks.values() for instruction in body[:-1]]
    return [value for value in found if value.type not in (VOID, EXCEPTION) and value.op not in DECLARATIONS]


def _some_place(random, program):
    label = random.choice(list(program.blocks))
    return label, random.randint(program.first_free(label), len(program.blocks[label]) - 1)


def _insert(program, place, op, type, *args, flags=frozenset()):
    """Gives the name, and the place that follows."""
    (label, index), name = place, program.fresh()
    program.blocks[label].insert(index, Instruction(name, op, type, args, flags=flags))
    return name, (label, index + 1)


class _Use:
    """One operand of one instruction. `place` is where its value is needed."""

    def __init__(self, random, program, is_wanted=lambda operand: True):
        self._program, definitions = program, program.definitions()
        uses = [
            (user, position)
            for user in definitions.values()
            for position, operand in enumerate(user.args)
            if user.op not in ("start", "end", "resume") and is_wanted(operand)
        ]
        self.user, self._position = _one_of(random, uses)
        self.operand = self.user.args[self._position]
        self.value = definitions.get(self.operand)
        self.type = self.value.type if self.value else self.operand.split()[0]
        self.place = program.place(self.user.name)
        if self.user.op == "phi":
            source = self.user.labels[self._position]
            self.place = source, len(program.blocks[source]) - 1

    def set(self, operand):
        args = list(self.user.args)
        args[self._position] = operand
        self._program.put(self.user._replace(args=tuple(args)))


def _some_operand(random, program, place, type):
    """Pointers and parameters that the function does not use yet would only add inputs."""
    used = program.operands()
    values = [
        value for value in program.available(*place) if value.op not in DECLARATIONS or value.name in used
    ]
    options = [value.name for value in values if value.type == type]
    if type != POINTER:
        options.append(some_constant(random, type))
    return _one_of(random, options)


# Instructions


def move(random, program):
    instruction = _one_of(random, _movable(program))
    home, _ = program.place(instruction.name)
    program.remove(instruction.name)
    label, index = _some_place(random, program)
    if label != home and random.random() < 0.3:
        instruction = instruction._replace(flags=frozenset())
    program.blocks[label].insert(index, instruction)


def copy_to_user(random, program):
    movable = {instruction.name for instruction in _movable(program)}
    use = _Use(random, program, movable.__contains__)
    value = use.value
    use.set(_insert(program, use.place, value.op, value.type, *value.args, flags=value.flags)[0])


def delete(random, program):
    used = program.operands()
    program.remove(_one_of(random, [dead for dead in _movable(program) if dead.name not in used]).name)


def merge_with_lookalike(random, program):
    used, values = program.operands(), _values(program)
    pairs = [
        (value, other)
        for value in values
        for other in values
        if value is not other and value.name in used and (value.op, value.type) == (other.op, other.type)
    ]
    alike = [(value, other) for value, other in pairs if sorted(value.args) == sorted(other.args)]
    value, other = _one_of(random, alike if alike and random.random() < 0.8 else pairs)
    program.replace_uses(value.name, other.name)
    program.remove(value.name)


def forward_operand(random, program):
    """A value becomes one of its operands, and a load what some store wrote."""
    value, definitions = _one_of(random, _values(program)), program.definitions()
    options = list(value.args)
    if value.op == "load":
        options = [store.args[1] for store in definitions.values() if store.op == "store"]
    operand = _one_of(random, options)
    type = operand.split()[0] if is_constant(operand) else definitions[operand].type
    if type != value.type:
        raise Inapplicable
    program.replace_uses(value.name, operand)


def replace_operand(random, program):
    use = _Use(random, program)
    if use.type != POINTER and not program.is_shader and random.random() < 0.15:
        use.set(f"{use.type} {random.choice(('undef', 'poison'))}")
    else:
        use.set(_some_operand(random, program, use.place, use.type))


def settle_undef(random, program):
    """Also what is computed from one."""
    open_ = {operand for operand in program.operands() if operand.endswith(("undef", "poison"))}
    open_ |= {value.name for value in _values(program) if not open_.isdisjoint(value.args)}
    use = _Use(random, program, open_.__contains__)
    use.set(_some_operand(random, program, use.place, use.type))


def commute(random, program):
    value = _one_of(random, [value for value in _values(program) if value.op in _TOTAL])
    program.put(value._replace(args=value.args[::-1]))


def toggle_flag(random, program):
    options = [(holder, flag) for holder in program.instructions() for flag in holder.possible_flags()]
    held = [(holder, flag) for holder, flag in options if flag in holder.flags]
    holder, flag = _one_of(random, held if held and random.random() < 0.3 else options)
    program.put(holder._replace(flags=holder.flags ^ {flag}))


def freeze_operand(random, program):
    use = _Use(random, program)
    if use.type == POINTER:
        raise Inapplicable
    use.set(_insert(program, use.place, "freeze", use.type, use.operand)[0])


def mask_operand(random, program):
    """It keeps its value only where some branch goes one way."""
    use = _Use(random, program)
    tests = [end.args[0] for end in program.instructions() if end.op == "br" and end.args]
    arms = random.sample([use.operand, _some_operand(random, program, use.place, use.type)], 2)
    use.set(_insert(program, use.place, "select", use.type, _one_of(random, tests), *arms)[0])


def mask_contribution(random, program):
    """An invocation gives its own operand to a subgroup operation only where some condition is one way."""
    operation = _one_of(random, [value for value in _values(program) if value.op in SUBGROUP])
    place = program.place(operation.name)
    arms = random.sample([operation.args[0], some_constant(random, operation.type)], 2)
    masked, _ = _insert(
        program, place, "select", operation.type, _some_operand(random, program, place, BOOL), *arms
    )
    program.put(operation._replace(args=(masked,)))


def add_claim(random, program):
    place = _some_place(random, program)
    _insert(program, place, "assume", VOID, _some_operand(random, program, place, BOOL))


def recompute(random, program):
    """Another expression that has the same result on some plain numbers, as a peephole's author would check."""
    word, definitions = program.word, program.definitions()
    use = _Use(random, program, lambda operand: operand in definitions and definitions[operand].op in _TOTAL)
    samples = _Samples(random, program)
    wanted = samples.of(use.operand)
    terms = [name for name in samples.known if name != use.operand] + [some_constant(random, word)]
    made = {}
    for _ in range(_GUESSES):
        left = random.choice(terms)
        type = samples.type_of(left)
        right = random.choice([term for term in terms if samples.type_of(term) == type])
        op = random.choice(_TOTAL if type == word else ("and", "or", "xor"))
        guess = Instruction(program.fresh(), op, BOOL if op in COMPARISONS else type, (left, right))
        made[guess.name] = samples.definitions[guess.name] = guess
        if guess.type == use.type and samples.of(guess.name) == wanted and guess.args != use.value.args:
            needed = [made[operand] for operand in dict.fromkeys(guess.args) if operand in made]
            label, index = use.place
            program.blocks[label][index:index] = [*needed, guess]
            use.set(guess.name)
            return
        if left not in made and right not in made:
            terms.append(guess.name)
    raise Inapplicable


class _Samples:
    """The values of expressions, for a few random values of their leaves."""

    def __init__(self, random, program):
        self._random, self.definitions, self.known = random, program.definitions(), {}

    def type_of(self, operand):
        return operand.split()[0] if is_constant(operand) else self.definitions[operand].type

    def of(self, operand):
        if operand not in self.known:
            self.known[operand] = self._computed(operand)
        return self.known[operand]

    def _computed(self, operand):
        value, bits = self.definitions.get(operand), bits_of(self.type_of(operand))
        if value and value.op in _TOTAL:
            operand_bits = bits_of(self.type_of(value.args[0]))
            pairs = zip(*map(self.of, value.args), strict=True)
            return [unwrapped(value.op, operand_bits, pair) % (1 << bits) for pair in pairs]
        if not value and operand[-1].isdigit():
            return [int(operand.split()[1])] * _SAMPLES
        return [self._random.getrandbits(min(bits, 3)) for _ in range(_SAMPLES)]


# Memory


def write_back(random, program):
    place = _some_place(random, program)
    address = _some_operand(random, program, place, POINTER)
    if random.random() < 0.3:
        _insert(program, place, random.choice(("write back bit", "write back pair")), VOID, address)
        return
    byte, place = _insert(program, place, "load", BYTE, address)
    _insert(
        program,
        place if random.random() < 0.7 else _some_place(random, program),
        "store",
        VOID,
        address,
        byte,
    )


def promote(random, program):
    """Keeps one byte in a register. Its stores stay, or else one is made at each return."""
    address = _one_of(
        random, [access.args[0] for access in program.instructions() if access.op in ("load", "store")]
    )
    first, _ = _insert(program, (ENTRY, program.first_free(ENTRY)), "load", BYTE, address)
    _keep_in_register(program, address, first, sinks_stores=random.random() < 0.4)


def remove_local(random, program):
    """As SROA does: its lifetime markers go, and mostly its loads and stores do too."""
    markers = [marker for marker in program.instructions() if marker.op in ("start", "end")]
    kept = _one_of(random, markers) if random.random() < 0.2 else _one_of(random, markers and [None])
    if random.random() < 0.7:
        _keep_in_register(program, "%local", f"{BYTE} {random.choice(('undef', 'undef', 'poison'))}")
        writes = [write for write in program.instructions() if write.op in ("store", "fill")]
        stores = [write for write in writes if write.args[0] == "%local"]
        markers += stores if random.random() < 0.7 else []
    for instruction in markers:
        if instruction != kept:
            program.remove(instruction.name)


def _keep_in_register(program, address, first, sinks_stores=False):
    """`first` is what the byte holds at the entry."""
    phis = {label: program.fresh() for label in program.blocks}
    at_end, loaded, predecessors = {}, {}, program.predecessors()
    for label, body in program.blocks.items():
        current, kept = first if label == ENTRY else phis[label], []
        for instruction in body:
            is_access = instruction.op in ("load", "store", "fill") and instruction.args[0] == address
            if is_access and instruction.op != "load":
                current = instruction.args[1]
            elif is_access and instruction.name != first:
                loaded[instruction.name] = current
                continue
            if sinks_stores and instruction.op == "ret":
                kept.append(Instruction(program.fresh(), "store", VOID, (address, current)))
            if not (sinks_stores and is_access and instruction.op != "load"):
                kept.append(instruction)
        body[:], at_end[label] = kept, current
    for label, sources in predecessors.items():
        if sources:
            args = tuple(at_end[source] for source in sources)
            program.blocks[label].insert(0, Instruction(phis[label], "phi", BYTE, args, tuple(sources)))
    for name, value in reversed(loaded.items()):
        program.replace_uses(name, value)
    program.fold_phis()


# Control flow


def _forks(program):
    return [body[-1] for body in program.blocks.values() if len(body[-1].labels) > 1]


def fold_branch(random, program):
    end = _one_of(random, _forks(program))
    program.keep_one_successor(end, random.choice(end.labels))
    if random.random() < 0.7:
        program.fold_phis()


def invert_branch(random, program):
    end = _one_of(random, [end for end in _forks(program) if end.op == "br"])
    negation, _ = _insert(program, program.place(end.name), "xor", BOOL, end.args[0], "i1 1")
    program.put(end._replace(args=(negation,), labels=end.labels[::-1]))


def _split_edge(random, program):
    """Gives the terminator, and the block that it has put on one of its edges."""
    end = _one_of(random, [end for end in program.instructions() if end.op in ("br", "switch")])
    (label, _), target, between = program.place(end.name), random.choice(end.labels), program.fresh("b")
    program.put(end._replace(labels=tuple(between if old == target else old for old in end.labels)))
    program.blocks[between] = [Instruction(program.fresh(), "br", labels=(target,), flags=end.flags)]
    program.rename_source(target, label, between)
    return end, between


def split_edge(random, program):
    _split_edge(random, program)


def add_test(random, program):
    """An edge gets a branch of its own, often to where its sibling led."""
    end, between = _split_edge(random, program)
    jump, place = program.blocks[between][0], (between, 0)
    siblings = [label for label in end.labels if label not in jump.labels]
    other = random.choice(siblings if siblings and random.random() < 0.8 else list(program.blocks))
    condition = _some_operand(random, program, place, BOOL)
    program.put(jump._replace(args=(condition,), labels=tuple(random.sample([*jump.labels, other], 2))))
    source, _ = program.place(end.name)
    for phi in program.blocks[other]:
        if phi.op == "phi":
            known = dict(zip(phi.labels, phi.args, strict=True))
            value = known.get(source) or _some_operand(random, program, place, phi.type)
            program.put(phi._replace(args=(*phi.args, value), labels=(*phi.labels, between)))


def phi_to_select(random, program):
    phi = _one_of(random, [phi for phi in _values(program) if phi.op == "phi" and len(phi.args) == 2])
    end, (label, _) = (
        _one_of(random, [end for end in _forks(program) if end.op == "br"]),
        program.place(phi.name),
    )
    arms = phi.args[::-1] if end.labels[0] == phi.labels[1] or end.labels[1] == phi.labels[0] else phi.args
    program.remove(phi.name)
    program.blocks[label].insert(
        program.first_free(label), Instruction(phi.name, "select", phi.type, end.args + arms)
    )


def select_to_branch(random, program):
    select = _one_of(random, [select for select in _values(program) if select.op == "select"])
    (label, index), then, join = program.place(select.name), program.fresh("b"), program.fresh("b")
    body = program.blocks[label]
    for successor in body[-1].labels:
        program.rename_source(successor, label, join)
    program.blocks[then] = [Instruction(program.fresh(), "br", labels=(join,))]
    program.blocks[join] = [
        Instruction(select.name, "phi", select.type, select.args[1:], (then, label)),
        *body[index + 1 :],
    ]
    body[index:] = [Instruction(program.fresh(), "br", VOID, select.args[:1], (then, join))]
