"""Following a shape through the layers of an `nn.Sequential`."""

from __future__ import annotations

from mypy.plugin import MethodContext
from mypy.types import AnyType, Instance, Type, UnpackType, get_proper_type

from mypy_plugin._decode import as_value
from mypy_plugin._encode import Encoder
from mypy_plugin._functions import apply, signature_of
from mypy_plugin._internals import Argument, Site, any_type, map_instance_to_supertype
from mypy_plugin._names import SEQUENTIAL, in_library
from mypy_plugin._reporting import leave_unchecked
from shapely_ad._shapes.values import Spec, join


def call_layers(encode: Encoder, ctx: MethodContext) -> Type:
    site = Site(ctx.api, ctx.context)
    if (
        in_library(site.module.fullname)
        or not ctx.arg_types[0]
        or not isinstance(ctx.type, Instance)
    ):
        return ctx.default_return_type
    x = ctx.arg_types[0][0]
    layers = map_instance_to_supertype(ctx.type, encode.instance(SEQUENTIAL).type).args
    for number, layer in enumerate(layers):
        if isinstance(layer, UnpackType):
            x = _repeat(site, encode, get_proper_type(layer.type), x)
        else:
            x = apply(site, encode, Argument(layer), [Argument(x)])
        if isinstance(get_proper_type(x), AnyType):
            leave_unchecked(site, "Sequential", f"the result of layer {number} has no known type")
            x = ctx.default_return_type
    return x


def _repeat(site: Site, encode: Encoder, layers: Type, x: Type) -> Type:
    """What is known after any number of layers of one type."""
    if not isinstance(layers, Instance) or signature_of(layers.args[0]) is None:
        return any_type()
    after = apply(site, encode, Argument(layers.args[0]), [Argument(x)])
    joined = join([as_value(x), as_value(after)])
    return encode.tensor(joined) if isinstance(joined, Spec) else any_type()
