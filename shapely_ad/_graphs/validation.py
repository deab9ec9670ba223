"""What each primitive requires of its operands and parameters.

Primitives and kernels trust their callers, as shape rules have run by then. A step from a file has
had no such check, so it gets one here. A primitive that is not listed cannot be in a file.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from shapely_ad._core.log import show_type
from shapely_ad._core.primitive import PRIMITIVES, Params, Sizes, Value
from shapely_ad._core.recording import Slot, Step
from shapely_ad._graphs.file_format import MAX_ELEMENTS
from shapely_ad._kernels.csr import check_pattern
from shapely_ad._primitives.structure import Bounds
from shapely_ad._tensor.storage import DTYPES

_Rule = TypeVar("_Rule", bound=Callable[..., bool])
_Padding: TypeAlias = int | None
DTYPE_NAMES = frozenset(dtype.name for dtype in DTYPES)
# NumPy's own limit. Under vmap and within ops, arrays have more axes than tensors may.
_MAX_AXES = 64
RULES: dict[str, tuple[Callable[..., bool], dict[str, Callable[[Any], bool]]]] = {}


def checked_shape(shape: object) -> Sizes:
    sizes: Sizes = _frozen(shape)
    if not _is_sizes(sizes):
        raise ValueError(f"a shape is not a list of at most {_MAX_AXES} sizes")
    if math.prod(filter(None, sizes)) > MAX_ELEMENTS:
        raise ValueError(f"the shape {sizes} is over the limit of {MAX_ELEMENTS:,} elements")
    return sizes


def checked_step(op: str, operands: Sequence[Value], settings: Params) -> Step:
    if op not in RULES:
        raise ValueError(f"the op {op[:50]!r} is unknown")
    (rule, kinds), params = RULES[op], {name: _frozen(value) for name, value in settings.items()}
    if params.keys() != kinds.keys() or not all(kinds[name](params[name]) for name in kinds):
        raise ValueError(f"{op} has the wrong parameters. It takes ({', '.join(kinds)})")
    try:
        inferred = rule(*operands, **params) and PRIMITIVES[op].infer(*operands, **params)
    except (TypeError, ValueError):  # The wrong number of operands, or they do not broadcast.
        inferred = False
    if not inferred:
        shown = ", ".join(map(show_type, operands[:8]))
        raise ValueError(f"{op} does not apply to ({shown}){f' with {params}' if params else ''}")
    return Step(Slot(checked_shape(inferred[0]), inferred[1]), PRIMITIVES[op], operands, params)


def _frozen(value: object, depth: int = 3) -> Any:
    if isinstance(value, list) and depth:
        return tuple(_frozen(item, depth - 1) for item in value)
    return value


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ELEMENTS


def _is_signed(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _is_sizes(value: object) -> bool:
    return type(value) is tuple and len(value) <= _MAX_AXES and all(map(_is_count, value))


def _is_bounds(value: object) -> bool:
    return (
        type(value) is tuple
        and len(value) <= _MAX_AXES
        and all(type(cut) is tuple and len(cut) == 3 and all(map(_is_signed, cut)) for cut in value)
    )


# A parameter's annotation says which of these it must pass.
_KINDS: dict[str, Callable[[Any], bool]] = {
    "int": _is_count,
    "Sizes": _is_sizes,
    "Bounds": _is_bounds,
    "tuple[Bounds, ...]": lambda value: type(value) is tuple and all(map(_is_bounds, value)),
    "_Padding": lambda value: value is None or _is_signed(value),
    "bool": lambda value: type(value) is bool,
    "float": lambda value: type(value) in (bool, float) or _is_signed(value),
    "str": lambda value: type(value) is str and value in DTYPE_NAMES,
}


def _rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        parameters = inspect.signature(rule).parameters.values()
        kinds = {p.name: _KINDS[p.annotation] for p in parameters if p.kind is p.KEYWORD_ONLY}
        RULES.update(dict.fromkeys(names.split(), (rule, kinds)))
        return rule

    return register


def _share(kinds: str, *operands: Value) -> bool:
    """Whether the operands have one dtype, which is of one of NumPy's `kinds`."""
    return len({x.dtype for x in operands}) == 1 and operands[0].dtype.kind in kinds


def _elementwise(count: int, kinds: str, names: str) -> None:
    _rule(names)(lambda *operands: len(operands) == count and _share(kinds, *operands))


