"""The rule for Python's own `sum` of tensors, which runs as a chain of `+`."""

from __future__ import annotations

from shapely_ad._shapes.findings import unguarded
from shapely_ad._shapes.inferred import may_be_empty
from shapely_ad._shapes.matching import broadcast
from shapely_ad._shapes.promotion import need_number, operands
from shapely_ad._shapes.registry import Rule
from shapely_ad._shapes.values import Many, Spec


def _builtin_sum(terms: tuple[object, ...], start: object) -> Spec:
    # Twice, as the terms that one type stands for must also fit each other.
    each = [part for t in terms for part in ([t.item] * 2 if isinstance(t, Many) else [t])]
    dtype, tensors = operands([start, *each])
    result = Spec(need_number(dtype), broadcast(tensors))
    if may_be_empty(terms) and not (isinstance(start, Spec) and start.shape == result.shape):
        unguarded("there must be a term, or the sum is its start. Start from zeros of this shape")
    return result


SUM = Rule("sum", _builtin_sum)
