"""Tags, joined or listed, to a 0/1 frame."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import (
    CellError,
    Cells,
    LabelSpace,
    distinct_names,
    infer_format,
    read_cells,
)

MAX_DENSE_CELLS = 2**28


def encode_labels(
    tags: Iterable[Any],
    sep: str | None = None,
    labels: Iterable[Any] | None = None,
    *,
    label_key: str | None = None,
    match_case: bool | None = None,
) -> pd.DataFrame:
    """Turn each row's tags into a 0/1 frame with one named column per tag.

    Parameters
    ----------
    tags : list, array or Series of length n_rows
        Each row is a collection of tags or of objects, a string of joined tags, a multi-hot
        vector, a dict of 0/1 by label, or any of these written as text. None, NaN and ``""``
        mean no tag; among vectors and dicts, they are not annotated.
    sep : str, default=None
        What joins the tags in a string; ``" "`` is any white space, and ``"none"`` makes each
        string one tag. By default it is found from the strings, and asked for if they have two
        readings.
    labels : list, default=None
        The columns, in order; pass the training frame's columns to encode test rows. Other
        tags are left out with a warning. By default, all tags, sorted. For multi-hot vectors,
        the name of each position.
    label_key : str, default=None
        The field that names an object's label, if it is not ``name``, ``label`` or the only text.
    match_case : bool, default=None
        Whether ``Billing`` and ``billing`` are two labels. By default they are one, with a
        warning, but names of one or two letters are asked about.

    Returns
    -------
    DataFrame of shape (n_rows, n_labels)
        0 and 1 as int32, or as float32 with NaN where a label is not annotated, with the index
        of `tags` if that is a pandas Series. Its columns are sparse if it is complete and
        has more than 2**28 cells.

    Notes
    -----
    A comma followed by a space separates tags if the parts also occur alone or in another order,
    are single lower-case words, or stand under a header such as ``tags``. A space does if the words
    occur in that way and form many different sets, or are lower-case and vary under such a header.
    ``#`` does on the same evidence, but never at the end of a word. Separators inside brackets or
    double quotes do not count, and amounts such as ``$1,000`` need `sep`. To keep ``php:1`` as one
    name, pass `sep`.

    Names are trimmed and put in Unicode's composed form, and merged names take the commonest
    spelling. A name with a stray bracket or quote is refused. Among lists, a bare ``nan`` is a
    blank cell, and so are ``None``, ``null`` and ``NA`` unless other names stand without brackets
    too or the lists hold that word as a tag. Classes are numbers unless one is padded with zeros.
    An estimator's ``fit`` reads the same collections, but keeps names that differ in case apart.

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
    cells = Cells.of(tags.to_list() if hasattr(tags, "to_list") else list(tags))
    known = [] if labels is None else distinct_names(labels, "labels").tolist()
    try:
        found = infer_format(
            cells, sep=sep, label_key=label_key, match_case=match_case, known=known
        )
        encoded = read_cells(
            cells, replace(found, form="tags") if found.is_classes else found, known
        )
    except CellError as error:
        raise ValueError(f"In row {error.row} of tags, {error}") from None
    if labels is not None:
        encoded, unknown = encoded.align(LabelSpace(distinct_names(known, "labels"), "tags"))
        if unknown.shape[1]:
            warnings.warn(
                f"{unknown.shape[1]} tags are not in labels and were left out, such as "
                f"{unknown.space.names[:5].tolist()}.",
                stacklevel=2,
            )
    index = tags.index if isinstance(tags, pd.Series) else None
    names = encoded.space.names
    if encoded.missing is None and encoded.shape[0] * encoded.shape[1] > MAX_DENSE_CELLS:
        return pd.DataFrame.sparse.from_spmatrix(encoded.on.astype(np.int32), index, names)
    return pd.DataFrame(encoded.dense(), index, names, copy=False)
