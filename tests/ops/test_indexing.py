"""Every indexing op against plain loops, at ranks 0 to 6 and on every axis."""

import math

import numpy as np
import pytest

import shapely_ad as sa

from .differences import inner, random_like
from .references import indexing as loops
from .support import assert_all_match, assert_matches, f64, gradient_of_sum

SIZES = (3, 2, 2, 3, 1, 2)


def calls(op, shape, rng):
    """The (index, options) of calls on every axis, with indices of every rank that fits."""
    rank = len(shape)
    if op == "select":
        for k in range(rank):
            yield rng.integers(shape[k], size=shape[:k]), {}
    elif op in ("gather", "scatter_add"):
        for k in range(1, rank + 1):
            for axis in range(k):
                size = (*shape[:axis], 4, *shape[axis + 1 : k])
                yield rng.integers(shape[axis], size=size), {"axis": axis}
    elif op.startswith("index_"):
        for axis in range(rank):
            for size in ((), (4,), (2, 2)):
                yield rng.integers(shape[axis], size=size), {"axis": axis}
            if op in ("index_select", "index_add"):
                padded = np.int64([-1, *rng.integers(shape[axis], size=2)])
                yield padded, {"axis": axis - rank, "padding_index": -1}
    elif op == "take":
        for k in range(7):
            yield rng.integers(math.prod(shape), size=SIZES[:k]), {}
    else:
        for k in range(rank + 1):
            coords = rng.integers(np.int64(shape[:k]), size=(3, k))
            yield coords[[0, 1, 0, 2]], {}


READ_BY = {
    "scatter_add": loops.gather,
    "index_add": loops.index_select,
    "index_max": loops.index_select,
    "scatter_add_at": loops.gather_at,
    "scatter_at": loops.gather_at,
}
OPS = ["select", "gather", "index_select", "index_exclude", "take", "gather_at", *READ_BY]
AT_RANK_ZERO = ("take", "gather_at", "scatter_add_at", "scatter_at")


def check_against(f, reference, arrays, rng):
    """Values, and two derivatives of `sum(f ** 3)`, with expected values from `reference` alone.

    Each op is linear near a point, so a difference of the reference is its exact Jacobian product.
    """
    xs = [sa.tensor(array) for array in arrays]
    y = reference(*arrays)
    assert_matches(f(*xs), y, tolerance=1e-14)

    def pushed(direction):
        moved = (a + 1e-7 * d.numpy() for a, d in zip(arrays, direction, strict=True))
        return (reference(*moved) - y) / 1e-7

    u, v = random_like(xs, rng), random_like(xs, rng)
    ju, jv = pushed(u), pushed(v)
    assert_matches(sa.jvp(f, tuple(xs), tuple(v))[1], jv, tolerance=1e-6)
    gradient = sa.grad(lambda xs: (f(*xs) ** 3).sum())
    first, second = sa.jvp(gradient, (xs,), (v,))
    assert inner(first, u) == pytest.approx(np.sum(3 * y**2 * ju), rel=1e-5, abs=1e-5)
    assert inner(second, u) == pytest.approx(np.sum(6 * y * ju * jv), rel=1e-5, abs=1e-5)
    assert_all_match(sa.vjp(gradient, xs)[1](v)[0], second)


@pytest.mark.parametrize(
    ("op", "rank"), [(op, rank) for op in OPS for rank in range(op not in AT_RANK_ZERO, 7)]
)
def test_against_loops(op, rank):
    rng = np.random.default_rng(rank)
    shape = SIZES[:rank]
    for number, (positions, options) in enumerate(calls(op, shape, rng)):
        index = np.asarray(positions, (np.int64, np.int32)[number % 2])
        arrays = [rng.normal(size=shape)]
        if op in READ_BY:
            arrays.append(rng.normal(size=READ_BY[op](arrays[0], index, **options).shape))

        def f(x, *source, index=index, options=options):
            return getattr(x, op)(sa.tensor(index), *source, **options)

        def reference(x, *source, index=index, options=options):
            return getattr(loops, op)(np.asarray(x), index, *source, **options)

        check_against(f, reference, arrays, rng)


@pytest.mark.parametrize("rank", range(7))
def test_where_against_loops(rank):
    rng = np.random.default_rng(rank)
    shape = SIZES[:rank]
    for axis in range(rank + 1):
        thin = tuple(1 if i == axis else size for i, size in enumerate(shape))
        for shapes in ((thin, shape, shape[axis:]), (shape[axis:], thin, shape)):
            mask, *arrays = (np.asarray(rng.normal(size=s)) for s in shapes)
            check_against(
                lambda a, b, mask=mask: sa.where(sa.tensor(mask > 0), a, b),
                lambda a, b, mask=mask: loops.where(mask > 0, a, b),
                arrays,
                rng,
            )


@pytest.mark.parametrize("op", sorted(set(OPS) - set(AT_RANK_ZERO)))
def test_a_scalar_has_no_axis_to_index(op):
    source = [f64(1.0)] if op in READ_BY else []
    with pytest.raises(sa.ShapeError, match=r"ax[ie]s"):
        getattr(f64(1.0), op)(sa.tensor(0), *source)


