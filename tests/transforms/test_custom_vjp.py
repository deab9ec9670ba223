"""Users' own derivatives, and `check_grads`. `test_nesting` has them under every transform."""

import numpy as np
import pytest

import shapely_ad as sa

from .support import assert_close, draw, f64, traced

X = f64([1.0, 2.0, 3.0])


def with_rule(f, backward):
    """`f`, whose arguments are the residuals."""
    op = sa.custom_vjp(f)
    op.defvjp(lambda *args, **kwargs: (op(*args, **kwargs), args), backward)
    return op


def slope(f):
    return sa.grad(lambda *args: f(*args).sum())


clipped = with_rule(lambda x: x, lambda _, ct: (ct.clip(-1.0, 1.0),))
# Its body drops the derivative in `w`, and its rule gives one that no body would.
weighted = with_rule(lambda x, w: x * sa.stop_gradient(w), lambda r, ct: (ct * r[1], 7 * ct))
numpy_sin = with_rule(
    lambda x: sa.tensor(np.sin(x.numpy())),
    lambda r, ct: (sa.tensor(np.cos(r[0].numpy()) * ct.numpy()),),
)


@pytest.mark.parametrize("inner", [lambda f: f, sa.jit, traced, sa.vmap])
@pytest.mark.parametrize("outer", [lambda f: f, sa.jit, traced])
def test_a_rule_that_is_not_linear(inner, outer):
    gradient = outer(slope(lambda x: inner(clipped)(x) * f64([0.5, 4, -4])))
    assert gradient(X).tolist() == [0.5, 1, -1]


@pytest.mark.parametrize("inner", [lambda f: f, sa.jit, sa.vmap, lambda f: sa.jit(sa.vmap(f))])
def test_an_argument_from_a_closure_gets_the_rule(inner):
    rows = draw(2, 3)
    rule = with_rule(weighted, lambda r, ct: (None, 7 * ct.reshape(-1, 3).sum(0)))
    assert slope(lambda w: inner(lambda x: rule(x, w))(rows))(X).tolist() == [14, 14, 14]


def test_a_trace_keeps_the_rule_for_an_argument_from_a_closure():
    assert slope(lambda w: traced(lambda x: weighted(x, w))(X))(X).tolist() == [7, 7, 7]


def test_nested_maps_with_a_shared_argument():
    twice = sa.vmap(sa.vmap(weighted, (0, None)), (None, 0))
    assert slope(lambda w: twice(draw(4, 3), w))(draw(2, 3)).tolist() == [[28] * 3] * 2


@pytest.mark.parametrize("depth", [1, 2])
def test_a_body_that_closes_over_a_mapped_tensor_is_refused(depth):
    def f(x):
        return with_rule(lambda y: y * x, lambda r, ct: (ct,))(x)

    with pytest.raises(sa.TracerError, match="closes over"):
        slope(sa.vmap(f if depth == 1 else sa.vmap(f)))(draw(2, 3))


def test_a_warm_jit_does_not_hide_the_rule():
    compiled = sa.jit(weighted)
    assert compiled(X, X).tolist() == [1, 4, 9]
    assert slope(lambda w: compiled(X, w))(X).tolist() == [7, 7, 7]


def test_an_op_in_numpy():
    rows = draw(2, 3)
    cosines = np.cos(rows.numpy())
    assert_close(sa.vmap(numpy_sin)(rows), np.sin(rows.numpy()))
    assert_close(sa.jit(slope(numpy_sin))(rows), cosines)
    assert_close(sa.vmap(slope(numpy_sin))(rows), cosines)
    assert_close(slope(sa.vmap(numpy_sin))(rows), cosines)
    assert_close(sa.jacrev(numpy_sin)(rows[0]), np.diag(cosines[0]))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sa.jacfwd(numpy_sin)(X), "no forward mode.*reads the cotangent"),
        (lambda: sa.jvp(clipped, (X,), (X,)), "no forward mode.*not linear"),
        (lambda: sa.trace(numpy_sin, X), "cannot be traced"),
        (lambda: slope(slope(numpy_sin))(X), "higher derivatives"),
        (
            lambda: slope(lambda w: with_rule(lambda x: x * w, lambda r, c: (c,))(w))(X),
            "closes over",
        ),
    ],
)
def test_what_a_rule_cannot_give_is_refused(call, words):
    with pytest.raises(sa.TracerError, match=words):
        call()


