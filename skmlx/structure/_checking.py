"""Hold the rules that a user gives against each other, and against the training rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from skmlx._data.constraints import Constraints, LabelRules
from skmlx._data.hierarchy import cells_at, possibly_on
from skmlx._data.labels import Labels
from skmlx._runtime.display import listed, shown
from skmlx.decision import repaired

_MOST_SHOWN = 3


def checked_constraints(rules: LabelRules, labels: Labels, warn: bool = True) -> Constraints | None:
    """Put `rules` in the columns of `labels`. Refuse contradictions, and report broken rules."""
    if not rules:
        return None
    if labels.space.is_classes:
        raise ValueError(
            "Rules are for sets of labels, but Y is a vector of classes. To predict each class "
            "with its ancestors, fit on skmlx.structure.add_ancestors(Y, parents)."
        )
    names = labels.space.names
    constraints = rules.in_columns(names)
    _refuse_contradictions(constraints, rules, names)
    if warn:
        _report_orphans(constraints, labels)
        _report_groups(constraints, constraints.hierarchy.completed(labels))
    has_blank_rows = not np.diff(possibly_on(labels).indptr).all()
    return replace(constraints, never_empty=bool(rules.none_label) and not has_blank_rows)


def _refuse_contradictions(constraints: Constraints, rules: LabelRules, names: np.ndarray) -> None:
    ancestors = constraints.hierarchy.ancestors
    labels, groups = constraints.contradictions().nonzero()
    if len(labels):
        rivals = ancestors[labels[:1]].multiply(constraints.groups[groups[:1]]).nonzero()[1]
        raise ValueError(
            f"The rules contradict each other: {shown(names[labels[0]])} could never be on, since "
            f"it needs {listed(names[rivals])}, which exclude each other. Remove one of the rules."
        )
    if not rules.exactly_one:
        return
    # The solver refuses rules that no set keeps, and shows whether a "none" label can be on.
    columns = np.flatnonzero([name in rules.none_label for name in names.tolist()])
    wanted = cells_at(np.arange(len(columns)), columns, (len(columns) + 1, len(names))).toarray()
    best = repaired(constraints, wanted, np.where(wanted, 1.0, 0.0))
    if len(excluded := np.nonzero(wanted & ~best)[1]):
        raise ValueError(
            f"The rules contradict each other: {shown(names[excluded[0]])} could never be on, "
            "since exactly_one always needs another label. Put it in those groups."
        )


def _report_orphans(constraints: Constraints, labels: Labels) -> None:
    children, parents = (labels.space.names[at] for at in constraints.hierarchy.parents.nonzero())
    _report(
        constraints.hierarchy.orphans(labels),
        lambda edge, _: f"{shown(children[edge])} without its parent {shown(parents[edge])}",
        "A label implies its ancestors, so they were added.",
    )


def _report_groups(constraints: Constraints, labels: Labels) -> None:
    def describe(group: int, row: int) -> str:
        members = constraints.groups[[group]].indices
        on = np.intersect1d(members, labels.on[[row]].indices)
        if len(on):
            return f"{listed(labels.space.names[on], 5)} together"
        return f"none of {listed(labels.space.names[members], 5)}"

    outcome = "They are learnt from as they are, but no prediction will be like them."
    _report(constraints.broken_groups(labels), describe, outcome)


def _report(broken: sparse.csr_array, describe: Callable[[int, int], str], outcome: str) -> None:
    """`broken` has a column for each rule. Those that most rows break are named."""
    rows, rules = broken.nonzero()
    if len(rows) == 0:
        return
    counts, parts = np.bincount(rules), []
    for rule in np.argsort(-counts, kind="stable")[: min(_MOST_SHOWN, np.count_nonzero(counts))]:
        first = rows[rules == rule].min()
        parts.append(f"{counts[rule]:,} with {describe(rule, first)} (such as row {first})")
    if n_more := np.count_nonzero(counts) - len(parts):
        parts.append(f"and {n_more:,} more rule(s)")
    warnings.warn(
        f"{len(np.unique(rows)):,} training row(s) break a rule: {'; '.join(parts)}. {outcome}",
        stacklevel=6,
    )
