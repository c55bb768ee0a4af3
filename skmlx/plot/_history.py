"""The curves of a network's or a booster's training."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skmlx._estimator import layers
from skmlx._runtime.checks import check_option
from skmlx.plot._style import COLOURS, GREY, LITERAL, axes


def training_history(model: Any, ax: Axes | None = None, *, metric: str = "loss") -> Axes:
    """Plot the loss or a metric by epoch or round, on the training and the validation rows.

    A dashed line marks the epoch whose weights were kept, unless that is the last.

    Parameters
    ----------
    model : NeuralClassifier, NeuralTextClassifier or BoostedTreesClassifier
        A fitted model, or a pipeline or search that ends in one.
    ax : Axes, default=None
        Where to draw; by default, on a new figure.
    metric : str, default="loss"
        "loss", or one of the model's `metrics`. A figure for each label is averaged.
    """
    inner = layers(model)[-1]
    if not hasattr(inner, "history_"):
        raise ValueError(
            f"This {type(inner).__name__} has no training history. "
            "Pass a fitted NeuralClassifier, NeuralTextClassifier or BoostedTreesClassifier."
        )
    history = inner.history_
    check_option("metric", metric, [name for name in history if not name.startswith("val_")])
    ax = axes(ax)
    curves = {"training": metric, "validation": f"val_{metric}"}
    for colour, (label, name) in zip(COLOURS, curves.items(), strict=False):
        if values := [np.mean(value) for value in history.get(name, [])]:
            marker = "o" if len(values) < 30 else ""
            ax.plot(range(1, len(values) + 1), values, marker=marker, color=colour, label=label)
    has_epochs = hasattr(inner, "best_epoch_")
    if has_epochs and inner.best_epoch_ + 1 < inner.n_iter_:
        ax.axvline(inner.best_epoch_ + 1, color=GREY, linestyle="--", label="best epoch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("epoch" if has_epochs else "round")
    ax.set_ylabel(metric, **LITERAL)
    ax.legend(frameon=False)
    return ax
