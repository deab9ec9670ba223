"""Checks on values that lie on a device, or that a compiler has yet to compute."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

from shapely_ad._ir.placement import CHECKS_AT_ONCE, setting


class Fault(NamedTuple):
    """What to raise if a check fails."""

    kind: type[Exception]
    # All that can be said without values, as inside a compiler.
    summary: str
    # Raises the default engine's error, which names the value.
    explain: Callable[[], object]

    def throw(self) -> NoReturn:
        with setting(CHECKS_AT_ONCE, True):
            self.explain()
        raise self.kind(self.summary)


def any_of(faults: Sequence[Fault], explain: Callable[[], object]) -> Fault:
    summaries = dict.fromkeys(fault.summary for fault in faults)
    return Fault(faults[0].kind, ", or ".join(summaries), explain)


# Within a traced loop, branch or program, each flag waits here to leave as one of the results.
GATHERED: ContextVar[list[tuple[Any, Fault]] | None] = ContextVar("shapely_ad_flags", default=None)


class Verdict(NamedTuple):
    """A flag on its way to the host."""

    has_arrived: Callable[[], bool]
    # Waits for it.
    passed: Callable[[], bool]


class Backlog:
    """The checks that a device has been given and has not yet answered, the oldest first."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Verdict, Fault]] = deque()

    def add(self, verdict: Verdict, fault: Fault) -> None:
        self.settle(waits=False)
        self._waiting.append((verdict, fault))

    def settle(self, waits: bool = True) -> None:
        while self._waiting:
            try:
                verdict, fault = entry = self._waiting.popleft()
            except IndexError:  # Another thread has taken it.
                return
            if not (waits or verdict.has_arrived()):
                self._waiting.appendleft(entry)
                return
            if not verdict.passed():
                self._waiting.clear()  # Later ones may only follow from this.
                try:
                    fault.throw()
                except Exception as error:
                    error.add_note(f"This comes from an earlier op on the device. {fault.summary}")
                    raise
