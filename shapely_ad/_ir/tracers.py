"""Interpreters, their tracers, and which of them handles an op.

A transform is an `Interpreter` that wraps values in its own kind of `Tracer`. Each takes a fresh
level, and the operand of the highest level handles an op. So the innermost transform goes first,
and transforms that nest never confuse their values.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Self

import numpy as np

from shapely_ad._ir.errors import TracerError, closure_error
from shapely_ad._ir.values import Array, Derivative, NumpyDType, Params, Sizes, Value

if TYPE_CHECKING:
    from shapely_ad._ir.placement import Place, Placed
    from shapely_ad._ir.primitive import MultiPrimitive, Primitive

_levels = itertools.count()
_is_transforming = ContextVar("shapely_ad_is_transforming", default=False)
is_transforming = _is_transforming.get
# The interpreter that also handles ops on none of its own tracers. See `recording.Stager`.
STAGER: ContextVar[Interpreter | None] = ContextVar("shapely_ad_stager", default=None)


class Interpreter:
    """One running transform. Its tracers are valid only inside its `with` block."""

    def __init__(self, transform: str) -> None:
        self.transform = transform
        self.level = next(_levels)
        self.finished = False

    def __enter__(self) -> Self:
        self._is_nested = is_transforming()
        _is_transforming.set(True)
        return self

    def __exit__(self, *_: object) -> None:
        self.finished = True
        _is_transforming.set(self._is_nested)

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        raise NotImplementedError

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        raise NotImplementedError

    def owns(self, value: Derivative) -> bool:
        return isinstance(value, Tracer) and value.owner is self

    def refuse_closure(self, op: str, results: Iterable[Derivative]) -> None:
        """What a rule gives, while this steps aside, must not hold its tracers or later ones."""
        top = innermost(results)
        if top is not None and top.level >= self.level:
            raise closure_error(op, top.transform)

    def check_running(self) -> None:
        if self.finished:
            raise TracerError(
                f"this tensor escaped from a call of {self.transform} that has ended. Return it "
                "from the function instead of storing it (with grad, use has_aux=True)"
            )


class Tracer:
    """Stands for an array inside a transform."""

    __slots__ = ("dtype", "owner", "shape")
    owner: Interpreter
    shape: Sizes
    dtype: NumpyDType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def refusal(self, use: str) -> str:
        """Why `use` cannot read this value, and what to do instead."""
        raise NotImplementedError

    def read(self, use: str) -> Array:
        self.owner.check_running()
        error = TracerError(self.refusal(use))
        error._hidden_by = self.owner
        raise error

    def underlying(self) -> Placed | None:
        """The engine's array that this carries, if it carries one."""
        return None

    def place(self) -> Place | None:
        """Where the array that this stands for lies, if that is known and is not the host."""
        return None


class Carrier(Tracer):
    """A tracer that holds the value which it stands for."""

    __slots__ = ()

    def carried(self) -> Value:
        raise NotImplementedError

    def underlying(self) -> Placed | None:
        return inner.underlying() if isinstance(inner := self.carried(), Tracer) else None

    def place(self) -> Place | None:
        return inner.place() if isinstance(inner := self.carried(), Tracer) else None


def concrete(value: Value, use: str) -> Array:
    """The array that `value` is. `use` says what needs it."""
    return value.read(use) if isinstance(value, Tracer) else np.asarray(value)


def has_escaped(value: Value) -> bool:
    return isinstance(value, Tracer) and value.owner.finished


def innermost(values: Iterable[Derivative], top: Interpreter | None = None) -> Interpreter | None:
    """The interpreter of the highest level among `top` and those that trace `values`."""
    for value in values:
        if isinstance(value, Tracer) and (top is None or value.owner.level > top.level):
            top = value.owner
    if top is not None and top.finished:
        top.check_running()
    return top


def handler(values: Iterable[Derivative]) -> Interpreter | None:
    """The interpreter that handles an op on `values`. With none, the op is computed."""
    return innermost(values, STAGER.get())
