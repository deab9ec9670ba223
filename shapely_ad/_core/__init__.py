"""Primitives, and the dispatch that lets transforms nest."""
