"""The model and data that the examples on PyTorch, JAX and ONNX share: a small ViT, and digits."""

from typing import Final, TypeVar

import vit
from sklearn.datasets import load_digits

import shapely_ad as sa
from shapely_ad import F32, Index, Tensor, nn

B = TypeVar("B", bound=int)

CONFIG: Final = vit.Config(
    vit.Grid(2), vit.Patch(4), vit.Heads(2), vit.Head(16), vit.Hidden(48), vit.Classes(10), depth=1
)
BATCH: Final = 64
DATA: Final = load_digits()


def fresh_model() -> vit.ViT:
    return vit.ViT(CONFIG, sa.random.key(0))


def digits(
    step: int,
) -> tuple[Tensor[F32, 64, vit.Side, vit.Side, 3], Tensor[Index[vit.Classes], 64]]:
    """A batch of scikit-learn's digits. It depends on the step alone, so that a run can resume."""
    side = CONFIG.grid * CONFIG.patch
    rows = sa.random.randint(sa.random.key(step), (BATCH,), 0, len(DATA.target)).numpy()
    images = sa.tensor(DATA.images[rows, ..., None].repeat(3, -1) / 16, F32)
    labels = sa.indices(DATA.target[rows], into=CONFIG.classes)
    return images.realize(BATCH, side, side, 3), labels.realize(BATCH)


def loss(
    model: vit.ViT,
    images: Tensor[F32, B, vit.Side, vit.Side, 3],
    labels: Tensor[Index[vit.Classes], B],
) -> Tensor[F32]:
    return nn.cross_entropy(model(images), labels)
