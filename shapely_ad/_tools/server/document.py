"""An open file or notebook, and what is known of it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable
from itertools import pairwise

from shapely_ad._tools.analysis.disk import stamp
from shapely_ad._tools.analysis.notebooks.cells import Cells
from shapely_ad._tools.analysis.results import (
    Analysis,
    Blocked,
    Hint,
    Position,
    Problem,
    SetupError,
    Span,
)
from shapely_ad._tools.server.buffer import Buffer
from shapely_ad._tools.server.carrying import carry
from shapely_ad._tools.server.worker import Answer, Crash


class Document:
    """A file has one buffer. A notebook has one for each cell, and its lines run through them."""

    def __init__(self, uri: str, path: str, buffers: Iterable[Buffer], is_notebook: bool) -> None:
        self.uri, self.path, self._is_notebook = uri, path, is_notebook
        self.buffers = list(buffers)
        self.revision = 0
        self.take_edits()
        self._analysis = self._carried = Analysis(self._text, (), (), (), ())
        """The last that succeeded, and what still stands of it."""
        self._answer = Answer(self._analysis, None, {})
        self._given: dict[str, tuple[int, list[Hint]]] = {}
        """The hints that the client last got for each buffer, and for which version."""
        self.settled = asyncio.Event()
        """Set while the last answer is that for the buffers as they stand."""

    def take_edits(self) -> None:
        """To be called once the buffers have changed."""
        self.revision += 1
        self.content: str | Cells
        if self._is_notebook:
            self.content = Cells(b.text if b.language == "python" else "" for b in self.buffers)
            self._text, starts = self.content.text, self.content.starts
        else:
            self.content = self._text = self.buffers[0].text
            starts = [0, len(self._text) + 1]
        self.lines = {
            b: range(*ends) for b, ends in zip(self.buffers, pairwise(starts), strict=True)
        }

    @property
    def analysis(self) -> Analysis:
        if self._carried.text != self._text:
            self._carried = carry(self._analysis, self._text)
        return self._carried

    @property
    def has_crashed(self) -> bool:
        return isinstance(self._answer.outcome, Crash)

    def accept(self, answer: Answer) -> None:
        self._answer = answer
        if isinstance(answer.outcome, Analysis):
            self._analysis = self._carried = answer.outcome

    def depends_on(self, path: str) -> bool:
        if isinstance(self._answer.outcome, SyntaxError | Crash):
            return False
        return self._answer.imports is None or path in self._answer.imports

    def is_behind_the_disk(self) -> bool:
        return any(stamp(path) != seen for path, seen in self._answer.watched.items())

    def within(self, buffer: Buffer, span: Span) -> Span:
        """A span of the whole document, by the lines of one buffer."""
        return Span(*(Position(line - self.lines[buffer].start, column) for line, column in span))

    def give_hints(self, buffer: Buffer) -> list[Hint]:
        self._given = {b.uri: self._given[b.uri] for b in self.buffers if b.uri in self._given}
        self._given[buffer.uri] = buffer.version, (hints := self._hints(buffer))
        return hints

    def has_outdated_hints(self) -> bool:
        """Whether the client's hints have changed with no edit there, as by an earlier cell."""
        given = (
            (buffer, *self._given[buffer.uri])
            for buffer in self.buffers
            if buffer.uri in self._given
        )
        return any(version == b.version and hints != self._hints(b) for b, version, hints in given)

    def problems(self, all_errors: bool) -> list[Problem]:
        problems = list(self.analysis.problems if all_errors else self.analysis.shape_problems)
        match self._answer.outcome:
            case SyntaxError(msg=message, lineno=line) if all_errors and not self._is_notebook:
                span = self.buffers[0].whole_line((line or 1) - 1)
                problems.append(Problem(None, span, "error", "syntax", message))
            case Analysis(gaps=gaps) if all_errors:
                problems += [gap for gap in gaps if gap.severity == "error"]
        return problems

    def warnings(self) -> list[Problem]:
        """Why shapes are not being checked, in all of the document or in a part."""
        match self._answer.outcome:
            case Analysis(gaps=gaps):
                return [gap for gap in gaps if gap.severity == "note"]
            case Blocked(problems=found):
                first = next((p for p in found if p.severity == "error"), found[0])
                number = f":{first.span.start.line + 1}" if first.span else ""
                place = f"{os.path.basename(first.path)}{number}: " if first.path else ""
                obstacle = place + first.message
            case SetupError() as error:
                obstacle = str(error)
            case Crash(summary=summary):
                obstacle = f"mypy crashed ({summary}). It starts again at the next edit"
            case SyntaxError():
                return []
        return [Problem(None, None, "note", None, f"Shapes are not being checked: {obstacle}")]

    def _hints(self, buffer: Buffer) -> list[Hint]:
        lines = self.lines[buffer]
        hints = (hint for hint in self.analysis.hints if hint.span.end.line in lines)
        return [hint._replace(span=self.within(buffer, hint.span)) for hint in hints]
