"""Carrying what is known of one text over to a later one, which may not parse."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import SequenceMatcher

from shapely_ad._tools.analysis.results import Analysis, Position, Problem, Span
from shapely_ad._tools.analysis.source import Source, shared_ends


def carry(analysis: Analysis, text: str) -> Analysis:
    """What still stands of `analysis`, at its places in `text`."""
    if text == analysis.text:
        return analysis
    move = _Edit(Source(analysis.text).lines, Source(text).lines).move

    def problems(old: Iterable[Problem]) -> tuple[Problem, ...]:
        return tuple(p._replace(span=span) for p in old if p.span and (span := move(p.span)))

    return Analysis(
        text,
        problems(analysis.problems),
        problems(analysis.shape_problems),
        tuple(hint._replace(span=span) for hint in analysis.hints if (span := move(hint.span))),
        tuple(shape._replace(span=span) for shape in analysis.shapes if (span := move(shape.span))),
    )


class _Edit:
    def __init__(self, old: list[str], new: list[str]) -> None:
        self._old, self._new = old, new
        self._lines: dict[int, int] = {}
        for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if end - start == new_end - new_start:
                self._lines.update(zip(range(start, end), range(new_start, new_end), strict=True))
            elif end - start == 1 and new_end > new_start:  # A line was split, or typed beside.
                likeness = {n: sum(self._kept(start, n)) for n in range(new_start, new_end)}
                self._lines[start] = max(likeness, key=likeness.__getitem__)

    def move(self, span: Span) -> Span | None:
        """None if the text at either end has changed, or the text between them on one line."""
        start, end = self._move(span.start, 0), self._move(span.end, 1)
        if start is None or end is None:
            return None
        if span.start.line == span.end.line:
            before = self._old[span.start.line][span.start.column : span.end.column]
            if self._new[start.line][start.column : end.column] != before:
                return None
        return Span(start, end)

    def _move(self, position: Position, back: int) -> Position | None:
        """Follow the character that is `back` columns before `position`."""
        line, column = position
        if (new_line := self._lines.get(line)) is None:
            return None
        old, new = self._old[line], self._new[new_line]
        if old == new:
            return Position(new_line, column)
        head, tail = self._kept(line, new_line)
        if column - back < head:
            return Position(new_line, column)
        if column - back >= len(old) - tail:
            return Position(new_line, column + len(new) - len(old))
        return None

    def _kept(self, line: int, new_line: int) -> tuple[int, int]:
        return shared_ends(self._old[line], self._new[new_line])
