"""Collections of tags, taken exactly as they are, to canonical labels."""

from collections.abc import Callable, Collection, Iterable
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._space import LabelSpace


def read_tags(rows: Iterable[Collection[Any]]) -> Labels:
    """Read one collection of tags per row; the labels are the distinct tags, sorted."""
    rows = list(rows)
    tags = np.fromiter(chain.from_iterable(rows), dtype=object)
    starts = np.fromiter(chain([0], map(len, rows)), np.intp, len(rows) + 1).cumsum()
    names, columns = sorted_names(tags, lambda at: np.searchsorted(starts, at, "right") - 1)
    on = sparse.csr_array((np.ones(len(tags), bool), columns, starts), (len(rows), len(names)))
    return Labels(LabelSpace(names, "tags"), marks(on))


def sorted_names(values: np.ndarray, row_of: Callable[[Any], Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct tags or classes, sorted, and the position of each value among them."""
    codes, names = pd.factorize(values)
    if (codes < 0).any():
        raise ValueError(
            f"Y holds NaN or None in place of a tag or class (row {row_of(codes.argmin())}). "
            "Drop it; only a 0/1 matrix can mark cells as not annotated."
        )
    if names.dtype == object:
        is_text = np.array([isinstance(name, str) for name in names], dtype=bool)
        if is_text.any() and not is_text.all():
            raise ValueError(
                f"Y mixes strings, such as {names[is_text][0]!r}, with other values, such as "
                f"{names[~is_text][0]!r}. Convert them all to one type."
            )
        if len(names) and all(isinstance(name, Number | np.bool_) for name in names):
            names = np.array(names.tolist())
    order = np.argsort(names)
    return names[order], np.argsort(order)[codes]
