"""A mistake in control flow, or in a call of a checked or a ruled function, reads the same from
mypy and from the running code."""

import shutil
import sys

import pytest

import shapely_ad as sa
from tests.checker.harness import CASES, errors, run_mypy

HEADER = """\
from typing import Literal, NamedTuple, TypedDict, TypeVar
from prelude import KEY, Batch, M, N, Real, S, Time
from ruled import halve, largest, outer, pad, score
import shapely_ad as sa
from shapely_ad import F32, F64, I32, I64, Add, Index, Mul, Tensor

Named = TypeVar("Named", bound=sa.Axis)
Wide = TypeVar("Wide", F64, I64)
class State(NamedTuple):
    h: Tensor[F32, 3]
class Sample(TypedDict):
    x: Tensor[F32, 3]

@sa.checked
def affine(x: Tensor[Real, *S, N], w: Tensor[Real, N, M]) -> None: ...
@sa.checked
def both(a: Tensor[F32, *S], b: Tensor[F32, *S], /) -> None: ...
@sa.checked
def sized(x: Tensor[F32, Mul[2, N]], n: Add[N, 1]) -> None: ...
@sa.checked
def named(x: Tensor[F32, Batch], y: Tensor[F32, Named]) -> None: ...
@sa.checked
def wide(x: Tensor[Wide, N], index: Tensor[Index[N]] | None = None) -> None: ...
@sa.checked
def nested(rows: list[Tensor[F32, N]], pair: tuple[Tensor[F32, N], Sample]) -> None: ...
class Net:
    @sa.checked
    def __call__(self, x: Tensor[F32, 2], /) -> None: ...

h, v, xs, p = sa.ones((3,)), sa.ones((4,)), sa.ones((5, 3)), sa.tensor(True)
batch, time = sa.ones((Batch(3),)), sa.ones((Time(3),))
"""
MISTAKES = """\
sa.scan(lambda c, x: (v, x), h, xs)
sa.scan(lambda c, x: (c[None], x), h, xs)
sa.scan(lambda c, x: (time, x), batch, xs)
sa.scan(lambda c, x: ((h, c[1] > 0), x), (h, h), xs)
sa.scan(lambda c, x: ({"h": v, "v": v}, x), {"h": h, "v": v}, xs)
sa.scan(lambda c, x: ([h, v], x), [h, h], xs)
sa.scan(lambda c, x: ((h,), x), State(h), xs)
sa.scan(lambda c, x: (x, x), 0.0, xs)
sa.scan(lambda c, x: (None, x), h, xs)
sa.scan(lambda c, x: c + x, h, xs)
sa.scan(lambda c, x: (c, x, x), h, xs)
sa.scan(lambda c, x: (c, x), h, (xs, v))
sa.scan(lambda c, x: (c, x), h, {"a": batch, "b": time})
sa.scan(lambda c, x: (c, x), h, xs, 4)
sa.scan(lambda c, x: (c, x), h, None, -1)
sa.scan(lambda c, x: (c, x), h, None)
sa.scan(lambda c, x: (c, x), h, p)
sa.while_loop(lambda c: c.sum() < 9, lambda c: v, h)
sa.while_loop(lambda c: c < 9, lambda c: c + 1, h)
sa.while_loop(lambda c: c.sum(), lambda c: c * 0, h)
sa.while_loop(lambda m: p, lambda m: sa.nn.Linear(3, 4, key=KEY), sa.nn.Linear(2, 3, key=KEY))
sa.cond(h > 0, lambda: h, lambda: h)
sa.cond(h.sum(), lambda: h, lambda: h)
sa.cond(True, lambda: h, lambda: h)
sa.jit(lambda q: sa.cond(q, lambda: h, lambda: v))(p)
sa.jit(lambda q: sa.cond(q, lambda t: (t, t), lambda t: (t, t > 0), h))(p)
sa.jit(lambda q: sa.cond(q, lambda: (h, None), lambda: (h, h)))(p)
affine(xs, xs)
affine(xs, h)
affine(h.sum(), xs)
affine(xs, xs.T.astype(F64))
affine(xs.astype(I32), xs.T)
affine(batch, time[:, None])
both(h, v)
both(h, xs)
sized(h, 2)
sized(v, 4)
named(time, time)
named(batch, h)
wide(h)
wide(h.astype(F64), sa.tensor(0, I32))
nested([h, h], (v, {"x": h}))
nested([h], (h, {"x": v}))
Net()(h)
halve(h)
halve(h > 0)
halve(v, 1)
outer(h, v.astype(F64))
largest(h, 4)
score(xs, v)
pad(h, "even")
""".splitlines()
RAISED = {"shape": sa.ShapeError, "shape-dtype": sa.DTypeError, "arg-type": TypeError}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    for name in ("prelude.py", "ruled.py", "shape_rules.py", "setup.cfg"):
        shutil.copy(CASES / name, folder)
    return folder


@pytest.fixture(scope="module")
def said(folder):
    (folder / "mistakes.py").write_text(HEADER + "\n".join(MISTAKES))
    found = {mistake: [] for mistake in MISTAKES}
    for message in errors(run_mypy(folder, "mistakes.py")):
        assert message.file == "mistakes.py" and message.line > HEADER.count("\n"), message
        found[MISTAKES[message.line - HEADER.count("\n") - 1]].append(message)
    return found


@pytest.fixture(scope="module")
def names(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        exec(HEADER, names := {"__name__": "mistakes"})
    for module in ("prelude", "ruled", "shape_rules"):
        del sys.modules[module]
    return names


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_running_code_says_what_the_checker_says(mistake, said, names):
    [message] = said[mistake]
    with pytest.raises(RAISED[message.code]) as raised:
        eval(mistake, names)
    # A run adds the sizes of named axes.
    assert str(raised.value).partition(". Here ")[0] == message.text
