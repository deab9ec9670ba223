"""Running a rule so that what it finds becomes mypy's errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Final

from mypy.errorcodes import ARG_TYPE, CALL_ARG, ErrorCode

from mypy_plugin._compat.passes import AGENDA, Visit
from mypy_plugin._compat.site import Site, Standing
from mypy_plugin._compat.syntax import place_of
from mypy_plugin._flow.conditions import Path
from mypy_plugin._flow.facts import facts_at
from mypy_plugin._flow.flags import FLAG_MUST_HOLD, behind_flags
from mypy_plugin._flow.variants import is_one_of_unlike_stages
from mypy_plugin._reporting.codes import BROADCAST, DTYPE, INDEX, RESHAPE, SHAPE, UNCHECKED
from shapely_ad._shapes.errors import DTypeError, ShapeError, Undecidable
from shapely_ad._shapes.facts import assuming
from shapely_ad._shapes.findings import Code, explore

__all__ = ["ARG_TYPE", "CALL_ARG"]

_FINDINGS = {code.code: code for code in (BROADCAST, RESHAPE, UNCHECKED)}
_FAILURES = {ShapeError: SHAPE, DTypeError: DTYPE, IndexError: INDEX, TypeError: ARG_TYPE}

STAGES_MUST_FIT = (
    "each of these unlike stages must fit the one before it. nn.Sequential proves that"
)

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


@dataclass(slots=True)
class Outcome:
    """What came of running a rule, before any of it is reported."""

    result: object
    findings: dict[Code, str]
    failure: Exception | None = None
    needs_facts: bool = False


def judge(
    site: Site,
    rule: Callable[[], object],
    phrase: Callable[[str], str] = str,
    *,
    final: bool = True,
    errors_only: bool = False,
) -> object:
    """Run a rule and report what it finds. `phrase` gives a finding its context."""
    return deliver(site, attempt(site, rule), phrase, final=final, errors_only=errors_only)


def attempt(site: Site, rule: Callable[[], object], path: Path = ()) -> Outcome:
    """Run a rule. Most need no facts, so those are gathered only for one that is not proved."""
    outcome = _with_facts(site, rule, path, _run(rule))
    if isinstance(outcome.failure, ShapeError) and (flags := behind_flags(site, path)):
        trusting = _with_facts(site, rule, path + flags, outcome)
        if not trusting.failure:
            trusting.findings["shape-unchecked"] = f"left to run time: {FLAG_MUST_HOLD}"
            return trusting
    return outcome


def _with_facts(site: Site, rule: Callable[[], object], path: Path, plain: Outcome) -> Outcome:
    if not (plain.failure or plain.findings) or not (facts := facts_at(site, path)):
        return plain
    with assuming(facts):
        informed = replace(_run(rule), needs_facts=True)
    helped = not informed.failure and informed.findings.keys() <= plain.findings.keys()
    return informed if helped or (plain.failure and not informed.failure) else plain


def deliver(
    site: Site,
    outcome: Outcome,
    phrase: Callable[[str], str] = str,
    *,
    final: bool = True,
    errors_only: bool = False,
    is_op: bool = False,
) -> object:
    if (error := outcome.failure) is not None:
        if isinstance(error, ShapeError | IndexError) and is_one_of_unlike_stages(site):
            leave_unchecked(site, "this call", STAGES_MUST_FIT)
            return FAILED
        code = next(code for kind, code in _FAILURES.items() if isinstance(error, kind))
        site.report(str(error), code, final=final)
        if final:
            conclude(site, Verdict.FAILED, has_no_result=True)
    elif not errors_only:
        verdict, claim = Verdict.PROVED, None
        for name, problem in outcome.findings.items():
            verdict = max(verdict, _verdict_on(site, _FINDINGS[name]))
            if name == "shape-unchecked":
                claim = phrase(problem)
            else:
                site.report(phrase(problem), _FINDINGS[name])
        conclude(site, verdict, claim, is_op=is_op)
    return outcome.result


def leave_unchecked(site: Site, subject: str, claim: str) -> None:
    conclude(site, Verdict.UNCHECKED, f"{subject}: left to run time: {claim}")


def conclude(
    site: Site,
    verdict: Verdict,
    claim: str | None = None,
    *,
    has_no_result: bool = False,
    is_op: bool = False,
) -> None:
    """Record a visit. The review lists its claim, unless that follows from an earlier loss."""
    if not site.is_checked:
        return
    job, place, counting = AGENDA.job_at(site), place_of(site.context), is_counting(site)
    standing = site.standing if counting else Standing.FINAL
    visit = Visit(site.context, standing, claim, has_no_result, is_op)
    earlier = job.visits.get(place)
    if earlier is None or _weight(visit) > _weight(earlier):
        job.visits[place] = visit
    if counting and (verdict is Verdict.PROVED or not job.is_aside):
        announce(site, verdict)


def _weight(visit: Visit) -> tuple[Standing, bool, bool]:
    """As in the count, the worst visit stands, and a trial only if there is no other."""
    return visit.standing, visit.failed, visit.open_claim is not None


def is_counting(site: Site) -> bool:
    """Whether anyone will hear of what is left to run time."""
    return bool(_observers) or site.is_enabled(UNCHECKED)


def announce(site: Site, verdict: Verdict) -> None:
    for observer in _observers:
        observer(site, verdict)


def _run(rule: Callable[[], object]) -> Outcome:
    findings: dict[Code, str] = {}
    try:
        return Outcome(explore(rule, findings), findings)
    except Undecidable as reason:
        return Outcome(OPEN, {"shape-unchecked": f"left to run time: {reason}"})
    except tuple(_FAILURES) as error:
        return Outcome(FAILED, {}, error)


def _verdict_on(site: Site, finding: ErrorCode) -> Verdict:
    """A broadcast or a reshape that the user has vouched for has a proved shape."""
    if finding is UNCHECKED:
        return Verdict.UNCHECKED
    return Verdict.PROVED if site.is_silenced(finding) else Verdict.FAILED
