"""Differential testing of the checker against the running program: `python -m tests.fuzz`."""
