"""Fixes that claim a shape with `realize`, in the values that are at hand."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from shapely_ad._tools.analysis.fixes.site import Proposal, Site, in_scope

_DECLARED = re.compile(r'(?:expected|variable has type|must be) "(Tensor\[.*?\])"')
_PARAMETER = re.compile(r'"\w+" must be (\(.*\))')
_ONE_AXIS = re.compile(r"has int at axis (-?\d+) where the signature has (.+?)\. ")
_UNNAMED = re.compile(r"no axis is named (\w+)")
_OPERATORS = {"Add": ast.Add(), "Sub": ast.Sub(), "Mul": ast.Mult(), "Div": ast.FloorDiv()}
_OPERATORS["ExactDiv"] = _OPERATORS["Div"]


def claims(site: Site) -> Iterator[Proposal]:
    for value, dtype, dims in _wanted(site):
        # A name is claimed as itself, and a type variable by a value that has its size.
        for by_value in (_type_variables(site), None):
            sizes = [ast.unparse(_Sizes(site, by_value).visit(_parsed(dim))) for dim in dims]
            dtypes = [[f"dtype={name}"] for name in site.library_names(dtype)] if dtype else []
            for extra in ([], *dtypes):
                edits = site.appending(value, f".realize({', '.join([*sizes, *extra])})")
                yield Proposal(f"Claim the shape ({', '.join(dims)}) with realize", edits)


def _wanted(site: Site) -> Iterator[tuple[ast.expr, str | None, list[str]]]:
    """Each value that may be the vague one, with the dtype and the dims that it should have."""
    if (declared := _DECLARED.search(site.advice)) and isinstance(site.node, ast.expr):
        own = _items(site.label(site.node) or "")
        is_vague = not own or bool({"int", "..."} & set(own))
        if is_vague and (items := _items(declared[1])):
            yield site.node, items[0], [re.sub(r"Literal\[(\d+)\]", r"\1", d) for d in items[1:]]
        return
    for operand in site.operands():
        dims = _items(site.label(operand) or "")
        if whole := _PARAMETER.search(site.advice):
            if {"int", "..."} & set(dims):
                yield operand, None, _items(whole[1])
        elif one := _ONE_AXIS.search(site.advice):
            if dims[int(one[1]) :][:1] == ["int"]:
                dims[int(one[1])] = one[2]
                yield operand, None, dims
        elif (name := _UNNAMED.search(site.advice)) and dims.count("int") == 1:
            yield operand, None, [name[1] if dim == "int" else dim for dim in dims]


def _items(text: str) -> list[str]:
    """The items of `(a, b)` or of `Name[a, b]`."""
    node = _parsed(text)
    inner = node.slice if isinstance(node, ast.Subscript) else node
    if isinstance(inner, ast.Tuple):
        return list(map(ast.unparse, inner.elts))
    return [ast.unparse(inner)] if inner is not node else []


def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(text, mode="eval").body
    except SyntaxError:
        return ast.Constant(...)


def _type_variables(site: Site) -> set[str]:
    """Those of this module, and its `NewType`s."""
    names = {p.name for node in ast.walk(site.tree) for p in getattr(node, "type_params", ())}
    for node in site.tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call()):
                names.add(name)
    return names


class _Sizes(ast.NodeTransformer):
    """From a dim to an expression. With no `by_value`, a value is sought for any imported name."""

    def __init__(self, site: Site, by_value: set[str] | None) -> None:
        self._site, self._by_value = site, by_value

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Name(form), ast.Tuple([left, right])) if form in _OPERATORS:
                return ast.BinOp(self.visit(left), _OPERATORS[form], self.visit(right))
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        classes = {n.name for n in in_scope(self._site.tree) if isinstance(n, ast.ClassDef)}
        is_variable = self._by_value is None or node.id in self._by_value
        if node.id in {"int", *classes} or not is_variable:
            return node
        return _parsed(next(self._values(node.id), node.id))

    def _values(self, dim: str) -> Iterator[str]:
        site, function = self._site, self._site.function
        first = function.lineno if function else 0
        names = [h for h in site.analysis.hints if h.kind == "name" and h.span.start.line >= first]
        for span, label, _ in reversed(names):
            if label == dim and span.end.line < site.at.start.line:
                yield site.source.excerpt(span)
        for parameter in ast.iter_child_nodes(function.args) if function else ():
            if isinstance(parameter, ast.arg) and parameter.annotation:
                written = ast.unparse(parameter.annotation).strip("'")
                if written == dim:
                    yield parameter.arg
                elif "Tensor[" in written and dim in (dims := _items(written)[1:]):
                    axis = dims.index(dim)
                    after_pack = any(each.startswith("*") for each in dims[:axis])
                    yield f"{parameter.arg}.shape[{axis - len(dims) * after_pack}]"
