"""Read CSV and other delimited text as blocks of named columns."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from skmlx.datasets._grid import Grid, Row, Table, find_start, sample_of
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import FileFormatError, Source, blocks

Lines = Iterator[tuple[int, str]]


def read_delimited(request: Request, usual: str) -> Iterator[Table]:
    source = request.source
    # The module's limit of 128 kB a cell is too small for documents, and cannot be set per reader.
    csv.field_size_limit(2**31 - 1)
    mark = request.delimiter or _find_delimiter(request, usual)
    quoted = mark != "\t" or _is_quoted(source)
    lines = _lines(source)
    if not (sample := sample_of(_rows(lines, source, mark, quoted))):
        return
    grid = Grid(sample, request)
    yield from grid.tables(grid.first_rows)
    for numbers, block in blocks(lines, request.chunk_rows):
        if columns := _split_plain(block, mark, grid.names):
            yield Table(grid.names, columns, numbers)
        else:
            # A quoted cell may run on past the block.
            onward = chain(zip(numbers, block, strict=True), lines)
            yield from grid.tables(_rows(onward, source, mark, quoted, last=numbers[-1]))


def _lines(source: Source) -> Lines:
    return enumerate(source.lines(newline=""), start=1)


def _split_plain(lines: list[str], mark: str, names: list[str]) -> list[pa.Array] | None:
    """Split with Arrow, several times faster, if each line is plainly one row of data.

    Arrow gives no line numbers and lets a quote stay open, so all else goes to the csv module.
    """
    text = "".join(lines)
    if '"' in text or not mark.isascii():
        return None
    columns, content = list(map(str, range(len(names)))), text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(block_size=len(content) + 1, column_names=columns),
            pyarrow.csv.ParseOptions(delimiter=mark),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    # A row may be blank, or the header again, unless some column rules that out.
    is_data = (
        not pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(["", name.strip()])).to_numpy().any()
        for name, cells in zip(names, table.columns, strict=True)
    )
    if len(table) != len(lines) or not any(is_data):
        return None
    return [cells.combine_chunks() for cells in table.columns]


def _rows(
    lines: Iterable[tuple[int, str]],
    source: Source,
    mark: str,
    quoted: bool = True,
    strict: bool = True,
    last: int | None = None,
) -> Iterator[Row]:
    """Yield the rows that start up to line `last`, taking no line beyond their end."""
    taken: list[int] = []
    edge = re.escape(mark)
    padded = re.compile(rf'(?<![^{edge}]) *("(?:[^"]|"")*+") +(?![^{edge}\r\n])')

    def text() -> Iterator[str]:
        for number, line in lines:
            taken.append(number)
            # The csv module takes spaces before a quoted cell, but none after it.
            yield padded.sub(r"\1", line) if quoted and len(taken) == 1 and '" ' in line else line

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        text(), delimiter=mark, skipinitialspace=True, strict=strict, quoting=quoting
    )
    try:
        for cells in reader:
            yield taken[0], cells
            if last is not None and taken[-1] >= last:
                return
            taken.clear()
    except csv.Error as error:
        raise source.error(
            f"a quoted cell is not closed properly ({error}). End it with a quote, and write a "
            'quote inside it as "".',
            taken[0],
        ) from None


def _is_quoted(source: Source) -> bool:
    """Many tab-separated files have no quoting, so that a text may begin with a quote."""
    if not any('"' in line for line in source.lines()):
        return False
    try:
        deque(_rows(_lines(source), source, "\t"), maxlen=0)
    except FileFormatError:
        return False
    return True


def _find_delimiter(request: Request, usual: str) -> str:
    """Choose the mark that gives a header with the expected names, and rows as wide as it."""
    expected = request.expected_names()

    def merit(mark: str) -> tuple[int, bool, float]:
        rows = _rows(_lines(request.source), request.source, mark, strict=False)
        if not (sample := [cells for _, cells in sample_of(rows)]):
            return 0, False, 0.0
        start, named = find_start(sample, expected)
        width = len(sample[start])
        exact = not {key(cell) for cell in sample[start]}.isdisjoint(expected)
        return named + exact, width > 1, sum(len(row) == width for row in sample) / len(sample)

    # Decimal commas are common in files with tabs or semicolons, so those win a tie.
    merits = {mark: merit(mark) for mark in dict.fromkeys("\t;" + usual + ",|")}
    return max(merits, key=lambda mark: (merits[mark], mark == usual and not merits[mark][1]))
