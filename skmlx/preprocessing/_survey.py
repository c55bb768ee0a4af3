"""Decide what each column of a table is, and which ones a model must not learn from."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from skmlx._data.features import take_rows
from skmlx._data.labels import Labels
from skmlx._runtime.checks import check_option
from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.preprocessing._amounts import find_decimal_mark, to_amounts
from skmlx.preprocessing._bags import as_bag, bag_columns
from skmlx.preprocessing._copies import Copy, find_bag_copies, find_copies
from skmlx.preprocessing._dates import ISO, find_formats, to_seconds, with_variants
from skmlx.preprocessing._frames import (
    FEW_CATEGORIES,
    GAP_WORDS,
    NUMBER_TYPES,
    as_frame,
    has_names,
    numeric_columns,
    strings,
    vector_width,
)
from skmlx.preprocessing._identifiers import (
    judge_numbers,
    judge_repeats,
    judge_strings,
    names_person,
)
from skmlx.preprocessing._row_order import (
    follows_rows,
    is_calendar_effect,
    is_measurement,
    label_order,
)
from skmlx.preprocessing._tokens import default_tokenizer

USED = ("number", "date", "vector", "sparse", "category", "text")
_NUMBER = re.compile(r"[+-]?(?!0\d)(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# The first rows show which columns hold fractions; copies are sought in a sample.
_HEAD_ROWS = 20
_SAMPLE_CELLS, _SAMPLE_ROWS = 500_000, (500, 5000)
# More counters than this are ranks or the axes of a grid.
_MAX_COUNTERS = 2
_LONGEST_ID = 80
# Rows that agree in this many columns are taken for copies.
_MAX_COMPARED = 100
_MAX_LISTED = 5

Columns: TypeAlias = str | Sequence[str | int] | None


class Survey:
    """The kind of each column, the reasons by name, and how to read dates and amounts."""

    def __init__(
        self, X: Any, labels: Labels | None, text: Columns, keep: Columns, day_first: bool | None
    ) -> None:
        check_option("day_first", day_first, [None, True, False])
        self.kinds = np.full(X.shape[1], "number", dtype="U10")
        self.reasons: dict[str, str] = {}
        self.date_formats: dict[int, list[str]] = {}
        self.decimal_marks: dict[int, str] = {}
        self._doubtful: dict[int, Copy] = {}
        self._X, self._day_first = X, day_first
        self._names = list(X.columns) if has_names(X) else None
        as_text = _positions(X, text, "text")
        self._kept = _positions(X, keep, "keep") | as_text

        numeric = np.arange(X.shape[1])
        if isinstance(X, pd.DataFrame):
            is_numeric = np.array([dtype.kind in "biuf" for dtype in X.dtypes])
            is_numeric[list(as_text)] = False
            numeric = np.flatnonzero(is_numeric)
            for at in np.flatnonzero(~is_numeric).tolist():
                if at in as_text:
                    self._set(at, "text", "named as text")
                else:
                    self._read_cells(at)
        elif as_text:
            raise ValueError("text names a column, but X is a matrix of numbers.")
        fractions = self._read_numbers(numeric) if len(numeric) else numeric
        if labels is not None:
            self._find_copies(labels, fractions)
        if labels is not None and self._names is None:
            self._find_bag_copies(labels)
        if labels is not None and self._names is not None:
            self._find_groups(labels, fractions)
            self._find_row_order(labels)

    def warn_of_doubtful_copies(self) -> None:
        """Name the flags that equal a label, since only the user knows whether they are copies."""
        aside = {at: copy for at, copy in self._doubtful.items() if copy.is_set_aside}
        used = {at: copy for at, copy in self._doubtful.items() if not copy.is_set_aside}
        if aside:
            warnings.warn(
                f"Set aside as a likely copy of a label: {self._listed(aside)}. If such a column "
                f"is known before the label is, name it in {option('keep')} to learn from it.",
                stacklevel=2,
            )
        if used:
            warnings.warn(
                f"Used as a feature, but possibly a copy of a label: {self._listed(used)}. If such "
                "a column was made from the label, scores are too high: drop it, or read the file "
                f"with {option('ignore')}. If not, name it in {option('keep')} to confirm it.",
                stacklevel=2,
            )

    def _listed(self, copies: dict[int, Copy]) -> str:
        items = [
            f"{shown(self._name(at)) if self._names else f'column {at}'} ({copy.reason})"
            for at, copy in sorted(copies.items())
        ]
        rest = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
        return ", ".join(items[:_MAX_LISTED]) + rest

    def _name(self, at: int) -> str | None:
        return None if self._names is None else self._names[at]

    def _set(self, at: int, kind: str, reason: str) -> None:
        if at in self._kept and kind not in USED:
            reason = f"kept as asked ({reason})"
            if kind == "group":
                kind = "category"
            else:
                # One-hot, values that never repeat would give nothing.
                kind = "number" if self.kinds[at] == "number" else "text"
        self.kinds[at] = kind
        self.reasons[self._name(at) or f"x{at}"] = reason

    def _read_cells(self, at: int) -> None:
        """Give a kind to a column whose dtype is not numeric."""
        cells = self._X.iloc[:, at]
        content = infer_dtype(cells, skipna=True)
        if cells.dtype.kind == "m" or content == "empty":
            return
        if content in NUMBER_TYPES:
            self._judge_numbers(at, pd.to_numeric(cells.dropna()).to_numpy())
        elif content.startswith("date"):
            self.kinds[at], self.date_formats[at] = "date", [ISO]
        elif content in ("mixed", "unknown-array") and vector_width(cells):
            self.kinds[at] = "vector"
        else:
            self._read_strings(at, Counter(strings(self._X, at)), content)

    def _read_strings(self, at: int, counts: Counter[str], content: str) -> None:
        gaps = [cell for cell in counts if len(cell) < 30 and cell.strip().casefold() in GAP_WORDS]
        for gap in gaps:
            del counts[gap]
        distinct, is_categorical = list(counts), content == "categorical"
        if distinct and not is_categorical:
            # Strings of digits alone may be codes, so numbers need some further sign.
            has_sign = any(gaps) or content != "string" or any("." in cell for cell in distinct)
            if has_sign and all(_NUMBER.fullmatch(cell.strip()) for cell in distinct):
                numbers = pd.to_numeric(pd.Series(strings(self._X, at)), errors="coerce")
                self._judge_numbers(at, numbers.dropna().to_numpy())
                return
            if mark := find_decimal_mark(distinct):
                self.decimal_marks[at] = mark
                self._set(at, "number", f"amounts such as {shown(distinct[0])}")
                return
            if self._read_dates(at, distinct):
                return
        sample = distinct[:: 1 + len(distinct) // 200]
        n_words = np.mean([_estimate_words(cell) for cell in sample] or [0])
        is_varied = len(distinct) > min(FEW_CATEGORIES, counts.total() / 2)
        is_text = self._X.shape[1] == 1 or n_words > 4 or (n_words >= 1.5 and is_varied)
        if is_text and not is_categorical:
            self._set(at, "text", f"about {n_words:,.0f} words a cell" if n_words >= 2 else "text")
        else:
            self._set(at, "category", f"{len(distinct):,} different values")
        is_short = n_words <= 4 or not any(" " in cell for cell in sample)
        if distinct and is_short:
            found = judge_strings(counts, self._name(at), self.kinds[at] == "text")
            if found:
                self._set(at, *found)

    def _read_numbers(self, numeric: np.ndarray) -> np.ndarray:
        """Give kinds to the numeric columns, and return those that plainly hold fractions."""
        matrix = numeric_columns(self._X, numeric)
        in_bag = bag_columns(matrix)
        self.kinds[numeric[in_bag]] = "sparse"
        others = numeric[~in_bag]
        head = matrix[:_HEAD_ROWS][:, ~in_bag]
        head = head.toarray() if sparse.issparse(head) else head
        has_fractions = (np.floor(head) < head).any(axis=0)
        suspects = ~has_fractions
        if self._names is None:
            # Without a name, only a counter is found, and it hardly repeats.
            suspects &= (np.diff(np.sort(head, axis=0), axis=0) == 0).sum(axis=0) <= 1
        whole = as_frame(self._X, others[suspects])
        for at, (_, cells) in zip(others[suspects].tolist(), whole.items(), strict=True):
            self._judge_numbers(at, cells.dropna().to_numpy())
        counters = others[np.isin(self.kinds[others], ["identifier", "group"])]
        is_grid = len(counters) > _MAX_COUNTERS or len(counters) == len(self.kinds)
        if self._names is None and is_grid:
            for at in counters:
                self._set(at, "number", "numbers")
        return others[has_fractions]

    def _judge_numbers(self, at: int, values: np.ndarray) -> None:
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            return
        if not (values == values.round()).all():
            return
        name = self._name(at)
        # Files often hold 2024-03-31 as the number 20240331.
        if name and len(values) > 2 and values.min() > 19e6 and values.max() < 21e6:
            digits = [f"{value:.0f}" for value in np.unique(values)]
            if self._read_dates(at, digits):
                return
        if found := judge_numbers(values, name, is_first=at == 0):
            self._set(at, *found)

    def _read_dates(self, at: int, distinct: list[str]) -> bool:
        """Take the column for dates if all of these strings are."""
        formats = find_formats(distinct, self._day_first, self._name(at) or f"x{at}")
        if formats:
            self.date_formats[at] = with_variants(formats)
            spelling = formats[0].replace(ISO, "ISO 8601")
            self._set(at, "date", f"dates such as {shown(distinct[0])} ({spelling})")
        return bool(formats)

    def _find_copies(self, labels: Labels, fractions: np.ndarray) -> None:
        if self._names is None and len(self.kinds) == 1:
            return
        # A bag without names is words or items, and a person stays a group whatever it predicts.
        is_candidate = ~np.isin(self.kinds, ["date", "vector", "identifier"])
        if self._names is None:
            is_candidate &= self.kinds != "sparse"
        is_candidate[fractions] = False
        if not len(candidates := np.flatnonzero(is_candidate)):
            return
        rows = _sample(len(labels), np.clip(_SAMPLE_CELLS // len(candidates), *_SAMPLE_ROWS))
        sample = take_rows(self._X, rows)
        is_text = self.kinds[candidates] == "text"
        copies = find_copies(
            as_frame(sample, candidates), is_text, labels[rows], _rows_vary(sample)
        )
        for position, copy in copies.items():
            self._set_copy(int(candidates[position]), copy)

    def _find_bag_copies(self, labels: Labels) -> None:
        if not len(in_bag := np.flatnonzero(self.kinds == "sparse")):
            return
        rows = _sample(len(labels), max(_SAMPLE_ROWS))
        bag = as_bag(numeric_columns(take_rows(self._X, rows), in_bag))
        for position, copy in find_bag_copies(bag, labels[rows]).items():
            self._set_copy(int(in_bag[position]), copy)

    def _set_copy(self, at: int, copy: Copy) -> None:
        is_person = self.kinds[at] == "group" and names_person(self._name(at) or "")
        if at in self._kept or is_person:
            return
        if not copy.is_certain:
            self._doubtful[at] = copy
        self._set(at, "label copy" if copy.is_set_aside else self.kinds[at], copy.reason)

    def _find_groups(self, labels: Labels, fractions: np.ndarray) -> None:
        """Judge by the labels the columns whose names and forms gave nothing away."""
        is_candidate = np.isin(self.kinds, ["number", "category", "text"])
        is_candidate[[*fractions, *self.decimal_marks]] = False
        columns = {}
        for at in np.flatnonzero(is_candidate).tolist():
            if self.kinds[at] == "number":
                columns[at] = pd.Series(self._numbers(at))
            elif at not in self._kept:
                cells = pd.Series(strings(self._X, at), dtype=object)
                # Prose is no identifier, and is slow to sort.
                if max(map(len, cells[:_HEAD_ROWS])) <= _LONGEST_ID:
                    columns[at] = cells.mask(cells.isin(GAP_WORDS))
        # The finest comes first, since a patient explains why the patient's town has its labels.
        for at in sorted(columns, key=lambda at: -columns[at].nunique()):
            if found := judge_repeats(columns[at], self._name(at) or "", labels, self._related):
                self._set(at, *found)

    def _related(self) -> list[np.ndarray]:
        """Number the rows by their cells, which copies share, and by each group found so far."""
        used = np.flatnonzero(np.isin(self.kinds, ["number", "date", "category", "text"]))
        keys = [[at] for at in np.flatnonzero(self.kinds == "group").tolist()]
        if not np.isin(self.kinds, ["vector", "sparse"]).any():
            keys.append(used[:_MAX_COMPARED].tolist())
        rows = (zip(*(strings(self._X, at) for at in key), strict=True) for key in keys)
        return [pd.factorize(pd.Series(list(cells)))[0] for cells in rows]

    def _find_row_order(self, labels: Labels) -> None:
        ordered = np.flatnonzero(np.isin(self.kinds, ["number", "date"])).tolist()
        if not ordered or not (order := label_order(labels)).is_clustered:
            return
        for at in set(ordered) - self._kept:
            values = self._numbers(at)
            rows = np.flatnonzero(np.isfinite(values))
            if not follows_rows(values[rows]):
                continue
            if self.kinds[at] == "date":
                is_feature = is_calendar_effect(values[rows], labels[rows])
            else:
                is_feature = is_measurement(values[rows], self._name(at) or "", order)
            if not is_feature:
                self._set(at, "row order", "it follows the rows, whose labels come in runs")

    def _numbers(self, at: int) -> np.ndarray:
        """A column of numbers or dates as floats, with NaN for gaps."""
        cells = self._X.iloc[:, at]
        if at in self.date_formats:
            return to_seconds(cells, self.date_formats[at])
        if at in self.decimal_marks:
            cells = to_amounts(cells, self.decimal_marks[at])
        elif cells.dtype.kind == "m":
            cells = cells.dt.total_seconds()
        elif cells.dtype.kind not in "biuf":
            cells = pd.to_numeric(cells.astype(object), errors="coerce")
        return cells.to_numpy(np.float64, na_value=np.nan)


def _positions(X: Any, chosen: Columns, parameter: str) -> set[int]:
    """Where the columns stand that a parameter names; a matrix's are named by position."""
    columns = X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[1])
    names = [chosen] if isinstance(chosen, str) else [] if chosen is None else list(chosen)
    if lacking := [name for name in names if name not in columns]:
        raise ValueError(f"{parameter} names {lacking[0]!r}, but X has no such column.")
    return {columns.get_loc(name) for name in names}


def _sample(n_rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False)


def _rows_vary(X: Any) -> bool:
    head = as_frame(take_rows(X, slice(2 * _HEAD_ROWS)), np.arange(min(X.shape[1], _MAX_COMPARED)))
    rows = zip(*(strings(head, at) for at in range(head.shape[1])), strict=True)
    return len(set(rows)) > len(head) / 2


def _estimate_words(cell: str) -> float:
    """Count the words at the start of a cell, and scale the count to its whole length."""
    # An id such as 4f1c-9a2b-77 is one word, although it splits into tokens.
    if re.fullmatch(r"[\w:-]*", cell, re.ASCII) and re.search(r"\d", cell):
        return 1
    # Enough of a page to get past its markup.
    head = cell[: 5000 if "</" in cell else 200]
    tokens = default_tokenizer().tokenize(head)
    n_words = sum(token[-1].isalnum() or len(token) > 1 for token in tokens)
    return n_words * len(cell) / max(len(head), 1)
