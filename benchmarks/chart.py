"""Draws the chart of the docs from runs that `operations.py` and `zoo.py` saved with `--json`."""

import argparse
import statistics
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from operations import EAGER, JITTED, Row, medians
from zoo import COMPILED, ONNX

COLOURS = {EAGER: "#63b3ed", JITTED: "#1a4e8a", COMPILED: "#dd6b20", ONNX: "#718096"}
LABELS = {
    EAGER: "shapely_ad, eager",
    JITTED: "shapely_ad, jitted",
    COMPILED: "torch.compile",
    ONNX: "ONNX Runtime",
}


def draw_models(axes: Any, rows: list[Row]) -> None:
    names = [name for name in COLOURS if any(name in row.seconds for row in rows)]
    height = 0.8 / len(names)
    for number, name in enumerate(names):
        timed = {at: row.seconds for at, row in enumerate(rows) if name in row.seconds}
        places = [at + height * (number + 0.5) - 0.4 for at in timed]
        ratios = [seconds["torch"] / seconds[name] for seconds in timed.values()]
        axes.barh(places, ratios, height, color=COLOURS[name], label=LABELS[name])
    axes.set_yticks(range(len(rows)), [row.work for row in rows])
    axes.set(title="Models", xlabel="Speed, as a multiple of eager PyTorch's")


def draw_ops(axes: Any, rows: list[Row]) -> None:
    families = list(dict.fromkeys(row.family for row in rows))
    for at, family in enumerate(families):
        for way, place in ((EAGER, at - 0.17), (JITTED, at + 0.17)):
            ratios = [getattr(row, way) for row in rows if row.family == family]
            axes.scatter(ratios, [place] * len(ratios), s=12, color=COLOURS[way], alpha=0.7)
            axes.scatter(statistics.geometric_mean(ratios), place, 150, "black", marker="|")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(families)), families)
    axes.set(
        title="Ops: each timing, and the geometric mean",
        xlabel="Eager over PyTorch; jitted over the faster of it and JAX",
    )


def draw(models: list[Row], ops: list[Row]) -> Figure:
    figure = Figure(figsize=(11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_models(left, models)
    draw_ops(right, ops)
    for axes in (left, right):
        axes.axvline(1, color="black", linewidth=0.8)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(COLOURS), frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--zoo", type=Path, nargs="+", required=True)
    parser.add_argument("--operations", type=Path, nargs="+", required=True)
    args = parser.parse_args()
    draw(medians(args.zoo), medians(args.operations)).savefig(args.picture)
