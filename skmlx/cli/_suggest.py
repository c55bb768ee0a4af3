"""skmlx suggest"""

import warnings
from argparse import Namespace
from dataclasses import replace

import numpy as np

import skmlx
from skmlx._data.features import take_rows
from skmlx.cli._output import check_output, output_format, row_writer, say, with_id
from skmlx.cli._reading import read_data
from skmlx.cli._saved import SavedModel
from skmlx.cli._texts import text_columns, with_texts
from skmlx.datasets import Dataset
from skmlx.preprocessing import column_roles
from skmlx.review import next_to_label

# Enough rows to tell text from categories and ids.
_ROWS_FOR_ROLES = 2000


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.model, args.file)
    format, saved = output_format(args.out), SavedModel(args)
    data = saved.all_rows()
    X, pool = saved.features(data), _unlabelled_rows(saved, data, args)
    rows = pool[next_to_label(saved.model, take_rows(X, pool), args.n, random_state=args.seed)]

    name, ids = saved.ids(data)
    roles = column_roles(take_rows(data.X, slice(_ROWS_FOR_ROLES)), day_first=True)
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
    everything = np.arange(data.X.shape[0])
    if saved.layout is None or not saved.layout.label_columns or data.rows is None:
        return everything
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            labelled = read_data(args.file, args, like=saved.layout, untagged="drop")
    except ValueError:  # the file has no labels
        return everything
    rows = np.flatnonzero(~np.isin(data.rows, np.asarray(labelled.rows)))
    if not len(rows):
        raise ValueError(f"Every row of {args.file} has labels. Name a file of unlabelled rows.")
    return rows
