"""Shaders, what spirv-opt makes of them, and mutants of that, with lavapipe to say which behave differently."""

import random
import re
import sys
from collections import Counter

import declsched
from tests.kit.outside import (
    assemble,
    buffers,
    call,
    compile_glsl,
    disassemble,
    random_shader,
    shared,
    spirv_opt,
    spirv_val,
)
from tests.kit.spirv_mutants import Mutant

PASSES = (
    "code-sink",
    "redundancy-elimination",
    "merge-blocks",
    "if-conversion",
    "eliminate-dead-code-aggressive",
)
_VALUES = ("a", "b", "c")
_HEAD = """#version 450
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Data { uint data[]; };
shared uint pool[256];
uint tally;
void bump(inout uint x, uint by) { x += by; tally ^= by; }
uint peek(uint at) { return data[gl_GlobalInvocationID.x * 8u + (at & 7u)]; }
void poke(uint at, uint x) { data[gl_GlobalInvocationID.x * 8u + (at & 7u)] = x; }
void main() {
  tally = 1u;
  uint own = gl_GlobalInvocationID.x * 8u, mine = gl_LocalInvocationIndex * 4u;
  uint a = data[own], b = data[own + 1u], c = data[own + 2u];
  uint list[4] = uint[](a, b, c, 7u); uvec3 v = uvec3(c, a, b);
  pool[mine] = a; pool[mine + 1u] = b; pool[mine + 2u] = c; pool[mine + 3u] = 9u;
"""
_TAIL = """  data[own] += a + tally + v.x; data[own + 1u] += b + list[a & 3u] + v.y; data[own + 2u] += c + pool[mine + (b & 3u)] + v.z;
}
"""


def aliasing_shader(seed, size=8):
    """GLSL that is all loads and stores, to places that overlap for some inputs. No two invocations share one."""
    rng, loops = random.Random(seed), iter(range(1000))

    def place():
        value = rng.choice(_VALUES)
        return rng.choice(
            [
                f"data[own + ({value} & 7u)]",
                f"data[own + ({value} >> 3 & 3u)]",
                f"data[own + {rng.randrange(8)}u]",
                f"list[{value} & 3u]",
                f"list[{rng.randrange(4)}]",
                f"pool[mine + ({value} & 3u)]",
                "tally",
            ]
        )

    def statement(depth):
        x, y = rng.sample(_VALUES, 2)
        kinds = [
            lambda: f"{x} = {x} * 3u + {place()};",
            lambda: f"{place()} = {x} ^ {y};",
            lambda: f"{{ uint t = {place()}; {place()} = {y}; {x} += t; }}",
            lambda: f"{place()} += {place()};",
            lambda: rng.choice([f"bump({x}, {y});", f"{x} += peek({y});", f"poke({x}, {y});"]),
            lambda: rng.choice(
                [f"v = v.yzx + uvec3({x}, {y}, 1u);", f"{x} += atomicAdd(data[own + 5u], {y});"]
            ),
        ]
        nested = [
            lambda: (
                f"if (({x} & {rng.choice('1248')}u) != 0u) {{ {body(depth + 1)} }} else {{ {body(depth + 1)} }}"
            ),
            lambda: f"if ({x} < {y}) {{ {body(depth + 1)} }}",
            lambda: "for (uint i{0} = 0u, n{0} = {1} & 3u; i{0} < n{0}; i{0}++) {{ {2} }}".format(
                next(loops), x, body(depth + 1)
            ),
        ]
        return rng.choice(kinds + nested * (depth < 2))()

    def body(depth):
        return " ".join(statement(depth) for _ in range(rng.randint(1, 2)))

    return _HEAD + "".join(f"  {statement(0)}\n" for _ in range(size)) + _TAIL


