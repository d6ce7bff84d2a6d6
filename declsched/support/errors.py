"""The ways in which a task can fail without an answer."""


class DeclschedError(Exception):
    """Every exception that declsched raises on purpose."""


class InputError(DeclschedError):
    """The input cannot be read, or asks for something that makes no sense."""

    def __init__(
        self, cause: str, line: int | None = None, column: int | None = None, path: str | None = None
    ) -> None:
        super().__init__(cause, line, column, path)
        self.cause, self.line, self.column, self.path = cause, line, column, path

    def describe(self, path: str | None = None) -> str:
        """`path` serves if the error has none of its own."""
        place = ":".join(
            str(part) for part in (self.path or path, self.line, self.column) if part is not None
        )
        return f"{place}: {self.cause}" if place else self.cause

    def __str__(self) -> str:
        return self.describe()


class OutOfSpace(InputError):
    """The disk is full, or a limit on the size of files was met. That says nothing of the program or the tool."""


class InvalidSchedule(DeclschedError, AssertionError):
    """A valid schedule was asked for, and there is none. The message holds the diagnostics."""


class InternalError(DeclschedError):
    """declsched contradicted itself. Nothing that it computed may be used."""


class Disagreement(InternalError):
    """A cross-check failed. `files` reproduce that: it gives the content of each by its name."""

    def __init__(self, complaint: str, files: dict[str, bytes]) -> None:
        super().__init__(complaint, files)
        self.files = files

    def __str__(self) -> str:
        return str(self.args[0])


class OutOfTime(Exception):
    """The time limit came before the solver had an answer. It never leaves a task."""
