"""The engine for JAX. Only this package and `_bridges.pytrees` import it."""
