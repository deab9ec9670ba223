"""Hand-written native kernels for the ops that models spend their time in.

Each file has a task's code, and the function that lays its operands out. Sizes and strides are
numbers that a task reads as it runs, so no new shape needs new code. The work is split such that
the order of each sum depends on the shapes alone.
"""
