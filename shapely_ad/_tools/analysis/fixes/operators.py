"""Fixes to the operands of one op."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from shapely_ad._tools.analysis.fixes.site import Proposal, Site, is_atom
from shapely_ad._tools.analysis.results import Replacement, Span

_REDUCTIONS = {
    *("sum", "mean", "prod", "var", "std", "norm", "logsumexp"),
    *("max", "min", "argmax", "argmin", "any", "all"),
}
_ADVISED_METHOD = re.compile(r"with ((?:un)?squeeze\(-?\d+\)|\.mT)")
_ADVISED_DTYPE = re.compile(r"astype\((\w+)\)")
# As from `x / scale` by `scale = (var + eps).sqrt()` to `var = x.var(-1)`.
_MOST_NAMES_FOLLOWED = 3


def swaps(site: Site) -> Iterator[Proposal]:
    if isinstance(node := site.node, ast.BinOp) and "swap the operands" in site.advice:
        left, right = (site.text(x) if is_atom(x) else f"({site.text(x)})" for x in site.operands())
        edits = [Replacement(site.span(node), f"{right} @ {left}")]
        if node.lineno != node.end_lineno:  # There may be comments between the two.
            edits = [
                Replacement(site.span(node.left), right),
                Replacement(site.span(node.right), left),
            ]
        yield Proposal("Swap the operands", tuple(edits))


def kept_dims(site: Site) -> Iterator[Proposal]:
    if not re.search("do not broadcast|is stretched", site.advice):
        return
    for operand in reversed(site.operands()):
        for call in _reductions(site, operand, _MOST_NAMES_FOLLOWED):
            given = [keyword.value for keyword in call.keywords if keyword.arg == "keepdims"]
            if given:
                edit = Replacement(site.span(given[0]), "True")
            else:
                end = max(site.span(argument).end for argument in (*call.args, *call.keywords))
                edit = Replacement(Span(end, end), ", keepdims=True")
            yield Proposal(f"Add keepdims=True to {_short(call)}", (edit,))


def methods(site: Site) -> Iterator[Proposal]:
    """Those that the advice names, on each operand in turn."""
    advice = site.advice.partition("if this is meant")[0]
    for operand in reversed(site.operands()):
        for method in _ADVISED_METHOD.findall(advice):
            suffix = f".{method.lstrip('.')}"
            yield Proposal(f"Add {suffix} to {_short(operand)}", site.appending(operand, suffix))
        for dtype in _ADVISED_DTYPE.findall(advice):
            for spelling in site.library_names(dtype):
                edits = site.appending(operand, f".astype({spelling})")
                yield Proposal(f"Convert {_short(operand)} to {dtype}", edits)


def _reductions(site: Site, node: ast.expr, names: int) -> Iterator[ast.Call]:
    """Those over an axis, in an expression or in the values of its names."""
    for part in ast.walk(node):
        match part:
            case ast.Call(ast.Attribute(attr=name)) if name in _REDUCTIONS:
                if part.args or part.keywords:
                    yield part
            case ast.Name(name) if names and (value := site.value_of(name, site.span(part).start)):
                yield from _reductions(site, value, names - 1)


def _short(node: ast.expr) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 40 else f"...{text[-37:]}"
