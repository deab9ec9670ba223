"""From a file to a graph, trusting nothing in it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np

from shapely_ad._files import container
from shapely_ad._files.axis_names import Names
from shapely_ad._graphs import file_format
from shapely_ad._graphs.interface import Interface
from shapely_ad._graphs.tree_coding import decoded_tree
from shapely_ad._graphs.validation import checked_shape, checked_step
from shapely_ad._ir.parameters import is_dtype_name
from shapely_ad._ir.program import Program, Step, types_of
from shapely_ad._ir.values import Array, Slot, Value, slot_like
from shapely_ad._program_ops.custom_vjp import custom_vjp
from shapely_ad._transforms.custom_op import saved_call
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import arrays_of, builder
from shapely_ad._transforms.trees.walking import with_data

_RENAMED_SINCE_1 = {
    "cut": "slice",
    "embed": "pad",
    "scale": "multiply_no_nan",
    "winner": "checked_argmax",
}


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
    is_first_version = fields.get("version") == 1
    match fields:
        case {
            "name": str(name),
            "inputs": list(declared),
            "constants": list(shapes),
            "steps": list(entries),
            "arguments": ["dict", _] as encoded_arguments,
            "result": encoded_result,
        } if not is_first_version or isinstance(fields.get("custom_derivatives"), bool):
            constants = [_constant(arrays, n, shape) for n, shape in enumerate(shapes)]
            reader = _Reader(constants, _RENAMED_SINCE_1 if is_first_version else {})
            scope = reader.scope(declared, entries, depth=0)
            arguments = decoded_tree(encoded_arguments, scope.value, reader.names)
            result = decoded_tree(encoded_result, scope.value, reader.names)
        case _:
            raise ValueError("a field of its description is missing or has the wrong type")
    if list(map(id, arrays_of(arguments))) != list(map(id, scope.inputs)):
        raise ValueError("its arguments do not hold its inputs in order")
    if not all(isinstance(key, str) for key in arguments):
        raise ValueError("an argument has no name")
    program = Program(scope.inputs, scope.steps, arrays_of(result))
    if is_first_version and fields["custom_derivatives"]:
        program = _without_derivative(name, program)
        arguments = with_data(arguments, program.inputs)
    return Interface(name, arguments, from_file=True), Trace(program, builder(result))


def _without_derivative(name: str, body: Program) -> Program:
    """Version 1 does not say which steps came from a `custom_vjp`, so all count as one."""
    inputs = list(map(slot_like, body.inputs))
    params = {"name": name, "body": body, "rule": None, "captured": 0}
    results = custom_vjp.result_slots(body.inputs, params)
    return Program(inputs, [Step(results, custom_vjp, inputs, params)], results)


class _Scope:
    """The values of one program, by number: its inputs, the file's constants, its results."""

    def __init__(self, inputs: list[Slot], constants: Sequence[Value]) -> None:
        self.inputs = inputs
        self.steps: list[Step] = []
        self.results: list[Slot] = []
        self._constants = constants

    def value(self, number: object) -> Value:
        for values in (self.inputs, self._constants, self.results):
            if type(number) is not int or number < 0:
                break
            if number < len(values):
                return values[number]
            number -= len(values)
        raise ValueError("a value is used that has not been defined")


class _Reader:
    def __init__(self, constants: Sequence[Value], renamed: Mapping[str, str]) -> None:
        self.names = Names()
        self._constants, self._renamed = constants, renamed
        self._step_count = 0

    def scope(self, declared: list[object], entries: list[object], depth: int) -> _Scope:
        self._step_count += len(entries)
        if self._step_count > file_format.MAX_STEPS:
            raise ValueError(f"it is over the limit of {file_format.MAX_STEPS:,} steps")
        if depth > (limit := file_format.MAX_PROGRAM_NESTING):
            raise ValueError(f"its programs are nested deeper than the limit of {limit} levels")
        scope = _Scope(list(map(_slot, declared)), self._constants)
        for number, entry in enumerate(entries):
            try:
                step = self._step(entry, scope, depth)
            except (ValueError, RuntimeError) as error:  # NumPy broadcasts no more than 32 axes.
                raise ValueError(f"at step {number}, {error}") from None
            scope.steps.append(step)
            scope.results += step.results
        return scope

    def _step(self, entry: object, scope: _Scope, depth: int) -> Step:
        match entry:
            case [str(op), list(sources), dict(settings)]:
                operands = list(map(scope.value, sources))
                params = {key: self._parameter(x, operands, depth) for key, x in settings.items()}
                return checked_step(self._renamed.get(op, op), operands, params)
        raise ValueError("it is not an op, its operands and its parameters")

    def _parameter(self, encoded: object, operands: Sequence[Value], depth: int) -> object:
        match encoded:
            case {"inputs": list(declared), "steps": list(entries), "outputs": list(outputs)}:
                scope = self.scope(declared, entries, depth + 1)
                return Program(scope.inputs, scope.steps, list(map(scope.value, outputs)))
            case {"op": str(op), "part": str(part), "arguments": tree, "results": list(results)}:
                slots = _Scope(list(map(slot_like, operands)), ())
                arguments = decoded_tree(tree, slots.value, self.names)
                if list(map(id, arrays_of(arguments))) != list(map(id, slots.inputs)):
                    raise ValueError("a custom op's arguments do not hold its operands in order")
                return saved_call(op, part, arguments, types_of(map(_slot, results)))
        return encoded


def _slot(entry: object) -> Slot:
    match entry:
        case [str(dtype), shape] if is_dtype_name(dtype):
            return Slot(checked_shape(shape), np.dtype(dtype))
    raise ValueError("an input is not a dtype and a shape")


def _constant(arrays: Mapping[str, Array], number: int, shape: object) -> Array:
    sizes, stored = checked_shape(shape), arrays.get(str(number))
    if stored is None:
        raise ValueError(f"constant {number} is missing")
    try:
        return stored if stored.shape == sizes else np.broadcast_to(stored, sizes)
    except ValueError:
        raise ValueError(f"constant {number} is {stored.shape}, not {sizes}") from None
