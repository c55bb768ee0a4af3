"""Read label columns: yes/no flags, tags in one or several columns, or classes."""

import re
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.labels import (
    CellError,
    CellFormat,
    Labels,
    LabelSpace,
    decode_pairs,
    infer_format,
    marks,
    read_cells,
)
from skmlx._data.labels import Cells as LabelCells
from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.datasets._dataset import Layout
from skmlx.datasets._flags import GAPS, Column, Flags, is_one_flag
from skmlx.datasets._request import Request, RowError, Target, no_target
from skmlx.datasets._table import as_text

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_JOINED_OR_LISTED = re.compile(r"[,;|]|^[\[{(<]")


def read_target(
    columns: list[Column],
    n_rows: int,
    request: Request,
    error: RowError,
    items: np.ndarray | None = None,
) -> Target:
    """Read the label columns. Rows that have the same number in `items` become one."""
    if not columns:
        return no_target(n_rows)
    is_explained = request.setting("cut") is not None or request.setting("minus_one")
    entries = _entries(columns) if is_explained else []
    flags = Flags(entries, request, error) if entries else _as_flags(columns, request, error)
    if flags is None:
        target = _read_tags(columns, request, error, items)
    elif items is None:
        target = flag_target(*flags.read(), [column.name for column in flags.columns])
        target = target._replace(decisions=flags.decisions, notes=flags.notes)
    else:
        repeat = int(np.argmax(np.diff(np.maximum.accumulate(items), prepend=-1) == 0))
        raise error("an earlier row has this row's id. Yes/no columns need one row an id.", repeat)
    return _with_untagged(target, columns, request, error) if items is None else target


def flag_target(on: Any, missing: Any, names: list[Any]) -> Target:
    space = LabelSpace(np.fromiter(names, dtype=object), "frame", "int32")
    return Target(replace(Labels.unnamed(on, missing), space=space), "flags")


def tag_target(labels: Labels, sep: str | None = None) -> Target:
    """Name the tags by strings, with numbered ones in the order of their numbers."""
    names = [str(name) for name in labels.space.names]
    if names and all(re.fullmatch(r"\d{1,18}", name, re.ASCII) for name in names):
        order = np.argsort([int(name) for name in names], kind="stable")
        labels, names = labels.columns(order), [names[at] for at in order]
    space = LabelSpace(np.fromiter(names, dtype=object), "tags", "int32")
    return Target(replace(labels, space=space), "tags", sep)


def _entries(columns: list[Column]) -> list[Column]:
    """Spread dicts or vectors into a column for each label."""
    if len(columns) > 1:
        return []
    [column] = columns
    decoded = LabelCells.of(column.cells)
    values = [decoded.values[at] for at in decoded.rows]
    for at, value in enumerate(values):
        if isinstance(value, str):
            values[at] = decode_pairs(value) or value
    if not all(isinstance(value, dict | list | tuple | None) for value in values):
        return []
    cells = [
        value
        if isinstance(value, dict)
        else {f"{column.name}[{at}]": entry for at, entry in enumerate(value or ())}
        for value in values
    ]
    names = dict.fromkeys(name for cell in cells for name in cell)
    return [
        Column(str(name), [as_text(cell.get(name)) or None for cell in cells], column.rows)
        for name in names
    ]


def _as_flags(columns: list[Column], request: Request, error: RowError) -> Flags | None:
    """Return the columns as flags, unless they hold tags or classes."""
    like = request.like if request.like and request.like.label_form else None
    names = [column.name for column in columns]
    if like and names == like.label_columns:
        is_flags = like.label_form == "flags" and like.cell_format is None
        return Flags(columns, request, error) if is_flags else None
    if len(columns) == 1:
        is_flags = names == like.label_names if like else is_one_flag(columns[0], request)
        return Flags(columns, request, error) if is_flags else None
    flags = Flags(columns, request, error)
    return flags if flags.are_meant() or _repeat_values(columns) else None


def _repeat_values(columns: list[Column]) -> bool:
    """Whether rows give the same value in several columns, as answers do and tags do not."""
    numbers: dict[str, int] = {}
    codes = []
    for at, column in enumerate(columns):
        own = [
            -1 - at if _is_gap(cell) else numbers.setdefault(cell or "", len(numbers))
            for cell in column.cells
        ]
        codes.append(np.array(own)[column.rows])
    repeats = (np.diff(np.sort(codes, axis=0), axis=0) == 0).any(axis=0)
    if len(numbers) <= len(columns) and np.min(codes) >= 0:  # every row would have every tag
        return True
    if all(map(_NUMBER.fullmatch, numbers)):  # ratings and scores, or else numbered tags
        return bool(repeats.mean() > 0.01) or not all(map(str.isdecimal, numbers))
    return bool(repeats.mean() > 0.1 or len(numbers) == 1)


def _is_gap(cell: str | None) -> bool:
    return cell is None or cell.casefold() in GAPS


