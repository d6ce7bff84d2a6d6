"""The ways in which a task can fail without an answer."""


class InputError(Exception):
    """The input cannot be read, or asks for something that makes no sense."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause, line, column)
        self.cause = cause
        self.line = line
        self.column = column

    def describe(self, path: str) -> str:
        place = ":".join(str(part) for part in (path, self.line, self.column) if part is not None)
        return f"{place}: {self.cause}"


class InternalError(Exception):
    """declsched contradicted itself. Nothing that it computed may be used."""


class OutOfTime(Exception):
    """The time limit came before the solver had an answer."""
