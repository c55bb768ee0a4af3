"""Turn the columns of a table into features and labels."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skmlx._data.labels import infer_format, read_cells
from skmlx._runtime.display import listed, shown
from skmlx.datasets._cells import NumberReader, tidy
from skmlx.datasets._dataset import Dataset
from skmlx.datasets._grid import Table
from skmlx.datasets._request import Request, key
from skmlx.datasets._source import FileFormatError
from skmlx.datasets._table_files import as_strings
from skmlx.datasets._targets import RowError, is_flags, read_target
from skmlx.datasets._tokens import cast

# What pandas calls an index that it has written to a file.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")
_LABEL_LIKE = re.compile(r"tag|label|class|target|categor|topic|genre|keyword|^y$", re.IGNORECASE)


def read_tables(tables: Iterable[Table], request: Request, format: str) -> Iterator[Dataset]:
    numbers = NumberReader(request.decimal, is_delimited=format in ("csv", "tsv"))
    unit = "row" if format in ("parquet", "xlsx") else "line"
    for batch in request.batches(tables):
        lines = np.concatenate([table.lines for table in batch])
        columns = _named_columns(batch, request)
        names = list(columns)
        if (labels := request.label_columns(names)) is None:
            raise _no_labels_error(columns, request)
        unnamed = [at for at, name in enumerate(names) if _UNNAMED.fullmatch(name)]
        roles = request.roles(names, labels, unnamed)
        label_cells, feature_cells, ignored_cells = (
            {name: columns[names[at]] for name, at in role.items()} for role in roles
        )

        def error(cause: str, row: int, lines: np.ndarray = lines) -> FileFormatError:
            return request.source.error(cause, lines[row], unit)

        words = {names[at] for at in request.pick(names, request.text, "text").values()}
        words = {name for name, at in roles.features.items() if names[at] in words}
        X = _features(feature_cells, words, numbers, request, error)
        if request.like is None and _ends_in_totals(next(iter(columns.values())), X):
            raise error("the last row holds the totals of the rows above. Delete it.", -1)
        label_cells = {name: _strings(cells) for name, cells in label_cells.items()}
        target = read_target(label_cells, len(lines), request, error)
        ignored = {name: _strings(cells).to_pandas() for name, cells in ignored_cells.items()}
        frame = pd.DataFrame(ignored) if ignored else None
        yield request.dataset(X, roles.features, target, roles.labels, frame)


def _named_columns(batch: list[Table], request: Request) -> dict[str, pa.Array]:
    """Join blocks, name every column, and give each entry of a vector a column of its own."""
    columns: dict[str, pa.Array] = {}
    names = tidy(pa.array(batch[-1].names, pa.large_string())).to_pylist()
    for name, count in Counter(names).items():
        if name and count > 1:
            raise request.source.error(f"{count} columns are named {shown(name)}. Rename them.")
    for at, name in enumerate(names):
        # A key of a JSON object may turn up only in a later block.
        parts = [
            t.columns[at] if at < len(t.columns) else pa.nulls(len(t.lines), pa.large_string())
            for t in batch
        ]
        cells = parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
        if name is None and _strings(cells).null_count == len(cells):
            continue
        name = name or f"Unnamed: {at}"
        if (vectors := _vectors(name, cells, request)) is None:
            columns[name] = cells
        else:
            columns |= {f"{name}[{index}]": pa.array(row) for index, row in enumerate(vectors.T)}
    return columns


def _vectors(name: str, cells: pa.Array, request: Request) -> np.ndarray | None:
    """Return a column of equally long lists of numbers, such as embeddings, as a matrix."""
    first = cells[0].as_py()
    if not (isinstance(first, list) or str(first).startswith("[")) or cells.null_count:
        return None
    if isinstance(first, str):
        inside = pc.utf8_trim(pc.replace_substring(cells, ",", " "), "[] \n")
        cells = pc.ascii_split_whitespace(inside)
    lengths = pc.list_value_length(cells).to_numpy()
    if not lengths[0] or np.ptp(lengths) or (flat := cast(cells.flatten(), pa.float64())) is None:
        return None
    matrix = flat.reshape(len(cells), -1)
    if request.like is not None:
        known = request.like.features + request.like.label_columns
        return matrix if key(f"{name}[0]") in map(key, known) else None
    # [0, 1, 0] is a row of flags, but [3, 17] is a pair of tags.
    flags = np.isin(matrix, (0, 1)).all() and (np.diff(np.sort(matrix)) == 0).any()
    return matrix if flags or key(name) not in request.expected_names() else None


def _strings(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)
    return tidy(as_strings(cells))


def _features(
    columns: dict[str, pa.Array],
    words: set[str],
    numbers: NumberReader,
    request: Request,
    error: RowError,
) -> pd.DataFrame:
    known_words = request.like.text if request.like else None
    words = words | set(known_words or [])
    written = {
        name: as_strings(cells)
        for name, cells in columns.items()
        if name not in words and not pa.types.is_primitive(cells.type)
    }
    for cells in written.values():
        numbers.learn(cells)

    def column_error(name: str, cause: str, row: int) -> Exception:
        return error(f"the column {shown(name)} {cause}", row)

    frame = {}
    for name, cells in columns.items():
        if name in written:
            required = known_words is not None
            values = numbers.read(written[name], required, partial(column_error, name))
        else:
            values = None if name in words else cells.to_numpy(False).astype(np.float64)
        frame[name] = _strings(cells).to_pandas() if values is None else values
    return pd.DataFrame(frame)


def _ends_in_totals(first_column: pa.Array, X: pd.DataFrame) -> bool:
    if not re.fullmatch(r"(grand )?(totals?|sum):?", key(str(first_column[-1].as_py()))):
        return False
    numbers = X.select_dtypes("number")
    is_sum = np.isclose(numbers[:-1].sum(), numbers.iloc[-1]) & (numbers.iloc[-1] != 0)
    return len(X) > 3 and bool(is_sum.any())


def _no_labels_error(columns: dict[str, pa.Array], request: Request) -> FileFormatError:
    flags, tags, classes = [], [], []
    for name, cells in columns.items():
        head = _strings(cells[:500])
        distinct = head.drop_null().unique().to_pylist()
        repeats = 2 * len(distinct) <= len(head)
        if is_flags(head):
            flags.append(name)
        elif _LABEL_LIKE.search(name) or _holds_tags(distinct):
            tags.append(name)
        elif repeats and len(distinct) <= 30:
            classes.append(name)
    found = {"tags or classes": tags, "yes/no columns": flags, "few values": classes[-3:]}
    likely = "; ".join(f"{listed(names)} ({kind})" for kind, names in found.items() if names)
    return request.source.error(
        "say which columns hold the labels, with labels= (--labels on the command line). "
        + (f"Likely: {likely}." if likely else f"The columns are {listed(columns, 30)}.")
    )


def _holds_tags(cells: list[str]) -> bool:
    found = infer_format(cells)
    if found.sep is None:
        return found.form != "classes"
    tags = read_cells(cells, found).on
    return tags.nnz <= 5 * len(cells) and tags.shape[1] <= 0.7 * tags.nnz
