"""`custom_vjp`: a function with a derivative that its author wrote."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.wording import counted, kind_of
from shapely_ad._tensor.checking import describe
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.custom_rules import CustomRule, apply_rule
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.forward import is_float
from shapely_ad._transforms.opaque import call_opaque
from shapely_ad._transforms.trees import leaves, matched, walk, walk_all

F = TypeVar("F", bound=Callable[..., Any])


class CustomVJP(Generic[F]):
    """A function whose derivative is given by `defvjp`. `sa.custom_vjp` makes one."""

    def __init__(self, f: F) -> None:
        self._f = f
        self._name: str = getattr(f, "__name__", type(f).__name__)
        self._rules: tuple[Callable[..., Any], Callable[..., Any]] | None = None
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
        args, kwargs, name = bound.args, bound.kwargs, self._name
        if leaves(kwargs):
            raise TypeError(f"{name}: a custom op takes no tensors in keyword-only parameters")

        def call(*given: Any) -> Any:
            return call_opaque(name, functools.partial(self._f, **kwargs), given)

        def forward(*given: Any) -> tuple[Any, Any]:
            pair = call_opaque(name, functools.partial(self._defined()[0], **kwargs), given)
            if type(pair) is not tuple or len(pair) != 2:
                raise TypeError(f"{name}: the forward function must return (result, residuals)")
            return pair

        def backward(*given: Any) -> list[AnyTensor | None]:
            return _per_tensor(name, args, call_opaque(name, self._defined()[1], given))

        return apply_rule(CustomRule(name, call, forward, backward), args)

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


def _per_tensor(name: str, args: tuple[Any, ...], results: object) -> list[AnyTensor | None]:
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
        if is_zero or not is_float(x):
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
