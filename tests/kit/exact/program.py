"""A small SSA form. An operand is the name of an instruction, or a constant with its type: `i2 3`, `i1 undef`."""

from dataclasses import dataclass, field
from typing import NamedTuple

BOOL, BYTE, POINTER, VOID, EXCEPTION = "i1", "i8", "ptr", "void", "{ ptr, i32 }"
SHADER_WORD = "i32"
ENTRY = "entry"

PLAIN_ARITHMETIC = ("add", "sub", "mul", "and", "or", "xor")
SHIFTS = ("shl", "lshr", "ashr")
DIVISIONS = ("udiv", "sdiv", "urem", "srem")
COMPARISONS = ("eq", "ne", "ult", "ule", "slt", "sle")
CASTS = ("zext", "sext", "trunc")
EXTREMES = ("umin", "smax")
SUBGROUP = ("sum", "maximum", "all")
# These open the entry block, and stay there. The flags of `define` are those of the function and of its result.
DECLARATIONS = ("define", "parameter", "global", "alloca")
TAGS = ("int", "float")

_WRAPPING = ("nuw", "nsw")
_OF_VALUES = ("noundef", "range")
_OF_ARGUMENTS = ("argument noundef", "argument range")
_FLAGS = {
    **dict.fromkeys(("add", "sub", "mul", "shl"), _WRAPPING),
    **dict.fromkeys(("udiv", "sdiv", "lshr", "ashr"), ("exact",)),
    **dict.fromkeys(COMPARISONS, ("samesign",)),
    **dict.fromkeys((*EXTREMES, "pure"), _OF_VALUES + _OF_ARGUMENTS),
    "or": ("disjoint",),
    "zext": ("nneg",),
    "trunc": ("nuw",),
    "load": _OF_VALUES + TAGS,
    "store": TAGS,
    "unknown": (*_OF_VALUES, *_OF_ARGUMENTS, "nounwind", "willreturn", "noreturn"),
    "output": _OF_ARGUMENTS,
    "take": ("nounwind", "willreturn"),
    "br": ("mustprogress",),
    "define": ("mustprogress", "noundef"),
}


class Instruction(NamedTuple):
    name: str
    op: str
    type: str = VOID
    args: tuple[str, ...] = ()
    labels: tuple[
        str, ...
    ] = ()  # a phi's predecessors, or a terminator's successors. A call with two is an invoke
    flags: frozenset[str] = frozenset()

    def possible_flags(self):
        if self.op == "parameter":
            return {POINTER: (), BOOL: ("noundef",)}.get(self.type, _OF_VALUES)
        return _FLAGS.get(self.op, ())


def is_constant(operand):
    return " " in operand


