"""Read CSV and other delimited text as blocks of named columns."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._dialect import Dialect, Parsed, UnendingRowError, rows_of
from skmlx.datasets._header import SAMPLE_ROWS, Header, Sample, drop_filler, find_header, find_start
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import Source, blocks
from skmlx.datasets._table import TEXT, Origin, Table

_HEAD_CHARACTERS = 2**13
_LINE_END = re.compile(r"\r\n?|\n")


def read_delimited(request: Request, usual: str) -> Iterator[Table]:
    head = _head(request.source)
    delimiter = request.delimiter or _find_delimiter(head, request, usual)
    dialect = Dialect(request.source, delimiter, _has_quoting(head, delimiter, request))
    if sample := _sample(head, dialect):
        yield from _Body(dialect, sample, request, head.startswith('"')).tables()


def read_lines(request: Request) -> Iterator[Table]:
    """Read plain text as the training data's one column, with a row for each line."""
    [name] = request.like.used if request.like else ["text"]
    lines = (line.rstrip("\n") for line in request.source.lines())
    for numbers, block in blocks(enumerate(lines, start=1), None):
        data = pa.table({name: pa.array(block, TEXT)})
        yield Table.of(data, numbers, numbers, Origin(request.source))


class _Body:
    """The rows below the header. It counts rows and lines from block to block."""

    def __init__(self, dialect: Dialect, sample: Sample, request: Request, quoted: bool) -> None:
        self.dialect, self.request = dialect, request
        header = find_header(sample, request)
        rows = [row for at, row in sample.items() if at >= header.start]
        if _has_row_names(rows, header, quoted):
            header = replace(header, names=["Unnamed: 0", *header.names])
        self.header = header
        self.width = len(header.names)
        self.ragged = self._is_ragged(rows)
        self.n_rows, self.n_lines = 0, 0
        self.may_have_stray_quotes = dialect.quotes and request.setting("quotes") is None

    def tables(self) -> Iterator[Table]:
        # Arrow's own threads would lose the numbers of the rows, so blocks get a thread each.
        n_threads = pa.cpu_count()
        with ThreadPoolExecutor(n_threads) as pool:
            waiting = []
            try:
                for text in self.dialect.blocks():
                    waiting.append((text, pool.submit(self.dialect.parse, text, self.width)))
                    if len(waiting) > (0 if self.request.chunk_rows else n_threads):
                        text, parsed = waiting.pop(0)
                        yield self._table(text, parsed.result())
            except UnendingRowError as error:
                line = self.n_lines + sum(_count_lines(text) for text, _ in waiting) + 1
                raise self.request.source.error(str(error), line) from None
            for text, parsed in waiting:
                yield self._table(text, parsed.result())

    def _table(self, text: str, parsed: Parsed) -> Table:
        data, irregular = parsed
        positions = np.arange(len(data) + len(irregular))
        regular = np.delete(positions, list(irregular))
        lines = self._lines(text, parsed, regular)
        first = max(0, self.header.start - self.n_rows)
        if fitted := {
            at: self._fit(row, lines[at]) for at, row in irregular.items() if at >= first
        }:
            columns = [
                pa.array([cell or None for cell in cells], TEXT)
                for cells in zip(*fitted.values(), strict=True)
            ]
            data = pa.concat_tables([data, pa.table(columns, data.column_names)])
            regular = np.append(regular, list(fitted))
            data = data.take(np.argsort(regular))
        data = data[int((regular < first).sum()) :].rename_columns(self.header.names)
        rows = positions[first:] + self.n_rows - self.header.start + 1
        self.n_rows += len(positions)
        decisions = self.header.decisions | {
            "delimiter": self.dialect.delimiter,
            "quotes": self.request.setting("quotes") if self.dialect.quotes else False,
            "ragged": self.ragged,
        }
        origin, notes = Origin(self.request.source), self.header.notes
        table = Table.of(data, rows, lines[first:], origin, decisions=decisions, notes=notes)
        return drop_filler(table, self.header)

    def _lines(self, text: str, parsed: Parsed, regular: np.ndarray) -> np.ndarray:
        """Return the line on which each row starts."""
        heights = np.ones(len(regular) + len(parsed.irregular), np.int64)
        if self.dialect.quotes and '"' in text and _count_lines(text) > len(heights):
            has_returns = "\r" in text
            for cells in parsed.regular.columns if len(regular) else []:
                heights[regular] += _line_ends(cells, has_returns)
            for at, row in parsed.irregular.items():
                heights[at] += _count_lines(" ".join(row))
        lines = self.n_lines + np.cumsum(heights) - heights + 1
        if self.may_have_stray_quotes and heights.max() > 1:
            self._check_quotes(text, lines, heights)
        self.n_lines += int(heights.sum())
        return lines

    def _check_quotes(self, text: str, lines: np.ndarray, heights: np.ndarray) -> None:
        """Two stray quotes make one cell of the rows between them. Each line then fits alone."""
        physical, mark = _LINE_END.split(text), re.escape(self.dialect.delimiter)
        is_tabbed = self.dialect.delimiter == "\t"
        # A file that quotes other cells means its quotes. Between tabs, one may be a quotation.
        quoted_cell = re.compile(rf'(^|{mark})"[^"]*"({mark}|$)')
        if any(map(quoted_cell.search, physical[:1] if is_tabbed else physical)):
            self.may_have_stray_quotes = False
            return
        for at in np.flatnonzero(heights > 1).tolist():
            start = lines[at] - lines[0]
            spanned = filter(None, physical[start : start + heights[at]])
            if any(line.count(self.dialect.delimiter) < self.width - 1 for line in spanned):
                self.may_have_stray_quotes = False
                return
        at = int(np.argmax(heights > 1))
        if self.width > 1:
            raise self.request.source.error(
                f"a quote in {shown(physical[lines[at] - lines[0]])} is closed on line "
                f"{lines[at] + heights[at] - 1}, but each line up to there is a whole row too. "
                f"Pass {option('quotes', False)} if they are rows and quotes are just text, "
                f"or {option('quotes', True)} if they are one cell.",
                lines[at],
            )

    def _fit(self, row: list[str], line: int) -> list[str]:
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
                line,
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


