"""Sequences of tensors whose length the source gives, and their sums."""

from collections.abc import Iterator
from typing import assert_type

from prelude import B, D, K, N, T

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Div, Mul, Sub, Tensor


def comprehensions(x: Tensor[F32, B, T, D], xs: Tensor[F32, N, D], k: K, i: int) -> None:
    row, t = xs[0], x.shape[1]
    assert_type(sa.stack([x[:, s] for s in range(t)], axis=1), Tensor[F32, B, T, D])
    assert_type(sa.stack([x[:, s] for s in range(1, t)], 1), Tensor[F32, B, Sub[T, 1], D])
    assert_type(sa.stack([row for _ in range(0, t, 2)]), Tensor[F32, Div[Add[T, 1], 2], D])
    assert_type(sa.stack([row for _ in range(t - 1, -1, -1)]), Tensor[F32, T, D])
    assert_type(sa.stack([row for _ in range(i, i + k)]), Tensor[F32, K, D])
    assert_type(sa.stack([r * 2 for r in xs]), Tensor[F32, N, D])
    assert_type(sa.stack([r * n for n, r in enumerate(xs)]), Tensor[F32, N, D])
    assert_type(sa.stack([a + b for a, b in zip(xs, xs, strict=False)]), Tensor[F32, N, D])
    assert_type(sa.stack([a for a, _ in zip(xs, [i], strict=True)]), Tensor[F32, N, D])
    assert_type(sa.stack([a for a, _ in zip(xs, x, strict=False)]), Tensor[F32, int, D])
    assert_type(sa.stack([row * n for n in (1, 2, 3)]), Tensor[F32, 3, D])
    assert_type(sa.stack([row for _ in xs for _ in range(k)]), Tensor[F32, Mul[K, N], D])
    assert_type(sa.stack([sa.stack([row for _ in xs]) for _ in x]), Tensor[F32, B, N, D])
    assert_type(sa.stack(tuple(r for r in xs)), Tensor[F32, N, D])
    assert_type(sa.stack(list(xs)), Tensor[F32, N, D])
    assert_type(sa.stack([row] * k), Tensor[F32, K, D])
    assert_type(sa.stack([row, *[-r for r in xs]]), Tensor[F32, Add[N, 1], D])
    assert_type(sa.stack([row] + [row for _ in range(1, t)]), Tensor[F32, int, D])
    assert_type(sa.concat([xs for _ in range(k)], axis=1), Tensor[F32, N, Mul[K, D]])
    assert_type(sa.stack([r for r in xs if r.sum() > 0]), Tensor[F32, int, D])
    assert_type(sa.stack([row for _ in range(i)]), Tensor[F32, int, D])
    assert_type(sa.tensor([0.5 * s for s in range(t)]), Tensor[F32, T])
    assert_type(sa.tensor([[s * n for s in range(t)] for n in range(2)]), Tensor[I64, 2, T])
    sa.stack([row for _ in range(k)]) + xs  # E: shape K and N meet


def variables(xs: Tensor[F32, N, D], h: Tensor[F32, D], k: K) -> Tensor[F32, N, D]:
    doubled = [r * 2 for r in xs]
    pair = [xs, h[None]]
    states, grid = [h], []
    outputs: list[Tensor[F32, D]] = []
    for row in xs:
        states.append(states[-1] + row)
        outputs.append(row)
        for _ in range(k):
            grid.append(row)
    assert_type(sa.stack(doubled), Tensor[F32, N, D])
    assert_type(sa.concat(pair), Tensor[F32, Add[N, 1], D])
    assert_type(sa.stack(states), Tensor[F32, Add[N, 1], D])
    assert_type(sa.stack(states[1:]) + sa.stack(outputs[::-1]), Tensor[F32, N, D])
    assert_type(sa.stack(states[:2]), Tensor[F32, int, D])
    assert_type(sa.stack(grid), Tensor[F32, Mul[K, N], D])
    assert_type(sa.stack([r + 1 for r in outputs]), Tensor[F32, N, D])
    return sa.stack(outputs)


def forget(rows: list[Tensor[F32, D]]) -> None: ...


def changed(xs: Tensor[F32, N, D], flag: bool) -> None:
    popped, passed, aliased = list(xs), list(xs), list(xs)
    popped.pop()
    forget(passed)
    alias = aliased
    alias.clear()
    guarded, broken, growing, skipped = [], [], [], []
    for row in xs:
        if flag:
            guarded.append(row)
        growing.append(row)
        assert_type(sa.stack(growing), Tensor[F32, int, D])
    for row in xs:
        broken.append(row)
        if flag:
            break
    if flag:
        for row in xs:
            skipped.append(row)
    assert_type(sa.stack(popped), Tensor[F32, int, D])
    assert_type(sa.stack(passed), Tensor[F32, int, D])
    assert_type(sa.stack(aliased), Tensor[F32, int, D])
    assert_type(sa.stack(guarded), Tensor[F32, int, D])
    assert_type(sa.stack(broken), Tensor[F32, int, D])
    assert_type(sa.stack(skipped), Tensor[F32, int, D])
    assert_type(sa.stack(growing), Tensor[F32, N, D])


Nested = float | list["Nested"] | tuple["Nested", "Nested"]


def nested(data: Nested, rows: list[Nested]) -> None:
    sa.tensor(data)
    sa.tensor(rows)


def sums(
    xs: list[Tensor[F32, B]],
    x: Tensor[F32, N, D],
    named: dict[str, Tensor[F32]],
    stream: Iterator[Tensor[F32, B]],
) -> Tensor[F32]:
    assert_type(sum(xs), Tensor[F32, B])
    assert_type(sum(xs) / len(xs), Tensor[F32, B])
    assert_type(sum(xs, sa.zeros(())), Tensor[F32, B])
    assert_type(sum((r * 2 for r in x), start=0.0), Tensor[F32, D])
    assert_type(sum(x), Tensor[F32, D])
    assert_type(sum([x, x[0]]), Tensor[F32, N, D])
    assert_type(sum(named.values()), Tensor[F32])
    assert_type(sum([-r for r in xs]) + sum((xs[0], 1.0, xs[1])), Tensor[F32, B])
    assert_type(sum(stream), Tensor[F32, B])
    assert_type(sum(sa.arange(3) for _ in xs), Tensor[I64, 3])
    assert_type(sum(r.numel() > 0 for r in xs), int)
    assert_type(sum(r.sum().item() for r in xs) / 2, float)
    sum([x, x.T])  # E: shape do not broadcast
    sum(xs, x)  # E: shape do not broadcast
    sum(xs, sa.zeros((), F64))  # E: shape-dtype never promote
    sum(r > 0 for r in xs)  # E: shape-dtype number dtype
    return sum(r.sum() for r in xs)
