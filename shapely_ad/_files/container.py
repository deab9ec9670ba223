"""Arrays and text in a safetensors file. The library is loaded when a file is first used."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from shapely_ad._core.primitive import Array
from shapely_ad._files.atomic import replacing
from shapely_ad._primitives.elementwise import converted
from shapely_ad._shapes.arguments import within_rank_limit
from shapely_ad._shapes.errors import DTypeError

FilePath: TypeAlias = str | os.PathLike[str]

_METADATA = "__metadata__"
_FORMAT, _VERSION = "shapely_ad.format", "shapely_ad.version"
_KEPT = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8"}
_WIDENED_INTEGERS = {"I8": "i1", "I16": "<i2", "U8": "u1", "U16": "<u2", "U32": "<u4", "U64": "<u8"}


def write(
    path: FilePath, kind: str, version: int, arrays: Mapping[str, Array], text: Mapping[str, str]
) -> None:
    import safetensors.numpy

    if _METADATA in arrays:
        raise ValueError(f"safetensors reserves the name {_METADATA}, so no tensor may have it")
    # The library copies `nbytes` from an array's address, whatever its strides are.
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with replacing(path) as draft:
        try:
            safetensors.numpy.save_file(
                dense, draft, {_FORMAT: kind, _VERSION: str(version), **text}
            )
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {os.fspath(path)}: {error}") from None


def read(path: FilePath, kind: str, version: int) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and text of a file that is of this kind, or that another library wrote."""
    import safetensors

    # Read once and not mapped, so that what later happens to the file changes no tensor.
    data, name = Path(path).read_bytes(), os.fspath(path)
    header_end = 8 + int.from_bytes(data[:8], "little")
    try:
        # Unlike the library's NumPy loader, this gives bfloat16 too.
        entries = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{name} is truncated, damaged, or not a safetensors file ({error})"
        ) from None
    text: dict[str, str] = json.loads(data[8:header_end]).get(_METADATA) or {}
    del data
    if text.get(_FORMAT, kind) != kind:
        raise ValueError(
            f"{name} holds a {text[_FORMAT]}, not a {kind}. "
            "sa.load reads checkpoints, and sa.Graph.load reads graphs"
        )
    if _FORMAT in text and text.get(_VERSION) != str(version):
        raise ValueError(
            f"{name} has version {text.get(_VERSION)} of the {kind} format, but this release of "
            f"shapely_ad reads version {version}. Upgrade shapely-ad"
        )
    arrays = {}
    for key in sorted(entries):
        try:
            arrays[key] = _array(entries.pop(key))
        except (DTypeError, OverflowError, ValueError) as error:
            raise type(error)(f"{name}, at {key}: {error}") from None
    return arrays, text


def _array(entry: dict[str, Any]) -> Array:
    code, raw = entry["dtype"], entry["data"]
    flat: Array
    if code in _KEPT:
        flat = np.frombuffer(raw, _KEPT[code]).astype(_KEPT[code][1:], copy=False)
    elif code in _WIDENED_INTEGERS:
        flat = converted(np.frombuffer(raw, _WIDENED_INTEGERS[code]), np.dtype(np.int64))
    elif code == "F16":
        flat = converted(np.frombuffer(raw, "<f2"), np.dtype(np.float32))
    elif code == "BF16":  # It is the upper half of a float32.
        flat = (np.frombuffer(raw, "<u2").astype(np.uint32) << 16).view(np.float32)
    elif code == "BOOL":
        flat = np.frombuffer(raw, np.uint8) != 0
    else:
        raise DTypeError(f"no tensor can hold {code}. Convert it to float32 before saving")
    shape = tuple(entry["shape"])
    within_rank_limit(shape)
    return flat.reshape(shape)
