"""Running a rule so that what it finds becomes mypy's errors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from mypy.errorcodes import ARG_TYPE, CALL_ARG

from mypy_plugin._codes import BROADCAST, DTYPE, INDEX, RESHAPE, SHAPE, UNCHECKED
from mypy_plugin._internals import Site
from shapely_ad._shapes.errors import DTypeError, ShapeError, Undecidable
from shapely_ad._shapes.findings import Code, explore

__all__ = ["ARG_TYPE", "CALL_ARG"]

_FINDINGS = {code.code: code for code in (BROADCAST, RESHAPE, UNCHECKED)}
_FAILURES = {ShapeError: SHAPE, DTypeError: DTYPE, IndexError: INDEX, TypeError: ARG_TYPE}

FAILED: Final = object()
"""The result of a rule that raised. Its error has been reported."""
OPEN: Final = object()
"""The result of a rule that the types did not tell enough."""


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
        return FAILED
    for name, problem in () if errors_only else findings.items():
        site.report(phrase(problem), _FINDINGS[name])
    return result


def leave_unchecked(site: Site, subject: str, claim: str) -> None:
    site.report(f"{subject}: left to run time: {claim}", UNCHECKED)
