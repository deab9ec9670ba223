"""The engine for NumPy arrays: compiled kernels, fusion, and a machine that runs them."""
