"""An open buffer, and what is known of it in the protocol's terms."""

from __future__ import annotations

import asyncio
import os

from lsprotocol import types
from pygls.workspace import PositionCodec

from shapely_ad._tools.analysis.disk import stamp
from shapely_ad._tools.analysis.results import (
    Analysis,
    Blocked,
    Hint,
    Position,
    Problem,
    SetupError,
    Span,
)
from shapely_ad._tools.analysis.source import LINE_END, Source
from shapely_ad._tools.server.carrying import carry
from shapely_ad._tools.server.worker import Answer, Crash

_BOM = "\ufeff"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "note": types.DiagnosticSeverity.Information,
}


class Document:
    def __init__(self, item: types.TextDocumentItem, path: str, codec: PositionCodec) -> None:
        self.uri, self.version, self.path = item.uri, item.version, path
        self._codec = codec
        self._buffer = Source(item.text)
        self._analysis = Analysis(self.text, (), (), (), ())
        """The last that succeeded."""
        self._answer = Answer(self._analysis, None, {})
        self._given: tuple[int, tuple[Hint, ...]] | None = None
        """The hints that the client last got, and for which version."""
        self.settled = asyncio.Event()
        """Set while the last answer is that for the buffer as it stands."""

    @property
    def text(self) -> str:
        return self._buffer.text.removeprefix(_BOM)

    @property
    def has_crashed(self) -> bool:
        return isinstance(self._answer.outcome, Crash)

    def edit(self, params: types.DidChangeTextDocumentParams) -> None:
        self.version = params.text_document.version
        for change in params.content_changes:
            text = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = self._offset(change.range.start), self._offset(change.range.end)
                text = self._buffer.text[:start] + text + self._buffer.text[end:]
            self._buffer = Source(text)

    def accept(self, answer: Answer) -> None:
        self._answer = answer
        if isinstance(answer.outcome, Analysis):
            self._analysis = answer.outcome

    def depends_on(self, path: str) -> bool:
        if isinstance(self._answer.outcome, SyntaxError | Crash):
            return False
        return self._answer.imports is None or path in self._answer.imports

    def is_behind_the_disk(self) -> bool:
        return any(stamp(path) != seen for path, seen in self._answer.watched.items())

    def has_outdated_hints(self) -> bool:
        """Whether the client's hints have changed with no edit here, as through an import."""
        if self._given is None or self._given[0] != self.version:
            return False
        return self._given[1] != carry(self._analysis, self.text).hints

    def hints(self, within: types.Range) -> list[types.InlayHint]:
        hints = carry(self._analysis, self.text).hints
        self._given = self.version, hints
        start, end = self._from_client(within.start), self._from_client(within.end)
        return [
            types.InlayHint(
                self._to_client(span.end),
                f": {label}" if kind == "name" else label,
                types.InlayHintKind.Type,
                padding_left=kind != "name",
                padding_right=kind == "link",
            )
            for span, label, kind in hints
            if start <= span.end <= end
        ]

    def hover(self, at: types.Position) -> types.Hover | None:
        position, shapes = self._from_client(at), carry(self._analysis, self.text).shapes
        around = [shape for shape in shapes if shape.span.start <= position < shape.span.end]
        if not around or not around[-1].label:
            return None
        span, label = around[-1]
        content = types.MarkupContent(types.MarkupKind.Markdown, f"```python\n{label}\n```")
        return types.Hover(content, self._range(span))

    def diagnostics(self, all_errors: bool) -> list[types.Diagnostic]:
        analysis = carry(self._analysis, self.text)
        problems = list(analysis.problems if all_errors else analysis.shape_problems)
        obstacle = None
        match self._answer.outcome:
            case SyntaxError(msg=message, lineno=line) if all_errors:
                problems.append(
                    Problem(None, self._line((line or 1) - 1), "error", "syntax", message)
                )
            case Blocked(problems=found):
                first = next((p for p in found if p.severity == "error"), found[0])
                number = f":{first.span.start.line + 1}" if first.span else ""
                place = f"{os.path.basename(first.path)}{number}: " if first.path else ""
                obstacle = place + first.message
            case SetupError() as error:
                obstacle = str(error)
            case Crash(summary=summary):
                obstacle = f"mypy crashed ({summary}). It starts again at the next edit"
        diagnostics = list(map(self._diagnostic, problems))
        if obstacle is not None:
            message = f"Shapes are not being checked: {obstacle}"
            severity, where = types.DiagnosticSeverity.Warning, self._range(self._line(0))
            diagnostics.append(types.Diagnostic(where, message, severity, source="shapely-ad"))
        return diagnostics

    def _diagnostic(self, problem: Problem) -> types.Diagnostic:
        return types.Diagnostic(
            self._range(problem.span or self._line(0)),
            "\n".join((problem.message, *problem.notes)),
            _SEVERITIES[problem.severity],
            code=problem.code,
            source="shapely-ad",
        )

    def _line(self, number: int) -> Span:
        number = min(number, len(self._buffer.lines) - 1)
        return Span(Position(number, 0), Position(number, len(self._buffer.lines[number])))

    def _range(self, span: Span) -> types.Range:
        return types.Range(self._to_client(span.start), self._to_client(span.end))

    def _hidden(self, line: int) -> int:
        """The columns that the client counts and the analysis does not."""
        return int(line == 0 and self._buffer.text.startswith(_BOM))

    def _to_client(self, position: Position) -> types.Position:
        line, column = position
        before = self._buffer.line(line)[: column + self._hidden(line)]
        return types.Position(line, self._codec.client_num_units(before))

    def _from_client(self, position: types.Position) -> Position:
        return Position(position.line, max(0, self._column(position) - self._hidden(position.line)))

    def _column(self, position: types.Position) -> int:
        """In characters. A position beyond the end of its line means that end."""
        line, units = self._buffer.line(position.line), 0
        for column, letter in enumerate(line):
            if units >= position.character:
                return column
            units += self._codec.client_num_units(letter)
        return len(line)

    def _offset(self, position: types.Position) -> int:
        starts = [0, *(end.end() for end in LINE_END.finditer(self._buffer.text))]
        if position.line >= len(starts):
            return len(self._buffer.text)
        return starts[position.line] + self._column(position)
