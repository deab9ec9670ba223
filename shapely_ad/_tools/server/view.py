"""What is known of one buffer, in the protocol's terms."""

from __future__ import annotations

from typing import NamedTuple

from lsprotocol import types

from shapely_ad._tools.analysis.results import Fix, Position, Problem, Span
from shapely_ad._tools.server.buffer import Buffer
from shapely_ad._tools.server.document import Document

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "note": types.DiagnosticSeverity.Information,
}


class View(NamedTuple):
    document: Document
    buffer: Buffer

    def hints(self, within: types.Range) -> list[types.InlayHint]:
        start, end = map(self.buffer.from_client, (within.start, within.end))
        return [
            types.InlayHint(
                self.buffer.to_client(span.end),
                f": {label}" if kind == "name" else label,
                types.InlayHintKind.Type,
                padding_left=kind != "name",
                padding_right=kind == "link",
            )
            for span, label, kind in self.document.give_hints(self.buffer)
            if start <= span.end <= end
        ]

    def hover(self, at: types.Position, kind: types.MarkupKind) -> types.Hover | None:
        position, shapes = self._position(at), self.document.analysis.shapes
        around = [shape for shape in shapes if shape.span.start <= position < shape.span.end]
        if not around or not around[-1].label:
            return None
        span, label = around[-1]
        text = f"```python\n{label}\n```" if kind is types.MarkupKind.Markdown else label
        return types.Hover(types.MarkupContent(kind, text), self._range(span))

    def diagnostics(self, all_errors: bool) -> list[types.Diagnostic]:
        warning = types.DiagnosticSeverity.Warning
        return [
            *(self._diagnostic(p) for p in self.document.problems(all_errors) if self._has(p.span)),
            *(self._diagnostic(p, warning) for p in self.document.warnings() if self._has(p.span)),
        ]

    def span_to_fix(self, within: types.Range) -> Span | None:
        """That range in the document, if a shape problem touches its lines."""
        first, last = (self._position(end).line for end in (within.start, within.end))
        spans = filter(None, (problem.span for problem in self.document.analysis.shape_problems))
        if any(span.start.line <= last and first <= span.end.line for span in spans):
            return Span(Position(first, 0), Position(last, len(self.buffer.text)))
        return None

    def action(self, fix: Fix) -> types.CodeAction:
        changes: dict[str, list[types.TextEdit]] = {}
        for span, text in fix.edits:  # They may lie in an earlier cell.
            views = (View(self.document, buffer) for buffer in self.document.buffers)
            view = next(view for view in views if view._has(span))
            changes.setdefault(view.buffer.uri, []).append(types.TextEdit(view._range(span), text))
        return types.CodeAction(
            fix.title,
            types.CodeActionKind.QuickFix,
            [self._diagnostic(fix.problem)],
            edit=types.WorkspaceEdit(changes=changes),
        )

    def _diagnostic(
        self, problem: Problem, severity: types.DiagnosticSeverity | None = None
    ) -> types.Diagnostic:
        where = types.Range(*map(self.buffer.to_client, self.buffer.whole_line(0)))
        return types.Diagnostic(
            self._range(problem.span) if problem.span else where,
            "\n".join((problem.message, *problem.notes)),
            severity or _SEVERITIES[problem.severity],
            code=problem.code,
            source="shapely-ad",
        )

    def _has(self, span: Span | None) -> bool:
        """What has no place is shown at the top of the first buffer with Python."""
        if span is not None:
            return span.start.line in self.document.lines[self.buffer]
        buffers = self.document.buffers
        return self.buffer is next((b for b in buffers if b.language == "python"), buffers[0])

    def _position(self, position: types.Position) -> Position:
        line, column = self.buffer.from_client(position)
        return Position(line + self.document.lines[self.buffer].start, column)

    def _range(self, span: Span) -> types.Range:
        return types.Range(*map(self.buffer.to_client, self.document.within(self.buffer, span)))
