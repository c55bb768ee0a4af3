"""Find the table among the rows of a sheet or a delimited file."""

import re
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._flags import GAPS
from skmlx.datasets._request import Request, key
from skmlx.datasets._table import SPACES, TEXT, Table, tidy

SAMPLE_ROWS = 50

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_NAME = re.compile(r"([^\W\d][\w.()/%-]{0,30} ?){0,3}")
_COMMON_NAME = re.compile(r"tag|label|class|target|categor|topic|text|title|^(id|x|y)$", re.I)

# The first rows that are not blank, by their position among all rows.
Sample = dict[int, list[str]]


@dataclass(frozen=True)
class Header:
    """The names of the columns, and the position of the first row of data."""

    names: list[str]
    start: int
    is_written: bool
    notes: list[str]

    @property
    def decisions(self) -> dict[str, Any]:
        n_columns = None if self.is_written else len(self.names)
        return {"header": self.is_written, "n_columns": n_columns}


def find_header(sample: Sample, request: Request) -> Header:
    """Without a header, positions are the names."""
    positions, rows = list(sample), list(sample.values())
    first, is_named = find_start(rows, request.expected_names())
    is_written = request.setting("header")
    if is_written is None:
        is_written = is_named or _is_header(rows[first], rows[first + 1 :], request)
    if is_written:
        names = _distinct_names(rows[first], request)
    else:
        # A row of data with few cells filled must not be taken for a title.
        width = len(rows[first])
        while first and len(rows[first - 1]) == width and not rows[first - 1][0].startswith("#"):
            first -= 1
        names = _positions(width, request)
    notes = [] if is_written else ["There is no header, so the columns are named 0, 1 and so on."]
    if first:
        titles = listed((" ".join(row).strip() for row in rows[:first]), 2)
        notes.append(f"Skipped {first:,} row(s) above the table: {titles}.")
    if is_written and _are_units(rows[first + 1 :]):
        first += 1
        notes.append(f"Skipped the units below the header: {listed(filter(None, rows[first]), 3)}.")
    start = positions[first] + 1 if is_written else positions[first]
    return Header(names, start, is_written, notes)


def find_start(rows: list[list[str]], expected: list[str]) -> tuple[int, bool]:
    """Return the first row below any title or comments, and whether it has an expected name."""
    filled = [len(list(filter(str.strip, row))) for row in rows]
    usual_width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    usual_filled = sorted(filled)[len(filled) // 2]
    # R leaves the column of row names out of the header, and some rows end in a delimiter.
    least_width = usual_width - 1 if usual_width > 2 or not rows[-1][-1] else usual_width
    least_filled = (usual_filled + 3) // 2 if usual_filled > 2 else usual_filled
    globs = [name for name in expected if "*" in name or "?" in name]

    def fits(at: int) -> bool:
        is_comment = rows[at][0].startswith("#") and filled[at] < usual_width
        is_indexed = not rows[at][0] and filled[at] == usual_width - 1
        is_full = is_indexed or filled[at] >= least_filled
        return is_full and len(rows[at]) >= least_width and not is_comment

    def is_expected(cell: str) -> bool:
        return key(cell) in expected or any(fnmatchcase(key(cell), glob) for glob in globs)

    first = next(filter(fits, range(len(rows))), 0)
    for at in (first, *range(first), *range(first + 1, min(first + 5, len(rows)))):
        names = set(filter(is_expected, rows[at]))
        # Further down, a name that other rows hold too is a value.
        is_value = at > first and any(names & set(row) for row in rows if row != rows[at])
        if names and not is_value:
            return at, True
    return first, False


def drop_filler(table: Table, header: Header) -> Table:
    """Drop blank rows, and the headers that files joined end to end repeat.

    In a table of one column these cannot be told from data, so they stay.
    """
    if len(header.names) == 1:
        return table
    is_filler = np.zeros(len(table), bool)
    first_column = pc.utf8_trim(table.data[0], SPACES)
    for is_header in [False, True] if header.is_written else [False]:
        rows = np.arange(len(table))
        for at, name in enumerate(header.names):
            cells = table.data[at] if len(rows) == len(table) else table.data[at].take(rows)
            wanted = name if is_header and not name.startswith("Unnamed: ") else ""
            trimmed = pc.utf8_trim(cells, SPACES) if at else first_column
            rows = rows[pc.equal(trimmed, wanted).fill_null(not wanted).to_numpy()]
            if not len(rows):
                break
        is_filler[rows] = True
    return table[np.flatnonzero(~is_filler)] if is_filler.any() else table


def _distinct_names(cells: list[str], request: Request) -> list[str]:
    written = tidy(pa.array(cells, TEXT)).to_pylist()
    names = [name or f"Unnamed: {at}" for at, name in enumerate(written)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise request.source.error(f"{count} columns are named {shown(name)}. Rename them.")
    return names


def _positions(width: int, request: Request) -> list[str]:
    """Number the columns. New rows may lack the training file's labels, which moves the rest."""
    like = request.like
    if like is None or like.n_columns is None or width >= like.n_columns:
        return list(map(str, range(width)))
    every = list(map(str, range(like.n_columns)))
    unlabelled = [name for name in every if name not in like.label_columns]
    for names in unlabelled, like.features, like.used:
        if len(names) == width:
            return names
    return every[:width]


def _is_header(first: list[str], rest: list[list[str]], request: Request) -> bool:
    """A row is data if it has numbers wherever the rows below do, or its words recur below."""
    first = [cell.strip() for cell in first]
    rest = [row for row in rest if len(row) == len(first) and row != first]
    columns = [{cell.strip() for cell in column} - {""} for column in zip(*rest, strict=True)]
    if not columns:
        return not all(map(_NUMBER.fullmatch, first))
    pairs = [(cell, column) for cell, column in zip(first, columns, strict=True) if cell and column]
    above_numbers = [cell for cell, column in pairs if all(map(_NUMBER.fullmatch, column))]
    if above_numbers:
        # pandas names columns 0, 1, 2...
        is_counted = above_numbers == [str(at) for at in range(max(3, len(above_numbers)))]
        return is_counted or not all(map(_NUMBER.fullmatch, above_numbers))
    if any(cell in column or _is_joined_like(cell, column) for cell, column in pairs):
        return False
    are_names = all(map(_NAME.fullmatch, first))
    if are_names and (len(first) > 2 or any(map(_COMMON_NAME.search, first))):
        return True
    # Columns that are asked for by name need a header, and the error will list what it has.
    if request.expected_names() or request.labels is None:
        return True
    raise request.source.error(
        f"the first row, {listed(first, 3)}, may name the columns or be data. "
        f"Say which with {option('header', True)} or {option('header', False)}."
    )


def _are_units(rows: list[list[str]]) -> bool:
    """Whether the first row is blank but for words or signs above columns of numbers."""
    if len(rows) < 4 or len(rows[0]) == 1 or all(map(str.strip, rows[0])):
        return False
    filled = {at: cell for at, cell in enumerate(rows[0]) if cell.strip()}
    if any(re.search(r"\d", cell) or key(cell) in GAPS for cell in filled.values()):
        return False
    below = [row[at].strip() for row in rows[1:] for at in filled if at < len(row)]
    return any(below) and all(map(_NUMBER.fullmatch, filter(None, below)))


def _is_joined_like(cell: str, column: set[str]) -> bool:
    """Whether a cell joins tags that the cells below it hold too."""
    tags = {tag.strip() for tag in re.split("[,;|]", cell)}
    below = {tag.strip() for other in column for tag in re.split("[,;|]", other)}
    return len(tags) > 1 and 2 * len(tags & below) >= len(tags)
