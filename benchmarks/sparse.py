"""Time products of a CSR matrix and a dense operand, against SciPy.

python benchmarks/sparse.py
"""

from typing import Any

import numpy as np
import scipy.sparse
from harness import OURS, compare

import shapely_ad as sa

NODES, EDGES = 100_000, 1_000_000


def products(theirs: Any, shape: tuple[int, ...]) -> None:
    array = np.random.default_rng(1).standard_normal(shape, np.float32)
    ours, x = sa.sparse.from_scipy(theirs), sa.tensor(array)
    _, pullback = sa.vjp(lambda x: ours @ x, x)
    compare(f"a @ x, x of {shape}", {OURS: lambda: ours @ x, "scipy": lambda: theirs @ array})
    compare(
        f"Its backward pass in x, x of {shape}",
        {OURS: lambda: pullback(x)[0], "scipy": lambda: theirs.T @ array},
    )


def main() -> None:
    generator = np.random.default_rng(0)
    cells = generator.integers(NODES, size=(2, EDGES), dtype=np.int32)
    entries = generator.random(EDGES, np.float32), tuple(cells)
    matrix = scipy.sparse.csr_array(entries, (NODES, NODES))
    for shape in ((NODES,), (NODES, 4), (NODES, 32), (NODES, 256)):
        products(matrix, shape)


if __name__ == "__main__":
    main()
