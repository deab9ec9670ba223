"""Every op's samples, on each engine against the default one, which `tests/ops` holds to NumPy."""

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._ir.primitive import PRIMITIVES
from shapely_ad._shapes.dtypes import FLOATS
from shapely_ad._transforms.trees import leaves
from tests.ops.support import each_sample, float_names, results, takes_tensors, tensors_of
from tests.ops.test_empty import emptied
from tests.ops.test_halves import takes_floats
from tests.ops.test_transformed import arguments, shape_giving, transformable, variants

from .support import assert_same

IGNORE_THEIR_KEY = "nn.init.zeros", "nn.init.ones", "nn.init.constant"


def can_run(op, sample):
    return transformable(op, sample) and op not in ("random.gamma", *IGNORE_THEIR_KEY)


def varies(op, sample):
    return can_run(op, sample) and not shape_giving(sample)


def outputs(sample, tensors):
    """A vector's sign is the solver's choice, so those of `eigh`, `qr` and `svd` are squared."""
    out = results(sample, **tensors)
    has_signs = sample.expression.startswith(("sa.linalg.eigh", "sa.linalg.qr", "sa.linalg.svd"))
    return [x * x for x in out] if has_signs else out


def loss_of(sample, tensors):
    def loss(floats):
        parts = [y for y in outputs(sample, tensors | floats) if y.dtype in FLOATS]
        dtype = leaves(floats)[0].dtype
        return sum(((y / 8).sin().sum().astype(dtype) for y in parts), sa.zeros((), dtype))

    return loss


def with_derivatives(sample, tensors, order):
    """The results and the gradient, and at order 2 its tangent and its own gradient."""
    found = [outputs(sample, tensors)]
    if floats := {name: tensors[name] for name in float_names(sample)}:
        gradient = sa.grad(loss_of(sample, tensors))
        if order == 1:
            return [*found, gradient(floats)]
        found.append(sa.jvp(gradient, (floats,), (floats,)))
        found.append(sa.vjp(gradient, floats)[1](floats))
    return found


def in_dtype(dtype, sample, tensors):
    return tensors | {name: tensors[name].astype(dtype) for name in float_names(sample)}


@each_sample(can_run)
def test_values_with_default_settings(sample, default_target):
    """Eagerly, in `F32`, and on JAX with `I64` in 32 bits."""
    given = in_dtype(sa.F32, sample, arguments(sample))
    expected, placed = outputs(sample, given), default_target(given)
    if default_target.engine == "jax" and any(x.dtype is sa.F64 for x in expected):
        with pytest.raises(sa.DTypeError, match="jax_enable_x64"):
            outputs(sample, placed)
        return
    found = outputs(sample, placed)
    assert_same(found, expected)
    assert default_target.engine in {x.engine for x in found}


@pytest.mark.one_in(16)
@each_sample(can_run)
def test_derivatives_to_second_order_and_vmap(sample, target):
    given, rng = arguments(sample), np.random.default_rng(0)
    stacks = {name: sa.stack(variants(name, x, rng)) for name, x in given.items()}

    def run(tensors, stacks):
        found = with_derivatives(sample, tensors, 2)
        if shape_giving(sample):
            return found
        last = dict([list(stacks.items())[-1]])
        mapped = sa.vmap(lambda members: with_derivatives(sample, tensors | members, 1))
        return found, mapped(stacks), mapped(last)

    placed = target((given, stacks))
    assert_same((run if shape_giving(sample) else target.at_once(run))(*placed), run(given, stacks))


@each_sample(lambda op, s: can_run(op, s) and len(arguments(s)) > 1)
def test_the_other_operands_follow_any_one(sample, on_torch):
    given = arguments(sample)
    for name, x in given.items():
        assert_same(outputs(sample, given | {name: on_torch(x)}), outputs(sample, given))


@pytest.mark.one_in(8)
@each_sample(lambda op, s: can_run(op, s) and float_names(s))
def test_the_engines_own_gradient(sample, target):
    given = arguments(sample)
    floats = {name: given[name] for name in sorted(float_names(sample))}
    expected = sa.grad(loss_of(sample, given))(floats)
    loss, placed = loss_of(sample, given), target(floats)
    if target.engine == "jax":
        import jax

        found = (jax.jit if not shape_giving(sample) else lambda f: f)(
            jax.grad(lambda floats: loss(floats).unwrap())
        )
        if "x" in shape_giving(sample):
            pytest.skip("JAX hides the values that decide the shape")
        assert_same(found(placed), expected)
        return
    arrays = [x.unwrap().requires_grad_() for x in placed.values()]
    if getattr(total := loss(placed).unwrap(), "requires_grad", False):
        total.backward()
    assert_same([sa.wrap(0 * x if x.grad is None else x.grad) for x in arrays], expected)


@pytest.mark.one_in(16)
@each_sample(lambda op, s: can_run(op, s) and takes_floats(op, s) and "linalg" not in op)
def test_in_bf16(sample, target):
    given = in_dtype(sa.BF16, sample, arguments(sample))
    assert_same(outputs(sample, target(given)), outputs(sample, given))


@pytest.mark.one_in(32)
@each_sample(lambda op, s: can_run(op, s) and takes_tensors(op, s))
def test_with_no_elements(sample, target):
    for tensors in map(tensors_of, emptied(sample)):
        try:
            expected = with_derivatives(sample, tensors, 1)
        except (ValueError, IndexError) as error:
            with pytest.raises(type(error)):
                [x.numpy() for x in outputs(sample, target(tensors))]
        else:
            if leaves(expected):
                assert_same(with_derivatives(sample, target(tensors), 1), expected)


@each_sample(varies)
def test_nothing_needs_values_on_the_meta_device(sample):
    pytest.importorskip("torch")
    given = arguments(sample)
    found = leaves(with_derivatives(sample, sa.place(given, "torch", "meta"), 1))
    expected = leaves(with_derivatives(sample, given, 1))
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in expected]
    assert "meta" in {x.device for x in found}


def test_the_tables_lack_only_the_gamma_draws(target):
    engine = target(sa.ones(1))._data.owner
    known = engine.routes.keys() | engine.lowerings.keys()
    missing = {name for name, p in PRIMITIVES.items() if p not in known and not p.decompose}
    assert missing == {"gamma_quantile", "gamma_moment"}
    with pytest.raises(NotImplementedError, match=f"the {target.engine} engine cannot run gamma"):
        sa.random.gamma(sa.random.key(0), target(sa.ones(2)))
