"""Mutants of what LLVM's passes write, and what each does when it is run.

The programs are random C that is defined on every input of the driver. Their pointers often overlap.
"""

import random
import re
from collections import Counter
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.comparison.compare import compare
from declsched.comparison.graph import Graph, Unrelated
from declsched.formats import read
from declsched.formats.pairing import pairing_of
from declsched.ir.semantics import Op, Version
from tests.kit.outside import ROOT, call

PIPELINES = (
    "loop-simplify,lcssa,loop-mssa(licm)",
    "gvn",
    "sink",
    "gvn-hoist,gvn-sink",
    "early-cse<memssa>,mldst-motion",
    "speculative-execution,simplifycfg<hoist-common-insts;sink-common-insts>",
)
_PRELUDE = """struct S { unsigned x, y; unsigned short h[4]; unsigned *p; };
extern unsigned g, table[8];
void note(unsigned), bump(unsigned *), stir(void);
unsigned peek(const unsigned *) __attribute__((pure));
"""
_PARAMETERS = "unsigned *a, unsigned *b, unsigned *restrict r, unsigned char *c, struct S *s, unsigned *maybe, unsigned x, unsigned y"
_MEMORY = (Op.LOAD, Op.STORE, Op.OPAQUE)
_OPPOSITES = {
    "eq": "ne",
    "ne": "eq",
    "ult": "ule",
    "ugt": "uge",
    "slt": "sle",
    "add": "sub",
    "xor": "or",
    "sub": "add",
    "and": "or",
}


class _Writer:
    def __init__(self, seed):
        self.random, self.counters = random.Random(seed), []
        self.places = [self._place() for _ in range(5)]

    def _place(self):
        index = self.random.choice(["0", "0", "1", "2", "x & 3", *(f"{each} & 3" for each in self.counters)])
        forms = "a[#] a[#] b[#] b[#] r[#] c[#] s->x s->y s->h[#] s->p[#] g table[#] t[#]".split()
        return self.random.choice(forms).replace("#", index)

    def place(self):
        return self.random.choice(self.places) if self.random.random() < 0.65 else self._place()

    def value(self, depth=2):
        roll = self.random.random()
        if depth and roll < 0.45:
            return f"({self.value(depth - 1)} {self.random.choice('++-^&*')} {self.value(depth - 1)})"
        if roll < 0.8:
            return f"(unsigned){self.place()}"
        return self.random.choice(["x", "y", "u", "v", "3u", "peek(b)", *self.counters])

    def test(self):
        return (
            self.random.choice(["# & 1", "# & 2", "# < #", "(# & 3) == 1"])
            .replace("#", self.value(1), 1)
            .replace("#", self.value(0))
        )

    def block(self, depth, count):
        return "{ " + " ".join(self.statement(depth) for _ in range(count)) + " }"

    def statement(self, depth):
        choose, roll = self.random.choice, self.random.random()
        if depth and roll < 0.2:
            shared = self.statement(0)
            arms = [self.block(depth - 1, choose((1, 2))) for _ in range(2)]
            arms = choose(
                [arms, [f"{{ {shared} {arm} }}" for arm in arms], [f"{{ {arm} {shared} }}" for arm in arms]]
            )
            return f"if ({self.test()}) {arms[0]} else {choose([arms[1], arms[1], ';'])}"
        if depth and roll < 0.36:
            self.counters.append(name := f"i{depth}")
            body, leave = (
                self.block(depth - 1, choose((2, 3))),
                choose(["", "", f"if ({self.test()}) break;"]),
            )
            self.counters.pop()
            return (
                choose(
                    [
                        "for (unsigned I = 0; I < (y & 3); I++) { B }",
                        "{ unsigned I = 0; do { B } while (++I < (x & 3)); }",
                    ]
                )
                .replace("I", name)
                .replace("B", body + leave)
            )
        forms = (
            ["P = V;"] * 4
            + ["P += V;"] * 2
            + ["u += V;", "v = v * 3 + V;", "u ^= V;", "note(V);", "bump(b);", "stir();"]
        )
        forms += ["bump(t);", "if (y) u += x / y;", "if (maybe) v += *maybe;"]
        return re.sub("[PV]", lambda found: self.place() if found[0] == "P" else self.value(), choose(forms))


def program(seed):
    writer = _Writer(seed)
    body = " ".join(writer.statement(2) for _ in range(4))
    return f"unsigned f{seed}({_PARAMETERS}) {{ unsigned u = x, v = 1, t[4] = {{x, y, 1, 2}}; {body} return u + 7 * v + t[y & 3]; }}\n"


