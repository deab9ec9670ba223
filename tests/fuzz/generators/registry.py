"""The table of generators. Each writes one valid use of its op into a function."""

from collections.abc import Callable

GENERATORS: dict[str, Callable] = {}
WEIGHTS: dict[str, float] = {}


def generates(*ops, weight=1.0):
    """Register `generator(f, name)` for ops named as in `RULES`. They share the `weight`."""

    def register(generator):
        for op in ops:
            name = op.removesuffix(".__call__").rpartition(".")[2]
            GENERATORS[op] = lambda f, name=name: generator(f, name)
            WEIGHTS[op] = weight / len(ops)
        return generator

    return register


def methods(names):
    return [f"Tensor.{name}" for name in names.split()]


def add_statement(f, among=None):
    """Write some op into `f`, and say which."""
    ops = among or list(GENERATORS)
    weights = [WEIGHTS[op] for op in ops]
    while True:
        (op,) = f.rng.choices(ops, weights)
        with f.attempt():
            GENERATORS[op](f)
            return op
