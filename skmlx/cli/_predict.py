"""skmlx predict"""

import warnings
from argparse import Namespace
from itertools import zip_longest
from typing import Any

import numpy as np

import skmlx
from skmlx._data.features import Features
from skmlx._estimator import FittedModel, final_estimator, unwrap
from skmlx.cli._output import check_output, output_format, row_writer, say, with_id
from skmlx.cli._promises import needs_review, promises_of
from skmlx.cli._saved import SavedModel

# The most probabilities that are held as Python numbers at a time.
_MOST_PROBABILITIES = 1_000_000


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.model, args.file)
    format, saved, n_rows = args.to or output_format(args.out), SavedModel(args), 0
    marks_rows, last_row, n_marked = _marks_rows(saved.model, args), 0, 0
    with row_writer(args.out, format, saved.sep, args.overwrite) as write:
        for chunk in saved.chunks(_chunk_rows(saved.model, args)):
            model, X = unwrap(saved.model, saved.features(chunk))
            found = skmlx.predict_labels(model, X, args.top_k, args.threshold)
            rows = [_row(scores, format, args.top_k) for scores in found]
            if marks_rows:
                for row, is_marked in zip(rows, needs_review(model, X).tolist(), strict=True):
                    row["review"] = is_marked
                n_marked += sum(row["review"] for row in rows)
            if args.probabilities:
                for row, fields in zip(rows, _probabilities(model, X, format), strict=True):
                    row |= fields
            name, ids = saved.ids(chunk, n_rows + 1)
            write([with_id(name, id, row) for id, row in zip(ids, rows, strict=True)])
            n_rows += len(ids)
            last_row = n_rows if chunk.rows is None else chunk.rows[-1]
    if last_row > n_rows:
        say(f"Skipped {last_row - n_rows:,} blank row(s) or repeated header(s)", stderr=True)
    if args.out:
        say(f"Wrote {n_rows:,} rows to {args.out}", stderr=True)
    if marks_rows:
        say(f"Marked {n_marked:,} of {n_rows:,} rows for review", stderr=True)


def _marks_rows(model: Any, args: Namespace) -> bool:
    if not promises_of(model):
        return False
    if args.top_k is None and args.threshold is None:
        return True
    warnings.warn(
        "the model's promise does not cover labels chosen by --top-k or --threshold, so no row "
        "is marked for review.",
        stacklevel=1,
    )
    return False


def _chunk_rows(model: Any, args: Namespace) -> int:
    if not args.probabilities:
        return args.chunk_rows
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            "--probabilities needs a model that has them, but this one gives only margins or "
            "labels. Train it with another --base, or wrap it in CalibratedClassifier."
        )
    n_labels = getattr(final_estimator(model), "n_labels_", 1)
    return min(args.chunk_rows, max(1, _MOST_PROBABILITIES // n_labels))


def _probabilities(model: Any, X: Features, format: str) -> list[dict[str, Any]]:
    """The fields of each row. The prefix keeps a name from being a formula, or another field."""
    fitted = FittedModel.probed(model, X)
    rows = fitted.named_scores(X).astype(np.float64).round(6).tolist()
    names = [str(name) for name in fitted.space.names.tolist()]
    if format == "jsonl":
        return [{"probabilities": dict(zip(names, row, strict=True))} for row in rows]
    columns = [f"p_{name}" for name in names]
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _row(scores: dict[Any, float], format: str, k: int | None) -> dict[str, Any]:
    labels, values = list(scores), [round(score, 6) for score in scores.values()]
    if format == "jsonl":
        return {"labels": labels, "scores": values}
    if k is None:
        return {"labels": labels}
    row: dict[str, Any] = {}
    for place, label, value in zip_longest(range(1, k + 1), labels, values):
        row |= {f"label_{place}": label, f"score_{place}": value}
    return row
