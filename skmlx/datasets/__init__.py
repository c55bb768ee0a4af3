"""Read, write, make and describe multilabel data sets."""

from skmlx.datasets._dataset import Dataset, Layout
from skmlx.datasets._description import Description, describe
from skmlx.datasets._descriptions_file import load_descriptions
from skmlx.datasets._fetching import fetch_dataset
from skmlx.datasets._loading import iter_file, load_file
from skmlx.datasets._saving import save_file
from skmlx.datasets._source import FileFormatError
from skmlx.datasets._synthetic import make_multilabel

__all__ = [
    "Dataset",
    "Description",
    "FileFormatError",
    "Layout",
    "describe",
    "fetch_dataset",
    "iter_file",
    "load_descriptions",
    "load_file",
    "make_multilabel",
    "save_file",
]
