"""Where each file's imports are looked for, and which files can share a run of mypy."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from shapely_ad._tools.analysis.discovery import survey
from shapely_ad._tools.analysis.disk import Folders, is_package
from shapely_ad._tools.analysis.imports import Import, imports_in, imports_of_file
from shapely_ad._tools.analysis.internals import (
    Options,
    Overlay,
    is_excluded,
    module_and_base,
    user_search_path,
)
from shapely_ad._tools.analysis.naming import Name, Naming

_ROOT_MARKS = ".git", ".hg", "pyproject.toml", "setup.py", "setup.cfg", "mypy.ini", ".mypy.ini"

_Meaning = dict[str, tuple[str, ...]]
"""For each top-level name, the project's folders that give it. Only a namespace has several."""


@dataclass
class Batch:
    """Files that mean the same by each import."""

    modules: dict[str, str] = field(default_factory=dict)
    """By path."""
    search_path: list[str] = field(default_factory=list)


class Layout:
    """The project around `targets`, with `texts` in place of the files at those paths."""

    def __init__(
        self, options: Options, targets: Collection[str], texts: Mapping[str, str]
    ) -> None:
        self._root = _root_above(os.getcwd())
        self._folders = Folders(texts)
        self._configured = user_search_path(options)
        excluded = partial(is_excluded, options)
        tops = {self._top(os.path.dirname(path)) for path in targets}
        files = {*targets, *(path for top in tops for path in survey(top, excluded))}
        self._imports: dict[str, Sequence[Import]] = {
            path: imports_in(texts[path]) if path in texts else imports_of_file(path)
            for path in sorted(files)
        }
        by_mypy = cache(module_and_base(options, Overlay(dict.fromkeys(texts, b""))))
        naming = Naming(self._imports, lambda p: _name(by_mypy(p)), self._above, self._folders)
        self._names = {path: naming[path] for path in self._imports}
        self._imported: dict[str, set[str]] = defaultdict(set)
        """By base, the top-level names that its files import."""
        self._givers: dict[str, set[str]] = defaultdict(set)
        """By top-level name, the folders that hold such a module."""
        for path, name in self._names.items():
            self._imported[name.base] |= {i.top for i in self._imports[path] if i.level == 0}
            self._givers[os.path.basename(name.unit)].add(name.base)
            if not is_package(folder := os.path.dirname(path)):
                self._givers[Path(path).stem].add(folder)
        self._named = [*map(os.path.abspath, options.files or ()), *targets]

    @property
    def bases(self) -> set[str]:
        """The folders at which names start."""
        return {self._root, *self._imported}

    def holds(self, top_level_name: str) -> bool:
        """Whether some folder of the project has a module or a folder of that name."""
        return any(top_level_name in self._folders.names_in(base) for base in self.bases)

    def has_module(self, top_level_name: str) -> bool:
        return top_level_name in self._givers

    def batches(self, targets: Iterable[str]) -> list[Batch]:
        """As few as will do, the first target in the first."""
        by_base: dict[str, dict[str, str]] = defaultdict(dict)
        for path in targets:
            by_base[self._names[path].base][path] = self._names[path].module
        groups: list[tuple[Batch, _Meaning]] = []
        for base, modules in by_base.items():
            own = self.search_path(base)
            names = {module.partition(".")[0] for module in modules.values()}
            meaning = self._meaning(names.union(*(self._imported.get(f, ()) for f in own)), own)
            for batch, shared in groups:
                joined = list(dict.fromkeys([*batch.search_path, *own]))
                if self._keeps(meaning, joined) and self._keeps(shared, joined):
                    batch.modules |= modules
                    batch.search_path = joined
                    shared |= meaning
                    break
            else:
                groups.append((Batch(modules, own), meaning))
        return [batch for batch, _ in groups]

    def search_path(self, base: str) -> list[str]:
        """`base`, the project's root and its `src`, and any folder that an import needs."""
        above, top = self._above(base), self._top(base)
        source = os.path.join(top, "src")
        always = {base, top, *[source] * (not is_package(source))}
        found = [folder for folder in above if folder in always]
        for folder in found:  # It grows, as a folder's own imports may need another.
            for name in sorted(self._imported.get(folder, ())):
                giver = self._giver(name, base, found)
                found.extend([giver] if giver and giver not in found else [])
        return [folder for folder in above if folder in found] + [
            f for f in found if f not in above
        ]

    def _giver(self, name: str, base: str, found: Sequence[str]) -> str | None:
        """The folder that `sys.path.append` or `PYTHONPATH` must be bringing in for this name."""
        if name in sys.stdlib_module_names or self._resolve(name, [base, *self._configured]):
            return None
        above = self._resolve(name, self._above(base))
        if (not above and self._resolve(name, found)) or _is_installed(name):
            return None
        if above:
            return above[0]
        # Folders with a script of one name are alternatives, as two experiments are.
        others = [f for f in self._givers.get(name, ()) if not self._are_alike(f, base)]
        if len(others) > 1:
            others = [f for f in others if any(_overlap(f, path) for path in self._named)]
        return others[0] if len(others) == 1 else None

    def _are_alike(self, a: str, b: str) -> bool:
        first, second = map(self._folders.names_in, (a, b))
        return any(first[name] == second[name] == "module" for name in first.keys() & second)

    def _resolve(self, name: str, folders: Iterable[str]) -> tuple[str, ...]:
        """As Python does: the first module or package, or else every folder of that name."""
        kinds = {folder: self._folders.names_in(folder).get(name) for folder in folders}
        modules = [folder for folder, kind in kinds.items() if kind == "module"]
        return tuple(modules[:1] or (folder for folder, kind in kinds.items() if kind))

    def _meaning(self, names: Iterable[str], folders: Sequence[str]) -> _Meaning:
        return {name: self._resolve(name, folders) for name in names}

    def _keeps(self, meaning: _Meaning, folders: Sequence[str]) -> bool:
        return all(self._resolve(name, folders) == givers for name, givers in meaning.items())

    def _top(self, folder: str) -> str:
        return self._root if Path(folder).is_relative_to(self._root) else _root_above(folder)

    def _above(self, base: str) -> list[str]:
        """`base` and the folders over it in its project, each followed by its `src`."""
        top = self._top(base)
        within = [str(f) for f in Path(base).parents if f.is_relative_to(top)]
        folders = [base, *(f for f in within if f == top or not is_package(f))]
        found = (each for folder in folders for each in (folder, os.path.join(folder, "src")))
        return [folder for folder in dict.fromkeys(found) if os.path.isdir(folder)]


def _name(found: tuple[str, str] | None) -> Name | None:
    return found and Name(*found)


def _root_above(folder: str) -> str:
    for above in (Path(folder), *Path(folder).parents):
        if above == Path.home():
            break
        if any(os.path.exists(above / mark) for mark in _ROOT_MARKS):
            return str(above)
    return folder


def _is_installed(name: str) -> bool:
    try:
        spec = find_spec(name)
    except ValueError:  # As for __main__.
        return True
    return spec is not None and spec.origin is not None


def _overlap(a: str, b: str) -> bool:
    return Path(a).is_relative_to(b) or Path(b).is_relative_to(a)
