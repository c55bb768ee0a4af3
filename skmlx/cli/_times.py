"""The column that --time names."""

from argparse import Namespace

import numpy as np
import pandas as pd

from skmlx._runtime.display import shown
from skmlx.cli._reading import ignored_column
from skmlx.datasets import Dataset
from skmlx.preprocessing import find_formats, to_seconds


def times_of(data: Dataset, column: str, args: Namespace) -> np.ndarray:
    """Return an ignored column of numbers or dates, as values that sort by time."""
    cells = ignored_column(data, column)
    is_gap = cells.isna() | (cells.astype(str).str.strip() == "")
    if is_gap.any():
        at = int(is_gap.argmax())
        row = at + 1 if data.rows is None else data.rows[at]
        raise ValueError(
            f"row {row} of {data.name} has no {shown(column)}. Give it a time, or drop the row."
        )
    if cells.dtype.kind in "iufmM":
        return cells.to_numpy()
    cells = cells.astype(str).str.strip()
    if formats := find_formats(cells.unique().tolist(), args.day_first, column):
        return to_seconds(cells, formats)
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.isna().any():
        others = (cell for cell in cells[numbers.isna()] if not find_formats([cell], True, column))
        odd = next(others, cells.iloc[0])
        raise ValueError(
            f"--time needs a column of numbers or of dates, but {shown(column)} holds {shown(odd)}."
        )
    return numbers.to_numpy()
