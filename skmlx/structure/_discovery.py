"""Find the rules that hold in every row, and that chance does not explain.

A rule says that two events never meet: a label and another label, or a label and the absence of
its parent. It is kept if Fisher's exact test rejects their independence, with Bonferroni's
correction for the number of rules that were tried. A dependence need not be a law, so each label
must also be on in so many rows that exceptions cannot be common.

Tendencies pass that test too: two programming languages meet so seldom that a sample may hold no
such row. So a rule must also show the shape of a taxonomy, in which members fill their group and
children their parent. Failing that, it must concern many rows, and its labels must be strict: none
of them has a tendency of the same kind with a few exceptions.

An implication or a "none" label that rests on few rows is judged with the others of its kind, by
leaving one row out: a rule with one exception would have been found without that row, and broken
by it. A taxonomy has few such rules beside many exact ones, and free tags have many.
"""

import math
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from skmlx._data.constraints import Constraints, LabelRules
from skmlx._data.hierarchy import Parents, possibly_on
from skmlx._data.labels import Labels, marks

_LEVEL = 0.01
# Without an exception in this many rows, their rate is below 26% with 95% confidence.
FEWEST_ROWS = 10
# In this many it is below 5%, so the rule needs no support from others.
_ENOUGH_ROWS = 60
# The share of their rows that may be expected to break the rules which do need it.
_MOST_EXCEPTIONS = 0.02
# Pairs grow with the square of the labels, so only the commonest are paired.
_MOST_LABELS = 1000
# Each label that means "none" costs a group for every other label.
_MOST_ALONE = 10
# A tendency has exceptions, but at most this share of those that independence would give.
_TENDENCY_LIFT = 0.2
# No meeting where this many are expected bounds that share by 0.1, with 95% confidence.
_FEWEST_MEETINGS = 30
# Rules that concern smaller shares of the rows would change few predictions.
_LEAST_GROUP_SHARE = 0.25
_LEAST_CHILDREN_SHARE = 0.05


class _Pairs(NamedTuple):
    """For each pair of labels [a, b], counts of the rows in which both are annotated."""

    rows: np.ndarray
    first: np.ndarray  # a is on
    both: np.ndarray

    @classmethod
    def of(cls, labels: Labels) -> "_Pairs":
        on = labels.on.astype(np.int32)
        both = (on.T @ on).toarray()
        first, rows = both.diagonal()[:, None], np.array(len(labels))
        if labels.missing is not None:
            missing = labels.missing.astype(np.int32)
            first, gaps = first - (on.T @ missing).toarray(), missing.sum(axis=0)
            rows = rows - gaps - gaps[:, None] + (missing.T @ missing).toarray()
        return cls(np.broadcast_to(rows, both.shape), np.broadcast_to(first, both.shape), both)


def find_rules(labels: Labels, units: np.ndarray | None, given: LabelRules) -> LabelRules:
    """Return the rules that `labels` show beyond the `given` ones, whose ancestors they hold.

    Rows with the same number in `units` and the same labels are evidence only once.
    """
    if labels.space.is_classes:
        return LabelRules()
    names, distinct = labels.space.names, _distinct(labels, units)
    known, counts = given.in_columns(names), distinct.counts()[0]
    # Parents come first: the commoner label, or of equal ones the higher in the given hierarchy.
    order = np.lexsort((known.hierarchy.n_ancestors, -counts))
    columns = order[counts[order] >= FEWEST_ROWS][:_MOST_LABELS]
    # What the rows show may contradict a given rule that they break.
    if len(columns) == 0 or known.broken_groups(labels).nnz:
        return LabelRules()
    # Each pair has two implications and an exclusion, and each label may mean "none".
    log_level = np.log(_LEVEL / (3 * math.comb(len(columns), 2) + len(columns)))
    common = distinct.columns(columns)
    pairs = _Pairs.of(common)
    implies, excludes = _test_pairs(pairs, log_level)
    implies &= _are_categories(common, pairs, implies)
    implies &= _are_reliable(pairs.first, implies, _nearly_implies(pairs, log_level))
    alone = names[columns[_are_always_alone(distinct, columns, log_level)]][:_MOST_ALONE].tolist()
    found = LabelRules(
        _direct_parents(implies, known.hierarchy.ancestors[columns][:, columns], names[columns]),
        none_label=[name for name in alone if name not in given.none_label],
    )
    cliques = _cliques(excludes, (given | found).in_columns(names), columns)
    groups = [names[members].tolist() for members in cliques]
    together = (given | found | LabelRules(exclusive=groups)).in_columns(names)
    # Pairs that were judged on different rows need not fit together.
    if labels.missing is not None and together.contradictions().nnz:
        return LabelRules()
    first = len(given.exactly_one) + len(given.exclusive)
    ours = slice(first, first + len(groups))
    is_full = (_coverage(together, labels)[ours] == 1) & (labels.missing is None)
    # Every finding may have a severity, although rows without a finding have none.
    with_topic = labels[_have_topic(labels, [*given.none_label, *alone])]
    is_law = _coverage(together, with_topic)[ours] >= 1
    is_law |= _are_strict_and_common(together, distinct, columns[_avoid_some_label(pairs)])[ours]
    return found | LabelRules(
        exclusive=list(compress(groups, is_law & ~is_full)),
        exactly_one=list(compress(groups, is_full)),
    )


