"""The one parser of label cells: `infer_format` decides once, and `read_cells` never guesses."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels import _objects as objects
from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._format import CellError, CellFormat
from skmlx._data.labels._joined import split, split_all
from skmlx._data.labels._literals import COLLECTIONS, SEQUENCES, Unquoted, decode, decode_pairs
from skmlx._data.labels._names import clean_names
from skmlx._data.labels._objects import NOT_ANNOTATED, Annotation
from skmlx._data.labels._space import LabelSpace
from skmlx._data.labels._tags import read_tags
from skmlx._runtime.display import shown
from skmlx._runtime.memory import check_memory
from skmlx._runtime.options import option

_WHOLE = re.compile(r"[-+]?\d{1,18}(\.0*)?")
_MARK = re.compile("[,;|]")
_ZEROS = frozenset([0, "0", "0.", "0.0"])
_FLAT = {list, tuple, set}
_COMMAS = CellFormat(sep=",", nested=True)


@dataclass(frozen=True, eq=False)
class Cells:
    """A column in which each distinct string is decoded once. Blank cells are None.

    `rows` gives each row's position in `values`, and `answers` Prodigy's answer to each value.
    `has_text` says whether any cell was written as a string. Where a reader has merged equal rows,
    `repeats` says how many each stands for.
    """

    written: list[Any]
    values: list[Any]
    answers: list[str | None]
    rows: np.ndarray
    has_text: bool
    repeats: np.ndarray | None = None

    @classmethod
    def of(cls, cells: "Collection[Any] | Cells") -> "Cells":
        if isinstance(cells, Cells):
            return cells
        rows, written = _distinct(cells)
        answers: list[str | None] = [None] * len(written)
        kinds = set(map(type, written))
        if kinds <= _FLAT:
            return cls(written, written, answers, rows, has_text=False)
        values = list(map(_value_of, written))
        for at, value in enumerate(values):
            if isinstance(value, dict):
                value, answers[at] = objects.split_answer(value)
                values[at] = _value_of(value)
        return cls(written, values, answers, rows, any(issubclass(kind, str) for kind in kinds))

    @cached_property
    def kinds(self) -> set[type]:
        return set(map(type, self.values))

    def holds(self, kinds: tuple[type, ...]) -> bool:
        return any(issubclass(kind, kinds) for kind in self.kinds)

    @cached_property
    def listed(self) -> set[Any] | None:
        """The items of the flat collections, or None if some hold lists or objects."""
        collections = self.values
        if not self.kinds <= _FLAT:
            collections = [value for value in collections if type(value) in _FLAT]
        try:
            return set(chain.from_iterable(collections))
        except TypeError:
            return None

    @property
    def are_lists_of_names(self) -> bool:
        """Whether the values are flat collections of strings, which need no closer look."""
        if not self.kinds <= _FLAT or self.listed is None:
            return False
        return all(isinstance(name, str) and name[:1] not in ("[", "{") for name in self.listed)

    def without(self, gaps: str) -> "Cells":
        """Make blank the cells that are one of the words in `gaps`."""
        words = gaps.split()
        if not words or not self.has_text:
            return self
        is_gap = [isinstance(cell, str) and cell.strip() in words for cell in self.written]
        values = [None if gap else value for gap, value in zip(is_gap, self.values, strict=True)]
        return replace(self, values=values) if any(is_gap) else self

    def with_pairs(self) -> "Cells":
        """Turn the strings, which are like ``a:1,b:0``, into dicts."""
        values = list(self.values)
        for at, value in enumerate(values):
            if isinstance(value, str):
                values[at] = pairs = decode_pairs(value)
                if pairs is None or not all(map(_is_flag_or_share, pairs.values())):
                    marks = _MARK.findall(value) or _MARK.findall(str(self.written)) or [" "]
                    raise self.error(
                        at,
                        "is among cells of the form 'label:1,label:0', but does not give each "
                        f"label a 0 or a 1. Correct it, or pass {option('sep', marks[0])} if "
                        "parts such as 'label:1' are names of tags.",
                    )
        return replace(self, values=values)

    def error(self, at: int, cause: object) -> CellError:
        """The error for a value, given the rest of a sentence about its cell."""
        row = int(np.argmax(self.rows == at))
        return CellError(f"the cell {shown(self.written[at])} {cause}", row)


def _value_of(cell: Any) -> Any:
    """Decode a cell; None if it is blank."""
    if isinstance(cell, str):
        value = decode(cell)
        return None if value == "" else value
    return cell if isinstance(cell, COLLECTIONS) or pd.notna(cell) else None


def _is_flag_or_share(text: str) -> bool:
    return abs(objects.number_of(text) or 0) <= 1


def _distinct(cells: Collection[Any]) -> tuple[np.ndarray, list[Any]]:
    """Return each cell's position among the distinct ones, and those."""
    keys: Iterable[Any]
    if set(map(type, cells)) == {list}:
        keys = map(tuple, cells)  # the usual column, without a step in Python for each row
    else:
        keys = (tuple(cell) if isinstance(cell, list) else cell for cell in cells)
    position: dict[Any, int] = defaultdict(count().__next__)
    try:
        rows = np.fromiter(map(position.__getitem__, keys), np.intp, len(cells))
    except TypeError:  # dicts, sets and arrays cannot be hashed
        return np.arange(len(cells)), list(cells)
    return rows, list(position)


