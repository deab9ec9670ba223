"""Following a shape through the layers of an `nn.Sequential`."""

from __future__ import annotations

from functools import partial

from mypy.nodes import ARG_POS
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import AnyType, Instance, Type, UnpackType, get_proper_type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import on_trial
from mypy_plugin._compat.types import any_type, map_instance_to_supertype
from mypy_plugin._flow.variants import is_one_of_unlike_stages
from mypy_plugin._reporting.verdicts import STAGES_MUST_FIT, leave_unchecked
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply, remembering_lambda, signature_of
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import SEQUENTIAL
from shapely_ad._shapes.values import Spec, join


def keep_lambdas(ctx: FunctionContext) -> Type:
    """`nn.Sequential(...)`, whose lambdas get their parameter's type only once it is called."""
    site, built = Site(ctx.api, ctx.context), get_proper_type(ctx.default_return_type)
    written = [node for nodes in ctx.args for node in nodes]  # mypy gives each its own parameter.
    positional = all(kind == ARG_POS for kinds in ctx.arg_kinds for kind in kinds)
    if not isinstance(built, Instance) or not positional or len(built.args) != len(written):
        return built
    pairs = zip(built.args, written, strict=True)
    return built.copy_modified(args=[remembering_lambda(site, *pair) for pair in pairs])


def call_layers(encode: Encoder, ctx: MethodContext) -> Type:
    site = Site(ctx.api, ctx.context)
    if not ctx.arg_types[0] or not isinstance(ctx.type, Instance):
        return ctx.default_return_type
    through = partial(_through_layers, site, encode, ctx, ctx.type)
    if is_one_of_unlike_stages(site) and on_trial(site, through) is None:
        leave_unchecked(site, "this call", STAGES_MUST_FIT)
        return ctx.default_return_type
    return through()


def _through_layers(site: Site, encode: Encoder, ctx: MethodContext, stack: Instance) -> Type:
    x = ctx.arg_types[0][0]
    layers = map_instance_to_supertype(stack, encode.instance(SEQUENTIAL).type).args
    for number, layer in enumerate(layers):
        if isinstance(layer, UnpackType):
            x = _repeat(site, encode, get_proper_type(layer.type), x)
        else:
            x = apply(site, encode, Argument(layer), [Argument(x)])
        if isinstance(get_proper_type(x), AnyType):
            leave_unchecked(site, "Sequential", f"the result of layer {number} has no known type")
            x = ctx.default_return_type
    return as_expected(site, x)


def _repeat(site: Site, encode: Encoder, layers: Type, x: Type) -> Type:
    """What is known after any number of layers of one type."""
    if not isinstance(layers, Instance) or signature_of(layers.args[0]) is None:
        return any_type()
    layer = partial(apply, site, encode, Argument(layers.args[0]))
    after: Type | None = layer([Argument(x)])
    while after is not None and isinstance(joined := join([as_value(x), as_value(after)]), Spec):
        if joined == as_value(x):
            return x
        x = encode.tensor(joined)
        # There may be only one such layer, so a second that does not fit is no error.
        after = on_trial(site, partial(layer, [Argument(x)]))
        leave_unchecked(site, "Sequential", "each layer must take what the one before it gives")
    return x if after is None else any_type()
