"""From a graph to its file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from types import NoneType

from shapely_ad._files import container
from shapely_ad._graphs import file_format
from shapely_ad._graphs.interface import Interface
from shapely_ad._graphs.reading import decode
from shapely_ad._graphs.tree_coding import encoded_tree
from shapely_ad._ir.primitive import ResultType
from shapely_ad._ir.program import Program, is_program, types_of
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Value, without_repeats
from shapely_ad._program_ops.custom_vjp import Rule
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.custom_op import CustomCall
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import arrays_of


def write_graph(path: container.FilePath, interface: Interface, trace: Trace) -> None:
    constants = list({id(x): x for x in _constants(trace.program)}.values())
    arrays = {str(n): without_repeats(concrete(x, "Graph.save")) for n, x in enumerate(constants)}
    places = {id(x): number for number, x in enumerate(constants)}
    numbers = _numbers(trace.program, places)
    description = container.describe(
        file_format.KIND,
        file_format.VERSION,
        {
            "name": interface.name,
            "inputs": _types(types_of(trace.program.inputs)),
            "constants": [x.shape for x in constants],
            "steps": _steps(trace.program, numbers, places),
            "arguments": encoded_tree(interface.arguments, numbers),
            "result": encoded_tree(trace.result(), numbers),
        },
    )
    try:
        decode(json.loads(description), arrays)
    except ValueError as error:
        raise ValueError(f"graph {interface.name} could not be loaded if saved: {error}") from None
    checksum = file_format.checksum(description, arrays)
    container.write(path, arrays | {file_format.CHECKSUM: checksum}, description)


def _constants(program: Program) -> Iterator[Value]:
    yield from program.constants()
    for step in program.steps:
        for nested in filter(is_program, step.params.values()):
            yield from _constants(nested)


def _numbers(program: Program, places: Mapping[int, int]) -> dict[int, int]:
    """By the id of each value in a program. `places` has the numbers of the file's constants."""
    numbers = {id(x): number for number, x in enumerate(program.inputs)}
    numbers |= {id(x): len(program.inputs) + places[id(x)] for x in program.constants()}
    results = (slot for step in program.steps for slot in step.results)
    return numbers | {id(x): n for n, x in enumerate(results, len(program.inputs) + len(places))}


def _types(types: Iterable[ResultType]) -> list[object]:
    return [[dtype.name, shape] for shape, dtype in types]


def _steps(program: Program, numbers: Mapping[int, int], places: Mapping[int, int]) -> list[object]:
    return [
        [
            primitive.name,
            [numbers[id(x)] for x in operands],
            {name: _parameter(x, places) for name, x in params.items()},
        ]
        for _, primitive, operands, params in program.steps
    ]


def _parameter(value: object, places: Mapping[int, int]) -> object:
    if isinstance(value, Program):
        numbers = _numbers(value, places)
        return {
            "inputs": _types(types_of(value.inputs)),
            "steps": _steps(value, numbers, places),
            "outputs": [numbers[id(x)] for x in value.outputs],
        }
    if isinstance(value, CustomCall):
        _need_plain(value)
        numbers = {id(x): number for number, x in enumerate(arrays_of(value.arguments))}
        return {
            "op": value.op,
            "part": value.part,
            "arguments": encoded_tree(value.arguments, numbers),
            "results": _types(value.results),
        }
    return None if isinstance(value, Rule) else value


def _need_plain(call: CustomCall) -> None:
    """A file names no classes, so the function would get something else than it expects."""
    if not call.is_found_by_name():
        raise ValueError(
            f"Graph.save: a file holds only the name of the custom op {call.op}, but a later op "
            "has taken that name. Rename one, or trace the function again"
        )
    pending = [call.arguments]
    while pending:
        node = pending.pop()
        if type(node) in (tuple, list, dict):
            pending += node.values() if type(node) is dict else node
        elif not isinstance(node, Tensor) and type(node) not in (NoneType, bool, int, float, str):
            raise ValueError(
                f"Graph.save: the custom op {call.name} takes a {type(node).__name__}, which a "
                "file cannot hold. Pass it tensors, numbers and strings, alone or in tuples, "
                "lists and dicts"
            )
