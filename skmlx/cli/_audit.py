"""skmlx audit"""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skmlx._runtime.checks import check_option
from skmlx.cli._output import check_output, output_format, row_writer, say, show_frame, with_id
from skmlx.cli._overview import show_overview
from skmlx.cli._reading import ignored_column, kept_columns, read_data, read_with_split_columns
from skmlx.cli._texts import text_columns, with_texts
from skmlx.datasets import Dataset
from skmlx.preprocessing import column_roles
from skmlx.review import conflicting_rows, duplicate_labels, label_errors

Line = dict[str, Any]


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.file, *filter(None, [args.labels_file]))
    format = output_format(args.out)
    if args.time:
        raise ValueError(
            "audit judges each row by all the others, earlier or later, so it has no use for "
            "--time. To keep that column out of the features, name it in --ignore."
        )
    data = read_with_split_columns(args.file, args)
    show_overview(data, args)
    keep = kept_columns(data, args.keep)
    errors = _errors(data, keep, args)
    conflicts = conflicting_rows(data.X, data.labels, keep=keep)
    duplicates = duplicate_labels(data.labels, X=data.X)

    n_likely = np.count_nonzero(errors["score"] > 0.5)
    say(f"Suspect labels: {len(errors):,}, of which {n_likely:,} score above 0.5.", "bold")
    say(f"Equal rows with different labels: {len(conflicts):,}.", "bold")
    say(f"Pairs of labels that may be one: {len(duplicates):,}.", "bold")
    lines = _Lines(data, keep, args)
    _show("Likeliest mistakes", lines.errors(errors.head(args.top)), ["kind", "label", "score"])
    _show("Equal rows", lines.conflicts(conflicts.head(args.top)), ["same_as", "labels"])
    if len(duplicates):
        show_frame("Labels that may be one", duplicates.head(args.top))
    if args.out:
        found = [
            *lines.errors(errors.iloc[: args.worst]),
            *lines.conflicts(conflicts),
            *lines.duplicates(duplicates),
        ]
        sep = data.layout.sep if data.layout and data.layout.sep not in (None, "none") else ","
        with row_writer(args.out, format, str(sep), args.overwrite, lines.header()) as write:
            write(found)
        say(f"Wrote {len(found):,} findings to {args.out}")


def _errors(data: Dataset, keep: Any, args: Namespace) -> pd.DataFrame:
    shared = {
        "groups": ignored_column(data, args.groups) if args.groups else None,
        "keep": keep,
        "day_first": args.day_first,
        "n_jobs": args.jobs,
        "random_state": args.seed,
    }
    estimator = None
    if args.strategy:
        from skmlx.benchmark import build_strategy, strategies  # slow to import

        check_option("--strategy", args.strategy, list(strategies("all")))
        estimator = build_strategy(args.strategy, data.X, data.labels, **shared)
        shared["n_jobs"] = None  # the strategy has the cores
    return label_errors(estimator, data.X, data.labels, **shared)


def _show(title: str, lines: Iterator[Line], fields: list[str]) -> None:
    frame = pd.DataFrame(lines)
    if len(frame):
        frame["labels"] = [", ".join(map(str, names)) for names in frame["labels"]]
        hidden = [field for field in _Lines.FIELDS if field not in fields]
        # An id is no amount, so it gets no thousands separator.
        ids = dict.fromkeys([frame.columns[0], "same_as"], str)
        blanks = dict.fromkeys(frame.columns[1 + len(_Lines.FIELDS) :], "")
        show_frame(title, frame.astype(ids).fillna(blanks).drop(columns=hidden))


class _Lines:
    """Findings of every kind as lines with the same fields, between a row's id and its texts."""

    FIELDS = ("kind", "label", "score", "same_as", "labels")

    def __init__(self, data: Dataset, keep: Any, args: Namespace) -> None:
        self._labels = data.labels
        roles = column_roles(data.X, self._labels, keep=keep, day_first=args.day_first)
        identifiers = [column.name for column in roles if column.role == "identifier"]
        self._id, self._ids = _ids(data, identifiers, args)
        self._texts = text_columns(data, roles)

    def header(self) -> list[str]:
        return list(self._line(None))

    def errors(self, found: pd.DataFrame) -> Iterator[Line]:
        for row, label, kind, score in found.iloc[:, :4].to_numpy(object).tolist():
            yield self._line(row, kind=kind, label=label, score=round(score, 4))

    def conflicts(self, found: pd.DataFrame) -> Iterator[Line]:
        for row, first, _, disputed in found.iloc[:, :4].to_numpy(object).tolist():
            yield self._line(row, kind="conflict", label=disputed, same_as=self._ids[first])

    def duplicates(self, found: pd.DataFrame) -> Iterator[Line]:
        for label, other in found[["label", "other"]].to_numpy(object).tolist():
            yield self._line(None, kind="duplicate", label=other, same_as=label)

    def _line(self, row: int | None, **fields: Any) -> Line:
        line = dict.fromkeys(self.FIELDS) | fields
        if row is None:
            return with_id(self._id, None, with_texts(line, self._texts, None))
        on = self._labels.on
        line["labels"] = self._labels.space.names[
            on.indices[slice(*on.indptr[row : row + 2])]
        ].tolist()
        return with_id(self._id, self._ids[row], with_texts(line, self._texts, row))


def _ids(data: Dataset, identifiers: list[str], args: Namespace) -> tuple[str, list[Any]]:
    """Name and cells of the id column as they are written, or else the rows' places in the file."""
    ignored = [] if data.ignored is None else list(data.ignored.columns)
    named = [name for name in [*ignored, *data.feature_names] if name.casefold() == "id"]
    given = [data.layout.id] if data.layout and data.layout.id else []
    names = [*given, *named, *identifiers]
    if args.id == "none" or not names or not isinstance(data.X, pd.DataFrame):
        places = np.arange(1, len(data.labels) + 1) if data.rows is None else data.rows
        return "row", places.tolist()
    if names[0] not in ignored:
        # As a feature, "007" was read as 7.
        data = read_data(args.file, args, ignore=[names[0], *ignored])
    cells = ignored_column(data, names[0])
    return names[0], cells.astype(object).where(cells.notna(), None).tolist()
