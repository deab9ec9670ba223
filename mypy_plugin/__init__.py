"""The mypy plugin that proves shapely_ad's shapes. Enable it with `plugins = ["mypy_plugin"]`.

It reads types alone, and never imports or runs the code that it checks.
"""

from __future__ import annotations

from mypy.plugin import Plugin

__all__ = ["plugin"]


def plugin(version: str) -> type[Plugin]:
    """The entry point, which mypy calls with its own version."""
    if int(version.partition(".")[0]) < 2:
        raise SystemExit(
            f"shapely_ad's plugin needs mypy 2.0 or later, but this is mypy {version}. "
            "Upgrade it with: pip install --upgrade mypy"
        )
    from mypy_plugin._plugin import ShapePlugin

    return ShapePlugin
