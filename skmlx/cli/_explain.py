"""skmlx explain"""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

import skmlx
from skmlx._data.features import Features, take_rows
from skmlx._estimator import FittedModel
from skmlx._runtime.display import listed, printable
from skmlx.cli._output import check_output, output_format, row_writer, say, show_frame, with_id
from skmlx.cli._saved import SavedModel

_FIRST_ROWS, _CHUNK_ROWS = 5, 10_000
_FIELDS = ["label", "feature", "value", "contribution"]


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.model, args.file)
    format, saved, lines = output_format(args.out), SavedModel(args), []
    name = "row"  # a file without rows names no id column
    for name, id, X in _chosen_rows(saved, args):
        fitted = FittedModel.probed(saved.model, X)
        scores = dict(zip(fitted.space.names.tolist(), fitted.named_scores(X)[0], strict=True))
        # On the command line, the class 3 is "3".
        spelt = {str(label): label for label in scores}
        labels = args.label and [spelt.get(label, label) for label in args.label]
        try:
            table = skmlx.explain(saved.model, X, labels=labels, n_features=args.top)
        except TypeError as error:
            raise ValueError(error) from error
        table["value"] = pd.Series(list(map(_plain, table["value"])), dtype=object)
        table = table[_FIELDS].round({"contribution": 6})
        for label, share in table.attrs["coverage"].items():
            own = table[table["label"] == label].drop(columns="label")
            own["value"] = ["" if value is None else str(value) for value in own["value"]]
            _show(printable(f"{name} {id}: {label} (score {scores[label]:.3f})"), own, share)
        lines += [with_id(name, id, line) for line in table.to_dict("records")]
    if args.out:
        header = list(with_id(name, None, dict.fromkeys(_FIELDS)))
        with row_writer(args.out, format, saved.sep, args.overwrite, header) as write:
            write(lines)
        say(f"Wrote {len(lines):,} contributions to {args.out}")


def _show(title: str, table: pd.DataFrame, share: float) -> None:
    if table.empty:
        say(title, "bold")
        say("No word or column of this row bears on the score.")
        return
    show_frame(title, table)
    # Rounding up would call a part the whole.
    percent = int(round(100 * share, 6))
    say(f"These make up {percent}% of the contributions in the whole model.")


def _chosen_rows(saved: SavedModel, args: Namespace) -> list[tuple[str, Any, Features]]:
    """The id column's name, the id and the features of each row that is asked for."""
    wanted = args.rows and {id.strip() for id in args.rows.split(",")}
    rows = list(islice(_rows(saved, wanted), None if wanted else _FIRST_ROWS))
    if wanted and (lacking := wanted - {str(id) for _, id, _ in rows}):
        raise ValueError(
            f"{args.file} has no row {listed(sorted(lacking))}. --rows takes the ids or numbers "
            "that skmlx predict writes in its first column."
        )
    return rows


def _rows(saved: SavedModel, wanted: set[str] | None) -> Iterator[tuple[str, Any, Features]]:
    n_read = 0
    for chunk in saved.chunks(_CHUNK_ROWS):
        (name, ids), X = saved.ids(chunk, n_read + 1), saved.features(chunk)
        for at, id in enumerate(ids):
            if not wanted or str(id) in wanted:
                yield name, id, take_rows(X, slice(at, at + 1))
        n_read += len(ids)


def _plain(value: Any) -> int | float | str | None:
    """A cell in a form that JSON and CSV both hold. A vector is too long to show."""
    if np.ndim(value) > 0 or pd.isna(value):
        return None
    if not isinstance(value, Real):
        return str(value)
    return int(float(value)) if float(value).is_integer() else float(f"{value:.7g}")
