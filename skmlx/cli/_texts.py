"""Put a row's texts beside what a command says of it, so that a person can judge."""

from typing import Any

import pandas as pd

from skmlx.datasets import Dataset
from skmlx.preprocessing import ColumnRole

Texts = dict[str, list[str | None]]


def text_columns(data: Dataset, roles: list[ColumnRole]) -> Texts:
    names = [column.name for column in roles if column.role == "text"]
    return {
        name: [None if gap else str(cell) for cell, gap in zip(cells, cells.isna(), strict=True)]
        for name, cells in (data.X[names].items() if isinstance(data.X, pd.DataFrame) else [])
    }


def with_texts(line: dict[str, Any], texts: Texts, row: int | None) -> dict[str, Any]:
    """Add the texts of `row`, each under another name if the line has a field of its name."""
    cells = {name: None if row is None else cells[row] for name, cells in texts.items()}
    return line | {f"{name}_text" if name in line else name: cell for name, cell in cells.items()}
