"""The text of one file or cell as the client holds it, and positions in the client's units."""

from __future__ import annotations

from collections.abc import Iterable

from lsprotocol import types
from pygls.workspace import PositionCodec

from shapely_ad._tools.analysis.results import Position, Span
from shapely_ad._tools.analysis.source import Source

_BOM = "\ufeff"


class Buffer:
    def __init__(self, item: types.TextDocumentItem, codec: PositionCodec) -> None:
        self.uri, self.version, self.language = item.uri, item.version, item.language_id
        self._codec = codec
        self._source = Source(item.text)

    @property
    def text(self) -> str:
        return self._source.text.removeprefix(_BOM)

    def edit(self, version: int, changes: Iterable[types.TextDocumentContentChangeEvent]) -> None:
        self.version = version
        for change in changes:
            text = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = self._offset(change.range.start), self._offset(change.range.end)
                text = self._source.text[:start] + text + self._source.text[end:]
            self._source = Source(text)

    def to_client(self, position: Position) -> types.Position:
        line, column = position
        before = self._source.line(line)[: column + self._hidden(line)]
        return types.Position(line, self._codec.client_num_units(before))

    def from_client(self, position: types.Position) -> Position:
        """A position beyond the end of its line or of the text means that end."""
        if position.line >= len(self._source.lines):
            return self.whole_line(position.line).end
        return Position(position.line, max(0, self._column(position) - self._hidden(position.line)))

    def whole_line(self, number: int) -> Span:
        number = min(number, len(self._source.lines) - 1)
        return Span(Position(number, 0), Position(number, len(self._source.lines[number])))

    def _hidden(self, line: int) -> int:
        """The columns that the client counts and the analysis does not."""
        return int(line == 0 and self._source.text.startswith(_BOM))

    def _column(self, position: types.Position) -> int:
        line, units = self._source.line(position.line), 0
        for column, letter in enumerate(line):
            if units >= position.character:
                return column
            units += self._codec.client_num_units(letter)
        return len(line)

    def _offset(self, position: types.Position) -> int:
        return self._source.offset(Position(position.line, self._column(position)))
