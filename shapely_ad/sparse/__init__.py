"""Sparse matrices, and the rows of a sparse embedding's gradient."""

from shapely_ad.sparse._gradients import is_row_sparse, stored_rows
from shapely_ad.sparse._making import from_coo, from_dense, from_scipy
from shapely_ad.sparse._matrix import CSR

__all__ = ["CSR", "from_coo", "from_dense", "from_scipy", "is_row_sparse", "stored_rows"]
