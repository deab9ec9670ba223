"""A call of every op that has a gradient. The names of its parameters choose its operands."""

from collections.abc import Callable
from typing import Any

import numpy as np

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._shapes.rules import RULES

Case = Callable[..., Any]
WIDTH = 64
KEY = sa.random.key(0)
_LOOKUP = nn.Embedding(1, WIDTH, key=KEY)
rng = np.random.default_rng(0)


def floats(*shape: int) -> Any:
    return sa.tensor(rng.uniform(0.5, 1.5, shape), sa.F32)


def positions(*shape: int, into: int) -> Any:
    return sa.tensor(rng.integers(0, into, shape))


def sparse(rows: int, columns: int) -> Any:
    count = 8 * rows
    cells = positions(count, into=rows), positions(count, into=columns)
    return sa.sparse.from_coo(floats(count), *cells, (rows, columns))


# Each is a tree, made for a number of rows.
OPERANDS: dict[str, Callable[[int], Any]] = {
    "x": lambda n: floats(n, WIDTH),
    "y": lambda n: floats(n, WIDTH),
    "column": floats,
    "alpha": lambda n: floats(n, 8),
    "unit": lambda n: floats(n, WIDTH) / 2,
    "above_one": lambda n: floats(n, WIDTH) + 1,
    "matrices": lambda n: floats(n, 8, 8) / 8 + sa.eye(8),
    "sides": lambda n: floats(n, 8, 4),
    "scale": lambda n: floats(WIDTH),
    "shift": lambda n: floats(WIDTH),
    "weight": lambda n: floats(WIDTH, WIDTH),
    "table": lambda n: floats(4 * n, WIDTH),
    "image": lambda n: floats(1, n, 16, 4),
    "filters": lambda n: floats(4, 3, 3, 4),
    "mask": lambda n: floats(n, WIDTH) > 1,
    "rows": lambda n: positions(n, into=n),
    "labels": lambda n: positions(n, into=WIDTH),
    "cells": lambda n: positions(n, WIDTH, into=WIDTH),
    "coords": lambda n: sa.stack([positions(n, into=n), positions(n, into=WIDTH)], 1),
    "key": lambda n: KEY,
    "a": lambda n: sparse(n, WIDTH),
    "b": lambda n: sparse(n, WIDTH),
    "square": lambda n: sparse(WIDTH, WIDTH),
    "linear": lambda n: nn.Linear(WIDTH, WIDTH, key=KEY),
    "embedding": lambda n: nn.Embedding(4 * n, WIDTH, key=KEY),
    "convolution": lambda n: nn.Conv2d(4, 4, 3, key=KEY),
    "convolution_1d": lambda n: nn.Conv1d(WIDTH, 8, 3, key=KEY),
    "transposed": lambda n: nn.ConvTranspose2d(4, 4, 3, key=KEY),
    "lstm": lambda n: nn.LSTM(WIDTH, 16, key=KEY),
    "gru": lambda n: nn.GRU(WIDTH, 16, key=KEY),
    "group_norm": lambda n: nn.GroupNorm(4, WIDTH),
    "rms_norm": lambda n: nn.RMSNorm(WIDTH),
    "running_norm": lambda n: nn.RunningBatchNorm(WIDTH),
    "layer_norm": lambda n: nn.LayerNorm(WIDTH),
    "batch_norm": lambda n: nn.BatchNorm(WIDTH),
    "attention": lambda n: nn.MultiHeadAttention(WIDTH, 4, key=KEY, causal=True),
}


def _methods(names: str, *arguments: object) -> dict[str, Case]:
    def call(name: str) -> Case:
        return lambda x: getattr(x, name)(*arguments)

    return {f"Tensor.{name}": call(name) for name in names.split()}


def _operators(names: str) -> dict[str, Case]:
    def call(name: str) -> Case:
        return lambda x, scale: getattr(x, name)(scale)

    return {f"Tensor.{name}": call(name) for name in names.split()}


def _of_matrices(names: str) -> dict[str, Case]:
    def call(name: str) -> Case:
        return lambda matrices: getattr(sa.linalg, name)(matrices)

    return {f"linalg.{name}": call(name) for name in names.split()}


def _recurrence(table: Any, scale: Any) -> Any:
    for _ in range(4):
        scale = ((table @ scale).tanh() @ table).tanh()
    return scale