def test_trees_indices_and_keywords():
    def pick(tree, index, *, factor=1.0):
        return {"picked": tree["x"].take(index) * factor, "index": index}

    def backward(residuals, ct):
        tree, index = residuals
        return {"x": sa.zeros_like(tree["x"]).index_add(index, -ct["picked"]), "y": None}, None

    op, index = with_rule(pick, backward), sa.tensor([2, 2])
    value, grads = sa.value_and_grad(lambda t: op(t, index=index, factor=2.0)["picked"].sum())(
        {"x": X, "y": X}
    )
    assert (value.item(), grads["x"].tolist(), grads["y"].tolist()) == (12, [0, 0, -2], [0, 0, 0])


def test_a_method():
    class Reversal(sa.nn.Module):
        def __init__(self):
            self.strength = f64(2.0)

        __call__ = with_rule(lambda self, x: x, lambda r, ct: (None, -r[0].strength * ct))

    assert slope(Reversal())(X).tolist() == [-2, -2, -2]


@pytest.mark.parametrize(
    ("backward", "error", "words"),
    [
        (lambda r, ct: ct, TypeError, "a tuple of 1 cotangent"),
        (lambda r, ct: (ct, ct), TypeError, "but returns 2"),
        (lambda r, ct: (ct[:2],), sa.ShapeError, "its cotangent"),
        (lambda r, ct: (ct.astype(sa.F32),), sa.DTypeError, "F32"),
        (lambda r, ct: (1.0,), sa.ShapeError, "a tensor or None for argument 0"),
    ],
)
def test_a_backward_function_is_checked(backward, error, words):
    with pytest.raises(error, match=words):
        slope(with_rule(lambda x: x, backward))(X)


def test_a_rule_must_be_given_in_full():
    op = sa.custom_vjp(lambda x: x)
    with pytest.raises(TypeError, match="defvjp"):
        slope(op)(X)
    op.defvjp(lambda x: x, lambda r, ct: (ct,))
    with pytest.raises(TypeError, match=r"\(result, residuals\)"):
        slope(op)(X)


def cube(derivative):
    return with_rule(lambda x: x**3, lambda r, ct: (ct * derivative(r[0]),))


@pytest.mark.parametrize("dtype", [sa.F32, sa.F64])
def test_check_grads_tells_right_from_wrong(dtype):
    args = (X.astype(dtype),)
    sa.check_grads(cube(lambda x: 3 * x * x), args, order=3)
    with pytest.raises(AssertionError, match="order 1"):
        sa.check_grads(cube(lambda x: 3.3 * x * x), args)


@pytest.mark.parametrize("derivative", [3.001, float("nan")])
def test_check_grads_finds_one_wrong_element(derivative):
    factors = f64([3.0] * 99 + [derivative])
    with pytest.raises(AssertionError, match="order 1"):
        sa.check_grads(cube(lambda x: factors * x * x), (draw(100),))


def test_check_grads_finds_an_error_of_second_order():
    op = cube(lambda x: 3 * x * sa.stop_gradient(x))
    sa.check_grads(op, (X,), order=1)
    with pytest.raises(AssertionError, match="order 2"):
        sa.check_grads(op, (X,))


def test_check_grads_of_an_op_in_numpy():
    sa.check_grads(numpy_sin, (X,), order=1)
    with pytest.raises(sa.TracerError, match="order=1"):
        sa.check_grads(numpy_sin, (X,))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sa.check_grads(lambda x: x.argmax(), (X,)), sa.DTypeError, "nothing to check"),
        (lambda: sa.check_grads(lambda x: x, X), TypeError, "as a tuple"),
        (lambda: sa.check_grads(lambda x: x, (X,), 0), ValueError, "at least 1"),
        (lambda: sa.check_grads(lambda x: x, (X,), eps=0), ValueError, "positive"),
    ],
)
def test_check_grads_never_passes_for_want_of_a_check(call, error, words):
    with pytest.raises(error, match=words):
        call()
