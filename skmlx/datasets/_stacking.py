"""Put the data sets of several files below one another, matching columns by name."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.hierarchy import merged
from skmlx._data.labels import Labels, LabelSpace, read_labels
from skmlx._runtime.display import listed
from skmlx.datasets._dataset import Dataset, with_gaps
from skmlx.datasets._request import Request, Target, no_target


def stack(parts: list[Dataset], request: Request) -> Dataset:
    """For the formats that are no tables. Tables are joined before their cells are read."""
    layout = parts[0].layout
    assert layout is not None
    X, features = _stack_features(parts, request)
    target = no_target(X.shape[0])
    if layout.label_form:
        target = Target(_stack_labels(parts), layout.label_form, layout.sep)
        target = target._replace(parents=merged(*(part.parents for part in parts)) or None)
        request = replace(request, path_sep=layout.path_sep or request.path_sep)
    ignored = [part.ignored for part in parts if part.ignored is not None]
    places = [
        np.arange(1, len(part.labels) + 1) if part.rows is None else part.rows for part in parts
    ]
    return request.dataset(
        X,
        features,
        target,
        layout.label_columns,
        pd.concat(ignored, ignore_index=True) if len(ignored) == len(parts) else None,
        np.concatenate(places),
        [note for part in parts for note in part.notes],
        first_index=layout.first_index,
    )


def _stack_features(parts: list[Dataset], request: Request) -> tuple[Any, list[str]]:
    # A LIBSVM file is only as wide as the last feature that it uses.
    names = max((part.feature_names for part in parts), key=len)
    for part in parts:
        is_narrower = sparse.issparse(part.X) and part.feature_names == names[: part.X.shape[1]]
        if part.feature_names != names and not is_narrower:
            differing = listed(sorted(set(names) ^ set(part.feature_names))) or "their order"
            raise request.source.error(
                f"the files differ in their features: {differing}. Give all the same columns."
            )
    if any(isinstance(part.X, pd.DataFrame) for part in parts):
        frames = [pd.DataFrame(part.X, columns=names) for part in parts]
        return pd.concat(frames, ignore_index=True), names
    if not any(sparse.issparse(part.X) for part in parts):
        return np.vstack([part.X for part in parts]), names
    matrices = [sparse.csr_matrix(part.X) for part in parts]
    for matrix in matrices:
        matrix.resize(matrix.shape[0], len(names))
    return sparse.vstack(matrices, format="csr"), names


def _stack_labels(parts: list[Dataset]) -> Labels:
    each = [part.labels for part in parts]
    if all(labels.space.is_classes for labels in each):
        classes = np.concatenate([np.asarray(part.Y) for part in parts])
        return read_labels(pd.Categorical(classes) if classes.dtype == object else classes)
    names = dict.fromkeys(name for labels in each for name in labels.space.names.tolist())
    space = LabelSpace(np.fromiter(names, dtype=object), "frame", "int32")
    cells = sparse.vstack([with_gaps(labels.align(space)[0]) for labels in each])
    return replace(read_labels(cells), space=space)
