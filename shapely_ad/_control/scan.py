"""`scan`: a loop along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from shapely_ad._control.eval_shape import eval_shape
from shapely_ad._control.leaves import specs_of, with_specs
from shapely_ad._shapes.rules.control import (
    all_steps,
    check_carry,
    check_step_result,
    one_step,
    scan_length,
)
from shapely_ad._tensor.checking import check_flag, describe
from shapely_ad._tensor.combining import stack
from shapely_ad._tensor.making import zeros
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import leaves, with_leaves

_Carry = TypeVar("_Carry")


def scan(
    f: Callable[[Any, Any], Any],
    init: _Carry,
    xs: object,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[_Carry, Any]:
    """Loop along the leading axis of `xs`: `f(carry, x)` gives the next carry, and a `y`.

    The result is `(carry, ys)`: the last carry, and each step's `y` along a new leading axis, which
    has the name of that of `xs`. All are trees. The carry starts as `init`, and keeps its
    structure, dtypes and shapes. With `xs=None`, `length` is the number of steps. With `reverse`,
    the steps run from the last row to the first, and `ys` still line up with `xs`.
    """
    need_function("scan", f)
    steps = cast("int", scan_length(specs_of(xs), describe(length)))
    order = range(steps)[:: -1 if check_flag("scan", "reverse", reverse) else 1]
    first = final = specs_of(init)

    def step(carry: Any, rows: list[AnyTensor]) -> tuple[Any, Any]:
        nonlocal final
        out = f(carry, with_leaves(xs, rows))
        check_step_result(describe(out))
        final = check_carry("scan", first, specs_of(out[0]))
        return with_specs(out[0], first), out[1]

    carry, ys = init, {}
    for row in order:
        carry, ys[row] = step(carry, [x[row] for x in leaves(xs)])
    if ys:
        y, columns = ys[0], zip(*(leaves(ys[row]) for row in range(steps)), strict=True)
        stacks = [stack(column) for column in columns]
    else:
        rows = [one_step(x._spec) for x in leaves(xs)]
        y = eval_shape(step, init, [_zeros(*row[:2]) for row in rows])[1]
        stacks = [_zeros(x._spec.dtype, (0, *x._spec.shape)) for x in leaves(y)]
    pairs = zip(stacks, leaves(y), strict=True)
    stacked = (wrap(whole._data, all_steps(x._spec, steps)) for whole, x in pairs)
    return with_specs(carry, final), with_leaves(y, stacked)


def _zeros(dtype: Any, shape: Any) -> AnyTensor:
    made: AnyTensor = zeros(shape, dtype)
    return made
