"""Reads S-expressions, and remembers the line of each list."""

from __future__ import annotations

import re

from declsched.engines.facts import quoted
from declsched.support.errors import InputError
from declsched.support.limits import MAX_JSON_NESTING

_TOKEN = re.compile(r';[^\r\n]*|"(?:[^"]|"")*"|[()]|[^\s()";]+|"|\r\n|\r|\n')


class Form(list["Expression"]):
    line = 0
    path: str | None = None  # of the file that a command came from


Expression = Form | str | int


def read(text: str) -> list[Form]:
    stack, line = [Form()], 1
    for token in _TOKEN.findall(text):
        if token[0] in "\r\n":
            line += 1
        elif token == "(":
            stack.append(Form())
            stack[-1].line = line
            if len(stack) > MAX_JSON_NESTING:
                raise InputError(
                    f"this is nested more than {MAX_JSON_NESTING} deep, which is the limit", line
                )
        elif token == ")" and len(stack) > 1:
            closed = stack.pop()
            stack[-1].append(closed)
        elif token[0] != ";":
            if len(stack) == 1 or token == '"':
                raise InputError(
                    "this string is never closed" if token == '"' else f"expected '(', not '{token[:30]}'",
                    line,
                )
            if re.fullmatch(r"-?\d{1,18}", token):
                stack[-1].append(int(token))
            else:
                stack[-1].append(quoted(token[1:-1].replace('""', '"')) if token[0] == '"' else token)
    if len(stack) > 1:
        raise InputError("this '(' is never closed", stack[-1].line)
    return [form for form in stack[0] if isinstance(form, Form)]
