"""NumPy's arrays and scalars, by their types."""

from __future__ import annotations

from mypy.types import (
    Instance,
    ProperType,
    Type,
    get_proper_type,
)

from shapely_ad._shapes import dtypes
from shapely_ad._shapes.dims import (
    ANY_AXES,
)
from shapely_ad._shapes.dtypes import AnyDType, DType
from shapely_ad._shapes.values import (
    Spec,
)

_ARRAY_DTYPES: dict[str, type[DType]] = {
    "numpy.bool": dtypes.Bool,
    "numpy.float64": dtypes.F64,
    "numpy.floating[_16Bit]": dtypes.F32,
    "numpy.floating[_32Bit]": dtypes.F32,
    "numpy.floating[_64Bit]": dtypes.F64,
    "numpy.signedinteger[_32Bit]": dtypes.I32,
    "numpy.signedinteger[_64Bit]": dtypes.I64,
}


def array_value(typ: Type) -> Spec | None:
    """The tensor that a NumPy array or scalar would give."""
    proper = get_proper_type(typ)
    if not isinstance(proper, Instance):
        return None
    if proper.type.has_base("numpy.generic"):
        return Spec(_array_dtype(proper), ())
    match proper.type.fullname, [get_proper_type(argument) for argument in proper.args]:
        case "numpy.ndarray", [_, Instance(args=[scalar])]:
            return Spec(_array_dtype(get_proper_type(scalar)), (ANY_AXES,))
    return None


def _array_dtype(scalar: ProperType) -> type[DType]:
    if not isinstance(scalar, Instance):
        return AnyDType
    widths = [get_proper_type(argument) for argument in scalar.args]
    suffix = "".join(f"[{width.type.name}]" for width in widths if isinstance(width, Instance))
    return _ARRAY_DTYPES.get(scalar.type.fullname + suffix, AnyDType)
