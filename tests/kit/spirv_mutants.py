"""Plants faults in SPIR-V text, and makes random control flow. It shares no code with declsched."""

import random
import re

PURE = re.compile(
    r"%\w+ = Op(IAdd|ISub|IMul|Bitwise\w+|Shift\w+|Not|Select|I\w*Equal|U\w+Than\w*|Logical\w+) "
)
MERGE = ("OpLoopMerge", "OpSelectionMerge")


class Mutant:
    """The largest function of a module, one instruction a line, as a list of blocks."""

    def __init__(self, text, rng):
        lines = [line.strip() for line in text.splitlines()]
        ends = [index for index, line in enumerate(lines) if line == "OpFunctionEnd"]
        starts = [index for index, line in enumerate(lines) if re.match(r"%\w+ = OpFunction ", line)]
        start, end = max(zip(starts, ends, strict=True), key=lambda span: span[1] - span[0])
        start = next(index for index in range(start, end) if lines[index].endswith("= OpLabel"))
        self.head, self.tail, self.blocks, self.rng = lines[:start], lines[end:], [], rng
        for line in lines[start:end]:
            if line.endswith("= OpLabel"):
                self.blocks.append([])
            self.blocks[-1].append(line)

    def text(self):
        return "\n".join([*self.head, *(line for block in self.blocks for line in block), *self.tail]) + "\n"

    def _pick(self, wanted):
        found = [(block, index) for block in self.blocks for index, line in enumerate(block) if wanted(line)]
        if not found:
            raise LookupError
        return self.rng.choice(found)

    def _take(self, wanted):
        block, index = self._pick(wanted)
        return block, block.pop(index)

    def _near(self, block):
        index = self.blocks.index(block) + self.rng.choice([-3, -2, -1, 1, 2, 3])
        return (
            self.blocks[index % len(self.blocks)] if self.rng.random() < 0.8 else self.rng.choice(self.blocks)
        )

    def _other_label(self, block, index, skip):
        words = block[index].split()
        at = self.rng.choice([at for at, word in enumerate(words) if word[0] == "%"][skip:])
        words[at] = self._near(block)[0].split()[0]
        block[index] = " ".join(words)

    def merge_dropped(self):
        self._take(lambda line: line.startswith(MERGE))

    def merge_moved(self):
        block, line = self._take(lambda line: line.startswith(MERGE))
        if self.rng.random() < 0.2:
            block.insert(self.rng.randrange(1, len(block)), line)
        else:
            self._near(block).insert(-1, line)

    def merge_renamed(self):
        self._other_label(*self._pick(lambda line: line.startswith(MERGE)), 0)

    def blocks_swapped(self):
        if len(self.blocks) < 3:
            raise LookupError
        one, other = self.rng.sample(range(1, len(self.blocks)), 2)
        self.blocks[one], self.blocks[other] = self.blocks[other], self.blocks[one]

    def definition_moved(self):
        block, line = self._take(PURE.match)
        target = block if self.rng.random() < 0.3 else self._near(block)
        target.insert(self.rng.randrange(1, len(target)), line)

    def phi_displaced(self):
        block, line = self._take(lambda line: " = OpPhi " in line)
        target = block if self.rng.random() < 0.7 else self._near(block)
        target.insert(self.rng.randrange(1, len(target)), line)

    def branch_retargeted(self):
        block, index = self._pick(lambda line: line.startswith(("OpBranch", "OpSwitch")))
        self._other_label(block, index, int(not block[index].startswith("OpBranch ")))


EDGE_KEEPING = (
    "merge_dropped",
    "merge_moved",
    "merge_renamed",
    "blocks_swapped",
    "definition_moved",
    "phi_displaced",
)
KINDS = (*EDGE_KEEPING, "branch_retargeted")


def mutate(text, seed, kinds):
    """The module with one fault of each kind, or None if it has nothing of the sort to spoil."""
    mutant = Mutant(text, random.Random(seed))
    try:
        for kind in kinds:
            getattr(mutant, kind)()
    except LookupError:
        return None
    return mutant.text()


