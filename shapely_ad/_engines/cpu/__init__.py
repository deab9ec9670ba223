"""The engine for NumPy arrays: Numba kernels, fusion, and a machine that runs them."""
