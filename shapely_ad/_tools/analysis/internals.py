"""Every use of mypy as a library: its options, its builds and its fine-grained updates.

These are what a new mypy may change, so they are kept in one place.
"""

from __future__ import annotations

import io
import os
import stat
import sys
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from mypy import build, defaults
from mypy.config_parser import parse_config_file
from mypy.errors import CompileError
from mypy.find_sources import InvalidSourceList, create_source_list
from mypy.fscache import FileSystemCache
from mypy.main import process_options
from mypy.modulefinder import BuildSource
from mypy.nodes import Expression
from mypy.options import Options
from mypy.plugin import Plugin, ReportConfigContext
from mypy.server.subexpr import get_subexpressions
from mypy.server.update import FineGrainedBuildManager, ensure_trees_loaded
from mypy.types import Type
from mypy.typestate import type_state
from mypy.util import hash_digest

from shapely_ad._tools.analysis.results import SetupError

__all__ = ["BuildSource", "Options"]


class Stopped(Exception):
    """A build or an update met blocking errors. Its argument is all of the messages."""


def read_options(
    config_file: str | None, paths: Sequence[str], unless_set: Mapping[str, bool]
) -> tuple[list[BuildSource], Options]:
    """The sources at `paths`, or else those that the project names, and the project's options."""
    flags = [] if config_file is None else [f"--config-file={config_file}"]
    complaints, probe = io.StringIO(), Options().apply_changes(dict(unless_set))
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(complaints):
            arguments = [*flags, *map(os.path.abspath, paths)]
            sources, options = process_options(arguments, require_targets=False)
    except SystemExit:
        raise SetupError(complaints.getvalue().rpartition("error: ")[2].strip()) from None
    except (OSError, UnicodeError, ValueError, TypeError, AttributeError) as error:
        raise SetupError(f"cannot read mypy's configuration: {error}") from None
    # mypy prints most mistakes in a configuration, and then goes on without those settings.
    if complaints.getvalue():
        raise SetupError(complaints.getvalue().strip())
    parse_config_file(probe, lambda: None, config_file)
    for name in unless_set:
        setattr(options, name, getattr(probe, name))
    options._per_module_cache = None  # Finding a package has filled it, and options may change.
    return sources, options


def find_sources(path: str, options: Options, files: Overlay) -> list[BuildSource]:
    try:
        return create_source_list([path], options, files)
    except InvalidSourceList as error:
        raise SetupError(str(error)) from None


class Overlay(FileSystemCache):
    """The disk, with unsaved buffers over it. A buffer's file need not exist."""

    def __init__(self, buffers: dict[str, bytes]) -> None:
        super().__init__()
        self.buffers = buffers

    def _buffer(self, path: str) -> bytes | None:
        return self.buffers.get(os.path.abspath(path)) if self.buffers else None

    def stat_or_none(self, path: str) -> os.stat_result | None:
        if (data := self._buffer(path)) is None:
            return super().stat_or_none(path)
        time = zlib.crc32(data) >> 2  # mypy's cache trusts a file of the same time and size.
        fields = (stat.S_IFREG | 0o644, hash(os.path.abspath(path)), 0, 1, 0, 0, len(data))
        return os.stat_result((*fields, time, time, time))

    def listdir(self, path: str) -> list[str]:
        folder = os.path.abspath(path)
        unsaved = [name for parent, name in map(os.path.split, self.buffers) if parent == folder]
        return [*super().listdir(path), *unsaved]

    def read(self, path: str) -> bytes:
        return super().read(path) if (data := self._buffer(path)) is None else data

    def hash_digest(self, path: str) -> str:
        data = self._buffer(path)
        return super().hash_digest(path) if data is None else hash_digest(data)


class _Recheck(Plugin):
    """Makes the cache miss for some modules, and leaves it as it was for the next run."""

    def __init__(self, options: Options, modules: Collection[str]) -> None:
        super().__init__(options)
        self._stale = modules

    def report_config_data(self, ctx: ReportConfigContext) -> bool:
        return ctx.is_check and ctx.id in self._stale


