"""The confusion matrix and per-seal accuracy of an evaluation."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from runtime.reporting.evaluation import Outcome

MOST_SEALS = 80  # More labels than this cannot be read, so only the worst seals are drawn.


def write_plots(outcomes: Sequence[Outcome], folder: Path) -> None:
    """As SVG with real text, so that the viewer's fonts draw names in any script."""
    folder.mkdir(parents=True, exist_ok=True)
    scans = Counter(one.truth for one in outcomes if one.truth)
    right = Counter(one.truth for one in outcomes if one.right)
    matched = Counter(one.truth for one in outcomes if one.right and one.decision == "match")
    names = sorted(scans, key=lambda name: (matched[name] / scans[name], name))[:MOST_SEALS]
    size = 3 + 0.18 * len(names)
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure((7, size), layout="tight")
        axes = figure.subplots()
        axes.barh(names, [right[name] / scans[name] for name in names], color="#b9cbe0", label="named first")
        axes.barh(
            names, [matched[name] / scans[name] for name in names], 0.45, color="#1f5f9e", label="matched"
        )
        axes.set(xlim=(0, 1), xlabel="share of the seal's scans", title="Accuracy per seal, worst first")
        axes.invert_yaxis()
        figure.legend(loc="upper right")
        figure.savefig(folder / "per-seal.svg")
        _confusion(outcomes, sorted(names), size + 1).savefig(folder / "confusion.svg")


def _confusion(outcomes: Sequence[Outcome], names: list[str], size: float) -> Figure:
    places = {name: place for place, name in enumerate(names)}
    rows, columns = [*names, "(not enrolled)"], [*names, "(another seal)", "(review)", "(unknown)"]
    counts = np.zeros((len(rows), len(columns)), int)
    for one in outcomes:
        if one.truth is None or one.truth in places:
            named = places.get(one.nearest or "", -3)
            counts[
                places.get(one.truth or "", -1), {"match": named, "review": -2, "unknown": -1}[one.decision]
            ] += 1
    figure = Figure((size, size), layout="tight")
    axes = figure.subplots()
    axes.imshow(counts / counts.sum(axis=1, keepdims=True).clip(1), cmap="Blues", vmin=0, vmax=1.8)
    for row, column in np.argwhere(counts):
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", fontsize=7)
    axes.set_xticks(range(len(columns)), columns, rotation=90)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel="decision", ylabel="truth", title="Confusion matrix")
    return figure
