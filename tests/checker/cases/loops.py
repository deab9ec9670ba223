# mypy: enable-error-code="shape-unchecked"
"""scan, cond, while_loop, remat, eval_shape and checked. What is proved lists nothing."""
# fmt: off

from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, NoReturn, TypedDict, assert_type

from prelude import KEY, B, Batch, D, H, N, Real, S, T, Time, V

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Bool, Index, Tensor, nn


class State(NamedTuple, Generic[B, H]):
    h: Tensor[F32, B, H]
    steps: Tensor[I64]


@dataclass
class Rows(Generic[*S]):
    x: Tensor[F32, *S]


class Memory(TypedDict, Generic[H]):
    h: Tensor[F32, H]
    total: Tensor[F32]


class Cell(nn.Module, Generic[D, H]):
    def __init__(self, n_in: D, width: H) -> None:
        self.inner = nn.Linear(n_in, width, key=KEY)

    def __call__(self, h: Tensor[F32, B, H], x: Tensor[F32, B, D]) -> tuple[Tensor[F32, B, H], Tensor[F32, B]]:
        return h + self.inner(x), h.sum(1)

    @sa.remat
    @sa.checked
    def project(self, x: Tensor[F32, B, D]) -> Tensor[F32, B, H]:
        return self.inner(x)


def add(c: Tensor[Real, *S], x: Tensor[Real, *S]) -> tuple[Tensor[Real, *S], Tensor[Real, *S]]:
    return c + x, c


def advance(state: State[B, H], x: Tensor[F32, H]) -> tuple[State[B, H], None]:
    return State(state.h + x, state.steps + 1), None


def remember(memory: Memory[H], x: Tensor[F32, H]) -> tuple[Memory[H], Memory[H]]:
    return {"h": memory["h"] + x, "total": x.sum()}, memory


@sa.checked
def longer(x: Tensor[F32, N]) -> Tensor[F32, Add[N, 1]]:
    return x.pad([(0, 1)])


def lone(x: Tensor[F32, N]) -> tuple[Tensor[F32, N], None]:
    return x, None


def refuse(x: object) -> NoReturn:
    raise ValueError


def untyped(c, x):  # type: ignore[no-untyped-def]
    return c, x


def scans(h: Tensor[F32, B, H], xs: Tensor[F32, T, B, D], cell: Cell[D, H], v: Tensor[F32, T, H]) -> None:
    assert_type(sa.scan(cell, h, xs), tuple[Tensor[F32, B, H], Tensor[F32, T, B]])
    assert_type(sa.scan(cell.__call__, xs=xs, init=h, reverse=True)[1], Tensor[F32, T, B])
    assert_type(sa.scan(sa.remat(cell), h, xs)[1], Tensor[F32, T, B])
    assert_type(sa.scan(add, v.sum(0), v), tuple[Tensor[F32, H], Tensor[F32, T, H]])
    assert_type(sa.scan(lambda c, x: (c + x, (x.sum(), 1.0)), h, v)[1], tuple[Tensor[F32, T], float])
    assert_type(sa.scan(lambda c, x: (None, x[0] @ x[1].T), None, (xs, xs))[1], Tensor[F32, T, B, B])
    assert_type(sa.scan(advance, State(h, sa.tensor(0)), v), tuple[State[B, H], None])
    assert_type(sa.scan(lambda c, r: (c, Rows(r.x.T)), h, Rows(xs))[1], Rows[T, D, B])
    nested = sa.scan(lambda c, x: sa.scan(lambda d, y: (d + y.sum(), y), c, x), h, xs)
    assert_type(nested, tuple[Tensor[F32, B, H], Tensor[F32, T, B, D]])
    assert_type(sa.grad(lambda t: sa.scan(cell, t, xs)[1].sum())(h), Tensor[F32, B, H])
    assert_type(sa.vmap(lambda t: sa.scan(add, t, v)[1])(h), Tensor[F32, B, T, H])


