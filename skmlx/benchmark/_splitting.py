"""The folds of one data set, which keep related rows together."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet, number_groups
from skmlx._runtime.checks import check_integer
from skmlx._runtime.display import listed
from skmlx._runtime.options import option
from skmlx.benchmark._columns import blanked, set_aside
from skmlx.model_selection import (
    RelatedRows,
    Split,
    make_folds,
    time_ordered_folds,
)
from skmlx.preprocessing import ColumnRole


def grouped_rows(
    X: Features, labels: Labels, groups: Any, roles: list[ColumnRole], keep: Any
) -> tuple[TrainingSet, list[str]]:
    """Blank the columns set aside, and group related rows. Also say which are related."""
    found = RelatedRows.of(X, labels, roles, keep)
    related = [] if found.copies is None else ["copies of a row"]
    if found.by_identifier is not None:
        repeating = [column.name for column in roles if column.role == "group"]
        related.append(f"rows with the same {listed(repeating)}")
    groups = found.joined_with(number_groups(groups, len(labels)))
    return TrainingSet(blanked(X, list(set_aside(roles))), labels, groups=groups), related


def split(
    data: TrainingSet, related: list[str], cv: Any, groups: Any, time: Any, seed: int
) -> tuple[list[Split], str, list[str]]:
    """Return the folds, their description and notes. `groups` are those that the user gave."""
    kinds = " and ".join(related)
    notes = [f"{kinds} stay on one side of every split."] if related else []
    if time is not None:
        check_integer("With time, cv", cv)
        if len(time) != len(data):
            raise ValueError(f"time has {len(time)} entries, but there are {len(data)} rows.")
        splits = time_ordered_folds(time, cv, groups=data.groups)
        description = _counted(splits, "later period")
    elif isinstance(cv, Integral):
        if related and data.groups is not None and data.groups.max() + 1 < int(cv):
            raise ValueError(
                f"If {kinds} stay together, there are too few groups for {cv} folds. Lower "
                f"{option('cv')}, or name a column that is a feature in {option('keep')}."
            )
        splits = make_folds(cv, data, seed, strict=True)
        description = _counted(splits, "stratified fold")
    else:
        # A splitter may read meaning into the ids, such as their order.
        splits = make_folds(cv, replace(data, groups=groups), seed, strict=True)
        description = _counted(splits, "fold")
        is_parted = data.groups is not None and any(
            np.isin(data.groups[test], data.groups[train]).any() for train, test in splits
        )
        if related and is_parted:
            notes = [f"the given folds part {kinds}, so the scores may be too high."]
    return splits, description if groups is None else f"{description}, by group", notes


def _counted(splits: list[Split], noun: str) -> str:
    return f"1 {noun}" if len(splits) == 1 else f"{len(splits)} {noun}s"
