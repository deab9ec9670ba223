"""The engine for PyTorch. Only this package and `_bridges.torch_module` import it."""
