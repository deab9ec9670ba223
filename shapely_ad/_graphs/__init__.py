"""Traced functions as objects: running, printing and storing them."""
