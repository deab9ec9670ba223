"""Values that PyTorch or JAX holds, and the interface of those engines.

Such a value is a tracer of the lowest level. So every transform works above it, a NumPy operand
goes along with it, and ops on NumPy arrays alone pay nothing for it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from shapely_ad._ir.tracers import Interpreter, Tracer, concrete
from shapely_ad._ir.values import Array, NumpyDType, Params, Sizes, Value, is_known

if TYPE_CHECKING:
    from shapely_ad._ir.engine import Executable
    from shapely_ad._ir.primitive import AnyPrimitive, Pullback
    from shapely_ad._ir.program import Program

_Setting = TypeVar("_Setting")

# Every place so far. While there is none, no value need be asked for its place.
PLACES: list[Place] = []
# Whether what is being recorded must suit every engine, as a graph must.
IS_PORTABLE = ContextVar("shapely_ad_is_portable", default=False)
# Whether each op waits for its checks, even on a device that runs ahead of Python.
CHECKS_AT_ONCE = ContextVar("shapely_ad_checks_at_once", default=False)


class Place(Interpreter):
    """Where an engine computes. It lies beneath every transform, and never ends."""

    def __init__(self, engine: str) -> None:
        super().__init__(f"the {engine} engine")
        self.engine = engine
        self.level = -2
        PLACES.append(self)

    def device_of(self, x: Placed | None) -> str:
        """The name of the device that holds `x`, or with None that of a traced value."""
        raise NotImplementedError

    def put(self, value: Value, like: Placed | None = None) -> Placed:
        """A NumPy value in memory of its own here, laid out over devices as `like` is."""
        raise NotImplementedError

    def read(self, x: Placed, use: str) -> Array:
        """The values on the host. `use` says what needs them."""
        raise NotImplementedError

    def release(self, x: Placed) -> Any:
        """The engine's array, for a user."""
        raise NotImplementedError

    def has_values(self, x: Placed) -> bool:
        """False where the engine knows only the shape, as while its compiler traces."""
        raise NotImplementedError

    def is_tracked(self, x: Placed) -> bool:
        """Whether the engine's own autograd or compiler is following `x`."""
        raise NotImplementedError

    def true_positions(self, mask: Placed, use: str) -> Placed:
        """Where the flattened mask is true."""
        raise NotImplementedError

    def need_dtype(self, dtype: NumpyDType) -> None:
        """Raise unless users may ask for this dtype here."""

    def takes_whole(self, primitive: AnyPrimitive) -> bool:
        """Whether the engine has an op of its own for a composite, and differentiates it."""
        raise NotImplementedError

    def takes_halves(self, primitive: AnyPrimitive) -> bool:
        """Whether the engine's op takes floats of 16 bits as they are."""
        raise NotImplementedError

    def pull(
        self,
        primitive: AnyPrimitive,
        operands: Sequence[Value],
        active: Sequence[bool],
        params: Params,
    ) -> tuple[Sequence[Value], Pullback]:
        """The results of a composite that it `takes_whole`, and a pullback. Any may be traced."""
        raise NotImplementedError

    def compile(self, program: Program) -> Executable:
        raise NotImplementedError


class Placed(Tracer):
    """An array of an engine, with the dtype that it has to us."""

    __slots__ = ("array",)
    owner: Place

    def __init__(self, owner: Place, array: Any, shape: Sizes, dtype: NumpyDType) -> None:
        self.owner = owner
        self.array = array
        self.shape = shape
        self.dtype = dtype

    def place(self) -> Place:
        return self.owner

    def read(self, use: str) -> Array:
        return self.owner.read(self, use)

    def underlying(self) -> Placed:
        return self


def place_of(values: Iterable[Value]) -> Place | None:
    """Where an op on these values will run in the end, if that is known and is not the host."""
    if PLACES and not IS_PORTABLE.get():
        for value in values:
            if isinstance(value, Tracer) and (place := value.place()) is not None:
                return place
    return None


def beside(value: Value, like: Value) -> Value:
    """`value`, which is moved to where `like` lies if it is a NumPy array."""
    if isinstance(like, Tracer) and is_known(value) and (found := like.underlying()) is not None:
        return found.owner.put(value, found)
    return value


def is_readable(value: Value) -> bool:
    return is_known(value) or (type(value) is Placed and value.owner.has_values(value))


def is_transient(value: Value) -> bool:
    """Whether it is valid only within a running transform, be that ours or an engine's."""
    return value.owner.is_tracked(value) if type(value) is Placed else isinstance(value, Tracer)


def true_positions(mask: Value, use: str) -> Value:
    """Where the flattened mask is true. An engine finds them itself, and reports only how many."""
    if type(mask) is Placed:
        return mask.owner.true_positions(mask, use)
    return np.flatnonzero(concrete(mask, use)).astype(np.int64, copy=False)


def need_dtype(value: Value, dtype: NumpyDType) -> None:
    """Raise if a user may not have `dtype` where `value` lies."""
    if (place := place_of((value,))) is not None:
        place.need_dtype(dtype)


@contextlib.contextmanager
def setting(variable: ContextVar[_Setting], value: _Setting) -> Iterator[_Setting]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
