import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from tests.native.support import (
    as_it_lies,
    assert_close,
    assert_kernels_agree,
    fenced_copy,
    normal,
    on_kernels,
    on_numpy,
)


def index(high, *shape, dtype=np.int64):
    values = np.random.default_rng([high, *shape]).integers(0, high, shape, dtype)
    values.flat[0], values.flat[-1] = 0, high - 1
    return as_it_lies(fenced_copy(values))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_points(dtype):
    i, j, k = (index(size, 3, 3001, dtype=dtype) for size in (5, 7, 9))
    assert_kernels_agree(lambda x: x[i, j], normal(5, 7))
    assert_kernels_agree(lambda x: x[i, None, j, k], normal(5, 7, 9))
    assert_kernels_agree(lambda x: x[i, j], normal(7, 5).T)
    assert_kernels_agree(lambda x: x[k], normal(9, 1))


@pytest.mark.parametrize("width", [1, 3, 16])
@pytest.mark.parametrize(("size", "count"), [(7, 1031), (300, 1300), (900, 600)])
@pytest.mark.parametrize("method", ["index_add", "index_max", "index_min"])
def test_many_narrow_rows_into_a_small_table(method, size, count, width):
    rows, source = index(size, count), normal(count, width)
    source[5], source[17, 0], source[99] = np.inf, np.nan, -np.inf
    assert_kernels_agree(lambda x, y: getattr(x, method)(rows, y), normal(size, width), source)


@pytest.mark.parametrize("width", [1, 64, 83])
@pytest.mark.parametrize("dtype", [sa.F32, sa.BF16])
def test_bags(width, dtype):
    table, offsets = sa.tensor(normal(50, width)).astype(dtype), sa.tensor([0, 0, 1, 33, 290, 300])
    with on_numpy():
        expected = nn.embedding_bag(table.astype(sa.F64), index(50, 300), offsets)
    with on_kernels():
        got = nn.embedding_bag(as_it_lies(fenced_copy(table.numpy())), index(50, 300), offsets)
    assert_close(got.astype(sa.F64).numpy(), expected.numpy(), 1e-6 if dtype is sa.F32 else 2**-8)


@pytest.mark.parametrize("shape", [(7, 1, 1), (9, 50, 1), (2, 40, 300)])
def test_running_sums(shape):
    assert_kernels_agree(lambda x: x.cumsum(1), normal(*shape))


@pytest.mark.parametrize("bad", [-1, 7, 2**62])
@pytest.mark.parametrize("transform", [lambda f: f, sa.jit])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, good, bad: x[good, bad],
        lambda x, good, bad: x[0][bad],
        lambda x, good, bad: x[0].index_add(bad, good.astype(sa.F32)),
        lambda x, good, bad: nn.embedding_bag(x.T + 0, bad, good[:1]),
    ],
)
def test_a_bad_index_is_named_as_it_is_for_small_tensors(f, transform, bad):
    operands = sa.tensor(normal(5, 7)), index(5, 9001), index(7, 9001).at[8888].set(bad)
    with on_numpy(), pytest.raises(IndexError) as expected:
        f(*operands)
    with pytest.raises(IndexError) as got:
        transform(f)(*operands)
    assert str(got.value) == str(expected.value)
