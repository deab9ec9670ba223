"""Arrays as users hold them, and views as ops leave them, behave as plain copies do."""

import numpy as np
import pytest

import shapely_ad as sa

from .support import assert_all_match, assert_matches, each_sample, results, takes_tensors


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


HELD = {
    "transposed": lambda x: x.T.copy().T,
    "strided": lambda x: np.stack([x, x], -1)[..., 0],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "read-only": read_only,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": unaligned,
}


def reversed_axes(x):
    return x.permute(*reversed(range(x.ndim)))


# `sa.tensor` makes a plain copy, so these are the layouts that reach the ops.
VIEWS = [
    lambda x: reversed_axes(sa.tensor(x.T)),
    lambda x: sa.tensor(np.stack([x, x], -1))[..., 1],
    lambda x: sa.tensor(np.flip(x)).flip(tuple(range(x.ndim))),
    lambda x: sa.tensor(x[None]).max(0),  # At rank 0, a NumPy scalar.
]


@each_sample(takes_tensors)
def test_views(sample):
    expected = results(sample)
    for view in VIEWS:
        views = {name: view(x) for name, x in sample.inputs.items()}
        assert_all_match(results(sample, **views), expected)


@each_sample(lambda op, s: takes_tensors(op, s) and any(x.ndim for x in s.inputs.values()))
def test_broadcast_views(sample):
    for name, x in sample.inputs.items():
        if x.ndim:
            view = sa.tensor(x[:1]).broadcast_to(x.shape)
            plain = sa.tensor(view.numpy())
            assert_all_match(results(sample, **{name: view}), results(sample, **{name: plain}))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, bool])
@pytest.mark.parametrize("shape", [(), (3, 4)])
@pytest.mark.parametrize("layout", HELD)
def test_arrays_as_users_hold_them(layout, shape, dtype):
    array = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    x = sa.tensor(HELD[layout](array))
    assert_matches(x, array)
    assert x.numpy().flags.c_contiguous and x.numpy().flags.aligned


def test_views_are_saved_as_their_values(tmp_path):
    array = np.arange(6.0).reshape(2, 3)
    views = [view(x) for view in VIEWS for x in (array, np.array(1.5))]
    views.append(sa.tensor(array[0]).broadcast_to((2, 3)))
    sa.save(tmp_path / "views.safetensors", views)
    assert_all_match(sa.load(tmp_path / "views.safetensors", like=views), views, tolerance=0)


def test_a_broadcast_array_is_copied():
    row = np.arange(3.0)
    x = sa.tensor(np.broadcast_to(row, (2, 3)))
    row[:] = 9
    assert x.tolist() == [[0, 1, 2]] * 2


def test_a_memory_map_is_copied(tmp_path):
    mapped = np.memmap(tmp_path / "values", np.float32, "w+", shape=(2,))
    x = sa.tensor(mapped)
    mapped[:] = 9
    assert type(x.numpy()) is np.ndarray
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize("make", [sa.tensor, sa.from_dlpack, lambda a: sa.tensor([a])[0]])
def test_changing_the_array_changes_neither_tensor_nor_gradient(make):
    array, places = np.array([1.0, 2.0]), np.array([1, 1])
    x, index = make(array), sa.indices(places, into=2)
    _, pullback = sa.vjp(lambda x: (x * x)[index], x)
    array[:], places[:] = 7, 0
    assert x.tolist() == [1, 2]
    assert pullback(sa.ones_like(x))[0].tolist() == [0, 8]


@each_sample(takes_tensors)
def test_no_op_changes_its_inputs(sample):
    tensors = {name: sa.tensor(x) for name, x in sample.inputs.items()}
    results(sample, **tensors)
    assert_all_match(tensors.values(), sample.inputs.values(), tolerance=0)
