"""What a pass log says, in terms that fit every compiler."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from declsched.formats import Format

CUT_OFF, LOG_GAP = "log-cut-off", "log-gap"


class BannerKind(Enum):
    START = auto()  # the module follows, before any pass has run
    BEFORE = auto()  # the input of the named pass follows
    AFTER = auto()  # the result of the named pass follows, or without a name that of the last pass
    UNCHANGED = auto()  # no dump follows, as the pass changed nothing
    IGNORED = auto()  # no dump follows, as this is a pass manager, a verifier or a printer
    INVALIDATED = auto()  # no dump follows, as the pass deleted what it ran on
    FILTERED = auto()  # no dump follows, by the user's wish
    MACHINE_CODE = auto()  # any banner of a pass on machine code
    DAMAGED = auto()


class Banner(NamedTuple):
    """The line that a compiler prints for one run of a pass."""

    format: Format
    kind: BannerKind
    name: str = ""
    unit: str = ""  # what the pass ran on, in the compiler's words


class Section(NamedTuple):
    """A banner, and the text from there to the next one."""

    banner: Banner | None  # None for the text ahead of the first
    line: int
    body: str
    following: Banner | None


@dataclass(frozen=True, slots=True)
class Dump:
    """One version of the module. Its first line is a comment in place of the banner."""

    format: Format
    line: int  # of that banner
    text: str


class PassRun(NamedTuple):
    name: str
    function: str | None = None  # the only one that it can have changed, if that is known


class DumpedRun(NamedTuple):
    """A run of a pass, between two dumps of one module."""

    name: str
    before: Dump
    after: Dump
    unseen: tuple[PassRun, ...] = ()  # these ran between the two dumps too, and may have changed something
    followed_by: str | None = None  # the pass that printed the dump, if the run goes by an unseen one's name


class Unchanged(NamedTuple):
    """A run of which the compiler itself says that it changed nothing."""

    run: PassRun


class Gap(NamedTuple):
    """Something that the log does not let anyone judge."""

    rule: str
    message: str
    line: int
    run: PassRun | None = None  # None if it may hide any run


LogEvent = DumpedRun | Unchanged | Gap


def cut_off(banner: Banner | None, line: int, hint: str = "") -> Gap:
    place = f" in or after {banner.name}" if banner and banner.name else ""
    return Gap(CUT_OFF, f"the log is cut off{place}; it was judged as far as it goes{hint}", line)


def lost_banner(line: int) -> Gap:
    message = (
        "a dump has no banner of its own, and was not judged; something else wrote over it, or removed it"
    )
    return Gap(LOG_GAP, message, line)
