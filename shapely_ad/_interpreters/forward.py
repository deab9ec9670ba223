"""Forward mode: each value carries its tangent."""

from __future__ import annotations

from collections.abc import Sequence

from shapely_ad._ir.primitive import MultiPrimitive, Primitive
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.tracers import Carrier, Interpreter, handler, innermost
from shapely_ad._ir.values import Derivative, Function, Params, Value


class Dual(Carrier):
    __slots__ = ("primal", "tangent")

    def __init__(self, owner: Forward, primal: Value, tangent: Value) -> None:
        self.owner = owner
        self.primal = primal
        self.tangent = tangent
        self.shape = primal.shape
        self.dtype = primal.dtype

    def carried(self) -> Value:
        return self.primal

    def refusal(self, use: str) -> str:
        return (
            f"{use} would lose the derivative that {self.owner.transform} is taking. "
            "If that is meant, apply sa.stop_gradient first"
        )


class Forward(Interpreter):
    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if primitive.jvp is None and primitive.decompose is not None:
            return primitive.decompose(*operands, **params)
        primals, tangents = self.separate(operands)
        out = primitive.bind(primals, params)
        if primitive.jvp is None:
            return out
        return self.join(out, primitive.jvp(tangents, out, *primals, **params))

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.jvp is None:
            return primitive.decomposed(operands, params)
        primals, tangents = self.separate(operands)
        results, out_tangents = primitive.jvp(tangents, *primals, **params)
        top = innermost(results)
        if isinstance(top, Recorder) and top is innermost(tangents) and top is not handler(primals):
            # One loop made both, but `linearize` records only the tangents and needs real results.
            results = primitive.bind_all(primals, params)
        self.refuse_closure(params.get("name", primitive.name), [*results, *out_tangents])
        return list(map(self.join, results, out_tangents))

    def join(self, primal: Value, tangent: Derivative) -> Value:
        return primal if tangent is None else Dual(self, primal, tangent)

    def separate(self, values: Sequence[Value]) -> tuple[list[Value], list[Derivative]]:
        primals: list[Value] = []
        tangents: list[Derivative] = []
        for value in values:
            if isinstance(value, Dual) and value.owner is self:
                primals.append(value.primal)
                tangents.append(value.tangent)
            else:
                primals.append(value)
                tangents.append(None)
        return primals, tangents


def push(
    f: Function, primals: Sequence[Value], tangents: Sequence[Derivative]
) -> tuple[list[Value], list[Derivative]]:
    """The results of `f`, and their tangents."""
    with Forward("jvp") as forward:
        return forward.separate(f(list(map(forward.join, primals, tangents))))
