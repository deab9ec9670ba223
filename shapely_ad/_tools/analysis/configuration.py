"""The project's own mypy configuration, with what checking shapes needs added to it."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from mypy_plugin._reporting.codes import UNCHECKED
from mypy_plugin._types.names import LIBRARY
from shapely_ad._tools.analysis.internals import Build, Options, read_options
from shapely_ad._tools.analysis.results import Settings, SetupError

_PLUGIN = "mypy_plugin"
# Without the first, `x = layer(x)` is an error. Without the second, `def main():` goes unread.
_UNLESS_SET = {"allow_redefinition": True, "check_untyped_defs": True}
# Those that would write elsewhere, change the messages' form or check in other processes.
_ALWAYS = {
    "output": "json",
    "num_workers": 0,
    "cache_fine_grained": False,
    "install_types": False,
    "many_errors_threshold": -1,
    "pdb": False,
    "raise_exceptions": True,
    "semantic_analysis_only": False,
    "show_error_context": False,
    "warn_unused_configs": False,
}


def configure(settings: Settings, cache: str) -> Options:
    """The options to check the project with.

    Other options would empty the project's cache, so `cache` names a folder of our own within it.
    """
    if settings.config_file and not os.path.isfile(settings.config_file):
        raise SetupError(f"cannot find the configuration file {settings.config_file}")
    options = read_options(settings.config_file, _UNLESS_SET)
    for name, value in _ALWAYS.items():
        setattr(options, name, value)
    options.report_dirs = {}
    # mypy's own parser reads the disk even for a buffer, and miscounts columns after an accent.
    options.native_parser &= options.python_version > sys.version_info[:2]
    if settings.strict_shapes:
        options.enable_error_code = [*options.enable_error_code, UNCHECKED.code]
    _add_plugin(options)
    _keep_redefinition_valid(options)
    _move_cache(options, f"{cache}-strict" if settings.strict_shapes else cache)
    # A library that mypy skips is Any, and then everything passes.
    library = options.per_module_options.setdefault(f"{LIBRARY}.*", {})
    library["follow_imports"] = "normal" if options.follow_imports == "normal" else "silent"
    return options


def require_library(build: Build, importers: Sequence[str]) -> None:
    """Refuse a build that lacks the library, which `ignore_missing_imports` would let pass."""
    for module in map(build.__getitem__, importers):
        if LIBRARY in module.missing and LIBRARY not in build:
            python = build.python
            where = f"among the packages of {python}" if python else "with no_site_packages set"
            raise SetupError(
                f"{os.path.basename(module.path)} imports {LIBRARY}, but mypy cannot find that "
                f"{where}, so no shape can be checked. Install it there, or add the folder that "
                "holds it to mypy_path"
            )


def _add_plugin(options: Options) -> None:
    if _PLUGIN not in (entry.partition(":")[0] for entry in options.plugins):
        options.plugins = [*options.plugins, _PLUGIN]
    options.config_file = options.config_file or os.devnull  # With none, mypy loads no plugin.


def _keep_redefinition_valid(options: Options) -> None:
    """mypy refuses `allow_redefinition` beside either of these, which the project chose."""
    if options.allow_redefinition_old or not options.local_partial_types:
        options.allow_redefinition = False
    for section in options.per_module_options.values():
        if section.get("allow_redefinition_old") or section.get("local_partial_types") is False:
            section.setdefault("allow_redefinition", False)


def _move_cache(options: Options, name: str) -> None:
    if options.cache_dir == os.devnull:
        return
    folder = os.path.abspath(os.path.join(options.cache_dir, "shapely-ad", name))
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError:
        folder = os.devnull
    options.cache_dir = folder if os.access(folder, os.W_OK) else os.devnull
