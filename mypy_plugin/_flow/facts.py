"""Reading what the tests on a path say of sizes."""

from __future__ import annotations

from operator import eq, ge, gt, le, lt, ne

from mypy.nodes import (
    CallExpr,
    Expression,
    GeneratorExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
)
from mypy.types import AnyType, Instance, Type, UnpackType, get_proper_type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in
from mypy_plugin._flow.bindings import Binding
from mypy_plugin._flow.bounds import least_int, window_ends
from mypy_plugin._flow.conditions import Condition, Path, identity
from mypy_plugin._flow.operands import part_of_shape, sizes_of
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._flow.relations import relations
from mypy_plugin._types.decode import as_shape
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items
from mypy_plugin._types.names import INT
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import Dim, Pack, Shape, Unknown
from shapely_ad._shapes.facts import Facts
from shapely_ad._shapes.matching import has_unknown_rank
from shapely_ad._shapes.proofs import is_named, never_negative
from shapely_ad._shapes.values import pack_position
from shapely_ad._shapes.wording import show_shape

_OPEN = INT, "builtins.tuple"
_COMPARISONS = {"==": eq, "!=": ne, "<": lt, ">=": ge, ">": gt, "<=": le}


def facts_at(site: Site, also: Path = ()) -> Facts:
    """What holds wherever this expression is reached, by way of the tests in `also`."""
    facts, outline = Facts(), outline_of(site)
    known = list(relations(outline, outline.path_to(site.context) + also))
    for left, operator, right in known:
        _learn(site, facts, left, operator, right)
        if right is None:
            _learn_of_each(site, facts, left, outcome=operator == "!=")
    facts.least_int = least_int(site, known)
    facts.window_ends = dict(window_ends(site, known))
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
            owner, part = part_of_shape(site, outline, side)
            if owner == subject:
                shape = _with_part(shape, part, sizes_of(site, other))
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
                and part_of_shape(site, outline, left) == (outline.version(subject), None)
                and any(reach.binding is binding for reach in outline.reaches(subject))
                and not _COMPARISONS[operator](rank, size)
            ):
                return True
    return False


def _learn_of_each(site: Site, facts: Facts, test: Expression, outcome: bool) -> None:
    """From `all(size % 2 == 0 for size in x.shape)` or, if it was false, from `any`."""
    match test:
        case CallExpr(
            callee=NameExpr(fullname=name),
            args=[
                GeneratorExpr(
                    indices=[NameExpr() as index], sequences=[sizes], condlists=[[]]
                ) as each
            ],
        ) if name == ("builtins.all" if outcome else "builtins.any"):
            parts = expressions_in(each.left_expr)
            uses = [n for n in parts if isinstance(n, NameExpr) and n.node is index.node]
            condition = Condition(each.left_expr, outcome, test, test, outcome)
            for item in fixed_items(site.type_of(sizes)) or ():
                for relation in relations(outline_of(site), (condition,)):
                    _learn(site.supposing(dict.fromkeys(uses, item)), facts, *relation)


def refutation(site: Site, test: Expression) -> str | None:
    """Why a test on a tensor's shape fails whatever the sizes are, if it does."""
    outline = outline_of(site)
    for left, operator, right in relations(outline, (Condition(test, True, test, test, True),)):
        if operator != "==" or right is None:
            continue
        if all(part_of_shape(site, outline, side)[0] is side for side in (left, right)):
            continue
        a, b = sizes_of(site, left), sizes_of(site, right)
        if isinstance(a, tuple) and isinstance(b, tuple) and pack_position(a + b) is None:
            if len(a) != len(b) or any(map(_must_differ, a, b)):
                return f"{show_shape(a)} is never {show_shape(b)}"
        elif is_dim(a) and is_dim(b) and _must_differ(a, b):
            return f"{a} is never {b}"
    return None


def _must_differ(a: Dim, b: Dim) -> bool:
    return isinstance(difference := a - b, int) and difference != 0


def _learn(
    site: Site, facts: Facts, left: Expression, operator: str, right: Expression | None
) -> None:
    a, b = sizes_of(site, left), 0 if right is None else sizes_of(site, right)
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
