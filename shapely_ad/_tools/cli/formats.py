"""One problem, for people, for programs and for GitHub. Lines and columns count from 1."""

from __future__ import annotations

import os
import sys
import unicodedata
from functools import cache
from pathlib import Path

from shapely_ad._tools.analysis.messages import source_on_disk
from shapely_ad._tools.analysis.notebooks.cells import read_cells
from shapely_ad._tools.analysis.results import Problem, Span
from shapely_ad._tools.analysis.source import Source

_BOLD, _RED, _BLUE = "1", "1;31", "34"


def as_text(problem: Problem) -> str:
    place = _place(problem)
    colour = _RED if problem.severity == "error" else _BLUE
    code = f"  [{problem.code}]" if problem.code and problem.severity == "error" else ""
    severity = _painted(f"{problem.severity}:", colour)
    lines = [f"{_painted(f'{place}:', _BOLD)} {severity} {problem.message}{code}"]
    if problem.path is not None and problem.span is not None:
        lines += _underlined(_source(problem.path, problem.cell), problem.span, colour)
    lines += [f"      {_painted('note:', _BLUE)} {note}" for note in problem.notes]
    return "\n".join(lines)


def as_fields(problem: Problem) -> dict[str, object]:
    numbers = [None] * 4 if problem.span is None else [n + 1 for end in problem.span for n in end]
    return {
        "path": problem.path and shown_path(problem.path),
        **({} if problem.cell is None else {"cell": problem.cell + 1}),
        **dict(zip(("line", "column", "end_line", "end_column"), numbers, strict=True)),
        "severity": problem.severity,
        "code": problem.code,
        "message": problem.message,
        "notes": list(problem.notes),
    }


def as_annotation(problem: Problem) -> str:
    """A workflow command of GitHub Actions, whose paths start at the repository's root."""
    properties: dict[str, object] = {}
    root = os.environ.get("GITHUB_WORKSPACE")
    if problem.path is not None:
        properties["file"] = shown_path(problem.path, root)
    if problem.span is not None and problem.cell is None:  # GitHub knows nothing of cells.
        start, end = problem.span
        properties |= {"line": start.line + 1, "endLine": end.line + 1}
        if start.line == end.line:  # GitHub takes columns only within one line.
            properties |= {"col": start.column + 1, "endColumn": max(end.column, start.column + 1)}
    properties["title"] = f"shapely-ad [{problem.code}]" if problem.code else "shapely-ad"
    listed = ",".join(
        f"{name}={escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    # GitHub keeps ten annotations of a step, and its log shows only the message of each.
    message = escaped("\n".join((f"{_place(problem, root)}: {problem.message}", *problem.notes)))
    return f"::{'error' if problem.severity == 'error' else 'notice'} {listed}::{message}"


def escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def shown_path(path: str, root: str | None = None) -> str:
    """Relative to `root` or the working folder if it lies there, and with forward slashes."""
    whole, folder = Path(path), Path(root or os.curdir).resolve()
    return (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()


def width(text: str) -> int:
    """The cells that text takes in a terminal."""
    visible = (letter for letter in text.expandtabs() if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in visible)


def _place(problem: Problem, root: str | None = None) -> str:
    place = "shapely-ad" if problem.path is None else shown_path(problem.path, root)
    if problem.cell is not None:
        place += f":cell {problem.cell + 1}"
    if problem.span is not None:
        place += f":{problem.span.start.line + 1}:{problem.span.start.column + 1}"
    return place


_cells = cache(read_cells)


@cache
def _source(path: str, cell: int | None) -> Source:
    return source_on_disk(path) if cell is None else Source("\n".join(_cells(path).lines[cell]))


def _underlined(source: Source, span: Span, colour: str) -> list[str]:
    line = source.line(span.start.line)
    if not line.strip():
        return []
    indent = width(line[: span.start.column])
    marks = "^" * max(1, width(source.excerpt(span).rstrip()))
    number = f"{span.start.line + 1:5d}"
    return [
        f"{number} | {line.expandtabs().rstrip()}",
        f"{' ' * len(number)} | {' ' * indent}{_painted(marks, colour)}",
    ]


def _painted(text: str, colour: str) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") == "dumb"
    return text if plain or not sys.stdout.isatty() else f"\033[{colour}m{text}\033[0m"
