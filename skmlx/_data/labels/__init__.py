"""Every target form, to canonical sparse labels and back."""

from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._cells import Cells, read_cells
from skmlx._data.labels._format import NO_SEPARATOR, CellError, CellFormat
from skmlx._data.labels._inference import find_gaps, holds_tags, infer_format
from skmlx._data.labels._joined import ARROW
from skmlx._data.labels._literals import decode_pairs
from skmlx._data.labels._reading import read_labels
from skmlx._data.labels._space import CONSTANT_MARGIN, LabelSpace, distinct_names
from skmlx._data.labels._tags import read_tags
from skmlx._data.labels._weights import class_weights

__all__ = [
    "ARROW",
    "CONSTANT_MARGIN",
    "NO_SEPARATOR",
    "CellError",
    "CellFormat",
    "Cells",
    "LabelSpace",
    "Labels",
    "class_weights",
    "decode_pairs",
    "distinct_names",
    "find_gaps",
    "holds_tags",
    "infer_format",
    "marks",
    "read_cells",
    "read_labels",
    "read_tags",
]
