"""What `scan`, `while_loop` and `cond` ask of their trees and their predicates.

A tree arrives as the specs of its tensors by their dotted paths, where the root's is "". Paths are
visited in sorted order, since mypy may list a module's fields in another than the running code.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from shapely_ad._shapes.arguments import as_size, is_sequence, within_rank_limit
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, Dim, Pack, Shape
from shapely_ad._shapes.dtypes import Bool, decay, show_dtype
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import holds, unchecked
from shapely_ad._shapes.matching import has_unknown_rank, meet, same_shape
from shapely_ad._shapes.promotion import is_a, same_dtype
from shapely_ad._shapes.values import UNDECIDED, Many, Spec
from shapely_ad._shapes.wording import kind_of, show_apart, show_shape

Leaves: TypeAlias = Mapping[str, Spec]


def check_carry(op: str, before: Leaves, after: Leaves) -> dict[str, Spec]:
    """The final carry of a loop that is given `before`, and whose step turns that into `after`.

    As in any op, two axis names clash, and a plain size adopts the name that it meets.
    """
    for path, is_new in _unpaired(before, after):
        change = "comes out as a tensor, but does not go in" if is_new else "does not come out"
        fix = "Start it from a tensor, made with sa.tensor" if is_new else "Return it"
        raise ShapeError(
            f"{op}: the carry{_at(path)} {change}{' as one' if is_new else ' as a tensor'}. "
            f"A carry keeps its structure. {fix}"
        )
    sentence = f"{op}: the carry{{}} goes in as {{}}, but comes out as {{}}"
    fixes = (
        "A carry keeps its shape: start it in the shape that each step gives",
        "A carry keeps its dtype: start it in the one that each step gives, or use astype",
    )
    return _all_met(before, after, sentence, fixes)


def check_branches(if_true: Leaves, if_false: Leaves) -> dict[str, Spec]:
    """The result of a `cond` whose branches give these."""
    for path, is_second in _unpaired(if_true, if_false):
        has, lacks = ("if_false", "if_true") if is_second else ("if_true", "if_false")
        raise ShapeError(
            f"cond: the result{_at(path)} is a tensor in {has}, but not in {lacks}. "
            "Both branches must give the same structure"
        )
    sentence = "cond: the result{} is {} in if_true, but {} in if_false"
    fixes = (
        "Both branches must give one shape",
        "Both branches must give one dtype: convert one with astype",
    )
    return _all_met(if_true, if_false, sentence, fixes)


def scan_length(xs: Leaves, length: object = None) -> Dim:
    """The number of steps: the leading dim that `xs` share with `length`, with its axis name."""
    steps, source = None, "length"
    if length is not None:
        try:
            steps = as_size(length, "length")
        except (ShapeError, TypeError) as error:
            raise type(error)(f"scan: {error}") from None
    for path in sorted(xs):
        x, place = xs[path], f"xs{_at(path)}"
        if not x.shape:
            raise ShapeError(
                f"scan: {place} is a scalar, with no axis to scan along. "
                "Let f read what is the same at each step from the scope around it"
            )
        leading = x.shape[0]
        if isinstance(leading, Pack):
            unchecked(f"{place} must have a leading axis")
            leading = ANY if leading == ANY_AXES else UNKNOWN
        met = leading if steps is None else meet(steps, leading)
        if steps is not None and met is None:
            left, right = show_apart(steps, leading)
            raise ShapeError(
                f"scan: {source} is {left}, but the leading axis of {place} is {right}. "
                "Each tensor of xs needs one row for each step: transpose the steps to axis 0"
            )
        steps, source = met, source if met is steps else f"the leading axis of {place}"
    if steps is None:
        raise ShapeError("scan: xs holds no tensor, so the number of steps is open. Pass length")
    return steps


def one_step(xs: Spec) -> Spec:
    """What `f` is given of a tensor of `xs`, which `scan_length` has accepted."""
    if isinstance(xs.shape[0], Pack):
        return Spec(xs.dtype, (Pack(trusted=xs.shape[0].trusted),))
    return Spec(xs.dtype, xs.shape[1:])


def all_steps(y: Spec, length: Dim) -> Spec:
    """The tensor of `ys` that holds this tensor of each step's `y`."""
    return Spec(y.dtype, within_rank_limit((length, *y.shape)))


def check_step_result(out: object) -> None:
    """The function of a `scan` gives a pair. `out` is as a shape rule takes it."""
    if out in (ANY, UNDECIDED) or (is_sequence(out) and any(isinstance(v, Many) for v in out)):
        unchecked("f must return (carry, y)")
    elif not is_sequence(out) or len(out) != 2:
        found = f"a sequence of {len(out)}" if is_sequence(out) else kind_of(out)
        raise ShapeError(
            f"scan: f must return (carry, y), but returns {found}. "
            "With nothing to collect, return (carry, None)"
        )


def check_predicate(op: str, pred: object) -> None:
    """`cond`'s `pred`, or the result of `while_loop`'s `keep_going`, as a shape rule takes it."""
    what = "pred" if op == "cond" else "the result of keep_going"
    if pred in (ANY, UNDECIDED):
        unchecked(f"{what} must be a Bool scalar")
        return
    if not isinstance(pred, Spec):
        raise TypeError(
            f"{op}: {what} must be a Bool scalar tensor, not {kind_of(pred)}. "
            f"For a Python value, use Python's own {'if' if op == 'cond' else 'while'}"
        )
    if not holds(is_a(pred.dtype, Bool), lambda: f"{what} must be Bool"):
        raise DTypeError(
            f"{op}: {what} must be Bool, but is {show_dtype(decay(pred.dtype))}. "
            "Make one with a comparison such as x > 0"
        )
    if has_unknown_rank(pred.shape):
        unchecked(f"{what} must be a scalar")
    elif pred.shape:
        other = ", or choose for each element with sa.where" if op == "cond" else ""
        raise ShapeError(
            f"{op}: {what} must be a scalar, but is {show_shape(pred.shape)}. "
            f"Reduce it with any() or all(){other}"
        )


def _at(path: str) -> str:
    return f" at {path}" if path else ""


def _unpaired(first: Leaves, second: Leaves) -> Iterator[tuple[str, bool]]:
    """The paths that only one tree has, each with whether that is the second."""
    yield from ((path, False) for path in sorted(first) if path not in second)
    yield from ((path, True) for path in sorted(second) if path not in first)


def _all_met(a: Leaves, b: Leaves, sentence: str, fixes: tuple[str, str]) -> dict[str, Spec]:
    met = {path: _met(a[path], b[path], path, sentence, fixes) for path in sorted(a)}
    return {path: met[path] for path in a}


def _met(a: Spec, b: Spec, path: str, sentence: str, fixes: tuple[str, str]) -> Spec:
    try:
        shape = same_shape(a.shape, b.shape, "", "", "")
    except ShapeError:
        problem = sentence.format(_at(path), *_shapes_apart(a.shape, b.shape))
        raise ShapeError(f"{problem}. {fixes[0]}") from None
    try:
        return Spec(same_dtype(a.dtype, b.dtype), shape)
    except DTypeError:
        problem = sentence.format(_at(path), *(show_dtype(decay(x.dtype)) for x in (a, b)))
        raise DTypeError(f"{problem}. {fixes[1]}") from None


def _shapes_apart(a: Shape, b: Shape) -> tuple[str, str]:
    """Two shapes that differ, with their sizes if their names alone would read the same."""
    left, right = show_shape(a), show_shape(b)
    is_running = all(isinstance(dim, int) for dim in a + b)
    return (repr(a), repr(b)) if left == right and is_running else (left, right)
