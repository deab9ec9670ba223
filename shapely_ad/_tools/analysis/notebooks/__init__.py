"""Notebooks as Python modules, line for line. IPython and nbformat load only when needed."""
