"""No primitive lacks a rule or a lowering, and each composite is one step."""

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._engines.cpu.native.functions import FUNCTIONS
from shapely_ad._engines.cpu.table import LOWERINGS, Fusion
from shapely_ad._ir.primitive import PRIMITIVES, MultiPrimitive, Primitive, never_raises

from ..fusion.support import normal, work
from ..transforms.support import ops_of

# These give no floats, give floats that depend on none, or are meant to stop a derivative.
WITHOUT_DERIVATIVE = {
    *("equal", "not_equal", "less", "less_equal", "is_finite", "and", "or", "not", "sign"),
    *("floor_divide", "remainder", "argmax", "argsort", "checked_argmax", "stop_gradient"),
    *("floor", "ceil", "trunc", "round", "argmin", "bernoulli", "truncated_quantile"),
    *("in_range", "last_writes", "flat_positions", "group_numbers", "searchsorted", "bag_numbers"),
    *("random_bits", "random_normal", "unit_interval"),
}


@pytest.mark.parametrize("name", sorted(PRIMITIVES))
def test_a_primitive_has_each_rule_or_a_decomposition(name):
    primitive = PRIMITIVES[name]
    assert callable(primitive.evaluate), "Give it NumPy's function, or a kernel in the CPU's table"
    if primitive.decompose is None:
        assert primitive in LOWERINGS, "Say in _engines/cpu/table.py how it fuses, or why it cannot"
        assert primitive.batch is not None
        assert (primitive.jvp is None) == (name in WITHOUT_DERIVATIVE)
        if isinstance(primitive, MultiPrimitive) and primitive.parameters:  # It holds a program.
            assert primitive.vjp is not None
    if isinstance(primitive, Primitive) and (primitive.transpose or primitive.places):
        assert primitive.is_linear is not None


def test_the_table_and_the_code_generator_agree():
    mapped = {p.name for p, lowering in LOWERINGS.items() if lowering.fusion is Fusion.MAP}
    assert mapped == set(FUNCTIONS)
    views = {p for p, lowering in LOWERINGS.items() if lowering.fusion is Fusion.VIEW}
    assert views == {p for p in PRIMITIVES.values() if p.is_view}


def elementwise_functions():
    for name, p in PRIMITIVES.items():
        is_listed_apart = p in LOWERINGS and LOWERINGS[p].fusion is not Fusion.MAP
        if len(getattr(p, "terms", ())) == 1 and hasattr(sa.Tensor, name) and not is_listed_apart:
            yield name


@pytest.mark.parametrize("name", sorted(elementwise_functions()))
def test_an_elementwise_function_fuses_unless_the_table_says_otherwise(name):
    assert work(lambda x: getattr(x * 2, name)() + 1, normal(50_000)) == ["kernel"]


def test_a_name_is_taken_once():
    with pytest.raises(ValueError, match="already a primitive named exp"):
        Primitive(
            "exp", np.exp, accepts=bool, check=never_raises, infer=tuple, batch=None, jvp=None
        )


IMAGES, SCALE = sa.ones((2, 4, 4, 3)), sa.ones((3,))


@pytest.mark.parametrize(
    ("name", "f"),
    [
        ("softmax", lambda x: x.softmax(1)),
        ("log_softmax", lambda x: x.log_softmax(1)),
        ("logsumexp", lambda x: x.logsumexp(1)),
        ("gelu", lambda x: x.gelu()),
        ("layer_norm", lambda x: sa.nn.layer_norm(x, SCALE, SCALE)),
        ("batch_norm", lambda x: sa.nn.batch_norm(x, SCALE, SCALE)),
        ("conv2d", lambda x: sa.nn.conv2d(x, IMAGES, padding="same")),
        ("avg_pool", lambda x: sa.nn.avg_pool(x, 2)),
        ("max_pool", lambda x: sa.nn.max_pool(x, 2)),
        ("max_pool_with_indices", lambda x: sa.nn.max_pool_with_indices(x, 2)),
        ("cross_entropy", lambda x: sa.nn.cross_entropy(x, sa.zeros((2, 4, 4), sa.I64))),
        ("mse_loss", lambda x: sa.nn.mse_loss(x, IMAGES)),
    ],
)
def test_a_composite_is_one_step(name, f):
    assert ops_of(sa.trace(f, IMAGES)) == [name]


def test_attention_is_one_step_between_its_projections():
    layer = sa.nn.MultiHeadAttention(3, 1, key=sa.random.key(0), causal=True)
    assert set(ops_of(sa.trace(layer, IMAGES))) == {
        "reshape",
        "matmul",
        "add",
        "permute",
        "attention",
    }