class Miscompile(Mutant):
    """Each method makes one edit of a kind that a faulty pass might make. It may well leave the module invalid."""

    def _typed_like(self, block, index, value):
        """Other values of its type that are defined above it in the block, or in the entry block."""
        lines = [*self.head, *(line for each in self.blocks for line in each)]
        kind = next(
            (line.split()[3] for line in lines if line.startswith(f"{value} = ") and len(line.split()) > 3),
            None,
        )
        above = [*(line for line in self.head if " = OpConstant " in line), *block[:index] * 3]
        above += self.blocks[0] if block is not self.blocks[0] else []
        found = [words[0] for words in map(str.split, above) if words[1:2] == ["="] and words[3:4] == [kind]]
        return [name for name in found if name != value]

    def access_passes_another(self):
        block, index = self._pick(_touches_memory)
        later = [at for at in range(index + 1, len(block)) if _touches_memory(block[at])]
        target = self.rng.choice(later[:3])
        moved, names = [index], {block[index].split()[0]}
        for at in range(index + 1, target):
            if names & set(block[at].split()[1:]):
                moved.append(at)
                names.add(block[at].split()[0])
        kept = [block[at] for at in range(index, target + 1) if at not in moved]
        block[index : target + 1] = kept + [block[at] for at in moved]

    def access_changes_blocks(self):
        block, line = self._take(
            lambda line: _touches_memory(line) or " = OpUDiv " in line or " = OpUMod " in line
        )
        target = self._near(block)
        first = 1 + sum(" = OpPhi " in each or " = OpVariable " in each for each in target)
        last = len(target) - 1 - target[-2].startswith(("OpLoopMerge", "OpSelectionMerge"))
        target.insert(self.rng.choice([first, last]), line)

    def load_forwarded(self):
        """It takes the value of an earlier load or store, which may or may not be of its place."""
        block, index = self._pick(lambda line: " = OpLoad " in line)
        result, _, _, kind, pointer = block[index].split()[:5]
        known = [(words[1], words[2]) for words in map(str.split, block[:index]) if words[0] == "OpStore"]
        known += [(words[4], words[0]) for words in map(str.split, block[:index]) if words[2:3] == ["OpLoad"]]
        same = [each for each in known if each[0] == pointer]
        block[index] = f"{result} = OpCopyObject {kind} {self.rng.choice(same or known[-3:])[1]}"

    def store_dropped(self):
        self._take(lambda line: line.startswith("OpStore"))

    def store_repeated(self):
        block, index = self._pick(lambda line: line.startswith("OpStore"))
        last = len(block) - 1 - block[-2].startswith(("OpLoopMerge", "OpSelectionMerge"))
        block.insert(self.rng.randint(index, last), block[index])

    def address_changed(self):
        """To the index of another access to the same array, which is in bounds too."""
        block, index = self._pick(lambda line: " = OpAccessChain " in line)
        words = block[index].split()
        chains = (line.split() for line in (*self.blocks[0], *block[:index]))
        words[-1] = self.rng.choice([each[-1] for each in chains if each[2:-1] == words[2:-1]])
        block[index] = " ".join(words)

    def operand_changed(self):
        block, index = self._pick(_ARITHMETIC.search)
        words, at = block[index].split(), self.rng.choice([-1, -2])
        words[at] = self.rng.choice(self._typed_like(block, index, words[at]))
        block[index] = " ".join(words)

    def operation_changed(self):
        block, index = self._pick(_ARITHMETIC.search)
        words = block[index].split()
        family = next(each for each in _FAMILIES if words[2][2:] in each)
        if self.rng.random() < 0.3:
            words[-2:] = words[:-3:-1]
        else:
            words[2] = "Op" + self.rng.choice([name for name in family if name != words[2][2:]])
        block[index] = " ".join(words)

    def arms_exchanged(self):
        block, index = self._pick(
            lambda line: line.startswith("OpBranchConditional") or " = OpSelect " in line
        )
        words = block[index].split()
        block[index] = " ".join([*words[:-2], words[-1], words[-2]])

    def phi_changed(self):
        block, index = self._pick(lambda line: " = OpPhi " in line and len(line.split()) > 6)
        words = block[index].split()
        one, other = self.rng.sample(range(4, len(words), 2), 2)
        words[one] = words[other]
        block[index] = " ".join(words)


