"""Checking each proposed edit before it is offered."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from itertools import chain, islice

from shapely_ad._tools.analysis.fixes.claims import claims
from shapely_ad._tools.analysis.fixes.operators import kept_dims, methods, swaps
from shapely_ad._tools.analysis.fixes.site import Proposal, Site
from shapely_ad._tools.analysis.results import Analysis, Blocked, Problem, Replacement, Span
from shapely_ad._tools.analysis.source import Source

_MOST_TRIALS = 12


def working_fixes(
    before: Analysis, tree: ast.Module, problem: Problem, check: Callable[[str], Analysis]
) -> list[Proposal]:
    """Those that take the problem away and bring no other.

    A failed op hides the errors that follow from its result. So if every fix brings one to light,
    they are all offered.
    """
    if problem.span is None:
        return []
    site = Site(before, tree, problem, problem.span)
    source = site.source
    proposals = dict.fromkeys(chain(swaps(site), kept_dims(site), methods(site), claims(site)))
    start, end = map(source.offset, problem.span)
    clean: dict[str, Proposal] = {}
    revealing: dict[str, Proposal] = {}
    for proposal in islice(proposals, _MOST_TRIALS):
        if proposal.title in clean:
            continue
        try:
            after = check(_applied(source, proposal.edits))
        except (SyntaxError, Blocked):
            continue
        grown = [_growth(source, proposal.edits, offset) for offset in (start, end + 1)]
        if _errors(after, start + grown[0], end + grown[1]) < _errors(before, start, end):
            is_clean = _errors(after, 0, len(after.text)) < _errors(before, 0, len(before.text))
            (clean if is_clean else revealing).setdefault(proposal.title, proposal)
    return list((clean or revealing).values())


def _applied(source: Source, edits: Sequence[Replacement]) -> str:
    text = source.text
    for (start, end), new in sorted(edits, reverse=True):
        text = text[: source.offset(start)] + new + text[source.offset(end) :]
    return text


def _growth(source: Source, edits: Sequence[Replacement], before: int) -> int:
    """What the edits that start before an offset add to the text."""
    places = ((source.offset(start), source.offset(end), new) for (start, end), new in edits)
    return sum(len(new) - (end - start) for start, end, new in places if start < before)


def _errors(analysis: Analysis, start: int, end: int) -> int:
    source = Source(analysis.text)

    def is_within(span: Span | None) -> bool:
        return (
            span is not None
            and start <= source.offset(span.start) <= source.offset(span.end) <= end
        )

    return sum(p.severity == "error" and is_within(p.span) for p in analysis.problems)