def _count_lines(text: str) -> int:
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _line_ends(cells: pa.ChunkedArray, has_returns: bool) -> np.ndarray:
    """Count the line ends in each cell of a column that the parser has just made, in one chunk."""
    if has_returns:
        return pc.count_substring_regex(cells, _LINE_END.pattern).fill_null(0).to_numpy()
    # Ten times faster than Arrow's count_substring.
    [chunk] = cells.chunks
    _, offsets, content = chunk.buffers()
    ends = np.flatnonzero(np.frombuffer(content or b"", np.uint8) == ord("\n"))
    return np.diff(np.searchsorted(ends, np.frombuffer(offsets, np.int64, len(cells) + 1)))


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
    single, rows = dialect.parse(dialect.without_padding(head), 1)
    free = (at for at in count() if at not in rows)
    rows = rows | dict(zip(free, rows_of(single), strict=False))
    filled = ((at, row) for at, row in sorted(rows.items()) if any(map(str.strip, row)))
    return dict(islice(filled, SAMPLE_ROWS))


def _find_delimiter(head: str, request: Request, usual: str) -> str:
    """Choose the mark that gives a header with the expected names, and rows as wide as it."""
    expected, stored = request.expected_names(), request.setting("delimiter")

    def merit(dialect: Dialect) -> tuple:
        if not (rows := list(_sample(head, dialect).values())):
            return ()
        first, is_named = find_start(rows, expected)
        width = len(rows[first])
        is_exact = not set(map(key, rows[first])).isdisjoint(expected)
        agreement = sum(len(row) == width for row in rows) / len(rows)
        is_stored = dialect.delimiter == stored and width > 1
        is_usual = dialect.delimiter == usual and width == 1
        return is_exact, is_named, is_stored, width > 1, agreement, is_usual

    # Decimal commas are common in files with tabs or semicolons, so those win a tie.
    marks = dict.fromkeys(["\t", ";", usual, ",", "|", stored or usual])
    present = [mark for mark in marks if mark in head] or [usual]
    if len(present) == 1 and present[0] in head.partition("\n")[0]:
        return present[0]
    dialects = [Dialect(request.source, mark) for mark in present]
    # Tabs need no quoting. They also leave a single column of text whole, commas and all.
    dialects.append(Dialect(request.source, "\t", quotes="\t" not in head))
    return max(dialects, key=merit).delimiter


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
