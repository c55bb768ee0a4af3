"""What the caller asks of a file: which columns play which part, and the form of the result."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from os import PathLike
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import densify
from skmlx._data.hierarchy import Parents, merged
from skmlx._data.labels import NO_SEPARATOR, Labels, LabelSpace
from skmlx._runtime.checks import check_option, check_real
from skmlx._runtime.display import listed, shown
from skmlx._runtime.options import option
from skmlx.datasets._dataset import Dataset, Layout, layout_of, plain_target
from skmlx.datasets._hierarchy import (
    Arranged,
    check_fit,
    find_path_sep,
    split_paths,
    with_ancestors,
)
from skmlx.datasets._source import UTF8, Source

Columns: TypeAlias = str | int | PathLike | Iterable[str | int] | None
# Makes the error for a cause in a row, which is given by its position.
RowError: TypeAlias = Callable[[str, int], Exception]


class Roles(NamedTuple):
    """Positions of columns in the file, by the name that they go by in the result."""

    labels: dict[str, int]
    features: dict[str, int]
    ignored: dict[str, int]


class Target(NamedTuple):
    """Labels, and how they were written. `decisions` are fields of the `Layout`."""

    labels: Labels
    form: str | None = None
    sep: str | None = None
    decisions: Mapping[str, Any] = {}
    notes: Sequence[str] = ()
    parents: dict[str, list[str]] | None = None


@dataclass(frozen=True)
class Request:
    """The arguments of `load_file`; `chunk_rows` is None to read the file in one piece."""

    source: Source
    labels: Columns = None
    ignore: Columns = None
    like: Layout | None = None
    sep: str | None = None
    text: Columns = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    quotes: bool | None = None
    blank: str | None = None
    minus_one: str | None = None
    untagged: str | None = None
    cut: float | None = None
    positive: list[str] | None = None
    label_key: str | None = None
    match_case: bool | None = None
    id: str | None = None
    labels_file: str | PathLike | None = None
    parents: Parents | None = None
    path_sep: str | None = None
    chunk_rows: int | None = None
    takes_options: bool = True  # False for a side file, such as one of parents

    def __post_init__(self) -> None:
        check_option("decimal", self.decimal, [None, ".", ","])
        check_option("blank", self.blank, [None, "off", "unknown"])
        check_option("minus_one", self.minus_one, [None, "off", "unknown"])
        check_option("untagged", self.untagged, [None, "off", "drop"])
        if self.cut is not None:
            check_real("cut", self.cut)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(
                f"{option('delimiter')} must be one character, and no quote or line end, "
                f"not {self.delimiter!r}."
            )

    def setting(self, name: str) -> Any:
        """The value of an option: the caller's, or else the one that the training data had."""
        given = getattr(self, name)
        return getattr(self.like, name, None) if given is None else given

    def batches(self, parts: Iterable[Any]) -> Iterator[list[Any]]:
        """Group the parsed blocks of a file into those that make one Dataset each."""
        if self.chunk_rows is not None:
            yield from ([part] for part in parts)
        elif everything := list(parts):
            yield everything

    def label_columns(self, names: list[str]) -> Columns:
        """The label columns that the caller or the training data names, if either does."""
        if self.labels is not None or self.like is None:
            return self.labels
        # Tags that were joined in the training file may have a column each in this one.
        for columns in self.like.label_columns, list(map(str, self.like.label_names)):
            if columns and len(find_columns(names, columns)) == len(columns):
                return columns
        return self.like.label_columns or None

    def roles(self, names: list[str], labels: Columns, unnamed: Sequence[int] = ()) -> Roles:
        """Give each column its part. `unnamed` ones, such as a frame's index, are no features."""
        ignored = self.pick(names, self.ignore, "ignore")
        chosen = self.pick(names, labels, "labels")
        if set(chosen.values()) - set(ignored.values()):
            chosen = {name: at for name, at in chosen.items() if at not in ignored.values()}
        taken = {*chosen.values(), *ignored.values()}
        rest = {name: at for at, name in enumerate(names) if at not in taken}
        if self.like is None:
            features = {name: at for name, at in rest.items() if at not in unnamed}
        else:
            found = find_columns(names, self.like.used)
            if lacking := [name for name in self.like.used if name not in found]:
                raise self.source.error(
                    f"it lacks the training data's feature column {listed(lacking)}. "
                    f"Its columns are {listed(names)}."
                )
            features = found
            taken |= set(find_columns(names, self.like.label_columns).values())
        if not features:
            raise self.source.error(
                f"no column is left as a feature. Check {option('labels')} and {option('ignore')}."
            )
        taken |= set(features.values())
        ignored |= {name: at for name, at in rest.items() if at not in taken}
        return Roles(chosen, features, ignored)

    def pick(self, names: list[str], wanted: Columns, setting: str) -> dict[str, int]:
        """Resolve names, globs, comma-joined lists of them, or a count from either end."""
        items = _items(wanted)
        found = find_columns(names, items)
        name_at: dict[int, str] = {}
        for item in items:
            if item in found:
                name_at[found[item]] = item.strip()
            elif positions := self._numbered(names, item, wanted, setting):
                name_at |= {at: names[at] for at in positions}
            elif f"{item}[0]" in names:
                name_at |= {at: n for at, n in enumerate(names) if n.startswith(f"{item}[")}
            elif "," in item:
                parts = self.pick(names, [part for part in item.split(",") if part], setting)
                name_at |= {at: name for name, at in parts.items()}
            elif matches := [at for at, n in enumerate(names) if fnmatchcase(key(n), key(item))]:
                name_at |= {at: names[at] for at in matches}
            else:
                raise self.source.error(
                    f"{option(setting)} names {shown(item)}, but no column matches. "
                    f"The columns are {listed(names, 30)}."
                )
        return {name: at for at, name in name_at.items()}

    def _numbered(self, names: list[str], item: str, wanted: Columns, setting: str) -> list[int]:
        """A number in a list is a position. Alone, it counts columns from either end."""
        if not re.fullmatch(r"-?\d+", item):
            return []
        number, every = int(item), list(range(len(names)))
        if not isinstance(wanted, str | int):
            return [every[number]] if -len(names) <= number < len(names) else []
        if abs(number) > len(names):
            raise self.source.error(
                f"{option(setting)} asks for {abs(number):,} columns, but it has {len(names):,}."
            )
        return every[number:] if number < 0 else every[:number]

    def expected_names(self) -> list[str]:
        """Names and globs that the header should hold, by which it can be told from a title."""
        items = _items(self.labels) + _items(self.ignore) + _items(self.id)
        items += [part for item in items for part in item.split(",")]
        items += self.like.label_columns[:20] + self.like.features[:20] if self.like else []
        return [key(item) for item in items[:100] if re.search(r"[^\W\d]", item)]

    def names_column(self) -> Callable[[str], bool]:
        """Return a test of whether an object's name is asked for, so that it stays one column."""
        items = _items(self.labels) + _items(self.ignore)
        items += self.like.label_columns + self.like.ignore if self.like else []
        wanted = {key(part) for item in items for part in [item, *item.split(",")]}
        return lru_cache(lambda name: key(name) in wanted)

    def dataset(
        self,
        X: Any,
        features: Iterable[str],
        target: Target,
        label_columns: Iterable[str] = (),
        ignored: pd.DataFrame | None = None,
        rows: Iterable[int] | None = None,
        notes: Iterable[str] = (),
        **decisions: Any,
    ) -> Dataset:
        """Put a file's parts together, in the form of the training data if there is any.

        `decisions` are fields of the `Layout`.
        """
        if target.form:
            target = self._with_hierarchy(target)
        features, labels, unseen = list(features), target.labels, None
        if self.like is not None:
            if len(features) < len(self.like.features):  # the unused ones are not read
                X = _as_container(X, features, "frame").reindex(columns=self.like.features)
                features = self.like.features
            X = _as_container(X, features, self.like.container)
            if target.form and self.like.label_names and not labels.space.is_classes:
                labels, unseen = self._align(labels, self.like.label_names)
        Y, names = plain_target(labels), labels.space.names.tolist()
        dataset = Dataset(X, Y, features, names, self.source.inner.stem, ignored, unseen=unseen)
        dataset.parents = target.parents
        dataset.layout = replace(
            layout_of(dataset),
            label_columns=list(label_columns),
            label_form=target.form,
            sep=target.sep,
            encoding=None if self.source.encoding == UTF8 else self.source.encoding,
            **{"positive": self.setting("positive"), **target.decisions, **decisions},
        )
        dataset.rows = None if rows is None else np.asarray(rows)
        dataset.notes = [*notes, *target.notes]
        return dataset

    def _with_hierarchy(self, target: Target) -> Target:
        """Labels are paths only if nothing declares a hierarchy, or if they were in training."""
        known = self.like.parents if self.like else None
        sep, is_new = self.setting("path_sep"), not (self.like and self.like.label_names)
        if sep is None and is_new and not (target.parents or self.parents):
            sep = find_path_sep(target.labels.space.names.tolist())
        labels, paths, notes = Arranged(target.labels, {}, [])
        if sep not in (None, NO_SEPARATOR):
            labels, paths, notes = split_paths(labels, sep)
        if self.parents is not None and is_new:
            check_fit(self.parents, labels)
        if not (parents := merged(known, target.parents, paths, self.parents)):
            return target
        labels, own, more = with_ancestors(labels, parents)
        return target._replace(
            labels=labels,
            form="tags" if target.form == "classes" else target.form,
            decisions={**target.decisions, "path_sep": sep},
            notes=[*target.notes, *notes, *more] if is_new else target.notes,
            parents=merged(known, own) or None,
        )

    def _align(self, labels: Labels, names: list[Any]) -> tuple[Labels, Labels | None]:
        own = labels.space.names.tolist()
        if labels.space.form == "frame":
            # Headers match whatever their case; tags are data, and must match exactly.
            spelling = {at: name for name, at in find_columns(own, list(map(str, names))).items()}
            own = [spelling.get(at, name) for at, name in enumerate(own)]
        by_text = {str(name): name for name in names}
        own = np.fromiter((by_text.get(name, name) for name in own), dtype=object)
        labels = replace(labels, space=LabelSpace(own, "frame"))
        known, unseen = labels.align(LabelSpace(np.fromiter(names, dtype=object), "frame", "int32"))
        if not unseen.on.nnz:
            return known, None
        warnings.warn(
            f"{self.source.path} has {unseen.shape[1]:,} label(s) that the training data lacks: "
            f"{listed(unseen.space.names, 5)}. Y leaves them out; Dataset.labels keeps them, "
            "so that metrics count them as misses.",
            stacklevel=5,
        )
        return known, unseen


