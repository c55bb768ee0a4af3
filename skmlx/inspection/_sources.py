"""Divide an encoded row among the words and columns that the user wrote."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import Features, SparseDense, parts_of
from skmlx.inspection._words import Words
from skmlx.preprocessing import FeatureEncoder, TableEncoder, as_table, is_table


class Sources(NamedTuple):
    """The words and columns of one row. A word's value is its count, and a column's its cell.

    Row s of `parts` is what source s adds to the encoded row. A table for trees is no sum, so
    there it only marks the source's columns. `rows` takes a boolean matrix that says which sources
    to keep, and gives the encoded rows: other words are gone, and other cells are average.
    """

    names: list[str]
    values: list[Any]
    is_word: np.ndarray
    parts: sparse.csr_array
    rows: Callable[[np.ndarray], Any]


class _Group(NamedTuple):
    names: list[str]
    values: list[Any]
    are_words: bool
    parts: sparse.csr_array


def find_sources(encoder: FeatureEncoder, X: Features) -> Sources:
    encoded, row = encoder.transform(X), _training_columns(encoder, X)
    for_trees = isinstance(encoder, TableEncoder) and is_table(encoder)
    rows_like = _builder(encoded)
    n_terms = parts_of(encoded)[0].shape[1]
    cells = np.ones(encoded.shape[1]) if for_trees else flat(encoded)
    filled = np.flatnonzero(cells)
    owners, names = _owners(encoder, len(cells))[filled], [*_names(encoder), "row total"]
    by_column = sparse.csr_array((cells[filled], (owners, filled)), (len(names), len(cells)))
    is_text = np.array([kind == "text" for kind in encoder.kinds_] + [False])
    present = np.unique(owners)
    plain = present[~is_text[present]]
    values = [*row.iloc[0].tolist(), np.nan]
    groups = [
        _Group([names[at] for at in plain], [values[at] for at in plain], False, by_column[plain])
    ]
    for at in present[is_text[present]]:
        is_unnamed = len(encoder.kinds_) == 1 and not hasattr(encoder, "feature_names_in_")
        prefix = "" if is_unnamed else f"{names[at]}: "
        groups += _text_groups(encoder, row, at, flat(by_column[[at]]), n_terms, prefix)
    parts = sparse.csr_array(sparse.vstack([group.parts for group in groups]))

    def rows(is_kept: np.ndarray) -> Any:
        summed = sparse.csr_matrix(is_kept) @ parts
        return (
            _table_rows(encoder, encoded, summed.toarray() > 0) if for_trees else rows_like(summed)
        )

    return Sources(
        [name for group in groups for name in group.names],
        [value for group in groups for value in group.values],
        np.array([group.are_words for group in groups for _ in group.names], bool),
        parts,
        rows,
    )


def flat(row: Any) -> np.ndarray:
    return np.asarray(row.toarray() if sparse.issparse(row) else row, dtype=np.float64).ravel()


def _names(encoder: FeatureEncoder) -> list[str]:
    numbered = (f"x{at}" for at in range(encoder.n_features_in_))
    return list(getattr(encoder, "feature_names_in_", numbered))


def _training_columns(encoder: FeatureEncoder, X: Features) -> pd.DataFrame:
    """The row with the columns of training, of which those set aside may have been absent."""
    table = as_table(X, is_text="text" in encoder.kinds_)
    row = pd.DataFrame(table.toarray() if sparse.issparse(table) else table)
    if hasattr(encoder, "feature_names_in_") and any(isinstance(name, str) for name in row):
        return row.reindex(columns=encoder.feature_names_in_)
    if row.shape[1] > encoder.n_features_in_:  # the numbers of its only column, a vector
        row = pd.Series([row.iloc[0].to_numpy()]).to_frame()
    places = np.arange(encoder.n_features_in_)
    used = [at for at, column in enumerate(encoder.roles_) if column.is_used]
    return row.set_axis(places if row.shape[1] == len(places) else used, axis=1).reindex(
        columns=places
    )


def _owners(encoder: FeatureEncoder, width: int) -> np.ndarray:
    """The input column of each output column; one past the last for the total of several."""
    used = [at for at, column in enumerate(encoder.roles_) if column.is_used]
    if len(used) == 1:
        return np.full(width, used[0])
    # An output's name begins with its column's, but real names may begin with each other.
    unnamed = copy(encoder)
    if hasattr(unnamed, "feature_names_in_"):
        del unnamed.feature_names_in_
    names = unnamed.get_feature_names_out([f"{at}\0" for at in range(encoder.n_features_in_)])
    heads = (name.partition("\0")[0] for name in names)
    return np.array([int(head) if head.isdecimal() else encoder.n_features_in_ for head in heads])


def _builder(encoded: Any) -> Callable[[Any], Any]:
    """Return the function that stores sparse rows in the way that `encoded` is stored."""
    if isinstance(encoded, pd.DataFrame):
        return lambda rows: pd.DataFrame(rows.toarray(), columns=encoded.columns)
    if len(parts := parts_of(encoded)) == 2:
        width = parts[0].shape[1]
        return lambda rows: SparseDense.join(rows[:, :width], rows[:, width:].toarray())
    if sparse.issparse(encoded):
        return lambda rows: _narrow(rows, encoded.dtype)
    return lambda rows: rows.toarray().astype(encoded.dtype)


def _narrow(rows: Any, dtype: Any) -> sparse.csr_matrix:
    """Some models take only sorted 32-bit indices, which the constructor chooses."""
    rows.sort_indices()
    return sparse.csr_matrix((rows.data.astype(dtype), rows.indices, rows.indptr), rows.shape)


def _table_rows(encoder: FeatureEncoder, table: pd.DataFrame, is_kept: np.ndarray) -> pd.DataFrame:
    """Numbers, which come first, fall back to their means, and categories to gaps."""
    means = [] if encoder.scaling_ is None else encoder.scaling_.center.tolist()
    rows = table.iloc[np.zeros(len(is_kept), int)].reset_index(drop=True)
    columns = {}
    for at, (name, cells) in enumerate(rows.items()):
        columns[name] = cells.where(is_kept[:, at], means[at] if at < len(means) else np.nan)
    return pd.DataFrame(columns)


def _text_groups(
    encoder: FeatureEncoder,
    row: pd.DataFrame,
    at: int,
    cells: np.ndarray,
    n_terms: int,
    prefix: str,
) -> list[_Group]:
    """The words of the text in column `at`, and what of its encoded `cells` is no word's."""

    def encode(pieces: list[str]) -> sparse.csr_array:
        rows = row.iloc[np.zeros(len(pieces), int)].reset_index(drop=True)
        rows.isetitem(at, pd.Series(pieces, dtype=object))
        return sparse.csr_array(sparse.csr_array(encoder.transform(rows)).multiply(cells != 0))

    words = Words(" ".join(map(str, pd.Series([row.iloc[0, at]]).explode().dropna())))
    parts = words.parts(cells, n_terms, encode)
    groups = [_Group([prefix + word for word in words.spellings], words.counts, True, parts)]
    rest = cells - parts.sum(axis=0)
    rest[abs(rest) < 1e-9] = 0
    if rest.any():
        groups.append(
            _Group([f"{prefix}(whole text)"], [np.nan], False, sparse.csr_array(rest[None]))
        )
    return groups
