"""Fills the tables of docs/figures.md from the record.

What stands between `<!-- figures: PART... -->` and `<!-- end -->` becomes the figures of those parts. What stands between
`<!-- parts -->` and `<!-- end -->` becomes the list of parts, with how each was run. The rest of the page is left alone.
"""

import re
from collections import defaultdict
from itertools import groupby
from pathlib import Path

PATH = Path(__file__).parents[1] / "docs" / "figures.md"
_SLOT = re.compile(r"^(<!-- (?:figures: ([\w ]+)|parts) -->\n)(?s:.*?)^<!-- end -->$", re.MULTILINE)
_SHOWN_VERSIONS = ("Python", "clingo", "z3")


def parts_shown(text):
    names = []
    for _, listed in _SLOT.findall(text):
        names += listed.split()
    return names


def filled(text, measurements, parts):
    def fill(slot):
        opening, listed = slot.groups()
        body = (
            _figures_of(listed.split(), measurements, parts)
            if listed
            else _list_of_parts(measurements, parts)
        )
        return f"{opening}\n{body}\n<!-- end -->"

    return _SLOT.sub(fill, text)


def _figures_of(names, measurements, parts):
    figures, sources, notes = [], [], []
    for name in names:
        own = [measurement for measurement in measurements if measurement.part == name]
        for measurement in own:
            figures += measurement.figures
            if measurement.note:
                notes.append(measurement.note)
        sizes = {measurement.size for measurement in own} - {parts[name].full}
        if not own:
            sources.append(f"`{name}` (not recorded)")
        elif sizes:
            sources.append(f"`{name}` at `--size {_joined(sorted(map(str, sizes)))}`")
        else:
            sources.append(f"`{name}`")
    caption = " ".join([f"Measured by {', '.join(sources)}.", *notes])
    return "\n".join([*map(_table, _tables_of(figures)), f"{caption}\n"])


def _tables_of(figures):
    """A table is a list of rows, and a row is a list of figures. Rows that share a column share a table."""
    tables = []
    for _, group in groupby(figures, key=lambda figure: (figure.name, bool(figure.column))):
        row = list(group)
        for table in tables:
            if set(_columns(table)) & set(_columns([row])):
                table.append(row)
                break
        else:
            tables.append([row])
    return tables


def _columns(rows):
    columns = {}
    for row in rows:
        columns |= dict.fromkeys(figure.column for figure in row)
    return list(columns)


def _shared_targets(rows):
    """By column, where several rows have it and all have the same target."""
    targets = defaultdict(list)
    for row in rows:
        for figure in row:
            targets[figure.column].append(figure.target())
    shared = {}
    for column, (first, *others) in targets.items():
        if first and set(others) == {first}:
            shared[column] = first
    return shared


def _cell(figure):
    return f"{figure.amount()}, **missed**" if figure.is_missed else figure.amount()


def _table(rows):
    """A target that a whole column has stands below it, and any other at the end of its row."""
    columns, shared = _columns(rows), _shared_targets(rows)
    lines = [["", *(column or "Value" for column in columns), "Target"]]
    for row in rows:
        cells, targets = [row[0].name], []
        for column in columns:
            cells.append("; ".join(_cell(figure) for figure in row if figure.column == column))
        for figure in row:
            if figure.target() and figure.column not in shared:
                targets.append(f"{figure.column}: {figure.target()}" if figure.column else figure.target())
        lines.append([*cells, "; ".join(targets)])
    if shared:
        lines.append(["*Target*", *(shared.get(column, "") for column in columns), ""])
    if not any(line[-1] for line in lines[1:]):
        lines = [line[:-1] for line in lines]
    return _markdown(lines)


def _list_of_parts(measurements, parts):
    lines = [
        ["Part", "Its size counts", "Full", "Recorded", "Commit", ", ".join(_SHOWN_VERSIONS), "Also needs"]
    ]
    for name, part in parts.items():
        own = [measurement for measurement in measurements if measurement.part == name]
        sizes = _joined(_size(measurement.size) for measurement in own)
        commits = _joined(measurement.commit for measurement in own)
        versions = _joined(map(_versions, own))
        lines.append([f"`{name}`", part.counts, _size(part.full), sizes, commits, versions, part.needs])
    return _markdown(lines)


def _versions(measurement):
    return ", ".join(measurement.versions[name] for name in _SHOWN_VERSIONS)


def _size(size):
    return "all" if size is None else f"{size:,}"


def _joined(texts):
    return "; ".join(dict.fromkeys(texts))


def _markdown(lines):
    texts = []
    for cells in lines:
        escaped = [cell.replace("|", r"\|") for cell in cells]
        texts.append(f"| {' | '.join(escaped)} |\n")
    texts.insert(1, "|" + "---|" * len(lines[0]) + "\n")
    return "".join(texts)
