"""Times contenders side by side, after checking that they give the same result."""

import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

OURS = "shapely_ad"
FLOOR = "floor"  # A plain copy of as much memory as the work must move.
Contender = Callable[[], Any]

# Thread pools spin after their work, which would slow the next contender.
_SETTLE_SECONDS = 0.05
_TURN_SECONDS = 0.08


@dataclass(frozen=True)
class Result:
    """The median seconds of each contender at one piece of work."""

    work: str
    seconds: Mapping[str, float]
    target: float | None = None
    rivals: tuple[str, ...] = ()  # The peers that the target is against.

    @property
    def fastest_peer(self) -> str:
        return min(self.rivals, key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.fastest_peer] / self.seconds[OURS]

    def __str__(self) -> str:
        verdict = ""
        if self.target is not None:
            verdict = f"of {self.target:g}x {'met' if self.ratio >= self.target else 'MISSED'}"
        if FLOOR in self.seconds:
            verdict = f"{verdict:15} {self.seconds[OURS] / self.seconds[FLOOR]:4.1f} floors"
        times = ", ".join(f"{name} {1e3 * seconds:.3g}" for name, seconds in self.seconds.items())
        return f"{self.work:42} {self.ratio:5.2f}x {verdict:15}  ms: {times}"


def compare(
    work: str,
    contenders: Mapping[str, Contender],
    target: float | None = None,
    *,
    rivals: Iterable[str] | None = None,
    unchecked: Mapping[str, Contender] | None = None,
    as_arrays: Callable[[Any], Any] = lambda result: result,
    tolerance: float = 1e-4,
    rounds: int = 7,
) -> Result:
    """Check, time and print one row. `unchecked` are timed too, but compute something else.

    A contender returns an array, a tensor or a tuple of them, and has finished when it returns.
    `as_arrays` converts other results, outside the timing.
    """
    expected = as_arrays(contenders[OURS]())
    peers = tuple(name for name in contenders if name != OURS)
    for name in peers:
        if not agree(expected, as_arrays(contenders[name]()), tolerance):
            sys.exit(f"{work}: {name} and {OURS} give different results")
    seconds = interleave({**contenders, **(unchecked or {})}, rounds)
    result = Result(work, seconds, target, peers if rivals is None else tuple(rivals))
    print(result, flush=True)
    return result


def agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    """Whether the results are equal, to within `tolerance` of the largest value."""
    if isinstance(ours, tuple | list):
        return all(agree(a, b, tolerance) for a, b in zip(ours, theirs, strict=True))
    a, b = (np.asarray(x.detach() if hasattr(x, "detach") else x) for x in (ours, theirs))
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=tolerance * np.abs(a).max())


def interleave(
    contenders: Mapping[str, Contender],
    rounds: int = 7,
    turn: float = _TURN_SECONDS,
    rest: float = _SETTLE_SECONDS,
) -> dict[str, float]:
    """The median seconds of each. They take turns, so that a slow spell falls on all alike."""
    medians: dict[str, list[float]] = {name: [] for name in contenders}
    gc.collect()
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(rest)
            medians[name].append(_take_turn(run, turn))
    return {name: statistics.median(turns) for name, turns in medians.items()}


def _take_turn(run: Contender, seconds: float) -> float:
    run()  # Wakes the threads and fills the caches, as the step before does in a training loop.
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run()  # The result is allocated and freed inside the timing.
        times.append(time.perf_counter() - start)
    return statistics.median(times)
