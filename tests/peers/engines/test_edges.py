"""Names, errors, and the values on which the libraries differ from us."""

import math

import numpy as np
import pytest

import shapely_ad as sa
from tests.ops import test_errors, test_names
from tests.ops.samples import NAMESPACE

from .support import assert_same

NAN, INF = math.nan, math.inf
GIVEN = {
    "odd": sa.tensor([NAN, -INF, -2.5, -0.0, 0.0, 0.5, 0.5, 1.5, INF, -NAN]),
    "ties": sa.tensor([[1.0, 3.0, 3.0, 0.0], [2.0, 2.0, 0.0, 0.0]]),
    "n": sa.tensor([-7, -1, 0, 5, 7, 5]),
    "i": sa.tensor([1, 0, 1, 1]),
    "KEY": sa.random.split(sa.random.key(2**40))[1],
}


def run(expression, tensors):
    return eval(expression, NAMESPACE | tensors | {"nan": NAN, "inf": INF, "np": np})


FUNCTIONS = "sign abs relu round floor exp log sqrt tanh sigmoid softplus erf expm1 log1p isinf"
VALUES = [
    *(f"odd.{name}()" for name in FUNCTIONS.split()),
    *(f"odd.{name}(0)" for name in ("max", "min", "argmax", "argmin", "argsort", "sort", "cumsum")),
    *("odd.argsort(0, True)", "odd.sort(0, True)", "odd.top_k(4, 0)", "sa.unique(odd)"),
    *("sa.maximum(odd, odd.flip(0))", "sa.minimum(odd, 0.5)", "sa.where(odd > 0, odd, 1.0)"),
    *(f"sa.searchsorted(odd.sort(0), odd, {side!r})" for side in ("left", "right")),
    *("odd.astype(Bool)", "odd.clip(-1, 1)", "1e-3 / (odd * 1e-37)", "odd[1:2].logsumexp()"),
    *(f"sa.zeros(2).index_{how}(sa.arange(10) % 2, odd.at[0].set(0))" for how in ("max", "min")),
    *("ties.argmax(1)", "ties.argmin(1)", "ties.argsort(1, True)", "ties.top_k(3, 1)"),
    *("n // 2", "n // -2", "n % 3", "n % -3", "n**2", "(n.astype(F32) / 2).astype(I32)"),
    *("n.astype(I32).sum()", "(n > 0).argmax()", "(n > 0).sort(0)", "n[None] @ n[:, None]"),
    *("ties[:, 0].at[i].set(ties[0])", "ties.sum(())", "ties[::-1, 3:0:-2]"),
    "nn.attention(ties, ties, ties, mask=sa.tensor([[False, False], [True, False]]))",
    "nn.attention(ties, ties, ties, bias=sa.tensor([[-inf, -inf], [1, -inf]]))",
    "nn.attention(ties.T, ties[:, :2], ties[:, :2], causal=True)",
    "nn.attention(ties, ties, ties, causal=True, scale=0)",
    "nn.layer_norm(ties + 1000, ties[0], ties[1])",
    "nn.batch_norm(ties.T + 100, sa.ones(2), ties[1, :2])",
    "nn.cross_entropy(ties, i[:2] * 0 - 100, ignore_index=-100)",
    *("sa.random.split(KEY, 3)", "sa.random.uniform(KEY, 999)", "sa.random.normal(KEY, 999)"),
    *("sa.random.randint(KEY, 99, -5, 2**31 - 9)", "sa.random.permutation(KEY, 99)"),
    *("sa.stack([KEY, sa.random.key(1)])[i]", "KEY == KEY.flip(0)"),
    "sa.random.truncated_normal(KEY, 99, 12, 13)",
]


@pytest.mark.parametrize("expression", VALUES)
def test_values(expression, default_target):
    assert_same(run(expression, default_target(GIVEN)), run(expression, GIVEN))


KINKS = [
    *(f"x.{call}" for call in ("abs()", "relu()", "softplus()", "leaky_relu()", "elu()", "max(1)")),
    *("x.sort(1) * x", "sa.maximum(x, x.flip(1))", "x.clip(0, 3)", "x.prod(1)", "x.cumprod(1)"),
    *("nn.max_pool(x[None, :, :, None], 2)", "x[1:, 2:].norm()", "x[1, :2].std()"),
    "x[:, 0].index_max(sa.tensor([0, 0, 1, 1]), x[0])",
    "nn.normalize(x[1:, 2:], eps=0.5)",
]


@pytest.mark.parametrize("expression", KINKS)
def test_gradients_at_ties_and_kinks(expression, target):
    def total(x):
        return run(expression, {"x": x}).sum()

    x, expected = target(GIVEN["ties"]), sa.grad(total)(GIVEN["ties"])
    assert_same(target.at_once(sa.grad(total))(x), expected, target.engine)
    if target.engine == "torch":
        total(sa.wrap(leaf := x.unwrap().requires_grad_())).unwrap().backward()
        assert_same(sa.wrap(leaf.grad), expected)
    else:
        import jax

        assert_same(jax.jit(jax.grad(lambda x: total(x).unwrap()))(x), expected)


