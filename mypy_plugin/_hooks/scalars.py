"""Numbers that typeshed and NumPy leave as `Any`, which would make `Any` of a tensor too."""

from __future__ import annotations

from mypy.nodes import CallExpr, ListExpr, OpExpr
from mypy.plugin import MethodContext
from mypy.types import AnyType, Instance, LiteralType, Type, get_proper_type

from mypy_plugin._compat.builtin_hooks import int_pow_callback
from mypy_plugin._compat.site import CallContext, Site
from mypy_plugin._compat.trials import outside_overload_trial
from mypy_plugin._compat.types import any_type, nested_types
from mypy_plugin._hooks import sizes
from mypy_plugin._reporting.verdicts import judge
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.fates import Fate, fate_of, has_attributes_read
from mypy_plugin._types.formulas import value_of
from mypy_plugin._types.usage import keeps_its_first_type, usage_at
from shapely_ad._shapes.arguments import is_dim, is_sequence
from shapely_ad._shapes.dims import ANY, UNKNOWN
from shapely_ad._shapes.dtypes import Bool
from shapely_ad._shapes.rules import RULES
from shapely_ad._shapes.values import Many, Spec

# Functions of NumPy that give a float for any real numbers, and those that keep an int an int.
_FLOAT_VALUED = frozenset(
    ("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "hypot",
     "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh",
     "arcsinh", "arccosh", "arctanh", "deg2rad", "rad2deg", "degrees", "radians", "divide",
     "float_power", "fabs", "rint", "copysign")
)  # fmt: skip
_KIND_KEEPING = frozenset(
    ("absolute", "negative", "positive", "sign", "square", "reciprocal", "floor", "ceil", "trunc",
     "add", "subtract", "multiply", "power", "floor_divide", "remainder", "fmod", "maximum",
     "minimum", "fmax", "fmin", "gcd", "lcm", "clip", "round", "around")
)  # fmt: skip
_REDUCTIONS = frozenset(("sum", "prod", "max", "min", "amax", "amin"))
_ON_NUMBERS = _FLOAT_VALUED | _KIND_KEEPING | _REDUCTIONS
NUMPY_FUNCTIONS = _REDUCTIONS | {"clip", "round", "around"}


def int_power(encode: Encoder, ctx: MethodContext) -> Type:
    return power(encode, ctx._replace(default_return_type=int_pow_callback(ctx)))


def power(encode: Encoder, ctx: CallContext) -> Type:
    """`**` and `pow`, on which typeshed gives up: `(-1) ** 0.5` is complex and `2**-1` a float."""
    site, default = Site(ctx.api, ctx.context), ctx.default_return_type
    match ctx.context:
        case OpExpr(op="**", left=base, right=exponent) | CallExpr(args=[base, exponent]):
            values = value_of(site, base), value_of(site, exponent)
        case _:
            return default
    if isinstance(ctx.context, CallExpr) and any(isinstance(value, Spec) for value in values):
        return _tensor_power(site, encode, *values) or default
    if not all(map(_is_number, values)):
        return default
    if not isinstance(get_proper_type(default), AnyType):
        return sizes.computed(site, encode, [base, exponent]) or default
    if not sizes.concerns_us(site, base, exponent):
        return default
    if any(isinstance(v, float) for v in values) or (isinstance(values[1], int) and values[1] < 0):
        return encode.instance("builtins.float")
    # The variable may go on to hold a float, which `Any` lets it do.
    if keeps_its_first_type(site):
        return default
    return sizes.computed(site, encode, [base, exponent]) or encode.dim(ANY)


def _tensor_power(site: Site, encode: Encoder, base: object, exponent: object) -> Type | None:
    """`pow(x, 2)`, which reaches the tensor's method through a protocol, unseen."""
    operands = (base, exponent) if isinstance(base, Spec) else (exponent, base)
    with outside_overload_trial(site):
        result = judge(site, lambda: RULES["Tensor.__pow__"](*operands))
    return encode.tensor(result) if isinstance(result, Spec) else None


def ufunc(encode: Encoder, ctx: MethodContext) -> Type:
    match ctx.type:
        case Instance(args=[first, *_]) if isinstance(name := get_proper_type(first), LiteralType):
            return numpy_function(encode, str(name.value), ctx)
    return ctx.default_return_type


def numpy_function(encode: Encoder, name: str, ctx: CallContext) -> Type:
    """`np.sqrt(d)` and its kin, which give a NumPy scalar for Python's numbers."""
    site, call, default = Site(ctx.api, ctx.context), ctx.context, ctx.default_return_type
    if not isinstance(call, CallExpr) or any(call.arg_names) or name not in _ON_NUMBERS:
        return default
    values = [value_of(site, node) for node in call.args]
    parts = [part for node in call.args for part in nested_types(site.type_of(node))]
    # An argument with `Any` in it, as a slice of a shape has, fits several overloads. mypy then
    # gives `Any` unless all of them agree.
    if not any(isinstance(get_proper_type(typ), AnyType) for typ in (default, *parts)):
        return default
    match call.args, values:
        case [ListExpr(items=items)], _ if name in _REDUCTIONS:
            values = [value_of(site, item) for item in items]
        case _, [sequence] if name in _REDUCTIONS and is_sequence(sequence):
            values = [item.item if isinstance(item, Many) else item for item in sequence]
    if not values or not all(map(_is_number, values)) or not sizes.concerns_us(site):
        return default
    if name not in _FLOAT_VALUED and not any(isinstance(value, float) for value in values):
        return _numpy_integer(site, encode, call)
    if any(isinstance(t, Instance) and t.type.fullname == "numpy.floating" for t in parts):
        return encode.instance("numpy.floating", any_type())
    # A variable or a list that holds this may go on to hold Python's own floats.
    is_mixed = fate_of(site, UNKNOWN) is Fate.PINNED and not has_attributes_read(site)
    return encode.named("builtins.float" if is_mixed else "numpy.float64")


def _numpy_integer(site: Site, encode: Encoder, call: CallExpr) -> Type:
    """Code passes these where an `int` is declared, which NumPy's own type would not allow."""
    if has_attributes_read(site):
        return encode.named("numpy.int64")
    return sizes.computed(site, encode, call.args) or encode.dim(ANY)


def statistic(encode: Encoder, ctx: MethodContext) -> Type:
    """The `array.mean()` of `x - array.mean()`. Elsewhere, code may rely on its `Any`."""
    site, default = Site(ctx.api, ctx.context), ctx.default_return_type
    # From NumPy 2.5 these are overloaded, and mypy gives `Any` if an `Any` makes several fit.
    parts = map(get_proper_type, (default, *nested_types(ctx.type)))
    if any(ctx.args) or not any(isinstance(part, AnyType) for part in parts):
        return default
    if not sizes.concerns_us(site):
        return default
    match usage_at(site).parent(ctx.context):
        case OpExpr(left=left) if isinstance(value_of(site, left), Spec):
            return encode.dim(ANY)
    return default


def comparison(encode: Encoder, ctx: MethodContext) -> Type:
    """`np.float64(0) < x`, which NumPy leaves to the tensor, though its stubs promise an array."""
    match [as_value(typ) for types in ctx.arg_types for typ in types]:
        case [Spec(shape=shape)]:
            return encode.tensor(Spec(Bool, shape))
    return ctx.default_return_type


def _is_number(value: object) -> bool:
    return isinstance(value, float) or (is_dim(value) and value != ANY)
