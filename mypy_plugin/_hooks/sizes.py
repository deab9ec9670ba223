"""Ints that are typed as dims: `b * t` is a `Mul[B, T]`, and `len(x)` the first dim of `x`."""

from __future__ import annotations

from functools import partial

from mypy.nodes import (
    AssignmentStmt,
    CallExpr,
    Expression,
    IndexExpr,
    IntExpr,
    MemberExpr,
    OpExpr,
    RefExpr,
    TupleExpr,
    UnaryExpr,
)
from mypy.plugin import AttributeContext, FunctionContext, MethodContext
from mypy.types import AnyType, Instance, LiteralType, TupleType, Type, get_proper_type

from mypy_plugin._compat.builtin_hooks import int_neg_callback, len_callback
from mypy_plugin._compat.messages import retract_item_errors
from mypy_plugin._compat.site import Site
from mypy_plugin._flow.facts import facts_at
from mypy_plugin._reporting.verdicts import leave_unchecked
from mypy_plugin._types.decode import as_dim
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.fates import Fate, fate_of
from mypy_plugin._types.formulas import PRODUCTS, formula, sequence_items, traced_size, typed_size
from mypy_plugin._types.kinds import is_tensor, members
from mypy_plugin._types.names import INT
from mypy_plugin._types.scope import mentions_shapes, uses_library
from mypy_plugin._types.usage import usage_at
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Quotient
from shapely_ad._shapes.facts import assuming
from shapely_ad._shapes.inferred import has_names
from shapely_ad._shapes.newtypes import has_newtype
from shapely_ad._shapes.proofs import assume_exact, divides, quotients

# A running size that comes from named axes remembers them through these, and no others.
_TRACKED = frozenset(("+", "-", "*", "//"))


def arithmetic(encode: Encoder, ctx: MethodContext) -> Type:
    # mypy calls this for each member of a union, and may have swapped the operands.
    site, node = Site(ctx.api, ctx.context), ctx.context
    if not isinstance(node, OpExpr):
        return ctx.default_return_type
    size = formula(site, node, partial(typed_size, site))
    if size == UNKNOWN or not concerns_us(site, node.left, node.right):
        return ctx.default_return_type
    operands = [node.left, node.right]
    if node.op in _TRACKED and not has_newtype(size):
        return _size_type(site, encode, size, operands)
    return _offered(site, encode, size, operands, node.op in _TRACKED) or ctx.default_return_type


def negative(encode: Encoder, ctx: MethodContext) -> Type:
    site, node, default = Site(ctx.api, ctx.context), ctx.context, int_neg_callback(ctx)
    if not isinstance(node, UnaryExpr) or as_dim(default) != UNKNOWN:
        return default
    return computed(site, encode, [node.expr]) or default


def length(encode: Encoder, ctx: FunctionContext) -> Type:
    site, default = Site(ctx.api, ctx.context), len_callback(ctx)
    match ctx.args, ctx.arg_types:
        case [[MemberExpr(name="shape", expr=tensor)]], _:
            typ: Type | None = site.known_type(tensor)
        case _, [[typ]]:
            pass
        case _:
            return default
    if typ is None or not any(map(is_tensor, members(typ))):
        return default
    return computed(site, encode, ctx.args[0]) or default


def rank(encode: Encoder, ctx: AttributeContext) -> Type:
    site, node = Site(ctx.api, ctx.context), ctx.context
    size = computed(site, encode, [node.expr]) if isinstance(node, MemberExpr) else None
    return size or ctx.default_attr_type


def shape(encode: Encoder, ctx: AttributeContext) -> Type:
    """Where sizes are taken out of `x.shape`, those that are `Any` become loose ints."""
    default = get_proper_type(ctx.default_attr_type)
    if not isinstance(default, TupleType | Instance):
        return default
    items = default.items if isinstance(default, TupleType) else default.args
    if not any(isinstance(item, AnyType) for item in items):
        return default
    site = Site(ctx.api, ctx.context)
    match usage_at(site).parent(ctx.context):
        case IndexExpr(index=IntExpr() | UnaryExpr()) | AssignmentStmt(lvalues=[TupleExpr()]):
            sizes = [encode.dim(ANY) if isinstance(item, AnyType) else item for item in items]
            if isinstance(default, TupleType):
                return default.copy_modified(items=sizes)
            return encode.instance("builtins.tuple", *sizes)
    return default


