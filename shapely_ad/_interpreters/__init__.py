"""Forward mode, reverse mode and batching, on bare values."""
