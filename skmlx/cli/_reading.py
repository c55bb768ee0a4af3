"""Data files, read as the options say."""

import warnings
from argparse import Namespace
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from skmlx._runtime.display import listed, shown
from skmlx._runtime.progress import step
from skmlx.datasets import Dataset, load_file

# The options have the names of load_file's parameters.
_OPTIONS = [name for name in signature(load_file).parameters if name not in ("path", "like")]


def reading_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}


def read_data(path: Path | list[Path], args: Namespace, **overrides: Any) -> Dataset:
    """Read one file, or several as one."""
    with step("Reading the file"):
        return load_data(path, **reading_options(args) | overrides)


def load_data(path: Path | list[Path], **options: Any) -> Dataset:
    """Call `load_file`, and speak of new labels in the terms of the command line."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* that the training data lacks: ")
        data = load_file(path, **options)
    if data.unseen is not None:
        names = data.unseen.space.names
        warnings.warn(
            f"{path} has {len(names):,} label(s) that the training data lacks: "
            f"{listed(names, 5)}. They count as misses. If they are known labels that were read "
            "wrongly, check --labels and --sep.",
            stacklevel=2,
        )
    return data


def read_with_split_columns(path: Path | list[Path], args: Namespace) -> Dataset:
    """Read data whose --groups and --time columns are no features, unless --keep names them."""
    kept = [name.strip() for name in (args.keep or "").split(",")]
    ignore = [name for name in (args.groups, args.time) if name and name.strip() not in kept]
    ignore += filter(None, [args.ignore])
    return read_data(path, args, ignore=ignore or None)


def kept_columns(data: Dataset, keep: str | None, strict: bool = True) -> list[Any] | None:
    """The features that --keep names: by name, or in a matrix by position."""
    wanted, names = [name.strip() for name in keep.split(",")] if keep else [], data.feature_names
    if strict and (lacking := [name for name in wanted if name not in names]):
        raise ValueError(f"--keep names {shown(lacking[0])}, but {data.name} has no such feature.")
    is_frame = hasattr(data.X, "columns")
    return [name if is_frame else names.index(name) for name in wanted if name in names] or None


def with_ignored(args: Namespace, column: str | None) -> Any:
    """Return the --ignore option with one more column, which `ignored_column` then finds."""
    return args.ignore if column is None else [column, *filter(None, [args.ignore])]


def ignored_column(data: Dataset, column: str) -> pd.Series:
    """The cells of a column that an option names, as written unless it is only a feature."""
    for table in data.ignored, data.X:
        if isinstance(table, pd.DataFrame) and column.strip() in table:
            return table[column.strip()]
    raise ValueError(f"{column!r} must be the name of one column of {data.name}.")
