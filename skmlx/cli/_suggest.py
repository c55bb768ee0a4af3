"""skmlx suggest"""

import warnings
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

import skmlx
from skmlx._data.features import take_rows
from skmlx.cli._output import check_output, output_format, row_writer, say, with_id
from skmlx.cli._reading import read_data
from skmlx.cli._saved import SavedModel
from skmlx.cli._texts import text_columns, with_texts
from skmlx.datasets import Dataset, Layout
from skmlx.model_selection import equal_rows
from skmlx.preprocessing import column_roles
from skmlx.review import next_to_label

# Enough rows to tell text from categories and ids.
_ROWS_FOR_ROLES = 2000


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.model, args.file)
    format, saved = output_format(args.out), SavedModel(args)
    data = saved.all_rows()
    roles = column_roles(take_rows(data.X, slice(_ROWS_FOR_ROLES)), day_first=True)
    X, pool = saved.features(data), _unlabelled_rows(saved, data, args)
    rows = pool[next_to_label(saved.model, take_rows(X, pool), args.n, random_state=args.seed)]

    name, ids = saved.ids(data)
    texts = text_columns(replace(data, X=take_rows(data.X, rows)), roles)
    predicted = skmlx.predict_labels(saved.model, take_rows(X, rows))
    lines = [
        with_id(name, ids[row], with_texts({"predicted": list(labels)}, texts, at))
        for at, (row, labels) in enumerate(zip(rows, predicted, strict=True))
    ]
    with row_writer(args.out, format, saved.sep, args.overwrite) as write:
        write(lines)
    where = f", and wrote them to {args.out}" if args.out else ""
    say(f"Chose {len(rows):,} of {len(pool):,} unlabelled rows{where}", stderr=True)


def _unlabelled_rows(saved: SavedModel, data: Dataset, args: Namespace) -> np.ndarray:
    """A file may hold the labelled rows too, such as the training file with its blank rows."""
    # ARFF, LIBSVM and fastText leave no format in the layout, and have no blank cells to drop.
    is_table = bool(data.layout and data.layout.format)
    labelled = _labelled(saved.layout, is_table, args)
    if labelled is None:
        return np.arange(data.X.shape[0])
    places, unknown = _places(labelled), labelled.labels.missing
    if unknown is not None:
        places = places[unknown.sum(axis=1) < unknown.shape[1]]
    elif not is_table:
        places = places[labelled.labels.on.sum(axis=1) > 0]
    is_labelled = np.isin(_places(data), places)
    if labelled.layout and labelled.layout.long:
        # An item has a row for each tag, and `labelled` holds only the first.
        ids = pd.Series(saved.ids(data)[1])
        is_labelled = ids.isin(ids[is_labelled]).to_numpy()
    # The columns that the model has set aside, such as ids, are read as gaps.
    kind = equal_rows(data.X)
    rows = np.flatnonzero(~np.isin(kind, kind[is_labelled]))
    if not len(rows):
        raise ValueError(
            f"Every row of {args.file} has labels, or equals a row that has. Name a file of "
            "unlabelled rows."
        )
    return rows


def _places(data: Dataset) -> np.ndarray:
    return np.arange(data.X.shape[0]) if data.rows is None else data.rows


def _labelled(layout: Layout | None, is_table: bool, args: Namespace) -> Dataset | None:
    """The rows with labels. Labels that cannot be read are an error, and not a lack of labels."""
    if layout is None or (is_table and not layout.label_columns):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return read_data(args.file, args, like=layout, untagged="drop" if is_table else None)
        except ValueError:
            if args.labels_file or (is_table and _has_labels(layout, args)):
                raise
    return None


def _has_labels(layout: Layout, args: Namespace) -> bool:
    """A label column with one cell throughout, such as a blank or "to do", holds no labels."""
    others = read_data(args.file, args, like=replace(layout, label_columns=[]), labels=[]).ignored
    if others is None:
        return False
    names = [*layout.label_columns, *(args.labels or "").split(",")]
    is_label = others.columns.str.casefold().isin([name.strip().casefold() for name in names])
    return bool((others.loc[:, is_label].nunique(dropna=False) > 1).any())
