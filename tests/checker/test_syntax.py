"""The cases hold with postponed annotations, and with PEP 695's type parameters."""

import shutil

from tests.checker.harness import CASES, disagreements, run_mypy, run_warm

PEP_695 = """\
from dataclasses import dataclass
from typing import assert_type

import shapely_ad as sa
from shapely_ad import F32, Add, Index, Mul, Tensor, nn

type Rows[N: int, D: int] = Tensor[F32, N, D]
type Doubled[N: int] = Tensor[F32, Add[N, N]]

@dataclass(frozen=True)
class Config[H: int, K: int]:
    width: K
    heads: H = sa.default(12)

class Block[H: int, K: int](nn.Module):
    def __init__(self, config: Config[H, K]) -> None:
        width = config.heads * config.width
        self.mix = nn.Linear(width, width, key=sa.random.key(0))

    def __call__[*S](self, x: Tensor[F32, *S, Mul[H, K]]) -> Tensor[F32, *S, Mul[K, H]]:
        return self.mix(x)

def twice[N: int](x: Tensor[F32, N]) -> Doubled[N]:
    return sa.concat([x, x])

def pick[R: sa.Float, B: int, V: int](x: Tensor[R, B, V], i: Tensor[Index[V], B]) -> Tensor[R, B]:
    x.T.select(i)  # E: shape the index has B where the tensor has V
    return x.select(i)

def use[B: int](x: Rows[B, 24], y: Tensor[F32, B]) -> None:
    assert_type(Block(Config(2))(x), Tensor[F32, B, 24])
    assert_type(twice(y), Tensor[F32, Mul[2, B]])
    assert_type(sa.vmap(twice)(x), Tensor[F32, B, 48])
    assert_type(pick(x, x.argmax(1)), Tensor[F32, B])
    Block(Config(3))(x)  # E: shape has 24 at axis 1
"""


def test_postponed_annotations(tmp_path):
    folder = shutil.copytree(CASES, tmp_path / "cases")
    for path in folder.glob("*.py"):
        path.write_text("from __future__ import annotations\n" + path.read_text())
    messages = run_warm(folder, ".")
    assert not [line for path in folder.glob("*.py") for line in disagreements(path, messages)]


def test_type_parameter_syntax(tmp_path):
    path = tmp_path / "modern.py"
    path.write_text(PEP_695)
    # The native parser reads new syntax under any Python.
    messages = run_mypy(tmp_path, "--native-parser", "--python-version", "3.12", path.name)
    assert not disagreements(path, messages)
