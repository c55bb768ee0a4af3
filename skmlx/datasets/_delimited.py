"""Read CSV and other delimited text as blocks of named columns."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._dialect import Dialect, Parsed, UnendingRowError, count_lines
from skmlx.datasets._header import SAMPLE_ROWS, Header, Sample, find_header, find_start, tidy_table
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import Source, blocks
from skmlx.datasets._table import TEXT, Origin, Table

_HEAD_CHARACTERS = 2**13
_THREADED_BYTES = 2**18


def read_delimited(request: Request, usual: str) -> Iterator[Table]:
    head = _head(request.source)
    sample_of = cache(partial(_sample, head))
    delimiter = request.delimiter or _find_delimiter(head, sample_of, request, usual)
    dialect = Dialect(request.source, delimiter, _has_quoting(head, delimiter, request))
    if sample := sample_of(dialect):
        yield from _Body(dialect, sample, request, head.startswith('"')).tables()


def read_lines(request: Request) -> Iterator[Table]:
    """Read plain text as the training data's one column, with a row for each line."""
    [name] = request.like.used if request.like else ["text"]
    lines = (line.rstrip("\n") for line in request.source.lines())
    for numbers, block in blocks(enumerate(lines, start=1), None):
        data = pa.table({name: pa.array(block, TEXT)})
        yield Table.of(data, numbers, numbers, Origin(request.source))


