"""What a shape rule is written with. `sa.shape_rule` attaches one to a function."""

from shapely_ad._shapes.user_rules.api import (
    TensorSpec,
    broadcast_shapes,
    exact_div,
    find_axis,
    require_at_most,
    require_dtype,
    same_dtype,
    same_size,
)

__all__ = [
    "TensorSpec",
    "broadcast_shapes",
    "exact_div",
    "find_axis",
    "require_at_most",
    "require_dtype",
    "same_dtype",
    "same_size",
]
