"""Times the zoo's published models and training steps against PyTorch.

The weights are downloaded once. PyTorch runs `transformers`, or for ResNet its own layers.
`--compilers` adds `torch.compile` and ONNX Runtime. It is opt-in because the virtual machine went
down in each full run with it, for a cause that is not known.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import torch_zoo
import zoo_models
from harness import Contender, agree, interleave
from operations import EAGER, JITTED, Row, medians
from peaks import peaks
from torch.utils.flop_counter import FlopCounterMode

import shapely_ad as sa

COMPILED, ONNX = "compiled torch", "onnx"
_FIRST_CALL = """
import time, zoo_models, shapely_ad as sa
work = zoo_models.MODELS[{name!r}]()
start = time.perf_counter()
sa.jit(work.function)(*work.arguments)
print(time.perf_counter() - start)
"""


def _in_onnx(module: Any, inputs: tuple[Any, ...]) -> Contender:
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module, inputs, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        program.save(path := Path(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(path)
    feeds = {given.name: x.numpy() for given, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feeds)[0]


def _measure(name: str, contenders: dict[str, Contender], traffic: int, rounds: int) -> Row:
    results = {contender: run() for contender, run in contenders.items()}
    for contender, result in results.items():
        if not agree(results[EAGER], result, 2e-3):
            sys.exit(f"{name}: {contender} gives other results")
    seconds = interleave(contenders, rounds)
    # PyTorch counts no operations for its fused attention on a CPU.
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # noqa: SIM117
        with FlopCounterMode(display=False) as counter:
            contenders["torch"]()
    least = peaks().least_seconds(counter.get_total_flops() / 2, traffic)
    return Row("models", name, seconds, least)


def _bytes(tree: Any) -> int:
    return sum(x.numpy().nbytes for x in sa.to_dict(tree).values())


def inference(name: str, rounds: int, with_compilers: bool) -> Row:
    work = zoo_models.MODELS[name]()
    module, inputs = torch_zoo.MODELS[name](*work.arguments[1:])
    contenders: dict[str, Contender] = {
        EAGER: partial(work.function, *work.arguments),
        JITTED: partial(sa.jit(work.function), *work.arguments),
        "torch": partial(module.eval(), *inputs),
    }
    with torch.no_grad():
        if with_compilers:
            contenders[COMPILED] = partial(torch.compile(module), *inputs)
            contenders[ONNX] = _in_onnx(module, inputs)
        return _measure(name, contenders, _bytes(work.arguments[0]), rounds)


def training(name: str, rounds: int, with_compilers: bool) -> Row:
    task, in_torch = zoo_models.STEPS[name](), torch_zoo.STEPS[name]
    contenders = {EAGER: task.trainer(jit=False), JITTED: task.trainer(), "torch": in_torch(task)}
    if with_compilers:
        contenders[COMPILED] = in_torch(task, torch.compile)
    for train in contenders.values():
        train()  # So the losses that are compared test the gradients too.
    return _measure(name, contenders, _bytes(task.model), rounds)


def sixteen_bits(rounds: int) -> None:
    works = {dtype.__name__: zoo_models.next_token(dtype) for dtype in (sa.F32, sa.BF16)}
    transforms: dict[str, Any] = {EAGER: partial, JITTED: sa.jit}
    for way, transform in transforms.items():
        calls = {k: partial(transform(x.function), *x.arguments) for k, x in works.items()}
        seconds = interleave(calls, rounds)
        shown = (
            f"{k} {1e3 * seconds[k]:.1f} ms, {_bytes(x.arguments[0]) >> 20} MiB"
            for k, x in works.items()
        )
        print(
            f"Next token, {way}: {seconds['F32'] / seconds['BF16']:.2f}x in BF16.", *shown, sep="  "
        )


def first_calls() -> None:
    """Each jitted model in two new processes that share a cache, which starts empty."""
    for name in zoo_models.MODELS:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", _FIRST_CALL.format(name=name)]
            folder, settings = Path(__file__).parent, os.environ | {"NUMBA_CACHE_DIR": cache}
            cold, warm = (
                float(subprocess.check_output(command, cwd=folder, env=settings)) for _ in range(2)
            )
        print(f"First call of {name}: {cold:.1f} s cold, {warm:.1f} s from the cache", flush=True)


def line(row: Row, columns: Iterable[str]) -> str:
    """Of a table in Markdown."""
    base = row.seconds["torch"]
    ratios = (
        f"{base / row.seconds[x]:.2f}×" if x in row.seconds else ""  # noqa: RUF001
        for x in columns
    )
    share = row.least_seconds / row.seconds[JITTED]
    return f"| {row.work} | {1e3 * base:.0f} | {' | '.join(ratios)} | {share:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the rows with one of these")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--compilers", action="store_true", help="add torch.compile and ONNX")
    parser.add_argument("--json", type=Path, help="save the timings")
    parser.add_argument("--medians", type=Path, nargs="+", help="report on saved runs instead")
    args = parser.parse_args()

    def is_wanted(name: str) -> bool:
        return any(word in name for word in args.words or [""])

    columns = {EAGER: "Eager", JITTED: "Jitted"}
    if args.compilers:
        columns |= {COMPILED: "`torch.compile`", ONNX: "ONNX Runtime"}
    print("| Work | PyTorch, ms", *columns.values(), "Share of peak |", sep=" | ")
    print("|---" * (3 + len(columns)) + "|")
    if args.medians:
        print(*(line(row, columns) for row in medians(args.medians)), sep="\n")
        return
    rows = []
    for measure, names in ((inference, zoo_models.MODELS), (training, zoo_models.STEPS)):
        for name in filter(is_wanted, names):
            torch.compiler.reset()  # Or it takes this model for the last one at new sizes.
            rows.append(measure(name, args.rounds, args.compilers))
            print(line(rows[-1], columns), flush=True)
    if args.json:
        args.json.write_text(json.dumps(rows))
    print(peaks())
    if is_wanted("BF16"):
        sixteen_bits(args.rounds)
    if is_wanted("first calls"):
        first_calls()


if __name__ == "__main__":
    main()
