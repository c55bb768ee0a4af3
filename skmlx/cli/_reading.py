"""Data files, read as the options say."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from skmlx.datasets import Dataset, load_file

_OPTIONS = "labels ignore text sep format encoding delimiter decimal header sheet"


def reading_options(args: Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in _OPTIONS.split()}
    if given["delimiter"] == r"\t":
        given["delimiter"] = "\t"
    return {name: value for name, value in given.items() if value is not None}


def read_data(path: Path, args: Namespace, **overrides: Any) -> Dataset:
    return load_file(path, **reading_options(args) | overrides)


def with_ignored(args: Namespace, column: str | None) -> Any:
    """Return the --ignore option with one more column, which `ignored_column` then finds."""
    return args.ignore if column is None else [column, *filter(None, [args.ignore])]


def ignored_column(data: Dataset, column: str) -> pd.Series:
    if data.ignored is None or column.strip() not in data.ignored:
        raise ValueError(f"{column!r} must be the name of one column of {data.name}.")
    return data.ignored[column.strip()]
