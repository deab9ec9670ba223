"""Export a model to ONNX by way of PyTorch, and run the file in ONNX Runtime."""

import argparse
from pathlib import Path

import onnxruntime
import torch
from small_vit import digits, fresh_model

import shapely_ad as sa


def run(path: Path) -> float:
    """The largest difference between the runtime's logits and ours, on other images."""
    model = fresh_model()
    example = sa.place(digits(0)[0], "torch").unwrap()
    program = torch.onnx.export(
        sa.to_torch(model), (example,), input_names=["images"], verbose=False
    )
    program.save(path)
    images, _ = digits(1)
    (logits,) = onnxruntime.InferenceSession(path).run(None, {"images": images.numpy()})
    return float(abs(logits - model(images).numpy()).max())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default="vit.onnx", metavar="FILE")
    print(f"largest difference from our logits: {run(parser.parse_args().output):.1e}")
