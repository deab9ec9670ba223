"""Samples of ops that move, regroup, cut or join elements."""

import numpy as np

from ..references import streams
from .sample import bools, floats, ints, positions, sample


def _of(expression, reference, *shape):
    return sample(expression, reference, x=floats(*shape))


def _subscript(key, *shape, **others):
    """NumPy takes the same text."""
    text = f"x[{key}]"
    return sample(text, lambda **arrays: eval(text, arrays), x=floats(*shape), **others)


def _three(expression, reference, *shapes):
    draws = {name: floats(*shape) for name, shape in zip("abc", shapes, strict=True)}
    return sample(expression, lambda a, b, c: reference([a, b, c]), **draws)


def _shuffled_pairs(x):
    order = streams.permutation(streams.KEY, len(x))
    return tuple((x[order[start : start + 2]],) for start in range(0, len(x) - 1, 2))


SAMPLES = {
    "Tensor.reshape": [
        _of("x.reshape(3, 2, 4)", lambda x: x.reshape(3, 2, 4), 6, 4),
        _of("x.reshape(-1, 4)", lambda x: x.reshape(-1, 4), 2, 3, 4),
        _of("x.reshape((1, 1))", lambda x: x.reshape(1, 1)),
        _of("x.T.reshape(6)", lambda x: x.T.reshape(6), 2, 3),
    ],
    "Tensor.flatten": [
        _of("x.flatten()", lambda x: x.ravel(), 2, 3, 4),
        _of("x.flatten(1)", lambda x: x.reshape(2, 12), 2, 3, 4),
        _of("x.flatten(0, -2)", lambda x: x.reshape(6, 4), 2, 3, 4),
        _of("x.flatten()", lambda x: x.ravel()),
    ],
    "Tensor.squeeze": [
        _of("x.squeeze(1)", lambda x: x[:, 0], 2, 1, 3),
        _of("x.squeeze()", lambda x: x.squeeze(), 1, 2, 1),
        _of("x.squeeze((0, -1))", lambda x: x[0, :, 0], 1, 2, 1),
    ],
    "Tensor.unsqueeze": [
        _of("x.unsqueeze(1)", lambda x: x[:, None], 2, 3),
        _of("x.unsqueeze(-1)", lambda x: x[..., None], 2, 3),
    ],
    "Tensor.permute": [
        _of("x.permute(2, 0, 1)", lambda x: x.transpose(2, 0, 1), 2, 3, 4),
        _of("x.permute((-1, 0))", lambda x: x.T, 2, 3),
    ],
    "Tensor.transpose": [_of("x.transpose(0, -1)", lambda x: x.swapaxes(0, -1), 2, 3, 4)],
    "Tensor.T": [_of("x.T", lambda x: x.T, 2, 3)],
    "Tensor.mT": [_of("x.mT", lambda x: x.swapaxes(1, 2), 2, 3, 4)],
    "Tensor.broadcast_to": [
        _of("x.broadcast_to((4, 2, 3))", lambda x: np.broadcast_to(x, (4, 2, 3)), 2, 1),
        _of("x.broadcast_to((1, 3))", lambda x: np.broadcast_to(x, (1, 3))),
    ],
    "Tensor.narrow": [
        _of("x.narrow(1, 1, 2)", lambda x: x[:, 1:3], 2, 4, 3),
        _of("x.narrow(0, 3, 0)", lambda x: x[3:], 3, 2),
    ],
    "Tensor.flip": [
        _of("x.flip(1)", lambda x: x[:, ::-1], 2, 3),
        _of("x.flip((0, -1))", lambda x: x[::-1, :, ::-1], 2, 3, 4),
    ],
    "Tensor.repeat": [
        _of("x.repeat(2, 3)", lambda x: np.tile(x, (2, 3)), 3, 2),
        _of("x.repeat(0, 1)", lambda x: x[:0], 3, 2),
    ],
    "Tensor.pad": [
        _of("x.pad(((1, 0), (2, 3)))", lambda x: np.pad(x, ((1, 0), (2, 3))), 2, 3),
        _of("x.pad(((1, 2),), value=1.5)", lambda x: np.pad(x, (1, 2), constant_values=1.5), 3),
        sample("m.pad(((1, 1),))", lambda m: np.pad(m, 1), m=bools(3)),
    ],
    "Tensor.tril": [
        _of("x.tril()", lambda x: np.tril(x), 3, 4),
        _of("x.tril(-1)", lambda x: np.tril(x, -1), 2, 3, 3),
        sample("m.tril(1)", lambda m: np.tril(m, 1), m=bools(4, 4)),
    ],
    "Tensor.triu": [
        _of("x.triu()", lambda x: np.triu(x), 4, 3),
        _of("x.triu(1)", lambda x: np.triu(x, 1), 2, 3, 3),
    ],
    "Tensor.__getitem__": [
        _subscript("1", 3, 2),
        _subscript("-1, 0", 3, 2),
        _subscript(":, 1:", 2, 4),
        _subscript("..., None, ::2", 2, 5),
        _subscript("3:0:-2, :-1", 5, 3),
        _subscript("None"),
        _subscript("i", 4, 3, i=positions(2, 5, into=4)),
        _subscript("1:, i", 3, 4, 2, i=positions(5, into=4)),
        _subscript("0, i, None", 3, 4, 2, i=positions(into=4)),
        _subscript("m", 3, 4, 2, m=bools(3, 4)),
        _subscript(":, m", 2, 6, m=bools(6)),
    ],
    "Tensor.__iter__": [_of("iter(x)", lambda x: tuple(x), 3, 2)],
    "concat": [
        _three("sa.concat([a, b, c])", np.concatenate, (1, 3), (2, 3), (4, 3)),
        _three("sa.concat((a, b, c), axis=-1)", np.hstack, (2, 1), (2, 0), (2, 3)),
    ],
    "stack": [
        _three("sa.stack([a, b, c])", np.stack, (), (), ()),
        _three("sa.stack((a, b, c), axis=-1)", np.dstack, (2, 4), (2, 4), (2, 4)),
    ],
    "meld": [
        _three(
            "sa.meld([a, b, c])", lambda xs: np.hstack([x.ravel() for x in xs]), (2, 3), (), (4,)
        )
    ],
    "Tensor.unmeld": [
        _of("x.unmeld([(2, 3), (), (4,)])", lambda x: (x[:6].reshape(2, 3), x[6], x[7:]), 11)
    ],
    "Tensor.split": [
        _of("x.split([1, 0, 3], axis=1)", lambda x: (x[:, :1], x[:, 1:1], x[:, 1:]), 2, 4),
        _of("x.split((2, 1))", lambda x: (x[:2], x[2:]), 3, 2),
    ],
    "Tensor.chunk": [
        _of("x.chunk(4)", lambda x: tuple(np.array_split(x, 4)), 9),
        _of("x.chunk(3, axis=-1)", lambda x: tuple(np.array_split(x, 3, -1)), 4, 2),
    ],
    "batches": [
        sample(
            "sa.batches(x, y, size=3)",
            lambda x, y: ((x[:3], y[:3]), (x[3:], y[3:])),
            x=floats(5, 2),
            y=ints(5),
        ),
        _of("sa.batches(x, size=2, key=KEY, drop_last=True)", _shuffled_pairs, 5, 3),
    ],
}
