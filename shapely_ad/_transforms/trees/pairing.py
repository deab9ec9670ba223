"""Trees of one structure, side by side."""

from __future__ import annotations

from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import same_dtype
from shapely_ad._tensor.pattern import Pattern
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees.walking import Path, dotted, walk, walk_all


def paired(tree: object, other: object, op: str, names: tuple[str, str]) -> list[AnyTensor]:
    """The tensors of `other`, in the order of those at the same places in `tree`."""
    (ours, patterns), (theirs, other_patterns) = _by_path(tree), _by_path(other)
    for have, lack, (haver, lacker) in ((ours, theirs, names), (theirs, ours, names[::-1])):
        for path in have:
            if path not in lack:
                raise ShapeError(
                    f"{op}: there is a tensor {_at(path)} in {haver}, but none in {lacker}. "
                    "The two must have the same structure"
                )
    for path, pattern in patterns.items():
        if other_patterns.get(path, pattern) != pattern:
            raise ShapeError(
                f"{op}: the sparse matrices {_at(path[:-1])} in {names[0]} and {names[1]} store "
                "different elements. Make one from the other with with_values"
            )
    return [theirs[path] for path in ours]


def _by_path(tree: object) -> tuple[dict[Path, AnyTensor], dict[Path, Pattern]]:
    tensors, patterns = {}, {}
    for path, leaf in walk_all(tree):
        if isinstance(leaf, Tensor):
            tensors[path] = leaf
        elif isinstance(leaf, Pattern):
            patterns[path] = leaf
    return tensors, patterns


def matched(tree: object, other: object, op: str, names: tuple[str, str]) -> list[AnyTensor]:
    """As `paired`, for tensors that must also agree in dtype and shape."""
    partners = paired(tree, other, op, names)
    for (path, ours), theirs in zip(walk(tree), partners, strict=True):
        if ours._spec != theirs._spec:
            try:
                same_dtype(ours._spec.dtype, theirs._spec.dtype)
                fix = "They must have the same shape"
                same_shape(ours._spec.shape, theirs._spec.shape, *names, fix)
            except (ShapeError, DTypeError) as error:
                raise type(error)(f"{op}, {_at(path)}: {error}") from None
    return partners


def _at(path: Path) -> str:
    return f"at {dotted(path)}" if path else "at the root"
