"""A warm mypy, which answers for one file at a time as buffers and the disk change.

An edit is a fine-grained update, as in mypy's daemon. Whatever changes which modules there are
starts a new build, which the cache makes quick and which cannot drift from a plain run.
"""

from __future__ import annotations

import ast
import gc
import os
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache

from mypy_plugin._reporting.verdicts import observing
from mypy_plugin._types.names import LIBRARY, in_library
from mypy_plugin._user_rules.listing import read_listing
from shapely_ad._tools.analysis.configuration import configure, require_library
from shapely_ad._tools.analysis.disk import (
    CONFIG_NAMES,
    Stamp,
    importable_entries,
    is_installed,
    stamp,
)
from shapely_ad._tools.analysis.imports import dependencies, dependents, written_imports
from shapely_ad._tools.analysis.internals import (
    Build,
    BuildSource,
    Options,
    Overlay,
    Stopped,
    find_sources,
)
from shapely_ad._tools.analysis.messages import read_problems, source_on_disk
from shapely_ad._tools.analysis.relevance import shape_problems
from shapely_ad._tools.analysis.results import Analysis, Blocked, Settings, SetupError
from shapely_ad._tools.analysis.reuse import Outline, restore
from shapely_ad._tools.analysis.shapes import find_shapes
from shapely_ad._tools.analysis.source import Source, as_saved, parse
from shapely_ad._tools.analysis.tally import Tally

