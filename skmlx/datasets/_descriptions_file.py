"""Read what labels mean from a file of its own."""

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

from skmlx._runtime.display import listed, shown
from skmlx.datasets._loading import open_source, small_table
from skmlx.datasets._request import key
from skmlx.datasets._source import Source

Row = list[str]

_LABEL = re.compile(r"(label|tag|class|category|topic|code|id|name)s?([ _-]?(id|name|code))?")
_DESCRIPTION = re.compile(r"((label|tag)[ _-]?)?(descriptions?|desc|meaning|definition|text)")
_LINE = re.compile(r"(.+?)(?:\t|:\s|\s[=\-\u2013\u2014]\s|\uff1a)(.*)")
_HEADER_ROWS = 10


def load_descriptions(path: str | PathLike[str], labels: Sequence[Any]) -> dict[Any, str]:
    """Read the descriptions of labels, for ``AutoClassifier(descriptions=...)``.

    Parameters
    ----------
    path : path
        A CSV, TSV or Excel table with the columns label and description; a JSON object; or a
        ``.txt`` file with lines such as ``billing: invoices and refunds``. If the labels are the
        numbers 0, 1, 2..., a ``.txt`` file may also hold one text a line, in their order.
    labels : list
        The names of the labels, which the file may write in another case.

    Returns
    -------
    dict
        Descriptions by label. A name that is not among `labels` is a new label.
    """
    source, known = open_source(path, None, None), {key(str(name)): name for name in labels}
    exact, ending = {str(name): name for name in labels}, source.inner.suffix.lower()
    if ending == ".json":
        pairs = _json_pairs(source)
    elif ending == ".txt":
        pairs = _line_pairs(source, known)
    else:
        pairs = _table_pairs(source, [row for row in small_table(source) if any(row)], known)
    described: dict[Any, str] = {}
    for written, text in pairs:
        if not written:
            raise source.error(f"the description {shown(text)} has no label. Give it one.")
        name = exact.get(written, known.get(key(written), written))
        if text and described.setdefault(name, text) != text:
            raise source.error(f"it describes {shown(written)} twice. Keep one description.")
    if not described:
        raise source.error("it describes no label. Write a label and its description in each row.")
    return described


def _json_pairs(source: Source) -> list[Row]:
    # As pairs, since a dict would hide a label that is described twice.
    content = source.read_json(object_pairs_hook=tuple)
    if not (
        isinstance(content, tuple) and all(isinstance(text, str | None) for _, text in content)
    ):
        raise source.error('it must give each label a text, as in {"billing": "invoices"}.')
    return [[name.strip(), (text or "").strip()] for name, text in content]


def _line_pairs(source: Source, known: dict[str, Any]) -> list[Row]:
    lines = "\n".join(line.strip() for line in source.lines()).strip().split("\n")
    matches = [_LINE.fullmatch(line) for line in lines if line]
    rows = [[cell.strip() for cell in match.groups()] for match in matches if match]
    is_numbered = set(known) <= set(map(str, range(len(lines))))
    has_names = len(rows) == len(matches) and any(key(row[0]) in known for row in rows)
    if has_names or (len(rows) == len(matches) and not is_numbered):
        return rows[1:] if rows and _is_header(rows[0]) else rows
    if not is_numbered or not all(lines):
        odd = next((line for line in lines if line and not _LINE.fullmatch(line)), "")
        raise source.error(f"the line {shown(odd)} names no label. Write label: description.")
    if "0" not in known:
        raise source.error("its lines may count from 0 or from 1. Write label: description.")
    return [[str(number), line] for number, line in enumerate(lines)]


def _table_pairs(source: Source, rows: list[Row], known: dict[str, Any]) -> list[Row]:
    for number, row in enumerate(rows[:_HEADER_ROWS], start=1):
        if _is_header(row):
            body = rows[number:]
            text = next(at for at, cell in enumerate(row) if _DESCRIPTION.fullmatch(key(cell)))
            named = [at for at, cell in enumerate(row) if _LABEL.fullmatch(key(cell))]
            # Of an id and a name, the label is the one that the data uses.
            label = max(named, key=lambda at: sum(key(each[at]) in known for each in body))
            return [[each[label], each[text]] for each in body]
    if not rows or key(rows[0][0]) not in known or any(len(r) < 2 or any(r[2:]) for r in rows):
        raise source.error(
            f"it begins with {listed(filter(None, rows[0])) if rows else 'nothing'}. It needs two "
            "columns, with the header label and description."
        )
    return [row[:2] for row in rows]


def _is_header(row: Row) -> bool:
    cells = list(map(key, row))
    return any(map(_LABEL.fullmatch, cells)) and any(map(_DESCRIPTION.fullmatch, cells))
