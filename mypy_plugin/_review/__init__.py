"""What is checked once mypy has been through a function, and its types are settled."""
