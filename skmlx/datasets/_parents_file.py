"""Read a hierarchy from a file of its own."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from skmlx._data.hierarchy import Parents, as_names, read_parents
from skmlx._runtime.display import as_clause, listed, shown
from skmlx.datasets._arff_header import xml_parents
from skmlx.datasets._flags import GAPS
from skmlx.datasets._hierarchy import STEP
from skmlx.datasets._request import key
from skmlx.datasets._source import Source

Edge = tuple[Any, Any]
Row = list[str]

_PARENT = re.compile(r"parents?([ _-]?(id|name|label|tag|code|category))?")
_CHILD = re.compile(r"(child|label|tag)([ _-]?(id|name|label|tag|code|category))?")
_HEADER_ROWS = 10


def read_parents_file(source: Source, rows_of: Callable[[Source], list[Row]]) -> Parents:
    """Read JSON, MULAN's XML, a path on each line, or a table, which `rows_of` parses."""
    ending = source.inner.suffix.lower()
    if ending == ".xml":
        return xml_parents(source.path)
    if ending == ".json":
        edges = _json_edges(source)
    else:
        paths = [] if ending == ".xlsx" else _paths(source)
        edges = [(b, a) for path in paths for a, b in pairwise(path)]
        edges = edges or _table_edges(source, rows_of(source))
    try:
        return from_edges(edges)
    except ValueError as error:
        raise source.error(as_clause(error)) from None


def from_edges(edges: Iterable[Edge]) -> Parents:
    """The labels of a file are named by strings."""
    parents: Parents = {}
    for child, above in edges:
        parents.setdefault(str(child), []).extend(map(str, as_names(above)))
    return read_parents(parents)


def _json_edges(source: Source) -> Iterable[Edge]:
    content = source.read_json()
    if not isinstance(content, dict) or not all(map(_are_names, content.values())):
        raise source.error('it must give each child its parents, as in {"cat": "pet"}.')
    edges = [(child, parent) for child, above in content.items() for parent in as_names(above)]
    has_repeated_value = len({parent for _, parent in edges}) < len(edges)
    has_key_with_several = len(dict(edges)) < len(edges)
    # Keys that each list several names of their own are how a tree is written from the top down.
    if has_key_with_several and not has_repeated_value:
        raise source.error(
            'it seems to give each parent its children. Write {"cat": "pet"}, or use a table with '
            "the columns child and parent."
        )
    return content.items()


def _are_names(value: Any) -> bool:
    names = value if isinstance(value, list) else [value]
    return all(isinstance(name, str | int | None) for name in names)


def _paths(source: Source) -> list[Row]:
    """The lines as paths, if they are such and not a table whose names hold arrows."""
    lines = [line for line in map(str.strip, source.lines()) if line and line[0] != "#"]
    paths = [STEP.split(line) for line in lines]
    has_header = any(map(_PARENT.fullmatch, re.split(r'\s*[,;\t|"]\s*', key("".join(lines[:1])))))
    if has_header or 2 * sum(len(path) > 1 for path in paths) < len(paths):
        return []
    above: dict[str, Row] = {}
    for path in paths:
        for at, name in enumerate(path):
            if not name or above.setdefault(name, path[:at]) != path[:at]:
                raise source.error(
                    f"{shown(name)} does not name one node, in {shown(' > '.join(path))}. Give "
                    "each node a name of its own, or use a table with the columns child and parent."
                )
    return paths


def _table_edges(source: Source, rows: list[Row]) -> list[Edge]:
    for at, row in enumerate(rows[:_HEADER_ROWS]):
        if any(_PARENT.fullmatch(key(cell)) for cell in row) and sum(map(bool, row)) > 1:
            child, parent = _columns(source, row)
            return _edges((row[child], row[parent]) for row in rows[at + 1 :])
    if any(len(row) < 2 or any(row[2:]) for row in rows):
        raise source.error("it needs two columns, with the header child and parent.")
    edges = _edges((row[0], row[1]) for row in rows)
    # Without a header, only a tree shows which column has the children.
    if len(dict(edges)) < len(set(edges)):
        raise source.error("nothing says which column has the parents. Add a header: child,parent.")
    return edges


def _columns(source: Source, header: Row) -> tuple[int, int]:
    names = {at: key(cell) for at, cell in enumerate(header) if cell}
    parents = [at for at, name in names.items() if _PARENT.fullmatch(name)]
    children = [at for at in names if at not in parents]
    if len(children) > 1:
        children = [at for at in children if _CHILD.fullmatch(names[at])]
    if len(parents) != 1 or len(children) != 1:
        raise source.error(
            f"its columns are {listed(filter(None, header))}. Name one child and one parent."
        )
    return children[0], parents[0]


def _edges(pairs: Iterable[tuple[str, str]]) -> list[Edge]:
    """A root has a blank for its parent."""
    return [(c, p) for c, p in pairs if c and p and p.casefold() not in GAPS]
