"""Read a sheet of an Excel workbook, in time and memory that follow its filled cells."""

import warnings
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook
from openpyxl.utils import get_column_letter

# The public reader fills in every cell up to the furthest styled one, and hides merged cells.
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._header import SAMPLE_ROWS, Sample, find_header, find_start, tidy_table
from skmlx.datasets._limits import EXPANDS, expands_too_far, is_too_sparse
from skmlx.datasets._request import Request
from skmlx.datasets._source import FileFormatError
from skmlx.datasets._table import UNCOMPUTED, Origin, Table, as_text, sparse_column

# Filled cells by row number, then by column number.
Rows = dict[int, dict[int, Any]]

_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, TypeError, ValueError)


def read_workbook(request: Request) -> Iterator[Table]:
    source = request.source
    with source.seekable() as file:
        try:
            _check_expansion(file, request)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
                sheet = _choose_sheet(load_workbook(file, read_only=True).worksheets, request)
                rows = _read_sheet(sheet)
        except FileFormatError:
            raise
        except _DAMAGE as error:
            raise source.error(f"it is not an xlsx workbook, or is damaged ({error}).") from None
    if rows:
        yield _table(rows, sheet.title, request)


class _Parser(WorkSheetParser):
    """Marks the formulas that were saved without a result."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        # A formula whose result is the empty text has the type "str".
        is_empty = cell["value"] is None and element.get("t") != "str"
        if is_empty and element.find(FORMULA_TAG) is not None:
            cell["value"] = UNCOMPUTED
        return cell


def _check_expansion(file: IO[bytes], request: Request) -> None:
    n_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    if expands_too_far(n_bytes, request.source.path.stat().st_size):
        raise request.source.error(EXPANDS)


def _choose_sheet(sheets: list[Any], request: Request) -> Any:
    """Take the one sheet that has the expected columns."""
    by_title = {sheet.title: sheet for sheet in sheets}
    if request.sheet is not None:
        if request.sheet not in by_title:
            raise request.source.error(
                f"it has no sheet {shown(request.sheet)}, only {listed(by_title)}."
            )
        return by_title[request.sheet]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return visible[0]
    merits = {sheet.title: _merit(sheet, request) for sheet in visible}
    best = max(merits.values())
    titles = [title for title in merits if merits[title] == best]
    if request.setting("sheet") in titles:
        return by_title[request.setting("sheet")]
    if len(titles) > 1 and best[1]:
        remedy = f"Name one, as in {option('sheet', titles[0])}."
        if not request.takes_options:
            remedy = "Save the right one as a file of its own."
        raise request.source.error(
            f"each of the sheets {listed(titles)} may hold the table. {remedy}"
        )
    return by_title[titles[0]]


def _merit(sheet: Any, request: Request) -> tuple[bool, bool]:
    """Whether a sheet has an expected name, and whether it has several rows."""
    first_rows = _read_sheet(sheet, SAMPLE_ROWS)
    rows = list(_sample(first_rows, _columns(first_rows)).values())
    is_named = bool(rows) and find_start(rows, request.expected_names())[1]
    return is_named, len(rows) > 1


def _read_sheet(sheet: Any, n_rows: int | None = None) -> Rows:
    book = sheet.parent
    with sheet._get_source() as xml:
        parser = _Parser(
            xml,
            sheet._shared_strings,
            True,
            book.epoch,
            book._date_formats,
            book._timedelta_formats,
        )
        parsed = (
            (number, {cell["column"]: cell["value"] for cell in row if cell["value"] is not None})
            for number, row in parser.parse()
        )
        rows = dict(sorted(islice(((number, row) for number, row in parsed if row), n_rows)))
    # A merged cell belongs to each of its rows.
    numbers = list(rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else []:
        value = rows.get(merged.min_row, {}).get(merged.min_col)
        if value is not None:
            start = bisect_right(numbers, merged.min_row)
            stop = bisect_right(numbers, merged.max_row)
            for number in numbers[start:stop]:
                rows[number][merged.min_col] = value
    return rows


def _columns(rows: Rows) -> list[int]:
    """Empty columns keep their places, but not those on the way to a far cell."""
    used = {column for row in rows.values() for column in row}
    near = max((column for column in used if column <= 2 * len(used) + 26), default=0)
    return sorted(used.union(range(1, near)))


def _sample(rows: Rows, columns: list[int]) -> Sample:
    first = islice(rows.items(), SAMPLE_ROWS)
    return {number: [as_text(row.get(column)) for column in columns] for number, row in first}


def _table(rows: Rows, title: str, request: Request) -> Table:
    columns = _columns(rows)
    if is_too_sparse(len(rows), len(columns), sum(map(len, rows.values()))):
        raise request.source.error(
            f"the sheet has {len(rows):,} rows and {len(columns):,} columns, and under 1% of its "
            "cells are filled. Delete what lies outside the table."
        )
    header = find_header(_sample(rows, columns), request)
    numbers = list(rows)[bisect_left(list(rows), header.start) :]
    values: dict[int, dict[int, Any]] = defaultdict(dict)
    for at, number in enumerate(numbers):
        for column, value in rows[number].items():
            values[column][at] = value
    named = dict(zip(header.names, columns, strict=True))
    table = Table.of(
        pa.table({name: sparse_column(values[at], len(numbers)) for name, at in named.items()}),
        np.array(numbers, np.int64) - header.start + 1,
        numbers,
        Origin(request.source, "row", {name: get_column_letter(at) for name, at in named.items()}),
        decisions=header.decisions | {"sheet": title},
        notes=header.notes,
        typed=frozenset(name for name in named if float in map(type, values[named[name]].values())),
    )
    return tidy_table(table, header)
