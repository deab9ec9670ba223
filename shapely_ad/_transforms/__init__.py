"""Transforms of functions over trees. Each is a small interpreter of the primitives."""
