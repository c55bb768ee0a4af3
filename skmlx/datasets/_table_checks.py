"""Refuse a table whose cells cannot be meant as data, and say which columns look like labels."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._data.labels import holds_tags
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._flags import Column, is_one_flag
from skmlx.datasets._limits import MAX_CELL
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import FileFormatError
from skmlx.datasets._table import BINARY, TEXT, UNCOMPUTED, Table, strings, tidy
from skmlx.datasets._tokens import cast, mask

_LABEL_LIKE = re.compile(r"tag|label|class|target|categor|topic|genre|keyword|^y$", re.IGNORECASE)
_TOTALS = re.compile(r"(grand )?(totals?|sum):?")
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"}
_NO_VALUE = {
    "xlsx": (UNCOMPUTED, "a formula without its result. Open the workbook and save it again"),
    "parquet": (BINARY, "bytes that are not text. Decode them"),
}


def check_cells(table: Table, names: Iterable[str]) -> None:
    """Refuse a cell that is too long, or that stands for no value, in the columns `names`."""
    marker, meaning = _NO_VALUE.get(table.decisions["format"], (None, None))
    for name in names:
        cells = table.data[name]
        if cells.type != TEXT:
            continue
        if marker and (row := pc.index(cells, marker).as_py()) >= 0:
            remedy = f"or pass {option('ignore', name)}"
            raise table.error(f"the column {shown(name)} holds {meaning}, {remedy}.", row, name)
        if cells.get_total_buffer_size() <= MAX_CELL:
            continue
        if (is_long := mask(pc.greater(pc.binary_length(cells), MAX_CELL))).any():
            raise table.error(
                f"the column {shown(name)} has a cell of over {MAX_CELL:,} bytes, which is the "
                f"limit. Shorten it, or pass {option('ignore', name)}.",
                int(is_long.argmax()),
                name,
            )


def check_label_cells(table: Table, columns: dict[str, Column]) -> None:
    """A spreadsheet's error is no tag. Among yes/no columns, #N/A is a gap."""
    errors = _FORMULA_ERRORS - {"#N/A"} if len(columns) > 1 else _FORMULA_ERRORS
    for name, column in columns.items():
        if not errors.isdisjoint(column.cells):
            row = int(np.argmax(column.where(errors)))
            cause = f"the label column {shown(name)} holds the error {shown(column.cell(row))}."
            raise table.error(f"{cause} Correct or empty the cell.", row, name)


def check_totals(table: Table) -> None:
    """Refuse a last row that is called a total, and has the sum of some column."""
    last_cells = (cells[-1].as_py() for cells in table.data.columns[:3])
    if len(table) <= 3 or not any(_TOTALS.fullmatch(key(str(cell))) for cell in last_cells):
        return
    for cells in map(strings, table.data.itercolumns()):
        for decimal in ".,":
            digits = pc.replace_substring_regex(cells, rf"[^-\d{decimal}]", "")
            numbers = cast(tidy(pc.replace_substring(digits, decimal, ".")), pa.float64())
            if numbers is None or numbers[-1] == 0:
                continue
            if np.isclose(np.nansum(numbers[:-1]), numbers[-1]):
                raise table.error("the last row holds the totals of the rows above. Delete it.", -1)


def no_labels_error(table: Table, request: Request) -> FileFormatError:
    flags, tags, classes = [], [], []
    for name, cells in table[:500].columns.items():
        column = Column.of(name, cells)
        if is_one_flag(column, request) and len(column.cells) <= 4:
            flags.append(name)
        elif _LABEL_LIKE.search(name) or holds_tags(column.cells):
            tags.append(name)
        elif len(column.cells) <= min(30, len(cells) / 2):
            classes.append(name)
    found = {"tags or classes": tags, "yes/no columns": flags, "few values": classes[-3:]}
    likely = "; ".join(f"{listed(names)} ({kind})" for kind, names in found.items() if names)
    return request.source.error(
        f"say which columns hold the labels, with {option('labels')}. "
        + (f"Likely: {likely}." if likely else f"The columns are {listed(table.columns, 30)}.")
    )
