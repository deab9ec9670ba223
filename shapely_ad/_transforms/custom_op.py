"""`custom_op`: a function that reads values, as one step whose shapes its annotations give."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from shapely_ad._annotations.checked import checked, need_plain_function
from shapely_ad._annotations.results import result_specs
from shapely_ad._interpreters.forward import Forward
from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.errors import TracerError, higher_order_error
from shapely_ad._ir.primitive import ResultType
from shapely_ad._ir.program import types_of
from shapely_ad._ir.values import Slot, Value, spread
from shapely_ad._ops.structure import zeros_like
from shapely_ad._program_ops.opaque_call import Opaque, opaque_call
from shapely_ad._shapes.dtypes import FLOATS
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.storage import AnyTensor, sizes
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.custom import CustomVJP, TreeBackward, as_pair, per_tensor
from shapely_ad._transforms.tangents import has_derivative
from shapely_ad._transforms.trees import arrays_of, leaves, outline, with_data

F = TypeVar("F", bound=Callable[..., Any])
# By module and name, which is all that a graph file holds of one.
_OPS: weakref.WeakValueDictionary[str, CustomOp[Any]] = weakref.WeakValueDictionary()


class CustomOp(CustomVJP[F]):
    """A function that transforms do not look into. `sa.custom_op` makes one."""

    def __init__(self, f: F) -> None:
        super().__init__(f)
        self._checked, self._result_specs = checked(f), result_specs(f)
        self._full_name = f"{f.__module__}.{getattr(f, '__qualname__', self._name)}"
        _OPS[self._full_name] = self

    def _apply(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        specs = self._result_specs(args, kwargs)
        if any(spec.dtype in FLOATS for spec in _flat(specs)):
            return super()._apply(args, kwargs)
        return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        like = _like(self._result_specs(args, kwargs))
        return with_data(like, self._step("call", (args, kwargs), arrays_of(like)))

    def _forward(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, Any, TreeBackward]:
        """A forward or backward function that turns out to read values becomes a step too."""
        (forward, backward), name, like = self._defined(), self._name, outline(args)

        def by_step(part: str, *arguments: object) -> list[AnyTensor | None]:
            tensors = leaves(like)
            floats = list(map(has_derivative, tensors))
            results = self._step(part, arguments, list(itertools.compress(arrays_of(like), floats)))
            pairs = zip(spread(floats, results), tensors, strict=True)
            return [None if data is None else wrap(data, x._spec) for data, x in pairs]

        def back(residuals: Any, cotangent: Any) -> list[AnyTensor | None]:
            with _ReadingValues(name):
                return per_tensor(name, like, backward(residuals, cotangent))
            return by_step(
                "backward", with_data(like, map(zeros_like, arrays_of(like))), residuals, cotangent
            )

        with _ReadingValues(name):
            return *as_pair(name, forward(*args, **kwargs)), back
        return (
            self._call(args, kwargs),
            args,
            lambda args, cotangent: by_step("both", args, kwargs, cotangent),
        )

    def _step(self, part: str, arguments: object, like: Sequence[Value]) -> Sequence[Value]:
        call = _custom_call(self._full_name, part, outline(arguments), types_of(like), self)
        return opaque_call(*arrays_of(arguments), function=call)

    def _run(self, part: str, arguments: Any) -> list[Value]:
        if part == "call":
            args, kwargs = arguments
            return arrays_of(self._checked(*args, **kwargs))
        (forward, backward), (args, given, cotangent) = self._defined(), arguments
        residuals = given if part == "backward" else as_pair(self._name, forward(*args, **given))[1]
        pairs = zip(
            per_tensor(self._name, args, backward(residuals, cotangent)), leaves(args), strict=True
        )
        return [
            zeros_like(x._data) if ct is None else ct._data for ct, x in pairs if has_derivative(x)
        ]


class _ReadingValues:
    """Leaves its block quietly where that needs values which tracing or batching hides."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        hidden_by = error._hidden_by if isinstance(error, TracerError) else None
        if isinstance(hidden_by, Forward):
            raise higher_order_error(self._name, hidden_by.transform)
        return hidden_by is not None


def custom_op(f: F) -> CustomOp[F]:
    """Decorate a function that reads values, as with NumPy, SciPy or a Numba kernel.

    Its annotations are its shape rule, and are checked as by `checked`. Under `jit` it is one step,
    around which the rest still fuses, and `vmap` calls it for each member. It must be pure. Give it
    a derivative with `f.defvjp(forward, backward)`, as for `custom_vjp`.
    """
    need_plain_function("custom_op", f)
    return CustomOp(f)


def _flat(specs: Any) -> Iterator[Spec]:
    for item in [specs] if isinstance(specs, Spec) else specs:
        yield from [item] if isinstance(item, Spec) else _flat(item)


def _like(specs: Any) -> Any:
    """Tensors of these specs, which hold slots."""
    if isinstance(specs, Spec):
        return wrap(Slot(sizes(specs), NUMPY_DTYPES[specs.dtype]), specs)
    return tuple(map(_like, specs))


@dataclass(frozen=True, eq=False, repr=False)
class CustomCall(Opaque):
    """A part of a custom op, for arguments like these, as a graph file can name it."""

    op: str
    # "call", "backward", or "both" for the forward function and then the backward one.
    part: str
    arguments: Any
    owner: CustomOp[Any] | None

    def is_found_by_name(self) -> bool:
        return self.owner is None or self.owner is _OPS.get(self.op)


def _custom_call(
    op: str, part: str, arguments: Any, results: list[ResultType], owner: CustomOp[Any] | None
) -> CustomCall:
    def run(arrays: list[Value]) -> list[Value]:
        if (found := owner or _OPS.get(op)) is None:
            raise LookupError(
                f"the graph uses the custom op {op}, which is not defined. Import its module first"
            )
        return found._run(part, with_data(arguments, arrays))

    name = op.rpartition(".")[2] + ("" if part == "call" else ".backward")
    return CustomCall(
        name, types_of(arrays_of(arguments)), results, run, op, part, arguments, owner
    )


def saved_call(op: str, part: str, arguments: object, results: list[ResultType]) -> CustomCall:
    """The call that a file describes. Its op is looked up when it runs."""
    match part, arguments:
        case (
            ("call", (tuple(), dict()))
            | ("backward", (tuple(), _, _))
            | ("both", (tuple(), dict(), _))
        ):
            return _custom_call(op, part, arguments, results, None)
    raise ValueError("a custom op's part and arguments do not fit")
