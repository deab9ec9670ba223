"""Samples of ops that make a tensor, convert one or read one."""

import numpy as np

from .sample import bools, floats, ints, positions, sample

SAMPLES = {
    "tensor": [
        sample("sa.tensor([[1.0, 2.0, 3.5]])", lambda: np.float32([[1, 2, 3.5]])),
        sample("sa.tensor([1, 2])", lambda: np.int64([1, 2])),
        sample("sa.tensor([1, 2.5])", lambda: np.float32([1, 2.5])),
        sample("sa.tensor(True)", lambda: np.True_),
        sample("sa.tensor([1, 2], dtype=F64)", lambda: np.float64([1, 2])),
        sample("sa.tensor([x, y])", lambda x, y: np.array([x, y]), x=floats(3), y=floats(3)),
    ],
    "indices": [
        sample("sa.indices([[0, 2], [1, 1]], into=3)", lambda: np.int64([[0, 2], [1, 1]])),
        sample("sa.indices([0, -1], into=3, padding_index=-1)", lambda: np.int64([0, -1])),
        sample(
            "sa.indices(i, into=4)",
            lambda i: i.astype(np.int64),
            i=positions(2, 3, into=4, dtype=np.int32),
        ),
    ],
    "zeros": [
        sample("sa.zeros((2, 3))", lambda: np.zeros((2, 3), np.float32)),
        sample("sa.zeros((), I32)", lambda: np.int32(0)),
    ],
    "ones": [
        sample("sa.ones((2, 3))", lambda: np.ones((2, 3), np.float32)),
        sample("sa.ones(4, dtype=Bool)", lambda: np.ones(4, bool)),
    ],
    "full": [
        sample("sa.full((2, 3), 1.5)", lambda: np.full((2, 3), 1.5, np.float32)),
        sample("sa.full((2,), 7)", lambda: np.int64([7, 7])),
        sample("sa.full((2,), 7, F64)", lambda: np.float64([7, 7])),
    ],
    "zeros_like": [sample("sa.zeros_like(x)", lambda x: np.zeros_like(x), x=floats(2, 3))],
    "ones_like": [sample("sa.ones_like(x)", lambda x: np.ones_like(x), x=ints(2, 3))],
    "eye": [
        sample("sa.eye(3)", lambda: np.eye(3, dtype=np.float32)),
        sample("sa.eye(2, I64)", lambda: np.int64([[1, 0], [0, 1]])),
    ],
    "arange": [
        sample("sa.arange(4)", lambda: np.int64([0, 1, 2, 3])),
        sample("sa.arange(7, 0, -3, F32)", lambda: np.float32([7, 4, 1])),
    ],
    "Tensor.astype": [
        sample("x.astype(F32)", lambda x: x.astype(np.float32), x=floats(2, 3)),
        sample("x.astype(F64)", lambda x: x.astype(np.float64), x=floats(2, 3)),
        sample("x.astype(I32)", lambda x: np.trunc(x).astype(np.int32), x=floats(2, 3)),
        sample("x.astype(Bool)", lambda x: x != 0, x=ints(2, 3, low=-1, high=2)),
        sample("m.astype(F32)", lambda m: m.astype(np.float32), m=bools(4)),
    ],
    "Tensor.realize": [
        sample("x.realize(2, 3)", lambda x: x, x=floats(2, 3)),
        sample("x.realize(int, 3, dtype=I64)", lambda x: x, x=ints(2, 3)),
    ],
    "Tensor.item": [sample("x.item()", lambda x: float(x[0, 0]), x=floats(1, 1))],
    "Tensor.numel": [sample("x.numel()", lambda x: x.size, x=floats(2, 3))],
}
