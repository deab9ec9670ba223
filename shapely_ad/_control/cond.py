"""`cond`: a branch on a tensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from shapely_ad._control.leaves import need_same_statics, specs_of, with_specs
from shapely_ad._ir.placement import is_readable
from shapely_ad._ir.recording import DryRun
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Value
from shapely_ad._program_ops.cond import chosen
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.rules.control import check_branches, check_predicate
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import describe
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import arrays_of, outline, paired, with_data


def cond(
    pred: AnyTensor, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: object
) -> Any:
    """`if_true(*operands)` if the `Bool` scalar `pred` is true, and else `if_false(*operands)`.

    Both give trees of one structure, with the same dtypes and shapes. Only the chosen branch runs,
    or raises, unless `pred` differs along the axis of a `vmap`.
    """
    need_function("cond", if_true)
    need_function("cond", if_false)
    check_predicate("cond", describe(pred))
    if is_readable(pred._data):
        holds = bool(concrete(pred._data, "cond"))
        return _by_value(holds, partial(if_true, *operands), partial(if_false, *operands))
    like: Any = None

    def first() -> list[Value]:
        nonlocal like
        like = outline(out := if_true(*operands))
        return arrays_of(out)

    def second() -> list[Value]:
        nonlocal like
        out = if_false(*operands)
        like = with_specs(like, _agreed(like, out))
        return [x._data for x in paired(like, out, "cond", ("if_true", "if_false"))]

    results = chosen(pred._data, first, second)
    return with_data(like, results)


def _by_value(pred: bool, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """The chosen branch runs as any code does. The other is only held against it."""
    out = if_true() if pred else if_false()
    try:
        other = DryRun("cond").run(lambda _: outline(if_false() if pred else if_true()), ())
    except (ShapeError, DTypeError):
        raise
    except Exception:  # That may be just what the predicate guards against.
        return out
    return with_specs(out, _agreed(out, other) if pred else _agreed(other, out))


def _agreed(if_true: object, if_false: object) -> dict[str, Spec]:
    specs = check_branches(specs_of(if_true), specs_of(if_false))
    need_same_statics(if_true, if_false, "cond: the result", ("in if_true", "in if_false"))
    return specs
