"""Calling a model under `torch.compile`, whose first stage, Dynamo, cannot read our Python.

It reads only this file and the module's `forward`. The next stage runs the model for its ops.
"""

# mypy: allow-untyped-decorators

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import itertools
import pkgutil
from types import SimpleNamespace
from typing import Any

import torch

import shapely_ad
from shapely_ad._bridges.blueprint import BLUEPRINTS, Blueprint
from shapely_ad._ir.errors import TracerError

_CONSTANTS = bool, int, float, str, type(None)
# Dynamo would keep the first state that it saw of a list or a dict.
_CLASSES = SimpleNamespace()
# For each traced call: whether it ran without values, and the layout of its result.
_OUTCOMES: dict[int, tuple[bool, Any]] = {}
_NEEDS_VALUES = False, None
_site_numbers = itertools.count()


def _hide_the_library() -> None:
    """Dynamo then breaks its graph at our ops. Else it tries to read them, slowly and noisily."""
    hidden = [x.name for x in pkgutil.iter_modules(shapely_ad.__path__) if x.name != "_bridges"]
    with contextlib.suppress(ImportError, AttributeError):  # PyTorch does not document this.
        for name in (*hidden, "_bridges.blueprint", "_bridges.loading", "_bridges.placing"):
            importlib.import_module("torch._dynamo.trace_rules").add(f"shapely_ad.{name}")


_hide_the_library()


def _fields(node: Any) -> dict[Any, Any] | None:
    if type(node) is dict:
        return node
    if type(node) in (list, tuple) or (isinstance(node, tuple) and hasattr(node, "_fields")):
        return dict(enumerate(node))
    if hasattr(type(node), "__dataclass_fields__"):
        return {x.name: getattr(node, x.name) for x in dataclasses.fields(node) if x.init}
    return None


def _is_packable(tree: Any) -> bool:
    if isinstance(tree, torch.Tensor) or type(tree) in _CONSTANTS:
        return True
    fields = _fields(tree)
    return fields is not None and all([_is_packable(x) for x in fields.values()])  # noqa: C419


@torch.compiler.assume_constant_result
def _label_of(cls: type) -> str:
    setattr(_CLASSES, label := f"class_{id(cls)}", cls)
    return label


def _packed(tree: Any) -> tuple[Any, Any]:
    """A step of a graph takes and gives only sequences. Also gives the layout that they lack."""
    fields = _fields(tree)
    if fields is None:
        return tree, None
    pairs = [_packed(x) for x in fields.values()]
    layout = _label_of(type(tree)), tuple(fields), tuple([inner for _, inner in pairs])
    return tuple([item for item, _ in pairs]), layout


def _unpacked(items: Any, layout: Any) -> Any:
    if layout is None:
        return items
    label, keys, layouts = layout
    cls = getattr(_CLASSES, label)
    values = [_unpacked(items[at], layouts[at]) for at in range(len(keys))]
    if cls in (list, tuple):
        return cls(values)
    if issubclass(cls, tuple):
        return cls(*values)
    fields = {key: values[at] for at, key in enumerate(keys)}
    return fields if cls is dict else cls(**fields)


@torch.compiler.assume_constant_result
def _new_site() -> int:
    return next(_site_numbers)


@torch.compiler.assume_constant_result
def _outcome(site: int) -> Any:
    return _OUTCOMES[site]


@torch.compiler.allow_in_graph
def _call_whole(site: int, name: str, arrays: Any, training: bool, items: Any, layout: Any) -> Any:
    """Dynamo runs this for its shapes, which settles the site's outcome."""
    if _OUTCOMES.get(site) != _NEEDS_VALUES:
        try:
            out, layout = _packed(
                BLUEPRINTS[name].call(arrays, training, *_unpacked(items, layout))
            )
        except (TracerError, NotImplementedError):
            if site in _OUTCOMES:
                raise
        else:
            _OUTCOMES[site] = True, layout
            return out
    _OUTCOMES[site] = _NEEDS_VALUES
    return torch.empty(0)


_call_unread = torch.compiler.disable(Blueprint.call)


def call(blueprint: Blueprint, arrays: Any, training: bool, args: Any, kwargs: Any) -> Any:
    """What cannot be one step of the graph breaks it, and runs eagerly."""
    if torch.compiler.is_dynamo_compiling() and _is_packable((args, kwargs)):
        site = _new_site()
        out = _call_whole(site, blueprint.name, arrays, training, *_packed((args, kwargs)))
        is_traced, layout = _outcome(site)
        if is_traced:
            return _unpacked(out, layout)
    return _call_unread(blueprint, arrays, training, args, kwargs)
