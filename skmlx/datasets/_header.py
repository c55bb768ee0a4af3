"""Find the table among the rows of a sheet or a delimited file."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._flags import GAPS, TRUTH
from skmlx.datasets._request import Request, key
from skmlx.datasets._table import SPACES, TEXT, Cells, Table, tidy

SAMPLE_ROWS = 50

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_NAME = re.compile(r"([^\W\d][\w.()/%-]{0,30} ?){0,3}")
_COMMON_NAME = re.compile(r"tag|label|class|target|categor|topic|text|title|^(id|x|y)$", re.I)
_IMPORT_ID = re.compile(r"""\s*\{["']ImportId["']""")
# What SurveyMonkey writes below a question that has one column.
_KINDS_OF_ANSWER = {"Response", "Open-Ended Response"}

# The first rows that are not blank, by their position among all rows.
Sample = dict[int, list[str]]


@dataclass(frozen=True)
class Header:
    """The names of the columns, and the position of the first row of data.

    `written` is the header's own row, if there is one. `repeated` has, for a name that several
    columns of tags share, the names that they go by until they are joined.
    """

    names: list[str]
    start: int
    written: list[str] | None
    notes: list[str]
    repeated: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_written(self) -> bool:
        return self.written is not None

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
        top, below = rows[first], rows[first + 1 :]
        is_written = is_named or _is_survey(top, below) or _is_header(top, below, request)
    if not is_written:
        # A row of data with few cells filled must not be taken for a title.
        width = len(rows[first])
        while first and len(rows[first - 1]) == width and not rows[first - 1][0].startswith("#"):
            first -= 1
        note = "There is no header, so the columns are named 0, 1 and so on."
        notes = [note, *_title_notes(rows[:first])]
        return Header(_positions(width, request), positions[first], None, notes)
    notes, written, below = _title_notes(rows[:first]), _tidy_row(rows[first]), rows[first + 1 :]
    names, n_more = written, _count_qualtrics_rows(below)
    if n_more:
        notes.append(f"Skipped {n_more:,} row(s) that describe the questions.")
    elif _is_second_header(written, below):
        names, n_more = _with_options(written, _tidy_row(below[0])), 1
        notes.append("The header has two rows, and the second names the options of each question.")
    elif _are_units(below):
        n_more = 1
        notes.append(f"Skipped the units below the header: {listed(filter(None, below[0]), 3)}.")
    names, repeated = _distinct_names(names, below[n_more:], request)
    return Header(names, positions[first + n_more] + 1, written, notes, repeated)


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


def tidy_table(table: Table, header: Header) -> Table:
    """Drop the rows that are no data, and join the columns of tags that share a name."""
    table = _without_filler(table, header)
    for name, parts in header.repeated.items():
        cells = [tidy(table.data[part]) for part in parts]
        joined = pc.binary_join_element_wise(*cells, pa.scalar(";", TEXT), null_handling="replace")
        at = table.data.column_names.index(parts[0])
        data = table.data.drop_columns(parts).add_column(at, name, tidy(pc.utf8_trim(joined, ";")))
        table = replace(table, data=data).noting(f"Joined the columns named {shown(name)}.")
    return table


def _without_filler(table: Table, header: Header) -> Table:
    """Drop blank rows, and the headers that files joined end to end repeat.

    In a table of one column these cannot be told from data, so they stay.
    """
    if len(header.names) == 1:
        return table
    is_filler = np.zeros(len(table), bool)
    first_column = pc.utf8_trim(table.data[0], SPACES)
    for filler in filter(None, [[""] * len(header.names), header.written]):
        rows = _rows_holding(first_column, filler[0])
        for at, text in enumerate(filler[1:], start=1):
            if not len(rows):
                break
            rows = rows[_rows_holding(pc.utf8_trim(table.data[at].take(rows), SPACES), text)]
        is_filler[rows] = True
    return table[np.flatnonzero(~is_filler)] if is_filler.any() else table


def _rows_holding(cells: Cells, text: str) -> np.ndarray:
    # A scalar of the cells' own type spares Arrow a guess and a cast.
    is_equal = pc.equal(cells, pa.scalar(text, cells.type))
    if is_equal.null_count:
        is_equal = is_equal.fill_null(text == "")
    return np.flatnonzero(is_equal.to_numpy())


def _title_notes(rows: list[list[str]]) -> list[str]:
    titles = listed((" ".join(row).strip() for row in rows), 2)
    return [f"Skipped {len(rows):,} row(s) above the table: {titles}."] if rows else []


def _tidy_row(cells: list[str]) -> list[str]:
    return tidy(pa.array(cells, TEXT)).fill_null("").to_pylist()


def _is_survey(first: list[str], below: list[list[str]]) -> bool:
    return _count_qualtrics_rows(below) > 0 or _is_second_header(first, below)


def _count_qualtrics_rows(below: list[list[str]]) -> int:
    """Qualtrics follows its header with the texts of the questions, and then with their ids."""
    for count, row in enumerate(below[:2], start=1):
        if _IMPORT_ID.match(row[0]):
            return count
    return 0


def _is_second_header(first: list[str], below: list[list[str]]) -> bool:
    """Surveys name a question once above its columns, and its options in the next row."""
    if len(below) < 2 or len(below[0]) != len(first) or not first[0]:
        return False
    second = [cell.strip() for cell in below[0]]
    if second[0] not in ("", first[0]) or not all(row[0].strip() for row in below[1:]):
        return False
    options = [cell for name, cell in zip(first, second, strict=True) if cell and not name]
    are_named = bool(options) and not all(map(_NUMBER.fullmatch, options))
    return are_named or not _KINDS_OF_ANSWER.isdisjoint(second)


def _with_options(first: list[str], second: list[str]) -> list[str]:
    """Name the columns of a question with several by its options, and by both if those recur."""
    names, question, counts = [], "", Counter(second)
    for at, (name, choice) in enumerate(zip(first, second, strict=True)):
        question = name or question
        has_next_option = at + 1 < len(first) and not first[at + 1] and second[at + 1]
        if not choice or (name and not has_next_option):
            names.append(name)
        else:
            names.append(choice if counts[choice] == 1 else f"{question}: {choice}")
    return names


def _distinct_names(
    written: list[str], rows: list[list[str]], request: Request
) -> tuple[list[str], dict[str, list[str]]]:
    """Only columns of tags, as Jira writes them, and ignored ones may share a name."""
    names = [name or f"Unnamed: {at}" for at, name in enumerate(written)]
    repeated = {}
    for name in [name for name, count in Counter(names).items() if count > 1]:
        columns = [at for at, other in enumerate(names) if other == name]
        cells = {key(row[at]) for row in rows for at in columns if at < len(row)} - {""}
        are_flags = bool(cells) and cells <= {"0", "1", *TRUTH}
        if are_flags or not request.names_column()(name):
            raise request.source.error(
                f"{len(columns)} columns are named {shown(name)}. Rename them."
                + ("" if are_flags else f" If they are not needed, pass {option('ignore', name)}.")
            )
        for at in columns:
            names[at] = f"{name} (column {at + 1})"
        repeated[name] = [names[at] for at in columns]
    return names, repeated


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
