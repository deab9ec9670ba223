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

from shapely_ad._tools.analysis.disk import CONFIG_NAMES, configures_mypy, is_installed, is_package

# The stubs that another checker bundles, which its "go to definition" opens.
_TYPESHED = re.compile(r"/typeshed(-fallback)?/(stdlib|stubs)/.*\.pyi$")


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
    is_stub = _TYPESHED.search(path.as_posix())
    is_standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return None if is_stub or is_standard or is_installed(str(path)) else str(path)


def project_of(path: str, workspace: Iterable[str]) -> Project:
    above = [folder for folder in Path(path).parents if folder.is_dir()]
    base = next((folder for folder in above if not is_package(folder)), above[0])
    opened = _folders(workspace)
    fallback = next((folder for folder in above if folder in opened), base)
    for folder in above:
        if any(configures_mypy(folder / name) for name in CONFIG_NAMES):
            return Project(str(folder), str(base))
        if (folder / ".git").exists() or (folder / ".hg").exists():  # mypy too looks no further.
            break
    return Project(str(fallback), str(base))


def _folders(workspace: Iterable[str]) -> list[Path]:
    return [Path(name).resolve() for name in map(to_fs_path, workspace) if name]
