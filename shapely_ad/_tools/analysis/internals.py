"""The uses of mypy as a library: its options, its builds and its fine-grained updates.

These are what a new mypy may change, so they are kept in one place.
"""

from __future__ import annotations

import io
import os
import re
import stat
import sys
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from mypy import build, defaults
from mypy.config_parser import parse_config_file
from mypy.errors import CompileError
from mypy.find_sources import InvalidSourceList, SourceFinder
from mypy.fscache import FileSystemCache
from mypy.main import process_options
from mypy.modulefinder import (
    BuildSource,
    FindModuleCache,
    SearchPaths,
    get_search_dirs,
    matches_exclude,
    matches_gitignore,
    mypy_path,
)
from mypy.nodes import Expression, Var
from mypy.options import Options
from mypy.server.subexpr import get_subexpressions
from mypy.server.update import FineGrainedBuildManager, ensure_trees_loaded
from mypy.types import Type
from mypy.typestate import type_state
from mypy.util import hash_digest

from shapely_ad._tools.analysis.disk import configures_mypy
from shapely_ad._tools.analysis.overseer import Overseer
from shapely_ad._tools.analysis.results import SetupError

__all__ = ["Options"]

# The start of what mypy prints of a file. It also reads those that are meant for other tools.
_COMPLAINT = re.compile(r"^(?:(\S*(?:setup\.cfg|pyproject\.toml)): |\A|\S*mypy\.ini: )(?=.)", re.M)


class Stopped(Exception):
    """A build or an update met blocking errors."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(messages)
        self.messages = messages

    @property
    def is_about_names(self) -> bool:
        """Whether two files had one module name, or one file had two."""
        clashes = "Source file found twice", "Duplicate module named"
        return any(words in message for words in clashes for message in self.messages)


def read_options(config_file: str | None, unless_set: Mapping[str, bool]) -> Options:
    flags = [] if config_file is None else [f"--config-file={config_file}"]
    said, probe = io.StringIO(), Options().apply_changes(dict(unless_set))
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(said):
            options = process_options([*flags, os.devnull])[1]  # We find the files ourselves.
    except SystemExit:
        raise SetupError(said.getvalue().rpartition("error: ")[2].strip()) from None
    except (OSError, UnicodeError, ValueError, TypeError, AttributeError) as error:
        raise SetupError(f"cannot read mypy's configuration: {error}") from None
    # mypy prints most mistakes in a configuration, and then goes on without those settings.
    for complaint in _COMPLAINT.finditer(said.getvalue()):
        if config_file or complaint[1] is None or configures_mypy(complaint[1]):
            raise SetupError(said.getvalue()[complaint.start() :].strip())
    parse_config_file(probe, lambda: None, config_file, stderr=said)
    for name in unless_set:
        setattr(options, name, getattr(probe, name))
    options._per_module_cache = None  # Options may yet change.
    return options


def configured_modules(options: Options) -> dict[str, str]:
    """By path, those of the configuration's `packages` and `modules`."""
    if not (options.packages or options.modules):
        return {}
    installed = tuple(get_search_dirs(options.python_executable)[0])
    search_paths = SearchPaths((os.getcwd(),), tuple(user_search_path(options)), installed, ())
    finder = FindModuleCache(search_paths, FileSystemCache(), options)
    modules = {}
    for name in (*(options.packages or ()), *(options.modules or ())):
        if not (sources := finder.find_modules_recursive(name)):
            raise SetupError(f"cannot find {name}, which mypy's configuration lists")
        for source in sources if name in (options.packages or ()) else sources[:1]:
            if source.path and os.path.isfile(source.path):
                modules[os.path.abspath(source.path)] = source.module
    options._per_module_cache = None
    return modules


def user_search_path(options: Options) -> list[str]:
    return list(map(os.path.abspath, mypy_path() + options.mypy_path))


def is_excluded(options: Options, path: str) -> bool:
    files = FileSystemCache()
    is_ignored = options.exclude_gitignore and matches_gitignore(path, files, False)
    return is_ignored or matches_exclude(path, options.exclude, files, False)


def module_and_base(options: Options, files: Overlay) -> Callable[[str], tuple[str, str] | None]:
    """What mypy calls a file and where that name starts, unless it refuses a folder's name."""
    finder = SourceFinder(files, options)

    def find(path: str) -> tuple[str, str] | None:
        try:
            return finder.crawl_up(path)
        except InvalidSourceList:
            return None

    return find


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


class Update(NamedTuple):
    messages: list[str]
    types: dict[Expression, Type]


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
        modules: Mapping[str, str],
        search_path: Sequence[str],
        options: Options,
        files: Overlay,
        recheck: Collection[str] = (),
    ) -> None:
        """For `modules`, by path. Imports are looked for in `mypy_path`, then in `search_path`."""
        sys.setrecursionlimit(defaults.RECURSION_LIMIT)
        # mypy searches the folders of its sources, from the last to the first.
        folders = enumerate(reversed(search_path))
        sources = [BuildSource(None, f"__root{n}__", "", folder) for n, folder in folders]
        sources += [BuildSource(path, name) for path, name in modules.items()]
        self._overseer = Overseer(
            options, files, [*user_search_path(options), *search_path], recheck
        )
        plugins = [self._overseer]
        try:
            self._result = build.build(sources, options, fscache=files, extra_plugins=plugins)
        except CompileError as error:
            raise Stopped(error.messages) from None
        self._manager, self._graph = self._result.manager, self._result.graph
        self._updates: FineGrainedBuildManager | None = None
        self.messages = self._result.errors
        self.python = options.python_executable
        self.rechecked = self._manager.rechecked_modules

    def __contains__(self, name: str) -> bool:
        return name in self._graph

    def __iter__(self) -> Iterator[Module]:
        return map(self.__getitem__, list(self._graph))

    def __getitem__(self, name: str) -> Module:
        state = self._graph[name]
        path, ignores = os.path.abspath(state.xpath), state.options.ignore_errors
        return Module(name, path, self.imports(name), state.suppressed, state.ignore_all, ignores)

    def imports(self, name: str) -> list[str]:
        state = self._graph[name]
        return [*state.dependencies, *(state.ancestors or ())]

    @property
    def search_path(self) -> list[str]:
        paths = self._manager.search_paths
        return list(map(os.path.abspath, paths.mypy_path + paths.python_path + paths.package_path))

    @property
    def typeshed(self) -> tuple[str, ...]:
        return self._manager.search_paths.typeshed_path

    def defines(self, name: str) -> bool:
        """Whether the module `a` has something for `a.b`, other than an import that failed."""
        parent, _, member = name.rpartition(".")
        tree = self._manager.modules.get(parent)
        symbol = tree and tree.names.get(member)
        return bool(symbol and symbol.node and not isinstance(symbol.node, Var))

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
        self._overseer.modules = set(self._graph)
        self._updates = FineGrainedBuildManager(self._result)
        self._updates.flush_cache()  # The build has emptied the trees that it parsed.

    def update(self, name: str) -> Update:
        """Check a module afresh."""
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
            return Update(messages, {e: types[e] for e in get_subexpressions(tree) if e in types})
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

    def forget_types(self) -> None:
        """mypy remembers every pair of types that it has compared, and edits make new types."""
        type_state.reset_all_subtype_caches()
