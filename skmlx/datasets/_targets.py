"""Read label columns: yes/no flags, joined tags or classes."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._labels import Labels, LabelSpace, read_labels
from skmlx.datasets._request import Request, Target, no_target
from skmlx.datasets._source import shown
from skmlx.preprocessing._tags import find_separator, is_list, split_tags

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
    form = request.like.label_form if request.like and len(columns) == 1 else None
    if len(columns) > 1 or (form in (None, "flags") and request.sep is None):
        codes = np.column_stack([flag_codes(cells) for cells in columns.values()])
        one_of_many = form == "flags" and len(request.like.label_names) > 1  # type: ignore[union-attr]
        if not (codes == _INVALID).any() and not one_of_many:
            return _read_flags(codes, list(columns))
        if len(columns) > 1 or (form == "flags" and not one_of_many):
            row, column = np.argwhere(codes == _INVALID)[0]
            name = list(columns)[column]
            raise error(
                f"the label column {shown(name)} holds {shown(columns[name][row].as_py())}. "
                "Label columns hold 0/1, true/false or yes/no, and nothing where a label is not "
                "known. Tags and classes must stand in one column.",
                row,
            )
    [(name, cells)] = columns.items()
    return _read_column(name, cells, request, error)


def flag_codes(cells: pa.Array) -> np.ndarray:
    """Return 0 for off and 1 for on; larger codes are blank, unknown and invalid cells."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    codes = np.fromiter(map(_flag_code, encoded.dictionary.to_pylist()), np.int8)
    return codes[encoded.indices.to_numpy()]


def is_flags(cells: pa.Array) -> bool:
    codes = flag_codes(cells)
    return bool(codes.max() < _INVALID and codes.min() <= 1)


def flag_target(on: np.ndarray, missing: np.ndarray | None, names: list[str]) -> Target:
    space = LabelSpace(np.fromiter(names, dtype=object), "frame", "int8")
    return Target(replace(Labels.unnamed(on, missing), space=space), "flags")


def tag_target(labels: Labels, sep: str | None = None) -> Target:
    """Name the tags by strings, with numbered ones in the order of their numbers."""
    names = [str(name) for name in labels.space.names]
    if names and all(re.fullmatch(r"\d{1,18}", name, re.ASCII) for name in names):
        order = np.argsort([int(name) for name in names], kind="stable")
        labels, names = labels.columns(order), [names[at] for at in order]
    space = LabelSpace(np.fromiter(names, dtype=object), "tags", "int8")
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


def _read_column(name: str, cells: pa.Array, request: Request, error: RowError) -> Target:
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    distinct, rows = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    like = request.like if request.like and request.like.label_form else None
    sep = request.sep or find_separator(distinct)
    if like and not request.sep:
        # A small file says less about the separator than the training file did.
        known = set(map(str, like.label_names))
        strange = [cell for cell in distinct if cell and cell not in known]
        joined = like.sep and any(like.sep in cell for cell in strange if like.sep != " ")
        sep = like.sep if joined or sep in (None, " ") else sep
    single = sep is None and not any(map(is_list, distinct))
    if like.label_form != "classes" or request.sep if like else not single or None in distinct:
        labels = split_tags(distinct, sep)
        return tag_target(labels[rows], sep)
    if None in distinct:
        raise error(
            f"the class column {shown(name)} is empty.", np.argmax(rows == distinct.index(None))
        )
    numbered = all(map(_WHOLE.fullmatch, distinct))
    if numbered and not (like and isinstance(like.label_names[0], str)):
        classes = np.array([int(cell.split(".")[0]) for cell in distinct])[rows]
        return Target(read_labels(classes), "classes")
    return Target(read_labels(pd.Categorical.from_codes(rows, distinct)), "classes")
