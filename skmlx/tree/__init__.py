"""Label trees, for very many labels."""

from skmlx.tree._classifier import LabelTreeClassifier

__all__ = ["LabelTreeClassifier"]
