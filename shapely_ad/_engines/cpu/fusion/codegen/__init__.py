"""From the description of a kernel to vector code."""
