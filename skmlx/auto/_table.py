"""Give trees a table with its gaps and categories, and the other candidates a matrix."""

from typing import NamedTuple

import pandas as pd

from skmlx._data.features import Matrix
from skmlx._data.training import TrainingSet
from skmlx.preprocessing import FeatureEncoder, TableEncoder, is_table


class Table(NamedTuple):
    """What trees read, and the encoder that makes of it the matrix of the other candidates."""

    frame: pd.DataFrame
    encoder: FeatureEncoder


def needs_table(encoder: FeatureEncoder) -> bool:
    """Numbers without gaps need none: scaling keeps their order, which is all that trees see."""
    has_categories = bool(encoder.categories_) or any(encoder.cycles_)
    return is_table(encoder) and (has_categories or len(encoder.gaps_) > 0)


def encode_as_table(data: TrainingSet, like: FeatureEncoder) -> tuple[TableEncoder, Table, Matrix]:
    """Return the fitted first step of the pipeline, its table, and the table as a matrix."""
    first = TableEncoder(**like.get_params())
    frame = first.fit_transform(data.X, data.labels)
    # Which columns are features has been decided.
    second = FeatureEncoder(keep=[role.name for role in first.roles_ if role.name in frame])
    return first, Table(frame, second), second.fit_transform(frame, data.labels)
