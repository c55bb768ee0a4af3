"""Tell numbers from words in the columns of a table."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.datasets._flags import GAPS, TRUTH
from skmlx.datasets._request import Request
from skmlx.datasets._table import TEXT, Cells, Table, factorize, strings, tidy
from skmlx.datasets._tokens import blank_out, cast, mask

_HEAD_ROWS = 200
_CURRENCY = r"^([-+]?)[$€£¥] ?|[ \x{a0}]?[$€£¥]$"
_WITH_UNIT = re.compile(r"[-+]?\d[\d., ]*?(?: |(?<=[.,]\d)|(?<=[.,]\d\d))([a-z°µ][a-z°/²³]{0,5})")
# Above this, float64 rounds whole numbers, so that different ids would become equal.
_EXACT_UP_TO = 2.0**53


def _number_pattern(decimal: str, groups: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}' \x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$|^[-+]?inf(inity)?$"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}

_ColumnError = Callable[[str, int], Exception]


class NumberReader:
    """Reads the columns of one file, and keeps to one decimal mark and one unit in each."""

    def __init__(self, request: Request) -> None:
        self._request, like = request, request.like
        # The columns that the training data had as numbers must be numbers.
        self._is_required = like is not None and like.text is not None
        self._divides_percent = like is None or like.units is not None
        self.units: dict[str, str] = dict(like.units or {}) if like else {}
        self.empty: list[str] = list(like.empty) if like else []
        self._were_empty = set(like.empty) if like else set()
        self._seen: set[str] = set()
        self._assumed: dict[str, str] = {}

    @property
    def decimal(self) -> str | None:
        """The mark that settles "1.234": the caller's, the file's own, or the training file's."""
        if self._request.decimal is None and self._seen:
            return min(self._seen) if len(self._seen) == 1 else None
        return self._request.setting("decimal")

    def learn(self, table: Table, names: list[str]) -> None:
        """Note the decimal marks of the columns whose first cells leave no doubt of theirs."""
        heads = table.data[:_HEAD_ROWS].select([name for name in names if name not in table.typed])
        for head in heads.itercolumns():
            unseen = (mark for mark in _NUMBERS if mark not in self._seen)
            if any(pc.any(pc.match_substring(head, mark)).as_py() for mark in unseen):
                bare = _without(_bare(tidy(head)), "%")
                fitting = [mark for mark in _NUMBERS if _fits(bare, mark).all()]
                self._seen.update(fitting if len(fitting) == 1 else [])

    def read_plain(self, name: str, cells: Cells, table: Table) -> np.ndarray | None:
        """Convert, quickly and on any thread, a column that needs no decision. Else None."""
        if cells.null_count == len(cells):
            return None
        if pa.types.is_integer(cells.type):
            return _exact(cells.to_numpy().astype(np.float64), cells)
        if pa.types.is_floating(cells.type):
            return cells.to_numpy().astype(np.float64)
        has_point = name in table.typed or (self.decimal == "." and name not in self._assumed)
        # A cast that fails is slow, so try a few cells first.
        if cells.type != TEXT or name in self.units or cast(cells[:8], pa.float64()) is None:
            return None
        numbers = cast(cells, pa.float64())
        if numbers is None or (not has_point and pc.any(pc.match_substring(cells, ".")).as_py()):
            return None
        return _exact(numbers, cells)

    def read(self, name: str, cells: Cells, table: Table) -> np.ndarray | None:
        """Return a column as float64, or None if it holds words."""
        if hasattr(cells.type, "value_type"):  # lists that are no vectors
            cells = strings(cells)
        if not self._is_required and is_prose(cells):
            return None
        distinct, rows = factorize(cells)
        distinct = strings(distinct)
        if name in self._were_empty:  # a model has learnt nothing from it, so words are no error
            bare = _bare(distinct)
            distinct = blank_out(distinct, pa.array(~(_fits(bare, ".") | _fits(bare, ","))))
        if distinct.null_count == len(distinct):
            if self._request.like is None:
                self.empty.append(name)
            return np.full(len(rows), np.nan)

        def error(cause: str, at: int) -> Exception:
            cause = cause.replace("{}", shown(distinct[at].as_py()), 1)
            row = int(np.argmax(rows == at))
            return table.error(f"the column {shown(name)} {cause}", row, name)

        bare = _bare(distinct)
        truth = pc.index_in(bare, pa.array(list(TRUTH), bare.type))
        if truth.null_count == bare.null_count and (self._is_required or _is_yes_no(bare)):
            return pa.array(list(TRUTH.values())).take(truth).to_numpy(zero_copy_only=False)[rows]
        unit = _common_unit(bare) if self._request.like is None else self.units.get(name)
        is_percent = mask(pc.ends_with(bare, "%"))
        bare = _without(_without(bare, "%"), unit)
        values = self._values(name, bare, rows, table, error)
        if values is None:
            return None
        if self._divides_percent and (is_percent.any() or unit == "%"):
            unit, values = "%", _as_fractions(values, is_percent, name in table.typed, error)
        if unit:
            self.units[name] = unit
        return values[rows]

    def _values(
        self, name: str, bare: pa.Array, rows: np.ndarray, table: Table, error: _ColumnError
    ) -> np.ndarray | None:
        fixed = "." if name in table.typed else self._request.decimal or self._assumed.get(name)
        fits = {mark: _fits(bare, mark) for mark in fixed or _NUMBERS}
        readings = {mark: _convert(bare, mark) for mark in fits if fits[mark].all()}
        if not readings or bare.null_count == len(bare):
            best = max(fits.values(), key=np.count_nonzero)
            if not readings and (self._is_required or _meant_as_numbers(bare, best, rows)):
                raise error(self._not_a_number(name), int(np.argmin(best)))
            return None
        if len(readings) == 1:
            self._seen.update([] if fixed else readings)
            return readings.popitem()[1]
        differing = np.flatnonzero((readings["."] != readings[","]) & ~np.isnan(readings["."]))
        if not len(differing):
            return readings["."]
        # Where a semicolon separates the cells, a point may well separate thousands.
        is_usual = table.decisions.get("delimiter") != ";" and "," not in self._seen
        has_comma = pc.any(pc.match_substring(bare, ",")).as_py()
        mark = self.decimal or ("." if is_usual and not has_comma else None)
        if mark is None:
            at = differing[0]
            raise error(
                f"holds {{}}, which may be {readings['.'][at]:g} or {readings[','][at]:g}. "
                f"Say which with {option('decimal', '.')} or {option('decimal', ',')}.",
                at,
            )
        self._assumed[name] = mark
        return readings[mark]

    def _not_a_number(self, name: str) -> str:
        cause = "holds numbers, but {} is not one. Correct or empty the cell"
        if self._is_required:
            return f"{cause}."
        return f"{cause}; or, if the column is words, pass {option('text', name)} or ignore it."


