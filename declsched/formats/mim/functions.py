"""Models a program: continuations are blocks, and parameters, lets and final expressions are nodes.

In continuation-passing style there are no branches to read. A block's successors are the continuations that it
mentions, and a name is a use of the node that binds it. What is out of scope is stated as a fact for rules/scopes.lp.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from declsched.formats.mim.lexer import MimTokens
from declsched.formats.mim.parser import ParsedProgram
from declsched.formats.mim.syntax import Binding, Body, Let, NameUse
from declsched.formats.sizes import TOO_LARGE, is_too_large
from declsched.ir.model import ENTRY, Block, Dialect, Effect, Function, Node, Ref, Role, Schedule
from declsched.support.errors import InputError
from declsched.support.graphs import Partition, depth_first, reverse
from declsched.support.text import clipped, unique_names

# These have no effect and cannot trap. Whatever else a let calls keeps it in its block.
_PURE = re.compile(
    r"%?(core\.(nat|ncmp|icmp|wrap|bit[12]|shr|conv|bitcast|idx|extrema|abs|minus|select|mode|I\d+)|math|mem\.(lea|Ptr\d?|M))(\.|$)"
)
_MOST_TOKENS_IN_A_NAME = 40
_OPERANDS = ("name", "global", "literal", "(")
_PLAIN_CONTINUATIONS = ("con", "cn", "ret")


def is_pure(tokens: MimTokens, span: range, uses: list[NameUse]) -> bool:
    for index in span:
        token = tokens[index]
        is_library = token.kind == "global" or (
            tokens.has_modules and token.kind == "name" and "." in token.text
        )
        if token.kind in ("cn", "fn", "lm", "let", "match") or (is_library and not _PURE.match(token.text)):
            return False
    is_applied = (use for use in uses if use.token in span and "." not in tokens[use.token].text)
    return not any(
        tokens[use.token + 1].kind in _OPERANDS and tokens[use.token - 1].kind not in (*_OPERANDS, ")")
        for use in is_applied
    )


def groups(program: ParsedProgram) -> list[list[Body]]:
    """The blocks of each function. Declarations at the top level that share variables are one function."""
    roots = [item for item in program.top.items if isinstance(item, Body)]
    number = {body: index for index, body in enumerate(roots)}
    for body in program.bodies:
        number.setdefault(body, number.get(body.parent or body, -1))
    partition = Partition(len(roots))
    for use in program.uses:
        home = _home(use.binding) if use.binding and not use.is_visible else None
        if home in number and (block := block_of(use.user)) in number:
            partition.join(number[block], number[home])
    _join_unfinished(program, roots, partition)
    found: dict[int, list[Body]] = defaultdict(list)
    for body in program.bodies:
        found[partition.find(number[body])].append(body)
    return [bodies for bodies in found.values() if any(body.opening for body in bodies)]


def _join_unfinished(program: ParsedProgram, roots: list[Body], partition: Partition) -> None:
    """In an unfinished program, a continuation with no body that nothing mentions is waiting for its call."""
    mentioned = {use.declaration for use in program.uses}
    waiting = [root for root, body in enumerate(roots) if not body.opening and body not in mentioned]
    defined = {partition.find(root) for root, body in enumerate(roots) if body.opening}
    unfinished = [root for root in waiting if partition.find(root) in defined]
    for root in waiting:
        if unfinished and root not in unfinished:
            partition.join(root, unfinished[0])


def block_of(user: Let | Body) -> Body | None:
    return user.parent if isinstance(user, Let) else user


def _home(binding: Binding) -> Body | None:
    """The block that binds it."""
    if binding.owner is None:
        return None
    return binding.owner if isinstance(binding.owner, Body) and binding.is_parameter else binding.owner.parent


class MimModel:
    def __init__(self, program: ParsedProgram, bodies: list[Body]) -> None:
        """With the top level as its only body, it holds just the faults that lie outside every function."""
        self._program, self._tokens = program, program.tokens
        if is_too_large(len(bodies)):
            raise InputError(TOO_LARGE, self._line(bodies[0].start))
        entry = self._entry(bodies)
        self.bodies = [entry, *(body for body in bodies if body is not entry)]
        self.index = {body: index for index, body in enumerate(self.bodies)}
        self.sources: list[Binding | Let | Body | NameUse] = []  # for each node
        self.node_of: dict[Binding, int] = {}
        self._nodes: list[Node] = []
        self._facts: dict[str, list[tuple[Ref | int | str, ...]]] = defaultdict(list)
        self._order = [self._add_nodes(block, body) for block, body in enumerate(self.bodies)]
        names = unique_names(
            body.name.name if body.name else f"{body.keyword}@{self._line(body.start)}"
            for body in self.bodies
        )
        blocks = [
            Block(name, self._successors(body), has_fixed_targets=True)
            for name, body in zip(names, self.bodies, strict=True)
        ]
        walk = depth_first([block.succs for block in blocks], [ENTRY])
        self._connect(live=set(walk.preorder))
        self._state_structure()
        layout = walk.postorder[::-1] + sorted(set(range(len(blocks))) - set(walk.preorder))
        self.function = Function(
            names[ENTRY] if entry.keyword else "the top level",
            blocks,
            self._nodes,
            Schedule(self._order, layout),
            dialect=frozenset({Dialect.NESTED_SCOPES}),
            facts=dict(self._facts),
            has_stated_pins=True,
            call_chains=self._call_chains(blocks),
        )

    def _entry(self, bodies: list[Body]) -> Body:
        """By preference a declaration at the top level, with a body, that no other mentions, and that is extern."""
        top, mentioned = self._program.top, set[Let | Body | None]()
        if sum(body.parent is top for body in bodies) > 1:
            for body in bodies:
                root = self._root(body)
                mentioned.update(
                    use.declaration
                    for use in self.uses_in(body)
                    if use.binding and use.binding.root is not root
                )
        return min(
            bodies,
            key=lambda body: (
                body.parent is not top,
                not body.opening,
                body in mentioned,
                not body.is_extern,
            ),
        )

    def _root(self, body: Body) -> Body:
        while body.parent is not None and body.parent is not self._program.top:
            body = body.parent
        return body

    def _line(self, token: int) -> int:
        return self._program.source.line_of(self._tokens[token].start)

    def _text(self, span: range) -> str:
        first, last = (
            self._tokens[span.start],
            self._tokens[min(span.stop, span.start + _MOST_TOKENS_IN_A_NAME) - 1],
        )
        return clipped(" ".join(self._program.source.text[first.start : last.start + len(last.text)].split()))

    @staticmethod
    def uses_in(body: Body) -> list[NameUse]:
        return [*body.uses, *(use for item in body.items if isinstance(item, Let) for use in item.uses)]

    def _add(self, source: Binding | Let | Body | NameUse, node: Node) -> int:
        self.sources.append(source)
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _add_nodes(self, block: int, body: Body) -> list[int]:
        first = len(self._nodes)
        for parameter in body.parameters:
            self.node_of[parameter] = self._add(
                parameter, Node(parameter.name, "parameter", pin=block, cost=0, is_fence=True)
            )
        for let in (item for item in body.items if isinstance(item, Let) and body.keyword):
            node = Node(", ".join(name.name for name in let.names), self._tokens[let.value or let.start].text)
            if not let.value or not is_pure(self._tokens, range(let.value, let.end), let.uses):
                node.pin, node.effects, node.is_single = block, frozenset({Effect.TRAPS}), True
            self.node_of.update(dict.fromkeys(let.names, self._add(let, node)))
        for use in self.uses_in(body):
            self._note_fault(use, block)
        for again, original in self._program.redeclared:
            if again.owner in self.index and again.owner is body:
                self._facts["redeclared"].append((self._marker(again, block), self._marker(original, block)))
        if body.final:
            self._add(body, Node(self._text(body.final), "call", Role.TERMINATOR, pin=block))
        return list(range(first, len(self._nodes)))

    def _marker(self, source: Binding | NameUse, block: int) -> Ref:
        """A node that only gives a message its name and its line."""
        return Ref("node", self._add(source, Node(source.name, role=Role.MARKER, pin=block, cost=0)))

    def _note_fault(self, use: NameUse, block: int) -> None:
        program = self._program
        if use.is_visible or use.is_label or use.name in program.imports:
            return
        if use.binding is not None:
            home = None
            if use.binding.is_parameter or isinstance(use.binding.owner, Let):
                home = self.index.get(_home(use.binding) or program.top)
            markers = self._marker(use, block), self._marker(use.binding, block)
            self._facts["hidden"].append((*markers, -1 if home is None else Ref("block", home)))
        elif use.name in program.bindings or not (
            program.imports and (use.name[0].isupper() or "." in self._tokens[use.token].text)
        ):
            self._facts["unbound" if use.name not in program.bindings else "ambiguous"].append(
                (self._marker(use, block),)
            )

    def mentions(self, body: Body) -> list[Body]:
        named = (use.declaration for use in self.uses_in(body) if not use.in_head)
        return [other for other in [*named, *body.inline] if isinstance(other, Body) and other in self.index]

    def _successors(self, body: Body) -> tuple[int, ...]:
        """A closure may run many times for one mention, as a loop's body does. It gets an edge to itself."""
        head = self._tokens[body.start : body.opening] if body.keyword != "ret" else []
        is_closure = body is not self.bodies[ENTRY] and (
            body.keyword not in _PLAIN_CONTINUATIONS or any(token.kind == "Cn" for token in head)
        )
        # A function that calls itself starts afresh: nothing that it has computed carries over.
        succs = [*self.mentions(body), body] if is_closure else self.mentions(body)
        return tuple(dict.fromkeys(self.index[succ] for succ in succs if succ is not self.bodies[ENTRY]))

    def _values(self, uses: list[NameUse]) -> list[tuple[NameUse, int]]:
        """The uses that name a node of this function, with that node."""
        return [
            (use, self.node_of[use.binding]) for use in uses if use.binding in self.node_of and use.binding
        ]

    def _connect(self, live: set[int]) -> None:
        homes = {node: block for block, nodes in enumerate(self._order) for node in nodes}
        for index, source in enumerate(self.sources):
            if not isinstance(source, Let | Body):
                continue
            node = self._nodes[index]
            inputs = (
                value for use, value in self._values(source.uses) if not (use.in_head and value == index)
            )
            node.inputs = tuple(dict.fromkeys(inputs))
            if any(use.declaration in self.index for use in source.uses):
                node.pin = homes[index]  # it gives its block a successor
        for block, body in enumerate(self.bodies):
            # What a head or dead code uses has to stay in scope there, which dominance does not say.
            for use, value in self._values(self.uses_in(body)):
                if block not in live or (use.in_head and use.user is body):
                    self._nodes[value].pin = homes[value]

    def _state_structure(self) -> None:
        blocks = {body: Ref("block", block) for body, block in self.index.items()}
        self._facts["extern"] = [(block,) for body, block in blocks.items() if body.is_extern]
        self._facts["written_in"] = [
            (block, blocks[body.parent])
            for body, block in blocks.items()
            if body.parent and body.parent in blocks
        ]
        self._facts["parameter"] = [
            (Ref("node", self.node_of[parameter]),) for body in blocks for parameter in body.parameters
        ]

    def _returns_to(self, body: Body) -> NameUse | None:
        """The name that is the last argument of its final call, as the `k` of `f (x, k)`."""
        if not body.uses or (last := body.uses[-1]).token != body.final.stop - 2:
            return None
        signs = self._tokens[last.token - 1].kind, self._tokens[last.token + 1].kind
        return last if signs == (",", ")") else None

    def _call_chains(self, blocks: list[Block]) -> list[list[int]]:
        """Runs of blocks in which each ends in a call that returns to the next, and nothing else leads there."""
        preds, following = reverse([block.succs for block in blocks]), {}
        counts = Counter(use.binding for body in self.bodies for use in self.uses_in(body))
        for block, body in enumerate(self.bodies):
            use = self._returns_to(body)
            target = use.declaration if use and counts[use.binding] == 1 else None
            if not isinstance(target, Body) or target not in self.index:
                continue
            if target.opening and preds[self.index[target]] == [block]:
                following[block] = self.index[target]
        chains = [[start] for start in sorted(following.keys() - following.values())]
        for chain in chains:
            while chain[-1] in following:
                chain.append(following[chain[-1]])
        return [chain for chain in chains if len(chain) > 2]
