"""Tell identifiers from measurements and categories, by a column's name and its values."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from skmlx._data.labels import Labels
from skmlx.preprocessing._frames import FEW_CATEGORIES, words_of

# Whose rows belong together: a model is meant for new ones, however few there are.
_PERSONS = {
    "patient", "customer", "client", "user", "subject", "participant", "person", "member",
    "student", "employee", "household", "speaker", "author", "respondent", "visitor",
}  # fmt: skip
_THINGS = {
    "row", "record", "post", "item", "order", "ticket", "case", "doc", "document", "question",
    "session", "account", "invoice", "image", "message", "sample", "product", "transaction",
    "visit", "encounter", "device", "review", "tweet",
}  # fmt: skip
_ID_WORDS = {
    "id", "identifier", "uuid", "guid", "uid", "pid", "pk", "hash", "md5", "sha1", "sha256", "mrn",
    *(f"{owner}id" for owner in _PERSONS | _THINGS),
}  # fmt: skip
# These name identifiers only if the values do not repeat: compare `order_no` and `country_code`.
_NUMBER_WORDS = {"no", "nr", "nbr", "num", "number", "key", "ref", "code", "serial", "idx"}
_ROW_NAMES = {"", "index", "row", "unnamed 0", "level 0", "index level 0"}
_MEASURE_WORDS = {
    "age", "year", "yr", "month", "week", "day", "hour", "minute", "second", "seconds", "time",
    "timestamp", "date", "created", "updated", "duration", "price", "cost", "amount", "income",
    "salary", "revenue", "sales", "balance", "value", "total", "count", "score", "rank", "size",
    "length", "width", "height", "weight", "area", "distance", "population", "views", "votes",
    "bytes", "zip", "zipcode", "postcode", "postal", "ts", "type", "category",
}  # fmt: skip
_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f-]{16,}", re.IGNORECASE)
# Below this many rows, values alone prove nothing.
_MIN_ROWS = 20
_MIN_GROUPS = 5
# With more rows to a value, a code is a category that new rows will share, such as a store.
_MAX_GROUP_SIZE = 50
_NEARLY_ALL = 0.95
_MIN_NUMBERED_GROUPS = 50

Finding = tuple[str, str] | None


def names_person(name: str) -> bool:
    words = words_of(name)
    if words and (words[-1] in _ID_WORDS | _NUMBER_WORDS or words[-1] == "name"):
        return any(word.removesuffix("id") in _PERSONS for word in words[-2:])
    return len(words) == 1 and words[0].removesuffix("name") in _PERSONS


def judge_numbers(values: np.ndarray, name: str | None, is_first: bool) -> Finding:
    """Return the role and reason of whole numbers that are no measurement; gaps are left out."""
    distinct = np.unique(values)
    if name is None:
        return _counter(values, distinct)
    if len(distinct) > 2 and (found := _by_name(name, len(distinct), len(values))):
        return found
    if _MEASURE_WORDS.intersection(words_of(name)):
        return None
    if found := _counter(values, distinct):
        return found
    if len(distinct) < max(len(values), _MIN_ROWS):
        return None
    span = float(distinct[-1]) - float(distinct[0])
    evenly = np.linspace(distinct[0], distinct[-1], len(distinct))
    is_even = np.abs(distinct - evenly).max() < 0.12 * span
    is_sorted = np.array_equal(values, distinct) or np.array_equal(values[::-1], distinct)
    if is_sorted and (is_first or is_even):
        return "identifier", "whole numbers that never repeat and follow the order of the rows"
    if is_even and span > 1e9 and span > distinct[-1] / 2:
        return "identifier", "huge whole numbers, evenly spread, as hashes are"
    return None


def judge_repeats(values: np.ndarray, name: str, labels: Labels) -> Finding:
    """Find a counter of groups: equal values share their labels, and adjacent values do not.

    With a measurement, rows that are one apart are about as alike as rows that are level.
    """
    span = float(values.max()) - float(values.min()) + 1
    if not _MIN_NUMBERED_GROUPS <= span < len(values) < _MAX_GROUP_SIZE * span:
        return None
    n_distinct = len(pd.unique(values))
    if n_distinct < 0.9 * span or _MEASURE_WORDS.intersection(words_of(name)):
        return None
    # Ties are shuffled, since the file's own order may put like rows together.
    order = np.random.default_rng(0).permutation(len(values))
    order = order[values[order].argsort(kind="stable")]
    on = labels.on[order].astype(np.int8)
    changes = abs(on[1:] - on[:-1]).sum(axis=1)
    is_level = np.diff(values[order]) == 0
    level, adjacent = changes[is_level], changes[~is_level]
    is_enough = len(level) >= _MIN_ROWS and np.count_nonzero(adjacent) >= _MIN_ROWS
    if is_enough and level.mean() < adjacent.mean() / 2:
        evidence = "consecutive numbers, each with labels of its own"
        return _identifier(evidence, n_distinct, len(values))
    return None


def judge_strings(counts: Counter[str], name: str | None, is_text: bool) -> Finding:
    """Return the role and reason of short strings that identify; `counts` has no gaps."""
    n_distinct, n_rows = len(counts), counts.total()
    sample = list(counts)[:: 1 + n_distinct // 500]
    is_code = not any(" " in cell for cell in sample) and all(re.search(r"\d", c) for c in sample)
    words = words_of(name or "")
    # Without a code, a `subject` is a topic, and an `author` with few names is a category.
    is_persons_name = n_distinct > FEW_CATEGORIES and "subject" not in words
    is_persons_name = is_persons_name and names_person(name or "")
    name_counts = is_code or is_persons_name or not _ID_WORDS.isdisjoint(words)
    if name is not None and name_counts and (found := _by_name(name, n_distinct, n_rows)):
        return found
    is_hash = is_code and all(map(_HASH.fullmatch, sample))
    templates = {re.sub(r"\d+", "0", cell) for cell in sample}
    is_numbered = is_code and len(templates) <= 1 + len(sample) // 10
    if n_distinct >= _NEARLY_ALL * n_rows:
        if (is_hash or is_numbered) and n_rows >= _MIN_GROUPS:
            return _identifier("codes", n_distinct, n_rows)
        if not is_text and n_distinct > FEW_CATEGORIES:
            return _identifier("single words", n_distinct, n_rows)
    has_prefix = len(templates) == 1 and re.fullmatch(r"[^\W\d]+[-_#]?0", min(templates))
    is_category = "code" in words or _MEASURE_WORDS.intersection(words)
    if (is_hash or has_prefix) and not is_category and _are_many(n_distinct, n_rows):
        return _identifier("codes", n_distinct, n_rows)
    return None


def _by_name(name: str, n_distinct: int, n_rows: int) -> Finding:
    words = words_of(name)
    is_row_name = " ".join(words) in _ROW_NAMES
    is_id = bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")
    is_thing = len(words) == 1 and words[0] in _THINGS
    is_numbered = bool(words) and words[-1] in _NUMBER_WORDS
    if n_distinct >= _NEARLY_ALL * n_rows and n_rows > 1:
        is_likely = is_row_name or is_thing or is_numbered or names_person(name)
        is_measure = not _MEASURE_WORDS.isdisjoint(words)
        identifies = is_id or (is_likely and not is_measure and n_rows >= _MIN_GROUPS)
    elif names_person(name) or words == ["id"]:
        identifies = n_distinct >= _MIN_GROUPS
    else:
        has_owner = len(words) == 2 and words[0] in _THINGS and is_numbered and words[1] != "code"
        identifies = (is_id or has_owner) and _are_many(n_distinct, n_rows)
    if identifies:
        return _identifier("named like an identifier", n_distinct, n_rows)
    return ("category", f"named like an identifier, with {n_distinct:,} values") if is_id else None


def _are_many(n_distinct: int, n_rows: int) -> bool:
    """Whether values are too many, for their rows, to be categories."""
    if n_distinct <= FEW_CATEGORIES:
        return n_distinct >= 2 * _MIN_GROUPS and n_rows <= 4 * n_distinct
    return n_rows < _MAX_GROUP_SIZE * n_distinct


def _counter(values: np.ndarray, distinct: np.ndarray) -> Finding:
    """The birthday test: n measurements over a range r repeat about n^2 / 2r times."""
    n_rows = len(values)
    if n_rows < _MIN_ROWS or len(distinct) < _NEARLY_ALL * n_rows:
        return None
    span = 2 * (float(distinct[3 * len(distinct) // 4]) - float(distinct[len(distinct) // 4]))
    # Numbers that go up in tens have a tenth of the room.
    step = (
        np.gcd.reduce(np.diff(distinct).astype(np.int64))
        if float(distinct[-1]) - float(distinct[0]) < 2**53
        else 1
    )
    expected = n_rows**2 / (2 * span / max(1, step))
    if expected >= 10 + 10 * (n_rows - len(distinct)):
        return _identifier("whole numbers that count the rows", len(distinct), n_rows)
    return None


def _identifier(evidence: str, n_distinct: int, n_rows: int) -> Finding:
    if n_distinct == n_rows:
        return "identifier", f"{evidence}, different in every row"
    return "group", f"{evidence}; {n_rows:,} rows share {n_distinct:,} values"
