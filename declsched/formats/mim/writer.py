"""Prints a program with its lets and bodies where a schedule has them.

The text is read back to see that each name still means what it did. Where one is captured, its binder is
renamed. Where one is out of scope, the function is nested like its dominator tree, which always works.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from declsched.analysis.flow import Flow
from declsched.formats.mim.functions import MimModel, block_of
from declsched.formats.mim.parser import ParsedProgram
from declsched.formats.mim.syntax import Binding, Body, Let, Step, fresh_name, run
from declsched.ir.model import Function
from declsched.support.errors import InternalError
from declsched.support.graphs import depth_first, strong_components
from declsched.support.text import Source

Item = Let | Body
_INDENT = 4
_MOST_ROUNDS = 8


def rewrite(program: ParsedProgram, changes: Sequence[tuple[MimModel, Function]]) -> str:
    renested = {model for model, result in changes if result.blocks != model.function.blocks}
    names: dict[Binding, str] = {}
    owner = {body: model for model, _ in changes for body in model.bodies}
    for _ in range(_MOST_ROUNDS * (len(changes) + 1)):
        printer = _Printer(program, changes, renested, names)
        captured, hidden = printer.misread()
        if not captured and not hidden:
            return printer.text
        stuck = {owner[body] for body in hidden if body in owner} - renested
        if stuck:
            renested |= stuck
            names = {}
        elif not captured:
            return printer.text  # the input was out of scope there too, and the rules will say so
        else:
            taken = {*program.bindings, *names.values()}
            names |= {binding: fresh_name(f"{binding.name}_", taken) for binding in captured}
    raise InternalError("no nesting and no renaming gives each name its binder")


def _where_from(body: Body, groups: list[list[Item]], keeps_final: bool) -> int:
    """The first group to write after `where`. None moves there from ahead of the final expression."""
    ahead = set(body.items[: body.where_from])
    trailing = set(body.items[body.where_from :]) if keeps_final else set()
    first = max((at + 1 for at, group in enumerate(groups) if not ahead.isdisjoint(group)), default=0)
    return next((at for at in range(first, len(groups)) if not trailing.isdisjoint(groups[at])), len(groups))


class _Printer:
    def __init__(
        self,
        program: ParsedProgram,
        changes: Sequence[tuple[MimModel, Function]],
        renested: set[MimModel],
        names: Mapping[Binding, str],
    ) -> None:
        self._program, self._tokens = program, program.tokens
        self._spelling = {
            use.token: names[use.binding] for use in program.uses if use.binding in names and use.binding
        }
        self._spelling |= {binding.token: name for binding, name in names.items()}
        self._items: dict[Body, list[Item]] = {}
        self._final: dict[Body, Body] = {}  # whose final expression each block now has
        self._parent: dict[Item, Body] = {}
        for model, result in changes:
            self._arrange(model, result, model in renested)
            self._list_items(model, result)
        self._waits = self._dependencies()
        self._parts: list[str] = []
        self._length, self._has_tabs = 0, re.search(r"[\r\n]\t", program.source.text) is not None
        self._origin: dict[int, int] = {}  # for an offset in the new text, the token that stands there
        holes = [item for item in program.top.items if isinstance(item, Body)]
        run(self._with_holes(range(len(self._tokens)), holes, 0, at_top=True))
        self.text = "".join(self._parts)

    def _arrange(self, model: MimModel, result: Function, like_dominators: bool) -> None:
        assert result.schedule is not None
        tree = Flow(result).dominators
        for block, body in enumerate(model.bodies):
            for source in (model.sources[node] for node in result.schedule.order[block]):
                if isinstance(source, Let):
                    self._parent[source] = body
                elif isinstance(source, Body):
                    self._final[body] = source
                    self._parent.update(dict.fromkeys(source.inline, body))
            if body.name and body.parent:
                follows = like_dominators and tree.parent[block] >= 0 and body.opening and not body.is_extern
                self._parent[body] = model.bodies[tree.parent[block]] if follows else body.parent

    def _list_items(self, model: MimModel, result: Function) -> None:
        """What arrives in a block comes after what stays there. Then the lets take their places in the schedule's order."""
        assert result.schedule is not None
        arrived: dict[Body, list[Item]] = defaultdict(list)
        declared: list[Item] = [source for source in model.sources if isinstance(source, Let)]
        for item in declared + [body for body in model.bodies if body.name]:
            if self._parent[item] is not item.parent:
                arrived[self._parent[item]].append(item)
        for body, nodes in zip(model.bodies, result.schedule.order, strict=False):
            items = [item for item in body.items if self._parent[item] is body] + arrived[body]
            lets = (source for node in nodes if isinstance(source := model.sources[node], Let))
            self._items[body] = [next(lets) if isinstance(item, Let) else item for item in items]

    def _dependencies(self) -> dict[Item, list[Item]]:
        """For each declaration, those of its own block that it or anything inside it uses."""
        waits: dict[Item, list[Item]] = defaultdict(list)
        holder = {source: body for body, source in self._final.items()}
        for use in self._program.uses:
            wanted = use.declaration
            if wanted is not None and wanted in self._parent:
                item: Item | None = (
                    holder.get(use.user, use.user)
                    if isinstance(use.user, Body) and not use.in_head
                    else use.user
                )
                while item is not None and self._parent.get(item) is not self._parent[wanted]:
                    item = self._parent.get(item)
                if item is not None and item is not wanted:
                    waits[item].append(wanted)
        return waits

    def _groups(self, body: Body) -> list[list[Item]]:
        """In an order in which each sees what it needs. Functions that need one another are one group."""
        items = self._items[body]
        number = {item: index for index, item in enumerate(items)}
        needs = [sorted(number[other] for other in self._waits[item] if other in number) for item in items]
        components = strong_components(range(len(items)), needs.__getitem__)
        group = {index: sorted(component) for component in components for index in component}
        wide = [
            [group[need][0] for member in group[at] for need in needs[member]] for at in range(len(items))
        ]
        order = depth_first(wide, (group[index][0] for index in range(len(items)))).postorder
        return [[items[member] for member in group[index]] for index in order]

    # ---- Text ----

    def _write(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    def _copy(self, span: range, shift: int, line: int | None = None) -> None:
        """With `line`, the first token begins a line that is indented so far."""
        text = self._program.source.text
        for index in span:
            token = self._tokens[index]
            gap = text[token.cut : token.start]
            if shift:
                gap = re.sub(
                    r"(?<=[\r\n])[ \t]*(?![\r\n \t])",
                    lambda found: self._margin(len(found[0].expandtabs(_INDENT)) + shift),
                    gap,
                )
            begins_line = line is not None and index == span.start
            if "\n" not in gap and "\r" not in gap and (begins_line or self._ends_in_comment()):
                gap = self._program.source.newline + self._margin(line or 0) + gap.lstrip()
            self._write(gap)
            self._origin[self._length] = index
            self._write(self._spelling.get(index, token.text))
            if index + 1 < len(self._tokens) and (
                rest := text[token.start + len(token.text) : self._tokens[index + 1].cut]
            ):
                self._write(rest)

    def _ends_in_comment(self) -> bool:
        return bool(self._parts) and "//" in self._parts[-1] and self._parts[-1][0] in " \t/"

    def _margin(self, column: int) -> str:
        return "\t" * (column // _INDENT) if self._has_tabs else " " * column

    def _column(self, token: int) -> int:
        """The indentation of the line that the token stands on."""
        source = self._program.source
        line = source.text[
            source.line_starts[source.line_of(self._tokens[token].start) - 1] : self._tokens[token].start
        ]
        return len(line.expandtabs(_INDENT)) - len(line.expandtabs(_INDENT).lstrip())

    def _with_holes(
        self, span: range, holes: Sequence[Body], shift: int, line: int | None = None, at_top: bool = False
    ) -> Step:
        done = span.start
        for hole in sorted(holes, key=lambda body: body.start):
            self._copy(range(done, hole.start), shift, line if done == span.start else None)
            done = hole.end
            if at_top and self._parent.get(hole, hole.parent) is not hole.parent:
                done += self._tokens[done].kind == ";"
            else:
                yield self._block(hole, shift, line if hole.start == span.start else None)
        self._copy(range(done, span.stop), shift, line if done == span.start else None)

    def _block(self, body: Body, shift: int, line: int | None) -> Step:
        groups = self._groups(body) if body in self._items else []
        final = self._final.get(body, body)
        if body not in self._items or (final is body and self._stands(body)):
            holes = [item for item in [*body.items, *body.inline] if isinstance(item, Body)]
            yield self._with_holes(range(body.start, body.end), holes, shift, line)
            return
        self._copy(range(body.start, body.opening), shift, line)
        has_own_line = self._column(body.opening) > self._column(body.start) or body.keyword == "ret"
        indent = (self._column(body.opening) if has_own_line else self._column(body.start) + _INDENT) + shift
        split = _where_from(body, groups, keeps_final=final is body)
        for group in groups[:split]:
            yield self._group(group, indent)
        yield self._with_holes(
            final.final,
            final.inline,
            indent - self._column(final.final.start),
            indent if groups or has_own_line else None,
        )
        if groups[split:]:
            self._copy(range(body.final.stop, body.final.stop + 1), shift)
            for group in reversed(groups[split:]):
                yield self._group(group, self._column(body.final.stop + 1) + shift)
            self._copy(range(body.closing - 1, body.closing), shift)
        elif (
            body.closing == body.end
            and body.closing > body.final.stop
            and self._tokens[body.end].kind != ";"
            and body.name
        ):
            self._punctuate(";")  # only after `end` was it optional
        self._copy(range(body.closing, body.end), shift)

    def _stands(self, body: Body) -> bool:
        place = {item: index for index, item in enumerate(body.items)}
        if self._items[body] != body.items:
            return False
        is_joined = [self._tokens[item.start - 1].kind == "and" for item in body.items]
        for item, index in place.items():
            needed = (place[other] for other in self._waits[item] if other in place)
            if not all(at < index or all(is_joined[index + 1 : at + 1]) for at in needed):
                return False
        return True

    def _punctuate(self, sign: str) -> None:
        """Ahead of a comment that ends the line."""
        comment = self._parts.pop() if self._ends_in_comment() else ""
        self._length -= len(comment)
        self._write(sign)
        if comment:
            self._write(comment)

    def _group(self, group: list[Item], indent: int) -> Step:
        for item in group:
            shift = indent - self._column(item.start)
            if item is not group[0]:
                self._write(
                    f"{self._program.source.newline}{self._margin(indent)}{self._tokens.keyword('and')}"
                )
            if isinstance(item, Body):
                yield self._block(item, shift, indent if item is group[0] else None)
            else:
                self._copy(range(item.start, item.end), shift, indent)
        if self._tokens[group[-1].end].kind == ";":
            self._copy(range(group[-1].end, group[-1].end + 1), 0)
        elif self._parts[-1] != ";":
            self._punctuate(";")

    def misread(self) -> tuple[set[Binding], set[Body]]:
        """The bindings that another has captured a use from, and the blocks with a use that is out of scope."""
        reread = ParsedProgram(Source(self._program.source.encode(self.text)))
        uses = {use.token: use for use in self._program.uses}
        bindings = {binding.token: binding for same in self._program.bindings.values() for binding in same}

        def origin(token: int) -> int:
            return self._origin.get(reread.tokens[token].start, -1)

        captured = {
            bindings[origin(again.token)] for again, _ in reread.redeclared if not self._program.redeclared
        }
        hidden: set[Body] = set()
        for new in reread.uses:
            old = uses.get(origin(new.token))
            if old is None:
                continue
            if old.binding is None:
                if new.is_visible and new.binding and origin(new.binding.token) in bindings:
                    captured.add(bindings[origin(new.binding.token)])
            elif not new.is_visible or new.binding is None:
                hidden.add(block_of(old.user) or self._program.top)
            elif (found := origin(new.binding.token)) != old.binding.token:
                # The hidden `return` of a function has no name to change.
                captured.add(
                    old.binding if old.binding.token in bindings else bindings.get(found, old.binding)
                )
        return captured | self._bound_twice(), hidden

    def _bound_twice(self) -> set[Binding]:
        """The names that came to a scope that has their like, in the old syntax, which forbids that."""
        found: set[Binding] = set()
        for body, items in self._items.items() if self._tokens.is_old else ():
            lets = [item for item in items if isinstance(item, Let)]
            bound = [*body.parameters, *(name for let in lets for name in let.names)]
            spelt = {name: self._spelling.get(name.token, name.name) for name in bound}
            counts = Counter(spelt.values())
            for let in lets:
                if let.parent is not body:
                    found.update(name for name in let.names if name.name != "_" and counts[spelt[name]] > 1)
        return found
