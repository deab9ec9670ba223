"""The compiler behind `jit`: from a program of primitives to one of fewer, larger kernels."""
