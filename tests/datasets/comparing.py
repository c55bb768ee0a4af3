from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

INPUTS = Path(__file__).parent / "inputs"


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def cells(X):
    """Rows as lists, with None for gaps, whatever holds them."""
    return [[None if pd.isna(cell) else cell for cell in row] for row in dense(X).tolist()]


def assert_same(found, expected):
    assert found.feature_names == expected.feature_names
    assert found.label_names == expected.label_names
    assert cells(found.X) == cells(expected.X)
    np.testing.assert_array_equal(dense(found.Y), dense(expected.Y))


def tag_sets(data):
    return [
        {name for name, on in zip(data.label_names, row, strict=True) if on == 1} for row in data.Y
    ]
