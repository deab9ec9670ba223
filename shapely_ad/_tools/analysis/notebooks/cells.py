"""A notebook's cells, and their places in the one text that they make together."""

from __future__ import annotations

import logging
import warnings
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import Any

from shapely_ad._tools.analysis.results import Position, Problem, SetupError, Span
from shapely_ad._tools.analysis.source import LINE_END


class NotPython(SetupError):
    """The notebook is in another language."""


class Cells:
    """In order. A cell that holds no Python is empty, so that the others keep their numbers."""

    def __init__(self, sources: Iterable[str]) -> None:
        self.lines = [LINE_END.split(source) for source in sources]
        self.starts = [0, *accumulate(map(len, self.lines))]
        self.text = "\n".join(line for cell in self.lines for line in cell)

    def index_of(self, line: int) -> int:
        return max(0, min(bisect_right(self.starts, line), len(self.lines)) - 1)

    def in_cell(self, problem: Problem) -> Problem:
        """A problem of the whole text, by its cell and its lines there."""
        if problem.span is None:
            return problem
        index = self.index_of(problem.span.start.line)
        ends = (Position(line - self.starts[index], column) for line, column in problem.span)
        return problem._replace(span=Span(*ends), cell=index)


def read_cells(path: str) -> Cells:
    import nbformat

    # It logs or warns of each departure from its schema, as of a cell with no id.
    logging.getLogger("traitlets").setLevel(logging.CRITICAL)
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        if not text.strip():  # As editors leave a new notebook.
            return Cells([])
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.reads(text, as_version=4)
        language = _language(notebook.metadata)
        cells = Cells(cell.source if _is_python(cell) else "" for cell in notebook.cells)
    except OSError as error:
        raise SetupError(f"cannot read it: {error.strerror}") from None
    except Exception as error:  # nbformat raises whatever a damaged file leads it to.
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise SetupError(f"this is not a valid notebook: {cause}") from None
    if "python" not in language.lower():
        raise NotPython(f"its language is {language}")
    return cells


def _language(metadata: dict[str, dict[str, str]]) -> str:
    of_kernel = metadata.get("kernelspec", {}).get("language")
    return of_kernel or metadata.get("language_info", {}).get("name") or "python"


def _is_python(cell: dict[str, Any]) -> bool:
    """VS Code lets a cell have a language of its own."""
    language = cell.get("metadata", {}).get("vscode", {}).get("languageId", "python")
    return (cell["cell_type"], language) == ("code", "python")
