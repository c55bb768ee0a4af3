"""skmlx evaluate"""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skmlx import metrics
from skmlx._data.labels import Labels
from skmlx._estimator import (
    FittedModel,
)
from skmlx.cli._output import (
    check_output,
    output_format,
    row_writer,
    say,
    show_figures,
    show_label_report,
    with_id,
)
from skmlx.cli._promises import show_outcomes
from skmlx.cli._saved import SavedModel
from skmlx.cli._trained_rows import warn_of_training_rows
from skmlx.datasets import Dataset
from skmlx.metrics import (
    Comparison,
    compare,
)

_KINDS = ("true", "missed", "false_alarms")


def run(args: Namespace) -> None:
    check_output(args.errors, args.overwrite, args.model, args.file)
    format, saved = output_format(args.errors), SavedModel(args)
    data = saved.labelled()
    X, truth = saved.features(data), data.labels
    fitted = FittedModel.of(saved.model, truth.space)
    predicted, scores = fitted.predicted(X), fitted.named_scores(X)
    with warnings.catch_warnings():
        if data.unseen is not None:  # the reader has said so
            warnings.simplefilter("ignore", metrics.UnseenLabelsWarning)
        both = compare(truth, predicted, scores, labels=fitted.space)
    predicted = Labels(both.truth.space, both.predicted)
    names = args.metrics and [name.strip() for name in args.metrics.split(",")]
    figures = metrics.evaluate(
        both.truth, predicted, both.scores, names or None, parents=data.parents
    )
    say(f"{args.file}: {len(truth):,} rows", "bold")
    show_figures(figures)
    show_outcomes(saved.model, X, truth)
    show_label_report(metrics.label_report(both.truth, predicted), args.top)
    warn_of_training_rows(data, args)
    if args.errors:
        name, ids = saved.ids(data)
        rows = [with_id(name, ids[at], row) for at, row in _worst_rows(both, data, args.worst)]
        texts = data.layout.text if data.layout and data.layout.text else []
        header = list(with_id(name, None, dict.fromkeys([*_KINDS, *texts])))
        with row_writer(args.errors, format, saved.sep, args.overwrite, header) as write:
            write(rows)
        say(f"Wrote the {len(rows):,} worst rows to {args.errors}")


def _worst_rows(both: Comparison, data: Dataset, n: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield wrongly predicted rows, the most confident mistake first, with their text."""
    truth, predicted = both.truth.on, both.predicted
    kinds = dict(zip(_KINDS, [truth, truth > predicted, predicted > truth], strict=True))
    wrong = (kinds["missed"] + kinds["false_alarms"]).sum(axis=1)
    confident = metrics.worst_errors(both.truth, both.scores, max(1, int(wrong.sum())))["row"]
    order = pd.unique(np.concatenate([confident, np.argsort(-wrong, kind="stable")]))
    words = data.X[data.layout.text] if data.layout and data.layout.text else pd.DataFrame()
    for at in order[wrong[order] > 0][:n].tolist():
        row = {
            k: both.truth.space.names[cells[[at]].indices].tolist() for k, cells in kinds.items()
        }
        for name, column in words.items():
            row.setdefault(name, None if pd.isna(column.iloc[at]) else str(column.iloc[at]))
        yield at, row
