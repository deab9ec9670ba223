"""A warm mypy, which answers for one file at a time as buffers and the disk change.

An edit is a fine-grained update, as in mypy's daemon. Whatever changes which modules there are
starts a new build, which the cache makes quick and which cannot drift from a plain run.
"""

from __future__ import annotations

import ast
import gc
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mypy_plugin._user_rules.listing import read_listing
from shapely_ad._tools.analysis.buffers import Buffers
from shapely_ad._tools.analysis.configuration import configure
from shapely_ad._tools.analysis.disk import CONFIG_NAMES, Stamp
from shapely_ad._tools.analysis.internals import Build, Overlay, Stopped
from shapely_ad._tools.analysis.layout import Layout
from shapely_ad._tools.analysis.messages import read_problems
from shapely_ad._tools.analysis.missing import import_gaps
from shapely_ad._tools.analysis.overseer import Outgrown
from shapely_ad._tools.analysis.results import Analysis, Blocked, Settings
from shapely_ad._tools.analysis.source import parse
from shapely_ad._tools.analysis.updates import LiveBuild
from shapely_ad._tools.analysis.watching import Watch


class Session:
    """`on_build` hears when an answer will take a build, and so seconds or minutes."""

    def __init__(self, settings: Settings, on_build: Callable[[], None] = lambda: None) -> None:
        self._settings, self._on_build = settings, on_build
        self._buffers = Buffers()
        self._ever_seen: set[str] = set()
        """The project's modules, in any build so far."""
        self._watch = Watch(())
        self._live: LiveBuild | None = None
        self.watched: dict[str, Stamp] = {}
        """The files and folders on which the last answer rests, an error included."""

    def analyse(self, path: str, buffers: Mapping[str, str], targets: Sequence[str]) -> Analysis:
        """Check the buffer at `path`, one of `targets`. A `SyntaxError` means it does not parse."""
        self.watched = {}
        tree = parse(buffers[path], path)
        self._buffers.take(buffers, parsed=path)
        try:
            analysis = self._analyse(path, tree, targets)
            assert self._live is not None
            self._ever_seen.update(self._live.modules.values())
            gaps = import_gaps(self._live, path, analysis.problems, self._ever_seen)
            return replace(analysis, gaps=gaps)
        except Stopped as stop:
            self._live = None
            problems = read_problems(stop.messages, self._buffers.source)
            self.watched |= {p.path: self._watch.as_read(p.path) for p in problems if p.path}
            raise Blocked(problems) from None
        finally:
            self.watched |= self._watch.stamps | (self._live.stamps if self._live else {})

    def imported_by(self, path: str) -> frozenset[str] | None:
        """The files whose edits bear on the last answer for `path`, if that is known."""
        return self._live.imported_by(path) if self._live else None

    def tidy(self) -> None:
        """Free what the last edits left behind, while nobody waits."""
        if self._live is not None:
            self._live.build.forget_types()
        gc.collect()

    def _analyse(self, path: str, tree: ast.Module, targets: Sequence[str]) -> Analysis:
        # What stops an update may be a module that this one no longer imports.
        with suppress(Stopped, Outgrown):
            if self._live and not self._watch.has_changed() and self._live.catch_up(path):
                return self._live.analysis(path, tree)
        with suppress(Outgrown):  # A file may appear just after a build, as during a checkout.
            return self._start(path, targets).analysis(path, tree)
        return self._start(path, targets).analysis(path, tree)

    def _start(self, path: str, targets: Sequence[str]) -> LiveBuild:
        self._live = None
        self._on_build()
        gc.unfreeze()
        gc.collect()
        self._watch = Watch([os.path.dirname(path), os.getcwd()])
        self._watch.add_files(filter(None, (*CONFIG_NAMES, self._settings.config_file)))
        others = [target for target in targets if target in self._buffers.texts and target != path]
        try:
            self._live = self._build([path, *others])
        except Stopped:
            if not others:
                raise
            self._live = self._build([path])
        gc.collect()
        gc.freeze()  # So that collecting after an edit need not walk the whole build.
        return self._live

    def _build(self, targets: Sequence[str]) -> LiveBuild:
        options = configure(self._settings, "live")
        # A new build runs the rule modules anew.
        self._watch.add_files(read_listing(options).watched)
        # What mypy's daemon needs too, and without its own parser, which never reads a buffer.
        options.local_partial_types, options.native_parser = True, False
        options.follow_imports = "normal"
        layout = Layout(options, targets, self._buffers.texts)
        self._watch.add_folders(layout.bases)
        batch = layout.batches(targets)[0]
        build = Build(batch.modules, batch.search_path, options, Overlay(self._buffers.saved))
        build.follow_edits()
        return LiveBuild(build, layout, self._watch, self._buffers)
