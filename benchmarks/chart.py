"""Draws the headline speeds."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from speed import Speeds


def draw(speeds: Speeds, path: Path) -> None:
    models, thread_counts = (list(dict.fromkeys(column)) for column in zip(*speeds, strict=True))
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes, thickness = figure.add_subplot(), 0.8 / len(thread_counts)
    for index, threads in enumerate(thread_counts):
        places = np.arange(len(models)) + (index + 0.5) * thickness - 0.4
        label = f"{threads} thread{'s' * (threads > 1)}"
        bars = axes.barh(places, [speeds[model, threads] for model in models], thickness, label=label)
        axes.bar_label(bars, fmt="%.2fx", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(models)), models)
    axes.set_xlabel("Speed against the fastest peer, in float32")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "oarlock"}):
        figure.savefig(path, metadata={"Date": None})
