"""Which problems are about shapes. The rest are ones that any other checker reports too."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from mypy.types import Instance, Type, get_proper_type

from mypy_plugin._reporting.codes import SHAPE
from mypy_plugin._reporting.verdicts import ARG_TYPE
from mypy_plugin._types.scope import takes_dims
from shapely_ad._tools.analysis.results import Problem, Span

_QUOTED = re.compile(r'"([^"]*)"')
_ARITHMETIC = re.compile(r"(?:[\w.]+\.)?(?:Add|Sub|Mul|Div|ExactDiv|Count)\[")
_GENERIC = re.compile(r"(\w+)\[")


def shape_problems(
    problems: Collection[Problem], failed_ops: Collection[Span], types: Iterable[Type]
) -> tuple[Problem, ...]:
    """The plugin's own errors, and mypy's where one shape was given for another."""
    if not problems:
        return ()
    instances = (typ for typ in map(get_proper_type, types) if isinstance(typ, Instance))
    sized = {"Tensor"} | {info.name for info in {t.type for t in instances} if takes_dims(info)}

    def is_about_shapes(problem: Problem) -> bool:
        if (problem.code or "").partition("-")[0] == SHAPE.code:
            return True
        if problem.code == ARG_TYPE.code and problem.span in failed_ops:
            return True
        quoted = _QUOTED.findall(problem.message)
        shaped = [text for text in quoted if not sized.isdisjoint(_GENERIC.findall(text))]
        return problem.severity == "error" and (
            len(shaped) > 1 or any(map(_ARITHMETIC.match, quoted))
        )

    return tuple(filter(is_about_shapes, problems))
