"""A block of a table's rows, whatever the format, that knows where each row came from."""

import datetime
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import FORMULA, listed
from skmlx.datasets._request import find_columns
from skmlx.datasets._source import FileFormatError, Source
from skmlx.datasets._tokens import blank_out, mask

Cells: TypeAlias = pa.Array | pa.ChunkedArray
Result = TypeVar("Result")
TEXT = pa.large_string()
SPACES = " \t\xa0\ufeff\0"

# What stands in a cell that has no value to give. It is an error only in a column that is used.
UNCOMPUTED = "#UNCOMPUTED!"
BINARY = "#BINARY!"

_THREADED_BYTES = 2**20
# The bytes with which a cell that needs tidying may begin, and end.
_UNTIDY_FIRST = np.isin(np.arange(256), [mark.encode()[0] for mark in SPACES + "'"])
_UNTIDY_LAST = np.isin(np.arange(256), [mark.encode()[-1] for mark in SPACES])


@dataclass(frozen=True)
class Origin:
    """A file, and what it calls its places.

    A workbook has `letters` for its columns. In delimited text a row may span several lines, and
    `line_of` finds the first, which only an error needs.
    """

    source: Source
    unit: str = "line"
    letters: Mapping[str, str] = field(default_factory=dict)
    line_of: Callable[[int], int] = int


@dataclass(frozen=True)
class Table:
    """Named columns of strings, with null for an empty cell. Only Parquet has other types.

    For each row, `rows` has its place among the rows below the header, `lines` its place in
    the whole file, and `files` its position in `origins`. The columns in `typed` were numbers in
    the file, so their decimal mark is a point. `decisions` are fields of the `Layout`.
    """

    data: pa.Table
    rows: np.ndarray
    lines: np.ndarray
    files: np.ndarray
    origins: list[Origin]
    decisions: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    typed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: pa.Table, rows: Any, lines: Any, origin: Origin, **rest: Any) -> "Table":
        files = np.zeros(len(rows), np.int32)
        return cls(data, np.asarray(rows), np.asarray(lines), files, [origin], **rest)

    @property
    def columns(self) -> dict[str, Cells]:
        return dict(zip(self.data.column_names, self.data.columns, strict=True))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: slice | np.ndarray) -> "Table":
        data = self.data[at] if isinstance(at, slice) else self.data.take(at)
        return replace(
            self, data=data, rows=self.rows[at], lines=self.lines[at], files=self.files[at]
        )

    def noting(self, note: str) -> "Table":
        return replace(self, notes=[*self.notes, note])

    def error(self, cause: str, row: int, column: str | None = None) -> FileFormatError:
        origin = self.origins[self.files[row]]
        line = origin.line_of(self.lines[row])
        if column in origin.letters:
            return origin.source.error(cause, f"{origin.letters[column]}{line}", "cell")
        return origin.source.error(cause, line, origin.unit)


def concatenate(tables: list[Table]) -> Table:
    """Join blocks of one file, or files. A column that a block lacks is empty there."""
    if len(tables) == 1:
        return tables[0]
    first = tables[0]
    parts = [table.data for table in tables]
    try:
        data = pa.concat_tables(parts, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid):  # files that give a column different types
        parts = [pa.table(list(map(strings, part.columns)), part.column_names) for part in parts]
        data = pa.concat_tables(parts, promote_options="default")
    starts = np.cumsum([0] + [len(table.origins) for table in tables], dtype=np.int32)
    return Table(
        data,
        np.concatenate([table.rows for table in tables]),
        np.concatenate([table.lines for table in tables]),
        np.concatenate([table.files + start for table, start in zip(tables, starts, strict=False)]),
        [origin for table in tables for origin in table.origins],
        first.decisions,
        list(dict.fromkeys(note for table in tables for note in table.notes)),
        frozenset().union(*(table.typed for table in tables)),
    )


def map_columns(
    function: Callable[[str, Cells], Result], columns: Mapping[str, Cells]
) -> dict[str, Result]:
    """Call a function on each name and column, on several threads if that is worth starting."""
    n_bytes = sum(cells.get_total_buffer_size() for cells in columns.values())
    if len(columns) < 2 or n_bytes < _THREADED_BYTES:
        return {name: function(name, cells) for name, cells in columns.items()}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(columns, pool.map(function, columns, columns.values()), strict=True))


def named_like(table: Table, first: Table) -> Table:
    """Spell the columns of a further file as the first file does; both must have the same."""
    names, wanted = table.data.column_names, first.data.column_names
    spelling = {at: name for name, at in find_columns(names, wanted).items()}
    names = [spelling.get(at, name) for at, name in enumerate(names)]
    differing = sorted(name for name in set(names) ^ set(wanted) if not name.startswith("Unnamed"))
    has_optional_keys = table.decisions["format"] == "jsonl" and spelling
    if differing and not has_optional_keys:
        raise table.origins[0].source.error(
            f"only one of it and {first.origins[0].source.path} has the column "
            f"{listed(differing)}. Give all files the same columns."
        )
    return replace(table, data=table.data.rename_columns(names))


def sparse_column(values: Mapping[int, Any], n_rows: int) -> pa.Array:
    """Make a column of text from the values of its filled rows, in ascending order."""
    cells = pa.array([as_text(value) or None for value in values.values()], TEXT)
    if len(cells) == n_rows:
        return cells
    positions = np.full(n_rows, -1)
    positions[list(values)] = np.arange(len(cells))
    return cells.take(pa.array(positions, mask=positions < 0))


def as_text(value: Any) -> str:
    if isinstance(value, (str, int, float)):
        return str(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return BINARY
    return "" if value is None else str(value)


def strings(cells: Cells) -> Cells:
    """Return any column as trimmed text, with null for a gap."""
    if pa.types.is_floating(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)
    with suppress(pa.ArrowNotImplementedError):
        return tidy(cells.cast(TEXT))
    values = cells.to_pylist()
    if pa.types.is_map(cells.type):
        values = [None if pairs is None else dict(pairs) for pairs in values]
    return tidy(pa.array(list(map(as_text, values)), TEXT))


def tidy(cells: Cells) -> Cells:
    """Trim spaces, undo `spreadsheet_text`, and make empty cells null."""
    if all(map(_is_tidy, cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells])):
        return cells
    cells = pc.utf8_trim(cells, SPACES)
    if mask(pc.starts_with(cells, "'")).any():
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    return blank_out(cells, pc.equal(pc.binary_length(cells), 0))


def _is_tidy(cells: pa.Array) -> bool:
    """Look only at the ends of each cell, whereas trimming copies all the text."""
    if cells.null_count == len(cells):
        return True
    if cells.type != TEXT:
        return False
    _, offset_buffer, text_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, cells.offset + len(cells) + 1)[cells.offset :]
    starts, stops = offsets[:-1], offsets[1:]
    if cells.null_count:
        is_valid = mask(cells.is_valid())
        starts, stops = starts[is_valid], stops[is_valid]
    if (starts == stops).any():
        return False
    text = np.frombuffer(text_buffer, np.uint8)
    firsts, lasts = text.take(starts), text.take(stops - 1)
    return not (_UNTIDY_FIRST.take(firsts).any() or _UNTIDY_LAST.take(lasts).any())


def factorize(cells: Cells) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct cells, null among them, and each row's position among those."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()