class _Body:
    """The rows below the header. It counts rows from block to block."""

    def __init__(self, dialect: Dialect, sample: Sample, request: Request, quoted: bool) -> None:
        self.dialect, self.request = dialect, request
        header = find_header(sample, request)
        rows = [row for at, row in sample.items() if at >= header.start]
        if _has_row_names(rows, header, quoted):
            names, written = ["Unnamed: 0", *header.names], ["", *(header.written or [])]
            header = replace(header, names=names, written=written)
        self.header = header
        self.width = len(header.names)
        self.ragged = self._is_ragged(rows)
        self.n_rows = 0
        self.may_have_stray_quotes = dialect.quotes and request.setting("quotes") is None

    def tables(self) -> Iterator[Table]:
        try:
            for block, parsed in self._parsed_blocks():
                yield self._table(block, parsed)
        except UnendingRowError as error:
            raise self.request.source.error(str(error), self.dialect.line_after_blocks()) from None

    def _parsed_blocks(self) -> Iterator[tuple[bytes, Parsed]]:
        """Arrow's own threads would lose the numbers of the rows, so blocks get a thread each."""

        def parse(block: bytes) -> tuple[bytes, Parsed]:
            return block, self.dialect.parse(block, self.width)

        if self.request.chunk_rows or self.request.source.path.stat().st_size < _THREADED_BYTES:
            yield from map(parse, self.dialect.blocks())
            return
        waiting: deque[Future[tuple[bytes, Parsed]]] = deque()
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            for block in self.dialect.blocks():
                waiting.append(pool.submit(parse, block))
                if len(waiting) > pa.cpu_count():
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _table(self, block: bytes, parsed: Parsed) -> Table:
        n_rows = len(parsed.regular) + len(parsed.irregular)
        if self.may_have_stray_quotes and b'"' in block:
            self._check_quotes(block, n_rows)
        first = max(0, self.header.start - self.n_rows)
        data = self._rows_from(first, parsed).rename_columns(self.header.names)
        places = np.arange(self.n_rows + first, self.n_rows + n_rows) + 1
        self.n_rows += n_rows
        decisions = self.header.decisions | {
            "delimiter": self.dialect.delimiter,
            "quotes": self.request.setting("quotes") if self.dialect.quotes else False,
            "ragged": self.ragged,
        }
        origin = Origin(self.request.source, line_of=self.dialect.line_of)
        rows, notes = places - self.header.start, self.header.notes
        table = Table.of(data, rows, places, origin, decisions=decisions, notes=notes)
        return tidy_table(table, self.header)

    def _rows_from(self, first: int, parsed: Parsed) -> pa.Table:
        """Return a block's rows from the position `first`, with the irregular ones in place."""
        data, irregular = parsed
        fitted = {at: self._fit(row, at) for at, row in irregular.items() if at >= first}
        n_irregular_above = len(irregular) - len(fitted)
        data = data[first - n_irregular_above :]
        if not fitted:
            return data
        columns = [
            pa.array([cell or None for cell in cells], TEXT)
            for cells in zip(*fitted.values(), strict=True)
        ]
        added = pa.table(columns, data.column_names)
        positions = np.array(list(fitted)) - first
        regular = np.delete(np.arange(len(data) + len(added)), positions)
        return pa.concat_tables([data, added]).take(np.argsort(np.append(regular, positions)))

    def _check_quotes(self, block: bytes, n_rows: int) -> None:
        """Two stray quotes make one cell of the rows between them. Each line then fits alone."""
        if self.width == 1 or self._quotes_a_cell(block):
            self.may_have_stray_quotes = False
            return
        if count_lines(block) == n_rows:
            return
        rows = enumerate(map(bytes.splitlines, self.dialect.written_rows(block)))
        tall = {at: lines for at, lines in rows if len(lines) > 1}
        spanned = (line for lines in tall.values() for line in lines if line)
        if any(line.count(self.dialect.mark.encode()) < self.width - 1 for line in spanned):
            self.may_have_stray_quotes = False
            return
        at, lines = next(iter(tall.items()))
        start = self._line(at)
        written = lines[0].decode().replace(self.dialect.mark, self.dialect.delimiter)
        raise self.request.source.error(
            f"a quote in {shown(written)} is closed on line {start + len(lines) - 1}, but each "
            f"line up to there is a whole row too. Pass {option('quotes', False)} if they are "
            f"rows and quotes are just text, or {option('quotes', True)} if they are one cell.",
            start,
        )

    def _quotes_a_cell(self, block: bytes) -> bool:
        """Whether a cell is quoted within one line, which shows that the file means its quotes."""
        if self.dialect.delimiter == "\t":
            # Between tabs, a quoted cell below the header may be a quotation.
            block = re.split(b"[\r\n]", block, maxsplit=1)[0] if self.n_rows == 0 else b""
        inner = rf"[^{re.escape(self.dialect.mark)}\r\n]"
        return re.search(rf'"(?<!{inner}")[^"\r\n]*+"(?!{inner})'.encode(), block) is not None

    def _line(self, at: int) -> int:
        """The line of the row at a position in the current block."""
        return self.dialect.line_of(self.n_rows + at + 1)

    def _fit(self, row: list[str], at: int) -> list[str]:
        """Allow a blank row, further tags, and a delimiter too many or too few at the end."""
        width, names = self.width, self.header.names
        if self.ragged and len(row) >= width - 1:
            return [*row[: width - 1], self.dialect.delimiter.join(filter(None, row[width - 1 :]))]
        lacks_cells = any(not name.startswith("Unnamed: ") for name in names[len(row) :])
        has_further_cells = any(map(str.strip, row[width:]))
        if has_further_cells or (lacks_cells and any(map(str.strip, row))):
            remedy = "Give each row every cell, and put quotes around one that holds the delimiter."
            if has_further_cells and self._ends_in_labels():
                remedy += f" If these are further tags, pass {option('sep', self._written_mark())}."
            raise self.request.source.error(
                f"the row has {len(row):,} cells, but the table has {width:,} columns: "
                f"{listed(row[-3:])} ends it. {remedy}",
                self._line(at),
            )
        return (row + [""] * width)[:width]

    def _written_mark(self) -> str:
        return self.dialect.delimiter.replace("\t", r"\t")

    def _ends_in_labels(self) -> bool:
        names, like = self.header.names, self.request.like
        wanted = self.request.labels or (like and like.label_columns) or []
        items = wanted if isinstance(wanted, list) else [wanted]
        return [key(str(item)) for item in items] in (["-1"], [key(names[-1])])

    def _is_ragged(self, rows: list[list[str]]) -> bool:
        """Whether the cells beyond the last column are more of its tags."""
        request, last = self.request, self.width - 1
        if not self._ends_in_labels():
            return False
        if request.sep == self.dialect.delimiter or (request.like and request.like.ragged):
            return True
        # A delimiter in a text also makes a row longer, but moves no tag into the last column.
        tags = {row[-1] for row in rows}
        are_tags = [row[last] in tags for row in rows if any(row[self.width :])]
        are_mostly_tags = len(are_tags) > 1 and 2 * are_tags.count(True) >= len(are_tags)
        return self.dialect.delimiter == "\t" and are_mostly_tags


