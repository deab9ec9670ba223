"""Ops that are made of others, but are recorded whole so that an engine may take them so."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.parameters import Kind
from shapely_ad._ir.primitive import Check, Primitive, never_raises
from shapely_ad._ir.values import Derivative, Sizes, Value


def composite(
    decompose: Callable[..., Value],
    *,
    accepts: Callable[..., bool],
    shape: Callable[..., Sizes] = lambda x, *_, **params: x.shape,
    check: Check = never_raises,
    batch: Callable[..., Value] | None = None,
    parameters: Mapping[str, Kind] | None = None,
    jvp: Callable[..., Derivative] | None = None,
    **facts: Any,
) -> Primitive:
    """A primitive with the name of `decompose` and the dtype of its first operand, a float."""
    return Primitive(
        decompose.__name__.lstrip("_"),
        accepts=lambda x, *others, **params: is_float(x) and accepts(x, *others, **params),
        infer=lambda x, *others, **params: (shape(x, *others, **params), x.dtype),
        decompose=decompose,
        check=check,
        jvp=jvp,
        batch=batch,
        parameters=parameters or {},
        **facts,
    )
