"""Split delimited text into cells with Arrow's CSV parser, a block of whole rows at a time."""

import re
from collections import defaultdict
from collections.abc import Iterator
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

_BLOCK_CHARACTERS = 2**21
_QUOTED = r'"(?:[^"]++|"")*+"'
# Arrow splits at one byte, so this stands in for a delimiter outside ASCII.
_STAND_IN = "\x1f"


class UnendingRowError(ValueError):
    """The row after the last block has no proper end. Only the caller knows its line."""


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

    def blocks(self) -> Iterator[str]:
        """Yield whole rows. Arrow lets a quote stay open and swallow rows, so check them here."""
        pending = ""
        with self.source.text(newline="") as file:
            is_last = False
            while not is_last:
                # A long row doubles the step, so that it is scanned only a few times.
                size = max(_BLOCK_CHARACTERS, len(pending))
                more = file.read(size)
                is_last = len(more) < size
                text = pending + more
                if is_last:
                    text = text.rstrip("\r\n") + "\n"
                block, pending = self._cut(text, is_last)
                if block:
                    yield block
                if len(pending) > MAX_LINE or (is_last and pending):
                    raise self._unending(pending)

    def parse(self, text: str, width: int) -> Parsed:
        if not self.delimiter.isascii():
            return self._parse_with_stand_in(text, width)
        self._check_blank_lines(text, width)
        set_aside = []

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            set_aside.append(row)
            return "skip"

        content, names = text.encode(), list(map(str, range(width)))
        regular = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            # Rows have no numbers when Arrow uses threads.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if self.quotes else False,
                newlines_in_values=self.quotes and '"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return Parsed(regular, self._parse_irregular(set_aside))

    def _check_blank_lines(self, text: str, width: int) -> None:
        """Arrow gives each blank line a cell in every column."""
        for end in "\n", "\r\n", "\r":
            if end * 64 in text and is_too_sparse(text.count(end), width, len(text) // 100):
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
            padded = (self.delimiter * (width - row.actual_columns) + row.text for row in alike)
            table = self.parse("\n".join(padded) + "\n", width).regular
            for row, parsed in zip(alike, rows_of(table), strict=True):
                cells[row.number - 1] = parsed[-row.actual_columns :]
        return dict(sorted(cells.items()))

    def without_padding(self, text: str) -> str:
        """Remove spaces around quoted cells, which would hide their quotes from Arrow."""
        if not self.quotes or '"' not in text or self.delimiter == " ":
            return text
        inner = rf"[^{re.escape(self.delimiter)}\r\n]"
        # From a quoted cell that is not closed, the rest stays as it is.
        cell = rf'(?<!{inner}) *+(?:({_QUOTED}) *+(?!{inner})|(".*))'
        return re.sub(cell, r"\1\2", text, flags=re.DOTALL)

    def _cut(self, text: str, is_last: bool) -> tuple[str, str]:
        """Split off the leading rows that are whole and properly quoted."""
        # Line ends wait for what follows: the rest of a CRLF, or the end of the file.
        stop = len(text) if is_last else len(text.rstrip("\r\n"))
        if not self.quotes or '"' not in text:
            last = text.rfind("\n", 0, stop)
            end = max(last, text.rfind("\r", last + 1, stop)) + 1
            return text[:end], text[end:]
        mark = re.escape(self.delimiter)
        plain_cells = rf'[^"\r\n]*(?=[{mark}\r\n])'
        with_inner_quote = rf'(?! *+")[^{mark}\r\n]*+'
        cells = rf"(?>{_QUOTED}|{plain_cells}|{with_inner_quote})"
        rows = re.compile(rf"(?:{cells}(?:{mark}{cells})*+(?:\r\n?|\n))*+")
        whole = rows.findall(text, 0, stop)[0]
        rest = self.without_padding(text[len(whole) : stop])
        padded = rows.findall(rest)[0]
        return whole + padded, rest[len(padded) :] + text[stop:]

    def _unending(self, rest: str) -> UnendingRowError:
        first_line = re.split("[\r\n]", rest[: MAX_LINE + 1], maxsplit=1)[0]
        if len(first_line) > MAX_LINE or not self.quotes or '"' not in first_line:
            return UnendingRowError(LONG_LINE)
        return UnendingRowError(
            f"a quoted cell is not closed properly in {shown(first_line)}. End it with a quote, "
            'and write a quote inside it as "". '
            f"If quotes are just text in this file, pass {option('quotes', False)}."
        )

    def _parse_with_stand_in(self, text: str, width: int) -> Parsed:
        dialect = Dialect(self.source, _STAND_IN, self.quotes)
        regular, irregular = dialect.parse(text.replace(self.delimiter, _STAND_IN), width)
        columns = [
            pc.replace_substring(cells, _STAND_IN, self.delimiter) for cells in regular.columns
        ]
        for row in irregular.values():
            row[:] = [cell.replace(_STAND_IN, self.delimiter) for cell in row]
        return Parsed(pa.table(columns, regular.column_names), irregular)


def rows_of(table: pa.Table) -> list[list[str]]:
    columns = [cells.to_pylist() for cells in table.columns]
    return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
