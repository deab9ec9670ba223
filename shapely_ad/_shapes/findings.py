"""What a rule reports short of an error, and how it goes on when an argument is not a literal.

Only the plugin listens. At run time every size is known, and the hazards are allowed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

from shapely_ad._shapes.errors import DTypeError, ShapeError, Undecidable
from shapely_ad._shapes.values import join, widened

Code: TypeAlias = Literal["shape-broadcast", "shape-reshape", "shape-unchecked"]
_T = TypeVar("_T")
_MAX_RUNS = 512


@dataclass(slots=True)
class _Run:
    findings: dict[Code, str]
    path: list[int]
    widths: list[int] = field(default_factory=list)


_current: ContextVar[_Run | None] = ContextVar("shapely_ad_rule_run", default=None)


def report(code: Code, problem: str) -> None:
    run = _current.get()
    if run is not None:
        run.findings.setdefault(code, problem)


def unchecked(claim: str) -> None:
    report("shape-unchecked", f"left to run time: {claim}")


def unguarded(claim: str) -> None:
    """A claim that the running op does not check either. An op lists one claim, so this wins."""
    run = _current.get()
    if run is not None:
        run.findings["shape-unchecked"] = f"left to run time: {claim}"


def holds(verdict: bool | None, claim: Callable[[], str]) -> bool:
    """False if the claim is refuted. One that is still open is reported, and then assumed."""
    if verdict is None:
        unchecked(claim())
    return verdict is not False


def degenerate(problem: str) -> ValueError:
    """The error for sizes that fit each other, but leave the op with no answer.

    The maximum of an empty axis is one. The checker refuses it where it is certain. To list each
    symbol that might be 0 would bury the real findings, so a run raises a plain `ValueError`, as
    NumPy does, and `ShapeError` keeps its meaning: something that the checker would have shown.
    """
    return ValueError(problem) if _current.get() is None else ShapeError(problem)


def choose(options: Sequence[_T], what: str) -> _T:
    """Stand for a non-literal argument: `explore` runs the rule once with each option."""
    run = _current.get()
    if run is None or not options:
        raise Undecidable(f"{what} is not a literal")
    unchecked(f"{what} is not a literal")
    step = len(run.widths)
    run.widths.append(len(options))
    if step == len(run.path):
        run.path.append(0)
    return options[run.path[step]]


def explore(rule: Callable[[], object], findings: dict[Code, str]) -> object:
    """Join the rule's results over all its choices. It fails only if every choice does."""
    results: list[object] = []
    failures: list[Exception] = []
    path: list[int] = []
    for _ in range(_MAX_RUNS):
        run = _Run(findings, path)
        token = _current.set(run)
        try:
            results.append(rule())
        except (ShapeError, DTypeError, IndexError) as failure:
            failures.append(failure)
        finally:
            _current.reset(token)
        while path and path[-1] + 1 == run.widths[len(path) - 1]:
            path.pop()
        if not path:
            if not results:
                raise failures[0]
            # A choice that is refused here may still run: A and B differ, but may be equal sizes.
            return widened(join(results)) if failures else join(results)
        path[-1] += 1
    raise Undecidable("too many arguments are not literals")
