"""Read, write, make and describe multilabel data sets."""

from skmlx.datasets._dataset import Dataset, Layout
from skmlx.datasets._synthetic import make_multilabel

__all__ = ["Dataset", "Layout", "make_multilabel"]
