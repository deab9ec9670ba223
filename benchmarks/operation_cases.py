"""The ops that `operations.py` times, each as shapely_ad, PyTorch and JAX spell it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

import shapely_ad as sa
from shapely_ad import nn

Shape = tuple[int, ...]
Function = Callable[..., Any]
MATRICES = (256, 500), (2048, 768), (100, 50_000)
RNG = np.random.default_rng(0)


@dataclass(frozen=True)
class Indices:
    shape: Shape
    bound: int
    # If they are the starts of bags, which are then of about one size.
    are_offsets: bool = False


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    operands: Sequence[Shape | Indices]
    ours: Function
    torch: Function
    jax: Function
    has_gradient: bool = True
    multiplications: int = 0
    # PyTorch takes the operands of four axes with their channels second.
    has_images: bool = False

    @property
    def label(self) -> str:
        shapes = (x.shape if isinstance(x, Indices) else x for x in self.operands[:2])
        return f"{self.name} {', '.join(dict.fromkeys('x'.join(map(str, x)) for x in shapes))}"

    def arrays(self) -> list[Any]:
        return [
            _indices(x) if isinstance(x, Indices) else RNG.standard_normal(x, np.float32)
            for x in self.operands
        ]


def _indices(kind: Indices) -> Any:
    if kind.are_offsets:
        return np.linspace(0, kind.bound, kind.shape[0], endpoint=False).astype(np.int64)
    return RNG.integers(0, kind.bound, kind.shape)


def _alike(family: str, name: str, operands: Sequence[Shape], f: Function, **facts: Any) -> Case:
    return Case(family, name, operands, f, f, f, **facts)


def _method(
    family: str, name: str, shape: Shape, in_jax: Function, *args: int, **facts: Any
) -> Case:
    def call(x: Any) -> Any:
        return getattr(x, name)(*args)

    label = f"{name}({args[0]})" if args else name
    return Case(family, label, [shape], call, call, lambda x: in_jax(x, *args), **facts)


def elementwise() -> Iterator[Case]:
    for x in MATRICES:
        yield _alike("elementwise", "add", [x, x], lambda a, b: a + b)
        yield _alike("elementwise", "scale", [x, x[1:]], lambda a, b: a * b)
        for name, in_jax in (("relu", jax.nn.relu), ("exp", jnp.exp), ("tanh", jnp.tanh)):
            yield _method("elementwise", name, x, in_jax)
        yield _method("elementwise", "sin", x, jnp.sin)
        exact = partial(jax.nn.gelu, approximate=False)
        yield Case("elementwise", "gelu", [x], lambda x: x.gelu(), functional.gelu, exact)
        yield Case("elementwise", "silu", [x], lambda x: x.silu(), functional.silu, jax.nn.silu)


def reductions() -> Iterator[Case]:
    for x in MATRICES:
        for axis in (0, 1):
            yield _method("reductions", "sum", x, jnp.sum, axis)
        yield _method("reductions", "logsumexp", x, jax.nn.logsumexp, 1)
        yield _method("reductions", "argmax", x, jnp.argmax, 1, has_gradient=False)
        yield Case(
            "reductions", "max", [x], lambda x: x.max(1), lambda x: x.amax(1), lambda x: x.max(1)
        )
        ours, theirs = (lambda x: x.var(1)), partial(torch.var, dim=1, correction=0)
        yield Case("reductions", "var", [x], ours, theirs, ours)


def _standardised(axis: int, x: Any, scale: Any, shift: Any) -> Any:
    return jax.nn.standardize(x, axis, epsilon=1e-5) * scale + shift


def norms() -> Iterator[Case]:
    for x in MATRICES:
        row = x[1:]
        yield _method("norms", "softmax", x, jax.nn.softmax, 1)
        yield Case(
            *("norms", "layer_norm", [x, row, row], nn.layer_norm),
            lambda x, *affine: functional.layer_norm(x, x.shape[1:], *affine),
            partial(_standardised, 1),
        )
        yield Case(
            *("norms", "rms_norm", [x, row], nn.rms_norm),
            lambda x, scale: functional.rms_norm(x, x.shape[1:], scale, 1e-6),
            lambda x, scale: x * jax.lax.rsqrt((x * x).mean(1, keepdims=True) + 1e-6) * scale,
        )
        yield Case(
            *("norms", "cross_entropy", [x, Indices(x[:1], x[1])]),
            *(nn.cross_entropy, functional.cross_entropy),
            lambda x, y: -jnp.take_along_axis(jax.nn.log_softmax(x), y[:, None], 1).mean(),
        )
    for image in ((8, 56, 56, 64), (32, 7, 7, 512)):
        yield Case(
            *("norms", "batch_norm", [image, image[3:], image[3:]]),
            lambda *operands: nn.batch_norm(*operands)[0],
            lambda x, *affine: functional.batch_norm(x, None, None, *affine, training=True),
            partial(_standardised, (0, 1, 2)),
            has_images=True,
        )


def orders() -> Iterator[Case]:
    for x, k in (((1, 50_000), 50), ((64, 50_000), 50), ((4096, 64), 4)):
        yield Case(
            *("orders", f"top_k({k})", [x]),
            partial(lambda k, x: x.top_k(k, 1)[0], k),
            partial(lambda k, x: x.topk(k, 1)[0], k),
            partial(lambda k, x: jax.lax.top_k(x, k)[0], k),
        )
    for x in ((256, 500), (8, 50_000)):
        ours, theirs = (lambda x: x.argsort(1)), partial(torch.argsort, dim=1, stable=True)
        yield Case("orders", "argsort", [x], ours, theirs, ours, has_gradient=False)
        yield Case(
            "orders", "sort", [x], lambda x: x.sort(1), lambda x: x.sort(stable=True)[0], jnp.sort
        )
    for x in MATRICES[:2]:
        for axis in (0, 1):
            yield _method("orders", "cumsum", x, jnp.cumsum, axis)


def layout() -> Iterator[Case]:
    for x in MATRICES[:2]:
        joins = (
            partial(lambda f, *parts: f(parts, 1), f)
            for f in (sa.concat, torch.cat, jnp.concatenate)
        )
        yield Case("layout", "concat", [x, x], *joins)  # type: ignore[arg-type]
        yield Case(
            *("layout", "pad", [x], lambda x: x.pad([(1, 1), (2, 2)])),
            *(partial(functional.pad, pad=(2, 2, 1, 1)), lambda x: jnp.pad(x, [(1, 1), (2, 2)])),
        )


def products() -> Iterator[Case]:
    for rows, depth, columns in (
        (1, 768, 3072),
        (40, 576, 1536),
        (197, 768, 3072),
        (1024, 1024, 1024),
    ):
        shapes, count = [(rows, depth), (depth, columns)], rows * depth * columns
        yield _alike("products", "matmul", shapes, lambda a, b: a @ b, multiplications=count)
    stacks = [(48, 128, 64), (48, 64, 128)]
    yield _alike("products", "matmul", stacks, lambda a, b: a @ b, multiplications=48 * 64 << 14)
    for n in (300, 1000):
        ours, theirs, in_jax = (partial(x.einsum, "ij,jk,k->i") for x in (sa, torch, jnp))
        yield Case("products", "einsum", [(n, n), (n, n), (n,)], ours, theirs, in_jax)


def _convolution(image: Shape, count: int, size: int, stride: int = 1, groups: int = 1) -> Case:
    filters, edge = (count, size, size, image[3] // groups), size // 2
    places = image[0] * math.prod(-(-side // stride) for side in image[1:3])
    return Case(
        *("images", f"conv2d/{stride}", [image, filters]),
        partial(nn.conv2d, stride=stride, padding=edge, groups=groups),
        partial(functional.conv2d, stride=stride, padding=edge, groups=groups),
        partial(
            jax.lax.conv_general_dilated,
            window_strides=(stride, stride),
            padding=[(edge, edge)] * 2,
            dimension_numbers=("NHWC", "OHWI", "NHWC"),
            feature_group_count=groups,
        ),
        multiplications=places * math.prod(filters),
        has_images=True,
    )


def _pool(start: float, combine: Function, x: Any) -> Any:
    margins = (0, 0), (1, 1), (1, 1), (0, 0)
    return jax.lax.reduce_window(x, start, combine, (1, 3, 3, 1), (1, 2, 2, 1), margins)


def images() -> Iterator[Case]:
    yield _convolution((8, 56, 56, 64), 64, 3)
    yield _convolution((1, 14, 14, 256), 256, 3)
    yield _convolution((8, 28, 28, 128), 256, 3, stride=2)
    yield _convolution((8, 28, 28, 256), 128, 1)
    yield _convolution((4, 224, 224, 3), 64, 7, stride=2)
    yield _convolution((4, 28, 28, 192), 192, 3, groups=192)
    for x in ((8, 112, 112, 64), (16, 14, 14, 256)):
        placement = {"stride": 2, "padding": 1}
        yield Case(
            *("images", "max_pool", [x], lambda x: nn.max_pool(x, 3, 2, 1)),
            partial(functional.max_pool2d, kernel_size=3, **placement),
            partial(_pool, -np.inf, jax.lax.max),
            has_images=True,
        )
        yield Case(
            *("images", "avg_pool", [x], lambda x: nn.avg_pool(x, 3, 2, 1)),
            partial(functional.avg_pool2d, kernel_size=3, **placement),
            lambda x: _pool(0.0, jax.lax.add, x) / 9,
            has_images=True,
        )
    yield Case(
        *("images", "resize", [(4, 64, 64, 32)], lambda x: nn.resize(x, 128, "bilinear")),
        partial(functional.interpolate, size=128, mode="bilinear"),
        partial(jax.image.resize, shape=(4, 128, 128, 32), method="bilinear"),
        has_images=True,
    )


def _attend(causal: bool, *operands: Any) -> Any:
    by_time = (x.swapaxes(1, 2) for x in operands)
    return jax.nn.dot_product_attention(*by_time, is_causal=causal).swapaxes(1, 2)


def attention() -> Iterator[Case]:
    for x, causal in (((1, 8, 1024, 64), True), ((8, 4, 128, 32), True), ((2, 12, 197, 64), False)):
        yield Case(
            *("attention", "causal attention" if causal else "attention", [x, x, x]),
            partial(nn.attention, causal=causal),
            partial(functional.scaled_dot_product_attention, is_causal=causal),
            partial(_attend, causal),
            multiplications=math.prod(x) * x[2] * (2 - causal),
        )


def _bags_in_jax(table: Any, index: Any, offsets: Any) -> Any:
    bags = jnp.zeros_like(index).at[offsets[1:]].add(1).cumsum()
    return jax.ops.segment_sum(table[index], bags, len(offsets), indices_are_sorted=True)


def _segments_in_torch(count: int, scores: Any, index: Any) -> Any:
    blank, each = scores.new_zeros((count, scores.shape[1])), index[:, None].expand_as(scores)
    peaks = blank.scatter_reduce(0, each, scores.detach(), "amax", include_self=False)
    weights = (scores - peaks.index_select(0, index)).exp()
    return weights / blank.index_add(0, index, weights).index_select(0, index)


def _segments_in_jax(count: int, scores: Any, index: Any) -> Any:
    peaks = jax.ops.segment_max(jax.lax.stop_gradient(scores), index, count)
    weights = jnp.exp(scores - peaks[index])
    return weights / jax.ops.segment_sum(weights, index, count)[index]


def indexing() -> Iterator[Case]:
    for x, count in (((2000, 2000), 1_000_000), ((300, 500), 100_000)):
        i, j = (Indices((count,), side) for side in x)
        yield _alike("indexing", "x[i, j]", [x, i, j], lambda x, i, j: x[i, j])  # type: ignore[list-item]
        add = lambda x, i, j, terms: x.at[i, j].add(terms)  # noqa: E731
        yield Case(
            *("indexing", "at[i, j].add", [x, i, j, (count,)], add),
            *(lambda x, i, j, terms: x.index_put((i, j), terms, accumulate=True), add),
        )
    for table, count in (((100_000, 64), 200_000), ((20_000, 256), 30_000)):
        rows = Indices((count,), table[0])
        add = lambda x, i, terms: x.at[i].add(terms)  # noqa: E731
        yield Case(
            *("indexing", "at[i].add", [table, rows, (count, table[1])], add),
            *(lambda x, i, terms: x.index_add(0, i, terms), add),
        )
        yield Case(
            *("indexing", "embedding_bag", [table, rows, Indices((count // 20,), count, True)]),
            nn.embedding_bag,
            lambda table, *bags: functional.embedding_bag(bags[0], table, bags[1], mode="sum"),
            _bags_in_jax,
        )
    for scores, count in (((1_000_000, 1), 100_000), ((200_000, 8), 20_000)):
        yield Case(
            *("indexing", "segment_softmax", [scores, Indices(scores[:1], count)]),
            partial(nn.segment_softmax, n=count),
            *(partial(_segments_in_torch, count), partial(_segments_in_jax, count)),
        )


FAMILIES = elementwise, reductions, norms, orders, layout, products, images, attention, indexing
