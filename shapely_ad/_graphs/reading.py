"""From a file to a graph, trusting nothing in it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shapely_ad._core.primitive import Array, Value
from shapely_ad._core.recording import Program, Slot, Step
from shapely_ad._files import container
from shapely_ad._files.axis_names import Names
from shapely_ad._graphs import file_format
from shapely_ad._graphs.interface import Interface, Unsaved
from shapely_ad._graphs.validation import DTYPE_NAMES, checked_shape, checked_step
from shapely_ad._tensor.tensor import named
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import builder, leaves


def read_graph(path: container.FilePath) -> tuple[Interface, Trace]:
    arrays, description, fields = container.read(path, file_format.KIND, file_format.VERSION)
    try:
        if not fields:
            raise ValueError("it holds tensors, but no graph. sa.load reads those")
        stored = arrays.pop(file_format.CHECKSUM, ())
        if not np.array_equal(stored, file_format.checksum(description, arrays)):
            raise ValueError("its checksum does not match, so it was damaged or edited")
        return decode(fields, arrays)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)} is not a valid graph file: {error}") from None


def decode(fields: Mapping[str, object], arrays: Mapping[str, Array]) -> tuple[Interface, Trace]:
    names = Names()
    match fields:
        case {
            "name": str(name),
            "inputs": list(declared),
            "constants": list(shapes),
            "steps": list(entries),
            "arguments": ["dict", _] as encoded_arguments,
            "result": encoded_result,
            "custom_derivatives": bool(hides_rules),
        }:
            inputs = list(map(_input, declared))
            values = [*inputs, *(_constant(arrays, n, shape) for n, shape in enumerate(shapes))]
            steps = _steps(entries, values)
            arguments = _tree(encoded_arguments, values, names, 0)
            result = _tree(encoded_result, values, names, 0)
        case _:
            raise ValueError("a field of its description is missing or has the wrong type")
    if [id(x._data) for x in leaves(arguments)] != list(map(id, inputs)):
        raise ValueError("its arguments do not hold its inputs in order")
    if not all(isinstance(key, str) for key in arguments):
        raise ValueError("an argument has no name")
    program = Program(inputs, steps, [x._data for x in leaves(result)])
    return Interface(name, arguments, from_file=True), Trace(program, builder(result), hides_rules)


def _input(entry: object) -> Slot:
    match entry:
        case [str(dtype), shape] if dtype in DTYPE_NAMES:
            return Slot(checked_shape(shape), np.dtype(dtype))
    raise ValueError("an input is not a dtype and a shape")


def _constant(arrays: Mapping[str, Array], number: int, shape: object) -> Array:
    sizes, cells = checked_shape(shape), arrays.get(str(number))
    if cells is None:
        raise ValueError(f"constant {number} is missing")
    try:
        return cells if cells.shape == sizes else np.broadcast_to(cells, sizes)
    except ValueError:
        raise ValueError(f"constant {number} is {cells.shape}, not {sizes}") from None


def _steps(entries: list[object], values: list[Value]) -> list[Step]:
    """The steps, whose results are added to `values`."""
    if len(entries) > file_format.MAX_STEPS:
        raise ValueError(f"it is over the limit of {file_format.MAX_STEPS:,} steps")
    steps = []
    for number, entry in enumerate(entries):
        try:
            match entry:
                case [str(op), list(sources), dict(params)]:
                    steps.append(checked_step(op, [_value(n, values) for n in sources], params))
                case _:
                    raise ValueError("it is not an op, its operands and its parameters")
        except (ValueError, RuntimeError) as error:  # NumPy broadcasts no more than 32 axes.
            raise ValueError(f"at step {number}, {error}") from None
        values.append(steps[-1].result)
    return steps


def _value(number: object, values: Sequence[Value]) -> Value:
    if type(number) is not int or not 0 <= number < len(values):
        raise ValueError("a value is used that has not been defined")
    return values[number]


def _tree(node: object, values: Sequence[Value], names: Names, depth: int) -> Any:
    if depth > file_format.MAX_NESTING:
        raise ValueError(f"it is nested deeper than the limit of {file_format.MAX_NESTING} levels")
    match node:
        case ["tensor", [number, labels]]:
            value = _value(number, values)
            return named(value, names.labelled(value.shape, labels))
        case ["static", None | int() | float() | str() as leaf]:
            return leaf
        case ["unsaved", str(name)]:
            return Unsaved(name)
        case ["list" | "tuple" as kind, list(items)]:
            parts = [_tree(item, values, names, depth + 1) for item in items]
            return parts if kind == "list" else tuple(parts)
        case ["dict", list(pairs)] if all(map(_is_item, pairs)):
            return {key: _tree(item, values, names, depth + 1) for key, item in pairs}
    raise ValueError("its arguments or result are not a tree")


def _is_item(pair: object) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and not isinstance(pair[0], list | dict)
