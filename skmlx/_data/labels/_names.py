"""Turn the pieces that cells gave into the names of labels."""

import re
import unicodedata
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from skmlx._data.labels._format import NO_SEPARATOR, CellError, CellFormat
from skmlx._data.labels._joined import split
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option

_SUSPECT = re.compile(r"""[\[\](){}'"]|^\.\.\.$""")
_DEBRIS = re.compile(
    r"""^(['"]).*\1$|^"[^"]*$|^[^"]*[^"\d]"$|['"]\s*:\s*['"\[{\d]|[\[{]\s*['"]|['"]\s*[\]}]"""
    r"""|['"], ?['"]|^\.\.\.$""",
    re.DOTALL,
)
# "a) Billing" and ":)" have a lone bracket by right.
_LONE_BRACKET = re.compile(r"\w{1,2}\) .*|[:;]-?[()]")
_SHORTEST_WORD = 3


def clean_names(
    pieces: list[Any], counts: np.ndarray, cell_format: CellFormat, known: Collection[Any]
) -> list[list[Any]]:
    """Return the labels that each piece stands for. A CellError's row is a piece's position."""
    known = {name for name in known if isinstance(name, str)}
    inside_known = set("".join(known))
    marks = [mark for mark in ",;| " if known and mark not in inside_known]
    names = []
    for at, piece in enumerate(pieces):
        if not isinstance(piece, str) or piece in known:
            names.append([piece])
            continue
        piece = unicodedata.normalize("NFC", piece.strip())
        parts = [piece] if piece else []
        if not cell_format.is_classes and not cell_format.verbatim:
            parts = _split_again(parts, cell_format, marks, known)
        for part in parts:
            if not cell_format.verbatim and part not in known and _is_debris(part):
                raise CellError(
                    f"gives the label {shown(part)}, which has a stray bracket or quote or is cut "
                    f"short. Correct the cell, or pass {option('sep', NO_SEPARATOR)} if each "
                    "cell is one name as it stands.",
                    at,
                )
        names.append(parts)
    if cell_format.fold_case is False:
        return names
    spelling = _spellings(names, counts, known, is_sure=bool(cell_format.fold_case or known))
    return [[spelling.get(name, name) for name in parts] for parts in names]


def _split_again(
    parts: list[str], cell_format: CellFormat, marks: list[str], known: set[str]
) -> list[str]:
    """Split at a column's further marks, and where a test file joins known tags its own way."""
    for mark in cell_format.other_seps:
        parts = [tag for part in parts for tag in split(part, CellFormat(sep=mark, nested=True))]
    for mark in marks:
        if len(parts) == 1 and mark in parts[0]:
            tags = split(parts[0], CellFormat(sep=mark, nested=True))
            may_be_name = mark == " " or (cell_format.sep is not None and ", " in parts[0])
            if known.issuperset(tags) or not (may_be_name or known.isdisjoint(tags)):
                return tags
    return parts


def _is_debris(name: str) -> bool:
    if not _SUSPECT.search(name) or _LONE_BRACKET.fullmatch(name):
        return False
    # Any bracket may close any other, as in the interval "(0, 10]".
    is_unbalanced = sum(map(name.count, "([{")) != sum(map(name.count, ")]}"))
    return is_unbalanced or _DEBRIS.search(name) is not None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower().removesuffix(".")


def _spellings(
    names: list[list[Any]], counts: np.ndarray, known: set[str], is_sure: bool
) -> dict[str, str]:
    """Map each variant to the known spelling, or else to the commonest, and report it."""
    groups: dict[str, dict[str, float]] = {}
    for parts, count in zip(names, counts.tolist(), strict=True):
        for name in parts:
            if isinstance(name, str) and name not in known:
                group = groups.setdefault(_folded(name), {})
                group[name] = group.get(name, 0) + count
    known_as = {_folded(name): name for name in sorted(known)} if groups else {}
    spelling: dict[str, str] = {}
    for folded, group in groups.items():
        if len(group) == 1 and folded not in known_as:
            continue
        if len(folded) < _SHORTEST_WORD and not is_sure:
            first, second, *_ = group
            raise CellError(
                f"gives the label {shown(second)}, and another gives {shown(first)}. Pass "
                f"{option('match_case', True)} if they are two labels, or "
                f"{option('match_case', False)} if they are one.",
                next(at for at, parts in enumerate(names) if second in parts),
            )
        chosen = known_as.get(folded) or max(sorted(group, reverse=True), key=group.__getitem__)
        spelling |= {name: chosen for name in group if name != chosen}
    if spelling:
        warnings.warn(
            "Labels that differ only in case, width or a final period are read as one: "
            f"{listed(spelling, 5)} as {listed(spelling.values(), 5)}. "
            f"To keep them apart, pass {option('match_case', True)}.",
            stacklevel=5,
        )
    return spelling
