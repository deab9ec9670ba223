"""`shapely-ad shapes`."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from itertools import pairwise

from shapely_ad._tools.analysis.analyst import Analyst
from shapely_ad._tools.analysis.disk import is_notebook
from shapely_ad._tools.analysis.notebooks.cells import Cells, read_cells
from shapely_ad._tools.analysis.results import Analysis, Blocked, Settings, SetupError
from shapely_ad._tools.analysis.source import Source
from shapely_ad._tools.cli import FAILED, NOT_CHECKED, PASSED
from shapely_ad._tools.cli.formats import as_text, width

# A longer line pushes its own shapes to the right, and not those of the whole file.
_WIDEST = 72


def shapes(file: str, settings: Settings) -> int:
    path = os.path.abspath(file)
    try:
        content = read_cells(path) if is_notebook(path) else Source.read(path).text
    except SetupError as error:
        raise SetupError(f"{file}: {error}") from None
    except (OSError, UnicodeError, SyntaxError) as error:
        raise SetupError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from None
    try:
        with redirect_stdout(sys.stderr):
            analysis = Analyst(settings).analyse(path, {path: content}, [path])
    except SyntaxError as error:
        raise SetupError(f"{file}:{error.lineno or 1}: {error.msg}") from None
    except Blocked as blocked:
        print(*map(as_text, blocked.problems), sep="\n", file=sys.stderr)
        return NOT_CHECKED
    lines = _listing(analysis)
    print(_by_cell(lines, content) if isinstance(content, Cells) else _joined(lines), end="")
    for gap in analysis.gaps:
        print(as_text(content.in_cell(gap) if isinstance(content, Cells) else gap), file=sys.stderr)
    if any(gap.code is not None for gap in analysis.gaps):  # check gives an error for these.
        return NOT_CHECKED
    return FAILED if analysis.shape_problems else PASSED


def _listing(analysis: Analysis) -> list[str]:
    """The source, with its shapes as comments in one column."""
    source = Source(analysis.text)
    comments, lines = _comments(source, analysis), list(source.lines)
    widths = [width(lines[number]) for number in comments]
    column = max((cells for cells in widths if cells <= _WIDEST), default=0)
    for number, comment in comments.items():
        lines[number] += f"{' ' * (column - width(lines[number]))}  # {comment}"
    return lines


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in (lines[:-1] if lines[-1] == "" else lines))


def _by_cell(lines: list[str], cells: Cells) -> str:
    parts = (_joined(lines[start:end]) for start, end in pairwise(cells.starts))
    return "\n".join(f"# %% cell {number}\n{part}" for number, part in enumerate(parts, 1) if part)


def _comments(source: Source, analysis: Analysis) -> dict[int, str]:
    """For each line: `step -> step -> name: shape, name: shape`, and then its errors."""
    steps: dict[int, list[str]] = defaultdict(list)
    names: dict[int, list[str]] = defaultdict(list)
    errors: dict[int, list[str]] = defaultdict(list)
    for span, label, kind in analysis.hints:
        if kind == "name":
            names[span.end.line].append(f"{source.excerpt(span)}: {label}")
        else:
            steps[span.end.line].append(label)
    for problem in analysis.shape_problems:
        if problem.span is not None:
            errors[problem.span.start.line].append(f"error: {problem.message}  [{problem.code}]")
    comments = {}
    for line in steps.keys() | names.keys() | errors.keys():
        flow = " -> ".join(filter(None, (*steps[line], ", ".join(names[line]))))
        comments[line] = "; ".join(filter(None, (flow, *errors[line])))
    return comments
