"""Which project a file belongs to."""

from __future__ import annotations

import re
import sysconfig
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pygls.uris import to_fs_path

from shapely_ad._tools.analysis.disk import CONFIG_NAMES, is_installed

_MYPY_SECTION = re.compile(rb"^\s*\[+\s*(tool\.)?mypy\b", re.MULTILINE)


class Project(NamedTuple):
    """The files that can share one run of mypy."""

    root: str
    """Where mypy runs, and so finds its configuration and keeps its cache."""
    base: str
    """Where module names start. Two folders of scripts may each have their own `utils.py`."""


def path_of(uri: str, workspace: Iterable[str]) -> str | None:
    """The path under which a document is checked, unless it is not the user's own code."""
    if urlsplit(uri).scheme == "untitled":
        folder = next(iter(_folders(workspace)), Path.cwd())
        return str(folder / f"untitled_{zlib.crc32(uri.encode()):08x}.py")
    if (name := to_fs_path(uri)) is None:
        return None
    path = Path(name).parent.resolve() / Path(name).name  # As mypy's working folder is resolved.
    is_stub = any(part.startswith("typeshed") for part in path.parent.parts)
    is_standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return None if is_stub or is_standard or is_installed(str(path)) else str(path)


def project_of(path: str, workspace: Iterable[str]) -> Project:
    above = [folder for folder in Path(path).parents if folder.is_dir()]
    base = next((folder for folder in above if not _is_package(folder)), above[0])
    opened = _folders(workspace)
    fallback = next((folder for folder in above if folder in opened), base)
    for folder in above:
        if _configures_mypy(folder):
            return Project(str(folder), str(base))
        if (folder / ".git").exists() or (folder / ".hg").exists():  # mypy too looks no further.
            break
    return Project(str(fallback), str(base))


def _folders(workspace: Iterable[str]) -> list[Path]:
    return [Path(name).resolve() for name in map(to_fs_path, workspace) if name]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists() or (folder / "__init__.pyi").exists()


def _configures_mypy(folder: Path) -> bool:
    for name in CONFIG_NAMES:
        try:
            if _MYPY_SECTION.search((folder / name).read_bytes()) or name.endswith(".ini"):
                return True
        except OSError:
            continue
    return False
