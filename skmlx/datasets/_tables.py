"""Turn a table into features and labels."""

import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets import _items
from skmlx.datasets._dataset import Dataset
from skmlx.datasets._features import read_features, vector_widths, with_vectors
from skmlx.datasets._flags import Column
from skmlx.datasets._numbers import NumberReader, is_prose
from skmlx.datasets._request import Request, Roles, Target, find_columns, key
from skmlx.datasets._table import TEXT, Table, factorize, map_columns, strings
from skmlx.datasets._table_checks import (
    check_cells,
    check_label_cells,
    check_totals,
    no_labels_error,
)
from skmlx.datasets._targets import read_target, untagged_meaning

# What pandas calls an index that it has written to a file.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")
_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def read_table(table: Table, request: Request, label_table: Table | None = None) -> Dataset:
    """Read a whole table, with its labels in `label_table` if that is given."""
    check_totals(table)
    return _dataset(table, request, NumberReader(request), label_table)


def read_chunks(blocks: Iterable[Table], request: Request, n_rows: int) -> Iterator[Dataset]:
    numbers = NumberReader(request)
    for block in blocks:
        check_totals(block)
        # The whole block, so that the size of the chunks decides nothing.
        numbers.learn(block, _written_numbers(block, request))
        for start in range(0, len(block), n_rows):
            yield _dataset(block[start : start + n_rows], request, numbers)


def _dataset(
    table: Table, request: Request, numbers: NumberReader, label_table: Table | None = None
) -> Dataset:
    table = _with_training_columns(table, request) if request.like else _without_empty(table)
    if label_table is None:
        table, target, roles = _own_labels(table, request)
    else:
        table, target, roles = _joined_labels(table, _without_empty(label_table), request)
    own_names = table.data.column_names
    ignored = {name: strings(table.data[at]).to_pandas() for name, at in roles.ignored.items()}
    features = {name: own_names[at] for name, at in roles.features.items()}
    check_cells(table, features.values())
    X = _read_features(table, features, request, numbers)
    is_json = table.decisions["format"] == "jsonl"
    decisions = table.decisions | {
        "decimal": numbers.decimal,
        "units": dict(numbers.units),
        "optional": [name for name in X if X[name].hasnans] if is_json else [],
        "empty": list(numbers.empty),
        "ignore": list(request.pick(own_names, request.ignore, "ignore")),
    }
    frame = pd.DataFrame(ignored) if ignored else None
    notes = [*_format_notes(decisions), *table.notes]
    return request.dataset(
        X, X.columns, target, roles.labels, frame, table.rows, notes, **decisions
    )


def _read_features(
    table: Table, features: dict[str, str], request: Request, numbers: NumberReader
) -> pd.DataFrame:
    names = table.data.column_names
    as_text = {names[at] for at in request.pick(names, request.text, "text").values()}
    words = {name for name, own in features.items() if own in as_text}
    if request.like is None:
        table = replace(table, data=table.data.select(list(features.values())))
        table = with_vectors(table, {name: None for name in features if name not in words})
        features = {name: name for name in table.data.column_names}
    else:
        words.update(request.like.text or [])
    if request.chunk_rows is None:
        written = (own for name, own in features.items() if name not in words)
        numbers.learn(table, [name for name in written if table.data[name].type == TEXT])
    return read_features(table, features, words, numbers)


def _written_numbers(table: Table, request: Request) -> list[str]:
    """The columns that hold, as text, what the training data has as numbers."""
    like, names = request.like, table.data.column_names
    wanted = sorted(set(like.used) - set(like.text or [])) if like else []
    found = (names[at] for at in find_columns(names, wanted).values())
    return [name for name in found if table.data[name].type == TEXT]


def _without_empty(table: Table) -> Table:
    """Drop the empty columns that trailing delimiters make, and null in place of an object."""
    names = table.data.column_names
    objects = {name.rpartition(".")[0] for name in names if table.decisions["format"] == "jsonl"}
    suspects = (name for name in names if name in objects or _UNNAMED.fullmatch(name))
    empty = [name for name in suspects if strings(table.data[name]).null_count == len(table)]
    return replace(table, data=table.data.drop_columns(empty)) if empty else table


