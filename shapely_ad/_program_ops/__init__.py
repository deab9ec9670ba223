"""Primitives that hold programs or Python functions: control flow, `remat` and users' own ops.

Each has a function that traces Python code and applies the primitive to it. Its rules are written
with that function, so what their code closes over becomes an operand without their help.
"""
