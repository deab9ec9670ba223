"""Times each family of ops, forward and then with the backward pass, eagerly and under `jit`."""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from harness import Contender, agree, interleave
from operation_cases import FAMILIES, RNG, Case, Function
from peaks import peaks

import shapely_ad as sa

EAGER, JITTED = "eager", "jitted"


class Row(NamedTuple):
    family: str
    work: str
    seconds: dict[str, float]
    least_seconds: float

    def _best(self, *peers: str) -> float:
        return min(time for name, time in self.seconds.items() if name.startswith(peers))

    @property
    def eager(self) -> float:
        """Against PyTorch."""
        return self._best("torch") / self.seconds[EAGER]

    @property
    def jitted(self) -> float:
        """Against the faster of PyTorch and JAX."""
        return self._best("torch", "jax") / self.seconds[JITTED]

    def __str__(self) -> str:
        times = ", ".join(f"{name} {1e3 * time:.3g}" for name, time in self.seconds.items())
        share = self.least_seconds / self.seconds[JITTED]
        return f"{self.work:52} {self.eager:5.2f}x {self.jitted:5.2f}x {share:4.0%}  ms: {times}"


def _with_backward(vjp: Function, f: Function, floats: Sequence[int]) -> Function:
    def run(cotangent: Any, *operands: Any) -> Any:
        def of_floats(*varied: Any) -> Any:
            given = dict(zip(floats, varied, strict=True))
            return f(*(given.get(at, x) for at, x in enumerate(operands)))

        out, pullback = vjp(of_floats, *(operands[at] for at in floats))
        return out, *pullback(cotangent)

    return run


def _torch_vjp(f: Function, *operands: Any) -> tuple[Any, Function]:
    leaves = [x.detach().requires_grad_() for x in operands]
    out = f(*leaves)
    return out, partial(torch.autograd.grad, out, leaves)


def _contenders(case: Case, arrays: list[Any], backward: bool) -> dict[str, Contender]:
    ours, in_torch, in_jax = case.ours, case.torch, case.jax
    if backward:
        floats = [at for at, x in enumerate(arrays) if x.dtype.kind == "f"]
        shape = ours(*map(sa.tensor, arrays)).shape
        arrays = [RNG.standard_normal(shape, np.float32), *arrays]
        ours, in_torch, in_jax = (
            _with_backward(vjp, f, floats)
            for vjp, f in ((sa.vjp, ours), (_torch_vjp, in_torch), (jax.vjp, in_jax))
        )
    tensors, theirs = list(map(sa.tensor, arrays)), list(map(torch.tensor, arrays))
    run_jax = partial(jax.jit(in_jax), *map(jax.numpy.array, arrays))
    contenders: dict[str, Contender] = {
        EAGER: partial(ours, *tensors),
        JITTED: partial(sa.jit(ours), *tensors),
        "jax": lambda: jax.block_until_ready(run_jax()),
        "torch": partial(in_torch, *theirs),
    }
    if case.has_images:
        last = [x.permute(0, 3, 1, 2) if x.ndim == 4 else x for x in theirs]
        contenders["torch"] = partial(in_torch, *(x.contiguous() for x in last))
        contenders["torch channels last"] = partial(in_torch, *last)
    return contenders


def _as_list(result: Any, channels_second: bool = False) -> list[Any]:
    results = result if isinstance(result, tuple) else (result,)
    return [x.permute(0, 2, 3, 1) if channels_second and x.ndim == 4 else x for x in results]


def measure(case: Case, rounds: int) -> Iterator[Row]:
    arrays = case.arrays()
    for backward in (False, True)[: 1 + case.has_gradient]:
        work, contenders = case.label + " +grad" * backward, _contenders(case, arrays, backward)
        expected = _as_list(contenders[EAGER]())
        for name, run in contenders.items():
            if not agree(expected, _as_list(run(), case.has_images and "torch" in name), 1e-3):
                sys.exit(f"{work}: {name} gives other results")
        traffic = sum(np.asarray(x).nbytes for x in (*arrays, *expected))
        least = peaks().least_seconds(case.multiplications * (1 + 2 * backward), traffic)
        yield Row(case.family, work, interleave(contenders, rounds, turn=0.03, rest=0.01), least)


def summary(rows: Sequence[Row]) -> Iterator[str]:
    """A table in Markdown."""

    def spread(ratio: Callable[[Row], float], chosen: Sequence[Row]) -> str:
        ratios = list(map(ratio, chosen))
        return f"{statistics.geometric_mean(ratios):.2f}× | {min(ratios):.2f}×"  # noqa: RUF001

    yield "| Family | Timings | Eager, mean | least | Jitted, mean | least | Share of peak |"
    yield "|---" * 7 + "|"
    families = {row.family: [x for x in rows if x.family == row.family] for row in rows}
    for family, chosen in (families | {"all": rows}).items():
        share = statistics.median(x.least_seconds / x.seconds[JITTED] for x in chosen)
        ratios = spread(lambda x: x.eager, chosen), spread(lambda x: x.jitted, chosen)
        yield f"| {family} | {len(chosen)} | {' | '.join(ratios)} | {share:.0%} |"


def medians(files: Sequence[Path]) -> list[Row]:
    """Each contender's median over the runs that `--json` saved."""
    runs = [[Row(*row) for row in json.loads(file.read_bytes())] for file in files]
    return [
        alike[0]._replace(
            seconds={k: statistics.median(x.seconds[k] for x in alike) for k in alike[0].seconds},
            least_seconds=statistics.median(x.least_seconds for x in alike),
        )
        for alike in zip(*runs, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the families or ops with one of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="save the timings")
    parser.add_argument("--medians", type=Path, nargs="+", help="report on saved runs instead")
    args = parser.parse_args()
    if args.medians:
        print(*(rows := medians(args.medians)), sep="\n")
    else:
        cases = [case for family in FAMILIES for case in family()]
        cases = [x for x in cases if any(w in f"{x.family} {x.label}" for w in args.words or [""])]
        if not cases:
            parser.error("no op has any of those words in its name")
        print(f"{peaks()}. Then: eager over PyTorch, jitted over the faster peer, share of peak.")
        rows = []
        for row in (row for case in cases for row in measure(case, args.rounds)):
            print(row, flush=True)
            rows.append(row)
    print(*summary(rows), sep="\n")
    if args.json:
        args.json.write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
