"""Random arithmetic, worked out both on symbols and on plain integers."""

import itertools
import operator

from shapely_ad._shapes.dims import Poly, Symbol, divide, symbol, terms

SYMBOLS = [Symbol(name) for name in "ABC"]
POINTS = [
    dict(zip(SYMBOLS, sizes, strict=True))
    for sizes in (*itertools.product((0, 1, 2, 3, 4, 6), repeat=3), (12, 35, 7), (101, 24, 60))
]


class Undefined(Exception):
    """A division by zero, or with a remainder where none was promised."""


def floor(a, b):
    if b == 0:
        raise Undefined
    return a // b


def exact(a, b):
    if floor(a, b) * b != a:
        raise Undefined
    return a // b


_ON_DIMS = {
    floor: lambda a, b: divide(a, b, exact=False),
    exact: lambda a, b: divide(a, b, exact=True),
}
RING = (operator.add, operator.sub, operator.mul)
FLOORS = (*RING, operator.add, operator.mul, floor, floor)


def expression(rng, depth, operations=FLOORS):
    """A symbol, an int, or `(operation, left, right)`."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*SYMBOLS, *SYMBOLS, 0, 1, 2, 2, 3, 4, 6])
    operation = rng.choice(operations)
    right = rng.randrange(depth) if operation in _ON_DIMS else depth - 1
    return operation, expression(rng, depth - 1, operations), expression(rng, right, operations)


def as_dim(tree):
    if not isinstance(tree, tuple):
        return symbol(tree) if isinstance(tree, Symbol) else tree
    operation, left, right = tree
    return _ON_DIMS.get(operation, operation)(as_dim(left), as_dim(right))


def evaluate(tree, point):
    if not isinstance(tree, tuple):
        return point.get(tree, tree)
    operation, left, right = tree
    return operation(evaluate(left, point), evaluate(right, point))


def values(trees, points):
    """Each point at which all the trees are defined, followed by their values there."""
    for point in points:
        try:
            yield point, *[evaluate(tree, point) for tree in trees]
        except Undefined:
            continue


def read_back(dim, point):
    """The value of a canonical form, with none of the library's arithmetic."""
    if not isinstance(dim, Poly):
        return dim
    result = 0
    for monomial, factor in terms(dim):
        for atom in monomial:
            if isinstance(atom, Symbol):
                factor *= point[atom]
            else:
                parts = read_back(atom.numerator, point), read_back(atom.denominator, point)
                factor *= (exact if atom.exact else floor)(*parts)
        result += factor
    return result
