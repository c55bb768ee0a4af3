"""The curves of a network's training."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skmlx._estimator import layers
from skmlx._runtime.checks import check_option
from skmlx.plot._style import COLOURS, GREY, LITERAL, axes


def training_history(model: Any, ax: Axes | None = None, *, metric: str = "loss") -> Axes:
    """Plot a network's loss or a metric by epoch, on the training and the validation rows.

    A dashed line marks the epoch whose weights were kept, unless that is the last.

    Parameters
    ----------
    model : NeuralClassifier or NeuralTextClassifier
        A fitted network, or a pipeline or search that ends in one.
    ax : Axes, default=None
        Where to draw; by default, on a new figure.
    metric : str, default="loss"
        "loss", or one of the model's `metrics`. A figure for each label is averaged.
    """
    network = layers(model)[-1]
    if not hasattr(network, "history_"):
        raise ValueError(
            f"This {type(network).__name__} has no training history. "
            "Pass a fitted NeuralClassifier or NeuralTextClassifier."
        )
    history = network.history_
    check_option("metric", metric, [name for name in history if not name.startswith("val_")])
    ax = axes(ax)
    curves = {"training": metric, "validation": f"val_{metric}"}
    for colour, (label, name) in zip(COLOURS, curves.items(), strict=False):
        if values := [np.mean(value) for value in history.get(name, [])]:
            marker = "o" if len(values) < 30 else ""
            ax.plot(range(1, len(values) + 1), values, marker=marker, color=colour, label=label)
    if network.best_epoch_ + 1 < network.n_iter_:
        ax.axvline(network.best_epoch_ + 1, color=GREY, linestyle="--", label="best epoch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("epoch")
    ax.set_ylabel(metric, **LITERAL)
    ax.legend(frameon=False)
    return ax
