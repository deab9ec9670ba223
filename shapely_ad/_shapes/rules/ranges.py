"""Rules for ops that make evenly spaced numbers."""

from __future__ import annotations

from shapely_ad._shapes.arguments import LOOSE, as_int, as_size
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim
from shapely_ad._shapes.dtypes import F32, I64, AnyDType, IndexInto
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import degenerate, holds, unchecked
from shapely_ad._shapes.promotion import adopt, as_dtype, need_float, need_number
from shapely_ad._shapes.proofs import at_most, never_negative
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import UNDECIDED, Spec


@rule("arange")
def arange(
    start: object = None,
    stop: object = None,
    step: object = 1,
    dtype: object = None,
    n: object = None,
) -> Spec:
    if (n is None) == (start is None and stop is None):
        raise TypeError("give either n, or start and stop")
    given = None if dtype is None else need_number(as_dtype(dtype), "the result")
    if stop is None:
        if step != 1 or isinstance(step, float):
            raise TypeError("a step needs both ends. Write arange(0, stop, step)")
        size = as_size(n if start is None else start)
        return Spec(given or IndexInto(size), (size,))
    span = 0 if start is None else start, stop, step
    if any(isinstance(x, float) for x in span):
        for x in span:
            adopt(F32, x)
        return Spec(need_float(given or F32, "a range of floats"), (UNKNOWN,))
    is_vague = any(x in (ANY, LOOSE, UNDECIDED) for x in span)  # It may be a float.
    element = given or (AnyDType if is_vague else I64)
    return Spec(element, (_count(*map(as_int, span, ("start", "stop", "step"))),))


def _count(start: Dim, stop: Dim, step: Dim) -> Dim:
    if step == 0:
        raise degenerate("the step cannot be 0")
    if isinstance(step, int) and step < 0:
        start, stop, step = stop, start, -step
    elif not never_negative(step):
        unchecked("the step must lead from start to stop")
        return ANY if step == ANY else UNKNOWN
    if not holds(at_most(start, stop), lambda: f"{start} must be at most {stop}"):
        raise ShapeError("the range ends before it starts. Swap its ends, or negate the step")
    return (stop - start + step - 1) // step


@rule("linspace")
def linspace(start: object, stop: object, n: object, dtype: object = F32) -> Spec:
    element = need_float(as_dtype(dtype), "the result")
    return Spec(adopt(adopt(element, start), stop), (as_size(n, "n"),))
