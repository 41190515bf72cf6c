"""Plots what rowjit_ablation has measured, and prints each series' geometric mean and worst share.

plot_ablation.py ablation.json ablation.png
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

SERIES = {
    "one_kernel": ("(a) one kernel of 1024 threads", "#999999", "-"),
    "three_buckets": ("(b) three buckets, run-time bounds", "#e69f00", "--"),
    "three_buckets_unrolled": ("(b) three buckets, 8 constant trips", "#d55e00", "-"),
    "heuristic": ("(c) rowjit, heuristic", "#0072b2", "-"),
    "tuned": ("(d) rowjit, tuned", "#009e73", "--"),
}


def draw_panel(axes: Axes, dtype: str, results: dict[str, Any], baseline_edges: list[int]) -> None:
    for edge in results["edges"]:
        axes.axvline(edge, color="#e4e4e4", linewidth=0.6, zorder=0)
    for edge in baseline_edges:
        axes.axvline(edge, color="#d55e00", linewidth=0.8, linestyle=":", zorder=0)
    widths = [point["width"] for point in results["points"]]
    for key, (label, color, style) in SERIES.items():
        shares = [100 * point[key] for point in results["points"]]
        axes.plot(widths, shares, style, label=label, color=color, marker=".", markersize=3)
        print(f"{dtype} {key}: {geometric_mean(shares):.1f}%, {min(shares):.1f}%")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.set(title=dtype, xlabel="width", ylim=(0, 105))


def plot(document: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    panels = figure.subplots(1, len(document["dtypes"]), sharey=True, squeeze=False)[0]
    for axes, (dtype, results) in zip(panels, document["dtypes"].items(), strict=True):
        draw_panel(axes, dtype, results, document["baseline_edges"])
    panels[0].set_ylabel("share of copy speed, %")
    figure.suptitle(
        f"Softmax on {document['gpu']}. Bucket edges: grey for rowjit, dotted for (b).",
        parse_math=False,
    )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    plot(json.loads(arguments.results.read_text()), arguments.picture)


if __name__ == "__main__":
    main()
