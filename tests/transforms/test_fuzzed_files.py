"""Damaged files get a clean error, or mean just what they declare.

Set FUZZ_SCALE to try that many times more cases.
"""

import copy
import json
import math
import os
import random
import tracemalloc

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._files import container
from shapely_ad._graphs.reading import _Reader, decode

from ..fixtures.graphs import FOLDER, GRAPHS
from .support import description_of, header_of, with_header

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
CHECKPOINT, GRAPH = FOLDER / "checkpoint_v1.safetensors", FOLDER / "graph_v1_trees.safetensors"
ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 3, 1.5, math.nan, 2**31, 2**40, 2**63, -(2**63) - 1, 10**30),
    *("", ":", "a:\0", "\ud800:\ud800", "os:system", "int32", "bool", "object", "BF16", "F8_E4M3"),
    *([], {}, [0], [[]], [1] * 40, [1] * 70, [2**40, 2**40], [0, 2**62, 2**62], ["tensor", []]),
]


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def mutated(document, rng):
    """A copy of a JSON document with a value or two dropped, nudged, copied or replaced."""
    document = json.loads(json.dumps(document))
    found = list(places(document))
    for parent, key in rng.sample(found, min(rng.randint(1, 2), len(found))):
        choice, (donor, donor_key) = rng.random(), rng.choice(found)
        if choice < 0.4 and type(parent[key]) is int:
            parent[key] += rng.choice([-2, -1, 1, 2])
        else:
            parent[key] = copy.deepcopy(rng.choice([donor[donor_key], *rng.sample(ODD_VALUES, 2)]))
    if found and rng.random() < 0.1:
        parent, key = rng.choice(found)
        del parent[key]
    return document


@pytest.fixture
def little_memory():
    """NumPy reports its buffers to tracemalloc, touched or not."""
    sa.load(CHECKPOINT)
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20


def opened(load, path, data):
    path.write_bytes(data)
    try:
        return load(path)
    except (ValueError, sa.DTypeError) as error:
        assert str(path) in str(error)
        return None


each_reader = pytest.mark.parametrize(
    ("load", "source"), [(sa.load, CHECKPOINT), (sa.Graph.load, GRAPH)], ids=["checkpoint", "graph"]
)


@each_reader
def test_every_truncation_is_refused(load, source, tmp_path):
    data, path = source.read_bytes(), tmp_path / "file"
    for length in [*range(0, len(data), 11), len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="truncated"):
            load(path)


@each_reader
def test_changed_bytes(load, source, tmp_path, little_memory):
    rng, original = random.Random(0), source.read_bytes()
    for _ in range(300 * SCALE):
        data = bytearray(original)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        if isinstance(graph := opened(load, tmp_path / "file", data), sa.Graph):
            # The change meant nothing, as when one nonzero byte stands for another in a Bool.
            graph.save(tmp_path / "changed")
            load(source).save(tmp_path / "whole")
            assert (tmp_path / "changed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_changed_checkpoint_headers(tmp_path, little_memory):
    rng, (header, body) = random.Random(0), header_of(CHECKPOINT.read_bytes())
    description, loaded = description_of(CHECKPOINT), 0
    for number in range(400 * SCALE):
        renamed = {"__metadata__": {"shapely_ad": json.dumps(mutated(description, rng))}}
        changed = header | renamed if number % 2 else mutated(header, rng)
        tensors = opened(sa.load, tmp_path / "file", with_header(changed, body))
        for key, x in (tensors or {}).items():
            assert x.shape == x.numpy().shape == tuple(changed[key]["shape"])
        loaded += bool(tensors)
    assert 0 < loaded < 400 * SCALE


@pytest.mark.parametrize("source", [GRAPH, FOLDER / "graph_v2_programs.safetensors"])
def test_changed_graph_descriptions(source, little_memory):
    """These go past the checksum, as a file written on purpose would."""
    rng, description, loaded = random.Random(0), description_of(source), 0
    arrays = container.read(source, "graph", 2).arrays
    for _ in range(400 * SCALE):
        try:
            graph = sa.Graph(*decode(mutated(description, rng), arrays))
        except ValueError:
            continue
        assert str(graph).startswith("graph") and graph.to_dot().startswith("digraph")
        loaded += 1
    assert 0 < loaded < 400 * SCALE


POISON = 77


def fenced(shape, dtype, rng):
    """An array of zeros and ones, with POISON on either side of it in memory."""
    size, memory = math.prod(shape), np.full(math.prod(shape) + 128, POISON, dtype)
    memory[64 : 64 + size] = rng.choices([0, 1], k=size)
    return memory[64 : 64 + size].reshape(shape)


def stored_steps():
    """One step for each op and set of parameters, as JSON."""
    steps = {}
    for name in GRAPHS:
        for _, op, operands, params in sa.Graph.load(FOLDER / name)._trace.program.steps:
            types = [[x.dtype.name, x.shape] for x in operands]
            if not any(map(callable, params.values())):
                steps[op.name, repr(params)] = op.name, {"operands": types, "params": params}
    return list(steps.values())


def small_operands(types, rng):
    if not isinstance(types, list):
        return None
    for entry in types:
        match entry:
            case ["float32" | "float64" | "int32" | "int64" | "bool", list(shape)]:
                sized = len(shape) <= 64 and all(type(n) is int and 0 <= n < 9 for n in shape)
                if sized and math.prod(shape) < 1000:
                    continue
        return None
    return [fenced(shape, dtype, rng) for dtype, shape in types]


def test_a_step_that_is_accepted_stays_within_its_operands():
    rng, ran = random.Random(0), set()
    steps = stored_steps()
    for op, original in steps * 60 * SCALE:
        step = mutated(original, rng)
        operands = small_operands(step.get("operands"), rng)
        if operands is None:
            continue
        entry = [op, list(range(len(operands))), step.get("params")]
        try:
            [(results, primitive, _, params)] = _Reader(operands, {}).scope([], [entry], 0).steps
        except ValueError:
            continue
        sizes = [math.prod(filter(None, slot.shape)) for slot in results]
        if max(sizes) > 10_000 or any(str(n) in repr(params) for n in (2**31, 2**40)):
            continue
        try:
            outs = list(map(np.asarray, primitive.bind_all(operands, params)))
        except (IndexError, ZeroDivisionError, np.linalg.LinAlgError):
            continue
        except ValueError as error:
            assert "alpha must be positive" in str(error), (op, step)
            continue
        assert [(x.shape, x.dtype) for x in outs] == [(x.shape, x.dtype) for x in results], step
        assert not any((out == POISON).any() for out in outs), (op, step)
        ran.add(op)
    assert len(ran) > 0.8 * len({op for op, _ in steps})
