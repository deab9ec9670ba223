"""What an editor or `shapes` asks of a file or a notebook."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from shapely_ad._tools.analysis.fixes.trials import working_fixes
from shapely_ad._tools.analysis.notebooks.cells import Cells
from shapely_ad._tools.analysis.notebooks.script import Script, as_written
from shapely_ad._tools.analysis.results import (
    Analysis,
    Fix,
    Problem,
    Replacement,
    Settings,
    Span,
)
from shapely_ad._tools.analysis.session import Session
from shapely_ad._tools.analysis.source import parse

Contents = Mapping[str, str | Cells]

# Each costs a check or more, and an editor asks whenever the cursor is on an error.
_MOST_PROBLEMS_TO_FIX = 3


class Analyst:
    def __init__(self, settings: Settings, on_build: Callable[[], None] = lambda: None) -> None:
        self.session = Session(settings, on_build)
        self._scripts: dict[str, tuple[Script, Script]] = {}
        """Each notebook as it is, and with each cell as it last parsed."""

    def analyse(self, path: str, contents: Contents, targets: Sequence[str]) -> Analysis:
        analysis = self.session.analyse(path, self._texts(contents), targets)
        if path not in self._scripts:
            return analysis
        current, checked = self._scripts[path]
        analysis = checked.analysis(analysis)
        never_parsed = {checked.cells.in_cell(problem).cell for problem in checked.left_out}
        gaps = [
            _as_gap(problem) if current.cells.in_cell(problem).cell in never_parsed else problem
            for problem in current.left_out
        ]
        return replace(analysis, gaps=(*analysis.gaps, *gaps))

    def fixes(self, path: str, contents: Contents, targets: Sequence[str], at: Span) -> list[Fix]:
        """For the shape problems that touch `at`."""
        texts = self._texts(contents)
        current, script = self._scripts.get(path, (None, None))
        if current is not script:
            return []
        before, tree = self.session.analyse(path, texts, targets), parse(texts[path], path)
        touched = [
            (problem, shown)
            for problem in before.shape_problems
            for shown in (script.problems([problem]) if script else [problem])
            if shown.span and shown.span.start <= at.end and at.start <= shown.span.end
        ]

        def check(text: str) -> Analysis:
            return self.session.analyse(path, texts | {path: text}, targets)

        fixes = []
        for problem, shown in touched[:_MOST_PROBLEMS_TO_FIX]:
            for title, edits in working_fixes(before, tree, problem, check):
                if script:
                    edits = tuple(Replacement(script.span(s), as_written(new)) for s, new in edits)
                fixes.append(Fix(as_written(title), shown, edits))
        return fixes

    def _texts(self, contents: Contents) -> dict[str, str]:
        notebooks = {path: cells for path, cells in contents.items() if isinstance(cells, Cells)}
        self._scripts = {path: self._translated(path, cells) for path, cells in notebooks.items()}
        texts = {path: text for path, text in contents.items() if isinstance(text, str)}
        return texts | {path: checked.text for path, (_, checked) in self._scripts.items()}

    def _translated(self, path: str, cells: Cells) -> tuple[Script, Script]:
        """While a cell is half typed, its last good text keeps the later cells their hints."""
        earlier = self._scripts.get(path)
        if earlier and earlier[0].cells.lines == cells.lines:
            return earlier
        current = Script(path, cells)
        broken = {cells.in_cell(p).cell for p in current.left_out if p.severity == "error"}
        if not (earlier and broken) or len(cells.lines) != len(earlier[0].cells.lines):
            return current, current
        pairs = enumerate(zip(earlier[1].cells.lines, cells.lines, strict=True))
        mended = Cells("\n".join(old if index in broken else new) for index, (old, new) in pairs)
        return current, current if mended.lines == cells.lines else Script(path, mended)


def _as_gap(problem: Problem) -> Problem:
    return problem._replace(severity="note", message=f"This cell is not checked: {problem.message}")
