"""Samples of activations, rounding, statistics, ranges and the rarer functions and draws."""

from functools import partial

import numpy as np
from scipy import special, stats

from ..references import streams
from ..references.streams import KEY
from .sample import bools, floats, ints, positions, positive, sample

_WIDE, _UNIT = partial(floats, low=-8, high=8), partial(floats, low=-0.9, high=0.9)


def _softplus(x):
    return np.log(1 + np.exp(x))


def _method(name, reference, draw=floats, arguments=""):
    return sample(f"x.{name}({arguments})", lambda x: reference(x), x=draw(5))


SAMPLES = {
    f"Tensor.{name}": [_method(name, *rest)]
    for name, *rest in (
        ("asin", np.arcsin, _UNIT),
        ("acos", np.arccos, _UNIT),
        ("sinh", np.sinh),
        ("cosh", np.cosh),
        ("asinh", np.arcsinh),
        ("acosh", np.arccosh, partial(floats, low=1.5, high=4)),
        ("atanh", np.arctanh, _UNIT),
        ("expm1", lambda x: np.exp(x) - 1),
        ("log2", np.log2, positive),
        ("log10", np.log10, positive),
        ("rsqrt", lambda x: x**-0.5, positive),
        ("reciprocal", lambda x: 1 / x, positive),
        ("square", np.square),
        ("erf", special.erf),
        ("sign", np.sign),
        ("floor", np.floor),
        ("ceil", np.ceil),
        ("trunc", np.trunc),
        ("round", np.round),
        ("isnan", np.isnan),
        ("isinf", np.isinf),
        ("isfinite", np.isfinite),
        ("softplus", _softplus),
        ("log_sigmoid", special.log_expit),
        ("silu", lambda x: x * special.expit(x)),
        ("mish", lambda x: x * np.tanh(_softplus(x))),
        ("elu", lambda x: np.where(x > 0, x, 0.5 * np.expm1(x)), floats, "0.5"),
        ("leaky_relu", lambda x: np.maximum(x, 0.01 * x)),
        ("relu6", lambda x: x.clip(0, 6), _WIDE),
        ("hardsigmoid", lambda x: (x / 6 + 0.5).clip(0, 1), _WIDE),
        ("hardswish", lambda x: x * (x / 6 + 0.5).clip(0, 1), _WIDE),
    )
}
SAMPLES["Tensor.floor"].append(_method("floor", lambda x: x, ints))
SAMPLES["Tensor.isfinite"].append(_method("isfinite", np.isfinite, ints))


def _truncated(low, high):
    return stats.truncnorm.ppf(streams.uniform(KEY, (5,)), low, high)


SAMPLES |= {
    "atan2": [sample("sa.atan2(y, x)", lambda y, x: np.arctan2(y, x), y=floats(2, 3), x=floats(3))],
    "logaddexp": [
        sample("sa.logaddexp(a, b)", lambda a, b: np.logaddexp(a, b), a=floats(3), b=floats(2, 3))
    ],
    "Tensor.std": [sample("x.std(1, correction=1)", lambda x: x.std(1, ddof=1), x=floats(2, 4))],
    "Tensor.norm": [
        sample(
            "x.norm(0, True)", lambda x: np.linalg.norm(x, axis=0, keepdims=True), x=floats(3, 2)
        )
    ],
    "Tensor.prod": [
        sample("x.prod((2, 0))", lambda x: x.prod((0, 2)), x=floats(2, 3, 2)),
        sample("x.prod()", lambda x: x.prod(), x=floats()),
        sample("m.prod(1)", lambda m: m.prod(1, np.int64), m=bools(3, 2)),
    ],
    "Tensor.cumprod": [
        sample("x.cumprod(0)", lambda x: x.cumprod(0), x=[[2.0, 0], [0, 1], [3, 0]]),
        sample("x.cumprod(-1)", lambda x: x.cumprod(-1, np.int32), x=ints(2, 3, dtype=np.int32)),
    ],
    "Tensor.argmin": [sample("x.argmin(1)", lambda x: x.argmin(1), x=ints(2, 7, low=0, high=3))],
    "Tensor.sort": [
        sample("x.sort(0, descending=True)", lambda x: -np.sort(-x, 0), x=floats(4, 3)),
        sample("x.sort(-1)", lambda x: np.sort(x), x=ints(2, 5)),
    ],
    "full_like": [sample("sa.full_like(x, 7)", lambda x: np.full_like(x, 7), x=ints(2, 3))],
    "linspace": [sample("sa.linspace(1, -1.0, 5)", lambda: np.float32([1, 0.5, 0, -0.5, -1]))],
    "one_hot": [
        sample(
            "sa.one_hot(i, 4)",
            lambda i: np.eye(4, dtype=np.float32)[i],
            i=positions(2, 3, into=4, dtype=np.int32),
        )
    ],
    "random.bernoulli": [
        sample("sa.random.bernoulli(KEY, 0.3, (9,))", lambda: streams.uniform(KEY, (9,)) < 0.3),
        sample(
            "sa.random.bernoulli(KEY, p)",
            lambda p: streams.uniform(KEY, p.shape) < p,
            p=floats(6, low=0.1, high=0.9),
        ),
    ],
    "random.truncated_normal": [
        sample("sa.random.truncated_normal(KEY, (5,))", lambda: np.float32(_truncated(-2, 2))),
        sample("sa.random.truncated_normal(KEY, 5, 40, 41, F64)", lambda: _truncated(40, 41)),
    ],
}
