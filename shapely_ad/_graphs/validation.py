"""Checking a step from a file.

Primitives and kernels trust their callers, as shape rules have run by then. A step from a file has
had no such check, so it gets one here, by what its primitive says of itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from shapely_ad._ir.dtypes import is_half
from shapely_ad._ir.log import show_type
from shapely_ad._ir.parameters import MAX_AXES, MAX_ELEMENTS, is_shape, is_sizes
from shapely_ad._ir.primitive import PRIMITIVES
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Params, Sizes, Value


def checked_shape(shape: object) -> Sizes:
    sizes: Sizes = frozen(shape)
    if not is_sizes(sizes):
        raise ValueError(f"a shape is not a list of at most {MAX_AXES} sizes")
    if not is_shape(sizes):
        raise ValueError(f"the shape {sizes} is over the limit of {MAX_ELEMENTS:,} elements")
    return sizes


def checked_step(op: str, operands: Sequence[Value], settings: Params) -> Step:
    if op not in PRIMITIVES:
        raise ValueError(f"the op {op[:50]!r} is unknown")
    primitive, params = PRIMITIVES[op], {name: frozen(value) for name, value in settings.items()}
    kinds = primitive.parameters
    if params.keys() != kinds.keys() or not all(kinds[name](params[name]) for name in kinds):
        raise ValueError(f"{op} has the wrong parameters. It takes ({', '.join(kinds)})")
    try:
        fits = primitive.takes_halves or not any(map(is_half, operands))
        fits = fits and primitive.accepts(*operands, **params)
        results = primitive.result_slots(operands, params) if fits else None
    except (TypeError, ValueError):  # The wrong number of operands, or they do not broadcast.
        results = None
    if results is None:
        shown = ", ".join(map(show_type, operands[:8]))
        raise ValueError(f"{op} does not apply to ({shown}){f' with {params}' if params else ''}")
    for slot in results:
        checked_shape(slot.shape)
    return Step(results, primitive, operands, params)


def frozen(value: object, depth: int = 3) -> Any:
    if isinstance(value, list) and depth:
        return tuple(frozen(item, depth - 1) for item in value)
    return value
