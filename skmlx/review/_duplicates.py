"""Equal rows that disagree, and labels that are one label under two names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import Features
from skmlx._data.labels import Labels, read_labels
from skmlx._data.training import read_rows
from skmlx._runtime.checks import check_real
from skmlx.model_selection import equal_rows
from skmlx.review._likeness import with_like_rows
from skmlx.review._rows import roles_of, with_id_and_text, without_ids

# Rarer labels coincide by chance.
_FEWEST_SHARED_ROWS = 5
# Shorter words that differ in one letter are mostly different words: mysql and mssql.
_SHORTEST_MISSPELT = 7
_SEPARATOR = re.compile(r"[\s_./-]+(?=.)")


def conflicting_rows(X: Features, Y: Any, *, keep: Any = None) -> pd.DataFrame:
    """List the rows that are equal but have different labels.

    Identifiers are not compared, nor are the letter case and spacing of text.

    Parameters
    ----------
    X : texts, frame or matrix with n_rows rows
        Features.
    Y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        Their labels. A cell with NaN conflicts with nothing.
    keep : list of str, default=None
        Columns to compare even if they look like identifiers or copies of the labels.

    Returns
    -------
    DataFrame
        A line for each such row, with equal rows together: ``row`` (a position), ``first`` (the
        first row that equals it), its ``labels``, and the ``disputed`` labels, on which the equal
        rows disagree. The row's index, identifiers and texts follow, where `X` has them.

    Examples
    --------
    >>> conflicting_rows(["slow join", "no module", "Slow join"], [["sql"], ["python"], []])
       row  first labels disputed       text
    0    0      0  [sql]    [sql]  slow join
    1    2      0     []    [sql]  Slow join
    """
    X, labels = read_rows(X, Y)
    roles = roles_of(X, labels, keep)
    kind = equal_rows(without_ids(X, roles))
    disputed = _disputed(labels, kind)
    rows = np.flatnonzero(np.diff(disputed.indptr)[kind])
    rows = rows[np.argsort(kind[rows], kind="stable")]
    found = {
        "row": rows,
        "first": np.unique(kind, return_index=True)[1][kind[rows]],
        "labels": _names_by_row(labels.on[rows], labels.space.names),
        "disputed": _names_by_row(disputed[kind[rows]], labels.space.names),
    }
    return with_id_and_text(pd.DataFrame(found), X, roles)


def _disputed(labels: Labels, kind: np.ndarray) -> sparse.csr_array:
    """Mark, for each kind of row, the labels that are on in some rows and off in others."""
    members = sparse.csr_array((np.ones(len(kind), np.int64), (kind, np.arange(len(kind)))))
    n_on = members @ labels.on
    n_not_off = n_on if labels.missing is None else n_on + members @ labels.missing
    n_rows = (n_on > 0).multiply(np.bincount(kind)[:, None])
    return sparse.csr_array(n_rows > n_not_off).sorted_indices()


def _names_by_row(cells: sparse.csr_array, names: np.ndarray) -> pd.Series:
    return pd.Series([names[columns].tolist() for columns in cells.tolil().rows], dtype=object)


def duplicate_labels(
    Y: Any, *, X: Features | None = None, min_overlap: float = 0.8
) -> pd.DataFrame:
    """List the pairs of labels that may be one label.

    Parameters
    ----------
    Y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The labels. Two are compared on the rows where neither is NaN.
    X : texts, frame or matrix with n_rows rows, default=None
        Features. Only they can tell a misspelt label from another word, as "iceland" is beside
        "ireland", so without them no pair is listed for its spelling.
    min_overlap : float, default=0.8
        The least Jaccard index of the rows that two labels mark. They must also share five rows.

    Returns
    -------
    DataFrame
        Columns ``label`` (the commoner), ``other``, their ``rows`` and ``other_rows``, the Jaccard
        ``overlap``, and the ``reason``. It is "name" if they differ only in case, separators,
        word order or an English plural; "rows" if they mark the same rows; and "spelling" if
        names of seven or more characters are one slip of the keyboard apart, and their rows
        are alike in `X`.

    Examples
    --------
    >>> duplicate_labels([["unit-test"], ["unit-test"], ["Unit Tests"], ["c"], ["c++"]])
           label       other reason  rows  other_rows  overlap
    0  unit-test  Unit Tests   name     2           1      0.0
    """
    check_real("min_overlap", min_overlap, 0, 1, ends="(]")
    X, labels = (None, read_labels(Y)) if X is None else read_rows(X, Y)
    names, counts = labels.space.names, labels.counts()[0].astype(np.int64)
    overlaps = _Overlaps(labels)
    texts = {at: name for at, name in enumerate(names.tolist()) if isinstance(name, str)}
    reasons: dict[tuple[int, int], str] = {}
    for reason, pairs in [
        ("name", _pairs_with_a_key(texts, _name_keys)),
        ("rows", overlaps.pairs_above(min_overlap)),
        ("spelling", with_like_rows(_pairs_with_a_key(texts, _spelling_keys), X, labels)),
    ]:
        for pair in sorted(pairs, key=lambda pair: (-counts[list(pair)].min(), pair)):
            reasons.setdefault(pair, reason)
    first, second = np.array(list(reasons), np.intp).reshape(-1, 2).T
    first, second = np.where(counts[first] >= counts[second], [first, second], [second, first])
    found = {
        "label": names[first],
        "other": names[second],
        "reason": np.array(list(reasons.values()), str),
        "rows": counts[first],
        "other_rows": counts[second],
        "overlap": overlaps.jaccard(first, second),
    }
    return pd.DataFrame(found)


class _Overlaps:
    def __init__(self, labels: Labels) -> None:
        on = labels.on.astype(np.int64)
        self.shared = sparse.csr_array(on.T @ on)
        # The rows where the first label is on and the second is not annotated.
        self.unknown = None if labels.missing is None else sparse.csr_array(on.T @ labels.missing)

    def jaccard(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if not len(first):
            return np.zeros(0)
        counts, both = self.shared.diagonal(), self.shared[first, second]
        either = counts[first] + counts[second] - both
        if self.unknown is not None:
            either -= self.unknown[first, second] + self.unknown[second, first]
        return both / np.maximum(either, 1)

    def pairs_above(self, min_overlap: float) -> set[tuple[int, int]]:
        first, second = sparse.triu(self.shared >= _FEWEST_SHARED_ROWS, k=1).nonzero()
        is_close = self.jaccard(first, second) >= min_overlap
        return set(zip(first[is_close].tolist(), second[is_close].tolist(), strict=True))


def _pairs_with_a_key(names: dict[int, str], keys_of: Any) -> set[tuple[int, int]]:
    """Pair the names that share a key and their numbers: python2 is not python3."""
    holders = defaultdict(list)
    for at, name in names.items():
        numbers = tuple(re.findall(r"\d+", name))
        for key in set(keys_of(name)):
            holders[key, numbers].append(at)
    return {pair for group in holders.values() for pair in combinations(group, 2)}


def _name_keys(name: str) -> Iterator[str]:
    words = _SEPARATOR.split(_folded(name))
    if not any(map(str.isalpha, name)):
        yield _folded(name)  # -1 is not 1
        return
    for form in ("".join(words), "".join(sorted(words))):
        yield form
        yield re.sub(r"(?<=\w\w[^s])s$", "", form)
        yield re.sub(r"(?<=\w\w)ies$", "y", form)
        yield re.sub(r"(?<=\w)(s|x|o|ch|sh)es$", r"\1", form)


def _spelling_keys(name: str) -> Iterator[tuple[str, int]]:
    """Keys that two names share if a letter of a long word is added, changed or transposed.

    The first two are the name without that letter, and its place. The third has the two letters
    in order, and their place negated.
    """
    words = _SEPARATOR.split(_folded(name))
    spelt, start = "".join(words), 0
    for word in words:
        # A slip seldom hits the first letter, which tells roasting from toasting.
        places = range(start + 1, start + len(word) + 1)
        if len(word) >= _SHORTEST_MISSPELT - 1:
            yield from ((spelt, at) for at in places)
        if len(word) >= _SHORTEST_MISSPELT:
            for at in places[:-1]:
                yield spelt[:at] + spelt[at + 1 :], at
            for at in places[:-2]:
                yield spelt[:at] + "".join(sorted(spelt[at : at + 2])) + spelt[at + 2 :], -at
        start += len(word)


def _folded(name: str) -> str:
    return normalize("NFKC", name).casefold().strip()
