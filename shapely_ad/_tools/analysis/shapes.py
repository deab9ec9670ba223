"""Where a file's shapes are shown: on every expression, and as hints on a chosen few."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal

from mypy.nodes import Expression, RefExpr
from mypy.types import Instance, TupleType, Type, UnpackType, get_proper_type

from mypy_plugin._compat.types import make_simplified_union, map_instance_to_supertype
from mypy_plugin._types.kinds import is_tensor, members
from shapely_ad._tools.analysis.labels import has_shape, label_of
from shapely_ad._tools.analysis.results import Hint, Shape, Span
from shapely_ad._tools.analysis.source import Extent, Source

# The label of a bare Tensor, which is also what an op gives after its error.
_NOTHING_KNOWN = "Any[...]"


def find_shapes(
    source: Source, tree: ast.Module, types: Mapping[Expression, Type], skip: Collection[int]
) -> tuple[tuple[Hint, ...], tuple[Shape, ...]]:
    """The hints in order, and the shapes from the outside in, with "" for what hides one.

    The functions that are defined on the lines `skip` are passed over.
    """
    finder = _Finder(source, types)
    finder.visit(tree, skip)
    hints = sorted(finder.hints.values(), key=lambda hint: hint.span.end)
    return tuple(hints), tuple(finder.shapes)


class _Finder:
    """Walks Python's own tree, as compiled mypy's visitors cannot be subclassed."""

    def __init__(self, source: Source, types: Mapping[Expression, Type]) -> None:
        self._source = source
        self._label_of = cache(label_of)  # Most types occur many times.
        self._types: dict[Extent, Type] = {}
        self._definitions: set[Extent] = set()
        for node, typ in types.items():
            extent = Extent(node.line, node.column, node.end_line, node.end_column)
            self._types.setdefault(extent, typ)
            if isinstance(node, RefExpr) and node.is_inferred_def:
                self._definitions.add(extent)
        self._assigned: dict[ast.expr, Type] = {}
        self._named: set[ast.expr] = set()
        self.hints: dict[ast.expr, Hint] = {}
        self.shapes: list[Shape] = []

    def visit(self, tree: ast.Module, skip: Collection[int]) -> None:
        # Each node comes with whether an expression around it has a shape.
        pending: list[tuple[ast.AST, bool]] = [(tree, False)]
        callees: set[ast.expr] = set()
        while pending:
            node, within = pending.pop()
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.lineno in skip:
                pending.extend((decorator, False) for decorator in node.decorator_list)
                continue
            if not isinstance(node, ast.Name | ast.Constant):
                self._place_hints(node)
            # On the name of a function, show what the call gives.
            if isinstance(node, ast.expr):
                label = self._label(node)
                if label or (within and node not in callees):
                    self.shapes.append(Shape(self._span(node), label or ""))
                    within = label is not None
                if isinstance(node, ast.Call) and label:
                    callees.add(node.func)
            if not isinstance(node, ast.Name | ast.Constant):
                pending.extend((child, within) for child in _children(node))

    def _place_hints(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    self._assign(target, self._type(value), value)
            case ast.NamedExpr(target=target, value=value):
                self._assign(target, self._type(value), value)
            case ast.AnnAssign(value=ast.expr() as value) | ast.AugAssign(value=value):
                self._hint(value, "result")
            case ast.For(target=target, iter=items) | ast.comprehension(target=target, iter=items):
                self._assign(target, _item_type(self._type(items)), None)
            case ast.withitem(optional_vars=ast.expr() as target):
                self._assign(target, None, None)
            case ast.Return(value=ast.expr() as value) | ast.Expr(value=value):
                self._hint(value, "result")
            case ast.Call() | ast.Attribute() | ast.Subscript():
                self._link(node)

    def _assign(self, target: ast.expr, typ: Type | None, value: ast.expr | None) -> None:
        """mypy's type for a name that is assigned again is the old one, so use the value's."""
        if isinstance(target, ast.Tuple | ast.List):
            for part, item in zip(target.elts, _unpacked(typ, target.elts), strict=True):
                self._assign(part, item, value)
        elif isinstance(target, ast.Name | ast.Attribute):
            if typ is None and Extent.of(target) in self._definitions:
                typ = self._types[Extent.of(target)]
            if typ is None:
                return
            self._assigned[target] = typ
            is_size = isinstance(value, ast.Attribute | ast.Subscript) and "shape" in (
                getattr(value, "attr", None),
                getattr(value.value, "attr", None),
            )
            if (has_shape(typ) or is_size) and getattr(target, "id", None) != "_":
                self._hint(target, "name")
                self._named.update([value] if value else [])

    def _link(self, node: ast.expr) -> None:
        """Hint at each step of `x.reshape(...).mT.sum(0)` that changes the shape or ends a line."""
        receiver = _receiver(node)
        if receiver is None or not (self._is_tensor(receiver) and self._is_tensor(node)):
            return
        if self._is_step(receiver):
            before = _receiver(receiver)
            changes = before is None or self._label(before) != self._label(receiver)
            if changes or self._ends_line(receiver):
                self._hint(receiver, "link")
        is_wrapped = receiver.end_lineno != node.end_lineno and self._ends_line(receiver)
        if is_wrapped and self._ends_line(node) and node not in self._named:
            self._hint(node, "link")

    def _is_step(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute):  # `x.T` is one, and `self.weight` is not.
            return self._is_tensor(node.value)
        return isinstance(node, ast.Call | ast.Subscript)

    def _ends_line(self, node: ast.expr) -> bool:
        line, column = self._span(node).end
        return self._source.line(line)[column:].lstrip()[:1] in ("", "#", "\\")

    def _hint(self, node: ast.expr, kind: Literal["name", "link", "result"]) -> None:
        typ, label = self._type(node), self._label(node)
        if typ is None or label in (None, _NOTHING_KNOWN):
            return
        if label and (kind != "result" or has_shape(typ)):
            self.hints[node] = Hint(self._span(node), label, kind)

    def _type(self, node: ast.expr) -> Type | None:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return self._assigned.get(node)
        return self._types.get(Extent.of(node))

    def _is_tensor(self, node: ast.expr) -> bool:
        typ = self._type(node)
        return typ is not None and all(map(is_tensor, members(typ)))

    def _label(self, node: ast.expr) -> str | None:
        typ = None if isinstance(node, ast.Constant) else self._type(node)
        return None if typ is None else self._label_of(typ)

    def _span(self, node: ast.expr) -> Span:
        return self._source.span(Extent.of(node))


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """Those that may hold a value: mypy infers no types within annotations."""
    for field in node._fields:
        if field not in ("annotation", "returns", "ctx", "op", "ops"):
            value = getattr(node, field)
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, ast.AST):
                    yield child


def _receiver(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Call(func=ast.Attribute(value=owner)) | ast.Attribute(value=owner):
            return owner
        case ast.Subscript(value=owner):
            return owner
    return None


def _item_type(iterable: Type | None) -> Type | None:
    match get_proper_type(iterable):
        case TupleType(items=items) if items and not any(isinstance(t, UnpackType) for t in items):
            return make_simplified_union(items)
        case Instance() as instance:
            for base in instance.type.mro:
                if base.fullname == "typing.Iterable":
                    return map_instance_to_supertype(instance, base).args[0]
    return None


def _unpacked(typ: Type | None, targets: Sequence[ast.expr]) -> list[Type | None]:
    """What each of `a, *rest, b` receives, where the type says."""
    proper = get_proper_type(typ)
    if not isinstance(proper, TupleType):
        return [_item_type(proper)] * len(targets)
    found: list[Type | None] = [None] * len(targets)
    count = min(len(targets), len(proper.items))
    for places in (range(count), range(-1, -count - 1, -1)):
        for place in places:
            item = proper.items[place]
            if isinstance(targets[place], ast.Starred) or isinstance(item, UnpackType):
                break
            found[place] = item
    return found
