"""Reading what the tests on a path say of sizes."""

from __future__ import annotations

from collections.abc import Hashable
from operator import eq, ge, gt, le, lt, ne

from mypy.nodes import (
    CallExpr,
    Expression,
    IndexExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    SliceExpr,
    StarExpr,
    TupleExpr,
)
from mypy.types import AnyType, Instance, Type, UnpackType, get_proper_type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in
from mypy_plugin._flow.bindings import Binding
from mypy_plugin._flow.bounds import least_int
from mypy_plugin._flow.conditions import Path, identity
from mypy_plugin._flow.outline import Outline, outline_of
from mypy_plugin._flow.relations import relations
from mypy_plugin._types.decode import as_shape, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import INT
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.arguments import is_dim, is_sequence
from shapely_ad._shapes.dims import UNKNOWN, Dim, Pack, Shape, Unknown
from shapely_ad._shapes.facts import Facts
from shapely_ad._shapes.matching import has_unknown_rank
from shapely_ad._shapes.proofs import is_named, never_negative
from shapely_ad._shapes.values import Many, pack_position

_OPEN = INT, "builtins.tuple"
_COMPARISONS = {"==": eq, "!=": ne, "<": lt, ">=": ge, ">": gt, "<=": le}


def facts_at(site: Site, also: Path = ()) -> Facts:
    """What holds wherever this expression is reached, by way of the tests in `also`."""
    facts, outline = Facts(), outline_of(site)
    known = list(relations(outline, outline.path_to(site.context) + also))
    for left, operator, right in known:
        _learn(site, facts, left, operator, right)
    facts.least_int = least_int(site, known)
    return facts


def narrowed_type(site: Site, encode: Encoder, tensor: Expression, typ: Instance) -> Instance:
    """The type of `tensor`, with the sizes that tests on it have shown in place of `int`."""
    if not isinstance(tensor, NameExpr | MemberExpr) or not any(map(_is_open, typ.args[1:])):
        return typ
    shape = as_shape(typ.args[1:])
    known = _narrowed(site, tensor, shape)
    return typ if known == shape else typ.copy_modified(args=[typ.args[0], *encode.shape(known)])


def _is_open(dim: Type) -> bool:
    size = get_proper_type(dim.type if isinstance(dim, UnpackType) else dim)
    return isinstance(size, AnyType) or (isinstance(size, Instance) and size.type.fullname in _OPEN)


def _narrowed(site: Site, tensor: Expression, shape: Shape) -> Shape:
    outline = outline_of(site)
    subject = None
    for left, operator, right in relations(outline, outline.path_to(tensor)):
        if operator != "==" or right is None:
            continue
        subject = subject or identity(tensor, outline.version)
        for side, other in ((left, right), (right, left)):
            owner, part = _part_of_shape(site, outline, side)
            if owner == subject:
                shape = _with_part(shape, part, _sizes(site, other))
    return shape


def rules_out_rank(
    site: Site, name: NameExpr, binding: Binding | None, rank: int, path: Path
) -> bool:
    """Whether `path` has tested the value of this binding, and found another number of axes."""
    outline = outline_of(site)
    for left, operator, right in relations(outline, path):
        size = None if right is None else size_of(site, right)
        tested = (
            n for n in expressions_in(left) if isinstance(n, NameExpr) and n.node is name.node
        )
        for subject in tested:
            if (
                isinstance(size, int)
                and _part_of_shape(site, outline, left) == (outline.version(subject), None)
                and any(reach.binding is binding for reach in outline.reaches(subject))
                and not _COMPARISONS[operator](rank, size)
            ):
                return True
    return False


