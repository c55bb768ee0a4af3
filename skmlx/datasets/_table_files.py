"""Read workbooks, JSON and Parquet as blocks of named columns."""

import datetime
import io
import json
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from skmlx._runtime.display import listed, shown
from skmlx.datasets._grid import Grid, Row, Table, find_start, sample_of
from skmlx.datasets._request import Request
from skmlx.datasets._source import FileFormatError, Source, blocks

_PARQUET_ROWS = 2**16


def read_workbook(request: Request) -> Iterator[Table]:
    # openpyxl takes a fifth of a second to import.
    from openpyxl import load_workbook

    source = request.source
    with source.binary() as file:
        content = io.BytesIO(file.read())
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            book = load_workbook(content, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if request.sheet is not None and request.sheet not in sheets:
            raise source.error(f"it has no sheet {shown(request.sheet)}, only {listed(sheets)}.")
        visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
        choices = visible if request.sheet is None else [sheets[request.sheet]]
        sheet = max(choices, key=lambda sheet: _sheet_merit(sheet, request.expected_names()))
        rows = _sheet_rows(sheet)
        if sample := sample_of(rows):
            grid = Grid(sample, request)
            yield from grid.tables(chain(grid.first_rows, rows))
    except FileFormatError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, ValueError) as error:
        raise source.error(f"it is not an xlsx workbook, or is damaged ({error}).") from None


def _sheet_merit(sheet: Any, expected: list[str]) -> tuple[bool, bool]:
    sample = [cells for _, cells in sample_of(_sheet_rows(sheet))]
    return bool(sample) and find_start(sample, expected)[1], len(sample) > 1


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    # The size that a sheet declares is often wrong, and may be enormous.
    sheet.reset_dimensions()
    rows = ([_as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
    numbered = ((line, row) for line, row in enumerate(rows, start=1) if any(row))
    sample = sample_of(numbered)
    width = max((len(row) for _, row in sample), default=0)
    for part in sample, numbered:
        yield from ((line, row + [""] * (width - len(row))) for line, row in part)


def read_json(request: Request) -> Iterator[Table]:
    """Read one object per line, or one array of objects. Nested keys become ``outer.inner``."""
    names: dict[str, None] = {}
    records = ((line, dict(_flatten(record))) for line, record in _records(request.source))
    for lines, block in blocks(records, request.chunk_rows, lambda record: 100 * len(record)):
        names |= dict.fromkeys(name for record in block for name in record)
        try:
            columns = [_text_column(record.get(name) for record in block) for name in names]
        except UnicodeError as error:
            raise request.source.error(f"a string holds half a character ({error}).") from None
        yield Table(list(names), columns, lines)


def _records(source: Source) -> Iterator[tuple[int, dict]]:
    lines = ((at, line) for at, line in enumerate(source.lines(), start=1) if line.strip())
    for number, line in lines:
        is_array = line.lstrip().startswith("[") and source.inner.suffix.lower() == ".json"
        try:
            parsed = json.loads("".join(source.lines()) if is_array else line.rstrip())
        except (ValueError, RecursionError) as error:
            number = getattr(error, "lineno", number) if is_array else number
            cause = getattr(error, "msg", error)
            raise source.error(f"it is not valid JSON ({cause}).", number) from None
        for record in parsed if is_array else [parsed]:
            if not isinstance(record, dict):
                raise source.error(f"a row must be a JSON object, not {shown(record)}.", number)
            yield number, record
        if is_array:
            return


def _flatten(record: dict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def read_parquet(request: Request) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    with request.source.binary() as file:
        try:
            start = 1
            for batch in ParquetFile(file).iter_batches(request.chunk_rows or _PARQUET_ROWS):
                table = pa.table(batch).flatten()
                columns = [_plain(column.combine_chunks()) for column in table.columns]
                yield Table(table.column_names, columns, list(range(start, start + len(batch))))
                start += len(batch)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise request.source.error(f"it is not Parquet, or is damaged ({error}).") from None


def _plain(column: pa.Array) -> pa.Array:
    """Keep numbers and lists of floats as they are, and turn everything else into text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = getattr(column.type, "value_type", column.type)
    if pa.types.is_floating(kind) or pa.types.is_integer(column.type):
        return column
    return as_strings(column)


def as_strings(column: pa.Array) -> pa.Array:
    with suppress(pa.ArrowNotImplementedError):
        return column.cast(pa.large_string())
    return _text_column(column.to_pylist())


def _text_column(cells: Iterable[Any]) -> pa.Array:
    return pa.array([_as_text(cell) for cell in cells], pa.large_string())


def _as_text(cell: Any) -> str:
    if isinstance(cell, list):
        return json.dumps([item for item in cell if item is not None], default=str)
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)
