"""Between mypy's types and the values that shape rules take and give."""
