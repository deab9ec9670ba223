"""The syntax tree around an expression. mypy's nodes do not know their parents."""

from __future__ import annotations

from collections.abc import Iterator

from mypy import nodes, patterns
from mypy.nodes import MypyFile, Node

from mypy_plugin._compat.site import Site

# A compiled mypy lets no plugin subclass its visitors.
_FIELDS: dict[type[Node], tuple[str, ...]] = {
    nodes.MypyFile: ("defs",),
    nodes.Block: ("body",),
    nodes.ClassDef: ("defs",),
    nodes.FuncDef: ("body",),
    nodes.LambdaExpr: ("body",),
    nodes.Decorator: ("func",),
    nodes.OverloadedFuncDef: ("items", "impl"),
    nodes.ExpressionStmt: ("expr",),
    nodes.AssignmentStmt: ("lvalues", "rvalue"),
    nodes.OperatorAssignmentStmt: ("lvalue", "rvalue"),
    nodes.WhileStmt: ("expr", "body", "else_body"),
    nodes.ForStmt: ("index", "expr", "body", "else_body"),
    nodes.IfStmt: ("expr", "body", "else_body"),
    nodes.TryStmt: ("body", "vars", "handlers", "else_body", "finally_body"),
    nodes.WithStmt: ("expr", "target", "body"),
    nodes.MatchStmt: ("subject", "patterns", "guards", "bodies"),
    nodes.ReturnStmt: ("expr",),
    nodes.AssertStmt: ("expr", "msg"),
    nodes.RaiseStmt: ("expr", "from_expr"),
    nodes.DelStmt: ("expr",),
    nodes.StarExpr: ("expr",),
    nodes.MemberExpr: ("expr",),
    nodes.YieldExpr: ("expr",),
    nodes.YieldFromExpr: ("expr",),
    nodes.AwaitExpr: ("expr",),
    nodes.UnaryExpr: ("expr",),
    nodes.CallExpr: ("callee", "args"),
    nodes.IndexExpr: ("base", "index"),
    nodes.SliceExpr: ("begin_index", "end_index", "stride"),
    nodes.OpExpr: ("left", "right"),
    nodes.ComparisonExpr: ("operands",),
    nodes.ConditionalExpr: ("cond", "if_expr", "else_expr"),
    nodes.AssignmentExpr: ("target", "value"),
    nodes.ListExpr: ("items",),
    nodes.TupleExpr: ("items",),
    nodes.SetExpr: ("items",),
    nodes.DictExpr: ("items",),
    nodes.ListComprehension: ("generator",),
    nodes.SetComprehension: ("generator",),
    nodes.GeneratorExpr: ("indices", "sequences", "condlists", "left_expr"),
    nodes.DictionaryComprehension: ("indices", "sequences", "condlists", "key", "value"),
    patterns.AsPattern: ("pattern", "name"),
    patterns.OrPattern: ("patterns",),
    patterns.SequencePattern: ("patterns",),
    patterns.StarredPattern: ("capture",),
    patterns.MappingPattern: ("values", "rest"),
    patterns.ClassPattern: ("positionals", "keyword_values"),
}


def children(node: Node) -> Iterator[tuple[str, Node]]:
    """The nodes right inside `node`, each with the name of the field that holds it."""
    for field in _FIELDS.get(type(node), ()):
        pending = [getattr(node, field)]
        while pending:
            part = pending.pop()
            if isinstance(part, list | tuple):
                pending.extend(reversed(part))
            elif part is not None:
                yield field, part


def outermost_scope(site: Site) -> nodes.Block | MypyFile:
    """The body of the outermost function around here, or of its class, or else the module."""
    function = site._checker.scope.top_level_function()
    if not isinstance(function, nodes.FuncDef):
        return site.module
    return function.info.defn.defs if function.info else function.body