_elementwise(1, "f", "sin cos tan atan exp log sqrt tanh sigmoid is_finite normal_cdf lgamma")
_elementwise(1, "fi", "negate sign abs relu")
_elementwise(1, "b", "not")
_elementwise(1, "fib", "stop_gradient by_rows")
_elementwise(2, "f", "divide scale")
_elementwise(2, "fi", "add subtract multiply power floor_divide remainder")
_elementwise(2, "b", "and or")
_elementwise(2, "fib", "maximum minimum equal not_equal less less_equal")


@_rule("where")
def _where(mask: Value, a: Value, b: Value) -> bool:
    return _share("b", mask) and _share("fib", a, b)


@_rule("convert")
def _convert(x: Value, *, dtype: str) -> bool:
    return True


@_rule("polygamma")
def _polygamma(x: Value, *, order: int) -> bool:
    return _share("f", x)


@_rule("gamma_quantile")
def _gamma_quantile(alpha: Value, probability: Value) -> bool:
    return bool(alpha.dtype == probability.dtype == np.float64)


@_rule("gamma_moment")
def _gamma_moment(alpha: Value, x: Value, *, powers: Sizes) -> bool:
    return _gamma_quantile(alpha, x) and len(powers) == 2


@_rule("reshape")
def _reshape(x: Value, *, shape: Sizes) -> bool:
    return bool(math.prod(x.shape) == math.prod(shape))


@_rule("permute")
def _permute(x: Value, *, order: Sizes) -> bool:
    return sorted(order) == list(range(x.ndim))


@_rule("broadcast")
def _broadcast(x: Value, *, shape: Sizes) -> bool:
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    return x.ndim <= len(shape) and all(old in (1, new) for old, new in pairs)


def _are_axes(x: Value, axes: Sizes) -> bool:
    return len(set(axes)) == len(axes) and all(axis < x.ndim for axis in axes)


@_rule("sum")
def _sum(x: Value, *, axes: Sizes) -> bool:
    return _share("fi", x) and _are_axes(x, axes)


@_rule("max min")
def _extreme(x: Value, *, axes: Sizes) -> bool:
    return _are_axes(x, axes) and all(x.shape[axis] for axis in axes)


@_rule("argmax")
def _argmax(x: Value, *, axis: int) -> bool:
    return _extreme(x, axes=(axis,))


@_rule("winner")
def _winner(scores: Value) -> bool:
    return scores.ndim > 0 and _extreme(scores, axes=(scores.ndim - 1,))


@_rule("argsort")
def _argsort(x: Value, *, axis: int, descending: bool) -> bool:
    return _are_axes(x, (axis,))


@_rule("cumsum")
def _cumsum(x: Value, *, axis: int) -> bool:
    return _sum(x, axes=(axis,))


def _lie_within(bounds: Bounds, shape: Sizes) -> bool:
    return len(bounds) == len(shape) and all(
        length == 0
        or (
            length > 0
            and step != 0
            and 0 <= start < size
            and 0 <= start + (length - 1) * step < size
        )
        for (start, length, step), size in zip(bounds, shape, strict=True)
    )


@_rule("cut")
def _cut(x: Value, *, bounds: Bounds) -> bool:
    return _lie_within(bounds, x.shape)


@_rule("embed")
def _embed(x: Value, *, bounds: Bounds, shape: Sizes, fill: float) -> bool:
    holds_fill = x.dtype.kind != "i" or np.iinfo(x.dtype).min <= fill <= np.iinfo(x.dtype).max
    return holds_fill and _lie_within(bounds, shape) and x.shape == tuple(b[1] for b in bounds)


@_rule("add_slices")
def _add_slices(x: Value, *parts: Value, bounds: tuple[Bounds, ...]) -> bool:
    pairs = zip(parts, bounds, strict=True)
    fit = all(_embed(part, bounds=place, shape=x.shape, fill=0) for part, place in pairs)
    return fit and _share("f", x, *parts)


@_rule("concat")
def _concat(*parts: Value, axis: int) -> bool:
    others = {x.shape[:axis] + x.shape[axis + 1 :] for x in parts}
    return _share("fib", *parts) and len(others) == 1 and all(axis < x.ndim for x in parts)


@_rule("matmul")
def _matmul(a: Value, b: Value) -> bool:
    return _share("fi", a, b) and min(a.ndim, b.ndim) >= 2 and a.shape[-1] == b.shape[-2]


@_rule("index_select")
def _index_select(
    x: Value, index: Value, *, axis: int, batch_dims: int, padding_index: _Padding
) -> bool:
    is_paired = batch_dims <= axis < x.ndim and index.shape[:batch_dims] == x.shape[:batch_dims]
    return _share("i", index) and is_paired


