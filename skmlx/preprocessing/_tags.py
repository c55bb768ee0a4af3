"""Tags, joined or listed, to a 0/1 frame."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import Labels, LabelSpace, read_tags

MAX_DENSE_CELLS = 2**28

_LITERAL = re.compile(r"\[.*\]|\{.*\}|\((\s*['\"].*)?\)|set\(\)|<.*>", re.DOTALL)
_ITEM = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|([^,\s][^,]*)""")


def encode_labels(
    tags: Iterable[Any], sep: str | None = None, labels: Iterable[Any] | None = None
) -> pd.DataFrame:
    """Turn each row's tags into a 0/1 frame with one named column per tag.

    Parameters
    ----------
    tags : list, array or Series of length n_rows
        Each row is a collection of tags, a string of joined tags, or a list written as a string
        (``"['a', 'b']"``, ``"<a><b>"``). None, NaN and ``""`` mean no tag.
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
    encoded = split_tags(cells, find_separator(cells) if sep is None else sep)
    if labels is not None:
        names = np.fromiter(labels, dtype=object)
        if len(repeated := names[pd.Index(names).duplicated()]):
            raise ValueError(f"labels lists {repeated[0]!r} twice. Name each label once.")
        encoded, unknown = encoded.align(LabelSpace(names, "tags"))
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


def find_separator(cells: Collection[Any]) -> str | None:
    """Return what joins the tags in `cells`, or None if each string is a single tag."""
    strings = {cell.strip() for cell in cells if isinstance(cell, str)}
    strings = {string for string in strings if not _LITERAL.fullmatch(string)}
    rows_with = {mark: sum(mark in string for string in strings) for mark in ",;|"}
    mark = max(rows_with, key=rows_with.__getitem__)
    phrases = [words for words in map(str.split, strings) if len(words) > 1]
    # A stray comma in one of many space-joined rows is part of a tag.
    if rows_with[mark] and rows_with[mark] * 20 >= len(phrases):
        return mark
    # Names of classes share words too ("very good", "good"), but a tag that comes first also
    # stands alone or comes later.
    leading = {words[0] for words in phrases}
    moving = leading & {word for words in phrases for word in words[1:]}
    loose = sum(words[0] in strings or not moving.isdisjoint(words) for words in phrases)
    if phrases and 3 * loose >= len(phrases):
        return " "
    return mark if rows_with[mark] else None


def split_tags(cells: Iterable[Any], sep: str | None) -> Labels:
    """Read cells that hold tags in any form."""
    if sep == "":
        raise ValueError("sep must not be empty. Pass what joins the tags, such as ','.")
    return read_tags(_tags_of(cell, sep) for cell in cells)


def is_list(cell: Any) -> bool:
    """Whether a cell is a collection of tags, or one written as a string."""
    if isinstance(cell, str):
        return _LITERAL.fullmatch(cell.strip()) is not None
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def _tags_of(cell: Any, sep: str | None) -> Collection[Any]:
    if not isinstance(cell, str):
        return cell if is_list(cell) else [] if pd.isna(cell) else [cell]
    cell = cell.strip()
    if cell[-1:] in ")]}>" and _LITERAL.fullmatch(cell):
        inside = cell.removeprefix("set")[1:-1]
        return inside.split("><") if cell[0] == "<" else _listed_tags(inside)
    parts = [cell] if sep is None else cell.split(None if sep == " " else sep)
    return [tag for tag in map(str.strip, parts) if tag]


def _listed_tags(inside: str) -> list[str]:
    # Not literal_eval on the whole: NumPy prints ['a' 'b'], which Python reads as ['ab'].
    tags = []
    for quoted, bare in _ITEM.findall(inside):
        if quoted:
            tags.append(_unquote(quoted))
        else:
            tags += bare.split() if re.fullmatch(r"[\d\s]+", bare) else [bare.strip()]
    return [tag for tag in map(str.strip, tags) if tag]


def _unquote(quoted: str) -> str:
    if "\\" in quoted:
        with suppress(ValueError, SyntaxError):
            return json.loads(quoted) if quoted[0] == '"' else ast.literal_eval(quoted)
    return quoted[1:-1]
