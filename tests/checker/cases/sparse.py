"""Sparse matrices, used rightly and wrongly."""

from typing import Any, assert_type

import numpy as np
from prelude import KEY, B, Batch, D, K, M, N, Real, S, Vocab

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Bool, Index, Mul, Tensor
from shapely_ad.sparse import CSR, from_coo, from_dense, from_scipy, stored_rows


def making(x: Tensor[F32, M, N], v: Tensor[F64, K], i: Tensor[Index[M], K], raw: Any) -> None:
    m, n = x.shape
    j = sa.indices(i, into=n)
    assert_type(from_dense(x), CSR[F32, M, N])
    assert_type(from_coo(v, i, j, (m, n)), CSR[F64, M, N])
    assert_type(from_scipy(raw, F32), CSR[F32, int, int])
    assert_type(from_scipy(raw).realize(Vocab, 3, dtype=F64), CSR[F64, Vocab, 3])
    from_dense(v)  # E: shape must have two axes
    from_coo(v, j, i, (m, n))  # E: shape-index positions along N, but axis 0 of the matrix is M
    from_coo(x[0], i, j, (m, n))  # E: shape the length of rows is K, but that of values is N
    from_coo(v, i, j, (m, n, 2))  # E: shape the matrix must have two axes


def parts(a: CSR[F32, M, N], x: Tensor[F32, M, D]) -> None:
    assert_type(a.shape, tuple[M, N])
    assert_type(a.T, CSR[F32, N, M])
    assert_type(a.to_dense(), Tensor[F32, M, N])
    assert_type(a.with_values(a.values > 0), CSR[Bool, M, N])
    assert_type(a.astype(Bool).sum(1, keepdims=True), Tensor[I64, M, 1])
    assert_type(x.index_select(a.rows), Tensor[F32, int, D])
    x.index_select(a.columns)  # E: shape-index positions along N
    a.with_values(x)  # E: shape values must have one axis
    a.sum(2)  # E: shape there is no axis 2


def cell_by_cell(a: CSR[F32, M, N], x: Tensor[F32, M, N], wide: CSR[F64, M, N]) -> None:
    assert_type(-a + 2 * a - a * a / 3, CSR[F32, M, N])
    assert_type(a + x, Tensor[F32, M, N])
    assert_type(x - a, Tensor[F32, M, N])
    assert_type(x[0] * a / x.sum(1, keepdims=True), CSR[F32, M, N])
    a + a.T  # E: shape add (+) of (M, N) and (N, M): the left has M where the right has N
    a - x.T  # E: shape do not broadcast
    x.T + a  # E: shape do not broadcast
    a * x[:, 0]  # E: shape cannot become N
    a + wide  # E: shape-dtype astype
    a.astype(I64) * 0.5  # E: shape-dtype float
    a + 1  # E: arg-type to_dense
    a / a  # E: arg-type a sparse divisor
    a * np.ones(3)  # E: arg-type sa.tensor
    sa.concat([x, a])  # E: arg-type not CSR


def products(a: CSR[F32, M, N], x: Tensor[F32, B, N, D], y: Tensor[F32, *S, M]) -> None:
    assert_type(a @ x, Tensor[F32, B, M, D])
    assert_type(a @ x[0, :, 0], Tensor[F32, M])
    assert_type(y @ a, Tensor[F32, *S, N])
    assert_type(a @ a.T, CSR[F32, M, M])
    a.T @ x  # E: shape axis -1 of the left is M, but axis -2 of the right is N
    x @ a  # E: shape axis -1 of the left is D, but axis -2 of the right is M
    a @ a  # E: shape Transpose the right
    (a @ x.astype(F64)).relu() + x  # E: shape-dtype astype


def branches(a: CSR[F32, M, N], b: CSR[F32, K, N], x: Tensor[F32, N, M], flag: bool) -> None:
    assert_type((a if flag else b) @ x, Tensor[F32, int, M])
    a @ (x.T if flag else a)  # E: shape axis -1 of the left is N


def square(a: CSR[Real, N, N]) -> CSR[Real, N, N]:
    return a @ a


def energy(a: CSR[F32, N, N], x: Tensor[F32, N]) -> Tensor[F32]:
    return x @ (a @ x)


def flat(a: CSR[F32, Mul[M, N], 2], x: Tensor[F32, M, N]) -> Tensor[F32, 2]:
    return x.flatten() @ a


def calls(a: CSR[F32, Vocab, Vocab], b: CSR[F32, 6, 2], x: Tensor[F32, Batch, Vocab]) -> None:
    assert_type(square(a), CSR[F32, Vocab, Vocab])
    assert_type(flat(b, sa.ones((2, 3))), Tensor[F32, 2])
    assert_type(sa.jit(sa.grad(energy))(a, x[0]), CSR[F32, Vocab, Vocab])
    assert_type(sa.vmap(energy, (None, 0))(a, x), Tensor[F32, Batch])
    square(b)  # E: shape square of (6, 2)
    energy(a, x[:, 0])  # E: shape Batch
    energy(a.astype(F64), x[0])  # E: shape-dtype F64
    energy(a.to_dense(), x[0])  # E: arg-type incompatible type


def wrong_result(a: CSR[F32, M, N]) -> CSR[F32, M, N]:
    return a.T  # E: return-value


def row_gradients(gradient: Tensor[F32, Vocab, 8]) -> None:
    assert_type(sa.nn.Embedding(Vocab(9), 8, key=KEY, sparse=True), sa.nn.Embedding[Vocab, 8])
    assert_type(stored_rows(gradient)[1], Tensor[F32, int, 8])


def dense_or_sparse(
    a: CSR[F32, M, N], x: Tensor[F32, N, K] | CSR[F32, N, D], vague: Tensor[F32, *tuple[int, ...]]
) -> None:
    assert_type(a @ x, Tensor[F32, M, K] | CSR[F32, M, D])
    either = vague if len(vague) else a.T
    product = a @ either
    if isinstance(product, CSR):
        product.to_dense().sum(2)  # E: shape axis
