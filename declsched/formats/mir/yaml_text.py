"""The YAML around a function's body, as lists, dictionaries and strings."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import yaml

from declsched.support.errors import InputError
from declsched.support.limits import MAX_JSON_NESTING
from declsched.support.text import clipped

_CACHED = 1 << 12
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_mapping(text: str, first_line: int) -> dict[str, Any]:
    """The two versions of a function mostly say the same, so what is nested in the result is shared."""
    try:
        return dict(_read(text))
    except InputError as error:
        raise InputError(error.cause, first_line + (error.line or 0)) from None


@lru_cache(_CACHED)
def _read(text: str) -> dict[str, Any]:
    """Lines count from 0. It builds on the parser's events, which is faster than loading and can refuse aliases."""
    open_items: list[list[Any]] = [[]]
    # PyYAML refuses bytes that are not UTF-8, which a comment or a name may hold.
    data = text.encode("utf-8", "backslashreplace")
    try:
        for event in yaml.parse(data, _LOADER):
            if isinstance(event, yaml.ScalarEvent):
                open_items[-1].append(event.value)
            else:
                _nest(open_items, event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise InputError(f"this is not valid YAML: {error.problem}", line) from None
    except yaml.YAMLError:
        raise InputError("the YAML that begins here holds a control character") from None
    match open_items:
        case [[dict() as mapping]]:
            return mapping
    raise InputError("expected the keys of a machine function, such as 'name:'")


def _nest(open_items: list[list[Any]], event: Any) -> None:
    if isinstance(event, yaml.CollectionStartEvent):
        open_items.append([])
        if len(open_items) > MAX_JSON_NESTING:
            cause = f"this is nested beyond the limit of {MAX_JSON_NESTING}"
            raise InputError(cause, event.start_mark.line)
    elif isinstance(event, yaml.SequenceEndEvent):
        items = open_items.pop()
        open_items[-1].append(items)
    elif isinstance(event, yaml.MappingEndEvent):
        items = open_items.pop()
        mapping = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key, str) or key in mapping:
                cause = f"the key '{clipped(str(key))}' is repeated, or is not a name"
                raise InputError(cause, event.start_mark.line - 1)
            mapping[key] = value
        open_items[-1].append(mapping)
    elif isinstance(event, yaml.AliasEvent):
        raise InputError("Machine IR has no YAML aliases", event.start_mark.line)
