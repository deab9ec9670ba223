"""Subscripts with several tensors, `narrow` from a tensor, and writes through `at`."""

import random

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._engines.cpu.kernels import updating

from .support import assert_matches


class Row(sa.Axis): ...


def random_key(rng, numbers, shape):
    """Any mix of items, with indices that broadcast and repeat."""
    shared, items, axis = [rng.randint(0, 3) for _ in range(rng.randint(0, 2))], [], 0
    while axis < len(shape) and rng.random() < 0.9:
        size, kind = shape[axis], rng.choice("iiissnm0.")
        if kind == "i" and size:
            own = [rng.choice((n, n, 1)) for n in shared[rng.randint(0, len(shared)) :]]
            items.append(np.asarray(numbers.integers(size, size=own)))
        elif kind == "0" and size:
            items.append(rng.randrange(-size, size))
        elif kind == "n":
            items.append(None)
            continue
        elif kind == "m":
            covered = shape[axis : axis + rng.randint(0, 2)]
            items.append(np.asarray(numbers.random(covered) < 0.5))
            axis += len(covered) - 1
        elif kind == "." and not any(item is ... for item in items):
            return (*items, ..., *(np.asarray(0) for n in shape[axis + 1 :][-1:] if n))
        else:
            items.append(slice(rng.choice((None, size // 2)), None, rng.choice((None, 2))))
            items[-1] = rng.choice((items[-1], slice(None, None, -1)))
        axis += 1
    return tuple(items)


def test_any_key_reads_and_writes_as_in_numpy():
    rng, numbers, compared = random.Random(0), np.random.default_rng(0), 0
    for _ in range(800):
        array = numbers.random([rng.randint(0, 4) for _ in range(rng.randint(0, 4))])
        key, x = random_key(rng, numbers, array.shape), sa.tensor(array)
        ours = tuple(sa.tensor(item) if isinstance(item, np.ndarray) else item for item in key)
        try:
            expected = array[key]
        except IndexError:
            with pytest.raises((sa.ShapeError, TypeError), match=r"broadcast together|reorder"):
                x[ours]
            continue
        try:
            assert_matches(x[ours], expected)
        except TypeError as error:
            assert "reorder the axes" in str(error)
            continue
        value = numbers.random(expected.shape[rng.choice((0, 0, 1)) :])
        written, added = array.copy(), array.copy()
        places = np.arange(array.size).reshape(array.shape)[key].ravel()
        for place, new in zip(places, np.broadcast_to(value, expected.shape).flat, strict=True):
            written.flat[place] = new
            added.flat[place] += new
        assert_matches(x.at[ours].set(sa.tensor(value)), written)
        assert_matches(x.at[ours].add(sa.tensor(value)), added)
        assert_matches(x, array)
        compared += 1
    assert compared > 700


def test_the_last_write_alone_gets_a_gradient():
    def total(xs):
        return xs[0].at[sa.tensor([1, 0, 1])].set(xs[1]).sum()

    table, values = sa.grad(total)((sa.ones(3), sa.ones(3)))
    assert (table.tolist(), values.tolist()) == ([0, 0, 1], [0, 1, 1])


def test_names_are_kept_and_checked():
    x, i = sa.zeros((Row(3), 2, 4)), sa.arange(Row(2))
    assert repr(x.at[0].set(1).shape) == repr(x.shape)
    assert repr(x[:, i, i].shape) == "(Row(3), Row(2))"
    with pytest.raises(sa.ShapeError, match="axis -1 is Row and cannot become 4"):
        x.at[0].set(sa.ones((Row(1),)))


BAD_INDICES = {
    "x[:, one, n]": 4,
    "x[n, :, one]": 2,
    "x.at[:, n].set(0)": 3,
    "x.at[one, :, n].add(1)": 4,
    "x.narrow(2, n, 1)": 4,
}


@pytest.mark.parametrize("expression", BAD_INDICES)
@pytest.mark.parametrize("transform", [lambda f: f, sa.jit])
def test_each_index_is_checked_against_its_own_axis(expression, transform):
    size = BAD_INDICES[expression]
    f = transform(lambda x, n: eval(expression, {"x": x, "n": n, "one": sa.tensor([1])}))
    for bad in (-1, size):
        with pytest.raises(IndexError, match=f"index {bad} is out of range .* of size {size}"):
            f(sa.ones((2, 3, 4)), sa.tensor(bad))


@pytest.mark.parametrize(
    ("expression", "kind", "words"),
    [
        ("x[x[:, :, 0] > 0, i[0] + 4]", IndexError, "axis 2, of size 4"),
        ("x[i, sa.arange(3)]", sa.ShapeError, "indices must broadcast together"),
        ("x[None, 0, :, i]", TypeError, "reorder the axes"),
        ("x.narrow(2, i[0] + 3, 2)", IndexError, "index 4 is out of range for axis 2"),
        ("x.narrow(2, i[0] + 5, 0)", IndexError, "index 5 is out of range"),
        ("x.narrow(2, i, 2)", sa.ShapeError, "start has 1 axis"),
        ("x.narrow(2, x.sum(), 2)", sa.DTypeError, "start must have an integer dtype"),
        ("x.at[:, :4]", IndexError, "do not clamp"),
        ("x.at[0].set(sa.ones(3))", sa.ShapeError, r"value, \(3,\), must broadcast"),
        ("x.at[x > 0].set(sa.ones(3))", sa.ShapeError, r"the selection, \(24,\)"),
        ("x.at[0].set(i[0])", sa.DTypeError, "never promote"),
        ("i.at[0].set(0.5)", sa.DTypeError, "Python float"),
        ("(x > 0).at[0].add(True)", sa.DTypeError, "number dtype"),
        ("sa.jit(lambda x: x.at[x > 0].set(x.flatten()))(x)", sa.TracerError, "mask"),
        ("x.__setitem__(0, 1)", TypeError, r"x\.at\[key\]\.set"),
        ("x.at.__setitem__(0, 1)", TypeError, r"x\.at\[key\]\.set"),
    ],
)
def test_message(expression, kind, words):
    with pytest.raises(kind, match=words):
        eval(expression, {"sa": sa, "x": sa.ones((2, 3, 4)), "i": sa.tensor([0, 1])})


SHAPE = (4, 8, 512, 16)
WRITES = {
    "one position": lambda x, at: x.at[:, :, at].set(x.narrow(2, at, 1)[:, :, 0] + 1),
    "a window": lambda x, at: x.at[1, :, 4:6].add(at.astype(sa.F32)),
    "several axes": lambda x, at: x.at[at % 4, :, at + sa.arange(3), ::2].set(2.0),
    "a sum": lambda x, at: x.at[:, :, at + sa.arange(2)].add(1.0),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_donated_tensor_is_written_in_place(name):
    step, x, expected = sa.jit(WRITES[name], donate=0), sa.ones(SHAPE) + 1, sa.ones(SHAPE) + 1
    address = x.numpy().ctypes.data
    for at in sa.arange(3):
        x, expected = step(x, at), WRITES[name](expected, at)
        assert x.numpy().ctypes.data == address
    assert_matches(x, expected.numpy())


def test_a_bad_index_leaves_a_donated_tensor_as_it_was():
    x = sa.ones(SHAPE) + 1
    with pytest.raises(IndexError):
        sa.jit(WRITES["a sum"], donate=0)(x, sa.tensor(511))
    assert (x.numpy() == 2).all()


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("transform", [lambda f: f, sa.jit, sa.grad])
def test_a_scan_does_not_copy_its_carry_at_each_step(name, transform, monkeypatch):
    def filled(x):
        return sa.scan(lambda x, at: (WRITES[name](x, at), None), x, sa.arange(40))[0].sum()

    passes = []
    for function in ("_start_from", "update_by_slab"):
        original = getattr(updating, function)

        def counted(*args, original=original, **kwargs):
            passes.append(original)
            return original(*args, **kwargs)

        monkeypatch.setattr(updating, function, counted)
    transform(filled)(sa.ones(SHAPE) + 1)
    assert 0 < len(passes) < 8
