"""Forward mode: each value carries its tangent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._core.primitive import Interpreter, Params, Primitive, Tracer, Value
from shapely_ad._shapes.dtypes import F32, F64
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.trees import leaves, warn_of_escaped, with_leaves


class Dual(Tracer):
    __slots__ = ("primal", "tangent")

    def __init__(self, owner: Forward, primal: Value, tangent: Value) -> None:
        self.owner = owner
        self.primal = primal
        self.tangent = tangent
        self.shape = primal.shape
        self.dtype = primal.dtype

    def refusal(self, use: str) -> str:
        return (
            f"{use} would lose the derivative that {self.owner.transform} is taking. "
            "If that is meant, apply sa.stop_gradient first"
        )


class Forward(Interpreter):
    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        primals, tangents = self.separate(operands)
        out = primitive.bind(primals, params)
        if primitive.jvp is None:
            return out
        return self.join(out, primitive.jvp(tangents, out, *primals, **params))

    def join(self, primal: Value, tangent: Value | None) -> Value:
        return primal if tangent is None else Dual(self, primal, tangent)

    def separate(self, values: Sequence[Value]) -> tuple[list[Value], list[Value | None]]:
        primals, tangents = [], []
        for value in values:
            ours = isinstance(value, Dual) and value.owner is self
            primals.append(value.primal if ours else value)
            tangents.append(value.tangent if ours else None)
        return primals, tangents


def is_float(x: AnyTensor) -> bool:
    """Only float tensors have derivatives. Others pass through like static leaves."""
    return x._spec.dtype in (F32, F64)


def with_data(tree: Any, arrays: Sequence[Value]) -> Any:
    """`tree` with other arrays in its tensors, which keep their dtypes, shapes and names."""
    return with_leaves(tree, map(wrap, arrays, (x._spec for x in leaves(tree))))


def push_forward(
    forward: Forward, f: Callable[..., object], primals: tuple[Any, ...], tangents: Sequence[Value]
) -> tuple[Any, list[Value | None]]:
    """`f(*primals)`, and the tangent of each tensor in it, given one for each in `primals`."""
    with forward:
        duals = list(map(forward.join, (x._data for x in leaves(primals)), tangents))
        out = f(*with_data(primals, duals))
        warn_of_escaped(forward, out)
        values, out_tangents = forward.separate([x._data for x in leaves(out)])
    return with_data(out, values), out_tangents
