"""Read label columns that each say yes or no, and ask where a cell may mean either."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.labels import CellFormat, find_gaps, marks
from skmlx._data.labels import Cells as LabelCells
from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.datasets._dataset import Layout
from skmlx.datasets._request import Request, RowError
from skmlx.datasets._table import Cells, factorize, strings

TRUTH = dict.fromkeys(["true", "yes", "y", "t"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "f"], 0.0
)
GAPS = ["", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]

_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(%?)")
_WHERE_TO_CUT = (
    f"If that is a share of votes, say from where it counts, as in {option('cut', 0.5)}."
)


class Flag:
    """What a cell says. These are plain integers, which NumPy compares faster than an enum's."""

    OFF = 0
    ON = 1
    BLANK = 2
    UNKNOWN = 3
    MINUS_ONE = 4
    SHARE = 5
    OTHER = 6


_WORDS = (
    {word: int(value) for word, value in TRUTH.items()}
    | dict.fromkeys(["x", "✓", "✔", "checked", "selected"], Flag.ON)
    | dict.fromkeys(["unchecked", "not selected"], Flag.OFF)
    | dict.fromkeys(GAPS, Flag.UNKNOWN)
)


@dataclass(frozen=True)
class Column:
    """A label column: its distinct cells, and each row's position among them."""

    name: str
    cells: list[str | None]
    rows: np.ndarray

    @classmethod
    def of(cls, name: str, cells: Cells, like: Layout | None = None) -> "Column":
        distinct, rows = factorize(strings(cells) if hasattr(cells.type, "value_type") else cells)
        written = strings(distinct).to_pylist()
        if set(GAPS).isdisjoint(map(str.lower, filter(None, written))):
            return cls(name, written, rows)
        if like and like.cell_format:
            gaps = CellFormat(**like.cell_format).gaps.split()
        else:
            gaps = find_gaps(LabelCells.of(written)).split()
        return cls(name, [None if cell in gaps else cell for cell in written], rows)

    @property
    def is_blank(self) -> np.ndarray:
        return self.where([None])

    def where(self, wanted: Collection[str | None]) -> np.ndarray:
        """Mark the rows that hold one of the wanted cells."""
        return np.array([cell in wanted for cell in self.cells], bool).take(self.rows)

    def cell(self, row: int) -> str | None:
        return self.cells[self.rows[row]]

    def flags(self, request: Request) -> np.ndarray:
        """What each distinct cell says."""
        cut, positive = request.setting("cut"), request.setting("positive")
        return np.array([_flag(cell, cut, positive) for cell in self.cells], np.int8)


def is_one_flag(column: Column, request: Request) -> bool:
    """Whether a single column is a yes/no label, and not tags or classes."""
    if request.sep is not None:
        return False
    if request.cut is not None or request.minus_one or request.positive:
        return True
    head = Column(column.name, column.cells[:200], column.rows)
    flags = set(head.flags(request).tolist())
    # With "x" and "y" it is two classes, not twice "on". So it is with -1 and 1.
    letters = {cell.lower() for cell in head.cells if cell and len(cell) == 1}
    is_twice = len({_flag(letter) for letter in letters}) < len(letters)
    # "0,1" and "0,5" are as likely to be numbered tags as shares.
    has_comma = Flag.SHARE in flags and any("," in cell for cell in head.cells if cell)
    says_something = bool(flags & {Flag.OFF, Flag.ON, Flag.SHARE})
    return says_something and not (flags & {Flag.MINUS_ONE, Flag.OTHER} or is_twice or has_comma)