def vector_of(value: Any) -> Any:
    """Return the entries of what may be a multi-hot vector."""
    if isinstance(value, str):
        if _MARK.search(value):
            return list(map(str.strip, _MARK.split(value))) if " " in value else _MARK.split(value)
        return value.split()
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value if isinstance(value, SEQUENCES) else [value]


def read_cells(
    cells: Collection[Any] | Cells, cell_format: CellFormat, known: Collection[Any] = ()
) -> Labels:
    """Read a column, or any part of it. `known` are the labels of the training data."""
    cells = Cells.of(cells).without(cell_format.gaps)
    if cell_format.pairs:
        cells = cells.with_pairs()
    # The two commonest kinds of column are read at once, which is several times as fast.
    are_tags = cell_format.form == "tags" and not any(cells.answers)
    if are_tags and cells.are_lists_of_names:
        labels = _named(cells.values, cells, cell_format, known)
    elif are_tags and cells.kinds <= {str, type(None)}:
        tags = split_all([value or "" for value in cells.values], cell_format)
        labels = _named(tags, cells, cell_format, known)
    else:
        labels = _as_labels(_read_each(cells, cell_format), cells, cell_format, known)
    return labels[cells.rows]


def _read_each(cells: Cells, cell_format: CellFormat) -> list[Annotation]:
    read = _READERS[cell_format.form]
    annotations, is_classes = [], cell_format.is_classes
    for at, (value, answer) in enumerate(zip(cells.values, cells.answers, strict=True)):
        try:
            if is_classes and isinstance(value, COLLECTIONS):
                value = cells.written[at]
            annotation = NOT_ANNOTATED if answer == "ignore" else read(value, cell_format)
        except CellError as error:
            raise cells.error(at, error) from None
        if answer == "reject":
            annotation = Annotation(off=annotation.on, is_complete=False)
        elif answer and cell_format.absent == "unknown":
            annotation = annotation._replace(is_complete=False)
        annotations.append(annotation)
    return annotations


def _read_tags(value: Any, cell_format: CellFormat) -> Annotation:
    if isinstance(value, str):
        is_list = isinstance(value, Unquoted) and "," in value
        return Annotation(split(value, _COMMAS if is_list else cell_format))
    if isinstance(value, COLLECTIONS):
        return Annotation(objects.names_in(value, cell_format.key))
    return Annotation(() if value is None else [value])


def _read_class(value: Any, cell_format: CellFormat) -> Annotation:
    if value is None:
        raise CellError("is empty, but the column holds one class in every row.")
    if cell_format.form == "classes":
        return Annotation([str(value)])
    if not _WHOLE.fullmatch(str(value)):
        raise CellError("is no whole number, as the classes of the training data are.")
    return Annotation([int(str(value).partition(".")[0])])


