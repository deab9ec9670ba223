"""Changes within lines, and the way back from a place in the new text to one in the old."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shapely_ad._tools.analysis.results import Position
from shapely_ad._tools.analysis.source import shared_ends


class Splice(NamedTuple):
    line: int
    start: int
    end: int
    text: str


class Rewrite:
    def __init__(self, lines: Sequence[str], splices: Iterable[Splice]) -> None:
        self._splices: dict[int, list[Splice]] = defaultdict(list)
        self.lines = list(lines)
        for splice in sorted(set(splices), reverse=True):
            line, start, end, text = splice
            self.lines[line] = self.lines[line][:start] + text + self.lines[line][end:]
            self._splices[line].insert(0, splice)

    @classmethod
    def between(cls, old: Sequence[str], new: Sequence[str]) -> Rewrite:
        splices = []
        for number, (before, after) in enumerate(zip(old, new, strict=True)):
            if before != after:
                # From the right, since it is the start of a line that a magic or a prompt takes.
                tail, head = shared_ends(before[::-1], after[::-1])
                text = after[head : len(after) - tail]
                splices.append(Splice(number, head, len(before) - tail, text))
        return cls(old, splices)

    def back(self, position: Position) -> Position:
        line, column = position
        for _, start, end, text in self._splices.get(line, ()):
            if column < start:
                break
            if column < start + len(text):
                return Position(line, start)
            column += end - start - len(text)
        return Position(line, column)
