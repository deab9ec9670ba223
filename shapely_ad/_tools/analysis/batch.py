"""Checking a whole project once."""

from __future__ import annotations

import gc
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from mypy_plugin._reporting.verdicts import Verdict, observing
from mypy_plugin._types.names import LIBRARY
from shapely_ad._tools.analysis.configuration import configure, require_library
from shapely_ad._tools.analysis.discovery import Found, find_files
from shapely_ad._tools.analysis.disk import is_notebook
from shapely_ad._tools.analysis.imports import dependents
from shapely_ad._tools.analysis.internals import (
    Build,
    Overlay,
    Stopped,
    configured_modules,
    is_excluded,
)
from shapely_ad._tools.analysis.layout import Batch, Layout
from shapely_ad._tools.analysis.messages import read_problems, source_on_disk
from shapely_ad._tools.analysis.notebooks.cells import NotPython, read_cells
from shapely_ad._tools.analysis.notebooks.script import Script
from shapely_ad._tools.analysis.results import Problem, Settings, SetupError
from shapely_ad._tools.analysis.source import Source, as_saved
from shapely_ad._tools.analysis.tally import Tally


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    files: int = 0
    ops: Counter[Verdict] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    """Why a pass may say less than it seems to."""
    skipped: set[str] = field(default_factory=set)
    """The files that a warning says were left out, whole or in part."""
    unfinished: set[str] = field(default_factory=set)
    """Those that an error kept from being checked."""


def check_project(paths: Sequence[str], settings: Settings) -> Report:
    options = configure(settings, "check")
    modules = {} if paths else configured_modules(options)
    named = paths or list(modules) or options.files or [os.curdir]
    found = find_files(named, lambda path: is_excluded(options, path))
    scripts = _read_notebooks(found, named)
    layout = Layout(options, found.files, {path: script.text for path, script in scripts.items()})
    batches = layout.batches(found.files)
    if modules:  # mypy has found these by their names.
        batches = [Batch(modules, layout.search_path(os.getcwd()))]
    run = _Run(settings, found, scripts)
    for batch in batches:
        run.check(batch)
    return run.report()


def _read_notebooks(found: Found, named: Sequence[str]) -> dict[str, Script]:
    """Those that cannot be read move out of `found.files`."""
    scripts = {}
    for path in list(filter(is_notebook, found.files)):
        try:
            scripts[path] = Script(path, read_cells(path))
        except SetupError as error:
            is_stray = isinstance(error, NotPython) and path not in map(os.path.abspath, named)
            (found.skipped if is_stray else found.unreadable)[path] = str(error)
            found.files.remove(path)
    if not found.files and not found.unreadable:
        raise SetupError(f"there is no Python to check in {', '.join(named)}")
    return scripts


class _Run:
    """What the batches find together. A file that was asked for is judged in its own batch."""

    def __init__(self, settings: Settings, found: Found, scripts: dict[str, Script]) -> None:
        self._settings, self._scripts = settings, scripts
        self._asked = set(found.files)
        self._report, self._tally = Report(), Tally()
        self._uses_library = False
        for path, reason in found.skipped.items():
            self._skip(path, f"was not checked: {reason}")
        for path, reason in found.unreadable.items():
            self._report.problems.append(Problem(path, None, "error", None, reason))
            self._report.unfinished.add(path)
        for path, script in scripts.items():
            for problem in map(script.cells.in_cell, script.left_out):
                if problem.severity == "error":
                    self._report.problems.append(problem)
                    self._report.unfinished.add(path)
                else:
                    number = (problem.cell or 0) + 1
                    self._skip(path, f"cell {number} was not checked: {problem.message}")

    def check(self, batch: Batch) -> None:
        try:
            self._check(batch)
        except Stopped as stop:
            paths = list(batch.modules)
            if stop.is_about_names and len(paths) > 1:  # One file is imported under two names.
                parts = [paths[: len(paths) // 2], paths[len(paths) // 2 :]]
            else:
                blockers = read_problems(stop.messages, self._source)
                self._add(blockers)
                broken = {p.path for p in blockers if p.path in batch.modules} or paths
                self._report.unfinished.update(broken)
                parts = [[path for path in paths if path not in broken]]
            for part in filter(None, parts):
                self.check(Batch({path: batch.modules[path] for path in part}, batch.search_path))

    def report(self) -> Report:
        report = self._report
        if not self._uses_library and not report.unfinished:
            report.warnings.append(f"none of these files imports {LIBRARY}")
        report.problems.sort(key=lambda problem: (problem.path or "", problem.cell or 0))
        report.warnings = sorted(set(report.warnings))
        report.ops = self._tally.count()
        return report

    def _check(self, batch: Batch) -> None:
        tally, elsewhere = Tally(), self._asked - batch.modules.keys()
        # mypy's cache keeps errors but not our counts, so modules with ops must be read each time.
        # This guess at them most often saves a second build.
        guess = {name for path, name in batch.modules.items() if LIBRARY in self._source(path).text}
        with observing(tally.record):
            build = self._build(batch, guess)
            users = dependents({module.name: module.imports for module in build}, [LIBRARY])
            shown = [m for m in build if m.name in users and not m.is_silent]
            shown = [module for module in shown if module.path not in elsewhere]
            counted = {module.name: module.path for module in shown if not module.ignores_errors}
            if from_cache := counted.keys() - build.rechecked:
                self._build(batch, from_cache)
        self._uses_library |= bool(shown)
        for module in shown:
            if module.ignores_errors:
                self._skip(module.path, "was not checked: ignore_errors is set for it")
        self._tally.include(tally, set(counted.values()))
        self._add(
            [p for p in read_problems(build.messages, self._source) if p.path not in elsewhere]
        )
        self._report.files += len(batch.modules)

    def _build(self, batch: Batch, recheck: Collection[str]) -> Build:
        gc.collect()  # The last build is all cycles, and mypy turns the collector down.
        options = configure(self._settings, "check")
        notebooks = {
            p: as_saved(self._scripts[p].text) for p in batch.modules if p in self._scripts
        }
        options.native_parser &= not notebooks  # It reads the disk alone.
        build = Build(batch.modules, batch.search_path, options, Overlay(notebooks), recheck)
        build.close()
        require_library(build, [module.name for module in build if not module.is_silent])
        return build

    def _source(self, path: str) -> Source:
        return Source(self._scripts[path].text) if path in self._scripts else source_on_disk(path)

    def _add(self, problems: Sequence[Problem]) -> None:
        """Several batches may reach one file by their imports."""
        known = set(self._report.problems)
        for problem in problems:
            placed = [problem]
            if script := self._scripts.get(problem.path or ""):
                placed = list(map(script.cells.in_cell, script.problems(placed)))
            self._report.problems += [each for each in placed if each not in known]

    def _skip(self, path: str, warning: str) -> None:
        self._report.skipped.add(path)
        self._report.warnings.append(f"{os.path.relpath(path)} {warning}")