def _distinct(labels: Labels, units: np.ndarray | None) -> Labels:
    if units is None:
        return labels
    keys = {"unit": units, "on": labels.distinct()[1]}
    if labels.missing is not None:
        keys["missing"] = Labels.unnamed(labels.missing).distinct()[1]
    return labels[np.flatnonzero(~pd.DataFrame(keys).duplicated())]


def _log_chance_apart(first: Any, second: Any, rows: Any) -> np.ndarray:
    """Fisher's p-value for events of `first` and `second` rows that share none."""
    shared = gammaln(rows + 1) + gammaln(rows - first - second + 1)
    return gammaln(rows - first + 1) + gammaln(rows - second + 1) - shared


def _test_pairs(pairs: _Pairs, log_level: float) -> tuple[np.ndarray, np.ndarray]:
    """Mark [a, b] where a implies the earlier b, and where a and b exclude each other."""
    rows, first, both = pairs
    is_frequent = (first >= FEWEST_ROWS) & np.tri(len(both), k=-1, dtype=bool)
    implies = is_frequent & (both == first)
    excludes = is_frequent & (both == 0) & (first.T >= FEWEST_ROWS)
    for holds, other in (implies, rows - first.T), (excludes, first.T):
        holds[holds] = _log_chance_apart(first[holds], other[holds], rows[holds]) < log_level
    return implies, excludes | excludes.T


def _nearly_implies(pairs: _Pairs, log_level: float) -> np.ndarray:
    """Mark [a, b] where a would imply the earlier b, but for one row."""
    rows, first, both = pairs
    nearly = (both == first - 1) & (both >= FEWEST_ROWS) & np.tri(len(both), k=-1, dtype=bool)
    n_rows = rows[nearly] - 1
    nearly[nearly] = _log_chance_apart(both[nearly], n_rows - first.T[nearly], n_rows) < log_level
    return nearly


def _are_reliable(n_rows: np.ndarray, holds: np.ndarray, nearly_holds: np.ndarray) -> np.ndarray:
    """Mark the rules that new rows will seldom break, given how many rows each concerns."""
    n_exceptions = np.count_nonzero(nearly_holds) + 0.5  # Jeffreys's prior
    are_seldom_broken = n_exceptions <= _MOST_EXCEPTIONS * n_rows[holds | nearly_holds].sum()
    return (n_rows >= _ENOUGH_ROWS) | are_seldom_broken


def _are_tendencies(first: Any, second: Any, exceptions: Any, rows: Any) -> np.ndarray:
    """Mark the pairs of events that do meet, but far less often than independent ones would."""
    expected = first / np.maximum(rows, 1) * second
    return (exceptions > 0) & (exceptions <= _TENDENCY_LIFT * expected) & (expected >= FEWEST_ROWS)


def _avoid_some_label(pairs: _Pairs) -> np.ndarray:
    rows, first, both = pairs
    return np.asarray(_are_tendencies(first, first.T, both, rows).any(axis=1))


