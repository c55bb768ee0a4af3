"""A feature matrix of sparse columns followed by dense ones, such as terms and text embeddings."""

from typing import Any, Self

import numpy as np
from scipy import sparse

_CSR_ARRAYS = ("data", "indices", "indptr")


class SparseDense(sparse.csr_matrix):
    """A CSR matrix that is stored as a sparse part and a dense part until its arrays are read.

    Selecting rows keeps the parts, and the linear models work on them. Any other code reads
    `data`, `indices` or `indptr`, which builds the three. The parts are then dropped, since the
    arrays may be changed in place.
    """

    _parts: tuple[sparse.csr_matrix, np.ndarray] | None
    _n_sparse: int

    def __new__(cls, *args: Any, **options: Any) -> Any:
        # SciPy builds its results with the class of an operand, and those have no parts.
        return sparse.csr_matrix(*args, **options) if args else super().__new__(cls)

    @classmethod
    def join(cls, left: Any, right: np.ndarray, dtype: Any = np.float32) -> Self:
        """Put the dense columns `right` after the sparse columns `left`."""
        if right.ndim != 2 or left.shape[0] != len(right):
            raise ValueError(f"Parts of shapes {left.shape} and {right.shape} cannot be joined.")
        joined: Self = cls.__new__(cls)
        sparse.csr_matrix.__init__(joined, (len(right), left.shape[1] + right.shape[1]))
        for name in _CSR_ARRAYS:
            delattr(joined, name)
        joined._parts = sparse.csr_matrix(left, dtype=dtype), np.ascontiguousarray(right, dtype)
        joined._n_sparse = left.shape[1]
        return joined

    @property
    def parts(self) -> tuple[sparse.csr_matrix, np.ndarray] | None:
        """The two parts, or None once the matrix is stored as CSR."""
        return self._parts if vars(self).keys().isdisjoint(_CSR_ARRAYS) else None

    def in_parts(self) -> Self:
        """This matrix, or a copy in two parts if it is stored as CSR by now."""
        return self if self.parts is not None else self._split(self)

    @property
    def dtype(self) -> Any:
        return self.data.dtype if (parts := self.parts) is None else parts[1].dtype

    @property
    def nnz(self) -> int:
        if (parts := self.parts) is None:
            return int(super().nnz)
        return int(parts[0].nnz + np.count_nonzero(parts[1]))

    @property
    def size(self) -> int:
        return self.nnz

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: bool = True) -> Any:
        if (parts := self.parts) is None or np.dtype(dtype).kind != "f":
            return super().astype(dtype, casting, copy)
        left, right = (part.astype(dtype, casting=casting, copy=copy) for part in parts)
        return self.join(left, right, dtype)

    def copy(self) -> Any:
        return super().copy() if self.parts is None else self.astype(self.dtype)

    def __getitem__(self, key: Any) -> Any:
        rows = _whole_rows(key)
        if rows is None:
            return super().__getitem__(key)
        if (parts := self.parts) is None:
            return self._split(super().__getitem__(rows))
        left, right = parts
        # A slice of a sparse matrix is a copy, but one of an array is a view.
        taken = right[rows].copy() if isinstance(rows, slice) else right[rows]
        return self.join(left[rows], taken, self.dtype)

    def __getattr__(self, name: str) -> Any:
        if name not in _CSR_ARRAYS:
            raise AttributeError(f"A sparse matrix has no attribute {name!r}.")
        if (parts := self._parts) is not None:
            whole = sparse.hstack([parts[0], sparse.csr_matrix(parts[1])], format="csr")
            for each in _CSR_ARRAYS:
                self.__dict__.setdefault(each, getattr(whole, each))
            self._parts = None
        return vars(self)[name]

    def _split(self, rows: sparse.csr_matrix) -> Self:
        left, right = rows[:, : self._n_sparse], rows[:, self._n_sparse :]
        return self.join(left, right.toarray(), rows.dtype)


def _whole_rows(key: Any) -> Any:
    """The slice or vector of rows that an index selects with all their columns, or else None."""
    if isinstance(key, tuple):
        if len(key) != 2:
            return None
        key, columns = key
        if columns is not Ellipsis and not (isinstance(columns, slice) and columns == slice(None)):
            return None
    if isinstance(key, slice):
        return key
    is_vector = isinstance(key, list | np.ndarray) and np.ndim(key) == 1
    return key if is_vector and np.asarray(key).dtype.kind in "biu" else None


def parts_of(X: Any) -> tuple[Any, ...]:
    """The matrices that `X` is stored as, from left to right: its two parts, or itself."""
    parts = X.parts if type(X) is SparseDense else None
    return parts or (X,)
