"""Find the table among the rows of a sheet or a delimited file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from skmlx.datasets._request import Request, key
from skmlx.datasets._source import blocks

_SAMPLE_ROWS = 100

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")

# A line number and the cells of the row that starts there.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """A block of rows. Columns hold strings, except where the file gives them types."""

    names: list[str]
    columns: list[pa.Array]
    lines: list[int]


def _filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    # [""] is how a file with one column writes an empty cell.
    return (row for row in rows if any(map(str.strip, row[1])) or row[1] == [""])


def find_start(sample: list[list[str]], expected: list[str]) -> tuple[int, bool]:
    """Return the first row below any title or comments, and whether it has an expected name."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in sample]
    usual_width = Counter(map(len, reversed(sample))).most_common(1)[0][0]
    usual_filled = sorted(filled)[len(filled) // 2]

    def fits(at: int) -> bool:
        is_comment = sample[at][0].startswith("#") and filled[at] < usual_width
        indexed = not sample[at][0] and filled[at] == usual_width - 1
        full = indexed or 2 * filled[at] > usual_filled + (usual_filled > 2)
        return full and len(sample[at]) >= usual_width - (not sample[-1][-1]) and not is_comment

    def is_named(at: int) -> bool:
        cells = {key(cell) for cell in sample[at]}
        globs = [name for name in expected if "*" in name or "?" in name]
        matches = (fnmatchcase(cell, glob) for glob in globs for cell in cells)
        return not cells.isdisjoint(expected) or any(matches)

    first = next(filter(fits, range(len(sample))), 0)
    for at in (first, *range(first), *range(first + 1, min(first + 5, len(sample)))):
        if is_named(at):
            return at, True
    return first, False


class Grid:
    """The header of a table, found in its first rows; without one, positions are the names."""

    def __init__(self, sample: list[Row], request: Request) -> None:
        cells = [row for _, row in sample]
        start, named = find_start(cells, request.expected_names())
        has_header = request.header
        if has_header is None:
            has_header = named or _is_header(cells[start], cells[start + 1 :])
        self.names = cells[start] if has_header else list(map(str, range(len(cells[start]))))
        self.first_rows = sample[start + has_header :]
        # Files that were joined end to end repeat their header.
        self._repeated = self.names if has_header and len(self.names) > 1 else None
        self._first_line = sample[start][0]
        self._request = request

    def tables(self, rows: Iterable[Row]) -> Iterator[Table]:
        width = len(self.names)
        body = (
            (line, row if len(row) == width else self._fit(line, row))
            for line, row in _filled_rows(rows)
            if row != self._repeated and (row != [""] or width == 1)
        )
        for lines, block in blocks(body, self._request.chunk_rows, lambda row: 4 * width + 100):
            flat = pa.array(list(chain.from_iterable(block)), pa.large_string())
            by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
            columns = [by_column.slice(at * len(block), len(block)) for at in range(width)]
            yield Table(self.names, columns, lines)

    def _fit(self, line: int, row: list[str]) -> list[str]:
        """Allow a delimiter too many or too few at the end of a row."""
        width = len(self.names)
        if any(map(str.strip, self.names[len(row) :] + row[width:])):
            raise self._request.source.error(
                f"the row has {len(row):,} cells, but line {self._first_line} has {width:,}. "
                "Give each row every cell, and put quotes around a cell that holds the delimiter.",
                line,
            )
        return (row + [""] * width)[:width]


def sample_of(rows: Iterable[Row]) -> list[Row]:
    return list(islice(_filled_rows(rows), _SAMPLE_ROWS))


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    """A row is data if it has numbers wherever the rows below do, or its words recur below."""
    first = [cell.strip() for cell in first]
    rest = [row for row in rest if len(row) == len(first) and row != first]
    columns = [{cell.strip() for cell in column} - {""} for column in zip(*rest, strict=True)]
    if not columns:
        return not all(map(_NUMBER.fullmatch, first))
    above_numbers = [
        cell
        for cell, column in zip(first, columns, strict=True)
        if cell and column and all(map(_NUMBER.fullmatch, column))
    ]
    if above_numbers:
        # pandas names columns 0, 1, 2...
        counted = above_numbers == [str(at) for at in range(max(3, len(above_numbers)))]
        return counted or not all(map(_NUMBER.fullmatch, above_numbers))
    return not any(cell in column for cell, column in zip(first, columns, strict=True))