def _read_tags(
    columns: list[Column], request: Request, error: RowError, items: np.ndarray | None
) -> Target:
    """Read each distinct cell once, and give each item the tags of all its cells."""
    n_rows, is_spread = len(columns[0].rows), len(columns) > 1 or items is not None
    cells = [cell for column in columns for cell in column.cells]
    if len(columns) > 1:
        # "N/A" fills the columns that a row does not need.
        cells = [None if _is_gap(cell) else cell for cell in cells]
    starts = np.cumsum([0] + [len(column.cells) for column in columns])
    codes = np.concatenate([column.rows + at for column, at in zip(columns, starts, strict=False)])
    like = request.like
    try:
        counts = np.bincount(codes, minlength=len(cells))
        decoded = replace(LabelCells.of(cells), repeats=counts)
        cell_format = _cell_format(decoded, counts, columns[0].name, request, is_spread)
        labels = read_cells(decoded, cell_format, like.label_names if like else ())
    except CellError as problem:
        column, row = divmod(int(np.argmax(codes == problem.row)), n_rows)
        broken = Column(columns[column].name, [cells[problem.row]], np.zeros(1, np.intp))
        if entries := _entries([broken]):
            Flags(entries, request, lambda cause, _: error(cause, row)).ask_about_numbers()
        raise error(f"in the column {shown(columns[column].name)}, {problem}", row) from None
    if is_spread:
        owners = np.tile(np.arange(n_rows) if items is None else items, len(columns))
        labels = _union(labels, owners, codes)
    else:
        labels = labels[codes]
    target = _named(labels, cell_format, columns[0].name, like)
    return target._replace(decisions={"cell_format": asdict(cell_format)})


def _cell_format(
    cells: LabelCells, counts: np.ndarray, name: str, request: Request, is_spread: bool
) -> CellFormat:
    """The training data's format, unless the caller's options differ from it."""
    like, sep = request.like, request.sep
    stored = _stored_format(like) if like else None
    if stored and sep in (None, stored.sep):
        return replace(stored, key=request.label_key or stored.key)
    texts = (cell for cell in cells.written if isinstance(cell, str))
    if sep is None and is_spread and not any(map(_JOINED_OR_LISTED.search, texts)):
        match_case = request.match_case
        return CellFormat(fold_case=None if match_case is None else not match_case)
    found = infer_format(
        cells,
        sep=sep,
        label_key=request.label_key or (stored.key if stored else None),
        match_case=request.match_case,
        header=name,
        counts=counts,
        known=like.label_names if like else (),
    )
    is_tags = is_spread or (like is not None and like.label_form in ("tags", "flags"))
    if found.is_classes and is_tags:
        return replace(found, form="tags")
    return stored if found.is_classes and stored else found


def _stored_format(like: Layout) -> CellFormat | None:
    if like.cell_format is not None:
        return CellFormat(**like.cell_format)
    if like.label_form == "classes":
        are_words = any(isinstance(name, str) for name in like.label_names)
        return CellFormat("classes" if are_words else "integers")
    return CellFormat("tags", like.sep) if like.label_form == "tags" else None


def _union(labels: Labels, owners: np.ndarray, codes: np.ndarray) -> Labels:
    shape = owners.max() + 1, len(labels)
    holds = sparse.csr_array((np.ones(len(codes), bool), (owners, codes)), shape)
    on = marks(holds @ labels.on)
    missing = None if labels.missing is None else marks(holds @ labels.missing) > on
    return replace(Labels.unnamed(on, missing), space=labels.space)


def _named(labels: Labels, cell_format: CellFormat, column: str, like: Layout | None) -> Target:
    if labels.space.is_classes:
        return Target(labels, "classes")
    if labels.space.form == "tags":
        return tag_target(labels, cell_format.sep)
    names = labels.space.names.tolist()
    if not labels.space.named:
        is_known = like is not None and len(like.label_names) == len(names)
        names = like.label_names if like and is_known else [f"{column}[{at}]" for at in names]
    return flag_target(labels.on, labels.missing, names)


def _with_untagged(
    target: Target, columns: list[Column], request: Request, error: RowError
) -> Target:
    """Rows without a filled label cell have no label, unless they may be awaiting theirs."""
    meaning, missing = untagged_meaning(request), target.labels.missing
    is_blank = np.logical_and.reduce([column.is_blank for column in columns])
    if missing is not None:
        is_blank &= np.diff(missing.indptr) == 0
    notes = list(target.notes)
    if n_blank := int(is_blank.sum()):
        if meaning is None and _may_be_unlabelled(is_blank):
            raise error(
                f"the label column {shown(columns[0].name)} is blank here, and {n_blank:,} of "
                f"{len(is_blank):,} rows have no label. Pass {option('untagged', 'off')} if none "
                f"applies to them, or {option('untagged', 'drop')} if they are not labelled yet.",
                int(np.argmax(is_blank)),
            )
        meaning = "off"
        notes.append(f"{n_blank:,} row(s) have blank labels, which is read as no label applying.")
    return target._replace(decisions={**target.decisions, "untagged": meaning}, notes=notes)


def untagged_meaning(request: Request) -> str | None:
    """To say that a blank means no is also to say so of a row of blanks."""
    return request.setting("untagged") or ("off" if request.blank == "off" else None)


def _may_be_unlabelled(is_blank: np.ndarray) -> bool:
    """Whether blank rows are most of the file, or stand together where labelling stopped."""
    n_rows = len(is_blank)
    longest_run = np.diff(np.flatnonzero(np.r_[True, ~is_blank, True])).max() - 1
    is_most = is_blank.sum() >= 20 and is_blank.mean() > 0.6
    return bool(is_most or longest_run >= max(20, 0.1 * n_rows))
