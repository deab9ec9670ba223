"""A notebook as the one module that mypy checks, and mypy's findings in the notebook's terms."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from shapely_ad._tools.analysis.notebooks.cells import Cells
from shapely_ad._tools.analysis.notebooks.magics import SHELL, PythonCell, as_python
from shapely_ad._tools.analysis.notebooks.rebinding import RENAMED, renamings
from shapely_ad._tools.analysis.notebooks.rewriting import Rewrite, Splice
from shapely_ad._tools.analysis.results import Analysis, Position, Problem, Span
from shapely_ad._tools.analysis.source import Extent, Source

_IPYTHONS_NAMES = re.compile(
    rf"{SHELL}|display|get_ipython|In|Out|__IPYTHON__|_{{1,3}}|_i{{1,3}}|_i?\d+|_[iod]h"
)
# A name that is left undefined is Any, and a tensor that is passed to one would be listed.
_DISPLAY = "def display(*objects: object, **options: object) -> None: pass"
_UNDEFINED = "name-defined", "used-before-def"
_AWAIT_OUTSIDE = re.compile(r".*\b(await|async)\b.* outside .*function")


class Script:
    """It has the lines of `cells.text`, one for one, and then one more."""

    def __init__(self, path: str, cells: Cells) -> None:
        self.path, self.cells = path, cells
        self.left_out: list[Problem] = []
        """The cells that do not parse, as errors, and those of unknown magics, as notes."""
        placed = list(
            zip(cells.starts, map(self._translate, range(len(cells.lines))), strict=False)
        )
        plain = [line for _, cell in placed for line in cell.lines]
        splices = renamings(placed, taken=["display"])
        splices += [splice for start, cell in placed for splice in _carrying_on(start, cell)]
        self._magics = Rewrite.between([line for cell in cells.lines for line in cell], plain)
        self._names = Rewrite(plain, splices)
        self.text = "\n".join((*self._names.lines, _DISPLAY))
        self._rebound = set(RENAMED.findall(self.text))
        unseen = (start for start, cell in placed if cell.defines_unseen_names)
        self._names_known_until = next(unseen, len(plain))

    def span(self, span: Span) -> Span:
        return Span(*(self._magics.back(self._names.back(end)) for end in span))

    def problems(self, found: Iterable[Problem]) -> tuple[Problem, ...]:
        return tuple(
            problem._replace(
                span=problem.span and self.span(problem.span),
                message=_worded(problem.message),
                notes=tuple(map(_worded, problem.notes)),
            )
            for problem in found
            if not self._is_allowed_in_notebooks(problem)
        )

    def analysis(self, of_module: Analysis) -> Analysis:
        return Analysis(
            self.cells.text,
            self.problems(of_module.problems),
            self.problems(of_module.shape_problems),
            tuple(
                hint._replace(span=self.span(hint.span), label=as_written(hint.label))
                for hint in of_module.hints
            ),
            tuple(
                shape._replace(span=self.span(shape.span), label=as_written(shape.label))
                for shape in of_module.shapes
            ),
            self.problems(of_module.gaps),
        )

    def _translate(self, index: int) -> PythonCell:
        lines, start = self.cells.lines[index], self.cells.starts[index]
        try:
            cell = _as_python(tuple(lines))
        except SyntaxError as error:
            line = min((error.lineno or 1), len(lines)) - 1
            span = Span(Position(start + line, 0), Position(start + line, len(lines[line])))
            self.left_out.append(Problem(self.path, span, "error", "syntax", error.msg))
            return PythonCell([""] * len(lines), ast.Module([], []), defines_unseen_names=True)
        if cell.unknown_magic:
            span = Span(Position(start, 0), Position(start, len(lines[0])))
            message = f"it is not known whether %%{cell.unknown_magic} takes Python"
            self.left_out.append(Problem(self.path, span, "note", None, message))
        return cell

    def _is_allowed_in_notebooks(self, problem: Problem) -> bool:
        if problem.span and problem.span.start.line >= self.cells.starts[-1]:
            return True
        quoted = re.search(r'"(\w+)"', problem.message)
        name = as_written(quoted[1]) if quoted else ""
        if problem.code in _UNDEFINED and problem.span:
            is_unseen = problem.span.start.line >= self._names_known_until
            return is_unseen or bool(_IPYTHONS_NAMES.fullmatch(name))
        if problem.code == "var-annotated":  # An empty list that a later cell starts again.
            return name in self._rebound
        return bool(_AWAIT_OUTSIDE.match(problem.message))


def as_written(text: str) -> str:
    return RENAMED.sub(r"\1", text)


@lru_cache(maxsize=512)  # An edit changes one cell.
def _as_python(lines: tuple[str, ...]) -> PythonCell:
    return as_python(list(lines))


def _worded(message: str) -> str:
    """With names as they are written, but told apart where two definitions of one meet."""
    words = set(re.findall(r"\w+", message))

    def shown(found: re.Match[str]) -> str:
        spellings = [word for word in words if as_written(word) == found[1]]
        is_newest = found[0] == max(spellings, key=lambda word: (len(word), word))
        return found[1] + " (redefined)" * (len(spellings) > 1 and is_newest)

    return RENAMED.sub(shown, message)


def _carrying_on(start: int, cell: PythonCell) -> Iterator[Splice]:
    """The next cell runs however this one ends, but mypy skips what follows a `raise`."""
    source = Source("\n".join(cell.lines))
    for statement in cell.tree.body:
        line, column = source.span(Extent.of(statement)).start
        match statement:
            case ast.While(test=ast.Constant() as test):
                line, column = source.span(Extent.of(test)).start
                yield Splice(start + line, column, column, "bool() and ")
            case _ if column == 0 and _ends_the_run(statement):
                yield Splice(start + line, 0, 0, "if bool(): ")


def _ends_the_run(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise() | ast.Assert(test=ast.Constant()):
            return True
        case ast.Expr(ast.Call(callee)):
            return ast.unparse(callee) in ("exit", "quit", "sys.exit")
    return False
