"""Axis names at run time."""

import pickle

import pytest

import shapely_ad as sa

from .samples import NAMESPACE


class B(sa.Axis): ...


class T(sa.Axis): ...


class D(sa.Axis): ...


def run(expression):
    tensors = {
        "x": sa.ones((B(2), T(3), D(4))),
        "plain": sa.ones((2, 3, 4)),
        "image": sa.ones((B(2), 4, 4, D(4))),
        "ids": sa.zeros((B(2), T(3)), sa.I64),
        "i": sa.zeros(5, sa.I64),
        "w": sa.ones(4),
    }
    return eval(expression, NAMESPACE | tensors | {"B": B, "T": T, "D": D, "pickle": pickle})


def names(x):
    return " ".join(type(d).__name__ if isinstance(d, sa.Axis) else f"{d:d}" for d in x.shape)


UNARY = "sin cos tan atan exp log log1p sqrt tanh abs relu sigmoid lgamma digamma gelu tril triu"
SIGNS = "+ - * / ** < <= > >= == !="
KEPT = {
    "B T D": [
        *(f"x.{op}()" for op in UNARY.split()),
        *(f"x.{op}(T)" for op in ("softmax", "log_softmax", "cumsum", "argsort", "flip")),
        *(f"plain {sign} x" for sign in SIGNS.split()),
        *("-x", "2 / x", "~(x > 0) | (plain > 0)", "x.polygamma(1)", "x.clip(0, 1)"),
        *("x.astype(I32)", "sa.tensor(x)", "sa.zeros_like(x)", "sa.ones(x.shape)", "x[...]"),
        *("sa.where(x > 0, plain, 0)", "sa.maximum(plain, x)", "x[:, :]", "x[:, ::-1]"),
        *("x.repeat(1, 1, 1)", "x.pad([(0, 0)] * 3)", "w.broadcast_to(x.shape)"),
        *("x.flatten().reshape(x.shape)", "x.flatten(0, 1).reshape(B(2), -1, D(4))"),
        *("x.flatten().reshape(-1, T(3), D(4))", "x.flatten(1).reshape(B(2), T(3), -1)"),
        *("sa.concat([x, x], T).chunk(2, 1)[1]", "x.pad([(0, 0), (1, 0), (0, 0)])[:, 1:]"),
        *(
            "x.repeat(2, 1, 1).reshape(2, -1, T(3), D(4))[0]",
            "x.reshape(B(2), T(3), 2, -1).flatten(2)",
        ),
        *("sa.meld([x, w]).unmeld([x.shape, w.shape])[0]", "plain.realize(B, T(3), D)"),
        *("x.index_add(i, sa.ones((2, 5, 4)), T)", "x.index_max(i, sa.ones((5, 3, 4)))"),
        *("x.scatter_add(ids, plain)", "x.scatter_at(i[:, None], sa.ones((5, 3, 4)))"),
        *("x.scatter_add_at(i[:, None], sa.ones((5, 3, 4)))", "sa.ones((9, D(4)))[ids]"),
        *("nn.layer_norm(x, w, w)", "nn.batch_norm(x, w, w)[0]", "nn.LayerNorm(4)(x)"),
        *("nn.Dropout(0.5)(x, key=KEY)", "nn.MultiHeadAttention(4, 2, key=KEY, causal=True)(x)"),
        *("nn.Linear(4, D(4), key=KEY)(x)", "nn.Embedding(9, D(4), key=KEY)(ids)"),
        "nn.BatchNorm(4)(x, nn.BatchNorm(4).init_state(), training=False)[0]",
        *("sa.random.normal(KEY, x.shape)", "sa.random.gamma(KEY, x)"),
        *("sa.grad(lambda x: x.sum())(x)", "pickle.loads(pickle.dumps(x))"),
        "pickle.loads(pickle.dumps(x.flatten())).reshape(B(2), T(3), -1)",
        "next(sa.batches(x, size=B(2), key=KEY))[0]",
    ],
    "B D": [
        *(f"x.{op}(T)" for op in ("sum", "mean", "var", "max", "min", "logsumexp", "argmax")),
        *("(x > 0).any(T)", "x[:, 0]", "x.select(ids[:, 0])", "sa.random.categorical(KEY, x, T)"),
        'sa.einsum("btd,btd->bd", plain, x)',
    ],
    "B T": ["x @ w", "x.select(ids)", "w.take(ids)", "sa.indices(ids, 4)"],
    "T D": ["next(iter(x))", "x.sum(B, keepdims=True).squeeze(0)"],
    "B D T": ["x.mT", "x.transpose(T, D)", "x.permute(B, D, T)"],
    "B T T": ["x @ x.mT"],
    "B 1 D": ["x.narrow(T, 1, 1)", "x.top_k(1, T)[1]", "x.split([1, 2], T)[0]"],
    "B 2 D": ["x.index_exclude(i, T)", "x[:, 1:]", "x[:, sa.arange(3) > 0]"],
    "B 5 D": ["x.index_select(i, T)", "x.gather(sa.zeros((2, 5), I64))"],
    "5 T D": ["x.gather_at(i[:, None])"],
    "B 1 T D": ["x.unsqueeze(T)", "x[:, None]", "sa.stack([x], 1)"],
    "B T D 4": ["sa.outer(x, w)"],
    "B 2 2 D": ["nn.max_pool(image, 2)", "nn.avg_pool(image, 2)"],
    "B 4 4 T": ["nn.Conv2d(4, T(3), 1, key=KEY)(image)"],
    "2 3 4": ["x.realize(int, 3, int)"],
}


@pytest.mark.parametrize(
    ("expression", "expected"), [(text, kept) for kept, texts in KEPT.items() for text in texts]
)
def test_names_survive(expression, expected):
    assert names(run(expression)) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("sa.ones(B(3)) + sa.ones(T(3))", "B.* and T.* meet"),
        ("sa.ones(B(3)) @ sa.ones(T(3))", "is B.*is T"),
        ("sa.stack([sa.ones(B(3)), sa.ones(T(3))])", "has T.*has B"),
        ("sa.ones(B(1)) + w", "named axis never stretches"),
        ("sa.ones(B(1)).broadcast_to(3)", "only an unnamed axis"),
        ("plain.sum(B)", "no axis is named B"),
        ("(x @ x.mT).sum(T)", "names both axis 1 and axis 2"),
        ("x.sum(B(2))", "pass the class B"),
        ("x.realize(B, T)", "has 3 axes, but the claim has 2"),
        ("x.realize(B, 5, D)", "axis 1 has size 3, not 5"),
    ],
)
def test_refusals(expression, message):
    with pytest.raises(sa.ShapeError, match=message):
        run(expression)


def test_equal_sizes_with_other_names_share_no_cached_result():
    assert [names(sa.ones(size).exp()) for size in (B(5), T(5), 5)] == ["B", "T", "5"]


def test_an_index_error_names_the_axis():
    with pytest.raises(IndexError, match=r"index 3 is out of range for axis 1 \(T.*size 3"):
        run("x.index_select(i + 3, T)")


def test_realize_does_not_copy():
    x = sa.tensor([[1.0, 2.0]])
    assert x.realize(B, T, dtype=sa.F32)._data is x._data
