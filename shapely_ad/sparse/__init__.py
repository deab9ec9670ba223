"""Sparse matrices, and the rows of a sparse embedding's gradient."""

from shapely_ad.sparse._gradients import is_row_sparse, stored_rows

__all__ = ["is_row_sparse", "stored_rows"]
