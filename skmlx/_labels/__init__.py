"""Every target form, to canonical sparse labels and back."""

from skmlx._labels._canonical import Labels
from skmlx._labels._reading import read_labels, read_tags
from skmlx._labels._space import LabelSpace

__all__ = ["LabelSpace", "Labels", "read_labels", "read_tags"]
