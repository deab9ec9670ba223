"""`custom_vjp`: a function with a derivative that its author wrote."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, overload

from shapely_ad._ir.tracers import innermost, is_transforming
from shapely_ad._ir.values import Derivative, Value, replaced
from shapely_ad._program_ops.custom_vjp import Backward, Rule, with_rule
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.wording import counted, kind_of
from shapely_ad._tensor.checking import describe
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.opaque import call_opaque
from shapely_ad._transforms.tangents import has_derivative
from shapely_ad._transforms.trees import (
    arrays_of,
    leaves,
    matched,
    outline,
    walk,
    walk_all,
    with_data,
)

F = TypeVar("F", bound=Callable[..., Any])
# From the residuals and the result's cotangent, to a cotangent for each tensor of the arguments.
TreeBackward: TypeAlias = "Callable[[Any, Any], Sequence[AnyTensor | None]]"


class CustomVJP(Generic[F]):
    """A function whose derivative is given by `defvjp`. `sa.custom_vjp` makes one."""

    def __init__(self, f: F) -> None:
        self._f = f
        self._name: str = getattr(f, "__name__", type(f).__name__)
        self._rules: tuple[Callable[..., Any], Callable[..., Any]] | None = None
        self._is_local = False
        self._signature = inspect.signature(f)
        wrapper: Any = self
        functools.update_wrapper(wrapper, f, updated=())

    def defvjp(self, forward: Callable[..., Any], backward: Callable[[Any, Any], Any]) -> None:
        """Set the derivative.

        `forward` takes the function's arguments and returns `(result, residuals)`, the residuals
        being any tree. `backward(residuals, cotangent)` returns a tuple with a cotangent for each
        positional argument, where None stands for zero.
        """
        if not (callable(forward) and callable(backward)):
            raise TypeError("defvjp takes two functions: defvjp(forward, backward)")
        self._rules = forward, backward
        self._is_local = is_transforming()

    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> object:
        return self if instance is None else MethodType(self, instance)

    if TYPE_CHECKING:
        __call__: F
    else:

        def __call__(self, /, *args, **kwargs):
            return self._apply(args, kwargs)

    def _apply(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if leaves(bound.kwargs):
            raise TypeError(
                f"{self._name}: a custom op takes no tensors in keyword-only parameters"
            )
        args, kwargs = bound.args, bound.kwargs
        if innermost(operands := arrays_of(args)) is None:
            return self._call(args, kwargs)
        # The rule lives as long as a program does, and must keep no array of this call alive.
        like = outline(args)
        results: list[Any] = []

        def body(values: list[Value]) -> list[Value]:
            out = self._call(with_data(like, values), kwargs)
            results[:] = [outline(out)]
            return arrays_of(out)

        def forward(values: Sequence[Value]) -> tuple[list[Value], list[Value], Backward]:
            out, residuals, backward = self._forward(with_data(like, values), kwargs)
            results[:] = [outline(out)]
            return arrays_of(out), *_on_values(backward, residuals, out)

        values = with_rule(self._name, body, Rule(forward, self._is_local), operands)
        return with_data(results[0], values)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call_opaque(self._name, functools.partial(self._f, **kwargs), args)

    def _forward(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, Any, TreeBackward]:
        """The result, the residuals, and the backward function for these arguments."""
        (forward, backward), name, like = self._defined(), self._name, outline(args)
        out, residuals = as_pair(
            name, call_opaque(name, functools.partial(forward, **kwargs), args)
        )
        return (
            out,
            residuals,
            lambda *given: per_tensor(name, like, call_opaque(name, backward, given)),
        )

    def _defined(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        if self._rules is None:
            raise TypeError(
                f"{self._name} has no derivative yet. Call {self._name}.defvjp(forward, backward)"
            )
        return self._rules


def custom_vjp(f: F) -> CustomVJP[F]:
    """Decorate a function, then give it a derivative with `f.defvjp(forward, backward)`.

    The three functions may use NumPy. Forward mode works where `backward` is made of tensor ops
    and is linear in the cotangent.
    """
    need_function("custom_vjp", f)
    return CustomVJP(f)


def _on_values(
    backward: TreeBackward, residuals: object, out: object
) -> tuple[list[Value], Backward]:
    """What to keep, and `backward` on that. A result that is no float is its own cotangent."""
    like, count = outline((residuals, out)), len(leaves(residuals))
    is_kept = [True] * count + [not has_derivative(x) for x in leaves(out)]

    def on_values(kept: Sequence[Value], cotangents: Sequence[Value]) -> list[Derivative]:
        values = replaced(arrays_of(like), is_kept, kept)
        values = replaced(values, map(operator.not_, is_kept), cotangents)
        return [None if x is None else x._data for x in backward(*with_data(like, values))]

    return list(itertools.compress(arrays_of((residuals, out)), is_kept)), on_values


def as_pair(name: str, returned: object) -> tuple[Any, Any]:
    if type(returned) is not tuple or len(returned) != 2:
        raise TypeError(f"{name}: the forward function must return (result, residuals)")
    return returned


def per_tensor(name: str, args: tuple[Any, ...], results: object) -> list[AnyTensor | None]:
    """What a backward function returned, checked, as a cotangent or None for each tensor."""
    if not isinstance(results, tuple | list) or len(results) != len(args):
        found = len(results) if isinstance(results, tuple | list) else kind_of(describe(results))
        raise TypeError(
            f"{name}: the backward function must return a tuple of "
            f"{counted(len(args), 'cotangent', 'cotangents')}, one for each positional argument, "
            f"but returns {found}"
        )
    given = dict(walk_all(tuple(results)))
    cotangents: list[AnyTensor | None] = []
    for path, x in walk(args):
        is_zero = any(given.get(path[:end], x) is None for end in range(1, len(path) + 1))
        if is_zero or not has_derivative(x):
            cotangents.append(None)
            continue
        place = f"argument {'.'.join(map(str, path))}"
        if not isinstance(given.get(path), Tensor):
            raise ShapeError(
                f"{name}: the backward function must return a tensor or None for {place}"
            )
        op = f"the backward function of {name}"
        cotangents += matched(x, given[path], op, (place, "its cotangent"))
    return cotangents
