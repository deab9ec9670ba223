"""Arrays and a description in a safetensors file. The library is loaded on first use.

The description is a JSON object that starts with `format` and `version`. It is a single entry of
the metadata, as the library writes several in random order and a file should be reproducible.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shapely_ad._files.atomic import replacing
from shapely_ad._files.float8 import FLOAT8
from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.values import Array, NumpyDType
from shapely_ad._ops.elementwise import converted
from shapely_ad._shapes.dtypes import TRAITS, Bool
from shapely_ad._shapes.errors import DTypeError

FilePath: TypeAlias = str | os.PathLike[str]

MAX_HEADER_BYTES = 1 << 25
_METADATA, _ENTRY = "__metadata__", "shapely_ad"
_KEPT = {t.file_code: t.dtype for t in TRAITS if t.category is not Bool}
_WIDENED_INTEGERS = {"I8": "i1", "I16": "<i2", "U8": "u1", "U16": "<u2", "U32": "<u4", "U64": "<u8"}


class Contents(NamedTuple):
    """What a file holds. One that another library wrote has an empty description and no fields."""

    arrays: dict[str, Array]
    description: str
    fields: dict[str, Any]


def describe(kind: str, version: int, fields: Mapping[str, object]) -> str:
    document = {"format": kind, "version": version, **fields}
    return json.dumps(document, separators=(",", ":"), default=np.generic.item)


def write(path: FilePath, arrays: Mapping[str, Array], description: str) -> None:
    import safetensors.numpy

    if _METADATA in arrays:
        raise ValueError(f"safetensors reserves the name {_METADATA}, so no tensor may have it")
    # The library copies `nbytes` from an array's address, whatever its strides are.
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with replacing(path) as draft:
        try:
            safetensors.numpy.save_file(dense, draft, {_ENTRY: description})
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {os.fspath(path)}: {error}") from None
        with draft.open("rb") as file:
            _limit_header(os.fspath(path), _header_size(file.read(8)))


def read(path: FilePath, kind: str, version: int) -> Contents:
    """The contents of a file that is of this kind, or that another library wrote."""
    import safetensors

    name = os.fspath(path)
    data = _bytes_of(name)
    try:
        # Unlike the library's NumPy loader, this gives bfloat16 too.
        entries = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise _unreadable(name, str(error)[:200]) from None
    metadata = json.loads(data[8 : 8 + _header_size(data)]).get(_METADATA) or {}
    del data
    fields = _fields(name, metadata[_ENTRY], kind, version) if _ENTRY in metadata else {}
    arrays = {}
    for key in sorted(entries):
        try:
            arrays[key] = _array(entries.pop(key))
        except (DTypeError, OverflowError, ValueError) as error:
            raise type(error)(f"{name}, at {key}: {error}") from None
    return Contents(arrays, metadata.get(_ENTRY, ""), fields)


def _bytes_of(name: str) -> bytes:
    """Read once and not mapped, so that what later happens to the file changes no tensor."""
    with open(name, "rb", buffering=0) as file:
        start, size = file.read(8), os.fstat(file.fileno()).st_size
        if not 8 < 8 + _header_size(start) <= size:
            from shapely_ad._files.lookalikes import advice  # It loads zipfile.

            if hint := advice(name, start):
                raise ValueError(f"{name} is not a safetensors file. {hint}")
            raise _unreadable(name, "It has no complete header")
        _limit_header(name, _header_size(start))
        file.seek(0)
        return file.readall()


def _header_size(start: bytes) -> int:
    return int.from_bytes(start[:8], "little")


def _limit_header(name: str, size: int) -> None:
    if size > MAX_HEADER_BYTES:
        raise ValueError(
            f"{name} has a header of {size:,} bytes, over the limit of {MAX_HEADER_BYTES:,}"
        )


def _unreadable(name: str, reason: str) -> ValueError:
    return ValueError(f"{name} is truncated, damaged, or not a safetensors file. {reason}")


def _fields(name: str, description: str, kind: str, version: int) -> dict[str, Any]:
    try:
        document = json.loads(description)
    except RecursionError:
        raise ValueError(f"{name} has a description that is nested past the limit") from None
    except ValueError:
        document = None
    match document:
        case {"format": str(other)} if other != kind:
            raise ValueError(
                f"{name} holds a {other[:50]}, not a {kind}. "
                "sa.load reads checkpoints, and sa.Graph.load reads graphs"
            )
        case {"format": str(), "version": int(found)} if found > version:
            raise ValueError(
                f"{name} has version {found} of the {kind} format, but this release of "
                f"shapely_ad reads up to version {version}. Upgrade shapely-ad"
            )
        case {"format": str(), "version": int(found)} if found > 0:
            return dict(document)
    raise ValueError(f"{name} is damaged: its description does not give a format and a version")


def _in_native_order(raw: bytes, dtype: NumpyDType) -> Array:
    bits = f"u{dtype.itemsize}"
    return np.frombuffer(raw, f"<{bits}").astype(bits, copy=False).view(dtype)


def _array(entry: dict[str, Any]) -> Array:
    code, raw = entry["dtype"], entry["data"]
    flat: Array
    if code in _KEPT:
        flat = _in_native_order(raw, NUMPY_DTYPES[_KEPT[code]])
    elif code in _WIDENED_INTEGERS:
        flat = np.asarray(
            converted(np.frombuffer(raw, _WIDENED_INTEGERS[code]), np.dtype(np.int64))
        )
    elif code in FLOAT8:
        flat = FLOAT8[code][np.frombuffer(raw, np.uint8)]
    elif code == "BOOL":
        flat = np.frombuffer(raw, np.uint8) != 0
    else:
        raise DTypeError(f"no tensor can hold {code}. Convert it to float32 before saving")
    return flat.reshape(entry["shape"])
