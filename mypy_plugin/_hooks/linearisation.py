"""The types of `jvp`, `vjp`, `linearize` and `trace`, which call their function at once."""

from __future__ import annotations

from mypy.nodes import ARG_POS
from mypy.plugin import FunctionContext
from mypy.types import Instance, Type, get_proper_type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import remove_instance_last_known_values
from mypy_plugin._reporting.verdicts import leave_unchecked
from mypy_plugin._solver.functions import apply, function_type
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items
from mypy_plugin._types.names import TRANSFORMED

NAMES = frozenset(("jvp", "vjp", "linearize", "trace"))


def call_at_once(encode: Encoder, name: str, ctx: FunctionContext) -> Type:
    site, declared = Site(ctx.api, ctx.context), ctx.default_return_type
    if not ctx.arg_types[0]:
        return declared
    primals = _tuple_items(ctx.arg_types[1]) if name == "jvp" else _starred(ctx)
    if primals is None:
        leave_unchecked(site, name, "the number of arguments is not known")
        return declared
    function = Argument(ctx.arg_types[0][0], ctx.args[0][0])
    out = apply(site, encode, function, [Argument(typ) for typ in primals])
    primals = [remove_instance_last_known_values(typ) for typ in primals]

    def checked(name: str, parameters: list[Type], result: Type) -> Instance:
        signature = function_type(encode, parameters, result).with_name(name)
        return encode.instance(TRANSFORMED, signature, signature, encode.literal('["jit"]'))

    if name == "jvp":
        if (tangents := _tuple_items(ctx.arg_types[2])) is not None:
            pushforward = Argument(checked("jvp's tangents", primals, out))
            apply(site, encode, pushforward, [Argument(typ) for typ in tangents])
        return encode.tuple([out, out])
    if name == "vjp":
        return encode.tuple([out, checked("pullback", [out], encode.tuple(primals))])
    if name == "linearize":
        return encode.tuple([out, checked("pushforward", primals, out)])
    graph = get_proper_type(declared)
    assert isinstance(graph, Instance)
    return graph.copy_modified(args=[function_type(encode, primals, out).with_name("the graph")])


def _tuple_items(given: list[Type]) -> list[Type] | None:
    return fixed_items(given[0]) if given else None


def _starred(ctx: FunctionContext) -> list[Type] | None:
    """The arguments given to `*primals`."""
    if all(kind == ARG_POS for kind in ctx.arg_kinds[1]):
        return ctx.arg_types[1]
    return _tuple_items(ctx.arg_types[1]) if len(set(ctx.args[1])) == 1 else None
