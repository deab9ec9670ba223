"""The rule for `sa.rearrange`, whose patterns are in einops' notation."""

from __future__ import annotations

import re
from typing import NamedTuple

from shapely_ad._shapes.arguments import as_size, find_axis
from shapely_ad._shapes.dims import ANY, Dim, Shape, element_count
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.matching import same_dim
from shapely_ad._shapes.registry import Keywords, rule
from shapely_ad._shapes.rules.reshaping import reshape
from shapely_ad._shapes.values import UNDECIDED, UNKNOWN_STR, Spec, pack_position
from shapely_ad._shapes.wording import counted, kind_of, listed, show

_REST = "..."
_TOKEN = re.compile(r"\.\.\.|\w+|\S")
_EXAMPLE = '"b t (h k) -> b h t k"'

# One axis of a pattern, by the names that it merges. A bare `...` stands for any number of axes.
_Group = tuple[str, ...] | str


class Rearrangement(NamedTuple):
    """Reshape to `split`, permute by `order`, and reshape to `result`."""

    split: Shape
    order: tuple[int, ...]
    result: Shape


@rule("rearrange")
def rearrange(tensor: Spec, pattern: object, sizes: Keywords) -> Spec:
    if pattern in (ANY, UNDECIDED, UNKNOWN_STR):
        raise Undecidable("the pattern is not a literal")
    if not isinstance(pattern, str):
        raise TypeError(f"the pattern must be a str such as {_EXAMPLE}, not {kind_of(pattern)}")
    return Spec(tensor.dtype, rearrangement(tensor, pattern, sizes).result)


def rearrangement(x: Spec, pattern: str, sizes: Keywords) -> Rearrangement:
    left, right = _parsed(pattern)
    given = _given(sizes, _names(left))
    dims: dict[str, Shape] = {}
    for group, covered in zip(left, _covered(x.shape, left), strict=True):
        if isinstance(group, str):
            dims[group] = covered
        else:
            parts = _split(Spec(x.dtype, covered), group, given)
            dims |= {name: (dim,) for name, dim in zip(group, parts, strict=True)}

    result: list[Dim] = []
    for group in right:
        parts = tuple(dim for name in _names([group]) for dim in dims[name])
        result += parts if isinstance(group, str) else [element_count(parts)]
    axes = [name for name in dims for _ in dims[name]]
    order = (at for name in _names(right) for at, owner in enumerate(axes) if owner == name)
    return Rearrangement(sum(dims.values(), ()), tuple(order), tuple(result))


def _parsed(pattern: str) -> tuple[list[_Group], list[_Group]]:
    if pattern.count("->") != 1:
        raise ShapeError(f"the pattern needs one ->, as in {_EXAMPLE}")
    left, right = map(_groups, pattern.split("->"))
    before, after = _names(left), _names(right)
    for name in before + after:
        if before.count(name) > 1 or after.count(name) > 1:
            raise ShapeError(f"{name} stands twice on one side of the pattern. Rename one")
        if (name in before) != (name in after):
            raise ShapeError(
                f"{name} stands on one side of the pattern only, but rearrange keeps every "
                "element once. To drop or add an axis, use sum or broadcast_to"
            )
    if _REST in before and _REST not in left:
        raise ShapeError("on the left of the pattern, ... cannot stand in parentheses")
    return left, right


def _groups(side: str) -> list[_Group]:
    groups: list[_Group] = []
    inside: list[str] | None = None
    for token in _TOKEN.findall(side):
        if token == "(" and inside is None:
            inside = []
        elif token == ")" and inside is not None:
            groups.append(tuple(inside))
            inside = None
        elif token not in ("1", _REST) and not token.isidentifier():
            raise ShapeError(
                f"the pattern cannot have {token!r} there. It holds names, 1, ... and one level "
                "of parentheses. Give a size by keyword, as in h=8"
            )
        elif inside is not None:
            inside += [] if token == "1" else [token]
        else:
            groups.append(token if token == _REST else () if token == "1" else (token,))
    if inside is not None:
        raise ShapeError("the pattern has a ( that is not closed")
    return groups


def _names(groups: list[_Group]) -> list[str]:
    return [name for group in groups for name in ([group] if isinstance(group, str) else group)]


def _given(sizes: Keywords, names: list[str]) -> dict[str, Dim]:
    given = {}
    for name, size in sizes:
        if name is None:
            raise Undecidable("it is not known which sizes are given")
        if name not in names:
            raise ShapeError(f"a size is given for {name}, which is not in the pattern")
        given[name] = as_size(size, name)
    return given


def _covered(shape: Shape, left: list[_Group]) -> list[Shape]:
    """The dims that each group of the left side stands for."""
    head = left.index(_REST) if _REST in left else len(left)
    tail = max(len(left) - head - 1, 0)
    if pack_position(shape) is None:
        if len(shape) < head + tail or (_REST not in left and len(shape) > head):
            raise ShapeError(
                f"the left of the pattern has {counted(head + tail, 'axis', 'axes')}, but the "
                f"tensor has {len(shape)}. Name each axis, or write ... for the others"
            )
    elif _REST not in left:
        raise Undecidable("the tensor must have the axes on the left of the pattern")
    for place in ([head - 1] if head else []) + ([-tail] if tail else []):
        find_axis(shape, place)
    end = len(shape) - tail
    rest = [shape[head:end]] if _REST in left else []
    return [*((dim,) for dim in shape[:head]), *rest, *((dim,) for dim in shape[end:])]


def _split(axis: Spec, group: tuple[str, ...], given: dict[str, Dim]) -> Shape:
    missing = [name for name in group if name not in given]
    if len(missing) > 1:
        raise ShapeError(
            f"the sizes of {listed(missing)} are not known. Give all but one, as in {missing[0]}=8"
        )
    if len(group) == 1:
        (name,), (dim,) = group, axis.shape
        fix = "Check the pattern, or leave that size out"
        return (dim if missing else same_dim(dim, given[name], "the axis", name, fix),)
    try:
        return reshape(axis, (tuple(given.get(name, -1) for name in group),)).shape
    except ShapeError:
        sizes = ", ".join(f"{name}={show(given[name])}" for name in group if name in given)
        raise ShapeError(
            f"an axis of {show(axis.shape[0])} does not split into ({' '.join(group)})"
            f"{sizes and ' with '}{sizes}. Check the sizes, and the order of the axes"
        ) from None
