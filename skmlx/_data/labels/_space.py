"""What the columns of a target mean, and how outputs return to the user's form."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

# The margin of a column that never varied: sure, yet safe to exponentiate and to sum.
CONSTANT_MARGIN = 20.0


@dataclass(frozen=True, eq=False)
class LabelSpace:
    """The names, form and dtype of a target.

    A model computes `n_columns` scores: one for each label or class, except that two classes
    share one column, that of the second class.
    """

    names: np.ndarray
    form: Literal["matrix", "frame", "tags", "classes"]
    dtype: str = "int64"

    @property
    def named(self) -> bool:
        return self.form != "matrix"

    @property
    def is_classes(self) -> bool:
        return self.form == "classes"

    @property
    def binary(self) -> bool:
        return self.is_classes and len(self.names) == 2

    @property
    def exclusive(self) -> bool:
        """Whether exactly one of a model's columns is on in every row."""
        return self.is_classes and not self.binary

    @property
    def n_columns(self) -> int:
        return 1 if self.binary else len(self.names)

    @property
    def classes(self) -> np.ndarray:
        """The value of ``classes_`` from which scikit-learn's scorers infer the right task."""
        if self.is_classes:
            return self.names
        # arange(1) and arange(2) would be taken for a binary target.
        n_labels = len(self.names)
        return np.arange(n_labels) if n_labels >= 3 else np.tile([0, 1], (n_labels, 1))

    def predictions(self, sets: Any, sparse_output: bool = False) -> Any:
        """Turn a dense or sparse boolean matrix of a model's columns into the target's form."""
        if sparse_output and not self.is_classes:
            # SciPy has no float16.
            return sparse.csr_matrix(sets).astype(self.dtype.replace("float16", "float32"))
        if self.exclusive:
            return self.names[np.ravel(sets.argmax(axis=1))]
        if sparse.issparse(sets):
            sets = sets.toarray()
        if self.binary:
            return self.names[sets[:, -1].astype(np.intp)]
        return sets.astype(self.dtype)

    def probabilities(self, columns: np.ndarray) -> np.ndarray:
        """Give one probability for each name, strictly inside (0, 1); classes sum to 1."""
        if self.is_classes:
            columns = np.maximum(columns, np.finfo(np.float64).tiny, dtype=np.float64)
            if self.binary:
                columns = np.hstack([1 - columns, columns])
            columns /= columns.sum(axis=1, keepdims=True)
        limits = np.finfo(columns.dtype)
        return columns.clip(limits.tiny, 1 - limits.epsneg)

    def margins(self, columns: np.ndarray) -> np.ndarray:
        """Give one margin for each name."""
        return np.hstack([-columns, columns]) if self.binary else columns


def distinct_names(names: Any, owner: str) -> np.ndarray:
    """Return the names of label columns as an array, and refuse one that repeats."""
    names = np.fromiter(names.tolist() if hasattr(names, "tolist") else names, dtype=object)
    if len(repeated := names[pd.Index(names).duplicated()]):
        raise ValueError(f"{owner} names {repeated[0]!r} twice. Give each label its own name.")
    return names
