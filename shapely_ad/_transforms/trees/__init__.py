"""Trees: tensors nested in tuples, lists, dicts, dataclasses and modules.

`containers` alone decides what is walked and how it is rebuilt. Any other leaf is static: it
belongs to the tree's structure, and passes through unchanged. `statics` looks inside such a leaf,
so that `hidden` can name the tensors there and `jit` can see it change.
"""

from shapely_ad._transforms.trees.editing import replace, tree_map
from shapely_ad._transforms.trees.hidden import (
    warn_of_constants,
    warn_of_escaped,
    warn_of_hidden,
    warn_of_shared,
)
from shapely_ad._transforms.trees.pairing import matched, paired
from shapely_ad._transforms.trees.walking import (
    Builder,
    Path,
    arrays_of,
    builder,
    densified,
    dotted,
    is_parameter,
    leaves,
    outline,
    stored_leaves,
    walk,
    walk_all,
    with_data,
    with_leaves,
)

__all__ = [
    "Builder",
    "Path",
    "arrays_of",
    "builder",
    "densified",
    "dotted",
    "is_parameter",
    "leaves",
    "matched",
    "outline",
    "paired",
    "replace",
    "stored_leaves",
    "tree_map",
    "walk",
    "walk_all",
    "warn_of_constants",
    "warn_of_escaped",
    "warn_of_hidden",
    "warn_of_shared",
    "with_data",
    "with_leaves",
]
