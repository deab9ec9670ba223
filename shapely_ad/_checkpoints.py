"""Trees as tensors by dotted path, and those in safetensors files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TypeVar, overload

from shapely_ad._files import container
from shapely_ad._files.axis_names import MAX_NAMES, Names, labels_of
from shapely_ad._files.container import FilePath
from shapely_ad._files.shards import find_shards
from shapely_ad._ir.placement import beside
from shapely_ad._ir.tracers import concrete
from shapely_ad._shapes.dtypes import F32, FLOATS, HALVES, Float, show_dtype
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.habits import making_advice, type_name
from shapely_ad._shapes.matching import same_shape
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, named
from shapely_ad._transforms.attributes import cache_names
from shapely_ad._transforms.trees import dotted, walk, warn_of_hidden
from shapely_ad._transforms.trees.hidden import arrays_in, complaints
from shapely_ad._transforms.trees.statics import places
from shapely_ad._transforms.trees.walking import copied, is_tensor, with_data
from shapely_ad._warnings import warn
from shapely_ad.sparse._storing import spelled_out, with_patterns

_Tree = TypeVar("_Tree")
_KIND, _VERSION = "checkpoint", 1
_MAX_REPORTED = 10
_ROOT = "the tensor at the root"


def to_dict(tree: object) -> dict[str, AnyTensor]:
    """The tensors of a tree by dotted path, such as `blocks.0.up.weight`."""
    warn_of_hidden("to_dict", tree, "is left out")
    return copied(_by_path(tree))


def _by_path(tree: object) -> dict[str, AnyTensor]:
    tensors: dict[str, AnyTensor] = {}
    for path, x in walk(spelled_out(tree)):
        if dotted(path) in tensors:
            raise ValueError(
                f"two tensors of the tree have the path {dotted(path)}, so it is ambiguous. "
                "Rename a key that has a dot in it, or that reads the same as another"
            )
        tensors[dotted(path)] = x
    return tensors


def from_dict(tensors: Mapping[str, AnyTensor], *, like: _Tree) -> _Tree:
    """The tree `like`, with the tensors given for its dotted paths in place of its own.

    Each must have the dtype and shape of the one that it replaces, and takes its axis names.
    """
    need_tensors("from_dict", tensors)
    return filled("from_dict", tensors, like)


def need_tensors(op: str, tensors: object) -> None:
    if not isinstance(tensors, Mapping):
        raise TypeError(f"{op} takes a dict of tensors, not {type_name(tensors)}")
    for path, x in tensors.items():
        if not isinstance(x, Tensor):
            kind = type_name(x)
            raise TypeError(f"{op}: {path} is {kind}, not a tensor. {making_advice(kind)}")


def save(path: FilePath, tree: object) -> None:
    """Write a tree's tensors, with their axis names, to a safetensors file.

    The file is replaced in one step, so a crash leaves the old one whole. Static leaves are not
    saved: `load` takes them from `like`.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"save takes the path first, not {type_name(path)}: save(path, tree)")
    tensors, omissions = _by_path(tree), _omissions(tree)
    if not tensors:
        raise ValueError("; ".join([f"save: this {type_name(tree)} holds no tensors", *omissions]))
    arrays = {key: concrete(x._data, "save") for key, x in tensors.items()}
    axes = {key: labels for key, x in tensors.items() if any(labels := labels_of(x._spec.shape))}
    if len({label for labels in axes.values() for label in labels if label}) > MAX_NAMES:
        raise ValueError(f"save: the tree is over the limit of {MAX_NAMES:,} axis names")
    container.write(path, arrays, container.describe(_KIND, _VERSION, {"axes": axes}))
    # Only now, so that a team that makes warnings errors still has the rest of its work.
    for omission in omissions:
        warn(f"save: {omission}")


def _omissions(tree: object) -> list[str]:
    found = list(complaints(tree, "is not saved", is_tensor, is_model=True))
    if paths := arrays_in(tree):
        found.append(
            f"what is at {paths} is an array and not a tensor, so it is not saved. Convert it with "
            "sa.tensor, or a SciPy matrix with sa.sparse.from_scipy"
        )
    return found


