"""The gradient of a sparse embedding is, to every reader, that of a dense one."""

import pickle

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad.sparse import is_row_sparse, stored_rows

from .support import IDS, Vocab, assert_close, embedding, loss


def gradients(f=loss, ids=IDS, transform=sa.grad, **options):
    """The table's gradient with `sparse=True`, and without."""
    return [transform(f)(embedding(sparse, **options), ids).weight for sparse in (True, False)]


@pytest.mark.parametrize("padding_index", [None, 2, -1])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("ids", [[[2, 0, 2], [5, 2, 6]], [3] * 20, 4, []], ids=str)
def test_values_match_the_dense_gradient(ids, dtype, padding_index):
    ids = np.array(ids, dtype)
    ids = np.where(ids == 2, -1, ids) if padding_index == -1 else ids
    sparse, dense = gradients(ids=sa.tensor(ids), padding_index=padding_index)
    assert is_row_sparse(sparse) and not is_row_sparse(dense)
    assert_close(sparse, dense)
    for merge in (True, False):
        positions, values = stored_rows(sparse, merge=merge)
        assert_close(sa.zeros_like(dense).index_add(positions, values, padding_index=-1), dense)


def test_stored_rows_lists_each_row_once():
    def weighted(model, ids):
        return (model(ids) * sa.tensor([[1], [10], [100], [1000]], sa.F64)).sum()

    gradient, dense = gradients(weighted, sa.tensor([2, 0, 2, 5]), padding_index=5)
    positions, values = stored_rows(gradient)
    assert positions.tolist() == [2, 0, -1, -1]
    assert values[:, 0].tolist() == [101, 10, 0, 0]
    assert stored_rows(gradient, merge=False)[0].tolist() == [2, 0, 2, -1]
    with pytest.raises(ValueError, match=r"Tensor\[F64, Vocab\(9\), 3\] is dense"):
        stored_rows(dense)


def test_it_is_a_tensor_like_any_other(tmp_path):
    sparse, dense = gradients()
    assert isinstance(sparse, sa.Tensor) and type(sparse.shape[0]) is Vocab
    assert (repr(sparse), len(sparse)) == (repr(dense), 9)
    sa.save(tmp_path / "g", {"g": sparse})
    assert_close(sa.load(tmp_path / "g")["g"], dense)
    for read in (
        lambda g: pickle.loads(pickle.dumps(g)),
        lambda g: sa.tree_map(lambda x: x.clip(-0.1, 0.1).exp(), g),
        lambda g: g + 1,
        lambda g: sa.tensor([g, g]),
        lambda g: dense - g * g,
        lambda g: g * np.inf,
        lambda g: g / 0,
        lambda g: g.sum(Vocab),
        sa.vmap(lambda row: row.max()),
        sa.grad(lambda g: (g * g).sum()),
        lambda g: sa.trace(lambda x: 2 * x, g)(g),
    ):
        assert_close(read(sparse), read(dense))


@pytest.mark.parametrize(
    "combine",
    [
        lambda a, b: a + b,
        lambda a, b: a - b,
        lambda a, b: -(0.5 * a + b * 3) / 4,
        lambda a, b: sa.stop_gradient(a),
        lambda a, b: sa.optim.clip_by_global_norm([a, b], 0.1)[0],
        sa.jit(lambda a, b: a + b),
    ],
)
def test_sums_and_multiples_stay_sparse(combine):
    (a, dense_a), (b, dense_b) = gradients(), gradients(ids=sa.tensor([8, 2]))
    assert is_row_sparse(combine(a, b))
    assert_close(combine(a, b), combine(dense_a, dense_b))


def test_a_long_sum_stores_no_more_than_the_table():
    sparse, dense = gradients()
    total = sum([sparse] * 19, sparse)
    assert len(stored_rows(total, merge=False)[0]) <= 9
    assert_close(total, 20 * dense)
    assert_close(sa.optim.global_norm(total), sa.optim.global_norm(20 * dense))


@pytest.mark.parametrize(
    ("f", "stays_sparse"),
    [
        (lambda m, ids: loss(m, ids) * loss(m, ids[0] + 1), True),
        (lambda m, ids: sa.vmap(loss, (None, 0))(m, ids).sum(), True),
        (sa.jit(loss), True),
        (lambda m, ids: (m(ids) @ m.weight.T).logsumexp(), False),
        (lambda m, ids: loss(m, ids) + m.weight.index_select(ids).sum(), False),
        (lambda m, ids: loss(sa.replace(m, weight=m.weight.tanh()), ids), False),
    ],
    ids=["twice", "vmap", "jit", "tied", "plain lookup", "computed table"],
)
def test_other_uses_of_the_table(f, stays_sparse):
    for transform in (sa.grad, lambda f: sa.jit(sa.grad(f))):
        sparse, dense = gradients(f, transform=transform)
        assert is_row_sparse(sparse) == stays_sparse
        assert_close(sparse, dense)


def clipped_norm(model, ids):
    return sa.optim.clip_by_global_norm(sa.grad(loss)(model, ids), 0.1).weight.sin().sum()


@pytest.mark.parametrize(
    "derive",
    [
        lambda m: sa.vmap(sa.grad(loss), (None, 0))(m, IDS),
        lambda m: sa.vmap(sa.grad(clipped_norm), (None, 0))(m, IDS),
        lambda m: sa.grad(lambda ms: sa.vmap(loss)(ms, IDS).sum())(
            sa.tree_map(lambda w: sa.stack([w, 2 * w]), m)
        ),
        lambda m: sa.jvp(lambda m: sa.grad(loss)(m, IDS), (m,), (m,)),
        lambda m: sa.vjp(lambda m: m(IDS), m)[1](m(IDS)),
        lambda m: sa.grad(clipped_norm)(m, IDS),
        lambda m: sa.hessian(loss)(m, IDS),
        lambda m: sa.jacrev(lambda m: m(IDS))(m),
        lambda m: sa.trace(sa.grad(loss), m, IDS)(m, IDS),
    ],
)
def test_nested_transforms(derive):
    assert_close(derive(embedding(True)), derive(embedding(False)))


def test_a_bad_index_raises():
    for f in (sa.grad(loss), sa.jit(sa.grad(loss))):
        for bad in (9, -1):
            with pytest.raises(IndexError, match=f"index {bad} is out of range"):
                f(embedding(True), sa.tensor([0, bad]))


def test_the_flag_is_a_bool():
    with pytest.raises(TypeError, match="sparse is True or False"):
        embedding("no")