@dataclass
class Program:
    word: str  # the type that it computes in
    blocks: dict[str, list[Instruction]]
    merges: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # a shader's: merge block, continue target
    names_used: int = 0

    @property
    def is_shader(self):
        return self.word == SHADER_WORD

    def copy(self):
        blocks = {label: body.copy() for label, body in self.blocks.items()}
        return Program(self.word, blocks, self.merges, self.names_used)

    def fresh(self, stem="%v"):
        self.names_used += 1
        return f"{stem}{self.names_used}"

    def instructions(self):
        return [instruction for body in self.blocks.values() for instruction in body]

    def definitions(self):
        return {instruction.name: instruction for instruction in self.instructions()}

    def operands(self):
        return {operand for instruction in self.instructions() for operand in instruction.args}

    def place(self, name):
        for label, body in self.blocks.items():
            for index, instruction in enumerate(body):
                if instruction.name == name:
                    return label, index
        raise KeyError(name)

    def put(self, instruction):
        """In the place of its namesake."""
        label, index = self.place(instruction.name)
        self.blocks[label][index] = instruction

    def remove(self, name):
        label, index = self.place(name)
        del self.blocks[label][index]

    def replace_uses(self, name, operand):
        for body in self.blocks.values():
            for index, user in enumerate(body):
                if name in user.args:
                    body[index] = user._replace(
                        args=tuple(operand if arg == name else arg for arg in user.args)
                    )

    def successors(self, label):
        return self.blocks[label][-1].labels

    def predecessors(self):
        found = {label: [] for label in self.blocks}
        for label in self.blocks:
            for successor in self.successors(label):
                found[successor].append(label)
        return found

    def reachable(self, without=None):
        found, pending = set(), [ENTRY]
        while pending:
            label = pending.pop()
            if label not in found and label != without:
                found.add(label)
                pending += self.successors(label)
        return found

    def dominators(self):
        """By the definition: a block dominates those that cannot be reached without it."""
        found = {label: set() for label in self.blocks}
        for dominator in self.blocks:
            for label in self.blocks.keys() - self.reachable(without=dominator):
                found[label].add(dominator)
        return found

    def first_free(self, label):
        """The index at which an ordinary instruction may first stand."""
        openers = ("phi", "landingpad", *DECLARATIONS)
        return sum(instruction.op in openers for instruction in self.blocks[label])

    def available(self, label, index):
        """The values that an instruction at this place may use."""
        found, dominators = [], self.dominators()[label]
        for block, body in self.blocks.items():
            if block == label:
                found += body[:index]
            elif block in dominators:
                is_on_normal_way = body[-1].type != VOID and body[-1].labels[0] in dominators
                found += body if is_on_normal_way else body[:-1]
        return [value for value in found if value.type not in (VOID, EXCEPTION) and value.op != "define"]

    def rename_source(self, label, old, new):
        """In the phis of a block."""
        for phi in self.blocks[label]:
            if phi.op == "phi":
                self.put(
                    phi._replace(labels=tuple(new if source == old else source for source in phi.labels))
                )

    def fold_phis(self):
        """Those with a single value."""
        for name in [phi.name for phi in self.instructions() if phi.op == "phi"]:
            values = set(self.definitions()[name].args) - {name}
            if len(values) == 1:
                self.remove(name)
                self.replace_uses(name, values.pop())

    def join_blocks(self):
        """Each block that only a plain jump leads to becomes part of its predecessor."""
        for label in list(self.blocks):
            sources, body = self.predecessors()[label], self.blocks[label]
            if len(sources) == 1 and len(self.successors(sources[0])) == 1 and not self.first_free(label):
                for successor in self.successors(label):
                    self.rename_source(successor, label, sources[0])
                self.blocks[sources[0]][-1:] = body
                del self.blocks[label]

    def keep_one_successor(self, end, successor):
        """An invoke becomes a call."""
        label, index = self.place(end.name)
        jump = Instruction(self.fresh(), "br", labels=(successor,), flags=end.flags & {"mustprogress"})
        self.blocks[label][index:] = [end._replace(labels=()), jump] if end.op == "unknown" else [jump]
        self._drop_dead_edges()

    def _drop_dead_edges(self):
        live = self.reachable()
        self.blocks = {label: body for label, body in self.blocks.items() if label in live}
        predecessors = self.predecessors()
        for label, body in self.blocks.items():
            for index, phi in enumerate(body):
                if phi.op == "phi":
                    kept = [
                        pair
                        for pair in zip(phi.args, phi.labels, strict=True)
                        if pair[1] in predecessors[label]
                    ]
                    body[index] = phi._replace(
                        args=tuple(value for value, _ in kept), labels=tuple(source for _, source in kept)
                    )

    def is_valid(self):
        return self._has_valid_edges() and self._has_valid_operands()

    def _has_valid_edges(self):
        for label, sources in self.predecessors().items():
            body = self.blocks[label]
            if len(set(sources)) < len(sources) or (label == ENTRY) == bool(sources):
                return False
            if any(phi.op == "phi" and sorted(phi.labels) != sorted(sources) for phi in body):
                return False
            # Each successor of an invoke is its alone, and only an exception leads to a landing pad.
            invokes = [
                self.blocks[source][-1] for source in sources if self.blocks[source][-1].op == "unknown"
            ]
            is_pad = any(instruction.op == "landingpad" for instruction in body)
            if (invokes and len(sources) > 1) or is_pad != any(end.labels[1] == label for end in invokes):
                return False
        return True

    def _has_valid_operands(self):
        dominators, definitions, places = self.dominators(), self.definitions(), {}
        for label, body in self.blocks.items():
            for index, instruction in enumerate(body):
                is_invoke = instruction.op == "unknown" and instruction.labels
                places[instruction.name] = (instruction.labels[0], -1) if is_invoke else (label, index)

        def is_there(operand, label, index):
            if operand not in places:
                return is_constant(operand)
            home, position = places[operand]
            return position < index if home == label else home in dominators[label]

        for label, body in self.blocks.items():
            for index, user in enumerate(body):
                for position, operand in enumerate(user.args):
                    source = user.labels[position] if user.op == "phi" else None
                    use = (source, len(self.blocks[source])) if source else (label, index)
                    if not is_there(operand, *use):
                        return False
                # An offset from an offset could leave the few bytes that `machine` has.
                if user.op == "gep" and definitions[user.args[0]].op not in DECLARATIONS:
                    return False
                if user.flags.issuperset(TAGS):
                    return False
        return True
