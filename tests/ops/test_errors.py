"""Bad input gets an error that names its cause."""

import math
import re

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import DTypeError, ShapeError

from .samples import NAMESPACE
from .support import each_sample, results, takes_tensors

NOT_TENSORS = [
    ("sa.tensor([[1], [1, 2]])", ShapeError, "ragged"),
    ("sa.tensor([1, [1, 2]])", ShapeError, "ragged"),
    ("sa.tensor([np.ones(2), np.ones(3)])", ShapeError, "ragged"),
    ("sa.tensor(['a'])", DTypeError, "strings"),
    ("sa.tensor([1, None])", DTypeError, "NoneType"),
    ("sa.tensor(np.array([1], object))", DTypeError, "Python objects"),
    ("sa.tensor(np.ones(2, complex), F32)", DTypeError, "complex"),
    ("sa.tensor(n for n in [1])", DTypeError, "generator"),
    ("sa.tensor(np.ma.masked_all(2))", TypeError, "mask"),
    ("sa.from_dlpack([1])", TypeError, "list has no __dlpack__"),
    ("sa.Tensor([1])", TypeError, "sa.tensor"),
    ("np.ones(3) * x", TypeError, "not ndarray"),
    ("x[0.5]", TypeError, "not float"),
    ("x[[0]]", TypeError, "sa.tensor(positions)"),
    ("sa.indices([1.0], 3)", DTypeError, "integer dtype"),
    ("sa.random.key(1.5)", TypeError, "seed must be an int"),
]
DTYPES = [
    ("x + x.astype(F64)", DTypeError, "astype"),
    ("i + i.astype(I32)", DTypeError, "astype"),
    ("i * 0.5", DTypeError, "astype"),
    ("i / i", DTypeError, "astype"),
    ("i.mean()", DTypeError, "astype"),
    ("(x > 0) * 2.0", DTypeError, "astype"),
    ("x & x", DTypeError, "Bool"),
    ("sa.where(x, x, x)", DTypeError, "Bool"),
    ("x.astype(np.float32)", DTypeError, "one of F16, BF16, F32"),
    ("x.realize(2, 3, dtype=F64)", DTypeError, "astype"),
    ("nn.Linear(3, 2, key=KEY)(x.astype(F64))", DTypeError, "astype"),
]
VALUES = [
    ("sa.tensor([2**63])", OverflowError, "does not fit I64"),
    ("sa.tensor([2**70])", OverflowError, "does not fit I64"),
    ("sa.full(2, 2**70)", OverflowError, "does not fit I64"),
    ("i.astype(I32) + 2**40", OverflowError, "does not fit I32"),
    ("(i * 2**40).astype(I32)", OverflowError, "does not fit I32"),
    ("(x * nan).astype(I64)", OverflowError, "nan does not fit"),
    ("x + 10**400", OverflowError, "does not fit F32"),
    ("i // 0", ZeroDivisionError, "by zero"),
    ("2 % i", ZeroDivisionError, "by zero"),
    ("i ** -1", ValueError, "astype(F32)"),
    ("x.clip(2, 1)", ValueError, "Swap"),
    ("x.clip(nan)", ValueError, "NaN"),
    ("x.argsort(0, 'no')", TypeError, "True or False"),
    ("x.gelu('none')", TypeError, "True or False"),
    ("x.narrow(1, 2, 2)", IndexError, "past the end"),
    ("x.top_k(4, 1)", ShapeError, "Lower k"),
    ("x[:0].max(0)", ValueError, "empty axis"),
    ("x.item()", ShapeError, "6 elements"),
    ("bool(x)", ShapeError, "any() or all()"),
    ("sa.indices([-1], 3)", IndexError, "index -1"),
    ("sa.batches(x, x.T, size=1)", ShapeError, "one row for each"),
    ("sa.batches(x, size=0)", ValueError, "at least 1"),
    ("sa.zeros((2**40, 2**40))", ValueError, "beyond what a tensor can address"),
    ("sa.zeros((0, 2**70))", ValueError, "beyond what a tensor can address"),
    ("x.repeat(2**40, 2**40)", ValueError, "beyond what a tensor can address"),
    ("x[:0].reshape(0, 2, 1)", ValueError, "leaves a remainder"),
    ("+(x > 0)", DTypeError, "astype"),
    ("sa.random.key(2**64)", OverflowError, "64 bits"),
    ("sa.random.normal(sa.random.split(KEY), 2)", ShapeError, "a key"),
    ("sa.random.randint(KEY, 2, 3, 3)", ValueError, "Raise high"),
    ("sa.random.randint(KEY, 2, 2**63 - 2, 2**63 + 5)", OverflowError, "does not fit I64"),
    ("sa.random.categorical(KEY, x * nan)", ValueError, "a logit is NaN"),
    ("sa.random.categorical(KEY, x - inf)", ValueError, "every logit of a draw is -inf"),
    *((f"sa.random.gamma(KEY, x * {a})", ValueError, "positive") for a in (0, -1, "inf", "nan")),
    ("nn.max_pool(sa.ones((1, 3, 4, 1)), 2)", ShapeError, "does not divide"),
    ("nn.max_pool(sa.ones((1, 0, 2, 1)), 2, padding=1)", ValueError, "padding alone"),
    ("nn.mse_loss(x, x[0])", ShapeError, "never broadcasts"),
    ("nn.layer_norm(x, x[0], x[0], None)", TypeError, "eps must be a Python number"),
    ("nn.LayerNorm(3, eps=-1)", ValueError, "eps must not be negative"),
    ("nn.BatchNorm(3, eps=nan)", ValueError, "eps must not be negative"),
    ("nn.BatchNorm(3, momentum=2)", ValueError, "from 0 to 1"),
    ("nn.BatchNorm(3)(x[:0], nn.BatchNorm(3).init_state(), training=True)", ValueError, "empty"),
    ("nn.Dropout(1)", ValueError, "below 1"),
    ("nn.Dropout('0.1')", TypeError, "Python number"),
    ("nn.MultiHeadAttention(4, 3, key=KEY)", ShapeError, "3 heads"),
    ("nn.MultiHeadAttention(4, 2, key=KEY, causal='no')", TypeError, "True or False"),
    ("nn.Sequential([abs])", TypeError, "one by one"),
]
HABITS = [
    ("x.sum(dim=0)", TypeError, "Write axis="),
    ("x.softmax(dim=0)", TypeError, "Write axis="),
    ("x.mean(0, keepdim=True)", TypeError, "Write keepdims="),
    ("x.flatten(start_dim=1)", TypeError, "Write start="),
    ("sa.concat([x], dim=0)", TypeError, "Write axis="),
    ("sa.indices(i, 2, padding_idx=0)", TypeError, "Write padding_index="),
    ("nn.Embedding(3, 2, key=KEY, padding_idx=0)", TypeError, "Embedding has no argument"),
    ("x.gather(1, i)", TypeError, "x.gather(index, axis=1)"),
    ("x.index_select(0, i)", TypeError, "x.index_select(index, axis=0)"),
    ("x.scatter_add(0, i, x)", TypeError, "x.scatter_add(index, source, axis=0)"),
    ("x.select(0, 1)", TypeError, "subscript: x[:, 2]"),
    ("x.select(dim=0, index=1)", TypeError, "subscript: x[:, 2]"),
    ("x.transpose(dim0=0, dim1=1)", TypeError, "Write a="),
    ("sa.random.normal(0, (2,))", TypeError, "sa.random.key(seed)"),
    ("x.split(2)", TypeError, "chunk(n)"),
    ("x.view(6)", AttributeError, "x.reshape"),
    ("x.backward()", AttributeError, "sa.grad"),
    ("x.__setitem__(0, 1)", TypeError, "immutable"),
]


@pytest.mark.parametrize(("expression", "kind", "words"), NOT_TENSORS + DTYPES + VALUES + HABITS)
def test_message(expression, kind, words):
    given = {"x": sa.ones((2, 3)), "i": sa.tensor([1, 0]), "np": np}
    with pytest.raises(kind) as caught:
        eval(expression, NAMESPACE | given | {"nan": math.nan, "inf": math.inf})
    assert words in str(caught.value)


def takes_only_tensors(op, sample):
    return takes_tensors(op, sample) and op not in ("tensor", "indices") and operands(sample)


def operands(sample):
    """The inputs that are passed to the op, and not the one whose method or operator it is."""
    receiver = re.match(r"(?:abs\(|iter\(|[-+~]|\S+ \S+ (?=x$))?(\w+)", sample.expression)[1]
    return [name for name in sample.inputs if name != receiver]


@each_sample(takes_only_tensors)
def test_an_array_in_place_of_a_tensor(sample):
    for name in operands(sample):
        with pytest.raises(TypeError, match=r"not ndarray.*sa\.tensor"):
            results(sample, **{name: sample.inputs[name]})
