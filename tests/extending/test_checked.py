"""`sa.checked`. `tests/checker/test_same_words.py` holds its messages against mypy's."""

import asyncio
import gc
import inspect
import sys
import textwrap
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    TypedDict,
    TypeVar,
    TypeVarTuple,
    Unpack,
)

import numpy as np
import pytest
from typing_extensions import TypeAliasType

import shapely_ad as sa
from shapely_ad import F32, F64, I32, I64, Add, Div, Float, Index, Mul, Sub, Tensor, nn
from shapely_ad.sparse import CSR

N = TypeVar("N", bound=int)
M = TypeVar("M", bound=int)
Free = TypeVar("Free")
A = TypeVar("A", bound=sa.Axis)
D = TypeVar("D", bound=Float)
Wide = TypeVar("Wide", F64, I64)
S = TypeVarTuple("S")
Width = NewType("Width", int)
Matrix = Tensor[F32, N, M]
Rows = TypeAliasType("Rows", Tensor[F32, *S, N], type_params=(S, N))
Tree = TypeAliasType("Tree", "Tensor[F32, N] | list[Tree]")


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


@dataclass
class Params(Generic[M]):
    weight: Tensor[F32, M, M]
    name: str = ""


@dataclass
class MoreParams(Params[N]):
    bias: Tensor[F32, N] | None = None


class Pair(NamedTuple):
    x: Tensor[F32, 2]
    y: Tensor[F32, 3]


class Sample(TypedDict, Generic[M]):
    x: Tensor[F32, M]


def z(*shape, dtype=F32):
    return sa.zeros(shape, dtype)


def taking(*annotations):
    """A checked function of as many arguments, which returns them."""
    names = "abc"[: len(annotations)]
    f = eval(f"lambda {', '.join(names)}: ({', '.join(names)},)", globals())
    f.__annotations__ = dict(zip(names, annotations, strict=True))
    return sa.checked(f)


def sparse(rows, columns):
    return sa.sparse.from_dense(z(rows, columns))


