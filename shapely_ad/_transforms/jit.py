"""`jit`: trace once for each signature, then replay."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType
from typing import Any, TypeVar, cast

from shapely_ad._ir.errors import OutOfRange
from shapely_ad._ir.log import logger
from shapely_ad._ir.placement import CHECKS_AT_ONCE, PLACES, Place, place_of, setting
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.tracers import handler
from shapely_ad._program_ops.custom_vjp import NeedsValues
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.donation import (
    Donation,
    donated_positions,
    need_positions,
    run_untraced,
)
from shapely_ad._transforms.signatures import Signature, outdated, refuse_unhashable, signature
from shapely_ad._transforms.tracing import Trace, record

_Function = TypeVar("_Function", bound=Callable[..., Any])
MAX_SIGNATURES = 64
_UNTRANSFORMED = (NoneType, Place)
_clock = itertools.count()


@dataclass(slots=True)
class _Entry:
    trace: Trace | None  # None where the function has to run as it is.
    last_used: int
    donation: Donation | None = None


def jit(f: _Function, *, donate: int | tuple[int, ...] = ()) -> _Function:
    """`f`, traced and simplified once for each signature, and replayed from then on.

    A signature is the arguments' structure, dtypes, shapes, axis names and static leaves. `f` must
    be pure: its side effects happen, and what it closes over is read, only while it is traced.

    `donate` gives the positions of arguments whose tensors the caller gives up, so that results may
    be written into their memory. Using one after the call has returned raises. A call that fails or
    is interrupted leaves them their old values or, once it has begun to write, their new ones; see
    also `recover`. Inside another transform nothing is donated.
    """
    need_function("jit", f)
    positions = donated_positions(donate)
    # Single dict operations are atomic, so there is no lock. At worst two threads both trace.
    cache: dict[Signature, _Entry] = {}

    @functools.wraps(f, updated=())
    def jitted(*args: Any, **kwargs: Any) -> Any:
        need_positions(positions, args)
        key, arrays = signature(args, kwargs)
        if PLACES and (place := place_of(arrays)):  # A trace may hold that engine's derivatives.
            key = (*key[0], place), key[1]
        try:
            entry = cache.get(key)
        except TypeError:
            refuse_unhashable("jit", args, kwargs)
            raise
        if entry is None:
            for old in outdated(cache.copy(), key, args, kwargs):
                cache.pop(old, None)
            entry = _Entry(_trace(f, args, kwargs), next(_clock))
            # What another transform is tracing is valid for this call alone.
            if entry.trace is None or not entry.trace.holds_tracers:
                cache[key] = entry
                _evict(cache)
        entry.last_used = next(_clock)
        trace = entry.trace
        donates = positions and isinstance(handler(arrays), _UNTRANSFORMED)
        if trace is None and donates:
            return run_untraced(f(*args, **kwargs), [args[at] for at in positions])
        if trace is None:
            return f(*args, **kwargs)
        try:
            if not donates or trace.holds_tracers:
                return trace.run(arrays)
            entry.donation = entry.donation or Donation(trace, args, arrays, positions)
            return entry.donation.run(args, arrays)
        except OutOfRange as error:
            problem = str(error)
        # The function itself names the op and axis as they were written, with a useful traceback.
        with setting(CHECKS_AT_ONCE, True):
            f(*args, **kwargs)
        raise IndexError(f"jit: {problem}")

    return cast("_Function", jitted)


def _trace(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Trace | None:
    name = getattr(f, "__name__", type(f).__name__)
    recorder = Recorder("jit")
    try:
        trace = record(recorder, f, args, kwargs)
    except NeedsValues as error:
        if error._hidden_by is not recorder:
            raise
        logger.debug("jit: %s runs untraced, since %s", name, error)
        return None
    logger.debug("jit: traced %s into %d steps", name, len(trace.program.steps))
    return trace


def _evict(cache: dict[Signature, _Entry]) -> None:
    if len(cache) > MAX_SIGNATURES:
        by_age = sorted(cache.copy().items(), key=lambda item: item[1].last_used)
        for key, _ in by_age[:-MAX_SIGNATURES]:
            cache.pop(key, None)
