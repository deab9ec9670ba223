"""`scan`: a loop along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from shapely_ad._control.leaves import next_carry, specs_of, with_specs
from shapely_ad._ir.values import Value
from shapely_ad._program_ops.scanning import scanned
from shapely_ad._shapes.rules.control import (
    all_steps,
    check_step_result,
    one_step,
    scan_length,
)
from shapely_ad._tensor.checking import check_flag, describe
from shapely_ad._tensor.storage import frozen_as
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import (
    arrays_of,
    dotted,
    leaves,
    outline,
    walk_all,
    warn_of_constants,
    with_data,
    with_leaves,
)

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
    _need_tensors(xs)
    steps = cast("int", scan_length(specs_of(xs), describe(length)))
    reverse = check_flag("scan", "reverse", reverse)
    final, y = specs_of(init), None

    def step(carry: list[Value], rows: list[Value]) -> list[Value]:
        nonlocal final, y
        x = with_leaves(xs, map(wrap, rows, (frozen_as(x, one_step(x._spec)) for x in leaves(xs))))
        out = f(with_data(init, carry), x)
        check_step_result(describe(out))
        (carry, final), y = next_carry("scan", init, out[0]), outline(out[1])
        return [*carry, *arrays_of(out[1])]

    start = arrays_of(init)
    results = scanned(step, start, arrays_of(xs), int(steps), reverse)
    stacks = map(
        wrap, results[len(start) :], (frozen_as(x, all_steps(x._spec, steps)) for x in leaves(y))
    )
    return with_specs(with_data(init, results[: len(start)]), final), with_leaves(y, stacks)


def _need_tensors(xs: object) -> None:
    warn_of_constants("scan", {"xs": xs}, "is not scanned")
    for path, leaf in walk_all({"xs": xs}):
        if isinstance(leaf, np.ndarray):
            raise TypeError(f"scan: {dotted(path)} is an array. Make a tensor with sa.tensor")
