"""Numba kernels on bare NumPy arrays.

Callers check shapes, dtypes and axes; kernels check the values of indices. Inputs may have any
layout and are never modified. Results are new and C-contiguous, with the same bits at any thread
count. Numba is imported when the first kernel runs.
"""

from .bounds import check_range
from .layout import contiguous_copy
from .masking import where
from .positions import flat_positions, kept_positions, last_writes
from .reading import gather, index_select
from .threads import get_num_threads, set_num_threads
from .updating import index_add, index_max, index_min, index_put, scatter_add

__all__ = [
    "check_range",
    "contiguous_copy",
    "flat_positions",
    "gather",
    "get_num_threads",
    "index_add",
    "index_max",
    "index_min",
    "index_put",
    "index_select",
    "kept_positions",
    "last_writes",
    "scatter_add",
    "set_num_threads",
    "where",
]
