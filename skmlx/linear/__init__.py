"""The joint linear solver and its estimators."""

from skmlx.linear._classifier import LinearClassifier
from skmlx.linear._design import Design
from skmlx.linear._margins import linear_margins, presence_margins
from skmlx.linear._path import LinearClassifierCV
from skmlx.linear._strength import automatic_C, clip_wild_cells

__all__ = ["LinearClassifier", "LinearClassifierCV"]