def _with_training_columns(table: Table, request: Request) -> Table:
    """Spread the training data's vectors, and add as gaps the keys that JSON leaves out."""
    assert request.like is not None
    like, table = request.like, _without_empty(table)
    widths = vector_widths(like.features + like.label_columns)
    names = table.data.column_names
    table = with_vectors(table, {name: widths[key(name)] for name in names if key(name) in widths})
    if table.decisions["format"] != "jsonl":
        return table
    found = find_columns(table.data.column_names, like.used)
    lacking = [name for name in like.used if name not in found]
    needed = set(like.used) - set(like.optional)
    if not found or (needed and needed.isdisjoint(found)):
        return table
    if unexpected := [name for name in lacking if name in needed]:
        warnings.warn(
            f"{request.source.path} lacks the key {listed(unexpected)}, which every training row "
            "had. It is read as a gap.",
            stacklevel=2,
        )
    gaps = dict.fromkeys(lacking, pa.nulls(len(table), TEXT))
    return replace(table, data=pa.table(table.columns | gaps))


def _own_labels(table: Table, request: Request) -> tuple[Table, Target, Roles]:
    """Read labels that stand beside the features. Rows may be left out, or merged by their id."""
    names = table.data.column_names
    if (wanted := request.label_columns(names)) is None:
        raise no_labels_error(table, request)
    id = _id_column(table, request)
    apart = _no_features(table, id, request.pick(names, wanted, "labels").values())
    if _is_prodigy(table):
        apart.append(names.index("answer"))
    roles = request.roles(names, wanted, apart)
    labels = {name: names[at] for name, at in roles.labels.items()}
    table = _without_untagged(table, list(labels.values()), request)
    merges = labels and (request.id or (request.like and request.like.long))
    items = _repeated_ids(table, id, request) if id and merges else None
    target = _read_labels(table, labels, request, items)
    features = [names[at] for at in roles.features.values()]
    if items is not None:
        table = _items.first_rows(table, items, features)
    elif target.form == "classes" and request.like is None and request.id is None:
        others = [name for name in names if name not in labels.values()]
        _items.refuse_unmerged_rows(table, others, target.labels.on.indices)
    decisions = {**target.decisions, "id": id, "long": items is not None}
    return table, target._replace(decisions=decisions), roles


def _joined_labels(
    table: Table, label_table: Table, request: Request
) -> tuple[Table, Target, Roles]:
    """Read labels from a table of their own, and match them to the rows by an id."""
    wanted_id = request.setting("id") or _items.shared_column(table, label_table)
    id, label_id = (_items.id_column(each, wanted_id) for each in (table, label_table))
    names, label_names = table.data.column_names, label_table.data.column_names
    others = [name for name in label_names if name != label_id and not _UNNAMED.fullmatch(name)]
    of_labels = replace(request, source=label_table.origins[0].source)
    picked = of_labels.pick(label_names, request.label_columns(label_names) or others, "labels")
    labels = {name: label_names[at] for name, at in picked.items() if label_names[at] != label_id}
    label_table = _without_untagged(label_table, list(labels.values()), request)
    items = _repeated_ids(label_table, label_id, request)
    target = _read_labels(label_table, labels, request, items)
    labelled = _items.ids_of(label_table, label_id).unique()
    table, found = _items.join(table, _items.ids_of(table, id), target.labels, labelled, request)
    roles = request.roles(names, [], _no_features(table, id, []))
    roles = roles._replace(labels=dict.fromkeys(labels, -1))
    decisions = {**target.decisions, "id": id, "long": items is not None}
    notes = [*label_table.notes, *target.notes]
    return table, target._replace(labels=found, decisions=decisions, notes=notes), roles