def modules(seeds, pipeline, release):
    """Before and after the passes. The later one has names, so that its lines can be moved."""
    source = (_PRELUDE + "".join(map(program, seeds))).encode()
    flags = "-x c -O2 -w -Xclang -disable-llvm-passes -S -emit-llvm - -o -".split()
    raw = call(f"clang-{release}", *flags, data=source).stdout
    before = call(
        f"opt-{release}", "-S", "-passes=sroa,instsimplify,simplifycfg,loop(loop-rotate)", data=raw
    ).stdout
    return before.decode(), call(
        f"opt-{release}", "-S", f"-passes={pipeline},instnamer", data=before
    ).stdout.decode()


def versions(text):
    document = read(text.encode(), "module.ll")
    pairing = pairing_of(document, document)
    return [
        Version(function, pairing.semantics_of_pair(index, index)[1], pairing.runtimes(index, index)[1])
        for index, function in enumerate(document.functions)
    ]


def _apart(text):
    bodies = re.findall(r"^define .*?^}\n", text, re.MULTILINE | re.DOTALL)
    return bodies, re.sub(r"^define .*?^}\n", "", text, flags=re.MULTILINE | re.DOTALL)


class _Mutator:
    def __init__(self, body, version, generator):
        self._random, self._function, self._operations = (
            generator,
            version.function,
            version.semantics.operations,
        )
        self._lines = re.sub(
            r"\[\n.*?\]", lambda found: " ".join(found[0].split()), body, flags=re.DOTALL
        ).splitlines()
        self._line_of = [at for at, line in enumerate(self._lines) if line.startswith("  ")]
        self._homes, self._tree = (
            self._function.schedule.homes(len(self._operations)),
            Flow(self._function).dominators,
        )

    def _nodes(self, *ops):
        return [node for node in range(len(self._line_of)) if self._operations[node].op in ops]

    def _moved(self, node, before):
        """With the arithmetic that it needs, or that needs it."""
        group, is_up = [node], before < node
        for other in range(node - 1, before - 1, -1) if is_up else range(node + 1, before):
            each = self._operations[other]
            is_tied = (
                any(other in self._operations[member].operands for member in group)
                if is_up
                else any(m in each.operands for m in group)
            )
            group += [other] * (is_tied and each.op not in (*_MEMORY, Op.PHI, Op.BRANCH, Op.RETURN))
        taken = [self._line_of[member] for member in sorted(group)]
        moved = {self._line_of[before]: [self._lines[at] for at in taken]}
        return [
            line
            for at, own in enumerate(self._lines)
            for line in [*moved.get(at, ()), *[own] * (at not in taken)]
        ]

    def _edited(self, node, edit):
        lines = self._lines.copy()
        lines[self._line_of[node]] = edit(lines[self._line_of[node]])
        return lines

    def reorder(self):
        node = self._random.choice(self._nodes(*_MEMORY))
        others = [
            each for each in self._nodes(*_MEMORY) if self._homes[each] == self._homes[node] and each != node
        ]
        other = self._random.choice(
            [
                each
                for each in others
                if Op.LOAD is not self._operations[each].op or Op.LOAD is not self._operations[node].op
            ]
        )
        return self._moved(node, other + (other > node))

    def hoist(self):
        node = self._random.choice(self._nodes(*_MEMORY, Op.UDIV))
        above = self._random.choice(self._tree.path(0, self._homes[node])[-4:-1])
        return self._moved(
            node, max(each for each in self._function.schedule.order[above] if each < len(self._line_of))
        )

    def sink(self):
        node = self._random.choice(self._nodes(*_MEMORY))
        below = self._random.choice(self._tree.children[self._homes[node]])
        return self._moved(
            node,
            next(
                each
                for each in self._function.schedule.order[below]
                if self._operations[each].op is not Op.PHI
            ),
        )

    def forward(self):
        """A load takes what an earlier access to the same address had, as if nothing wrote in between."""
        node = self._random.choice(self._nodes(Op.LOAD))
        load = self._operations[node]
        same = (
            each
            for each in self._nodes(Op.LOAD, Op.STORE)
            if each < node and self._operations[each].type is load.type
        )
        earlier = self._random.choice([each for each in same if self._address(each) == self._address(node)])
        line = self._lines[self._line_of[earlier]].split()
        value, kind = (
            line[0] if line[1] == "=" else line[2].rstrip(","),
            (line[3] if line[1] == "=" else line[1]).rstrip(","),
        )
        return self._edited(node, lambda own: f"{own.partition('=')[0]}= bitcast {kind} {value} to {kind}")

    def _address(self, node):
        operand = self._operations[node].operands[0]
        return self._operations[operand] if isinstance(operand, int) else operand

    def drop(self):
        return self._edited(self._random.choice(self._effects()), lambda line: "")

    def repeat(self):
        return self._edited(
            self._random.choice([each for each in self._effects() if self._operations[each].op is Op.OPAQUE]),
            lambda line: f"{line}\n{line}",
        )

    def _effects(self):
        return [
            node for node in self._nodes(Op.STORE, Op.OPAQUE) if " = " not in self._lines[self._line_of[node]]
        ]

    def operator(self):
        node = self._random.choice(self._nodes(Op.ADD, Op.SUB, Op.XOR, Op.AND, Op.EQ, Op.NE, Op.ULT, Op.SLT))
        pattern = rf" ({'|'.join(_OPPOSITES)})( nuw| nsw)* "
        return self._edited(
            node, lambda line: re.sub(pattern, lambda found: f" {_OPPOSITES[found[1]]} ", line, count=1)
        )

    def exchange(self):
        """A branch's targets, or a phi's values."""
        node = self._random.choice(self._nodes(Op.BRANCH, Op.PHI))
        if self._operations[node].op is Op.BRANCH:
            return self._edited(
                node, lambda line: re.sub(r"(label %[-\w.]+), (label %[-\w.]+)", r"\2, \1", line)
            )
        return self._edited(
            node, lambda line: re.sub(r"\[ ([^,]+)(, [^]]+\], \[ )([^,]+)", r"[ \3\2\1", line, count=1)
        )

    def operand(self):
        node = self._random.choice(self._nodes(Op.LOAD, Op.STORE, Op.ADD, Op.PHI, Op.OFFSET))
        old = self._random.choice([each for each in self._operations[node].operands if isinstance(each, int)])
        alike = (
            each
            for each, other in enumerate(self._operations)
            if other.type is self._operations[old].type and other.op is not Op.STORE
        )
        new = self._random.choice(
            [each for each in alike if each != old and (each < node or each >= len(self._line_of))][-14:]
        )
        names = [self._function.nodes[each].name for each in (old, new)]
        return self._edited(
            node, lambda line: re.sub(rf"{re.escape(names[0])}(?![-\w.])", names[1], line, count=1)
        )

    def mutant(self):
        kinds = (
            [self.reorder] * 4
            + [self.hoist, self.sink, self.forward] * 3
            + [self.drop, self.repeat, self.operator, self.exchange, self.operand]
        )
        while True:
            try:
                lines = (kind := self._random.choice(kinds))()
            except IndexError:  # the function has nothing for this kind to change
                continue
            if lines != self._lines:
                return kind.__name__, "\n".join(lines) + "\n"


