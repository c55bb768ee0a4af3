"""Tags that are joined in one string: find what joins them, and split them.

Names of classes hold commas and spaces too. What tells tags from them is that a tag is *free*: it
also stands alone in a cell, or comes first in one cell and later in another.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import chain, filterfalse, pairwise
from typing import NamedTuple

from skmlx._data.labels._format import CellFormat

# These join tags wherever they stand; the comma comes last because names often hold one.
MARKS = "\n\t|;；、，,"  # noqa: RUF001
# These are mostly parts of names: "c#", "CI/CD", "R&D".
_WEAK_MARKS = "#/+&"
_SHAREPOINT = ";#"
_PLURAL_HEADERS = ("tags", "labels", "topics", "keywords")
_FUNCTION_WORDS = frozenset(["not", "no", "non", "very", "and", "or", "of", "the", "to", "&"])
_IN_BRACKETS = r"[(\[](?:[^()\[\]]|\([^()]*+\))*+[)\]]"
_THOUSANDS = re.compile(r"(?<=\d),\d{3}(?!\d)")
# What leads from a parent to its child in a path, such as "Money > Billing".
ARROW = r"(?:-?>|[\u203a\u00bb\u2192])"
_PLAIN = CellFormat(nested=True)


class Joining(NamedTuple):
    """How a column's tags are joined.

    `doubt` is a part of a cell that has another reading too. It `may_be_class` if that reading is
    at least as likely, and then a vector that is passed to ``fit`` holds classes.
    """

    format: CellFormat
    doubt: str | None = None
    may_be_class: bool = False


def split(text: str, cell_format: CellFormat) -> list[str]:
    """Return the trimmed parts of a joined string."""
    sep = cell_format.sep
    if sep is None:
        return [text] if text else []
    if cell_format.nested and _has_opening(text):
        parts = [quoted or bare for quoted, bare in _part_pattern(sep).findall(text)]
    else:
        parts = text.split(None if sep == " " else sep)
    tags = list(filter(None, map(str.strip, parts)))
    if sep == _SHAREPOINT:
        return _without_ids(tags)
    return _rejoined(tags, f"{sep} ") if cell_format.runs_on else tags


def split_all(strings: Collection[str], cell_format: CellFormat) -> list[list[str]]:
    """Split each string as `split` does, but without a closer look where none is needed."""
    sep, everything = cell_format.sep, "".join(strings)
    is_special = sep in (None, _SHAREPOINT) or cell_format.runs_on
    if is_special or (cell_format.nested and _has_opening(everything)):
        return [split(string, cell_format) for string in strings]
    if sep == " ":
        return list(map(str.split, strings))
    return [list(filter(None, map(str.strip, string.split(sep)))) for string in strings]


def _has_opening(text: str) -> bool:
    return "(" in text or "[" in text or '"' in text


def find_joining(strings: Collection[str], n_rows: int, header: str) -> Joining:
    """Judge the distinct plain strings of a column, which fill `n_rows` rows."""
    is_plural = header.strip().lower() in _PLURAL_HEADERS
    outside, everything = strings, "".join(strings)
    # In "#a;#b" the tags are hashtags.
    if _SHAREPOINT in everything and not any(string.startswith("#") for string in strings):
        return Joining(replace(_PLAIN, sep=_SHAREPOINT))
    if _has_opening(everything):
        outside = [re.sub(_IN_BRACKETS, "", string) for string in strings]
        everything = "".join(outside)
    n_with = {mark: sum(mark in s for s in outside) for mark in MARKS if mark in everything}
    if not n_with:
        return _by_weak_mark(strings, everything) or _by_space(strings, n_rows, is_plural)
    most = max(n_with.values())
    # A stray comma in one of many space-joined rows is part of a tag.
    if 20 * most < sum(" " in string for string in strings):
        spaced = _by_space(strings, n_rows, is_plural)
        if spaced.format.sep and not spaced.doubt:
            return spaced
    mark = next(mark for mark, count in n_with.items() if 5 * count >= most)
    rows = _rows(strings, mark)
    if mark == "," and not any("," in _THOUSANDS.sub("", s) for s in outside):
        # "101,202" is a pair of numbered tags, but "$1,000-$2,000" may be a class.
        amounts = [s for s in strings if "," in s and not s.replace(",", "").isdigit()]
        if amounts:
            return Joining(replace(_PLAIN, sep=","), amounts[0], may_be_class=True)
    if mark == "," and not re.search(r",\S", everything):
        return _by_spaced_comma(rows, is_plural)
    return _with_other_marks(rows, mark)


@cache
def _part_pattern(sep: str) -> re.Pattern[str]:
    end = r"\s" if sep == " " else re.escape(sep)
    quoted = rf' ?"([^"]*+)"(?=\s*(?:{end}|$))'
    return re.compile(rf"{quoted}|((?:{_IN_BRACKETS}|(?!{end}).)++)|{end}", re.DOTALL)


def _rejoined(parts: list[str], glue: str) -> list[str]:
    tags = parts[:1]
    for part in parts[1:]:
        if part.islower():
            tags[-1] += glue + part
        else:
            tags.append(part)
    return tags


def _without_ids(parts: list[str]) -> list[str]:
    """SharePoint writes a number beside each name that it has looked up in another list."""
    names = [part for part in parts if not part.removeprefix("#").isdecimal()]
    return names if 2 * len(names) == len(parts) else parts


def _rows(strings: Collection[str], sep: str) -> list[list[str]]:
    return list(filter(None, split_all(strings, CellFormat(sep=sep, nested=True))))


def _alone(rows: list[list[str]]) -> set[str]:
    return {row[0] for row in rows if len(row) == 1}


def _moving(rows: list[list[str]]) -> set[str]:
    return {row[0] for row in rows if len(row) > 1} & {tag for row in rows for tag in row[1:]}


def _by_weak_mark(strings: Collection[str], everything: str) -> Joining | None:
    for mark in _WEAK_MARKS:
        if mark not in everything or (mark == "#" and " #" in everything):
            continue
        # A mark that ends a word, as in "c# java", joins nothing.
        ends_word = re.compile(rf"\S{re.escape(mark)}(?!\S)")
        others = list(filterfalse(ends_word.search, strings))
        rows = _rows(others, mark)
        joined = [row for row in rows if len(row) > 1]
        n_with_mark = len(joined) + len(strings) - len(others)
        free = _alone(rows) | _moving(rows)
        plainly = [row for row in joined if free.issuperset(row)]
        if plainly and 3 * len(plainly) >= n_with_mark:
            # doccano joins with "#", but "Comedy/Drama" may be a genre of its own.
            doubt = None if mark == "#" else mark.join(plainly[0])
            return Joining(replace(_PLAIN, sep=mark), doubt, doubt is not None)
    return None


def _by_space(strings: Collection[str], n_rows: int, is_plural: bool) -> Joining:
    rows = _rows(strings, " ")
    phrases = [row for row in rows if len(row) > 1]
    if not phrases or re.search(rf" {ARROW} ", "".join(strings)):
        return Joining(_PLAIN)
    spaced = replace(_PLAIN, sep=" ")
    words = set(chain.from_iterable(phrases))
    if all(word.isdigit() or word.startswith(("#", "__label__")) for word in words):
        return Joining(spaced)
    alone, moving = _alone(rows), _moving(rows)
    loose = [row for row in phrases if row[0] in alone or not moving.isdisjoint(row)]
    is_loose = 3 * len(loose) >= len(phrases)
    is_lower = all(word == word.lower() for word in words)
    is_hinted = is_plural and (is_lower or bool(moving and alone & words))
    # Classes repeat, and have more words than names. Sets of tags outnumber their tags.
    is_varied = 2 * len(rows) > n_rows
    is_short = all(len(row) == 2 for row in phrases)
    is_many = is_varied and len(phrases) >= (5 if is_lower and not is_short else 20)
    n_words = len(words | alone)
    outnumber = len(rows) >= n_words if is_lower else len(rows) > n_words
    recombine = outnumber and bool(moving or words <= alone)
    is_prose = 10 * sum(not _FUNCTION_WORDS.isdisjoint(row) for row in phrases) > len(phrases)
    is_plain = (is_loose and (recombine or words <= alone or is_many)) or (is_hinted and is_varied)
    if is_plain and not is_prose:
        return Joining(spaced)
    if is_loose or is_hinted or is_many:
        return Joining(
            spaced, " ".join((loose or phrases)[0]), not any(map(alone.issuperset, phrases))
        )
    return Joining(_PLAIN)


def _by_spaced_comma(rows: list[list[str]], is_plural: bool) -> Joining:
    """Judge ", ", which joins tags but is also how prose is written."""
    commas = replace(_PLAIN, sep=",")
    joined = [row for row in rows if len(row) > 1]
    if not joined:
        return Joining(commas)
    n_cells = Counter(chain.from_iterable(rows))
    pairs = Counter(chain.from_iterable(map(pairwise, joined)))
    inseparable = [(a, b) for (a, b), n in pairs.items() if 1 < n == n_cells[a] == n_cells[b]]
    lower = {tag for tag in n_cells if tag.islower()}
    if lower and lower <= {second for _, second in inseparable}:
        return Joining(replace(commas, runs_on=True))
    for pair in inseparable:
        if pairs[pair] >= max(3, len(rows) / 20):
            return Joining(commas, ", ".join(pair))
    free = _alone(rows) | _moving(rows)
    if 10 * sum(not free.isdisjoint(row[1:]) for row in joined) >= len(joined):
        return _with_other_marks(rows, ",")
    # "Lyon, France" and "Paris, France" qualify a name.
    is_qualified = all(len(row) == 2 for row in rows) and not lower
    if is_qualified and len({row[1] for row in rows}) < len({row[0] for row in rows}):
        return Joining(_PLAIN)
    if is_plural or all(tag == tag.lower() and " " not in tag for tag in n_cells):
        return Joining(commas)
    return Joining(commas, ", ".join(joined[0]), all(map(free.isdisjoint, joined)))


def _with_other_marks(rows: list[list[str]], sep: str) -> Joining:
    """Find the marks that join tags beside `sep`, as in a column that several people typed."""
    tags = dict.fromkeys(chain.from_iterable(rows))
    found, doubt = replace(_PLAIN, sep=sep), None
    everything = "".join(tags)
    for mark in MARKS:
        if mark == sep or mark not in everything:
            continue
        joined = [row for row in _rows([tag for tag in tags if mark in tag], mark) if len(row) > 1]
        known = [[part in tags for part in row] for row in joined]
        if joined and 2 * sum(map(all, known)) >= len(joined):
            found = replace(found, other_seps=found.other_seps + mark)
        elif joined and 2 * sum(any(row[1:]) for row in known) >= len(joined):
            doubt = mark.join(joined[0])
    return Joining(found, doubt)
