"""Parses declarations and patterns. A type or an expression is only a balanced run of tokens with names in it.

It is recursive descent, with generators for calls (`syntax.run`), so that deep nesting needs no stack. It reads
Thorin 2 and Mim alike, and notes each binder, use and scope as an event for `scopes.resolve`.
"""

from __future__ import annotations

from collections import defaultdict

from declsched.formats.mim.lexer import CLOSERS, MimTokens
from declsched.formats.mim.scopes import CLOSE, OPEN, guess_binders, resolve
from declsched.formats.mim.syntax import Binding, Body, Let, NameUse, Step, run
from declsched.support.errors import InputError
from declsched.support.limits import MAX_TEXT_NESTING
from declsched.support.text import Source

_FUNCTIONS = ("con", "fun", "lam")
_INLINE = ("cn", "fn", "lm")
_MODIFIERS = ("extern", "pub", "priv", "anx")
_KEPT = ("axm", "ax", "rec", "rule", "norm", "ccon", "cfun", "Pi", "Sigma", "Arr", "pack", "def", "mod")
_IMPORTS = ("import", "plugin", "use", "module")
_ENDS = frozenset({"", ",", ";", "=", "$", "|", "=>", "and", "with", "when", "where", *CLOSERS.values()})


class ParsedProgram:
    """Names are resolved afterwards, from a list of events, because `where` and `and` bind backwards."""

    def __init__(self, source: Source, like: MimTokens | None = None) -> None:
        """With `like`, the text is one expression."""
        self.source, self.tokens = source, MimTokens(source, like)
        self.top = Body(0, None, "")
        self.bodies: list[Body] = []
        self.uses: list[NameUse] = []
        self.bindings: dict[str, list[Binding]] = defaultdict(list)
        self.imports: set[str] = set()
        self._at = self._depth = 0
        self._events: list[Binding | NameUse | str] = []
        self._user: Let | Body = self.top
        self._in_head = False
        self._root: Let | Body | None = None
        self._is_opaque = like is not None
        run(self._tree() if like else self._declarations(self.top))
        if self._kind():
            raise self._error("the end of the expression" if like else "a declaration")
        self.redeclared = resolve(self._events)
        guess_binders(self.uses, self.bindings)

    def _kind(self, ahead: int = 0) -> str:
        return self.tokens[min(self._at + ahead, len(self.tokens) - 1)].kind

    def _accept(self, *kinds: str) -> bool:
        found = self._kind() in kinds
        self._at += found
        return found

    def _expect(self, kind: str) -> None:
        if not self._accept(kind):
            raise self._error(f"'{kind}'")

    def _error(self, wanted: str) -> InputError:
        token = self.tokens[self._at]
        return self.source.error(
            f"expected {wanted}, not {repr(token.text) if token.text else 'the end of the text'}", token.start
        )

    def _binding(
        self, owner: Let | Body | None, is_parameter: bool = False, name: str | None = None
    ) -> Binding:
        """Of the name at hand, which it passes; or of a hidden `name`."""
        binding = Binding(
            name or self.tokens[self._at].text,
            self._at,
            None if self._is_opaque else owner,
            is_parameter,
            self._root,
        )
        self._at += name is None
        if name is None and binding.name != "_":
            self.bindings[binding.name].append(binding)
        return binding

    # ---- Declarations ----

    def _begins_declaration(self) -> bool:
        kind = self._kind()
        is_old_function = (
            kind == "cn"
            and self.tokens.is_old
            and (
                self._kind(1) == "extern" or (self._kind(1) == "name" and self._kind(2) in ("name", "[", "("))
            )
        )
        return kind in ("let", *_FUNCTIONS, *_MODIFIERS, *_KEPT, *_IMPORTS) or is_old_function

    def _declarations(self, block: Body, bounds: list[int] | None = None) -> Step:
        """`bounds` gets the index of each declaration's first event, and the number of items before it."""
        group = 0
        while self._begins_declaration() or self._kind() in (";", "and"):
            if self._kind() == ";" and self.tokens[self._at - 1].kind == "=":
                break
            if self._accept(";"):
                continue
            if not self._accept("and"):
                group = len(self._events)
                if bounds is not None:
                    bounds += [group, len(block.items)]
            start, outer = self._at, (self._user, self._in_head, self._root)
            while self._accept(*_MODIFIERS):
                pass
            if not self._kind():
                raise self._error("a declaration")
            is_function = self._kind() in (*_FUNCTIONS, "cn")
            item = Body(start, block, self._kind()) if is_function else Let(start, block)
            self._root = item if block is self.top else self._root
            yield self._function(item, group) if isinstance(item, Body) else self._let(item, group)
            self._user, self._in_head, self._root = outer
            block.items += [] if self._is_opaque else [item]
            if (
                not self._accept(";")
                and self._kind() not in ("and", "end")
                and self.tokens[self._at - 1].kind not in ("end", "}")
            ):
                raise self._error("';'")

    def _let(self, let: Let, group: int) -> Step:
        keyword, was_opaque = self._kind(), self._is_opaque
        self._user = self._user if was_opaque else let
        self._at += 1
        if keyword in _IMPORTS:
            self.imports.add(self.tokens[self._at].text.partition(".")[0])
            while self._kind() not in (";", ""):
                self._at += 1
        elif keyword == "let":
            self._in_head = not was_opaque or self._in_head
            self._events.append(OPEN)
            if not self._accept("global"):
                yield self._pattern(let.names, let, ("=",))
            elif self._accept(":"):
                yield self._tree()
            self._events.append(CLOSE)
            self._expect("=")
            let.value, self._in_head, self._is_opaque = self._at, False, True
            yield self._body(Body(0, None, ""))
            self._events += let.names
        else:
            while self._accept(*_MODIFIERS):
                pass
            if self._kind() == "name":
                let.names.append(self._binding(let))
                self._events.insert(group, let.names[0])
            self._is_opaque = True
            yield self._kept(keyword)
        let.end, self._is_opaque = self._at, was_opaque

    def _kept(self, keyword: str) -> Step:
        """An axiom's tags and normaliser are no uses."""
        if keyword in ("axm", "ax", "mod"):
            while self._kind() not in (":", ";", "") and not (
                keyword == "mod" and self.tokens[self._at - 1].kind == "}"
            ):
                self._at = self.tokens.partner.get(self._at, self._at) + 1
            if self._accept(":"):
                yield self._tree()
            while keyword != "mod" and self._kind() not in (";", ""):
                self._at += 1
            return
        self._events.append(OPEN)
        while self._kind() in ("(", "[", "{") and keyword in ("rule", "norm", "ccon", "cfun"):
            yield self._pattern([], None, ())
        yield self._tree()
        while self._accept("=", "=>", "when", ","):
            yield self._tree()
        self._events.append(CLOSE)

    def _function(self, body: Body, group: int | None) -> Step:
        """`group` is where its name comes into scope. An inline function has none."""
        self._at += 1
        if group is not None:
            self._accept(*_MODIFIERS)
            body.is_extern = any(token.kind == "extern" for token in self.tokens[body.start : self._at])
            if self._kind() not in ("name", "global"):
                raise self._error("the function's name")
            body.name = self._binding(body)
            self._events.insert(group, body.name)
        outer = self._user, self._in_head
        if not self._is_opaque:
            self.bodies.append(body)
            self._user, self._in_head = body, True
        self._events.append(OPEN)
        ends = ("@", "@@", *((":", "→") if body.keyword in ("fun", "lam", "fn", "lm") else ()))
        while self._kind() not in ("=", ";", "and"):
            if self._kind() in ("@", "@@"):
                start = self._at
                if self._accept("@@") or self._accept("@"):
                    yield self._atom() if self.tokens[start].kind == "@" else self._tree(tuple(CLOSERS))
                body.filter = range(start, self._at)
            elif self._accept(":", "→"):
                yield self._tree(("@",))
            elif not self._accept("!", "."):
                yield self._pattern(body.parameters, body, ends)
        if body.keyword in ("fun", "fn"):
            body.parameters.append(self._binding(body, True, "return"))
            self._events.append(body.parameters[-1])
        body.end, self._in_head = self._at, self._in_head and self._is_opaque
        if self._accept("="):
            yield self._body(body)
        self._events.append(CLOSE)
        self._user, self._in_head = outer

    def _body(self, body: Body) -> Step:
        self._depth += 1
        if self._depth > MAX_TEXT_NESTING:
            raise self.source.error(
                f"this is nested more than {MAX_TEXT_NESTING:,} deep, which is the limit",
                self.tokens[self._at].start,
            )
        is_braced = self.tokens.is_old and self._accept("{")
        body.opening = self._at
        self._events.append(OPEN)
        yield self._declarations(body)
        body.where_from, start, first_event = len(body.items), self._at, len(self._events)
        yield self._ret(body) if self._kind() == "ret" else self._tree(host=body)
        while is_braced and self._accept(","):  # the first printer put a filter ahead of the body
            yield self._tree(host=body)
        body.final = range(start, self._at)
        if not body.final:
            raise self._error("an expression")
        if self._accept("where"):
            bounds: list[int] = []
            yield self._declarations(body, bounds)
            self._expect("end")
            self._bind_from_the_bottom_up(body, first_event, bounds)
        body.closing = self._at
        self._events.append(CLOSE)
        if is_braced:
            self._accept(";")
            self._expect("}")
        body.end, self._depth = self._at, self._depth - 1

    def _bind_from_the_bottom_up(self, body: Body, first_event: int, bounds: list[int]) -> None:
        events, items = [first_event, *bounds[::2], len(self._events)], [*bounds[1::2], len(body.items)]
        backwards = range(len(items) - 2, -1, -1)
        body.items[body.where_from :] = [
            item for at in backwards for item in body.items[items[at] : items[at + 1]]
        ]
        self._events[first_event:] = [
            event
            for at in range(len(events) - 2, -1, -1)
            for event in self._events[events[at] : events[at + 1]]
        ]

    def _ret(self, host: Body) -> Step:
        rest, outer = Body(self._at, host, "ret"), self._user
        self._at += 1
        self._events.append(OPEN)
        yield self._pattern(rest.parameters, rest, ("=",))
        self._events.append(CLOSE)
        for sign in "=$":
            self._expect(sign)
            yield self._tree(host=host)
        self._expect(";")
        rest.start = self._at
        self._events += [OPEN, *rest.parameters]
        if not self._is_opaque:
            self.bodies.append(rest)
            host.inline.append(rest)
            self._user = rest
        yield self._body(rest)
        self._events.append(CLOSE)
        self._user = outer

    # ---- Patterns and expressions ----

    def _names_before_colon(self) -> int:
        count = 0
        while self._kind(count) in ("name", "`", "'"):
            count += 1
        return count if self._kind(count) == ":" else 0

    def _pattern(
        self, found: list[Binding], owner: Let | Body | None, ends: tuple[str, ...], in_list: bool = False
    ) -> Step:
        names: list[Binding] = []
        self._accept("`", "'")
        if self._kind() == "name" and self._kind(1) == "::":
            names.append(self._binding(owner, isinstance(owner, Body)))
            self._at += 1
        opener = self._kind()
        if self._accept("(", "[", "{"):
            yield self._pattern_list(found, owner, opener)
        elif opener == "name":
            end = self._at + (self._names_before_colon() if in_list else 0)
            while not names or self._at < end or (self._kind() == "name" and self._at == names[-1].token + 2):
                if not self._accept("`", "'"):
                    names.append(self._binding(owner, isinstance(owner, Body)))
            if self._accept(":"):
                yield self._tree(ends)
        else:
            raise self._error("a name or a pattern")
        if self._accept("as") and self._kind() == "name":
            names.append(self._binding(owner, isinstance(owner, Body)))
        found += names
        self._events += names

    def _pattern_list(self, found: list[Binding], owner: Let | Body | None, opener: str) -> Step:
        """What follows an opening bracket. Outside ( ), an element may be a bare type."""
        while not self._accept(CLOSERS[opener]):
            after = self.tokens[self.tokens.partner.get(self._at, self._at) + 1].kind
            is_nested = self._kind() == "[" and after in (",", "]", "}", "as")
            binds = opener == "(" or self._names_before_colon() or self._kind(1) == "::" or is_nested
            yield self._pattern(found, owner, (), in_list=True) if binds else self._tree()
            if not self._accept(",") and self._kind() != CLOSERS[opener]:
                raise self._error(f"',' or '{CLOSERS[opener]}'")

    def _tree(self, ends: tuple[str, ...] = (), host: Body | None = None) -> Step:
        """An inline function is a block of `host`. Without one it is just part of the expression."""
        self._events.append(OPEN)
        while self._kind() not in _ENDS and self._kind() not in ends:
            yield self._atom(host, ":" not in ends)
        self._events.append(CLOSE)

    def _atom(self, host: Body | None = None, may_bind: bool = True) -> Step:
        kind, previous = self._kind(), self.tokens[self._at - 1].kind
        if kind == "name":
            begins_slot = previous in (",", *CLOSERS) and self._names_before_colon()
            if (
                previous == "as"
                or (may_bind and previous != "#" and self._kind(1) in (":", "::"))
                or begins_slot
            ):
                self._events += [self._binding(None) for _ in range(begins_slot or 1)]
            else:
                name = self.tokens[self._at].text
                self.uses.append(
                    NameUse(
                        name.partition(".")[0] if self.tokens.has_modules else name,
                        self._at,
                        self._user,
                        self._in_head,
                        previous == "#",
                    )
                )
                self._user.uses.append(self.uses[-1])
                self._events.append(self.uses[-1])
                self._at += 1
        elif kind in _INLINE or kind in ("let", "match", *_FUNCTIONS):
            yield self._inline(kind, host)
        elif self._accept(*CLOSERS):
            while not self._accept(CLOSERS[kind]):
                if self._kind() == "where":
                    raise self._error("a `where` only at the end of a body")
                if not self._kind():
                    raise self._error(f"'{CLOSERS[kind]}'")
                self._at += self._kind() in _ENDS
                while self._kind() not in _ENDS:
                    yield self._atom(host)
        else:
            self._at += bool(kind)

    def _inline(self, kind: str, host: Body | None) -> Step:
        was_opaque, inline = self._is_opaque, Body(self._at, host, kind)
        self._is_opaque |= host is None or kind not in _INLINE
        if kind in _INLINE:
            if host is not None and not self._is_opaque:
                host.inline.append(inline)
            yield self._function(inline, None)
        elif kind == "match":
            self._at += 1
            yield self._tree()
            self._expect("with")
            while self._accept("|") or self.tokens[self._at - 1].kind == "with":
                self._events.append(OPEN)
                yield self._pattern([], None, ())
                self._expect("=>")
                yield self._body(inline)
                self._events.append(CLOSE)
        else:  # declarations inside an expression leak into what follows, as they do upstream
            yield self._declarations(inline)
        self._is_opaque = was_opaque
