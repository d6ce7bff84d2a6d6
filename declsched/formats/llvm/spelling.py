"""Quotes instructions, and finds the attributes, flags and metadata of an instruction or a function as they are spelt.

Those of a call are also the ones in its attribute groups and on the declaration of its callee.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from declsched.formats.llvm import ignored
from declsched.formats.llvm.attributes import MOD_REF_ATTRIBUTES
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import ModuleIndex
from declsched.formats.llvm.placement import callee
from declsched.formats.llvm.tokens import NAME, key_of
from declsched.formats.spelling import LONGEST_QUOTE
from declsched.ir.model import Ref
from declsched.ir.spelling import RESULT, Qualifier
from declsched.support.text import Source, clipped

_CALLS = ("call", "invoke", "callbr")
_TOKEN = re.compile(r'"[^"]*+"|[^"\s,()\[\]{}<>]++|\s++|.')
_METADATA = re.compile(r"(?:,\s*![-\w.]+\s+!\d+)+\s*$")
_CALLED = re.compile(rf'(?:[@%]{NAME}|"[^"]*")\((.*)\)', re.DOTALL)
_TAKES_A_WORD = re.compile(r"align|cc|section|gc|partition|![-\w.]+|(?:personality|prefix|prologue)(?: \S+)?")
_KEYWORDS = frozenset({"=", "define", "declare", "to", "unwind", "label", "getelementptr", *_CALLS})
# The claims that a word may state, beside the one of its own name.
_STATES = {
    **dict.fromkeys(MOD_REF_ATTRIBUTES, ("never reads", "never writes")),
    **dict.fromkeys(("dereferenceable", "dereferenceable_or_null"), ("noundef",)),
    **dict.fromkeys(("byval", "sret"), ("dereferenceable", "noundef")),
    "inbounds": ("nusw",),
    "fast": ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"),
    "!tbaa": ("tag",),
    "!alias.scope": ("scopes",),
    "!noalias": ("scopes",),
    "!llvm.loop": ("mustprogress", "parallel_accesses", "followup"),
    "!llvm.access.group": ("parallel",),
}


class LlvmSpelling:
    def __init__(self, source: Source, index: ModuleIndex, model: Model) -> None:
        self._source, self._index, self._model = source, index, model

    def quote(self, ref: Ref) -> str | None:
        item = self._model.item_of(ref.number)
        if item is None:
            return None
        first, *more = _METADATA.sub("", item.code).strip().splitlines()
        if item.op in _CALLS and len(first) > LONGEST_QUOTE and (name := callee(item)):
            return f"{item.code[: item.operands_start].strip()} ... {name}(...)"
        return clipped(f"{first.strip()} ..." if more else first, LONGEST_QUOTE)

    def qualifiers(self, ref: Ref) -> list[Qualifier]:
        if ref.kind == "function":
            return of_symbol(self._source, self._index, self._model.text.key, is_subject=True)
        item = self._model.item_of(ref.number)
        if item is None:
            return []
        found = list(_qualifiers(self._source, self._index, item.code, None, "argument"))
        if item.op in _CALLS and (name := callee(item)).startswith("@") and key_of(name) in self._index:
            for qualifier in of_symbol(self._source, self._index, key_of(name)):
                owner = f"{qualifier.owner} of its callee" if qualifier.owner else "its callee"
                found.append(qualifier._replace(owner=owner))
        return found


def of_symbol(source: Source, index: ModuleIndex, key: str, is_subject: bool = False) -> list[Qualifier]:
    """Of a function's first line, or of a variable. A message about it has its line already."""
    line = None if is_subject else line_of(source, index, key)
    return list(_qualifiers(source, index, index.code(key).removesuffix("{"), line, "parameter"))


def line_of(source: Source, index: ModuleIndex, key: str) -> Ref:
    return Ref("line", source.line_of(index.by_key[key].start))


def _qualifiers(
    source: Source, index: ModuleIndex, code: str, line: Ref | None, noun: str
) -> Iterator[Qualifier]:
    words = [word for part in _parts(code) for word in part]
    called = next((at for at, word in enumerate(words) if _CALLED.fullmatch(word)), 0)
    for at, word in enumerate(words):
        if listed := _CALLED.fullmatch(word):
            yield from _of_arguments(listed[1], line, noun)
        elif word.startswith("#") and word in index:
            group = line_of(source, index, word)
            for part in _parts(index.code(word).strip("{} ")):
                yield from (_qualifier(attribute, group) for attribute in part)
        elif _qualifies(word):
            yield _qualifier(word, line)._replace(position=RESULT if at < called else None)


def _of_arguments(code: str, line: Ref | None, noun: str) -> Iterator[Qualifier]:
    for position, words in enumerate(_parts(code)):
        owner = words[-1] if noun == "parameter" and words[-1].startswith("%") else f"{noun} {position + 1}"
        for word in filter(_qualifies, words[:-1] if noun == "argument" else words):
            yield _qualifier(word, line)._replace(position=position, owner=owner)


def _qualifies(word: str) -> bool:
    name = word.split()[0]
    is_hint = name.startswith("!") and name[1:] in ignored.METADATA
    return not (word.startswith(("%", "@")) or word in _KEYWORDS or is_hint)


def _qualifier(word: str, line: Ref | None) -> Qualifier:
    name, *_ = re.split(r"[( =]", word)
    return Qualifier(word, frozenset({name.removeprefix("!"), *_STATES.get(name, ())}), line=line)


def _parts(code: str) -> list[list[str]]:
    """The words between each two commas. Brackets keep a word together, and so does a keyword such as `align`."""
    parts, word, depth = [list[str]()], "", 0
    for token in _TOKEN.findall(f"{code},"):
        if token in "([{<":
            depth += 1
        elif token in ")]}>":
            depth -= 1
        if depth or not (token == "," or token.isspace()) or (token != "," and _TAKES_A_WORD.fullmatch(word)):
            word += token
            continue
        if word:
            parts[-1].append(word)
        if token == ",":
            parts.append([])
        word = ""
    return list(filter(None, parts))
