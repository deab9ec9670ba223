"""Running a rule so that what it finds becomes mypy's errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Final

from mypy.errorcodes import ARG_TYPE, CALL_ARG, ErrorCode

from mypy_plugin._compat.site import Site
from mypy_plugin._reporting.codes import BROADCAST, DTYPE, INDEX, RESHAPE, SHAPE, UNCHECKED
from shapely_ad._shapes.errors import DTypeError, ShapeError, Undecidable
from shapely_ad._shapes.findings import Code, explore

__all__ = ["ARG_TYPE", "CALL_ARG"]

_FINDINGS = {code.code: code for code in (BROADCAST, RESHAPE, UNCHECKED)}
_FAILURES = {ShapeError: SHAPE, DTypeError: DTYPE, IndexError: INDEX, TypeError: ARG_TYPE}

FAILED: Final = object()
"""The result of a rule that raised. Its error has been reported."""
OPEN: Final = object()
"""The result of a rule that the types did not tell enough."""


class Verdict(IntEnum):
    """What came of one run of a rule, from best to worst."""

    PROVED = 0
    UNCHECKED = 1
    FAILED = 2


Observer = Callable[[Site, Verdict], None]
_observers: list[Observer] = []


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Tell `observer` of every verdict. mypy may visit one site many times."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def judge(
    site: Site,
    rule: Callable[[], object],
    phrase: Callable[[str], str] = str,
    *,
    final: bool = True,
    errors_only: bool = False,
) -> object:
    """Run a rule and report what it finds. `phrase` gives a finding its context."""
    findings: dict[Code, str] = {}
    try:
        result = explore(rule, findings)
    except Undecidable as reason:
        result = OPEN
        findings = {"shape-unchecked": f"left to run time: {reason}"}
    except tuple(_FAILURES) as error:
        code = next(code for kind, code in _FAILURES.items() if isinstance(error, kind))
        site.report(str(error), code, final=final)
        if final:
            _announce(site, Verdict.FAILED)
        return FAILED
    if not errors_only:
        for name, problem in findings.items():
            site.report(phrase(problem), _FINDINGS[name])
        verdicts = (_verdict_on(site, _FINDINGS[name]) for name in findings)
        _announce(site, max(verdicts, default=Verdict.PROVED))
    return result


def leave_unchecked(site: Site, subject: str, claim: str) -> None:
    site.report(f"{subject}: left to run time: {claim}", UNCHECKED)
    _announce(site, Verdict.UNCHECKED)


def _verdict_on(site: Site, finding: ErrorCode) -> Verdict:
    """A broadcast or a reshape that the user has vouched for has a proved shape."""
    if finding is UNCHECKED:
        return Verdict.UNCHECKED
    return Verdict.PROVED if site.is_silenced(finding) else Verdict.FAILED


def _announce(site: Site, verdict: Verdict) -> None:
    for observer in _observers:
        observer(site, verdict)
