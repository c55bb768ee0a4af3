"""Read Parquet as blocks of named columns. The fields of a struct become ``outer.inner``."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from skmlx._runtime.display import shown
from skmlx.datasets._limits import EXPANDS, expands_too_far
from skmlx.datasets._request import Request
from skmlx.datasets._source import FileFormatError, Source
from skmlx.datasets._table import BINARY, TEXT, Cells, Origin, Table, strings

_BATCH_ROWS = 2**16


def read_parquet(request: Request) -> Iterator[Table]:
    source, is_whole = request.source, request.names_column()
    with source.seekable() as file:
        try:
            start = 1
            for batch in _batches(file, source):
                columns = dict(_flatten(batch.schema.names, batch.columns, is_whole))
                typed = frozenset(name for name in columns if not _is_text(columns[name].type))
                data = pa.table({name: _plain(cells) for name, cells in columns.items()})
                rows = np.arange(start, start + len(batch))
                yield Table.of(data, rows, rows, Origin(source, "row"), typed=typed)
                start += len(batch)
        except FileFormatError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise source.error(f"it is not Parquet, or is damaged ({error}).") from None


def _batches(file: object, source: Source) -> Iterator[pa.RecordBatch]:
    """Yield batches, unless the file expands too far by compression or by repeating values."""
    parquet, size = ParquetFile(file), source.path.stat().st_size
    names = parquet.schema_arrow.names
    if len(set(names)) < len(names):
        name = max(names, key=names.count)
        raise source.error(f"{names.count(name)} columns are named {shown(name)}. Rename them.")
    groups = list(map(parquet.metadata.row_group, range(parquet.num_row_groups)))
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    n_bytes = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
    texts = [field.name for field in parquet.schema_arrow if _is_text(field.type)]
    if expands_too_far(n_bytes, size):
        raise source.error(EXPANDS)
    n_bytes = 0
    for batch in ParquetFile(file, read_dictionary=texts).iter_batches(_BATCH_ROWS):
        for cells in map(batch.column, texts):
            n_bytes += pc.binary_length(cells.dictionary).take(cells.indices).sum().as_py() or 0
        if expands_too_far(n_bytes, size):
            raise source.error(EXPANDS)
        yield batch


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.string(), pa.large_string())


def _flatten(
    names: list[str], columns: list[Cells], is_whole: Callable[[str], bool]
) -> Iterator[tuple[str, Cells]]:
    for name, cells in zip(names, columns, strict=True):
        if pa.types.is_struct(cells.type) and not is_whole(name):
            inner = [f"{name}.{field.name}" for field in cells.type]
            yield from _flatten(inner, cells.flatten(), is_whole)
        else:
            yield name.strip(), cells


def _plain(cells: pa.Array) -> Cells:
    """Keep numbers and lists of floats as they are, and turn everything else into text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = getattr(cells.type, "value_type", cells.type)
    if pa.types.is_floating(kind) or pa.types.is_integer(cells.type):
        return cells
    try:
        return strings(cells)
    except pa.ArrowInvalid:  # bytes that are no text
        return pa.repeat(pa.scalar(BINARY, TEXT), len(cells))
