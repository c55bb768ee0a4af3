"""Show how a file was read, before anything is learnt from it."""

from argparse import Namespace
from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from skmlx._data.labels import Labels
from skmlx._runtime.display import listed
from skmlx._runtime.options import in_shell_words
from skmlx._runtime.progress import step
from skmlx.cli._output import say, show_frame
from skmlx.cli._reading import kept_columns
from skmlx.datasets import Dataset
from skmlx.model_selection import RelatedRows
from skmlx.preprocessing import ColumnRole, column_roles

# Of more columns than this, those that are used are only counted.
_MOST_COLUMNS = 30


def show_overview(data: Dataset, args: Namespace) -> tuple[list[ColumnRole], RelatedRows]:
    """Print the rows, labels and columns, and return the roles and the related rows."""
    labels, keep = data.labels, kept_columns(data, args.keep)
    with step("Looking at the columns"):
        roles = column_roles(data.X, labels, keep=keep, day_first=args.day_first)
    related = RelatedRows.of(data.X, labels, roles, keep)
    commonest = labels.space.names[np.argsort(-labels.counts()[0], kind="stable")]
    kind = "classes" if labels.space.is_classes else "labels"
    say(f"Read {len(labels):,} rows and {labels.shape[1]:,} {kind}: {listed(commonest, 6)}.")
    say(f"{_rows_without_labels(labels)} Copies of another row: {related.n_copies:,}.")
    for note in data.notes:
        say(in_shell_words(note, vars(args)))
    _show_columns(data, roles, args)
    return roles, related


def _rows_without_labels(labels: Labels) -> str:
    """A row is known to have no label only if all its cells are annotated."""
    has_none_on = np.diff(labels.on.indptr) == 0
    n_missing = 0 if labels.missing is None else np.diff(labels.missing.indptr)
    counted = f"Rows with no label: {np.count_nonzero(has_none_on & (n_missing == 0)):,}."
    if n_blank := np.count_nonzero(n_missing == labels.shape[1]):
        counted += f" Rows that are not annotated: {n_blank:,}."
    return counted


def _show_columns(data: Dataset, roles: list[ColumnRole], args: Namespace) -> None:
    is_wide = len(roles) > _MOST_COLUMNS
    is_counted = [is_wide and column.is_used and not column.may_be_copy for column in roles]
    rows = [
        (name, column.role if column.is_used else f"{column.role}, set aside", column.reason)
        for name, column, counted in zip(data.feature_names, roles, is_counted, strict=True)
        if not counted
    ]
    counts = Counter(column.role for column in compress(roles, is_counted))
    rows += [(f"{count:,} columns", role, "") for role, count in counts.items()]
    options = {args.groups: "named by --groups", args.time: "named by --time"}
    for name in [] if data.ignored is None else data.ignored.columns[:_MOST_COLUMNS]:
        rows.append((name, "not a feature", options.get(name, "ignored")))
    show_frame("Columns", pd.DataFrame(rows, columns=["column", "role", "reason"]), width=200)
    if not all(column.is_used for column in roles):
        say("To learn from a column that is set aside, name it in --keep.")
    if any(column.may_be_copy for column in roles):
        say("If a feature that repeats a label was made from that label, name it in --ignore.")
    say("")
