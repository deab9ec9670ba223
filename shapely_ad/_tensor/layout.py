"""Methods that move, regroup or cut out elements. They give views where NumPy does."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Never, Self, TypeVarTuple, overload

import numpy as np

from shapely_ad._ir.placement import Placed
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import structure
from shapely_ad._ops.contraction import swapped
from shapely_ad._ops.indexing import picked, window
from shapely_ad._ops.reductions import cumsum, reduce_min
from shapely_ad._ops.searching import searchsorted
from shapely_ad._ops.structure import broadcast_to, permuted, reshaped, slice_along
from shapely_ad._shapes.arguments import unwrapped
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import Bounds, check, corrects_method_keywords, position, positions
from shapely_ad._tensor.storage import (
    AnyTensor,
    Axes,
    AxisLike,
    D,
    D_co,
    Scalar,
    ShapeLike,
    Storage,
    TensorOf,
    scalar_of,
    sizes,
)
from shapely_ad._tensor.subscripts import subscript, with_length
from shapely_ad._tensor.writing import At

if TYPE_CHECKING:
    from shapely_ad._tensor.tensor import Tensor

_Row = TypeVarTuple("_Row")
MYPY = False  # mypy alone takes this name to be true.


def _loose(arguments: tuple[Any, ...]) -> Sequence[Any]:
    """The arguments of `f(2, 3)`, also when it is written `f([2, 3])`."""
    return unwrapped(tuple(tuple(a) if isinstance(a, list) else a for a in arguments))


@functools.cache
def _swapping(rank: int, first: int, second: int) -> Sizes:
    return tuple({first: second, second: first}.get(axis, axis) for axis in range(rank))


def _lower(shape: Sizes, diagonal: int) -> Array:
    """Where the last two axes are on or below a diagonal, which may lie far outside them."""
    rows, columns = shape[-2:]
    return np.tri(rows, columns, max(-rows, min(diagonal, columns)), np.bool_)


def _repeated_positions(counts: Value) -> Value:
    """Each position, as often as its count says. An engine reports only the least and the total."""
    use = "repeat_interleave with a tensor of counts"
    is_placed = type(counts) is Placed and counts.shape[0] > 0
    seen = concrete(reduce_min(counts, axes=(0,)) if is_placed else counts, use)
    if (least := seen.min(initial=0)) < 0:
        raise ValueError(f"repeat_interleave: a count is {least}, but must not be negative")
    if not is_placed:
        return np.repeat(np.arange(len(seen)), seen)
    total = concrete(structure.reduce_sum(counts, axes=(0,)), use).item()
    return searchsorted(cumsum(counts, axis=0), np.arange(total, dtype=counts.dtype), right=True)


@corrects_method_keywords
class Layout(Storage[D_co]):
    __slots__ = ()

    def _regrouped(self, spec: Spec) -> AnyTensor:
        return self._of(reshaped(self._data, sizes(spec)), spec)

    def reshape(self, *dims: Any) -> TensorOf[D_co]:
        """The same elements in row-major order, in a new shape. One size may be -1."""
        return self._regrouped(check("Tensor.reshape", self, dims))

    def flatten(self, start: AxisLike = 0, end: AxisLike = -1) -> TensorOf[D_co]:
        """Merge the axes from `start` to `end`, both included."""
        return self._regrouped(check("Tensor.flatten", self, start, end))

    def squeeze(self, axis: Axes | None = None) -> TensorOf[D_co]:
        """Drop an axis, which must have size 1. With no axis, drop all that do."""
        return self._regrouped(check("Tensor.squeeze", self, axis))

    def unsqueeze(self, axis: AxisLike) -> TensorOf[D_co]:
        """Insert an axis of size 1, at this position of the result or before this named axis."""
        return self._regrouped(check("Tensor.unsqueeze", self, axis))

    def permute(self, *axes: Axes | Sequence[AxisLike]) -> TensorOf[D_co]:
        """Put the axes in the given order."""
        spec = check("Tensor.permute", self, axes)
        order = [position(self._spec, axis) for axis in _loose(axes)]
        return self._of(permuted(self._data, order), spec)

    def transpose(self, a: AxisLike, b: AxisLike) -> TensorOf[D_co]:
        """Swap two axes."""
        spec = check("Tensor.transpose", self, a, b)
        first, second, x = position(self._spec, a), position(self._spec, b), self._data
        if first != second:
            x = structure.permute.bind((x,), {"order": _swapping(len(spec.shape), first, second)})
        return self._of(x, spec)

    @property
    def T(self) -> TensorOf[D_co]:
        """The transpose of a tensor with two axes."""
        spec = check("Tensor.T", self)
        return self._of(swapped(self._data), spec)

    @property
    def mT(self) -> TensorOf[D_co]:
        """The tensor with its last two axes swapped."""
        spec = check("Tensor.mT", self)
        return self._of(swapped(self._data), spec)

    def broadcast_to(self, shape: ShapeLike) -> TensorOf[D_co]:
        """Stretch unnamed axes of size 1, and add leading ones, without a copy."""
        spec = check("Tensor.broadcast_to", self, shape)
        return self._of(broadcast_to(self._data, sizes(spec)), spec)

    def narrow(self, axis: AxisLike, start: int | AnyTensor, length: int) -> TensorOf[D_co]:
        """The `length` positions from `start` along an axis. Neither may be negative.

        `start` may be an integer scalar tensor, so that one trace serves every position.
        """
        spec = check("Tensor.narrow", self, axis, start, length)
        along = position(self._spec, axis)
        if isinstance(start, Storage):
            with Bounds("narrow", along, self, start):
                return self._of(window(self._data, along, start._data, int(length)), spec)
        return self._of(slice_along(self._data, along, int(start), int(length)), spec)

    def __getitem__(self, key: Any) -> TensorOf[D_co]:
        """Ints, slices, `None`, `...` and integer or `Bool` tensors, as in NumPy.

        Slices do not clamp: a bound beyond either end raises `IndexError`.
        """
        return subscript(self, key)

    @property
    def at(self) -> At[Self]:
        """`x.at[key].set(value)` and `.add(value)` give a copy with `x[key]` changed.

        `value` is a number, or a tensor that broadcasts to `x[key]`. Under donation, and in the
        carry of a `scan`, there is no copy.
        """
        return At(self)

    if MYPY:
        # Spelled out, since zip and enumerate read the signature and no hook is asked.
        # Only an open shape fits the first, for which mypy 2.0 could not solve the second.
        @overload
        def __iter__(self: Tensor[Never]) -> Iterator[AnyTensor]: ...  # type: ignore[misc]
        @overload
        def __iter__(self: Tensor[D, Any, *_Row]) -> Iterator[Tensor[D, *_Row]]: ...  # type: ignore[misc]
        @overload
        def __iter__(self) -> Iterator[TensorOf[D_co]]: ...
        def __iter__(self) -> Iterator[AnyTensor]: ...
    else:
        # Pyright would leave _Row unsolved for an open shape, and then refuse the rows anywhere.
        def __iter__(self) -> Iterator[TensorOf[D_co]]:
            return self._each_row()

    def _each_row(self) -> Iterator[AnyTensor]:
        spec = check("Tensor.__iter__", self)
        rows = (slice_along(self._data, 0, row, 1) for row in range(self._data.shape[0]))
        return (self._of(reshaped(row, sizes(spec)), spec) for row in rows)

    def flip(self, axis: Axes) -> Self:
        """Reverse the order along one axis or several."""
        spec, x = check("Tensor.flip", self, axis), self._data
        for along in positions(spec, axis):
            x = structure.flipped(x, along)
        return self._like(x, spec)

    def repeat(self, *counts: int | Sequence[int]) -> TensorOf[D_co]:
        """Tile the tensor, with one count for each axis."""
        spec = check("Tensor.repeat", self, counts)
        pairs = list(zip(map(int, _loose(counts)), self._data.shape, strict=True))
        spaced = reshaped(self._data, tuple(n for _, size in pairs for n in (1, size)))
        tiled = broadcast_to(spaced, tuple(itertools.chain(*pairs)))
        return self._of(reshaped(tiled, sizes(spec)), spec)

    def repeat_interleave(self, count: int | AnyTensor, axis: AxisLike) -> TensorOf[D_co]:
        """Repeat each position of an axis in place: `count` times, or by a vector of counts."""
        spec, x = check("Tensor.repeat_interleave", self, count, axis), self._data
        along = position(self._spec, axis)
        if isinstance(count, Storage):
            rows = _repeated_positions(count._data)
            return self._of(picked(x, along, rows), with_length(spec, rows.shape[0]))
        before, after = x.shape[: along + 1], x.shape[along + 1 :]
        copies = broadcast_to(reshaped(x, (*before, 1, *after)), (*before, int(count), *after))
        return self._of(reshaped(copies, sizes(spec)), spec)

    def roll(self, shift: int | Sequence[int], axis: Axes) -> Self:
        """Move the elements `shift` places along each axis. Those past the end come round."""
        spec, x = check("Tensor.roll", self, shift, axis), self._data
        axes = axis if isinstance(axis, tuple | list) else (axis,)
        shifts = shift if isinstance(shift, Sequence) else [shift] * len(axes)
        for along, places in zip(axes, shifts, strict=True):
            x = structure.rolled(x, position(spec, along), int(places))
        return self._like(x, spec)

    def diagonal(self) -> TensorOf[D_co]:
        """The main diagonal of the last two axes, as long as the shorter of them."""
        spec, x = check("Tensor.diagonal", self), self._data
        *leading, rows, columns = x.shape
        flat = reshaped(x, (*leading, rows * columns))
        return self._of(slice_along(flat, len(leading), 0, min(rows, columns), columns + 1), spec)

    def pad(
        self,
        widths: Sequence[Sequence[int]],
        value: Scalar = 0,
        mode: Literal["constant", "reflect", "edge"] = "constant",
    ) -> TensorOf[D_co]:
        """Surround with `value`. `widths` has a (before, after) pair for each axis.

        As in NumPy, `"edge"` repeats the outermost element, and `"reflect"` mirrors about it.
        """
        spec, x = check("Tensor.pad", self, widths, value, mode), self._data
        margins = [(int(before), int(after)) for before, after in widths]
        if mode == "constant":
            return self._of(structure.padded(x, margins, scalar_of(value, spec).item()), spec)
        if value != 0:
            raise ValueError(f"pad: mode {mode!r} copies the tensor's elements, and takes no value")
        for along, pair in enumerate(margins):
            if any(pair):
                x = picked(x, along, np.pad(np.arange(x.shape[along]), pair, mode))
        return self._of(x, spec)

    def tril(self, diagonal: int = 0) -> Self:
        """Zero what lies above a diagonal of the last two axes. Diagonal 1 is above the main."""
        spec, x = check("Tensor.tril", self, diagonal), self._data
        return self._like(e.where(_lower(x.shape, int(diagonal)), x, e.number(x, 0)), spec)

    def triu(self, diagonal: int = 0) -> Self:
        """Zero what lies below a diagonal of the last two axes. Diagonal 1 is above the main."""
        spec, x = check("Tensor.triu", self, diagonal), self._data
        return self._like(e.where(_lower(x.shape, int(diagonal) - 1), e.number(x, 0), x), spec)

    def _pieces(
        self, specs: Sequence[Spec], along: int, lengths: Sequence[int]
    ) -> tuple[AnyTensor, ...]:
        starts = itertools.accumulate(lengths, initial=0)
        return tuple(
            self._of(reshaped(slice_along(self._data, along, start, length), sizes(spec)), spec)
            for spec, start, length in zip(specs, starts, lengths, strict=False)
        )

    def _split(self, specs: Sequence[Spec], axis: AxisLike) -> tuple[AnyTensor, ...]:
        along = position(self._spec, axis)
        return self._pieces(specs, along, [sizes(spec)[along] for spec in specs])

    def split(self, sizes: Sequence[int], axis: AxisLike = 0) -> tuple[TensorOf[D_co], ...]:
        """Pieces of the given sizes, which must add up to the axis."""
        return self._split(check("Tensor.split", self, sizes, axis), axis)

    def chunk(self, n: int, axis: AxisLike = 0) -> tuple[TensorOf[D_co], ...]:
        """Exactly `n` pieces, as even as can be, the longer ones first."""
        return self._split(check("Tensor.chunk", self, n, axis), axis)

    def unmeld(self, shapes: Sequence[ShapeLike]) -> tuple[TensorOf[D_co], ...]:
        """Cut a vector into tensors of the given shapes: the inverse of `sa.meld`."""
        specs = check("Tensor.unmeld", self, shapes)
        return self._pieces(specs, 0, [math.prod(sizes(spec)) for spec in specs])
