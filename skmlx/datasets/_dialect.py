"""Split delimited text into cells with Arrow's CSV parser, a block of whole rows at a time.

Blocks are UTF-8 bytes, which is what Arrow takes.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.datasets._limits import LONG_LINE, MAX_COLUMNS, MAX_LINE, is_too_sparse
from skmlx.datasets._source import Source
from skmlx.datasets._table import TEXT

# Each block costs a chunk in every column. Larger ones than this would leave threads idle.
_BLOCK_BYTES = 2**22
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_LINE_END = r"(?:\r\n?|\n)"
# Arrow splits at one byte, so this stands in for a delimiter outside ASCII.
_STAND_IN = "\x1f"


class UnendingRowError(ValueError):
    """The row after the last block has no proper end. The caller finds its line."""


class Parsed(NamedTuple):
    """The rows of the expected width, and the others by their position among all."""

    regular: pa.Table
    irregular: dict[int, list[str]]


@dataclass(frozen=True)
class Dialect:
    """How a file separates its cells, and whether quotes enclose them."""

    source: Source
    delimiter: str
    quotes: bool = True

    @property
    def mark(self) -> str:
        """What separates the cells of a block."""
        return self.delimiter if self.delimiter.isascii() else _STAND_IN

    def blocks(self) -> Iterator[bytes]:
        """Yield whole rows. Arrow lets a quote stay open and swallow rows, so check them here."""
        pending = b""
        with self.source.utf8() as read:
            is_last = False
            while not is_last:
                # A long row doubles the step, so that it is scanned only a few times.
                size = max(_BLOCK_BYTES, len(pending))
                more = read(size)
                is_last = len(more) < size
                text = self._with_mark(pending + more)
                if is_last:
                    text = text.rstrip(b"\r\n") + b"\n"
                block, pending = self._cut(text, is_last)
                if block:
                    yield block
                if len(pending) > MAX_LINE or (is_last and pending):
                    self._check_rest(pending.decode(errors="replace"), is_last)

    def parse(self, block: bytes, width: int) -> Parsed:
        self._check_blank_lines(block, width)
        set_aside = []

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            set_aside.append(row)
            return "skip"

        names = list(map(str, range(width)))
        regular = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            # Rows have no numbers when Arrow uses threads.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.mark,
                quote_char='"' if self._has_quotes(block) else False,
                newlines_in_values=self._has_quotes(block),
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, TEXT),
                null_values=["", r"\N"],  # MySQL and PostgreSQL write null as \N
                strings_can_be_null=True,
            ),
        )
        if self.mark != self.delimiter:
            columns = [pc.replace_substring(cells, self.mark, self.delimiter) for cells in regular]
            regular = pa.table(columns, names)
        return Parsed(regular, self._parse_irregular(set_aside))

    def first_rows(self, head: bytes) -> list[list[str]]:
        """Parse the start of the file, where the width is not known yet."""
        block = self._without_padding(self._with_mark(head))
        last_line = block.rstrip(b"\r\n").rpartition(b"\n")[2]
        likely_width = min(last_line.count(self.mark.encode()) + 1, MAX_COLUMNS)
        regular, irregular = self.parse(block, likely_width)
        rows = rows_of(regular)
        for at, row in irregular.items():
            rows.insert(at, row)
        return rows

    def written_rows(self, block: bytes) -> list[bytes]:
        """Return the text of each row, which may span several lines."""
        if not self._has_quotes(block):
            return block.splitlines(keepends=True)
        return re.findall(self._row_pattern().encode(), block)

    def line_of(self, row: int) -> int:
        """The line on which a row starts; both count from 1. Only errors need it."""
        line, n_above = 1, row - 1
        for block in self.blocks():
            rows = self.written_rows(block)
            line += count_lines(b"".join(rows[:n_above]))
            if n_above < len(rows):
                break
            n_above -= len(rows)
        return line

    def line_after_blocks(self) -> int:
        """The line of the row for which `blocks` raises `UnendingRowError`."""
        line = 1
        with suppress(UnendingRowError):
            for block in self.blocks():
                line += count_lines(block)
        return line

    def _has_quotes(self, text: bytes) -> bool:
        return self.quotes and b'"' in text

    def _with_mark(self, text: bytes) -> bytes:
        if self.mark == self.delimiter:
            return text
        return text.replace(self.delimiter.encode(), self.mark.encode())

    def _check_blank_lines(self, block: bytes, width: int) -> None:
        """Arrow gives each blank line a cell in every column."""
        for end in [b"\n", b"\r\n", b"\r"] if b"\r" in block else [b"\n"]:
            if end * 64 in block and is_too_sparse(block.count(end), width, len(block) // 100):
                raise self.source.error("it has a very long run of blank lines. Delete them.")

    def _parse_irregular(self, rows: list[pyarrow.csv.InvalidRow]) -> dict[int, list[str]]:
        """Arrow takes one width at a time. Padding to a power of two keeps the widths few."""
        by_width: dict[int, list[pyarrow.csv.InvalidRow]] = defaultdict(list)
        for row in rows:
            if row.actual_columns > MAX_COLUMNS:
                raise self.source.error(
                    f"a row has {row.actual_columns:,} cells, and the limit is {MAX_COLUMNS:,}. "
                    "Save data as wide as this in a sparse format, such as LIBSVM."
                )
            by_width[2 ** (row.actual_columns - 1).bit_length()].append(row)
        cells = {}
        for width, alike in by_width.items():
            padded = (f"{self.mark * (width - row.actual_columns)}{row.text}\n" for row in alike)
            table = self.parse("".join(padded).encode(), width).regular
            for row, parsed in zip(alike, rows_of(table), strict=True):
                cells[row.number - 1] = parsed[-row.actual_columns :]
        return dict(sorted(cells.items()))

    def _without_padding(self, text: bytes) -> bytes:
        """Remove spaces around quoted cells, which would hide their quotes from Arrow."""
        is_padded = b' "' in text or b'" ' in text
        if not (self.quotes and is_padded) or self.delimiter == " ":
            return text
        inner = rf"[^{re.escape(self.mark)}\r\n]"
        # From a quoted cell that is not closed, the rest stays as it is.
        cell = rf'(?<!{inner}) *+(?:({_QUOTED}) *+(?!{inner})|(".*))'
        return re.sub(cell.encode(), rb"\1\2", text, flags=re.DOTALL)

    def _cut(self, text: bytes, is_last: bool) -> tuple[bytes, bytes]:
        """Split off the leading rows that are whole and properly quoted."""
        # Line ends wait for what follows: the rest of a CRLF, or the end of the file.
        stop = len(text) if is_last else len(text.rstrip(b"\r\n"))
        if not self._has_quotes(text):
            last = text.rfind(b"\n", 0, stop)
            end = max(last, text.rfind(b"\r", last + 1, stop)) + 1
            return text[:end], text[end:]
        rows = re.compile(self._rows_pattern().encode())
        whole = rows.findall(text, 0, stop)[0]
        rest = self._without_padding(text[len(whole) : stop])
        padded = rows.findall(rest)[0]
        return whole + padded, rest[len(padded) :] + text[stop:]

    def _row_pattern(self) -> str:
        """One row. A quote is text unless it starts its cell."""
        mark = re.escape(self.mark)
        cell = rf'(?>{_QUOTED}|(?! *+")[^{mark}\r\n]*+)'
        return rf"{cell}(?:{mark}{cell})*+{_LINE_END}"

    def _rows_pattern(self) -> str:
        """Any number of rows. Leaping from quote to quote is much faster than cell by cell."""
        inner = rf"[^{re.escape(self.mark)}\r\n]"
        quoted_cell = rf"(?<!{inner}){_QUOTED}(?!{inner})"
        up_to_quoted_row = rf'[^"]*+(?:{quoted_cell}[^"\r\n]*+)++{_LINE_END}'
        unquoted_rows = r'[^"]*[\r\n]'
        return rf"(?:{up_to_quoted_row}|{unquoted_rows}|{self._row_pattern()})*+"

    def _check_rest(self, rest: str, is_last: bool) -> None:
        """Refuse a row that the file ends in, or that has passed the limit."""
        if not is_last and len(rest) <= MAX_LINE:
            return
        first_line = re.split("[\r\n]", rest[: MAX_LINE + 1], maxsplit=1)[0]
        if len(first_line) > MAX_LINE or not self.quotes or '"' not in first_line:
            raise UnendingRowError(LONG_LINE)
        written = first_line.replace(self.mark, self.delimiter)
        raise UnendingRowError(
            f"a quoted cell is not closed properly in {shown(written)}. End it with a quote, "
            'and write a quote inside it as "". '
            f"If quotes are just text in this file, pass {option('quotes', False)}."
        )


def count_lines(text: bytes) -> int:
    if b"\r" not in text:
        return text.count(b"\n")
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def rows_of(table: pa.Table) -> list[list[str]]:
    columns = [cells.to_pylist() for cells in table.columns]
    return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
