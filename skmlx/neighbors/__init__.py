"""Classifiers that read a row's labels off its nearest training rows."""

from skmlx.neighbors._brknn import BRkNN
from skmlx.neighbors._mlknn import MLkNN

__all__ = ["BRkNN", "MLkNN"]
