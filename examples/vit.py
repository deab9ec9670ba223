"""A vision transformer: classify a photograph.

python examples/vit.py photograph.jpg
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NewType, TypeVar

from placement import parse_with_place
from pretrained import Settings, fetch, plain_errors, print_likeliest, read_photograph

import shapely_ad as sa
from shapely_ad import F32, Mul, Tensor, nn

Grid = NewType("Grid", int)  # patches along one side
Patch = NewType("Patch", int)  # pixels along one side of a patch
Heads = NewType("Heads", int)
Head = NewType("Head", int)
Hidden = NewType("Hidden", int)
Classes = NewType("Classes", int)
Side = Mul[Grid, Patch]
Width = Mul[Heads, Head]
B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)

EPS: Final = 1e-12
RENAMED: Final = {
    "vit.": "",
    "embeddings.patch_embeddings.projection": "patches",
    "embeddings.position_embeddings": "positions",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.attention": "attention",
    "attention.output.dense": "attention.output",
    "intermediate.dense": "up",
    "output.dense": "down",
}


@dataclass(frozen=True)
class Config:
    grid: Grid
    patch: Patch
    heads: Heads
    head: Head
    hidden: Hidden
    classes: Classes
    depth: int


class Block(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 3), config.heads * config.head
        self.layernorm_before = nn.LayerNorm(width, EPS)
        self.attention = nn.MultiHeadAttention(width, config.heads, key=keys[0])
        self.layernorm_after = nn.LayerNorm(width, EPS)
        self.up = nn.Linear(width, config.hidden, key=keys[1])
        self.down = nn.Linear(config.hidden, width, key=keys[2])

    def __call__(self, x: Tensor[F32, B, T, Width]) -> Tensor[F32, B, T, Width]:
        x = x + self.attention(self.layernorm_before(x))
        return x + self.down(self.up(self.layernorm_after(x)).gelu())


class ViT(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 4), config.heads * config.head
        self.config = config
        self.patches = nn.Conv2d(3, width, config.patch, config.patch, key=keys[0])
        self.cls_token = sa.zeros((1, 1, width))
        self.positions = 0.02 * sa.random.normal(keys[1], (1, 1 + config.grid * config.grid, width))
        self.blocks = [Block(config, key) for key in sa.random.split(keys[2], config.depth)]
        self.layernorm = nn.LayerNorm(width, EPS)
        self.classifier = nn.Linear(width, config.classes, key=keys[3])

    def __call__(self, images: Tensor[F32, B, Side, Side, 3]) -> Tensor[F32, B, Classes]:
        """The logits, for RGB values from 0 to 1."""
        patches = self.patches(2 * images - 1).flatten(1, 2)
        x = sa.concat((self.cls_token.repeat(images.shape[0], 1, 1), patches), 1) + self.positions
        for block in self.blocks:
            x = block(x)
        return self.classifier(self.layernorm(x[:, 0]))


def load(source: str) -> ViT:
    settings = Settings(source)
    settings.assume({"model_type": "vit", "hidden_act": "gelu", "layer_norm_eps": EPS})
    config = Config(
        Grid(settings["image_size"] // settings["patch_size"]),
        Patch(settings["patch_size"]),
        Heads(settings["num_attention_heads"]),
        Head(settings["hidden_size"] // settings["num_attention_heads"]),
        Hidden(settings["intermediate_size"]),
        Classes(len(settings.labels())),
        settings["num_hidden_layers"],
    )
    like = sa.eval_shape(lambda: ViT(config, sa.random.key(0)))
    return nn.from_state_dict(
        sa.load(fetch(source, "model.safetensors")), like=like, rename=RENAMED
    )


def classify(model: ViT, photograph: Path) -> Tensor[F32, Classes]:
    side = model.config.grid * model.config.patch
    image = sa.tensor(read_photograph(photograph, side)).realize(side, side, 3)
    return model(image[None])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Name what a photograph shows.")
    parser.add_argument("photograph", type=Path)
    parser.add_argument(
        "--model", default="google/vit-base-patch16-224", help="a hub name or a folder"
    )
    args, place = parse_with_place(parser)
    with plain_errors(parser):
        print_likeliest(
            classify(place(load(args.model)), args.photograph), Settings(args.model).labels()
        )


if __name__ == "__main__":
    main()