@_rule("index_put")
def _index_put(x: Value, index: Value, source: Value, *, axis: int, batch_dims: int) -> bool:
    return (
        _index_select(x, index, axis=axis, batch_dims=batch_dims, padding_index=None)
        and _share("fib", x, source)
        and source.shape == x.shape[:axis] + index.shape[batch_dims:] + x.shape[axis + 1 :]
    )


@_rule("index_max")
def _index_max(x: Value, index: Value, source: Value, *, axis: int, batch_dims: int) -> bool:
    return _share("fi", x) and _index_put(x, index, source, axis=axis, batch_dims=batch_dims)


@_rule("index_add")
def _index_add(
    x: Value, index: Value, source: Value, *, axis: int, batch_dims: int, padding_index: _Padding
) -> bool:
    return _index_max(x, index, source, axis=axis, batch_dims=batch_dims)


@_rule("gather")
def _gather(x: Value, index: Value, *, axis: int) -> bool:
    return (
        _share("i", index)
        and axis < index.ndim <= x.ndim
        and all(size == x.shape[place] for place, size in enumerate(index.shape) if place != axis)
    )


@_rule("scatter_add")
def _scatter_add(x: Value, index: Value, source: Value, *, axis: int) -> bool:
    fits = source.shape == index.shape + x.shape[index.ndim :]
    return _gather(x, index, axis=axis) and _share("fi", x, source) and fits


@_rule("in_range")
def _in_range(index: Value, *, size: int, padding_index: _Padding) -> bool:
    return _share("i", index)


@_rule("last_writes")
def _last_writes(index: Value, *, size: int) -> bool:
    return _share("i", index)


@_rule("group_numbers")
def _group_numbers(keys: Value) -> bool:
    return bool(keys.dtype == np.int64 and keys.ndim > 0)


def _fits_pattern(a: Value, b: Value, starts: Value, columns: Value, size: int) -> bool:
    """Kernels trust a pattern, so it must be a constant, whose values can be checked here."""
    if any(isinstance(x, Slot) or x.ndim != 1 for x in (starts, columns)):
        return False
    if not (_share("fi", a, b) and _share("i", starts, columns) and a.shape[:1] == b.shape[:1]):
        return False
    check_pattern(starts, columns, size)
    return True


@_rule("csr_matmul")
def _csr_matmul(values: Value, x: Value, starts: Value, columns: Value) -> bool:
    fits = x.ndim == 3 and values.shape[1:] == columns.shape
    return fits and _fits_pattern(values, x, starts, columns, x.shape[1])


@_rule("csr_matmul_transposed")
def _csr_transposed(values: Value, y: Value, starts: Value, columns: Value, *, size: int) -> bool:
    fits = y.ndim == 3 and values.shape[1:] == columns.shape and starts.shape == (y.shape[1] + 1,)
    return fits and _fits_pattern(values, y, starts, columns, size)


@_rule("csr_sample")
def _csr_sample(y: Value, x: Value, starts: Value, columns: Value) -> bool:
    fits = x.ndim == y.ndim == 3 and x.shape[2] == y.shape[2] and starts.shape == (y.shape[1] + 1,)
    return fits and _fits_pattern(y, x, starts, columns, x.shape[1])


@_rule("flat_positions")
def _flat_positions(coords: Value, *, sizes: Sizes) -> bool:
    return _share("i", coords) and coords.shape[-1:] == (len(checked_shape(sizes)),)


@_rule("random_bits")
def _random_bits(keys: Value, *, shape: Sizes, stream: int) -> bool:
    return bool(keys.dtype == np.int64 and keys.shape[-1:] == (2,))


@_rule("random_normal")
def _random_normal(keys: Value, *, shape: Sizes, dtype: str) -> bool:
    return _random_bits(keys, shape=shape, stream=0) and np.dtype(dtype).kind == "f"


@_rule("unit_interval")
def _unit_interval(random: Value, *, dtype: str) -> bool:
    return bool(random.dtype == np.int64 and np.dtype(dtype).kind == "f")


def _is_pair(sizes: Sizes) -> bool:
    return len(sizes) == 2 and all(sizes)


@_rule("windows")
def _windows(x: Value, *, window: Sizes, stride: Sizes) -> bool:
    return x.ndim >= 3 and _is_pair(window) and _is_pair(stride)


@_rule("overlap_add")
def _overlap_add(x: Value, *, size: Sizes, stride: Sizes) -> bool:
    if not (_share("fi", x) and x.ndim >= 5 and len(size) == 2 and _is_pair(stride)):
        return False
    sides = zip(size, x.shape[-5:-3], x.shape[-3:-1], stride, strict=True)
    return all(count == max((n - window) // step + 1, 0) for n, count, window, step in sides)
