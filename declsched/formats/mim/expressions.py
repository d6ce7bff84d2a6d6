"""An expression that is not in the program yet: what it needs, and the text with it in place.

It is parsed as a fragment, and its free names are looked up in the function. A value is written as a `let`. A call
whose last name is a continuation without a body takes over a block, whose old body moves into that continuation.
"""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.document import Expression, ForeignName
from declsched.formats.mim.functions import MimModel, is_pure
from declsched.formats.mim.parser import ParsedProgram
from declsched.formats.mim.syntax import Binding, Body, Let, NameUse, fresh_name
from declsched.ir.model import Node
from declsched.support.errors import InputError
from declsched.support.text import Source


def read_expression(program: ParsedProgram, model: MimModel, text: str, used_in: Sequence[int]) -> Expression:
    fragment = ParsedProgram(Source(text.encode()), like=program.tokens)
    if len(fragment.tokens) == 1:
        raise InputError("the expression is empty", 1, 1)
    bindings = _free_bindings(program, model, fragment, used_in)
    inputs = tuple(dict.fromkeys(model.node_of[binding] for binding in bindings if binding in model.node_of))
    pending = _pending(bindings)
    # The old body of the block that takes a call goes to its continuation, so it has to hold the result's uses.
    results = {
        model.node_of[name] for name in (pending.parameters if pending else ()) if name in model.node_of
    }
    users = tuple(
        index for index, node in enumerate(model.function.nodes) if not results.isdisjoint(node.inputs)
    )
    is_free = pending is None and is_pure(fragment.tokens, range(len(fragment.tokens)), fragment.uses)
    return Expression(text, Node("the expression", inputs=inputs), is_free, users, tuple(used_in))


def _pending(bindings: list[Binding]) -> Body | None:
    """The continuation of a new call: the last name in it, declared without a body."""
    if not bindings or bindings[-1].is_parameter:
        return None
    owner = bindings[-1].owner
    return owner if isinstance(owner, Body) and not owner.opening else None


def _free_bindings(
    program: ParsedProgram, model: MimModel, fragment: ParsedProgram, used_in: Sequence[int]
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
    use: NameUse, program: ParsedProgram, model: MimModel, fragment: ParsedProgram, used_in: Sequence[int]
) -> Binding | None:
    own = [binding for binding in model.node_of if binding.name == use.name]
    own += [body.name for body in model.bodies if body.name and body.name.name == use.name]
    if len(own) <= 1:
        outer = (
            binding
            for binding in program.bindings.get(use.name, ())
            if binding.owner is binding.root and not binding.is_parameter
        )
        return own[0] if own else next(outer, None)
    body: Body | None = model.bodies[used_in[0]] if used_in else None
    while body is not None:
        lets = [
            name for item in body.items for name in (item.names if isinstance(item, Let) else [item.name])
        ]
        if visible := [binding for binding in [*body.parameters, *lets] if binding in own]:
            return visible[-1]
        body = body.parent
    cause = f"'{use.name}' is bound {len(own)} times in this function; name a block that sees the right one with --used-in"
    raise fragment.source.error(cause, fragment.tokens[use.token].start)


def insert(program: ParsedProgram, model: MimModel, expression: Expression, block: int) -> str:
    tokens, source, body = program.tokens, program.source, model.bodies[block]
    fragment = ParsedProgram(Source(expression.text.encode()), like=tokens)
    bindings = _free_bindings(program, model, fragment, expression.used_in)
    declared = {*program.bindings, *program.imports}
    if any(
        not use.is_visible and use.name not in declared and use.name[0].islower() for use in fragment.uses
    ):
        raise InputError(
            "the expression uses names that this fragment does not declare, so no whole program can be written"
        )
    at, text = tokens[body.final.start].start, source.text
    line = text[source.line_starts[source.line_of(at) - 1] :]
    indent = source.newline + line[: len(line) - len(line.lstrip(" \t"))]
    if pending := _pending(bindings):
        return _with_call(program, body, expression.text.strip(), bindings, pending, indent)
    name = fresh_name("new", set(program.bindings))
    return f"{text[:at]}{tokens.keyword('let')} {name} = {expression.text.strip()};{indent}{text[at:]}"


def _with_call(
    program: ParsedProgram, body: Body, call: str, bindings: list[Binding], pending: Body, indent: str
) -> str:
    """The call ends `body`. All that follows the last declaration that it needs becomes the body of `pending`."""
    tokens, text, newline = program.tokens, program.source.text, program.source.newline

    def spelled(span: range) -> str:
        return text[tokens[span[0]].start : tokens[span[-1]].start + len(tokens[span[-1]].text)]

    items, owners = body.items[: body.where_from], {binding.owner for binding in bindings}
    rest = items[max((at + 1 for at, item in enumerate(items) if item in owners), default=0) :]
    start, stop = tokens[rest[0].start if rest else body.final.start].start, tokens[body.closing].cut
    # The old declaration of the continuation goes, whether or not it lies in the text that moves.
    declaration = range(tokens[pending.start].cut, tokens[pending.end + 1].cut)
    old = text[start:stop]
    if start <= declaration.start < stop:
        old, declaration = text[start : declaration.start] + text[declaration.stop : stop], range(0)
    elif declaration.start < start < declaration.stop:
        old, declaration = text[declaration.stop : stop].lstrip(), range(0)
    head = spelled(range(pending.start, pending.end))
    if body.filter and not pending.filter:
        head += f" {spelled(body.filter)}"
    inner = f"{indent}    {old.replace(newline, newline + '    ')}"
    if tokens.is_old and body.end > body.closing:
        new = f"{head} = {{{inner}{indent}}};"
    else:
        new = f"{head} ={inner}{indent if '//' in old.splitlines()[-1] else ''};"
    edits = [(start, stop, new + indent + call), (declaration.start, declaration.stop, "")]
    for begin, end, replacement in sorted(edits, reverse=True):
        text = text[:begin] + replacement + text[end:]
    return text
