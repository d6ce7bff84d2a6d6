"""An expression that is not in the program yet: what it needs, and the text with it in place."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.document import Expression, ForeignName
from declsched.formats.mim.functions import Model, is_pure
from declsched.formats.mim.parser import Program
from declsched.formats.mim.syntax import Binding, Body, Let, Use
from declsched.ir.model import Node
from declsched.support.errors import InputError
from declsched.support.text import Source


def read_expression(program: Program, model: Model, text: str, used_in: Sequence[int]) -> Expression:
    fragment = Program(Source(text.encode()), like=program.tokens)
    if len(fragment.tokens) == 1:
        raise InputError("the expression is empty", 1, 1)
    bindings = _free_bindings(program, model, fragment, used_in)
    inputs = tuple(dict.fromkeys(model.node_of[binding] for binding in bindings if binding in model.node_of))
    pending = _pending(bindings)
    # The old body of the block that takes a call goes to its continuation, so it has to hold the result's uses.
    results = {
        model.node_of[each] for each in (pending.parameters if pending else ()) if each in model.node_of
    }
    users = tuple(
        index for index, node in enumerate(model.function.nodes) if not results.isdisjoint(node.inputs)
    )
    is_free = pending is None and is_pure(fragment.tokens, range(len(fragment.tokens)), fragment.uses)
    return Expression(text, Node("the expression", inputs=inputs), is_free, users, tuple(used_in))


def _pending(bindings: list[Binding]) -> Body | None:
    """The continuation of a new call: the last name in it, declared without a body."""
    last = bindings[-1] if bindings else None
    is_function = last is not None and isinstance(last.owner, Body) and not last.is_parameter
    return (
        last.owner
        if last and is_function and isinstance(last.owner, Body) and not last.owner.opening
        else None
    )


def _free_bindings(
    program: Program, model: Model, fragment: Program, used_in: Sequence[int]
) -> list[Binding]:
    is_fragment = bool(model.function.facts.get("unbound"))  # it lacks declarations itself
    found = []
    for use in (use for use in fragment.uses if not use.is_visible and use.name not in program.imports):
        binding = _binding_of(use, program, model, fragment, used_in)
        if binding is not None:
            found.append(binding)
        elif not (use.is_label or is_fragment or (program.imports and use.name[0].isupper())):
            at = fragment.source.error(
                f"'{use.name}' is not a name in function '{model.function.name}'",
                fragment.tokens[use.token].start,
            )
            raise ForeignName(at.cause, at.line, at.column)
    return found


def _binding_of(
    use: Use, program: Program, model: Model, fragment: Program, used_in: Sequence[int]
) -> Binding | None:
    own = [binding for binding in model.node_of if binding.name == use.name]
    own += [body.name for body in model.bodies if body.name and body.name.name == use.name]
    if len(own) <= 1:
        outer = (
            each
            for each in program.bindings.get(use.name, ())
            if each.owner is each.root and not each.is_parameter
        )
        return own[0] if own else next(outer, None)
    body: Body | None = model.bodies[used_in[0]] if used_in else None
    while body is not None:
        lets = [
            name for item in body.items for name in (item.names if isinstance(item, Let) else [item.name])
        ]
        if visible := [each for each in [*body.parameters, *lets] if each in own]:
            return visible[-1]
        body = body.parent
    cause = f"'{use.name}' is bound {len(own)} times in this function; name a block that sees the right one with --used-in"
    raise fragment.source.error(cause, fragment.tokens[use.token].start)


def insert(program: Program, model: Model, expression: Expression, block: int) -> str:
    """A value becomes a let. A call becomes the block's body, and the old body goes to its continuation."""
    tokens, text, body, newline = (
        program.tokens,
        program.source.text,
        model.bodies[block],
        program.source.newline,
    )
    fragment = Program(Source(expression.text.encode()), like=tokens)
    bindings = _free_bindings(program, model, fragment, expression.used_in)
    if any(
        not use.is_visible and use.name not in {*program.bindings, *program.imports} and use.name[0].islower()
        for use in fragment.uses
    ):
        raise InputError(
            "the expression uses names that this fragment does not declare, so no whole program can be written"
        )
    line = text[program.source.line_starts[program.source.line_of(tokens[body.final.start].start) - 1] :]
    indent = newline + line[: len(line) - len(line.lstrip(" \t"))]
    pending = _pending(bindings)
    if pending is None:
        name = next(
            name
            for number in range(1, len(program.bindings) + 2)
            if (name := f"new{number}") not in program.bindings
        )
        at = tokens[body.final.start].start
        return f"{text[:at]}{'.' * tokens.is_old}let {name} = {expression.text.strip()};{indent}{text[at:]}"

    def spelled(span: range) -> str:
        return (
            text[tokens[span.start].start : tokens[span.stop - 1].start + len(tokens[span.stop - 1].text)]
            if span
            else ""
        )

    needed = [
        at
        for at, item in enumerate(body.items[: body.where_from])
        if any(each.owner is item for each in bindings)
    ]
    rest = body.items[needed[-1] + 1 if needed else 0 : body.where_from]
    start, stop = tokens[rest[0].start if rest else body.final.start].start, tokens[body.closing].cut
    declaration = range(tokens[pending.start].cut, tokens[pending.end + 1].cut)
    old = text[start:stop]
    if start <= declaration.start < stop or declaration.start < start < declaration.stop:
        old = (
            text[start : max(declaration.start, start)]
            + text[declaration.stop : stop].lstrip() * (declaration.start < start)
            + text[declaration.stop : stop] * (declaration.start >= start)
        )
        declaration = range(0)
    head = " ".join(
        filter(
            None, [spelled(range(pending.start, pending.end)), "" if pending.filter else spelled(body.filter)]
        )
    )
    inner = f"{indent}    {old.replace(newline, newline + '    ')}"
    ending = (
        f"{indent}}};"
        if tokens.is_old and body.end > body.closing
        else f"{indent * ('//' in old.splitlines()[-1])};"
    )
    new = f"{head} ={' {' * (ending[-2:] == '};')}{inner}{ending}{indent}{expression.text.strip()}"
    edits = sorted([(start, stop, new), (declaration.start, declaration.stop, "")], reverse=True)
    for begin, end, replacement in edits:
        text = text[:begin] + replacement + text[end:]
    return text
