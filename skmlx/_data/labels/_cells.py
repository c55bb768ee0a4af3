"""The one parser of label cells: find how a column is written, then read each cell that way."""

import ast
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

COLLECTIONS = (list, tuple, np.ndarray, set, frozenset, Mapping)

_LITERAL = re.compile(r"\[.*\]|\{.*\}|\((\s*['\"].*)?\)|set\(\)|<.*>", re.DOTALL)
_ITEM = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|([^,\s][^,]*)""")
_MULTI_HOT = re.compile(r"[\[(]?\s*[01](\.0*)?([,\s]+[01](\.0*)?)+\s*[\])]?")
_PLURAL_HEADERS = ("tags", "labels", "topics", "keywords")


@dataclass(frozen=True)
class CellFormat:
    """The `form` of a column ("classes", "tags", "positions" or "keys"), and what joins tags."""

    form: str = "tags"
    sep: str | None = None


def infer_format(cells: Collection[Any], *, sep: str | None = None, header: str = "") -> CellFormat:
    """Decide how to read a column, whose `header` is a hint."""
    if sep == "":
        raise ValueError("sep must not be empty. Pass what joins the tags, such as ','.")
    if any(isinstance(cell, Mapping) for cell in cells):
        return CellFormat("keys")
    strings = {cell.strip() for cell in cells if isinstance(cell, str)}
    lists = [cell for cell in cells if isinstance(cell, COLLECTIONS)]
    if (strings or lists) and all(_MULTI_HOT.fullmatch(string) for string in strings):
        vectors = [flags_of(string) for string in strings] + lists
        if len(set(map(len, vectors))) == 1 and all(map(_is_multi_hot, vectors)):
            return CellFormat("positions")
    plain = {string for string in strings if not _LITERAL.fullmatch(string)}
    sep = sep or _find_separator(plain, header)
    return CellFormat("tags" if sep or lists or plain != strings else "classes", sep)


def flags_of(cell: Any) -> Any:
    """Return the entries of a multi-hot vector."""
    return list(map(float, re.findall(r"[\d.]+", cell))) if isinstance(cell, str) else cell


def tags_of(cell: Any, sep: str | None) -> Collection[Any]:
    """Return the tags of a collection, of one that is written as text, or of a joined string."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, COLLECTIONS) else [] if pd.isna(cell) else [cell]
    cell = cell.strip()
    if cell[-1:] in ")]}>" and _LITERAL.fullmatch(cell):
        inside = cell.removeprefix("set")[1:-1]
        parts = inside.split("><") if cell[0] == "<" else _listed_tags(inside)
    else:
        parts = [cell] if sep is None else cell.split(None if sep == " " else sep)
    return [tag for tag in map(str.strip, parts) if tag]


def _is_multi_hot(row: Any) -> bool:
    return not isinstance(row, set | frozenset) and len(row) > 1 and set(row) <= {0, 1}


def _find_separator(strings: set[str], header: str) -> str | None:
    rows_with = {mark: sum(mark in string for string in strings) for mark in ",;|"}
    mark = max(rows_with, key=rows_with.__getitem__)
    phrases = [words for words in map(str.split, strings) if len(words) > 1]
    # A stray comma in one of many space-joined rows is part of a tag.
    if rows_with[mark] and rows_with[mark] * 20 >= len(phrases):
        heads, _, tails = map(set, zip(*(s.partition(f"{mark} ") for s in strings), strict=True))
        # "Lyon, France" and "Paris, France" qualify a name: no part is alone or changes place.
        is_qualified = "" not in tails and len(tails) < len(heads) and heads.isdisjoint(tails)
        return None if is_qualified and not any(mark in tail for tail in tails) else mark
    # Names of classes share words too, but a tag that comes first also stands alone or comes later.
    moving = {words[0] for words in phrases} & {word for words in phrases for word in words[1:]}
    n_loose = sum(words[0] in strings or not moving.isdisjoint(words) for words in phrases)
    is_hinted = header.lower() in _PLURAL_HEADERS and all(" ".join(w).islower() for w in phrases)
    if phrases and (is_hinted or 3 * n_loose >= len(phrases)):
        return " "
    return mark if rows_with[mark] else None


def _listed_tags(inside: str) -> list[str]:
    # Not literal_eval on the whole: NumPy prints ['a' 'b'], which Python reads as ['ab'].
    if re.fullmatch(r"[\d\s]+", inside):
        return inside.split()
    return [_unquote(quoted) if quoted else bare for quoted, bare in _ITEM.findall(inside)]


def _unquote(quoted: str) -> str:
    if "\\" in quoted:
        with suppress(ValueError, SyntaxError):
            return json.loads(quoted) if quoted[0] == '"' else ast.literal_eval(quoted)
    return quoted[1:-1]