def _no_features(table: Table, id: str | None, labels: Collection[int]) -> list[int]:
    """The positions of an index and of the id. An item's text may serve as its id, and stays."""
    names = table.data.column_names
    unnamed = [at for at, name in enumerate(names) if _UNNAMED.fullmatch(name)]
    if id is None:
        return unnamed
    apart = [*unnamed, names.index(id)]
    is_only_column = len({*apart, *labels}) == len(names)
    return unnamed if is_only_column or is_prose(strings(table.data[id])) else apart


def _id_column(table: Table, request: Request) -> str | None:
    """The column that the caller names must be there. The training data's need not."""
    names, name = table.data.column_names, request.setting("id")
    if name in (None, _items.NO_ID) or not (request.id or find_columns(names, [name])):
        return None
    return _items.id_column(table, name)


def _repeated_ids(table: Table, id: str, request: Request) -> np.ndarray | None:
    """Number the rows by their id, unless each has its own."""
    if request.chunk_rows is not None:
        raise ValueError(
            f"Rows with the same {shown(id)} are one item, so their labels cannot be read in "
            "pieces. Use load_file."
        )
    distinct, items = factorize(_items.ids_of(table, id))
    return items if len(distinct) < len(items) else None


def _without_untagged(table: Table, labels: list[str], request: Request) -> Table:
    if not labels or untagged_meaning(request) != "drop":
        return table
    columns = (Column.of(name, table.data[name], request.like) for name in labels)
    is_blank = np.logical_and.reduce([column.is_blank for column in columns])
    if is_blank.all() and request.chunk_rows is None:
        raise table.error(f"no row has a label, so {option('untagged', 'drop')} leaves none.", 0)
    note = f"Left out {is_blank.sum():,} row(s) that are not labelled yet."
    return table[np.flatnonzero(~is_blank)].noting(note) if is_blank.any() else table


def _read_labels(
    table: Table, labels: dict[str, str], request: Request, items: np.ndarray | None
) -> Target:
    check_cells(table, labels.values())
    cells = {name: table.data[own] for name, own in labels.items()}
    if len(labels) == 1 and _is_prodigy(table):
        cells = {name: _with_answers(table, own) for name, own in labels.items()}
    columns = list(map_columns(partial(Column.of, like=request.like), cells).values())
    check_label_cells(table, dict(zip(labels.values(), columns, strict=True)))
    if table.decisions.get("ragged") and request.sep is None:
        request = replace(request, sep=table.decisions["delimiter"])
    target = read_target(columns, len(table), request, table.error, items)
    if columns and request.like is None and not target.labels.on.nnz:
        raise request.source.error(
            f"no row has a label in {listed(labels)}, so there is nothing to learn. If some value "
            f"means yes, name it in {option('positive')}. To read rows that are not labelled "
            "yet, leave the labels out."
        )
    return target


def _is_prodigy(table: Table) -> bool:
    """Prodigy says in a column of its own whether a row's labels were accepted."""
    names = table.data.column_names
    if "answer" not in names or not {"accept", "label"} & set(names):
        return False
    return set(table.data["answer"].unique().to_pylist()) <= _PRODIGY_ANSWERS


def _with_answers(table: Table, name: str) -> Any:
    if name not in ("accept", "label"):
        return table.data[name]
    pairs = zip(
        strings(table.data[name]).to_pylist(), table.data["answer"].to_pylist(), strict=True
    )
    return pa.array([json.dumps({name: cell, "answer": answer}) for cell, answer in pairs], TEXT)


def _format_notes(decisions: dict[str, Any]) -> list[str]:
    notes = []
    if decisions.get("sheet"):
        notes.append(f"The table is on the sheet {shown(decisions['sheet'])}.")
    if decisions.get("quotes") is False:
        notes.append("Quotes are read as text.")
    if decisions.get("ragged"):
        notes.append("Cells beyond the last column are further tags.")
    if decisions["decimal"] == ",":
        notes.append("Numbers have a decimal comma.")
    if percent := [name for name, unit in decisions["units"].items() if unit == "%"]:
        notes.append(f"25% is read as 0.25 in {listed(percent)}.")
    return notes
