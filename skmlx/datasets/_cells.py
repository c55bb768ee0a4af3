"""Tell numbers from words in the columns of a table."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import FORMULA, shown
from skmlx.datasets._targets import GAPS, TRUTH
from skmlx.datasets._tokens import blank_out, cast, mask

_UNITS = r"^[$€£¥] ?| ?[$€£¥%]$"


def _number_pattern(decimal: str, groups: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}' \x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(cells: pa.Array) -> pa.Array:
    """Trim spaces, undo `spreadsheet_text`, and make empty cells null."""
    cells = pc.utf8_trim(cells, " \t\xa0")
    if mask(pc.starts_with(cells, "'")).any():
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    return blank_out(cells, pc.equal(cells, ""))


class NumberReader:
    """Reads the columns of one file, and remembers which decimal mark that file uses."""

    def __init__(self, decimal: str | None, is_delimited: bool) -> None:
        self._chosen = decimal
        self._is_delimited = is_delimited
        self._seen: set[str] = set()

    def learn(self, cells: pa.Array) -> None:
        """Note a column's decimal mark, if its first cells leave no doubt of it."""
        head = cells[:200]
        unseen = (mark for mark in _NUMBERS if mark not in self._seen)
        if not self._chosen and any(mask(pc.match_substring(head, mark)).any() for mark in unseen):
            head = _bare(tidy(head))
            fitting = [mark for mark in _NUMBERS if _fits(head, mark).all()]
            self._seen.update(fitting if len(fitting) == 1 else [])

    def read(
        self, cells: pa.Array, required: bool, error: Callable[[str, int], Exception]
    ) -> np.ndarray | None:
        """Return a column as float64, or None if it holds words and numbers are not `required`."""
        # Workbooks and JSON hand over their own numbers with a point, whatever their text uses.
        plain = not self._is_delimited or "," not in (self._chosen or self._seen)
        if plain and (numbers := _quick_cast(cells)) is not None:
            return numbers
        cells = tidy(cells)
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
        distinct, rows = encoded.dictionary, encoded.indices.to_numpy()
        if not required and not mask(pc.less(pc.binary_length(distinct), 40)).any():
            return None if cells.null_count < len(cells) else np.full(len(cells), np.nan)
        bare = _bare(distinct)
        truth = pc.index_in(bare, pa.array(list(TRUTH), bare.type))
        if truth.null_count == bare.null_count and (required or _is_yes_no(bare)):
            values = pa.array(list(TRUTH.values())).take(truth)
            return values.to_numpy(zero_copy_only=False)[rows]
        fits = {mark: _fits(bare, mark) for mark in self._chosen or _NUMBERS}
        fitting = [mark for mark in fits if fits[mark].all()]
        if fitting and bare.null_count < len(bare):
            readings = {mark: _convert(bare, mark)[rows] for mark in fitting}
            return self._choose(readings, cells, error)
        mark = max(fits, key=lambda mark: fits[mark].sum())
        if not fitting and (required or _meant_as_numbers(bare, fits[mark], rows)):
            row = int(np.argmin(fits[mark][rows]))
            raise error(
                f"holds numbers, but {shown(cells[row].as_py())} is not one. Correct or empty the "
                "cell; or, if the column is words, name it in text= or ignore it.",
                row,
            )
        return None

    def _choose(
        self,
        readings: dict[str, np.ndarray],
        cells: pa.Array,
        error: Callable[[str, int], Exception],
    ) -> np.ndarray:
        first, *others = readings.values()
        if not others or np.array_equal(first, others[0], equal_nan=True):
            return first
        if len(self._seen) == 1:
            return readings[next(iter(self._seen))]
        row = int(np.argmax(np.abs(first - others[0]) > 0))
        if not mask(pc.match_substring(cells, ",")).any() and "," not in self._seen:
            return first
        raise error(
            f"holds {shown(cells[row].as_py())}, which may be {first[row]:g} or "
            f"{others[0][row]:g}. Say which with decimal='.' or decimal=','.",
            row,
        )


def _quick_cast(cells: pa.Array) -> np.ndarray | None:
    cells = blank_out(cells, pc.equal(cells, ""))
    # A cast that fails is slow, so try a few cells first.
    return None if cast(cells[:8], pa.float64()) is None else cast(cells, pa.float64())


def _bare(cells: pa.Array) -> pa.Array:
    """Lower-case cells without units, and null for every way of writing a gap."""
    cells = pc.replace_substring(pc.utf8_lower(cells), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, _UNITS, "")
    return blank_out(cells, pc.is_in(cells, pa.array(GAPS[1:], cells.type)))


def _fits(bare: pa.Array, mark: str) -> np.ndarray:
    return ~mask(pc.invert(pc.match_substring_regex(bare, _NUMBERS[mark] + "|^[-+]?inf$")))


def _convert(bare: pa.Array, mark: str) -> np.ndarray:
    digits = pc.replace_substring_regex(bare, rf"[^-+\deinf{mark}]", "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64()).to_numpy(False)


def _is_yes_no(bare: pa.Array) -> bool:
    # Single letters are as often codes: "f" for female or flat, "n" for north.
    words = bare.drop_null().to_pylist()
    return bool(words) and all(len(word) > 1 for word in words)


def _meant_as_numbers(bare: pa.Array, fits: np.ndarray, rows: np.ndarray) -> bool:
    """Whether words in a column are slips among measurements, and not codes like "3" and "5+"."""
    given = mask(bare.is_valid())
    n_numbers, n_words = (fits & given)[rows].sum(), (~fits)[rows].sum()
    fractions = mask(pc.match_substring_regex(bare, r"\d[.,]\d")) & fits
    if fractions.sum() > 1:
        return bool(n_numbers > 1.5 * n_words)
    return bool(n_numbers > 9 * n_words and fits.sum() > 12) or bool(n_words == 1 and n_numbers > 2)
