"""Every use of mypy beyond its plugin interface and its node and type classes.

These are what a new mypy may change, so they are kept in one place.
"""
