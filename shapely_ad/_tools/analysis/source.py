"""Source text, split and measured as Python's parser and editors do it."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from functools import cached_property
from typing import Any, NamedTuple

from shapely_ad._tools.analysis.disk import is_notebook
from shapely_ad._tools.analysis.results import Position, Span

# Unlike str.splitlines, neither Python nor an editor ends a line at a form feed.
LINE_END = re.compile(r"\r\n|\r|\n")


class Extent(NamedTuple):
    """A place as the parser gives it: lines count from 1, and columns are UTF-8 bytes."""

    line: int
    column: int
    end_line: int | None
    end_column: int | None

    @classmethod
    def of(cls, node: Any) -> Extent:
        """For a node of Python's own tree."""
        return cls(node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = LINE_END.split(text)

    @classmethod
    def read(cls, path: str) -> Source:
        with tokenize.open(path) as file:
            return cls(file.read())

    def line(self, number: int) -> str:
        return self.lines[number] if number < len(self.lines) else ""

    def offset(self, position: Position) -> int:
        """Into the text. A line beyond the last means its end."""
        line, column = position
        return self._starts[line] + column if line < len(self.lines) else len(self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]

    def span(self, extent: Extent) -> Span:
        """The same place in characters. One without columns is the whole of its line."""
        line, column, end_line, end_column = extent
        if column < 0 or end_line is None or end_column is None:
            text = self.line(line - 1)
            indent = len(text) - len(text.lstrip())
            return Span(Position(line - 1, indent), Position(line - 1, len(text)))
        return Span(self._position(line, column), self._position(end_line, end_column))

    def excerpt(self, span: Span) -> str:
        """The text of a span, as far as its first line goes."""
        end = span.end.column if span.end.line == span.start.line else None
        return self.line(span.start.line)[span.start.column : end]

    def _position(self, line: int, offset: int) -> Position:
        text = self.line(line - 1)
        if text.isascii():
            return Position(line - 1, min(offset, len(text)))
        return Position(line - 1, len(text.encode()[:offset].decode(errors="ignore")))


def parse(text: str, path: str) -> ast.Module:
    """The tree of `text`, or a `SyntaxError`: also for a stray `return`, which stops mypy."""
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text, path)
            if not is_notebook(path):  # Each of its cells has been compiled by itself.
                compile(text, path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except ValueError as error:  # A null byte, or half of a surrogate pair.
            raise SyntaxError(str(error)) from None
    return tree


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters are the same at the start, and then at the end."""
    head = _common_length(old, new)
    return head, _common_length(old[head:][::-1], new[head:][::-1])


def _common_length(a: str, b: str) -> int:
    length = min(len(a), len(b))
    return next((n for n in range(length) if a[n] != b[n]), length)


def as_saved(text: str) -> bytes:
    """The bytes that an editor would save, in the encoding that the text declares."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
        return text.encode(encoding, errors="replace")
    except (SyntaxError, LookupError):  # An unknown encoding, which mypy reports.
        return text.encode()
