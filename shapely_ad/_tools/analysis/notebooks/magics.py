"""One cell as plain Python, with each line where it was."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from shapely_ad._tools.analysis.source import LINE_END, parse

SHELL = "_ipython_shell"
"""Stands for `get_ipython()`, which a notebook may import with a stricter type."""

_RUNS_PYTHON = "time|timeit|capture|prun|debug|memit|mprun|lprun"
_OPTIONS = r"(?:\s+(?:-[nrplsfbTD]\s*\S+|--?[a-zA-Z-]+)(?=\s|$))*"
_AROUND_CELL = re.compile(rf"\s*%%({_RUNS_PYTHON})\b{_OPTIONS}\s*(.*)")
_AROUND_STATEMENT = re.compile(rf"([^%]*)%({_RUNS_PYTHON})\b{_OPTIONS}\s+(.+)")
_CELL_MAGIC = re.compile(r"\s*%%(\w+|!)(?![\w?])(.*)")
_NOT_PYTHON = re.compile(
    r"!|sx|system|bash|sh|cmd|script|perl|ruby|pypy|python\d?|R|sql|cython"
    r"|html|HTML|javascript|js|latex|markdown|svg|SVG|file|writefile"
)
_DEFINES_NAMES = re.compile(r"\s*%(run|store|pylab|aimport|R|sql)\b|\s*%%.*\s(-o|--out|--err)\b")
# IPython runs these without their %, in a cell of one line.
_AUTOMAGIC = re.compile(
    r"\s*(pip|conda|ls|cd|pwd|cat|cp|mv|rm|mkdir|whos?|matplotlib|load_ext)(\s+[^\s=(].*)?\s*"
)


@dataclass(frozen=True)
class PythonCell:
    lines: list[str]
    tree: ast.Module
    is_local: bool = False
    """Its names end with it, as under `%%timeit`."""
    defines_unseen_names: bool = False
    unknown_magic: str | None = None
    """A cell magic whose body may or may not be Python, and is left out."""


def as_python(lines: list[str]) -> PythonCell:
    """A `SyntaxError` has its line within the cell."""
    lines, is_local = list(lines), False
    has_unseen = any(map(_DEFINES_NAMES.match, lines))
    written = [number for number, line in enumerate(lines) if line.strip()]
    for number in written:
        if around := _AROUND_CELL.match(lines[number]):
            name, rest = around.groups()
            is_local |= name == "timeit"
            lines[number] = f"{rest} = {SHELL}" if rest and name == "capture" else rest
        elif other := _CELL_MAGIC.match(lines[number]):
            unknown = None if _NOT_PYTHON.fullmatch(other[1]) else other[1]
            return PythonCell([""] * len(lines), parse("", ""), False, has_unseen, unknown)
        else:
            break
    if len(written) == 1 and _AUTOMAGIC.fullmatch(lines[written[0]]):
        lines[written[0]] = ""
    try:
        tree = parse("\n".join(lines), "")
    except SyntaxError:
        lines = list(_transformed(lines))
        tree = parse("\n".join(lines), "")
    return PythonCell(lines, tree, is_local, has_unseen)


def _transformed(lines: list[str]) -> Iterator[str]:
    """What IPython would run, with the lines that it drops or joins put back as blanks."""
    from IPython.core.inputtransformer2 import TransformerManager

    manager = TransformerManager()
    try:
        made = iter(LINE_END.split(manager.transform_cell("\n".join(lines))))
    except (RuntimeError, IndexError) as error:  # On 500 magics, or a backslash at the very end.
        raise SyntaxError(f"IPython cannot read this cell: {error}") from None
    has_begun = is_continued = False
    for line in lines:
        has_begun = has_begun or bool(line.strip())
        if is_continued or not has_begun:
            is_continued = line.endswith("\\")
            yield ""
        elif line.endswith(new := next(made, "")):
            yield new
        else:
            is_continued = line.endswith("\\")
            yield _statement_within(line, new) or new.replace("get_ipython()", SHELL, 1)


def _statement_within(line: str, transformed: str) -> str | None:
    """`y = f(x)`, for `%time y = f(x)` or `y = %time f(x)`."""
    if (around := _AROUND_STATEMENT.fullmatch(line)) is None:
        return None
    target, name, code = around.groups()
    try:
        body = parse(code, "").body
    except SyntaxError:
        return None
    if not body or (target.strip() and not (name == "time" and isinstance(body[0], ast.Expr))):
        return None
    if name == "timeit" and isinstance(body[0], ast.Assign):  # It keeps no name.
        code = code[code.index("=") + 1 :].lstrip()
    return transformed.partition("get_ipython()")[0] + code
