"""The derivatives that users call: `jvp`, `vjp`, `linearize` and `grad`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeVar, overload

from shapely_ad._interpreters.forward import Forward
from shapely_ad._ir.placement import PLACES, beside
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.values import Derivative, Value, compact, present, spread
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.rows import Rows
from shapely_ad._ops.structure import or_zeros
from shapely_ad._shapes.rules.transforms import check_differentiable, check_loss
from shapely_ad._shapes.wording import kind_of
from shapely_ad._tensor.checking import describe
from shapely_ad._tensor.row_sparse import row_sparse
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.tangents import (
    has_derivative,
    push_forward,
    record_tangents,
    tangent_inputs,
)
from shapely_ad._transforms.trees import (
    builder,
    is_parameter,
    leaves,
    matched,
    stored_leaves,
    warn_of_hidden,
    with_leaves,
)

_Tree = TypeVar("_Tree")


# These say what holds for any function. The plugin adds the function's own shape signature.
class Gradient(Protocol):
    def __call__(self, first: _Tree, /, *args: Any, **kwargs: Any) -> _Tree: ...


class GradientAndAux(Protocol):
    def __call__(self, first: _Tree, /, *args: Any, **kwargs: Any) -> tuple[_Tree, Any]: ...


class ValueAndGradient(Protocol):
    def __call__(self, first: _Tree, /, *args: Any, **kwargs: Any) -> tuple[Any, _Tree]: ...


def jvp(
    f: Callable[..., Any], primals: tuple[Any, ...], tangents: tuple[Any, ...]
) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative in the direction `tangents`, which mirror the primals."""
    if not (isinstance(primals, tuple) and isinstance(tangents, tuple)):
        raise TypeError("jvp takes the primals and the tangents as tuples: jvp(f, (x,), (dx,))")
    _need_floats("jvp", primals)
    directions = _directions("jvp", primals, tangents, ("the primal", "the tangent"))
    out, out_tangents = push_forward(Forward("jvp"), f, primals, directions)
    return out, _derivative_like(out, out_tangents)


def vjp(f: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*primals)`, and a function from a cotangent of that to one for each primal."""
    _need_floats("vjp", primals)
    out, tape, tangents = record_tangents("vjp", f, primals)

    def pullback(cotangent: Any, /) -> tuple[Any, ...]:
        seeds = _directions("pullback", out, cotangent, ("the result", "the cotangent"))
        return _pulled_back(primals, tape.transpose_by_rows(tangents, seeds))

    return out, pullback


def linearize(f: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[..., Any]]:
    """`f(*primals)`, and a function from their tangents to its own, which does not run `f`."""
    _need_floats("linearize", primals)
    with Recorder("linearize") as recorder:
        inputs = tangent_inputs(recorder, primals)
        out, out_tangents = push_forward(Forward("linearize"), f, primals, inputs)
    linear = recorder.program(compact(out_tangents))

    def pushforward(*tangents: Any) -> Any:
        seeds = _directions("pushforward", primals, tangents, ("the primal", "the tangent"))
        return _derivative_like(out, spread(present(out_tangents), linear(compact(seeds))))

    return out, pushforward


def value_and_grad(f: Callable[..., Any], has_aux: bool = False) -> ValueAndGradient:
    """A function that gives `(f(...), gradient)`, the gradient being in the first argument.

    `f` returns a float scalar or, with `has_aux`, a pair of that and anything else.
    """
    return _value_and_grad("value_and_grad", f, has_aux)


@overload
def grad(f: Callable[..., Any], has_aux: Literal[False] = False) -> Gradient: ...
@overload
def grad(f: Callable[..., Any], has_aux: Literal[True]) -> GradientAndAux: ...
@overload
def grad(f: Callable[..., Any], has_aux: bool) -> Callable[..., Any]: ...
def grad(f: Callable[..., Any], has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the gradient of `f` in its first argument, and of the same type.

    `f` returns a float scalar. With `has_aux` it returns `(scalar, aux)`, and the new function
    `(gradient, aux)`. Integer tensors and static leaves of the argument pass through unchanged.
    """
    both = _value_and_grad("grad", f, has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        out, derivative = both(*args, **kwargs)
        return (derivative, out[1]) if has_aux else derivative

    return gradient


def stop_gradient(tree: _Tree) -> _Tree:
    """The same values, as constants to every derivative that is being taken."""
    warn_of_hidden("stop_gradient", tree, "keeps its derivative", is_parameter)
    arrays = [e.stop_gradient(x._data) for x in stored_leaves(tree)]
    result: _Tree = builder(tree)(iter(arrays))
    return result


def need_function(transform: str, f: object) -> None:
    if not callable(f):
        raise TypeError(
            f"{transform} takes a function, as in {transform}(f)(x), not {kind_of(describe(f))}"
        )


def in_first_argument(
    transform: str, f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Callable[[Any], Any]]:
    """The first argument of a call, and `f` as a function of that alone."""
    if not args:
        raise TypeError(f"{transform}: pass the argument to differentiate first, by position")
    _need_floats(transform, args[0])
    return args[0], lambda first: f(first, *args[1:], **kwargs)


def _value_and_grad(transform: str, f: Callable[..., Any], has_aux: bool) -> Callable[..., Any]:
    need_function(transform, f)
    if not isinstance(has_aux, bool):
        raise TypeError(f"{transform} works on the first argument, and takes no argument numbers")

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        first, of_first = in_first_argument(transform, f, args, kwargs)
        out, tape, tangents = record_tangents(transform, of_first, (first,))
        check_loss(transform, describe(out), has_aux)
        loss, *aux = leaves(out)
        seed = e.number(loss._data, 1)
        seeds: list[Derivative] = [beside(seed, loss._data) if PLACES else seed, *[None] * len(aux)]
        return out, _pulled_back((first,), tape.transpose_by_rows(tangents, seeds))[0]

    return value_and_gradient


def _need_floats(transform: str, tree: object) -> None:
    warn_of_hidden(transform, tree, "gets no derivative", is_parameter)
    tensors = leaves(tree)
    if not any(map(has_derivative, tensors)):
        first = tree[0] if isinstance(tree, tuple) and tree else tree
        check_differentiable(transform, describe(tensors[0] if tensors else first))


def _directions(op: str, tree: object, given: object, names: tuple[str, str]) -> list[Value | None]:
    return [x._data if has_derivative(x) else None for x in matched(tree, given, op, names)]


def _derivative_like(tree: Any, derivatives: Sequence[Derivative | Rows]) -> Any:
    """`tree` with the given derivative, or zeros, in place of each float tensor."""
    pairs = zip(leaves(tree), derivatives, strict=True)
    return with_leaves(tree, [_derivative_of(x, derivative) for x, derivative in pairs])


def _derivative_of(x: AnyTensor, derivative: Value | Rows | None) -> AnyTensor:
    if isinstance(derivative, Rows):
        return row_sparse(derivative, x._spec.shape)
    if not has_derivative(x):
        return wrap(x._data, x._spec)
    data = or_zeros(derivative, x._data)
    # The zeros for a frozen tensor stay on the host, where they take no memory.
    return wrap(beside(data, x._data) if PLACES and not is_frozen(x) else data, x._spec)


def _pulled_back(primals: tuple[Any, ...], results: Sequence[Derivative | Rows]) -> tuple[Any, ...]:
    cotangents = iter(results)
    tensors: list[AnyTensor] = leaves(primals)
    derivatives = [next(cotangents) if has_derivative(x) else None for x in tensors]
    result: tuple[Any, ...] = _derivative_like(primals, derivatives)
    return result
