"""Taking back errors that mypy has reported."""

from __future__ import annotations

from collections.abc import Callable, Collection

from mypy.errorcodes import ARG_TYPE, LIST_ITEM, MISC, ErrorCode
from mypy.errors import ErrorInfo
from mypy.messages import callable_name
from mypy.nodes import FuncDef
from mypy.types import CallableType

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import place_of


def lines_with_errors(site: Site) -> set[int]:
    """Those of the function at this site, or else of the whole file."""
    node, errors = site.context, _reported(site)
    lines = {info.line for info in errors if info.severity == "error"}
    if not isinstance(node, FuncDef):
        return lines
    return lines.intersection(range(node.line, (node.end_line or node.line) + 1))


def has_error(site: Site, codes: Collection[ErrorCode]) -> bool:
    return bool(_errors_at(site, codes))


def retract(site: Site, codes: Collection[ErrorCode]) -> None:
    """Take back this node's errors of these kinds, with their notes."""
    wrong = _errors_at(site, codes)
    kinds = {(info.line, info.code) for info in wrong}
    _drop(site, lambda m: m in wrong or (m.severity == "note" and (m.line, m.code) in kinds))


def retract_all(site: Site, codes: Collection[ErrorCode]) -> None:
    """Take back the messages of these kinds within a function that will be checked again."""
    lines = range(site.context.line + 1, (site.context.end_line or 0) + 1)
    _drop(site, lambda m: m.line in lines and (m.code in codes or m.message.startswith("Revealed")))


def _drop(site: Site, is_wrong: Callable[[ErrorInfo], bool]) -> None:
    reported = _reported(site)
    reported[:] = [info for info in reported if not is_wrong(info)]
    errors = site._checker.msg.errors
    if not reported:  # mypy takes any entry for a sign of errors.
        errors.error_info_map.pop(errors.file, None)


def retract_latest(site: Site, is_wrong: Callable[[ErrorCode | None, str], bool]) -> None:
    """From a hook: take back what mypy has just said of this call, by each code and text."""
    watchers = reversed(site._checker.msg.errors._watchers)
    reported = next((w._filtered for w in watchers if w._filtered is not None), _reported(site))
    while reported and (last := reported[-1]).line >= site.context.line:
        if not is_wrong(last.code, last.message):
            break
        reported.pop()


def retract_argument_errors(site: Site, callee: CallableType) -> None:
    name = callable_name(callee) or ""
    retract_latest(site, lambda code, text: code in (ARG_TYPE, MISC) and name in text)


def retract_item_errors(site: Site, function: str) -> None:
    """Those about the items given to a function that no overload fits."""
    retract_latest(
        site, lambda code, text: code == LIST_ITEM or (code == ARG_TYPE and f'"{function}"' in text)
    )


def _reported(site: Site) -> list[ErrorInfo]:
    errors = site._checker.msg.errors
    return errors.error_info_map.get(errors.file, [])


def _errors_at(site: Site, codes: Collection[ErrorCode]) -> list[ErrorInfo]:
    errors = (info for info in _reported(site) if info.severity == "error" and info.code in codes)
    line, column, end_line, end_column = place_of(node := site.context)
    if isinstance(node, FuncDef):  # What is said of a signature may stand at any parameter.
        last = max((argument.line for argument in node.arguments), default=line)
        return [info for info in errors if line <= info.line <= last]
    ends = (end_line, end_column), (line, column + 1)
    return [
        info
        for info in errors
        if (info.line, info.column) == (line, column) and (info.end_line, info.end_column) in ends
    ]
