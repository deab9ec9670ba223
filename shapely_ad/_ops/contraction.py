"""The matrix product, and the contractions that reduce to it."""

from __future__ import annotations

import functools
import math
import string
import sys
from collections.abc import Sequence

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, share_dtype
from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Derivative, NumpyDType, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.structure import (
    aligned,
    constant,
    is_bilinear,
    moved,
    permuted,
    reduce_sum,
    reshaped,
    slice_along,
    summed_to,
)

# Trying every order takes time that grows as the factorial.
_FEW_TERMS = 5


def _infer(a: Value, b: Value) -> tuple[Sizes, NumpyDType]:
    stacks = a.shape[:-2], b.shape[:-2]
    stack = stacks[0] if stacks[0] == stacks[1] else np.broadcast_shapes(*stacks)
    return (*stack, a.shape[-2], b.shape[-1]), a.dtype


def _accepts(a: Value, b: Value) -> bool:
    return share_dtype(NUMBERS, a, b) and min(a.ndim, b.ndim) >= 2 and a.shape[-1] == b.shape[-2]


def _jvp(tangents: Sequence[Derivative], out: Value, a: Value, b: Value) -> Derivative:
    da, db = tangents
    return e.sum_of(None if da is None else matmul(da, b), None if db is None else matmul(a, db))


def _transpose(position: int, ct: Value, a: Value, b: Value) -> Value:
    if position == 0:
        return summed_product(ct, swapped(b), a.shape)
    return summed_product(swapped(a), ct, b.shape)


def summed_product(a: Value, b: Value, shape: Sizes) -> Value:
    """`a @ b`, summed over the axes of the stack that `shape` lacks."""
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    rank = max(a.ndim, b.ndim)
    if rank == 2 or rows * columns <= depth * (rows + columns):
        return summed_to(matmul(a, b), shape)
    # The stack of products would outgrow its factors, so the sum joins that of the product.
    a, b = (reshaped(x, (1,) * (rank - x.ndim) + x.shape) for x in (a, b))
    stack = ((1,) * (rank - len(shape)) + shape)[:-2]
    summed = [axis for axis, size in enumerate(stack) if size == 1]
    kept = [axis for axis, size in enumerate(stack) if size != 1]
    length = depth * math.prod(a.shape[axis] for axis in summed)

    def folded(x: Value) -> Value:
        x = permuted(x, [*kept, *summed, rank - 2, rank - 1])
        return reshaped(x, (*x.shape[: len(kept)], length, x.shape[-1]))

    return reshaped(matmul(swapped(folded(swapped(a))), folded(b)), shape)


def _batch(batched: Sequence[bool], a: Value, b: Value) -> Value:
    if b.ndim == 2:
        return dot(a, b)
    a, b = aligned(batched, (a, b))
    if not batched[0] and b.shape[-1] == 1 and math.prod(a.shape[:-2] + b.shape[1:-2]) == 1:
        # One product with all the vectors reads the matrix once.
        matrix, vectors = reshaped(a, a.shape[-2:]), reshaped(b, b.shape[:-1])
        return reshaped(dot(vectors, swapped(matrix)), _infer(a, b)[0])
    return matmul(a, b)


matmul: Primitive = Primitive(
    "matmul",
    np.matmul,
    accepts=_accepts,
    takes_halves=True,
    check=never_raises,
    is_linear=is_bilinear,
    infer=_infer,
    jvp=_jvp,
    transpose=_transpose,
    batch=_batch,
)
"""For operands of two axes or more."""


def swapped(x: Value) -> Value:
    return moved(x, x.ndim - 1, x.ndim - 2)


