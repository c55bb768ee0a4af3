"""A saved model, and a file read to suit it."""

import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skmlx import persistence
from skmlx.cli._reading import ignored_column, load_data, reading_options, with_ignored
from skmlx.datasets import Dataset, Layout, iter_file, load_file
from skmlx.decision import Decider
from skmlx.preprocessing import ColumnRole, FeatureEncoder

_ID = re.compile(r"(.*[ _-])?id", re.IGNORECASE)


class SavedModel:
    """`layout` says how the training file was read. A model saved from Python may have none."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self.model = persistence.load(args.model, trusted=args.trust)
        roles = _column_roles(self.model)
        self.layout = _layout(self.model, args, roles)
        self._identifiers = [role.name for role in roles if role.role == "identifier"]
        used = self.layout.used if self.layout else []
        self._id = args.id or next((name for name in used if name.lower() == "id"), None)
        self._options = reading_options(args)
        if not args.labels_file:
            # Here the id only names the rows of the output. It may repeat, and merges nothing.
            self._options.pop("id", None)
        if self._id != "none":
            # Ignoring a feature keeps it a feature, and also gives it as written: "007", not 7.
            self._options["ignore"] = with_ignored(args, self._id)
        seps = args.sep, self.layout and self.layout.sep
        self.sep = next((sep for sep in seps if sep and sep not in ("none", "\t", r"\t")), ",")

    def labelled(self) -> Dataset:
        return load_data(self._args.file, like=self.layout, **self._options)

    def all_rows(self) -> Dataset:
        return load_file(self._args.file, like=self.layout, **self._options_without_labels())

    def chunks(self, n_rows: int) -> Iterator[Dataset]:
        if self.layout is None:
            return iter([self.all_rows()])
        options = self._options_without_labels()
        return iter_file(self._args.file, self.layout, chunk_rows=n_rows, **options)

    def _options_without_labels(self) -> dict[str, Any]:
        options: dict[str, Any] = {"labels": [], **self._options}
        if self.layout is not None:
            # Labels are not needed, so no row is left out or refused for their sake.
            options |= {"labels": [], "labels_file": None}
        return options

    def features(self, data: Dataset) -> Any:
        """A model that knows no column names was fitted on an array or on a list of texts."""
        if self.layout or not isinstance(data.X, pd.DataFrame):
            return data.X
        one_text = data.X.shape[1] == 1 and data.X.dtypes.iloc[0].kind not in "biuf"
        return data.X.iloc[:, 0].fillna("").tolist() if one_text else data.X.to_numpy()

    def ids(self, data: Dataset, first_row: int = 1) -> tuple[str, list[Any]]:
        """Name and values of the id column, or else of the rows' places in the file."""
        columns = [] if data.ignored is None else list(data.ignored.columns)
        if self._id not in (None, "none"):
            return self._id, _values(ignored_column(data, self._id))
        spelling = {column.casefold(): column for column in columns}
        for name in self._id_names(columns) if self._id is None else []:
            if name.casefold() in spelling:
                return name, _values(ignored_column(data, spelling[name.casefold()]))
        if data.rows is None:
            return "row", list(range(first_row, first_row + data.X.shape[0]))
        return "row", data.rows.tolist()

    def _id_names(self, columns: list[str]) -> list[str]:
        """The training file's id, then columns named like one, then the model's identifiers."""
        stored = [self.layout.id] if self.layout and self.layout.id else []
        # Of the columns that the model set aside, some repeat and so identify no row.
        unused = {name.casefold() for name in self.layout.unused} if self.layout else set()
        others = [name for name in columns if name.casefold() not in unused]
        return [*stored, *filter(_ID.fullmatch, self._identifiers + others), *self._identifiers]


def _values(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), None).tolist()


def _layout(model: Any, args: Namespace, roles: list[ColumnRole]) -> Layout | None:
    if stored := persistence.read_metadata(args.model).get("layout"):
        layout = Layout(**stored)
    elif hasattr(model, "feature_names_in_"):
        layout = Layout(list(model.feature_names_in_), units={})
    else:
        return None
    if layout.container != "frame":
        return layout
    return replace(layout, unused=[role.name for role in roles if not role.is_used])


def _column_roles(model: Any) -> list[ColumnRole]:
    """What the encoder that a model starts with, if there is one, makes of each column."""
    if isinstance(model, Pipeline):
        return _column_roles(model[0])
    if isinstance(model, FrozenEstimator):
        return _column_roles(model.estimator)
    if isinstance(model, Decider):
        return _column_roles(model.estimator_)
    if hasattr(model, "best_estimator_"):
        return _column_roles(model.best_estimator_)
    return model.roles_ if isinstance(model, FeatureEncoder) else []
