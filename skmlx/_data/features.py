"""Check, select and extend features of any kind: arrays, sparse matrices, frames and texts."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse
from sklearn.utils import check_array

from skmlx._data.sparse_dense import SparseDense as SparseDense
from skmlx._data.sparse_dense import parts_of as parts_of
from skmlx._runtime.memory import check_memory

if TYPE_CHECKING:
    from typing_extensions import TypeIs


class Table(Protocol):
    """An array, a sparse matrix, or a frame or Series of pandas or polars."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, key: Any, /) -> Any: ...


class CSR(Table, Protocol):
    """What is used of SciPy's CSR arrays and matrices, which come without type annotations."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    dtype: np.dtype
    ndim: int
    size: int
    T: Any

    def __matmul__(self, other: Any, /) -> Any: ...
    def astype(self, dtype: Any, /, *, copy: bool = True) -> "CSR": ...
    def toarray(self) -> np.ndarray: ...


# Anything with rows, such as a table or a list of texts.
Features: TypeAlias = Table | Sequence[Any]
# Finite floats that have passed `check_numeric`.
Matrix: TypeAlias = np.ndarray | CSR

F = TypeVar("F", bound=Features)


def is_sparse(X: object) -> "TypeIs[CSR]":
    """``sparse.issparse`` for features that have passed `as_rows`, in a form that narrows types."""
    return bool(sparse.issparse(X))


def as_rows(X: Any) -> Features:
    """Return `X` as it came, except that whatever cannot be indexed by row is converted."""
    if sparse.issparse(X):
        return as_csr(X)
    if isinstance(X, Mapping) and not all(map(is_list_like, X.values())):
        return pd.DataFrame([X]).infer_objects()  # one row, by column name
    if hasattr(X, "__getitem__") and not isinstance(X, str | bytes):
        return X
    if (array := np.asarray(X)).ndim == 0:
        raise ValueError(
            f"X must have one entry per row, but it is a single {type(X).__name__}. "
            "Pass an array, a frame or a list, such as [text] for one text."
        )
    return array


def count_rows(X: Features) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: F, rows: np.ndarray | slice) -> F:
    """Select rows by position, keeping the type of `X`."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return type(X)(X[row] for row in rows)
    by_position: Any = getattr(X, "iloc", X)
    return by_position[rows]


def rows_of(cells: sparse.csr_array) -> np.ndarray:
    """The row of each stored cell."""
    return np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))


def mean_rows(X: Matrix, members: sparse.csr_array, weight: np.ndarray | None) -> Matrix:
    """For each column of `members`, the mean of the rows of `X` that it marks; sparse if `X` is."""
    shares = sparse.csr_array(members.T, dtype=np.float64)
    if weight is not None:
        shares.data = weight[shares.indices]
    shares.data /= np.maximum(shares.sum(axis=1), 1e-300)[rows_of(shares)]
    means = [shares @ part for part in parts_of(X)]
    return means[0] if len(means) == 1 else SparseDense.join(means[0], means[1], np.float64)


def append_columns(X: Features, extra: Any, names: Sequence[Any] = ()) -> Features:
    """Return `X` with the dense or sparse columns `extra` after its own, keeping its kind.

    In a frame they take `names`, prefixed with "label_" unless those are new strings.
    """
    if extra.shape[1] == 0:
        return X
    if len(parts := parts_of(X)) == 2:
        left, right = parts
        # Sparse columns join the dense part unless that would make it far wider.
        if not sparse.issparse(extra) or extra.shape[1] <= 4 * right.shape[1]:
            extra = extra.toarray() if sparse.issparse(extra) else extra
            return SparseDense.join(left, np.hstack([right, extra], dtype=right.dtype), right.dtype)
    if is_sparse(X):
        # In the index width of X, because some models refuse 64-bit indices.
        extra = sparse.csr_matrix(extra, dtype=np.result_type(X.dtype, np.float32))
        return sparse.hstack([X, extra], format="csr")
    extra = extra.toarray() if sparse.issparse(extra) else extra
    if not hasattr(X, "columns"):
        X = np.asarray(X)
        return np.hstack([X, extra], dtype=np.result_type(X.dtype, np.float32))
    frame: Any = X  # of pandas or polars
    taken = set(frame.columns)
    if not any(isinstance(name, str) for name in taken):
        # scikit-learn refuses a mixture of numbered and named columns.
        names = range(max(taken) + 1, max(taken) + 1 + len(names))
    else:
        names = [_new_column_name(name, taken) for name in names]
    columns = dict(zip(names, extra.T.astype(np.float64), strict=True))
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, pd.DataFrame(columns, index=X.index)], axis=1)
    return frame.hstack(type(frame)(columns))


