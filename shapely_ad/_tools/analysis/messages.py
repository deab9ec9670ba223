"""Reading mypy's JSON messages as problems."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable
from functools import cache

from shapely_ad._tools.analysis.results import Problem
from shapely_ad._tools.analysis.source import Extent, Source

# What goes wrong outside of checking is plain text, whatever format was asked for.
_PLAIN = re.compile(r"(?:mypy: )?(?:error: )?(.*)", re.DOTALL)


def read_problems(messages: Iterable[str], source_of: Callable[[str], Source]) -> list[Problem]:
    problems: list[Problem] = []
    source_of = cache(source_of)
    for message in messages:
        problem = _read(message, source_of)
        if problems and _explains(problem, problems[-1]):
            notes = (*problems[-1].notes, problem.message, *problem.notes)
            problems[-1] = problems[-1]._replace(notes=notes)
        else:
            problems.append(problem)
    return problems


def source_on_disk(path: str) -> Source:
    """The file that a message is about. It may be about that very file being unreadable."""
    try:
        return Source.read(path)
    except (OSError, SyntaxError, UnicodeError):
        return Source("")


def _read(message: str, source_of: Callable[[str], Source]) -> Problem:
    if not message.startswith("{"):
        return Problem(None, None, "error", None, _PLAIN.sub(r"\1", message, count=1))
    fields = json.loads(message)
    path = os.path.abspath(fields["file"])
    extent = Extent(*(fields[name] for name in Extent._fields))
    span = source_of(path).span(extent) if extent.line > 0 else None
    notes = tuple((fields["hint"] or "").splitlines())
    return Problem(path, span, fields["severity"], fields["code"], fields["message"], notes)


def _explains(note: Problem, error: Problem) -> bool:
    """mypy joins a note to its error only if they share a column."""
    if (note.severity, error.severity) != ("note", "error") or not (note.span and error.span):
        return False
    same_line = note.path == error.path and note.span.start.line == error.span.start.line
    return same_line and note.code in (error.code, None)
