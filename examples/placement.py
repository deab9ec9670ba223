"""The options `--engine` and `--device`, which say where an example's model runs."""

import argparse
import os
from dataclasses import dataclass
from typing import Final, TypeVar

import shapely_ad as sa

Tree = TypeVar("Tree")


@dataclass(frozen=True)
class Place:
    """Only a model needs placing. Data and keys follow it when they meet."""

    engine: str = "numpy"
    device: str | None = None

    def __call__(self, tree: Tree) -> Tree:
        return sa.place(tree, self.engine, self.device)


HOST: Final = Place()


def parse_with_place(
    parser: argparse.ArgumentParser, needs_f64: bool = False
) -> tuple[argparse.Namespace, Place]:
    parser.add_argument("--engine", choices=("numpy", "torch", "jax"), default="numpy")
    parser.add_argument("--device", help="such as cuda, for torch or jax")
    args = parser.parse_args()
    if needs_f64 and args.engine == "jax":
        os.environ["JAX_ENABLE_X64"] = "1"  # JAX reads it when it is first imported.
    place = Place(args.engine, args.device)
    try:
        place(sa.zeros(()))
    except (ImportError, ValueError) as error:
        parser.error(str(error))
    return args, place