def test_our_gradient_ignores_a_branch_that_is_not_taken(target):
    gradient = sa.grad(lambda x: sa.where(x > 0, x.sqrt(), 0.0).sum())
    assert gradient(target(sa.tensor([-1.0, 4.0]))).tolist() == [0, 0.25]


BAD_POSITIONS = [
    *("ties[bad]", "ties.index_select(bad)", "ties.T.index_select(bad, 1)", "ties.T[i, bad]"),
    *("ties.index_select(bad, padding_index=1)", "ties.T.select(bad)", "ties[:, 0].take(bad)"),
    *("ties.gather(bad[None], 0)", "ties.scatter_add(bad[None], ties[:1], 0)"),
    *(f"ties[:, 0].index_{how}(bad, ties[0])" for how in ("add", "max", "min")),
    *("ties.at[bad].set(1)", "ties.at[bad].add(1)", "ties.gather_at(bad[:, None])"),
    *("ties.narrow(0, bad[2], 1)", "sa.indices(bad, 2)", "sa.one_hot(bad, 2)"),
    *("sa.bincount(bad, 2)", "nn.cross_entropy(ties.T, bad)"),
    "nn.embedding_bag(ties, bad, i[1:3])",
    "sa.scan(lambda c, k: (c + ties[k], None), ties[0], bad)[0]",
    "sa.cond(i[0] > 0, lambda: ties[bad], lambda: ties[i])",
    "sa.while_loop(lambda k: k < 4, lambda k: k + 1 + 0 * i[:2][bad[k]], i[1])",
    "sa.vmap(lambda k: ties[k])(bad)",
]


def message(kind, f, *arguments):
    with pytest.raises(kind) as caught:
        f(*arguments).numpy()
    return str(caught.value)


@pytest.mark.parametrize("expression", BAD_POSITIONS)
def test_a_bad_position_is_an_index_error(expression, default_target):
    def f(tensors):
        return run(expression, tensors)

    for value in (-1, 2):
        given = GIVEN | {"bad": sa.tensor([1, 0, value, 1])}
        placed = default_target(given)
        eager = message(IndexError, f, placed)
        assert f"index {value} is out of range" in eager
        assert eager == message(IndexError, f, given) or default_target.device == "cuda"
    with pytest.raises(IndexError, match="index 2 is out of range"):
        sa.jit(f)(placed)
    good = GIVEN | {"bad": GIVEN["i"]}
    assert_same(f(default_target(good)), f(good))


@pytest.mark.parametrize("expression", BAD_POSITIONS)
def test_and_fails_inside_jax_jit(expression, on_jax):
    import jax

    compiled = jax.jit(lambda tensors: run(expression, tensors))
    assert_same(
        compiled(on_jax(GIVEN | {"bad": GIVEN["i"]})), run(expression, GIVEN | {"bad": GIVEN["i"]})
    )
    with pytest.raises(Exception, match="an index is out of range"):
        compiled(on_jax(GIVEN | {"bad": sa.tensor([1, 0, -1, 1])})).numpy()


OTHER_FAULTS = [
    *((f"sa.linalg.{op}(ties[:, :2] * 0)", np.linalg.LinAlgError) for op in ("inv", "cholesky")),
    *((f"sa.linalg.{op}(ties[:, :2] * nan)[0]", np.linalg.LinAlgError) for op in ("svd", "eigh")),
    ("sa.linalg.solve(ties[:, 1:3].at[1].set(3), ties)", np.linalg.LinAlgError),
    ("sa.linalg.solve_triangular(ties[:, 2:], ties)", np.linalg.LinAlgError),
    *(
        (f"nn.embedding_bag(ties, i, {o})", IndexError)
        for o in ("i[:1]", "i[sa.tensor([1, 0, 1])]", "5 * i[1:]")
    ),
    *(("n // n", ZeroDivisionError), ("5 % n", ZeroDivisionError), ("n**n", ValueError)),
    *(("odd.astype(I64)", OverflowError), ("(ties * 2**30).astype(I32)", OverflowError)),
    ("sa.random.bernoulli(KEY, ties)", ValueError),
    ("sa.random.categorical(KEY, odd)", ValueError),
]


@pytest.mark.parametrize(("expression", "kind"), OTHER_FAULTS)
def test_other_faults_read_as_on_the_host(expression, kind, default_target):
    expected = message(kind, run, expression, GIVEN)
    for f in (run, sa.jit(run)):
        assert message(kind, f, expression, default_target(GIVEN)).endswith(
            expected.split(": ")[-1]
        )


def test_mistakes_get_the_same_errors(target):
    given = {"x": sa.ones((2, 3)), "i": sa.tensor([1, 0])}
    for expression, kind, words in test_errors.DTYPES + test_errors.VALUES + test_errors.HABITS:
        if "gamma" not in expression:
            assert words in message(kind, run, expression, target(given)), expression


def test_axis_names_survive(target, monkeypatch):
    for make in (sa.ones, sa.zeros):
        monkeypatch.setattr(sa, make.__name__, lambda *given, make=make: target(make(*given)))
    for expected, expressions in test_names.KEPT.items():
        for expression in expressions[:: 1 if target.engine == "torch" else 6]:
            if "gamma(KEY" not in expression:
                assert test_names.names(test_names.run(expression)) == expected, expression
