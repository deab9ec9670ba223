"""Samples of subscripts with several tensors, and of writes through `at`."""

import numpy as np

from .sample import bools, floats, ints, positions, sample


def _key(text, arrays):
    return eval(f"np.s_[{text}]", {"np": np} | arrays)


def _read(key, shape, **indices):
    return sample(f"x[{key}]", lambda x, **rest: x[_key(key, rest)], x=floats(*shape), **indices)


def _write(name, key, shape, value, draw=floats, **indices):
    """`value` is a number, or the shape of a tensor."""

    def reference(x, v=value, **rest):
        out = x.copy()
        (np.add.at if name == "add" else np.ndarray.__setitem__)(out, _key(key, rest), v)
        return out

    given = {"v": draw(*value)} if isinstance(value, tuple) else {}
    expression = f"x.at[{key}].{name}({'v' if given else value})"
    return sample(expression, reference, x=draw(*shape), **indices, **given)


def _writes(name):
    return [
        _write(name, "1, ::-2", (3, 5), (3,)),
        _write(name, "...", (2, 3), (3,)),
        _write(name, ":, i", (2, 3, 4), (5, 1), i=positions(5, into=3)),
        _write(name, "i, 1:, j", (2, 3, 4), (5, 2), i=positions(5, into=2), j=positions(into=4)),
        _write(name, "m", (2, 3), 0.5, m=bools(2, 3)),
        _write(name, "i", (4,), 7, draw=ints, i=positions(3, into=4)),
    ]


READS = [
    _read(":, i, j", (2, 3, 4), i=positions(5, into=3), j=positions(5, into=4, dtype=np.int32)),
    _read("i, 1:, j", (2, 3, 4), i=positions(5, 1, into=2), j=positions(1, 6, into=4)),
]
WINDOW = sample(
    "x.narrow(1, start, 2)",
    lambda x, start: np.take(x, start + np.arange(2), 1),
    x=floats(3, 5),
    start=np.int64(3),
)

SAMPLES = {
    "Tensor.at.__getitem__": [_write("set", "None, 1:", (3,), (1, 2), draw=bools)],
    "Tensor.at.set": _writes("set"),
    "Tensor.at.add": _writes("add"),
}
