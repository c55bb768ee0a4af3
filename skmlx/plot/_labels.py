"""Figures of the labels of a data set."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skmlx._data.labels import Labels, read_labels
from skmlx._kernels.cooccurrence import shared_rows
from skmlx._runtime.checks import check_integer
from skmlx.datasets import Dataset
from skmlx.plot._results import Results
from skmlx.plot._style import COLOURS, axes, heat_map, log_scale, name_ticks

_NAMED_BARS = 25


def label_frequencies(data: Any, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot how many rows have each label: named bars, or for many labels a curve by rank.

    Parameters
    ----------
    data : Dataset, Results, or labels in any form that estimators take
        The labels.
    dataset : str, default=None
        Which data set, if `data` is the results of several.
    ax : Axes, default=None
        Where to draw; by default, on a new figure.
    """
    if isinstance(data, Results):
        summary = data.dataset(dataset)
        names, counts = summary.label_names, np.array(summary.label_counts)
    else:
        labels = _labels_of(data)
        names, counts = labels.space.names, labels.counts()[0]
    ax, order = axes(ax), np.argsort(-counts, kind="stable")
    if len(order) <= _NAMED_BARS:
        ax.barh(range(len(order)), counts[order], color=COLOURS[0])
        name_ticks(ax.yaxis, [names[label] for label in order], fontsize="small")
        ax.set(xlabel="rows with the label", ylim=(len(order) - 0.4, -0.6))
        return ax
    used = counts[order][counts[order] > 0]
    ax.plot(np.arange(1, len(used) + 1), used, color=COLOURS[0])
    ax.set(xlabel="labels, commonest first", ylabel="rows with the label")
    log_scale(ax, "y")
    return ax


def cooccurrence(
    data: Any, *, max_labels: int = 20, dataset: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot, for the commonest labels, the share of one label's rows that have another too.

    The parameters are those of `label_frequencies`. Results keep 25 labels for this.
    """
    check_integer("max_labels", max_labels)
    if isinstance(data, Results):
        summary = data.dataset(dataset)
        names, common = summary.label_names, summary.common_labels[:max_labels]
        shared = np.array(summary.shared_rows)[:max_labels, :max_labels]
    else:
        labels = _labels_of(data)
        names, (common, shared) = labels.space.names, shared_rows(labels.on, max_labels)
    share = shared / np.maximum(shared.diagonal(), 1)[:, None]
    np.fill_diagonal(share, np.nan)
    ax, shown = axes(ax), [names[label] for label in common]
    heat_map(ax, share, shown, shown, "P(column label | row label)")
    return ax


def _labels_of(data: Any) -> Labels:
    return data.labels if isinstance(data, Dataset) else read_labels(data)
