"""The one form in which all of skmlx sees a target."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import rows_of
from skmlx._data.labels._space import LabelSpace
from skmlx._runtime.memory import check_memory


@dataclass(frozen=True, eq=False)
class Labels:
    """A target as sparse boolean matrices with sorted indices and no stored zeros.

    `on` marks the labels that are on and `missing` the cells that are not annotated (None if
    there are none). Classes are one-hot. Estimators, splitters and metrics all take a `Labels`
    in place of ``Y``.
    """

    space: LabelSpace
    on: sparse.csr_array
    missing: sparse.csr_array | None = None

    @classmethod
    def unnamed(cls, on: Any, missing: Any = None) -> "Labels":
        """Wrap 0/1 matrices that skmlx made itself, such as code bits."""
        missing = None if missing is None else _or_none(marks(missing))
        return cls(_numbered(on.shape[1]), marks(on), missing)

    @property
    def shape(self) -> tuple[int, int]:
        return self.on.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> "Labels":
        missing = None if self.missing is None else _or_none(self.missing[rows])
        return Labels(self.space, self.on[rows], missing)

    def columns(self, columns: np.ndarray) -> "Labels":
        """Select columns, which may repeat, as independent unnamed labels."""
        missing = None if self.missing is None else self.missing[:, columns]
        return Labels.unnamed(self.on[:, columns], missing)

    def independent(self) -> "Labels":
        """The same columns as unnamed labels, even if they are classes."""
        return Labels(_numbered(self.shape[1]), self.on, self.missing)

    def model_columns(self) -> "Labels":
        """Keep the columns that a model fits: all, but only the second of two classes."""
        return replace(self, on=self.on[:, -1:]) if self.space.binary else self

    def named_columns(self) -> "Labels":
        """Undo `model_columns`, so that each name has its column again."""
        if self.shape[1] == len(self.space.names):
            return self
        second = self.on.toarray()
        return replace(self, on=marks(np.hstack([~second, second])))

    def counts(self, sample_weight: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Total weight of each column's rows that are on, and of those that are off."""

        def total(cells: sparse.csr_array) -> np.ndarray:
            weights = None
            if sample_weight is not None:
                rows = rows_of(cells)
                weights = np.broadcast_to(sample_weight.T, self.shape[::-1])[cells.indices, rows]
            return np.bincount(cells.indices, weights, self.shape[1]).astype(np.float64)

        everything = len(self) if sample_weight is None else sample_weight.sum(axis=0)
        on = total(self.on)
        off = everything - on - (0 if self.missing is None else total(self.missing))
        # The subtraction must not leave rounding error where no row is off.
        return on, np.where(off > 1e-12 * everything, off, 0.0)

    def prior(self, sample_weight: np.ndarray | None = None) -> np.ndarray:
        """Share of each column's annotated rows that are on; 0 if none is annotated."""
        on, off = self.counts(sample_weight)
        return np.divide(on, on + off, out=np.zeros_like(on), where=on > 0)

    def dense(self) -> np.ndarray:
        """Return an int32 matrix, or a float32 one with NaN if cells are missing."""
        # Not int8: scikit-learn then numbers the labels in int8, and silently mixes up over 127.
        dtype = np.dtype(np.int32 if self.missing is None else np.float32)
        check_memory(
            self.shape[0] * self.shape[1] * dtype.itemsize,
            f"A dense copy of Y, {self.shape[0]:,} x {self.shape[1]:,},",
            "Use a model that keeps labels sparse, such as LabelTreeClassifier.",
        )
        values = self.on.astype(dtype).toarray()
        if self.missing is not None:
            values[self.missing.nonzero()] = np.nan
        return values

    def plain(self) -> np.ndarray:
        """Return the target as scikit-learn's estimators take it: a matrix, or one vector."""
        if self.space.is_classes:
            return self.space.predictions(self.on)
        return self.dense()[:, 0] if self.shape[1] == 1 else self.dense()

    def distinct(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the distinct label sets, in sorted order, and each row's index among them."""
        # Big-endian bytes sort as the numbers do, so the order of rows does not matter.
        packed, starts = self.on.indices.astype(">u4").tobytes(), (4 * self.on.indptr).tolist()
        keys = [packed[start:stop] for start, stop in pairwise(starts)]
        position = {key: index for index, key in enumerate(sorted(set(keys)))}
        set_of_row = np.array([position[key] for key in keys], dtype=np.intp)
        return self.on[np.unique(set_of_row, return_index=True)[1]], set_of_row

    def align(self, space: LabelSpace) -> tuple["Labels", "Labels"]:
        """Split into the labels of `space`, in its order, and those that it does not know.

        Columns are matched by name if both sides have names, and by position otherwise.
        """
        names, wanted = self.space.names, space.names
        if self.space is space or not (self.space.named and space.named):
            if len(names) != len(wanted):
                raise ValueError(
                    f"Y has {len(names)} labels, but {len(wanted)} are expected. Without names "
                    "on both sides, labels are matched by position: pass the same columns."
                )
            return replace(self, space=space), self.columns(np.arange(0))
        position = {name: index for index, name in enumerate(wanted.tolist())}
        target = np.array([position.get(name, -1) for name in names.tolist()], dtype=np.intp)
        known, unknown = np.flatnonzero(target >= 0), np.flatnonzero(target < 0)
        move = sparse.csr_array(
            (np.ones(len(known), bool), (known, target[known])), shape=(len(names), len(wanted))
        )
        missing = None if self.missing is None else _or_none(marks(self.missing @ move))
        rest = replace(self.columns(unknown), space=LabelSpace(names[unknown], "tags"))
        return Labels(space, marks(self.on @ move), missing), rest


def marks(cells: Any) -> sparse.csr_array:
    """Mark the non-zero cells of a dense or sparse matrix, in the form that `Labels` holds."""
    if sparse.issparse(cells):
        marked = sparse.csr_array(cells, dtype=bool, copy=True)
        marked.sum_duplicates()
        marked.eliminate_zeros()
        return marked
    n_rows, width = cells.shape
    flat = np.flatnonzero(cells.astype(bool, copy=False))
    index = np.int32 if max(len(flat), width) < 2**31 else np.int64
    starts = np.searchsorted(flat, np.arange(n_rows + 1) * width).astype(index)
    columns = (flat % max(width, 1)).astype(index)
    return sparse.csr_array((np.ones(len(flat), bool), columns, starts), shape=cells.shape)


def _numbered(n_labels: int) -> LabelSpace:
    return LabelSpace(np.arange(n_labels), "matrix", "int32")


def _or_none(cells: sparse.csr_array) -> sparse.csr_array | None:
    return cells if cells.nnz else None
