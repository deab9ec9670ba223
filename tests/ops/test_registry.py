"""Ops, shape rules, primitives and samples all account for one another."""

import inspect
import operator

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._ir.primitive import MANY_ELEMENTS, PRIMITIVES, Primitive
from shapely_ad._ir.tracers import innermost
from shapely_ad._shapes.rules import RULES
from shapely_ad._tensor import checking, subscripts

from .samples import SAMPLES
from .support import float_names, results, takes_tensors, tensors_of

# These read a tensor or a setting, work on whole trees, or take their shapes from other ops.
NOT_OPS = {
    *(f"Tensor.{name}" for name in ("shape", "dtype", "ndim", "at", "numpy", "tolist")),
    *("default", "from_dlpack", "get_num_threads", "set_num_threads", "random.key"),
    *("scan", "cond", "while_loop", "remat", "eval_shape", "checked", "shape_rule"),
    *("trace", "save", "load", "to_dict", "from_dict"),
    *("wrap", "place", "to_torch", "Tensor.unwrap", "Tensor.engine", "Tensor.device"),
    *("nn.from_state_dict", "nn.with_batch_statistics"),
    *("nn.Dropout", "nn.Sequential", "nn.Sequential.__call__"),
}
# tests/sparse accounts for the others.
DENSE_RULES = {op for op in RULES if not op.startswith("sparse.")}
# The checker takes the type of `sa.tensor` from its rule. A running one has the data to go by.
STATIC_ONLY = {"tensor"}


def is_operator(name):
    plain = name.replace("__r", "__", 1)
    protocols = ("__index__", "__setitem__", "__rmatmul__")
    known = any(callable(vars(operator).get(spelling)) for spelling in (name, plain))
    return name == "__iter__" or (known and name not in protocols)


def public_ops():
    ops = {
        f"Tensor.{name}": member.fget if isinstance(member, property) else member
        for base in sa.Tensor.__mro__
        if base.__module__.startswith("shapely_ad")
        for name, member in vars(base).items()
        if not name.startswith("_") or (name.endswith("__") and is_operator(name))
    }
    at = sa.zeros(()).at
    for owner, name in ((at, "__getitem__"), (at[...], "set"), (at[...], "add")):
        ops[f"Tensor.at.{name}"] = getattr(type(owner), name)
    for prefix, module in (
        ("", sa),
        ("nn.", sa.nn),
        ("nn.init.", sa.nn.init),
        ("random.", sa.random),
        ("linalg.", sa.linalg),
    ):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member) and "._transforms" not in member.__module__:
                ops[prefix + name] = member
            elif member in sa.nn.Module.__subclasses__():
                ops[prefix + name] = member.__init__
                ops[f"{prefix}{name}.__call__"] = member.__call__
                if hasattr(member, "step"):
                    ops[f"{prefix}{name}.step"] = member.step
    return ops


def test_every_rule_has_samples():
    assert {op for op, samples in SAMPLES.items() if samples} == DENSE_RULES


def test_every_public_op_has_a_rule():
    assert set(public_ops()) == DENSE_RULES | NOT_OPS


@pytest.mark.parametrize("op", sorted(DENSE_RULES))
def test_a_rule_has_the_parameters_of_its_op(op):
    of_op = list(inspect.signature(public_ops()[op]).parameters.values())
    of_rule = list(RULES[op].parameters.values())
    if of_op[0].name == "self":
        is_method = op.startswith("Tensor.") or op.endswith((".__call__", ".step"))
        of_op, of_rule = of_op[1:], of_rule[is_method:]
    expected = [(p.name, p.default) for p in of_op if p.name in RULES[op].parameters]
    assert [(p.name, p.default) for p in of_rule] == expected


@pytest.mark.parametrize("op", sorted(DENSE_RULES - STATIC_ONLY))
def test_samples_run_the_rule_that_they_are_filed_under(op, monkeypatch):
    ran = []

    def record(*arguments):
        ran.append(op)
        return rule(*arguments)

    rule = RULES[op]
    monkeypatch.setitem(RULES, op, record)
    for sample in SAMPLES[op]:
        monkeypatch.setattr(checking, "_results", {})
        monkeypatch.setattr(subscripts, "_views", {})
        checking.check_plain.cache_clear()
        ran.clear()
        results(sample)
        assert ran, sample.expression


def test_every_primitive_is_reached_and_infers_its_result(monkeypatch):
    reached = set()
    call = Primitive.bind

    def checked(primitive, operands, params):
        out = call(primitive, operands, params)
        assert primitive.infer(*operands, **params) == (out.shape, out.dtype), primitive
        if innermost(operands) is None:
            reached.add(primitive)
        return out

    monkeypatch.setattr(Primitive, "bind", checked)
    for op, samples in SAMPLES.items():
        for sample in samples:
            results(sample)
            if takes_tensors(op, sample) and float_names(sample):
                for dtype in {np.float32, sample.inputs[float_names(sample)[0]].dtype.type}:
                    arrays = {n: sample.inputs[n].astype(dtype) for n in float_names(sample)}
                    out, pullback = sa.vjp(
                        lambda xs, s=sample: results(s, **xs), tensors_of(arrays)
                    )
                    pullback(out)
    table = sa.nn.Embedding(5, 3, key=sa.random.key(0), sparse=True)
    sa.optim.global_norm(sa.grad(lambda table: table(sa.arange(2)).sum())(table))
    sa.grad(lambda xs: (xs[0] @ xs[1]).sum())((sa.sparse.from_dense(sa.eye(2)), sa.ones((2, 3))))
    sa.grad(lambda x: x[0] * x[1])(sa.ones(2))
    many = sa.zeros(MANY_ELEMENTS, sa.I64)
    sa.eye(2)[many, many]
    ours = {
        value
        for module in vars(sa._ops).values()
        if inspect.ismodule(module)
        for value in vars(module).values()
        if isinstance(value, Primitive)
    }
    assert ours <= set(PRIMITIVES.values())
    assert ours - reached == set()
