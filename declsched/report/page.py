"""The frame of an HTML page that loads nothing and runs nothing."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from declsched.report.terminal import harmless

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: white; max-width: 76em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d0d7de; overflow-wrap: anywhere }
p { max-width: 52em }
pre { background: #f6f8fa; padding: 1em; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px }
.row { display: flex; flex-wrap: wrap; gap: 0 3em; align-items: flex-start }
.row, details, figure { overflow-x: auto }
figure { margin: 1em 0 }
figcaption { text-align: center; font-size: 12px; color: #57606a }
.row svg { max-width: 100%; height: auto }
table { border-collapse: collapse; margin: 1em 0; font-size: 14px }
caption { text-align: left; font-weight: 600; padding-bottom: .3em }
th, td { text-align: left; padding: .15em .7em; border-bottom: 1px solid #e4e8ec }
th { font-weight: 500; color: #57606a }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
summary { cursor: pointer; padding: .2em 0 }
"""


def tag(name: str, text: str, style: str = "") -> str:
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(harmless(text))}</{name}>"


def preformatted(lines: Iterable[str]) -> str:
    return "<pre>" + "\n".join(escape(harmless(line)) for line in lines) + "</pre>"


def page(title: str, body: Iterable[str], style: str = "") -> bytes:
    head = f"{_HEAD}{style}</style>"
    return "\n".join([head, tag("title", title), tag("h1", title), *body, "</html>\n"]).encode()
