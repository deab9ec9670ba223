"""A size that mypy would have typed `Any` stays trusted, also in a module read from the cache."""

from tests.checker.harness import errors, run_warm

MODEL = """
import shapely_ad as sa

WIDTH = 2 ** int(input())
SHAPE = (3, WIDTH)

class Net:
    def __init__(self, depth: int) -> None:
        self.width = 2**depth
        self.weight = sa.zeros((3, self.width))
        print([(3, self.width)], self.weight.shape)
"""
USER = """
import shapely_ad as sa
from model import WIDTH, Net

def square(x: sa.Tensor[sa.F32, 3, 3]) -> None: ...

def use(net: Net) -> None:
    square(sa.zeros((3, WIDTH)))
    square(sa.zeros((3, net.width)))
    square(sa.zeros(net.weight.shape))
    square(net.weight)
"""


def test_a_loose_int_survives_the_cache(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    for edit in ("", "# Only this module is checked again.\n"):
        (tmp_path / "user.py").write_text(USER + edit)
        assert not errors(run_warm(tmp_path, "user.py"))
