"""Samples of operators, elementwise functions, reductions and products."""

import operator

import numpy as np
from scipy import special

from .sample import bools, floats, ints, positive, sample

SAMPLES = {}


def _binary(name, sign, left, right, scalar, reflected=True):
    apply = getattr(operator, f"__{name}__")
    SAMPLES.setdefault(f"Tensor.__{name}__", []).extend(
        [
            sample(f"x {sign} y", lambda x, y: apply(x, y), x=left(2, 1, 3), y=right(1, 4, 3)),
            sample(f"x {sign} y", lambda x, y: apply(x, y), x=left(2, 3), y=right(3)),
            sample(f"x {sign} y", lambda x, y: apply(x, y), x=left(), y=right()),
            sample(f"x {sign} {scalar}", lambda x: apply(x, scalar), x=left(2, 3)),
        ]
    )
    if reflected:
        SAMPLES.setdefault(f"Tensor.__r{name}__", []).append(
            sample(f"{scalar} {sign} x", lambda x: apply(scalar, x), x=right(2, 3))
        )


def _small(*shape):
    return ints(*shape, low=1, high=4)


def _narrow(*shape):
    return ints(*shape, dtype=np.int32)


for _name, _sign in (("add", "+"), ("sub", "-"), ("mul", "*")):
    _binary(_name, _sign, floats, floats, 2.5)
    _binary(_name, _sign, _narrow, _narrow, 3)
_binary("truediv", "/", floats, positive, 2.5)
_binary("pow", "**", positive, floats, 2.5)
_binary("pow", "**", ints, _small, 2)
SAMPLES["Tensor.__pow__"].append(sample("x ** 3", lambda x: x * x * x, x=floats(5)))
for _name, _sign in (("floordiv", "//"), ("mod", "%")):
    _binary(_name, _sign, ints, _small, 7)
for _name, _sign in (("and", "&"), ("or", "|"), ("xor", "^")):
    _binary(_name, _sign, bools, bools, True)
for _name, _sign in zip(
    ["eq", "ne", "lt", "le", "gt", "ge"], ["==", "!=", "<", "<=", ">", ">="], strict=True
):
    _binary(_name, _sign, _small, _small, 2, reflected=False)
    _binary(_name, _sign, floats, floats, 0.5, reflected=False)


def _function(name, reference, draw=floats):
    SAMPLES[f"Tensor.{name}"] = [
        sample(f"x.{name}()", lambda x: reference(x), x=draw(*shape)) for shape in ((2, 3), ())
    ]


def _gelu(x):
    return x * (1 + special.erf(x / 2**0.5)) / 2


def _tanh_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


_function("sin", np.sin)
_function("cos", np.cos)
_function("tan", np.tan, lambda *shape: floats(*shape, low=-1.2, high=1.2))
_function("atan", np.arctan)
_function("exp", np.exp)
_function("log", np.log, positive)
_function("log1p", np.log1p, positive)
_function("sqrt", np.sqrt, positive)
_function("tanh", np.tanh)
_function("sigmoid", special.expit)
_function("lgamma", special.gammaln, positive)
_function("digamma", special.digamma, positive)
_function("gelu", _gelu)
_function("abs", np.abs)
_function("relu", lambda x: x * (x > 0))
SAMPLES["Tensor.gelu"].append(sample("x.gelu(approximate=True)", _tanh_gelu, x=floats(2, 3)))
SAMPLES["Tensor.relu"].append(sample("x.relu()", lambda x: x * (x > 0), x=_narrow(5)))
SAMPLES["Tensor.lgamma"].append(
    sample("x.lgamma()", lambda x: special.gammaln(x), x=floats(3, low=-1.7, high=-1.3))
)


def _reduction(name, reference, draw=floats):
    SAMPLES.setdefault(f"Tensor.{name}", []).extend(
        sample(f"x.{name}({text})", lambda x, k=keywords: reference(x, **k), x=draw(*shape))
        for text, keywords, shape in (
            ("", {}, (2, 3)),
            ("", {}, ()),
            ("0", {"axis": 0}, (4, 3)),
            ("-1", {"axis": -1}, (2, 3, 4)),
            ("1, keepdims=True", {"axis": 1, "keepdims": True}, (2, 3, 4)),
            ("keepdims=True", {"keepdims": True}, (2, 3)),
            ("(2, 0)", {"axis": (0, 2)}, (2, 3, 4)),
        )
        if name != "argmax" or "(" not in text
    )


for _name in ("sum", "mean", "var", "max", "min", "argmax"):
    _reduction(_name, getattr(np, _name))
_reduction("logsumexp", lambda x, **k: np.log(np.exp(x).sum(**k)))
_reduction("any", np.any, bools)
_reduction("all", np.all, bools)
SAMPLES["Tensor.sum"] += [
    sample("m.sum(1)", lambda m: m.sum(1, np.int64), m=bools(2, 5)),
    sample("x.sum(0)", lambda x: x.sum(0, np.int32), x=_narrow(2, 5)),
]
SAMPLES["Tensor.max"].append(sample("x.max(0)", lambda x: x.max(0), x=_narrow(2, 5)))