@overload
def load(
    path: FilePath, *, like: None = None, dtype: type[Float] | None = None
) -> dict[str, AnyTensor]: ...
@overload
def load(path: FilePath, *, like: _Tree, dtype: type[Float] | None = None) -> _Tree: ...
def load(path: FilePath, *, like: object = None, dtype: type[Float] | None = None) -> object:
    """Read a safetensors file into a tree like `like`, or else into a dict by dotted path.

    `path` may also be a Hugging Face index of shards, or its folder. Floats of 8 and 16 bits widen
    to `F32`, unless `like` has their own dtype there, and integers other than int32 to `I64`. With
    `dtype`, every float is converted to that.
    """
    if dtype is not None and dtype not in FLOATS:
        raise DTypeError(f"load: dtype must be F16, BF16, F32 or F64, not {dtype!r}")
    shards, wanted, names = find_shards(path), _by_path(like), Names()
    tensors: dict[str, AnyTensor] = {}
    for file in shards.files:
        for key, x in _read(file, wanted, names, dtype).items():
            if shards.homes.get(key, file) != file:
                continue
            if key in tensors:
                raise ValueError(
                    f"{os.fspath(path)} has {key or _ROOT} in {file} and in another file, so they "
                    "are not shards of one checkpoint. Load one file"
                )
            tensors[key] = x
    for key, file in shards.homes.items():
        if key not in tensors:
            raise ValueError(f"{file} does not hold {key}, though the index says that it does")
    return tensors if like is None else filled(f"load of {os.fspath(path)}", tensors, like)


def _read(
    file: str, wanted: Mapping[str, AnyTensor], names: Names, dtype: type[Float] | None
) -> dict[str, AnyTensor]:
    arrays, _, fields = container.read(file, _KIND, _VERSION)
    axes, tensors = fields.get("axes", {}), {}
    if not isinstance(axes, dict):
        raise ValueError(f"{file} is damaged: its axis names are not listed by path")
    for key in list(arrays):
        array = arrays.pop(key)  # So that it is freed once it has been converted.
        preferred = wanted[key]._spec.shape if key in wanted else ()
        try:
            shape = names.labelled(array.shape, axes.get(key, [None] * array.ndim), preferred)
        except ValueError as error:
            raise ValueError(f"{file}, at {key}: {error}") from None
        tensors[key] = _as_asked(named(array, shape), wanted.get(key), dtype)
    return tensors


def _as_asked(x: AnyTensor, like: AnyTensor | None, dtype: type[Float] | None) -> AnyTensor:
    if dtype is not None and x.dtype in FLOATS:
        return x.astype(dtype)
    is_kept = x.dtype not in HALVES or (like is not None and like.dtype is x.dtype)
    return x if is_kept else x.astype(F32)


def filled(op: str, tensors: Mapping[str, AnyTensor], like: _Tree) -> _Tree:
    """All the faults are reported at once, since renaming weights takes several at a time."""
    warn_of_hidden(op, like, "keeps the value that it has in like")
    like = with_patterns(op, tensors, like)
    wanted = _by_path(like)
    missing = [f"{key or _ROOT} is missing" for key in wanted if key not in tensors]
    unwanted = _less_caches(op, [key for key in tensors if key not in wanted], like)
    extra = [f"{key or _ROOT} is extra: the tree has none there" for key in unwanted]
    misshapen, mistyped = [], []
    for key, old in wanted.items():
        new, place = tensors.get(key, old), key or _ROOT
        try:
            fix = "They must have the same shape"
            same_shape(new._spec.shape, old._spec.shape, "it", "the tree", fix)
        except ShapeError as error:
            misshapen.append(f"{place} is {new._title()}, not {old._title()}: {error}")
        if new.dtype is not old.dtype:
            mistyped.append(
                f"{place} is {show_dtype(new.dtype)}, but the tree has {show_dtype(old.dtype)}. "
                "Convert one with astype"
            )
    if faults := [line for group in (missing, extra, misshapen, mistyped) for line in _few(group)]:
        kind = ShapeError if missing or extra or misshapen else DTypeError
        raise kind("\n  ".join([f"{op}: the tensors do not fit the tree.", *faults]))
    result: _Tree = with_data(
        like, [beside(tensors[dotted(path)]._data, x._data) for path, x in walk(like)]
    )
    return result


def _less_caches(op: str, keys: list[str], like: object) -> list[str]:
    """Earlier releases saved what a cached property had stored, and their files still open."""
    caches = tuple(
        dotted((*path, name, ""))
        for path, node, is_static in (places(like) if keys else ())
        for name in cache_names(type(node))
        if not is_static
    )
    if cached := [key for key in keys if f"{key}.".startswith(caches)]:
        warn(f"{op}: {cached[0]} is not loaded, since it is a cached property of the tree")
    return [key for key in keys if key not in cached]


def _few(faults: list[str]) -> list[str]:
    rest = len(faults) - _MAX_REPORTED
    return [*faults[:_MAX_REPORTED], f"and {rest} more like these"] if rest > 0 else faults
