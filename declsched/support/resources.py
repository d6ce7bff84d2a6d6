"""Finds rules/ and encodings/, in a wheel and in a checkout, and the folder of what is kept between runs."""

import os
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# Not importlib.resources: an editable install would then read a frozen copy of the rules.
ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent


@cache
def read(relative_path: str) -> str:
    return (ROOT / relative_path).read_text(encoding="utf-8")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "declsched")
