"""Which steps can raise, and for what."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from shapely_ad._core.recording import Slot, Step
from shapely_ad._primitives import indexing

UPDATES = frozenset(("index_add", "index_max", "index_put", "scatter_add"))
# These write into their first operand if given `in_place=True`.
IN_PLACE = UPDATES | {"add_slices"}
LOOKUPS = UPDATES | {"gather", "index_select"}
# A primitive that is not listed is taken to check its operands, which is the safe guess.
_NEVER_RAISE = frozenset(
    """
    abs add and argmax argsort atan broadcast concat cos cumsum cut divide embed equal exp is_finite
    less less_equal lgamma log matmul max maximum min minimum multiply negate normal_cdf not
    not_equal or overlap_add permute polygamma random_bits relu reshape scale sigmoid sign sin sqrt
    stop_gradient subtract sum tan tanh unit_interval where windows by_rows group_numbers
    add_slices gamma_moment random_normal csr_matmul csr_matmul_transposed csr_sample
    """.split()  # noqa: SIM905
)


def check_made_by(step: Step) -> Hashable:
    """What the step checks about its operands' values, if anything. Equal checks agree."""
    result, primitive, operands, params = step
    name, gives_ints = primitive.name, result.dtype.kind == "i"
    if name in LOOKUPS:
        return id(operands[1]), *_valid_range(step)
    if name == "in_range":
        return id(operands[0]), params["size"], params["padding_index"]
    if name == "convert":
        return result if gives_ints and not np.can_cast(operands[0].dtype, result.dtype) else None
    if name == "power":
        return result if gives_ints else None
    return None if name in _NEVER_RAISE else result


def range_check(lookup: Step) -> Step:
    """A step that raises for the same indices as `lookup`, and does nothing else."""
    index, (size, padding) = lookup.operands[1], _valid_range(lookup)
    result = Slot(index.shape, np.dtype(np.int64))
    return Step(result, indexing.in_range, [index], {"size": size, "padding_index": padding})


def _valid_range(lookup: Step) -> tuple[int, int | None]:
    _, primitive, operands, params = lookup
    padding = -1 if primitive is indexing.index_put else params.get("padding_index")
    return operands[0].shape[params["axis"]], padding
