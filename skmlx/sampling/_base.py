"""What the samplers have in common."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from skmlx._data.features import Features, as_rows
from skmlx._data.labels import Labels
from skmlx._data.resampled import Origins, origins_of, resampled_like, row_groups_of, with_origins
from skmlx._data.training import number_groups, read_rows
from skmlx._runtime.checks import Seed, make_rng
from skmlx.model_selection import join_groups


class OverSampler(BaseEstimator):
    """Adds rows for the minority labels. A subclass supplies `_resample`."""

    random_state: Seed
    # Whether the target that it returns says where each row comes from.
    marks_origins = True

    minority_labels_: np.ndarray
    sample_indices_: np.ndarray
    groups_: np.ndarray

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__fit_resample: ClassVar = {"groups": True}

    def fit(self, X: Features, y: Any, groups: Any = None) -> Self:
        """Set the attributes that `fit_resample` sets, and discard the rows."""
        self.fit_resample(X, y, groups)
        return self

    def fit_resample(self, X: Features, y: Any, groups: Any = None) -> tuple[Any, Any]:
        """Return the given rows, followed by the added ones.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, n_features)
            Features.
        y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
            Target. In a matrix, NaN means "not annotated".
        groups : array of shape (n_rows,), default=None
            Group of each row. Added rows join the groups of the rows that they come from.

        Returns
        -------
        X, y
            In the forms in which they came; pandas objects get a new index. A skmlx model that is
            fitted on this `y` keeps `groups_` whole in its own splits, and extends the weights and
            groups of the given rows to the added ones.
        """
        X, labels = read_rows(X, y)
        groups = number_groups(resampled_like(y, groups), len(labels))
        groups, earlier = join_groups(groups, row_groups_of(y)), origins_of(y)
        if groups is None:
            groups = np.arange(len(labels))
        minority, _ = minority_labels(labels.counts()[0])
        X, y, seeds, groups = self._resample(
            X, as_rows(y), labels, groups, make_rng(self.random_state)
        )
        self.minority_labels_ = labels.space.names[minority]
        self.sample_indices_ = np.concatenate([np.arange(len(labels)), seeds])
        self.groups_ = groups[self.sample_indices_]
        sources = self.sample_indices_ if earlier is None else earlier.rows[self.sample_indices_]
        return X, with_origins(y, Origins(sources, self.groups_))

    def _resample(
        self, X: Features, y: Any, labels: Labels, groups: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Any, np.ndarray, np.ndarray]:
        """Return new `X` and `y`, the seed of each added row, and the groups of the given rows."""
        raise NotImplementedError


def minority_labels(counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the labels whose imbalance ratio (IRLbl) is above the mean (MeanIR), and that mean.

    A label's ratio is the count of the commonest label over its own. Absent labels have none.
    """
    present = np.flatnonzero(counts)
    if len(present) == 0:
        return present, 1.0
    ratios = counts.max() / counts[present]
    return present[ratios > ratios.mean()], float(ratios.mean())


def minority_bags(labels: Labels) -> dict[int, np.ndarray]:
    """The rows of each minority label."""
    by_label = labels.on.tocsc()
    starts, minority = by_label.indptr, minority_labels(labels.counts()[0])[0].tolist()
    return {label: by_label.indices[starts[label] : starts[label + 1]] for label in minority}
