"""For every sample of every op, the type that mypy shows is that of the running result."""

import re
from collections.abc import Iterator

import pytest

import shapely_ad as sa
from tests.checker.harness import errors, run_warm
from tests.ops.samples import SAMPLES

CALLS = [(op, sample) for op, samples in SAMPLES.items() for sample in samples]
# Ops with a size that values decide, or that the call leaves open, as `realize(int)` does.
OPEN_SIZED = {"Tensor.__getitem__", "Tensor.index_exclude", "Tensor.realize", "batches"}
OPEN_SIZED |= {"Tensor.nonzero", "Tensor.repeat_interleave", "unique"}
HEADER = """\
from typing import reveal_type
import shapely_ad as sa
from shapely_ad import F32, F64, I32, I64, Bool, Tensor, nn
KEY = sa.random.key(0)
"""


def annotation(x):
    return f"Tensor[{', '.join([x.dtype.__name__, *map(str, x.shape)])}]"


def sample_functions(returns, statement):
    """A one-line function for each sample. `statement` gets the result, or each item of it."""
    for number, (_, sample) in enumerate(CALLS):
        inputs = (f"{name}: {annotation(sa.tensor(x))}" for name, x in sample.inputs.items())
        result = sample.expression
        if isinstance(sample.run(), Iterator):
            result = f"[item for item in {result.removeprefix('iter')}][0]"
        yield f"def case_{number}({', '.join(inputs)}) -> {returns}: {statement.format(result)}\n"


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    functions = sample_functions("None", "reveal_type({})")
    (folder / "samples.py").write_text(HEADER + "".join(functions))
    found = [[] for _ in CALLS]
    for message in run_warm(folder, "samples.py"):
        found[message.line - HEADER.count("\n") - 1].append(message)
    return found


def shown_tensors(message):
    text = re.sub(r"Literal\[(\d+)\]", r"\1", message.text)
    text = re.sub(r"[\w.]*Index\[\w+\]", "I64", text)
    found = re.findall(r"Tensor\[(.*?)\]", text)
    return [[part.rpartition(".")[2] for part in inner.split(", ")] for inner in found]


@pytest.mark.parametrize("number", range(len(CALLS)), ids=[op for op, _ in CALLS])
def test_the_static_type_is_the_real_one(number, messages):
    op, sample = CALLS[number]
    assert not errors(messages[number])
    (revealed,) = messages[number]
    assert "Any" not in revealed.text
    result = sample.run()
    for outcome in result if isinstance(result, Iterator) else [result]:
        parts = outcome if isinstance(outcome, tuple) else [outcome]
        tensors = [x for x in parts if isinstance(x, sa.Tensor)]
        for (dtype, *dims), x in zip(shown_tensors(revealed), tensors, strict=True):
            assert dtype == x.dtype.__name__
            for dim, size in zip(dims, x.shape, strict=True):
                assert dim == str(size) or (dim == "int" and op in OPEN_SIZED)