class Flags:
    """The cells of yes/no columns. `read` fills in `decisions` and `notes`."""

    def __init__(self, columns: list[Column], request: Request, error: RowError) -> None:
        self.columns, self.request, self.error = columns, request, error
        # A row for each column.
        self.codes = np.array([column.flags(request).take(column.rows) for column in columns])
        self.decisions: dict[str, Any] = {"cut": request.setting("cut")}
        self.notes: list[str] = []

    def are_meant(self) -> bool:
        """Whether the columns are flags, perhaps with slips, and not tags."""
        n_flags = np.count_nonzero((self.codes <= Flag.ON) | (self.codes == Flag.SHARE))
        n_other = np.count_nonzero(self.codes == Flag.OTHER)
        has_both = (self.codes == Flag.OFF).any(axis=1) & (self.codes == Flag.ON).any(axis=1)
        is_whole = has_both & (self.codes != Flag.OTHER).all(axis=1)
        return bool(n_flags >= n_other or is_whole.any())

    def read(self) -> tuple[sparse.sparray, sparse.sparray]:
        """Return the cells that are on, and those that are not annotated."""
        self._refuse(
            Flag.OTHER,
            "Yes/no columns hold 0/1, true/false or yes/no, and nothing where a label is not "
            f"known. For other words, name the one that means yes in {option('positive')}; "
            f"for scores or votes, say from where they count with {option('cut')}.",
        )
        self._refuse(Flag.SHARE, _WHERE_TO_CUT)
        missing = self.codes == Flag.UNKNOWN
        for name, flag, decide in [
            ("minus_one", Flag.MINUS_ONE, self._meaning_of_minus_one),
            ("blank", Flag.BLANK, self._meaning_of_blank),
        ]:
            meaning = self.request.setting(name)
            if (cells := self.codes == flag).any():
                meaning = meaning or decide()
                said = "no" if meaning == "off" else "not annotated"
                what = "are blank" if flag == Flag.BLANK else "hold -1"
                n_cells = np.count_nonzero(cells)
                self.notes.append(f"{n_cells:,} label cell(s) {what}, which is read as {said}.")
                if meaning == "unknown":
                    missing |= cells
            self.decisions[name] = meaning
        return marks(self.codes == Flag.ON).T, marks(missing).T

    def ask_about_numbers(self) -> None:
        """Refuse a share or a -1, if there is one, with the option that says what it means."""
        self._refuse(Flag.SHARE, _WHERE_TO_CUT)
        self._refuse(Flag.MINUS_ONE, _either("minus_one"))

    def _meaning_of_minus_one(self) -> str:
        if not (self.codes == Flag.ON).any():
            # Access and Visual Basic write true as -1.
            means_yes = f"If it means yes, pass {option('positive', '-1')}."
            self._refuse(Flag.MINUS_ONE, f"{means_yes} {_either('minus_one')}")
        if (self.codes == Flag.OFF).any() or self.request.chunk_rows:
            self._refuse(Flag.MINUS_ONE, _either("minus_one"))
        return "off"

    def _meaning_of_blank(self) -> str:
        on, blank = self.codes == Flag.ON, self.codes == Flag.BLANK
        off = (self.codes == Flag.OFF) | (self.codes == Flag.MINUS_ONE)
        # A sheet that only ever ticks cells says "no" by leaving them blank.
        if not off.any() and self.request.chunk_rows is None:
            return "off" if on.any() else "unknown"
        # As gaps, these blanks would leave a label that is mostly on and seldom off.
        n_on, n_off, n_blank = (np.array(list(map(np.count_nonzero, c))) for c in (on, off, blank))
        is_lopsided = (n_blank > n_off) & (n_on > n_off)
        # Some rows were filled in by one who writes zeros, and others by one who does not.
        is_ticked = on.any(axis=0) & blank.any(axis=0) & ~off.any(axis=0)
        if is_lopsided.any() or is_ticked.sum() > max(3, 0.2 * len(is_ticked)) or not off.any():
            column = int(np.argmax(is_lopsided if is_lopsided.any() else n_blank))
            raise self.error(
                f"the label column {shown(self.columns[column].name)} is blank here. It has "
                f"{n_blank[column]:,} blanks, {n_off[column]:,} times no and {n_on[column]:,} "
                f"times yes. {_either('blank')}",
                int(np.argmax(blank[column])),
            )
        return "unknown"

    def _refuse(self, flag: int, remedy: str) -> None:
        if (found := self.codes == flag).any():
            row, column = np.argwhere(found.T)[0]
            name, cell = self.columns[column].name, self.columns[column].cell(row)
            raise self.error(f"the label column {shown(name)} holds {shown(cell)}. {remedy}", row)


def _either(name: str) -> str:
    return (
        f"Pass {option(name, 'off')} if that means no, "
        f"or {option(name, 'unknown')} if it means not annotated."
    )


def _flag(cell: str | None, cut: float | None = None, positive: list[str] | None = None) -> int:
    if cell is None:
        return Flag.BLANK
    cell = cell.casefold()
    if positive and {cell, cell.removesuffix(".0")} & set(map(str.casefold, positive)):
        return Flag.ON
    if positive and cell not in GAPS:
        return Flag.OFF
    if not (number := _NUMBER.fullmatch(cell)):
        return _WORDS.get(cell, Flag.OTHER)
    value = float(number[1].replace(",", ".")) / (100 if number[2] else 1)
    if value == -1:
        return Flag.MINUS_ONE
    if cut is not None:
        return Flag.ON if value >= cut else Flag.OFF
    # "01" is a code, and "0,1" two tags.
    if re.fullmatch(r"\+?[01]([.,]0*(e\+0+)?)?|10*%|0%", cell) and value in (0, 1):
        return int(value)
    return Flag.SHARE if 0 < value < 1 else Flag.OTHER
