"""The plots of a run. Each function returns whether there was anything to draw."""

from __future__ import annotations

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from comparison.cases import SWEEP
from comparison.results import OURS, SPECIALISTS, Results

COLORS = (
    "#0072b2",
    "#999999",
    "#d55e00",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#f0e442",
    "#000000",
    "#882255",
)

# Larger ratios are drawn at this one, or the few calls that a library was not made for would hide
# the losses.
LARGEST_RATIO = 4
RATIO_TICKS = (0.8, 1, 1.25, 1.5, 2, 3)


def plot_specialists(results: Results, path: Path) -> bool:
    """A point for each call that a specialist has, by the call's size."""
    points: dict[str, list[tuple[float, float]]] = {}
    for row in results.rows:
        ours = row.outcomes.get(OURS)
        for name in SPECIALISTS:
            if (outcome := row.outcomes.get(name)) and outcome.correct and ours and ours.correct:
                ratio = min(outcome.us / ours.us, LARGEST_RATIO)
                points.setdefault(name, []).append((row.bytes, ratio))
    if not points:
        return False
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, own), color, marker in zip(points.items(), COLORS[::2], "os^", strict=False):
        sizes, ratios = zip(*own, strict=True)
        label = f"{name}, {len(own)} calls"
        axes.scatter(sizes, ratios, 22, color, marker=marker, label=label, alpha=0.75)
    axes.axhline(1, color="black", linewidth=1)
    axes.set(xscale="log", yscale="log", xlabel="bytes that the call must move")
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    labels = [*map(str, RATIO_TICKS), f"{LARGEST_RATIO} or more"]
    axes.set_yticks([*RATIO_TICKS, LARGEST_RATIO], labels)
    axes.set_yticks([], minor=True)
    axes.set_ylabel("its time over rowjit's")
    axes.set_title(f"Above the line rowjit is faster, on {results.gpu}", parse_math=False)
    figure.legend(loc="outside lower center", ncols=len(points))
    figure.savefig(path)
    return True


def plot_softmax(results: Results, path: Path) -> bool:
    """Its share of copy speed against the width. A line breaks where its peer fails."""
    rows = [row for row in results.rows if row.case.group == SWEEP]
    names = [name for name in results.versions if any(name in row.outcomes for row in rows)]
    if not names:
        return False
    dtypes = list(dict.fromkeys(row.case.dtype for row in rows))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, len(dtypes), sharey=True, squeeze=False)[0]
    for axes, dtype in zip(panels, dtypes, strict=True):
        for place, name in enumerate(names):
            shares = {
                row.case.shape[-1]: 100 * row.copy_us / outcome.us if outcome.correct else math.nan
                for row in rows
                if row.case.dtype == dtype and (outcome := row.outcomes.get(name))
            }
            axes.plot(
                list(shares),
                list(shares.values()),
                ".-",
                label=name,
                color=COLORS[place % len(COLORS)],
                linewidth=2.5 if name == OURS else 1,
                zorder=3 if name == OURS else 2,
            )
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:.0f}")
        axes.tick_params(labelsize="small")
        axes.set(title=dtype, xlabel="width", ylim=(0, 105))
    panels[0].set_ylabel("share of copy speed, %")
    figure.suptitle(f"Softmax on {results.gpu}", parse_math=False)
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=min(len(names), 5))
    figure.savefig(path)
    return True


PLOTS = {"specialists.png": plot_specialists, "softmax.png": plot_softmax}
