"""Every target form, to canonical sparse labels and back."""

from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._cells import CellFormat, infer_format
from skmlx._data.labels._reading import read_cells, read_labels, read_tags
from skmlx._data.labels._space import CONSTANT_MARGIN, LabelSpace, distinct_names
from skmlx._data.labels._weights import class_weights

__all__ = [
    "CONSTANT_MARGIN",
    "CellFormat",
    "LabelSpace",
    "Labels",
    "class_weights",
    "distinct_names",
    "infer_format",
    "marks",
    "read_cells",
    "read_labels",
    "read_tags",
]
