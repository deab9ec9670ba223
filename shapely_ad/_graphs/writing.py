"""From a graph to its file."""

from __future__ import annotations

import json
from typing import Any

from shapely_ad._core.primitive import concrete
from shapely_ad._files import container
from shapely_ad._files.axis_names import labels_of
from shapely_ad._graphs import file_format
from shapely_ad._graphs.interface import Interface, Unsaved, storable
from shapely_ad._graphs.reading import decode
from shapely_ad._kernels.layout import without_repeats
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees.containers import children


def write_graph(path: container.FilePath, interface: Interface, trace: Trace) -> None:
    program, constants = trace.program, trace.program.constants()
    values = [*program.inputs, *constants, *(step.result for step in program.steps)]
    numbers = {id(x): number for number, x in enumerate(values)}
    arrays = {str(n): without_repeats(concrete(x, "Graph.save")) for n, x in enumerate(constants)}
    description = container.describe(
        file_format.KIND,
        file_format.VERSION,
        {
            "name": interface.name,
            "inputs": [[x.dtype.name, x.shape] for x in program.inputs],
            "constants": [x.shape for x in constants],
            "steps": [
                [primitive.name, [numbers[id(x)] for x in operands], params]
                for _, primitive, operands, params in program.steps
            ],
            "arguments": _encoded(interface.arguments, numbers),
            "result": _encoded(trace.result(), numbers),
            "custom_derivatives": trace.hides_rules,
        },
    )
    try:
        decode(json.loads(description), arrays)
    except ValueError as error:
        raise ValueError(f"graph {interface.name} could not be loaded if saved: {error}") from None
    checksum = file_format.checksum(description, arrays)
    container.write(path, arrays | {file_format.CHECKSUM: checksum}, description)


def _encoded(tree: object, numbers: dict[int, int]) -> list[Any]:
    if isinstance(tree, Tensor):
        return ["tensor", [numbers[id(tree._data)], labels_of(tree._spec.shape)]]
    items = children(tree)
    if items is None:
        leaf = storable(tree)
        return ["unsaved", leaf.name] if isinstance(leaf, Unsaved) else ["static", leaf]
    is_sequence = isinstance(tree, list | tuple) and not hasattr(tree, "_fields")
    if is_sequence and all(type(key) is int for key in items):  # No attribute is among them.
        parts = [_encoded(x, numbers) for x in items.values()]
        return ["list" if isinstance(tree, list) else "tuple", parts]
    for key in items:
        if isinstance(storable(key), Unsaved):
            raise ValueError(f"Graph.save: a dict's keys must be strings or numbers, not {key!r}")
    return ["dict", [[storable(key), _encoded(x, numbers)] for key, x in items.items()]]
