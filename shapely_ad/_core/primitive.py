"""Primitives, tracers and dispatch by level.

A transform is an `Interpreter` that wraps values in its own kind of `Tracer`. Each takes a fresh
level, and the operand of the highest level handles an op. So the innermost transform goes first,
and transforms that nest never confuse their values.
"""

from __future__ import annotations

import contextvars
import itertools
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapely_ad._core.log import is_logging, logger, show_call, show_type

Array: TypeAlias = NDArray[Any]
Sizes: TypeAlias = tuple[int, ...]
NumpyDType: TypeAlias = np.dtype[Any]
Params: TypeAlias = dict[str, Any]
# An array, a NumPy scalar or a Tracer. Each has `shape`, `ndim` and `dtype`.
Value: TypeAlias = Any

_levels = itertools.count()

# NaN and infinity are ordinary results, as in other tensor libraries, and not warnings. NumPy keeps
# that setting in a context variable, and entering a ready context is far quicker than `errstate`.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
quiet_context = _QUIET.copy


class TracerError(RuntimeError):
    """A value from inside a transform was used in a way that the transform cannot follow."""

    # The transform that hid the values, if reading them was the fault.
    _hidden_by: Interpreter | None = None


class Interpreter:
    """One running transform. Its tracers are valid only inside its `with` block."""

    def __init__(self, transform: str) -> None:
        self.transform = transform
        self.level = next(_levels)
        self.finished = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finished = True

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        raise NotImplementedError

    def owns(self, value: Value) -> bool:
        return isinstance(value, Tracer) and value.owner is self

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


def concrete(value: Value, use: str) -> Array:
    """The array that `value` is. `use` says what needs it."""
    if isinstance(value, Tracer):
        value.owner.check_running()
        error = TracerError(value.refusal(use))
        error._hidden_by = value.owner
        raise error
    return np.asarray(value)


def innermost(values: Sequence[Value]) -> Interpreter | None:
    """The interpreter that handles an op on `values`, if any is traced."""
    top = None
    for value in values:
        if isinstance(value, Tracer) and (top is None or value.owner.level > top.level):
            top = value.owner
    if top is not None and top.finished:
        top.check_running()
    return top


class Primitive:
    """An op on bare arrays, with all that the transforms need to know about it.

    Operands are positional, and the static parameters are keywords.

    - `evaluate(*arrays, **params)` gives the result. It runs in a `quiet_context`.
    - `infer(*operands, **params)` gives its shape and dtype without computing it.
    - `jvp(tangents, out, *operands, **params)` gives the result's tangent, in terms of other
      primitives. A tangent of None is zero. Without `jvp` the result carries no derivative.
    - `transpose(position, cotangent, *operands, **params)` gives one operand's cotangent. Only
      primitives that a `jvp` applies to tangents need it; reverse mode follows from it.
    - `places(*operands, **params)` stands in for `transpose` where any number of operands are laid
      into the result. It gives the bounds of each, all in one call.
    - `batch(batched, *operands, **params)` maps over axis 0 of the operands that `batched` marks.
    - `terms[i](tangent, out, *operands)`, for an op that works cell by cell, is operand `i`'s part
      of `jvp`. It only scales or masks cells, so it is its own transpose.
    """

    __slots__ = ("batch", "evaluate", "infer", "jvp", "name", "places", "terms", "transpose")

    def __init__(
        self,
        name: str,
        evaluate: Callable[..., Value],
        *,
        infer: Callable[..., tuple[Sizes, NumpyDType]],
        batch: Callable[..., Value],
        jvp: Callable[..., Value] | None = None,
        transpose: Callable[..., Value] | None = None,
        places: Callable[..., Iterable[Any]] | None = None,
        terms: Sequence[Callable[..., Value] | None] = (),
    ) -> None:
        self.name = name
        self.evaluate = evaluate
        self.infer = infer
        self.batch = batch
        self.jvp = jvp
        self.transpose = transpose
        self.places = places
        self.terms = terms
        PRIMITIVES[name] = self

    def __call__(self, *operands: Value, **params: Any) -> Value:
        return self.bind(operands, params)

    def bind(self, operands: Sequence[Value], params: Params) -> Value:
        """The same as a call, less the packing of arguments, which costs as much as a small op."""
        top = None
        for x in operands:  # This is `innermost`, spelled out since every op comes this way.
            if isinstance(x, Tracer) and (top is None or x.owner.level > top.level):
                top = x.owner
        if top is not None:
            if top.finished:
                top.check_running()
            return top.apply(self, operands, params)
        if is_logging():
            # Logged first, so that the last line names an op that fails.
            call = show_call(self.name, map(show_type, operands), params)
            shape, dtype = self.infer(*operands, **params)
            logger.debug("%s -> %s", call, show_type(SimpleNamespace(shape=shape, dtype=dtype)))
        if params:
            return quiet_context().run(self.evaluate, *operands, **params)
        return quiet_context().run(self.evaluate, *operands)

    def __repr__(self) -> str:
        return self.name


PRIMITIVES: dict[str, Primitive] = {}
