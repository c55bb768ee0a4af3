"""Every target form, to canonical sparse labels and back."""

from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._reading import read_labels, read_tags
from skmlx._data.labels._space import CONSTANT_MARGIN, LabelSpace
from skmlx._data.labels._weights import class_weights

__all__ = [
    "CONSTANT_MARGIN",
    "LabelSpace",
    "Labels",
    "class_weights",
    "marks",
    "read_labels",
    "read_tags",
]
