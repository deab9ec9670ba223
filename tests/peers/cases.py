"""Each case draws shapes and options, and gives our function, PyTorch's, and their inputs."""

import math
import random
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.nn import functional

import shapely_ad as sa
from shapely_ad import nn

CASES = {}


@dataclass
class Draw:
    rng: random.Random
    numbers: np.random.Generator

    def size(self, least=1):
        return self.rng.randint(least, least + 4)

    def shape(self, least=0, most=4):
        return tuple(self.size() for _ in range(self.rng.randint(least, most)))

    def stretchable(self, shape):
        tail = shape[self.rng.randint(0, len(shape)) :]
        return tuple(self.rng.choice((size, size, 1)) for size in tail)

    def floats(self, *shape, low=-1.5):
        return np.asarray(self.numbers.uniform(low, 1.5, shape))

    def positions(self, *shape, into):
        return np.asarray(self.numbers.integers(into, size=shape))

    def along(self):
        """An array, and one of its axes."""
        shape = self.shape(least=1)
        return self.floats(*shape), self.rng.randrange(len(shape))


def case(*names):
    def register(function):
        CASES.update({name: partial(function, name=name) for name in names})

    return register


def put(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


OF_POSITIVES = ("log", "log1p", "sqrt", "lgamma", "digamma")


@case("sin", "cos", "tan", "atan", "exp", "tanh", "abs", "relu", "sigmoid", *OF_POSITIVES)
def elementwise(draw, name):
    x = draw.floats(*draw.shape(), low=0.3 if name in OF_POSITIVES else -1.5)
    return lambda x: getattr(x, name)(), lambda x: getattr(x, name)(), {"x": x}


WITH_OPTIONS = {
    "gelu": (lambda x: x.gelu(), functional.gelu),
    "gelu by tanh": (lambda x: x.gelu(True), lambda x: functional.gelu(x, approximate="tanh")),
    "polygamma": (lambda x: (x + 2).polygamma(2), lambda x: (x + 2).polygamma(2)),
    "clip": (lambda x: x.clip(-0.5, 1), lambda x: x.clip(-0.5, 1)),
    "flatten": (lambda x: x.flatten(1), lambda x: x.flatten(1)),
    "tril": (lambda x: x.tril(1), lambda x: x.tril(1)),
    "triu": (lambda x: x.mT.triu(-1), lambda x: x.mT.triu(-1)),
    "subscript": (lambda x: x[-1, None, ..., ::2], lambda x: x[-1, None, ..., ::2]),
    "mask": (lambda x: x[x > 0], lambda x: x[x > 0]),
}


@case(*WITH_OPTIONS)
def with_options(draw, name):
    return *WITH_OPTIONS[name], {"x": draw.floats(*draw.shape(least=2))}


BINARY = {
    "+": lambda library, a, b: a + b,
    "-": lambda library, a, b: a - b,
    "*": lambda library, a, b: a * b,
    "/": lambda library, a, b: a / b,
    "**": lambda library, a, b: b**a,
    "maximum": lambda library, a, b: library.maximum(a, b),
    "minimum": lambda library, a, b: library.minimum(a, b),
    "where": lambda library, a, b: library.where(a > b, a, b * b),
}


@case(*BINARY)
def binary(draw, name):
    shape = draw.shape()
    a, b = draw.floats(*draw.stretchable(shape)), draw.floats(*draw.stretchable(shape), low=0.3)
    return partial(BINARY[name], sa), partial(BINARY[name], torch), {"a": a, "b": b}


@case("sum", "mean", "max", "min", "var", "logsumexp")
def reduction(draw, name):
    x, keep = draw.floats(*draw.shape(least=1)), draw.rng.random() < 0.5
    axes = tuple(draw.rng.sample(range(x.ndim), draw.rng.randint(1, x.ndim)))
    others = {"max": torch.amax, "min": torch.amin, "var": partial(torch.var, correction=0)}
    theirs = others.get(name, getattr(torch, name))
    return lambda x: getattr(x, name)(axes, keep), lambda x: theirs(x, axes, keepdim=keep), {"x": x}


ALONG = {
    "softmax": (lambda x, axis: x.softmax(axis),) * 2,
    "log_softmax": (lambda x, axis: x.log_softmax(axis),) * 2,
    "cumsum": (lambda x, axis: x.cumsum(axis),) * 2,
    "flip": (lambda x, axis: x.flip(axis),) * 2,
    "transpose": (lambda x, axis: x.transpose(0, axis).reshape(-1),) * 2,
    "narrow": (lambda x, axis: x.narrow(axis, 1, x.shape[axis] - 1),) * 2,
    "repeat": (lambda x, axis: x.repeat(*put((1,) * x.ndim, axis, 3)),) * 2,
    "broadcast_to": (lambda x, axis: x.broadcast_to((2, *x.shape)),) * 2,
    "argsort": (lambda x, a: x.gather(x.argsort(a), a), lambda x, a: x.sort(a)[0]),
    "top_k": (lambda x, a: x.top_k(1, a)[0], lambda x, a: x.topk(1, a)[0]),
    "chunk": (lambda x, a: x.chunk(3, a)[1], lambda x, a: x.tensor_split(3, a)[1]),
    "concat": (
        lambda x, a: sa.concat([x, x * x, -x], a),
        lambda x, a: torch.cat([x, x * x, -x], a),
    ),
    "stack": (lambda x, a: sa.stack([x, x * x], a), lambda x, a: torch.stack([x, x * x], a)),
    "pad": (
        lambda x, a: x.pad([(a, 1)] * x.ndim, 2),
        lambda x, a: functional.pad(x, (a, 1) * x.ndim, value=2),
    ),
}


@case(*ALONG)
def along_an_axis(draw, name):
    (ours, theirs), (x, axis) = ALONG[name], draw.along()
    return lambda x: ours(x, axis), lambda x: theirs(x, axis), {"x": x}


@case("@", "einsum")
def product(draw, name):
    stack, (m, k, n) = draw.shape(most=2), draw.shape(3, 3)
    a, b = draw.floats(*draw.stretchable(stack), m, k), draw.floats(*stack, k, n)
    if name == "@":
        return lambda a, b: a @ b, lambda a, b: a @ b, {"a": a, "b": b}
    spec = f"...ij,...jk->{draw.rng.choice(['...ki', 'j...', '...ijk', '...'])}"
    return (
        lambda a, b: sa.einsum(spec, a, b),
        lambda a, b: torch.einsum(spec, a, b),
        {"a": a, "b": b},
    )


@case("gather", "scatter_add", "index_select", "index_add", "index_max")
def indexing(draw, name):
    (x, axis), count = draw.along(), draw.size(least=0)
    shape = put(x.shape, axis, count)
    by_element = name in ("gather", "scatter_add")
    inputs = {
        "x": x,
        "index": draw.positions(*(shape if by_element else [count]), into=x.shape[axis]),
    }
    if name not in ("gather", "index_select"):
        inputs["source"] = draw.floats(*shape)

    def theirs(x, index, **source):
        if name == "index_max":
            elements = index.reshape(put((1,) * x.ndim, axis, count)).expand(shape)
            return x.scatter_reduce(axis, elements, source["source"], "amax")
        return getattr(x, name)(axis, index, *source.values())

    return lambda x, **rest: getattr(x, name)(**rest, axis=axis), theirs, inputs


@case("select")
def select(draw, name):
    x = draw.floats(*draw.shape(least=1))
    inputs = {"x": x, "i": draw.positions(*x.shape[:-1], into=x.shape[-1])}
    return lambda x, i: x.select(i), lambda x, i: x.gather(-1, i[..., None])[..., 0], inputs


@case("take")
def take(draw, name):
    x = draw.floats(*draw.shape())
    inputs = {"x": x, "i": draw.positions(*draw.shape(most=2), into=x.size)}
    return lambda x, i: x.take(i), lambda x, i: x.take(i), inputs


@case("gather_at", "scatter_add_at")
def at_coordinates(draw, name):
    (x, axis), count = draw.along(), draw.size()
    at = np.stack([draw.positions(count, into=size) for size in x.shape[: axis + 1]], 1)
    if name == "gather_at":
        return lambda x, at: x.gather_at(at), lambda x, at: x[tuple(at.T)], {"x": x, "at": at}
    return (
        lambda x, at, source: x.scatter_add_at(at, source),
        lambda x, at, source: x.index_put(tuple(at.T), source, accumulate=True),
        {"x": x, "at": at, "source": draw.floats(count, *x.shape[axis + 1 :])},
    )


@case("conv2d", "max_pool", "avg_pool")
def windows(draw, name):
    window, stride = (tuple(draw.rng.randint(1, 3) for _ in "hw") for _ in "ab")
    rows, columns = (tuple(draw.rng.randrange(side) for _ in "ab") for side in window)
    x = draw.floats(draw.size(), draw.size(least=3), draw.size(least=3), draw.size())
    inputs = {"x": x, "w": draw.floats(draw.size(), *window, x.shape[3])}

    def ours(x, w):
        return getattr(nn, name)(x, w if name == "conv2d" else window, stride, (rows, columns))

    def theirs(x, w):
        fill = -math.inf if name == "max_pool" else 0
        padded = functional.pad(x.permute(0, 3, 1, 2), (*columns, *rows), value=fill)
        if name == "conv2d":
            y = functional.conv2d(padded, w.permute(0, 3, 1, 2), stride=stride)
        else:
            y = getattr(functional, f"{name}2d")(padded, window, stride)
        return y.permute(0, 2, 3, 1)

    return ours, theirs, inputs


@case("layer_norm", "batch_norm")
def norm(draw, name):
    x = draw.floats(draw.size(least=3), *draw.shape(most=2), draw.size(least=3))
    width = x.shape[-1]
    inputs = {"x": x, "scale": draw.floats(width), "shift": draw.floats(width)}
    if name == "layer_norm":
        return (
            nn.layer_norm,
            lambda x, scale, shift: torch.layer_norm(x, [width], scale, shift),
            inputs,
        )

    def theirs(x, scale, shift):
        rows = x.reshape(-1, width)
        return functional.batch_norm(rows, None, None, scale, shift, True).reshape(x.shape)

    return lambda **given: nn.batch_norm(**given)[0], theirs, inputs


@case("cross_entropy")
def cross_entropy(draw, name):
    logits = draw.floats(*draw.shape(least=1))
    *leading, classes = logits.shape

    def theirs(logits, labels):
        return functional.cross_entropy(logits.reshape(-1, classes), labels.reshape(-1))

    return (
        nn.cross_entropy,
        theirs,
        {"logits": logits, "labels": draw.positions(*leading, into=classes)},
    )


@case("mse_loss")
def mse_loss(draw, name):
    shape = draw.shape()
    inputs = {"a": draw.floats(*shape), "b": draw.floats(*shape)}
    return nn.mse_loss, lambda a, b: functional.mse_loss(a, b), inputs
