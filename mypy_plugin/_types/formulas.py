"""The size that an expression computes, read from its source."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from mypy.nodes import (
    ARG_POS,
    CallExpr,
    Expression,
    ListExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    RefExpr,
    StarExpr,
    TupleExpr,
    UnaryExpr,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.usage import usage_at
from shapely_ad._shapes.arguments import LOOSE, is_dim, is_sequence
from shapely_ad._shapes.dims import (
    ANY,
    UNKNOWN,
    Dim,
    Pack,
    Shape,
    Unknown,
    divide,
    element_count,
    product,
    total,
)
from shapely_ad._shapes.proofs import at_most, never_negative
from shapely_ad._shapes.values import Many, Spec, pack_position

Reader = Callable[[Expression], Dim | None]
"""Gives the size of an operand, or None if it is no int."""

_MAX_EXPONENT = 64
# Each variable that is followed may double the work.
_MAX_VARIABLES = 6
PRODUCTS = "math.prod", "numpy._core.fromnumeric.prod"


def _floor_divide(a: Dim, b: Dim) -> Dim:
    return divide(a, b, exact=False)


def _power(base: Dim, exponent: Dim) -> Dim:
    if isinstance(exponent, int) and 0 <= exponent <= _MAX_EXPONENT:
        return product([base] * exponent)
    return UNKNOWN


_OPERATORS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": _floor_divide,
    "%": lambda a, b: a - _floor_divide(a, b) * b,
    "**": _power,
}


def value_of(site: Site, expression: Expression) -> object:
    """What the type says of an expression that mypy has checked."""
    typ = site.known_type(expression)
    return None if typ is None else as_value(typ)


def typed_size(site: Site, expression: Expression) -> Dim | None:
    value = value_of(site, expression)
    return ANY if value == LOOSE else value if is_dim(value) else None


def traced_size(site: Site, expression: Expression, budget: int = _MAX_VARIABLES) -> Dim | None:
    """As `typed_size`, but a plain `int` is followed to how it was computed."""
    size = typed_size(site, expression)
    if size != UNKNOWN:
        return size
    if not isinstance(expression, NameExpr):
        return formula(site, expression, partial(traced_size, site, budget=budget))
    found = usage_at(site).definition(expression) if budget else None
    # A size that was known until it was put in a variable, as in `n = 4`, is meant to be an int.
    if found is None or found[0].type is not None or typed_size(site, found[1]) != UNKNOWN:
        return UNKNOWN
    return traced_size(site, found[1], budget - 1)


def formula(site: Site, expression: object, read: Reader) -> Dim:
    """The size that one operator or function gives, from those of its operands."""
    match expression:
        case OpExpr(op=op, left=left, right=right) if op in _OPERATORS:
            a, b = read(left), read(right)
            return UNKNOWN if a is None or b is None else _OPERATORS[op](a, b)
        case UnaryExpr(op="-", expr=operand):
            return UNKNOWN if (size := read(operand)) is None else -size
        case MemberExpr(name="ndim", expr=owner) if isinstance(x := value_of(site, owner), Spec):
            return item_count(x.shape)
        case CallExpr(callee=RefExpr(fullname=name), args=arguments, arg_kinds=kinds):
            if all(kind == ARG_POS for kind in kinds):
                return _function(site, name, arguments, read)
    return UNKNOWN


def item_count(value: object) -> Dim:
    """What `len` gives for a tensor or a sequence."""
    if isinstance(value, Spec):
        return UNKNOWN if not value.shape or pack_position(value.shape) == 0 else value.shape[0]
    if is_sequence(value) and not any(isinstance(item, Many | Pack) for item in value):
        return len(value)
    return UNKNOWN


def _function(site: Site, name: str, arguments: list[Expression], read: Reader) -> Dim:
    match name, arguments:
        case "builtins.len", [sized]:
            count = item_count(value_of(site, sized))
            return UNKNOWN if isinstance(count, Unknown) else count
        case "builtins.int" | "math.floor" | "math.ceil", [OpExpr(op="/") as ratio]:
            return _rounded(read(ratio.left), read(ratio.right), up=name == "math.ceil")
        case "builtins.int", [number]:
            size = read(number)
            return UNKNOWN if size is None else size
        case "builtins.pow", [base, exponent]:
            return formula(site, OpExpr("**", base, exponent), read)
        case "builtins.min" | "builtins.max", [_, _, *_]:
            options = _sizes(site, TupleExpr(arguments), read)
            return least(options) if name == "builtins.min" else -least(tuple(-d for d in options))
        case "builtins.sum", [sizes]:
            return total(_sizes(site, sizes, read))
        case _, [sizes] if name in PRODUCTS:
            return element_count(_sizes(site, sizes, read))
    return UNKNOWN


def sequence_items(site: Site, sequence: Expression, read: Reader) -> list[object]:
    """The items of a sequence, which are dims if it holds so many sizes."""
    if not isinstance(sequence, TupleExpr | ListExpr):
        value = value_of(site, sequence)
        return list(value) if is_sequence(value) else [None]
    items: list[object] = []
    for item in sequence.items:
        if isinstance(item, StarExpr):
            items += sequence_items(site, item.expr, read)
        else:
            items.append(read(item))
    return items


def _sizes(site: Site, sequence: Expression, read: Reader) -> Shape:
    return tuple(item if is_dim(item) else UNKNOWN for item in sequence_items(site, sequence, read))


def _rounded(top: Dim | None, bottom: Dim | None, up: bool) -> Dim:
    if top is None or bottom is None or not (never_negative(top) and never_negative(bottom)):
        return UNKNOWN
    return _floor_divide(top + bottom - 1 if up else top, bottom)


def least(sizes: Shape) -> Dim:
    for size in sizes:
        if all(at_most(size, other) for other in sizes):
            return size
    return ANY if ANY in sizes else UNKNOWN
