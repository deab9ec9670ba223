"""A diffusion U-Net that learns to draw scikit-learn's 8 by 8 digits, after Ho et al. (2020).

It trains, and then writes a picture with a row of samples for each digit.
"""

import argparse
import math
from pathlib import Path
from typing import Final, Generic, TypeVar

from PIL import Image
from placement import HOST, Place, parse_with_place
from sklearn.datasets import load_digits
from tqdm import tqdm

import shapely_ad as sa
from shapely_ad import F32, Index, Tensor, nn


class Digit(sa.Axis): ...


class Example(sa.Axis): ...


class Level(sa.Axis): ...


B = TypeVar("B", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
In = TypeVar("In", bound=int)
Out = TypeVar("Out", bound=int)

DIGITS: Final = Digit(10)
LEVELS: Final = Level(100)
BETAS: Final = sa.linspace(1e-3, 0.15, LEVELS)
SIGNAL: Final = (1 - BETAS).cumprod(0)  # How much of an image's variance is left at each level.
BATCH: Final = 64
COLUMNS: Final = 12


class Block(nn.Module, Generic[In, Out]):
    def __init__(self, c_in: In, c_out: Out, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 4)
        self.conv1 = nn.Conv2d(c_in, c_out, 3, padding="same", key=keys[0])
        self.norm1 = nn.GroupNorm(4, c_out)
        self.condition = nn.Linear(48, c_out, key=keys[1])
        self.conv2 = nn.Conv2d(c_out, c_out, 3, padding="same", key=keys[2])
        self.norm2 = nn.GroupNorm(4, c_out)
        self.skip = nn.Conv2d(c_in, c_out, 1, padding="same", bias=False, key=keys[3])

    def __call__(
        self, x: Tensor[F32, B, H, W, In], condition: Tensor[F32, B, 48]
    ) -> Tensor[F32, B, H, W, Out]:
        h = self.norm1(self.conv1(x)) + self.condition(condition)[:, None, None]
        return self.norm2(self.conv2(h.silu())).silu() + self.skip(x)


class UNet(nn.Module):
    """Guesses the noise in images, given their levels of noise and the digits that they show."""

    def __init__(self, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 9)
        self.level = nn.Linear(20, 48, key=keys[0])
        self.digit = nn.Embedding(DIGITS, 48, key=keys[1])
        self.first = Block(1, 16, keys[2])
        self.down = nn.Conv2d(16, 24, 3, stride=2, padding=1, key=keys[3])
        self.middle = Block(24, 32, keys[4])
        self.attention = nn.MultiHeadAttention(32, 2, key=keys[5])
        self.up = nn.ConvTranspose2d(32, 12, 4, stride=2, padding=1, key=keys[6])
        self.last = Block(12 + 16, 20, keys[7])
        self.output = nn.Conv2d(20, 1, 1, init=nn.init.zeros, key=keys[8])

    def __call__(
        self,
        images: Tensor[F32, B, 8, 8, 1],
        levels: Tensor[Index[Level], B],
        digits: Tensor[Index[Digit], B],
    ) -> Tensor[F32, B, 8, 8, 1]:
        angles = levels.astype(F32)[:, None] * sa.linspace(0, -math.log(200), 10).exp()[None]
        waves = sa.concat((angles.sin(), angles.cos()), axis=1)
        condition = (self.level(waves) + self.digit(digits)).silu()
        skip = self.first(images, condition)
        x = self.middle(self.down(skip), condition)  # (B, 4, 4, 32)
        x = x + self.attention(x.flatten(1, 2)).reshape(*x.shape)
        return self.output(self.last(sa.concat((self.up(x), skip), axis=-1), condition))


def loss(
    model: UNet,
    images: Tensor[F32, B, 8, 8, 1],
    digits: Tensor[Index[Digit], B],
    key: sa.random.Key,
) -> Tensor[F32]:
    level_key, noise_key = sa.random.split(key)
    levels = sa.indices(sa.random.randint(level_key, digits.shape, 0, LEVELS), into=LEVELS)
    noise = sa.random.normal(noise_key, images.shape)
    signal = SIGNAL[levels][:, None, None, None]
    noisy = signal.sqrt() * images + (1 - signal).sqrt() * noise
    return nn.mse_loss(model(noisy, levels, digits), noise)


def train(
    model: UNet,
    images: Tensor[F32, Example, 8, 8, 1],
    digits: Tensor[Index[Digit], Example],
    steps: int,
    key: sa.random.Key,
) -> UNet:
    optimizer = sa.optim.Adam(sa.optim.cosine_decay(5e-3, steps))

    @sa.jit
    def step(
        model: UNet, state: sa.optim.State[UNet], key: sa.random.Key
    ) -> tuple[UNet, sa.optim.State[UNet], Tensor[F32]]:
        batch_key, loss_key = sa.random.split(key)
        chosen = sa.random.randint(batch_key, (BATCH,), 0, images.shape[0])
        value, grads = sa.value_and_grad(loss)(model, images[chosen], digits[chosen], loss_key)
        return *optimizer.step(model, grads, state), value

    state = optimizer.init(model)
    for step_key in (progress := tqdm(sa.random.split(key, steps), desc="training")):
        model, state, value = step(model, state, step_key)
        progress.set_postfix(loss=f"{value.item():.3f}", refresh=False)
    return model


def sample(
    model: UNet, digits: Tensor[Index[Digit], B], key: sa.random.Key
) -> Tensor[F32, B, 8, 8, 1]:
    """Start from noise, and take a little of it away at each level."""

    def denoise(
        x: Tensor[F32, B, 8, 8, 1], now: tuple[Tensor[Index[Level]], sa.random.Key]
    ) -> tuple[Tensor[F32, B, 8, 8, 1], None]:
        level, key = now
        beta, noise = BETAS[level], model(x, level.broadcast_to(digits.shape), digits)
        mean = (x - beta / (1 - SIGNAL[level]).sqrt() * noise) / (1 - beta).sqrt()
        return mean + sa.where(level > 0, beta.sqrt(), 0.0) * sa.random.normal(key, x.shape), None

    start_key, key = sa.random.split(key)
    start = sa.random.normal(start_key, (digits.shape[0], 8, 8, 1))
    schedule = sa.arange(LEVELS), sa.random.split(key, LEVELS)
    return sa.scan(denoise, start, schedule, reverse=True)[0].clip(-1, 1)


def picture(model: UNet, key: sa.random.Key) -> Image.Image:
    digits = sa.arange(DIGITS)[:, None].broadcast_to((DIGITS, COLUMNS)).flatten()
    tiles = sample(model, digits, key).reshape(DIGITS, COLUMNS, 8, 8)
    framed = tiles.pad(((0, 0), (0, 0), (1, 1), (1, 1)), -1.0)
    sheet = framed.transpose(1, 2).reshape(1, DIGITS * 10, COLUMNS * 10, 1)
    large = nn.resize(sheet, (4 * sheet.shape[1], 4 * sheet.shape[2]))
    return Image.fromarray((127.5 * (1 - large[0, :, :, 0])).numpy().astype("uint8"))


def load_data() -> tuple[Tensor[F32, Example, 8, 8, 1], Tensor[Index[Digit], Example]]:
    data = load_digits()
    images = sa.tensor(data.images / 8 - 1, F32).realize(Example, 8, 8).unsqueeze(-1)
    return images, sa.indices(data.target, into=DIGITS).realize(Example)


def run(path: Path, steps: int, place: Place = HOST) -> None:
    keys = sa.random.split(sa.random.key(0), 3)
    path.open("ab").close()  # A path that cannot be written should fail before the training.
    model = train(place(UNet(keys[0])), *load_data(), steps, keys[1])
    picture(model, keys[2]).save(path, "PNG")
    print(f"wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default="samples.png", metavar="FILE")
    parser.add_argument("--steps", type=int, default=2000)
    args, place = parse_with_place(parser)
    if args.steps < 1:
        parser.error("--steps must be at least 1")
    try:
        run(args.output, args.steps, place)
    except OSError as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
