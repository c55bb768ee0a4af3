"""Rows to learn from, handed out in chunks so that no dense form of the whole is needed."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from skmlx._data.features import Matrix, is_sparse
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.model_selection import fold_groups, splittable, train_test_split
from skmlx.preprocessing import Scaling

_CHUNK_CELLS = BATCH_CELLS // 4
# Below this share of non-zeros, sparse products are faster than dense ones.
_SPARSE_DENSITY = 0.1


class Chunk(NamedTuple):
    """Some batches in float32. A cell that is not annotated weighs 0.

    `dropout_masks` marks the units that each dense layer keeps, and is empty outside training.
    """

    features: Any
    targets: np.ndarray
    weights: np.ndarray
    dropout_masks: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class Examples:
    """The `rows` of a data set, with the weight of every cell.

    `class_weight` holds what each column's cells weigh when on and when off. With `keep_sparse`,
    the features of a chunk are a CSR matrix.
    """

    data: TrainingSet[Matrix]
    rows: np.ndarray
    class_weight: np.ndarray
    scaling: Scaling | None
    keep_sparse: bool

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, fraction: float, seed: int) -> tuple["Examples", "Examples"]:
        """Set `fraction` of the rows aside, stratified by label and in whole groups."""
        if len(self) < 2:
            raise ValueError("Early stopping cannot split 1 sample. Pass early_stopping=False.")
        size = int(np.clip(round(fraction * len(self)), 1, len(self) - 1))
        labels = Labels.unnamed(self.data.labels.on[self.rows])
        groups = fold_groups(self.data)
        groups = None if groups is None else splittable(groups[self.rows])
        kept, aside = train_test_split(
            self.rows, stratify=labels, groups=groups, test_size=size, random_state=seed
        )
        whole = self.scaled_once()
        return replace(whole, rows=kept), replace(whole, rows=aside)

    def scaled_once(self) -> "Examples":
        """Scale the features now and not in every epoch, if the copy is small."""
        n_rows = len(self.data)
        if self.scaling is None or n_rows * self._row_cells() > BATCH_CELLS:
            return self
        return replace(self, data=self.data.with_features(self._scaled(self.data.X)), scaling=None)

    def rows_per_chunk(self, n_masked: int) -> int:
        """How many rows to take at once, each with dropout masks for `n_masked` units."""
        return _CHUNK_CELLS // (self._row_cells() + self.data.labels.shape[1] + n_masked // 2)

    def chunk(self, start: int, stop: int) -> Chunk:
        rows = self.rows[start:stop]
        targets = self.data.labels.on[rows].toarray()
        weights = self._weights(rows, targets).astype(np.float32)
        return Chunk(self._scaled(self.data.X[rows]), targets.astype(np.float32), weights)

    def _row_cells(self) -> int:
        X = self.data.X
        return X.size // X.shape[0] + 1 if self.keep_sparse else prod(X.shape[1:])

    def _scaled(self, X: Any) -> Any:
        if self.scaling is not None:
            X = self.scaling.apply(X if X.dtype.kind == "f" else X.astype(np.float64))
        if self.keep_sparse:
            return sparse.csr_array(X, dtype=np.float32)
        return np.ascontiguousarray(X.toarray() if is_sparse(X) else X, np.float32)

    def _weights(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """One column for the whole row, unless the cells of a row differ."""
        weights = np.ones((len(rows), 1))
        if self.data.weight is not None:
            weights = self.data.weight[rows].reshape(len(rows), -1)
        if (self.class_weight != 1).any():
            on, off = self.class_weight
            exclusive = self.data.labels.space.exclusive
            weights = weights * (targets @ on[:, None] if exclusive else np.where(targets, on, off))
        if self.data.labels.missing is not None:
            weights = weights * ~self.data.labels.missing[rows].toarray()
        return weights


def cheapest_form(X: Any) -> tuple[Matrix, bool]:
    """Return `X`, as CSR if it is mostly zeros, and whether it is. A sparse `X` stays sparse."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    sample = X[:: max(1, X.shape[0] // 1000)]
    mostly_zeros = bool((sample != 0).sum() < _SPARSE_DENSITY * prod(sample.shape))
    if mostly_zeros and not sparse.issparse(X):
        blocks = gen_batches(len(X), _CHUNK_CELLS // X.shape[1] + 1)
        X = sparse.vstack([_compress(X[rows]) for rows in blocks], format="csr")
    return X, mostly_zeros


def _compress(block: np.ndarray) -> sparse.csr_array:
    # Several times faster than SciPy's conversion.
    cells = np.flatnonzero(block != 0)
    n_rows, width = block.shape
    starts = np.searchsorted(cells, np.arange(n_rows + 1) * width)
    return sparse.csr_array((block.ravel()[cells], cells % width, starts), block.shape)
