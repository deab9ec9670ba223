"""Hand a model to PyTorch, train it there with autocast and `torch.compile`, and take it back."""

import argparse

import torch
from small_vit import digits, fresh_model, loss
from vit import ViT

import shapely_ad as sa


def train(model: ViT, steps: int, device: str, compiles: bool) -> ViT:
    module = sa.to_torch(model).to(device).train()
    forward = torch.compile(module, fullgraph=True) if compiles else module
    optimizer = torch.optim.AdamW(module.parameters(), 3e-3)
    for step in range(steps):
        images, labels = (x.unwrap() for x in sa.place(digits(step), "torch", device))
        with torch.autocast(images.device.type, torch.bfloat16):
            value = torch.nn.functional.cross_entropy(forward(images), labels)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
    weights = {path: sa.wrap(x) for path, x in module.state_dict().items()}
    return sa.place(sa.from_dict(weights, like=model), "numpy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--eager", action="store_true", help="skip torch.compile")
    args = parser.parse_args()
    model, (images, labels) = fresh_model(), digits(args.steps)
    print(f"loss before: {loss(model, images, labels):.3f}")
    model = train(model, args.steps, args.device, not args.eager)
    print(f"loss after, on the default engine: {loss(model, images, labels):.3f}")


if __name__ == "__main__":
    main()
