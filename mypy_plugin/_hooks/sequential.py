"""Following a shape through the layers of an `nn.Sequential`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import cast

from mypy.nodes import ARG_POS, Expression
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import AnyType, Instance, Type, UnpackType, get_proper_type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import on_trial, probe
from mypy_plugin._compat.types import any_type, make_simplified_union, map_instance_to_supertype
from mypy_plugin._flow.conditions import Path
from mypy_plugin._flow.variants import is_one_of_unlike_stages
from mypy_plugin._reporting.verdicts import STAGES_MUST_FIT, Outcome, deliver, leave_unchecked
from mypy_plugin._solver.branches import Branches, Trial
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply, remembering_lambda, signature_of
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import members
from mypy_plugin._types.names import SEQUENTIAL
from shapely_ad._shapes.errors import ShapeError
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
    through, x = partial(_through_layers, site, encode, ctx, ctx.type), ctx.arg_types[0][0]
    if is_one_of_unlike_stages(site):
        if on_trial(site, partial(through, x)) is None:
            leave_unchecked(site, "this call", STAGES_MUST_FIT)
            return ctx.default_return_type
    elif len(members(x)) > 1:
        x = _input_to_check(site, encode, through, ctx.args[0][0], x)
    return through(x)


def _input_to_check(
    site: Site, encode: Encoder, through: Callable[[Type], Type], node: Expression, x: Type
) -> Type:
    """Of the shapes that branches give: one that surely fails, or else all those that fit."""

    def run(supposing: Site, path: Path) -> list[Trial]:
        given = supposing.supposed(Argument(x, node)).type
        errors = probe(site, partial(through, given)).errors
        return [Trial((), Outcome(given, {}, ShapeError(errors[0]) if errors else None))]

    trials = Branches(site, encode, [(node, x)], run).trials()
    if trials[0].outcome.findings and not trials[0].outcome.failure:
        deliver(site, trials[0].outcome, "Sequential: {}".format)
    return make_simplified_union([cast("Type", trial.outcome.result) for trial in trials])


def _through_layers(
    site: Site, encode: Encoder, ctx: MethodContext, stack: Instance, x: Type
) -> Type:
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