def dicts(h: Tensor[F32, H], v: Tensor[F32, T, H]) -> None:
    last, _ = sa.scan(remember, {"h": h, "total": h.sum()}, v)
    assert_type(last["total"], Tensor[F32])
    carry, ys = sa.scan(lambda c, x: ({"n": c["n"] + 1, "h": c["h"] + x}, {"x": x, "sum": x.sum()}), {"h": h, "n": sa.tensor(0)}, v)
    assert_type(carry["n"], Tensor[I64])
    assert_type(ys["sum"], Tensor[F32, T])
    alike = sa.scan(lambda c, x: ({"a": c["b"], "b": x}, [x, x]), {"a": h, "b": h}, v)
    assert_type(alike, tuple[dict[str, Tensor[F32, H]], list[Tensor[F32, T, H]]])
    sa.scan(lambda c, x: ({"a": x}, x), {"a": h, "b": h}, v)  # E: shape at b does not come out


def lengths(h: Tensor[F32, H], xs: Tensor[F32, Time, H], other: Tensor[F32, Batch], n: N, k: int) -> None:
    assert_type(sa.scan(add, h, xs)[1], Tensor[F32, Time, H])
    assert_type(sa.scan(lambda c, _: (c, c), h, None, 5)[1], Tensor[F32, 5, H])
    assert_type(sa.scan(lambda c, _: (c, c), h, None, length=n + 1)[1], Tensor[F32, Add[N, 1], H])
    assert_type(sa.scan(lambda c, _: (c, c), h, None, Time(3))[1], Tensor[F32, Time, H])
    assert_type(sa.scan(add, h, xs, k)[1], Tensor[F32, Time, H])  # E: shape-unchecked int must
    sa.scan(add, h, xs, n)  # E: shape length is N, but the leading axis of xs is Time
    sa.scan(lambda c, x: (c, c), h, (xs, other))  # E: shape xs at 0 is Time, but the leading axis of xs at 1 is Batch
    sa.scan(lambda c, x: (c, c), h, None)  # E: shape Pass length
    sa.scan(lambda c, x: (c, c), h, h.sum())  # E: shape xs is a scalar


def mistakes(h: Tensor[F32, H], xs: Tensor[F32, T, H], wide: Tensor[F32, T, D]) -> None:
    sa.scan(lambda c, x: (longer(c), x), h, xs)  # E: shape goes in as (H,), but comes out as (H+1,)
    sa.scan(lambda c, x: (c.astype(F64), x), h, xs)  # E: shape-dtype goes in as F32
    sa.scan(lambda c, x: (x.sum() + c, x), 0.0, xs)  # E: shape Start it from a tensor
    sa.scan(lambda c, x: c + x, h, xs)  # E: shape must return (carry, y), but returns a tensor
    sa.scan(lambda c, x: (c, c + x), h, wide)  # E: shape H and D meet
    sa.scan(add, h, wide)  # E: shape "x" has D at axis 0
    sa.scan(lambda c, x: (c, x), h, xs, reverse=h)  # E: arg-type "reverse"
    sa.scan(lone, h, xs)  # E: call-arg Too many arguments
    sa.scan(add, h)  # E: call-arg Missing positional argument


def left_to_run_time(h: Tensor[F32, H], xs: Tensor[F32, T, H], data: Any, many: list[Tensor[F32, H]], some: Tensor[F32, int]) -> None:
    sa.scan(untyped, h, xs)  # E: shape-unchecked must return (carry, y)
    assert_type(sa.scan(lambda c, x: (c, None), h, data)[0], Tensor[F32, H])  # E: shape-unchecked xs must share
    sa.scan(lambda c, x: (c, x), many, xs)  # E: shape-unchecked each step must give the tree
    sa.scan(lambda c, x: (some, x), h, xs)  # E: shape-unchecked H must equal int
    loop = sa.scan
    loop(add, h, xs)[1].sum()  # E: shape-unchecked the shape is lost here
    sa.scan(*data)  # E: shape-unchecked not passed one by one


