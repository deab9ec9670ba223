"""Past each limit the answer is a refusal, or `int`. Without the limits these would not end."""

import functools

import pytest

import shapely_ad as sa
from shapely_ad._shapes.arguments import MAX_RANK
from shapely_ad._shapes.dims import MAX_ATOMS, UNKNOWN, Symbol, product, symbol, total
from shapely_ad._shapes.proofs import at_most, equal
from tests.checker.harness import run_warm

DIMS = [symbol(Symbol(f"N{number}")) for number in range(MAX_ATOMS + 1)]
A, B = DIMS[:2]
FULL = sa.zeros((1,) * MAX_RANK)


class Batch(sa.Axis): ...


@pytest.mark.parametrize(
    "expression",
    [
        "sa.zeros((1,) * 33)",
        "sa.zeros((1,) * 100_000)",
        "sa.tensor(functools.reduce(lambda rows, _: [rows], range(100_000), 0))",
        "x[None]",
        "x.unsqueeze(0)",
        "x.reshape(*x.shape, 1)",
        "x.broadcast_to((1, *x.shape))",
        "sa.stack([x])",
        "sa.outer(x, x)",
        "x.index_select(sa.tensor([[0]]))",
        "sa.einsum('...,i->...i', x, sa.ones(1))",
        "sa.vmap(lambda _: x)(sa.ones(1))",
        "sa.jacfwd(lambda x: x)(x)",
        "sa.jacrev(lambda x: x)(x)",
    ],
)
def test_too_many_axes(expression):
    with pytest.raises(sa.ShapeError, match=str(MAX_RANK)):
        eval(expression, {"sa": sa, "functools": functools, "x": FULL})


def test_the_highest_rank_is_usable():
    assert sa.grad(lambda x: (x @ x + x).softmax(0).cumsum(-1).sum())(FULL).shape == FULL.shape


def test_an_expression_at_the_limit_is_kept():
    assert product(DIMS[:-1]) != UNKNOWN == product(DIMS)


@pytest.mark.parametrize(
    "step",
    [
        lambda dim, other: dim * dim,
        lambda dim, other: dim * (other + 1),
        lambda dim, other: (dim + other) // (dim + 1),
        lambda dim, other: dim // other + dim // 3,
    ],
)
def test_a_growing_expression_becomes_int(step):
    assert functools.reduce(step, DIMS[2:], A + B) == UNKNOWN


def test_a_proof_with_too_many_cases_stays_open():
    floors = total(dim // 97 * 97 for dim in DIMS[:20])
    assert equal(floors, total(DIMS[:20])) is None
    assert at_most(total(DIMS[:20]), floors) is None


def test_a_named_size_outlives_its_formula():
    size = Batch(1)
    for _ in range(1000):
        size = size * size + Batch(1) - 1
    assert sa.zeros((size,)).shape == (1,)


def test_the_checker_at_the_limits(tmp_path):
    lines = [
        "from typing import TypeVar",
        "import shapely_ad as sa",
        "N = TypeVar('N', bound=int)",
        "def f(n: N, x: sa.Tensor[sa.F32, N], k: sa.Tensor[sa.F32, 2]) -> None:",
        f"    sa.zeros({(1,) * 33})",
        "    m = n + 1",
        *["    m = m * m"] * 40,
        "    reveal_type(m)",
        *["    x = sa.outer(x, x).flatten()"] * 40,
        "    reveal_type(x)",
        *["    k = sa.outer(k, k).flatten()"] * 40,
    ]
    (tmp_path / "large.py").write_text("\n".join(lines))
    rank, size, tensor, count, *_ = run_warm(tmp_path, "large.py")
    assert (rank.code, str(MAX_RANK) in rank.text) == ("shape", True)
    assert size.text.endswith('int"') and tensor.text.endswith('int]"')
    assert "beyond what a tensor can address" in count.text
