"""Which hook gets which of Python's and NumPy's own functions, on sizes, scalars and arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from mypy.plugin import FunctionContext
from mypy.types import Type

from mypy_plugin._hooks import ndarrays, operations, scalars, sizes, sums
from mypy_plugin._hooks.comparisons import compare_shapes
from mypy_plugin._hooks.mapping import builtin_map
from mypy_plugin._reporting.guard import Hook
from mypy_plugin._solver.stages import iterate_stages, starred_stages
from mypy_plugin._types.arrays import NDARRAY
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import INT, TENSOR

_Table = dict[str, Callable[[Encoder, Any], Type]]


def _methods(owner: str, names: str) -> Iterable[str]:
    """On a type variable, mypy names a method as in "__mul__ of int"."""
    for name in names.split():
        yield f"{owner}.__{name}__"
        if owner.startswith("builtins."):
            yield f"__{name}__ of {owner.removeprefix('builtins.')}"


def _int(encode: Encoder, ctx: FunctionContext) -> Type:
    operations.call_builtin(encode, INT, ctx)
    return sizes.function(encode, ctx)


_FUNCTIONS: _Table = {
    "builtins.len": sizes.length,
    "builtins.map": builtin_map,
    "builtins.pow": scalars.power,
    "builtins.sum": sums.builtin_sum,
    "math.prod": sizes.fold,
    INT: _int,
    **dict.fromkeys(("<list>", "<tuple>"), starred_stages),
    **dict.fromkeys(("builtins.zip", "builtins.enumerate", "builtins.reversed"), iterate_stages),
    **dict.fromkeys(("builtins.min", "builtins.max", "math.ceil", "math.floor"), sizes.function),
}
_METHODS: _Table = {
    **dict.fromkeys(
        _methods(INT, "add radd sub rsub mul rmul floordiv rfloordiv mod rmod"), sizes.arithmetic
    ),
    **dict.fromkeys(_methods(INT, "neg"), sizes.negative),
    **dict.fromkeys(_methods(INT, "pow rpow"), scalars.power),
    **dict.fromkeys(_methods("builtins.float", "pow rpow"), scalars.power),
    **{f"{NDARRAY}.{n}": scalars.statistic for n in ("mean", "std", "var", "min", "max", "sum")},
    **dict.fromkeys(_methods("builtins.tuple", "eq ne"), compare_shapes),
    f"{TENSOR}.numpy": ndarrays.exported,
    f"{INT}.__pow__": scalars.int_power,
    **{f"numpy._typing._ufunc._UFunc_Nin{n}_Nout1.__call__": scalars.ufunc for n in (1, 2)},
    **{
        name: scalars.comparison
        for scalar in ("float64", "floating", "integer", "signedinteger")
        for name in _methods(f"numpy.{scalar}", "lt le gt ge")
    },
}
_ATTRIBUTES: _Table = {f"{TENSOR}.ndim": sizes.rank, f"{TENSOR}.shape": operations.shape_attribute}


class ValueHooks:
    def __init__(self, encode: Encoder) -> None:
        def bound(table: _Table) -> dict[str, Hook]:
            return {name: partial(hook, encode) for name, hook in table.items()}

        self._functions = bound(_FUNCTIONS)
        self._methods = bound(_METHODS)
        self._attributes = bound(_ATTRIBUTES)
        for name in scalars.NUMPY_FUNCTIONS:
            hook = partial(scalars.numpy_function, encode, name)
            self._functions[f"numpy._core.fromnumeric.{name}"] = hook
        for name in ndarrays.RESHAPING_FUNCTIONS:
            self._functions[name] = partial(ndarrays.reshaped, encode, name.rpartition(".")[2])
        for name in ndarrays.RESHAPING_METHODS:
            self._methods[f"{NDARRAY}.{name}"] = partial(ndarrays.reshaped, encode, name)
        for name in ("T", "mT"):
            hook = partial(ndarrays.transposed, encode, name)
            self._attributes[f"numpy._ArrayOrScalarCommon.{name}"] = hook

    def for_function(self, fullname: str) -> Hook | None:
        return self._functions.get(fullname)

    def for_method(self, fullname: str) -> Hook | None:
        return self._methods.get(fullname)

    def for_attribute(self, fullname: str) -> Hook | None:
        return self._attributes.get(fullname)
