"""Random graphs with subgroup operations, and where their invocations have to meet. No code of declsched's decides.

A graph's branches go by a generator in the buffer, and never by a subgroup operation. So an invocation takes the
same path before and after a repair, and only those that it runs each operation with can differ.

There are three families: tangles laid out in their own order, tangles in a random order, and structured programs
as a front end lays them out, with some of their merges left in. Invocations have *met* in the input:

- all of them, at a block that post-dominates the entry and lies on no cycle;
- those that reach a block in the same trip of each natural loop around it, where the graph is unambiguous;
- in a structured program, those that ran a block together while it had all its merges, and no others.
"""

import random
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.kit import lockstep, tangles
from tests.kit.outside import assemble, call, shared, spirv_val
from tests.kit.structuring import repaired

INVOCATIONS = 16
LAVAPIPE_SUBGROUP = 8
GRAPHS_IN_A_MODULE = 50
AS_LAID_OUT = "apart as laid out, with a warning"
FUEL = 6  # back edges that one invocation may take
WORDS = 3  # for each invocation of each graph: its generator, its fuel and a digest of its votes
NUMBERS = (0, 1, 2, 3, FUEL, 15, 28, 30, 31, WORDS * INVOCATIONS, 40503, 2654435761, 2**31, 3 * 2**30)


class Graph(NamedTuple):
    succs: list  # a branch lists its back edge first
    backward: set  # the blocks whose first edge takes fuel
    layout: list
    voting: set
    merges: dict  # by header: the merge block, and a loop's continue target
    kept: set  # the headers whose merges the input has