def _head(source: Source) -> str:
    """The first lines, with several rows even if those are very long or span many lines."""
    lines, size = [], 0
    for line in source.lines(newline=""):
        lines.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and (len(lines) > SAMPLE_ROWS or size > 2**22):
            break
    return "".join(lines).rstrip("\r\n") + "\n"


def _sample(head: str, dialect: Dialect) -> Sample:
    rows = enumerate(dialect.first_rows(head.encode()))
    filled = ((at, row) for at, row in rows if any(map(str.strip, row)))
    return dict(islice(filled, SAMPLE_ROWS))


class _Merit(NamedTuple):
    """How well a delimiter fits, with the weightiest point first."""

    has_exact_name: bool = False
    has_name: bool = False
    is_stored: bool = False
    splits: bool = False
    share_as_wide_as_header: float = 0.0
    is_usual: bool = False


def _find_delimiter(
    head: str, sample_of: Callable[[Dialect], Sample], request: Request, usual: str
) -> str:
    """Choose the mark that gives a header with the expected names, and rows as wide as it."""
    expected, stored = request.expected_names(), request.setting("delimiter")

    def merit(dialect: Dialect) -> _Merit:
        if not (rows := list(sample_of(dialect).values())):
            return _Merit()
        first, is_named = find_start(rows, expected)
        width = len(rows[first])
        return _Merit(
            has_exact_name=not set(map(key, rows[first])).isdisjoint(expected),
            has_name=is_named,
            is_stored=dialect.delimiter == stored and width > 1,
            splits=width > 1,
            share_as_wide_as_header=sum(len(row) == width for row in rows) / len(rows),
            is_usual=dialect.delimiter == usual and width == 1,
        )

    # Decimal commas are common in files with tabs or semicolons, so those win a tie.
    marks = dict.fromkeys(["\t", ";", usual, ",", "|", stored or usual])
    dialects = [Dialect(request.source, mark) for mark in marks if mark in head]
    first_line = head.partition("\n")[0]
    in_first_line = [dialect for dialect in dialects if dialect.delimiter in first_line]
    if len(in_first_line) == 1:
        [likely] = in_first_line
        if len(dialects) == 1:
            return likely.delimiter
        fit = merit(likely)
        if fit.has_exact_name and fit.splits and fit.share_as_wide_as_header == 1:
            return likely.delimiter
    # Tabs need no quoting. They also leave a single column of text whole, commas and all.
    tabs = Dialect(request.source, "\t", quotes="\t" not in head)
    return max([*(dialects or [Dialect(request.source, usual)]), tabs], key=merit).delimiter


def _has_quoting(head: str, delimiter: str, request: Request) -> bool:
    """Many tab-separated files have no quoting, so that a text may begin with a quote."""
    like = request.like
    if request.quotes is not None:
        return request.quotes
    if like and like.quotes is not None and like.delimiter == delimiter:
        return like.quotes or bool(like.header and head.startswith('"'))
    if delimiter != "\t":
        return True
    try:
        for _ in Dialect(request.source, delimiter).blocks():
            pass
    except UnendingRowError:
        return False
    return True


def _has_row_names(rows: list[list[str]], header: Header, is_quoted: bool) -> bool:
    """R starts each row with its name, for which the header has no cell."""
    if not header.is_written or {len(row) for row in rows} != {len(header.names) + 1}:
        return False
    names = {row[0] for row in rows}
    are_names = len(names) == len(rows) and (is_quoted or all(map(str.isdecimal, names)))
    return are_names and any(row[-1].strip() for row in rows)
