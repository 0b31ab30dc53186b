"""The curves of a run."""

from collections.abc import Mapping, Sequence
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

History = Sequence[Mapping[str, float]]

# For each metric: its label, its colour, and how its last value is written.
LOSSES = {
    "loss": ("loss", "#0072b2", ".4g"),
    "cross_entropy": ("cross-entropy", "#009e73", ".4g"),
}
ACCURACIES = {
    "train_accuracy": ("training", "#0072b2", ".2%"),
    "test_accuracy": ("test", "#d55e00", ".2%"),
}


def draw_curves(history: History, title: str) -> bytes:
    """A PNG of the loss beside the accuracy, both against the epoch."""
    figure = Figure(figsize=(10, 4))
    figure.suptitle(title)
    # Fixed margins, because automatic ones draw the figure twice.
    margins = {"left": 0.08, "right": 0.98, "bottom": 0.13, "top": 0.9, "wspace": 0.25}
    left, right = figure.subplots(1, 2, gridspec_kw=margins)
    _draw(left, history, LOSSES, "loss")
    _draw(right, history, ACCURACIES, "accuracy")
    left.legend(loc="upper right", frameon=False)
    right.legend(loc="lower right", frameon=False)
    left.set_ylim(0, 1.15 * left.get_ylim()[1])  # With room for the legend.
    low, high = right.get_ylim()
    right.set_ylim(top=min(high, 1 + 0.03 * (1 - low)))  # No tick may stand above 100%.
    right.yaxis.set_major_formatter(PercentFormatter(1))
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _draw(
    axes: Axes, history: History, lines: Mapping[str, tuple[str, str, str]], what: str
) -> None:
    for name, (label, colour, style) in lines.items():
        if points := [(row["epoch"], row[name]) for row in history if name in row]:
            epochs, values = zip(*points)
            marker = "o" if len(points) < 15 else ""
            label = f"{label}: {values[-1]:{style}}"
            axes.plot(epochs, values, color=colour, marker=marker, markersize=4, label=label)
    axes.set(xlabel="epoch", ylabel=what)
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
