"""Finding the files in a folder."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from shapely_ad._tools.analysis.disk import MODULE_SUFFIXES, is_notebook
from shapely_ad._tools.analysis.results import SetupError

Excluded = Callable[[str], bool]

_NEVER_CHECKED = "__pycache__", "site-packages", "node_modules"
# A project may hold its data too, which a look at its layout must not wade through.
_MOST_FOLDERS = 2_000
_MOST_ENTRIES_WITHOUT_CODE = 500


@dataclass
class Found:
    files: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each file that holds nothing to check."""
    unreadable: dict[str, str] = field(default_factory=dict)


def find_files(paths: Iterable[str], is_excluded: Excluded) -> Found:
    """All that `paths` name: any file, and the modules and notebooks in a folder."""
    found = Found()
    for path in paths:
        if not os.path.exists(path):
            raise SetupError(f"no such file or folder: {path}")
        count = len(found.files) + len(found.unreadable)
        if os.path.isdir(path):
            deque(_walk(os.path.abspath(path), is_excluded, found, _all_entries), maxlen=0)
        else:
            found.files.append(os.path.abspath(path))
        if count == len(found.files) + len(found.unreadable):
            raise SetupError(f"there are no .py[i] files or notebooks to check in {path}")
    found.files = sorted(set(found.files))
    return found


def survey(folder: str, is_excluded: Excluded) -> list[str]:
    """The modules below a folder, as far as a quick look finds them."""
    found = Found()
    deque(islice(_walk(folder, is_excluded, found, _unless_data), _MOST_FOLDERS), maxlen=0)
    return [path for path in found.files if not is_notebook(path)]


_Entries = Iterator[os.DirEntry[str]]


def _walk(
    top: str,
    is_excluded: Excluded,
    found: Found,
    read: Callable[[_Entries], list[os.DirEntry[str]]],
) -> Iterator[None]:
    """Fill `found` from the top down, pausing after each folder."""
    pending = deque([top])
    while pending:
        folder = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry.path for entry in read(listing) if _may_matter(entry)}
        except OSError as error:
            found.unreadable[folder] = f"cannot read it: {error.strerror}"
            continue
        for name, path in sorted(entries.items()):
            if is_excluded(path):
                continue
            if os.path.isdir(path):
                pending.extend([path] * _is_own_folder(path))
            elif not os.path.isfile(path):
                found.skipped[path] = (
                    "it is a link to nothing" if os.path.islink(path) else _SPECIAL
                )
            elif f"{name}i" in entries:
                found.skipped[path] = f"mypy reads {name}i in its place"
            else:
                found.files.append(path)
        yield


_SPECIAL = "it is not a regular file"


def _all_entries(listing: _Entries) -> list[os.DirEntry[str]]:
    return list(listing)


def _unless_data(listing: _Entries) -> list[os.DirEntry[str]]:
    first = list(islice(listing, _MOST_ENTRIES_WITHOUT_CODE))
    has_code = any(entry.name.endswith(MODULE_SUFFIXES) for entry in first)
    return [*first, *listing] if has_code or len(first) < _MOST_ENTRIES_WITHOUT_CODE else []


def _may_matter(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name in _NEVER_CHECKED:
        return False
    if entry.name.endswith(MODULE_SUFFIXES) or is_notebook(entry.name):
        return True
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_own_folder(path: str) -> bool:
    """Neither an environment, nor a link back to a folder on the way here."""
    if any(os.path.exists(os.path.join(path, mark)) for mark in ("pyvenv.cfg", "conda-meta")):
        return False
    if not os.path.islink(path):
        return True
    target = Path(path).resolve()
    return not any(above.resolve().is_relative_to(target) for above in Path(path).parents)
