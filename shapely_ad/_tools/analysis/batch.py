"""Checking a whole project once."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from mypy_plugin._reporting.verdicts import Verdict, observing
from mypy_plugin._types.names import LIBRARY
from shapely_ad._tools.analysis.configuration import configure, require_library
from shapely_ad._tools.analysis.imports import dependents
from shapely_ad._tools.analysis.internals import Build, BuildSource, Stopped
from shapely_ad._tools.analysis.messages import read_problems, source_on_disk
from shapely_ad._tools.analysis.results import Blocked, Problem, Settings, SetupError
from shapely_ad._tools.analysis.tally import Tally


@dataclass(frozen=True)
class Report:
    problems: list[Problem]
    files: int
    ops: Counter[Verdict]
    warnings: list[str]
    """Why a pass may say less than it seems to."""


def check_project(paths: Sequence[str], settings: Settings) -> Report:
    for path in paths:
        if not os.path.exists(path):
            raise SetupError(f"no such file or folder: {path}")
    if not paths and not configure(settings, (), "check")[0]:
        paths = [os.curdir]
    tally = Tally()
    with observing(tally.record):
        build, files = _build(paths, settings, recheck=None)
        users = dependents({module.name: module.imports for module in build}, [LIBRARY])
        shown = [module for module in build if module.name in users and not module.is_silent]
        counted = {module.name for module in shown if not module.ignores_errors}
        # mypy's cache keeps errors but not our counts, so those modules must be read each time.
        if from_cache := counted - build.rechecked:
            _build(paths, settings, from_cache)
    warnings = [
        f"{os.path.relpath(module.path)} was not checked: ignore_errors is set for it"
        for module in shown
        if module.ignores_errors
    ]
    if not shown:
        warnings.append(f"none of these files imports {LIBRARY}")
    problems = read_problems(build.messages, cache(source_on_disk))
    problems.sort(key=lambda problem: problem.path or "")  # The cache decides mypy's order.
    return Report(problems, files, tally.count(counted), sorted(warnings))


def _build(
    paths: Sequence[str], settings: Settings, recheck: Collection[str] | None
) -> tuple[Build, int]:
    sources, options = configure(settings, paths, "check")
    if not sources:
        raise SetupError(f"there are no Python files in {', '.join(paths)}")
    if recheck is None:  # A guess, which most often saves a second build.
        recheck = {source.module for source in sources if _names_library(source)}
    try:
        build = Build(sources, options, recheck=recheck)
    except Stopped as stop:
        raise Blocked(read_problems(stop.args[0], source_on_disk)) from None
    build.close()
    require_library(build, options, [module.name for module in build if not module.is_silent])
    return build, len(sources)


def _names_library(source: BuildSource) -> bool:
    return source.path is not None and LIBRARY in source_on_disk(source.path).text