def no_target(n_rows: int) -> Target:
    return Target(Labels.unnamed(np.zeros((n_rows, 0), bool)))


def key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_columns(wanted: Columns) -> Columns:
    """Return any collection of columns as a list."""
    return wanted if wanted is None or isinstance(wanted, str | int | PathLike) else list(wanted)


def _items(wanted: Any) -> list[str]:
    if wanted is None:
        return []
    return list(map(str, [wanted] if isinstance(wanted, str | int | PathLike) else wanted))


def find_columns(names: list[str], wanted: list[str]) -> dict[str, int]:
    """Positions of the wanted names that are there, spelled exactly or else loosely."""
    exact = {name: at for at, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return {name: exact[name] for name in wanted}
    claimed = set(wanted)
    loose = {key(name): at for name, at in exact.items() if name not in claimed}
    found = {name: exact.get(name, loose.get(key(name))) for name in wanted}
    return {name: at for name, at in found.items() if at is not None}


def _as_container(X: Any, names: list[str], container: str) -> Any:
    if isinstance(X, pd.DataFrame):
        if container == "frame":
            return X
        X = X.to_numpy(np.float64)
    if container == "sparse":
        return sparse.csr_matrix(X)
    if sparse.issparse(X):
        X = densify(X, "the dense form of the training data")
    return pd.DataFrame(X, columns=names, copy=False) if container == "frame" else X
