"""The table's times as a picture."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .table import Row

OURS, PEER, LIMIT = "#0b6e99", "#c4571a", "#555555"


def save_plot(rows: list[Row], title: str, path: Path) -> None:
    works = list(dict.fromkeys(row.work for row in rows if row.ratio))
    figure = Figure(figsize=(9, 1.4 + 0.36 * len(works)), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        if row.ratio:
            (ours, other), place = row.ratio, works.index(row.work)
            is_limit = row.target.endswith("%")
            style: dict[str, Any] = {"marker": "|", "ms": 16, "mew": 2} if is_limit else {"marker": "s"}
            label, colour = ("the machine's limit", LIMIT) if is_limit else ("peer", PEER)
            axes.plot([ours, other], [place, place], color="#cccccc", zorder=0)
            axes.plot(ours, place, "o", color=OURS, label="scatterd")
            axes.plot(other, place, linestyle="", color=colour, label=label, **style)
    axes.set_yticks(range(len(works)), [work.replace("`", "") for work in works])
    axes.set(xscale="log", xlabel="µs a frame (less is faster)", title=title)
    axes.invert_yaxis()
    axes.grid(axis="x", color="#eeeeee")
    marks, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, marks, strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=100)