# These cost nothing however large `x` is, so a loop may call one for each small read.
VIEWS: dict[str, Case] = {
    **_methods("__pos__ flatten squeeze"),
    **_methods("flip unsqueeze", 1),
    **_methods("permute transpose", 1, 0),
    **_methods("reshape", -1, 8),
    "Tensor.T": lambda x: x.T,
    "Tensor.mT": lambda x: x.mT,
    "Tensor.__getitem__": lambda x: x[1:, ::2],
    "Tensor.narrow": lambda x: x.narrow(1, 8, 32),
    "Tensor.broadcast_to": lambda x: x.broadcast_to((2, *x.shape)),
    "Tensor.realize": lambda x: x.realize(*x.shape),
    "Tensor.split": lambda x: x.split([16, 48], 1),
    "Tensor.chunk": lambda x: x.chunk(4, 1),
    "Tensor.unmeld": lambda x: x.flatten().unmeld([(len(x), 16), (48, len(x))]),
}

# Each reads a little of `x`, at the place `i`.
READS: dict[str, Callable[[Any, int], Any]] = {
    "Tensor.__getitem__ of a row": lambda x, i: x[i],
    "Tensor.__getitem__ of a cell": lambda x, i: x[i, 3],
    "Tensor.__getitem__ of a window": lambda x, i: x[i : i + 8],
    "Tensor.__getitem__ of the rest": lambda x, i: x[i:][0],
    "Tensor.__getitem__ by a tensor": lambda x, i: x[i:][sa.arange(4)],
    "Tensor.narrow of a window": lambda x, i: x.narrow(0, i, 8),
    "Tensor.index_select": lambda x, i: x.index_select(sa.full(4, i)),
    "Tensor.gather": lambda x, i: x.gather(sa.full((2, WIDTH), i), 0),
    "Tensor.select": lambda x, i: x.T.select(sa.full(WIDTH, i)),
    "Tensor.take": lambda x, i: x.take(sa.full(4, i)),
    "Tensor.gather_at": lambda x, i: x.gather_at(sa.full((4, 1), i)),
    "nn.Embedding.__call__": lambda x, i: sa.tree_map(lambda _: x, _LOOKUP)(sa.full(4, i)),
}