def _read_positions(value: Any, cell_format: CellFormat) -> Annotation:
    if value is None:
        return NOT_ANNOTATED
    entries = vector_of(value)
    if len(entries) != cell_format.width:
        raise CellError(
            f"has {len(entries)} entries, but the other vectors of 0 and 1 have "
            f"{cell_format.width}. Give every row one entry for each label."
        )
    # Most entries are zeros, which need no closer look.
    try:
        others = [at for at, entry in enumerate(entries) if entry not in _ZEROS]
    except TypeError:
        raise CellError("holds lists or objects, but the other cells are vectors of 0/1.") from None
    return objects.read_flags(others, [entries[at] for at in others], True)


def _read_keys(value: Any, cell_format: CellFormat) -> Annotation:
    if cell_format.key is not None and isinstance(value, Mapping):
        value = value.get(cell_format.key)
    if value is None:
        return NOT_ANNOTATED
    if not isinstance(value, Mapping):
        return _read_tags(value, cell_format)
    if cell_format.absent == "off":
        # Parquet gives every row every key, with null for those that it lacked.
        value = {name: flag for name, flag in value.items() if flag is not None}
    return objects.read_flags(value, value.values(), cell_format.absent == "off")


def _read_annotations(value: Any, cell_format: CellFormat) -> Annotation:
    if isinstance(value, str):
        raise CellError("is no list of annotations, as the others are. It may be cut short.")
    return objects.read_annotations(value, cell_format.key)


_READERS: dict[str, Callable[[Any, CellFormat], Annotation]] = {
    "tags": _read_tags,
    "classes": _read_class,
    "integers": _read_class,
    "positions": _read_positions,
    "keys": _read_keys,
    "annotations": _read_annotations,
}


def _named(
    parts: list[Any], cells: Cells, cell_format: CellFormat, known: Collection[Any]
) -> Labels:
    """Give clean names to what the values hold. `parts` may run through them several times."""
    pieces = read_tags(parts)
    if cell_format.width is not None:
        space = LabelSpace(np.arange(cell_format.width), "matrix")
        return Labels(space, pieces.align(replace(space, form="tags"))[0].on)
    written = pieces.space.names.tolist()
    n_rows = np.resize(np.bincount(cells.rows, cells.repeats, len(cells.values)), len(parts))
    try:
        names = clean_names(written, pieces.counts(n_rows)[0], cell_format, known)
    except CellError as error:
        part = pieces.on[:, [error.row]].nonzero()[0][0]
        raise cells.error(part % len(cells.values), error) from None
    space, on = pieces.space, pieces.on
    if names != [[name] for name in written]:
        renamed = read_tags(names)
        space, on = renamed.space, marks(on @ renamed.on)
    if cell_format.is_classes:
        space = replace(space, form="classes")
    elif cell_format.form == "keys":
        space = replace(space, form="frame")
    return Labels(space, on)


def _as_labels(
    annotations: list[Annotation], cells: Cells, cell_format: CellFormat, known: Collection[Any]
) -> Labels:
    """Stack what is on, off and unknown, so that all three get the same clean names."""
    parts = [each.on for each in annotations]
    if not any(each.off or each.unknown or not each.is_complete for each in annotations):
        return _named(parts, cells, cell_format, known)
    parts += [each.off for each in annotations] + [each.unknown for each in annotations]
    stacked, n = _named(parts, cells, cell_format, known), len(annotations)
    on, off, unknown = stacked.on[:n], stacked.on[n : 2 * n], stacked.on[2 * n :]
    incomplete = np.flatnonzero([not each.is_complete for each in annotations])
    n_labels = stacked.shape[1]
    check_memory(
        10 * len(incomplete) * n_labels,
        f"Marking {n_labels:,} labels as not annotated in {len(incomplete):,} rows",
        "Leave out the rows that are not annotated.",
    )
    rows = sparse.eye_array(n, dtype=bool, format="csc")[:, incomplete]
    unmentioned = rows @ sparse.csr_array(np.ones((len(incomplete), n_labels), bool))
    return Labels(stacked.space, on, marks((unknown + unmentioned) > (on + off)))
