"""Element types, as users write them and as the shape rules see them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeAlias, TypeVar, final

from shapely_ad._shapes.dims import Dim, Symbol

_Size_co = TypeVar("_Size_co", bound=int, covariant=True)


class DType:
    """The base of element types. A dtype is the class itself, as in `x.astype(F32)`."""


class Float(DType):
    """`F16`, `BF16`, `F32` or `F64`."""


class Integer(DType):
    """`I32` or `I64`."""


@final
class F16(Float):
    """IEEE half precision: three digits, up to 65,504. It is stored so, and computed in `F32`."""


@final
class BF16(Float):
    """`F32`'s range with two digits. It is stored in 16 bits, and computed in `F32`."""


@final
class F32(Float):
    """32-bit floating point."""


@final
class F64(Float):
    """64-bit floating point."""


@final
class I32(Integer):
    """32-bit signed integer."""


class I64(Integer):
    """64-bit signed integer."""


@final
class Bool(DType):
    """True or false."""


@final
class Index(I64, Generic[_Size_co]):
    """An `I64` whose values are positions along an axis: those of `Index[N]` lie in `0..N-1`.

    The checker refuses it on any other axis. At run time the tensor's dtype is `I64`.
    """


class AnyDType(DType):
    """A dtype that is annotated `Any`, and so is trusted."""


@dataclass(frozen=True)
class IndexInto:
    """`Index[size]`."""

    size: Dim


@dataclass(frozen=True)
class DTypeVar:
    """A type variable that stands for a dtype."""

    symbol: Symbol
    bound: type[DType]


Element: TypeAlias = type[DType] | IndexInto | DTypeVar


class Traits(NamedTuple):
    """All that is true of a dtype that tensors can have."""

    dtype: type[DType]
    category: type[DType]
    numpy_name: str
    # NumPy's name for the dtype in which a long sum is kept.
    accumulator: str
    # What safetensors calls it.
    file_code: str
    # For a dtype that only stores values, the one that arithmetic widens it to.
    computed_in: type[DType] | None = None


TRAITS = (
    Traits(F32, Float, "float32", "float64", "F32"),
    Traits(F64, Float, "float64", "float64", "F64"),
    Traits(F16, Float, "float16", "float32", "F16", computed_in=F32),
    Traits(BF16, Float, "bfloat16", "float32", "BF16", computed_in=F32),
    Traits(I32, Integer, "int32", "int32", "I32"),
    Traits(I64, Integer, "int64", "int64", "I64"),
    Traits(Bool, Bool, "bool", "bool", "BOOL"),
)
CONCRETE = tuple(traits.dtype for traits in TRAITS)
FLOATS = frozenset(traits.dtype for traits in TRAITS if traits.category is Float)
HALVES = frozenset(traits.dtype for traits in TRAITS if traits.computed_in is not None)


def decay(element: Element) -> Element:
    """The dtype after arithmetic, which no longer knows an axis."""
    return I64 if isinstance(element, IndexInto) else element


def upper_bound(element: Element) -> type[DType]:
    if isinstance(element, DTypeVar):
        return element.bound
    return I64 if isinstance(element, IndexInto) else element


def show_dtype(element: Element) -> str:
    if isinstance(element, IndexInto):
        return f"Index[{element.size}]"
    if isinstance(element, DTypeVar):
        return element.symbol.name
    return "Any" if element is AnyDType else element.__name__
