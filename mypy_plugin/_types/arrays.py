"""NumPy's arrays and scalars, by their types."""

from __future__ import annotations

from mypy.types import (
    Instance,
    ProperType,
    TupleType,
    Type,
    get_proper_type,
)

from mypy_plugin._types.decode import as_shape
from shapely_ad._shapes import dtypes
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
)
from shapely_ad._shapes.dtypes import AnyDType, DType, Element
from shapely_ad._shapes.values import (
    Spec,
)

_ARRAY_DTYPES: dict[str, type[DType]] = {
    "numpy.float64": dtypes.F64,
    "numpy.floating[_16Bit]": dtypes.F32,
    "numpy.floating[_32Bit]": dtypes.F32,
    "numpy.floating[_64Bit]": dtypes.F64,
    "numpy.signedinteger[_32Bit]": dtypes.I32,
    "numpy.signedinteger[_64Bit]": dtypes.I64,
}
_LOOSENED: dict[Dim, Dim] = {UNKNOWN: ANY, UNKNOWN_AXES: ANY_AXES}
NDARRAY = "numpy.ndarray"
SCALARS: dict[Element, str] = {
    dtypes.F16: "numpy.float16",
    dtypes.F32: "numpy.float32",
    dtypes.F64: "numpy.float64",
    dtypes.I32: "numpy.int32",
    dtypes.I64: "numpy.int64",
    dtypes.Bool: "numpy.bool_",
}


def array_value(typ: Type) -> Spec | None:
    """The tensor that a NumPy scalar would give."""
    proper = get_proper_type(typ)
    if isinstance(proper, Instance) and proper.type.has_base("numpy.generic"):
        return Spec(_array_dtype(proper), ())
    return None


def array_spec(typ: Type) -> Spec | None:
    """The tensor that a NumPy array would give. NumPy writes `int` for any size that it forgets."""
    proper = get_proper_type(typ)
    if not isinstance(proper, Instance) or proper.type.fullname != NDARRAY:
        return None
    shape, dtype = map(get_proper_type, proper.args)
    dims = as_shape(shape.items) if isinstance(shape, TupleType) else (ANY_AXES,)
    scalar = get_proper_type(dtype.args[0]) if isinstance(dtype, Instance) and dtype.args else None
    return Spec(_array_dtype(scalar), tuple(_LOOSENED.get(dim, dim) for dim in dims))


def _array_dtype(scalar: ProperType | None) -> type[DType]:
    if not isinstance(scalar, Instance):
        return AnyDType
    if scalar.type.fullname == "numpy.bool":
        return dtypes.Bool
    widths = [get_proper_type(argument) for argument in scalar.args]
    suffix = "".join(f"[{width.type.name}]" for width in widths if isinstance(width, Instance))
    return _ARRAY_DTYPES.get(scalar.type.fullname + suffix, AnyDType)
