"""What a check finds, as plain data. Lines and columns count from 0, and columns are characters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Position(NamedTuple):
    line: int
    column: int


class Span(NamedTuple):
    start: Position
    end: Position


class Problem(NamedTuple):
    """One of mypy's messages. One about a whole file has no span, or about no file, no path."""

    path: str | None
    span: Span | None
    severity: Literal["error", "note"]
    code: str | None
    message: str
    notes: tuple[str, ...] = ()
    cell: int | None = None
    """In a notebook, the cell within which the span's lines count."""


class Shape(NamedTuple):
    """The short type of the expression at `span`."""

    span: Span
    label: str


class Hint(NamedTuple):
    """A shape to show after `span`: of a name assigned, a link of a chain, or a result."""

    span: Span
    label: str
    kind: Literal["name", "link", "result"]


@dataclass(frozen=True)
class Analysis:
    """All that is known of one file, when it held `text`."""

    text: str
    problems: tuple[Problem, ...]
    shape_problems: tuple[Problem, ...]
    """Those of `problems` that a checker without the plugin would miss."""
    hints: tuple[Hint, ...]
    shapes: tuple[Shape, ...]
    gaps: tuple[Problem, ...] = ()
    """Notes on what is not being checked, and errors of syntax, in the text that was asked of."""


@dataclass(frozen=True)
class Settings:
    """The flags that bear on how mypy runs."""

    config_file: str | None = None
    strict_shapes: bool = False


class Replacement(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    """An edit that has been tried, and takes `problem` away."""

    title: str
    problem: Problem
    edits: tuple[Replacement, ...]


class SetupError(Exception):
    """A path, the configuration or the environment is wrong, so nothing can be checked."""


class Blocked(Exception):
    """mypy stopped at errors that it cannot see past, such as those of syntax."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems
