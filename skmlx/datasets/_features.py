"""Turn the feature columns of a table into a frame of numbers and words."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._runtime.display import shown
from skmlx.datasets._numbers import NumberReader
from skmlx.datasets._request import key
from skmlx.datasets._table import TEXT, Cells, Table, map_columns, strings
from skmlx.datasets._tokens import blank_out, cast, mask

_ENTRY = re.compile(r"(.+)\[(\d+)\]")


def read_features(
    table: Table, features: dict[str, str], words: Collection[str], numbers: NumberReader
) -> pd.DataFrame:
    """Read the table's columns `features.values()`, under the names that are its keys."""
    typed = frozenset(name for name, own in features.items() if own in table.typed)
    data = table.data.select(list(features.values())).rename_columns(list(features))
    table = replace(table, data=data, typed=typed)
    columns = table.columns
    candidates = {name: cells for name, cells in columns.items() if name not in words}
    frame = map_columns(lambda name, cells: numbers.read_plain(name, cells, table), candidates)
    for name, cells in candidates.items():
        if frame[name] is None:
            frame[name] = numbers.read(name, cells, table)
    texts = {name: cells for name, cells in columns.items() if frame.get(name) is None}
    frame |= map_columns(lambda _, cells: strings(cells).to_pandas(), texts)
    return pd.DataFrame({name: frame[name] for name in features})


def vector_widths(names: list[str]) -> dict[str, int]:
    """The columns whose entries, such as ``embedding[3]``, are among `names`."""
    entries = filter(None, map(_ENTRY.fullmatch, names))
    return {key(entry[1]): int(entry[2]) + 1 for entry in entries}


def with_vectors(table: Table, widths: dict[str, int | None]) -> Table:
    """Give each entry of a column of equally long lists of numbers a column of its own.

    `widths` has the columns to look at, and the length that a column's lists must have, if any.
    """
    vectors = {}
    for name, width in widths.items():
        matrix = _vectors(table.data[name], width)
        if matrix is not None:
            vectors[name] = {f"{name}[{at}]": pa.array(row) for at, row in enumerate(matrix.T)}
        elif width is not None:
            raise _odd_vector(table, name, width)
    if not vectors:
        return table
    columns: dict[str, Cells] = {}
    for name, cells in table.columns.items():
        columns |= vectors.get(name, {name: cells})
    entries = [entry for vector in vectors.values() for entry in vector]
    return replace(table, data=pa.table(columns), typed=table.typed.union(entries))


def _vectors(cells: Cells, width: int | None) -> np.ndarray | None:
    if cells.null_count == len(cells):
        return None if width is None else np.full((len(cells), width), np.nan)
    first = next(cell for cell in cells if cell.is_valid).as_py()
    if not (isinstance(first, list) or str(first).lstrip().startswith("[")):
        return None
    lists = cells.drop_null()
    if isinstance(first, str):
        inside = pc.utf8_trim(pc.replace_substring(lists, ",", " "), "[] \r\n")
        lists = pc.ascii_split_whitespace(inside)
    lengths, entries = pc.list_value_length(lists).to_numpy(), pc.list_flatten(lists)
    if entries.type == TEXT:
        entries = blank_out(entries, pc.is_in(entries, pa.array(["null", "None"], TEXT)))
    flat = cast(entries, pa.float64())
    if flat is None or not lengths[0] or (lengths != (width or lengths[0])).any():
        return None
    matrix = np.full((len(cells), lengths[0]), np.nan)
    matrix[mask(cells.is_valid())] = flat.reshape(len(lists), -1)
    return matrix


def _odd_vector(table: Table, name: str, width: int) -> Exception:
    cells = table.data[name]
    row = next(at for at in range(len(cells)) if _vectors(cells[at : at + 1], width) is None)
    return table.error(
        f"the column {shown(name)} holds {shown(cells[row].as_py())}, "
        f"but the training data has lists of {width:,} numbers there.",
        row,
        name,
    )