def function(encode: Encoder, ctx: FunctionContext) -> Type:
    """`int`, `min`, `math.ceil` and their kin."""
    operands = [node for nodes in ctx.args for node in nodes]
    return computed(Site(ctx.api, ctx.context), encode, operands) or ctx.default_return_type


def fold(encode: Encoder, ctx: FunctionContext) -> Type:
    """`math.prod` or `sum` of sizes, whose result mypy takes to be of the type of an item."""
    site, node = Site(ctx.api, ctx.context), ctx.context
    if not isinstance(node, CallExpr) or len(node.args) != 1:
        return ctx.default_return_type
    items = sequence_items(site, node.args[0], partial(typed_size, site))
    if not items or not all(map(is_dim, items)) or not concerns_us(site, *node.args):
        return ctx.default_return_type
    # No overload takes the items of a `*S`, which are objects to mypy, or a list of unlike sizes.
    if isinstance(node.callee, RefExpr) and not site.is_on_trial:
        retract_item_errors(site, node.callee.fullname.rpartition(".")[2])
    return computed(site, encode, node.args, keeps_names=True) or encode.instance(INT)


def concerns_us(site: Site, *operands: Expression) -> bool:
    """Whether this is code with tensors. The plugin changes nothing in any other."""
    types = filter(None, map(site.known_type, operands))
    return any(map(mentions_shapes, types)) or uses_library(site.module)


def _offered(
    site: Site, encode: Encoder, size: Dim, operands: list[Expression], keeps_names: bool = False
) -> Type | None:
    """The type of a size that mypy calls an `int`, unless the code counts on its being just that.

    Ops get the size even then, as they read it from the source.
    """
    expected = site.expected_type
    is_assigned = isinstance(usage_at(site).parent(site.context), AssignmentStmt)
    if size == ANY or (is_assigned and expected is not None and as_dim(expected) == size):
        return _size_type(site, encode, size, operands)
    fate = fate_of(site, size)
    if fate is Fate.PINNED:
        return None
    if has_names(size) and fate is Fate.PASSED and not keeps_names:
        claim = f"the size is {size}, but as a plain int it does not name an axis. Read x.shape"
        leave_unchecked(site, "size", claim)
    return _size_type(site, encode, size, operands)


def computed(
    site: Site, encode: Encoder, operands: list[Expression], keeps_names: bool = False
) -> Type | None:
    size = formula(site, site.context, partial(_operand_size, site))
    if size == UNKNOWN or not concerns_us(site, *operands):
        return None
    return _offered(site, encode, size, operands, keeps_names)


def _operand_size(site: Site, operand: Expression) -> Dim | None:
    """No hook types `np.prod(shape)` as a size, since it is not an `int`."""
    match operand:
        case CallExpr(callee=RefExpr(fullname=name)) if name in PRODUCTS:
            return traced_size(site, operand)
    return typed_size(site, operand)


def _size_type(site: Site, encode: Encoder, size: Dim, operands: list[Expression]) -> Type:
    result = encode.dim(_exact_if_tested(site, size))
    if isinstance(result, LiteralType) and all(_is_constant(site, node) for node in operands):
        # Like `12` itself, `3 * 4` is a literal only until it is put in a variable.
        return encode.instance(INT).copy_modified(last_known_value=result)
    return result


def _exact_if_tested(site: Site, size: Dim) -> Dim:
    """After `assert d % h == 0`, the type of `d // h` takes that fact wherever the size goes."""
    if all(quotient.exact for quotient in quotients(size)) or not (facts := facts_at(site)):
        return size

    def is_exact(quotient: Quotient) -> bool:
        with assuming(facts):
            return bool(divides(quotient.denominator, quotient.numerator))

    return assume_exact(size, is_exact)


def _is_constant(site: Site, operand: Expression) -> bool:
    typ = site.known_type(operand)
    return typ is not None and all(
        isinstance(t, Instance) and t.last_known_value is not None for t in members(typ)
    )
