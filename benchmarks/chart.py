"""Draws the chart of the docs from what `indexing.py --json` saved."""

import argparse
import json
from pathlib import Path

from harness import Result
from matplotlib.figure import Figure

AHEAD, BEHIND = "#2b6cb0", "#c05621"


def draw(results: list[Result]) -> Figure:
    figure = Figure(figsize=(8, 0.3 * len(results) + 1), layout="constrained")
    axes = figure.subplots()
    names, ratios = [result.work for result in results], [result.ratio for result in results]
    axes.barh(names, ratios, color=[AHEAD if ratio >= 1 else BEHIND for ratio in ratios])
    targets = [result.target or 1 for result in results]
    axes.scatter(targets, names, marker="|", s=160, color="black", label="target", zorder=3)
    for row, (result, target) in enumerate(zip(results, targets, strict=True)):
        text = f"  {result.ratio:.2f}x {result.fastest_peer}"
        axes.text(max(result.ratio, target), row, text, va="center", fontsize=9)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xlim=(0, 1.3 * max(ratios)), xlabel="Speed, as a multiple of the fastest peer's")
    axes.invert_yaxis()
    axes.margins(y=0.02)
    axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    draw([Result(**row) for row in json.loads(args.results.read_text())]).savefig(args.picture)