def random_graph(seed):
    rng = random.Random(seed)
    if seed % 4 == 3:
        return _FrontEnd(rng).graph()
    succs = tangles.tangle(rng, rng.randint(5, 20), rng.choice([0, 0.12, 0.3]))
    backward = {block for block, targets in enumerate(succs) if targets and targets[0] <= block}
    above, layout = tangles.dominators(succs), list(range(len(succs)))
    if seed % 4 == 2:
        layout = []
        while ready := [block for block in range(len(succs)) if above[block] - set(layout) == {block}]:
            layout.append(rng.choice(ready))
    share = rng.choice([0.1, 0.3, 0.8])
    voting = {block for block in layout if rng.random() < share} | {
        rng.randrange(len(succs) // 2, len(succs))
    }
    return Graph(succs, backward, layout, voting, {}, set())


class _FrontEnd:
    """Nested ifs and loops, with breaks, continues and returns. Every loop can go round."""

    def __init__(self, rng):
        self.rng, self.succs, self.layout, self.merges, self.backward = rng, [], [], {}, set()

    def graph(self):
        rng = self.rng
        self._statements(self._open(self._new()), 3, ())
        voting = {block for block in self.layout if rng.random() < 0.5}
        share = rng.choice([0, 0.5, 0.8])
        kept = {header for header in self.merges if rng.random() < share}
        return Graph(self.succs, self.backward, self.layout, voting, self.merges, kept)

    def _new(self):
        self.succs.append([])
        return len(self.succs) - 1

    def _open(self, block):
        self.layout.append(block)
        return block

    def _statements(self, block, depth, jumps):
        """Returns the block that they end in."""
        for _ in range(self.rng.randint(depth // 2, 2) if depth else 0):
            block = self.rng.choice([self._selection, self._selection, self._loop])(block, depth - 1, jumps)
        return block

    def _selection(self, header, depth, jumps):
        arm, merge = self._new(), self._new()
        self.succs[header], self.merges[header] = [arm, merge], (merge,)
        end = self._statements(self._open(arm), depth, jumps)
        self.succs[end] = self.rng.choice([[merge], [merge], [], *([jump] for jump in jumps)])
        return self._open(merge)

    def _loop(self, before, depth, _):
        header, body, latch, merge = (self._new() for _ in range(4))
        self.succs[before], self.succs[header], self.succs[latch] = [header], [body], [header, merge]
        self.merges[self._open(header)] = merge, latch
        self.succs[self._statements(self._open(body), depth, (merge, merge, latch))] = [latch]
        self.backward.add(self._open(latch))
        return self._open(merge)


# ---- As SPIR-V ----


def as_module(graphs, size=INVOCATIONS, with_all_merges=False):
    numbers = sorted({*NUMBERS, *(WORDS * INVOCATIONS * number for number in range(len(graphs)))})
    lines = [
        "; Version: 1.3\nOpCapability Shader\nOpCapability GroupNonUniformArithmetic\nOpMemoryModel Logical GLSL450",
        f'OpEntryPoint GLCompute %main "main" %index\nOpExecutionMode %main LocalSize {size} 1 1',
        "OpDecorate %index BuiltIn LocalInvocationIndex\nOpDecorate %words ArrayStride 4",
        "OpMemberDecorate %Buffer 0 Offset 0\nOpDecorate %Buffer Block",
        "OpDecorate %buffer DescriptorSet 0\nOpDecorate %buffer Binding 0",
        "%void = OpTypeVoid\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0\n%action = OpTypeFunction %void",
        *(f"%n{number} = OpConstant %uint {number}" for number in numbers),
        "%words = OpTypeRuntimeArray %uint\n%Buffer = OpTypeStruct %words\n%to_input = OpTypePointer Input %uint",
        "%to_Buffer = OpTypePointer StorageBuffer %Buffer\n%to_word = OpTypePointer StorageBuffer %uint",
        "%buffer = OpVariable %to_Buffer StorageBuffer\n%index = OpVariable %to_input Input",
        "%main = OpFunction %void None %action\n%start = OpLabel",
        *(f"%call{number} = OpFunctionCall %void %f{number}" for number in range(len(graphs))),
        "OpReturn\nOpFunctionEnd",
    ]
    for number, graph in enumerate(graphs):
        lines.append(f"%f{number} = OpFunction %void None %action")
        for block in graph.layout:
            code = _block(graph, block, WORDS * INVOCATIONS * number, with_all_merges or block in graph.kept)
            lines.append("\n".join(code).replace("@", f"%f{number}").replace("#", str(block)))
        lines.append("OpFunctionEnd")
    return "\n".join(lines) + "\n"


def _block(graph, block, first_word, has_merge):
    """`@` stands for the function, and `#` for the block."""
    yield "@L# = OpLabel"
    if not block:
        yield "@lane = OpLoad %uint %index\n@own = OpIMul %uint @lane %n3\n@square = OpIMul %uint @own @lane"
        yield f"@at0 = OpIAdd %uint @own %n{first_word}\n@at1 = OpIAdd %uint @at0 %n1\n@at2 = OpIAdd %uint @at0 %n2"
        for word, name in enumerate(["state", "fuel", "digest"]):
            yield f"@{name} = OpAccessChain %to_word %buffer %n0 @at{word}"
        yield "@seed = OpIAdd %uint @own %n1\nOpStore @state @seed\nOpStore @fuel %n0\nOpStore @digest %n0\n@weight = OpIAdd %uint @square %n1"
    if block in graph.voting:
        yield "@vote# = OpGroupNonUniformIAdd %uint %n3 Reduce @weight\n@old# = OpLoad %uint @digest"
        yield "@shifted# = OpIMul %uint @old# %n31\n@new# = OpIAdd %uint @shifted# @vote#\nOpStore @digest @new#"
    targets = [f"@L{succ}" for succ in graph.succs[block]]
    if len(targets) > 1:
        yield "@s# = OpLoad %uint @state\n@t# = OpIAdd %uint @s# %n40503\n@u# = OpIMul %uint @t# %n2654435761"
        yield "OpStore @state @u#\n@way# = OpShiftRightLogical %uint @u# %n30"
    if block in graph.backward:
        yield "@had# = OpLoad %uint @fuel\n@spent# = OpIAdd %uint @had# %n1\nOpStore @fuel @spent#"
        yield f"@sum# = OpIAdd %uint @spent# @way#\n@go# = OpULessThan %bool @sum# %n{FUEL}"
    elif len(targets) == 2:
        yield "@go# = OpULessThan %bool @way# %n2"
    if has_merge and block in graph.merges:
        labels = [f"@L{operand}" for operand in graph.merges[block]]
        yield f"Op{'Loop' if len(labels) == 2 else 'Selection'}Merge {' '.join(labels)} None"
    if len(targets) > 2:
        yield "OpSwitch @way# {} 1 {} 2 {} 3 {}".format(*targets)
    else:
        yield " ".join([("OpReturn", "OpBranch", "OpBranchConditional @go#")[len(targets)], *targets])


def simulated(text, size=INVOCATIONS):
    """The buffer, and each function's run."""
    memory, constants = {}, lockstep.constants_in(text)
    return memory, [
        lockstep.Subgroup(blocks, constants, memory, size) for blocks in lockstep.functions_in(text)
    ]


def simulator_agrees_with_lavapipe(seed, folder):
    """On a restructured graph. Where invocations may meet at a case, lavapipe has them do so: no votes are there."""
    graph = random_graph(seed)
    above = tangles.dominators(graph.succs)
    voting = {
        block for block in graph.voting if not any(_is_shared_case(graph, other) for other in above[block])
    }
    text = repaired(as_module([graph._replace(voting=voting)], LAVAPIPE_SUBGROUP), 2, restructure=True)[
        1
    ].decode()
    memory, _ = simulated(text, LAVAPIPE_SUBGROUP)
    (folder / "votes.spv").write_bytes(assemble(text, "spv1.3"))
    options = ("--dump", "--groups", 1, "--words", max(memory) + 1)
    _, *words = call(
        sys.executable, shared("tools/run_compute.py"), folder / "votes.spv", *options
    ).stdout.split()
    return all(int(words[address]) == word for address, word in memory.items())


# ---- Where the input's invocations meet ----


def path_of(graph, lane):
    """The blocks that an invocation runs."""
    state, fuel, path = WORDS * lane + 1, 0, [0]
    while targets := graph.succs[path[-1]]:
        way = 0
        if len(targets) > 1:
            state = (state + 40503) * 2654435761 & tangles.WORD
            way = state >> 30
        if path[-1] in graph.backward:
            fuel += 1
            way = int(fuel + way >= FUEL)
        elif len(targets) == 2:
            way = int(way >= 2)
        path.append(targets[way])
    return path


def _reached(succs, starts, avoiding=None):
    found, pending = set(), list(starts)
    while pending:
        if (block := pending.pop()) not in found and block != avoiding:
            found.add(block)
            pending += succs[block]
    return found


def where_all_meet(graph):
    succs = graph.succs
    unavoidable = (
        block for block in graph.voting if all(succs[other] for other in _reached(succs, [0], block))
    )
    return {block for block in unavoidable if block not in _reached(succs, succs[block])}


def _natural_loops(succs, above):
    preds = [[pred for pred, targets in enumerate(succs) if block in targets] for block in range(len(succs))]
    loops = {}
    for header, sources in enumerate(preds):
        if latches := [pred for pred in sources if header in above[pred]]:
            loops[header] = _reached(preds, latches, header) | {header}, latches
    return loops


def _is_shared_case(graph, block):
    is_case = any(len(targets) > 2 and block in targets for targets in graph.succs)
    return is_case and sum(targets.count(block) for targets in graph.succs) > 1


def _is_unambiguous(graph, block, above, loops):
    """It lies on no cycle with several entries, below no case that several edges lead to, and could not be the
    `x` of `if (c) { x; break; }`."""
    succs, place = graph.succs, graph.layout.index
    forward = [
        [succ for succ in targets if succ not in above[source]] for source, targets in enumerate(succs)
    ]
    for dominator in above[block]:
        if dominator in _reached(forward, forward[dominator]) and dominator in _reached(succs, succs[block]):
            return False
        if _is_shared_case(graph, dominator):
            return False
        members, latches = loops.get(dominator, ({block}, ()))
        if block not in members and place(block) < max(map(place, latches)):
            return False
    return True


def same_trip_groups(graph):
    """For each invocation and each of its votes: those that have to run it too, or None where the graph is silent."""
    above = tangles.dominators(graph.succs)
    loops = _natural_loops(graph.succs, above)
    clear = {block for block in graph.voting if _is_unambiguous(graph, block, above, loops)}
    groups, expected = defaultdict(set), []
    for lane in range(INVOCATIONS):
        trips, own, path = {}, [], path_of(graph, lane)
        for previous, block in zip([None, *path], path, strict=False):
            if block in loops:
                trips[block] = trips[block] + 1 if previous in loops[block][1] else 0
            instance = block, *(trips[header] for header, (members, _) in loops.items() if block in members)
            groups[instance].add(lane)
            if block in graph.voting:
                own.append(groups[instance] if block in clear else None)
        expected.append(own)
    return expected


def faults_of(graph, votes, is_warned):
    """How the votes of a repaired graph differ from the input's."""
    blocks = [[int(name.partition("vote")[2]) for name, _ in own] for own in votes]
    paths = (path_of(graph, lane) for lane in range(INVOCATIONS))
    if blocks != [[block for block in path if block in graph.voting] for path in paths]:
        return {"other path"}
    if graph.merges:
        _, (original,) = simulated(as_module([graph], with_all_merges=True))
        groups = [[[together for _, together in own] for own in run] for run in (votes, original.votes)]
        return set() if groups[0] == groups[1] else {"unlike the original"}
    faults, all_meet = set(), where_all_meet(graph)
    for own_blocks, own_votes, own_groups in zip(blocks, votes, same_trip_groups(graph), strict=True):
        for block, (_, together), group in zip(own_blocks, own_votes, own_groups, strict=True):
            if group is not None and together != group:
                faults.add("same trip, but apart")
            elif block in all_meet and len(together) < INVOCATIONS:
                faults.add(AS_LAID_OUT if is_warned else "all met, but apart")
    return faults


def trial(seeds, restructure, time_limit=None):
    """Counts what happened, and returns the seeds of each kind of fault."""
    tally, faulty, seeds = Counter(), defaultdict(list), list(seeds)
    for start in range(0, len(seeds), GRAPHS_IN_A_MODULE):
        graphs = {seed: random_graph(seed) for seed in seeds[start : start + GRAPHS_IN_A_MODULE]}
        while True:  # a module is written only once the graphs that are refused have been taken out
            result, written = repaired(as_module(list(graphs.values())), time_limit, restructure=restructure)
            _main, *functions = result.functions
            if written is not None:
                break
            for seed, function in zip(list(graphs), functions, strict=True):
                if function.status in ("infeasible", "unknown"):
                    tally[str(function.status)] += 1
                    if graphs.pop(seed).merges or restructure:
                        faulty["refused"].append(seed)
        if spirv_val(written.decode()):
            faulty["in an invalid module"] += graphs
        _, runs = simulated(written.decode())
        for (seed, graph), function, run in zip(graphs.items(), functions, runs, strict=True):
            for fault in faults_of(graph, run.votes, is_warned=bool(function.warnings)):
                faulty[fault].append(seed)
            tally["written"] += 1
            tally["places where all meet"] += len(where_all_meet(graph))
    return tally, dict(faulty)