PREAMBLE = """; Version: 1.3
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%fn = OpTypeFunction %void
%true = OpConstantTrue %bool
%one = OpConstant %uint 1
"""


def module(body, declarations=""):
    return f"{PREAMBLE}{declarations}%main = OpFunction %void None %fn\n{body.strip()}\nOpFunctionEnd\n"


def shorthand(text):
    """Blocks such as "a: sel m; if b m | b: br m | m: ret". Anything else is an instruction as it stands."""
    forms = {
        "br": "OpBranch {}",
        "if": "OpBranchConditional %true {}",
        "sel": "OpSelectionMerge {} None",
        "loop": "OpLoopMerge {} None",
        "ret": "OpReturn",
    }
    lines = []
    for block in text.split("|"):
        label, body = block.split(":")
        lines.append(f"%{label.strip()} = OpLabel")
        for statement in body.split(";"):
            word, *names = statement.split()
            if word == "switch":
                cases = (f"{value} %{name}" for value, name in enumerate(names[1:]))
                lines.append(" ".join(["OpSwitch %one", f"%{names[0]}", *cases]))
            else:
                lines.append(
                    forms[word].format(" ".join(f"%{name}" for name in names))
                    if word in forms
                    else statement.strip()
                )
    return "\n".join(lines)


def random_control_flow(seed, size=6, faults=2):
    """Nested constructs with breaks, continues and fall-through, spoiled in up to `faults` places."""
    rng = random.Random(seed)
    blocks, labels = [], (f"%b{number}" for number in range(10**6))
    budget = [size]

    def emit(label, *lines):
        blocks.append([f"{label} = OpLabel", *lines])

    def stretch(label, end, exits):
        while budget[0] > 0 and rng.random() < 0.7:
            budget[0] -= 1
            kind, merge = rng.choice(["if", "if", "loop", "loop", "switch", "plain", "exit"]), next(labels)
            if kind == "if":
                arms = [next(labels), rng.choice([next(labels), merge, *exits])]
                emit(
                    label,
                    f"OpSelectionMerge {merge} None",
                    "OpBranchConditional %true " + " ".join(rng.sample(arms, 2)),
                )
                for arm in arms:
                    if arm != merge and arm not in exits:
                        stretch(arm, merge, exits)
            elif kind == "loop":
                header, body, target, latch = (next(labels) for _ in range(4))
                emit(label, f"OpBranch {header}")
                again = rng.choice([f"OpBranch {header}", f"OpBranchConditional %true {header} {merge}"])
                if rng.random() < 0.15:
                    emit(header, f"OpLoopMerge {merge} {header} None", again)
                else:
                    enter = rng.choice([f"OpBranch {body}", f"OpBranchConditional %true {body} {merge}"])
                    is_long = rng.random() < 0.3
                    emit(header, f"OpLoopMerge {merge} {target} None", enter)
                    stretch(body, target, [merge, target])
                    stretch(target, latch, []) if is_long else None
                    emit(latch if is_long else target, again)
            elif kind == "switch":
                cases = [next(labels) for _ in range(rng.randint(1, 3))]
                listed = " ".join(f"{value} {case}" for value, case in enumerate(cases))
                emit(
                    label,
                    f"OpSelectionMerge {merge} None",
                    f"OpSwitch %one {rng.choice([merge, *cases])} {listed}",
                )
                for case, following in zip(cases, [*cases[1:], merge], strict=True):
                    stretch(case, rng.choice([merge, following]), [merge, *exits[-2:]])
            elif kind == "exit" and exits:
                emit(label, f"OpBranchConditional %true {rng.choice(exits)} {merge}")
            else:
                emit(label, f"OpBranch {merge}")
            label = merge
        jump = f"OpBranch {end}" if end else "OpReturn"
        emit(label, rng.choice([*[jump] * 6, "OpReturn", *(f"OpBranch {exit}" for exit in exits)]))

    stretch(next(labels), None, [])
    text = module("\n".join(line for block in blocks for line in block))
    kinds = ["merge_dropped", "merge_moved", "merge_renamed", "blocks_swapped", *["branch_retargeted"] * 4]
    return mutate(text, seed, rng.choices(kinds, k=rng.randint(0, faults))) or text
