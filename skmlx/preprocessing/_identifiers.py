"""Tell identifiers from measurements and categories, by a column's name and its values."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats

from skmlx._data.labels import Labels
from skmlx.preprocessing._frames import FEW_CATEGORIES, words_of

# Whose rows belong together: a model is meant for new ones, however few there are.
_PERSONS = {
    "patient", "customer", "client", "user", "subject", "participant", "person", "member",
    "student", "employee", "household", "speaker", "author", "respondent", "visitor",
}  # fmt: skip
# Without "id", these may also be a head count.
_HEAD_COUNTS = {"household", "person", "member", "student", "employee", "visitor"}
_SHORT_PERSON = re.compile(r"(u?subj|pat|pt|cust|emp|resp)(id|nr|no|num)")
# Things that new rows are about again.
_STOCK = {"item", "product", "device", "account"}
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
# Measurements that grow as time passes, and those that do not.
GROWING_WORDS = {
    "year", "yr", "month", "week", "day", "hour", "minute", "second", "seconds", "time",
    "timestamp", "date", "created", "updated", "ts", "total", "count", "rank", "views", "votes",
}  # fmt: skip
STEADY_WORDS = {
    "age", "duration", "price", "cost", "amount", "income", "salary", "revenue", "sales", "balance",
    "value", "score", "size", "length", "width", "height", "weight", "area", "distance", "mileage",
    "population", "bytes", "temperature", "dose", "zip", "zipcode", "postcode", "postal",
}  # fmt: skip
_KIND_WORDS = {"type", "category"}
_MEASURE_WORDS = GROWING_WORDS | STEADY_WORDS | _KIND_WORDS
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f-]{16,}", re.IGNORECASE)
# Below this many rows, values alone prove nothing.
_MIN_ROWS = 20
_MIN_GROUPS = 5
# With more rows to a value, a code is a category that new rows will share, such as a store.
_MAX_GROUP_SIZE = 50
_NEARLY_ALL = 0.95
_MIN_NUMBERED_GROUPS = 50
_SIGNIFICANCE = 1e-4

Finding = tuple[str, str] | None


def names_person(name: str) -> bool:
    words = words_of(name)
    if _SHORT_PERSON.fullmatch("".join(words)):
        return True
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


def judge_repeats(
    cells: pd.Series, name: str, labels: Labels, related: Callable[[], list[np.ndarray]]
) -> Finding:
    """Find groups by their labels: equal values share them, and adjacent values do not.

    With a measurement or an ordered code, rows that are one apart are about as alike as rows that
    are level. `related` gives numberings of the rows that are alike for a known reason.
    """
    if _MEASURE_WORDS.intersection(words_of(name)):
        return None
    codes, values = pd.factorize(cells, sort=True)
    rows = np.flatnonzero(codes >= 0)
    if not _MIN_ROWS <= len(values) <= len(rows) - _MIN_ROWS or len(rows) < len(cells) / 2:
        return None
    if not _could_be_ids(values.to_numpy(), name) or not _are_groups(codes[rows]):
        return None
    # Ties are shuffled, since the file's own order may put like rows together.
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[codes[rows].argsort(kind="stable")]
    on = labels.on[rows].astype(np.int8)
    changes = abs(on[1:] - on[:-1]).sum(axis=1)
    is_level = np.diff(codes[rows]) == 0
    adjacent = changes[~is_level]
    shares = labels.counts()[0] / len(labels)
    by_chance = 2 * (shares * (1 - shares)).sum()
    if adjacent.mean() < by_chance / 2 or not _are_fewer(changes[is_level], adjacent):
        return None
    for numbering in related():
        is_level &= np.diff(numbering[rows]) != 0
    if not _are_fewer(changes[is_level], adjacent):
        return None
    return _identifier("each value has labels of its own", len(values), len(rows))


def _could_be_ids(distinct: np.ndarray, name: str) -> bool:
    """Whether sorted values have the form of ids; a patient's weight also marks the patient."""
    words = words_of(name)
    if distinct.dtype.kind not in "iuf":
        return words[-1:] == ["name"] or not any(" " in cell for cell in distinct)
    if not np.isfinite(distinct).all() or (distinct % 1).any():
        return False
    is_named = bool(words) and (words[-1] in _NUMBER_WORDS or words[-1].endswith("id"))
    steps = np.diff(distinct.astype(np.float64))
    is_consecutive = len(distinct) >= _MIN_NUMBERED_GROUPS and steps.mean() < 1.1 * steps.min()
    is_long = distinct[0] >= 10_000 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    return is_named or is_consecutive or is_long


def _are_groups(codes: np.ndarray) -> bool:
    """Groups may be larger if they stand in blocks or are equal in size, as samples are not."""
    sizes = np.bincount(codes)
    if sizes.max() > len(codes) / 5:
        return False
    is_in_blocks = np.count_nonzero(np.diff(codes)) < 1.2 * len(sizes)
    if (is_in_blocks or sizes.var() < sizes.mean() / 4) and sizes.mean() <= len(sizes) / 2:
        return True
    return _are_many(len(sizes), len(codes))


def _are_fewer(level: np.ndarray, adjacent: np.ndarray) -> bool:
    """Whether labels change under half as often, and significantly so by a Mann-Whitney test."""
    if len(level) < _MIN_ROWS or level.mean() >= adjacent.mean() / 2:
        return False
    return bool(stats.mannwhitneyu(level, adjacent, alternative="less").pvalue < _SIGNIFICANCE)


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
    if all(map(_EMAIL.fullmatch, sample)) and _are_many(n_distinct, n_rows):
        return _identifier("e-mail addresses", n_distinct, n_rows)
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
    is_head_count = not is_id and n_distinct <= FEW_CATEGORIES and _HEAD_COUNTS.intersection(words)
    if n_distinct >= _NEARLY_ALL * n_rows and n_rows > 1:
        is_likely = is_row_name or is_thing or is_numbered or names_person(name)
        is_measure = not _MEASURE_WORDS.isdisjoint(words)
        identifies = is_id or (is_likely and not is_measure and n_rows >= _MIN_GROUPS)
    elif is_head_count or not _KIND_WORDS.isdisjoint(words):
        identifies = False
    elif names_person(name) or words == ["id"]:
        identifies = n_distinct >= _MIN_GROUPS
    else:
        has_owner = len(words) == 2 and words[0] in _THINGS and is_numbered and words[1] != "code"
        # A session or a document does not come again, so it may have more rows.
        is_event = any(word.removesuffix("id") in _THINGS - _STOCK for word in words)
        is_varied = n_distinct > max(FEW_CATEGORIES, n_rows / _MAX_GROUP_SIZE)
        are_groups = _are_many(n_distinct, n_rows) or (is_event and is_varied)
        identifies = (is_id or has_owner) and are_groups
    if identifies:
        return _identifier("named like an identifier", n_distinct, n_rows)
    return ("category", f"named like an identifier, with {n_distinct:,} values") if is_id else None


def _are_many(n_distinct: int, n_rows: int) -> bool:
    """Whether values are too many, for their rows, to be categories that new rows will share."""
    most_rows = np.clip(n_distinct / 5, 4, _MAX_GROUP_SIZE)
    return n_distinct >= 2 * _MIN_GROUPS and bool(n_rows <= most_rows * n_distinct)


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
