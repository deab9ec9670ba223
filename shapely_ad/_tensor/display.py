"""A tensor as Jupyter shows it, and the HTML that other displays share."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from shapely_ad._tensor.storage import AnyTensor, is_frozen

_LEFT = 'style="text-align: left"'


def tensor_html(x: AnyTensor) -> str:
    title, shape = x._title(), x._spec.shape
    values = repr(x).removeprefix(f"{title}(").removesuffix(")").lstrip("\n")
    parts = [f"<b>{code(title)}</b>{' frozen' * is_frozen(x)}"]
    if any(type(size) is not int for size in shape):
        names = ["" if type(size) is int else type(size).__name__ for size in shape]
        sizes = [f"{size:,}" for size in x._data.shape]
        parts.append(
            table(["axis", *map(str, range(len(shape)))], [["name", *names], ["size", *sizes]])
        )
    return f"<div>{''.join(parts)}<pre>{html.escape(values)}</pre></div>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag} {_LEFT}>{cell}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row("td", map(code, cells)) for cells in rows)
    return f"<table><thead>{row('th', map(markup, headings))}</thead><tbody>{body}</tbody></table>"


def code(text: str) -> str:
    """Jupyter typesets what lies between dollar signs, except within this tag."""
    return f"<code>{markup(text)}</code>" if text else ""


def markup(text: str) -> str:
    return html.escape(visible(text))


def visible(text: str) -> str:
    """With control characters spelled out. XML has no way to write most of them."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
