"""Report the role of each column, and the groups of rows that identifiers form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skmlx._data.features import Features
from skmlx._data.labels import Labels, read_labels
from skmlx.preprocessing._copies import REPEATS_LABEL
from skmlx.preprocessing._frames import (
    GAP_WORDS,
    as_frame,
    as_table,
    has_names,
    strings,
)
from skmlx.preprocessing._identifiers import (
    names_person,
)
from skmlx.preprocessing._survey import USED, Columns, Survey

_USUAL_REASONS = {
    "number": "numbers",
    "date": "dates",
    "vector": "arrays of numbers",
    "sparse": "one of many columns that are mostly zeros",
    "category": "categories",
    "text": "text",
}


@dataclass(frozen=True)
class ColumnRole:
    """What a column is taken for, and why.

    Attributes
    ----------
    name : str
        The column's name, or ``x0``, ``x1``, ... if it has none.
    role : str
        "number", "date", "vector", "sparse", "category" or "text" for a feature, and
        "identifier", "group", "row order" or "label copy" for a column that is set aside.
    reason : str
        The evidence, in plain words.
    """

    name: str
    role: str
    reason: str

    @property
    def is_used(self) -> bool:
        """Whether the column is a feature."""
        return self.role in USED

    @property
    def may_be_copy(self) -> bool:
        """Whether the column is a feature although it equals a label."""
        return self.is_used and self.reason.startswith(REPEATS_LABEL)


def column_roles(
    X: Features,
    y: Any = None,
    *,
    text: Columns = None,
    keep: Columns = None,
    day_first: bool | None = None,
) -> list[ColumnRole]:
    """Return the role that `FeatureEncoder`, with these parameters, gives each column of `X`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"post_id": [7, 8, 9], "votes": [3, 0, 3]})
    >>> [(column.name, column.role) for column in column_roles(frame)]
    [('post_id', 'identifier'), ('votes', 'number')]
    """
    X = as_table(X)
    survey = Survey(X, usable_labels(y, X), text, keep, day_first)
    return list_roles(column_names(X), survey.kinds.tolist(), survey.reasons)


def row_groups(
    X: Features, y: Any = None, *, text: Columns = None, keep: Columns = None
) -> np.ndarray | None:
    """Number the rows so that those that share a repeated identifier are in one group.

    The result is None if no column has the role "group". A gap joins no rows. A column is passed
    over if, with those before it, it would put most rows in one group.

    Examples
    --------
    >>> import pandas as pd
    >>> visits = pd.DataFrame({"patient_id": [4, 4, 9, 7, 5, 6, 9], "pulse": 60.5})
    >>> row_groups(visits).tolist()
    [0, 0, 1, 2, 3, 4, 1]
    """
    if len(getattr(X, "shape", ())) > 2:
        return None
    X = as_table(X)
    # Which of day and month comes first has no bearing on the groups.
    kinds = Survey(X, usable_labels(y, X), text, keep, day_first=True).kinds
    n_rows, groups = X.shape[0], None
    links = sparse.csr_array((n_rows, n_rows))
    names = column_names(X)
    for at in sorted(np.flatnonzero(kinds == "group"), key=lambda at: not names_person(names[at])):
        first: dict[str, int] = {}
        partners = [
            row if cell.casefold() in GAP_WORDS else first.setdefault(cell, row)
            for row, cell in enumerate(strings(as_frame(X, np.array([at])), 0))
        ]
        more = links + sparse.csr_array((np.ones(n_rows), partners, range(n_rows + 1)), links.shape)
        components = connected_components(more, directed=False)[1]
        if np.bincount(components).max() <= n_rows / 2:
            links, groups = more, components
    return groups


def column_names(X: Any) -> list[str]:
    if has_names(X):
        return list(X.columns)
    return [f"x{at}" for at in range(X.shape[1])]


def list_roles(names: list[str], kinds: list[str], reasons: dict[str, str]) -> list[ColumnRole]:
    return [
        ColumnRole(name, kind, reasons.get(name) or _USUAL_REASONS[kind])
        for name, kind in zip(names, kinds, strict=True)
    ]


def usable_labels(y: Any, X: Any) -> Labels | None:
    """Read `y` if it is a target of these rows. Before a regressor, it may be anything."""
    if y is None:
        return None
    try:
        labels = read_labels(y)
    except (ValueError, TypeError):
        return None
    return labels if len(labels) == X.shape[0] else None