def indices(token: Tensor[Index[V]], table: Tensor[F32, V, V], other: Tensor[F32, V, N]) -> None:
    kept = sa.scan(lambda t, _: (table[t].argmax(), t), token, None, 3)
    assert_type(kept, tuple[Tensor[Index[V]], Tensor[Index[V], 3]])
    assert_type(sa.scan(lambda t, _: (t + 1, t), token, None, 3), tuple[Tensor[I64], Tensor[I64, 3]])
    assert_type(sa.while_loop(lambda t: t > 0, lambda t: other[t].argmax(), token), Tensor[Index[int]])


def branches(p: Tensor[Bool], x: Tensor[F32, N], y: Tensor[F32, H], some: Tensor[F32, int]) -> None:
    assert_type(sa.cond(p, lambda: x, lambda: -x), Tensor[F32, N])
    assert_type(sa.cond(x.sum() > 0, longer, lambda t: sa.ones((len(t) + 1,)), x), Tensor[F32, Add[N, 1]])
    assert_type(sa.cond(p, add, lambda a, b: (a, b), *(x, x)), tuple[Tensor[F32, N], Tensor[F32, N]])
    assert_type(sa.cond(p, lambda: (1, x), lambda: (2, x)), tuple[int, Tensor[F32, N]])
    assert_type(sa.cond(p, Tensor.relu, refuse, x), Tensor[F32, N])
    assert_type(sa.cond(p, refuse, partial(sa.maximum, x), x), Tensor[F32, N])
    assert_type(sa.cond(p, lambda: x.argmax(), lambda: sa.tensor(0)), Tensor[I64])
    assert_type(sa.cond(p, lambda: x, lambda: some), Tensor[F32, int])  # E: shape-unchecked N must equal int
    sa.cond(p, lambda: (x, x), lambda: (x, y))  # E: shape at 1 is (N,) in if_true, but (H,) in if_false
    sa.cond(p, lambda: x, lambda: x > 0)  # E: shape-dtype F32 in if_true, but Bool in if_false
    sa.cond(p, lambda: None, lambda: x)  # E: shape a tensor in if_false, but not in if_true
    sa.cond(x > 0, lambda: x, lambda: x)  # E: shape pred must be a scalar, but is (N,)
    sa.cond(x.sum(), lambda: x, lambda: x)  # E: shape-dtype pred must be Bool
    sa.cond(True, lambda: x, lambda: x)  # E: arg-type Python's own if


def loops(x: Tensor[F32, N], model: Cell[D, H]) -> None:
    done = sa.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, c[1] * 2), (sa.tensor(0), x))
    assert_type(done, tuple[Tensor[I64], Tensor[F32, N]])
    assert_type(sa.while_loop(lambda m: m.inner.bias.sum() > 0, lambda m: m, model), Cell[D, H])
    sa.while_loop(lambda c: c.sum() > 0, longer, x)  # E: shape while_loop: the carry goes in as (N,)
    sa.while_loop(lambda c: c > 0, lambda c: c, x)  # E: shape the result of keep_going must be a scalar


def wrappers(x: Tensor[F32, N], rows: Tensor[F32, B, D], cell: Cell[D, H]) -> None:
    assert_type(longer(x), Tensor[F32, Add[N, 1]])
    assert_type(sa.remat(longer)(longer(x)), Tensor[F32, Add[N, 2]])
    assert_type(cell.project(rows), Tensor[F32, B, H])
    assert_type(sa.eval_shape(longer, x), Tensor[F32, Add[N, 1]])
    assert_type(sa.eval_shape(lambda: Cell(3, 4)), Cell[Literal[3], Literal[4]])
    assert_type(sa.eval_shape(Cell, 3, 4), Cell[Literal[3], Literal[4]])
    cell.project(rows.T)  # E: shape "x" has B at axis 1
    sa.eval_shape(longer, rows)  # E: shape Give it 1 axis
