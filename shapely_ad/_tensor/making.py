"""Functions that make tensors."""

from __future__ import annotations

import math
from typing import Any, TypeVarTuple

import numpy as np

from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.placement import PLACES, beside
from shapely_ad._ir.values import Array
from shapely_ad._ops.elementwise import converted, equal
from shapely_ad._ops.indexing import in_range
from shapely_ad._ops.structure import constant, reshaped
from shapely_ad._shapes.arguments import MAX_ELEMENTS
from shapely_ad._shapes.dtypes import F32, I64, DType, Float, Index
from shapely_ad._shapes.habits import type_name
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import Bounds, check, corrects_keywords
from shapely_ad._tensor.combining import stack
from shapely_ad._tensor.foreign import is_extension, readable
from shapely_ad._tensor.ingest import leaf_types, owned_copy
from shapely_ad._tensor.storage import AnyTensor, D, Scalar, ShapeLike, TensorOf, scalar_of, sizes
from shapely_ad._tensor.tensor import Tensor, named, wrap

_Dims = TypeVarTuple("_Dims")


def tensor(data: object, dtype: type[DType] | None = None) -> AnyTensor:
    """A copy of a number, nested lists or an array.

    Python floats give `F32` and Python ints `I64`. Arrays keep their dtype, except that float16,
    bfloat16 and float8 widen to `F32`, and integers other than int32 to `I64`. For 16 bits, pass
    `dtype`.
    """
    leaves = leaf_types(data)
    if any(issubclass(kind, Tensor) for kind in leaves):
        whole = stack([tensor(x, dtype) for x in data]) if isinstance(data, list | tuple) else data
        assert isinstance(whole, Tensor)
        return whole.astype(whole.dtype if dtype is None else dtype)
    target = None if dtype is None else NUMPY_DTYPES[check("tensor", 0, dtype).dtype]
    array = owned_copy(data, leaves, target)
    return named(array, array.shape)


def from_dlpack(source: object) -> AnyTensor:
    """A copy of another library's CPU array, such as a PyTorch tensor, widened as by `tensor`."""
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"from_dlpack: {type(source).__name__} has no __dlpack__. Use sa.tensor")
    if is_extension(getattr(source, "dtype", None)):  # NumPy does not take these through DLPack.
        return tensor(source)
    producer = readable(source)
    try:
        array = np.from_dlpack(producer)
    except RuntimeError as error:
        raise BufferError(
            f"from_dlpack: NumPy cannot read this {type_name(source)} ({error}). Move it to the "
            "CPU, and convert it to float32 if it is narrower"
        ) from error
    return tensor(array)


@corrects_keywords
def indices(data: object, into: int, padding_index: int | None = None) -> TensorOf[Index[Any]]:
    """Positions along an axis of size `into`, as an `Index` tensor. The range is checked here.

    Entries equal to `padding_index` are allowed too, for `index_select` and `index_add`.
    """
    values = tensor(data)
    spec = check("indices", values, into, padding_index)
    padding = None if padding_index is None else int(padding_index)
    whole = values if values.numel() else values.astype(I64)
    with Bounds("indices", "an axis", values):
        return wrap(in_range(whole._data, size=int(into), padding_index=padding), spec)


def _filled(spec: Spec, value: Scalar) -> AnyTensor:
    element = scalar_of(value, spec)
    return wrap(constant(sizes(spec), element.dtype, element), spec)


def _filled_like(x: AnyTensor, spec: Spec, value: Scalar) -> AnyTensor:
    filled = _filled(spec, value)
    return wrap(beside(filled._data, x._data), spec) if PLACES else filled


def zeros(shape: ShapeLike, dtype: type[DType] = F32) -> AnyTensor:
    """A tensor of zeros."""
    return _filled(check("zeros", shape, dtype), 0)


def ones(shape: ShapeLike, dtype: type[DType] = F32) -> AnyTensor:
    """A tensor of ones."""
    return _filled(check("ones", shape, dtype), 1)


