"""Fits a large picture to the window, and lets it be zoomed, with links and style rules alone: no script runs.

Each block is a link. On a page it leads to the block itself: while that is the target of the address, the picture has
its natural size, and the browser scrolls there. A browser does not scroll an SVG file, so there it leads to a `view`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from declsched.report.graphviz import GUILTY, SVG

_WINDOW_WIDTH, _WINDOW_HEIGHT = 900, 600  # in points: a picture that is no larger is left as it is
_VIEW_LEFT, _VIEW_TOP = 250, 150  # from the edge of a view to its block
_PER_CENT = (25, 50, 100, 200)
_HINT = "Click a block to enlarge it."
_TRANSLATION = re.compile(r"translate\((\S+) (\S+)\)")
# Lines keep their width at every size, or a fitted picture would fade away.
_STYLE = """svg a { cursor: zoom-in }
.graph :is(path, polygon) { vector-effect: non-scaling-stroke }
.graph .guilty > polygon { stroke-width: 4 }"""
# Programs that print or convert the file take its own width and height.
_FILE_STYLE = f"@media screen {{ {_STYLE}\nsvg:root {{ width: 100vw; height: 100vh }} }}"
_SIZES = "\n".join(
    f".zoom:has(.at{size}:target) .pane > svg {{ width: calc(var(--width) * {size / 100}) }}"
    for size in _PER_CENT
)
# `--room` is what the headings of a page leave of the window.
PAGE_STYLE = f"""{_STYLE}
.zoom {{ margin-inline: min(0px, calc(50% - 48vw)); --room: max(50vh, 100vh - 14em) }}
.zoom nav {{ font-size: 13px; color: #57606a; padding-bottom: .3em }}
.zoom nav a {{ margin-right: .8em }} .zoom nav a:target {{ font-weight: 700 }}
.zoom a > g {{ scroll-margin: 15vh 20vw }}
.zoom .pane {{ max-height: calc(var(--room) + 4px); overflow: auto; border: 1px solid #d0d7de }}
.zoom .pane > svg {{ display: block; margin: auto; height: auto; width: var(--width) }}
.zoom:not(:has(.size:target, g:target)) .pane > svg {{ max-width: 100%; max-height: var(--room) }}
{_SIZES}"""


class _Spot(NamedTuple):
    """A block, a message or a cell of a chart, and where its first text stands in the whole picture."""

    link: Element
    group: Element
    x: float
    y: float


def as_file(svg: str) -> str:
    root = ElementTree.fromstring(svg)
    if not _is_large(root):
        return svg
    for number, spot in enumerate(list(_spots(root))):
        spot.link.set("href", f"#view{number}")
        box = f"{spot.x - _VIEW_LEFT:.0f} {spot.y - _VIEW_TOP:.0f} {_WINDOW_WIDTH} {_WINDOW_HEIGHT}"
        SubElement(root, f"{{{SVG}}}view", id=f"view{number}", viewBox=box)
    SubElement(root, f"{{{SVG}}}style").text = _FILE_STYLE
    root.insert(0, title := Element(f"{{{SVG}}}title"))
    title.text = f"{_HINT} Go back to see the whole."
    return _text_of(root)


def as_figure(svg: str, name: str) -> str:
    """For a page. No other figure there may have this name."""
    root = ElementTree.fromstring(svg)
    if not _is_large(root):
        return f"<figure>{_text_of(root)}</figure>"
    of_a_file = {f"{{{SVG}}}{tag}" for tag in ("style", "title", "view")}
    root[:] = [element for element in root if element.tag not in of_a_file]
    links = [f'<a id="{name}" href="#{name}">fit</a>']
    for size in _PER_CENT:
        links.append(f'<a id="{name}-{size}" class="size at{size}" href="#{name}-{size}">{size} %</a>')
    to_fault = ""
    for number, spot in enumerate(_spots(root)):
        spot.group.set("id", target := f"{name}-b{number}")
        spot.link.set("href", f"#{target}")
        if GUILTY in _classes(spot.group):  # the last one is in the later version
            to_fault = f'<a href="#{target}">go to the fault</a>'
    width, _ = _size(root)
    return (
        f'<figure class="zoom" style="--width: {width:.0f}pt"><nav>{" ".join(links)} {to_fault} {_HINT}</nav>'
        f'<div class="pane">{_text_of(root)}</div></figure>'
    )


def _size(root: Element) -> tuple[float, float]:
    return float(root.get("width", "0").removesuffix("pt")), float(root.get("height", "0").removesuffix("pt"))


def _is_large(root: Element) -> bool:
    width, height = _size(root)
    return width > _WINDOW_WIDTH or height > _WINDOW_HEIGHT


def _classes(element: Element) -> set[str]:
    return set(element.get("class", "").split())


def _spots(parent: Element, x: float = 0, y: float = 0) -> Iterator[_Spot]:
    """It puts each into a link, unless it is in one. `x` and `y` are the origin of the parent's coordinates."""
    for at, child in enumerate(parent):
        is_linked = child.tag == f"{{{SVG}}}a" and child.get("href") is not None
        group = child[0] if is_linked else child
        text = group.find(f"{{{SVG}}}text")
        if text is not None and (_classes(group) & {"block", "message"} or "pipeline" in _classes(parent)):
            if not is_linked:
                parent[at] = Element(f"{{{SVG}}}a")
                parent[at].append(group)
            yield _Spot(parent[at], group, x + float(text.get("x", 0)), y + float(text.get("y", 0)))
        elif child.tag == f"{{{SVG}}}svg":  # the graph below the charts
            yield from _spots(child, x, y + float(child.get("y", 0)))
        elif shift := _TRANSLATION.search(child.get("transform", "")):
            yield from _spots(child, x + float(shift[1]), y + float(shift[2]))
        else:
            yield from _spots(child, x, y)


def _text_of(root: Element) -> str:
    ElementTree.register_namespace("", SVG)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
