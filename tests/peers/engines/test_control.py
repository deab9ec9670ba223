"""Control flow and users' own ops, under our transforms and under each engine's."""

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import F32, Tensor
from tests.control.support import OTHERS, REVERSE, gradient, total
from tests.control.test_composition import ARGUMENTS, PROGRAMS, until_small

from .support import assert_same

TRANSFORMS = {"alone": lambda f: f, "hessian": lambda f: gradient(gradient(f))} | REVERSE | OTHERS


@pytest.mark.one_in(4)
@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", TRANSFORMS)
def test_under_our_transforms(program, name, target):
    f = TRANSFORMS[name](lambda xs: program(sa, *xs))
    if program is until_small and name in (*REVERSE, "hessian"):
        with pytest.raises(sa.TracerError, match="no reverse mode"):
            f(target(ARGUMENTS))
    else:
        assert_same(f(target(ARGUMENTS)), f(ARGUMENTS))


def own_gradient(target, f, xs):
    """By the engine's autodiff."""
    if target.engine == "jax":
        import jax

        return jax.jit(jax.grad(lambda xs: f(xs).unwrap()))(target(xs))
    import torch

    leaves = [x.unwrap().requires_grad_() for x in target(xs)]
    out = f(tuple(map(sa.wrap, leaves))).unwrap()
    return tuple(map(sa.wrap, torch.autograd.grad(out, leaves, materialize_grads=True)))


@pytest.mark.parametrize("program", [p for p in PROGRAMS if p is not until_small])
def test_under_the_engines_autodiff(program, target):
    def f(xs):
        return total(program(sa, *xs))

    assert_same(own_gradient(target, f, ARGUMENTS), sa.grad(f)(ARGUMENTS))


def test_a_branch_that_is_not_chosen_raises_nothing(default_target):
    def f(table, k):
        return sa.cond(k < 3, lambda: table[k], lambda: table.sum())

    for call in (f, sa.jit(f)):
        assert call(*default_target((sa.arange(0.0, 3), sa.tensor(7)))).item() == 3


def test_keys_pass_through_loops_and_branches(default_target):
    def f(key, flag):
        def step(key, _):
            key, own = sa.random.split(key)
            return key, sa.random.uniform(own, 2)

        key, draws = sa.scan(step, key, None, length=3)
        key = sa.cond(flag, lambda: sa.random.split(key)[0], lambda: sa.random.key(5))
        start = sa.tensor(0), key
        return draws, sa.while_loop(
            lambda c: c[0] < 2, lambda c: (c[0] + 1, step(c[1], 0)[0]), start
        )

    given = sa.random.key(1), sa.tensor(True)
    assert_same(sa.jit(f)(*default_target(given)), f(*given), default_target.engine)


@sa.custom_vjp
def rounded(x):
    return x.round()


rounded.defvjp(lambda x: (rounded(x), x), lambda x, cotangent: (cotangent * x.cos(),))


@sa.custom_op
def cubed(x: Tensor[F32, 3]) -> Tensor[F32, 3]:
    return sa.tensor(x.numpy() ** 3)


cubed.defvjp(lambda x: (cubed(x), x), lambda x, ct: (sa.tensor(3 * x.numpy() ** 2 * ct.numpy()),))


@pytest.mark.parametrize("op", [rounded, cubed])
def test_a_custom_derivative_holds_under_every_autodiff(op, target):
    def f(xs):
        return op(xs[0] * 2).sin().sum()

    xs = (sa.tensor([0.3, -0.8, 0.6]),)
    expected = sa.grad(f)(xs)
    assert_same(sa.grad(f)(target(xs)), expected, target.engine)
    assert_same(sa.jit(sa.grad(f))(target(xs)), expected, target.engine)
    assert_same(own_gradient(target, f, xs), expected)


def test_a_custom_op_may_not_close_over_what_the_engine_differentiates(target):
    def f(xs):
        op = sa.custom_vjp(lambda x: x * xs[1])
        op.defvjp(lambda x: (op(x), None), lambda _, cotangent: (cotangent,))
        return op(xs[0]).sum()

    with pytest.raises(sa.TracerError, match="closes over"):
        own_gradient(target, f, (sa.ones(2), sa.ones(2)))


def test_remat_spares_pytorchs_autograd(on_torch):
    import torch

    def stored(f):
        sizes, x = [], on_torch(sa.ones(100)).unwrap().requires_grad_()
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            f(sa.wrap(x))
        return sum(sizes)

    def chain(x):
        return x.sin().sin().sin().sin()

    assert stored(sa.remat(chain)) <= 100 < stored(chain)


def test_what_needs_values_says_so_on_the_meta_device():
    pytest.importorskip("torch")
    x = sa.place(sa.ones(3), "torch", "meta")
    assert sa.cond(x[0] > 0, lambda: x, lambda: -x).device == "meta"
    with pytest.raises(NotImplementedError, match="torch engine cannot run the custom op cubed"):
        cubed(x)
    for use, f in {
        "while_loop": lambda: sa.while_loop(lambda x: x[0] < 2, lambda x: x + 1, x),
        "nonzero": x.nonzero,
        "conversion to NumPy": lambda: np.asarray(x),
    }.items():
        with pytest.raises(sa.TracerError, match=f"{use} needs .* the torch engine knows only"):
            f()
