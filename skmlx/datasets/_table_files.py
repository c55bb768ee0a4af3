"""Read delimited text, workbooks, JSON and Parquet as blocks of named columns."""

import csv
import datetime
import io
import json
import warnings
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa

from skmlx.datasets._grid import SAMPLE_ROWS, Row, Table, filled_rows, find_start, read_grid
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import FileFormatError, Source, blocks, listed, shown

_PARQUET_ROWS = 2**16


def read_delimited(request: Request, usual: str) -> Iterator[Table]:
    source = request.source
    # The module's limit of 128 kB a cell is too small for documents, and cannot be set per reader.
    csv.field_size_limit(2**31 - 1)
    delimiter = request.delimiter or _find_delimiter(request, usual)
    quoted = True
    if delimiter == "\t":
        # Many tab-separated files have no quoting, so that a text may begin with a quote.
        try:
            deque(_rows(source, delimiter), maxlen=0)
        except FileFormatError:
            quoted = False
    return read_grid(_rows(source, delimiter, quoted=quoted), request)


def _rows(source: Source, mark: str, quoted: bool = True, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(
        source.lines(newline=""),
        delimiter=mark,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise source.error(
            f"a quoted cell is not closed properly ({error}). End it with a quote, and write a "
            'quote inside it as "".',
            start,
        ) from None


def _find_delimiter(request: Request, usual: str) -> str:
    """Choose the mark that gives a header with the expected names, and rows as wide as it."""
    expected = request.expected_names()

    def merit(mark: str) -> tuple[int, bool, float]:
        rows = filled_rows(_rows(request.source, mark, strict=False))
        if not (sample := [cells for _, cells in islice(rows, SAMPLE_ROWS)]):
            return 0, False, 0.0
        start, named = find_start(sample, expected)
        width = len(sample[start])
        exact = not {key(cell) for cell in sample[start]}.isdisjoint(expected)
        return named + exact, width > 1, sum(len(row) == width for row in sample) / len(sample)

    # Decimal commas are common in files with tabs or semicolons, so those win a tie.
    merits = {mark: merit(mark) for mark in dict.fromkeys("\t;" + usual + ",|")}
    return max(merits, key=lambda mark: (merits[mark], mark == usual and not merits[mark][1]))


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
        yield from read_grid(_sheet_rows(sheet), request)
    except FileFormatError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, ValueError) as error:
        raise source.error(f"it is not an xlsx workbook, or is damaged ({error}).") from None


def _sheet_merit(sheet: Any, expected: list[str]) -> tuple[bool, bool]:
    sample = [cells for _, cells in islice(filled_rows(_sheet_rows(sheet)), SAMPLE_ROWS)]
    return bool(sample) and find_start(sample, expected)[1], len(sample) > 1


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    # The size that a sheet declares is often wrong, and may be enormous.
    sheet.reset_dimensions()
    rows = ([_as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
    numbered = ((line, row) for line, row in enumerate(rows, start=1) if any(row))
    sample = list(islice(numbered, SAMPLE_ROWS))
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
