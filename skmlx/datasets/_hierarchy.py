"""Give a file's labels their hierarchy: a declared one, or that of paths like "Money > Billing"."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skmlx._data.hierarchy import (
    Hierarchy,
    Parents,
    cells_at,
    nodes_of,
    read_parents,
    with_nodes,
)
from skmlx._data.labels import ARROW, NO_SEPARATOR, Labels, LabelSpace
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option

STEP = re.compile(rf" *{ARROW} *")
ROOT = "root"
# "Age > 65" is a comparison.
_AMOUNT = re.compile(r"=|[-+$\u00a3\u20ac.]?\d")
# Each prefix of a path is a label, so the size of the names grows with the square of this.
_MOST_STEPS = 50


class Arranged(NamedTuple):
    labels: Labels
    parents: Parents
    notes: list[str]


def find_path_sep(names: list[Any]) -> str | None:
    """The commonest spelling of an arrow, if it leads from a name that several labels share."""
    paths = [path for name in names if all(path := STEP.split(str(name)))]
    n_under = Counter(path[0] for path in paths)
    is_plain = (len(p) > 1 and n_under[p[0]] > 1 and not _AMOUNT.match(p[1]) for p in paths)
    if not any(is_plain):
        return None
    spellings = Counter(arrow for name in names for arrow in STEP.findall(str(name)))
    return spellings.most_common(1)[0][0]


def split_paths(labels: Labels, sep: str) -> Arranged:
    """Name each label by its whole path, and make each prefix of the path its ancestor."""
    is_arrow = STEP.fullmatch(sep)
    pattern = STEP if is_arrow else re.compile(rf" *{re.escape(sep.strip() or sep)} *")
    written = list(map(str, labels.space.names))
    paths = [pattern.split(name) for name in written]
    if max(map(len, paths), default=0) > _MOST_STEPS:
        raise ValueError(
            f"The label {shown(max(written, key=len))} is a path of over {_MOST_STEPS} steps. If "
            f"labels are no paths, pass {option('path_sep', NO_SEPARATOR)}."
        )
    roots = {path[0] for path in paths if len(path) > 1 and not _AMOUNT.match(path[1])}
    names: list[str] = []
    parents: Parents = {}
    for name, path in zip(written, paths, strict=True):
        is_path = all(path[1:]) and (not is_arrow or path[0] in roots)
        nodes = [sep.join(path[:depth]) for depth in range(1, len(path) + 1)]
        nodes = [node for node in nodes if node]
        names.append(nodes[-1] if is_path and nodes else name)
        parents |= {child: [parent] for parent, child in pairwise(nodes if is_path else [])}
    note = (
        f"Labels such as {shown(next(iter(parents), ''))} are paths in a hierarchy. To read them "
        f"as plain names, pass {option('path_sep', NO_SEPARATOR)}."
    )
    return Arranged(_renamed(labels, names), parents, [note] if parents else [])


def with_ancestors(labels: Labels, parents: Parents) -> Arranged:
    """Add the ancestors of the labels, as columns and in each row, and drop all other nodes."""
    labels = _renamed(labels, list(map(str, labels.space.names)))
    names, parents = labels.space.names.tolist(), read_parents(parents)
    kept, pending = dict.fromkeys(names), list(names)
    while pending:
        above = parents.get(pending.pop(), [])
        # A label for the top of the hierarchy would be on in every row, and only raise the scores.
        new = [parent for parent in above if parent not in kept and parent.casefold() != ROOT]
        kept |= dict.fromkeys(new)
        pending += new
    wider = with_nodes(labels, list(kept))
    own = read_parents({c: [p for p in parents.get(c, []) if p in kept] for c in kept})
    hierarchy = Hierarchy.of(own, wider.space.names)
    completed = hierarchy.completed(hierarchy.with_unknown_parents(wider, len(names)))
    notes = []
    if n_rows := np.count_nonzero(np.diff(completed.on.indptr) > np.diff(labels.on.indptr)):
        gained = completed.space.names[completed.counts()[0] > wider.counts()[0]]
        notes.append(f"Added ancestors to {n_rows:,} row(s) that lacked them: {listed(gained, 5)}.")
    if unused := [
        node for node in nodes_of(parents) if node not in kept and node.casefold() != ROOT
    ]:
        notes.append(f"The hierarchy also names {listed(unused, 5)}, which are no labels here.")
    return Arranged(completed, own, notes)


def check_fit(parents: Parents, labels: Labels) -> None:
    """Refuse a hierarchy that is plainly for other labels, or upside down."""
    names = np.fromiter(map(str, labels.space.names), dtype=object)
    known = set(names)
    if known.isdisjoint(parents):
        raise ValueError(
            f"{option('parents')} gives a parent to {listed(parents, 5) or 'no label'}, but the "
            f"labels are {listed(names, 5)}. Name each child first, then its parent."
        )
    among = {child: [p for p in parents[child] if p in known] for child in known & set(parents)}
    hierarchy = Hierarchy.of(among, names)
    children, above = hierarchy.parents.nonzero()
    child_on, parent_on = labels.on[:, children], labels.on[:, above]
    if (child_on > parent_on).nnz and parent_on.nnz and not (parent_on > child_on).nnz:
        edge = (child_on > parent_on).indices[0]
        raise ValueError(
            f"{option('parents')} puts {shown(names[children[edge]])} under "
            f"{shown(names[above[edge]])}, but in the rows every parent implies its children. "
            "Name each child first, then its parent."
        )


def _renamed(labels: Labels, names: list[str]) -> Labels:
    """Columns that get the same name become one, and classes become tags."""
    if not labels.space.is_classes and names == labels.space.names.tolist():
        return labels
    position = {name: at for at, name in enumerate(dict.fromkeys(names))}
    shape = len(names), len(position)
    move = cells_at(range(len(names)), [position[name] for name in names], shape)
    on = labels.on @ move
    missing = None if labels.missing is None else labels.missing @ move > on
    form: Any = "tags" if labels.space.is_classes else labels.space.form
    space = LabelSpace(np.fromiter(position, dtype=object), form, "int32")
    return replace(Labels.unnamed(on, missing), space=space)
