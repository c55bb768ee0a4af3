"""Find the columns that restate the labels, and spare the features that merely predict them.

A feature may agree with a label in every row, as giving milk does with being a mammal. So a copy
needs more than agreement: the label's name, a match with the whole target in both directions, or a
lone flag in a table that has no others like it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from scipy import special, stats

from skmlx._data.labels import Labels
from skmlx._runtime.display import shown
from skmlx.preprocessing._frames import strings, words_of

_OFF = frozenset(["", "0", "-1", "false", "f", "no", "n", "off"])
_ON = frozenset(["1", "true", "t", "yes", "y", "on", "x"])
# A match counts if chance would give it once in exp(_EVIDENCE) tries.
_EVIDENCE = 15
_AGREEMENT = 0.9
# This many flags that copy nothing make a checklist, in which one may well match a label.
_CHECKLIST = 5
_MIN_MENTIONS = 10
_TEXT_ROWS = 500
_LONG_TEXT = 300


def find_copies(
    X: pd.DataFrame, is_text: np.ndarray, labels: Labels, rows_vary: bool
) -> dict[int, str]:
    """Give the reason for each column, by position, that copies `labels`.

    Among a few rows that are repeated, any column may match the labels, so unless `rows_vary` only
    the labels' names count.
    """
    columns = [strings(X, at) for at in range(X.shape[1])]
    variety = np.array([len(set(cells)) for cells in columns])
    names = [name if isinstance(name, str) else "" for name in X.columns]
    copies = dict(_flag_copies(columns, np.flatnonzero(variety <= 3), names, labels, rows_vary))
    complete = np.arange(len(labels))
    if labels.missing is not None:
        complete = np.flatnonzero(np.diff(labels.missing.indptr) == 0)
    sets = labels[complete].distinct()[1]
    for at, cells in enumerate(columns):
        if at in copies or variety[at] < 2:
            continue
        is_words = X.dtypes.iloc[at].kind not in "biuf"
        head = [cell for cell in cells[:_TEXT_ROWS] if cell]
        is_data = is_words and all(cell[0] in "[{" and cell[-1] in "]}" for cell in head)
        if is_text[at] and not is_data and sum(map(len, head)) > _LONG_TEXT * len(head):
            continue
        if is_words and _lists_labels(cells[:_TEXT_ROWS], is_data, labels[:_TEXT_ROWS]):
            copies[at] = "its cells name the labels of their rows"
        # The main text of a table with few distinct rows is no copy, though it fixes the labels.
        elif rows_vary and (is_data or not is_text[at] or variety[at] < variety[is_text].max()):
            values = [cells[row] for row in complete]
            if _renames_sets(values, is_words, is_data, sets):
                copies[at] = "its values match the labels one to one"
    return copies


def _flag_copies(
    columns: list[list[str]],
    candidates: np.ndarray,
    names: list[str],
    labels: Labels,
    rows_vary: bool,
) -> Iterator[tuple[int, str]]:
    """Yield the two-valued columns that copy one label."""
    n_on, n_off = labels.counts()
    evidence = -special.betaln(n_on + 1, n_off + 1) - np.log(n_on + n_off + 1)
    on_rows = labels.on.T.astype(np.float64)
    missing_rows = None if labels.missing is None else labels.missing.T.astype(np.float64)
    matches, others = {}, Counter[frozenset[str]]()
    for at in candidates.tolist():
        values = frozenset(columns[at])
        folded = {value: value.strip().casefold() for value in values}
        is_flag = set(folded.values()) <= _ON | _OFF
        if len(values) > 2 and not is_flag:
            continue
        marked = {value for value in values if folded[value] in _ON} if is_flag else {max(values)}
        flags = np.fromiter(map(marked.__contains__, columns[at]), bool).astype(np.float64)
        n_marked = flags.sum() - (0 if missing_rows is None else missing_rows @ flags)
        errors = n_marked + n_on - 2 * (on_rows @ flags)
        errors = np.minimum(errors, n_on + n_off - errors)  # the flag may be the label's opposite
        close = np.flatnonzero(errors <= (1 - _AGREEMENT) * np.minimum(n_on, n_off))
        named = [label for label in close.tolist() if _is_named_after(names[at], labels, label)]
        exact = close[(errors[close] == 0) & (evidence[close] > _EVIDENCE)]
        if named:
            yield at, _flag_reason(labels, named[0])
        elif is_flag and rows_vary and len(exact):
            matches[at] = exact[0]
        elif is_flag and len(values) > 1:
            others[values] += 1
    for at, label in matches.items():
        if others[frozenset(columns[at])] < max(_CHECKLIST, len(matches)):
            yield at, _flag_reason(labels, label)


def _is_named_after(name: str, labels: Labels, label: int) -> bool:
    if not name or not isinstance(label_name := labels.space.names[label], str):
        return False
    words = words_of(label_name)
    return bool(words) and set(words) <= set(words_of(name))


def _flag_reason(labels: Labels, label: int) -> str:
    return f"it repeats the label {shown(labels.space.names[label])}"


def _lists_labels(cells: list[str], is_data: bool, labels: Labels) -> bool:
    """Whether cells name labels that their rows have and, unless they are JSON, little else."""
    rows = [_terms(cell, is_data) for cell in cells]
    frequency = Counter(chain.from_iterable(rows))
    names = [set(words_of(str(name))) for name in labels.space.names]
    # A word of every cell is syntax, such as a key of JSON.
    n_filled = sum(map(bool, rows))
    vocabulary = {word for word in set().union(*names) if 0 < frequency[word] < n_filled}
    if not is_data:
        pieces = [piece for cell in cells for piece in re.findall(r"[^\s,;|&+]+", cell)]
        n_named = sum(not vocabulary.isdisjoint(words_of(piece)) for piece in pieces[:1000])
        if n_named < 0.8 * len(pieces[:1000]):
            return False
    possible = labels.on if labels.missing is None else labels.on + labels.missing
    allowed = [
        set().union(*(names[label] for label in row))
        for row in np.split(possible.indices, possible.indptr[1:-1])
    ]
    prior = Counter(chain.from_iterable(allowed))
    mentions = [(word, at) for at, words in enumerate(rows) for word in words & vocabulary]
    n_wrong = sum(word not in allowed[at] for word, at in mentions)
    by_chance = sum(1 - prior[word] / len(rows) for word, _ in mentions)
    is_common = len(mentions) >= max(_MIN_MENTIONS, n_filled / 2)
    # Annotations also name labels that were proposed and then dropped.
    tolerance = 0.5 if is_data and any("{" in cell for cell in cells) else 1 - _AGREEMENT
    return is_common and n_wrong < tolerance * by_chance


def _terms(cell: str, is_data: bool) -> frozenset[str]:
    """The words of a cell, in any order and spelling; numbers in JSON objects are offsets."""
    has_offsets = is_data and "{" in cell
    return frozenset(w for w in words_of(cell[:2000]) if not (has_offsets and w.isdigit()))


def _renames_sets(cells: list[str], is_words: bool, is_data: bool, sets: np.ndarray) -> bool:
    """Whether values and label sets determine each other, with the words in any order."""
    if _is_one_to_one(cells, sets):
        return True
    distinct = set(cells)
    if not is_words or not any(re.search(r"[\s,;|]", cell) for cell in distinct):
        return False
    terms = {cell: _terms(cell, is_data) for cell in distinct}
    return _is_one_to_one([terms[cell] for cell in cells], sets)


def _is_one_to_one(values: list, sets: np.ndarray) -> bool:
    by_value, by_set = Counter(values), np.bincount(sets)
    if not 0.5 * len(by_set) <= len(by_value) <= 2 * len(by_set):
        return False
    by_pair = Counter(zip(values, sets.tolist(), strict=True))
    n_repeats = len(sets) - len(by_pair)
    if n_repeats <= 0 or n_repeats < _AGREEMENT * (len(sets) - min(len(by_value), len(by_set))):
        return False
    joint = stats.entropy(list(by_pair.values()))
    shared = stats.entropy(list(by_value.values())) + stats.entropy(by_set) - joint
    return shared >= 0.95 * joint and n_repeats * shared > _EVIDENCE
