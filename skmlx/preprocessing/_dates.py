"""Find how a column spells its dates, read them, and encode their place in the calendar."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import Labels
from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.preprocessing._frames import strings
from skmlx.preprocessing._relevance import labels_depend_on

ISO = "ISO8601"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?")
_COMPACT = "%Y%m%d"
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_MAX_FORMATS = 16
_MAX_LENGTH = 60
# Applied in turn, these leave only the day and a month or year that is written in two digits.
_DIRECTIVES = {
    r"\d\d?(:\d\d(?::\d\d(?:\.\d+)?)?\s?)[ap]m\b": r"%I\1%p",
    r"\d\d?(?=:\d\d)(?<!:\d\d)(?<!:\d)(?<![+-]\d\d)(?<![+-]\d)": "%H",
    r"(?<=%[HI]):\d\d": ":%M",
    r"(?<=%M):\d\d": ":%S",
    r"(?<=%S)\.\d+": ".%f",
    r"(%[MSfp]\s?)(?:[+-]\d\d:?\d\d|z\b)": r"\1%z",
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)\b": "%a",
    r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b": "%A",
    r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": "%b",
    r"(?<!\d)(?:1[6-9]|2[01])\d\d(?!\d)": "%Y",
}
# Hours ahead of UTC.
_ZONES = {
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_ZONE = re.compile(
    rf"\b(?:({'|'.join(_ZONES)})|(?:GMT|UTC)(?:([+-]\d\d?):?(\d\d)?)?)\b(?: \([\w ]+\))?"
)
_TIME = re.compile(r"(%[HI]:%M)(:%S(\.%f)?)?")
_PLAIN_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAY = 86_400
_PERIODS = {"month": 365 * _DAY, "weekday": 7 * _DAY, "hour": _DAY}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def find_formats(cells: list[str], day_first: bool | None, name: str) -> list[str]:
    """Return formats that read all of these distinct strings, or [] if they are not dates."""
    by_day, by_month = _formats(cells, day_first=True), _formats(cells, day_first=False)
    if not by_day or not by_month or by_day == by_month:
        return by_day or by_month
    if day_first is None:
        differ = to_seconds(pd.Series(cells), by_day) != to_seconds(pd.Series(cells), by_month)
        raise ValueError(
            f"Column {shown(name)} holds dates such as {shown(cells[differ.argmax()])}, in which "
            f"the day or the month may come first. Pass {option('day_first', True)} or "
            f"{option('day_first', False)}."
        )
    return by_day if day_first else by_month


def with_variants(formats: list[str]) -> list[str]:
    """Add what a spreadsheet makes of these formats, and ISO 8601, for the sake of new rows.

    Seconds, the time or the century may come and go, but the order of the fields stays.
    """
    variants = list(formats)
    for each in formats:
        variants += [_TIME.sub(rf"\g<1>{end}", each) for end in ("", ":%S", ":%S.%f")]
        day = re.split(r"[ ,T]*%[HI]", each)[0]
        if "%d" in day and "%y" in day.lower() and day != _COMPACT:
            days = [day]
            if day.endswith(("%Y", "%y")):
                days += [day[:-2] + "%Y", day[:-2] + "%y"]
            variants += [day + time for day in days for time in _PLAIN_TIMES]
    return list(dict.fromkeys([*formats, ISO, *variants]))


def _with_offset(cell: Any) -> Any:
    """Write a zone such as GMT+1 or CET as +0100."""

    def offset(zone: re.Match[str]) -> str:
        name, hours, minutes = zone.groups()
        return f"{_ZONES[name] if name else int(hours or 0):+03}{minutes or '00'}"

    return _ZONE.sub(offset, cell) if isinstance(cell, str) else cell


def _formats(cells: list[str], day_first: bool) -> list[str]:
    formats: list[str] = []
    while cells:
        found = _format_of(cells[0], day_first)
        if found is None or found in formats or len(formats) >= _MAX_FORMATS:
            return []
        # "May" does not show whether months are abbreviated.
        variants = list(dict.fromkeys([found, found.replace("%b", "%B")]))
        formats += variants
        unread = np.isnan(to_seconds(pd.Series(cells), variants))
        cells = [cells[at] for at in np.flatnonzero(unread)]
    return formats


def _format_of(cell: str, day_first: bool) -> str | None:
    """The format of one cell, if it looks like a date."""
    if _ISO_DATE.fullmatch(cell):
        return ISO
    if _COMPACT_DATE.fullmatch(cell):
        return _COMPACT
    if re.fullmatch(r"(19|20)\d\d-\d\d", cell):
        return "%Y-%m"
    if re.search(r"\d:\d\d", cell[:_MAX_LENGTH]):
        cell = _with_offset(cell)
    if len(cell) > _MAX_LENGTH or "%" in cell or not re.search(r"\d\d", cell):
        return None
    for pattern, directive in _DIRECTIVES.items():
        cell = re.sub(pattern, directive, cell, count=1, flags=re.IGNORECASE)
    numbers = re.findall(r"\d+", cell)
    if re.fullmatch(r"%b[ -]%Y", cell):
        return cell
    if "%b" in cell:
        fields = ["%d"] if "%Y" in cell else ["%d", "%y"]
    elif cell.startswith("%Y"):
        fields = ["%m", "%d"]
    else:
        # With dots, the day always comes first.
        fields = ["%d", "%m"] if day_first or re.match(r"\d+\.", cell) else ["%m", "%d"]
        fields += [] if "%Y" in cell else ["%y"]
    is_version = re.fullmatch(r"\d+\.\d+\.\d+", cell) and min(map(len, numbers)) == 1
    has_words = re.search(
        r"[^\W\d]{2}", re.sub(r"%.|UTC|GMT|\bat\b|(?<=\d)(st|nd|rd|th)", "", cell)
    )
    if len(numbers) != len(fields) or is_version or has_words:
        return None
    return re.sub(r"\d+", lambda _: fields.pop(0), cell)


def to_seconds(cells: pd.Series, formats: list[str]) -> np.ndarray:
    """Seconds since 1970 in UTC, by the first format that fits each cell, or NaN."""
    seconds = np.full(len(cells), np.nan)
    is_compact = _COMPACT in formats and cells.dtype.kind in "iuf"
    if is_compact or isinstance(cells.dtype, pd.PeriodDtype):
        cells = pd.Series(strings(cells.to_frame(), 0))
    for each in formats:
        if len(unread := np.flatnonzero(np.isnan(seconds))):
            written = cells.iloc[unread]
            if "%z" in each:
                written = written.map(_with_offset)
            times = pd.to_datetime(written, errors="coerce", format=each, utc=True)
            elapsed = times.to_numpy("datetime64[us]") - np.datetime64(0, "us")
            seconds[unread] = elapsed / np.timedelta64(1, "s")
    return seconds


@dataclass(frozen=True, eq=False)
class Cycle:
    """One-hot month, weekday or hour. A gap or a value unseen in training gets the mean row."""

    unit: str
    values: np.ndarray
    shares: np.ndarray

    def encode(self, seconds: np.ndarray) -> np.ndarray:
        marks = _position(seconds, self.unit)[:, None] == self.values
        return np.where(marks.any(axis=1, keepdims=True), marks, self.shares)

    def names(self) -> list[str]:
        values = [_WEEKDAYS[v] if self.unit == "weekday" else v for v in self.values.tolist()]
        return [f"{self.unit}={value}" for value in values]


def learn_cycles(seconds: np.ndarray, labels: Labels | None) -> list[Cycle]:
    """The cycles that vary. With `labels`, those on which none depends are left out as noise."""
    known = np.flatnonzero(~np.isnan(seconds))
    cycles = []
    for unit in _PERIODS:
        values, codes = np.unique(_position(seconds[known], unit), return_inverse=True)
        if len(values) > 1 and (labels is None or labels_depend_on(codes, labels[known])):
            cycles.append(Cycle(unit, values, np.bincount(codes) / len(codes)))
    return cycles


def repeated_cycles(seconds: np.ndarray) -> list[np.ndarray]:
    """The place of each date in every cycle that comes round at least twice; there are no gaps."""
    span = np.ptp(seconds)
    return [_position(seconds, unit) for unit, period in _PERIODS.items() if span > 1.5 * period]


def _position(seconds: np.ndarray, unit: str) -> np.ndarray:
    """The month (from 1), weekday (from 0 on Monday) or hour, and -1 for a gap."""
    whole = np.floor(np.nan_to_num(seconds)).astype(np.int64)
    if unit == "month":
        position = whole.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    elif unit == "weekday":
        position = (whole // _DAY + 3) % 7  # 1970 began on a Thursday
    else:
        position = whole % _DAY // 3600
    return np.where(np.isnan(seconds), -1, position)
