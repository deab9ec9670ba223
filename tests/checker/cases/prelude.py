"""The dims that the cases share."""

from typing import TypeVar, TypeVarTuple

import shapely_ad as sa

A = TypeVar("A", bound=int)
B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
D = TypeVar("D", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
K = TypeVar("K", bound=int)
M = TypeVar("M", bound=int)
N = TypeVar("N", bound=int)
T = TypeVar("T", bound=int)
V = TypeVar("V", bound=int)
W = TypeVar("W", bound=int)
S = TypeVarTuple("S")
Real = TypeVar("Real", bound=sa.Float)

KEY = sa.random.key(0)


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


class Vocab(sa.Axis): ...