def _softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def _top(x, k, axis):
    order = np.argsort(-x, axis, kind="stable").take(range(k), axis)
    return np.take_along_axis(x, order, axis), order


def _matmul(left, right, draw=floats):
    return sample("a @ b", lambda a, b: a @ b, a=draw(*left), b=draw(*right))


def _einsum(spec, *shapes):
    draws = {name: floats(*shape) for name, shape in zip("abc", shapes, strict=False)}
    expression = f'sa.einsum("{spec}", {", ".join(draws)})'
    return sample(expression, lambda **arrays: np.einsum(spec, *map(arrays.get, draws)), **draws)


SAMPLES |= {
    "Tensor.__neg__": [sample("-x", lambda x: -x, x=draw(2, 3)) for draw in (floats, ints)],
    "Tensor.__pos__": [sample("+x", lambda x: +x, x=draw(2, 3)) for draw in (floats, ints)],
    "Tensor.__abs__": [sample("abs(x)", lambda x: abs(x), x=draw(2, 3)) for draw in (floats, ints)],
    "Tensor.__invert__": [sample("~m", lambda m: ~m, m=bools(2, 3))],
    "Tensor.polygamma": [
        sample(
            f"x.polygamma({n})",
            lambda x, n=n: special.polygamma(n, x).astype(x.dtype),
            x=positive(2, 3),
        )
        for n in (0, 1, 3)
    ],
    "Tensor.clip": [
        sample("x.clip(-1.0, 0.5)", lambda x: x.clip(-1, 0.5), x=floats(3, 4)),
        sample("x.clip(max=0.5)", lambda x: x.clip(None, 0.5), x=floats(3, 4)),
        sample("x.clip(0)", lambda x: x.clip(0), x=_narrow(6)),
    ],
    **{
        name: [
            sample(f"sa.{name}(a, b)", lambda a, b, f=f: f(a, b), a=floats(2, 3), b=floats(3)),
            sample(f"sa.{name}(0.5, x)", lambda x, f=f: f(0.5, x), x=floats(2, 3)),
            sample(f"sa.{name}(x, 1)", lambda x, f=f: f(x, 1), x=_narrow(2, 3)),
        ]
        for name, f in (("maximum", np.maximum), ("minimum", np.minimum))
    },
    "Tensor.softmax": [
        sample(f"x.softmax({axis})", lambda x, axis=axis: _softmax(x, axis), x=floats(2, 3, 4))
        for axis in (0, -1)
    ],
    "Tensor.log_softmax": [
        sample(f"x.log_softmax({a})", lambda x, a=a: np.log(_softmax(x, a)), x=floats(2, 3, 4))
        for a in (1, -1)
    ],
    "Tensor.cumsum": [
        sample("x.cumsum(0)", lambda x: x.cumsum(0), x=floats(4, 3)),
        sample("x.cumsum(-1)", lambda x: x.cumsum(-1, np.int32), x=_narrow(2, 3)),
        sample("m.cumsum(0)", lambda m: m.cumsum(0, np.int64), m=bools(6)),
    ],
    "Tensor.argsort": [
        sample("x.argsort(0)", lambda x: x.argsort(0), x=floats(4, 3)),
        sample("x.argsort(1)", lambda x: x.argsort(1, "stable"), x=_small(2, 7)),
        sample(
            "x.argsort(1, descending=True)", lambda x: (-x).argsort(1, "stable"), x=_small(2, 7)
        ),
    ],
    "Tensor.top_k": [
        sample("x.top_k(2, 1)", lambda x: _top(x, 2, 1), x=floats(2, 5, 3)),
        sample("x.top_k(3, axis=-1)", lambda x: _top(x, 3, -1), x=_small(2, 7)),
    ],
    "Tensor.__matmul__": [
        _matmul((2, 3), (3, 4)),
        _matmul((3,), (3,)),
        _matmul((2, 3), (3,)),
        _matmul((3,), (3, 4)),
        _matmul((3,), (2, 3, 4)),
        _matmul((5, 2, 3), (3, 4)),
        _matmul((2, 3), (5, 3, 4)),
        _matmul((5, 1, 2, 3), (1, 2, 3, 4)),
        _matmul((2, 3), (3, 4), _narrow),
    ],
    "outer": [
        sample("sa.outer(a, b)", lambda a, b: np.multiply.outer(a, b), a=floats(*s), b=floats(*t))
        for s, t in (((2,), (3,)), ((2, 3), (4, 2)), ((), (3,)))
    ],
    "einsum": [
        _einsum("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
        _einsum("ij,jk", (2, 3), (3, 4)),
        _einsum("ji", (2, 3)),
        _einsum("ii->", (3, 3)),
        _einsum("iji->ji", (3, 2, 3)),
        _einsum("i,j->ji", (2,), (3,)),
        _einsum("ij,ij->i", (2, 3), (2, 3)),
        _einsum("ij,k->i", (2, 3), (4,)),
        _einsum("bi,ij,bj->b", (2, 3), (3, 4), (2, 4)),
        _einsum("...ij,...j->...i", (2, 1, 3, 4), (1, 5, 4)),
        _einsum("i...,i->...", (2, 3, 4), (2,)),
    ],
}