def _are_categories(labels: Labels, pairs: _Pairs, implies: np.ndarray) -> np.ndarray:
    """Mark the parents that their children half fill, or that are strict and have common ones."""
    rows, first, both = pairs
    is_strict = ~_are_tendencies(first, rows - first.T, first - both, rows).any(axis=0)
    n_with_child = (labels.on @ marks(implies)).sum(axis=0)
    is_common = n_with_child >= _LEAST_CHILDREN_SHARE * len(labels)
    return (2 * n_with_child >= both.diagonal()) | (is_strict & is_common)


def _are_strict_and_common(
    constraints: Constraints, labels: Labels, avoiders: np.ndarray
) -> np.ndarray:
    """Mark the groups without `avoiders` whose members are common, and would often meet."""
    groups, counts = constraints.groups, labels.counts()[0].astype(float)
    n_meetings = ((groups @ counts) ** 2 - groups @ counts**2) / (2 * len(labels))
    is_common = _coverage(constraints, labels) >= _LEAST_GROUP_SHARE
    return (groups[:, avoiders].sum(axis=1) == 0) & is_common & (n_meetings >= _FEWEST_MEETINGS)


def _are_always_alone(labels: Labels, columns: np.ndarray, log_level: float) -> np.ndarray:
    """Mark those of the `columns` that are always alone, although other labels often are not."""
    sizes = np.diff(labels.on.indptr)
    on = labels.on[:, columns].astype(np.int32)
    is_shared = sizes > 1
    n_exceptions = is_shared @ on
    # Rows with unknown cells can refute the rule, but not support it.
    is_complete = (sizes > 0) & (sizes == np.diff(possibly_on(labels).indptr))
    n_rows = (is_complete & ~is_shared) @ on
    n_shared = np.count_nonzero(is_shared & is_complete)
    log_chance = _log_chance_apart(n_rows, n_shared, np.count_nonzero(is_complete))
    is_significant = (log_chance < log_level) & (n_rows >= FEWEST_ROWS)
    is_alone = is_significant & (n_exceptions == 0)
    return is_alone & _are_reliable(n_rows, is_alone, is_significant & (n_exceptions == 1))


def _direct_parents(implies: np.ndarray, ancestors: sparse.csr_array, names: np.ndarray) -> Parents:
    """Leave out the implications that are given, or that follow from others."""
    is_given = ancestors.toarray()
    above = marks(np.tril(implies | is_given, -1))
    parents: Parents = {}
    for child, parent in np.argwhere(implies & ~is_given & ~(above @ above).toarray()):
        parents.setdefault(names.item(child), []).append(names.item(parent))
    return parents


def _cliques(excludes: np.ndarray, known: Constraints, columns: np.ndarray) -> list[np.ndarray]:
    """Cover by groups the exclusions that do not follow from the rules that are `known`."""
    ancestors = known.hierarchy.ancestors[columns].astype(np.int32)
    in_groups = ancestors @ known.groups_of_label
    # Two labels are apart if they lie under different members of a group.
    under_the_same = ancestors.multiply(np.diff(known.groups_of_label.indptr)) @ ancestors.T
    is_open = excludes & ((in_groups @ in_groups.T - under_the_same).toarray() == 0)
    lies_under, cliques = ancestors[:, columns].toarray(), []
    for label in range(len(columns)):
        while is_open[label].any():
            members, fits = [label], is_open[label].copy()
            while fits.any():
                members.append(int(fits.argmax()))
                fits &= excludes[members[-1]]
            below, member = np.nonzero(lies_under[:, members])
            is_open[np.ix_(below, below)] &= member[:, None] == member
            cliques.append(np.sort(columns[members]))
    return cliques


def _have_topic(labels: Labels, none_labels: list[Any]) -> np.ndarray:
    """Mark the rows that have a label other than the `none_labels`."""
    is_topic = ~pd.Index(labels.space.names).isin(none_labels)
    return labels.on[:, np.flatnonzero(is_topic)].sum(axis=1) > 0


def _coverage(constraints: Constraints, labels: Labels) -> np.ndarray:
    """For each group, the share of its shared ancestors' rows that have a member."""
    on, off = labels.counts()
    # Scaled to all rows, where some are not annotated.
    counts = on * len(labels) / np.maximum(on + off, 1)
    n_rows = np.full(constraints.groups.shape[0], float(len(labels)))
    groups, conditions = constraints.conditions.nonzero()
    np.minimum.at(n_rows, groups, counts[conditions])
    return constraints.groups @ counts / np.maximum(n_rows, 1)
