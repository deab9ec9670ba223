"""Functions of several tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ops import contraction, functions, structure
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.structure import flattened, reshaped
from shapely_ad._shapes.arguments import find_axis
from shapely_ad._shapes.rules.contraction import BATCH, parse_einsum
from shapely_ad._tensor.checking import check, corrects_keywords, describe, position
from shapely_ad._tensor.storage import AnyTensor, AxisLike, Operand, data_of
from shapely_ad._tensor.tensor import wrap

# By this name alone the plugin tells an alias of `stack` from one of `concat`.
_NewAxis: TypeAlias = AxisLike
# And by this one, an alias of `logaddexp` from one of `maximum`.
_FloatOperand: TypeAlias = Operand


def where(mask: AnyTensor, a: Operand, b: Operand) -> AnyTensor:
    """`a` where the `Bool` mask is true, else `b`. All three broadcast.

    The branch that is not taken gets a zero gradient, even where its derivative is NaN.
    """
    spec = check("where", mask, a, b)
    return wrap(e.where(mask._data, data_of(a, spec), data_of(b, spec)), spec)


def _of_pairs(primitive: Primitive, a: Operand, b: Operand) -> AnyTensor:
    spec = check(primitive.name, a, b)
    return wrap(primitive(data_of(a, spec), data_of(b, spec)), spec)


def maximum(a: Operand, b: Operand) -> AnyTensor:
    """The greater of each pair. NaN propagates, and a tie shares the derivative equally."""
    return _of_pairs(e.maximum, a, b)


def minimum(a: Operand, b: Operand) -> AnyTensor:
    """The lesser of each pair. NaN propagates, and a tie shares the derivative equally."""
    return _of_pairs(e.minimum, a, b)


def atan2(y: Operand, x: Operand) -> AnyTensor:
    """The angle of each point `(x, y)`, from -pi to pi. Its derivative at the origin is 0."""
    return _of_pairs(functions.atan2, y, x)


def logaddexp(a: _FloatOperand, b: _FloatOperand) -> AnyTensor:
    """`log(exp(a) + exp(b))`, without overflow."""
    return _of_pairs(functions.logaddexp, a, b)


@corrects_keywords
def concat(tensors: Sequence[AnyTensor], axis: AxisLike = 0) -> AnyTensor:
    """Join tensors along an axis that they have. All their other axes must agree."""
    spec = check("concat", tensors, axis)
    along = position(tensors[0]._spec, axis)
    return wrap(structure.concat(*(x._data for x in tensors), axis=along), spec)


@corrects_keywords
def stack(tensors: Sequence[AnyTensor], axis: _NewAxis = 0) -> AnyTensor:
    """Join tensors of one shape along a new axis."""
    spec = check("stack", tensors, axis)
    along = find_axis(tensors[0]._spec.shape, describe(axis), extra=1)
    shape = tensors[0]._data.shape
    layers = (reshaped(x._data, (*shape[:along], 1, *shape[along:])) for x in tensors)
    return wrap(structure.concat(*layers, axis=along), spec)


def meld(tensors: Sequence[AnyTensor]) -> AnyTensor:
    """Flatten tensors of any shapes and join them into one vector. `unmeld` undoes it."""
    spec = check("meld", tensors)
    return wrap(structure.concat(*(flattened(x._data) for x in tensors), axis=0), spec)


def outer(a: AnyTensor, b: AnyTensor) -> AnyTensor:
    """Every product of an element of `a` and one of `b`, shaped `a.shape + b.shape`."""
    spec = check("outer", a, b)
    return wrap(e.multiply(reshaped(a._data, a._data.shape + (1,) * b.ndim), b._data), spec)


def einsum(spec: str, *tensors: AnyTensor) -> AnyTensor:
    """Multiply and sum by subscripts such as `"bij,bjk->bik"`, in an order that saves work.

    A letter has one size throughout. The axes under `...` broadcast.
    """
    result = check("einsum", spec, tensors)
    inputs, output = parse_einsum(spec, len(tensors))
    spans = [_ellipsis_span(letters, x.ndim) for letters, x in zip(inputs, tensors, strict=True)]
    start = max(output.find(BATCH), 0)
    stack = tuple(map(int, result.shape[start : start + max(b - a for a, b in spans)]))
    # Private-use characters label the axes of the ellipsis, as no letter can clash with them.
    labels = "".join(chr(0xE000 + axis) for axis in range(len(stack)))
    operands, spelled = [], []
    for letters, x, (a, b) in zip(inputs, tensors, spans, strict=True):
        data, shape = x._data, x._data.shape
        if BATCH in letters:
            # An axis that broadcasts is dropped. Stretched, it would be in the cotangent too.
            own = enumerate(shape[a:b], len(stack) - (b - a))
            axes = [axis for axis, size in own if size == stack[axis]]
            data = reshaped(data, (*shape[:a], *(stack[axis] for axis in axes), *shape[b:]))
            letters = letters.replace(BATCH, "".join(labels[axis] for axis in axes))
        operands.append(data)
        spelled.append(letters)
    return wrap(contraction.einsum(operands, spelled, output.replace(BATCH, labels)), result)


def _ellipsis_span(letters: str, rank: int) -> tuple[int, int]:
    before, _, after = letters.partition(BATCH)
    return len(before), rank - len(after)
