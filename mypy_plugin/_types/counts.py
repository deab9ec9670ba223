"""How many items a comprehension, or a list that a loop fills, has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from mypy.nodes import (
    ARG_POS,
    AssignmentStmt,
    BreakStmt,
    CallExpr,
    ConditionalExpr,
    ContinueStmt,
    Expression,
    ExpressionStmt,
    ForStmt,
    GeneratorExpr,
    IndexExpr,
    IntExpr,
    ListComprehension,
    ListExpr,
    MemberExpr,
    NameExpr,
    Node,
    OpExpr,
    RefExpr,
    ReturnStmt,
    SliceExpr,
    StarExpr,
    TupleExpr,
    UnaryExpr,
    WhileStmt,
)

from mypy_plugin._compat.scopes import children
from mypy_plugin._compat.site import Site
from mypy_plugin._types.distances import distance
from mypy_plugin._types.formulas import item_count, least, traced_size, value_of
from mypy_plugin._types.names import in_library
from mypy_plugin._types.usage import Usage, precedes, usage_at
from shapely_ad._shapes.arguments import is_sequence
from shapely_ad._shapes.dims import UNKNOWN, Dim, Unknown, product, total
from shapely_ad._shapes.inferred import length_of
from shapely_ad._shapes.proofs import never_negative
from shapely_ad._shapes.values import join_dims

_SAME_LENGTH = frozenset(
    f"builtins.{name}" for name in ("list", "tuple", "enumerate", "reversed", "sorted")
)
_READERS = _SAME_LENGTH | {f"builtins.{name}" for name in ("len", "zip", "sum", "print", "map")}


@dataclass(frozen=True)
class Filling:
    """A list or a tuple in a variable: what it was bound to, and how many items were appended."""

    first: Expression
    appended: list[Dim]


def count_of(site: Site, iterable: Expression) -> Dim:
    """The number of items. A negative one stands for none, as in `range`."""
    if not isinstance(known := item_count(value_of(site, iterable)), Unknown):
        return known
    match iterable:
        case ListComprehension(generator=generator):
            return count_of(site, generator)
        case GeneratorExpr() if not any(iterable.condlists):
            return _passes([count_of(site, sequence) for sequence in iterable.sequences])
        case ListExpr(items=items) | TupleExpr(items=items):
            starred = (count_of(site, i.expr) if isinstance(i, StarExpr) else 1 for i in items)
            return total(map(_surely, starred))
        case OpExpr(op="+", left=left, right=right):
            return _surely(count_of(site, left)) + _surely(count_of(site, right))
        case OpExpr(op="*", left=left, right=right):
            for sequence, factor in ((left, right), (right, left)):
                if (size := traced_size(site, factor)) is not None:
                    return _surely(count_of(site, sequence)) * size
        case IndexExpr(base=whole, index=SliceExpr() as cut):
            return count_of(site, whole) - _trimmed(site, cut)
        case ConditionalExpr(if_expr=first, else_expr=second):
            return join_dims(count_of(site, first), count_of(site, second))
        case NameExpr() if (numbers := _range_in(site, iterable)) is not None:
            return count_of(site, numbers)
        case CallExpr(callee=RefExpr(fullname=name)):
            return _call_count(site, name, iterable)
        case NameExpr() if (found := filling(site, iterable)) is not None:
            return total(map(_surely, [count_of(site, found.first), *found.appended]))
    return UNKNOWN


def filling(site: Site, name: NameExpr) -> Filling | None:
    """How a variable came by its items, if nothing but appends that surely ran can change them."""
    usage = usage_at(site)
    is_list = is_sequence(value_of(site, name))
    found = usage.definition(name, but_for=_is_reversal) if is_list else None
    if found is None or (block := usage.parent(found[0])) not in set(usage.ancestors(name)):
        return None
    appended = []
    for read in usage.reads(name):
        if _only_reads(usage, read):
            continue
        loops = _loops_around_append(usage, read, block)
        if loops is None or not precedes(loops[-1] if loops else usage.statement(read), name):
            return None
        appended.append(_passes([count_of(site, loop.expr) for loop in loops]))
    return Filling(found[1], appended)


def starred_items(site: Site, name: NameExpr) -> tuple[object, ...] | None:
    """The sizes in the `lead` of `*lead, d = x.shape`, of which mypy makes a list."""
    usage = usage_at(site)
    bindings = usage.bindings(name)
    if len(bindings) != 1 or not bindings[0].is_new_def or not precedes(bindings[0], name):
        return None
    match list(islice(usage.ancestors(bindings[0]), 3)):
        case [StarExpr() as star, TupleExpr(items=targets), AssignmentStmt(rvalue=source)]:
            items, place = value_of(site, source), targets.index(star)
        case _:
            return None
    if not is_sequence(items) or not all(_only_reads(usage, read) for read in usage.reads(name)):
        return None
    end = len(items) - (len(targets) - place - 1)
    is_aligned = place <= end and length_of(items[:place] + items[end:]) == len(targets) - 1
    return items[place:end] if is_aligned else None


def _range_in(site: Site, name: NameExpr) -> CallExpr | None:
    match usage_at(site).definition(name):
        case _, CallExpr(callee=RefExpr(fullname="builtins.range")) as numbers:
            return numbers
    return None


def _is_reversal(statement: Node) -> bool:
    """`rows = rows[::-1]`, which leaves a list as long as it was."""
    match statement:
        case AssignmentStmt(
            lvalues=[NameExpr(node=target)],
            rvalue=IndexExpr(
                base=NameExpr(node=source),
                index=SliceExpr(
                    begin_index=None,
                    end_index=None,
                    stride=UnaryExpr(op="-", expr=IntExpr(value=1)),
                ),
            ),
        ):
            return target is source
    return False


def _passes(counts: list[Dim]) -> Dim:
    """How often the body of nested loops runs."""
    return counts[0] if len(counts) == 1 else product(map(_surely, counts))


def _surely(count: Dim) -> Dim:
    return count if never_negative(count) else UNKNOWN


def _trimmed(site: Site, cut: SliceExpr) -> Dim:
    """How many items `[1:]`, `[:-1]` or `[::-1]` leaves out."""
    parts = cut.begin_index, cut.end_index, cut.stride
    match [None if part is None else value_of(site, part) for part in parts]:
        case [None, None, None | 1 | -1]:
            return 0
        case [int() | None as start, int() | None as stop, None]:
            if (start is None or start >= 0) and (stop is None or stop < 0):
                return (start or 0) - (stop or 0)
    return UNKNOWN


def _call_count(site: Site, name: str, call: CallExpr) -> Dim:
    if any(kind.is_star() for kind in call.arg_kinds):
        return UNKNOWN
    arguments = [a for a, kind in zip(call.args, call.arg_kinds, strict=True) if kind == ARG_POS]
    if name == "builtins.range":
        return _range_length(site, arguments)
    if name in _SAME_LENGTH and arguments:
        return count_of(site, arguments[0])
    if name not in ("builtins.zip", "builtins.map"):
        return UNKNOWN
    counts = [count_of(site, node) for node in arguments[name == "builtins.map" :]]
    keywords = dict(zip(call.arg_names, call.args, strict=True))
    if "strict" in keywords and value_of(site, keywords["strict"]) is True:
        return next((count for count in counts if not isinstance(count, Unknown)), UNKNOWN)
    return least(tuple(counts))


def _range_length(site: Site, arguments: Sequence[Expression]) -> Dim:
    match arguments:
        case [stop]:
            span = traced_size(site, stop)
            return UNKNOWN if span is None else span
        case [start, stop]:
            return distance(site, start, stop)
        case [start, stop, stride] if (step := traced_size(site, stride)) is not None:
            span = distance(site, start, stop)
            if isinstance(step, int) and step < 0:
                span, step = -span, -step
            return (span + step - 1) // _surely(step)
    return UNKNOWN


def _only_reads(usage: Usage, read: NameExpr) -> bool:
    match usage.parent(read):
        case IndexExpr() as subscript:
            return not usage.is_target(subscript)
        case MemberExpr(name="reverse"):
            return True
        case CallExpr(callee=RefExpr(fullname=name) as callee):
            is_op = isinstance(callee, MemberExpr) and callee.name in ("reshape", "broadcast_to")
            return is_op or name in _READERS or in_library(name)
        case StarExpr() | OpExpr(op="+" | "*") | ForStmt() | GeneratorExpr() as parent:
            return not isinstance(parent, GeneratorExpr) or parent.left_expr is not read
        case TupleExpr() as result:
            return isinstance(usage.parent(result), ReturnStmt)
        case parent:
            return isinstance(parent, ReturnStmt)


def _loops_around_append(usage: Usage, read: NameExpr, block: Node | None) -> list[ForStmt] | None:
    """The loops between `block` and a `read.append(...)` that runs once in each of their passes."""
    around = usage.ancestors(read)
    match next(around), next(around, None), next(around, None):
        case MemberExpr(name="append" | "insert"), CallExpr(), ExpressionStmt():
            pass
        case _:
            return None
    loops: list[ForStmt] = []
    for body in around:
        if body is block:
            return loops
        loop = next(around, None)
        if not isinstance(loop, ForStmt) or loop.body is not body or any(_jumps(loop.body)):
            return None
        loops.append(loop)
    return None


def _jumps(node: Node) -> Iterator[Node]:
    """The `break` and `continue` statements that belong to the loop around `node`."""
    for field, child in children(node):
        if isinstance(child, BreakStmt | ContinueStmt):
            yield child
        elif not (isinstance(node, ForStmt | WhileStmt) and field == "body"):
            yield from _jumps(child)