def _new_column_name(label: Any, taken: set[Any]) -> str:
    # Boosters refuse these characters in a feature's name.
    name = re.sub(r'[][{}":,<\s]', "_", label) if isinstance(label, str) else f"label_{label}"
    while name in taken:
        name = f"label_{name}"
    taken.add(name)
    return name


def is_text(X: Features) -> bool:
    """Whether `X` is one string per row."""
    one_dimensional = len(getattr(X, "shape", [0])) == 1 and not sparse.issparse(X)
    return one_dimensional and isinstance(next(iter(X), None), str | bytes)


def as_csr(matrix: Any, name: str = "X") -> Any:
    """Convert a sparse matrix to CSR, after checking the indices that compiled code trusts."""
    if matrix.ndim != 2:
        raise ValueError(f"Sparse {name} must have two dimensions. Reshape your data to (n, -1).")
    if not _is_well_formed(parts_of(matrix)[0]):
        raise ValueError(
            f"{name} is a malformed sparse matrix: its indices do not fit its shape "
            f"{matrix.shape} or its values. Build it again from its rows, columns and values."
        )
    return matrix if matrix.format == "csr" else as_csr(matrix.tocsr(), name)


def _is_well_formed(matrix: Any) -> bool:
    def within(indices: np.ndarray, size: int) -> bool:
        return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < size)

    if matrix.format == "coo":
        axes = zip(matrix.coords, matrix.shape, strict=True)
        return all(len(at) == len(matrix.data) and within(at, size) for at, size in axes)
    if matrix.format not in ("csr", "csc", "bsr"):
        return True
    shape = matrix.shape[::-1] if matrix.format == "csc" else matrix.shape
    block = getattr(matrix, "blocksize", (1, 1))
    starts = matrix.indptr
    return bool(
        len(starts) == shape[0] // block[0] + 1
        and starts[0] == 0
        and starts[-1] <= len(matrix.indices) == len(matrix.data)
        and not np.count_nonzero(starts[1:] < starts[:-1])
        and within(matrix.indices[: starts[-1]], shape[1] // block[1])
    )


def check_numeric(X: Features, *, allow_nd: bool = False) -> Matrix:
    """Return `X` as a finite float32 or float64 array or CSR matrix, which may share its data."""
    X = as_rows(X)
    if (isinstance(X, np.ndarray) or is_sparse(X)) and _is_checked(X):
        return X  # check_array takes longer than predicting one row does
    remedy = "Put skmlx.preprocessing.FeatureEncoder() before the model in a pipeline."
    if is_text(X):
        raise ValueError(f"X is raw text, but this model needs numbers. {remedy}")
    try:
        checked = check_array(
            X, accept_sparse="csr", dtype=[np.float64, np.float32], allow_nd=allow_nd,
            input_name="X",
        )  # fmt: skip
    except ValueError as error:
        if "could not convert" in str(error) or "contains NaN" in str(error):
            cause = str(error).splitlines()[0].rstrip(".")
            raise ValueError(
                f"This model needs a number in every cell. {cause}. {remedy}"
            ) from None
        raise
    return checked


def _is_checked(X: Matrix) -> bool:
    if X.ndim != 2 or 0 in X.shape:
        return False
    for values in stored_values(X):
        is_plain = type(values) is np.ndarray and values.dtype in (np.float32, np.float64)
        if not (is_plain and np.isfinite(values).all()):
            return False
    return True


def stored_values(X: Matrix) -> list[np.ndarray]:
    """The values of each part of `X`, without the zeros that a sparse part leaves out."""
    return [part if isinstance(part, np.ndarray) else part.data for part in parts_of(X)]


def densify(X: Any, needed_by: str) -> np.ndarray:
    """Make sparse `X` dense for a model that takes nothing else, if that fits in memory."""
    check_memory(
        X.shape[0] * X.shape[1] * 8,
        f"A dense copy of X, {X.shape[0]:,} x {X.shape[1]:,}, for {needed_by}",
        "Use a model that takes sparse input, or reduce the features first (TruncatedSVD).",
    )
    return X.toarray()