VECTOR = Tensor[F32, N]
# The annotations, arguments that fit, arguments that do not, and what is raised for those.
CASES = {
    "dtype": ([VECTOR], [z(2)], [z(2, dtype=F64)], sa.DTypeError),
    "kind of dtype": ([Tensor[Float]], [z(dtype=F64)], [z(dtype=I32)], sa.DTypeError),
    "dtype variable": ([Tensor[D]] * 2, [z(), z()], [z(), z(dtype=F64)], sa.DTypeError),
    "dtype bound": ([Tensor[D]], [z()], [z(dtype=I64)], sa.DTypeError),
    "dtype constraints": ([Tensor[Wide]], [z(dtype=F64)], [z()], sa.DTypeError),
    "dtype argument": ([Tensor[D], type[D]], [z(), F32], [z(), F64], sa.DTypeError),
    "rank": ([Tensor[Any, int, Any]], [z(1, 2)], [z(2)], sa.ShapeError),
    "int": ([Tensor[F32, 3]], [z(3)], [z(1)], sa.ShapeError),
    "literal": ([Tensor[F32, Literal[3]]], [z(3)], [z(4)], sa.ShapeError),
    "square": ([Tensor[F32, N, N]], [z(0, 0)], [z(2, 3)], sa.ShapeError),
    "name": ([Tensor[F32, Batch]], [z(Batch(2))], [z(Time(2))], sa.ShapeError),
    "one size to a name": ([Tensor[F32, Batch]] * 2, [z(2), z(2)], [z(2), z(3)], sa.ShapeError),
    "two names for a variable": (
        [VECTOR] * 3,
        [z(2), z(Batch(2)), z(2)],
        [z(2), z(Batch(2)), z(Time(2))],
        sa.ShapeError,
    ),
    "a variable for a name": ([Tensor[F32, A]], [z(Time(2))], [z(2)], sa.ShapeError),
    "axis class": (
        [type[A], Tensor[F32, A]],
        [Time, z(Time(2))],
        [Batch, z(Time(2))],
        sa.ShapeError,
    ),
    "newtype": ([Width, Tensor[F32, Width]], [Width(2), z(2)], [Width(2), z(3)], sa.ShapeError),
    "size": ([N, VECTOR], [np.int64(2), z(2)], [3, z(2)], sa.ShapeError),
    "unbounded size": ([Free, Tensor[F32, Free]], [2, z(2)], [3, z(2)], sa.ShapeError),
    "axis": ([Batch], [Batch(2)], [Time(2)], sa.ShapeError),
    "pack": ([Tensor[F32, *S, N], Tensor[F32, *S]], [z(2), z()], [z(2, 3), z(3)], sa.ShapeError),
    "unpack": ([Tensor[F32, Unpack[S], 2]], [z(1, 2)], [z()], sa.ShapeError),  # noqa: UP044
    "any axes": ([Tensor[F32, 2, *tuple[int, ...]]], [z(2, 1, 1)], [z(3)], sa.ShapeError),
    "shape": ([tuple[*S], Tensor[F32, *S]], [(2, 3), z(2, 3)], [(3, 2), z(2, 3)], sa.ShapeError),
    "sum": ([Tensor[F32, Add[N, 1]], VECTOR], [z(3), z(2)], [z(3), z(3)], sa.ShapeError),
    "difference": ([VECTOR, Tensor[F32, Sub[N, 1]]], [z(3), z(2)], [z(3), z(3)], sa.ShapeError),
    "solved": ([Tensor[F32, Mul[2, N]]], [z(4)], [z(5)], sa.ShapeError),
    "product": ([Tensor[F32, Mul[N, M]], Matrix], [z(6), z(2, 3)], [z(5), z(2, 3)], sa.ShapeError),
    "floor": ([Tensor[F32, N, Div[N, 2]]], [z(5, 2)], [z(5, 3)], sa.ShapeError),
    "alias": ([Matrix[M, 3], Tensor[F32, M]], [z(2, 3), z(2)], [z(2, 3), z(3)], sa.ShapeError),
    "type alias": ([Rows[M, M, 3]], [z(2, 2, 3)], [z(2, 1, 3)], sa.ShapeError),
    "bare alias": ([Rows], [z(2, 3)], [z()], sa.ShapeError),
    "recursive alias": ([Tree], [[z(2), [[z(2)]]]], [[z(2), [[z(3)]]]], sa.ShapeError),
    "annotated": ([Annotated[Tensor[F32, 2], "doc"]], [z(2)], [z(3)], sa.ShapeError),
    "text": (["Tensor[F32, N]", Tensor[F32, "N"]], [z(2), z(2)], [z(2), z(3)], sa.ShapeError),
    "bare": ([Tensor], [z(2, dtype=I32)], [np.zeros(2)], TypeError),
    "optional": ([VECTOR, VECTOR | None], [z(2), None], [z(2), z(3)], sa.ShapeError),
    "not optional": ([VECTOR], [z(2)], [None], TypeError),
    "optional array": ([VECTOR | None], [z(2)], [np.zeros(2)], TypeError),
    "or a number": ([Tensor[F32] | float], [1], [z(2)], sa.ShapeError),
    "union": (
        [Tensor[F32, N, 2] | Tensor[F32, 2, N], VECTOR],
        [z(2, 3), z(3)],
        [z(2, 3), z(4)],
        sa.ShapeError,
    ),
    "tuple": ([tuple[VECTOR, str, VECTOR]], [(z(2), "", z(2))], [(z(2), "", z(3))], sa.ShapeError),
    "tuple length": ([tuple[VECTOR]], [(z(2),)], [(z(2), z(2))], sa.ShapeError),
    "long tuple": ([tuple[VECTOR, ...]], [()], [(z(2), z(3))], sa.ShapeError),
    "list": ([list[VECTOR]], [[z(2), z(2)]], [[z(2), z(3)]], sa.ShapeError),
    "sequence": ([Sequence[Tensor[F32, int]]], [(z(2), z(3))], [z(2, 2)], TypeError),
    "mapping": ([Mapping[str, VECTOR]], [{"a": z(2)}], [{"a": z(2), "b": z(1)}], sa.ShapeError),
    "dataclass": (
        [Params[N], VECTOR],
        [Params(z(2, 2)), z(2)],
        [Params(z(2, 2)), z(3)],
        sa.ShapeError,
    ),
    "inherited field": (
        [MoreParams[2]],
        [MoreParams(z(2, 2), bias=z(2))],
        [MoreParams(z(3, 3), bias=z(2))],
        sa.ShapeError,
    ),
    "named tuple": ([Pair], [Pair(z(2), z(3))], [Pair(z(3), z(2))], sa.ShapeError),
    "typed dict": ([Sample[2]], [{"x": z(2)}], [{"x": z(3)}], sa.ShapeError),
    "sparse": ([CSR[F32, M, N], VECTOR], [sparse(2, 3), z(3)], [sparse(2, 3), z(2)], sa.ShapeError),
    "index": (
        [Tensor[Index[N], M], VECTOR],
        [sa.tensor([0, 2]), z(3)],
        [sa.tensor([0, 3]), z(3)],
        IndexError,
    ),
    "negative index": ([Tensor[Index[int]]], [sa.tensor(9)], [sa.tensor(-1)], IndexError),
    "nested index": (
        [list[Tensor[Index[2], int]]],
        [[z(0, dtype=I64), sa.tensor([1])]],
        [[z(0, dtype=I64), sa.tensor([2])]],
        IndexError,
    ),
    "index dtype": ([Tensor[Index[2]]], [z(dtype=I64)], [z(dtype=I32)], sa.DTypeError),
}


