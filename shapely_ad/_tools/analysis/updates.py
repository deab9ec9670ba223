"""One build as it follows edits, which checks no more than an answer needs."""

from __future__ import annotations

import ast
import os
from collections.abc import Collection, Sequence

from mypy_plugin._reporting.verdicts import observing
from mypy_plugin._types.names import LIBRARY, in_library
from shapely_ad._tools.analysis.buffers import Buffers
from shapely_ad._tools.analysis.configuration import require_library
from shapely_ad._tools.analysis.disk import MODULE_SUFFIXES, Stamp, is_installed
from shapely_ad._tools.analysis.imports import dependencies, dependents
from shapely_ad._tools.analysis.internals import Build, Update
from shapely_ad._tools.analysis.layout import Layout
from shapely_ad._tools.analysis.messages import read_problems
from shapely_ad._tools.analysis.overseer import Outgrown
from shapely_ad._tools.analysis.relevance import shape_problems
from shapely_ad._tools.analysis.results import Analysis
from shapely_ad._tools.analysis.reuse import Outline, restore
from shapely_ad._tools.analysis.shapes import find_shapes
from shapely_ad._tools.analysis.tally import Tally
from shapely_ad._tools.analysis.watching import Watch

# With more files changed at once, as by a checkout, a new build is the quicker way.
_MOST_UPDATES = 10


class LiveBuild:
    def __init__(self, build: Build, layout: Layout, watch: Watch, buffers: Buffers) -> None:
        self.build, self.layout, self.buffers, self._watch = build, layout, buffers, watch
        self.modules: dict[str, str] = {}
        """The module at each path that users may edit."""
        self._checked: dict[str, bytes | Stamp] = {}
        """What each of those paths held when mypy last read it."""
        self._followed: set[str] = set()
        """The modules that mypy's updates reach by themselves."""
        self._outdated: set[str] = set()
        self._analyses: dict[str, Analysis] = {}
        self._earlier: dict[str, tuple[Outline, Analysis]] = {}
        """The last analysis of each buffer, for as long as nothing that it imports changes."""
        self._missing: set[str] = set()
        watch.add_folders(build.search_path)
        for name, path, _, missing, *_ in build:
            is_fixed = is_installed(path) or path.startswith(build.typeshed)
            if path in buffers.saved or (path.endswith(MODULE_SUFFIXES) and not is_fixed):
                self.modules[path] = name
                self._checked[path] = buffers.saved.get(path, watch.as_read(path))
                self._missing.update(missing)
                watch.add_folders([os.path.dirname(path)])
            elif not is_fixed and os.path.isdir(path):  # A package with no __init__.py.
                watch.add_folders([path])
        for name in self._missing:
            watch.add_places_of(name, build.search_path)

    @property
    def stamps(self) -> dict[str, Stamp]:
        return {path: seen for path, seen in self._checked.items() if not isinstance(seen, bytes)}

    def needed_by(self, path: str) -> dict[str, str]:
        """The part of `modules` whose edits bear on `path`."""
        needed = set(dependencies(self._imports(), self.modules[path]))
        return {other: name for other, name in self.modules.items() if name in needed}

    def imported_by(self, path: str) -> frozenset[str] | None:
        return frozenset(self.needed_by(path)) if path in self._analyses else None

    def catch_up(self, path: str) -> bool:
        """Note what has been edited. False if it takes a new build to answer for `path`."""
        now = {other: self.buffers.content(other) for other in self.modules}
        changed = [other for other, content in now.items() if content != self._checked[other]]
        if path not in now or len(changed) > _MOST_UPDATES or None in now.values():
            return False
        self._checked = now
        edited, imports = {self.modules[other] for other in changed}, self._imports()
        for other in list(self._earlier):
            name = self.modules[other]
            rest = edited - {name}
            if other not in self.buffers.texts or (rest and name in dependents(imports, rest)):
                del self._earlier[other]
        affected = dependents(imports, edited)
        self._outdated |= edited | (affected - self._followed)
        self._analyses = {
            p: a for p, a in self._analyses.items() if self.modules[p] not in affected
        }
        return True

    def analysis(self, path: str, tree: ast.Module) -> Analysis:
        if path in self._analyses:
            return self._analyses[path]
        outline, earlier = Outline(self.buffers.source(path), tree), self._earlier.get(path)
        if earlier and (unchanged := outline.unchanged_since(earlier[0], self._is_in_cycle(path))):
            with self.buffers.showing(path, outline.without(unchanged)):
                skip = {function.lines.start + 1 for _, function in unchanged}
                analysis = restore(self._check(path, tree, skip), earlier[1], unchanged)
        else:
            analysis = self._check(path, tree, ())
        self._analyses[path], self._earlier[path] = analysis, (outline, analysis)
        return analysis

    def _is_in_cycle(self, path: str) -> bool:
        name, imports = self.modules[path], self._imports()
        return any(name in imports.get(other, ()) for other in dependencies(imports, name))

    def _imports(self) -> dict[str, Sequence[str]]:
        return {name: self.build.imports(name) for name in self.modules.values()}

    def _check(self, path: str, tree: ast.Module, skip: Collection[int]) -> Analysis:
        name = self.modules[path]
        while True:
            for other in self._outdated_below(name):
                self._update(other)
            tally = Tally()
            with observing(tally.record):
                messages, types = self._update(name)
            if not self._outdated_below(name):  # Or else the edit has imported one.
                break
        require_library(self.build, [name])
        source = self.buffers.source(path)
        problems = tuple(p for p in read_problems(messages, self.buffers.source) if p.path == path)
        if LIBRARY not in self.build or in_library(name):
            return Analysis(source.text, problems, (), (), ())
        failed = set(map(source.span, tally.failures(path)))
        about_shapes = shape_problems(problems, failed, types.values())
        return Analysis(
            source.text, problems, about_shapes, *find_shapes(source, tree, types, skip)
        )

    def _outdated_below(self, name: str) -> list[str]:
        if self._outdated <= {name}:
            return []
        below = dependencies(self._imports(), name)
        return [other for other in below if other in self._outdated and other != name]

    def _update(self, name: str) -> Update:
        update = self.build.update(name)
        self._outdated.discard(name)
        self._followed.add(name)
        for module in set(self.build[name].missing) - self._missing:
            if self.layout.holds(module.partition(".")[0]):  # Perhaps off the search path so far.
                raise Outgrown(module)
        return update
