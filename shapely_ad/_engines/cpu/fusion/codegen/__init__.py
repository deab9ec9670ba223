"""From the description of a kernel to vector code, through Numba. Imported on first use."""
