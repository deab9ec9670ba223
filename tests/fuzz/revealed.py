"""Whether a running value has the type that mypy revealed, worked out with plain integers."""

import ast
import functools
import math
import operator
import re

import numpy as np

import shapely_ad as sa

from . import prelude

_FORMS = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.floordiv}
_VARIABLES = {
    name: name.lower() for name in ("A", "B", "C", "M", "N", "Batch", "Time", "Wide", "Deep")
}
_SIZES = {*_FORMS, *_VARIABLES, "ExactDiv", "Count", "Literal"}


class _Impossible(Exception):
    """No number is of this type."""


def shorten(revealed):
    """`Revealed type is "pkg.Tensor[pkg.F32, A`-1]"` as `Tensor[F32, A]`."""
    return re.sub(r"\b(?:\w+\.)+(?=\w)|`-?\d+|\?", "", revealed.partition('"')[2][:-1])


def has_type(value, text, settings):
    """`settings` are the running function's variables, among them the value of each dim."""
    return text.startswith("def ") or _fits(value, _parse(text), settings)


@functools.lru_cache(maxsize=4096)
def _parse(text):
    # Signatures and records are no Python expressions. Programs reveal what is taken from them.
    is_opaque = re.search(r"def [(\[]|TypedDict\(|fallback=", text)
    return ast.parse("Any" if is_opaque else text, mode="eval").body


def _parts(node):
    """The name of a type, and its arguments."""
    if isinstance(node, ast.Subscript):
        arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return node.value.id, arguments
    return getattr(node, "id", None), []


def _fits(value, node, settings):
    if isinstance(node, ast.BinOp):
        return _fits(value, node.left, settings) or _fits(value, node.right, settings)
    name, arguments = _parts(node)
    if name == "Tensor":
        return (
            isinstance(value, sa.Tensor)
            and value.shape == value._data.shape
            and _dtype_fits(value, arguments[0], settings)
            and _items_fit(value.shape, arguments[1:], settings)
        )
    if name == "CSR":
        return (
            isinstance(value, sa.sparse.CSR)
            and value.shape == value._pattern.shape
            and _dtype_fits(value.values, arguments[0], settings)
            and _items_fit(value.shape, arguments[1:], settings)
        )
    if name == "ndarray":
        unnamed = settings | {"<array>": True}  # An array's sizes are plain ints.
        return isinstance(value, np.ndarray) and _fits(value.shape, arguments[0], unnamed)
    if name in ("list", "dict"):
        items = value.values() if isinstance(value, dict) else value
        return type(value).__name__ == name and all(
            _fits(x, arguments[-1], settings) for x in items
        )
    if name == "tuple":
        if arguments and getattr(arguments[-1], "value", None) is ...:
            return all(_fits(item, arguments[0], settings) for item in value)
        return _items_fit(value, arguments, settings)
    is_named = name in ("Batch", "Time") and "<array>" not in settings
    if is_named and type(value) is not getattr(prelude, name):
        return False
    try:
        return name != "Never" and (name not in _SIZES or _size(node, settings) in (value, None))
    except _Impossible:
        return False


def _items_fit(values, nodes, settings):
    stars = [i for i, node in enumerate(nodes) if isinstance(node, ast.Starred)]
    if stars:
        (star,) = stars
        end = len(values) - (len(nodes) - star - 1)
        middle, pack = tuple(values[star:end]), nodes[star].value
        is_variable = _parts(pack)[0] == "S"
        if end < star or not (
            middle == settings["s"] if is_variable else _fits(middle, pack, settings)
        ):
            return False
        values, nodes = [*values[:star], *values[end:]], nodes[:star] + nodes[star + 1 :]
    pairs = zip(values, nodes, strict=False)
    return len(values) == len(nodes) and all(_fits(*pair, settings) for pair in pairs)


def _dtype_fits(x, node, settings):
    if isinstance(node, ast.BinOp):
        return _dtype_fits(x, node.left, settings) or _dtype_fits(x, node.right, settings)
    name, arguments = _parts(node)
    if name == "Index":
        return x.dtype is sa.I64 and _in_range(x, _size(arguments[0], settings))
    wanted = settings["real"] if name == "Real" else getattr(sa, name, object)
    return issubclass(x.dtype, wanted)


def _in_range(index, size):
    try:
        values = index.numpy()
    except sa.TracerError:
        return True
    return size is None or bool(((values >= 0) & (values < size)).all())


def _size(node, settings):
    """The number that a dim stands for, or None if it may be any."""
    name, arguments = _parts(node)
    if name == "Literal":
        return ast.literal_eval(arguments[0])
    if name == "Count":
        return math.prod(settings["s"])
    if name in _VARIABLES:
        return int(settings[_VARIABLES[name]])
    if name not in _SIZES:
        return None
    a, b = (_size(argument, settings) for argument in arguments)
    if name.endswith("Div") and (b == 0 or (name == "ExactDiv" and a % b)):
        raise _Impossible
    return _FORMS[name.removeprefix("Exact")](a, b)
