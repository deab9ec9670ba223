"""Arguments, with what their types forget read from the source."""

from __future__ import annotations

from mypy.nodes import (
    CallExpr,
    Expression,
    GeneratorExpr,
    IndexExpr,
    ListComprehension,
    ListExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    RefExpr,
    SliceExpr,
    StarExpr,
    TupleExpr,
)
from mypy.types import Type

from mypy_plugin._compat.site import Site
from mypy_plugin._types.arrays import array_spec
from mypy_plugin._types.counts import count_of, filling, starred_items
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.distances import distance, past_pack
from mypy_plugin._types.formulas import traced_size, value_of
from mypy_plugin._types.usage import keeps_its_first_type, usage_at
from shapely_ad._shapes.arguments import MAX_RANK, is_dim, is_sequence
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, Dim, Unknown
from shapely_ad._shapes.inferred import AfterStart, Array, AxisRange, PastPack, Repeated, has_names
from shapely_ad._shapes.proofs import never_negative
from shapely_ad._shapes.values import UNDECIDED, Expanded, Foreign, Many, Reshaped, Spec


def argument_value(site: Site, typ: Type, expression: Expression | None) -> object:
    """As `as_value`, with what the type of a sequence, a slice or an int forgets."""
    if isinstance(expression, ListExpr | TupleExpr):
        return tuple(item for node in expression.items for item in _written_items(site, node))
    if isinstance(expression, SliceExpr):
        return _written_slice(site, expression)
    value = as_value(typ)
    if expression is None:
        return value
    if isinstance(value, Spec):
        return _written_tensor(value, expression)
    if is_dim(value):
        return _written_size(site, value, expression)
    if is_sequence(value) and isinstance(expression, OpExpr) and expression.op == "+":
        return spread(site, expression.left) + spread(site, expression.right)
    if is_sequence(value) and (source := _source_of_a_shape(site, expression)) is not None:
        return _value(site, source)
    match value:
        case (Many() as items,):
            return _written_sequence(site, items, expression)
        case Foreign(kind="ndarray") if (spec := array_spec(typ)) is not None:
            return Array(value.kind, _written_array(site, spec))
    return value


def size_of(site: Site, expression: Expression) -> Dim | None:
    """The size that an expression gives, once mypy has checked it. None if it is no int."""
    return traced_size(site, expression)


def spread(site: Site, iterable: Expression) -> tuple[object, ...]:
    """What `*iterable` adds to a sequence."""
    value = _value(site, iterable)
    if is_sequence(value):
        return value
    return _written_range(site, iterable) or (Many(ANY if value == ANY else UNDECIDED),)


def _value(site: Site, expression: Expression) -> object:
    return argument_value(site, site.type_of(expression), expression)


def _written_items(site: Site, node: Expression) -> tuple[object, ...]:
    return spread(site, node.expr) if isinstance(node, StarExpr) else (_value(site, node),)


def _source_of_a_shape(site: Site, expression: Expression) -> Expression | None:
    """The tuple that a variable was bound to, if it has a -1, a 1 to stretch or pairs of widths.

    Those are for an op, whereas `(2, 3)` in a variable is not meant as part of a type.
    """
    found = usage_at(site).definition(expression) if isinstance(expression, NameExpr) else None
    if found is None or found[0].unanalyzed_type is not None:
        return None
    source = found[1]
    tail = source.right if isinstance(source, OpExpr) and source.op == "+" else source
    if not isinstance(tail, TupleExpr) or site.known_type(tail) is None:
        return None
    values = [value_of(site, item) for item in tail.items]
    stretches = 1 in values and (source is not tail or not all(isinstance(v, int) for v in values))
    has_pairs = any(isinstance(item, TupleExpr) and len(item.items) == 2 for item in tail.items)
    is_for_an_op = -1 in values or stretches or has_pairs
    return source if is_for_an_op else None


