"""Primitives, programs of them, and the dispatch that lets transforms nest."""
