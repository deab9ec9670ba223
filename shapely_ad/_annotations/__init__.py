"""Annotations and shape rules of users' own functions, held against running values."""