@pytest.mark.parametrize(("annotations", "good", "bad", "error"), CASES.values(), ids=CASES)
def test_arguments(annotations, good, bad, error):
    f = taking(*annotations)
    for _ in range(2):  # The second time, from the cache.
        assert len(f(*good)) == len(good)
        with pytest.raises(error) as raised:
            f(*bad)
        assert type(raised.value) is error


def test_what_says_nothing_of_tensors_is_left_alone():
    rows = iter([z(2), z(3)])
    assert taking(list[Free], str, Iterator[VECTOR])((1,), 2, rows) == ((1,), 2, rows)
    assert len(list(rows)) == 2


def test_sizes_that_no_tensor_has_need_not_agree():
    assert taking(Width, Width, VECTOR)(1, 2, z(3))[:2] == (1, 2)
    assert repr(taking(Batch, Batch)(Batch(1), 2)) == "(Batch(1), Batch(2))"


def test_a_record_may_lead_back_to_itself():
    @dataclass
    class Node:
        x: Tensor[F32, 2]
        next: "Node | None" = None

    @sa.checked
    def visit(node: Node): ...

    first = Node(z(2), Node(z(2)))
    first.next.next = first
    visit(first)
    first.next.x = z(3)
    with pytest.raises(sa.ShapeError, match='"x" of "next" of "node" has 3'):
        visit(first)


def test_the_result_is_held_to_the_arguments():
    @sa.checked
    def head(x: Tensor[F32, N], n, at) -> tuple[Tensor[F32, Sub[N, 1]], Tensor[Index[N]]]:
        return x[:n], sa.tensor(at)

    assert head(z(3), 2, 2)[0].shape == (2,)
    with pytest.raises(sa.ShapeError, match="the result has 1 at axis 0 where the signature has N"):
        head(z(3), 1, 2)
    with pytest.raises(IndexError, match=r"3 in the result is out of range for Index\[N\]"):
        head(z(3), 2, 3)


def test_each_way_to_pass_an_argument():
    @sa.checked
    def f(a: VECTOR, /, n: N = sa.default(2), *more: VECTOR, k: VECTOR = None, **rest: VECTOR):
        return "ran"

    two, three = z(2), z(3)
    assert f(two) == f(three, 3, three, k=three, other=three) == f(three, n=3) == "ran"
    misfits = {
        '"n" has 2': lambda: f(three),
        '"more" has 3': lambda: f(two, 2, two, three),
        '"k" has 3': lambda: f(two, k=three),
        '"rest" has 3': lambda: f(two, other=three),
        "argument 1 is": lambda: f(z()),
    }
    for words, call in misfits.items():
        with pytest.raises(sa.ShapeError, match=words):
            call()
    with pytest.raises(TypeError, match="missing a required"):
        f()


def test_a_plain_size_takes_the_declared_name():
    @sa.checked
    def totals(x: Tensor[F32, *S, Time], size: Batch) -> tuple[Tensor[F32, Batch]]:
        assert type(size) is Batch
        return (x.sum(Time),)

    [result] = totals(z(2, 3), size=2)
    assert repr(result.shape) == "(Batch(2),)"


def test_two_sizes_of_one_name_are_told_apart():
    words = r'"b" has Batch\(3\) at axis 0 where .* Batch, which is Batch\(2\) here \(from "a"\)'
    with pytest.raises(sa.ShapeError, match=words):
        taking(Tensor[F32, Batch], Tensor[F32, Batch])(z(Batch(2)), z(Batch(3)))