class Module(NamedTuple):
    name: str
    path: str
    imports: Sequence[str]
    missing: Sequence[str]
    is_silent: bool
    """Installed, or only followed: mypy reports nothing of it."""
    ignores_errors: bool


class Build:
    """One run of mypy, from its cache as far as that goes, which can then follow edits."""

    def __init__(
        self,
        sources: Sequence[BuildSource],
        options: Options,
        files: Overlay | None = None,
        recheck: Collection[str] = (),
    ) -> None:
        sys.setrecursionlimit(defaults.RECURSION_LIMIT)
        plugins = [_Recheck(options, recheck)]
        try:
            self._result = build.build(list(sources), options, fscache=files, extra_plugins=plugins)
        except CompileError as error:
            raise Stopped(error.messages) from None
        self._manager, self._graph = self._result.manager, self._result.graph
        self._updates: FineGrainedBuildManager | None = None
        self.messages = self._result.errors
        self.rechecked = self._manager.rechecked_modules

    def __contains__(self, name: str) -> bool:
        return name in self._graph

    def __len__(self) -> int:
        return len(self._graph)

    def __iter__(self) -> Iterator[Module]:
        return map(self.__getitem__, list(self._graph))

    def __getitem__(self, name: str) -> Module:
        state = self._graph[name]
        imports = [*state.dependencies, *(state.ancestors or ())]
        path, ignores = os.path.abspath(state.xpath), state.options.ignore_errors
        return Module(name, path, imports, state.suppressed, state.ignore_all, ignores)

    @property
    def search_path(self) -> list[str]:
        paths = self._manager.search_paths
        return list(map(os.path.abspath, paths.mypy_path + paths.python_path + paths.package_path))

    @property
    def typeshed(self) -> tuple[str, ...]:
        return self._manager.search_paths.typeshed_path

    def can_find(self, name: str) -> bool:
        return isinstance(self._manager.find_module_cache.find_module(name, fast_path=True), str)

    def close(self) -> None:
        self._manager.metastore.close()

    def follow_edits(self) -> None:
        """Turn into what mypy's daemon keeps, which itself starts from no cache.

        Unlike the daemon's, an update reaches only those dependents that have been updated before.
        """
        ensure_trees_loaded(self._manager, self._graph, list(self._graph))
        self.close()  # Other processes may now write to the cache.
        options = self._manager.options
        for each in (options, *(options._per_module_cache or {}).values()):
            each.fine_grained_incremental = each.export_types = True
            each.cache_dir = os.devnull
        self._updates = FineGrainedBuildManager(self._result)
        self._updates.flush_cache()  # The build has emptied the trees that it parsed.

    def update(self, name: str) -> tuple[list[str], dict[Expression, Type]]:
        """Check a module afresh. Gives the messages, and the types of its expressions."""
        manager, updates = self._manager, self._updates
        assert updates is not None
        manager.fscache.flush()
        updates.previous_targets_with_errors = set()  # Nobody is asking about other modules.
        options = manager.options.clone_for_module(name)
        options.preserve_asts = True  # Or else a module that ignores errors has no function bodies.
        try:
            updates.update([(name, self._graph[name].xpath)], [])
            messages = self._messages()
            if updates.blocking_error is not None:
                raise Stopped(messages)
            tree, types = manager.modules[name], manager.all_types
            return messages, {e: types[e] for e in get_subexpressions(tree) if e in types}
        finally:
            options.preserve_asts = False
            manager.all_types.clear()
            updates.flush_cache()

    def _messages(self) -> list[str]:
        """As JSON. What an update itself returns is plain text in mypy 2.0."""
        errors, formatter = self._manager.errors, self._manager.error_formatter
        return [
            message
            for path in errors.error_info_map
            for message in errors.format_messages(path, errors.file_messages(path), formatter)
        ]

    def forget_subtypes(self) -> None:
        """mypy remembers every pair of types that it has compared, and edits make new types."""
        type_state.reset_all_subtype_caches()
