"""Show users' names and values in messages, terminals, figures and spreadsheets, as text."""

import re
from collections.abc import Iterable
from typing import Any

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA = r"'*[=+\-@\t\r]"


def printable(name: Any, width: int | None = None) -> str:
    """Spell out control characters, which terminals obey and SVG forbids, and cut to `width`."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    return text if width is None or len(text) <= width else text[: width - 1] + "…"


def shown(value: Any) -> str:
    """Quote a value from a file for a message, shortened."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[Any], limit: int = 12) -> str:
    names = list(names)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(shown, names[:limit])) + rest


def as_clause(error: Exception) -> str:
    """An error's message, to follow a colon in another."""
    return str(error)[:1].lower() + str(error)[1:]


def spreadsheet_text(text: str) -> str:
    """Put a quote before what a spreadsheet would run as a formula."""
    return "'" + text if re.match(FORMULA, text) else text