def _written_size(site: Site, value: Dim, expression: Expression) -> Dim:
    call = site.context
    # After `rows = flat // n`, the variable could hold no other integers if it were an Index.
    if isinstance(call, OpExpr) and call.op in ("//", "%") and keeps_its_first_type(site):
        return UNKNOWN
    if value is not UNKNOWN:
        return value
    size = traced_size(site, expression)
    if size is None or isinstance(size, Unknown):
        return past_pack(site, expression) or UNKNOWN
    return size


def _written_slice(site: Site, cut: SliceExpr) -> slice:
    low, high = cut.begin_index, cut.end_index
    start, stop, step = (None if n is None else _value(site, n) for n in (low, high, cut.stride))
    if low is not None and high is not None and isinstance(start, Unknown):
        length = distance(site, low, high)
        if never_negative(length):
            stop = AfterStart(length, cut)
    return slice(start, stop, step)


def _written_sequence(site: Site, items: Many, expression: Expression) -> tuple[object, ...]:
    """A list or a tuple whose type gives no length."""
    match expression:
        case OpExpr(op="*", left=ListExpr() | TupleExpr() as display, right=factor):
            size = traced_size(site, factor)
            if isinstance(size, int) and size <= MAX_RANK:
                return spread(site, display) * size
            if spread(site, display) == (1,):  # To stretch over `*S`, which no type can say.
                return (Many(ANY),)
        case CallExpr(callee=RefExpr(fullname="builtins.tuple" | "builtins.list"), args=[source]):
            if (numbers := _written_range(site, source)) is not None:
                return numbers
        case ListComprehension(generator=GeneratorExpr(left_expr=row)) if is_sequence(items.item):
            items = Many(_value(site, row))
        case NameExpr():
            return _variable_items(site, items, expression)
    return _repeated(site, items, count_of(site, expression))


def _variable_items(site: Site, items: Many, name: NameExpr) -> tuple[object, ...]:
    if (sizes := starred_items(site, name)) is not None:
        return sizes
    found = filling(site, name)
    if found is None:
        return (items,)
    # Like `n = 4`, a list of numbers in a variable is not meant as part of a type.
    if (
        isinstance(found.first, ListExpr)
        and not found.appended
        and not isinstance(items.item, Spec)
    ):
        return (items,)
    appended = (part for count in found.appended for part in _repeated(site, items, count))
    return (*spread(site, found.first), *appended)


def _repeated(site: Site, items: Many, count: Dim) -> tuple[object, ...]:
    if isinstance(count, Unknown) or (has_names(count) and _is_realized(site)):
        return (items,)
    return (Repeated(items.item, count),)


def _written_range(site: Site, expression: Expression) -> tuple[object, ...] | None:
    """A short `range`, as may list axes."""
    match expression:
        case CallExpr(callee=RefExpr(fullname="builtins.range"), args=arguments):
            bounds = [_value(site, node) for node in arguments]
        case _:
            return None
    match [0, *bounds] if len(bounds) == 1 else bounds:
        case [int(start), int(stop)] if stop - start <= MAX_RANK:
            return tuple(range(start, stop))
        case [int(start), PastPack() as stop]:
            return (AxisRange(UNKNOWN, start, stop),)
    return None


def _written_array(site: Site, spec: Spec) -> Spec:
    if keeps_its_first_type(site) or (any(map(has_names, spec.shape)) and _is_realized(site)):
        return Spec(spec.dtype, (ANY_AXES,))
    return spec


def _is_realized(site: Site) -> bool:
    """Whether the op's result goes straight to `realize`, which names its axes."""
    parent = usage_at(site).parent(site.context)
    return isinstance(parent, MemberExpr) and parent.name == "realize"


def _written_tensor(spec: Spec, expression: Expression) -> Spec:
    """The tensor, marked if an axis may have been added to it on the spot."""
    match expression:
        case CallExpr(callee=MemberExpr(name="unsqueeze")):
            return Expanded(spec.dtype, spec.shape)
        case CallExpr(callee=MemberExpr(name="reshape")):
            return Reshaped(spec.dtype, spec.shape)
        case IndexExpr(index=key):
            items = key.items if isinstance(key, TupleExpr) else [key]
            if any(isinstance(item, NameExpr) and item.name == "None" for item in items):
                return Expanded(spec.dtype, spec.shape)
    return spec
