"""Teach each label on the rows of its parents alone."""

from dataclasses import replace

import numpy as np

from skmlx._data.hierarchy import Hierarchy
from skmlx._data.labels import Labels, marks
from skmlx._runtime.memory import check_memory


def given_parents(hierarchy: Hierarchy, labels: Labels) -> Labels:
    """Mark a cell as not annotated unless all the label's parents are on in that row."""
    check_memory(
        16 * labels.shape[0] * labels.shape[1],
        f"Training {labels.shape[1]:,} labels on their parents' rows",
        "Pass conditional=False.",
    )
    parents_on = (labels.on.astype(np.int32) @ hierarchy.parents.T).toarray()
    left_out = marks(parents_on < np.diff(hierarchy.parents.indptr))
    missing = left_out if labels.missing is None else left_out + labels.missing
    return replace(Labels.unnamed(labels.on, missing), space=labels.space)
