"""Values that have a dtype and a shape, and no elements."""

from __future__ import annotations

from collections.abc import Sequence

from shapely_ad._ir.primitive import MultiPrimitive, Primitive
from shapely_ad._ir.tracers import Interpreter, Tracer
from shapely_ad._ir.values import Params, Value


class Abstract(Tracer):
    __slots__ = ()

    def __init__(self, like: Value) -> None:
        self.owner = _SHAPES_ONLY
        self.shape = like.shape
        self.dtype = like.dtype

    def refusal(self, use: str) -> str:
        return (
            f"{use} needs the tensor's values, but it comes from eval_shape and has none. "
            "Call the function itself, or pass this as like= to sa.load"
        )


class _ShapesOnly(Interpreter):
    """It lies beneath every transform and never ends, so its values may be kept and used."""

    def __init__(self) -> None:
        super().__init__("eval_shape")
        self.level = -1

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        return Abstract(*primitive.result_slots(operands, params))

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.stage is not None:
            operands, params = primitive.stage(operands, params)
        return list(map(Abstract, primitive.result_slots(operands, params)))


_SHAPES_ONLY = _ShapesOnly()
