"""Match rows by an id: an item with a row for each tag, or with its labels in another file."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._data.labels import Labels
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._request import Request, find_columns
from skmlx.datasets._table import Table, factorize, strings
from skmlx.datasets._tokens import mask

NO_ID = "none"
_MAX_ID_CANDIDATES = 12


def id_column(table: Table, name: str) -> str:
    """Return the table's own spelling of the id column."""
    names = table.data.column_names
    if not (found := find_columns(names, [name])):
        raise table.origins[0].source.error(
            f"{option('id')} names {shown(name)}, but the columns are {listed(names, 30)}."
        )
    return names[found[name]]


def shared_column(table: Table, label_table: Table) -> str:
    names = [name for name in table.data.column_names if not name.startswith("Unnamed: ")]
    shared = list(find_columns(label_table.data.column_names, names))
    if len(shared) != 1:
        raise label_table.origins[0].source.error(
            f"it shares {listed(shared) or 'no column'} with {table.origins[0].source.path}. "
            f"Name the column to join on in {option('id')}; both files must have it."
        )
    return shared[0]


def ids_of(table: Table, name: str) -> pa.Array:
    ids = strings(table.data[name].combine_chunks())
    if ids.null_count:
        raise table.error(
            f"the id {shown(name)} is blank.", int(mask(ids.is_null()).argmax()), name
        )
    return ids


def first_rows(table: Table, items: np.ndarray, features: list[str]) -> Table:
    """Keep one row of each item. Its other rows must have the same features, or none."""
    firsts = np.unique(items, return_index=True)[1]
    for name in features:
        cells = strings(table.data[name])
        differs = mask(pc.not_equal(cells.take(firsts[items]).fill_null(""), cells))
        if differs.any():
            row = int(differs.argmax())
            raise table.error(
                f"the column {shown(name)} holds {shown(cells[row].as_py())}, but the first row "
                f"with this id holds something else. Correct it, or pass {option('ignore', name)}.",
                row,
                name,
            )
    return table[firsts].noting(f"Merged {len(table):,} rows into {len(firsts):,} by their id.")


def join(
    table: Table, ids: pa.Array, labels: Labels, labelled: pa.Array, request: Request
) -> tuple[Table, Labels]:
    """Give each row the labels of its id, and report the ids that only one file has."""
    positions = pc.index_in(ids, labelled).fill_null(-1).to_numpy()
    is_matched, other = positions >= 0, request.labels_file
    if not is_matched.any():
        raise request.source.error(
            f"none of its ids, such as {listed(ids[:3].to_pylist())}, is among those of {other}, "
            f"such as {listed(labelled[:3].to_pylist())}. Ids must be written alike in both."
        )
    keeps_all = request.setting("untagged") == "off" and not labels.space.is_classes
    reports = []
    if len(lone := ids.filter(pa.array(~is_matched))):
        fate = f"are left out; {option('untagged', 'off')} keeps them as rows with no label"
        reports.append(
            f"{len(lone):,} row(s) have an id that {other} lacks, such as "
            f"{listed(lone[:5].to_pylist())}. They {'have no label' if keeps_all else fate}."
        )
    if len(lone := labelled.filter(pc.invert(pc.is_in(labelled, ids)))):
        reports.append(
            f"{len(lone):,} id(s) of {other} match no row, such as {listed(lone[:5].to_pylist())}."
        )
    table = table.noting(f"Joined the labels of {other} to {is_matched.sum():,} rows by their id.")
    for report in reports:
        warnings.warn(report, stacklevel=2)
        table = table.noting(report)
    if not keeps_all:
        return table[np.flatnonzero(is_matched)], labels[positions[is_matched]]
    found = labels[positions]
    on, missing = (
        None if cells is None else cells.multiply(is_matched[:, None])
        for cells in (found.on, found.missing)
    )
    plain = Labels.unnamed(on, missing)
    return table, Labels(found.space, plain.on, plain.missing)


def refuse_unmerged_rows(table: Table, names: list[str], classes: np.ndarray) -> None:
    """Ask about a column whose values recur, but never with the same class: a row for each tag.

    With true classes, a pair of rows shares its class by chance, as often as any other pair.
    """
    chance = np.square(np.bincount(classes) / len(classes)).sum()
    # An item's text recurs with its id, which is the shorter of the two.
    for name in sorted(names[:_MAX_ID_CANDIDATES], key=lambda name: table.data[name].nbytes):
        cells = strings(table.data[name])
        distinct, items = factorize(cells)
        is_filled = mask(cells.is_valid())
        n_pairs = _count_pairs(items[is_filled])
        n_alike = _count_pairs((items * np.int64(classes.max() + 1) + classes)[is_filled])
        expected = chance * n_pairs
        is_common = len(distinct) <= 0.9 * len(classes)
        if is_common and (n_alike <= 0.05 * expected) and (expected >= 3 or n_pairs >= 20):
            row = int(np.argmax(pd.Series(items).duplicated().to_numpy() & is_filled))
            raise table.error(
                f"{shown(cells[row].as_py())} recurs in the column {shown(name)}, each time with "
                f"another label. Pass {option('id', name)} if such rows are one item with "
                f"several tags, or {option('id', NO_ID)} if each row stands alone.",
                row,
                name,
            )


def _count_pairs(codes: np.ndarray) -> int:
    counts = np.unique(codes, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
