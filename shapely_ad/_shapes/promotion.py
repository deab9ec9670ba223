"""What happens where dtypes meet. Tensors never promote; Python scalars adopt."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from shapely_ad._shapes.arguments import LOOSE, is_dim
from shapely_ad._shapes.dims import ANY
from shapely_ad._shapes.dtypes import (
    CONCRETE,
    F32,
    I64,
    AnyDType,
    Bool,
    DType,
    DTypeVar,
    Element,
    Float,
    Index,
    IndexInto,
    Integer,
    decay,
    show_dtype,
    upper_bound,
)
from shapely_ad._shapes.errors import DTypeError
from shapely_ad._shapes.findings import holds, unchecked
from shapely_ad._shapes.registry import as_tensor
from shapely_ad._shapes.values import UNDECIDED, UNKNOWN_BOOL, Spec, join_dtypes
from shapely_ad._shapes.wording import kind_of


def is_a(element: Element, *kinds: type[DType]) -> bool | None:
    bound = upper_bound(element)
    if issubclass(bound, kinds):
        return True
    return None if bound is AnyDType or any(issubclass(kind, bound) for kind in kinds) else False


def need_float(element: Element, what: str = "the tensor") -> Element:
    return _need(element, (Float,), what, "a float dtype", "Convert it with astype(F32)")


def need_number(element: Element, what: str = "the tensor") -> Element:
    fix = "Convert it with astype, or choose by a mask with sa.where"
    return _need(element, (Float, Integer), what, "a number dtype", fix)


def need_integer(element: Element, what: str) -> Element:
    return _need(element, (Integer,), what, "an integer dtype", "Convert it with astype(I64)")


def need_bool(element: Element, what: str) -> Element:
    fix = "Make one with a comparison such as x > 0, or with astype(Bool)"
    return _need(element, (Bool,), what, "Bool", fix)


def as_dtype(value: object) -> Element:
    """A dtype given as an argument."""
    if value == ANY:
        return AnyDType
    if value == UNDECIDED:
        return DType
    if isinstance(value, DTypeVar) or value in CONCRETE:
        return value
    if isinstance(value, IndexInto):  # Some tensor's x.dtype, which is I64 when it runs.
        return I64
    if value is Index:
        raise DTypeError("values become an Index only by a check of their range. Use sa.indices")
    raise DTypeError(
        f"a dtype is one of F16, BF16, F32, F64, I32, I64 and Bool, not {kind_of(value)}"
    )


def same_dtype(a: Element, b: Element) -> Element:
    """The dtype of two tensors that must have the same one."""
    if decay(a) == decay(b) and not _is_open(a):
        return join_dtypes(a, b)
    for vague, other in ((a, b), (b, a)):
        if _is_open(vague) and is_a(vague, upper_bound(other)) is not False:
            unchecked(f"{show_dtype(a)} must be the same dtype as {show_dtype(b)}")
            return vague if vague is AnyDType and isinstance(other, IndexInto) else decay(other)
    left, right = show_dtype(decay(a)), show_dtype(decay(b))
    target = right if is_a(b, Float) and not is_a(a, Float) else left
    raise DTypeError(
        f"the dtypes {left} and {right} differ, and tensors never promote. "
        f"Convert one with astype({target})"
    )


def scalar_dtype(value: object) -> type[DType] | None:
    """The dtype that a Python scalar has by itself, or None if this is not one."""
    if isinstance(value, bool) or value == UNKNOWN_BOOL:
        return Bool
    if isinstance(value, float):
        return F32
    if value is LOOSE:  # 2**i is a float if i is negative.
        return AnyDType
    return I64 if is_dim(value) and value != ANY else None


def adopt(element: Element, scalar: object) -> Element:
    """The dtype after a Python scalar joins a tensor of `element`."""
    own = scalar_dtype(scalar)
    if own is None and scalar not in (ANY, UNDECIDED):
        raise TypeError(f"the value must be a Python number, not {kind_of(scalar)}")
    if own is F32:
        need_float(element, "a tensor that meets a Python float")
    elif own in (I64, AnyDType):
        need_number(element, "a tensor that meets a Python int")
    return decay(element)


def operands(values: Sequence[object]) -> tuple[Element, list[Spec]]:
    """The one dtype of some tensors and Python scalars, and the tensors among them."""
    scalars = [value for value in values if scalar_dtype(value)]
    tensors = [as_tensor(value, "an operand") for value in values if not scalar_dtype(value)]
    if not tensors:
        return widest([scalar_dtype(scalar) for scalar in scalars]), []
    element = reduce(same_dtype, (tensor.dtype for tensor in tensors))
    return reduce(adopt, scalars, element), tensors


def widest(dtypes: Sequence[type[DType] | None]) -> type[DType]:
    """The dtype that holds Python scalars of all these kinds."""
    return next((dtype for dtype in (F32, AnyDType, I64, Bool) if dtype in dtypes), F32)


def _is_open(element: Element) -> bool:
    return element in (AnyDType, DType, Float, Integer)


def _need(
    element: Element, kinds: tuple[type[DType], ...], what: str, wanted: str, fix: str
) -> Element:
    if not holds(is_a(element, *kinds), lambda: f"{what} must have {wanted}"):
        verb = "be" if kinds == (Bool,) else "have"
        raise DTypeError(f"{what} must {verb} {wanted}, but is {show_dtype(decay(element))}. {fix}")
    return decay(element)
