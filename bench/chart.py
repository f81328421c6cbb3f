"""The README's chart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from processes import count_threads

BAR_HEIGHT = 0.27
CONTENDERS = {"hostcann": "#1f6feb", "ONNX Runtime": "#6e7781", "OpenVINO": "#c4cad1"}


def draw(times: Mapping[int, Mapping[str, Sequence[float]]], path: Path) -> None:
    """`times` holds each contender's time over ONNX Runtime's, by threads and then by model."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1 + 0.4 * len(times[1])), layout="constrained")
    for axes, (threads, models) in zip(figure.subplots(1, len(times), sharey=True), times.items()):
        for i, (name, colour) in enumerate(CONTENDERS.items()):
            places = [row + (i - 1) * BAR_HEIGHT for row in range(len(models))]
            lengths = [shares[i] for shares in models.values()]
            bars = axes.barh(places, lengths, BAR_HEIGHT, color=colour, label=name)
            if name == "hostcann":
                axes.bar_label(bars, fmt="%.2f", padding=-24, fontsize=7, color="white")

        axes.set_yticks(range(len(models)), list(models))
        axes.set_ylim(len(models) - 0.5, -0.5)
        axes.set_xlabel(f"Time over ONNX Runtime's, {count_threads(threads)}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=100)