def full(shape: ShapeLike, value: Scalar, dtype: type[DType] | None = None) -> AnyTensor:
    """A tensor with one value throughout. The dtype defaults as in `sa.tensor`."""
    return _filled(check("full", shape, value, dtype), value)


def zeros_like(x: Tensor[D, *_Dims]) -> Tensor[D, *_Dims]:
    """Zeros with the dtype, shape and axis names of `x`."""
    return _filled_like(x, check("zeros_like", x), 0)


def ones_like(x: Tensor[D, *_Dims]) -> Tensor[D, *_Dims]:
    """Ones with the dtype, shape and axis names of `x`."""
    return _filled_like(x, check("ones_like", x), 1)


def full_like(x: Tensor[D, *_Dims], value: Scalar) -> Tensor[D, *_Dims]:
    """One value throughout, with the dtype, shape and axis names of `x`."""
    return _filled_like(x, check("full_like", x, value), value)


def eye(n: int, dtype: type[DType] = F32) -> AnyTensor:
    """The `n` by `n` identity matrix."""
    spec = check("eye", n, dtype)
    return wrap(np.eye(int(n), dtype=NUMPY_DTYPES[spec.dtype]), spec)


def arange(
    start: float | None = None,
    stop: float | None = None,
    step: float = 1,
    dtype: type[DType] | None = None,
    *,
    n: int | None = None,
) -> AnyTensor:
    """The numbers from `start`, up to but not including `stop`. Ints give `I64` and floats `F32`.

    `arange(n)` is the positions `0..n-1`, as an `Index` into an axis of size `n`.
    """
    spec = check("arange", start, stop, step, dtype, n)
    first = 0 if start is None or stop is None else start
    last = stop if stop is not None else n if start is None else start
    assert last is not None
    if all(isinstance(x, int | np.integer) for x in (first, last, step)):
        values, shape = _whole_numbers(range(int(first), int(last), int(step))), spec.shape
    else:
        values = _fractions(*(_finite("arange", x) for x in (first, last, step)))
        shape = values.shape
    return named(converted(values, NUMPY_DTYPES[spec.dtype]), shape)


def _whole_numbers(span: range) -> Array:
    if span and not all(-(2**63) <= x < 2**63 for x in (span[0], span[-1], span.step)):
        raise OverflowError(f"arange: {span} does not fit I64")
    # NumPy counts in floats, which miss an element of a range with large bounds.
    counts = np.arange(len(span), dtype=np.int64)
    return counts * span.step + span.start if span and span != range(len(span)) else counts


def _fractions(start: float, stop: float, step: float) -> Array:
    if not step or (stop - start) / step < 0:
        raise ValueError(f"arange: steps of {step} do not lead from {start} to {stop}")
    if (stop - start) / step >= MAX_ELEMENTS:
        raise ValueError(f"arange: steps of {step} from {start} to {stop} are too many to hold")
    return np.arange(start, stop, step)


def _finite(op: str, bound: Scalar) -> float:
    if not math.isfinite(bound):
        raise ValueError(f"{op}: the range must be finite, but has {bound}")
    return float(bound)


def linspace(start: Scalar, stop: Scalar, n: int, dtype: type[Float] = F32) -> AnyTensor:
    """`n` evenly spaced numbers, from `start` to `stop` and including both."""
    spec = check("linspace", start, stop, n, dtype)
    values = np.linspace(_finite("linspace", start), _finite("linspace", stop), int(n))
    return wrap(converted(values, NUMPY_DTYPES[spec.dtype]), spec)


def one_hot(index: AnyTensor, n: int, dtype: type[DType] = F32) -> AnyTensor:
    """A new last axis of size `n`, which is 1 at each index and 0 elsewhere."""
    spec = check("one_hot", index, n, dtype)
    with Bounds("one_hot", "the new axis", index):
        places = in_range(index._data, size=int(n), padding_index=None)
    hits = equal(reshaped(places, (*places.shape, 1)), np.arange(int(n), dtype=np.int64))
    return wrap(converted(hits, NUMPY_DTYPES[spec.dtype]), spec)
