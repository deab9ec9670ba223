"""PyTorch's and JAX's arrays on their way in and out. Skipped without those."""

import operator

import numpy as np
import pytest

import shapely_ad as sa

torch = pytest.importorskip("torch")
jnp = pytest.importorskip("jax.numpy")

VALUES = [[1.5, -0.25], [0.0, 96.0]]


def from_torch(values, dtype):
    return torch.tensor(values).to(getattr(torch, dtype))


def from_jax(values, dtype):
    return jnp.array(values, getattr(jnp, dtype))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("make", [from_torch, from_jax])
@pytest.mark.parametrize("read", [sa.tensor, sa.from_dlpack, lambda rows: sa.tensor(list(rows))])
def test_narrow_floats_widen(read, make, dtype):
    x = read(make(VALUES, dtype))
    assert (x.dtype, x.tolist()) == (sa.F32, VALUES)


def test_narrow_integers_widen():
    x = sa.tensor(from_jax([-8, 7], "int4"))
    assert (x.dtype, x.tolist()) == (sa.I64, [-8, 7])


@pytest.mark.parametrize("read", [sa.tensor, sa.from_dlpack])
def test_a_pending_negation_is_not_lost(read):
    assert read(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


def test_a_producer_that_numpy_cannot_read_is_explained():
    class Wrapper:
        __dlpack__ = from_torch(VALUES, "bfloat16").__dlpack__

    with pytest.raises(BufferError, match="convert it to float32"):
        sa.from_dlpack(Wrapper())


@pytest.mark.parametrize(("make", "name"), [(from_torch, "torch.Tensor"), (from_jax, "jax.Array")])
@pytest.mark.parametrize(
    "op", [operator.add, operator.matmul, operator.eq, operator.lt, sa.maximum]
)
def test_an_op_names_the_library_of_a_foreign_operand(op, make, name):
    ours, theirs = sa.tensor(VALUES), make(VALUES, "float32")
    for operands in ((ours, theirs), (theirs, ours)):
        with pytest.raises(TypeError, match=f"not {name}. Make one with sa.tensor"):
            op(*operands)


def test_pytorch_gets_no_negative_stride():
    x = sa.tensor(VALUES)
    with pytest.raises(BufferError, match="flipped"):
        torch.from_dlpack(x.flip(0), copy=False)
    assert torch.from_dlpack(x.flip(0)).tolist() == VALUES[::-1]
    one_row = sa.tensor(np.ones((1, 4, 3))).flip(0)[:, ::2]
    assert torch.from_dlpack(one_row, copy=False).tolist() == one_row.tolist()


def test_donation_leaves_what_pytorch_shares():
    x = sa.tensor(VALUES)
    shared = torch.from_dlpack(x, copy=False)
    sa.jit(lambda x: x.index_add(sa.tensor([0]), sa.ones((1, 2))), donate=0)(x)
    assert shared.tolist() == VALUES
