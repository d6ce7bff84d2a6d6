"""Random functions.

Each has only a few kinds of statement and of flag, chosen anew, so that those meet often in few instructions (Groce
et al., "Swarm Testing", 2012). A prover's shortcuts take things for the same that look alike, so some instructions
get a near copy.
"""

from tests.kit.exact.program import (
    BOOL,
    BYTE,
    COMPARISONS,
    DECLARATIONS,
    DIVISIONS,
    ENTRY,
    EXCEPTION,
    EXTREMES,
    PLAIN_ARITHMETIC,
    POINTER,
    SHADER_WORD,
    SHIFTS,
    TAGS,
    VOID,
    Instruction,
    Program,
)

_DEEPEST = 2
_LOGIC = ("and", "or", "xor")
_ADDRESSED = (["%p"], ["%p", "%q"], ["%p", "%q"], ["%p", "@g"], ["%p", "%local"], ["%local"], ["@g"])


def some_constant(random, type):
    return f"{type} {random.randrange(2 if type == BOOL else 4)}"


def generate(random, is_shader=False):
    while True:
        program = _Builder(random, is_shader).build()
        if program.is_valid():  # a near copy of a phi may take a value from a block that does not have it
            return program


def _last_two_exchanged(items):
    return items[:-2] + items[-2:][::-1]


