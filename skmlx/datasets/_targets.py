"""Read label columns: yes/no flags, joined tags or classes."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._data.labels import CellFormat, Labels, LabelSpace, infer_format, read_cells, read_labels
from skmlx._runtime.display import shown
from skmlx.datasets._dataset import Layout
from skmlx.datasets._request import Request, Target, no_target
from skmlx.datasets._tokens import mask

TRUTH = dict.fromkeys(["true", "yes", "y", "t"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "f"], 0.0
)
GAPS = ["", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]

_BLANK, _UNKNOWN, _INVALID = 2, 3, 4
_WHOLE = re.compile(r"[-+]?\d{1,18}(\.0*)?")

# Makes the error for a cause in a row, which is given by its position.
RowError = Callable[[str, int], Exception]


def read_target(
    columns: dict[str, pa.Array], n_rows: int, request: Request, error: RowError
) -> Target:
    """Read the label columns, which hold trimmed strings and nulls."""
    if not columns:
        return no_target(n_rows)
    like = request.like if request.like and request.like.label_form else None
    name, cells = next(iter(columns.items()))
    if len(columns) == 1:
        if like is None:
            is_flag = request.sep is None and is_flags(cells)
        else:
            is_flag = len(like.label_names) == 1 and (
                like.label_form == "flags" or like.label_columns != [name] == like.label_names
            )
        if not is_flag:
            return _read_column(name, cells, like, request.sep, error)
    codes = np.column_stack([_flag_codes(cells) for cells in columns.values()])
    if (codes == _INVALID).any():
        row, column = np.argwhere(codes == _INVALID)[0]
        name = list(columns)[column]
        raise error(
            f"the label column {shown(name)} holds {shown(columns[name][row].as_py())}. "
            "Label columns hold 0/1, true/false or yes/no, and nothing where a label is not "
            "known. Tags and classes must stand in one column.",
            row,
        )
    return _read_flags(codes, list(columns))


def _flag_codes(cells: pa.Array) -> np.ndarray:
    """Return 0 for off and 1 for on; larger codes are blank, unknown and invalid cells."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    codes = np.fromiter(map(_flag_code, encoded.dictionary.to_pylist()), np.int8)
    return codes[encoded.indices.to_numpy()]


def is_flags(cells: pa.Array) -> bool:
    """Whether one column is a yes/no label. With "x" and "y" it is two classes, not twice "on"."""
    words = pc.utf8_lower(cells.unique()).unique().to_pylist()
    codes = list(map(_flag_code, words[:20]))
    letters = [code for word, code in zip(words, codes, strict=False) if word and len(word) == 1]
    return max(codes) < _INVALID and min(codes) <= 1 and len(letters) == len(set(letters))


def flag_target(on: Any, missing: Any, names: list[Any]) -> Target:
    space = LabelSpace(np.fromiter(names, dtype=object), "frame", "int32")
    return Target(replace(Labels.unnamed(on, missing), space=space), "flags")


def tag_target(labels: Labels, sep: str | None = None) -> Target:
    """Name the tags by strings, with numbered ones in the order of their numbers."""
    names = [str(name) for name in labels.space.names]
    if names and all(re.fullmatch(r"\d{1,18}", name, re.ASCII) for name in names):
        order = np.argsort([int(name) for name in names], kind="stable")
        labels, names = labels.columns(order), [names[at] for at in order]
    space = LabelSpace(np.fromiter(names, dtype=object), "tags", "int32")
    return Target(replace(labels, space=space), "tags", sep)


def _flag_code(cell: str | None) -> int:
    if cell is None:
        return _BLANK
    cell = cell.casefold()
    if number := re.fullmatch(r"([01])([.,]0*(e\+0+)?)?", cell):
        return int(number[1])
    if cell in ("x", "✓"):
        return 1
    return int(TRUTH.get(cell, _UNKNOWN if cell in GAPS else _INVALID))


def _read_flags(codes: np.ndarray, names: list[str]) -> Target:
    # A sheet that only ever ticks cells says "off" by leaving them blank.
    ticks_only = (codes == 1).any() and not (codes == 0).any()
    return flag_target(codes == 1, codes >= (_UNKNOWN if ticks_only else _BLANK), names)


def _read_column(
    name: str, cells: pa.Array, like: Layout | None, sep: str | None, error: RowError
) -> Target:
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    distinct, rows = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    distinct = [cell and unicodedata.normalize("NFC", cell) for cell in distinct]
    is_tags = sep is not None or (like is not None and like.label_form != "classes")
    if is_tags or like is None:
        found = infer_format(distinct, sep=sep, header=name)
        sep = found.sep if sep or like is None else _separator(distinct, found.sep, like)
        if is_tags or None in distinct or found.form != "classes":
            return tag_target(read_cells(distinct, replace(found, sep=sep))[rows], sep)
    if None in distinct:
        raise error(
            f"the class column {shown(name)} is empty.", int(mask(cells.is_null()).argmax())
        )
    numbered = like is None or not any(isinstance(each, str) for each in like.label_names)
    if numbered and all(map(_WHOLE.fullmatch, distinct)):
        classes = np.array([int(cell.split(".")[0]) for cell in distinct])[rows]
        return Target(read_labels(classes), "classes")
    return Target(read_labels(pd.Categorical(distinct)[rows]), "classes")


def _separator(cells: list[str | None], found: str | None, like: Layout) -> str | None:
    # A few test rows say little, so take the mark that gives most of the training data's tags.
    known = set(map(str, like.label_names))

    def recognised(sep: str | None) -> int:
        tags = read_cells(cells[:1000], CellFormat("tags", sep))
        return int(tags.on[:, [name in known for name in tags.space.names]].nnz)

    return max([like.sep or found, found, ",", ";", "|"], key=recognised)