# Each op on a vector, at the positions in another.
READS = {
    "select": lambda x, i: x.broadcast_to((len(i), len(x))).select(i),
    "gather": lambda x, i: x.gather(i),
    "index_select": lambda x, i: x.index_select(i),
    "take": lambda x, i: x.take(i),
    "gather_at": lambda x, i: x.gather_at(i[:, None]),
    "subscript": lambda x, i: x[i],
}
WRITES = {
    "scatter_add": lambda x, i: x.scatter_add(i, sa.ones(i.shape)),
    "index_add": lambda x, i: x.index_add(i, sa.ones(i.shape)),
    "index_max": lambda x, i: x.index_max(i, sa.ones(i.shape)),
    "scatter_add_at": lambda x, i: x.scatter_add_at(i[:, None], sa.ones(i.shape)),
    "scatter_at": lambda x, i: x.scatter_at(i[:, None], sa.ones(i.shape)),
}
LOOKUPS = READS | WRITES
LOOKUPS["cross_entropy"] = lambda x, i: sa.nn.cross_entropy(x[None], i)
TRANSFORMS = {
    "eager": lambda f, x, i: f(x, i),
    "jvp": lambda f, x, i: sa.jvp(lambda x: f(x, i), (x,), (x,)),
    "grad": lambda f, x, i: gradient_of_sum(lambda x: f(x, i), x),
    "vmap of x": lambda f, x, i: sa.vmap(lambda x: f(x, i))(sa.stack([x, x])),
    "vmap of i": lambda f, x, i: sa.vmap(lambda i: f(x, i))(sa.stack([i * 0, i])),
    "vmap of both": lambda f, x, i: sa.vmap(f)(sa.stack([x, x]), sa.stack([i, i * 0])),
    "jit": lambda f, x, i: sa.jit(f)(x, i),
    "jit of grad": lambda f, x, i: sa.jit(sa.grad(lambda x, i: f(x, i).sum()))(x, i),
}


@pytest.mark.parametrize("op", READS)
def test_repeated_indices_accumulate(op):
    _, pullback = sa.vjp(lambda x: READS[op](x, sa.tensor([2, 0, 2])), sa.zeros(3))
    assert pullback(sa.tensor([1.0, 10.0, 100.0]))[0].tolist() == [10, 0, 101]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("op", LOOKUPS)
def test_out_of_range(op, transform):
    for bad in (3, -1, 2**32, -(2**63)):
        with pytest.raises(IndexError, match=rf"index {bad} is out of range for .*size 3"):
            TRANSFORMS[transform](LOOKUPS[op], sa.tensor([5.0, 6.0, 7.0]), sa.tensor([bad]))


@pytest.mark.parametrize("bad", [3, -1])
def test_out_of_range_where_nothing_is_read(bad):
    for call in (
        lambda i: sa.zeros(3).index_exclude(i),
        lambda i: sa.zeros((3, 0)).index_select(i),
        lambda i: sa.zeros((3, 0)).index_add(i, sa.zeros((1, 0))),
        lambda i: sa.indices(i, into=3),
    ):
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            call(sa.tensor([bad]))


@pytest.mark.parametrize("op", READS | WRITES)
def test_an_empty_axis_has_no_position(op):
    with pytest.raises(IndexError, match="size 0"):
        LOOKUPS[op](sa.zeros(0), sa.tensor([0]))


@pytest.mark.parametrize("op", READS)
def test_an_empty_index_reads_nothing(op):
    x, nowhere = sa.ones(3), sa.indices([], into=3)
    assert READS[op](x, nowhere).shape == (0,)
    assert gradient_of_sum(lambda x: READS[op](x, nowhere), x).tolist() == [0, 0, 0]


@pytest.mark.parametrize("op", LOOKUPS)
@pytest.mark.parametrize("dtype", [sa.F32, sa.Bool])
def test_an_index_holds_integers(op, dtype):
    with pytest.raises((sa.DTypeError, sa.ShapeError), match=r"integer dtype|the mask"):
        LOOKUPS[op](sa.ones(3), sa.ones(1, dtype))


def test_more_elements_than_an_i32_counts():
    # Untouched pages of zeros take no memory, so the array is adopted rather than copied.
    array = np.zeros((2**21 + 1, 1024), bool)
    array[-1, 5] = True
    x = sa._tensor.tensor.named(array, array.shape)
    last = sa.tensor([2**21], sa.I32)
    assert x.index_select(last).numpy().nonzero()[1].tolist() == [5]
    assert x.gather(last).numpy().nonzero()[1].tolist() == [5]
    assert x.select(last[0])[5].item()
    assert x.gather_at(sa.tensor([[2**21, 5], [0, 5]], sa.I32)).tolist() == [True, False]
    assert x.take(sa.tensor([2**31 + 5, 5])).tolist() == [True, False]
    assert x[last][0, 5].item() and x.T[:, last][5, 0].item()
    assert sa.vmap(lambda row: x.select(row))(last)[0, 5].item()
    assert sa.jit(lambda x, i: (x[i] & True).sum())(x, last).item() == 1


def test_ties_in_index_max_share_the_derivative():
    index = sa.tensor([0, 0, 1])
    dx, dsource = sa.grad(lambda xs: xs[0].index_max(index, xs[1]).sum())(
        (f64([1, 2, 3]), f64([4, 4, 2]))
    )
    assert (dx.tolist(), dsource.tolist()) == ([0, 0.5, 1], [0.5, 0.5, 0.5])


def test_nan_wins_index_max():
    out = f64([1, math.nan]).index_max(sa.tensor([0, 0, 1]), f64([math.nan, 5, 5]))
    assert np.isnan(out).all()