def _learn(
    site: Site, facts: Facts, left: Expression, operator: str, right: Expression | None
) -> None:
    a, b = _sizes(site, left), 0 if right is None else _sizes(site, right)
    for side, remainder in ((left, b), (right, a)):
        if isinstance(side, OpExpr) and side.op == "%" and isinstance(remainder, int):
            dim, divisor = size_of(site, side.left), size_of(site, side.right)
            if dim is not None and divisor is not None and operator == "==":
                facts.leave_remainder(dim, divisor, remainder)
            elif dim is not None and divisor == 2 and operator == "!=" and remainder in (0, 1):
                facts.leave_remainder(dim, 2, 1 - remainder)
            return
    if isinstance(a, tuple) and isinstance(b, tuple):
        if operator == "==" and len(a) == len(b) and pack_position(a) == pack_position(b):
            for pair in zip(a, b, strict=True):
                facts.equate(*pair)
    elif is_dim(a) and is_dim(b):
        if operator == "==":
            facts.equate(a, b)
        elif operator != "!=":
            low, high = (a, b) if "<" in operator else (b, a)
            facts.order(low + ("=" not in operator), high)
        elif 0 in (a, b) and never_negative(a + b):
            facts.order(1, a + b)


def _sizes(site: Site, node: Expression) -> Dim | Shape | None:
    """The size, or the tuple of sizes, that an expression gives."""
    if (size := size_of(site, node)) is not None:
        return size
    match node:
        case CallExpr(callee=NameExpr(fullname="builtins.tuple"), args=[whole]):
            return _sizes(site, whole)
    typ = site.known_type(node)
    value = None if typ is None else as_value(typ)
    if not is_sequence(value) or any(isinstance(item, Many) for item in value):
        return None
    return tuple(item if is_dim(item) else UNKNOWN for item in value)


def _part_of_shape(
    site: Site, outline: Outline, node: Expression
) -> tuple[Hashable, int | slice | None]:
    """The tensor whose sizes `node` reads, and which of them. None stands for their number."""
    match node:
        case TupleExpr(items=[StarExpr(expr=whole)]):
            return _part_of_shape(site, outline, whole)
        case MemberExpr(name="shape" | "ndim" as name):
            return identity(node.expr, outline.version), slice(None) if name == "shape" else None
        case CallExpr(callee=NameExpr(fullname="builtins.len"), args=[sized]):
            owner, part = _part_of_shape(site, outline, sized)
            if part == slice(None):
                return owner, None
            return identity(sized, outline.version), 0
        case IndexExpr(base=base, index=index):
            owner, part = _part_of_shape(site, outline, base)
            if part == slice(None) and (key := _literal_key(site, index)) is not None:
                return owner, key
        case NameExpr() if (binding := outline.only_binding(node)) is not None:
            if isinstance(binding.source, Expression) and not binding.iterates:
                owner, part = _part_of_shape(site, outline, binding.source)
                if binding.whole:
                    return owner, part
                if part == slice(None) and binding.item is not None:
                    return owner, binding.item
    return node, 0


def _literal_key(site: Site, index: Expression) -> int | slice | None:
    if not isinstance(index, SliceExpr):
        size = size_of(site, index)
        return size if isinstance(size, int) else None
    parts = (index.begin_index, index.end_index, index.stride)
    bounds = [None if part is None else size_of(site, part) or part for part in parts]
    literal = all(bound is None or isinstance(bound, int) for bound in bounds)
    return slice(*bounds) if literal else None


def _with_part(shape: Shape, part: int | slice | None, found: Dim | Shape | None) -> Shape:
    if has_unknown_rank(shape) and len(shape) == 1:
        assert isinstance(shape[0], Pack)
        vague = Unknown(shape[0].trusted)
        if part is None and isinstance(found, int):
            return (vague,) * found
        if part == slice(None) and isinstance(found, tuple):
            return tuple(_better(vague, dim) for dim in found)
    if part is None or found is None or pack_position(shape) is not None:
        return shape
    if isinstance(part, slice) != isinstance(found, tuple):
        return shape
    places = range(len(shape))[part if isinstance(part, slice) else slice(part, part + 1 or None)]
    sizes = found if isinstance(found, tuple) else (found,)
    if len(places) != len(sizes) or pack_position(sizes) is not None:
        return shape
    known = dict(zip(places, sizes, strict=True))
    return tuple(_better(dim, known.get(place, dim)) for place, dim in enumerate(shape))


def _better(dim: Dim, found: Dim) -> Dim:
    """An equal size does not give a running tensor its name: only `realize` does."""
    if isinstance(found, Pack):
        return found
    says_more = isinstance(dim, Unknown) and not isinstance(found, Unknown) and not is_named(found)
    return found if says_more else dim
