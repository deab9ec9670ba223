"""Gradients of loops against JAX and PyTorch, their first calls, and the memory `remat` saves."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness import OURS, Contender, compare
from networks import Block

import shapely_ad as sa

BATCH, WIDTH = 32, 256


def _arrays(*shapes: tuple[int, ...]) -> list[Any]:
    """Scaled as a layer's weights are."""
    rng = np.random.default_rng(0)
    return [(rng.standard_normal(shape) / shape[-1] ** 0.5).astype(np.float32) for shape in shapes]


def rnn_data(steps: int) -> tuple[list[Any], list[Any]]:
    weight, xs = _arrays((16, 16), (steps, 16))
    return [0.9 * weight], [np.zeros(16, np.float32), xs]


def lstm_data(steps: int) -> tuple[list[Any], list[Any]]:
    gates = 4 * WIDTH
    *weights, xs = _arrays((WIDTH, gates), (WIDTH, gates), (gates,), (steps, BATCH, WIDTH))
    return weights, [np.zeros((BATCH, WIDTH), np.float32), xs]


def rnn(scan: Any, tanh: Any, sigmoid: Any, weights: Any, start: Any, xs: Any) -> Any:
    def step(h: Any, x: Any) -> Any:
        h = tanh(weights[0] @ h + x)
        return h, h

    return (scan(step, start, xs)[1] ** 2).sum()


def lstm(scan: Any, tanh: Any, sigmoid: Any, weights: Any, start: Any, xs: Any) -> Any:
    def step(carry: Any, x: Any) -> Any:
        z = x @ weights[0] + carry[0] @ weights[1] + weights[2]
        i, f, g, o = (z[:, k * WIDTH : (k + 1) * WIDTH] for k in range(4))
        c = sigmoid(f) * carry[1] + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)
        return (h, c), h

    return (scan(step, (start, start), xs)[1] ** 2).sum()


MODELS: dict[str, tuple[Callable[..., Any], Callable[[int], Any]]] = {
    "rnn": (rnn, rnn_data),
    "lstm": (lstm, lstm_data),
}


def ours(name: str, steps: int) -> Contender:
    model, data = MODELS[name]
    weights, inputs = ([sa.tensor(x) for x in part] for part in data(steps))
    gradient = sa.jit(sa.grad(partial(model, sa.scan, sa.Tensor.tanh, sa.Tensor.sigmoid)))
    return partial(gradient, weights, *inputs)


def with_jax(name: str, steps: int) -> Contender:
    import jax

    model, data = MODELS[name]
    weights, inputs = jax.device_put(data(steps))
    gradient = jax.jit(jax.grad(partial(model, jax.lax.scan, jax.numpy.tanh, jax.nn.sigmoid)))
    return lambda: jax.block_until_ready(gradient(weights, *inputs))


def with_torch(name: str, steps: int) -> Contender:
    import torch

    def scan(step: Any, carry: Any, xs: Any) -> Any:
        ys = []
        for x in xs:
            carry, y = step(carry, x)
            ys.append(y)
        return carry, torch.stack(ys)

    model, data = MODELS[name]
    weights, inputs = ([torch.tensor(x) for x in part] for part in data(steps))
    weights = [x.requires_grad_() for x in weights]
    loss = partial(model, scan, torch.tanh, torch.sigmoid, weights, *inputs)
    return lambda: torch.autograd.grad(loss(), weights)


def torch_layer(steps: int) -> Contender:
    """PyTorch's own fused layer, which is no loop that a user writes."""
    import torch

    layer, xs = torch.nn.LSTM(WIDTH, WIDTH), torch.tensor(lstm_data(steps)[1][1])
    return lambda: torch.autograd.grad((layer(xs)[0] ** 2).sum(), list(layer.parameters()))


def loops() -> None:
    makers = {OURS: ours, "jax": with_jax, "torch": with_torch}
    small = {name: make("rnn", 2000) for name, make in makers.items()}
    compare("Gradient of 2,000 steps, 16 x 16", small, 0.7, rivals=["jax"])
    large = {name: make("lstm", 200) for name, make in makers.items()}
    compare("Gradient of an LSTM, 200 steps", large, 1, unchecked={"nn.LSTM": torch_layer(200)})


def first_call(name: str, steps: str) -> float:
    """How much longer it takes than the second."""
    run, clock = ours(name, int(steps)), [time.perf_counter()]
    for _ in range(2):
        run()
        clock.append(time.perf_counter())
    return (clock[1] - clock[0]) - (clock[2] - clock[1])


def peak_mib(way: str, wrapper: str) -> float:
    """Of a transformer's gradient: 12 blocks of width 256, on 8 x 256 tokens."""
    wrap: Any = sa.remat if wrapper == "remat" else lambda f: f

    def loss(blocks: list[Block], x: Any) -> Any:
        for block in blocks:
            x = wrap(block)(x)
        return (x * x).mean()

    blocks = [Block(256, key) for key in sa.random.split(sa.random.key(0), 12)]
    x = sa.random.normal(sa.random.key(1), (8, 256, 256))
    gradient = sa.jit(sa.grad(loss)) if way == "jit" else sa.grad(loss)
    tracemalloc.start()
    gradient(blocks, x)
    return tracemalloc.get_traced_memory()[1] / 2**20


def attention_mib(way: str, length: str) -> float:
    """Of causal attention, forward and backward: 8 heads of width 64."""
    keys = sa.random.split(sa.random.key(0), 3)
    operands: Any = [sa.random.normal(key, (1, 8, int(length), 64)) for key in keys]
    gradient = sa.grad(lambda qkv: sa.nn.attention(qkv[0], qkv[1], qkv[2], causal=True).sum())
    gradient([x[:, :, :64] for x in operands])  # So that the compiler's memory is left out.
    tracemalloc.start()
    (sa.jit(gradient) if way == "jit" else gradient)(operands)
    return tracemalloc.get_traced_memory()[1] / 2**20


def in_new_process(function: Callable[..., float], *args: str, **environment: str) -> float:
    code = f"import control; print(control.{function.__name__}(*{args}))"
    folder, variables = os.path.dirname(os.path.abspath(__file__)), os.environ | environment
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=variables))


def first_calls() -> None:
    for name in MODELS:
        for steps in (100, 10_000):
            with tempfile.TemporaryDirectory() as cache:
                cold = in_new_process(first_call, name, str(steps), NUMBA_CACHE_DIR=cache)
            print(f"First call, {name}, {steps:,} steps, no cache: {cold:.1f} s more", flush=True)


def memory() -> None:
    for way in ("eager", "jit"):
        stored, recomputed = (in_new_process(peak_mib, way, how) for how in ("plain", "remat"))
        share = recomputed / stored
        print(
            f"Peak MiB, {way}: {stored:.0f}, with remat {recomputed:.0f} ({share:.2f})", flush=True
        )


def long_attention() -> None:
    for way in ("eager", "jit"):
        peaks = {n: in_new_process(attention_mib, way, str(n)) for n in (2048, 4096, 8192)}
        print(f"Peak MiB of attention, {way}:", *(f"{x:.0f} at {n}" for n, x in peaks.items()))


PARTS = {"loops": loops, "compile": first_calls, "remat": memory, "attention": long_attention}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    only = parser.parse_args().only
    for part in [only] if only else PARTS:
        PARTS[part]()
