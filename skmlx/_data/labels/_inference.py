"""Decide how a column of label cells is written. Where there are two readings, ask."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import _objects as objects
from skmlx._data.labels._cells import Cells, vector_of
from skmlx._data.labels._format import NO_SEPARATOR, CellError, CellFormat
from skmlx._data.labels._joined import Joining, find_joining, split
from skmlx._data.labels._literals import COLLECTIONS, Unquoted, decode_pairs
from skmlx._runtime.display import shown
from skmlx._runtime.options import option

# A padded number, such as 0042, is a code.
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,17})(\.0*)?")
_ANOTHER_MARK = " If only some of these marks join tags, join the tags with another, such as ';'."
_NOT_A_NUMBER = ["nan", "NaN"]
_NULLS = [*_NOT_A_NUMBER, "None", "null", "NULL", "NA", "N/A"]
# So many cells settle the form; reading checks the rest.
_ENOUGH_CELLS = 1000


def infer_format(
    cells: Collection[Any] | Cells,
    *,
    sep: str | None = None,
    label_key: str | None = None,
    match_case: bool | None = None,
    header: str = "",
    counts: np.ndarray | None = None,
    known: Collection[Any] = (),
) -> CellFormat:
    """Decide how to read a column, or raise `CellError` with the option that settles it.

    `sep`, `label_key` and `match_case` are the user's options. The column's `header` and the
    `known` labels are hints. `counts` says in how many rows each of the cells stands.
    """
    if sep == "":
        raise ValueError(f"sep must not be empty. Pass what joins the tags, or {NO_SEPARATOR!r}.")
    cells = Cells.of(cells)
    gaps = find_gaps(cells)
    cells = cells.without(gaps)
    found = _vector_format(cells) if sep != NO_SEPARATOR else None
    if found is None and sep is None:
        found = _pair_format(cells)
    if found is None:
        if sep is None:
            joining = _joining(cells, header, counts, known)
            if joining.doubt is not None:
                raise _question(cells, joining)
            found = joining.format
        elif sep == NO_SEPARATOR:
            found = CellFormat(verbatim=True)
        else:
            found = CellFormat(sep=sep, nested=True)
        found = _with_form(found, cells, label_key)
    return replace(found, gaps=gaps, fold_case=None if match_case is None else not match_case)


def find_gaps(cells: Cells) -> str:
    """The words that stand for a blank among lists, as when pandas has turned NaN into text."""
    if not cells.holds((*COLLECTIONS, Unquoted)):
        return ""
    names = set(cells.listed or ())
    if Unquoted in cells.kinds:
        unquoted = (value for value in cells.values if isinstance(value, Unquoted))
        names.update(" ".join(unquoted).replace(",", " ").split())
    bare = {value for value in cells.values if type(value) is str} if str in cells.kinds else set()
    # Where a lone name may stand without brackets, "None" and "null" may be such names.
    words = _NULLS if bare.issubset(_NULLS) else _NOT_A_NUMBER
    gaps = [word for word in words if word not in names]
    # In a column of "<a><b>", pandas' "<NA>" is a tag.
    written = cells.written if cells.has_text else []
    bracketed = [cell for cell in written if isinstance(cell, str) and cell.startswith("<")]
    if all(cell == "<NA>" for cell in bracketed):
        gaps.append("<NA>")
    return " ".join(gaps)


def holds_tags(cells: Collection[Any] | Cells, counts: np.ndarray | None = None) -> bool:
    """Whether a column holds collections or joined tags, and not just names with several words."""
    cells = Cells.of(cells)
    if cells.holds((*COLLECTIONS, Unquoted)) or _vector_format(cells):
        return True
    joining = _joining(cells, "", counts, ())
    return joining.format.sep is not None and not joining.may_be_class


def _joining(
    cells: Cells, header: str, counts: np.ndarray | None, known: Collection[Any]
) -> Joining:
    if not cells.holds((str,)):
        return Joining(CellFormat(nested=True))
    known = {name for name in known if isinstance(name, str)}
    plain_kinds = {kind for kind in cells.kinds if issubclass(kind, str)}
    if Unquoted in plain_kinds and any(isinstance(v, Unquoted) and "," in v for v in cells.values):
        plain_kinds.remove(Unquoted)
    is_plain = [type(value) in plain_kinds for value in cells.values]
    strings = dict.fromkeys(compress(cells.values, is_plain))
    n_rows = int(np.sum(np.array(is_plain)[cells.rows] * (1 if counts is None else counts)))
    joining = find_joining(strings, n_rows, header)
    found = joining.format
    if not known or found.sep is None:
        return joining
    # The known labels settle it: a separator is none if it cuts one of them.
    if any(split(name, found) != [name] for name in known.intersection(strings)):
        return Joining(CellFormat(nested=True))
    return Joining(found)


def _question(cells: Cells, joining: Joining) -> CellError:
    sep, doubt = joining.format.sep, str(joining.doubt)
    parts = split(doubt, joining.format)
    words = set(re.findall(r"\w+", doubt))

    def likeness(at: int) -> tuple[bool, bool, bool]:
        text = str(cells.values[at])
        return text == doubt, doubt in text, words.issubset(re.findall(r"\w+", text))

    at = max(range(len(cells.values)), key=likeness)
    if len(parts) == 1:
        return cells.error(
            at,
            f"holds {shown(doubt)}, which may be several tags, but other cells join tags with "
            f"{sep!r}. Use one separator only, or pass {option('sep', sep)} if it is one tag.",
        )
    return cells.error(
        at,
        f"has two readings: {shown(doubt)} may be one name or {len(parts)} tags. Pass "
        f"{option('sep', sep)} to split it, or {option('sep', NO_SEPARATOR)} if each cell is one "
        f"class.{'' if sep == ' ' else _ANOTHER_MARK}",
    )


def _vector_format(cells: Cells) -> CellFormat | None:
    """Recognise multi-hot vectors: [0, 1, 0] is one, but [3, 17] is a pair of tags."""
    widths: Counter[int] = Counter()
    has_numbers = cannot_be_tags = False
    for value in cells.values:
        if value is None:
            continue
        if cannot_be_tags and widths.total() >= _ENOUGH_CELLS:
            break
        entries = vector_of(value)
        try:
            distinct = {entry: objects.number_of(entry) for entry in set(entries)}
        except TypeError:  # it holds lists or objects
            return None
        if any(number is None or abs(number) > 1 for number in distinct.values()):
            return None
        given = [entry for entry, number in distinct.items() if not pd.isna(number)]
        widths[len(entries)] += 1
        has_numbers |= bool(given)
        if not cannot_be_tags:
            repeats = max(map(Counter(entries).__getitem__, given), default=0) > 1
            cannot_be_tags = repeats or any(isinstance(entry, bool) for entry in given)
    if not has_numbers:
        return None
    width = max(widths, key=lambda width: (width > 0, widths[width], width))
    is_list = cells.holds(COLLECTIONS)
    if (cannot_be_tags and (is_list or width > 1)) or (len(widths) == 1 and width > 1):
        return CellFormat("positions", width=width)
    return None


def _pair_format(cells: Cells) -> CellFormat | None:
    """Recognise dicts without their braces, such as ``a:1,b:0``."""
    strings = [value for value in cells.values[:_ENOUGH_CELLS] if isinstance(value, str)]
    if not re.search("[:=]", "".join(strings)):
        return None
    dicts = list(filter(None, map(decode_pairs, strings)))
    if 2 * len(dicts) <= len(strings) or all(len(each) == 1 for each in dicts):
        return None
    every = [value for value in cells.with_pairs().values if isinstance(value, Mapping)]
    return CellFormat("keys", pairs=True, absent=_meaning_of_absent(every))


def _with_form(found: CellFormat, cells: Cells, key: str | None) -> CellFormat:
    """Add what the cells are, and for objects the field that holds the labels."""
    if "reject" in cells.answers:
        found = replace(found, absent="unknown")
    if cells.are_lists_of_names and cells.values:
        return found
    has_collections = cells.holds(COLLECTIONS)
    candidates = enumerate(cells.values if has_collections else [])
    if holders := [at for at, value in candidates if objects.holds_object(value)]:
        try:
            return _with_objects(found, [cells.values[at] for at in holders], key)
        except CellError as error:
            raise cells.error(holders[0], error) from None
    has_one_name = (value is not None and not isinstance(value, Unquoted) for value in cells.values)
    if found.sep or has_collections or any(cells.answers) or not all(has_one_name):
        return found
    is_numbered = all(_INTEGER.fullmatch(str(value)) for value in cells.values)
    return replace(found, form="integers" if is_numbered else "classes")


def _with_objects(found: CellFormat, values: list[Any], key: str | None) -> CellFormat:
    every = [each for value in values for each in objects.objects_in(value)]
    if any(map(objects.is_annotation, every)):
        return replace(found, form="annotations", key=objects.find_question(every, key))
    are_dicts = all(isinstance(value, Mapping) for value in values)
    if key is not None or not (are_dicts and all(map(objects.is_flag_dict, every))):
        key = key or objects.find_key(every)
        every = [each[key] for each in every if each.get(key) is not None]
        are_dicts = are_dicts and bool(every) and all(isinstance(each, Mapping) for each in every)
        if not (are_dicts and all(map(objects.is_flag_dict, every))):
            return replace(found, key=key)
    return replace(found, form="keys", key=key, absent=_meaning_of_absent(every))


def _meaning_of_absent(dicts: list[Mapping[Any, Any]]) -> str:
    """Dicts that never say "off" do so by leaving a key out."""
    says_off = any(objects.number_of(flag) == 0 for each in dicts for flag in each.values())
    return "unknown" if says_off else "off"
