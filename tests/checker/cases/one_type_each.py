# mypy: allow-redefinition=False
"""Where a variable keeps its first type, a finer type for a size must not get in the way."""

import math
from typing import NewType, assert_type

import numpy as np
from prelude import D, N, T

import shapely_ad as sa
from shapely_ad import F32, Index, Mul, Tensor

Rows = NewType("Rows", int)


def sizes(x: Tensor[F32, N, D], n: N, rows: Rows, i: int) -> None:
    left, area, debt, twice = len(x), n**2, -n, rows * 2
    left = area = debt = twice = i
    count = math.prod(x.shape)
    count += left + area + debt + twice
    size = len(x)
    copy = size
    copy -= 1
    table = {}
    table[len(x)] = len(x)
    table[3] = 2
    assert_type(sa.zeros((size,)), Tensor[F32, N])


def numbers(n: N, i: int) -> int:
    scale = 2**i
    scale *= 0.5
    root = np.sqrt(n)
    root = 2
    range(np.maximum(i, 1))
    return np.sum([i, int(root)])


def tensors(x: Tensor[F32, N, D], flat: Tensor[Index[Mul[N, D]], T]) -> None:
    rows = flat // x.shape[1]
    rows = rows + 1
    array = x.numpy()
    array = array.reshape(-1)
    arrays = [x.numpy()]
    arrays.append(x.T.numpy())
    y = sa.tensor(np.zeros((2, 3)))
    y = y.sum(0)
