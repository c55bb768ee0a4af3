"""The rows that a model learns from, with everything that belongs to each row."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from skmlx._data.features import Features, as_rows, count_rows, take_rows
from skmlx._data.labels import Labels, read_labels

F = TypeVar("F", bound=Features, covariant=True)
G = TypeVar("G", bound=Features)

_VALIDATION = re.compile(r"(^|_)eval_|_val$|validation_data$")


@dataclass(frozen=True, eq=False)
class TrainingSet(Generic[F]):
    """Features, labels, weights, groups and fit parameters, which are only ever split together.

    `weight` has the shape (n_rows,) or (n_rows, n_columns). Rows that share a number in `groups`
    must stay on one side of every split.
    """

    X: F
    labels: Labels
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    params: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def row_weight(self) -> np.ndarray | None:
        """One weight for each row: the mean, if its cells have their own."""
        if self.weight is None or self.weight.ndim == 1:
            return self.weight
        return self.weight.mean(axis=1)

    @property
    def row_counts(self) -> np.ndarray:
        """How many rows each stands for: its weight, unless all weights were scaled down."""
        weight = self.row_weight
        return np.ones(len(self)) if weight is None else as_row_counts(weight)

    def take(self, rows: np.ndarray) -> Self:
        """Select rows by position, also in each fit parameter that has an entry for each row."""
        params = {
            name: take_rows(value, rows) if self._has_rows(name, value) else value
            for name, value in self.params.items()
        }
        return replace(
            self,
            X=take_rows(self.X, rows),
            labels=self.labels[rows],
            weight=None if self.weight is None else self.weight[rows],
            groups=None if self.groups is None else self.groups[rows],
            params=params,
        )

    def columns(self, columns: np.ndarray) -> Self:
        """Select label columns, which may repeat, as independent unnamed labels."""
        weight = self.weight
        if weight is not None and weight.ndim == 2:
            weight = weight[:, columns]
        return replace(self, labels=self.labels.columns(columns), weight=weight)

    def with_features(self, X: G) -> "TrainingSet[G]":
        return TrainingSet(X, self.labels, self.weight, self.groups, self.params)

    def without_validation(self) -> Self:
        params = {name: v for name, v in self.params.items() if not _VALIDATION.search(name)}
        return replace(self, params=params)

    def counted(self) -> Self:
        """Leave out the rows that have no weight."""
        weight = self.row_weight
        if weight is None or weight.all():
            return self
        return self.take(np.flatnonzero(weight))

    def _has_rows(self, name: str, value: Any) -> bool:
        is_sized = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
        # A validation set may happen to have as many rows as X.
        return is_sized and count_rows(value) == len(self) and not _VALIDATION.search(name)


def as_row_counts(weight: np.ndarray) -> np.ndarray:
    """Weights count as numbers of rows, except that those scaled down are scaled back up."""
    return weight / min(1.0, weight[weight > 0].mean())


def read_rows(X: Features, Y: Any) -> tuple[Features, Labels]:
    """Return features and labels in forms that can be taken by row, if they are equally long."""
    X, labels = as_rows(X), read_labels(Y)
    if count_rows(X) != len(labels):
        raise ValueError(
            f"X and Y have inconsistent numbers of samples: {count_rows(X)} and {len(labels)}."
        )
    return X, labels


def number_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """Check the group ids of any type that a user gave, and number them from 0."""
    if groups is None:
        return None
    ids = np.asarray(groups, dtype=object if isinstance(groups, list) else None)
    if ids.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must hold one id for each of the {n_rows} rows, but has the shape {ids.shape}."
        )
    numbers, _ = pd.factorize(ids.ravel())
    if (numbers < 0).any():
        raise ValueError(
            f"groups has no id for row {numbers.argmin()}. Give such a row an id of its own."
        )
    return numbers
