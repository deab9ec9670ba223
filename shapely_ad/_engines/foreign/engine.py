"""An engine that runs each primitive by a table of another library's ops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from shapely_ad._engines.foreign.faults import GATHERED, Backlog, Fault, Verdict
from shapely_ad._ir.errors import TracerError
from shapely_ad._ir.log import is_logging, log_call
from shapely_ad._ir.placement import CHECKS_AT_ONCE, Place, Placed
from shapely_ad._ir.primitive import AnyPrimitive, MultiPrimitive, Primitive, quiet_context
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Array, NumpyDType, Params, Value, is_known

# From the library's arrays and the parameters to its result. For a composite, it may decline by
# giving `NotImplemented`.
Lowering: TypeAlias = Callable[..., Any]
# `(engine, *operands, **params)`, on values: it checks a step, or brings it into a simpler form.
Route: TypeAlias = Callable[..., Any]
Arrays: TypeAlias = Sequence[Any]


class Engine(Place, ABC):
    """A step takes its route if it has one, else its lowering, and else its decomposition."""

    routes: Mapping[AnyPrimitive, Route]
    lowerings: Mapping[AnyPrimitive, Lowering]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.backlog = Backlog()

    @abstractmethod
    def from_host(self, array: Array) -> Any:
        """As an operand. What `array` repeats by broadcasting is copied once."""

    @abstractmethod
    def to_host(self, array: Any, dtype: NumpyDType) -> Array: ...

    @abstractmethod
    def clipped(self, array: Any, low: int, high: int) -> Any: ...

    @abstractmethod
    def nonzero(self, vector: Any) -> Any: ...

    @abstractmethod
    def verdict(self, flag: Any) -> Verdict | None:
        """A way to read the flag later, if it lies on a device that runs ahead of Python."""

    @abstractmethod
    def asserted(self, flag: Any, fault: Fault, guarded: Arrays) -> Arrays:
        """`guarded`, once the engine's compiler has been told to fail unless the flag is true."""

    @abstractmethod
    def can_differentiate(self, operands: Sequence[Value]) -> bool:
        """Whether `vjp` works on these, and what follows them can follow it too."""

    @abstractmethod
    def vjp(self, f: Callable[..., Arrays], arrays: Arrays) -> tuple[Arrays, Callable[..., Arrays]]:
        """`f(*arrays)`, and a function from a list of its cotangents, or None for zero."""

    def stored_dtype(self, dtype: NumpyDType) -> NumpyDType:
        """The dtype of the arrays that hold this one."""
        return dtype

    def stored(self, array: Array) -> Array:
        """In that dtype, after a range check."""
        return array

    def placed(self, array: Any, dtype: NumpyDType) -> Placed:
        return Placed(self, array, tuple(array.shape), dtype)

    def like(self, arrays: Arrays, values: Sequence[Value]) -> list[Value]:
        return [self.placed(array, x.dtype) for array, x in zip(arrays, values, strict=True)]

    def follow(self, value: Value) -> Placed:
        if type(value) is not Placed:
            array = concrete(value, f"an op on {self.transform}")
            return Placed(self, self.from_host(array), array.shape, array.dtype)
        if value.owner is not self:
            raise ValueError(
                f"a tensor on {_where(value.owner, value)} meets one on {_where(self, None)}. "
                "Move one of them with sa.place"
            )
        return value

    def arrays(self, values: Sequence[Value]) -> list[Any]:
        return [self.follow(x).array for x in values]

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        return self.apply_multi(primitive, operands, params)[0]

    def apply_multi(
        self, primitive: AnyPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if is_logging() and isinstance(primitive, Primitive):
            log_call(primitive.name, operands, params, primitive.result_slots(operands, params))
        if (route := self.routes.get(primitive)) is None:
            return self.lowered(primitive, operands, params)
        return self._all(primitive, route(self, *operands, **params))

    def lowered(
        self, primitive: AnyPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        """The step's results, without its route."""
        lower = self.lowerings.get(primitive)
        if lower is not None and (primitive.decompose is None or all(map(_has_elements, operands))):
            out = lower(*self.arrays(operands), **params)
            if out is not NotImplemented:
                arrays = out if isinstance(primitive, MultiPrimitive) else (out,)
                return self.like(arrays, primitive.result_slots(operands, params))
        return self.expanded(primitive, operands, params)

    def expanded(
        self, primitive: AnyPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.decompose is None:
            raise self.refusal(primitive.name)
        return self._all(primitive, primitive.decompose(*operands, **params))

    def one(self, primitive: Primitive, *operands: Value, **params: Any) -> Value:
        """A lowering's result that has the dtype of the first operand, for a route."""
        out = self.lowerings[primitive](*self.arrays(operands), **params)
        return self.placed(out, operands[0].dtype)

    def _all(self, primitive: AnyPrimitive, out: Any) -> list[Value]:
        return list(map(self.follow, out if isinstance(primitive, MultiPrimitive) else (out,)))

    def refusal(self, op: str, when: str = "") -> NotImplementedError:
        return NotImplementedError(
            f"{self.transform} cannot run {op}{when and f' {when}'}. To do that part on the host, "
            'move its operands with sa.place(x, "numpy")'
        )

    def require(self, holds: Value, fault: Fault, *guarded: Value) -> Sequence[Value]:
        """`guarded`, which no one gets to see unless every element of `holds` is true."""
        if is_known(holds) and holds.all():
            return guarded
        flag = self.follow(holds).array
        flag = flag.all() if flag.ndim else flag
        if (gathered := GATHERED.get()) is not None:
            gathered.append((flag, fault))
        elif is_known(holds):
            fault.throw()
        elif not self.has_values(self.placed(flag, holds.dtype)):
            return self.like(self.asserted(flag, fault, self.arrays(guarded)), guarded)
        elif not CHECKS_AT_ONCE.get() and (verdict := self.verdict(flag)) is not None:
            self.backlog.add(verdict, fault)
        elif not flag:
            fault.throw()
        return guarded

    def drops_checks(self) -> bool:
        """Whether what is being traced will lose our checks, and has only those of its runtime."""
        return False

    def read(self, x: Placed, use: str) -> Array:
        self.need_values(x, use)
        self.backlog.settle()
        return self.to_host(x.array, x.dtype)

    def release(self, x: Placed) -> Any:
        self.backlog.settle()
        return x.array

    def true_positions(self, mask: Placed, use: str) -> Placed:
        self.need_values(mask, use)
        self.backlog.settle()
        return self.placed(self.nonzero(mask.array.reshape(-1)), np.dtype(np.int64))

    def need_values(self, x: Placed, use: str) -> None:
        if not self.has_values(x):
            error = TracerError(
                f"{use} needs the tensor's values, but {self.transform} knows only its shape, as "
                "it does while it traces a function and on the meta device. Choose with sa.where "
                "or sa.cond, or do this outside the traced function"
            )
            error._hidden_by = self
            raise error


def as_on_host(
    primitive: AnyPrimitive,
    operands: Sequence[Value],
    params: Params,
    kind: type[Exception],
    problem: str,
) -> Fault:
    """A fault that the default engine explains, by meeting it too."""

    def explain() -> None:
        arrays = [concrete(x, primitive.name) for x in operands]
        quiet_context().run(primitive.bind_all, arrays, params)

    return Fault(kind, f"{primitive.name}: {problem}", explain)


def _has_elements(x: Value) -> bool:
    return 0 not in x.shape


def _where(place: Place, x: Placed | None) -> str:
    device = place.device_of(x)
    return place.transform if device == "traced" else f"{place.transform} ({device})"
