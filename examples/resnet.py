"""ResNet-18: classify a photograph, or first train a new head to tell some photographs apart.

python examples/resnet.py photograph.jpg
python examples/resnet.py photograph.jpg --classes cat.jpg dog.jpg
"""

import argparse
from pathlib import Path
from typing import Final, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from placement import parse_with_place
from pretrained import Settings, fetch, plain_errors, print_likeliest, read_photograph
from tqdm import tqdm

import shapely_ad as sa
from shapely_ad import F32, Add, Div, Index, Mul, Tensor, nn

B = TypeVar("B", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
C = TypeVar("C", bound=int)  # channels
K = TypeVar("K", bound=int)  # classes
Halved: TypeAlias = Div[Add[H, Literal[1]], Literal[2]]

MEAN: Final = sa.tensor([0.485, 0.456, 0.406])
SPREAD: Final = sa.tensor([0.229, 0.224, 0.225])
# ResNet's own files do not name ImageNet's classes.
NAMES_FROM: Final = "google/vit-base-patch16-224"


class Photograph(sa.Axis): ...


class Block(nn.Module, Generic[C]):
    def __init__(self, channels: C, key: sa.random.Key) -> None:
        keys = sa.random.split(key)
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False, key=keys[0])
        self.bn1 = nn.RunningBatchNorm(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False, key=keys[1])
        self.bn2 = nn.RunningBatchNorm(channels)

    def __call__(self, x: Tensor[F32, B, H, W, C]) -> Tensor[F32, B, H, W, C]:
        return (x + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))).relu()


class DownBlock(nn.Module, Generic[C]):
    """It halves each side, and doubles the channels."""

    def __init__(self, channels: C, key: sa.random.Key) -> None:
        keys, wide = sa.random.split(key, 3), 2 * channels
        self.conv1 = nn.Conv2d(channels, wide, 3, 2, padding=1, bias=False, key=keys[0])
        self.bn1 = nn.RunningBatchNorm(wide)
        self.conv2 = nn.Conv2d(wide, wide, 3, padding=1, bias=False, key=keys[1])
        self.bn2 = nn.RunningBatchNorm(wide)
        self.downsample = nn.Sequential(
            nn.Conv2d(channels, wide, 1, 2, bias=False, key=keys[2]), nn.RunningBatchNorm(wide)
        )

    def __call__(
        self, x: Tensor[F32, B, H, W, C]
    ) -> Tensor[F32, B, Halved[H], Halved[W], Mul[2, C]]:
        return (self.downsample(x) + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))).relu()


class Body(nn.Module, Generic[C]):
    def __init__(self, channels: C, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 9)
        self.conv1 = nn.Conv2d(3, channels, 7, 2, padding=3, bias=False, key=keys[0])
        self.bn1 = nn.RunningBatchNorm(channels)
        self.layer1 = nn.Sequential(Block(channels, keys[1]), Block(channels, keys[2]))
        self.layer2 = nn.Sequential(DownBlock(channels, keys[3]), Block(2 * channels, keys[4]))
        self.layer3 = nn.Sequential(DownBlock(2 * channels, keys[5]), Block(4 * channels, keys[6]))
        self.layer4 = nn.Sequential(DownBlock(4 * channels, keys[7]), Block(8 * channels, keys[8]))

    def __call__(self, images: Tensor[F32, B, H, W, 3]) -> Tensor[F32, B, Mul[8, C]]:
        """The features, for RGB values from 0 to 1."""
        x = nn.max_pool(self.bn1(self.conv1((images - MEAN) / SPREAD)).relu(), 3, 2, padding=1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((1, 2))


class ResNet(nn.Module, Generic[C, K]):
    def __init__(self, body: Body[C], classes: K, key: sa.random.Key) -> None:
        self.body = body
        self.fc = nn.Linear(8 * body.bn1.weight.shape[0], classes, key=key)

    def __call__(self, images: Tensor[F32, B, H, W, 3]) -> Tensor[F32, B, K]:
        return self.fc(self.body(images))


def loss(
    model: ResNet[C, K], images: Tensor[F32, B, H, W, 3], labels: Tensor[Index[K], B]
) -> tuple[Tensor[F32], ResNet[C, K]]:
    """Also the model, with its running statistics moved towards this batch's."""
    logits, model = nn.with_batch_statistics(model, lambda model: model(images))
    return nn.cross_entropy(logits, labels), model


def tune(body: Body[C], examples: Tensor[F32, K, H, W, 3], steps: int) -> ResNet[C, K]:
    """A new head on a frozen body, for one class for each example. It sees them rolled about."""
    classes, optimizer = examples.shape[0], sa.optim.Adam(3e-3)
    model = ResNet(sa.freeze(body), classes, sa.random.key(0))
    state, labels = optimizer.init(model), sa.arange(classes).repeat(2)
    for step in (progress := tqdm(range(steps), desc="tuning")):
        images = sa.concat((examples.roll(7 * step, 1), examples.roll(7 * step, 2).flip(2)))
        (value, model), grads = sa.value_and_grad(loss, has_aux=True)(model, images, labels)
        model, state = optimizer.step(model, grads, state)
        progress.set_postfix(loss=f"{value.item():.3f}", refresh=False)
    return model


def load(source: str) -> ResNet[64, 1000]:
    Settings(source).assume({"architecture": "resnet18"})
    key, weights = sa.random.key(0), sa.load(fetch(source, "model.safetensors"))
    ours = {name if name.startswith("fc.") else f"body.{name}": x for name, x in weights.items()}
    return nn.from_state_dict(ours, like=sa.eval_shape(lambda: ResNet(Body(64, key), 1000, key)))


def read_images(paths: list[Path]) -> Tensor[F32, Photograph, 224, 224, 3]:
    images = np.stack([read_photograph(path, 224, kept=0.95) for path in paths])
    return sa.tensor(images, F32).realize(Photograph, 224, 224, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description="Name what a photograph shows.")
    parser.add_argument("photograph", type=Path)
    parser.add_argument(
        "--classes", type=Path, nargs="+", metavar="PHOTOGRAPH", help="one of each new class"
    )
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a hub name or a folder")
    args, place = parse_with_place(parser)
    with plain_errors(parser):
        image, model = read_images([args.photograph]), place(load(args.model))
        if args.classes:
            tuned = tune(model.body, read_images(args.classes), steps=20)
            print_likeliest(tuned(image).sum(0), [path.stem for path in args.classes])
        else:
            print_likeliest(model(image).sum(0), Settings(NAMES_FROM).labels())


if __name__ == "__main__":
    main()