class _Builder:
    def __init__(self, random, is_shader):
        self._random, self._depth, self._left = random, 0, random.randint(2, 6)
        self._statements, word = self._some_statements(is_shader)
        self._program, self._word = Program(word, {}), word
        self._flag_rate = 0 if is_shader else random.choice((0, 0.1, 0.3))
        self._undef_rate = 0 if is_shader else random.choice((0, 0, 0.1, 0.3))
        self._constant_rate = random.choice((0.15, 0.3, 0.6))
        self._copy_rate = random.choice((0, 0.2, 0.6))
        self._tag_rate = random.choice((0, 0.3, 0.7)) if self._load in self._statements else 0
        self._pool, self._used = [], set()  # the values that dominate this place, and those with a user
        self._open(ENTRY)

    def _some_statements(self, is_shader):
        random = self._random
        scalar = [self._arithmetic, self._arithmetic, self._logic, self._select]
        control = [self._branch, self._loop]
        if is_shader:
            return [
                self._subgroup,
                self._subgroup,
                *random.sample(scalar, 2),
                self._branch,
                random.choice(control),
            ], SHADER_WORD
        scalar += [self._partial_arithmetic, self._freeze]
        themes = [
            [],
            [self._assume, self._early_exit, self._switch],
            [self._loop, self._loop],
            [self._loop],
            [self._load, self._store, self._store, self._address],
            [self._load, self._store, self._loop, self._branch],
            [self._load, self._store, self._fill, self._lifetime, self._take, self._call],
            [self._load, self._store, self._lifetime, self._scope, self._scope, self._scope],
            [self._call, self._call, self._invoke],
        ]
        theme = random.choice(themes)
        statements = (
            theme + random.sample(scalar, 1 if theme else 3) + random.sample(control, random.randrange(2))
        )
        return statements, "i3" if not theme and random.random() < 0.1 else "i2"

    def build(self):
        self._declare()
        while self._left > 0:
            self._statement()
        self._return()
        return self._program

    def _declare(self):
        random, program, body = self._random, self._program, self._program.blocks[ENTRY]
        body.append(self._flagged(Instruction("%function", "define", self._word)))
        defined_rate = 0 if program.is_shader else random.choice((0.3, 0.8, 1))
        for name, type in (("%x", self._word), ("%y", self._word), ("%c", BOOL), ("%d", BOOL)):
            flags = frozenset({"noundef"} if random.random() < defined_rate else ())
            body.append(Instruction(name, "parameter", type, flags=flags))
        self._pool = [
            value for value in body if value.name in ("%x", "%c", random.choice(("%y", "%d", None)))
        ]
        if program.is_shader:
            return
        for name, flag in (("%p", "dereferenceable(2)"), ("%q", "noalias")):
            body.append(
                Instruction(
                    name, "parameter", POINTER, flags=frozenset({flag} if random.random() < 0.4 else ())
                )
            )
        body.append(Instruction("@g", "global", POINTER))
        addressed = random.choice(_ADDRESSED) if self._load in self._statements else []
        if self._lifetime in self._statements:
            addressed = random.choice((["%local"], ["%p", "%local"]))
        if "%local" in addressed:
            body.append(Instruction("%local", "alloca", POINTER))
        self._pool += [value for value in body if value.name in addressed]
        if self._lifetime in self._statements and random.random() < 0.7:
            self._emit("start", VOID, "%local")

    # Instructions and operands

    def _open(self, label):
        self._label, self._program.blocks[label] = label, []

    def _flagged(self, instruction):
        random, possible = self._random, instruction.possible_flags()
        flags = {flag for flag in possible if flag not in TAGS and random.random() < self._flag_rate}
        if TAGS[0] in possible and random.random() < self._tag_rate:
            flags.add(random.choice(TAGS))
        return instruction._replace(flags=frozenset(flags))

    def _add(self, instruction):
        self._program.blocks[self._label].append(instruction)
        self._used.update(instruction.args)
        if instruction.type not in (VOID, EXCEPTION):
            self._pool.append(instruction)
        return instruction.name

    def _emit(self, op, type, *args):
        instruction = self._flagged(Instruction(self._program.fresh(), op, type, args))
        self._add(instruction)
        if type != VOID and self._random.random() < self._copy_rate / 2:
            return self._add(self._near_copy(instruction))
        return instruction.name

    def _near_copy(self, instruction):
        random = self._random
        copy = self._flagged(instruction._replace(name=self._program.fresh()))
        if copy.op == "phi":
            # The last two values change places, or their blocks do, or both, which changes nothing.
            args, labels = (
                _last_two_exchanged(part) if random.random() < 0.5 else part
                for part in (copy.args, copy.labels)
            )
            return copy._replace(args=args, labels=labels)
        if copy.op in PLAIN_ARITHMETIC + COMPARISONS and random.random() < 0.3:
            return copy._replace(args=copy.args[::-1])
        return copy

    def _end(self, op, args=(), labels=(), flags=()):
        """Gives the block that it has ended."""
        self._add(Instruction(self._program.fresh(), op, VOID, tuple(args), tuple(labels), frozenset(flags)))
        return self._label

    def _operand(self, type):
        random, values = self._random, [value.name for value in self._pool if value.type == type]
        if type != POINTER and random.random() < self._undef_rate:
            return f"{type} {random.choice(('undef', 'undef', 'undef', 'poison'))}"
        if type != POINTER and (not values or random.random() < self._constant_rate):
            return some_constant(random, type)
        unused = [name for name in values if name not in self._used]
        return unused[-1] if unused and random.random() < 0.6 else random.choice(values)

    def _variable(self, type):
        return self._random.choice([value.name for value in self._pool if value.type == type][-3:])

    def _condition(self):
        if self._random.random() < 0.6:
            return self._variable(BOOL)
        return self._emit(
            self._random.choice(COMPARISONS), BOOL, self._variable(self._word), self._operand(self._word)
        )

    def _some_type(self):
        return self._random.choice(
            [self._word, *(value.type for value in self._pool if value.op not in DECLARATIONS)]
        )

    # Straight-line statements

    def _statement(self):
        self._left -= 1
        statement = self._random.choice(self._statements)
        is_nested = statement in (self._branch, self._loop, self._switch, self._invoke)
        if not (is_nested and self._depth >= _DEEPEST):
            self._depth += 1
            statement()
            self._depth -= 1

    def _arithmetic(self, ops=PLAIN_ARITHMETIC):
        self._emit(
            self._random.choice(ops), self._word, self._variable(self._word), self._operand(self._word)
        )

    def _partial_arithmetic(self):
        if self._random.random() < 0.2:
            self._emit(self._random.choice(("zext", "sext")), self._word, self._condition())
        else:
            self._arithmetic(SHIFTS + DIVISIONS + EXTREMES)

    def _logic(self):
        first = self._operand(BOOL) if self._random.random() < 0.5 else self._condition()
        self._emit(self._random.choice(_LOGIC), BOOL, first, self._operand(BOOL))

    def _select(self):
        type = self._some_type()
        self._emit("select", type, self._condition(), self._operand(type), self._operand(type))

    def _freeze(self):
        type = self._random.choice((self._word, BOOL))
        self._emit("freeze", type, self._operand(type))

    def _subgroup(self):
        op = self._random.choice(("sum", "sum", "maximum", "all"))
        type = BOOL if op == "all" else self._word
        self._emit(op, type, self._operand(type))

    def _assume(self):
        self._emit("assume", VOID, self._condition())

    def _address(self):
        random = self._random
        if random.random() < 0.3:
            self._emit("select", POINTER, self._condition(), self._operand(POINTER), self._operand(POINTER))
        else:
            bases = [value.name for value in self._pool if value.type == POINTER and value.op in DECLARATIONS]
            self._emit("gep", POINTER, random.choice(bases), random.choice(("i1 1", self._variable(BOOL))))

    def _load(self):
        byte = self._emit("load", BYTE, self._operand(POINTER))
        if self._random.random() < 0.7:
            self._emit("trunc", self._word, byte)

    def _store(self):
        is_computed = self._random.random() < 0.4
        byte = self._emit("zext", BYTE, self._variable(self._word)) if is_computed else self._operand(BYTE)
        self._emit("store", VOID, self._operand(POINTER), byte)

    def _fill(self):
        self._emit("fill", VOID, self._operand(POINTER), self._operand(BYTE))

    def _lifetime(self):
        self._emit(self._random.choice(("start", "end")), VOID, "%local")

    def _scope(self):
        """A life of the local object, in which it is mostly written before it is read."""
        self._emit("start", VOID, "%local")
        for access in (self._random.choice((self._store, self._store, self._fill)), self._load):
            if self._random.random() < 0.7:
                access()
        if self._random.random() < 0.7:
            self._emit("end", VOID, "%local")

    def _take(self):
        self._emit("take", VOID, self._operand(POINTER))

    def _call(self):
        op = self._random.choice(("unknown", "output", "pure"))
        self._emit(op, VOID if op == "output" else self._word, self._operand(self._word))

    # Control flow

    def _labels(self, count):
        return [self._program.fresh("b") for _ in range(count)]

    def _some(self, most):
        for _ in range(min(self._random.randint(0, most), self._left + 1)):
            self._statement()

    def _return(self):
        """What nothing else uses goes into the result, so that a change to it shows."""
        unused = [
            value for value in self._pool if value.name not in self._used and value.op not in DECLARATIONS
        ]
        words = [value.name for value in unused if value.type == self._word]
        result = words.pop() if words else self._variable(self._word)
        if words and self._random.random() < 0.5:
            result = self._emit(self._random.choice(("add", "xor")), self._word, result, words.pop())
        if tests := [value.name for value in unused if value.type == BOOL]:
            result = self._emit("select", self._word, tests[-1], result, self._operand(self._word))
        self._end("ret", [result])

    def _early_exit(self):
        leaving, staying = self._labels(2)
        self._end("br", [self._condition()], self._random.sample([leaving, staying], 2))
        self._open(leaving)
        if self._random.random() < 0.4:
            self._end("unreachable")
        else:
            self._end("ret", [self._operand(self._word)])
        self._open(staying)

    def _arm(self, label, target, types, flags=(), opening=None):
        """Fills a block and those that follow from it. Gives the last one, and a value of each type from there."""
        outer = self._pool.copy()
        self._open(label)
        if opening:
            self._add(opening)
        self._some(2)
        values = [self._operand(type) for type in types]
        if opening and self._random.random() < 0.5:
            self._end("resume", [opening.name])
            self._pool = outer
            return None
        last = self._end("br", labels=[target], flags=flags)
        self._pool = outer
        return last, values

    def _phis(self, names, types, arrivals):
        """One for each type, and their near copies."""
        phis = []
        for index, (name, type) in enumerate(zip(names, types, strict=True)):
            args = tuple(values[index] for _, values in arrivals)
            phis.append(Instruction(name, "phi", type, args, tuple(label for label, _ in arrivals)))
            if self._random.random() < self._copy_rate:
                phis.append(self._near_copy(phis[-1]))
        return phis

    def _join(self, label, types, arrivals):
        self._open(label)
        for phi in self._phis([self._program.fresh() for _ in types], types, list(filter(None, arrivals))):
            self._add(phi)

    def _phi_types(self):
        return [self._some_type() for _ in range(self._random.choice((0, 1, 1, 1, 2)))]

    def _branch(self):
        (then, otherwise, join), types = self._labels(3), self._phi_types()
        has_two_arms = self._random.random() < 0.5
        condition, skipping = self._condition(), [self._operand(type) for type in types]
        header = self._end(
            "br", [condition], self._random.sample([then, otherwise if has_two_arms else join], 2)
        )
        self._program.merges[header] = (join,)
        arrivals = [self._arm(then, join, types)]
        arrivals.append(self._arm(otherwise, join, types) if has_two_arms else (header, skipping))
        self._join(join, types, arrivals)

    def _switch(self):
        (*arms, join), types = self._labels(4), self._phi_types()
        self._end("switch", [self._variable(self._word)], arms)
        self._join(join, types, [self._arm(label, join, types) for label in arms])

    def _invoke(self):
        (normal, pad, join), types, program = self._labels(3), self._phi_types(), self._program
        outer, argument = self._pool.copy(), self._operand(self._word)
        self._add(
            self._flagged(Instruction(program.fresh(), "unknown", self._word, (argument,), (normal, pad)))
        )
        arrivals = [self._arm(normal, join, types)]
        self._pool = outer
        arrivals.append(
            self._arm(pad, join, types, opening=Instruction(program.fresh(), "landingpad", EXCEPTION))
        )
        self._join(join, types, arrivals)

    def _loop(self):
        """The test stands in the header or after some statements. A counted loop's first phi is its counter."""
        random, program, word = self._random, self._program, self._word
        (header, exit), is_counted = self._labels(2), program.is_shader or random.random() < 0.7
        types = [word, *self._phi_types()] if is_counted else self._phi_types()
        names, firsts = [program.fresh() for _ in types], [self._operand(type) for type in types]
        bound = random.choice(("%x", "%y", some_constant(random, word)))
        if is_counted:
            firsts[0] = f"{word} 0"
        arrivals = [(self._end("br", labels=[header]), firsts)]
        self._open(header)
        self._pool += [Instruction(name, "phi", type) for name, type in zip(names, types, strict=True)]
        if not program.is_shader:
            self._some(random.choice((0, 0, 2)))
        condition = self._emit("ult", BOOL, names[0], bound) if is_counted else self._condition()
        step = self._emit("add", word, names[0], f"{word} 1") if is_counted else None
        if is_counted:
            self._used.update((step, condition))
        for latch, values in self._latches(header, exit, condition, types):
            arrivals.append((latch, [step, *values[1:]] if is_counted else values))
        phis = self._phis(names, types, arrivals)
        program.blocks[header][:0] = phis
        self._pool += [phi for phi in phis if phi.name not in names]
        self._open(exit)

    def _latches(self, header, exit, condition, types):
        random, (body, left, right) = self._random, self._labels(3)
        mark_rate = 0 if self._program.is_shader else random.choice((0, 0.5, 1))
        marks = [["mustprogress"] if random.random() < mark_rate else [] for _ in range(2)]
        if self._program.is_shader:
            self._end("br", [condition], [body, exit])
            self._program.merges[header] = exit, left
            _, values = self._arm(body, left, types)
            self._open(left)
            return [(self._end("br", labels=[header]), values)]
        count = random.randrange(3)  # of the latches beside the block with the test
        if count == 0:
            values = [self._operand(type) for type in types]
            return [(self._end("br", [condition], [header, exit], marks[0]), values)]
        self._end("br", [condition], [body, exit])
        if count == 1:
            return [self._arm(body, header, types, marks[0])]
        outer = self._pool.copy()
        self._open(body)
        self._end("br", [self._condition()], [left, right])
        arrivals = [self._arm(left, header, types, marks[0]), self._arm(right, header, types, marks[1])]
        self._pool = outer
        return arrivals