def test_methods():
    class Scale(nn.Module):
        @sa.checked
        def __init__(self, weight: Tensor[F32, 2]):
            self.weight = weight

        @sa.checked
        def __call__(self, x: Tensor[F32, N, 2]) -> Tensor[F32, N, 2]:
            return x * self.weight

        @sa.checked
        @classmethod
        def like(cls, x: Tensor[F32, N, 2]) -> "Scale":
            return cls(x[0])

    assert Scale.like(z(3, 2))(z(5, 2)).shape == (5, 2)
    for call in (Scale, Scale(z(2)), Scale.like):
        with pytest.raises(sa.ShapeError, match=r"^(Scale|like) of \(3,\): "):
            call(z(3))


@sa.checked
def picked(x: Tensor[F32, N], index: Tensor[Index[N], M]) -> Tensor[F32]:
    """The sum of some squares."""
    return (x * x).gather(index).sum()


def test_it_composes_with_transforms():
    x, index = sa.tensor([1.0, 2.0, 3.0]), sa.tensor([2, 0])
    assert sa.jit(sa.grad(picked))(x, index).tolist() == [2, 0, 6]
    assert sa.vmap(picked)(sa.stack((x, x)), sa.stack((index, index))).tolist() == [10, 10]
    for transform in (sa.jit, sa.grad):
        with pytest.raises(sa.ShapeError, match=r'"x" is \(1, 3\)'):
            transform(picked)(x[None], index)
    with pytest.raises(IndexError, match=r"out of range for Index\[N\]"):
        sa.grad(picked)(x, index + 1)


def test_it_keeps_the_function_s_face_and_no_tensor():
    assert picked.__doc__ == "The sum of some squares."
    assert list(inspect.signature(picked).parameters) == ["x", "index"]
    x = sa.tensor([1.0] * 7)
    picked(x, sa.tensor([0]))
    data = weakref.ref(x._data)
    del x
    gc.collect()
    assert data() is None


def test_a_coroutine_s_result_is_awaited():
    @sa.checked
    async def shorter(x: VECTOR, n) -> VECTOR:
        return x[:n]

    assert asyncio.run(shorter(z(2), 2)).shape == (2,)
    with pytest.raises(sa.ShapeError, match="the result has 1"):
        asyncio.run(shorter(z(2), 1))


def run(source):
    names = {"sa": sa, "Tensor": Tensor, "F32": F32, "TypeVar": TypeVar, "__name__": "page"}
    exec(f"from __future__ import annotations\n{textwrap.dedent(source)}", names)
    return names


def test_postponed_annotations_see_local_and_later_names():
    f = run("""
        def make():
            K = TypeVar("K", bound=int)

            class Model:
                @sa.checked
                def f(self, x: Tensor[F32, K, K, Later], path: OnlyForMypy = "") -> Model:
                    return self

            return Model().f

        f = make()

        class Later(sa.Axis): ...
    """)["f"]
    assert f(z(2, 2, 3), "a path") is f.__self__
    with pytest.raises(sa.ShapeError, match="where the signature has K"):
        f(z(2, 3, 3))
    with pytest.raises(NameError, match='OnlyForMypy, the annotation of "path"'):
        f(z(2, 2, 3), [z(2)])


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new syntax")
def test_type_parameter_syntax():
    names = run("""
        type Square[K: int] = Tensor[F32, K, K]

        class Model[W: int]:
            @sa.checked
            def f[B: int, *S](self, x: Tensor[F32, *S, B, W], w: Square[W]) -> Tensor[F32, *S, B]:
                return (x @ w).sum(-1)
    """)
    assert names["Model"]().f(z(1, 2, 3), z(3, 3)).shape == (1, 2)
    with pytest.raises(sa.ShapeError, match='"w" has 4 at axis 1 where the signature has W'):
        names["Model"]().f(z(2, 3), z(3, 4))


def test_misuse_is_explained():
    with pytest.raises(TypeError, match=r"not the class Pair\. Decorate its methods"):
        sa.checked(Pair)
    with pytest.raises(TypeError, match='annotation of "a": 3 is not a dtype'):
        taking(Tensor[3, 4])(z(3, 4))
    with pytest.raises(TypeError, match="str is not a dim"):
        taking(Tensor[F32, str])(z(3))
