"""Read JSON Lines, or one JSON array of objects. Nested keys become ``outer.inner``."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from skmlx._runtime.display import listed, shown
from skmlx._runtime.memory import check_memory
from skmlx._runtime.options import option
from skmlx.datasets._limits import MAX_LINE, is_too_sparse
from skmlx.datasets._request import Request
from skmlx.datasets._source import Source, blocks
from skmlx.datasets._table import Origin, Table, sparse_column

_TWO_LINES = re.compile(r"\s*\{.*\}\s*\n\s*\{")
# Python's objects take several times the room of their JSON.
_BYTES_PER_CHARACTER = 8


def read_json(request: Request) -> Iterator[Table]:
    source, is_whole = request.source, request.names_column()
    is_document = _is_document(source)
    records = _document_records(source) if is_document else _line_records(source)
    origin = Origin(source, "row" if is_document else "line")
    rows = ((at, dict(_flatten(_checked(row, at, origin), is_whole))) for at, row in records)
    names: dict[str, None] = {}
    n_rows = n_values = 0
    for numbers, block in blocks(rows, None, lambda row: 100 * (len(row) + 1)):
        values: dict[str, dict[int, Any]] = defaultdict(dict)
        for at, row in enumerate(block):
            for name, value in row.items():
                values[name][at] = value
        names |= dict.fromkeys(values)
        n_rows, n_values = n_rows + len(block), n_values + sum(map(len, block))
        if is_too_sparse(n_rows, len(names), n_values):
            raise source.error(
                f"its first {n_rows:,} rows have {len(names):,} different keys, such as "
                f"{listed(list(names)[-3:])}, which is past the limit. Give all rows the same "
                f"keys, or name the object that holds these in {option('ignore')}."
            )
        try:
            data = pa.table({name: sparse_column(values[name], len(block)) for name in names})
        except UnicodeError as error:
            raise source.error(f"a string holds half a character ({error}).") from None
        typed = frozenset(name for name in values if float in map(type, values[name].values()))
        yield Table.of(data, numbers, numbers, origin, typed=typed)


def _is_document(source: Source) -> bool:
    with source.text() as file:
        head = file.read(MAX_LINE if source.inner.suffix.lower() == ".json" else 2**10)
    if re.match(r"\s*\[\s*\{", head):
        return True
    return source.inner.suffix.lower() == ".json" and not _TWO_LINES.match(head)


def _line_records(source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(source.lines(), start=1):
        if line.strip():
            yield number, _parse(line.rstrip(), source, number)


def _document_records(source: Source) -> Iterator[tuple[int, Any]]:
    pieces: list[str] = []
    with source.text() as file:
        while piece := file.read(MAX_LINE):
            pieces.append(piece)
            n_bytes = _BYTES_PER_CHARACTER * sum(map(len, pieces))
            check_memory(n_bytes, f"Reading {source.path}", "Save it as JSON Lines.")
    text = "".join(pieces).rstrip()
    document = _parse(text, source, 1) if text else []
    if isinstance(document, dict):
        document = _rows_within(document, source)
    return enumerate(document if isinstance(document, list) else [document], start=1)


def _rows_within(document: dict, source: Source) -> list:
    """One object may wrap the rows, be one row, or hold a column under each key."""
    if all(isinstance(value, list | dict) for value in document.values()):
        arrays = [value for value in document.values() if isinstance(value, list) and value]
        tables = [array for array in arrays if isinstance(array[0], dict)]
        if len(tables) == 1:
            return tables[0]
        raise source.error(
            f"it is one object, with the keys {listed(document)}, and no array of rows. "
            'Write an object for each row, as pandas does with orient="records".'
        )
    return [document]


def _parse(text: str, source: Source, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            cause = f"the line is cut short after {shown(text[-40:])}. Complete it or delete it."
        else:
            cause = f"it is not valid JSON at {shown(text[error.pos :][:40])}. {error.msg}."
        raise source.error(cause, line) from None
    except (ValueError, RecursionError) as error:
        raise source.error(f"it cannot be read as JSON ({error}).", first_line) from None


def _checked(row: Any, number: int, origin: Origin) -> dict:
    if not isinstance(row, dict):
        cause = f"a row must be a JSON object, not {shown(row)}."
        raise origin.source.error(cause, number, origin.unit)
    return row


def _flatten(
    row: dict, is_whole: Callable[[str], bool], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, dict) and not is_whole(prefix + name):
            yield from _flatten(value, is_whole, f"{prefix}{name}.")
        else:
            yield prefix + name, value
