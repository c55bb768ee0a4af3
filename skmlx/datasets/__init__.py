"""Read, write, make and describe multilabel data sets."""

from skmlx.datasets._dataset import Dataset, Layout
from skmlx.datasets._loading import load_file
from skmlx.datasets._source import FileFormatError
from skmlx.datasets._synthetic import make_multilabel

__all__ = ["Dataset", "FileFormatError", "Layout", "load_file", "make_multilabel"]
