"""Attributes that look like parameters and are not, or are and should not be."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any

from shapely_ad._transforms.attributes import class_attributes, per_class
from shapely_ad._transforms.module import late_fields
from shapely_ad._transforms.trees.containers import children, is_tree_of_tensors
from shapely_ad._transforms.trees.walking import Path, dotted, is_parameter, leaves

_SETTERS = frozenset(("setattr", "__setattr__"))


def odd_fields(path: Path, node: Any, effect: str) -> Iterator[str]:
    """What to tell the author of this container. `effect` is what befalls a tensor left out."""
    cls = type(node)
    late, stored, in_class = late_fields(node), _stored_by_properties(cls), _in_class_body(cls)
    if not (late or stored or in_class):
        return
    fields = children(node) or {}
    for name in dict.fromkeys((*late, *stored)):
        if is_tree_of_tensors(fields.get(name)):
            yield (
                f"{dotted((*path, name))} was put into its {cls.__name__} after __init__, and "
                "counts as a parameter of its own. If it is computed from others, use "
                "functools.cached_property. If not, set it in __init__"
            )
    for name in in_class:
        if name not in fields:
            yield (
                f"what is at {dotted((*path, name))} {effect}, since it belongs to the class "
                f"{cls.__name__}. Set it in __init__, or name it in capitals if it is a constant"
            )


@per_class
def _in_class_body(cls: type) -> list[str]:
    return [
        name
        for name, value in class_attributes(cls).items()
        if not name.isupper()
        and is_tree_of_tensors(value)
        and any(map(is_parameter, leaves(value)))
    ]


@per_class
def _stored_by_properties(cls: type) -> list[str]:
    """The attributes that reading a property sets: caches that were written by hand."""
    getters = [value.fget for value in class_attributes(cls).values() if type(value) is property]
    codes = [getattr(getter, "__code__", None) for getter in getters]
    return [name for code in codes if code for name in _stored_by(code)]


def _stored_by(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"]
    if _SETTERS.intersection(code.co_names):
        names += [constant for constant in code.co_consts if isinstance(constant, str)]
    return names