_FAMILIES = (
    ("IAdd", "ISub", "IMul", "BitwiseXor", "BitwiseOr", "BitwiseAnd"),
    ("ULessThan", "ULessThanEqual", "SLessThan", "UGreaterThan", "IEqual", "INotEqual"),
)
_ARITHMETIC = re.compile(f" = Op({'|'.join(name for family in _FAMILIES for name in family)}) ")
ALIASING = (
    "access_passes_another",
    "access_changes_blocks",
    "load_forwarded",
    "store_repeated",
    "address_changed",
)
KINDS = (
    *ALIASING,
    *ALIASING[:3],
    "store_dropped",
    "operand_changed",
    "operation_changed",
    "arms_exchanged",
    "phi_changed",
)


def _touches_memory(line):
    return line.startswith("OpStore") or re.search(r" = Op(Load|FunctionCall|Atomic\w+) ", line)


def pass_output(seed, folder):
    """A shader, and what one of the passes makes of it. Two in three are about aliasing."""
    before = compile_glsl(aliasing_shader(seed), folder) if seed % 3 else random_shader(seed, folder, size=10)
    passes = [f"--{PASSES[seed % len(PASSES)]}", "--redundancy-elimination"]
    return before, spirv_opt(before, *passes)


def _bounds_of(text):
    """The lines that keep each index in bounds. Without one, a mutant would write over lavapipe's own memory."""
    lines = {words[0]: words for words in map(str.split, text.splitlines()) if words[1:2] == ["="]}
    names = [name for words in lines.values() if words[2] == "OpAccessChain" for name in words[5:]]
    for name in names:  # it grows
        if lines[name][2] in ("OpIAdd", "OpIMul", "OpLoad"):
            names += lines[name][4:]
    return {" ".join(lines[name]) for name in names}


def valid_mutants(module, seeds):
    """Each with the kind of its edit."""
    text, seen = disassemble(module), set()
    bounds = _bounds_of(text)
    for seed in seeds:
        rng = random.Random(seed)
        for _ in range(20):
            mutant, kind = Miscompile(text, rng), rng.choice(KINDS)
            unedited = mutant.text()
            try:
                getattr(mutant, kind)()
            except (LookupError, ValueError):
                continue
            edited = mutant.text()
            if edited != unedited and edited not in seen and bounds <= set(edited.splitlines()):
                seen.add(edited)
                binary = call(
                    "spirv-as", "--preserve-numeric-ids", "-", "-o", "-", data=edited.encode(), check=False
                ).stdout
                if binary and not spirv_val(binary):
                    yield kind, binary
                    break


def verdict_on(before, after):
    verdicts = {function.verdict for function in declsched.compare(before, after).functions}
    return next(each for each in ("wrong", "undecided", "proved", "unchanged") if each in verdicts)


def mutant_trial(seed, count, folder, on_unconfirmed=lambda before, mutant: None):
    """Counts (whether it is about aliasing, whether lavapipe saw a difference, the verdict).

    `on_unconfirmed` gets each mutant that is wrong though lavapipe saw no difference.
    """
    before, after = pass_output(seed, folder)
    mutants = list(valid_mutants(after, range(1000 * seed, 1000 * seed + count)))
    expected, *digests = buffers([assemble(before), *(mutant for _, mutant in mutants)], folder)
    tally = Counter()
    for (kind, mutant), digest in zip(mutants, digests, strict=True):
        if digest is not None and expected is not None:
            verdict = verdict_on(before, mutant)
            differs = digest != expected
            if differs and verdict in ("proved", "unchanged"):
                differs = _differ_when_alone([before, mutant], folder)
            if verdict == "wrong" and not differs:
                on_unconfirmed(before, mutant)
            tally[kind in ALIASING, differs, verdict] += 1
    return tally


def _differ_when_alone(modules, folder):
    """With one invocation in each workgroup. In a wider one, lavapipe can lose a value that was loaded in a loop."""
    paths = [folder / f"alone{number}.spv" for number in range(len(modules))]
    for path, module in zip(paths, modules, strict=True):
        text = re.sub(".*BuiltIn WorkgroupSize", "", disassemble(module)).replace(
            "LocalSize 64", "LocalSize 1"
        )
        path.write_bytes(assemble(text, "spv1.3"))
    return (
        call(sys.executable, shared("tools/run_compute.py"), "--groups", 64, *paths, check=False).returncode
        != 0
    )
