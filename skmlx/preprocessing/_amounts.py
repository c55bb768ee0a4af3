"""Numbers as a report writes them: ``$1,200.50``, ``1.200,50 €`` or ``12%``."""

import re

import pandas as pd

_UNIT = "[$€£¥%]"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    number = rf"(\d+|[1-9]\d{{0,2}}([{group}\s]\d{{3}})+)([{decimal}]\d+)?"
    return re.compile(rf"\s*([-+]?({_UNIT}\s?)?|{_UNIT}\s?-){number}\s?{_UNIT}?\s*")


_AMOUNTS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def find_decimal_mark(distinct: list[str]) -> str | None:
    """Return the decimal mark if all of these strings are amounts in one unit."""
    marks = [mark for mark, amount in _AMOUNTS.items() if all(map(amount.fullmatch, distinct))]
    if not marks:
        return None
    units = set(re.findall(_UNIT, "".join(distinct)))
    # Without a unit or decimals, 101,202 may be a list of codes.
    has_both_marks = any("," in cell and "." in cell for cell in distinct)
    if len(units) > 1 or not (units or has_both_marks):
        return None
    # Both fit €1.200, but money does not have three decimals.
    is_euros = units == {"€"} and any("." in cell for cell in distinct)
    return marks[-1] if is_euros else marks[0]


def to_amounts(cells: pd.Series, mark: str) -> pd.Series:
    """Read amounts with this decimal mark; what is neither one nor a number becomes NaN."""

    def read(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        if not _AMOUNTS[mark].fullmatch(cell):
            return None
        return re.sub(rf"[^\d{mark}-]", "", cell).replace(mark, ".")

    return pd.to_numeric(cells.astype(object).map(read), errors="coerce")
