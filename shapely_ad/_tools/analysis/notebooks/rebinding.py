"""Giving a new name to whatever a later cell binds again, as mypy allows one definition of each.

`class Net` in a third cell becomes `class Net__cell3`, and so does each later use. A function
sees the names as they are at the end of its own cell.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Mapping

from shapely_ad._tools.analysis.notebooks.magics import PythonCell
from shapely_ad._tools.analysis.notebooks.rewriting import Splice
from shapely_ad._tools.analysis.source import Extent, Source

RENAMED = re.compile(r"\b(\w+)__cell\d+\b")

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_VARIABLE = "a variable"
# Each takes its own name as a string, which must match.
_NAMED_BY_STRING = {
    *("TypeVar", "TypeVarTuple", "ParamSpec", "NewType", "TypeAliasType"),
    *("NamedTuple", "namedtuple", "TypedDict", "Enum", "IntEnum", "StrEnum", "Flag"),
}


def renamings(cells: Iterable[tuple[int, PythonCell]], taken: Iterable[str]) -> list[Splice]:
    """For cells in order, each with the line at which it starts."""
    history = _History(taken)
    visitors = []
    for number, (start, cell) in enumerate(cells, 1):
        visitors.append(visitor := _Renamer(history, cell, start, f"__cell{number}"))
        before = dict(history.spellings), dict(history.kinds)
        visitor.visit(cell.tree)
        visitor.spellings = dict(history.spellings)
        if cell.is_local:
            history.spellings |= before[0]
            history.kinds |= before[1]
    for visitor in visitors:
        visitor.visit_bodies()
    return [splice for visitor in visitors for splice in visitor.splices]


class _History:
    def __init__(self, taken: Iterable[str]) -> None:
        self.spellings = {name: name for name in taken}
        self.first_spellings: dict[str, str] = {}
        self.kinds: dict[str, str | None] = {}
        """A variable, or what was imported. None for a definition."""
        self.has_star_import = False


class _Renamer(ast.NodeVisitor):
    """Visits a cell in the order in which it runs, and the bodies of its functions afterwards."""

    def __init__(self, history: _History, cell: PythonCell, start: int, suffix: str) -> None:
        self._history, self._start, self._suffix = history, start, suffix
        self._source = Source("\n".join(cell.lines))
        self._is_local = cell.is_local
        self._bound: set[str] = set()
        self._depth = 0
        """Of the branches and loops around the node."""
        self._locals: frozenset[str] = frozenset()
        self._fields: set[str] | None = None
        """The names so far of the class whose body this is."""
        self._in_function = False
        self._bodies: list[tuple[_Function, frozenset[str]]] = []
        self.spellings: Mapping[str, str] | None = None
        self.splices: list[Splice] = []

    def visit_bodies(self) -> None:
        self._in_function = True
        while self._bodies:
            node, outer = self._bodies.pop()
            declared = {
                name for n in _in_scope(node) if isinstance(n, ast.Global) for name in n.names
            }
            self._locals = (outer | _local_names(node)) - declared
            self._visit_all(*node.body if isinstance(node.body, list) else [node.body])

    def _spelling(self, name: str) -> str:
        if name in self._locals or name in (self._fields or ()):
            return name
        spellings = self._history.spellings if self.spellings is None else self.spellings
        return spellings.get(name) or self._history.first_spellings.get(name, name)

    def _bind(self, name: str, kind: str | None) -> str:
        history = self._history
        if self._fields is not None:
            self._fields.add(name)
        elif not (self._in_function or name in self._locals or name in self._bound or name == "_"):
            # A variable that a branch or a loop may leave alone must meet its old value.
            may_stay = kind != _VARIABLE or (self._depth > 0 and not self._is_local)
            if kind is None or history.kinds.get(name) != kind or not may_stay:
                is_taken = name in history.spellings or history.has_star_import
                history.spellings[name] = name + self._suffix * is_taken
                history.first_spellings.setdefault(name, history.spellings[name])
                self._bound.add(name)
            history.kinds[name] = kind
        return self._spelling(name)

    def _respell(self, node: ast.AST, name: str, spelling: str, after: str = "") -> None:
        """At each `name` on the node's first line, or just at the one that follows `after`."""
        if spelling == name:
            return
        span = self._source.span(Extent.of(node))
        pattern = rf"{after}(?<![\w.]){re.escape(name)}\b"
        for found in re.finditer(pattern, self._source.excerpt(span)):
            self._insert(span.start.line, span.start.column + found.end(), spelling[len(name) :])
            if after:
                break

    def _insert(self, line: int, column: int, text: str) -> None:
        self.splices.append(Splice(self._start + line, column, column, text))

    def _visit_all(self, *nodes: ast.AST | None) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _visit_branches(self, *nodes: ast.AST | None) -> None:
        self._depth += 1
        self._visit_all(*nodes)
        self._depth -= 1

    def _visit_annotation(self, node: ast.expr | None) -> None:
        self._visit_all(node)
        for part in _quoted_types(node):
            for name in set(re.findall(r"\w+", str(part.value))):
                self._respell(part, name, self._spelling(name))

    def visit_Name(self, node: ast.Name) -> None:
        is_stored = isinstance(node.ctx, ast.Store)
        spelling = self._bind(node.id, _VARIABLE) if is_stored else self._spelling(node.id)
        self._respell(node, node.id, spelling)

    def visit_Global(self, node: ast.Global) -> None:
        for name in node.names:
            self._respell(node, name, self._spelling(name))

    def visit_Assign(self, node: ast.Assign) -> None:
        self._visit_all(node.value, *node.targets)
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(callee, [ast.Constant() as text, *_])):
                if getattr(callee, "attr", getattr(callee, "id", None)) in _NAMED_BY_STRING:
                    self._respell(text, name, self._spelling(name))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit_annotation(node.annotation)
        self._visit_all(node.value)
        if isinstance(node.target, ast.Name):
            self._respell(node.target, node.target.id, self._bind(node.target.id, None))
        else:
            self.visit(node.target)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        if isinstance(node.target, ast.Name):
            self._respell(node.target, node.target.id, self._spelling(node.target.id))
        else:
            self.visit(node.target)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._visit_all(node.value, node.target)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        origin = getattr(node, "module", None)
        for alias in node.names:
            if alias.name == "*":
                self._history.has_star_import = True
            elif alias.asname is None and "." in alias.name:  # This form can take no other name.
                package = alias.name.partition(".")[0]
                if not self._in_function:
                    self._history.spellings[package] = package
                    self._history.kinds[package] = f"None.{package}"
            else:
                name = alias.asname or alias.name
                if (spelling := self._bind(name, f"{origin}.{alias.name}")) != name:
                    end = self._source.span(Extent.of(alias)).end
                    self._insert(*end, spelling[len(name) :] if alias.asname else f" as {spelling}")

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.module != "__future__":
            self.visit_Import(node)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self._visit_all(node.iter, node.target)
        self._visit_branches(*node.body, *node.orelse)

    def visit_If(self, node: ast.If | ast.While | ast.Try | ast.TryStar | ast.Match) -> None:
        self._visit_branches(*ast.iter_child_nodes(node))

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._visit_all(node.type)
        if node.name:
            self._respell(node, node.name, self._bind(node.name, None), after=r"\bas\s+")
        self._visit_all(*node.body)

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar) -> None:
        self.generic_visit(node)
        if node.name and (spelling := self._bind(node.name, _VARIABLE)) != node.name:
            self._insert(*self._source.span(Extent.of(node)).end, spelling[len(node.name) :])

    def visit_ListComp(self, node: _Comprehension) -> None:
        self.visit(node.generators[0].iter)
        outer = self._locals
        self._locals |= {name for loop in node.generators for name in _stored(loop.target)}
        first, *others = node.generators
        results = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        self._visit_branches(*first.ifs, *others, *results)
        self._locals = outer

    def visit_FunctionDef(self, node: _Function) -> None:
        self._visit_all(*getattr(node, "decorator_list", ()))
        self._visit_all(*node.args.defaults, *node.args.kw_defaults)
        outer = self._locals
        self._locals |= _type_parameters(node)
        for parameter in _parameters(node):
            self._visit_annotation(parameter.annotation)
        self._visit_annotation(getattr(node, "returns", None))
        self._bodies.append((node, self._locals))
        self._locals = outer
        if not isinstance(node, ast.Lambda):
            self._respell(node, node.name, self._bind(node.name, None), after=r"def\s+")

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        outer = self._locals, self._fields
        self._locals |= _type_parameters(node)
        self._visit_all(*node.decorator_list, *node.bases, *node.keywords)
        self._respell(node, node.name, self._bind(node.name, None), after=r"class\s+")
        self._fields = set()
        self._visit_all(*node.body)
        self._locals, self._fields = outer

    visit_AsyncFor = visit_For
    visit_While = visit_Try = visit_TryStar = visit_Match = visit_If
    visit_MatchStar = visit_MatchAs
    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef


def _quoted_types(node: ast.AST | None) -> Iterator[ast.Constant]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node
    elif node and not (isinstance(node, ast.Subscript) and "Literal" in ast.unparse(node.value)):
        for child in ast.iter_child_nodes(node):
            yield from _quoted_types(child)


def _parameters(node: _Function) -> list[ast.arg]:
    return [child for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)]


def _type_parameters(node: ast.AST) -> set[str]:
    return {parameter.name for parameter in getattr(node, "type_params", ())}


def _stored(target: ast.expr) -> Iterator[str]:
    return (node.id for node in ast.walk(target) if isinstance(node, ast.Name))


def _in_scope(function: _Function) -> Iterator[ast.AST]:
    """The nodes of a body, but not those within the scopes that it holds."""
    pending: list[ast.AST] = (
        [*function.body] if isinstance(function.body, list) else [function.body]
    )
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _Function | ast.ClassDef | ast.comprehension):
            pending.extend(ast.iter_child_nodes(node))


def _local_names(function: _Function) -> set[str]:
    names = {parameter.arg for parameter in _parameters(function)}
    for node in _in_scope(function):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(name := getattr(node, "name", None), str):  # As a def or an except has.
            names.add(name)
    return names
