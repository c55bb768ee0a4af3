"""A saved model, and a file read to suit it."""

import re
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pandas as pd

from skmlx import persistence
from skmlx.cli._reading import ignored_column, reading_options, with_ignored
from skmlx.datasets import Dataset, Layout, iter_file, load_file

_ID = re.compile(r"(.*[ _-])?id", re.IGNORECASE)


class SavedModel:
    """`layout` says how the training file was read. A model saved from Python may have none."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self.model = persistence.load(args.model, trusted=args.trust)
        self.layout: Layout | None = None
        if stored := persistence.read_metadata(args.model).get("layout"):
            self.layout = Layout(**stored)
        elif hasattr(self.model, "feature_names_in_"):
            self.layout = Layout(list(self.model.feature_names_in_))
        features = self.layout.features if self.layout else []
        # Ignoring a feature keeps it a feature, and also gives it as written: "007", not 7.
        self._id = args.id or next((name for name in features if name.lower() == "id"), None)
        self._options = reading_options(args) | {"ignore": with_ignored(args, self._id)}
        self.sep = args.sep or (self.layout and self.layout.sep) or ","

    def labelled(self) -> Dataset:
        return load_file(self._args.file, like=self.layout, **self._options)

    def chunks(self, n_rows: int) -> Iterator[Dataset]:
        options: dict[str, Any] = {"labels": [], **self._options}
        if self.layout is None:
            return iter([load_file(self._args.file, **options)])
        return iter_file(self._args.file, self.layout, chunk_rows=n_rows, **options)

    def features(self, data: Dataset) -> Any:
        """A model that knows no column names was fitted on an array or on a list of texts."""
        if self.layout or not isinstance(data.X, pd.DataFrame):
            return data.X
        one_text = data.X.shape[1] == 1 and data.X.dtypes.iloc[0].kind not in "biuf"
        return data.X.iloc[:, 0].fillna("").tolist() if one_text else data.X.to_numpy()

    def ids(self, data: Dataset, first_row: int = 1) -> tuple[str, list[Any]]:
        """Name and values of the id column, or else of the rows' numbers."""
        others = [] if data.ignored is None else data.ignored.columns
        name = self._id or next(filter(_ID.fullmatch, others), None)
        if name is None:
            return "row", list(range(first_row, first_row + data.X.shape[0]))
        values = ignored_column(data, name).astype(object)
        return name, values.where(values.notna(), None).tolist()
