"""The shapes of NumPy's arrays: those that tensors give, and those that its stubs get wrong."""

from __future__ import annotations

from mypy.nodes import CallExpr
from mypy.plugin import AttributeContext, MethodContext
from mypy.types import Instance, Type, get_proper_type

from mypy_plugin._compat.site import CallContext, Site
from mypy_plugin._compat.types import any_type, is_subtype
from mypy_plugin._hooks.sizes import concerns_us
from mypy_plugin._reporting.verdicts import leave_unchecked
from mypy_plugin._types.arrays import NDARRAY, SCALARS
from mypy_plugin._types.decode import as_dim, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.fates import Fate, fate_of
from mypy_plugin._types.formulas import value_of
from mypy_plugin._types.kinds import fixed_items
from shapely_ad._shapes.dims import UNKNOWN, Unknown
from shapely_ad._shapes.dtypes import decay
from shapely_ad._shapes.values import Spec, pack_position
from shapely_ad._shapes.wording import show_shape

# The stubs say that these give the shape that they were given.
RESHAPING_METHODS = "transpose", "swapaxes", "view"
RESHAPING_FUNCTIONS = (
    *(f"numpy._core.fromnumeric.{name}" for name in ("swapaxes", "transpose")),
    *(f"numpy._core.numeric.{name}" for name in ("moveaxis", "rollaxis")),
    *(
        f"numpy.lib._function_base_impl.{n}"
        for n in ("rot90", "diff", "delete", "insert", "append")
    ),
)


def exported(encode: Encoder, ctx: MethodContext) -> Type:
    """`x.numpy()`."""
    site, x, default = Site(ctx.api, ctx.context), as_value(ctx.type), ctx.default_return_type
    if not isinstance(x, Spec):
        return default
    if fate_of(site, UNKNOWN) is Fate.PINNED:  # Arrays of other shapes may be kept with it.
        return default
    name = SCALARS.get(decay(x.dtype))
    dtype = encode.instance("numpy.dtype", any_type() if name is None else encode.named(name))
    open_shape = encode.instance("builtins.tuple", any_type())
    if pack_position(x.shape) is not None:
        return encode.instance(NDARRAY, open_shape, dtype)
    result = encode.instance(NDARRAY, encode.tuple(encode.shape(x.shape)), dtype)
    expected = site.expected_type
    is_open = any(isinstance(dim, Unknown) for dim in x.shape)
    if is_open and expected is not None and not is_subtype(result, expected):
        leave_unchecked(site, "numpy", f"{show_shape(x.shape)} must be the declared shape")
        return encode.instance(NDARRAY, open_shape, dtype)  # NumPy has no `realize` to ask for.
    return result


def transposed(encode: Encoder, name: str, ctx: AttributeContext) -> Type:
    """`.T` or `.mT`."""
    sizes = _sizes(Site(ctx.api, ctx.context), ctx.default_attr_type)
    if sizes is None:
        return ctx.default_attr_type
    kept = 0 if name == "T" else max(len(sizes) - 2, 0)
    return _with_sizes(encode, ctx.default_attr_type, sizes[:kept] + sizes[kept:][::-1])


def reshaped(encode: Encoder, name: str, ctx: CallContext) -> Type:
    """One of the reshaping functions or methods. What is not a plain swap keeps only its rank."""
    site, call, default = Site(ctx.api, ctx.context), ctx.context, ctx.default_return_type
    sizes = _sizes(site, default)
    if sizes is None or not isinstance(call, CallExpr):
        return default
    rank = len(sizes)
    match name, [value_of(site, node) for node in call.args[not isinstance(ctx, MethodContext) :]]:
        case ("transpose", []):
            sizes.reverse()
        case ("view", []):
            pass
        case ("swapaxes", [int(a), int(b)]) if -rank <= min(a, b) <= max(a, b) < rank:
            sizes[a], sizes[b] = sizes[b], sizes[a]
        case _:
            sizes = [any_type()] * rank
    return _with_sizes(encode, default, sizes)


def _sizes(site: Site, array: Type) -> list[Type] | None:
    """The entries of an array's shape type, if it says more than the rank."""
    match get_proper_type(array):
        case Instance(args=[shape, _], type=info) if info.fullname == NDARRAY:
            sizes = fixed_items(shape) or []
            if not all(isinstance(as_dim(size), Unknown) for size in sizes) and concerns_us(site):
                return list(sizes)
    return None


def _with_sizes(encode: Encoder, array: Type, sizes: list[Type]) -> Type:
    instance = get_proper_type(array)
    assert isinstance(instance, Instance)
    return instance.copy_modified(args=[encode.tuple(sizes), instance.args[1]])
