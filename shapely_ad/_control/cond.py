"""`cond`: a branch on a tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shapely_ad._control.leaves import specs_of, with_specs
from shapely_ad._core.primitive import Tracer
from shapely_ad._shapes.rules.control import check_branches, check_predicate
from shapely_ad._tensor.checking import describe
from shapely_ad._tensor.combining import where
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import tree_map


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
    if not isinstance(pred._data, Tracer):
        return (if_true if pred.item() else if_false)(*operands)
    first, second = if_true(*operands), if_false(*operands)
    specs = check_branches(specs_of(first), specs_of(second))
    return with_specs(tree_map(lambda a, b: where(pred, a, b), first, second), specs)
