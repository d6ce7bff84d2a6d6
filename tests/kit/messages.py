"""Whether the warning on an undecided function names things that its reader can find in the two files."""

import re

_QUOTE = re.compile(r"(?<!\w)'(.+?)'(?!\w)( of the earlier file)?")
_BY_LINE = re.compile(r"the (\w+) of line (\d+)")  # in Machine IR
_NAME = re.compile(r"[%@$][\w.]*\w")


def _words(text):
    return " ".join(text.split())


def _holds(text, piece):
    """As whole words, so that %1 is not found in %12."""
    return re.search(rf"(?<![\w%]){re.escape(piece)}(?!\w)", text) is not None


def _has_quote(text, quote):
    """A quote leaves out what is long, perhaps in the middle of a word."""
    *clipped, last = pieces = [_words(piece) for piece in quote.split("...")]
    return all(piece in text for piece in pieces) if clipped else _holds(text, last)


def flaw(warning, before, after):
    """What is amiss with a warning of a JSON report, or None. Its lines have to count in these texts."""
    message, old, new = warning["message"], _words(before), _words(after)
    quotes, names = _QUOTE.findall(message), _NAME.findall(_QUOTE.sub("", message))
    for opcode, line in _BY_LINE.findall(message):
        if not any(
            _holds(" ".join(text.splitlines()[int(line) - 1 : int(line)]), opcode) for text in (before, after)
        ):
            return f"line {line} has no {opcode}"
        names.append(opcode)
    if not quotes and not names:
        return "it names nothing"
    for quote, is_earlier in quotes:
        places = [old] if is_earlier else [new]
        if "has lost" in message:
            places.append(old)
        if not any(_has_quote(text, quote) for text in places):
            return f"'{quote}' is not in its file"
    for name in names:
        if not (_holds(old, name) or _holds(new, name)):
            return f"{name} is in neither file"
    lines = [after.splitlines()[warning["line"] - 1]]
    for note in warning["notes"]:
        if note["line"] is not None:
            lines.append((before if "path" in note else after).splitlines()[note["line"] - 1])
    if quotes and not any(_has_quote(_words(line), quote) for quote, _ in quotes for line in lines):
        return "none of its lines holds what it quotes"
    return None
