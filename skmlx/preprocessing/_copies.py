"""Find the columns that restate the labels, and spare the features that merely predict them.

A feature may agree with a label in every row, as giving milk does with being a mammal. So a copy is
certain only with more than agreement: the label's name, a match with the whole target in both
directions, or a lone flag in a table that has no others like it. A match among other flags is in
doubt, and the user is told. It is set aside too, except where honest matches are usual: in a bag
of words or items, and as the trait of one class among several.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from skmlx._data.labels import Labels
from skmlx._runtime.display import shown
from skmlx.preprocessing._bags import is_bag
from skmlx.preprocessing._frames import strings, words_of

REPEATS_LABEL = "it repeats the label"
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


@dataclass(frozen=True)
class Copy:
    """Why a column looks like a copy of the labels, and what becomes of it."""

    reason: str
    is_certain: bool = True
    is_set_aside: bool = True


def find_copies(
    X: pd.DataFrame, is_text: np.ndarray, labels: Labels, rows_vary: bool
) -> dict[int, Copy]:
    """Find the columns, by position, that copy `labels` or may do so.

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
        if variety[at] < 2 or (at in copies and copies[at].is_certain):
            continue
        is_words = X.dtypes.iloc[at].kind not in "biuf"
        head = [cell for cell in cells[:_TEXT_ROWS] if cell]
        is_data = is_words and all(cell[0] in "[{" and cell[-1] in "]}" for cell in head)
        if is_text[at] and not is_data and sum(map(len, head)) > _LONG_TEXT * len(head):
            continue
        if is_words and _lists_labels(cells[:_TEXT_ROWS], is_data, labels[:_TEXT_ROWS]):
            copies[at] = Copy("its cells name the labels of their rows")
        # The main text of a table with few distinct rows is no copy, though it fixes the labels.
        elif rows_vary and (is_data or not is_text[at] or variety[at] < variety[is_text].max()):
            values = [cells[row] for row in complete]
            if _renames_sets(values, is_words, is_data, sets):
                copies[at] = Copy("its values match the labels one to one")
    return copies


def find_bag_copies(bag: sparse.csr_matrix, labels: Labels) -> dict[int, Copy]:
    """Find the 0/1 columns of a bag that equal a label, without making the bag dense."""
    n_filled = np.bincount(bag.indices, minlength=bag.shape[1])
    n_ones = np.bincount(bag.indices[bag.data == 1], minlength=bag.shape[1])
    at = np.flatnonzero((n_ones == n_filled) & (n_ones > 0))
    flags = sparse.csr_array(bag[:, at].T, dtype=np.float64)
    shared = sparse.coo_array(flags @ labels.on)
    covers_label = shared.data == labels.counts()[0][shared.col]
    is_telling = _is_telling(labels, n_flags=len(at))[shared.col]
    copies = {}
    for flag, label in np.column_stack(shared.coords)[covers_label & is_telling].tolist():
        _, n_off = labels[flags[[flag]].indices].counts()
        if n_off[label] == 0:
            reason = _flag_reason(labels, label)
            copies[int(at[flag])] = Copy(reason, is_certain=False, is_set_aside=False)
    return copies


def _flag_copies(
    columns: list[list[str]],
    candidates: np.ndarray,
    names: list[str],
    labels: Labels,
    rows_vary: bool,
) -> Iterator[tuple[int, Copy]]:
    """Yield the two-valued columns that copy one label."""
    n_on, n_off = labels.counts()
    is_telling = _is_telling(labels)
    on_rows = labels.on.T.astype(np.float64)
    missing_rows = None if labels.missing is None else labels.missing.T.astype(np.float64)
    matches, others, densities = {}, Counter[frozenset[str]](), []
    for at in candidates.tolist():
        values = frozenset(columns[at])
        folded = {value: value.strip().casefold() for value in values}
        is_flag = set(folded.values()) <= _ON | _OFF
        if len(values) > 2 and not is_flag:
            continue
        marked = {value for value in values if folded[value] in _ON} if is_flag else {max(values)}
        flags = np.fromiter(map(marked.__contains__, columns[at]), bool).astype(np.float64)
        if is_flag:
            densities.append(flags.mean())
        n_marked = flags.sum() - (0 if missing_rows is None else missing_rows @ flags)
        errors = n_marked + n_on - 2 * (on_rows @ flags)
        errors = np.minimum(errors, n_on + n_off - errors)  # the flag may be the label's opposite
        close = np.flatnonzero(errors <= (1 - _AGREEMENT) * np.minimum(n_on, n_off))
        named = [label for label in close.tolist() if _is_named_after(names[at], labels, label)]
        exact = close[(errors[close] == 0) & is_telling[close]]
        if named:
            yield at, Copy(_flag_reason(labels, named[0]))
        elif is_flag and rows_vary and len(exact):
            matches[at] = exact[0]
        elif is_flag and len(values) > 1:
            others[values] += 1
    if not matches:
        return
    stands_out = _is_telling(labels, n_flags=len(densities))
    is_usual = is_bag(np.array(densities)) or _are_few_classes(set(matches.values()), labels)
    for at, label in matches.items():
        reason = _flag_reason(labels, label)
        if others[frozenset(columns[at])] < max(_CHECKLIST, len(matches)):
            yield at, Copy(reason)
        elif stands_out[label]:
            yield at, Copy(reason, is_certain=False, is_set_aside=not is_usual)


def _is_telling(labels: Labels, n_flags: int = 1) -> np.ndarray:
    """Mark the labels that none of `n_flags` flags would equal by chance (Bonferroni)."""
    n_on, n_off = labels.counts()
    log_arrangements = -special.betaln(n_on + 1, n_off + 1) - np.log(n_on + n_off + 1)
    return log_arrangements > _EVIDENCE + np.log(max(n_flags, 1))


def _are_few_classes(matched: set[int], labels: Labels) -> bool:
    """Whether each row has one label, and under half of these classes are `matched`."""
    are_classes = (np.diff(labels.on.indptr) == 1).all()
    return bool(are_classes) and len(matched) < labels.shape[1] / 2


def _is_named_after(name: str, labels: Labels, label: int) -> bool:
    if not name or not isinstance(label_name := labels.space.names[label], str):
        return False
    words = words_of(label_name)
    return bool(words) and set(words) <= set(words_of(name))


def _flag_reason(labels: Labels, label: int) -> str:
    return f"{REPEATS_LABEL} {shown(labels.space.names[label])}"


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
