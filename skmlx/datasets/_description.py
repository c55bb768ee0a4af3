"""Summarise the labels of a data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from skmlx._data.labels import Labels, read_labels
from skmlx._runtime.checks import check_integer
from skmlx.datasets._dataset import Dataset

# Pairs grow with the square of the labels, and rare labels give little evidence.
_PAIRED_LABELS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """What `describe` finds. Print it for a summary.

    Attributes
    ----------
    n_rows, n_labels : int
        Shape of the labels.
    n_features : int or None
        None if only labels were given.
    cardinality : float
        Mean number of labels in a row.
    density : float
        Share of the annotated cells that are on.
    distinct_sets, unique_sets : int
        Number of different label sets, and of those that only one row has.
    empty_rows, missing_cells, unused_labels : int
        Rows with no label, cells that are not annotated, and labels that no row has.
    mean_imbalance, max_imbalance : float
        The commonest label's count over each used label's count: mean and maximum.
    label_counts : Series
        Number of rows with each label, commonest first.
    dependencies : DataFrame
        Pairs of labels by falling mutual information: ``first``, ``second``, the rows that have
        both (``together``), their ``correlation``, and the ``information`` in bits.
    """

    n_rows: int
    n_features: int | None
    n_labels: int
    cardinality: float
    density: float
    distinct_sets: int
    unique_sets: int
    empty_rows: int
    missing_cells: int
    unused_labels: int
    mean_imbalance: float
    max_imbalance: float
    label_counts: pd.Series
    dependencies: pd.DataFrame

    def summary(self) -> dict[str, int | float]:
        """Return the single figures by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}

    def __repr__(self) -> str:
        lines = [
            f"{name:<15}{value:>12{',.3f' if isinstance(value, float) else ','}}"
            for name, value in self.summary().items()
        ]
        if len(self.dependencies):
            lines += ["", self.dependencies.round(3).to_string(index=False)]
        return "\n".join(lines)


def describe(data: Dataset | Any, *, n_pairs: int = 10) -> Description:
    """Measure cardinality, density, label sets, imbalance and the strongest dependencies.

    Parameters
    ----------
    data : Dataset, or labels in any form that estimators take
        What to describe.
    n_pairs : int, default=10
        How many dependencies to list. They are sought among the 1,000 commonest labels, each
        pair on the rows where both are annotated.

    Returns
    -------
    Description
        The figures.

    Examples
    --------
    >>> found = describe([["cat", "pet"], ["dog", "pet"], ["cat", "pet"], ["fox"]])
    >>> found.cardinality, found.distinct_sets, found.max_imbalance
    (1.75, 3, 3.0)
    """
    check_integer("n_pairs", n_pairs, 0)
    labels = data.labels if isinstance(data, Dataset) else read_labels(data)
    n_rows, n_labels = labels.shape
    counts = labels.counts()[0].astype(np.int64)
    order = np.argsort(-counts, kind="stable")
    used = order[counts[order] > 0]
    imbalance = counts.max() / counts[used] if len(used) else np.array([np.nan])
    set_sizes = np.bincount(labels.distinct()[1])
    missing = 0 if labels.missing is None else int(labels.missing.nnz)
    return Description(
        n_rows=n_rows,
        n_features=len(data.feature_names) if isinstance(data, Dataset) else None,
        n_labels=n_labels,
        cardinality=float(labels.on.nnz / max(1, n_rows)),
        density=float(labels.on.nnz / max(1, n_rows * n_labels - missing)),
        distinct_sets=len(set_sizes),
        unique_sets=int((set_sizes == 1).sum()),
        empty_rows=int((np.diff(labels.on.indptr) == 0).sum()),
        missing_cells=missing,
        unused_labels=n_labels - len(used),
        mean_imbalance=float(imbalance.mean()),
        max_imbalance=float(imbalance.max()),
        label_counts=pd.Series(counts[order], labels.space.names[order], name="rows"),
        dependencies=_dependencies(labels, used[:_PAIRED_LABELS], n_pairs),
    )


def _dependencies(labels: Labels, columns: np.ndarray, n_pairs: int) -> pd.DataFrame:
    names, labels = labels.space.names[columns], labels.columns(columns)
    on = labels.on.astype(np.float64)
    missing = on.multiply(0) if labels.missing is None else labels.missing.astype(np.float64)
    missing.eliminate_zeros()
    a, b = np.triu_indices(len(columns), 1)
    both, gaps = (on.T @ on).toarray()[a, b], missing.sum(axis=0)
    n = len(labels) - gaps[a] - gaps[b] + (missing.T @ missing).toarray()[a, b]
    on_where_known = on.sum(axis=0)[:, None] - (on.T @ missing).toarray()
    first, second = on_where_known[a, b], on_where_known[b, a]
    cells = [both, first - both, second - both, n - first - second + both]
    margins = [first, n - first, second, n - second]
    nats = (xlogy(cells, cells) - xlogy(margins, margins)).sum(axis=0) + xlogy(n, n)
    spread = np.sqrt(np.prod(margins, axis=0))
    varying = np.flatnonzero(spread > 0)
    best = varying[np.argsort(-nats[varying], kind="stable")[:n_pairs]]
    return pd.DataFrame(
        {
            "first": names[a[best]],
            "second": names[b[best]],
            "together": both[best].astype(np.int64),
            "correlation": (n * both - first * second)[best] / spread[best],
            "information": np.maximum(nats[best], 0) / n[best] / np.log(2),
        }
    )
