"""A small embedding, sample arrays, and a comparison of trees."""

import numpy as np

import shapely_ad as sa

IDS = sa.tensor([[2, 0, 2], [5, 2, 6]])


class Vocab(sa.Axis): ...


def embedding(sparse, **options):
    layer = sa.nn.Embedding(Vocab(9), 3, key=sa.random.key(0), sparse=sparse, **options)
    return sa.tree_map(lambda weight: weight.astype(sa.F64), layer)


def loss(model, ids):
    return (model(ids) + 1).sin().sum()


def assert_close(actual, expected):
    """The same paths, dtypes, shapes, axis names and values."""
    actual, expected = sa.to_dict(actual), sa.to_dict(expected)
    assert actual and actual.keys() == expected.keys()
    for got, wanted in zip(actual.values(), expected.values(), strict=True):
        assert (got.dtype, repr(got.shape)) == (wanted.dtype, repr(wanted.shape))
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), rtol=1e-9, atol=1e-12)


def arrays_of(*shapes, seed=7):
    """Arrays with no zeros."""
    generator = np.random.default_rng(seed)
    return [generator.uniform(0.5, 1.5, shape) for shape in shapes]


def scattered(shape, seed, density=0.5):
    """An array that is zero in its second row, and at random elsewhere."""
    generator = np.random.default_rng(seed)
    array = generator.normal(size=shape) * (generator.random(shape) < density)
    array[1:2] = 0
    return array