# With more files changed at once, as by a checkout, a new build is the quicker way.
_MOST_UPDATES = 10
# mypy says these of a folder with no __init__.py that is imported from above.
_MISNAMED = ("Source file found twice", "No parent module")


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._texts: dict[str, str] = {}
        """Each buffer, as it was when it last parsed."""
        self._saved: dict[str, bytes] = {}
        self._build: Build | None = None
        self._options = Options()
        self._modules: dict[str, str] = {}
        """The module at each path that users may edit."""
        self._checked: dict[str, bytes | Stamp] = {}
        """What each of those paths held when mypy last read it."""
        self._followed: set[str] = set()
        """The modules that mypy's updates reach by themselves."""
        self._outdated: set[str] = set()
        self._analyses: dict[str, Analysis] = {}
        self._earlier: dict[str, tuple[Outline, Analysis]] = {}
        """The last analysis of each buffer, for as long as nothing that it imports changes."""
        self._sought: set[str] = set()
        self._configs: dict[str, Stamp] = {}
        self._folders: dict[str, tuple[Stamp, frozenset[str]]] = {}
        self.watched: dict[str, Stamp] = {}
        """The files and folders on which the last answer rests, an error included."""

    def analyse(self, path: str, buffers: Mapping[str, str], targets: Sequence[str]) -> Analysis:
        """Check the buffer at `path`, one of `targets`. A `SyntaxError` means it does not parse."""
        self.watched = {}
        tree = parse(buffers[path], path)
        self._take(buffers, parsed=path)
        try:
            changed = self._changed_files()
            if not self._needs_build(path, tree, changed):
                self._mark(changed)
                with suppress(Stopped):  # Perhaps by a module that this one no longer imports.
                    return self._refresh(path, tree)
            self._start(path, targets)
            self._sought.update(written_imports(tree))
            return self._refresh(path, tree)
        except Stopped as stop:
            self._build = None
            problems = read_problems(stop.args[0], self._source)
            self.watched |= {p.path: stamp(p.path) for p in problems if p.path}
            raise Blocked(problems) from None
        finally:
            self.watched |= self._configs | {f: seen for f, (seen, _) in self._folders.items()}

    def imported_by(self, path: str) -> frozenset[str] | None:
        """The files whose edits bear on the last answer for `path`, if that is known."""
        if self._build is None or path not in self._analyses:
            return None
        needed = set(dependencies(self._imports(), self._modules[path]))
        return frozenset(other for other, name in self._modules.items() if name in needed)

    def tidy(self) -> None:
        """Free what the last edits left behind, while nobody waits."""
        if self._build is not None:
            self._build.forget_subtypes()
        gc.collect()

    def _take(self, buffers: Mapping[str, str], parsed: str) -> None:
        """Accept the buffers that parse, so that a half-typed line holds up no other file."""
        for path in self._texts.keys() - buffers.keys():
            del self._texts[path], self._saved[path]
            self._analyses.pop(path, None)
            self._earlier.pop(path, None)
        for path, text in buffers.items():
            if text != self._texts.get(path):
                with suppress(SyntaxError):
                    if path != parsed:
                        parse(text, path)
                    self._texts[path], self._saved[path] = text, as_saved(text)

    def _source(self, path: str) -> Source:
        return Source(self._texts[path]) if path in self._texts else source_on_disk(path)

    def _content(self, path: str) -> bytes | Stamp:
        if path in self._saved:
            return self._saved[path]
        seen = self.watched[path] = stamp(path)
        return seen

    def _changed_files(self) -> dict[str, bytes | Stamp]:
        now = {path: self._content(path) for path in self._modules}
        return {path: content for path, content in now.items() if content != self._checked[path]}

    def _needs_build(self, path: str, tree: ast.Module, changed: Mapping[str, object]) -> bool:
        build = self._build
        if build is None or path not in self._modules:
            return True
        if len(changed) > _MOST_UPDATES or None in changed.values():
            return True
        if any(stamp(config) != seen for config, seen in self._configs.items()):
            return True
        for folder, (seen, entries) in self._folders.items():
            if (now := stamp(folder)) != seen:
                if importable_entries(folder) != entries:
                    return True
                self._folders[folder] = now, entries
        # An update would read a newly imported package module by module, with no cache.
        new = (name for name in written_imports(tree) if name not in build)
        return any(name not in self._sought and build.can_find(name) for name in new)

    def _start(self, path: str, targets: Sequence[str]) -> None:
        self._build, self._modules, self._checked, self._analyses = None, {}, {}, {}
        self._followed, self._outdated, self._folders, self._earlier = set(), set(), {}, {}
        gc.unfreeze()
        gc.collect()
        self._watch_folder(os.path.dirname(path))
        self._configs = {name: stamp(name) for name in map(os.path.abspath, CONFIG_NAMES)}
        if config := self._settings.config_file:
            self._configs[config] = stamp(config)
        others = [target for target in targets if target in self._texts and target != path]
        began = time.time_ns()
        try:
            build = self._named_build([path, *others])
        except Stopped:
            if not others:
                raise
            build = self._named_build([path])
        build.follow_edits()
        self._build = build
        self._watch_modules(build)
        for file, seen in self._checked.items():
            if isinstance(seen, tuple) and seen[0] >= began:  # Written while mypy was running.
                self._checked[file] = self.watched[file] = (0, 0)
        for folder in build.search_path:
            self._watch_folder(folder)
        gc.collect()
        gc.freeze()  # So that collecting after an edit need not walk the whole build.

    def _named_build(self, targets: Sequence[str]) -> Build:
        try:
            return self._new_build(targets, from_root=False)
        except Stopped as stop:
            if not any(words in message for words in _MISNAMED for message in stop.args[0]):
                raise
        return self._new_build(targets, from_root=True)

    def _new_build(self, targets: Sequence[str], from_root: bool) -> Build:
        project, options = configure(self._settings, (), "live")
        self._options = options
        if options.config_file and options.config_file != os.devnull:
            self._configs.setdefault(options.config_file, stamp(options.config_file))
        for file in read_listing(options).watched:  # A new build runs the rule modules anew.
            self._configs.setdefault(file, stamp(file))
        # What mypy's daemon needs too, and without its own parser, which never reads a buffer.
        options.local_partial_types, options.native_parser = True, False
        options.follow_imports = "normal"
        options.explicit_package_bases |= from_root
        files = Overlay(self._saved)
        sources: dict[str, BuildSource] = {}
        for target in targets:
            try:
                [source] = find_sources(target, options, files)
            except SetupError:
                if target == targets[0]:
                    raise
                continue
            sources.setdefault(source.module, source)
        # The project's other roots, such as src, go on the search path behind the targets' own.
        roots = dict.fromkeys(source.base_dir for source in project if source.base_dir)
        if os.path.isdir("src"):
            roots[os.path.abspath("src")] = None
        anchors = [BuildSource(None, f"__root{n}__", "", root) for n, root in enumerate(roots)]
        return Build([*anchors, *sources.values()], options, files)

    def _watch_modules(self, build: Build) -> None:
        for module in build:
            path = module.path
            is_fixed = is_installed(path) or path.startswith(build.typeshed)
            is_editable = path in self._texts or (path.endswith((".py", ".pyi")) and not is_fixed)
            if is_editable and path not in self._modules:
                self._modules[path], self._checked[path] = module.name, self._content(path)
                self._watch_folder(os.path.dirname(path))

    def _watch_folder(self, folder: str) -> None:
        if folder not in self._folders:
            self._folders[folder] = stamp(folder), importable_entries(folder)

    def _imports(self) -> dict[str, Sequence[str]]:
        build = self._build
        assert build is not None
        return {name: build[name].imports for name in self._modules.values() if name in build}

    def _mark(self, changed: Mapping[str, bytes | Stamp]) -> None:
        self._checked |= changed
        edited = {self._modules[path] for path in changed}
        imports = self._imports()
        affected = dependents(imports, edited)
        for path in list(self._earlier):
            name = self._modules[path]
            if name in dependents(imports, edited - {name}):
                del self._earlier[path]
        self._outdated |= edited | (affected - self._followed)
        for path in [path for path in self._analyses if self._modules[path] in affected]:
            del self._analyses[path]

    def _refresh(self, path: str, tree: ast.Module) -> Analysis:
        if path in self._analyses:
            return self._analyses[path]
        outline, earlier = Outline(self._source(path), tree), self._earlier.get(path)
        if earlier and (unchanged := outline.unchanged_since(earlier[0])):
            whole, self._saved[path] = self._saved[path], as_saved(outline.without(unchanged))
            try:
                skip = {function.lines.start + 1 for _, function in unchanged}
                analysis = restore(self._check(path, tree, skip), earlier[1], unchanged)
            finally:
                self._saved[path] = whole
        else:
            analysis = self._check(path, tree, ())
        self._analyses[path], self._earlier[path] = analysis, (outline, analysis)
        return analysis

    def _check(self, path: str, tree: ast.Module, skip: Collection[int]) -> Analysis:
        build, name, tally = self._build, self._modules[path], Tally()
        assert build is not None
        while True:
            for other in self._outdated_below(name):
                build.update(other)
                self._done(other)
            size = len(build)
            with observing(tally.record):
                messages, types = build.update(name)
            self._done(name)
            if len(build) == size and not self._outdated_below(name):
                break
            self._watch_modules(build)  # The edit brought in other modules: look once more.
            tally = Tally()
        require_library(build, self._options, [name])
        source = self._source(path)
        problems = tuple(p for p in read_problems(messages, cache(self._source)) if p.path == path)
        failed = set(map(source.span, tally.failures(name)))
        has_shapes = LIBRARY in build and not in_library(name)
        return Analysis(
            source.text,
            problems,
            shape_problems(problems, failed, types.values()) if has_shapes else (),
            *(find_shapes(source, tree, types, skip) if has_shapes else ((), ())),
        )

    def _outdated_below(self, name: str) -> list[str]:
        if self._outdated <= {name}:
            return []
        below = dependencies(self._imports(), name)
        return [other for other in below if other in self._outdated and other != name]

    def _done(self, name: str) -> None:
        self._outdated.discard(name)
        self._followed.add(name)
