"""Data files, read as the options say."""

from argparse import Namespace
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from skmlx.datasets import Dataset, load_file

# The options have the names of load_file's parameters.
_OPTIONS = [name for name in signature(load_file).parameters if name not in ("path", "like")]


def reading_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}


def read_data(path: Path | list[Path], args: Namespace, **overrides: Any) -> Dataset:
    """Read one file, or several as one."""
    return load_file(path, **reading_options(args) | overrides)


def with_ignored(args: Namespace, column: str | None) -> Any:
    """Return the --ignore option with one more column, which `ignored_column` then finds."""
    return args.ignore if column is None else [column, *filter(None, [args.ignore])]


def ignored_column(data: Dataset, column: str) -> pd.Series:
    if data.ignored is None or column.strip() not in data.ignored:
        raise ValueError(f"{column!r} must be the name of one column of {data.name}.")
    return data.ignored[column.strip()]
