"""The columns of a table as trees take them: unscaled, with their gaps and categories."""

from typing import Any

import numpy as np
import pandas as pd

from skmlx.preprocessing._encoder import FeatureEncoder
from skmlx.preprocessing._frames import one_hot, strings


class TableEncoder(FeatureEncoder):
    """A `FeatureEncoder` for trees, which returns an unscaled frame with gaps and categories.

    Columns get the same roles, and the same ones are set aside. Numbers and dates, in seconds,
    are held within the same limits. Categories, and a date's month, weekday and hour, become
    categorical columns, in which an unknown value is a gap.

    If `X` has text, or a hundred or more columns that are mostly zeros, the result is the
    matrix of `FeatureEncoder`. Parameters and attributes are those of that class.

    Examples
    --------
    >>> frame = pd.DataFrame({"user_id": [7, 8, 9], "age": [30, 50, None], "plan": list("aAb")})
    >>> TableEncoder().fit_transform(frame)
        age plan
    0  30.0    A
    1  50.0    A
    2   NaN    b
    """

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns: ``age``, ``plan``, ``created: weekday``."""
        encoded = super().get_feature_names_out(input_features)
        if not is_table(self):
            return encoded
        return self._names_out(self._input_names() if input_features is None else input_features)

    def _names_out(self, columns: Any) -> np.ndarray:
        names = self._number_names(columns)
        for at, cycles in zip(self._at("date"), self.cycles_, strict=True):
            names += [f"{columns[at]}: {cycle.unit}" for cycle in cycles]
        return np.array(names + [columns[at] for at in self._at("category")], dtype=object)

    def _join(self, X: Any, numbers: np.ndarray, bag: Any, texts: list[Any]) -> Any:
        if not is_table(self):
            return super()._join(X, numbers, bag, texts)
        categorical = []
        for seconds, cycles in zip(self._dates(numbers), self.cycles_, strict=True):
            categorical += [_categorical(c.encode(seconds) == 1, c.values) for c in cycles]
        for at, known in zip(self._at("category"), self.categories_, strict=True):
            marks = one_hot(strings(X, at), known, self.category_width_)
            categorical.append(_categorical(marks, known))
        if self.scaling_ is not None:
            limits = (
                limit.astype(numbers.dtype) for limit in (self.scaling_.low, self.scaling_.high)
            )
            numbers = numbers.clip(*limits)
        parts = [pd.DataFrame(numbers), *map(pd.Series, categorical)]
        return pd.concat(parts, axis=1).set_axis(self._names_out(self._input_names()), axis=1)


def is_table(encoder: FeatureEncoder) -> bool:
    """Whether the fitted `encoder` met neither text nor a bag of features."""
    return not {"text", "sparse"} & encoder.columns_.keys()


def _categorical(marks: Any, values: np.ndarray) -> pd.Categorical:
    """The value that each row marks; a gap if it marks none."""
    codes = marks @ np.arange(1, len(values) + 1) - 1
    return pd.Categorical.from_codes(codes.astype(np.intp), values.tolist())