class Case(NamedTuple):
    kind: str  # "pass" for what the passes wrote
    runs_alike: bool
    outcome: object
    before: str
    after: str


def _is_valid(version):
    try:
        Graph(version)
    except Unrelated:
        return False
    return True


def _digests(bodies, rest, release, folder):
    named = (re.sub(r"@f\d+\(", f"@case{index}(", body, count=1) for index, body in enumerate(bodies))
    listed = ", ".join(f"ptr @case{index}" for index in range(len(bodies)))
    table = f"@cases = global [{len(bodies) + 1} x ptr] [{listed}, ptr null]\n"
    (folder / "cases.ll").write_text(rest + "".join(named) + table)
    call(
        f"clang-{release}",
        "-O0",
        "-w",
        folder / "cases.ll",
        ROOT / "tests/programs/mutants.c",
        "-o",
        folder / "cases",
    )
    return call(str(folder / "cases")).stdout.split()


def trial(seeds, pipeline, release, each, folder):
    """A case for what the passes made of each program, and about `each` mutants of that."""
    texts, generator = modules(seeds, pipeline, release), random.Random(seeds[0])
    (olds, old_rest), (news, rest) = map(_apart, texts)
    made = []
    for index, (body, version) in enumerate(zip(news, versions(texts[1]), strict=True)):
        mutator = _Mutator(body, version, generator)
        made += [
            (index, *pair) for pair in [("pass", body), *dict.fromkeys(mutator.mutant() for _ in range(each))]
        ]
    numbered = "".join(re.sub(r"@f\d+\(", f"@m{at}(", body, count=1) for at, (_, _, body) in enumerate(made))
    kept = [
        (*case, version)
        for case, version in zip(made, versions(rest + numbered), strict=True)
        if _is_valid(version)
    ]
    expected, found = (
        _digests(olds, old_rest, release, folder),
        _digests([case[2] for case in kept], rest, release, folder),
    )
    assert b"failed" not in expected
    earlier = versions(texts[0])
    return [
        Case(
            kind,
            digest == expected[index],
            compare(earlier[index], version),
            old_rest + olds[index],
            rest + body,
        )
        for (index, kind, body, version), digest in zip(kept, found, strict=True)
    ]


def tally(cases):
    return Counter(
        (
            "pass" if case.kind == "pass" else "alike" if case.runs_alike else "different",
            str(case.outcome.verdict),
        )
        for case in cases
    )
