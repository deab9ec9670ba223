"""Rules for products that sum over shared axes."""

from __future__ import annotations

import string
from collections import Counter

from shapely_ad._shapes.arguments import as_items, find_axis, within_rank_limit
from shapely_ad._shapes.dims import ANY, Dim, Pack, Shape
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.matching import broadcast, has_unknown_rank, same_dim
from shapely_ad._shapes.promotion import need_number, operands, same_dtype
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.values import UNDECIDED, UNKNOWN_STR, Spec, pack_position
from shapely_ad._shapes.wording import counted, kind_of, show, show_shape

# What "..." is in a parsed subscript.
BATCH = "*"


@rule("Tensor.__matmul__", label="matmul (@)")
def matmul(x: Spec, other: Spec) -> Spec:
    dtype = need_number(same_dtype(x.dtype, other.dtype))
    a, b = x.shape, other.shape
    if not a or not b:
        raise ShapeError("a scalar has no axis to sum over. To scale a tensor, use *")
    row_axis = -1 if len(b) == 1 and pack_position(b) is None else -2
    inner, rows = a[find_axis(a, -1)], b[find_axis(b, row_axis)]
    if show(inner) == show(b[-1]):
        fix = "Transpose the right with .mT"
    elif len(a) > 1 and show(a[-2]) == show(rows):
        fix = "Transpose the left with .mT"
    else:
        fix = "The product sums over these two: make them the same size"
    if show(b[-1]) == show(a[-2:][0]):
        fix += ", or swap the operands"
    same_dim(inner, rows, "axis -1 of the left", f"axis {row_axis} of the right", fix)
    if len(b) <= 2:
        return Spec(dtype, a[:-1] + b[1:])
    if len(a) == 1:
        return Spec(dtype, b[:-2] + b[-1:])
    find_axis(a, -2)
    stacks = broadcast([type(t)(dtype, (*t.shape[:-2], 1, 1)) for t in (x, other)])
    return Spec(dtype, (*stacks[:-2], a[-2], b[-1]))


@rule("outer")
def outer(a: Spec, b: Spec) -> Spec:
    return Spec(need_number(same_dtype(a.dtype, b.dtype)), within_rank_limit(a.shape + b.shape))


def parse_einsum(spec: str, count: int) -> tuple[list[str], str]:
    """The subscripts of each operand and of the result, with `BATCH` for an ellipsis."""
    left, arrow, output = spec.replace(" ", "").partition("->")
    inputs = [_letters(part, spec) for part in left.split(",")]
    if len(inputs) != count:
        raise ShapeError(
            f"{spec!r} describes {counted(len(inputs), 'tensor', 'tensors')}, "
            f"but the call gives {count}"
        )
    uses = Counter("".join(inputs))
    if not arrow:
        once = sorted(letter for letter, times in uses.items() if times == 1 and letter != BATCH)
        return inputs, BATCH * (BATCH in uses) + "".join(once)
    output = _letters(output, spec)
    for letter in output.replace(BATCH, ""):
        if letter not in uses:
            raise ShapeError(f"the result of {spec!r} has {letter!r}, which no operand has")
        if output.count(letter) > 1:
            raise ShapeError(f"the result of {spec!r} has {letter!r} twice")
    return inputs, output


def label_axes(subscript: str, shape: Shape) -> tuple[list[tuple[str, Dim]], Shape]:
    """The letter of each axis, and the axes that the ellipsis stands for."""
    before, ellipsis, after = subscript.partition(BATCH)
    end = len(shape) - len(after)
    fits = len(before) <= end if ellipsis else len(before) == end
    lettered = shape[: len(before)] + shape[end:]
    if has_unknown_rank(shape) or (ellipsis and any(isinstance(d, Pack) for d in lettered)):
        raise Undecidable(f"the axes of {show_shape(shape)} are not known")
    if not fits or pack_position(lettered) is not None:
        raise ShapeError(
            f"{subscript.replace(BATCH, '...')!r} does not fit {show_shape(shape)}. "
            "Give one letter for each axis"
        )
    return list(zip(before + after, lettered, strict=True)), shape[len(before) : end]


@rule("einsum")
def einsum(spec: object, tensors: tuple[object, ...]) -> Spec:
    specs = [as_tensor(value, "each operand") for value in as_items(tensors, "the operands")]
    if spec in (ANY, UNDECIDED, UNKNOWN_STR):
        raise Undecidable("the subscripts are not a literal")
    if not isinstance(spec, str):
        raise TypeError(f"the subscripts come first, as a str, not as {kind_of(spec)}")
    inputs, output = parse_einsum(spec, len(specs))
    dtype = need_number(operands(specs)[0])
    sizes: dict[str, tuple[Dim, int]] = {}
    stacks = []
    for number, (subscript, operand) in enumerate(zip(inputs, specs, strict=True)):
        lettered, stack = label_axes(subscript, operand.shape)
        stacks.append(Spec(dtype, stack))
        for letter, dim in lettered:
            if letter in sizes:
                size, first = sizes[letter]
                here, there = f"{letter!r} in tensor {number}", f"in tensor {first} it"
                fix = "A letter is one size throughout: check the order of the letters"
                sizes[letter] = same_dim(dim, size, here, there, fix), first
            else:
                sizes[letter] = dim, number
    stack = broadcast(stacks)
    if stack and BATCH not in output:
        raise ShapeError(f"the result of {spec!r} needs ... to hold the axes {show_shape(stack)}")
    parts = (stack if letter == BATCH else (sizes[letter][0],) for letter in output)
    return Spec(dtype, within_rank_limit(tuple(dim for part in parts for dim in part)))


def _letters(part: str, spec: str) -> str:
    before, ellipsis, after = part.partition("...")
    for character in before + after:
        if character not in string.ascii_letters:
            raise ShapeError(
                f"{spec!r} has a stray {character!r}. Write letters, with at most one ... for "
                "each tensor, as in 'bij,bjk->bik'"
            )
    return before + BATCH * bool(ellipsis) + after