# After a space comes what sets a case apart from the op's others.
CASES: dict[str, Case] = {
    **VIEWS,
    **_methods("sin cos tan atan exp log log1p sqrt tanh sigmoid lgamma digamma gelu abs relu"),
    **_methods("__abs__ __neg__ tril triu"),
    **_methods("__radd__ __rsub__ __rmul__ __rtruediv__ __rpow__ polygamma", 2),
    **_methods("sum mean var logsumexp max min softmax log_softmax cumsum", 1),
    **_methods("sinh cosh asinh expm1 log2 log10 rsqrt reciprocal square erf relu6 elu leaky_relu"),
    **_methods("softplus log_sigmoid silu mish hardsigmoid hardswish"),
    **_methods("prod std norm cumprod sort", 1),
    "Tensor.asin": lambda unit: unit.asin(),
    "Tensor.acos": lambda unit: unit.acos(),
    "Tensor.atanh": lambda unit: unit.atanh(),
    "Tensor.acosh": lambda above_one: above_one.acosh(),
    "atan2": lambda y, x: sa.atan2(y, x),
    "logaddexp": lambda x, y: sa.logaddexp(x, y),
    **_of_matrices("inv det slogdet cholesky eigh qr svd"),
    "linalg.solve": lambda matrices, sides: sa.linalg.solve(matrices, sides),
    "linalg.solve_triangular": lambda matrices, sides: sa.linalg.solve_triangular(matrices, sides),
    **_methods("clip", 0.8, 1.2),
    **_methods("astype", sa.F64),
    **_methods("top_k", 4, 1),
    **_methods("repeat", 2, 2),
    **_methods("pad", [(1, 1), (2, 2)]),
    **_operators("__add__ __sub__ __mul__ __truediv__ __pow__"),
    "maximum": lambda x, y: sa.maximum(x, y),
    "minimum": lambda x, y: sa.minimum(x, y),
    "where": lambda mask, x, y: sa.where(mask, x, y),
    "tensor": lambda x: sa.tensor(x),
    "Tensor.__matmul__": lambda x, weight: x @ weight,
    "Tensor.__matmul__ by a vector": lambda table, scale: table @ scale,
    "Tensor.__matmul__ of a vector": lambda scale, table: scale @ table.T,
    "Tensor.__matmul__ by a stack": lambda weight, x: weight @ x[:, :, None],
    "Tensor.__matmul__ in a recurrence": _recurrence,
    "outer": lambda column, scale: sa.outer(column, scale),
    "einsum": lambda table, scale: sa.einsum("ij,j->i", table, scale),
    "einsum with an ellipsis": lambda weight, x: sa.einsum("...ij,...j->...i", weight, x),
    "einsum of a diagonal": lambda x: sa.einsum("nii->ni", x.reshape(-1, 8, 8)),
    "Tensor.__iter__": lambda x: list(x.reshape(-1, 64, WIDTH)),
    "Tensor.split into many": lambda x: x.split([64] * (len(x) // 64)),
    "batches": lambda x: list(sa.batches(x, size=64, key=KEY)),
    "concat": lambda x, y: sa.concat([x, y], 1),
    "stack": lambda x, y: sa.stack([x, y]),
    "stack of many": lambda x: sa.stack(x.chunk(len(x) // 32)),
    "meld": lambda x, scale: sa.meld([x, scale]),
    "Tensor.select": lambda x, labels: x.select(labels),
    "Tensor.gather": lambda x, cells: x.gather(cells),
    "Tensor.scatter_add": lambda x, cells, y: x.scatter_add(cells, y),
    "Tensor.index_select": lambda table, rows: table.index_select(rows),
    "Tensor.index_add": lambda x, rows, y: x.index_add(rows, y),
    "Tensor.index_max": lambda x, rows, y: x.index_max(rows, y),
    "Tensor.index_exclude": lambda x: x.index_exclude(sa.arange(4)),
    "Tensor.take": lambda x, cells: x.take(cells),
    "Tensor.gather_at": lambda x, coords: x.gather_at(coords),
    "Tensor.scatter_at": lambda x, coords, column: x.scatter_at(coords, column),
    "Tensor.scatter_add_at": lambda x, coords, column: x.scatter_add_at(coords, column),
    "Tensor.at.__getitem__": lambda x, y: x.at[:, ::2].set(y[:, ::2]),
    "Tensor.at.set": lambda x, rows, y: x.at[rows].set(y),
    "Tensor.at.add": lambda x, rows, y: x.at[rows].add(y),
    "Tensor.index_min": lambda x, rows, y: x.index_min(rows, y),
    "Tensor.diagonal": lambda matrices: matrices.diagonal(),
    **_methods("repeat_interleave roll", 3, 1),
    "rearrange": lambda x: sa.rearrange(x, "n (a b) -> a n b", a=8),
    "nn.embedding_bag": lambda table, rows: nn.embedding_bag(
        table, rows, sa.arange(len(rows) // 4) * 4
    ),
    "nn.segment_softmax": lambda x, rows: nn.segment_softmax(x, rows, len(rows)),
    "nn.attention": lambda x, y: nn.attention(*(t.reshape(-1, 4, 16, 16) for t in (x, y, y))),
    "nn.conv1d": lambda x, weight: nn.conv1d(x[None], weight.reshape(-1, 4, WIDTH)),
    "nn.conv_transpose2d": lambda image, filters: nn.conv_transpose2d(image, filters, stride=2),
    "nn.adaptive_avg_pool": lambda image: nn.adaptive_avg_pool(image, (7, 7)),
    "nn.resize": lambda image: nn.resize(image, (2 * image.shape[1], 32), "bilinear"),
    "nn.binary_cross_entropy": lambda x, unit: nn.binary_cross_entropy(x, unit),
    "nn.huber_loss": lambda x, y: nn.huber_loss(x, y),
    "nn.l1_loss": lambda x, y: nn.l1_loss(x, y),
    "nn.cosine_similarity": lambda x, y: nn.cosine_similarity(x, y),
    "nn.normalize": lambda x: nn.normalize(x),
    "nn.rms_norm": lambda x, scale: nn.rms_norm(x, scale),
    "nn.group_norm": lambda x, scale, shift: nn.group_norm(x, 4, scale, shift),
    "nn.layer_norm": lambda x, scale, shift: nn.layer_norm(x, scale, shift),
    "nn.batch_norm": lambda x, scale, shift: nn.batch_norm(x, scale, shift),
    "nn.cross_entropy": lambda x, labels: nn.cross_entropy(x, labels),
    "nn.mse_loss": lambda x, y: nn.mse_loss(x, y),
    "nn.conv2d": lambda image, filters: nn.conv2d(image, filters, padding="same"),
    "nn.max_pool": lambda image: nn.max_pool(image, 2),
    "nn.max_pool_with_indices": lambda image: nn.max_pool_with_indices(image, 3, 1),
    "nn.avg_pool": lambda image: nn.avg_pool(image, 5, 1),
    "nn.avg_pool of all": lambda image: nn.avg_pool(image, image.shape[1:3]),
    "nn.Linear.__call__": lambda linear, x: linear(x),
    "nn.Embedding.__call__": lambda embedding, rows: embedding(rows),
    "nn.Conv2d.__call__": lambda convolution, image: convolution(image),
    "nn.Conv1d.__call__": lambda convolution_1d, x: convolution_1d(x[None]),
    "nn.ConvTranspose2d.__call__": lambda transposed, image: transposed(image),
    "nn.LSTM.__call__": lambda lstm, x: lstm(x.reshape(-1, 16, WIDTH)),
    "nn.LSTM.step": lambda lstm, x: lstm.step(x),
    "nn.GRU.__call__": lambda gru, x: gru(x.reshape(-1, 16, WIDTH)),
    "nn.GRU.step": lambda gru, x: gru.step(x),
    "nn.GroupNorm.__call__": lambda group_norm, x: group_norm(x),
    "nn.RMSNorm.__call__": lambda rms_norm, x: rms_norm(x),
    "nn.RunningBatchNorm.__call__": lambda running_norm, x: running_norm(x),
    "nn.LayerNorm.__call__": lambda layer_norm, x: layer_norm(x),
    "nn.BatchNorm.__call__": lambda batch_norm, x: batch_norm(
        x, batch_norm.init_state(), training=True
    ),
    "nn.Dropout.__call__": lambda x, key: nn.Dropout(0.5)(x, key=key),
    "nn.MultiHeadAttention.__call__": lambda attention, x: attention(x.reshape(-1, 16, WIDTH)),
    "random.gamma": lambda key, alpha: sa.random.gamma(key, alpha),
    "sparse.from_dense": lambda x: sa.sparse.from_dense(x),
    "sparse.from_coo": lambda column: sa.sparse.from_coo(
        column, sa.arange(len(column)), sa.arange(len(column)), column.shape * 2
    ),
    "sparse.CSR.with_values": lambda a: a.with_values(2 * a.values),
    "sparse.CSR.astype": lambda a: a.astype(sa.F64),
    "sparse.CSR.realize": lambda a: a.realize(*a.shape),
    "sparse.CSR.sum": lambda a: a.sum(0),
    "sparse.CSR.T": lambda a: a.T,
    "sparse.CSR.to_dense": lambda a: a.to_dense(),
    "sparse.CSR.__neg__": lambda a: -a,
    "sparse.CSR.__add__": lambda a, b: a + b,
    "sparse.CSR.__sub__": lambda a, b: a - b,
    "sparse.CSR.__radd__": lambda x, a: x + a,
    "sparse.CSR.__rsub__": lambda x, a: x - a,
    "sparse.CSR.__mul__": lambda a, b: a * b,
    "sparse.CSR.__rmul__": lambda x, a: x * a,
    "sparse.CSR.__truediv__": lambda a, scale: a / scale,
    "sparse.CSR.__matmul__": lambda a, weight: a @ weight,
    "sparse.CSR.__matmul__ by a sparse one": lambda a, square: a @ square,
    "sparse.CSR.__rmatmul__": lambda x, square: x @ square,
}

# No float that these give depends on a float that they take.
NO_GRADIENT = {
    *_methods("__floordiv__ __rfloordiv__ __mod__ __rmod__ __invert__ __and__ __rand__ __or__"),
    *_methods("__ror__ __xor__ __rxor__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__"),
    *_methods("any all argmax argsort item numel"),
    *_methods("argmin sign floor ceil trunc round isnan isinf isfinite"),
    *("full_like", "linspace", "one_hot", "random.bernoulli", "random.truncated_normal"),
    *("indices", "zeros", "ones", "full", "zeros_like", "ones_like", "eye", "arange"),
    *("nn.Linear", "nn.Embedding", "nn.Conv2d", "nn.LayerNorm", "nn.BatchNorm"),
    *("Tensor.nonzero", "bincount", "searchsorted", "unique", "nn.Conv1d", "nn.ConvTranspose2d"),
    *("nn.GRU", "nn.LSTM", "nn.GroupNorm", "nn.RMSNorm", "nn.RunningBatchNorm"),
    *(name for name in RULES if name.startswith("nn.init.")),
    *("nn.MultiHeadAttention", "sparse.from_scipy", "random.split", "random.uniform"),
    *("random.normal", "random.randint", "random.permutation", "random.categorical"),
}
