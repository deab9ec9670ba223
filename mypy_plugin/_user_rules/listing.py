"""Which rule modules the project's configuration lists, and their source."""

from __future__ import annotations

import configparser
import os
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from mypy.options import Options

SECTION = "shapely-ad"
_CONFIG_NAMES = "mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"


@dataclass(frozen=True)
class Listing:
    """All that the rules' answers depend on, so its `repr` goes into the key of mypy's cache."""

    sources: dict[str, bytes | None] = field(default_factory=dict)
    """By module, with None for one that was not found."""
    problem: str | None = None
    paths: dict[str, Path] = field(default_factory=dict, repr=False)
    watched: list[str] = field(default_factory=list, repr=False)
    """The files on whose contents, or absence, this rests."""


def read_listing(options: Options) -> Listing:
    """From mypy's configuration file or, if that has no section of ours, from one beside it."""
    own = [Path(options.config_file)] if options.config_file not in (None, os.devnull) else []
    folder = Path(os.path.abspath(own[0].parent if own else os.curdir))
    configs = [*own, *(folder / name for name in _CONFIG_NAMES)]
    listing = Listing(watched=[os.path.abspath(config) for config in configs])
    for config in configs:
        try:
            names = _listed_in(config)
        except (OSError, ValueError, configparser.Error) as error:
            problem = f"cannot read {config.name}: {' '.join(str(error).split())}"
            return Listing(problem=problem, watched=listing.watched)
        if names is not None:
            roots = [folder, folder / "src", *map(Path, _search_path(options))]
            for name in names:
                _find(name, roots, listing)
            break
    return listing


def _listed_in(config: Path) -> list[str] | None:
    text = config.read_text(encoding="utf-8") if config.is_file() else ""
    if SECTION not in text:
        return None
    names: object
    if config.suffix == ".toml":
        tools = tomllib.loads(text).get("tool")
        section = tools.get(SECTION) if isinstance(tools, dict) else None
        names = section.get("rules") if isinstance(section, dict) else None
    else:
        parser = configparser.RawConfigParser(strict=False)  # Other tools may allow repeats.
        parser.read_string(text)
        names = parser.get(SECTION, "rules", fallback=None)
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if names is None or (isinstance(names, list) and all(map(_is_module_name, names))):
        return names
    raise ValueError(f"rules must be a list of module names, but is {names!r}")


def _is_module_name(name: object) -> bool:
    return isinstance(name, str) and all(part.isidentifier() for part in name.split("."))


def _search_path(options: Options) -> list[str]:
    variable = os.environ.get("MYPYPATH", "").split(os.pathsep)
    return [folder for folder in (*variable, *options.mypy_path, os.curdir, *sys.path) if folder]


def _find(name: str, roots: list[Path], listing: Listing) -> None:
    """By its file, since Python would run the `__init__` of each package around it."""
    listing.sources[name] = None
    for stem in (root.joinpath(*name.split(".")) for root in roots):
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            listing.watched.append(os.path.abspath(path))
            try:
                listing.sources[name], listing.paths[name] = path.read_bytes(), path
            except OSError:
                continue
            return
