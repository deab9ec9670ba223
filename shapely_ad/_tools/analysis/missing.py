"""The project's own modules that are imported and are not there, as on another branch.

Their shapes are `Any`, so an editor would otherwise show no hints, no errors and no reason.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from shapely_ad._tools.analysis.imports import imports_in
from shapely_ad._tools.analysis.results import Problem, Span
from shapely_ad._tools.analysis.updates import LiveBuild


def import_gaps(
    live: LiveBuild, path: str, problems: Iterable[Problem], ever_seen: set[str]
) -> tuple[Problem, ...]:
    places: dict[str, Span | None] = {}
    if gone := {name for name in ever_seen if name not in live.build}:
        for file, module in live.needed_by(path).items():
            is_package = os.path.basename(file).startswith("__init__.")
            package = module if is_package else module.rpartition(".")[0]
            written = {
                each.absolute(package) for each in imports_in(live.buffers.source(file).text)
            }
            places |= dict.fromkeys(name for name in written & gone if not live.build.defines(name))
    for problem in problems:
        if problem.code == "import-not-found" and (quoted := re.search('"(.+?)"', problem.message)):
            name = quoted[1]
            if name in places or live.layout.has_module(name.partition(".")[0]):
                places[name] = problem.span
    return tuple(
        Problem(
            path,
            span,
            "note",
            "import-not-found",
            f"Shapes from {name} are not being checked: it is missing",
        )
        for name, span in sorted(places.items())
    )
