"""Notice that a model is evaluated on the rows that it was trained on."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from skmlx import persistence
from skmlx._data.features import count_rows, take_rows
from skmlx.cli._output import say
from skmlx.datasets import Dataset

_SAMPLED_ROWS, _MOST_COLUMNS = 64, 12
_FEWEST_FOUND = 3


def fingerprint(data: Dataset) -> dict[str, Any]:
    """Return, for a model's metadata, short hashes of evenly spaced training rows."""
    n_rows = count_rows(data.X)
    rows = np.unique(np.linspace(0, n_rows - 1, _SAMPLED_ROWS).astype(np.intp))
    sample = take_rows(data.X, rows)
    # Vectors cannot be hashed. Of the other columns, the most varied tell rows apart best.
    hashes = {
        name: _hashes(cells).tolist()
        for name, cells in _columns(sample).items()
        if not any(map(pd.api.types.is_list_like, cells))
    }
    varied = sorted(hashes, key=lambda name: -len(set(hashes[name])))[:_MOST_COLUMNS]
    return {"n_rows": n_rows, "hashes": {name: hashes[name] for name in varied}}


def warn_of_training_rows(data: Dataset, args: Namespace) -> None:
    """Say so if most rows of `data` are training rows, and where label mistakes can be found."""
    stored = persistence.read_metadata(args.model).get("training_rows")
    audit = "To find mistakes in the labels themselves, run skmlx audit on the file."
    if stored and _trained_share(data, stored) > 0.5:
        say(
            f"The model was trained on rows of {args.file}. So these scores are too high, and "
            f"wrong labels, which it has learnt, do not show as errors. {audit}",
            "bold",
        )
    elif args.errors:
        say(f"On its training rows a model repeats the labels that it was given. {audit}")


def _trained_share(data: Dataset, stored: dict[str, Any]) -> float:
    table = _columns(data.X)
    # The columns that the model has set aside are read as gaps.
    names = [name for name in stored["hashes"] if name in table and table[name].notna().any()]
    if not names:
        return 0.0
    sampled = np.sum([stored["hashes"][name] for name in names], axis=0)
    rows = pd.Series(sum(_hashes(table[name]) for name in names))
    # A row that recurs, as in a table of a few categories, is in new data too.
    n_found = np.isin(sampled, rows.drop_duplicates(keep=False)).sum()
    if n_found < _FEWEST_FOUND:
        return 0.0
    return float(n_found / len(sampled) * max(1, stored["n_rows"] / len(rows)))


def _columns(X: Any) -> pd.DataFrame:
    """A matrix stands as one column of weighted sums."""
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame({"sum": (X @ np.cos(np.arange(X.shape[1]))).astype(np.float32)})


def _hashes(cells: pd.Series) -> np.ndarray:
    """Hashes of 32 bits that are the same in every process."""
    return (pd.util.hash_pandas_object(cells, index=False).to_numpy() % 2**32).astype(np.int64)
