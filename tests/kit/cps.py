"""A small interpreter for Thorin and Mim, and a comparison of programs. It shares no code with declsched."""

import re

TOKEN = re.compile(r"//[^\n]*|/\*.*?\*/|(%?[A-Za-z_.][\w.]*|\d+|::|\S)", re.DOTALL)
OPERATIONS = {
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "l": lambda a, b: int(a < b),
    "e": lambda a, b: int(a == b),
}
OPEN, CLOSE = "([{", ")]}"


def tokens(text):
    return [token for token in TOKEN.findall(text.decode() if isinstance(text, bytes) else text) if token]


class Interpreter:
    """Names are looked up by the text's own scopes, so a program that is badly nested fails here."""

    def __init__(self, text):
        self.words, self.at = [*(token.lstrip(".") for token in tokens(text)), ""], 0
        self.program = self.declarations()

    def take(self, *wanted):
        self.at += (found := self.words[self.at] in wanted)
        return found

    def next(self):
        self.at += 1
        return self.words[self.at - 1]

    def skip_to(self, *ends):
        depth = 0
        while depth or self.words[self.at] not in ends:
            word = self.next()
            depth += (word in OPEN) - (word in CLOSE)

    def declarations(self):
        found = []
        while (word := self.words[self.at]) in ("plugin", "let", "con", "fun", "and"):
            self.take("and")
            word = self.next()
            self.take("extern")
            name = self.next()
            if word == "let":
                self.skip_to("=")
                self.next()
                found.append((name, self.expression()))
            elif word != "plugin":
                parameters = self.parameters()
                self.skip_to("=")
                self.next()
                found.append((name, ("function", parameters + ["return"] * (word == "fun"), self.body())))
            self.take(";")
        return found

    def parameters(self):
        if self.words[self.at + 1] == "::":
            self.at += 2
        if not self.take("(", "["):
            return [self.next()]
        names = []
        while not self.take(")", "]"):
            start = self.at
            self.skip_to(",", ")", "]")
            slot = self.words[start : self.at]
            names += slot[: slot.index(":")] if ":" in slot else ["_"]
            self.take(",")
        return names

    def body(self):
        is_braced = self.take("{")
        body = self.declarations(), self.expression()
        assert not is_braced or self.take("}")
        return body

    def expression(self):
        parts = []
        while self.words[self.at] not in (";", ",", ")", "}", "and", ""):
            if self.take("("):
                items = []
                while not self.take(")"):
                    items.append(self.expression())
                    self.take(",")
                parts.append(items[0] if len(items) == 1 else ("tuple", items))
            elif self.take(":"):
                self.skip_to(",", ")")
            else:
                parts.append(self.next())
            if parts[-2:-1] == ["#"]:
                parts[-3:] = [("pick", parts[-3], parts[-1])]
        return parts[0] if len(parts) == 1 else ("apply", parts[0], parts[-1])

    def value(self, term, scope):
        match term:
            case ("function", parameters, body):
                return (parameters, body, scope)
            case ("tuple", items):
                return [self.value(item, scope) for item in items]
            case ("pick", items, index):
                return self.value(items, scope)[self.value(index, scope)]
            case ("apply", operation, arguments):
                return OPERATIONS[operation.rpartition(".")[2]](*self.value(arguments, scope))
        return int(term) if term.isdigit() else scope[term]

    def bind(self, declarations, scope):
        for name, term in declarations:
            is_next_function = term[0] == "function" and scope.get("open")
            scope = scope if is_next_function else {**scope, "open": term[0] == "function"}
            scope[name] = self.value(term, scope)
        return scope

    def call(self, name, *arguments):
        """The last argument is supplied: a continuation that ends the run with what it is given."""
        callee, arguments = self.bind(self.program, {})[name], [*arguments, "stop"]
        while callee != "stop":
            parameters, (declarations, (_, target, operand)), scope = callee
            values = arguments if len(parameters) != 1 else [arguments]
            scope = self.bind(
                declarations, {**scope, "open": False, **dict(zip(parameters, values, strict=True))}
            )
            callee, arguments = self.value(target, scope), self.value(operand, scope)
        return arguments
