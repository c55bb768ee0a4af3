"""Tags, joined or listed, to a 0/1 frame."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import LabelSpace, distinct_names, infer_format, read_cells

MAX_DENSE_CELLS = 2**28


def encode_labels(
    tags: Iterable[Any], sep: str | None = None, labels: Iterable[Any] | None = None
) -> pd.DataFrame:
    """Turn each row's tags into a 0/1 frame with one named column per tag.

    Parameters
    ----------
    tags : list, array or Series of length n_rows
        Each row is a collection of tags, a string of joined tags, a list written as a string, a
        multi-hot vector or a dict of 0/1 by label. None, NaN and ``""`` mean no tag.
    sep : str, default=None
        What joins the tags in a string; ``" "`` is any white space. By default it is the one of
        comma, semicolon and bar that most rows hold, or else a space if the words turn up in
        other rows in other company, as tags do.
    labels : list, default=None
        The columns, in order; pass the training frame's columns to encode test rows. Other
        tags are left out with a warning. By default, all tags, sorted.

    Returns
    -------
    DataFrame of shape (n_rows, n_labels)
        0 and 1 as int32, with the index of `tags` if that is a pandas Series. Its columns are
        sparse if it has more than 2**28 cells.

    Examples
    --------
    >>> encode_labels(["php,sql", "c++", ""])
       c++  php  sql
    0    0    1    1
    1    1    0    0
    2    0    0    0
    """
    if isinstance(tags, str | bytes) or hasattr(tags, "columns"):
        raise ValueError(
            f"tags must have one entry per row, but it is a {type(tags).__name__}. "
            "Pass a list, or one column such as frame['tags']."
        )
    cells = tags.to_list() if hasattr(tags, "to_list") else list(tags)
    encoded = read_cells(cells, infer_format(cells, sep=sep))
    if labels is not None:
        encoded, unknown = encoded.align(LabelSpace(distinct_names(labels, "labels"), "tags"))
        if unknown.shape[1]:
            warnings.warn(
                f"{unknown.shape[1]} tags are not in labels and were left out, such as "
                f"{unknown.space.names[:5].tolist()}.",
                stacklevel=2,
            )
    index = tags.index if isinstance(tags, pd.Series) else None
    names = encoded.space.names
    if encoded.shape[0] * encoded.shape[1] > MAX_DENSE_CELLS:
        return pd.DataFrame.sparse.from_spmatrix(encoded.on.astype(np.int32), index, names)
    return pd.DataFrame(encoded.dense(), index, names, copy=False)
