"""skmlx predict"""

from argparse import Namespace
from itertools import zip_longest
from typing import Any

import skmlx
from skmlx.cli._output import check_output, output_format, row_writer, say, with_id
from skmlx.cli._saved import SavedModel


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.model, args.file)
    format, saved, n_rows = args.to or output_format(args.out), SavedModel(args), 0
    last_row = 0
    with row_writer(args.out, format, saved.sep, args.overwrite) as write:
        for chunk in saved.chunks(args.chunk_rows):
            found = skmlx.predict_labels(
                saved.model, saved.features(chunk), args.top_k, args.threshold
            )
            name, ids = saved.ids(chunk, n_rows + 1)
            rows = (_row(scores, format, args.top_k) for scores in found)
            write([with_id(name, id, row) for id, row in zip(ids, rows, strict=True)])
            n_rows += len(ids)
            last_row = n_rows if chunk.rows is None else chunk.rows[-1]
    if last_row > n_rows:
        say(f"Skipped {last_row - n_rows:,} blank row(s) or repeated header(s)", stderr=True)
    if args.out:
        say(f"Wrote {n_rows:,} rows to {args.out}", stderr=True)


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
