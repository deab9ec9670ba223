"""Importing the shape rules without the rest of the library, which would bring NumPy with it."""

from __future__ import annotations

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

from mypy_plugin._types.names import LIBRARY


def defer_library() -> None:
    """Put the package in place with its `__init__` still to run, at the first use of a name."""
    spec = None if LIBRARY in sys.modules else find_spec(LIBRARY)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[LIBRARY] = module_from_spec(spec)

    def load(name: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = load