def _exact(numbers: np.ndarray, cells: Cells) -> np.ndarray:
    largest = max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0))
    if largest < _EXACT_UP_TO or cells.null_count:
        return numbers
    integers = cast(cells, pa.int64())
    return numbers if integers is None else integers


def is_prose(cells: Cells) -> bool:
    head = cells[:_HEAD_ROWS].drop_null()
    return 2 * mask(pc.match_substring_regex(head, "[A-Za-z]{2} [A-Za-z]")).sum() > len(head)


def _bare(cells: Cells) -> Cells:
    """Lower-case cells without currency, and null for every way of writing a gap."""
    cells = pc.replace_substring(pc.utf8_lower(cells), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, _CURRENCY, r"\1")
    return blank_out(cells, pc.is_in(cells, pa.array(GAPS[1:], cells.type)))


def _without(bare: Cells, unit: str | None) -> Cells:
    if unit is None or not pc.any(pc.ends_with(bare, unit)).as_py():
        return bare
    return pc.replace_substring_regex(bare, rf"[ \x{{a0}}\x{{202f}}]?{unit}$", "")


def _common_unit(bare: pa.Array) -> str | None:
    """The unit that follows every number, as in "12.5 kg"."""
    filled = bare.drop_null()
    found = _WITH_UNIT.fullmatch(filled[0].as_py()) if len(filled) > 2 else None
    return found[1] if found and pc.all(pc.ends_with(filled, found[1])).as_py() else None


def _as_fractions(
    values: np.ndarray, is_percent: np.ndarray, is_typed: bool, error: _ColumnError
) -> np.ndarray:
    """Read "25%" as 0.25, which is what a spreadsheet holds."""
    if not is_typed and len(doubtful := np.flatnonzero(~is_percent & (np.abs(values) > 1))):
        raise error("holds percentages, but {} has no % sign. Add it.", doubtful[0])
    return np.where(is_percent, values / 100, values)


def _fits(bare: Cells, mark: str) -> np.ndarray:
    return ~mask(pc.invert(pc.match_substring_regex(bare, _NUMBERS[mark])))


def _convert(bare: pa.Array, mark: str) -> np.ndarray:
    digits = pc.replace_substring_regex(bare, rf"[^-+\da-z{mark}]", "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64()).to_numpy(False)


def _is_yes_no(bare: pa.Array) -> bool:
    # Single letters are as often codes: "f" for female or flat, "n" for north.
    words = bare.drop_null().to_pylist()
    return bool(words) and all(len(word) > 1 for word in words)


def _meant_as_numbers(bare: pa.Array, fits: np.ndarray, rows: np.ndarray) -> bool:
    """Whether words in a column are slips among measurements, and not codes like "3" and "5+"."""
    is_number = fits & mask(bare.is_valid())
    if not is_number.any():
        return False
    counts = np.bincount(rows, minlength=len(bare))
    n_numbers, n_words = counts[is_number].sum(), counts[~fits].sum()
    fractions = mask(pc.match_substring_regex(bare, r"\d[.,]\d")) & fits
    if fractions.sum() > 1:
        return bool(n_numbers > 1.5 * n_words)
    return bool(n_numbers > 9 * n_words and fits.sum() > 12) or bool(n_words == 1 and n_numbers > 2)
