"""Example calls of every op, keyed by the name of its shape rule.

A sample is source text, so that one call can be run, differentiated, transformed and type-checked.
"""

from . import (
    functions,
    indexing,
    layers,
    layout,
    linalg,
    making,
    maths,
    networks,
    rearranging,
    sampling,
    searching,
    writing,
)
from .sample import NAMESPACE, Sample

__all__ = ["NAMESPACE", "SAMPLES", "Sample"]

SAMPLES: dict[str, list[Sample]] = {
    op: samples
    for family in (
        *(making, maths, functions, linalg, layout, rearranging, indexing, writing),
        *(searching, networks, layers, sampling),
    )
    for op, samples in family.SAMPLES.items()
}
SAMPLES["Tensor.__getitem__"] += writing.READS
SAMPLES["Tensor.narrow"].append(writing.WINDOW)
SAMPLES["Tensor.pad"] += rearranging.PADS
