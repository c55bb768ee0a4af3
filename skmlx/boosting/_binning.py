"""Turn every cell into one byte: bin 0 for a gap, and the others for quantiles or categories."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from skmlx._data.features import CSR, Matrix, is_sparse
from skmlx._runtime.jit import bare_kernel, routine
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.boosting._columns import Columns
from skmlx.boosting._quantiles import find_edges

GAP = 0
MOST_BINS = 255
_CELLS_IN_CACHE = 2**17
_QUANTILE_ROWS = 2**15
# With fewer cells than this filled, visiting only those is faster than visiting all.
_SPARSE_SHARE = 0.15


@dataclass(eq=False)
class Binning:
    """A value's bin is 1 + the number of its feature's edges below it; `starts` divides `edges`."""

    columns: Columns
    edges: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.columns.sources)

    def select(self, is_kept: np.ndarray) -> "Binning":
        n_edges = np.diff(self.starts)
        return Binning(
            self.columns.select(is_kept),
            self.edges[is_kept.repeat(n_edges)],
            np.concatenate([[0], np.cumsum(n_edges[is_kept])]),
        )

    @cached_property
    def zero_bins(self) -> np.ndarray:
        """The bin of 0 in each feature, which is where the absent cells of sparse rows are."""
        return self.codes(np.zeros((1, len(self))))[0]

    def codes(self, X: Matrix, n_jobs: int | None = 1) -> np.ndarray:
        """The bins of `X`, as an array in which each feature is contiguous."""
        columns = np.empty(X.shape[::-1], np.uint8)
        if is_sparse(X):
            columns[:] = self.zero_bins[:, None]
            columns[X.indices, np.arange(X.shape[0]).repeat(np.diff(X.indptr))] = self._stored(X)
            return columns.T
        step = max(1, _CELLS_IN_CACHE // X.shape[1])

        def bin_rows(first: int) -> None:
            rows = np.array(X[first : first + step], np.float64, order="C")
            _bin_rows(self.edges, self.starts, rows, first, columns)

        if X.size <= _CELLS_IN_CACHE:
            bin_rows(0)
        else:
            list(run_tasks(bin_rows, range(0, len(X), step), n_jobs=n_jobs, on="local threads"))
        return columns.T

    def sparse_codes(self, X: Matrix) -> sparse.csr_array:
        """The bins of the stored cells of `X`; the absent ones are in `zero_bins`."""
        cells = sparse.csr_array(X)
        return sparse.csr_array((self._stored(cells), cells.indices, cells.indptr), X.shape)

    def batches(self, table: Any) -> Iterator[np.ndarray]:
        """The bins of a checked table, (n_features, n_rows), a few megabytes at a time."""
        X, step = self.columns.as_numbers(table), max(1, BATCH_CELLS // len(self))
        for first in range(0, X.shape[0], step):
            yield self.codes(X if X.shape[0] <= step else X[first : first + step]).T

    def _stored(self, X: CSR) -> np.ndarray:
        bins = np.empty(len(X.data), np.uint8)
        features, values = X.indices.astype(np.int64), X.data.astype(np.float64)
        _bin_cells(self.edges, self.starts, features, values, bins)
        return bins

    def check_state(self) -> None:
        self.columns.check_state()
        starts, edges = self.starts, self.edges
        is_sound = (
            (starts.dtype, edges.dtype) == (np.int64, np.float64)
            and starts.shape == (len(self) + 1,)
            and edges.shape == (starts[-1],)
            and starts[0] == 0
            and np.isin(np.diff(starts), np.arange(MOST_BINS)).all()
        )
        if not is_sound:
            raise ValueError("the edges of the bins do not fit the features")


@dataclass(frozen=True, eq=False)
class Binned:
    """Binned rows. As a fit parameter they are split along with `X`."""

    binning: Binning
    codes: Any

    @classmethod
    def of(
        cls, table: Any, max_bins: int, categorical_features: Any = None, n_jobs: int | None = 1
    ) -> Self:
        """Find the bins of a checked table. The result is the same whether or not it is sparse."""
        columns = Columns.of(table, categorical_features)
        X = columns.as_numbers(table)
        n_rows, n_features = X.shape
        rows = np.random.default_rng(0).choice(n_rows, min(n_rows, _QUANTILE_ROWS), replace=False)
        sample: Any = X if len(rows) == n_rows else X[np.sort(rows)]
        n_filled = np.count_nonzero(sample.data if is_sparse(sample) else sample)
        is_mostly_zero = n_filled < _SPARSE_SHARE * len(rows) * n_features
        if is_mostly_zero:
            X = sample = sparse.csr_array(X)
        binning = Binning(columns, *find_edges(sample, columns.categories, max_bins))
        return cls(binning, binning.sparse_codes(X) if is_mostly_zero else binning.codes(X, n_jobs))

    @property
    def shape(self) -> tuple[int, int]:
        return self.codes.shape

    def __getitem__(self, rows: np.ndarray) -> "Binned":
        if is_sparse(self.codes):
            return Binned(self.binning, self.codes[rows])
        return Binned(self.binning, self.codes.T.take(rows, axis=1).T)

    def splittable(self, min_rows: int) -> tuple["Binned", np.ndarray]:
        """Leave out the sparse features that fewer rows have than a leaf needs; number the rest."""
        is_kept = np.ones(self.shape[1], bool)
        if not is_sparse(self.codes):
            return self, np.flatnonzero(is_kept)
        # The first always stays, so that there is one.
        is_kept[1:] = np.bincount(self.codes.indices, minlength=len(is_kept))[1:] >= min_rows
        kept = np.flatnonzero(is_kept)
        codes: Any = self.codes
        return Binned(self.binning.select(is_kept), codes[:, kept]), kept

    def alike(self, table: Any) -> "Binned":
        """The rows of another checked table, in the same bins and layout."""
        return Binned(self.binning, self._in_our_layout(self.binning, table))

    def with_rows(self, other: "Binned") -> "Binned":
        stack = partial(sparse.vstack, format="csr") if is_sparse(self.codes) else np.vstack
        return Binned(self.binning, stack([self.codes, other.codes]))

    def with_columns(self, table: Any, binning: Binning) -> "Binned":
        """Append the columns of a checked table, which have their own `binning`."""
        ours = self.binning
        both = Binning(
            ours.columns.followed_by(binning.columns),
            np.concatenate([ours.edges, binning.edges]),
            np.concatenate([ours.starts[:-1], ours.starts[-1] + binning.starts]),
        )
        stack = partial(sparse.hstack, format="csr") if is_sparse(self.codes) else np.hstack
        return Binned(both, stack([self.codes, self._in_our_layout(binning, table)]))

    def _in_our_layout(self, binning: Binning, table: Any) -> Any:
        X = binning.columns.as_numbers(table)
        return binning.sparse_codes(X) if is_sparse(self.codes) else binning.codes(X)


@routine
def _bin_of(edges: np.ndarray, value: float) -> int:
    # Counting is vectorised, and so beats a binary search.
    below = 0
    for at in range(len(edges)):
        below += 1 if edges[at] < value else 0
    return 1 + below if value == value else GAP


@bare_kernel
def _bin_rows(
    edges: np.ndarray, starts: np.ndarray, X: np.ndarray, first: int, out: np.ndarray
) -> None:
    for feature in range(X.shape[1]):
        own, column = edges[starts[feature] : starts[feature + 1]], out[feature, first:]
        for row in range(len(X)):
            column[row] = _bin_of(own, X[row, feature])


@bare_kernel
def _bin_cells(
    edges: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
) -> None:
    for at in range(len(values)):
        bins[at] = _bin_of(edges[starts[features[at]] : starts[features[at] + 1]], values[at])
