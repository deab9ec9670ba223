"""The indexing ops against NumPy, SciPy, PyTorch and `jax.jit`, through the public API.

Everything is float32, with allocation included and our bounds checks on. Each peer gets its
fastest spelling, and JAX its default of 32-bit indices that it never refuses. The floor is the time
to copy memory, on one core, such that as many bytes move as the op must read and write.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
import torch
from harness import FLOOR, OURS, Contender, Result, compare

import shapely_ad as sa

Array = np.ndarray[Any, Any]
MEAN_TARGET = 1.8
rng = np.random.default_rng(0)


@dataclass(frozen=True)
class Work:
    name: str
    target: float
    moved_bytes: int
    contenders: dict[str, Contender]
    as_arrays: Callable[[Any], Any] = lambda result: result


@dataclass(frozen=True)
class Operand:
    """The same values, as each library holds them."""

    np: Array
    sa: Any
    torch: Any
    jax: Any


def operand(array: Array) -> Operand:
    return Operand(array, sa.tensor(array), torch.tensor(array), jnp.asarray(array))


def floats(*shape: int) -> Operand:
    return operand(rng.standard_normal(shape, np.float32))


def positions(size: int, *shape: int) -> Operand:
    return operand(rng.integers(0, size, shape))


def zipf_positions(size: int, count: int) -> Operand:
    """Ids as words occur: the k-th commonest has a share in proportion to 1 / k."""
    weights = 1 / np.arange(1, size + 1)
    return operand(rng.permutation(size)[rng.choice(size, count, p=weights / weights.sum())])


def size_of(*operands: Operand) -> int:
    return sum(x.np.nbytes for x in operands)


def jitted(function: Callable[..., Any], *operands: Operand) -> Contender:
    compiled, arguments = jax.jit(function), [x.jax for x in operands]
    return lambda: jax.block_until_ready(compiled(*arguments))


def our_backward(function: Callable[[Any], Any], x: Any, cotangent: Operand) -> Contender:
    pullback = sa.vjp(function, x)[1]
    return lambda: pullback(cotangent.sa)[0]


def torch_backward(function: Callable[[Any], Any], x: Operand, cotangent: Operand) -> Contender:
    leaf = x.torch.detach().requires_grad_()
    out = function(leaf)
    return lambda: torch.autograd.grad(out, leaf, cotangent.torch, retain_graph=True)[0]


def summed_by_scipy(ids: Array, rows: Array, size: int) -> Any:
    ones, columns = np.ones(len(ids), np.float32), np.arange(len(ids) + 1)
    return scipy.sparse.csc_array((ones, ids, columns), (size, len(ids))) @ rows


def lookup(name: str, target: float, table: Operand, ids: Operand) -> Work:
    contenders: dict[str, Contender] = {
        OURS: lambda: table.sa.index_select(ids.sa),
        "numpy": lambda: table.np.take(ids.np, 0),
        "torch": lambda: table.torch.index_select(0, ids.torch),
        "jax": jitted(lambda x, i: x[i], table, ids),
    }
    return Work(name, target, size_of(ids) + 2 * len(ids.np) * table.np[0].nbytes, contenders)


def embedding(rows: int, width: int, count: int) -> Iterator[Work]:
    table, cotangent = floats(rows, width), floats(count, width)
    for kind, ids in (("uniform", positions(rows, count)), ("Zipf", zipf_positions(rows, count))):
        yield lookup(f"Embedding forward, {kind}", 1.7, table, ids)
        yield dense_gradient(f"Embedding backward, {kind}", table, ids, cotangent)
        yield sparse_gradient(f"Embedding row-sparse backward, {kind}", table, ids, cotangent)


def dense_gradient(name: str, table: Operand, ids: Operand, cotangent: Operand) -> Work:
    shape, as_embedding = table.np.shape, partial(torch.nn.functional.embedding, ids.torch)
    contenders: dict[str, Contender] = {
        OURS: our_backward(lambda x: x.index_select(ids.sa), table.sa, cotangent),
        "scipy": lambda: summed_by_scipy(ids.np, cotangent.np, shape[0]),
        "torch": torch_backward(lambda x: x.index_select(0, ids.torch), table, cotangent),
        "torch embedding": torch_backward(as_embedding, table, cotangent),
        "jax": jitted(lambda i, rows: jnp.zeros(shape).at[i].add(rows), ids, cotangent),
    }
    return Work(name, 2, size_of(table, ids, cotangent), contenders)


def sparse_gradient(name: str, table: Operand, ids: Operand, cotangent: Operand) -> Work:
    """Each gives the distinct rows and their sums, as an optimiser needs them."""
    layer = sa.nn.Embedding(*table.np.shape, key=sa.random.key(0), sparse=True)
    ours = our_backward(lambda model: model(ids.sa), layer, cotangent)
    sparse_lookup = partial(torch.nn.functional.embedding, ids.torch, sparse=True)
    theirs = torch_backward(sparse_lookup, table, cotangent)

    def by_torch() -> tuple[Any, Any]:
        gradient = theirs().coalesce()
        return gradient.indices()[0], gradient.values()

    def by_scipy() -> tuple[Any, Any]:
        distinct, numbers = np.unique(ids.np, return_inverse=True)
        return distinct, summed_by_scipy(numbers, cotangent.np, len(distinct))

    def as_table(result: tuple[Any, Any]) -> Array:
        rows, values = map(np.asarray, result)
        dense = np.zeros_like(table.np)
        dense[rows[rows >= 0]] = values[rows >= 0]
        return dense

    contenders: dict[str, Contender] = {
        OURS: lambda: sa.sparse.stored_rows(ours().weight),
        "scipy": by_scipy,
        "torch": by_torch,
    }
    moved = size_of(ids, cotangent) + len(np.unique(ids.np)) * table.np[0].nbytes
    return Work(name, 2, moved, contenders, as_table)


def graph(nodes: int, width: int, edges: int) -> Iterator[Work]:
    x, ids, source = floats(nodes, width), positions(nodes, edges), floats(edges, width)
    yield lookup("Graph index_select", 3, x, ids)
    spread = ids.torch[:, None].expand(-1, width)
    contenders: dict[str, Contender] = {
        OURS: lambda: x.sa.index_add(ids.sa, source.sa),
        "scipy": lambda: x.np + summed_by_scipy(ids.np, source.np, nodes),
        "torch": lambda: x.torch.index_add(0, ids.torch, source.torch),
        "torch scatter": lambda: x.torch.scatter_add(0, spread, source.torch),
        "jax": jitted(lambda x, i, rows: x.at[i].add(rows), x, ids, source),
    }
    yield Work("Graph index_add", 1.5, size_of(x, x, ids, source), contenders)


def along_axis(axis: int, *shape: int) -> Iterator[Work]:
    x, ids, source = floats(*shape), positions(shape[axis], *shape), floats(*shape)
    which = "first" if axis == 0 else "last"
    contenders: dict[str, Contender] = {
        OURS: lambda: x.sa.gather(ids.sa, axis),
        "numpy": lambda: np.take_along_axis(x.np, ids.np, axis),
        "torch": lambda: x.torch.gather(axis, ids.torch),
        "jax": jitted(lambda x, i: jnp.take_along_axis(x, i, axis), x, ids),
    }
    yield Work(f"gather, {which} axis", 1.3, size_of(x, x, ids), contenders)

    def cells(ids: Any) -> tuple[Any, ...]:
        grid = np.indices(shape, sparse=True)
        return (*grid[:axis], ids, *grid[axis + 1 :])

    def by_numpy() -> Array:
        out = x.np.copy()
        np.add.at(out, cells(ids.np), source.np)
        return out

    contenders = {
        OURS: lambda: x.sa.scatter_add(ids.sa, source.sa, axis),
        "numpy": by_numpy,
        "torch": lambda: x.torch.scatter_add(axis, ids.torch, source.torch),
        "jax": jitted(lambda x, i, new: x.at[cells(i)].add(new), x, ids, source),
    }
    yield Work(f"scatter_add, {which} axis", 2, size_of(x, x, ids, source), contenders)


def masking(count: int) -> Iterator[Work]:
    mask, a, b = operand(rng.random(count) < 0.5), floats(count), floats(count)
    contenders: dict[str, Contender] = {
        OURS: lambda: sa.where(mask.sa, a.sa, b.sa),
        "numpy": lambda: np.where(mask.np, a.np, b.np),
        "torch": lambda: torch.where(mask.torch, a.torch, b.torch),
        "jax": jitted(jnp.where, mask, a, b),
    }
    yield Work("where", 1.2, size_of(mask, a, a, b), contenders)


def one_per_row(rows: int, classes: int) -> Iterator[Work]:
    x, ids, cotangent = floats(rows, classes), positions(classes, rows), floats(rows)
    each_row, column = np.arange(rows), ids.torch[:, None]
    contenders: dict[str, Contender] = {
        OURS: lambda: x.sa.select(ids.sa),
        "numpy": lambda: x.np[each_row, ids.np],
        "torch": lambda: x.torch.gather(1, column)[:, 0],
        "jax": jitted(lambda x, i: jnp.take_along_axis(x, i[:, None], 1)[:, 0], x, ids),
    }
    yield Work("select", 1.2, size_of(ids, cotangent) + 64 * rows, contenders)

    def by_numpy() -> Array:
        out = np.zeros((rows, classes), np.float32)
        out[each_row, ids.np] = cotangent.np
        return out

    def by_jax(ids: Any, cotangent: Any) -> Any:
        return jnp.zeros((rows, classes)).at[jnp.arange(rows), ids].add(cotangent)

    contenders = {
        OURS: our_backward(lambda x: x.select(ids.sa), x.sa, cotangent),
        "numpy": by_numpy,
        "torch": torch_backward(lambda x: x.gather(1, column)[:, 0], x, cotangent),
        "jax": jitted(by_jax, ids, cotangent),
    }
    yield Work("select backward", 0.9, size_of(x, ids, cotangent), contenders)


def transposition(*shape: int) -> Iterator[Work]:
    x = floats(*shape)
    contenders: dict[str, Contender] = {
        OURS: lambda: x.sa.T.flatten(),
        "numpy": lambda: x.np.T.ravel(),
        "torch": lambda: x.torch.T.contiguous().flatten(),
        "jax": jitted(lambda x: x.T.ravel(), x),
    }
    yield Work("Transposed copy", 1.2, size_of(x, x), contenders)


def one_axis(count: int, size: int, bins: int) -> Iterator[Work]:
    x, ids = floats(size), positions(size, count)
    contenders: dict[str, Contender] = {
        OURS: lambda: x.sa.take(ids.sa),
        "numpy": lambda: x.np.take(ids.np),
        "torch": lambda: x.torch.take(ids.torch),
        "torch gather": lambda: x.torch.gather(0, ids.torch),
        "jax": jitted(lambda x, i: x[i], x, ids),
    }
    yield Work("take", 0.9, size_of(x, ids) + 4 * count, contenders)
    start, which, weights = (
        operand(np.zeros(bins, np.float32)),
        positions(bins, count),
        floats(count),
    )
    contenders = {
        OURS: lambda: start.sa.index_add(which.sa, weights.sa),
        "numpy": lambda: np.bincount(which.np, weights.np, bins),
        "torch": lambda: start.torch.scatter_add(0, which.torch, weights.torch),
        "jax": jitted(lambda x, i, new: x.at[i].add(new), start, which, weights),
    }
    yield Work("Histogram", 0.9, size_of(which, weights), contenders)


def standard_sizes() -> Iterator[Work]:
    yield from embedding(50_000, 256, 32_768)
    yield from graph(100_000, 32, 1_000_000)
    for axis in (0, 1):
        yield from along_axis(axis, 4096, 1024)
    yield from masking(1 << 22)
    yield from one_per_row(8192, 1000)
    yield from transposition(2048, 2048)
    yield from one_axis(1 << 22, 1 << 20, 1 << 12)


def other_sizes() -> Iterator[Work]:
    yield from embedding(200_000, 96, 100_000)
    yield from graph(30_000, 12, 700_000)
    for axis in (0, 1):
        yield from along_axis(axis, 1500, 3000)
    yield from masking(1_500_000)
    yield from one_per_row(30_000, 200)
    yield from transposition(3000, 1100)
    yield from one_axis(3_000_000, 10_000_000, 1_000_000)


def measure(work: Work, rounds: int) -> Result:
    source, target = np.ones((2, work.moved_bytes // 2), np.uint8)
    floor = {FLOOR: partial(np.copyto, target, source)}
    return compare(
        work.name,
        work.contenders,
        work.target,
        unchecked=floor,
        as_arrays=work.as_arrays,
        rounds=rounds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run the rows whose name has this")
    parser.add_argument("--other-sizes", action="store_true", help="the same ops at other sizes")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, help="save the timings")
    args = parser.parse_args()
    works = other_sizes() if args.other_sizes else standard_sizes()
    results = [measure(work, args.rounds) for work in works if args.only in work.name]
    if not results:
        parser.error(f"no row has {args.only!r} in its name")
    mean = statistics.geometric_mean(result.ratio for result in results)
    print(f"{'Geometric mean':42} {mean:5.2f}x of {MEAN_TARGET}x")
    if args.json:
        args.json.write_text(json.dumps(list(map(asdict, results)), indent=1))


if __name__ == "__main__":
    main()