def dot(a: Value, b: Value) -> Value:
    """`a @ b` as in NumPy, for vectors too."""
    if b.ndim > 2:
        if a.ndim > 1:
            return matmul(a, b)
        return reshaped(matmul(reshaped(a, (1, *a.shape)), b), b.shape[:-2] + b.shape[-1:])
    # One large product beats a stack of small ones, in the backward pass above all.
    rows = reshaped(a, (math.prod(a.shape[:-1]), a.shape[-1]))
    columns = reshaped(b, (b.shape[0], math.prod(b.shape[1:])))
    return reshaped(matmul(rows, columns), a.shape[:-1] + b.shape[1:])


def einsum(operands: Sequence[Value], inputs: Sequence[str], output: str) -> Value:
    """Contract a pair at a time. Each axis has a letter, and each letter one size."""
    terms = list(map(_diagonals, operands, inputs))
    for chosen in _order(tuple((x.shape, letters) for x, letters in terms), output):
        first, *others = (terms[at] for at in chosen)
        terms = [term for at, term in enumerate(terms) if at not in chosen]
        while others:
            second = others.pop(0)
            needed = output + "".join(letters for _, letters in (*terms, *others))
            first = _contract(*first, *second, needed)
        terms.append(first)
    ((x, letters),) = terms
    x, letters = _sum_unneeded(x, letters, output)
    return permuted(x, [letters.index(letter) for letter in output])


@functools.lru_cache(maxsize=1024)
def _order(terms: tuple[tuple[Sizes, str], ...], output: str) -> list[list[int]]:
    """Which terms to join in turn, for the least work. Each product goes to the end of the list."""
    labels = dict.fromkeys("".join(letters for _, letters in terms))
    if len(terms) < 3 or len(labels) > len(string.ascii_letters):
        return [list(range(len(terms)))]
    for_numpy = str.maketrans(dict(zip(labels, string.ascii_letters, strict=False)))
    equation = f"{','.join(letters for _, letters in terms)}->{output}".translate(for_numpy)
    blanks = [constant(shape, np.dtype(np.bool_)) for shape, _ in terms]
    search = "optimal" if len(terms) <= _FEW_TERMS else "greedy"
    path, _ = np.einsum_path(equation, *blanks, optimize=(search, sys.maxsize))
    return [sorted(chosen) for chosen in path[1:]]


def _diagonals(x: Value, letters: str) -> tuple[Value, str]:
    """Keep the diagonal of each pair of axes that share a letter."""
    for first, letter in enumerate(letters):
        second = letters.find(letter, first + 1)
        if second >= 0:
            rest = [axis for axis in range(x.ndim) if axis not in (first, second)]
            size = x.shape[first]
            x = permuted(x, [*rest, first, second])
            x = slice_along(reshaped(x, (*x.shape[:-2], size * size)), len(rest), 0, size, size + 1)
            return _diagonals(x, "".join(letters[axis] for axis in rest) + letter)
    return x, letters


def _sum_unneeded(x: Value, letters: str, needed: str) -> tuple[Value, str]:
    axes = tuple(axis for axis, letter in enumerate(letters) if letter not in needed)
    return reduce_sum(x, axes=axes) if axes else x, "".join(c for c in letters if c in needed)


def _contract(a: Value, left: str, b: Value, right: str, needed: str) -> tuple[Value, str]:
    a, left = _sum_unneeded(a, left, right + needed)
    b, right = _sum_unneeded(b, right, left + needed)
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    stack = [letter for letter in left if letter in right and letter in needed]
    inner = [letter for letter in left if letter in right and letter not in needed]
    rows = [letter for letter in left if letter not in right]
    columns = [letter for letter in right if letter not in left]

    def grouped(x: Value, letters: str, *groups: list[str]) -> Value:
        x = permuted(x, [letters.index(letter) for group in groups for letter in group])
        return reshaped(x, tuple(math.prod(sizes[c] for c in group) for group in groups))

    pair = grouped(a, left, stack, rows, inner), grouped(b, right, stack, inner, columns)
    out = matmul(*pair) if inner else e.multiply(*pair)
    letters = "".join(stack + rows + columns)
    return reshaped(out, tuple(sizes[letter] for letter in letters)), letters
