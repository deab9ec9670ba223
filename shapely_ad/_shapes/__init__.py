"""The dim algebra, the shape rules and their wording: pure Python, without NumPy or mypy."""
