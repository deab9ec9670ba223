"""The primitives, a file for each family, each beside its derivative and batching rules."""
